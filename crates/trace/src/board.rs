//! One way to link, run and measure a program, whatever runs it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Calls, Guest, Recorder, Simulator, Workshop, native};

#[derive(Clone)]
pub enum Board {
    /// This processor, single-stepped.
    Host,
    Emulated(Guest),
    /// With some wait states.
    Simulated(Simulator, u32),
}

impl Board {
    /// Links a program that has a `main` and needs no C library.
    pub fn link(&self, workshop: &Workshop, flags: &str, inputs: &[&Path]) -> PathBuf {
        match self {
            Board::Host => workshop.clang("host", &format!("-no-pie -fuse-ld=lld {flags}"), inputs),
            Board::Emulated(guest) => guest.link(workshop, flags, inputs),
            Board::Simulated(simulator, _) => simulator.link(workshop, flags, inputs),
        }
    }

    pub fn command(&self, executable: &Path) -> Command {
        match self {
            Board::Host => Command::new(executable),
            Board::Emulated(guest) => guest.command(executable),
            Board::Simulated(simulator, wait_states) => simulator.command(executable, *wait_states),
        }
    }

    /// Measures each outermost call of some functions, in a program that talks over its standard streams.
    pub fn observe(
        &self,
        executable: &Path,
        [input, output]: [Stdio; 2],
        entries: &[&str],
        outside: &[&str],
    ) -> Calls {
        let recorder = Recorder::new(executable, entries, outside);
        let mut command = self.command(executable);
        command.stdin(input).stdout(output);
        match self {
            Board::Host => native::record(&mut command, recorder),
            Board::Emulated(guest) => guest.record(command, recorder),
            Board::Simulated(..) => Simulator::record(command, recorder),
        }
    }
}
