//! Replaces a load by the value that was last loaded from its address or stored there.
//!
//! Needs: on every path between the two, each write is proved to be elsewhere. Nothing is
//! remembered across a call or into a loop.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{Block, Cfg, Function, Op, Value};

use crate::alias::{self, Access, Writes};

/// Keeps the work for each instruction constant.
const MOST_REMEMBERED: usize = 24;

/// Addresses, each with the value that memory holds there.
type Held = Vec<(Value, Value)>;

/// Says whether any load was replaced.
pub fn reuse_loads(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut at_end: SecondaryMap<Block, Held> = SecondaryMap::new();
    let mut replaced: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
    for &block in &cfg.order {
        let mut held = Held::new();
        if !function.blocks[block].terminator.is_loop_header()
            && let [first, others @ ..] = cfg.predecessors(block)
        {
            held.clone_from(&at_end[*first]);
            held.retain(|entry| others.iter().all(|&other| at_end[other].contains(entry)));
        }
        for &value in &function.blocks[block].body {
            function.values[value].op.map_operands(|it| replaced[it].unwrap_or(it));
            match alias::writes(function, value) {
                Writes::Nothing => {}
                Writes::Anything => held.clear(),
                Writes::Only(written) => held.retain(|&(address, content)| {
                    let read = Access { address, bytes: function.ty(content).bytes() };
                    alias::is_untouched(function, read, written)
                }),
            }
            match *function.op(value) {
                Op::Store { address, value } => held.push((address, value)),
                Op::Load { address } => {
                    let fits = |it: &&(Value, Value)| {
                        it.0 == address && function.ty(it.1) == function.ty(value)
                    };
                    match held.iter().find(fits) {
                        Some(&(_, content)) => replaced[value] = Some(content),
                        None => held.push((address, value)),
                    }
                }
                _ => {}
            }
            if held.len() > MOST_REMEMBERED {
                held.remove(0);
            }
        }
        at_end[block] = held;
    }
    let has_replaced = !replaced.is_empty();
    if has_replaced {
        function.map_operands(|it| replaced[it].unwrap_or(it));
        function.remove_dead_code();
    }
    has_replaced
}
