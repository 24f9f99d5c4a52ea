//! What is known at each point of a walk through a program.
//!
//! A value is a linear [`Term`] over symbols, each of which stands for one unknown integer. A
//! [`Context`] is a path in a tree of facts. One context is current, and moving to another undoes
//! and redoes only the facts between them, so a branch costs what it learns and no more.
//!
//! A symbol is mentioned only in contexts below the one where it was made, unless it is a pure
//! function of other symbols.

mod arithmetic;
mod assume;
mod ceiling;
mod context;
mod floats;
mod join;
mod kept;
mod logic;
mod memory;
mod memory_join;
mod publish;
mod search;
mod summary;
mod tally;
mod term;

use std::rc::Rc;

use plimsoll_ir::{BinaryOp, Scalar, UnaryOp};
use rustc_hash::FxHashMap;

pub use context::Context;
pub use join::Arrival;
pub use kept::{Linear, Place};
pub use memory::{Cell, Contents, Failures, Memory, Object, ObjectKind};
pub use tally::Tally;
pub use term::{Symbol, Term};

use crate::budget::Limits;
use crate::domain::{Landmarks, Range};
use crate::{Counts, Loss, Tier};

/// No execution reaches the current context.
#[derive(Clone, Copy, Debug)]
pub struct Dead;

pub type Live<T = ()> = Result<T, Dead>;

/// What stands for a value of the IR.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Abstract {
    /// An integer, a `bool` or the rank of a float.
    Number(Term),
    Pointer(Pointer),
    /// A float that nothing depends on, or no value.
    #[default]
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pointer {
    /// The number of an [`Object`].
    pub object: Term,
    pub offset: Term,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Definition {
    Unknown(Loss),
    /// What this place of a private object held when its invariant was last established.
    Kept(Object, Term, Scalar),
    /// What this place of a constant holds.
    Element(Object, Term, Scalar),
    /// Whether the term is at least 0.
    AtLeastZero(Term),
    IsZero(Term),
    Both(Term, Term),
    /// The low bits of the term.
    Wrapped(Term, Scalar),
    /// The true product.
    Product(Term, Term),
    Binary(BinaryOp, Scalar, Term, Term),
    Unary(UnaryOp, Scalar, Term),
    /// Which side of this join control came from.
    Selector(u32),
    /// The choice at this place in this join.
    Choice(u32, u32),
}

struct SymbolData {
    range: Range,
    definition: Definition,
    /// The newest fact on its range in the current context.
    refinement: Option<Context>,
    /// The current facts that relate it to other symbols, oldest first.
    relations: Vec<Context>,
    /// An older term, and how far above it the symbol lies.
    anchor: Option<Box<(Term, Range)>>,
    /// Where the numbers that it is compared with are noted.
    landmarks: Option<LandmarksId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LandmarksId(u32);

pub struct State<'m> {
    pub limits: Limits,
    /// Floats are followed only in a module that turns one into an integer.
    pub tracks_floats: bool,
    /// Steps taken, rows derived, and the work on the latest questions.
    pub steps: u64,
    pub rows: u64,
    pub counts: Counts,
    /// The most symbols and facts that have been held at once.
    pub most_cells: u64,
    pub memory: Memory<'m>,
    /// The differences that the program has compared with 0.
    pub comparisons: Vec<Term>,
    symbols: Vec<SymbolData>,
    pure_symbols: FxHashMap<Definition, Symbol>,
    products: Vec<Symbol>,
    sums: Vec<term::Sum>,
    sum_numbers: FxHashMap<Rc<[(Symbol, i64)]>, u32>,
    facts: Vec<context::Node>,
    current: Context,
    joins: Vec<join::Join>,
    /// Each set, and another that is to hear of the same numbers.
    landmarks: Vec<(Landmarks, Option<LandmarksId>)>,
    /// How many more consequences the assumption in progress may have.
    reach: u32,
    reserve: u32,
}

impl<'m> State<'m> {
    pub fn new(limits: Limits, tracks_floats: bool, memory: Memory<'m>) -> Self {
        Self {
            limits,
            tracks_floats,
            steps: 0,
            rows: 0,
            counts: Counts::default(),
            most_cells: 0,
            memory,
            comparisons: Vec::new(),
            symbols: Vec::new(),
            pure_symbols: FxHashMap::default(),
            products: Vec::new(),
            sums: Vec::new(),
            sum_numbers: FxHashMap::default(),
            facts: vec![context::Node::ROOT],
            current: Context::ROOT,
            joins: Vec::new(),
            landmarks: Vec::new(),
            reach: 0,
            reserve: assume::RESERVE,
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps >= self.limits.steps || self.most_cells > self.limits.cells
    }

    /// Whether linear facts may be combined.
    pub fn can_solve(&self) -> bool {
        self.limits.tier > Tier::Coarse
            && self.rows < self.limits.rows
            && self.most_cells <= self.limits.cells
    }

    fn define(&mut self, definition: Definition, range: Range) -> Symbol {
        let (refinement, relations, anchor, landmarks) = Default::default();
        self.symbols.push(SymbolData {
            range,
            definition,
            refinement,
            relations,
            anchor,
            landmarks,
        });
        Symbol(self.symbols.len() as u32 - 1)
    }

    /// The one symbol for a function of other terms. `range` must hold in every context.
    fn pure(&mut self, definition: Definition, range: Range) -> Term {
        if let Some(&symbol) = self.pure_symbols.get(&definition) {
            return symbol.into();
        }
        let symbol = self.define(definition, range);
        self.pure_symbols.insert(definition, symbol);
        symbol.into()
    }

    fn data(&self, symbol: Symbol) -> &SymbolData {
        &self.symbols[symbol.0 as usize]
    }

    fn data_mut(&mut self, symbol: Symbol) -> &mut SymbolData {
        &mut self.symbols[symbol.0 as usize]
    }

    /// A new symbol, even where the range has one member.
    pub fn symbol(&mut self, range: Range, loss: Loss) -> Symbol {
        self.define(Definition::Unknown(loss), range)
    }

    /// A number of which only the range is known.
    pub fn unknown(&mut self, range: Range, loss: Loss) -> Term {
        range.as_constant().map_or_else(|| self.symbol(range, loss).into(), Term::constant)
    }

    /// Any value of the type.
    pub fn any(&mut self, ty: Scalar, loss: Loss) -> Abstract {
        match ty {
            Scalar::F32 | Scalar::F64 if !self.tracks_floats => Abstract::Opaque,
            Scalar::Ptr => {
                let [object, offset] = [(); 2].map(|()| self.unknown(Range::of(Scalar::I64), loss));
                Abstract::Pointer(Pointer { object, offset })
            }
            _ => Abstract::Number(self.unknown(Range::of(ty), loss)),
        }
    }

    /// Every symbol that is made from now on is at least this one.
    pub fn next_symbol(&self) -> Symbol {
        Symbol(self.symbols.len() as u32)
    }

    /// Why the least precise symbol of these terms is known no better.
    pub fn loss(&self, terms: &[Term]) -> Option<Loss> {
        let symbols = terms.iter().flat_map(|&term| self.parts(term));
        let width = |&(symbol, _): &(Symbol, i128)| self.range(symbol.into()).count();
        Some(match self.data(symbols.max_by_key(width)?.0).definition {
            Definition::Unknown(loss) => loss,
            Definition::Kept(..) | Definition::Element(..) => Loss::Memory,
            Definition::AtLeastZero(term) | Definition::IsZero(term) => return self.loss(&[term]),
            Definition::Wrapped(..) => Loss::Wrapping,
            Definition::Product(..) | Definition::Binary(..) | Definition::Unary(..) => {
                Loss::NonLinear
            }
            Definition::Both(..) | Definition::Selector(_) | Definition::Choice(..) => Loss::Join,
        })
    }

    /// Starts a set of landmarks. Whatever noted the landmarks of `source` hears of these too.
    pub fn new_landmarks(&mut self, source: Term) -> LandmarksId {
        self.landmarks.push((Landmarks::default(), self.landmarks_of(source)));
        LandmarksId(self.landmarks.len() as u32 - 1)
    }

    pub fn landmarks(&self, id: LandmarksId) -> &Landmarks {
        &self.landmarks[id.0 as usize].0
    }

    /// A range that holds both, for a guess that has already failed so many times.
    pub fn widen(
        &self,
        id: Option<LandmarksId>,
        old: Range,
        new: Range,
        ty: Scalar,
        failures: u8,
    ) -> Range {
        id.map_or(&Landmarks::default(), |id| self.landmarks(id)).widen(old, new, ty, failures)
    }

    pub fn watch(&mut self, symbol: Symbol, landmarks: Option<LandmarksId>) {
        self.data_mut(symbol).landmarks = landmarks;
    }

    fn landmarks_of(&self, term: Term) -> Option<LandmarksId> {
        self.parts(term).iter().find_map(|&(symbol, _)| self.data(symbol).landmarks)
    }

    fn note_landmark(&mut self, first: Option<LandmarksId>, number: i128) {
        const LISTENERS: usize = 4;
        let mut next = first;
        for _ in 0..LISTENERS {
            let Some(id) = next else { return };
            let (landmarks, source) = &mut self.landmarks[id.0 as usize];
            landmarks.add(number);
            next = *source;
        }
    }
}
