//! What a newcomer meets first: the docs, the examples, the library, recorded signals and the editor.

mod docs;
mod editor;
mod examples;
#[path = "../support/folder.rs"]
mod folder;
mod formatting;
mod library;
mod signals;

use std::path::{Path, PathBuf};
use std::process::Command;

use folder::{Folder, Outcome, PLIMSOLL};
use plimsoll_trace::stdout_of;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Links the C file `host` with the object `name` that was built into `directory`.
fn link(host: &Path, directory: &Path, name: &str) -> Command {
    let program = directory.join("host");
    stdout_of(
        Command::new("cc")
            .args(["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-pedantic", "-I"])
            .args([directory, host, &directory.join(format!("{name}.o"))])
            .arg("-o")
            .arg(&program),
    );
    Command::new(program)
}
