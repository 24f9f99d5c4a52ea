//! The kernels of `bench/checks`, and their inputs. None faults on them.

use std::ops::Range;

use anyhow::{Result, bail};
use plimsoll::ir::{Entry, Interface, Scalar, TypeKind};

use crate::workload::LINE;

/// The numbers in an input, drawn evenly.
#[derive(Clone, Copy)]
enum Numbers {
    Between(i64, i64),
    /// From 1 up to the slices' length, and below it.
    Positions,
}

pub struct Kernel {
    pub name: &'static str,
    /// The least length at which it does its job.
    pub shortest: usize,
    inputs: [Numbers; 2],
}

pub const KERNELS: &[Kernel] = {
    use Numbers::{Between, Positions};
    const fn kernel(name: &'static str, shortest: usize, a: Numbers, b: Numbers) -> Kernel {
        Kernel { name, shortest, inputs: [a, b] }
    }
    const SMALL: Numbers = Between(-1000, 1000);
    const SAMPLES: Numbers = Between(-20_000, 20_000);
    const LARGE: Numbers = Between(-1_000_000_000, 1_000_000_000);
    const BYTES: Numbers = Between(0, 255);
    const WORDS: Numbers = Between(0, u32::MAX as i64);
    &[
        kernel("sum_i64", 8, LARGE, SMALL),
        kernel("sum_i32", 8, SAMPLES, SMALL),
        kernel("dot", 8, SMALL, SMALL),
        kernel("add", 8, LARGE, LARGE),
        kernel("multiply", 8, SAMPLES, SAMPLES),
        kernel("negate", 8, LARGE, SMALL),
        kernel("shift", 8, LARGE, Between(0, 31)),
        kernel("divide", 8, LARGE, Between(1, 1000)),
        kernel("narrow", 8, SAMPLES, SMALL),
        kernel("to_integer", 8, SAMPLES, SMALL),
        kernel("gather", 8, LARGE, Positions),
        kernel("spans_from_memory", 8, SMALL, Positions),
        kernel("spans_from_index", 8, LARGE, SMALL),
        kernel("exclusive_or", 8, LARGE, LARGE),
        kernel("conditional_sum", 8, SAMPLES, SMALL),
        kernel("distance", 8, SMALL, SMALL),
        kernel("moments", 8, SAMPLES, SMALL),
        kernel("stencil", 8, SAMPLES, SMALL),
        kernel("scale", 8, SAMPLES, Between(200, 300)),
        kernel("polynomial", 8, SMALL, SMALL),
        kernel("crossfade", 8, SAMPLES, SAMPLES),
        kernel("brighten", 8, Between(0, 200), Between(0, 55)),
        kernel("mix_i16", 8, SAMPLES, SAMPLES),
        kernel("quantise", 8, SAMPLES, SAMPLES),
        kernel("prefix_sums", 8, SAMPLES, SMALL),
        kernel("rows", 128, SMALL, SMALL),
        kernel("fir", 8, SAMPLES, SMALL),
        kernel("convolution", 390, BYTES, Between(-16, 16)),
        kernel("fft", 2048, SAMPLES, Between(-700, 700)),
        kernel("kalman", 8, SAMPLES, SMALL),
        kernel("adpcm", 89, SAMPLES, Between(7, 32767)),
        kernel("sha256", 64, WORDS, WORDS),
        kernel("packets", 64, BYTES, BYTES),
    ]
};

/// The three slices of a kernel in one buffer.
pub struct Slices {
    pub initial: Vec<u8>,
    pub length: usize,
    pub places: Vec<(Scalar, Range<usize>)>,
}

impl Slices {
    /// Each slice starts on a cache line, or `skew` elements after one.
    pub fn new(
        kernel: &Kernel,
        interface: &Interface,
        entry: &Entry,
        length: usize,
        skew: usize,
    ) -> Result<Self> {
        let mut slices = Self { initial: Vec::new(), length, places: Vec::new() };
        let mut random = fastrand::Rng::with_seed(1);
        let contents = kernel.inputs.into_iter().chain([Numbers::Between(0, 0)]);
        for (parameter, numbers) in entry.signature.parameters.iter().zip(contents) {
            let TypeKind::Scalar(ty) = interface.types[parameter.ty].kind else {
                bail!("a slice holds numbers")
            };
            let size = ty.bytes() as usize;
            let start = slices.initial.len() + skew * size;
            let bytes = start..start + length * size;
            slices.initial.resize(bytes.end.next_multiple_of(LINE), 0);
            for element in slices.initial[bytes.clone()].chunks_mut(size) {
                let number = match numbers {
                    Numbers::Between(low, high) => random.i64(low..=high),
                    Numbers::Positions => random.i64(1..length as i64),
                };
                ty.write(
                    if ty.is_float() { ty.float_bits(number as f64) } else { number as u64 },
                    element,
                );
            }
            slices.places.push((ty, bytes));
        }
        Ok(slices)
    }

    /// The C arguments, where the buffer is at `address`.
    pub fn arguments_at(&self, address: u64) -> Vec<u64> {
        self.places
            .iter()
            .flat_map(|(_, bytes)| [address + bytes.start as u64, self.length as u64])
            .collect()
    }
}
