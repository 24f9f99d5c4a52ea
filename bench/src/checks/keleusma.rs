//! The suite on Keleusma's VM, where every number has 64 bits.

use anyhow::{Context, Result};
use plimsoll::ir::Scalar;

use super::field::source;
use super::suite::{Kernel, Slices};
use crate::peers::keleusma::{Script, arena};
use crate::timing::{best_times, timed};

const VARIABLES: &str = "total: Word, other: Word, w: [Word; 64], v: [Word; 8], \
    position: Float, speed: Float, pp: Float, ps: Float, ss: Float";

/// The slices after one run, and the least nanoseconds that a run took.
pub fn race(kernel: &Kernel, slices: &Slices, rounds: u32) -> Result<(Vec<u8>, f64)> {
    let all = std::fs::read_to_string(source("kernels.kel"))?;
    let mut parts = all.split("// kernel ");
    let common = parts.next().context("the file is empty")?;
    let own = parts.find_map(|it| it.strip_prefix(kernel.name)?.strip_prefix('\n'));
    let array = |(name, (ty, _)): (&str, &(Scalar, _))| {
        format!("{name}: [{}; {}], ", if ty.is_float() { "Float" } else { "Word" }, slices.length)
    };
    let arrays: String = ["a", "b", "out"].into_iter().zip(&slices.places).map(array).collect();
    let text = format!(
        "data io {{ {arrays}{VARIABLES} }}\n{common}{}",
        own.context("it has no such kernel")?
    );

    let arena = arena();
    let mut script = Script::new(&text, &arena)?;
    let elements = || {
        let starts = |(ty, bytes): (Scalar, std::ops::Range<usize>)| {
            bytes.step_by(ty.bytes() as usize).map(move |at| (ty, at))
        };
        slices.places.iter().cloned().flat_map(starts)
    };
    let place = |(ty, at): (Scalar, usize)| at..at + ty.bytes() as usize;
    for ((ty, at), word) in elements().zip(script.shared.chunks_mut(8)) {
        let bits = ty.read(&slices.initial[place((ty, at))]);
        Scalar::U64.write(if ty.is_float() { ty.float(bits).to_bits() } else { bits }, word);
    }
    script.run(1)?;
    let mut result = slices.initial.clone();
    for ((ty, at), word) in elements().zip(script.shared.chunks(8)).filter(|it| !it.0.0.is_float())
    {
        ty.write(Scalar::U64.read(word), &mut result[place((ty, at))]);
    }
    let times = best_times(1, rounds, |_, times| timed(|| script.run(times)))?;
    Ok((result, times[0]))
}
