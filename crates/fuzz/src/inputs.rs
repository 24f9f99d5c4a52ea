//! Random values of the types in a program's interface.

use fastrand::Rng;
use plimsoll::Value;
use plimsoll::ir::{Interface, Member, Parameter, Passing, Scalar, TypeId, TypeKind};

use crate::edges;

pub struct Inputs<'a> {
    pub interface: &'a Interface,
    pub random: Rng,
}

impl Inputs<'_> {
    fn integer(&mut self, scalar: Scalar) -> i128 {
        edges::integer(&mut self.random, scalar.least(), scalar.greatest())
    }

    fn members(&mut self, members: &[Member]) -> Vec<(String, Value)> {
        members.iter().map(|member| (member.name.clone(), self.value(member.ty))).collect()
    }

    pub fn elements(&mut self, element: TypeId, length: usize) -> Value {
        Value::Array((0..length).map(|_| self.value(element)).collect())
    }

    /// Now and then a slice is empty, or one longer than it may be.
    pub fn argument(&mut self, parameter: &Parameter) -> Value {
        let Passing::Slice { max_length, .. } = parameter.passing else {
            return self.value(parameter.ty);
        };
        let lengths = if self.random.u8(..8) == 0 { 0..=max_length + 1 } else { 1..=max_length };
        let length = self.random.u32(lengths);
        self.elements(parameter.ty, length as usize)
    }

    pub fn value(&mut self, ty: TypeId) -> Value {
        match self.interface.types[ty].kind {
            TypeKind::Unit => Value::Unit,
            TypeKind::Scalar(Scalar::Bool) => Value::Bool(self.random.bool()),
            TypeKind::Scalar(Scalar::F32) => Value::F32(edges::float(&mut self.random) as f32),
            TypeKind::Scalar(Scalar::F64) => Value::F64(edges::float(&mut self.random)),
            TypeKind::Scalar(scalar) => Value::Int(self.integer(scalar)),
            TypeKind::Opaque { .. } => Value::Int(self.integer(Scalar::U64)),
            TypeKind::Fixed { scalar, fraction_bits } => {
                let scale = if self.random.bool() { fraction_bits.saturating_sub(2) } else { 0 };
                let raw = scalar.wrap((self.integer(scalar) as u64) << scale) as i64;
                Value::Fixed { raw, fraction_bits }
            }
            TypeKind::Multiword { limb, limbs, fraction_bits } => Value::Multiword {
                limbs: (0..limbs).map(|_| self.integer(limb) as i64).collect(),
                fraction_bits,
            },
            TypeKind::Text => Value::Text(edges::text(&mut self.random).into()),
            TypeKind::Array { element, length } => self.elements(element, length as usize),
            TypeKind::Tuple { ref members } => {
                Value::Tuple(members.iter().map(|it| self.value(it.ty)).collect())
            }
            TypeKind::Newtype { ref name, inner } => {
                // Generated refinements exclude the negative numbers, which should be rare.
                let inner = match self.value(inner) {
                    Value::Int(number) if number < 0 && self.random.u8(..8) != 0 => {
                        Value::Int(!number)
                    }
                    inner => inner,
                };
                Value::Named { name: name.clone(), members: vec![("0".into(), inner)] }
            }
            TypeKind::Struct { ref name, ref members } => {
                Value::Named { name: name.clone(), members: self.members(members) }
            }
            TypeKind::Enum { ref name, ref variants, .. } => {
                let variant = &variants[self.random.usize(..variants.len())];
                Value::Named {
                    name: format!("{name}::{}", variant.name),
                    members: self.members(&variant.members),
                }
            }
        }
    }
}
