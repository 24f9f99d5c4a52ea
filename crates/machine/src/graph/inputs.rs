//! Which registers a function may read before it writes them. The others hold leftovers, which
//! would only make its callers look different.

use rustc_hash::FxHashMap;

use super::formatting;
use crate::flow::{Registers, bit, live_before, reads_and_writes};
use crate::ir::Reg;
use crate::program::{Callee, Program, Signature};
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
        program: &Program<'_>,
    ) -> Registers {
        if let Some(&known) = self.0.get(&signature) {
            return known;
        }
        let nodes = &function.nest.nodes;
        let arguments = match formatting::is_named(&program.image.name(signature.address)) {
            true => all(&program.machine.arguments[..formatting::MOST_PASSED]),
            false => all(program.machine.arguments),
        };
        let effects: Vec<_> =
            (0..nodes.len()).map(|node| self.effects(function, node, arguments, program)).collect();
        let live = live_before(&effects, |node| &nodes[node].successors);
        *self.0.entry(signature).or_insert(live[function.nest.start])
    }

    /// `arguments` are those that a call through a pointer may pass.
    fn effects(
        &mut self,
        function: &Function,
        node: usize,
        arguments: Registers,
        program: &Program<'_>,
    ) -> (Registers, Registers) {
        let machine = program.machine;
        let block = function.nest.nodes[node].block.map(|block| &function.blocks[block]);
        let (mut reads, mut writes) =
            block.map_or((0, 0), |block| reads_and_writes(&block.instructions));
        let Some(visit) = &function.visits[node] else { return (reads, writes) };
        if let Some(call) = &visit.call {
            let mut kept = all(machine.preserved);
            let mut passed = if call.is_open { arguments } else { 0 };
            passed |= if call.unsummarised.is_empty() { 0 } else { !kept };
            for callee in &call.callees {
                let Callee::Inside(signature, callee) = callee else {
                    passed |= !all(machine.preserved);
                    continue;
                };
                passed |= self.of(*signature, callee, program);
                kept |= all(&callee.effects.preserved);
            }
            (reads, writes) = (reads | passed & !writes, writes | !kept);
        }
        // A result may be an argument that some path leaves as it was.
        if visit.returns {
            reads |= all(&machine.arguments[..2]) & !all(&function.effects.preserved) & !writes;
        }
        (reads, writes)
    }
}
