//! What objects hold.
//!
//! A *cell* says that the number at one offset equals a term. What no cell settles is described
//! by lanes: the object's background, those of its contents, and the cells that are *dirty*,
//! having been written and not yet folded into a lane. Every cell is true, so a write drops each
//! that it may overlap.

use std::collections::BTreeSet;
use std::rc::Rc;

use plimsoll_ir::Scalar;
use rustc_hash::FxHashMap;

use super::ceiling::bounded_type;
use super::context::Fact;
use super::tally::tally_at;
use super::{Definition, LandmarksId, Live, Pointer, State, Tally, Term};
use crate::Loss;
use crate::domain::{Lane, Lanes, Pattern, Range, Tables};

pub(super) const MOST_CELLS: usize = 32;
/// The most objects that a load through an uncertain pointer tells apart.
const MOST_TARGETS: i128 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    /// A field that only the program writes. Its background is its invariant.
    Private,
    /// A shared field, or what a parameter points to.
    Foreign,
    Local,
    Constant,
}

struct ObjectData {
    kind: ObjectKind,
    background: Lanes,
    contents: Rc<Contents>,
    /// Whether a load or a copy has relied on the background.
    consulted: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub offset: Term,
    pub ty: Scalar,
    pub value: Term,
    pub dirty: bool,
}

impl Cell {
    /// Whether it is a ceiling or a total, which no byte of the object holds.
    pub(super) fn is_ghost(&self) -> bool {
        self.offset.as_constant().is_some_and(|offset| offset < 0)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub lanes: Lanes,
    pub cells: Vec<Rc<Cell>>,
    /// Changes whenever a cell may have stopped being true.
    pub version: u32,
    /// The object may hold something that has not been counted towards its invariant.
    pub unpublished: bool,
    /// The object has been read or written since it was last reset.
    pub(super) in_use: bool,
}

impl Contents {
    pub fn is_written(&self) -> bool {
        !self.lanes.is_empty() || self.cells.iter().any(|cell| cell.dirty)
    }

    pub fn cell(&self, offset: Term, ty: Scalar) -> Option<&Rc<Cell>> {
        self.cells.iter().find(|cell| cell.offset == offset && cell.ty == ty)
    }
}

pub struct Memory<'m> {
    objects: Vec<ObjectData>,
    tables: Tables<'m>,
    pub(super) tallies: Vec<Tally>,
    /// The private and foreign objects that are in use.
    exposed: BTreeSet<Object>,
    pub(super) unpublished: BTreeSet<Object>,
    pub(super) versions: u32,
    /// The landmarks of what is loaded from an object, at one offset or at any.
    landmarks: FxHashMap<(Object, Option<i128>), LandmarksId>,
}

impl<'m> Memory<'m> {
    pub fn new(tables: Tables<'m>, tallies: &[Tally]) -> Self {
        let (objects, exposed, unpublished, landmarks) = Default::default();
        Self {
            objects,
            tables,
            tallies: tallies.into(),
            exposed,
            unpublished,
            versions: 0,
            landmarks,
        }
    }

    pub fn add(&mut self, kind: ObjectKind, background: Lanes) -> Object {
        self.objects.push(ObjectData {
            kind,
            background,
            contents: Rc::default(),
            consulted: false,
        });
        Object(self.objects.len() as u32 - 1)
    }

    pub fn count(&self) -> usize {
        self.objects.len()
    }

    fn data(&self, object: Object) -> &ObjectData {
        &self.objects[object.0 as usize]
    }

    pub fn kind(&self, object: Object) -> ObjectKind {
        self.data(object).kind
    }

    pub fn contents(&self, object: Object) -> Rc<Contents> {
        Rc::clone(&self.data(object).contents)
    }

    pub fn was_consulted(&self, object: Object) -> bool {
        self.data(object).consulted
    }

    pub fn has_unpublished(&self) -> bool {
        !self.unpublished.is_empty()
    }

    /// The landmarks of the numbers that are loaded from these offsets.
    pub fn landmarks(&self, object: Object, starts: Range) -> Option<LandmarksId> {
        let find = |offset| self.landmarks.get(&(object, offset)).copied();
        find(starts.as_constant()).or_else(|| find(None))
    }

    pub(super) fn set(&mut self, object: Object, contents: Rc<Contents>) {
        let data = &mut self.objects[object.0 as usize];
        let list = |set: &mut BTreeSet<Object>, listed| {
            if listed { set.insert(object) } else { set.remove(&object) }
        };
        if matches!(data.kind, ObjectKind::Private | ObjectKind::Foreign) {
            list(&mut self.exposed, contents.in_use);
            list(&mut self.unpublished, contents.unpublished && data.kind == ObjectKind::Private);
        }
        data.contents = contents;
    }

    fn background(&mut self, object: Object) -> Lanes {
        let data = &mut self.objects[object.0 as usize];
        data.consulted = true;
        data.background.clone()
    }
}

impl From<Object> for Pointer {
    fn from(object: Object) -> Self {
        Self { object: Term::constant(object.0.into()), offset: Term::ZERO }
    }
}

impl State<'_> {
    pub(super) fn update(&mut self, object: Object, contents: Contents) {
        self.steps += 1;
        let previous = self.memory.contents(object);
        self.push(Fact::Memory { object, contents: Rc::new(contents), previous });
    }

    /// Gives an object contents that differ from all before.
    pub fn overwrite(&mut self, object: Object, lanes: Lanes, cells: Vec<Rc<Cell>>) {
        self.memory.versions += 1;
        let version = self.memory.versions;
        let contents = Contents { lanes, cells, version, unpublished: false, in_use: true };
        self.update(object, Contents { unpublished: contents.is_written(), ..contents });
    }

    /// Forgets what an object holds beyond its background.
    pub fn reset(&mut self, object: Object) {
        if self.memory.contents(object).in_use {
            self.memory.versions += 1;
            self.update(object, Contents { version: self.memory.versions, ..Contents::default() });
        }
    }

    /// Forgets what the host may have written, and with `private` what other entries may have.
    pub fn reset_exposed(&mut self, private: bool) {
        for object in self.memory.exposed.clone() {
            self.steps += 1;
            if private || self.memory.kind(object) == ObjectKind::Foreign {
                self.reset(object);
            }
        }
    }

    /// The objects that a pointer may point into.
    pub fn targets(&self, pointer: Pointer) -> impl Iterator<Item = Object> + use<> {
        let all = Range::new(-1, self.memory.count() as i128 - 1);
        let numbers = self.range(pointer.object).meet(all).into_iter().flat_map(Range::members);
        numbers.filter_map(|number| u32::try_from(number).ok()).map(Object)
    }

    fn only_target(&self, pointer: Pointer) -> Option<Object> {
        self.range(pointer.object).as_constant().and_then(|_| self.targets(pointer).next())
    }

    /// Says that anything may have been written to the object.
    pub fn clobber(&mut self, object: Object) {
        if self.memory.kind(object) != ObjectKind::Constant {
            self.overwrite(object, Lanes::whole(Pattern::Unknown), Vec::new());
        }
    }

    fn lane(&self, cell: &Cell) -> Lane {
        Lane::numbers(self.starts(cell.offset), cell.ty, self.range_in(cell.value, cell.ty))
    }

    /// The offsets at which an access may start.
    pub(super) fn starts(&self, offset: Term) -> Range {
        Range::new(0, i64::MAX.into()).narrowed(self.range(offset))
    }

    /// The lanes of the contents, with some of the dirty cells folded in.
    pub fn folded(&self, contents: &Contents, mut fold: impl FnMut(&Cell) -> bool) -> Lanes {
        let mut lanes = contents.lanes.clone();
        let written = contents.cells.iter().filter(|it| it.dirty && !it.is_ghost());
        for cell in written.filter(|cell| fold(cell)) {
            lanes.add(self.lane(cell));
        }
        lanes
    }

    fn may_overlap(&mut self, cell: &Cell, offset: Term, bytes: u32) -> bool {
        let window = Range::new(1 - i128::from(bytes), i128::from(cell.ty.bytes()) - 1);
        let distance = self.try_combine(offset, -1, cell.offset);
        let distance = distance.map_or(Range::ALL, |distance| self.range(distance));
        distance.meet(window).is_some()
    }

    /// What a load from the contents may give, or `None` if nothing has been written there.
    pub(super) fn read(
        &mut self,
        object: Object,
        contents: &Contents,
        at: Term,
        ty: Scalar,
    ) -> Option<Range> {
        let (starts, background) = (self.starts(at), self.memory.background(object));
        let written = self.written(contents, at, ty);
        let lanes =
            background.iter().filter(|lane| lane.overlaps(starts, ty.bytes())).chain(&written);
        lanes.map(|lane| lane.read(starts, ty, &mut self.memory.tables)).reduce(Range::join)
    }

    /// The writes among the contents that a load may meet.
    fn written(&mut self, contents: &Contents, at: Term, ty: Scalar) -> Vec<Lane> {
        let starts = self.starts(at);
        let lanes = contents.lanes.iter().filter(|lane| lane.overlaps(starts, ty.bytes()));
        let mut written: Vec<Lane> = lanes.copied().collect();
        for cell in contents.cells.iter().filter(|cell| cell.dirty && !cell.is_ghost()) {
            if self.may_overlap(cell, at, ty.bytes()) {
                written.push(self.lane(cell));
            }
        }
        written
    }

    /// The number at an offset of the contents, or `None` if nothing has been written there.
    pub fn peek(
        &mut self,
        object: Object,
        contents: &Contents,
        at: Term,
        ty: Scalar,
    ) -> Option<Term> {
        if let Some(cell) = contents.cell(at, ty) {
            return Some(cell.value);
        }
        if let Some(tally) = tally_at(&self.memory.tallies, at) {
            return Some(self.unknown_total(tally, contents));
        }
        if let Some(ty) = bounded_type(at) {
            return self.ceiling_of_lanes(object, contents, ty);
        }
        let range = self.read(object, contents, at, ty)?;
        let loss = match self.memory.kind(object) {
            ObjectKind::Constant => {
                let element = || self.define(Definition::Element(object, at, ty), range).into();
                return Some(range.as_constant().map_or_else(element, Term::constant));
            }
            ObjectKind::Foreign => Loss::HostValue,
            ObjectKind::Private | ObjectKind::Local => Loss::Memory,
        };
        // Even a single number gets a symbol, so that what it is compared with is noticed.
        let is_kept = self.memory.kind(object) == ObjectKind::Private
            && self.written(contents, at, ty).is_empty();
        let kept = is_kept.then_some(Definition::Kept(object, at, ty));
        let symbol = self.define(kept.unwrap_or(Definition::Unknown(loss)), range);
        let key = (object, at.as_constant());
        let known = self.memory.landmarks.get(&key).copied();
        let landmarks = known.unwrap_or_else(|| self.new_landmarks(Term::ZERO));
        self.memory.landmarks.insert(key, landmarks);
        self.watch(symbol, Some(landmarks));
        Some(symbol.into())
    }

    pub fn load(&mut self, pointer: Pointer, ty: Scalar) -> Live<Term> {
        let Some(object) = self.only_target(pointer) else {
            let range = self.read_uncertain(pointer, ty).unwrap_or(Range::of(ty));
            return Ok(self.unknown(range, Loss::Memory));
        };
        let (contents, offset) = (self.memory.contents(object), self.settled(pointer.offset));
        if let Some(cell) = contents.cell(offset, ty) {
            return Ok(cell.value);
        }
        let Some(value) = self.peek(object, &contents, offset, ty) else {
            return Ok(self.unknown(Range::of(ty), Loss::Memory));
        };
        self.put_under_ceiling(&contents, value, ty)?;
        if offset.as_constant().is_none_or(|offset| offset >= 0) {
            self.relate_to_total(&contents, offset, ty, value)?;
        }
        if value.as_constant().is_none() {
            let mut contents = Contents { in_use: true, ..Contents::clone(&contents) };
            self.add_cell(&mut contents, Cell { offset, ty, value, dirty: false });
            self.update(object, contents);
        }
        Ok(value)
    }

    /// The value that was first remembered in an object since it was last reset.
    pub fn remember(&mut self, object: Object, ty: Scalar, value: Term) -> Term {
        if let Some(cell) = self.memory.contents(object).cell(Term::ZERO, ty) {
            return cell.value;
        }
        let cells = vec![Rc::new(Cell { offset: Term::ZERO, ty, value, dirty: false })];
        let version = self.memory.contents(object).version;
        self.update(object, Contents { cells, version, in_use: true, ..Contents::default() });
        value
    }

    /// A constant in place of a term that can have only one value.
    fn settled(&self, term: Term) -> Term {
        self.range(term).as_constant().map_or(term, Term::constant)
    }

    fn read_uncertain(&mut self, pointer: Pointer, ty: Scalar) -> Option<Range> {
        if self.range(pointer.object).count() > MOST_TARGETS {
            return None;
        }
        let targets = self.targets(pointer);
        let read = |object| self.read(object, &self.memory.contents(object), pointer.offset, ty);
        targets.filter_map(read).reduce(Range::join)
    }

    fn add_cell(&mut self, contents: &mut Contents, cell: Cell) {
        if contents.cells.len() >= MOST_CELLS {
            let worth = |at: &usize| {
                let cell = &contents.cells[*at];
                (cell.offset.as_constant().is_some(), cell.dirty)
            };
            let evicted = contents.cells.remove((0..MOST_CELLS).min_by_key(worth).unwrap_or(0));
            if evicted.dirty && !evicted.is_ghost() {
                contents.lanes.add(self.lane(&evicted));
            }
        }
        contents.cells.push(Rc::new(cell));
    }

    /// Writes `bytes` bytes, which `lanes` and `cells` describe between them.
    fn write(&mut self, to: Pointer, bytes: u32, lanes: &[Lane], cells: &[Cell]) {
        let (is_certain, offset) = (self.only_target(to).is_some(), self.settled(to.offset));
        for object in self.targets(to).filter(|_| bytes > 0) {
            if self.memory.kind(object) == ObjectKind::Constant {
                continue;
            }
            let old = self.memory.contents(object);
            let mut contents = Contents { lanes: old.lanes.clone(), ..Contents::default() };
            if let Some(start) = offset.as_constant().filter(|_| is_certain) {
                contents.lanes.erase(start, bytes);
            }
            for cell in &old.cells {
                if cell.is_ghost() {
                    let is_true = self.is_untouched_total(cell, offset, bytes);
                    contents.cells.extend(is_true.then(|| Rc::clone(cell)));
                } else if !self.may_overlap(cell, offset, bytes) {
                    contents.cells.push(Rc::clone(cell));
                } else if cell.dirty
                    && !(is_certain && self.place_in(cell, offset, bytes).is_some())
                {
                    contents.lanes.add(self.lane(cell));
                }
            }
            lanes.iter().for_each(|&lane| contents.lanes.add(lane));
            for &cell in cells {
                match is_certain {
                    true => self.add_cell(&mut contents, cell),
                    false => contents.lanes.add(self.lane(&cell)),
                }
            }
            self.overwrite(object, contents.lanes, contents.cells);
        }
    }

    /// How far a cell is from `offset`, if it lies wholly in the bytes from there.
    fn place_in(&mut self, cell: &Cell, offset: Term, bytes: u32) -> Option<i128> {
        let distance = self.try_combine(cell.offset, -1, offset)?.as_constant()?;
        (0..=i128::from(bytes) - i128::from(cell.ty.bytes()))
            .contains(&distance)
            .then_some(distance)
    }

    pub fn store(&mut self, to: Pointer, ty: Scalar, value: Term) {
        let cell = Cell { offset: self.settled(to.offset), ty, value, dirty: true };
        let ghost = self.only_target(to).and_then(|object| {
            self.raised_ceiling(object, value, ty).or_else(|| self.changed_total(object, to, cell))
        });
        match ghost {
            Some(ghost) => self.write(to, ty.bytes(), &[], &[cell, ghost]),
            None => self.write(to, ty.bytes(), &[], &[cell]),
        }
    }

    pub fn fill(&mut self, to: Pointer, bytes: u32, pattern: Pattern) {
        let cleared = self.only_target(to).filter(|_| pattern == Pattern::Repeated(0));
        let totals = cleared.map(|object| self.cleared_totals(object, to.offset, bytes));
        let lane = Lane::new(self.starts(to.offset), bytes, pattern);
        self.write(to, bytes, &[lane], &totals.unwrap_or_default());
    }

    pub fn copy(&mut self, to: Pointer, from: Pointer, bytes: u32) {
        let Some(source) = self.only_target(from) else {
            return self.fill(to, bytes, Pattern::Unknown);
        };
        let (contents, start) = (self.memory.contents(source), self.settled(to.offset));
        let (mut cells, mut lanes) = (Vec::new(), Vec::new());
        for cell in contents.cells.iter().filter(|cell| !cell.is_ghost()) {
            match self.place_in(cell, self.settled(from.offset), bytes) {
                Some(place) => {
                    cells.push(Cell { offset: start.shifted(place), dirty: true, ..**cell })
                }
                None if cell.dirty => lanes.push(self.lane(cell)),
                None => {}
            }
        }
        let (from_starts, to_starts) = (self.starts(from.offset), self.starts(to.offset));
        let background = self.memory.background(source);
        let all = background.iter().chain(contents.lanes.iter()).chain(&lanes);
        let lanes: Vec<Lane> =
            all.filter_map(|it| it.copied(from_starts, to_starts, bytes)).collect();
        self.write(to, bytes, &lanes, &cells);
    }

    /// Adds lanes to a guess at an object's contents that has failed.
    pub fn widen_lanes(
        &self,
        object: Object,
        guess: &mut Lanes,
        new: &[Lane],
        failures: &mut Failures,
    ) {
        const PATIENCE: u8 = 10;
        if failures.all > PATIENCE {
            *guess = Lanes::whole(Pattern::Unknown);
        }
        let mut has_grown = false;
        for &lane in new {
            // Numbers that the object is already guessed to hold somewhere are no sign of growth.
            let is_familiar = guess.iter().any(|own| own.pattern.covers_numbers(lane.pattern));
            guess.add_with(lane, |old, mut merged| {
                if let (Pattern::Numbers(ty, old), Pattern::Numbers(_, new)) =
                    (old.pattern, &mut merged.pattern)
                    && !(new.is_within(old) || is_familiar && lane.starts.count() > 1)
                {
                    let landmarks = self.memory.landmarks(object, merged.starts);
                    *new = self.widen(landmarks, old, *new, ty, failures.growths);
                    has_grown = true;
                }
                merged
            });
        }
        failures.all = failures.all.saturating_add(1);
        failures.growths = failures.growths.saturating_add(has_grown.into());
    }
}

/// How often a guess at an object's contents has failed, and how often for a range that was too small.
#[derive(Clone, Copy, Default)]
pub struct Failures {
    pub all: u8,
    pub growths: u8,
}

impl Failures {
    pub const ENDLESS: Self = Self { all: u8::MAX, growths: u8::MAX };
}
