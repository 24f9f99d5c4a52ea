//! The interpreters that the VM is measured beside. Each keeps its own copy of a kernel's data, and
//! is checked against the results of C when it is set up.

pub mod keleusma;
pub mod lua;
#[cfg(feature = "wasmi")]
pub mod wasm;

use std::path::Path;

use anyhow::{Context, Result};

use crate::contest::{Contestant, Outcome};
use crate::kernels::Kernel;
use crate::workload::Workload;

/// One kernel, with the buffer as C leaves it.
pub struct Task<'a> {
    pub kernel: &'a Kernel,
    pub workload: &'a Workload,
    pub expected: &'a [u8],
    #[cfg_attr(not(feature = "wasmi"), expect(dead_code, reason = "only wasmi needs files"))]
    pub folder: &'a Path,
}

type Enter = fn(&Task) -> Result<Option<Contestant<'static>>>;

/// A peer gives `None` for a kernel that it cannot express.
pub const PEERS: &[(&str, Enter)] = &[
    ("Lua 5.4", |task| lua::enter(task, lua::LUA_5_4)),
    ("LuaJIT -joff", |task| lua::enter(task, lua::LUAJIT)),
    #[cfg(feature = "wasmi")]
    ("wasmi", wasm::enter),
];

pub fn enter_all(task: &Task) -> Result<Vec<Option<Contestant<'static>>>> {
    PEERS.iter().map(|(name, enter)| enter(task).context(*name)).collect()
}

pub fn print(rows: Vec<(&Kernel, &Outcome)>) {
    let names: String = PEERS.iter().map(|(name, _)| format!(" {name:>12} |")).collect();
    println!("\nEach interpreter's time over the VM's:\n\n| Kernel         |{names}");
    println!("|----------------|{}", "-------------:|".repeat(PEERS.len()));
    let ratio = |outcome: &Outcome, peer: usize| Some(outcome.peers[peer]? / outcome.vm);
    for (kernel, outcome) in &rows {
        let cell = |peer| {
            format!(
                " {:>12} |",
                ratio(outcome, peer).map_or(String::new(), |it| format!("{it:.2}"))
            )
        };
        println!("| {:14} |{}", kernel.name, (0..PEERS.len()).map(cell).collect::<String>());
    }
    println!();
    for (peer, (name, _)) in PEERS.iter().enumerate() {
        crate::print_mean(&format!("{name}/VM"), rows.iter().filter_map(|row| ratio(row.1, peer)));
    }
}
