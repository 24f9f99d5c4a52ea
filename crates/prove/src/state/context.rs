//! The tree of facts, and moving about in it.

use std::rc::Rc;

use smallvec::SmallVec;

use super::term::Form;
use super::{Contents, Object, State, Symbol, Term};
use crate::domain::Range;

/// A fact, and with it all that are above it in the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context(u32);

impl Context {
    pub const ROOT: Self = Self(0);
}

pub(super) struct Node {
    parent: Context,
    /// The first symbol that was made after it.
    next_symbol: Symbol,
    fact: Fact,
}

impl Node {
    pub const ROOT: Self =
        Self { parent: Context::ROOT, next_symbol: Symbol(0), fact: Fact::Nothing };
}

#[derive(Clone)]
pub(super) enum Fact {
    Nothing,
    Range { form: Form, range: Range, previous: Option<Context> },
    Either(Rc<Either>),
    Memory { object: Object, contents: Rc<Contents>, previous: Rc<Contents> },
}

/// At least one of two terms is at least 0.
pub(super) struct Either {
    pub cases: [Term; 2],
    /// The symbols that the two cases bear on.
    pub symbols: SmallVec<[Symbol; 8]>,
    /// How promising a split on it is, with 0 the best.
    pub rank: u8,
}

/// A moment to which the state can be rolled back.
#[derive(Clone, Copy)]
pub struct Mark {
    context: Context,
    facts: usize,
    symbols: usize,
    sums: usize,
    joins: usize,
    products: usize,
    pub comparisons: usize,
}

impl State<'_> {
    pub fn context(&self) -> Context {
        self.current
    }

    pub(super) fn fact(&self, context: Context) -> &Fact {
        &self.facts[context.0 as usize].fact
    }

    pub(super) fn first_symbol_after(&self, context: Context) -> Symbol {
        self.facts[context.0 as usize].next_symbol
    }

    fn parent(&self, context: Context) -> Context {
        self.facts[context.0 as usize].parent
    }

    pub(super) fn refinement(&self, form: Form) -> Option<Context> {
        match form {
            Form::Zero => None,
            Form::Symbol(symbol) => self.data(symbol).refinement,
            Form::Sum(sum) => self.sums[sum as usize].refinement,
        }
    }

    pub(super) fn refined_range(&self, refinement: Context) -> Range {
        match self.fact(refinement) {
            Fact::Range { range, .. } => *range,
            _ => Range::ALL,
        }
    }

    pub(super) fn push(&mut self, fact: Fact) {
        self.facts.push(Node { parent: self.current, next_symbol: self.next_symbol(), fact });
        self.current = Context(self.facts.len() as u32 - 1);
        self.switch(self.current, true);
        self.most_cells = self.most_cells.max((self.facts.len() + self.symbols.len()) as u64);
    }

    /// Makes one fact current, or takes it back.
    fn switch(&mut self, at: Context, on: bool) {
        let Self { facts, symbols, sums, memory, .. } = self;
        let mut relate = |symbol: Symbol| {
            let relations = &mut symbols[symbol.0 as usize].relations;
            if on { relations.push(at) } else { relations.truncate(relations.len() - 1) }
        };
        match &facts[at.0 as usize].fact {
            Fact::Nothing | Fact::Range { form: Form::Zero, .. } => {}
            &Fact::Range { form: Form::Symbol(symbol), previous, .. } => {
                symbols[symbol.0 as usize].refinement = if on { Some(at) } else { previous };
            }
            &Fact::Range { form: Form::Sum(sum), previous, .. } => {
                let sum = &mut sums[sum as usize];
                sum.refinement = if on { Some(at) } else { previous };
                sum.parts.iter().for_each(|part| relate(part.0));
            }
            Fact::Either(either) => either.symbols.iter().copied().for_each(relate),
            Fact::Memory { object, contents, previous } => {
                memory.set(*object, Rc::clone(if on { contents } else { previous }));
            }
        }
    }

    /// The newest context that is above both. A fact is always newer than its parent.
    pub(super) fn common_ancestor(&self, mut a: Context, mut b: Context) -> Context {
        while a != b {
            let newer = if a.0 > b.0 { &mut a } else { &mut b };
            *newer = self.parent(*newer);
        }
        a
    }

    /// The facts from `last` up to its ancestor `base`, which is left out.
    pub(super) fn path(&self, base: Context, last: Context) -> impl Iterator<Item = Context> {
        std::iter::successors(Some(last), |&at| Some(self.parent(at)))
            .take_while(move |&at| at != base)
    }

    pub fn go_to(&mut self, target: Context) {
        if self.current == target {
            return;
        }
        let base = self.common_ancestor(self.current, target);
        while self.current != base {
            self.steps += 1;
            self.switch(self.current, false);
            self.current = self.parent(self.current);
        }
        let path: SmallVec<[Context; 16]> = self.path(base, target).collect();
        path.into_iter().rev().for_each(|at| self.switch(at, true));
        self.current = target;
    }

    pub fn mark(&self) -> Mark {
        Mark {
            context: self.current,
            facts: self.facts.len(),
            symbols: self.symbols.len(),
            sums: self.sums.len(),
            joins: self.joins.len(),
            products: self.products.len(),
            comparisons: self.comparisons.len(),
        }
    }

    /// Forgets every fact, symbol and term made since the mark, and returns to its context.
    pub fn roll_back(&mut self, mark: Mark) {
        self.go_to(mark.context);
        self.facts.truncate(mark.facts);
        self.joins.truncate(mark.joins);
        self.products.truncate(mark.products);
        self.comparisons.truncate(mark.comparisons);
        for sum in self.sums.drain(mark.sums..) {
            self.sum_numbers.remove(&sum.parts);
        }
        for symbol in self.symbols.drain(mark.symbols..) {
            self.pure_symbols.remove(&symbol.definition);
        }
    }

    /// Runs `attempt` and forgets all that it learns.
    pub fn tentatively<T>(&mut self, attempt: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.mark();
        let result = attempt(self);
        self.roll_back(mark);
        result
    }
}
