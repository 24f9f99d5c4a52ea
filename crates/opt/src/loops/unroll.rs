//! Unrolls short loops inside a loop that has checks, so that the outer loop becomes innermost: a
//! stencil written as a nest is then one body, which the other passes can work on.

use plimsoll_ir::{Edge, Function, Terminator};

use super::MOST_COPIED;
use crate::with_builder;

const MOST_PASSES: u64 = 16;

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
                passes <= MOST_PASSES && it.is_innermost && !it.has_side_exit(function)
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
    unroll(function, &short);
    !short.is_empty()
}

/// Each loop is innermost, has no side exit, and makes just so many passes from a constant index.
pub(crate) fn unroll(function: &mut Function, loops: &[(&super::Loop, u64)]) {
    with_builder(function, |builder| {
        for &(the_loop, passes) in loops {
            let mut parameters = the_loop.initial.clone();
            let ty = builder.ty(the_loop.end);
            let start =
                builder.function().as_constant(parameters[0]).expect("the range is constant");
            builder.switch_to(the_loop.preheader);
            for pass in 1..=passes {
                let block = builder.block();
                let next_pass = |arguments| Terminator::Jump(Edge { block, arguments });
                the_loop.copy_body(builder, &parameters, |_, op| Some(op), next_pass);
                parameters[0] = builder.int(ty, start.wrapping_add(pass));
                for parameter in &mut parameters[1..] {
                    *parameter = builder.block_parameter(block, builder.ty(*parameter));
                }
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
