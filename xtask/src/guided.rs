//! Runs one target of `crates/fuzz/guided` under libFuzzer and AddressSanitizer.

use std::fs;
use std::path::{Path, PathBuf};

use crate::packages;
use crate::shell::{Error, cargo, command, output, root, run};

/// The flags that `cargo fuzz` would give. `RUSTC_BOOTSTRAP` lets a stable compiler take them.
const FLAGS: &str = "-Zsanitizer=address -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

#[derive(clap::Args)]
pub struct Campaign {
    /// A program in crates/fuzz/guided/src/bin
    #[arg(default_value = "bytecode")]
    target: String,
    /// How long to run, by the wall clock
    #[arg(long, default_value_t = 3600)]
    seconds: u32,
    /// Further options for libFuzzer
    #[arg(last = true)]
    options: Vec<String>,
}

impl Campaign {
    /// The corpus, and any input that fails, stay in `target/guided/TARGET`.
    pub fn run(&self) -> Result<(), Error> {
        packages::install(packages::TO_BUILD)?;
        let (built, folder) =
            (root().join("target/guided"), root().join("target/guided").join(&self.target));
        let corpus = folder.join("corpus");
        fs::create_dir_all(&corpus)
            .map_err(|cause| Error::Write { path: corpus.clone(), cause })?;
        if self.target == "bytecode" {
            compile_seeds(&corpus)?;
        }
        // With a target named, build scripts and macros are not instrumented.
        let host = output(command("rustc").args(["--print", "host-tuple"]))?;
        run(cargo()
            .envs([("RUSTC_BOOTSTRAP", "1"), ("RUSTFLAGS", FLAGS)])
            .args(["build", "--release", "--manifest-path", "crates/fuzz/guided/Cargo.toml"])
            .args(["--bin", &self.target, "--target", host.trim(), "--target-dir"])
            .arg(&built))?;
        run(command(built.join(host.trim()).join("release").join(&self.target))
            .current_dir(&folder)
            .args(["corpus", "-print_final_stats=1", "-timeout=60", "-max_len=8192"])
            .arg(format!("-max_total_time={}", self.seconds))
            .args(&self.options))
    }
}

/// The examples and the benchmarks' kernels, as bytecode.
fn compile_seeds(corpus: &Path) -> Result<(), Error> {
    run(cargo().args(["build", "--workspace", "--bin", "plimsoll"]))?;
    for source in ["examples", "bench/kernels"].iter().flat_map(|it| programs(&root().join(it))) {
        // A module that only others import has no entry, and is refused.
        let mut build = command(root().join("target/debug/plimsoll"));
        output(build.arg("build").arg(source).args(["--emit", "bytecode", "-o"]).arg(corpus))?;
    }
    Ok(())
}

fn programs(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| programs(&entry.path())).collect(),
        Err(_) => Vec::from_iter(path.extension().filter(|it| *it == "plim").map(|_| path.into())),
    }
}
