//! Builds Rust firmware for QEMU's `mps2-an386`, a Cortex-M4 with an FPU, and boots it.
//!
//! `cargo xtask setup` installs the emulator and Rust's `core` for the board.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Calls, Guest, Recorder, Snapshot, run, stdout_of};

pub const RUST_TARGET: &str = "thumbv7em-none-eabihf";
const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// Firmware that has not exited after this many seconds is stopped.
const PATIENCE: &str = "120";

/// The emulator, ready to boot `firmware`, which prints and exits by semihosting.
pub fn emulator(firmware: &Path) -> Command {
    let unpacked = Path::new(REPOSITORY).join("target/tools/bin/qemu-system-arm");
    let mut command = Command::new("timeout");
    command
        .arg(PATIENCE)
        .arg(if unpacked.exists() { &unpacked } else { Path::new("qemu-system-arm") })
        .args(["-M", "mps2-an386", "-display", "none", "-serial", "none", "-monitor", "none"])
        .args(["-semihosting-config", "enable=on,target=native", "-kernel"])
        .arg(firmware);
    command
}

/// What the firmware prints. It must exit with success.
pub fn boot(firmware: &Path) -> String {
    stdout_of(&mut emulator(firmware))
}

fn stepping(firmware: &Path) -> Command {
    let mut command = emulator(firmware);
    command.args(["-singlestep", "-d", "cpu,nochain"]).stdout(Stdio::null());
    command
}

/// Shows the state before each instruction, those of handlers included.
pub fn trace(firmware: &Path, visit: impl FnMut(Snapshot)) {
    Guest::named("cortex-m4f").trace_command(stepping(firmware), visit);
}

/// Measures each outermost call of some functions.
pub fn observe(firmware: &Path, entries: &[&str]) -> Calls {
    Guest::named("cortex-m4f").record(stepping(firmware), Recorder::new(firmware, entries, &[]))
}

/// Builds `examples/firmware` with this `plimsoll` program, and gives the folder of its two images,
/// `firmware` and `footprint`.
pub fn example(plimsoll: &Path) -> PathBuf {
    let folder = Path::new(REPOSITORY).join("target/firmware");
    run(Command::new(env!("CARGO"))
        .current_dir(Path::new(REPOSITORY).join("examples/firmware"))
        .env("PLIMSOLL", plimsoll)
        .args(["build", "--release", "--locked", "--target-dir"])
        .arg(&folder));
    folder.join(RUST_TARGET).join("release")
}
