//! Builds test code with Clang.

use std::path::{Path, PathBuf};
use std::process::Command;

use plimsoll_machine::{Report, Request, analyse};
use plimsoll_trace::run;
use tempfile::TempDir;

const WARNINGS: [&str; 5] =
    ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wno-unused-command-line-argument"];

pub fn code(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/code").join(name)
}

pub struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> Workshop {
        Workshop(TempDir::new().unwrap())
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    }

    /// `flags` is split at spaces.
    pub fn clang(&self, output: &str, flags: &str, inputs: &[&Path]) -> PathBuf {
        let output = self.0.path().join(output);
        run(Command::new("clang-22")
            .args(WARNINGS)
            .args(flags.split(' '))
            .args(inputs)
            .arg("-o")
            .arg(&output));
        output
    }
}

pub fn report(elf: &Path, entries: &[&str]) -> Report {
    let request = Request {
        entries: entries.iter().map(|&name| name.into()).collect(),
        ..Request::default()
    };
    analyse(&std::fs::read(elf).unwrap(), &request).unwrap()
}

/// An object with the function `f`, whose instructions are in Intel syntax. `rest` follows it.
pub fn assembled(workshop: &Workshop, body: &str, rest: &str) -> PathBuf {
    let text = format!(".intel_syntax noprefix\n.globl f\n{}\n{rest}\n", function("f", body));
    workshop.clang("f.o", "-c", &[&workshop.write("f.s", &text)])
}

pub fn function(name: &str, body: &str) -> String {
    format!(".text\n.type {name}, @function\n{name}:\n{body}\n.size {name}, . - {name}\n")
}
