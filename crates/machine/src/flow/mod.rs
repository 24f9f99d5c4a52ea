//! Control flow: the blocks that an entry point reaches, and how their loops nest.

mod blocks;
mod nest;

pub use blocks::{Block, Exit, Hints, discover};
pub use nest::{Item, LoopId, Nest, Node, NodeId};
