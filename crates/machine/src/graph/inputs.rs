//! Which registers a function may read before it writes them. The others hold leftovers, which
//! would only make its callers look different.

use rustc_hash::FxHashMap;

use crate::ir::{Machine, Operand, Reg};
use crate::program::{Callee, Signature};
use crate::walk::Function;

/// A bit for each register.
pub type Registers = u64;

pub fn bit(reg: Reg) -> Registers {
    Registers::checked_shl(1, reg.0.into()).unwrap_or(0)
}

fn all<'a>(registers: impl IntoIterator<Item = &'a Reg>) -> Registers {
    registers.into_iter().fold(0, |set, &reg| set | bit(reg))
}

#[derive(Default)]
pub struct Inputs(FxHashMap<Signature, Registers>);

impl Inputs {
    pub fn of(
        &mut self,
        signature: Signature,
        function: &Function,
        machine: &Machine,
    ) -> Registers {
        if let Some(&known) = self.0.get(&signature) {
            return known;
        }
        let nodes = &function.nest.nodes;
        let effects: Vec<_> =
            (0..nodes.len()).map(|node| self.reads_and_writes(function, node, machine)).collect();
        let mut live = vec![0; nodes.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (node, &(reads, writes)) in effects.iter().enumerate().rev() {
                let after = nodes[node].successors.iter().fold(0, |set, &next| set | live[next]);
                let before = reads | after & !writes;
                changed |= std::mem::replace(&mut live[node], before) != before;
            }
        }
        *self.0.entry(signature).or_insert(live[function.nest.start])
    }

    fn reads_and_writes(
        &mut self,
        function: &Function,
        node: usize,
        machine: &Machine,
    ) -> (Registers, Registers) {
        let (mut reads, mut writes) = (0, 0);
        let register = |operand| if let Operand::Reg(reg) = operand { bit(reg) } else { 0 };
        let block = function.nest.nodes[node].block.map(|block| &function.blocks[block]);
        for instruction in block.iter().flat_map(|block| &block.instructions) {
            for op in &instruction.ops {
                reads |= op.operands().fold(0, |set, operand| set | register(operand)) & !writes;
                writes |= op.written().map_or(0, bit);
            }
            reads |= instruction.control.operand().map_or(0, register) & !writes;
        }
        let Some(visit) = &function.visits[node] else { return (reads, writes) };
        if let Some(call) = &visit.call {
            let mut kept = all(machine.preserved);
            let mut passed = if call.is_open || !call.unsummarised.is_empty() { !kept } else { 0 };
            for callee in &call.callees {
                let Callee::Inside(signature, callee) = callee else {
                    passed |= !all(machine.preserved);
                    continue;
                };
                passed |= self.of(*signature, callee, machine);
                kept |= all(&callee.effects.preserved);
            }
            (reads, writes) = (reads | passed & !writes, writes | !kept);
        }
        // A result may be an argument that some path leaves as it was.
        if visit.returns {
            reads |=
                (bit(machine.first_argument) * 3) & !all(&function.effects.preserved) & !writes;
        }
        (reads, writes)
    }
}
