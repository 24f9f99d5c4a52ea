//! Takes checks out of scalar loops, by running a copy without them wherever they are sure to pass.
//!
//! Most often that is every pass up to the first in which one fails. That pass then runs as
//! written and faults, so no second loop is needed. Otherwise a test before the loop chooses
//! between the copy and the loop as written.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{
    BinaryOp, Block, Builder, Cfg, Comparison, Edge, Function, Location, SiteId, Terminator, Value,
    promote,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flat::Flat;
use super::room::Room;
use super::{Loop, MOST_COPIED, unchecked};
use crate::ranges::Ranges;
use crate::{Sites, with_builder};

/// The test costs about as much as the checks of two passes, and the copy doubles the code.
const FEWEST_PASSES: u64 = 8;

struct Chosen {
    the_loop: Loop,
    reach: Reach,
    implied: FxHashSet<Value>,
}

/// The passes that the copy runs.
#[derive(Clone, Copy)]
enum Reach {
    /// Those before this index. A pass after them faults or leaves the loop.
    Until(Value),
    /// All of them, if this holds.
    AllIf(Value),
    /// The same, and otherwise one of them faults or leaves the loop.
    AllOrFault(Value),
}

/// Returns the checks that left each loop.
pub(crate) fn test_before_loops(function: &mut Function, sites: &Sites) -> Vec<(Location, SiteId)> {
    let (cfg, mut loops) = super::find(function);
    loops.retain(|it| {
        let suits = it.is_innermost && it.max_passes >= FEWEST_PASSES;
        suits && it.has_checks(function) && it.size(function) <= MOST_COPIED
    });
    if loops.is_empty() {
        return Vec::new();
    }
    let (mut ranges, mut moved) = (Ranges::new(function, &cfg), Vec::new());
    with_builder(function, |builder| {
        let chosen = loops.into_iter().filter_map(|it| choose(builder, it, &mut ranges, sites));
        let chosen: Vec<Chosen> = chosen.collect();
        for it in &chosen {
            let sites = it.implied.iter().filter_map(|&check| builder.function().op(check).site());
            moved.extend(sites.map(|site| (it.the_loop.location, site)));
        }
        let entries: Vec<Block> = chosen.iter().map(|it| fork(builder, it)).collect();
        let slots = read_results_from_slots(builder, &cfg, &chosen);
        for ((it, entry), slots) in chosen.iter().zip(entries).zip(slots) {
            write_copy(builder, &cfg, it, entry, &slots);
        }
    });
    promote(function);
    moved
}

fn choose(
    builder: &mut Builder,
    the_loop: Loop,
    ranges: &mut Ranges,
    sites: &Sites,
) -> Option<Chosen> {
    let flat = Flat::new(builder, &the_loop, ranges);
    let mut testable = flat.testable(builder.function());
    testable.retain(|step| builder.function().op(step.value).site().is_some());
    if testable.is_empty() {
        return None;
    }
    builder.switch_to(the_loop.preheader);
    builder.origin = builder.function().blocks[the_loop.header].origin;
    let Room { end, test } = Room::find(builder, &the_loop, &flat, (ranges, sites), &testable);
    let reach = match test {
        // A constant number of passes lets the copy be unrolled.
        None if the_loop.constant_passes(builder.function()).is_some() => {
            Reach::AllOrFault(builder.compare(Comparison::Eq, end, the_loop.end))
        }
        None => Reach::Until(end),
        Some(test) if end == the_loop.end => Reach::AllIf(test),
        Some(test) => {
            let is_whole = builder.compare(Comparison::Eq, end, the_loop.end);
            Reach::AllIf(builder.binary(BinaryOp::And, test, is_whole))
        }
    };
    let implied = testable.iter().filter_map(|step| step.original).collect();
    Some(Chosen { the_loop, reach, implied })
}

/// Makes the preheader lead to the header of the loop's copy, which is returned.
fn fork(builder: &mut Builder, Chosen { the_loop, reach, .. }: &Chosen) -> Block {
    let header = builder.block();
    for &parameter in &the_loop.parameters {
        builder.block_parameter(header, builder.ty(parameter));
    }
    let [then, otherwise] =
        [header, the_loop.header].map(|block| Edge { block, arguments: the_loop.initial.clone() });
    builder.switch_to(the_loop.preheader);
    builder.terminate(match *reach {
        Reach::Until(_) => Terminator::Jump(then),
        Reach::AllIf(condition) | Reach::AllOrFault(condition) => {
            Terminator::Branch { condition, then, otherwise }
        }
    });
    header
}

/// A value of a loop that later code uses, the block that defines it, and its variable.
type Slot = (Value, Block, Value);

/// Code after a loop can no longer name the loop's values, as it may come from either copy. So it
/// reads them from variables, which `promote` turns back into block parameters.
fn read_results_from_slots(builder: &mut Builder, cfg: &Cfg, chosen: &[Chosen]) -> Vec<Vec<Slot>> {
    let mut homes: SecondaryMap<Value, Option<(usize, Block)>> = SecondaryMap::new();
    for (number, it) in chosen.iter().enumerate() {
        for &block in cfg.loop_blocks(it.the_loop.header) {
            let data = &builder.function().blocks[block];
            data.parameters
                .iter()
                .chain(&data.body)
                .for_each(|&it| homes[it] = Some((number, block)));
        }
    }
    let mut slots: Vec<Vec<Slot>> = vec![Vec::new(); chosen.len()];
    let mut variables: FxHashMap<Value, Value> = FxHashMap::default();
    for &block in &cfg.order {
        let (body, mut terminator) = builder.rewrite(block);
        // A header has no instructions, so its operands are read in its preheader.
        let reader = if terminator.is_loop_header() { cfg.dominator(block) } else { Some(block) };
        let reader = reader.expect("a header has a preheader");
        let mut read = |builder: &mut Builder, value: Value| {
            let Some((number, home)) = homes[value] else { return value };
            let the_loop = &chosen[number].the_loop;
            if cfg.is_in_loop(block, the_loop.header) {
                return value;
            }
            let variable = *variables.entry(value).or_insert_with(|| {
                builder.switch_to(the_loop.preheader);
                let variable = builder.alloc(8, 8);
                slots[number].push((value, home, variable));
                variable
            });
            builder.switch_to(reader);
            builder.load(builder.ty(value), variable)
        };
        for value in body {
            let mut op = builder.function().op(value).clone();
            op.map_operands(|it| read(builder, it));
            builder.function_mut().values[value].op = op;
            builder.append(value);
        }
        terminator.map_operands(|it| read(builder, it));
        builder.switch_to(block);
        builder.terminate(terminator);
    }
    slots
}

fn write_copy(builder: &mut Builder, cfg: &Cfg, chosen: &Chosen, header: Block, slots: &[Slot]) {
    let Chosen { the_loop, implied, reach } = chosen;
    // Both may now name values that were read from variables.
    let mut terminator = builder.function().blocks[the_loop.header].terminator.clone();
    let Terminator::Loop { body, .. } = &terminator else { unreachable!("the loop is counted") };
    let the_loop = &Loop { body: body.clone(), ..the_loop.clone() };

    let (parameters, first) =
        (builder.function().blocks[header].parameters.clone(), builder.block());
    builder.switch_to(first);
    let edit = |original, op| if implied.contains(&original) { unchecked(op) } else { Some(op) };
    let next_pass = |arguments| Terminator::Continue(Edge { block: header, arguments });
    let copy = the_loop.copy_body(builder, &parameters, edit, next_pass);
    terminator.map_operands(|it| copy.value(it));
    if let Terminator::Loop { body, .. } = &mut terminator {
        *body = first.into();
    }
    builder.function_mut().blocks[header].terminator = terminator;
    builder.function_mut().blocks[header].origin = builder.origin;

    let originals = cfg.loop_blocks(the_loop.header);
    for (&original, &copied) in originals.iter().zip([header].iter().chain(&copy.blocks)) {
        let edges = builder.function().blocks[original].terminator.edges();
        let leaves: Vec<bool> = edges.map(|edge| !the_loop.holds(edge.block)).collect();
        let defined = || slots.iter().filter(|slot| cfg.dominates(slot.1, original));
        store_on_exits(builder, original, &leaves, defined().map(|it| (it.2, it.0)));
        store_on_exits(builder, copied, &leaves, defined().map(|it| (it.2, copy.value(it.0))));
    }
    if let Reach::AllOrFault(_) = reach {
        let never = builder.block();
        if let Terminator::Loop { exit, .. } =
            &mut builder.function_mut().blocks[the_loop.header].terminator
        {
            *exit = never.into();
        }
    } else if let Reach::Until(until) = *reach {
        let blocks = &mut builder.function_mut().blocks;
        if let Terminator::Loop { end, exit, .. } = &mut blocks[header].terminator {
            (*end, *exit) = (until, Edge { block: the_loop.header, arguments: parameters });
        }
        for &block in &the_loop.blocks {
            if matches!(blocks[block].terminator, Terminator::Continue(_)) {
                blocks[block].terminator = Terminator::Unreachable;
            }
        }
    }
}

fn store_on_exits(
    builder: &mut Builder,
    block: Block,
    leaves: &[bool],
    stores: impl Iterator<Item = (Value, Value)> + Clone,
) {
    let mut terminator = builder.function().blocks[block].terminator.clone();
    for (edge, _) in terminator.edges_mut().zip(leaves).filter(|it| *it.1) {
        let between = builder.block();
        builder.switch_to(between);
        stores.clone().for_each(|(variable, value)| builder.store(variable, value));
        builder.terminate(Terminator::Jump(std::mem::replace(edge, between.into())));
    }
    builder.function_mut().blocks[block].terminator = terminator;
}
