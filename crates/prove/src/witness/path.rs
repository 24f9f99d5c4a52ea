//! Reduces the trail of a run to the turns that lead to its end.
//!
//! Only the latest pass of each loop is kept, and only the calls that have not returned.

use plimsoll_ir::eval::Step;
use plimsoll_ir::{Block, FuncId, Module, Op, Origin, Terminator};

use crate::{Path, Turn, Way};

const MOST_TURNS: usize = 16;

/// A loop or a call that is under way, and how many turns came before it.
struct Open {
    header: Option<(FuncId, Block)>,
    turns: usize,
    passes: u64,
}

pub fn summarise(module: &Module, trail: &[(FuncId, Step)]) -> Path {
    let (mut turns, mut open) = (Vec::<Turn>::new(), Vec::<Open>::new());
    for &(id, step) in trail {
        let function = &module.functions[id];
        let turn = |origin: Origin, way| {
            let file = function.scopes.get(usize::from(origin.scope))?.location.file;
            origin.is_known().then_some(Turn { file, line: origin.line, way })
        };
        match step {
            Step::Call(call) => {
                open.push(Open { header: None, turns: turns.len(), passes: 0 });
                let is_entry = module.interface.entries.values().any(|it| it.function == id);
                if let (Op::Call { callee, .. }, false) = (function.op(call), is_entry) {
                    let name = module.functions[*callee].name.clone();
                    turns.extend(turn(function.values[call].origin, Way::Call(name)));
                }
            }
            Step::Return => {
                let call = open.iter().rposition(|it| it.header.is_none());
                turns.truncate(call.map_or(0, |call| open[call].turns));
                open.truncate(call.unwrap_or(0));
            }
            Step::Branch(block, bits) => {
                let data = &function.blocks[block];
                let way = match data.terminator {
                    Terminator::Switch { value, .. } => Way::Case(function.ty(value).number(bits)),
                    Terminator::Loop { .. } => {
                        let known = open.iter().rposition(|it| it.header == Some((id, block)));
                        let first =
                            Open { header: Some((id, block)), turns: turns.len(), passes: 0 };
                        let this = known.and_then(|at| open.drain(at..).next()).unwrap_or(first);
                        turns.truncate(this.turns);
                        if bits == 0 {
                            Way::Passes(this.passes)
                        } else {
                            open.push(Open { passes: this.passes + 1, ..this });
                            Way::Pass(this.passes + 1)
                        }
                    }
                    _ => Way::Condition(bits != 0),
                };
                turns.extend(turn(data.origin, way));
            }
        }
    }
    let dropped = turns.len().saturating_sub(MOST_TURNS);
    Path { turns: turns.split_off(dropped), is_cut: dropped > 0 }
}
