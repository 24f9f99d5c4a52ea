//! Links the parts of LLVM that the back end uses.
//!
//! A release build takes them statically: loading the shared library costs every start of the
//! program about 9 ms more, even where it only runs the VM. Other builds link faster with it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const COMPONENTS: [&str; 8] =
    ["x86", "aarch64", "arm", "riscv", "passes", "irreader", "linker", "executionengine"];
const PREFIX_VARIABLE: &str = "LLVM_SYS_221_PREFIX";

fn main() {
    println!("cargo::rerun-if-env-changed={PREFIX_VARIABLE}");
    if env::var_os("CARGO_FEATURE_LLVM").is_none() {
        return;
    }
    let (linking, kind) = match env::var("PROFILE").as_deref() {
        Ok("release") => ("--link-static", "static:-bundle"),
        _ => ("--link-shared", "dylib"),
    };
    println!("cargo::rustc-link-search=native={}", llvm_config(&["--libdir"]).trim());
    for (query, kind) in [("--libs", kind), ("--system-libs", "dylib")] {
        let flags = llvm_config(&[&[linking, query], &COMPONENTS[..]].concat());
        for library in flags.split_whitespace().filter_map(|flag| flag.strip_prefix("-l")) {
            println!("cargo::rustc-link-lib={kind}={library}");
        }
    }
    println!("cargo::rustc-link-lib=dylib=stdc++");
}

fn llvm_config(arguments: &[&str]) -> String {
    let program = match env::var_os(PREFIX_VARIABLE) {
        Some(prefix) => PathBuf::from(prefix).join("bin/llvm-config"),
        None => PathBuf::from("llvm-config-22"),
    };
    match Command::new(&program).args(arguments).output() {
        Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout).into(),
        failure => panic!(
            "LLVM 22 is needed: install `llvm-22-dev` (`cargo xtask demo` does so on Debian), or \
             set {PREFIX_VARIABLE} to where it is installed. `{}` gave {failure:?}",
            program.display()
        ),
    }
}
