//! Walking a function's blocks in order, each once all the ways into it are known.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{Block, Cfg, Comparison, Edge, FuncId, Function, Op, Scalar, Terminator, Value};

use super::{Event, Instance, Walker};
use crate::Loss;
use crate::domain::{Range, floats};
use crate::state::{Abstract, Arrival, Live, Object, Pointer, Term};

/// A `Switch` with more cases tells its default only which ends of the range are taken.
const MOST_EXCLUDED_CASES: usize = 8;

pub(super) struct Frame<'w> {
    pub id: FuncId,
    pub function: &'w Function,
    pub cfg: &'w Cfg,
    pub instance: Instance,
    pub depth: u32,
    values: SecondaryMap<Value, Abstract>,
    /// For a loop's header, once the loop is entered, these are its back edges.
    arrivals: Vec<Vec<Arrival>>,
    /// Where each arrival went, in order.
    destinations: Vec<usize>,
    returns: Vec<Arrival>,
}

impl<'w> Frame<'w> {
    pub fn new(
        id: FuncId,
        function: &'w Function,
        cfg: &'w Cfg,
        instance: Instance,
        depth: u32,
    ) -> Self {
        let values = SecondaryMap::with_capacity(function.values.len());
        let arrivals = cfg.order.iter().map(|_| Vec::new()).collect();
        let (destinations, returns) = Default::default();
        Self { id, function, cfg, instance, depth, values, arrivals, destinations, returns }
    }

    pub fn take_arrivals(&mut self, block: Block) -> Vec<Arrival> {
        std::mem::take(&mut self.arrivals[self.cfg.position(block)])
    }

    pub fn arrival_count(&self) -> usize {
        self.destinations.len()
    }

    /// Takes back the arrivals that a pass over a loop made outside it. A block that returns is in
    /// no loop, and those inside have used theirs up.
    pub fn forget_arrivals(&mut self, count: usize) {
        for position in self.destinations.drain(count..) {
            self.arrivals[position].pop();
        }
    }
}

impl Walker<'_, '_> {
    pub(super) fn operand(&mut self, frame: &Frame<'_>, value: Value) -> Abstract {
        let (ty, fields) =
            (frame.function.ty(value), self.plan.module.interface.fields.len() as u32);
        match *frame.function.op(value) {
            Op::Const(bits) if ty.is_integer() || ty == Scalar::Bool => {
                Abstract::Number(Term::constant(ty.number(bits)))
            }
            Op::Const(bits) if ty.is_float() && self.state.tracks_floats => {
                Abstract::Number(Term::constant(floats::rank(ty, bits)))
            }
            Op::FieldAddress(field) => Abstract::Pointer(Object(field.as_u32()).into()),
            Op::ConstAddress(constant) => {
                Abstract::Pointer(Object(fields + constant.as_u32()).into())
            }
            Op::Const(_) | Op::Instance | Op::InstanceBytes => self.state.any(ty, Loss::HostValue),
            _ if self.is_left_out(frame, value) => {
                let known = self.earlier.and_then(|it| it.findings[frame.id].ranges[value]);
                self.value_in(known.map(|(lo, hi)| Range::new(lo, hi)), ty, Loss::Budget)
            }
            _ => frame.values[value],
        }
    }

    pub(super) fn number(&mut self, frame: &Frame<'_>, value: Value) -> Term {
        match self.operand(frame, value) {
            Abstract::Number(term) => term,
            _ => unreachable!("{value} is an integer"),
        }
    }

    pub(super) fn pointer(&mut self, frame: &Frame<'_>, value: Value) -> Pointer {
        match self.operand(frame, value) {
            Abstract::Pointer(pointer) => pointer,
            _ => unreachable!("{value} is a pointer"),
        }
    }

    pub(super) fn bind(&mut self, frame: &mut Frame<'_>, value: Value, result: Abstract) {
        frame.values[value] = result;
        if let Abstract::Number(term) = result
            && !frame.function.ty(value).is_float()
        {
            let range = self.state.range_in(term, frame.function.ty(value));
            self.log.push(Event::Range(frame.id, value, range.lo, range.hi));
        }
    }

    pub(super) fn bind_parameters(
        &mut self,
        frame: &mut Frame<'_>,
        block: Block,
        values: &[Abstract],
    ) {
        for (&parameter, &value) in frame.function.blocks[block].parameters.iter().zip(values) {
            self.bind(frame, parameter, value);
        }
    }

    /// Gives the result, unless the function never returns.
    pub(super) fn walk_function(
        &mut self,
        frame: &mut Frame<'_>,
        values: Vec<Abstract>,
        is_imported: bool,
    ) -> Option<Abstract> {
        let boundary = is_imported.then(|| (self.state.boundary(&values), self.state.steps));
        frame.arrivals[0].push(Arrival { context: self.state.context(), values });
        self.walk_blocks(frame, &frame.cfg.order);
        let mut returns = std::mem::take(&mut frame.returns);
        if let Some((call, start)) = boundary {
            let is_own = |object| self.births.get(&object).is_some_and(|&birth| birth > start);
            returns = self.state.summarise(call, returns, is_own);
        }
        let returned = self.state.merge(returns)?;
        Some(returned.values.first().copied().unwrap_or_default())
    }

    /// `blocks` holds all of each loop whose header it holds.
    pub(super) fn walk_blocks(&mut self, frame: &mut Frame<'_>, mut blocks: &[Block]) {
        while let Some(&block) = blocks.first() {
            self.state.steps += 1;
            let is_header = frame.function.blocks[block].terminator.is_loop_header();
            blocks = &blocks[if is_header { frame.cfg.loop_blocks(block).len() } else { 1 }..];
            let Some(arrival) = self.state.merge(frame.take_arrivals(block)) else { continue };
            // A block that turns out to be dead leads nowhere, which is all that there is to say.
            let _ = match is_header {
                true => self.walk_loop(frame, block, &arrival),
                false => self.walk_block(frame, block, &arrival),
            };
        }
    }

    fn walk_block(&mut self, frame: &mut Frame<'_>, block: Block, arrival: &Arrival) -> Live {
        self.bind_parameters(frame, block, &arrival.values);
        let data = &frame.function.blocks[block];
        for &value in &data.body {
            if self.is_left_out(frame, value) && self.pass_over(frame, value) {
                continue;
            }
            self.state.steps += 1;
            let result = self.execute(frame, value)?;
            self.bind(frame, value, result);
        }
        match &data.terminator {
            Terminator::Jump(edge) | Terminator::Continue(edge) => {
                self.follow(frame, edge, |_| Ok(()))
            }
            Terminator::Branch { condition, then, otherwise } => {
                let condition = self.number(frame, *condition);
                for (edge, condition) in [(then, condition), (otherwise, condition.inverted())] {
                    self.follow(frame, edge, |walker| walker.state.assume_true(condition));
                }
            }
            Terminator::Switch { value, cases, default } => {
                self.switch(frame, *value, cases, default)
            }
            Terminator::Return(value) => {
                let values = value.iter().map(|&value| self.operand(frame, value)).collect();
                frame.returns.push(Arrival { context: self.state.context(), values });
            }
            Terminator::Unreachable | Terminator::Loop { .. } | Terminator::Forever { .. } => {}
        }
        Ok(())
    }

    /// Says whether an instruction outside the slice has no effect that the walk must see. Every
    /// open obligation is in the slice, so a check here is proved.
    fn pass_over(&mut self, frame: &Frame<'_>, value: Value) -> bool {
        let op = frame.function.op(value);
        if self.earlier.is_some_and(|it| it.findings[frame.id].may_wrap.contains(value)) {
            self.log.push(Event::MayWrap(frame.id, value));
        }
        match *op {
            Op::Call { callee, .. } => {
                self.plan.is_pure(callee)
                    && self.earlier.is_some_and(|it| !it.slice.reaches(callee))
            }
            _ => op.site().is_some() || !op.has_effect(),
        }
    }

    /// Takes an edge, if what it assumes is possible, and comes back.
    pub(super) fn follow(
        &mut self,
        frame: &mut Frame<'_>,
        edge: &Edge,
        assume: impl FnOnce(&mut Self) -> Live,
    ) {
        let start = self.state.context();
        if assume(self).is_ok() {
            let target = &frame.function.blocks[edge.block];
            let is_counted = matches!(target.terminator, Terminator::Loop { .. });
            let passed = edge.arguments.iter().zip(frame.function.bound_by(edge));
            let values = passed.map(|(&argument, &parameter)| {
                let is_index = is_counted && parameter == target.parameters[0];
                match self.is_left_out(frame, parameter) && !is_index {
                    true => Abstract::Opaque,
                    false => self.operand(frame, argument),
                }
            });
            let values = values.collect();
            let position = frame.cfg.position(edge.block);
            frame.arrivals[position].push(Arrival { context: self.state.context(), values });
            frame.destinations.push(position);
        }
        self.state.go_to(start);
    }

    fn switch(
        &mut self,
        frame: &mut Frame<'_>,
        value: Value,
        cases: &[(u64, Edge)],
        default: &Edge,
    ) {
        let (ty, value) = (frame.function.ty(value), self.number(frame, value));
        let mut keys: Vec<i128> = cases.iter().map(|case| ty.number(case.0)).collect();
        for (&key, (_, edge)) in keys.iter().zip(cases) {
            self.state.note_comparison(value.shifted(-key));
            self.follow(frame, edge, |walker| walker.state.assume_in(value, Range::constant(key)));
        }
        keys.sort_unstable();
        self.follow(frame, default, |Walker { state, .. }| {
            let Range { mut lo, mut hi, .. } = state.range_in(value, ty);
            keys.iter().for_each(|&key| lo += i128::from(key == lo));
            keys.iter().rev().for_each(|&key| hi -= i128::from(key == hi));
            state.assume_in(value, Range::at_least(lo))?;
            state.assume_in(value, Range::at_most(hi))?;
            keys.iter().filter(|_| keys.len() <= MOST_EXCLUDED_CASES).try_for_each(|&key| {
                let differs = state.compare(Comparison::Ne, value, Term::constant(key));
                state.assume_true(differs)
            })
        });
    }
}
