//! Tests a value against the invariant that a program was proved under.
//!
//! A rule is its kind, the offset of the part that it is about, and a run of bytes with the rest.
//! A rule that cannot be read is not met.

use core::num::{NonZero, NonZeroU64, NonZeroUsize};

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
        self.each_meets((1, self.value.len()), rules, depth)
    }

    /// For so many elements of so many bytes, which the part holds. Each rule is read once for all.
    fn each_meets(self, (length, stride): (usize, usize), rules: Reader, depth: u32) -> bool {
        depth < DEEPEST_RULE
            && rules.all(|rules| {
                use RuleKind::*;
                let (kind, offset) = (*[Number, Array, Enum].get(rules.size()?)?, rules.size()?);
                let (bytes, mut rule) = (stride.checked_sub(offset)?, rules.run()?);
                let mut parts = (0..length).map(|index| self.part(index * stride + offset, bytes));
                match kind {
                    Number => {
                        let ty = scalar(&mut rule)?;
                        let first = Allowed::read(&mut rule);
                        parts.try_for_each(|part| part?.is_allowed(ty, first.as_ref(), rule))
                    }
                    Array => parts.try_for_each(|part| part?.has_elements(rule, depth)),
                    Enum => parts.try_for_each(|part| part?.is_variant(rule, depth)),
                }
                .map(|()| true)
            })
    }

    #[inline]
    fn is_allowed(self, ty: Scalar, first: Option<&Allowed>, mut others: Reader) -> Option<()> {
        let bits = read(ty, self.value)?;
        let allows = |it: &Allowed| it.has_number(bits) && it.has_place(self.place);
        if first.is_some_and(allows) || bits == read(ty, self.first)? {
            return Some(());
        }
        core::iter::from_fn(|| Allowed::read(&mut others)).find(allows).map(drop)
    }

    fn has_elements(self, mut rule: Reader, depth: u32) -> Option<()> {
        let (length, stride) = (rule.size()?, rule.size()?);
        let fits = stride > 0 && length.checked_mul(stride)? <= self.value.len();
        (fits && self.each_meets((length, stride), rule, depth + 1)).then_some(())
    }

    fn is_variant(self, mut rule: Reader, depth: u32) -> Option<()> {
        let tag = read(scalar(&mut rule)?, self.value)?;
        loop {
            let (discriminant, members) = (rule.bits()?, rule.run()?);
            if discriminant == tag {
                return self.meets(members, depth + 1).then_some(());
            }
        }
    }
}

fn scalar(rule: &mut Reader) -> Option<Scalar> {
    Scalar::ALL.get(rule.size()?).copied()
}

/// A `bool` is read as its whole byte.
#[inline]
fn read(ty: Scalar, bytes: &[u8]) -> Option<u64> {
    Scalar::integer(ty.bytes(), ty.is_signed()).try_read(bytes)
}

/// A set of places, and the set of numbers that they may hold.
struct Allowed {
    first: usize,
    last: usize,
    place_stride: NonZeroUsize,
    bytes: usize,
    least: u64,
    greatest: u64,
    stride: NonZeroU64,
    zeros: u64,
    ones: u64,
}

impl Allowed {
    fn read(rule: &mut Reader) -> Option<Self> {
        Some(Self {
            first: rule.size()?,
            last: rule.size()?,
            place_stride: NonZero::new(rule.size()?)?,
            bytes: rule.size()?,
            least: rule.bits()?,
            greatest: rule.bits()?,
            stride: NonZero::new(rule.bits()?)?,
            zeros: rule.bits()?,
            ones: rule.bits()?,
        })
    }

    #[inline]
    fn has_place(&self, place: usize) -> bool {
        let Some(distance) = place.min(self.last).checked_sub(self.first) else { return false };
        // Where the places leave no gaps, no division is needed.
        (place <= self.last && self.place_stride.get() <= self.bytes)
            || place - (self.first + distance - distance % self.place_stride) < self.bytes
    }

    #[inline]
    fn has_number(&self, bits: u64) -> bool {
        let distance = bits.wrapping_sub(self.least);
        distance <= self.greatest.wrapping_sub(self.least)
            && (self.stride.get() == 1 || distance % self.stride == 0)
            && (bits & self.zeros) | (!bits & self.ones) == 0
    }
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
