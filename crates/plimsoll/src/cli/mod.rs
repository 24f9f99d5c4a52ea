//! The command line, as `docs/commands.md` describes it. Results go to standard output, and all
//! else to standard error.

mod audit;
mod build;
mod calibrate;
mod check;
mod explain;
mod failure;
mod figures;
mod flags;
mod fmt;
mod inputs;
mod keys;
mod lines;
mod lsp;
mod make_rule;
mod measure;
mod outputs;
mod program;
mod results;
mod run;
mod signal;

use std::ffi::OsString;

use clap::{CommandFactory, Parser};

pub use self::failure::Failure;

/// A compiler for real-time code whose bounds are read off the machine code that ships.
#[derive(Parser)]
#[command(name = "plimsoll", version)]
pub enum Command {
    /// Run a program or a bytecode file.
    Run(run::Run),
    /// Report mistakes, and which checks are proved.
    Check(check::Check),
    /// Write an object and its C header, and print their bounds.
    Build(build::Build),
    /// Read the bounds off an object or a linked ELF file.
    Audit(audit::Audit),
    /// Show where the worst case goes, line by line.
    Explain(explain::Explain),
    /// Ask whether the bounds of bytecode say anything about the native code.
    Measure(measure::Measure),
    /// Time each instruction of the VM on this processor.
    Calibrate(calibrate::Calibrate),
    /// Make a pair of keys for signing bytecode.
    Keygen(keys::Keygen),
    /// Lay files out in the one style.
    Fmt(fmt::Fmt),
    /// Serve an editor, on standard input and output.
    Lsp(lsp::Lsp),
    /// Print the script that completes these commands in a shell.
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn from_arguments(arguments: impl Iterator<Item = OsString>) -> Self {
        // No flag looks like a negative literal, and a space in front keeps one from being taken
        // for a flag.
        let is_negative = |text: &str| {
            let magnitude = text.strip_prefix('-').unwrap_or_default();
            magnitude == "inf"
                || magnitude.starts_with(|first: char| first.is_ascii_digit() || first == '.')
        };
        Self::parse_from(arguments.map(|argument| match argument.to_str() {
            Some(text) if is_negative(text) => format!(" {text}").into(),
            _ => argument,
        }))
    }

    pub fn execute(self) -> Result<(), Failure> {
        match self {
            Self::Run(run) => run.execute(),
            Self::Check(check) => check.execute(),
            Self::Fmt(fmt) => fmt.execute(),
            Self::Lsp(lsp) => lsp.execute(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "plimsoll", &mut script);
                failure::print(&String::from_utf8_lossy(&script))
            }
            Self::Build(build) => build.execute(),
            Self::Audit(audit) => audit.execute(),
            Self::Explain(explain) => explain.execute(),
            Self::Measure(measure) => measure.execute(),
            Self::Calibrate(calibrate) => calibrate.execute(),
            Self::Keygen(keygen) => keygen.execute(),
        }
    }
}
