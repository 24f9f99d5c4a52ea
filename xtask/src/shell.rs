//! Runs programs at the root of the repository, showing each command first.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start `{command}`: {cause}")]
    Start { command: String, cause: std::io::Error },
    #[error("`{command}` failed ({status})")]
    Failed { command: String, status: ExitStatus },
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: std::io::Error },
    #[error("it printed {found:?}, and should have printed {wanted:?}")]
    WrongOutput { wanted: &'static str, found: String },
    #[error("there is no example called `{name}`; choose one of {}", known.join(", "))]
    UnknownExample { name: String, known: Vec<String> },
}

impl Error {
    pub fn writing(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Write { path: path.into(), cause }
    }
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a directory of the repository")
}

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root());
    command
}

pub fn cargo() -> Command {
    let mut cargo = command("cargo");
    // `cargo run` describes xtask in these variables. Build scripts that watch them would otherwise
    // run again whenever plain `cargo` and `cargo xtask` take turns.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            cargo.env_remove(name);
        }
    }
    cargo
}

pub fn describe(command: &Command) -> String {
    let words: Vec<_> = [command.get_program()]
        .into_iter()
        .chain(command.get_args())
        .map(OsStr::to_string_lossy)
        .collect();
    words.join(" ")
}

pub fn run(command: &mut Command) -> Result<(), Error> {
    let described = describe(command);
    eprintln!("\n$ {described}");
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Error::Failed { command: described, status }),
        Err(cause) => Err(Error::Start { command: described, cause }),
    }
}

/// What the command prints, however it exits.
pub fn output(command: &mut Command) -> Result<String, Error> {
    let output =
        command.output().map_err(|cause| Error::Start { command: describe(command), cause })?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
