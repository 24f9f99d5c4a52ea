//! Runs one target of `crates/fuzz/guided` under libFuzzer.

use std::fs;
use std::path::{Path, PathBuf};

use crate::packages;
use crate::shell::{Error, cargo, command, output, root, run};

/// The flags that `cargo fuzz` would give.
const COVERAGE: &str = "-Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

/// Small programs that between them use the whole language.
const CASES: &str = "crates/plimsoll/tests/programs";
const PROCESSORS: [&str; 5] = ["x86-64", "ibex", "x86-64-v3", "cortex-m4", "picorv32"];
const VALUES: &str = r#"-0x7f
1.5e-3
"a\u{e9}\n"
Mode::Run(18_446_744_073_709_551_615, true)
Mode::At { place: Point { x: -128, y: -inf } }
(Point { x: 1, y: NaN }, [1; 2])
[Option::Some(Level(3)), Option::None]"#;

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
        fs::create_dir_all(&corpus).map_err(Error::writing(&corpus))?;
        write_seeds(&self.target, &corpus)?;
        // Only the VM has unsafe code. `RUSTC_BOOTSTRAP` lets a stable compiler take the sanitizer.
        let (features, flags) = match self.target.as_str() {
            "bytecode" => ("", format!("-Zsanitizer=address {COVERAGE}")),
            _ => ("compiler", COVERAGE.to_owned()),
        };
        // With a target named, build scripts and macros are not instrumented.
        let host = output(command("rustc").args(["--print", "host-tuple"]))?;
        run(cargo()
            .envs([("RUSTC_BOOTSTRAP", "1"), ("RUSTFLAGS", &flags)])
            .args(["build", "--release", "--manifest-path", "crates/fuzz/guided/Cargo.toml"])
            .args(["--features", features])
            .args(["--bin", &self.target, "--target", host.trim(), "--target-dir"])
            .arg(&built))?;
        run(command(built.join(host.trim()).join("release").join(&self.target))
            .current_dir(&folder)
            .args(["corpus", "-print_final_stats=1", "-timeout=60", "-max_len=8192"])
            .arg(format!("-max_total_time={}", self.seconds))
            .args(&self.options))
    }
}

/// The examples and the benchmarks' kernels, in the form that the target reads.
fn write_seeds(target: &str, corpus: &Path) -> Result<(), Error> {
    let sources = ["examples", "bench/kernels"].iter().flat_map(|it| programs(&root().join(it)));
    let emit = match target {
        "source" => {
            let mut copy = command("cp");
            return run(copy
                .args(sources)
                .args(programs(&root().join(CASES)))
                .arg("--backup=numbered")
                .arg(corpus));
        }
        "values" => {
            let mut seeds = VALUES.lines().enumerate();
            let written = seeds.try_for_each(|(at, it)| fs::write(corpus.join(at.to_string()), it));
            return written.map_err(Error::writing(corpus));
        }
        "elf" | "certificate" => "obj",
        other => other,
    };
    run(cargo().args(["build", "--workspace", "--bin", "plimsoll"]))?;
    if target == "certificate" {
        return write_certificate(corpus);
    }
    for (source, processor) in sources.zip(PROCESSORS.iter().cycle()) {
        // A module that only others import has no entry, and is refused.
        let mut build = command(root().join("target/debug/plimsoll"));
        build.arg("build").arg(source).args(["--emit", emit, "--target", processor]);
        output(build.arg("-o").arg(corpus))?;
    }
    Ok(())
}

/// The object goes beside the corpus.
fn write_certificate(corpus: &Path) -> Result<(), Error> {
    let mut build = command(root().join("target/debug/plimsoll"));
    build.current_dir(corpus).arg("build").arg(root().join("examples/pid/pid.plim"));
    run(build.args(["--target", "x86-64", "-o", ".."]))?;
    let dump = ["--dump-section", ".plimsoll.certificate=pid.json", "../pid.o"];
    run(command("objcopy").current_dir(corpus).args(dump))
}

fn programs(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| programs(&entry.path())).collect(),
        Err(_) => Vec::from_iter(path.extension().filter(|it| *it == "plim").map(|_| path.into())),
    }
}
