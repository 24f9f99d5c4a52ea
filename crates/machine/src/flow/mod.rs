//! Control flow: the blocks that an entry point reaches, and how their loops nest.

mod blocks;
mod liveness;
mod nest;

pub use blocks::{Block, Exit, Hints, discover};
pub use liveness::{Registers, SharedOps, bit, live_before, reads_and_writes};
pub use nest::{Item, LoopId, Nest, Node, NodeId};
