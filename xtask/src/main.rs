//! Set-up, test and benchmark drivers. Nothing here depends on LLVM, so that it can install it.

mod board;
mod demo;
mod guided;
mod install;
mod packages;
mod shell;

use std::process::ExitCode;

use clap::Parser;

use crate::shell::{Error, cargo, command, run};

/// Each task first installs the system packages that it needs.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build an example, print its bounds, link it into its C host and run it
    Demo {
        /// A directory in examples/
        #[arg(default_value = "pid")]
        example: String,
    },
    /// Build the example firmware, boot it on QEMU, and print the VM's use of flash and RAM
    Firmware,
    /// Install the command from the packaged crates and from git, and try it outside the checkout
    TryInstall,
    /// Audit whole C libraries and firmware from every compiler, and time it; arguments filter the runs
    Corpus(Forwarded),
    /// Install all that the tests need
    Setup,
    /// Run the formatters, the linters and the tests; arguments go to `cargo test`
    Test(Forwarded),
    /// Time the kernels beside C, Keleusma, Lua and wasmi; arguments go to the benchmark
    Bench(Forwarded),
    /// Time checked kernels beside C, Rust, wasmtime and LuaJIT; arguments go to the benchmark
    BenchChecks(Forwarded),
    /// Time the compiler's commands and what its prover is worth; arguments go to the benchmark
    BenchCompiler(Forwarded),
    /// Time a host's jobs through the Rust API and the C interface
    BenchEmbedding,
    /// Compare the engines on generated programs; arguments go to the generator
    Fuzz(Forwarded),
    /// Fuzz the loader and the VM under AddressSanitizer, or a parser, guided by coverage
    FuzzGuided(guided::Campaign),
}

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Forwarded {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

impl Task {
    fn perform(self) -> Result<(), Error> {
        match self {
            Task::Demo { example } => demo::demo(&example),
            Task::Firmware => board::run_firmware(),
            Task::TryInstall => {
                packages::install(packages::TO_BUILD)?;
                install::try_installing()
            }
            Task::FuzzGuided(campaign) => campaign.run(),
            Task::Corpus(Forwarded { args }) => {
                Task::Setup.perform()?;
                run(cargo().args(["build", "--release"]))?;
                let runs = "test --test firmware -- --ignored --nocapture --test-threads 1";
                let optimised = shell::root().join("target/release/plimsoll");
                run(cargo().env("PLIMSOLL", optimised).args(runs.split(' ')).args(args))
            }
            Task::Setup => {
                packages::install(&[packages::TO_BUILD, packages::TO_TEST].concat())?;
                board::install()
            }
            Task::Test(Forwarded { args }) => {
                Task::Setup.perform()?;
                packages::install_script_tools()?;
                run(command("npm").args(["run", "check"]))?;
                let client = "crates/plimsoll/tests/guide/editor.lua";
                run(command("luacheck").args([
                    client,
                    "--std",
                    "luajit",
                    "--read-globals",
                    "vim",
                ]))?;
                run(cargo().args(["fmt", "--all", "--check"]))?;
                run(cargo().args([
                    "clippy",
                    "--workspace",
                    "--all-targets",
                    "--",
                    "-D",
                    "warnings",
                ]))?;
                run(cargo().args(["test", "--workspace", "--no-fail-fast"]).args(args))
            }
            Task::Bench(Forwarded { args }) => {
                packages::install(&[packages::TO_BUILD, packages::TO_TEST].concat())?;
                let bench =
                    ["run", "--release", "--package", "plimsoll-bench", "--features", "wasmi"];
                run(cargo().args(bench).arg("--").args(args))
            }
            Task::BenchChecks(Forwarded { args }) => {
                let peers = ["luajit", "python3-pip"];
                packages::install(&[packages::TO_BUILD, packages::TO_TEST, &peers].concat())?;
                run(command("rustup").args(["target", "add", "wasm32-unknown-unknown"]))?;
                let install =
                    "-m pip install --quiet --upgrade --target target/python wasmtime==51.0.0";
                run(command("python3").args(install.split(' ')))?;
                run_optimised("plimsoll-bench", &[vec!["--checks".into()], args].concat())
            }
            Task::BenchCompiler(Forwarded { args }) => {
                packages::install(&[packages::TO_BUILD, packages::TO_TEST].concat())?;
                run(cargo().args(["build", "--release"]))?;
                let compiler = vec!["--compiler".into(), "target/release/plimsoll".into()];
                run_optimised("plimsoll-bench", &[compiler, args].concat())
            }
            Task::BenchEmbedding => {
                packages::install(&[packages::TO_BUILD, &["clang-22"]].concat())?;
                run(cargo().args(["build", "--release", "--package", "plimsoll-capi"]))?;
                let library = ["--embedding", "target/release/libplimsoll_vm.a"];
                run_optimised("plimsoll-bench", &library.map(Into::into))
            }
            Task::Fuzz(Forwarded { args }) => {
                packages::install(packages::TO_BUILD)?;
                run_optimised("plimsoll-fuzz", &args)
            }
        }
    }
}

fn run_optimised(package: &str, args: &[String]) -> Result<(), Error> {
    run(cargo().args(["run", "--release", "--package", package, "--"]).args(args))
}

fn main() -> ExitCode {
    match Task::parse().perform() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
