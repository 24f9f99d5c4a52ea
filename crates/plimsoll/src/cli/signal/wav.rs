//! WAV files. A sample keeps its number on the way in and out: nothing is rescaled, and what does
//! not fit is refused. In memory, samples lie one after another, each in the program's own type.

use std::fs::File;
use std::io::{BufReader, BufWriter, Cursor, Read};

use hound::{SampleFormat, WavReader, WavSpec, WavWriter};
use plimsoll::Value;
use plimsoll::ir::{Interface, Scalar, TypeKind};
use plimsoll::value::type_name;

use super::columns::Columns;

const BUFFER_BYTES: usize = 1 << 16;
/// For an output whose input has no rate.
const USUAL_SAMPLE_RATE: u32 = 48_000;
/// A WAV file states its length in 32 bits, and that includes its header.
const MOST_DATA_BYTES: u64 = u32::MAX as u64 - 128;

/// The one type of number that all the columns have.
fn sample_type(columns: &Columns, interface: &Interface) -> Result<Scalar, String> {
    let scalars = columns.each.iter().map(|column| match interface.types[column.ty].kind {
        TypeKind::Scalar(scalar) if scalar.is_integer() || scalar.is_float() => Ok(scalar),
        _ => Err(format!(
            "`{}` is of type `{}`, and a sample is a plain number",
            column.name(),
            type_name(interface, column.ty)
        )),
    });
    match &scalars.collect::<Result<Vec<_>, _>>()?[..] {
        [first, rest @ ..] if rest.iter().all(|it| it == first) => Ok(*first),
        _ => Err("all the channels of a WAV file must have one type".to_owned()),
    }
}

enum Samples {
    Decoded(WavReader<BufReader<Box<dyn Read>>>),
    /// The file holds them just as memory does, and this many bytes of them are left.
    Verbatim(Box<dyn Read>, u64),
}

impl Samples {
    /// Appends up to `count` samples.
    fn read(&mut self, count: usize, scalar: Scalar, memory: &mut Vec<u8>) -> hound::Result<()> {
        let width = scalar.bytes() as usize;
        let mut push = |bits: u64| memory.extend(&bits.to_le_bytes()[..width]);
        match self {
            Self::Decoded(file) if scalar.is_float() => file
                .samples::<f32>()
                .take(count)
                .try_for_each(|it| it.map(|it| push(scalar.float_bits(it.into())))),
            Self::Decoded(file) => {
                file.samples::<i32>().take(count).try_for_each(|it| it.map(|it| push(it as u64)))
            }
            Self::Verbatim(file, left) => {
                let wanted = (*left).min((count * width) as u64);
                *left -= wanted;
                let is_whole = file.take(wanted).read_to_end(memory)? as u64 == wanted;
                if is_whole { Ok(()) } else { Err(hound::Error::UnfinishedSample) }
            }
        }
    }

    /// Skips the decoding where it would change nothing, which is several times quicker.
    fn new(file: WavReader<BufReader<Box<dyn Read>>>, scalar: Scalar) -> hound::Result<Self> {
        let (bits, bytes) = (
            u32::from(file.spec().bits_per_sample),
            u64::from(file.len()) * u64::from(scalar.bytes()),
        );
        let (mut samples, mut first) = (Self::Decoded(file), Vec::new());
        // Eight-bit files are stored with an offset.
        if bits == scalar.bits() && bits > 8 {
            // Decoding one sample is what shows that the samples are not padded.
            samples.read(1, scalar, &mut first)?;
            if let Self::Decoded(file) = samples {
                samples =
                    Self::Verbatim(Box::new(Cursor::new(first).chain(file.into_inner())), bytes);
            }
        }
        Ok(samples)
    }
}

pub struct Reader {
    samples: Samples,
    spec: WavSpec,
    pub scalar: Scalar,
    pub frames_read: u64,
}

impl Reader {
    pub fn new(
        input: Box<dyn Read>,
        columns: &Columns,
        interface: &Interface,
    ) -> Result<Self, String> {
        let input = super::riff::without_metadata(input).map_err(|error| error.to_string())?;
        let file =
            WavReader::new(BufReader::with_capacity(BUFFER_BYTES, input)).map_err(|error| {
                format!("not a WAV file of integer or 32-bit float samples: {error}")
            })?;
        let (spec, scalar) = (file.spec(), sample_type(columns, interface)?);
        let (channels, bits, wanted) = (spec.channels, spec.bits_per_sample, columns.each.len());
        if usize::from(channels) != wanted {
            let remedy =
                if channels == 1 { scalar.to_string() } else { format!("[{scalar}; {channels}]") };
            return Err(format!(
                "its number of channels is {channels}, and the program takes {wanted} at a time; take `{remedy}`"
            ));
        }
        let (fits, kind, fitting) = match spec.sample_format {
            SampleFormat::Float => (scalar.is_float(), "float", Scalar::F32),
            SampleFormat::Int => {
                let fitting =
                    Scalar::integer(u32::from(bits).div_ceil(8).next_power_of_two().min(8), true);
                (scalar.is_signed() && scalar.bits() >= bits.into(), "integer", fitting)
            }
        };
        if !fits {
            return Err(format!(
                "its {bits}-bit {kind} samples do not fit `{scalar}`, and are never rescaled; take `{fitting}` and scale in the program, or convert the file"
            ));
        }
        let samples = Samples::new(file, scalar)
            .map_err(|error| format!("its samples cannot be read: {error}"))?;
        Ok(Self { samples, spec, scalar, frames_read: 0 })
    }

    /// Appends up to `most` frames to `memory`.
    pub fn read(&mut self, most: usize, memory: &mut Vec<u8>) -> Result<(), String> {
        let (channels, before) = (usize::from(self.spec.channels), memory.len());
        let read = self.samples.read(most * channels, self.scalar, memory);
        let frames = (memory.len() - before) / (channels * self.scalar.bytes() as usize);
        self.frames_read += frames as u64 + u64::from(read.is_err());
        read.map_err(|_| {
            "the file is cut short, or was written to a pipe and states too great a length"
                .to_owned()
        })
    }

    pub fn record(&mut self) -> Result<Option<Vec<Value>>, String> {
        let mut frame = Vec::new();
        self.read(1, &mut frame)?;
        let samples =
            frame.chunks(self.scalar.bytes() as usize).map(|bytes| self.scalar.read(bytes));
        let value = |bits: u64| match self.scalar {
            Scalar::F32 => Value::F32(f32::from_bits(bits as u32)),
            Scalar::F64 => Value::F64(f64::from_bits(bits)),
            integer => Value::Int(integer.number(bits)),
        };
        Ok((!frame.is_empty()).then(|| samples.map(value).collect()))
    }
}

pub struct Writer<'a> {
    file: WavWriter<BufWriter<&'a File>>,
    pub scalar: Scalar,
}

impl<'a> Writer<'a> {
    pub fn new(
        file: &'a File,
        input: Option<&Reader>,
        sample_rate: Option<u32>,
        columns: &Columns,
        interface: &Interface,
    ) -> Result<Self, String> {
        let scalar = sample_type(columns, interface)?;
        let (sample_format, bits_per_sample) = match input {
            // A wider file would play the same numbers more quietly.
            Some(input) if input.scalar == scalar => {
                (input.spec.sample_format, input.spec.bits_per_sample)
            }
            _ if scalar.is_float() => (SampleFormat::Float, 32),
            _ if scalar.is_signed() && scalar.bits() <= 32 => {
                (SampleFormat::Int, scalar.bits() as u16)
            }
            _ => {
                return Err(format!(
                    "a WAV file has no `{scalar}` samples; give `i8`, `i16`, `i32` or `f32`"
                ));
            }
        };
        let sample_rate =
            sample_rate.or(input.map(|input| input.spec.sample_rate)).unwrap_or(USUAL_SAMPLE_RATE);
        let spec = WavSpec {
            channels: columns.each.len() as u16,
            sample_rate,
            bits_per_sample,
            sample_format,
        };
        let frame_bytes = u64::from(spec.channels) * u64::from(bits_per_sample.div_ceil(8));
        if sample_rate == 0
            || frame_bytes > u16::MAX.into()
            || frame_bytes * u64::from(sample_rate) > u32::MAX.into()
        {
            return Err(format!(
                "a WAV file cannot hold {} channels at {sample_rate} Hz",
                spec.channels
            ));
        }
        let file = WavWriter::new(BufWriter::with_capacity(BUFFER_BYTES, file), spec);
        Ok(Self { file: file.map_err(|error| error.to_string())?, scalar })
    }

    /// Appends whole frames.
    pub fn write(&mut self, memory: &[u8]) -> Result<(), String> {
        let WavSpec { channels, bits_per_sample: bits, .. } = self.file.spec();
        let (scalar, before) = (self.scalar, u64::from(self.file.len()));
        let mut samples =
            memory.chunks_exact(scalar.bytes() as usize).map(|bytes| scalar.read(bytes));
        if (before + samples.len() as u64) * u64::from(bits.div_ceil(8)) > MOST_DATA_BYTES {
            return Err("a WAV file holds at most 4 GiB; stop earlier with `--steps`".to_owned());
        }
        let range = -1 << (bits - 1)..1 << (bits - 1);
        if scalar.is_integer()
            && scalar.bits() > bits.into()
            && let Some((number, index)) =
                samples.clone().map(|it| it as i64).zip(0..).find(|it| !range.contains(&it.0))
        {
            let sample = (before + index) / u64::from(channels) + 1;
            return Err(format!(
                "sample {sample} is {number}, which does not fit {bits} bits; clamp it in the program"
            ));
        }
        let written = match scalar {
            Scalar::F32 | Scalar::F64 => {
                samples.try_for_each(|it| self.file.write_sample(scalar.float(it) as f32))
            }
            Scalar::I16 if bits == 16 => {
                let mut quick = self.file.get_i16_writer(samples.len() as u32);
                memory
                    .as_chunks()
                    .0
                    .iter()
                    .for_each(|&it| quick.write_sample(i16::from_le_bytes(it)));
                quick.flush()
            }
            _ => samples.try_for_each(|it| self.file.write_sample(it as i32)),
        };
        written.map_err(|error| error.to_string())
    }

    pub fn record(&mut self, cells: &[&Value]) -> Result<(), String> {
        let bits = |value: &&Value| match **value {
            Value::F32(number) => number.to_bits().into(),
            Value::F64(number) => number.to_bits(),
            Value::Int(number) => number as u64,
            _ => unreachable!("every column is a number"),
        };
        let bytes = |bits: u64| bits.to_le_bytes().into_iter().take(self.scalar.bytes() as usize);
        self.write(&cells.iter().map(bits).flat_map(bytes).collect::<Vec<_>>())
    }

    pub fn flush(&mut self) -> Result<(), String> {
        self.file.flush().map_err(|error| error.to_string())
    }
}
