//! Selection of terminators. An edge with arguments gets a block of its own for the copies, which
//! emission drops when allocation has made them all needless.
//!
//! A loop is laid out as its header, which runs once, its body, a block for `LoopNext` that every
//! `Continue` leads to, and its exit edge.

use cranelift_entity::EntityRef;
use plimsoll_ir::{self as ir, BinaryOp, Comparison, Edge, Op, Scalar, Terminator, Value};
use plimsoll_runtime::bytecode::Action;

use super::Selector;
use super::arithmetic::widened;
use super::conditions::Test;
use crate::bytecode::code::{End, Item, LINK, Label, Register, Source, instruction};
use crate::bytecode::sources::own_register;

/// Up to this many cases are compared one by one. A table's jump must wait for its value, and a
/// branch need not.
const FEW_CASES: usize = 3;
/// A jump table has at most this many targets for each case.
const TARGETS_PER_CASE: u64 = 4;

pub(super) struct Loop {
    body: Label,
    next: Label,
    exit: Label,
    /// The constants that the header sets.
    pub hoisted: Vec<(Register, Source)>,
}

impl Selector<'_> {
    /// Ends each loop whose last block is the current one, and gives the labels that do it.
    pub(super) fn close_loops(&mut self) -> Vec<Label> {
        let (cfg, current) = (self.cfg, self.current);
        // A header that nothing continues to is alone in its loop, and is only a branch.
        let around = cfg.loops_around(current).filter(|&header| header != current);
        let ending = around.take_while(|&header| cfg.loop_blocks(header).last() == Some(&current));
        let mut labels = Vec::new();
        for header in ending.collect::<Vec<_>>().into_iter().rev() {
            let data = &self.function.blocks[header];
            let Terminator::Loop { exit: exit_edge, .. } = &data.terminator else {
                unreachable!("a placed program has only counted loops");
            };
            let (body, next, exit) = (self.new_label(), self.new_label(), self.new_label());
            self.fill_edge(exit, exit_edge, Label::new(exit_edge.block.index()));
            self.loops.insert(header, Loop { body, next, exit, hoisted: Vec::new() });
            self.open_loops.push(header);
            self.end(next, End::Next { index: own_register(data.parameters[0]), body, exit });
            labels.extend([exit, next]);
        }
        labels.reverse();
        labels
    }

    /// Selects the current block's terminator, and adds the blocks that it needs to `labels`.
    pub(super) fn terminator(&mut self, labels: &mut Vec<Label>) -> End {
        match &self.function.blocks[self.current].terminator {
            Terminator::Jump(edge) => End::Jump(self.edge(edge, labels)),
            Terminator::Continue(edge) => {
                self.chosen.push(self.copies(edge));
                End::Jump(self.loops[&edge.block].next)
            }
            Terminator::Branch { condition, then, otherwise } => {
                let mut edges = Vec::new();
                let (then, otherwise) =
                    (self.edge(then, &mut edges), self.edge(otherwise, &mut edges));
                let end = self.short_circuit(*condition, then, otherwise, labels);
                labels.extend(edges);
                end
            }
            Terminator::Switch { value, cases, default } => {
                self.switch(*value, cases, default, labels)
            }
            Terminator::Loop { end, body, exit, max_passes, .. } => {
                let index = self.function.blocks[self.current].parameters[0];
                if !self.loops.contains_key(&self.current) {
                    let (ty, index, end) =
                        (self.function.ty(index), self.sources.of(index), self.sources.of(*end));
                    let (body, exit) = (self.edge(body, labels), self.edge(exit, labels));
                    return self.branch(Test::new(Comparison::Lt, ty, index, end), body, exit);
                }
                let cap = max_passes.expect("a placed program has no unbounded loop");
                self.enter_loop(self.current, (index, *end), body, cap, labels)
            }
            Terminator::Return(value) => {
                let value = value.map_or(LINK, |value| self.input(value));
                End::Stop(instruction(Action::Return(), &[value]))
            }
            Terminator::Unreachable => End::Stop(instruction(Action::Unreachable(), &[])),
            Terminator::Forever { .. } => unreachable!("a placed program has no stream"),
        }
    }

    /// Branches on each side of an `and` or an `or` in turn. Both sides have been computed but for
    /// their comparisons, which have no effect.
    fn short_circuit(
        &mut self,
        mut condition: Value,
        mut then: Label,
        mut otherwise: Label,
        labels: &mut Vec<Label>,
    ) -> End {
        let mut later = Vec::new();
        while let Some(&Op::Binary { op: op @ (BinaryOp::And | BinaryOp::Or), a, b, .. }) =
            self.absorbable(condition)
        {
            let (label, end) = (self.new_label(), self.branch(self.test(b), then, otherwise));
            self.end(label, end);
            later.push(label);
            *if op == BinaryOp::And { &mut then } else { &mut otherwise } = label;
            condition = a;
        }
        labels.extend(later.into_iter().rev());
        self.branch(self.test(condition), then, otherwise)
    }

    fn enter_loop(
        &mut self,
        header: ir::Block,
        (index, end): (Value, Value),
        body_edge: &Edge,
        cap: u64,
        labels: &mut Vec<Label>,
    ) -> End {
        let Loop { body, exit, hoisted, .. } =
            self.loops.remove(&header).expect("the loop is open");
        self.fill_edge(body, body_edge, Label::new(body_edge.block.index()));
        labels.push(body);
        self.open_loops.pop();
        self.chosen.push(Item::Copies(hoisted));
        let action = Action::LoopEnter(widened(self.function.ty(index)));
        let operands = [own_register(index).operand(), self.input(end), 0, cap, 0];
        End::Enter { instruction: instruction(action, &operands), body, exit }
    }

    fn copies(&self, edge: &Edge) -> Item {
        let pairs = self.function.bound_by(edge).iter().zip(&edge.arguments);
        Item::Copies(pairs.map(|(&to, &from)| (own_register(to), self.sources.of(from))).collect())
    }

    fn fill_edge(&mut self, label: Label, edge: &Edge, target: Label) {
        let copies = self.copies(edge);
        copies.for_each_register(super::need(&mut self.needed));
        self.blocks[label].body.push(copies);
        self.end(label, End::Jump(target));
    }

    /// The label to go to in order to take a forward edge.
    fn edge(&mut self, edge: &Edge, labels: &mut Vec<Label>) -> Label {
        let target = Label::new(edge.block.index());
        if edge.arguments.is_empty() {
            return target;
        }
        let label = self.new_label();
        self.fill_edge(label, edge, target);
        labels.push(label);
        label
    }

    fn switch(
        &mut self,
        value: Value,
        cases: &[(u64, Edge)],
        default: &Edge,
        labels: &mut Vec<Label>,
    ) -> End {
        let mut edges = Vec::new();
        let mut cases: Vec<_> =
            cases.iter().map(|(key, edge)| (*key, self.edge(edge, &mut edges))).collect();
        cases.sort_by_key(|&(key, _)| key as i64);
        let default = self.edge(default, &mut edges);
        let value = Register::from_operand(self.input(value));
        let end = self.search(value, &cases, default, labels);
        labels.extend(edges);
        end
    }

    /// Halves the cases until they are few or dense. They are in the order of their bits as `i64`s.
    fn search(
        &mut self,
        value: Register,
        cases: &[(u64, Label)],
        default: Label,
        labels: &mut Vec<Label>,
    ) -> End {
        let (Some(&(least, first)), Some(&(greatest, _))) = (cases.first(), cases.last()) else {
            return End::Jump(default);
        };
        let span = greatest.wrapping_sub(least);
        if cases.len() > FEW_CASES && span < TARGETS_PER_CASE * cases.len() as u64 {
            let mut targets = vec![default; span as usize + 1];
            for &(key, label) in cases {
                targets[key.wrapping_sub(least) as usize] = label;
            }
            let instruction = instruction(Action::Table(), &[value.operand(), least, 0, span + 1]);
            return End::Table { instruction, default, targets };
        }
        let mut search_in = |cases| {
            let label = self.new_label();
            labels.push(label);
            let end = self.search(value, cases, default, labels);
            self.end(label, end);
            label
        };
        let (comparison, key, then, otherwise) = if cases.len() > FEW_CASES {
            let (low, high) = cases.split_at(cases.len() / 2);
            (Comparison::Lt, high[0].0, search_in(low), search_in(high))
        } else {
            (Comparison::Eq, least, first, search_in(&cases[1..]))
        };
        let test =
            Test::new(comparison, Scalar::I64, Source::Register(value), Source::Constant(key));
        self.branch(test, then, otherwise)
    }
}
