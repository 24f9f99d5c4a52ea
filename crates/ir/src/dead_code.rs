//! Removes instructions and block parameters whose values reach no effect.

use cranelift_entity::EntityRef;

use crate::{Function, Op, Terminator, Value};

/// For each block parameter, the argument on each edge that binds it.
pub struct Incoming {
    /// By parameter: one more than the place of its last argument, or zero.
    last: Vec<u32>,
    /// Each with the link to the one before it.
    arguments: Vec<(Value, u32)>,
}

impl Incoming {
    /// In no particular order.
    #[inline]
    pub fn of(&self, parameter: Value) -> impl Iterator<Item = Value> {
        let mut link = self.last[parameter.index()];
        std::iter::from_fn(move || {
            let argument;
            (argument, link) = self.arguments[link.checked_sub(1)? as usize];
            Some(argument)
        })
    }
}

impl Function {
    /// An instruction that can fault has an effect, so it stays.
    pub fn remove_dead_code(&mut self) {
        self.sweep();
        self.compact();
    }

    /// Takes out every [`Op::Assume`], and what only they needed. Nothing is renumbered.
    pub fn drop_assumptions(&mut self) {
        for block in self.blocks.values_mut() {
            block.body.retain(|&value| !matches!(self.values[value].op, Op::Assume { .. }));
        }
        self.sweep();
    }

    fn sweep(&mut self) {
        let live = self.live_values();
        let is_live = |value: &Value| live[value.index()];
        if !self.blocks.values().all(|block| block.parameters.iter().all(is_live)) {
            for block in self.blocks.keys() {
                let mut terminator = std::mem::take(&mut self.blocks[block].terminator);
                for edge in terminator.edges_mut() {
                    let mut parameters = self.bound_by(edge).iter();
                    edge.arguments.retain(|_| parameters.next().is_some_and(is_live));
                }
                self.blocks[block].terminator = terminator;
            }
        }
        for block in self.blocks.values_mut() {
            block.parameters.retain(is_live);
            block.body.retain(is_live);
        }
    }

    pub fn incoming_arguments(&self) -> Incoming {
        let mut last = vec![0; self.values.len()];
        let mut arguments = Vec::with_capacity(self.blocks.len());
        for block in self.blocks.values() {
            for edge in block.terminator.edges().filter(|edge| !edge.arguments.is_empty()) {
                for (parameter, &argument) in self.bound_by(edge).iter().zip(&edge.arguments) {
                    arguments.push((argument, last[parameter.index()]));
                    last[parameter.index()] = arguments.len() as u32;
                }
            }
        }
        Incoming { last, arguments }
    }

    fn live_values(&self) -> Vec<bool> {
        let incoming = self.incoming_arguments();
        let mut work = Vec::with_capacity(self.values.len());
        work.extend(self.parameters());
        for block in self.blocks.values() {
            work.extend(block.body.iter().filter(|&&value| self.op(value).has_effect()));
            work.extend(block.terminator.own_operand());
            if matches!(block.terminator, Terminator::Loop { .. }) {
                work.push(block.parameters[0]);
            }
        }
        let mut live = vec![false; self.values.len()];
        while let Some(value) = work.pop() {
            if !std::mem::replace(&mut live[Value::index(value)], true) {
                match self.op(value) {
                    Op::Parameter => work.extend(incoming.of(value)),
                    op => op.for_each_operand(|operand| work.push(operand)),
                }
            }
        }
        live
    }
}
