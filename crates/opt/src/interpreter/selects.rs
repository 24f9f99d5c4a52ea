//! Turns a branch that only chooses an integer into a `Select`, which is one instruction and is
//! never mispredicted.

use plimsoll_ir::{Block, Cfg, Edge, Function, Op, Terminator, Value};

use crate::branches::simplify_branches;
use crate::loops::{is_total, wrapping};

/// Each round frees the choices around those of the round before.
const MOST_ROUNDS: usize = 3;

pub(super) fn replace_choices(function: &mut Function) {
    for _ in 0..MOST_ROUNDS {
        if !function.blocks.values().any(|it| matches!(it.terminator, Terminator::Branch { .. })) {
            break;
        }
        let cfg = Cfg::new(function);
        let replaced =
            cfg.order.iter().rev().filter(|&&block| replace(function, &cfg, block).is_some());
        if replaced.count() == 0 {
            break;
        }
        function.compact();
        simplify_branches(function);
    }
}

fn replace(function: &mut Function, cfg: &Cfg, block: Block) -> Option<()> {
    let Terminator::Branch { condition, then, otherwise } = &function.blocks[block].terminator
    else {
        return None;
    };
    let (condition, (then, first), (otherwise, second)) =
        (*condition, arm(function, cfg, then), arm(function, cfg, otherwise));
    let mut differing = (0..then.arguments.len())
        .filter(|&at| then.arguments.get(at) != otherwise.arguments.get(at));
    let at =
        differing.next().filter(|_| then.block == otherwise.block && differing.next().is_none())?;
    let ty = Some(function.ty(then.arguments[at])).filter(|ty| ty.is_integer())?;
    // Running both arms must cost no more than the jumps did.
    (first.len() + second.len() <= 2).then_some(())?;

    let (mut edge, mut body) = (then.clone(), [first, second].concat());
    let choice =
        Op::Select { condition, then: edge.arguments[at], otherwise: otherwise.arguments[at] };
    edge.arguments[at] = function.add(ty, choice);
    for &value in &body {
        function.values[value].op = wrapping(function.op(value).clone());
    }
    body.push(edge.arguments[at]);
    function.blocks[block].body.extend(body);
    function.blocks[block].terminator = Terminator::Jump(edge);
    Some(())
}

/// Where an edge leads once it is past a block of cheap arithmetic, and that arithmetic.
fn arm<'a>(function: &'a Function, cfg: &Cfg, edge: &'a Edge) -> (&'a Edge, &'a [Value]) {
    let data = &function.blocks[edge.block];
    let is_cheap = |&value: &Value| {
        let op = function.op(value);
        let divides = matches!(op, Op::Binary { op, .. } if op.is_division());
        op.site().is_none() && !divides && is_total(function, value)
    };
    let is_private = edge.arguments.is_empty() && cfg.predecessors(edge.block).len() == 1;
    match &data.terminator {
        Terminator::Jump(next) if is_private && data.body.iter().all(is_cheap) => {
            (next, &data.body)
        }
        _ => (edge, &[]),
    }
}
