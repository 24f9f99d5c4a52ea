//! Finds a loop nest that no 64-bit time bound can cover.

use cranelift_entity::SecondaryMap;

use crate::{Block, Cfg, FuncId, Location, Module, Op, Terminator};

impl Module {
    /// A loop whose passes, times those of the loops around it and in its callees, reach 2^64.
    /// Streams must be lowered, since a loop that always yields makes one pass a step.
    pub fn uncountable_loop(&self) -> Option<Location> {
        let mut most_passes = SecondaryMap::<FuncId, u64>::with_default(1);
        for id in self.callees_first() {
            let (function, cfg) = (&self.functions[id], Cfg::new(&self.functions[id]));
            let mut passes = SecondaryMap::<Block, u64>::new();
            for &block in &cfg.order {
                let Some(header) = cfg.innermost_loop(block) else { continue };
                let Terminator::Loop { max_passes, location, .. } =
                    function.blocks[header].terminator
                else {
                    continue;
                };
                let around = cfg.parent_loop(header).map_or(1, |parent| passes[parent]);
                let own =
                    if cfg.loop_blocks(header).len() > 1 { max_passes.unwrap_or(1) } else { 1 };
                let callees =
                    function.blocks[block].body.iter().map(|&value| match function.op(value) {
                        Op::Call { callee, .. } => most_passes[*callee],
                        _ => 1,
                    });
                let factors = [own, callees.max().unwrap_or(1)];
                let Some(total) = factors.into_iter().try_fold(around, u64::checked_mul) else {
                    return Some(location);
                };
                passes[header] = around * own;
                most_passes[id] = most_passes[id].max(total);
            }
            most_passes[id] =
                function.callees().fold(most_passes[id], |most, it| most.max(most_passes[it]));
        }
        None
    }
}
