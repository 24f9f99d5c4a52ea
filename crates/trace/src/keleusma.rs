//! Finds Keleusma's source in cargo's cache, for the tests and benchmarks that compare with it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::files;

pub struct Program {
    /// A script's file name, or `file::test`, with `#2` for the second program in one test.
    pub name: String,
    pub text: String,
}

pub fn crate_root() -> PathBuf {
    let arguments = ["metadata", "--format-version=1", "--offline", "--filter-platform=host-tuple"];
    let output = crate::run(Command::new(env!("CARGO")).args(arguments));
    let metadata: serde_json::Value = serde_json::from_slice(&output).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let package = packages.iter().find(|package| package["name"] == "keleusma").unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap().to_owned()
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap().to_str().unwrap().to_owned()
}

pub fn scripts() -> Vec<Program> {
    let paths = files(&crate_root(), "kel");
    let read =
        |path: &PathBuf| Program { name: stem(path), text: fs::read_to_string(path).unwrap() };
    paths.iter().map(read).collect()
}
