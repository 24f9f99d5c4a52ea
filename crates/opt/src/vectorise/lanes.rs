//! Writes one guarded block, as loops in [`Lockstep`]: one for each stage of its guards, and a last
//! for its stores.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_ir::{
    BinaryOp, Block, Builder, Comparison, Edge, Lockstep, Op, Scalar, Shape, Stride, Terminator,
    UnaryOp, Value, identity,
};
use rustc_hash::FxHashMap;

use super::Subject;
use super::guards::{self, Guard};
use super::memory::Access;
use super::plan::{Ending, Plan};
use crate::loops::{is_total, open, proceed_if, wrapping};

/// The passes of one block. Both numbers are 64 bits wide, with the index's signedness.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: Value,
    pub length: Value,
}

pub(super) struct Lanes<'a> {
    builder: &'a mut Builder,
    subject: &'a Subject<'a>,
    plan: &'a Plan,
    shapes: &'a mut Vec<(Block, Shape)>,
    predicates: FxHashMap<Value, Value>,
    /// What stands for each step and parameter in the loop that is being written.
    copies: FxHashMap<Value, Value>,
    strides: BTreeMap<Value, Stride>,
    unsaturated: BTreeSet<Value>,
    /// Every guard has held.
    is_safe: bool,
}

impl<'a> Lanes<'a> {
    pub(super) fn new(
        builder: &'a mut Builder,
        subject: &'a Subject<'a>,
        plan: &'a Plan,
        shapes: &'a mut Vec<(Block, Shape)>,
    ) -> Self {
        let predicates = subject.flat.steps.iter().filter_map(|it| Some((it.value, it.predicate?)));
        let (predicates, (copies, strides, unsaturated)) =
            (predicates.collect(), Default::default());
        Self {
            builder,
            subject,
            plan,
            shapes,
            predicates,
            copies,
            strides,
            unsaturated,
            is_safe: false,
        }
    }

    /// Goes to `failed` if a guard fails. Otherwise returns what the block hands to the next.
    pub(super) fn block(&mut self, span: Span, carried: &[Value], failed: Block) -> Vec<Value> {
        let stores = self.subject.accesses.iter().any(|it| it.is_store);
        let mut results = Vec::new();
        for (number, guards) in self.plan.stages.iter().enumerate() {
            let finishes = !stores && number + 1 == self.plan.stages.len();
            if finishes || !guards.is_empty() {
                let breaches;
                (results, breaches) = self.run(span, carried, guards, finishes);
                let any =
                    breaches.into_iter().reduce(|a, b| self.builder.binary(BinaryOp::Or, a, b));
                if let Some(any) = any {
                    let holds = self.builder.unary(UnaryOp::Not, any);
                    proceed_if(self.builder, holds, failed.into());
                }
            }
        }
        if stores {
            self.is_safe = true;
            (results, _) = self.run(span, carried, &[], true);
        }
        results
    }

    /// Writes one loop. Returns the carried values, which are right only if it `finishes` the block,
    /// and whether each group of guards has failed.
    fn run(
        &mut self,
        span: Span,
        carried: &[Value],
        guards: &[Guard],
        finishes: bool,
    ) -> (Vec<Value>, Vec<Value>) {
        let Subject { the_loop, flat, carried: sorted, .. } = self.subject;
        // Guards with one mask share a test.
        let mut groups: Vec<Vec<Guard>> = Vec::new();
        for &guard in guards {
            let function = self.builder.function();
            let key =
                |it: Value| function.as_constant(it).map(|bits| (function.ty(it), bits)).ok_or(it);
            match groups.iter_mut().find(|group| key(group[0].mask) == key(guard.mask)) {
                Some(group) => group.push(guard),
                None => groups.push(vec![guard]),
            }
        }
        let parameters = &the_loop.parameters[1..];
        let is_carried = |it: &Value| {
            sorted.delayed.contains(it) || (finishes && sorted.reductions.contains_key(it))
        };
        let positions: Vec<usize> =
            (0..parameters.len()).filter(|&it| is_carried(&parameters[it])).collect();
        let mut initial: Vec<Value> = positions.iter().map(|&it| carried[it]).collect();
        initial.extend(groups.iter().map(|_| self.builder.bool(false)));
        let balance = self.plan.balance.as_ref().filter(|_| finishes);
        let measured = || balance.iter().flat_map(|it| it.digits);
        initial.extend(measured().map(|it| self.builder.int(self.builder.ty(it), 0)));
        let opened = open(self.builder, the_loop, span.length, self.plan.blocks.longest, &initial);
        let (own, breaches) = opened.carried.split_at(positions.len());
        let (breaches, sizes) = breaches.split_at(groups.len());

        let index = self.builder.binary(BinaryOp::Add, span.start, opened.counter);
        let index = self.builder.cast(index, self.builder.ty(the_loop.end));
        self.copies = FxHashMap::from_iter([(the_loop.index(), index)]);
        self.count(carried, opened.counter)
            .into_iter()
            .zip(parameters)
            .for_each(|(now, &it)| _ = self.copies.insert(it, now));
        for (&position, &own) in positions.iter().zip(own) {
            // What a pass makes of the operator's identity is the term that it folds in.
            let (parameter, ty) = (parameters[position], self.builder.ty(own));
            let neutral =
                sorted.reductions.get(&parameter).map(|&op| self.builder.int(ty, identity(op, ty)));
            self.copies.insert(parameter, neutral.unwrap_or(own));
        }
        let mut arguments = Vec::new();
        for (&position, &own) in positions.iter().zip(own) {
            let next = self.copy(flat.next[position]);
            let op = sorted.reductions.get(&parameters[position]);
            arguments.push(op.map_or(next, |&op| self.builder.binary(op, own, next)));
        }
        for (group, &so_far) in groups.iter().zip(breaches) {
            let bits: Vec<Value> = group.iter().map(|it| self.copy(it.bits)).collect();
            let any = bits.into_iter().reduce(|a, b| self.builder.binary(BinaryOp::Or, a, b));
            let mask = self.copy(group[0].mask);
            let masked =
                self.builder.binary(BinaryOp::And, any.expect("a group has a guard"), mask);
            let zero = self.builder.int(self.builder.ty(mask), 0);
            let fails = self.builder.compare(Comparison::Ne, masked, zero);
            arguments.push(self.builder.binary(BinaryOp::Or, so_far, fails));
        }
        for (digits, &so_far) in measured().zip(sizes) {
            let digits = self.copy(digits);
            arguments.push(self.builder.binary(BinaryOp::Or, so_far, digits));
        }
        if finishes {
            self.store();
        }
        self.builder.terminate(Terminator::Continue(Edge { block: opened.header, arguments }));
        let lockstep = Lockstep {
            lanes: self.plan.blocks.lanes as u32,
            partial: self.plan.blocks.ending == Ending::Partial,
            register_bytes: self.subject.unit.bytes(),
            strides: std::mem::take(&mut self.strides),
            unsaturated: std::mem::take(&mut self.unsaturated),
        };
        self.shapes.push((opened.header, Shape::Lockstep(lockstep)));

        self.builder.switch_to(opened.exit);
        let mut results = self.count(carried, span.length);
        positions.iter().zip(own).for_each(|(&position, &own)| results[position] = own);
        let mut breaches = breaches.to_vec();
        if let Some(it) = balance {
            let holds =
                guards::balanced(self.builder, [sizes[0], sizes[1]], it.together, it.widest);
            breaches.push(self.builder.unary(UnaryOp::Not, holds));
        }
        (results, breaches)
    }

    /// The carried values, with each counter moved on by so many passes.
    fn count(&mut self, carried: &[Value], passes: Value) -> Vec<Value> {
        let Subject { the_loop, flat, .. } = self.subject;
        let moved = |(parameter, &first)| {
            let Some(&(op, amount)) = flat.counters.get(parameter) else { return first };
            let passes = self.builder.cast(passes, self.builder.ty(first));
            let distance = self.builder.binary(BinaryOp::Mul, passes, amount);
            self.builder.binary(op, first, distance)
        };
        the_loop.parameters[1..].iter().zip(carried).map(moved).collect()
    }

    /// Computes a step, and all that it needs, in a form that is defined for any data.
    fn copy(&mut self, value: Value) -> Value {
        if let Some(&copy) = self.copies.get(&value) {
            return copy;
        } else if !self.subject.flat.defines(value) && !self.plan.added.contains(&value) {
            return value;
        }
        let function = self.builder.function();
        let (ty, mut op, total) =
            (function.ty(value), function.op(value).clone(), is_total(function, value));
        let (own, outer) = (function.values[value].origin, self.builder.origin);
        self.builder.origin = own.or(outer);
        let copy = if let Some(access) = self.subject.accesses.iter().find(|it| it.value == value) {
            self.reach(access, None)
        } else {
            op.map_operands(|operand| self.copy(operand));
            match op {
                Op::Cast { .. } if self.is_safe && !self.predicates.contains_key(&value) => {
                    self.builder.emit(ty, op)
                }
                Op::Binary { op, a, b, .. } if !total => self.divide(op, a, b),
                Op::Cast { a, fits: true } if self.builder.ty(a).is_float() => {
                    let converted = self.builder.cast(a, ty);
                    self.unsaturated.insert(converted);
                    converted
                }
                _ => self.builder.emit(ty, wrapping(op)),
            }
        };
        self.builder.origin = outer;
        self.copies.insert(value, copy);
        copy
    }

    fn divide(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let (ty, b) = (self.builder.ty(a), guards::harmless_divisor(self.builder, a, b));
        let Some(float) = guards::dividing_type(ty) else { return self.builder.binary(op, a, b) };
        let [over, under] = [a, b].map(|it| self.builder.cast(it, float));
        let quotient = self.builder.binary(BinaryOp::Div, over, under);
        let quotient = self.builder.cast_fitting(quotient, ty);
        if op == BinaryOp::Div {
            return quotient;
        }
        let whole = self.builder.binary(BinaryOp::Mul, quotient, b);
        self.builder.binary(BinaryOp::Sub, a, whole)
    }

    /// Copies the indices on the way to an access, and gives the steps of its address from the base.
    fn path(&mut self, access: &Access) -> (Value, Vec<Op>) {
        let record = access.record(&self.subject.accesses);
        let mut pointer = record.map_or(access.address, |it| it.0.address);
        let mut path = Vec::from_iter(record.map(|(_, bytes)| Op::Offset { base: pointer, bytes }));
        while self.subject.flat.defines(pointer) {
            let mut op = self.builder.function().op(pointer).clone();
            if let Op::Index { index, .. } = &mut op {
                *index = self.copy(*index);
            }
            let (Op::Offset { base, .. } | Op::Index { base, .. }) = op else {
                unreachable!("a loop that makes pointers in another way is not admitted")
            };
            pointer = base;
            path.push(op);
        }
        path.reverse();
        (pointer, path)
    }

    /// Makes an access. Where the pass would not, its address is not even formed, and a load gives zero.
    fn reach(&mut self, access: &Access, stored: Option<Value>) -> Value {
        let (mut pointer, path) = self.path(access);
        let merge = self.predicates.get(&access.value).copied().map(|predicate| {
            let (predicate, merge) = (self.copy(predicate), self.builder.block());
            let nothing = stored.is_none().then(|| self.builder.emit(access.ty, Op::Const(0)));
            proceed_if(
                self.builder,
                predicate,
                Edge { block: merge, arguments: nothing.into_iter().collect() },
            );
            merge
        });
        // The fields of one record start from one value.
        let record = access.record(&self.subject.accesses).map(|it| it.0.address);
        let last = path.len().saturating_sub(1);
        for (number, mut op) in path.into_iter().enumerate() {
            if let Some(start) = record.filter(|_| number == last) {
                pointer = *self.copies.entry(start).or_insert(pointer);
            }
            if let Op::Offset { base, .. } | Op::Index { base, .. } = &mut op {
                *base = pointer;
            }
            pointer = self.builder.emit(Scalar::Ptr, op);
        }
        let made = match stored {
            Some(value) => self.builder.emit(None, Op::Store { address: pointer, value }),
            None => self.builder.load(access.ty, pointer),
        };
        let stride = access.stride().map(|bytes| Stride { bytes, in_record: record.is_some() });
        self.strides.extend(stride.map(|stride| (made, stride)));
        let Some(merge) = merge else { return made };
        self.builder.jump(merge, if stored.is_none() { std::slice::from_ref(&made) } else { &[] });
        self.builder.switch_to(merge);
        if stored.is_none() { self.builder.block_parameter(merge, access.ty) } else { made }
    }

    /// Makes every load that the stores need, and then the stores.
    fn store(&mut self) {
        let mut stores = Vec::new();
        for access in &self.subject.accesses {
            if let Op::Store { value, .. } = *self.builder.function().op(access.value) {
                self.path(access);
                self.predicates.get(&access.value).copied().map(|it| self.copy(it));
                stores.push((access, self.copy(value)));
            }
        }
        for (access, value) in stores {
            self.builder.origin =
                self.builder.function().values[access.value].origin.or(self.builder.origin);
            self.reach(access, Some(value));
        }
    }
}
