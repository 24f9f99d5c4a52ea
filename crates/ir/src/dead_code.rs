//! Removes instructions and block parameters whose values reach no effect.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::{Function, Op, Terminator, Value};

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
        for block in self.blocks.keys() {
            let mut terminator = std::mem::take(&mut self.blocks[block].terminator);
            for edge in terminator.edges_mut() {
                let mut parameters = self.bound_by(edge).iter();
                edge.arguments.retain(|_| parameters.next().is_some_and(|&it| live.contains(it)));
            }
            self.blocks[block].terminator = terminator;
        }
        for block in self.blocks.values_mut() {
            block.parameters.retain(|&value| live.contains(value));
            block.body.retain(|&value| live.contains(value));
        }
    }

    /// For each block parameter, the argument on each edge that binds it.
    pub fn incoming_arguments(&self) -> SecondaryMap<Value, Vec<Value>> {
        let mut incoming: SecondaryMap<Value, Vec<Value>> = SecondaryMap::new();
        for edge in self.blocks.values().flat_map(|block| block.terminator.edges()) {
            for (&parameter, &argument) in self.bound_by(edge).iter().zip(&edge.arguments) {
                incoming[parameter].push(argument);
            }
        }
        incoming
    }

    fn live_values(&self) -> EntitySet<Value> {
        let incoming = self.incoming_arguments();
        let mut work = self.parameters().to_vec();
        work.extend(self.instructions().filter(|&value| self.op(value).has_effect()));
        for block in self.blocks.values() {
            work.extend(block.terminator.own_operand());
            if matches!(block.terminator, Terminator::Loop { .. }) {
                work.push(block.parameters[0]);
            }
        }
        let mut live = EntitySet::with_capacity(self.values.len());
        while let Some(value) = work.pop() {
            if live.insert(value) {
                self.op(value).for_each_operand(|operand| work.push(operand));
                work.extend_from_slice(&incoming[value]);
            }
        }
        live
    }
}
