//! Runs the tools that must succeed.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

/// Runs a tool that must succeed, and gives its output.
pub fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

/// The same for one that prints text.
pub fn stdout_of(command: &mut Command) -> String {
    String::from_utf8(run(command)).expect("the output is text")
}

/// Runs a simulator that must succeed, and shows each line of its standard error as it comes.
pub fn read_log(mut command: Command, mut visit: impl FnMut(&str)) {
    /// A program that runs for longer is taken never to end.
    const MOST_LINES: usize = 200_000_000;
    let spawned = command.stderr(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let mut log = BufReader::with_capacity(1 << 16, child.stderr.take().expect("it is piped"));
    let (mut line, mut lines) = (String::new(), 0..MOST_LINES);
    while lines.next().is_some() && log.read_line(&mut line).expect("the log is text") > 0 {
        visit(line.trim_end());
        line.clear();
    }
    if lines.is_empty() {
        child.kill().expect("it is our child");
    }
    let status = child.wait().expect("it is our child");
    assert!(status.success(), "{command:?}: {status}");
}
