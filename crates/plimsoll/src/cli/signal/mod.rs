//! Recorded signals for `run`: CSV and WAV files, streamed a record at a time.
//!
//! A record is a row or a frame, and holds one call's values. An entry whose only parameter is a
//! slice instead gets as many records as the slice can hold.

mod columns;
mod csv;
mod pump;
mod riff;
mod wav;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use plimsoll::ir::{Entry, Interface};
use plimsoll::{ReadError, Value};

use self::columns::Columns;
pub use self::pump::Pump;
use super::Failure;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Csv,
    /// Read as a CSV file is, and written with tabs.
    Tsv,
    Wav,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "csv" => Some(Self::Csv),
            "tsv" => Some(Self::Tsv),
            "wav" => Some(Self::Wav),
            _ => None,
        }
    }
}

/// Opens an input file. With `shows_progress`, a terminal shows how much of it has been read.
pub fn open(path: &Path, shows_progress: bool) -> Result<Box<dyn Read>, ReadError> {
    let file = File::open(path).map_err(ReadError::of(path))?;
    let length = file.metadata().map_err(ReadError::of(path))?.len();
    let bar = if shows_progress { ProgressBar::new(length) } else { ProgressBar::hidden() };
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% {eta}")
        .expect("the template is well formed");
    Ok(Box::new(bar.with_style(style).with_finish(ProgressFinish::AndClear).wrap_read(file)))
}

enum Source {
    Csv(csv::Reader),
    Wav(wav::Reader),
}

pub struct Reader {
    name: String,
    columns: Columns,
    source: Source,
    /// The row or sample that the latest call's first record came from.
    first: u64,
}

impl Reader {
    pub fn new(
        format: Format,
        input: Box<dyn Read>,
        name: String,
        entry: &Entry,
        interface: &Interface,
    ) -> Result<Self, Failure> {
        let refuse = |cause| Failure::usage(format!("{name}: {cause}"));
        let columns = Columns::of_input(entry, interface).map_err(refuse)?;
        let source = match format {
            Format::Csv | Format::Tsv => {
                csv::Reader::new(input, &name, &columns, interface).map(Source::Csv)
            }
            Format::Wav => wav::Reader::new(input, &columns, interface).map(Source::Wav),
        };
        Ok(Self { source: source.map_err(refuse)?, name, columns, first: 0 })
    }

    /// The number of the latest record, from 1, and what such a record is called.
    fn latest(&self) -> (u64, &'static str) {
        match &self.source {
            Source::Csv(csv) => (csv.row(), "row"),
            Source::Wav(wav) => (wav.frames_read, "sample"),
        }
    }

    /// Where the latest call's values came from.
    pub fn place(&self) -> String {
        match self.latest() {
            (last, noun) if self.first < last => {
                format!("{}, {noun}s {} to {last}", self.name, self.first)
            }
            (last, noun) => format!("{}, {noun} {last}", self.name),
        }
    }

    fn misread(&self, cause: String) -> Failure {
        let (number, noun) = self.latest();
        Failure::usage(format!("{}, {noun} {number}: {cause}", self.name))
    }

    fn record(&mut self, interface: &Interface) -> Result<Option<Vec<Value>>, Failure> {
        let cells = match &mut self.source {
            Source::Csv(csv) => csv.record(&self.columns, interface),
            Source::Wav(wav) => wav.record(),
        };
        Ok(cells
            .map_err(|cause| self.misread(cause))?
            .map(|cells| self.columns.assemble(cells, interface)))
    }

    /// The arguments of the next call.
    pub fn next(&mut self, interface: &Interface) -> Result<Option<Vec<Value>>, Failure> {
        let Some(mut values) = self.record(interface)? else { return Ok(None) };
        self.first = self.latest().0;
        let Some(most) = self.columns.block else { return Ok(Some(values)) };
        while values.len() < most
            && let Some(element) = self.record(interface)?
        {
            values.extend(element);
        }
        Ok(Some(vec![Value::Array(values)]))
    }

    fn wav(&self) -> Option<&wav::Reader> {
        if let Source::Wav(wav) = &self.source { Some(wav) } else { None }
    }
}

enum Sink<'a> {
    Csv(Box<csv::Writer<'a>>),
    Wav(wav::Writer<'a>),
}

pub struct Writer<'a> {
    name: String,
    columns: Columns,
    sink: Sink<'a>,
}

impl<'a> Writer<'a> {
    /// A WAV file takes its rate, unless one is given, and its depth from the WAV file in `input`.
    pub fn new(
        format: Format,
        (file, path): (&'a File, &Path),
        (input, sample_rate): (Option<&Reader>, Option<u32>),
        entry: &Entry,
        interface: &Interface,
    ) -> Result<Self, Failure> {
        let name = path.display().to_string();
        let refuse = |cause| Failure::usage(format!("cannot write {name}: {cause}"));
        let columns = Columns::of_output(entry, interface).map_err(refuse)?;
        let sink = match format {
            Format::Csv | Format::Tsv => {
                let separator = if format == Format::Tsv { b'\t' } else { b',' };
                csv::Writer::new(file, separator, &columns).map(Box::new).map(Sink::Csv)
            }
            Format::Wav => wav::Writer::new(
                file,
                input.and_then(Reader::wav),
                sample_rate,
                &columns,
                interface,
            )
            .map(Sink::Wav),
        };
        Ok(Self { sink: sink.map_err(refuse)?, name, columns })
    }

    fn miswritten(&self, cause: String) -> Failure {
        Failure::usage(format!("cannot write {}: {cause}", self.name))
    }

    /// Writes a call's result, or if it has none, what it left in its `&mut` argument.
    pub fn write(
        &mut self,
        result: &Value,
        arguments: &[Value],
        interface: &Interface,
    ) -> Result<(), Failure> {
        let records = match (
            self.columns.in_place.map_or(result, |index| &arguments[index]),
            self.columns.block,
        ) {
            (Value::Array(elements), Some(_)) => elements,
            (value, _) => std::slice::from_ref(value),
        };
        let written = records.iter().try_for_each(|record| {
            let cells = self.columns.take_apart(record, interface);
            match &mut self.sink {
                Sink::Csv(csv) => csv.record(&cells),
                Sink::Wav(wav) => wav.record(&cells),
            }
        });
        written.map_err(|cause| self.miswritten(cause))
    }

    /// Makes what has been written a whole file.
    pub fn flush(&mut self) -> Result<(), Failure> {
        let flushed = match &mut self.sink {
            Sink::Csv(csv) => csv.flush(),
            Sink::Wav(wav) => wav.flush(),
        };
        flushed.map_err(|cause| self.miswritten(cause))
    }
}
