//! Tests a value against the invariant that a program was proved under.
//!
//! A rule is its kind, the offset of the part that it is about, and a run of bytes with the rest.
//! A rule that cannot be read is not met.

use super::Reader;
use crate::Scalar;

/// Arrays and enums nest less deeply than this in a field's rules, which bounds the stack.
pub const DEEPEST_RULE: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleKind {
    /// A type, then pairs of a set of places and a set of numbers. The number is as in the first
    /// value, or in a set that goes with its place.
    Number,
    /// A length, a stride, and the rules for each element.
    Array,
    /// The tag's type, then each discriminant with the rules for its variant.
    Enum,
}

/// The bytes of a value, beside those of the field's first value.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub value: &'a [u8],
    pub first: &'a [u8],
    /// The offset in the field.
    pub place: usize,
}

impl Part<'_> {
    fn part(self, offset: usize, bytes: usize) -> Option<Self> {
        let (value, first) = (self.value.get(offset..)?, self.first.get(offset..)?);
        Some(Self {
            value: value.get(..bytes)?,
            first: first.get(..bytes)?,
            place: self.place + offset,
        })
    }

    pub(super) fn meets(self, rules: Reader, depth: u32) -> bool {
        depth < DEEPEST_RULE
            && rules.all(|rules| {
                use RuleKind::*;
                let (kind, offset) = (*[Number, Array, Enum].get(rules.size()?)?, rules.size()?);
                let part = self.part(offset, self.value.len().checked_sub(offset)?)?;
                match (kind, rules.run()?) {
                    (Number, rule) => part.is_allowed(rule),
                    (Array, rule) => part.has_elements(rule, depth),
                    (Enum, rule) => part.is_variant(rule, depth),
                }
            })
    }

    fn is_allowed(self, mut rule: Reader) -> Option<bool> {
        let ty = scalar(&mut rule)?;
        let bits = read(ty, self.value)?;
        if bits == read(ty, self.first)? {
            return Some(true);
        }
        loop {
            let is_here = is_among_places(self.place, &mut rule)?;
            if is_among_numbers(bits, &mut rule)? && is_here {
                return Some(true);
            }
        }
    }

    fn has_elements(self, mut rule: Reader, depth: u32) -> Option<bool> {
        let (length, stride) = (rule.size()?, rule.size()?);
        let meets = |index: usize| {
            self.part(index * stride, stride).is_some_and(|element| element.meets(rule, depth + 1))
        };
        Some(
            stride > 0 && length.checked_mul(stride)? <= self.value.len() && (0..length).all(meets),
        )
    }

    fn is_variant(self, mut rule: Reader, depth: u32) -> Option<bool> {
        let tag = read(scalar(&mut rule)?, self.value)?;
        loop {
            let (discriminant, members) = (rule.bits()?, rule.run()?);
            if discriminant == tag {
                return Some(self.meets(members, depth + 1));
            }
        }
    }
}

fn scalar(rule: &mut Reader) -> Option<Scalar> {
    Scalar::ALL.get(rule.size()?).copied()
}

/// A `bool` is read as its whole byte.
fn read(ty: Scalar, bytes: &[u8]) -> Option<u64> {
    let ty = Scalar::integer(ty.bytes(), ty.is_signed());
    bytes.get(..ty.bytes() as usize).map(|bytes| ty.read(bytes))
}

fn is_among_places(place: usize, rule: &mut Reader) -> Option<bool> {
    let (first, last, stride, bytes) = (rule.size()?, rule.size()?, rule.size()?, rule.size()?);
    let Some(distance) = place.min(last).checked_sub(first) else { return Some(false) };
    let start = first + distance - distance.checked_rem(stride)?;
    Some(place - start < bytes)
}

fn is_among_numbers(bits: u64, rule: &mut Reader) -> Option<bool> {
    let (least, greatest, stride) = (rule.bits()?, rule.bits()?, rule.bits()?);
    let (zeros, ones, distance) = (rule.bits()?, rule.bits()?, bits.wrapping_sub(least));
    Some(
        distance <= greatest.wrapping_sub(least)
            && distance.checked_rem(stride)? == 0
            && (bits & zeros) | (!bits & ones) == 0,
    )
}

/// Each relation is a run of cases, of which one must come to at least 0. A case is a constant and
/// a count of addends.
pub(super) fn relations_hold(relations: Reader, instance: &[u8]) -> bool {
    relations.all(|relations| {
        let mut cases = relations.run()?;
        loop {
            let mut sum = i128::from_le_bytes(cases.array()?);
            for _ in 0..cases.size()? {
                sum = sum.checked_add(addend(&mut cases, instance)?)?;
            }
            if sum >= 0 {
                return Some(true);
            }
        }
    })
}

/// The first place in the instance, the type, count and stride of some numbers, then the factor
/// for their total.
fn addend(case: &mut Reader, instance: &[u8]) -> Option<i128> {
    let (bytes, ty) = (instance.get(case.size()?..)?, scalar(case)?);
    let (count, stride, mut total) = (case.size()?, case.size()?.max(1), 0i128);
    for index in 0..count {
        total += ty.number(read(ty, bytes.get(index.checked_mul(stride)?..)?)?);
    }
    total.checked_mul(i128::from_le_bytes(case.array()?))
}
