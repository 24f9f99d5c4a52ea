//! What a newcomer meets first, through the command line: the docs, the examples and the library.

mod docs;
mod examples;
mod library;

use std::path::{Path, PathBuf};
use std::process::Command;

const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// What a command that must succeed prints.
fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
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
