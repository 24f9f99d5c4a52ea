//! What an object's bytes may hold, as a list of writes that may have happened.
//!
//! Every byte that has been written lies in a lane that describes its latest write. A byte in no
//! lane has never been written, and a program computes nothing from such a byte.

use std::rc::Rc;

use cranelift_entity::PrimaryMap;
use plimsoll_ir::{ConstId, Constant, Scalar};
use rustc_hash::FxHashMap;

use super::{Range, floats};

/// Writes of `bytes` bytes each, at some of the offsets `starts`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lane {
    pub starts: Range,
    pub bytes: u32,
    /// A power of two that divides the offset of every boundary between these writes and others.
    grain: u32,
    pub pattern: Pattern,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    Numbers(Scalar, Range),
    Repeated(u8),
    /// The byte at each offset is the constant's at that offset plus one of the range.
    Table(ConstId, Range),
    Unknown,
}

/// The greatest power of two, up to 8, that divides every member.
fn grain(offsets: Range) -> u32 {
    1 << offsets.bits().0.trailing_ones().min(3)
}

/// The integer, or the rank of the float, that starts these bytes.
fn number_in(ty: Scalar, bytes: &[u8]) -> Range {
    let bits = ty.read(bytes);
    Range::constant(if ty.is_float() { floats::rank(ty, bits) } else { ty.number(bits) })
}

impl Pattern {
    pub fn covers_numbers(self, other: Self) -> bool {
        matches!((self, other), (Self::Numbers(a, wide), Self::Numbers(b, narrow)) if a == b && narrow.is_within(wide))
    }
}

impl Lane {
    pub fn new(starts: Range, bytes: u32, pattern: Pattern) -> Self {
        let grain = grain(starts).min(grain(Range::constant(bytes.into())));
        Self { starts, bytes, grain, pattern }
    }

    pub fn numbers(starts: Range, ty: Scalar, numbers: Range) -> Self {
        Self::new(starts, ty.bytes(), Pattern::Numbers(ty, numbers))
    }

    /// A lane over a whole object, of any size.
    pub fn whole(pattern: Pattern) -> Self {
        Self { starts: Range::constant(0), bytes: u32::MAX, grain: 8, pattern }
    }

    fn is_whole(&self) -> bool {
        self.bytes == u32::MAX
    }

    pub fn overlaps(&self, starts: Range, bytes: u32) -> bool {
        let window = (1 - i128::from(bytes), i128::from(self.bytes) - 1);
        self.is_whole()
            || (bytes > 0 && self.bytes > 0)
                && starts.minus(self.starts).meet(Range::new(window.0, window.1)).is_some()
    }

    pub fn covers(&self, other: &Self) -> bool {
        let same_pattern = match (self.pattern, other.pattern) {
            (Pattern::Unknown, _) if self.is_whole() => return true,
            (Pattern::Numbers(..), _) => self.pattern.covers_numbers(other.pattern),
            (a, b) => a == b && self.grain <= other.grain,
        };
        same_pattern && self.bytes == other.bytes && other.starts.is_within(self.starts)
    }

    /// One lane for both, if they are of a kind.
    fn merged(&self, other: &Self) -> Option<Self> {
        let pattern = match (self.pattern, other.pattern) {
            _ if self.bytes != other.bytes => return None,
            (Pattern::Numbers(ty, a), Pattern::Numbers(same, b)) if ty == same => {
                Pattern::Numbers(ty, a.join(b))
            }
            (a, b) if a == b => a,
            _ => return None,
        };
        let (starts, grain) = (self.starts.join(other.starts), self.grain.min(other.grain));
        Some(Self { starts, bytes: self.bytes, grain, pattern })
    }

    /// What this lane gives to the destination of a copy.
    pub fn copied(&self, from: Range, to: Range, bytes: u32) -> Option<Self> {
        if !self.overlaps(from, bytes) {
            return None;
        }
        let relative = self.starts.minus(from);
        let pattern = match self.pattern {
            Pattern::Numbers(..) => {
                let last = i128::from(bytes) - i128::from(self.bytes);
                let inside = Range::new(1 - i128::from(self.bytes), i128::from(bytes) - 1);
                let relative = relative.meet(inside)?;
                let whole_numbers = relative.lo >= 0 && relative.hi <= last;
                let starts = relative.plus(to);
                if whole_numbers && grain(starts) >= self.bytes {
                    return Some(Self { starts, ..*self });
                }
                Pattern::Unknown
            }
            Pattern::Table(table, shift) => Pattern::Table(table, shift.plus(from).minus(to)),
            pattern => pattern,
        };
        let (skipped, end) = match relative.as_constant() {
            Some(start) if !self.is_whole() && pattern != Pattern::Unknown => {
                (start.max(0), (start + i128::from(self.bytes)).min(bytes.into()))
            }
            _ => (0, bytes.into()),
        };
        let lane = Self::new(to.shifted(skipped), (end - skipped) as u32, pattern);
        Some(Self { grain: lane.grain.min(self.grain).min(grain(to.minus(from))), ..lane })
    }

    /// What a load may give where it meets this lane.
    pub fn read(&self, starts: Range, ty: Scalar, tables: &mut Tables<'_>) -> Range {
        let unbroken = self.grain.min(grain(starts)) >= ty.bytes();
        match self.pattern {
            // Accesses are aligned to their size, so two of one size that overlap coincide.
            Pattern::Numbers(written, numbers) if written == ty => numbers.narrowed(Range::of(ty)),
            Pattern::Numbers(written, _) if written.is_float() || ty.is_float() => Range::of(ty),
            Pattern::Numbers(written, numbers) if written.bytes() == ty.bytes() => {
                numbers.wrapped(ty)
            }
            Pattern::Repeated(byte) if unbroken => number_in(ty, &[byte; 8]),
            Pattern::Table(table, shift) if unbroken => {
                let end = self.starts.hi + i128::from(self.bytes);
                let inside = if self.is_whole() { starts } else { Range::new(self.starts.lo, end) };
                tables.read(table, inside.narrowed(starts).plus(shift), ty)
            }
            _ => Range::of(ty),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lanes(Rc<Vec<Lane>>);

impl Lanes {
    const MOST: usize = 32;

    pub fn whole(pattern: Pattern) -> Self {
        Self(Rc::new(vec![Lane::whole(pattern)]))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Lane> {
        self.0.iter()
    }

    pub fn covers(&self, lane: &Lane) -> bool {
        self.iter().any(|own| own.covers(lane))
    }

    pub fn add(&mut self, lane: Lane) {
        self.add_with(lane, |_, merged| merged);
    }

    /// Adds a lane. Where it is merged with an old one, `grow` may make the result larger still.
    pub fn add_with(&mut self, mut lane: Lane, grow: impl FnOnce(&Lane, Lane) -> Lane) {
        if self.covers(&lane) {
            return;
        }
        let lanes = Rc::make_mut(&mut self.0);
        let overlapped = lanes.iter_mut().rev().filter(|own| own.overlaps(lane.starts, lane.bytes));
        if let Some((merged, own)) =
            overlapped.filter_map(|own| Some((own.merged(&lane)?, own))).next()
        {
            *own = grow(own, merged);
            return;
        }
        if lanes.len() >= Self::MOST {
            // So many writes of a kind are an array's, and more will follow.
            lanes.retain(|own| own.merged(&lane).map(|merged| lane = merged).is_none());
            lane.starts = lane.starts.stretched(0, u32::MAX.into());
        }
        if lanes.len() >= Self::MOST || lane == Lane::whole(Pattern::Unknown) {
            *lanes = vec![Lane::whole(Pattern::Unknown)];
        } else {
            lanes.push(lane);
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        if self.is_empty() {
            self.clone_from(other);
        } else if !Rc::ptr_eq(&self.0, &other.0) {
            other.iter().for_each(|&lane| self.add(lane));
        }
    }

    /// Forgets the lanes that lie wholly in bytes that are being overwritten.
    pub fn erase(&mut self, start: i128, bytes: u32) {
        let end = start + i128::from(bytes);
        let is_inside =
            |it: &Lane| start <= it.starts.lo && it.starts.hi + i128::from(it.bytes) <= end;
        if self.iter().any(is_inside) {
            Rc::make_mut(&mut self.0).retain(|lane| !is_inside(lane));
        }
    }
}

/// Of a longer stretch of a table, only the least and the greatest number are found.
const MOST_JOINED_ELEMENTS: i128 = 1 << 12;

/// The ranges of what the module's constants hold.
pub struct Tables<'m> {
    constants: &'m PrimaryMap<ConstId, Constant>,
    known: FxHashMap<(ConstId, Range, Scalar), Range>,
    /// How many more elements may be read.
    allowance: i128,
}

impl<'m> Tables<'m> {
    pub fn new(constants: &'m PrimaryMap<ConstId, Constant>) -> Self {
        let bytes: usize = constants.values().map(|constant| constant.bytes.len()).sum();
        Self { constants, known: FxHashMap::default(), allowance: 100_000 + 8 * bytes as i128 }
    }

    fn read(&mut self, table: ConstId, starts: Range, ty: Scalar) -> Range {
        let bytes = &self.constants[table].bytes;
        let last = bytes.len() as i128 - i128::from(ty.bytes());
        let Some(starts) = Range::new(0, last.max(0)).meet(starts).filter(|_| last >= 0) else {
            return Range::of(ty);
        };
        let element = |start: i128| number_in(ty, &bytes[start as usize..]);
        if let Some(start) = starts.as_constant() {
            return element(start);
        }
        *self.known.entry((table, starts, ty)).or_insert_with(|| {
            if starts.count() > self.allowance {
                return Range::of(ty);
            }
            self.allowance -= starts.count();
            if ty.is_float() || starts.count() <= MOST_JOINED_ELEMENTS {
                return starts.members().map(element).fold(element(starts.lo), Range::join);
            }
            let offsets =
                (starts.lo as usize..=starts.hi as usize).step_by(starts.stride() as usize);
            let numbers = offsets.map(|start| ty.number(ty.read(&bytes[start..])));
            let (lo, hi) =
                numbers.fold((i128::MAX, i128::MIN), |(lo, hi), it| (it.min(lo), it.max(hi)));
            Range::new(lo, hi)
        })
    }
}
