//! Files of rows, with commas, semicolons or tabs between their cells.

mod notation;
mod read;
mod write;

pub use self::read::Reader;
pub use self::write::Writer;
