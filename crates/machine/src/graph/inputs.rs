//! Which registers a function may read before it writes them. The others hold leftovers, which
//! would only make its callers look different.

use rustc_hash::FxHashMap;

use crate::flow::{Registers, bit, live_before, reads_and_writes};
use crate::ir::{Machine, Reg};
use crate::program::{Callee, Signature};
use crate::walk::Function;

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
            (0..nodes.len()).map(|node| self.effects(function, node, machine)).collect();
        let live = live_before(&effects, |node| &nodes[node].successors);
        *self.0.entry(signature).or_insert(live[function.nest.start])
    }

    fn effects(
        &mut self,
        function: &Function,
        node: usize,
        machine: &Machine,
    ) -> (Registers, Registers) {
        let block = function.nest.nodes[node].block.map(|block| &function.blocks[block]);
        let (mut reads, mut writes) =
            block.map_or((0, 0), |block| reads_and_writes(&block.instructions));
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
