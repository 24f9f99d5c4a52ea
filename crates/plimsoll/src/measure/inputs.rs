//! Inputs for an entry of which only the types are known.

use std::ops::RangeInclusive;

use fastrand::Rng;
use plimsoll_ir::{Interface, Member, Parameter, Passing, Scalar, TypeId, TypeKind};

use crate::Value;

/// The numbers to draw from, in the order to try: the livelier, the likelier to fault.
pub(super) const RANGES: [RangeInclusive<i8>; 4] = [1..=100, 1..=3, 1..=1, 0..=0];
/// A slice is as long as it may be, up to about this many numbers.
const LARGEST_SLICE: u32 = 1 << 21;

/// Gives the same values each time that it is made.
pub(super) struct Inputs<'a> {
    interface: &'a Interface,
    range: RangeInclusive<i8>,
    random: Rng,
}

impl<'a> Inputs<'a> {
    pub fn new(interface: &'a Interface, range: RangeInclusive<i8>) -> Self {
        Self { interface, range, random: Rng::with_seed(0) }
    }

    pub fn argument(&mut self, parameter: &Parameter) -> Value {
        match parameter.passing {
            Passing::Slice { max_length, .. } => {
                let element = &self.interface.types[parameter.ty];
                let most = LARGEST_SLICE / (element.bytes / element.align.max(1)).max(1);
                self.array(parameter.ty, max_length.min(most))
            }
            _ => self.value(parameter.ty),
        }
    }

    fn array(&mut self, element: TypeId, length: u32) -> Value {
        Value::Array((0..length).map(|_| self.value(element)).collect())
    }

    fn named(&mut self, name: String, members: &[Member]) -> Value {
        let members = members.iter().map(|it| (it.name.clone(), self.value(it.ty))).collect();
        Value::Named { name, members }
    }

    pub fn value(&mut self, ty: TypeId) -> Value {
        let number = self.random.i8(self.range.clone());
        // Fractions stay below one, so that filters do not run away to infinity.
        let fraction = f32::from(number) / 128.0;
        match &self.interface.types[ty].kind {
            TypeKind::Unit => Value::Unit,
            TypeKind::Scalar(Scalar::Bool) => Value::Bool(number % 2 == 1),
            TypeKind::Scalar(Scalar::F32) => Value::F32(fraction),
            TypeKind::Scalar(Scalar::F64) => Value::F64(fraction.into()),
            TypeKind::Scalar(_) | TypeKind::Opaque { .. } => Value::Int(number.into()),
            &TypeKind::Fixed { fraction_bits, .. } => {
                let raw = i64::from(number) << fraction_bits.saturating_sub(7);
                Value::Fixed { raw, fraction_bits }
            }
            &TypeKind::Multiword { limbs, fraction_bits, .. } => {
                let limb = |index| if index == 0 { number.into() } else { 0 };
                Value::Multiword { limbs: (0..limbs).map(limb).collect(), fraction_bits }
            }
            TypeKind::Text => Value::Text(number.to_string()),
            &TypeKind::Array { element, length } => self.array(element, length),
            TypeKind::Tuple { members } => {
                Value::Tuple(members.iter().map(|it| self.value(it.ty)).collect())
            }
            &TypeKind::Newtype { ref name, inner } => {
                self.named(name.clone(), &[Member { name: "0".into(), ty: inner, offset: 0 }])
            }
            TypeKind::Struct { name, members } => self.named(name.clone(), members),
            TypeKind::Enum { name, variants, .. } => {
                match variants.get(number as usize % variants.len().max(1)) {
                    Some(it) => self.named(format!("{name}::{}", it.name), &it.members),
                    None => Value::Unit,
                }
            }
        }
    }
}
