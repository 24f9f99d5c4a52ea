//! `plimsoll audit` on firmware from GCC, Clang and rustc, against what it does under QEMU.
//!
//! The ignored tests are the long runs of `cargo xtask corpus`.

mod board;
mod facts;
mod libraries;
mod pitfalls;
mod programs;
mod speed;
mod tables;
mod toolchain;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value as Json;

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/firmware").join(name)
}

/// The long runs use an optimised build.
fn plimsoll() -> PathBuf {
    std::env::var_os("PLIMSOLL").map_or(env!("CARGO_BIN_EXE_plimsoll").into(), PathBuf::from)
}

#[derive(Debug)]
struct Audit {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Audit {
    /// `options` is split at spaces. `facts` is the text of a facts file, or empty.
    fn of(elf: &Path, options: &str, facts: &str) -> Audit {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, facts).unwrap();
        let mut command = Command::new(plimsoll());
        command.arg("audit").arg(elf).args(options.split_whitespace());
        let output = command.arg("--facts").arg(file.path()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Audit {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    fn exits(self, code: i32, saying: &[&str]) -> Audit {
        let said = |words: &&str| self.stderr.contains(words) || self.stdout.contains(words);
        assert!(
            self.code == code && saying.iter().all(said),
            "{saying:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    fn report(&self) -> Report {
        Report(serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{}", self.stderr)))
    }
}

struct Report(Json);

impl Report {
    #[track_caller]
    fn of(elf: &Path, entries: &[&str], facts: &str) -> Report {
        let options: String = entries.iter().map(|entry| format!(" --entry {entry}")).collect();
        Audit::of(elf, &format!("--json{options}"), facts).report()
    }

    fn list(&self, key: &str) -> &[Json] {
        self.0[key].as_array().unwrap()
    }

    #[track_caller]
    fn named(&self, list: &str, name: &str) -> &Json {
        self.list(list)
            .iter()
            .find(|it| it["name"] == name)
            .unwrap_or_else(|| panic!("no `{name}` in {}", self.0))
    }

    #[track_caller]
    fn bound_in(&self, list: &str, name: &str) -> u64 {
        let found = self.named(list, name);
        found["stack_bytes"]
            .as_u64()
            .unwrap_or_else(|| panic!("`{name}`: {:#}", found["obstacles"]))
    }

    /// The stack bound of an entry, which must have one.
    #[track_caller]
    fn entry(&self, name: &str) -> u64 {
        self.bound_in("entries", name)
    }

    /// The same for a whole stack.
    #[track_caller]
    fn stack(&self, name: &str) -> u64 {
        self.bound_in("stacks", name)
    }
}
