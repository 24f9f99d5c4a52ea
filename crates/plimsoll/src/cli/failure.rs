//! How a command can end badly, and the exit code of each way.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use plimsoll::ReadError;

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

    /// A file that was read, and whose content cannot be used.
    pub fn in_file<E: Display>(path: &Path) -> impl FnOnce(E) -> Self {
        move |error| Self::usage(format!("{}: {error}", path.display()))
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
