//! Runs machine code one instruction at a time and measures what it really uses.
//!
//! Only tests and benchmarks use this crate, and it panics where a tool fails. It knows nothing of the analyser.

mod board;
mod emulated;
pub mod firmware;
pub mod keleusma;
mod native;
mod process;
mod recorder;
mod rtl;
mod workshop;

use std::path::{Path, PathBuf};

pub use board::Board;
pub use emulated::{GUESTS, Guest, Snapshot};
pub use native::{observe, runnable_levels, trace_main};
use process::read_log;
pub use process::{run, stdout_of};
use recorder::{Caller, Recorder, Sample, symbols};
pub use recorder::{Calls, Observed, OutsideUse};
pub use rtl::Simulator;
pub use workshop::Workshop;

/// The files with this extension at any depth, in order.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}
