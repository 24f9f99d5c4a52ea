//! How a command can end badly, and the exit code of each way.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use plimsoll::{Analysis, Compiled, Options, ReadError, Source};

/// Each holds what is still to be said on standard error.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    /// The reader of the results has gone, which is no error.
    ClosedPipe,
    Refused(String),
    Usage(String),
    Fault(String),
}

impl Failure {
    pub fn refused(cause: impl Display) -> Self {
        Self::Refused(format!("error: {cause}\n"))
    }

    pub fn usage(cause: impl Display) -> Self {
        Self::Usage(format!("error: {cause}\n"))
    }

    /// An error in writing to `path`, or to standard output.
    pub fn writing(path: Option<&Path>) -> impl Fn(io::Error) -> Self {
        move |error| match path {
            _ if error.kind() == io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            Some(path) => Self::usage(format!("cannot write {}: {error}", path.display())),
            None => Self::usage(format!("cannot write to standard output: {error}")),
        }
    }

    /// Of the outcomes for several files, the gravest. What each failure has to say is said at once.
    pub fn gravest(outcomes: impl Iterator<Item = Result<(), Self>>) -> Result<(), Self> {
        let failures = outcomes.filter_map(|outcome| match outcome.err()? {
            Self::Usage(text) => {
                say(&text);
                Some(Self::Usage(String::new()))
            }
            other => Some(other),
        });
        failures.max().map_or(Ok(()), Err)
    }

    pub fn report(self) -> ExitCode {
        let (code, text) = match self {
            Self::ClosedPipe => (0, String::new()),
            Self::Refused(text) => (1, text),
            Self::Usage(text) => (2, text),
            Self::Fault(text) => (3, text),
        };
        say(&text);
        code.into()
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        Self::usage(error)
    }
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
pub fn say(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

pub fn print(text: &str) -> Result<(), Failure> {
    io::stdout().write_all(text.as_bytes()).map_err(Failure::writing(None))
}

pub fn show_diagnostics(analysis: &Analysis) {
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    say(&analysis.render(colour));
}

/// Compiles a program and shows its diagnostics.
pub fn compile(source: Source, options: &Options) -> Result<Compiled, Failure> {
    let compiled = plimsoll::compile(source, options);
    show_diagnostics(compiled.as_ref().map_or_else(|refusal| refusal, |it| &it.analysis));
    compiled.map_err(|_| Failure::Refused(String::new()))
}

/// Refuses a program that would have no code.
pub fn require_entry(compiled: &Compiled) -> Result<(), Failure> {
    match compiled.interface().entries.keys().any(|entry| entry != compiled.program.init) {
        true => Ok(()),
        false => Err(Failure::refused("the program has no `main` and no `export fn`")),
    }
}
