//! Unrolls short loops inside a loop that has checks, so that the outer loop becomes innermost: a
//! stencil written as a nest is then one body, which the other passes can work on.
//!
//! Also unrolls those that alone keep a small local array out of registers.

use plimsoll_ir::{BinaryOp, Block, Builder, Cfg, Edge, Function, Op, Overflow, Terminator, Value};
use rustc_hash::FxHashSet;

use super::forms::Forms;
use super::{Loop, MOST_COPIED};
use crate::alias::origin;
use crate::with_builder;

pub(crate) const GROUP: u64 = 4;
const SMALL_ARRAY_BYTES: u32 = 64;
const FEW_PASSES: u64 = 8;
/// A loop with more than a few passes could be vectorised itself, which is better unless it [`slides`].
const MOST_PASSES: u64 = 32;

/// Returns whether it unrolled any loop.
pub(crate) fn unroll_inner_loops(function: &mut Function) -> bool {
    let (cfg, loops) = super::find(function);
    let mut short = Vec::new();
    for outer in loops.iter().filter(|it| !it.is_innermost && it.size(function) <= MOST_COPIED) {
        let first =
            loops.partition_point(|it| cfg.position(it.header) > cfg.position(outer.header));
        let within =
            loops[..first].iter().rev().take_while(|it| cfg.is_in_loop(it.header, outer.header));
        let inner = within.filter(|it| cfg.parent_loop(it.header) == Some(outer.header));
        let passes = inner.map(|it| {
            let suits = |&passes: &u64| {
                let is_short =
                    passes <= FEW_PASSES || (passes <= MOST_PASSES && slides(function, it, outer));
                is_short && it.is_innermost && !it.has_side_exit(function)
            };
            Some((it, it.constant_passes(function).filter(suits)?))
        });
        let Some(all) = passes.collect::<Option<Vec<_>>>() else { continue };
        let growth: usize =
            all.iter().map(|(it, passes)| it.size(function) * *passes as usize).sum();
        if outer.has_checks(function) && outer.size(function) + growth <= MOST_COPIED {
            short.extend(all);
        }
    }
    if short.is_empty() {
        short = over_small_arrays(function, &cfg, &loops);
    }
    unroll(function, &short);
    !short.is_empty()
}

/// Puts a loop that runs [`GROUP`] passes at a time before one with no side exit, which then makes
/// only those that are left. Returns the new header.
pub(crate) fn group(builder: &mut Builder, the_loop: &Loop) -> Block {
    builder.switch_to(the_loop.preheader);
    builder.origin = builder.function().blocks[the_loop.header].origin;
    let passes = super::passes(builder, the_loop.initial[0], the_loop.end);
    let shift = builder.int(builder.ty(passes), GROUP.ilog2());
    let count = builder.binary(BinaryOp::Shr, passes, shift);
    let opened =
        super::open(builder, the_loop, count, the_loop.max_passes / GROUP, &the_loop.initial);

    let mut parameters = opened.carried.clone();
    for pass in 1..=GROUP {
        let (block, next_pass) = copy_pass(builder, the_loop, &parameters);
        let pass = builder.int(builder.ty(the_loop.end), pass);
        builder.switch_to(block);
        let index = builder.arithmetic(BinaryOp::Add, opened.carried[0], pass, Overflow::Never);
        parameters = [vec![index], next_pass].concat();
    }
    builder.terminate(Terminator::Continue(Edge { block: opened.header, arguments: parameters }));
    builder.switch_to(opened.exit);
    builder.jump(the_loop.header, &opened.carried);
    if let Terminator::Loop { max_passes, .. } =
        &mut builder.function_mut().blocks[the_loop.header].terminator
    {
        *max_passes = Some(GROUP - 1);
    }
    opened.header
}

/// Writes one pass. Returns the block that follows it, and the values that it hands on.
fn copy_pass(builder: &mut Builder, the_loop: &Loop, parameters: &[Value]) -> (Block, Vec<Value>) {
    let block = builder.block();
    let next_pass = |arguments| Terminator::Jump(Edge { block, arguments });
    the_loop.copy_body(builder, parameters, |_, op| Some(op), next_pass);
    (
        block,
        parameters[1..].iter().map(|&it| builder.block_parameter(block, builder.ty(it))).collect(),
    )
}

/// Each loop is innermost, has no side exit, and makes just so many passes from a constant index.
pub(crate) fn unroll(function: &mut Function, loops: &[(&Loop, u64)]) {
    with_builder(function, |builder| {
        for &(the_loop, passes) in loops {
            let mut parameters = the_loop.initial.clone();
            let ty = builder.ty(the_loop.end);
            let start =
                builder.function().as_constant(parameters[0]).expect("the range is constant");
            builder.switch_to(the_loop.preheader);
            for pass in 1..=passes {
                let (block, carried) = copy_pass(builder, the_loop, &parameters);
                parameters = [vec![builder.int(ty, start.wrapping_add(pass))], carried].concat();
                builder.switch_to(block);
            }
            // The header stays as a plain block, since later code names its parameters.
            builder.jump(the_loop.header, &parameters);
            let terminator = &mut builder.function_mut().blocks[the_loop.header].terminator;
            if let Terminator::Loop { exit, .. } = terminator {
                *terminator = Terminator::Jump(exit.clone());
            }
        }
    });
    function.compact();
}

/// The innermost loops that index a small array which nothing but short loops index.
fn over_small_arrays<'a>(
    function: &Function,
    cfg: &Cfg,
    loops: &'a [Loop],
) -> Vec<(&'a Loop, u64)> {
    let passes = |it: &Loop| {
        let suits = |&passes: &u64| {
            passes <= 2 * FEW_PASSES && it.size(function) * passes as usize <= MOST_COPIED / 2
        };
        it.constant_passes(function).filter(|passes| suits(passes) && !it.has_side_exit(function))
    };
    let short: FxHashSet<Value> =
        loops.iter().filter(|it| passes(it).is_some()).map(Loop::index).collect();
    let (mut held, mut indexed) = (FxHashSet::default(), Vec::new());
    for (block, data) in function.blocks.iter().filter(|_| !short.is_empty()) {
        for &value in &data.body {
            match *function.op(value) {
                Op::Index { base, index, .. } => {
                    let form = Forms::outside_loops(function, index);
                    if form.multiples.keys().all(|it| short.contains(it)) {
                        indexed.push((origin(function, base), cfg.innermost_loop(block)));
                    } else {
                        held.insert(origin(function, base));
                    }
                }
                Op::Offset { .. } | Op::Load { .. } | Op::Store { .. } | Op::Fill { .. } => {}
                ref op => op.for_each_operand(|it| _ = held.insert(origin(function, it))),
            }
        }
    }
    let is_free = |array| {
        matches!(*function.op(array), Op::Alloc { bytes, .. } if bytes <= SMALL_ARRAY_BYTES)
            && !held.contains(&array)
    };
    let wanted: FxHashSet<_> =
        indexed.into_iter().filter(|it| is_free(it.0)).filter_map(|it| it.1).collect();
    let chosen = loops.iter().filter(|it| it.is_innermost && wanted.contains(&it.header));
    chosen.filter_map(|it| Some((it, passes(it)?))).collect()
}

/// Whether a loop only reads, and each pass of the one around it moves what it reads by one element
/// or by none, as in a filter.
fn slides(function: &Function, inner: &Loop, outer: &Loop) -> bool {
    inner.instructions(function).all(|value| match *function.op(value) {
        Op::Load { address } => {
            let step =
                Forms::outside_loops(function, address).multiples.get(&outer.index()).copied();
            step.is_none_or(|step| step.unsigned_abs() == function.ty(value).bytes().into())
        }
        Op::Store { .. } => false,
        _ => true,
    })
}
