//! Sets up QEMU's board models and Rust's `core` for the Cortex-M4, and runs the example firmware.

use std::env;
use std::path::PathBuf;

use crate::packages;
use crate::shell::{Error, cargo, command, root, run};

const RUST_TARGET: &str = "thumbv7em-none-eabihf";
const EMULATOR: &str = "qemu-system-arm";

pub fn install() -> Result<(), Error> {
    packages::install_or_unpack(EMULATOR, &tools())?;
    run(command("rustup").args(["target", "add", RUST_TARGET]))
}

/// The tests look for programs in this folder's `bin` first.
fn tools() -> PathBuf {
    root().join("target/tools")
}

/// Boots the oven, and then the image that measures the VM's flash and RAM.
pub fn run_firmware() -> Result<(), Error> {
    packages::install(packages::TO_BUILD)?;
    install()?;
    run(cargo().args(["build", "--release"]))?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let folders = [root().join("target/release"), tools().join("bin")];
    let path = env::join_paths(folders.into_iter().chain(env::split_paths(&inherited)));
    let path = path.unwrap_or(inherited);
    ["firmware", "footprint"].into_iter().try_for_each(|image| {
        run(cargo().current_dir(root().join("examples/firmware")).env("PATH", &path).args([
            "run",
            "--release",
            "--target-dir",
            "../../target/firmware",
            "--bin",
            image,
        ]))
    })
}
