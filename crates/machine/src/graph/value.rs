//! What a register or a word of a frame may hold, as far as it can lead to a function.

use std::rc::Rc;

use num_integer::gcd;
use smallvec::{SmallVec, smallvec};

use crate::image::Image;
use crate::ir::{Binary, mask};
use crate::value::Range;

/// A value with more alternatives than this may be anything.
const MOST_ALTERNATIVES: usize = 1024;
/// The same for the alternatives that a loop adds, and for the operands of arithmetic.
const MOST_IN_LOOPS: usize = 64;
/// More addresses than this in one frame or table become one with a stride.
const MOST_IN_ONE_OBJECT: usize = 4;
/// A smaller number is not taken for the address of data.
const LOWEST_DATA: u64 = 256;
/// From here on, an odd number may be a Thumb function that is not in the file.
const LOWEST_ROM: u64 = 1 << 16;
/// No frame is larger, and no step through an array.
const LARGEST_OFFSET: i64 = 1 << 30;
/// Stands for the start of a table that may be any of the file's.
pub const ANY_TABLE: u64 = u64::MAX;

/// An address in the frame of a function that is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Local {
    /// Zero for the function at hand.
    pub frame: usize,
    /// From the stack pointer just before that function was called.
    pub offset: i64,
    /// Zero for an exact address. Otherwise any multiple of this may be added.
    pub stride: u64,
    /// Whether the multiple is seen to be negative.
    pub descends: bool,
}

impl Local {
    /// The lowest offset that it may be.
    pub fn lowest(self) -> i64 {
        if self.descends { i64::MIN } else { self.offset }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Alternative {
    /// Anything but an address in a frame that has not leaked.
    Unknown,
    /// Unknown, and copied from less than a word of memory.
    Piece,
    /// An unknown multiple of a number.
    Multiple(u64),
    /// Some number that is no address of a word: a small one, or an odd one.
    Number,
    /// Unknown, since the program may change it, but this as the program starts.
    Initially(u64),
    /// A constant, and the one that it was made from by adding others.
    Fixed {
        value: u64,
        origin: u64,
    },
    /// In the data symbol that starts at `object`, or in [`ANY_TABLE`]: `first`, plus any multiple of `stride`.
    Table {
        object: u64,
        first: u64,
        stride: u64,
    },
    Local(Local),
    /// Unknown, but not to the function whose frame holds it.
    Suspect,
    /// Unknown, and read from the array of `core::fmt` arguments that has a word here.
    Argument(Local),
}

use Alternative::{Fixed, Initially, Multiple, Number, Table, Unknown};

fn is_number(value: u64) -> bool {
    value < LOWEST_DATA || (value % 2 == 1 && value < LOWEST_ROM)
}

impl Alternative {
    pub fn constant(value: u64) -> Self {
        Fixed { value, origin: value }
    }

    pub fn local(frame: usize, offset: i64) -> Self {
        Alternative::Local(Local { frame, offset, stride: 0, descends: false })
    }

    fn is_function(self, image: &Image) -> bool {
        matches!(self, Fixed { value, .. } if image.may_lead_to_function(value) && image.function_pointed_to(value).is_some())
    }

    /// Drops what cannot lead to a function, so that calls which differ only in that look alike.
    pub fn essential(self, image: &Image) -> Self {
        let is_address = |value| image.may_lead_to_function(value);
        match self {
            Fixed { value, .. } if value == 0 || is_address(value) => Alternative::constant(value),
            Fixed { value, .. } if is_number(value) => Number,
            Initially(value) if is_address(value) => self,
            Fixed { .. } | Initially(_) | Multiple(_) | Alternative::Argument(_) => Unknown,
            _ => self,
        }
    }

    fn plus(self, by: i64, bits: u8) -> Self {
        let moved = |value: u64| value.wrapping_add_signed(by) & mask(bits);
        match self {
            _ if by == 0 => self,
            Fixed { value, origin } => Fixed { value: moved(value), origin },
            Initially(value) => Initially(moved(value)),
            Multiple(stride) => Multiple(gcd(stride, by.unsigned_abs())),
            Table { object, first, stride } => Table { object, first: moved(first), stride },
            Alternative::Local(local) => match local.offset.checked_add(by) {
                Some(offset) if offset.abs() < LARGEST_OFFSET => {
                    Alternative::Local(Local { offset, ..local })
                }
                _ => self.indexed(1, true, None),
            },
            Number if by.unsigned_abs() < LOWEST_DATA => Number,
            _ => Unknown,
        }
    }

    /// This plus an unknown multiple of `step`. Without the image, a constant becomes unknown.
    fn indexed(self, step: u64, descends: bool, image: Option<&Image>) -> Self {
        match self {
            Alternative::Local(local) => Alternative::Local(Local {
                stride: gcd(local.stride, step),
                descends: local.descends || descends,
                ..local
            }),
            Multiple(stride) => Multiple(gcd(stride, step)),
            Table { object, first, stride } if !descends => {
                Table { object, first, stride: gcd(stride, step) }
            }
            Fixed { value, origin } if !descends => {
                let starts_table = |start: &u64| {
                    let object = image.and_then(|image| image.object_around(*start));
                    object.is_some_and(|it| it.start == *start && it.end - it.start >= 2 * step)
                };
                // An address below the one that was given has a constant of the index in it.
                match [value.max(origin), origin]
                    .into_iter()
                    .filter(|&it| {
                        it >= LOWEST_DATA
                            && image.is_some_and(|image| image.may_lead_to_function(it))
                    })
                    .find(starts_table)
                {
                    Some(object) if image.is_some_and(|image| image.may_begin_list(object)) => {
                        Table { object: ANY_TABLE, first: value, stride: step }
                    }
                    Some(object) => Table { object, first: value, stride: step },
                    None if step.is_multiple_of(2) && value % 2 == 1 && is_number(value) => Number,
                    None => Multiple(gcd(step, value)),
                }
            }
            Number if step.is_multiple_of(2) => Number,
            _ => Unknown,
        }
    }

    /// Whether every address that another may be is one that this may be.
    fn covers(self, other: Self) -> bool {
        let steps = |stride: u64, distance: i64, other: u64| {
            stride != 0
                && distance.unsigned_abs().is_multiple_of(stride)
                && other.is_multiple_of(stride)
        };
        match (self, other) {
            (Alternative::Local(a), Alternative::Local(b)) if a != b => {
                a.frame == b.frame
                    && steps(a.stride, b.offset - a.offset, b.stride)
                    && (a.descends || (b.offset >= a.offset && !b.descends))
            }
            (
                Table { object, first, stride },
                Table { object: same, first: next, stride: step },
            ) => object == same && next >= first && steps(stride, (next - first) as i64, step),
            (Table { object, first, stride }, Fixed { value, origin }) => {
                (origin == object || value == first)
                    && value >= first
                    && steps(stride, (value - first) as i64, 0)
            }
            (Unknown, Multiple(_) | Number) => true,
            // No function starts among the first vectors of a table.
            (Unknown | Number, Fixed { value, .. }) => {
                (self == Unknown || value != 0) && value < 16
            }
            (Multiple(stride), Multiple(value) | Fixed { value, .. }) => {
                value.is_multiple_of(stride) && value < LOWEST_DATA
            }
            _ => self == other,
        }
    }

    /// One alternative for this and for what a pass of a loop has made of it.
    fn stepping_to(self, next: Self, image: &Image) -> Option<Self> {
        let (distance, step, descends) = match (self, next) {
            (Alternative::Local(a), Alternative::Local(b)) if a.frame == b.frame => {
                (b.offset - a.offset, b.stride, b.descends)
            }
            (Fixed { value: a, origin }, Fixed { value: b, origin: same }) if origin == same => {
                (b.wrapping_sub(a) as i64, 0, false)
            }
            (
                Fixed { value: a, origin: object } | Table { first: a, object, .. },
                Table { first, object: same, stride },
            ) if object == same => (first.wrapping_sub(a) as i64, stride, false),
            _ => return None,
        };
        let step = gcd(step, distance.unsigned_abs()).clamp(1, LARGEST_OFFSET as u64);
        Some(self.indexed(step, descends || distance < 0, Some(image)))
    }
}

/// Any one of some alternatives, which are in order. Most values are just unknown, and hold no list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Value(Option<Rc<[Alternative]>>);

impl From<Alternative> for Value {
    fn from(alternative: Alternative) -> Self {
        Value((alternative != Unknown).then(|| [alternative].into()))
    }
}

impl FromIterator<Alternative> for Value {
    fn from_iter<I: IntoIterator<Item = Alternative>>(alternatives: I) -> Self {
        let mut all: SmallVec<[Alternative; 8]> = alternatives.into_iter().collect();
        all.sort_unstable();
        all.dedup();
        let value = Value((all[..] != [Unknown]).then(|| all[..].into()));
        if all.len() > MOST_ALTERNATIVES { value.blurred() } else { value }
    }
}

impl Value {
    pub fn unknown() -> Self {
        Value(None)
    }

    /// The value in code that never runs.
    pub fn none() -> Self {
        Value(Some([].into()))
    }

    pub fn is_unknown(&self) -> bool {
        self.0.is_none()
    }

    fn all(&self) -> &[Alternative] {
        self.0.as_deref().unwrap_or(&[Unknown])
    }

    pub fn iter(&self) -> impl Iterator<Item = Alternative> + Clone {
        self.all().iter().copied()
    }

    fn mapped(&self, map: impl Fn(Alternative) -> Alternative) -> Value {
        if self.iter().all(|it| map(it) == it) {
            self.clone()
        } else {
            self.iter().map(map).collect()
        }
    }

    /// Whether this plainly includes another.
    pub fn covers(&self, other: &Value) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
            || other.iter().all(|new| {
                self.all().binary_search(&new).is_ok() || self.iter().any(|old| old.covers(new))
            })
    }

    pub fn locals(&self) -> impl Iterator<Item = Local> {
        self.iter()
            .filter_map(|it| if let Alternative::Local(local) = it { Some(local) } else { None })
    }

    pub fn as_constant(&self) -> Option<u64> {
        if let [Fixed { value, .. }] = self.all() { Some(*value) } else { None }
    }

    pub fn exact_local(&self) -> Option<Local> {
        self.locals().next().filter(|local| self.all().len() == 1 && local.stride == 0)
    }

    pub fn or(&self, other: &Value) -> Value {
        if self.covers(other) { self.clone() } else { self.iter().chain(other.iter()).collect() }
    }

    pub fn or_unknown(&self) -> Value {
        self.or(&Value::unknown())
    }

    /// Anything that is computed from this in a way that is not followed.
    pub fn blurred(&self) -> Value {
        let mut all: SmallVec<[_; 4]> = smallvec![Unknown];
        for local in self.locals() {
            let blurred = Alternative::Local(Local { stride: 1, ..local });
            if !all.iter().any(|it: &Alternative| it.covers(blurred)) {
                all.push(blurred);
            }
        }
        all.truncate(MOST_ALTERNATIVES);
        all.into_iter().collect()
    }

    pub fn essential(&self, image: &Image) -> Value {
        self.mapped(|it| it.essential(image))
    }

    /// This sum of an index and an address that the code names, given the values that it may have.
    /// A constant of the index may have moved that address from one table to another.
    pub fn indexed_within(&self, range: Range, image: &Image) -> Value {
        let lowest = u64::try_from(range.low).ok();
        let object = lowest.and_then(|it| image.object_around(it));
        let proved = object.filter(|it| range.high < it.end.into()).zip(lowest);
        self.mapped(|it| match (it, &proved) {
            (Table { first, stride, .. }, Some((object, lowest))) => {
                let skipped = (i128::from(first) - range.low).rem_euclid(stride.into());
                Table { object: object.start, first: lowest + skipped as u64, stride }
            }
            (Table { first, stride, .. }, None) => Table { object: ANY_TABLE, first, stride },
            _ => it,
        })
    }

    /// The same as another function sees it. An address that it cannot see is no longer followed.
    pub fn translated(&self, translate: impl Fn(Local) -> Option<Local>) -> Value {
        self.mapped(|it| match it {
            Alternative::Local(local) => translate(local).map_or(Unknown, Alternative::Local),
            Alternative::Argument(_) => Unknown,
            other => other,
        })
    }

    /// Whether it may be a function's address, or that of a constant which leads to one.
    pub fn is_lead(&self) -> bool {
        self.iter().any(|it| matches!(it, Fixed { value: 1.., .. } | Table { .. }))
    }

    pub fn is_in_table(&self) -> bool {
        self.iter().all(|it| matches!(it, Table { .. }))
    }

    pub fn may_be_number(&self) -> bool {
        self.all().contains(&Number)
    }

    /// Takes in another value, and gives whether that changed this one. Where a loop `repeats`,
    /// this can only change a few times.
    pub fn absorb(&mut self, other: &Value, repeats: bool, image: &Image) -> bool {
        if self.covers(other) {
            return false;
        }
        // Only what may lead to a function is worth an alternative of its own.
        let kept = |it: Alternative| match it.essential(image) {
            Number => Number,
            Unknown if !matches!(it, Multiple(_) | Alternative::Argument(_)) => Unknown,
            _ => it,
        };
        let mut all: SmallVec<[Alternative; 4]> = self.iter().collect();
        for new in other.iter() {
            let kept = kept(new);
            if all.iter().any(|old| old.covers(new) || old.covers(kept)) {
                continue;
            }
            let is_counted = !new.is_function(image) || !image.has_symbols();
            let stepped = |old: &Alternative| old.stepping_to(new, image).filter(|_| is_counted);
            let is_crowded = all.len() >= MOST_IN_LOOPS;
            let is_merged = repeats || all.iter().filter_map(stepped).count() >= MOST_IN_ONE_OBJECT;
            let stepping = all
                .iter()
                .enumerate()
                .filter(|_| is_merged)
                .find_map(|(index, old)| Some((index, stepped(old)?)));
            match (stepping, kept) {
                (Some((index, stepping)), _) => all[index] = stepping,
                (_, new @ Alternative::Local(_)) => all.push(new),
                (_, new @ Fixed { .. }) if !is_counted => all.push(new),
                (_, Fixed { value, origin }) if repeats && value != origin => all.push(Unknown),
                (_, Initially(_)) if repeats => all.push(Unknown),
                (_, new) => all.push(if is_crowded { Unknown } else { new }),
            }
        }
        let is_covered =
            |it: &Alternative| all.iter().any(|other| other != it && other.covers(*it));
        let all: Value =
            all.iter().copied().filter(|it| all.len() > MOST_IN_LOOPS || !is_covered(it)).collect();
        std::mem::replace(self, all) != *self
    }

    pub fn binary(&self, op: Binary, bits: u8, other: &Value, image: &Image) -> Value {
        if bits == 1
            || matches!(
                op,
                Binary::Equal | Binary::Less | Binary::LessSigned | Binary::SubOverflows
            )
        {
            return Value::unknown();
        }
        if let ([a], [b]) = (self.all(), other.all())
            && !matches!(b, Alternative::Local(_))
        {
            return binary(op, bits, *a, *b, image).into();
        }
        if self.all().len() > 1
            && other.all().len() > 1
            && self.all().len() * other.all().len() > MOST_IN_LOOPS
        {
            return self.or(other).blurred();
        }
        let pairs = self.iter().flat_map(|a| other.iter().map(move |b| (a, b)));
        let results = pairs.flat_map(|(a, b)| {
            // A difference of addresses in two frames may lead from one to the other.
            let second =
                matches!((op, a, b), (Binary::Add, Alternative::Local(_), Alternative::Local(_)));
            [Some(binary(op, bits, a, b, image)), second.then(|| b.indexed(1, false, None))]
        });
        results.flatten().collect()
    }
}

fn binary(op: Binary, bits: u8, a: Alternative, b: Alternative, image: &Image) -> Alternative {
    use Alternative::Local as InFrame;
    let signed = |value: u64| ((value << (64 - bits)) as i64) >> (64 - bits);
    let step = |it| if let Multiple(step) = it { step } else { 1 };
    let multiple = |a, factor: u64| match step(a).checked_mul(factor) {
        Some(step @ 1..)
            if step < LARGEST_OFFSET as u64
                && step.is_power_of_two() == factor.is_power_of_two() =>
        {
            Multiple(step)
        }
        _ => Multiple(1),
    };
    let is_base = |it| matches!(it, InFrame(_) | Table { .. });
    match (op, a, b) {
        (Binary::Add, Multiple(step), Fixed { .. }) => b.indexed(step, false, Some(image)),
        (Binary::Add, Fixed { value: offset, .. }, Fixed { value, .. })
            if offset < value && signed(value) > 0 =>
        {
            b.plus(signed(offset), bits)
        }
        (Binary::Add, _, Fixed { value, .. }) => a.plus(signed(value), bits),
        (Binary::Sub, _, Fixed { value, .. }) => a.plus(signed(value).wrapping_neg(), bits),
        (Binary::Add, Fixed { .. }, InFrame(_) | Table { .. }) => binary(op, bits, b, a, image),
        (Binary::Add, _, _) if is_base(b) && !matches!(a, InFrame(_)) => {
            b.indexed(step(a), false, None)
        }
        (Binary::Add, Multiple(step), Number) => b.indexed(step, false, None),
        (Binary::Add, _, Multiple(step)) => a.indexed(step, false, Some(image)),
        (Binary::Add, InFrame(_), _) => a.indexed(1, false, None),
        (Binary::Sub, InFrame(x), InFrame(y)) if x.frame == y.frame => match (x.stride, y.stride) {
            (0, 0) => Alternative::constant((x.offset - y.offset) as u64 & mask(bits)),
            _ => Multiple(1),
        },
        (Binary::Sub, InFrame(_), _) => a.indexed(step(b), true, None),
        (Binary::Sub, Multiple(_), Multiple(step)) => a.indexed(step, true, None),
        (_, Fixed { value: a, .. }, Fixed { value: b, .. }) => {
            let value = match op {
                Binary::Mul => a.wrapping_mul(b),
                Binary::And => a & b,
                Binary::Or => a | b,
                Binary::Xor => a ^ b,
                Binary::ShiftLeft if b < 64 => a << b,
                Binary::ShiftRight if b < 64 => (a & mask(bits)) >> b,
                _ => return Unknown,
            };
            Alternative::constant(value & mask(bits))
        }
        (Binary::And, InFrame(_), Fixed { value, .. }) if signed(value) >= 0 => Multiple(1),
        // Every frame is aligned to at least eight bytes.
        (Binary::Or, InFrame(local), Fixed { value: value @ ..8, .. }) if local.stride == 0 => {
            InFrame(Local { offset: local.offset | value as i64, ..local })
        }
        (Binary::Or, Multiple(step), Fixed { value: 1, .. })
        | (Binary::Or, Fixed { value: 1, .. }, Multiple(step))
            if step.is_multiple_of(2) =>
        {
            Number
        }
        (Binary::Sub, _, _) => Unknown,
        (_, InFrame(_), _) => a.indexed(1, false, None),
        (Binary::And | Binary::Or | Binary::Xor, _, InFrame(_)) => b.indexed(1, false, None),
        (Binary::ShiftLeft, _, Fixed { value: count @ ..16, .. }) => multiple(a, 1 << count),
        (Binary::Mul, other, Fixed { value, .. }) | (Binary::Mul, Fixed { value, .. }, other) => {
            multiple(other, value)
        }
        _ => Unknown,
    }
}
