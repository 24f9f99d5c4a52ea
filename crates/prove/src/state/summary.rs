//! What a caller may know of a call into another module: a summary for each outcome.
//!
//! An *outcome* is a return, told apart further by the choices that its results depend on. Its
//! summary has the results, what the caller's objects then hold, and the facts that mention only
//! those and what the caller had. Results get new symbols with no definition, so no question can
//! be split on the callee's paths. Facts are only ever left out, which is sound.

use std::rc::Rc;

use smallvec::SmallVec;

use super::context::Fact;
use super::{
    Abstract, Arrival, Cell, Contents, Context, Definition, Live, Object, State, Symbol, Term,
};
use crate::Loss;
use crate::domain::Range;

/// How often the outcomes of one call may be split.
const MOST_SPLITS: u32 = 12;
/// How many choices are looked through for one result.
const MOST_CHOICES: usize = 16;
/// How many results are related to how many arguments by elimination.
const MOST_RELATED: usize = 4;

/// The moment of a call.
pub struct Boundary {
    context: Context,
    first_symbol: Symbol,
    arguments: SmallVec<[Term; MOST_RELATED]>,
    splits_left: u32,
}

/// What an outcome hands back.
#[derive(Clone)]
struct Results {
    values: Vec<Abstract>,
    objects: Vec<(Object, Contents)>,
}

impl Results {
    fn map(&self, mut replace: impl FnMut(Term) -> Term) -> Self {
        let values = self.values.iter().map(|value| value.map(&mut replace)).collect();
        let mut objects = self.objects.clone();
        for cell in objects.iter_mut().flat_map(|(_, contents)| &mut contents.cells) {
            let (offset, value) = (replace(cell.offset), replace(cell.value));
            if (offset, value) != (cell.offset, cell.value) {
                *cell = Rc::new(Cell { offset, value, ..**cell });
            }
        }
        Self { values, objects }
    }

    fn terms(&self) -> impl Iterator<Item = Term> {
        let cells = self.objects.iter().flat_map(|(_, contents)| &contents.cells);
        let values = self.values.iter().flat_map(|value| value.numbers());
        values.chain(cells.flat_map(|cell| [cell.value, cell.offset]))
    }
}

impl State<'_> {
    pub fn boundary(&self, arguments: &[Abstract]) -> Boundary {
        let numbers = arguments.iter().flat_map(|argument| argument.numbers());
        let arguments =
            numbers.filter(|it| it.as_constant().is_none()).take(MOST_RELATED).collect();
        let (context, first_symbol) = (self.context(), self.next_symbol());
        Boundary { context, first_symbol, arguments, splits_left: MOST_SPLITS }
    }

    /// Replaces the returns of a call by the summaries of its outcomes. `is_own` tells the objects
    /// that ended with the call.
    pub fn summarise(
        &mut self,
        mut call: Boundary,
        returns: Vec<Arrival>,
        is_own: impl Fn(Object) -> bool,
    ) -> Vec<Arrival> {
        let mut summaries = Vec::new();
        for Arrival { context, values } in returns {
            self.go_to(context);
            let objects = self.touched_since(call.context).into_iter().filter(|&it| !is_own(it));
            let objects =
                objects.map(|it| (it, Contents::clone(&self.memory.contents(it)))).collect();
            self.add_outcomes(&mut call, &Results { values, objects }, &mut summaries);
        }
        summaries
    }

    fn add_outcomes(
        &mut self,
        call: &mut Boundary,
        results: &Results,
        summaries: &mut Vec<Arrival>,
    ) {
        let results = results.map(|term| self.chosen(call, term));
        let choice = results
            .terms()
            .flat_map(|term| self.parts(term))
            .find_map(|part| self.own_choice(call, part.0));
        let Some((selector, _)) = choice.filter(|_| call.splits_left > 0) else {
            return summaries.extend(self.summary(call, &results).ok());
        };
        call.splits_left -= 1;
        let context = self.context();
        for side in [0, 1] {
            self.go_to(context);
            if self.assume_in(selector, Range::constant(side)).is_ok() {
                self.add_outcomes(call, &results, summaries);
            }
        }
    }

    /// For a choice or a test that the callee has made, what decides it and its two values.
    fn own_choice(&self, call: &Boundary, symbol: Symbol) -> Option<(Term, [Term; 2])> {
        match self.data(symbol).definition {
            _ if symbol < call.first_symbol => None,
            Definition::Choice(join, at) => {
                let join = &self.joins[join as usize];
                Some((join.selector.into(), join.choices[at as usize].values))
            }
            Definition::AtLeastZero(_) | Definition::IsZero(_) | Definition::Both(..) => {
                Some((symbol.into(), [Term::ZERO, Term::ONE]))
            }
            _ => None,
        }
    }

    /// The term, with the value of each choice whose side is known.
    fn chosen(&mut self, call: &Boundary, mut term: Term) -> Term {
        for _ in 0..MOST_CHOICES {
            let decided = self.parts(term).into_iter().find_map(|(symbol, _)| {
                let (selector, values) = self.own_choice(call, symbol)?;
                Some((symbol, values[self.range(selector).as_constant()? as usize]))
            });
            let Some(replacement) = decided else { break };
            term = self.substitute(term, &[replacement]);
        }
        term
    }

    /// Whether the symbol stands for something that was there before the call.
    fn is_input(&self, call: &Boundary, symbol: Symbol) -> bool {
        symbol < call.first_symbol || matches!(self.data(symbol).definition, Definition::Kept(..))
    }

    /// The summary of the outcome whose context is the current one.
    fn summary(&mut self, call: &Boundary, results: &Results) -> Live<Arrival> {
        let mut outputs: Vec<Symbol> = Vec::new();
        for (symbol, _) in results.terms().flat_map(|term| self.parts(term)) {
            if !self.is_input(call, symbol) && !outputs.contains(&symbol) {
                outputs.push(symbol);
            }
        }
        for &output in outputs.iter().take(if self.can_solve() { MOST_RELATED } else { 0 }) {
            self.sharp_range(output.into())?;
            for &argument in &call.arguments {
                let difference = self.subtract(output.into(), argument);
                self.sharp_range(difference)?;
            }
        }
        let path: Vec<Context> = self.path(call.context, self.context()).collect();
        self.steps += path.len() as u64;
        let facts = path.into_iter().rev().map(|at| self.fact(at));
        let facts: Vec<Fact> =
            facts.filter(|fact| self.is_shown(call, &outputs, fact)).cloned().collect();
        let renamed: Vec<_> = outputs.into_iter().map(|it| (it, self.stand_in(call, it))).collect();

        self.go_to(call.context);
        for fact in facts {
            match fact {
                Fact::Range { form, range, .. } => {
                    let term = self.substitute(form.into(), &renamed);
                    self.record(term, range)?;
                }
                either => self.push(either),
            }
        }
        let Results { values, objects } = results.map(|term| self.substitute(term, &renamed));
        objects.into_iter().for_each(|(object, contents)| self.update(object, contents));
        Ok(Arrival { context: self.context(), values })
    }

    fn is_shown(&self, call: &Boundary, outputs: &[Symbol], fact: &Fact) -> bool {
        match fact {
            &Fact::Range { form, .. } => {
                let parts = self.parts(form.into());
                parts.iter().all(|part| self.is_input(call, part.0) || outputs.contains(&part.0))
            }
            Fact::Either(either) => {
                let mut symbols = SmallVec::new();
                either.cases.iter().for_each(|&case| self.collect_symbols(case, &mut symbols));
                let is_test = |it| matches!(self.data(it).definition, Definition::IsZero(_));
                symbols.into_iter().all(|it| self.is_input(call, it) || is_test(it))
            }
            Fact::Nothing | Fact::Memory { .. } => false,
        }
    }

    /// A new symbol for a result, with its range and its distance from what the caller had.
    fn stand_in(&mut self, call: &Boundary, output: Symbol) -> Term {
        let symbol = self.symbol(self.range(output.into()), Loss::Call);
        self.watch(symbol, self.data(output).landmarks);
        if let Some(&(base, distance)) = self.data(output).anchor.as_deref()
            && self.parts(base).iter().all(|part| part.0 < call.first_symbol)
        {
            self.anchor(symbol, base, distance);
        }
        symbol.into()
    }
}
