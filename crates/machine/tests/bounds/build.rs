//! Builds test code with Clang.

use std::path::{Path, PathBuf};

use plimsoll_machine::{Report, Request, analyse};
pub use plimsoll_trace::Workshop;

pub fn code(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/code").join(name)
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
