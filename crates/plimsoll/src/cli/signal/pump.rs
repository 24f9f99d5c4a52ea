//! From one WAV file to another without making a [`plimsoll::Value`] of each sample.
//!
//! Audio has tens of millions of steps, each a few nanoseconds of work. The results are those of
//! the general path, which takes every case that this one declines.

use plimsoll::ir::eval::NoNatives;
use plimsoll::ir::{Carrier, EntryId, Status};
use plimsoll::{CallError, Fault, Instance};

use super::{Columns, Reader, Sink, Source, Writer};
use crate::cli::Failure;

/// Files are read and written about this much at a time.
const BATCH_BYTES: usize = 1 << 16;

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
        let (frame_bytes, call_frames) =
            (inputs.each.len() * source.scalar.bytes() as usize, inputs.block.unwrap_or(1));
        let result_bytes = signature.result.map_or(0, |ty| interface.types[ty].bytes as usize);

        // A batch of arguments is followed by the batch of their results.
        let batch_calls = BATCH_BYTES.div_ceil(result_bytes.max(call_frames * frame_bytes));
        let results_at = (batch_calls * call_frames * frame_bytes).next_multiple_of(8);
        let mut words = vec![0_u64; (results_at + batch_calls * result_bytes).div_ceil(8)];
        let memory: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        #[allow(unsafe_code)]
        // SAFETY: samples hold no pointer, the program has no natives, and no field is written.
        let engine = unsafe { instance.engine() };
        let carrier = interface.carrier(&signature.parameters[0]);
        let address = engine.address(memory);
        // The pointers are the same in every batch.
        let each = interface.arguments(signature).len();
        let mut arguments = vec![0; batch_calls * each];
        for (call, own) in arguments.chunks_exact_mut(each).enumerate() {
            own[0] = address + (call * call_frames * frame_bytes) as u64;
            if signature.result.is_some() {
                own[each - 1] = address + (results_at + call * result_bytes) as u64;
            }
        }

        let (mut batch, mut status) = (Vec::new(), Status::OK);
        while status == Status::OK && self.calls_answered < most_calls {
            let (frames_before, calls) =
                (source.frames_read, (most_calls - self.calls_answered).min(batch_calls as u64));
            batch.clear();
            match source.read(calls as usize * call_frames, &mut batch) {
                Err(cause) => return Err(self.reader.misread(cause)),
                Ok(()) if batch.is_empty() => break,
                Ok(()) => memory[..batch.len()].copy_from_slice(&batch),
            }
            let frames = batch.len() / frame_bytes;
            let calls = frames.div_ceil(call_frames);
            for (call, own) in arguments.chunks_exact_mut(each).take(calls).enumerate() {
                let first = call * call_frames;
                match carrier {
                    Carrier::Scalar(scalar) => own[0] = scalar.read(&memory[first * frame_bytes..]),
                    Carrier::PointerAndLength => own[1] = call_frames.min(frames - first) as u64,
                    _ => break,
                }
            }
            let made;
            (made, status) = match engine.call_each(
                entry,
                (calls, &arguments[..calls * each]),
                memory,
                &mut NoNatives,
            ) {
                Ok(outcome) => outcome,
                Err(error) => return Ok(Err(error.into())),
            };
            let answered = made - usize::from(status.site().is_some());
            let [done, tried] = [answered, made].map(|calls| frames.min(calls * call_frames));
            if answered < made {
                self.reader.first = frames_before + done as u64 + 1;
                source.frames_read = frames_before + tried as u64;
            }
            self.calls_answered += answered as u64;
            let answers = if outputs.in_place.is_some() {
                0..done * frame_bytes
            } else {
                results_at..results_at + answered * result_bytes
            };
            if let Err(cause) = sink.write(&memory[answers]) {
                return Err(self.writer.miswritten(cause));
            }
        }
        let fault = |site| Fault::at(interface, site).map_or(CallError::Answer, CallError::Fault);
        Ok(status.site().map(fault).map_or(Ok(()), Err))
    }
}
