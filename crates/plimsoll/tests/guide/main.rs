//! What a newcomer meets first: the docs, the examples, the library, recorded signals and the editor.

mod docs;
mod editor;
mod examples;
mod formatting;
mod library;
mod signals;

use std::path::{Path, PathBuf};
use std::process::Command;

const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// What a command that must succeed prints.
fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// Links the C file `host` with the object `name` that was built into `directory`.
fn link(host: &Path, directory: &Path, name: &str) -> Command {
    let program = directory.join("host");
    stdout_of(
        Command::new("cc")
            .args(["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-pedantic", "-I"])
            .args([directory, host, &directory.join(format!("{name}.o"))])
            .arg("-o")
            .arg(&program),
    );
    Command::new(program)
}

/// A directory in which `plimsoll` is run.
struct Folder(tempfile::TempDir);

/// How a command ended.
#[derive(Debug)]
struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| std::fs::write(folder.path(name), text).unwrap());
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a shell command, in which `plimsoll` is the one under test.
    fn run(&self, command: &str) -> Ran {
        let script = format!("plimsoll() {{ \"$0\" \"$@\"; }}; {command}");
        let output = Command::new("sh")
            .args(["-c", &script, PLIMSOLL])
            .current_dir(&self.0)
            .output()
            .unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran { code: output.status.code().unwrap(), stdout, stderr }
    }

    /// What a shell command that must succeed prints.
    fn stdout(&self, command: &str) -> String {
        let ran = self.run(command);
        assert_eq!(ran.code, 0, "{command}\n{}{}", ran.stdout, ran.stderr);
        ran.stdout
    }
}
