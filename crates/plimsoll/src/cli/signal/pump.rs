//! From one WAV file to another without making a [`plimsoll::Value`] of each sample.
//!
//! Audio has tens of millions of steps, each a few nanoseconds of work. The results are those of
//! the general path, which takes every case that this one declines.

use plimsoll::ir::eval::NoNatives;
use plimsoll::ir::{Carrier, EntryId, Status};
use plimsoll::{CallError, Fault, Instance};

use super::{Columns, Reader, Sink, Source, Writer};
use crate::cli::Failure;

/// Files are read and written about this many frames at a time.
const BATCH_FRAMES: usize = 4_096;

pub struct Pump<'p, 'f> {
    reader: &'p mut Reader,
    writer: &'p mut Writer<'f>,
    pub calls_answered: u64,
}

impl<'p, 'f> Pump<'p, 'f> {
    pub fn new(
        reader: &'p mut Reader,
        writer: &'p mut Writer<'f>,
        instance: &Instance,
    ) -> Option<Self> {
        let are_wav = matches!((&reader.source, &writer.sink), (Source::Wav(_), Sink::Wav(_)));
        let is_plain = reader.columns.roots.len() == 1 && instance.interface().natives.is_empty();
        let is_packed = |columns: &Columns| {
            let bytes = instance.interface().types[columns.each[0].ty].bytes as usize;
            columns.each.iter().zip(0..).all(|(column, index)| column.offset == index * bytes)
        };
        let can_pump =
            are_wav && is_plain && is_packed(&reader.columns) && is_packed(&writer.columns);
        can_pump.then_some(Self { reader, writer, calls_answered: 0 })
    }

    /// Runs until the input ends or `most_calls` are made. The inner error is the program's.
    pub fn run(
        &mut self,
        instance: &mut Instance,
        entry: EntryId,
        most_calls: u64,
    ) -> Result<Result<(), CallError>, Failure> {
        let interface = instance.interface();
        let signature = &interface.entries[entry].signature;
        let (inputs, outputs) = (&self.reader.columns, &self.writer.columns);
        let (Source::Wav(source), Sink::Wav(sink)) =
            (&mut self.reader.source, &mut self.writer.sink)
        else {
            unreachable!("both were found to be WAV files")
        };
        let (channels, frames_per_call) = (inputs.each.len(), inputs.block.unwrap_or(1));
        let (input_type, output_type) = (source.scalar, sink.scalar);

        // The result follows the argument.
        let (input_bytes, output_bytes) =
            (input_type.bytes() as usize, output_type.bytes() as usize);
        let result_at = (frames_per_call * channels * input_bytes).next_multiple_of(8);
        let mut words = vec![0_u64; (result_at + outputs.each.len() * output_bytes).div_ceil(8)];
        let memory: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        let engine = instance.engine();
        let address = engine.address(memory);
        let carrier = interface.carrier(&signature.parameters[0]);
        let mut arguments = vec![address; carrier.scalars().count()];
        arguments.extend(signature.result.map(|_| address + result_at as u64));

        let (mut read, mut answers, mut outcome) = (Vec::new(), Vec::new(), None);
        while outcome.is_none() {
            let calls = (most_calls - self.calls_answered)
                .min(BATCH_FRAMES.div_ceil(frames_per_call) as u64);
            let mut position = source.frames_read;
            read.clear();
            answers.clear();
            if let Err(cause) = source.read(calls as usize * frames_per_call, &mut read) {
                return Err(self.reader.misread(cause));
            }
            outcome = read.is_empty().then_some(Ok(()));
            for samples in read.chunks(frames_per_call * channels) {
                let frames =
                    if inputs.block.is_some() { (samples.len() / channels) as u64 } else { 1 };
                match carrier {
                    Carrier::Scalar(_) => arguments[0] = samples[0],
                    _ => samples
                        .iter()
                        .zip(&mut memory.chunks_exact_mut(input_bytes))
                        .for_each(|(&it, to)| input_type.write(it, to)),
                }
                if carrier == Carrier::PointerAndLength {
                    arguments[1] = frames;
                }
                let status = match engine.call(entry, &arguments, memory, &mut NoNatives) {
                    Ok(status) => status,
                    Err(error) => return Ok(Err(error.into())),
                };
                if let Some(site) = status.site() {
                    (self.reader.first, source.frames_read) = (position + 1, position + frames);
                    outcome = Some(Err(
                        Fault::at(interface, site).map_or(CallError::Answer, CallError::Fault)
                    ));
                    break;
                }
                let answer = match outputs.in_place {
                    Some(_) => &memory[..samples.len() * input_bytes],
                    None => &memory[result_at..][..outputs.each.len() * output_bytes],
                };
                answers
                    .extend(answer.chunks_exact(output_bytes).map(|bytes| output_type.read(bytes)));
                position += frames;
                self.calls_answered += 1;
                if status == Status::DONE {
                    outcome = Some(Ok(()));
                    break;
                }
            }
            if let Err(cause) = sink.write(&answers) {
                return Err(self.writer.miswritten(cause));
            }
        }
        Ok(outcome.unwrap_or(Ok(())))
    }
}
