//! The `plimsoll` command, run as users run it, in a folder of its own for each test.

mod audit;
mod build;
mod check;
mod explain;
mod machine_faults;
mod measure;
mod page;
mod run;
mod values;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

struct Folder(tempfile::TempDir);

#[derive(Debug)]
struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn execute(&self, program: &str, arguments: &[&str], input: &str) -> Outcome {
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
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Runs a command line whose arguments hold no space.
    fn tool(&self, line: &str) -> Outcome {
        let words: Vec<&str> = line.split(' ').collect();
        self.execute(words[0], &words[1..], "")
    }

    fn plimsoll(&self, line: &str) -> Outcome {
        self.piped(line, "")
    }

    fn piped(&self, line: &str, input: &str) -> Outcome {
        self.execute(PLIMSOLL, &line.split(' ').collect::<Vec<_>>(), input)
    }
}

const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");

impl Outcome {
    #[track_caller]
    fn succeeds(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    fn fails(self, code: i32, saying: &[&str]) -> String {
        assert_eq!(self.code, code, "{self:#?}");
        assert!(saying.iter().all(|words| self.stderr.contains(words)), "{saying:?} in {self:#?}");
        self.stdout
    }
}

fn json(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap()
}
