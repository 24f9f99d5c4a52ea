//! Follows control from an entry point and groups what it reaches into basic blocks.
//!
//! Only reachable bytes are decoded, so data among the code does no harm.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::liveness;
use crate::ir::{Control, Instruction, Op, Operand, Position};
use crate::program::{Failure, Program};

/// What earlier looks at a function found out about its control flow.
#[derive(Default)]
pub struct Hints {
    /// Of indirect jumps and calls.
    pub targets: BTreeMap<Position, BTreeSet<u64>>,
    /// The indirect calls and tail calls whose targets this function alone does not tell.
    pub open: BTreeSet<Position>,
    /// Why a callee has no summary. It was taken to return, which may be what led astray.
    pub failed_callee: Option<Failure>,
}

#[derive(Clone, Copy)]
pub enum Exit {
    /// To its one successor, or nowhere.
    Plain,
    /// To the first successor if the condition holds, else to the second.
    Branch(Operand),
    /// Returns, or goes to any of its successors.
    Indirect(Operand),
    /// Has no successor if the call does not return.
    Call(Operand),
    /// The block has no instructions and stands for the function that starts there.
    TailCall,
}

pub struct Block {
    pub start: Position,
    /// Of its last instruction.
    pub end: Position,
    pub instructions: Vec<Instruction>,
    pub exit: Exit,
    pub successors: Vec<usize>,
}

/// The blocks of a function, its entry first.
pub fn discover(
    program: &mut Program<'_>,
    entry: u64,
    hints: &mut Hints,
) -> Result<Vec<Block>, Failure> {
    let mut found: FxHashMap<Position, (Instruction, Vec<Position>)> = FxHashMap::default();
    let mut leaders = BTreeSet::new();
    let mut seen = FxHashSet::default();
    let mut unvisited = vec![(Position::from(entry), entry)];
    // What follows a call waits until the code before it has shown which bytes it loads as data.
    let (mut calls, mut literals) = (BTreeSet::new(), FxHashSet::default());
    loop {
        let Some((at, from)) = unvisited.pop() else {
            let Some(call) = calls.pop_first() else { break };
            let Some((instruction, successors)) = found.get_mut(&call) else { continue };
            if program.call_returns(instruction, &literals, hints) {
                successors.push(instruction.next);
                leaders.insert(instruction.next);
                unvisited.push((instruction.next, call.address));
            } else if instruction.control == Control::Next {
                instruction.control = Control::Stop;
            }
            continue;
        };
        if !seen.insert(at) {
            leaders.insert(at);
            continue;
        }
        if at.address != entry && at.part == 0 && at.copy == 0 && program.is_entered(at.address) {
            leaders.insert(at);
            continue;
        }
        let mut instruction = program.lift(at, from)?;
        let copy = program.enter_helper(&mut instruction);
        literals.extend(instruction.ops.iter().filter_map(|op| match op {
            Op::Load { address: Operand::Address(address), .. } => Some(*address),
            _ => None,
        }));
        let successors = successors(&instruction, copy, hints);
        if instruction.is_call() {
            calls.insert(at);
        } else if instruction.control != Control::Next {
            leaders.extend(&successors);
        }
        unvisited.extend(successors.iter().map(|&next| (next, at.address)));
        found.insert(at, (instruction, successors));
    }
    leaders.remove(&entry.into());
    let starts: Vec<Position> = std::iter::once(entry.into()).chain(leaders).collect();
    let index: FxHashMap<Position, usize> = starts.iter().copied().zip(0..).collect();
    let blocks = starts.iter().map(|&start| {
        let mut block = Block {
            start,
            end: start,
            instructions: Vec::new(),
            exit: Exit::TailCall,
            successors: Vec::new(),
        };
        while let Some((instruction, successors)) = found.remove(&block.end) {
            let (control, next) = (instruction.control, instruction.next);
            block.instructions.push(instruction);
            if control == Control::Next && !index.contains_key(&next) {
                block.end = next;
                continue;
            }
            block.successors = successors.iter().map(|successor| index[successor]).collect();
            block.exit = match control {
                Control::Next | Control::Jump(_) | Control::Stop => Exit::Plain,
                Control::Branch(condition, _) => Exit::Branch(condition),
                Control::JumpIndirect(target) => Exit::Indirect(target),
                Control::Call(target) => Exit::Call(target),
            };
        }
        block.instructions.shrink_to_fit();
        block
    });
    let mut blocks: Vec<Block> = blocks.collect();
    liveness::drop_dead_operations(
        &mut blocks,
        program.machine,
        program.is_hasty,
        &mut program.shared_ops,
    );
    Ok(blocks)
}

/// `copy` is that of the helper that the instruction enters, if it enters one.
fn successors(instruction: &Instruction, copy: Option<u32>, hints: &Hints) -> Vec<Position> {
    let within = |target| Position { copy: copy.unwrap_or(instruction.at.copy), ..target };
    match instruction.control {
        _ if instruction.is_call() => Vec::new(),
        Control::Next => vec![instruction.next],
        Control::Jump(target) => vec![within(target)],
        Control::Branch(_, target) => vec![within(target), instruction.next],
        Control::JumpIndirect(_) if !hints.open.contains(&instruction.at) => {
            // A helper goes back to its caller by such a jump.
            let targets = hints.targets.get(&instruction.at).into_iter().flatten();
            targets.map(|&target| Position { copy: copy.unwrap_or(0), ..target.into() }).collect()
        }
        Control::JumpIndirect(_) | Control::Call(_) | Control::Stop => Vec::new(),
    }
}
