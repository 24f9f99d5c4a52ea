//! Builds test programs with Clang, in a folder that goes away afterwards.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::run;

const WARNINGS: &str = "-Wall -Wextra -Werror -pedantic -Wno-unused-command-line-argument";

pub struct Workshop(TempDir);

impl Default for Workshop {
    fn default() -> Self {
        Workshop(TempDir::new().expect("a temporary folder"))
    }
}

impl Workshop {
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, contents).expect("the folder is writable");
        path
    }

    /// `flags` is split at spaces. Relative paths in it are in the folder.
    pub fn clang(&self, output: &str, flags: &str, inputs: &[&Path]) -> PathBuf {
        let flags = WARNINGS.split(' ').chain(flags.split_whitespace());
        run(Command::new("clang-22")
            .current_dir(&self.0)
            .args(flags)
            .args(inputs)
            .args(["-o", output]));
        self.0.path().join(output)
    }
}
