//! A folder of a test's own, in which it runs `plimsoll` and other tools.

#![allow(dead_code, reason = "each suite uses a part")]

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub struct Folder(tempfile::TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn execute(&self, program: &str, arguments: &[&str], input: &str) -> Outcome {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.0.path());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // A command that needs no input may be gone already.
        _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let output = child.wait_with_output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Outcome {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Runs a command line whose arguments hold no space.
    pub fn tool(&self, line: &str) -> Outcome {
        let words: Vec<&str> = line.split(' ').collect();
        self.execute(words[0], &words[1..], "")
    }

    pub fn plimsoll(&self, line: &str) -> Outcome {
        self.piped(line, "")
    }

    /// Runs a shell command, in which `plimsoll` is the one under test.
    pub fn shell(&self, command: &str) -> Outcome {
        let script = format!("plimsoll() {{ \"$0\" \"$@\"; }}; {command}");
        self.execute("sh", &["-c", &script, PLIMSOLL], "")
    }

    /// What a shell command that must succeed prints.
    #[track_caller]
    pub fn stdout(&self, command: &str) -> String {
        self.shell(command).succeeds()
    }

    pub fn piped(&self, line: &str, input: &str) -> Outcome {
        self.execute(PLIMSOLL, &line.split(' ').collect::<Vec<_>>(), input)
    }
}

pub const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn fails(self, code: i32, saying: &[&str]) -> String {
        assert_eq!(self.code, code, "{self:#?}");
        assert!(saying.iter().all(|words| self.stderr.contains(words)), "{saying:?} in {self:#?}");
        self.stdout
    }
}
