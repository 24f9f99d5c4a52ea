//! The `plimsoll` command, run as users run it, in a folder of its own for each test.

mod audit;
mod build;
mod check;
mod explain;
mod files;
mod machine_faults;
mod measure;
mod page;
mod run;
mod values;

#[path = "../support/folder.rs"]
mod folder;

use folder::{Folder, Outcome, PLIMSOLL};

fn json(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap()
}
