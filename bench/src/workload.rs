//! The input of a kernel: one buffer that holds all that its arguments point to, and its result.

use std::ops::Range;

use anyhow::{Result, bail};
use plimsoll::ir::{Interface, Passing, Scalar, Signature, TypeId, TypeKind};

/// Each argument starts on a cache line, so that no engine gains by luck.
pub const LINE: usize = 64;

pub struct Workload {
    /// The same on every run.
    pub initial: Vec<u8>,
    /// The bytes of each argument, with the length of a slice. Slices are as long as they may be.
    pub arguments: Vec<(Range<usize>, Option<u32>)>,
    /// The type of the numbers in each argument.
    pub scalars: Vec<Scalar>,
}

impl Workload {
    pub fn new(interface: &Interface, signature: &Signature, magnitude: f64) -> Result<Self> {
        let mut workload = Self { initial: Vec::new(), arguments: Vec::new(), scalars: Vec::new() };
        let mut random = fastrand::Rng::with_seed(1);
        let parameters = signature.parameters.iter().map(|it| (it.ty, it.passing));
        let result = signature.result.map(|ty| (ty, Passing::Reference { mutable: true }));
        for (ty, passing) in parameters.chain(result) {
            let length = match passing {
                Passing::Value => bail!("a kernel takes only references and slices"),
                Passing::Reference { .. } => None,
                Passing::Slice { max_length, .. } => Some(max_length),
            };
            let start = workload.initial.len();
            let end = start + (interface.types[ty].bytes * length.unwrap_or(1)) as usize;
            workload.initial.resize(end.next_multiple_of(LINE), 0);
            let scalar = first_scalar(interface, ty)?;
            for element in workload.initial[start..end].chunks_mut(scalar.bytes() as usize) {
                let number = (2.0 * random.f64() - 1.0) * magnitude;
                let bits = match scalar {
                    _ if scalar.is_float() => scalar.float_bits(number),
                    _ if scalar.is_signed() => number as i64 as u64,
                    _ => random.u64(..),
                };
                scalar.write(bits, element);
            }
            workload.arguments.push((start..end, length));
            workload.scalars.push(scalar);
        }
        Ok(workload)
    }

    /// The C arguments, where the buffer is at `address`.
    pub fn arguments_at(&self, address: u64) -> Vec<u64> {
        let carried = |(bytes, length): &(Range<usize>, Option<u32>)| {
            [Some(address + bytes.start as u64), length.map(u64::from)]
        };
        self.arguments.iter().flat_map(carried).flatten().collect()
    }
}

/// A kernel's argument holds numbers of one type.
fn first_scalar(interface: &Interface, ty: TypeId) -> Result<Scalar> {
    match &interface.types[ty].kind {
        TypeKind::Scalar(scalar) => Ok(*scalar),
        TypeKind::Array { element, .. } => first_scalar(interface, *element),
        TypeKind::Struct { members, .. } | TypeKind::Tuple { members } => {
            first_scalar(interface, members[0].ty)
        }
        other => bail!("there is no input for {other:?}"),
    }
}

/// Zeroed bytes that start on a cache line.
pub struct Buffer {
    storage: Vec<u8>,
    bytes: usize,
}

impl Buffer {
    pub fn new(bytes: usize) -> Self {
        Self { storage: vec![0; bytes + LINE], bytes }
    }

    pub fn address(&mut self) -> u64 {
        self.bytes().as_mut_ptr().expose_provenance() as u64
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        let skipped = self.storage.as_ptr().align_offset(LINE);
        &mut self.storage[skipped..][..self.bytes]
    }
}
