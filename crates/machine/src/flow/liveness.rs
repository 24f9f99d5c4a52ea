//! Which registers may be read before they are next written.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Block;
use crate::ir::{Instruction, Machine, Op, Operand, Reg};

/// A bit for each of a machine's registers.
pub type Registers = u64;

/// Every list of operations that some instruction is left with.
pub type SharedOps = FxHashSet<Rc<[Op]>>;

pub fn bit(reg: Reg) -> Registers {
    Registers::checked_shl(1, reg.0.into()).unwrap_or(0)
}

/// What some instructions read before they write it, and what they write.
pub fn reads_and_writes(instructions: &[Instruction]) -> (Registers, Registers) {
    let (mut reads, mut writes) = (0, 0);
    let register = |operand| if let Operand::Reg(reg) = operand { bit(reg) } else { 0 };
    for instruction in instructions {
        for op in &*instruction.ops {
            reads |= op.operands().fold(0, |set, operand| set | register(operand)) & !writes;
            writes |= op.written().map_or(0, bit);
        }
        reads |= instruction.control.operand().map_or(0, register) & !writes;
    }
    (reads, writes)
}

/// What is live as each node of a graph begins, given what each reads and writes.
pub fn live_before<'a>(
    effects: &[(Registers, Registers)],
    successors: impl Fn(usize) -> &'a [usize],
) -> Vec<Registers> {
    let (mut live, mut changed) = (vec![0; effects.len()], true);
    while std::mem::take(&mut changed) {
        for (node, &(reads, writes)) in effects.iter().enumerate().rev() {
            let after = successors(node).iter().fold(0, |set, &next| set | live[next]);
            let before = reads | after & !writes;
            changed |= std::mem::replace(&mut live[node], before) != before;
        }
    }
    live
}

/// Most flags are overwritten unread. Dropping them saves most of the work on a block. With
/// `across_blocks` a flag is also dropped, and goes stale, if no later block of the function reads it.
pub(super) fn drop_dead_operations(
    blocks: &mut [Block],
    machine: &Machine,
    across_blocks: bool,
    shared: &mut SharedOps,
) {
    let effects = |block: &Block| {
        if across_blocks { reads_and_writes(&block.instructions) } else { (Registers::MAX, 0) }
    };
    let live = live_before(&blocks.iter().map(effects).collect::<Vec<_>>(), |block| {
        &blocks[block].successors
    });
    for block in blocks {
        let later = block.successors.iter().fold(0, |set, &next| set | live[next]);
        let is_live =
            |number| !across_blocks || number < machine.first_flag || later & bit(Reg(number)) != 0;
        drop_in_block(
            &mut block.instructions,
            (0..machine.registers).map(is_live).collect(),
            machine,
            shared,
        );
    }
}

fn drop_in_block(
    instructions: &mut [Instruction],
    mut live: Vec<bool>,
    machine: &Machine,
    shared: &mut SharedOps,
) {
    let mut kept = Vec::new();
    let mark = |live: &mut Vec<bool>, operand| {
        if let Operand::Reg(reg) = operand {
            let index = usize::from(reg.0);
            live.resize(live.len().max(index + 1), false);
            live[index] = true;
        }
    };
    for instruction in instructions.iter_mut().rev() {
        live.truncate(machine.registers.into());
        instruction.control.operand().into_iter().for_each(|operand| mark(&mut live, operand));
        kept.clear();
        kept.extend(instruction.ops.iter().rev().filter(|op| {
            let needed = op.written().is_none_or(|to| {
                let read = live.get_mut(usize::from(to.0)).is_some_and(std::mem::take);
                // Moving the stack pointer reserves bytes and a load touches them, used or not.
                read || to == machine.stack_pointer || matches!(op, Op::Load { .. })
            });
            if needed {
                op.operands().for_each(|operand| mark(&mut live, operand));
            }
            needed
        }));
        kept.reverse();
        instruction.ops = shared.get(&kept[..]).cloned().unwrap_or_else(|| {
            let is_whole = kept.len() == instruction.ops.len();
            let new: Rc<[Op]> = if is_whole { instruction.ops.clone() } else { kept[..].into() };
            shared.insert(new.clone());
            new
        });
    }
}
