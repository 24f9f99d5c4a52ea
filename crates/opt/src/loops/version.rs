//! Takes checks out of scalar loops: where a test before the loop implies them, a copy without
//! them runs. Where the test fails the loop runs as written, so every fault stays where it was.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{
    Block, Builder, Cfg, Edge, Function, Location, SiteId, Terminator, Value, promote,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flat::Flat;
use super::pretest::Pretest;
use super::{Loop, MOST_COPIED, unchecked};
use crate::ranges::Ranges;
use crate::with_builder;

/// The test costs about as much as the checks of two passes, and the copy doubles the code.
const FEWEST_PASSES: u64 = 8;

struct Chosen {
    the_loop: Loop,
    test: Value,
    implied: FxHashSet<Value>,
}

/// Returns the checks that left each loop.
pub(crate) fn test_before_loops(function: &mut Function) -> Vec<(Location, SiteId)> {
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
        let chosen = loops.into_iter().filter_map(|it| choose(builder, it, &mut ranges));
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

fn choose(builder: &mut Builder, the_loop: Loop, ranges: &mut Ranges) -> Option<Chosen> {
    let flat = Flat::new(builder, &the_loop, ranges);
    let function = builder.function();
    let testable = flat.steps.iter().filter(|step| {
        function.op(step.value).site().is_some() && flat.is_testable(function, step)
    });
    let testable: Vec<_> = testable.collect();
    if testable.is_empty() {
        return None;
    }
    builder.switch_to(the_loop.preheader);
    let mut pretest = Pretest::new(builder, &the_loop, &flat, ranges);
    testable.iter().for_each(|step| pretest.cover(step.value));
    let (test, _) = pretest.finish();
    let implied = testable.iter().filter_map(|step| step.original).collect();
    Some(Chosen { the_loop, test, implied })
}

/// Makes the preheader choose between the loop and the header of its copy, which is returned.
fn fork(builder: &mut Builder, Chosen { the_loop, test, .. }: &Chosen) -> Block {
    let header = builder.block();
    for &parameter in &the_loop.parameters {
        builder.block_parameter(header, builder.ty(parameter));
    }
    let [then, otherwise] =
        [header, the_loop.header].map(|block| Edge { block, arguments: the_loop.initial.clone() });
    builder.switch_to(the_loop.preheader);
    builder.terminate(Terminator::Branch { condition: *test, then, otherwise });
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
    let Chosen { the_loop, implied, .. } = chosen;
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

    let originals = cfg.loop_blocks(the_loop.header);
    for (&original, &copied) in originals.iter().zip([header].iter().chain(&copy.blocks)) {
        let edges = builder.function().blocks[original].terminator.edges();
        let leaves: Vec<bool> = edges.map(|edge| !the_loop.holds(edge.block)).collect();
        let defined = || slots.iter().filter(|slot| cfg.dominates(slot.1, original));
        store_on_exits(builder, original, &leaves, defined().map(|it| (it.2, it.0)));
        store_on_exits(builder, copied, &leaves, defined().map(|it| (it.2, copy.value(it.0))));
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
