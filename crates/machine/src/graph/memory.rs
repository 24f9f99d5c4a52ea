//! The registers of a running function, and the words of each frame that it can reach.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::value::{ANY_TABLE, Alternative, Local, Value};
use crate::image::Image;
use crate::ir::{Machine, Reg};

/// The most bytes of argument registers that a function saves next to the arguments on the stack.
const MOST_SAVED_ARGUMENTS: i64 = 64;
/// The most entries of a constant table that are read.
const MOST_ENTRIES: u64 = 4096;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// By offset. A word that is not listed is unknown.
    pub words: BTreeMap<i64, Value>,
    /// The lowest address in it that code which is not followed may have.
    leaked: Option<i64>,
    /// Whether `core::fmt` has borrowed it, so that only the bytes of a buffer in it can change.
    borrowed: bool,
    /// Whether it is in use for formatting, where Rust lets nothing change through a leaked pointer.
    formats: bool,
    /// The lowest offset that a store may have reached while it was borrowed.
    smeared: Option<i64>,
    /// The lowest address in it that was handed to this function. The caller has kept the words below.
    floor: Option<i64>,
    /// The lowest offset below that which a store may have reached.
    undercut: Option<i64>,
    /// Whether an address may have been stored in it at an unknown index.
    copied_into: bool,
}

fn lowest(a: Option<i64>, b: Option<i64>) -> Option<i64> {
    a.into_iter().chain(b).min()
}

impl Frame {
    /// What a word held is kept, as it may hold it still.
    fn doubt(&mut self, offsets: Range<i64>) {
        // Rust hands a buffer on by its start, so nothing is stored below that.
        if self.floor > Some(offsets.start) && !self.formats {
            self.undercut = lowest(self.undercut, Some(offsets.start));
        }
        self.words.range_mut(offsets).for_each(|(_, value)| *value = value.or_unknown());
    }

    fn marks_with(&self, other: &Frame) -> [Option<i64>; 3] {
        [
            lowest(self.leaked, other.leaked),
            lowest(self.smeared, other.smeared),
            lowest(self.undercut, other.undercut),
        ]
    }

    fn covers(&self, other: &Frame) -> bool {
        let unknown = Value::unknown();
        self.marks_with(other) == self.marks_with(self)
            && (self.copied_into || !other.copied_into)
            && self
                .words
                .iter()
                .all(|(offset, value)| value.covers(other.words.get(offset).unwrap_or(&unknown)))
            && other
                .words
                .iter()
                .all(|(offset, value)| self.words.contains_key(offset) || unknown.covers(value))
    }

    fn absorb(&mut self, other: &Frame, repeats: bool, image: &Image) -> bool {
        let marks = self.marks_with(other);
        let mut changed =
            marks != self.marks_with(self) || (other.copied_into && !self.copied_into);
        self.copied_into |= other.copied_into;
        [self.leaked, self.smeared, self.undercut] = marks;
        let unknown = Value::unknown();
        for &offset in other.words.keys() {
            self.words.entry(offset).or_insert_with(Value::unknown);
        }
        self.words.retain(|offset, value| {
            changed |= value.absorb(other.words.get(offset).unwrap_or(&unknown), repeats, image);
            !value.is_unknown()
        });
        changed
    }

    fn smear(&mut self, from: i64) {
        match self.borrowed {
            true => self.smeared = lowest(self.smeared, Some(from)),
            false => self.doubt(from..i64::MAX),
        }
    }

    /// A copy with an unknown index may run downwards. The words below it may be the function's own
    /// spills, which it still trusts, or part of the same object, so no callee is to trust them.
    fn suspect(&mut self, below: i64) {
        self.copied_into = true;
        if !self.formats {
            let leads = self.words.range_mut(..below).filter(|word| word.1.is_lead());
            leads.for_each(|(_, value)| *value = value.or(&Alternative::Suspect.into()));
        }
    }

    /// The part from `floor` on, with `by` added to each offset.
    pub fn part(
        &self,
        floor: i64,
        by: i64,
        translate: impl Fn(Local) -> Option<Local> + Copy,
    ) -> Frame {
        let words = self
            .words
            .range(floor..)
            .map(|(&offset, value)| (offset + by, value.translated(translate)));
        let moved = |mark: Option<i64>| mark.map(|it| if it == i64::MIN { it } else { it + by });
        Frame {
            words: words.filter(|word| !word.1.is_unknown()).collect(),
            leaked: moved(self.leaked),
            borrowed: self.borrowed,
            formats: self.formats,
            copied_into: self.copied_into,
            smeared: moved(self.smeared),
            floor: moved(self.floor),
            undercut: moved(self.undercut),
        }
    }

    /// What a callee sees that is handed the address at `floor`, and none below.
    pub fn handed(
        &self,
        floor: i64,
        by: i64,
        translate: impl Fn(Local) -> Option<Local> + Copy,
    ) -> Frame {
        let part = self.part(floor, by, translate);
        let leaked = part.leaked.filter(|_| !self.formats).map(|it| it.max(floor + by));
        Frame {
            floor: Some(floor + by),
            leaked,
            smeared: None,
            undercut: None,
            copied_into: false,
            ..part
        }
    }

    /// Takes back the part that a callee was handed.
    pub fn take_back(&mut self, mut part: Frame) {
        let floor = part.floor.unwrap_or(i64::MIN);
        let upper = part.words.split_off(&floor);
        part.undercut.into_iter().for_each(|from| self.doubt(from..floor));
        for (offset, value) in part.words {
            let old = self.words.entry(offset).or_default();
            *old = old.or(&value).or_unknown();
        }
        self.words.split_off(&floor);
        self.words.extend(upper);
        self.leaked = lowest(self.leaked, part.leaked);
        if part.copied_into {
            self.suspect(floor);
        }
        part.smeared.into_iter().for_each(|from| self.smear(from));
    }

    pub fn is_shared(&self, offset: i64) -> bool {
        !self.formats && self.leaked.is_some_and(|leaked| leaked <= offset)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    /// Temporaries follow the machine's registers while a block runs.
    pub registers: Vec<Value>,
    /// The function's own first.
    pub frames: Vec<Rc<Frame>>,
}

/// One load or store.
pub struct Access<'a> {
    pub image: &'a Image,
    pub bytes: i64,
    pub word_bytes: i64,
    /// The offsets in the function's own frame that it is proved to start within.
    pub proved: Option<Range<i64>>,
}

impl Access<'_> {
    /// The offsets that it may start at, if those are bounded.
    fn starts(&self, local: Local) -> Option<Range<i64>> {
        match local.stride {
            0 => Some(local.offset..local.offset + 1),
            _ => self.proved.clone().filter(|_| local.frame == 0),
        }
    }

    /// The offsets of the words that it may share a byte with.
    fn touched(&self, starts: Range<i64>) -> Range<i64> {
        starts.start - starts.start.rem_euclid(self.word_bytes)..starts.end + self.bytes - 1
    }

    fn constant(&self, address: u64) -> Alternative {
        let bytes = self.bytes as u16;
        let initial = || self.image.read(address, bytes.into()).map(Alternative::Initially);
        self.image
            .constant(address, bytes)
            .map(Alternative::constant)
            .or_else(initial)
            .unwrap_or(Alternative::Unknown)
    }

    fn table(&self, object: u64, first: u64, stride: u64) -> Option<Value> {
        let image = self.image;
        let own = image.object_around(if object == ANY_TABLE { first } else { object });
        let own = own.filter(|it| it.contains(&first))?;
        let others = if object == ANY_TABLE { image.tables() } else { &[] };
        let bytes: u64 = others.iter().chain([&own]).map(|it| it.end - it.start).sum();
        let entries = |table: &Range<u64>| {
            let skipped = (i128::from(first) - i128::from(table.start)).rem_euclid(stride.into());
            let places = (table.start + skipped as u64..table.end).step_by(stride as usize);
            places.map(|at| self.constant(at).essential(image))
        };
        let leads = others.iter().flat_map(entries).filter(|&it| Value::from(it).is_lead());
        (bytes / stride <= MOST_ENTRIES).then(|| entries(&own).chain(leads).collect())
    }
}

impl Memory {
    /// As a function finds it when nothing is known of its caller.
    pub fn unknown(machine: &Machine) -> Memory {
        let mut registers = vec![Value::unknown(); machine.registers.into()];
        registers[usize::from(machine.stack_pointer.0)] =
            Alternative::local(0, -i64::from(machine.pushed_bytes())).into();
        Memory { registers, frames: vec![Rc::default()] }
    }

    pub fn get(&self, reg: Reg) -> &Value {
        &self.registers[usize::from(reg.0)]
    }

    pub fn set(&mut self, reg: Reg, value: Value) {
        let index = usize::from(reg.0);
        self.registers.resize(self.registers.len().max(index + 1), Value::default());
        self.registers[index] = value;
    }

    pub fn frame(&mut self, number: usize) -> &mut Frame {
        Rc::make_mut(&mut self.frames[number])
    }

    /// Takes in another path, and gives whether that changed anything.
    pub fn absorb(&mut self, other: &Memory, repeats: bool, image: &Image) -> bool {
        let mut changed = false;
        for (own, other) in self.registers.iter_mut().zip(&other.registers) {
            changed |= own.absorb(other, repeats, image);
        }
        for (own, other) in self
            .frames
            .iter_mut()
            .zip(&other.frames)
            .filter(|it| !Rc::ptr_eq(it.0, it.1) && !it.0.covers(it.1))
        {
            changed |= Rc::make_mut(own).absorb(other, repeats, image);
        }
        changed
    }

    pub fn load(&self, address: Alternative, access: &Access<'_>) -> Value {
        let is_word = access.bytes == access.word_bytes;
        match address {
            Alternative::Local(local) if is_word || access.bytes > access.word_bytes => {
                self.load_local(local, access)
            }
            // Memory-safe code reads nothing through a null pointer, though a vector table may be there.
            Alternative::Fixed { value: ..256, origin: 0 } => Value::none(),
            Alternative::Fixed { value, .. } if is_word => access.constant(value).into(),
            _ if access.bytes < access.word_bytes => Alternative::Piece.into(),
            Alternative::Initially(value) if is_word => match access.constant(value) {
                Alternative::Fixed { value, .. } => Alternative::Initially(value).into(),
                other => other.into(),
            },
            Alternative::Table { object, first, stride } if is_word => {
                access.table(object, first, stride).unwrap_or_else(Value::unknown)
            }
            _ => Value::unknown(),
        }
    }

    fn load_local(&self, local: Local, access: &Access<'_>) -> Value {
        let frame = &self.frames[local.frame];
        let stride = local.stride.max(1) as i64;
        let is_aimed_at = |offset: i64| (offset - local.offset) % stride == 0;
        let (offsets, expected) = match access.starts(local) {
            Some(starts) if access.bytes > access.word_bytes => (access.touched(starts), None),
            Some(starts) => {
                let count = starts
                    .clone()
                    .take(MOST_ENTRIES as usize)
                    .filter(|&it| is_aimed_at(it))
                    .count();
                (starts, Some(count))
            }
            // Formatting indexes only buffers and big numbers, which hold no addresses.
            None if frame.formats => return Value::unknown(),
            // Only a list of unnamed arguments runs on from a frame into its caller's.
            None if local.offset < -MOST_SAVED_ARGUMENTS && local.frame == 0 => {
                (local.lowest()..0, None)
            }
            None => (local.lowest()..i64::MAX, None),
        };
        let is_shared = frame.is_shared(offsets.end - 1);
        let words = frame.words.range(offsets).filter(|word| is_aimed_at(*word.0));
        let is_whole = expected == Some(words.clone().count()) && !is_shared;
        let held = words
            .flat_map(|word| word.1.iter())
            .filter(|it| local.frame != 0 || *it != Alternative::Suspect);
        // Without a bound, only addresses in frames are worth remembering as possible.
        let held = held.filter(|it| expected.is_some() || matches!(it, Alternative::Local(_)));
        held.chain((!is_whole).then_some(Alternative::Unknown)).collect()
    }

    pub fn store(&mut self, address: &Value, value: &Value, access: &Access<'_>) {
        let value = value.essential(access.image);
        let is_word = access.bytes == access.word_bytes;
        let mut leaks = address.locals().count() < address.iter().count();
        for local in address.locals() {
            let is_certain = address.exact_local().is_some();
            let frame = self.frame(local.frame);
            leaks |= frame.is_shared(local.offset);
            match access.starts(local) {
                Some(starts)
                    if is_word && local.stride == 0 && local.offset % access.word_bytes == 0 =>
                {
                    let old = frame.words.remove(&local.offset).unwrap_or_else(Value::unknown);
                    frame.doubt(access.touched(starts));
                    let new = if is_certain { value.clone() } else { old.or(&value) };
                    frame.words.extend((!new.is_unknown()).then_some((local.offset, new)));
                    continue;
                }
                // Filling memory with a constant puts no function's address in it.
                _ if local.stride != 0
                    && value
                        .iter()
                        .all(|it| it == Alternative::Number || it == Alternative::constant(0)) => {}
                Some(starts) => frame.doubt(access.touched(starts)),
                None => {
                    let may_be_address = access.bytes >= access.word_bytes
                        || value.iter().any(|it| it == Alternative::Piece);
                    // An index into an array of functions may be negative, or have lost a constant.
                    let may_descend = local.descends
                        || (is_word
                            && (value.is_lead()
                                || frame.words.get(&local.offset).is_some_and(Value::is_lead)));
                    let from = if may_descend && may_be_address && !frame.formats {
                        i64::MIN
                    } else {
                        local.offset - local.offset.rem_euclid(access.word_bytes)
                    };
                    frame.smear(if local.descends && frame.formats {
                        frame.floor.unwrap_or(from).min(from)
                    } else {
                        from
                    });
                    if may_be_address {
                        frame.suspect(local.offset);
                    }
                }
            }
            leaks = true;
        }
        if leaks {
            self.leak(&value);
        }
    }

    /// Gives up on what a value points to, and on all that that points to.
    pub fn leak(&mut self, value: &Value) {
        let mut unvisited: Vec<Local> = value.locals().collect();
        while let Some(local) = unvisited.pop() {
            let from = local.lowest();
            let until = self.frames[local.frame].leaked.unwrap_or(i64::MAX);
            if from < until {
                let frame = self.frame(local.frame);
                frame.leaked = Some(from);
                unvisited.extend(frame.words.range(from..until).flat_map(|word| word.1.locals()));
            }
        }
    }

    /// After code that may store this many bytes below an address that has leaked.
    pub fn doubt_below_leaks(&mut self, bytes: i64) {
        for frame in self.frames.iter_mut().filter(|frame| bytes > 0 && !frame.formats) {
            if let Some(leaked) = frame.leaked {
                Rc::make_mut(frame).doubt(leaked.saturating_sub(bytes)..leaked);
            }
        }
    }

    /// After a call that may return again, when the code that follows it has changed any word.
    pub fn doubt_frames(&mut self) {
        for number in 0..self.frames.len() {
            self.leak(&Alternative::local(number, i64::MIN).into());
        }
    }

    /// Marks the frames of a function that starts, if it is `core::fmt::write` or works for that.
    pub fn note_formatting(&mut self, is_formatter: bool) {
        for number in (1..self.frames.len()).filter(|_| is_formatter) {
            let frame = self.frame(number);
            (frame.borrowed, frame.formats) = (true, true);
        }
        if is_formatter || self.frames.iter().any(|frame| frame.formats) {
            self.frame(0).formats = true;
        }
    }

    /// Gives new values to the registers that a callee does not preserve.
    pub fn replace_registers(
        &mut self,
        preserved: &[Reg],
        machine: &Machine,
        new: impl Fn(Reg) -> Value,
    ) {
        let changed = (0..machine.first_flag)
            .map(Reg)
            .filter(|reg| *reg != machine.stack_pointer && !preserved.contains(reg));
        changed.for_each(|reg| self.set(reg, new(reg)));
    }

    /// Forgets what lies below the stack pointer, and the arguments above it that a callee changes.
    pub fn release_stack(&mut self, overwritten: i64, machine: &Machine) {
        let Some(Local { offset, .. }) = self.get(machine.stack_pointer).exact_local() else {
            return;
        };
        if self.frames[0].words.range(..offset + overwritten).next().is_some() {
            let frame = self.frame(0);
            frame.words = frame.words.split_off(&offset);
            frame.doubt(offset..offset + overwritten);
        }
    }
}
