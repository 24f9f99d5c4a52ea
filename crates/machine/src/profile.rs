//! Where an entry's worst case goes: its code, and the path that its time bound was added up along.
//!
//! Addresses here are the analyser's own, which keep the sections of an object apart. They only
//! link the parts of one profile; [`Place`] has the address to show.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::flow::Item;
use crate::ir::{Control, Instruction, Operand};
use crate::program::{Callee, Program, Signature};
use crate::time::{Timer, Timing};
use crate::walk::Function;
use crate::{Place, SourceFrame};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    /// Every instruction that the entry can reach.
    pub code: BTreeMap<u64, Arc<Listed>>,
    /// The functions that it can reach, each with its own deepest use of the stack.
    pub frames: BTreeMap<String, u64>,
    /// The loops among them that have a bound.
    pub loops: Vec<ProfiledLoop>,
    /// By unit.
    paths: [Vec<Activation>; 2],
}

impl Profile {
    /// The runs of functions on the path that is worst in `unit`, callees first, so that the
    /// entry's is the last. Their costs add up to the entry's own figure exactly. Empty where that
    /// has no bound.
    pub fn worst_path(&self, unit: Unit) -> &[Activation] {
        &self.paths[unit as usize]
    }
}

/// What a path's costs count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Instructions,
    Cycles,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub place: Place,
    pub assembly: String,
    /// The innermost function first.
    pub source: Vec<SourceFrame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProfiledLoop {
    /// The instruction that goes back to its start.
    pub latch: u64,
    /// The most times that it starts a pass each time it is entered.
    pub passes: u64,
}

/// One run of a function. All calls that give it the same ranges of inputs share one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Activation {
    pub function: String,
    /// The stated cost of an outside function is a step at an address with no code.
    pub steps: Vec<Step>,
    pub calls: Vec<Callsite>,
}

/// What an instruction does in one run of its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub address: u64,
    pub runs: u64,
    /// Of all those runs together.
    pub cost: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Callsite {
    pub address: u64,
    /// An index into the same [`Profile::worst_path`].
    pub callee: usize,
    pub times: u64,
}

/// Keeps the instructions that have been listed, as entries share code.
#[derive(Default)]
pub(crate) struct Profiler {
    listed: BTreeMap<u64, Arc<Listed>>,
}

impl Profiler {
    /// The profile of the function at `address`. It has a path for each unit that is `bounded`.
    pub fn of(
        &mut self,
        program: &Program<'_>,
        (address, entry): (u64, &Function),
        (timer, timing): (&Timer<'_>, &Timing),
        bounded: [bool; 2],
    ) -> Profile {
        let (mut code, mut frames, mut loops) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        let (mut seen, mut unlisted) = (BTreeSet::from([address]), vec![(address, entry)]);
        while let Some((start, function)) = unlisted.pop() {
            frames.insert(program.image.name(start), function.frame_bytes);
            let callees = callees_by_site(function);
            for instruction in function.blocks.iter().flat_map(|block| &block.instructions) {
                let listed = self.listed.entry(instruction.at.address);
                let listed =
                    listed.or_insert_with(|| Arc::new(list(program, instruction, &callees)));
                code.insert(instruction.at.address, listed.clone());
            }
            loops.extend(bounded_loops(function, timing));
            let calls = function.visits.iter().flatten().filter_map(|visit| visit.call.as_ref());
            for callee in calls.flat_map(|call| call.callees.iter().chain(timer.late_callees(call)))
            {
                if let Callee::Inside(signature, callee) = callee
                    && seen.insert(signature.address)
                {
                    unlisted.push((signature.address, callee));
                }
            }
        }
        loops.sort_by_key(|it| it.latch);
        loops.dedup();
        let paths = [Unit::Instructions, Unit::Cycles].map(|unit| {
            let cost = timing.cost.as_ref().filter(|_| bounded[unit as usize]);
            let path =
                cost.map(|it| it.paths[unit as usize].activations(address, unit, program.image));
            path.unwrap_or_default()
        });
        Profile { code, frames, loops, paths }
    }
}

/// What each call through a register was found to lead to.
fn callees_by_site(function: &Function) -> BTreeMap<u64, &[Callee]> {
    let calls = function.nest.nodes.iter().zip(&function.visits).filter_map(|(node, visit)| {
        let last = function.blocks[node.block?].instructions.last()?;
        let is_direct = matches!(last.control, Control::Call(Operand::Address(_)));
        let call = visit.as_ref()?.call.as_ref().filter(|_| !is_direct)?;
        Some((last.at.address, &call.callees[..]))
    });
    calls.collect()
}

fn list(
    program: &Program<'_>,
    instruction: &Instruction,
    callees: &BTreeMap<u64, &[Callee]>,
) -> Listed {
    let (image, address) = (program.image, instruction.at.address);
    let mut assembly = program.assembly(instruction.at);
    let target = match instruction.control {
        Control::Jump(to) | Control::Branch(_, to) if to != instruction.next => Some(to.address),
        Control::Call(Operand::Address(to)) => Some(to),
        _ => None,
    };
    // The decoder gives a target, or a literal among the code, as the analyser's address.
    if let Some((before, after)) = assembly.rsplit_once("0x")
        && let digits = after.trim_end_matches(']')
        && let Ok(to) = u64::from_str_radix(digits, 16)
        && (target == Some(to) || before.ends_with('[') && image.code(to).is_some())
    {
        let shown = match image.starts_function(to) {
            true => crate::demangle(&image.name(to)),
            false => format!("{:#x}", image.place(to).address),
        };
        assembly = format!("{before}{shown}{}", &after[digits.len()..]);
    }
    if let Some([callee]) = callees.get(&address) {
        let (&Callee::Inside(Signature { address, .. }, _) | &Callee::Outside(address)) = callee;
        assembly += &format!("  ; {}", crate::demangle(&image.name(address)));
    }
    Listed { place: image.place(address), assembly, source: image.source(address) }
}

fn bounded_loops(function: &Function, timing: &Timing) -> Vec<ProfiledLoop> {
    let nest = &function.nest;
    let bounded = nest.loops.iter().enumerate().filter_map(|(id, shape)| {
        let header = function.blocks[nest.first_block(id)].start.address;
        let latches = shape.body.iter().filter_map(|&item| {
            let Item::Node(node) = item else { return None };
            let node =
                Some(&nest.nodes[node]).filter(|it| it.successors.contains(&shape.header))?;
            // A block that falls into the header has no jump of its own to name.
            let last = function.blocks[node.block?].instructions.last()?;
            Some((last.control != Control::Next, last.at.address))
        });
        let latch = latches.max().map_or(header, |latch| latch.1);
        Some(ProfiledLoop { latch, passes: *timing.loops.get(&header)? })
    });
    bounded.collect()
}
