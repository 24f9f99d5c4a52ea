//! The system packages that the project needs, by their Debian names.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::shell::{Error, command, output, run};

/// LLVM, and what its static libraries link against.
pub const TO_BUILD: &[&str] =
    &["llvm-22-dev", "g++", "libffi-dev", "libxml2-dev", "libz3-dev", "libzstd-dev", "zlib1g-dev"];

/// The peers and simulators that tests and benchmarks compare with.
pub const TO_TEST: &[&str] = &[
    "chromium",
    "clang-22",
    "cmake",
    "gcc-arm-none-eabi",
    "gcc-riscv64-unknown-elf",
    "liblua5.4-0",
    "libluajit-5.1-2",
    "libnewlib-arm-none-eabi",
    "make",
    "lld-22",
    "lua-check",
    "neovim",
    "picolibc-arm-none-eabi",
    "picolibc-riscv64-unknown-elf",
    "python3-pip",
    "qemu-user",
    "sox",
    "strace",
    "time",
    "verilator",
    "z3",
];

/// Installs the npm packages that check and drive the scripts, and first Node.js if there is none.
pub fn install_script_tools() -> Result<(), Error> {
    // Debian's packages would clash with a Node.js from elsewhere.
    if output(command("npm").arg("--version")).is_err() {
        install(&["nodejs", "npm"])?;
    }
    run(command("npm").args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]))
}

/// On Debian and its kin, installs those of `packages` that are missing. Elsewhere, names them.
pub fn install(packages: &[&str]) -> Result<(), Error> {
    if !Path::new("/etc/debian_version").exists() {
        eprintln!(
            "This is not Debian, so install the equivalents of these packages yourself: {}.\n\
             Put `llvm-config-22` on PATH, or set LLVM_SYS_221_PREFIX to the directory that holds LLVM 22's `bin/llvm-config`.\n\
             The other programs are found on PATH, under Debian's names.",
            packages.join(" ")
        );
        return Ok(());
    }
    let statuses = output(
        command("dpkg-query").args(["--show", "--showformat=${Package} ${db:Status-Status}\n"]),
    )?;
    let missing = missing(packages, &statuses);
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("Installing the missing system packages: {}", missing.join(" "));
    run(apt_get()?.arg("update"))?;
    run(apt_get()?.args(["install", "--yes", "--no-install-recommends"]).args(missing))
}

/// Provides the program that a package is named after. Where installing it would remove another
/// package, it is unpacked under `folder` with what it needs, and runs as `folder/bin/NAME`.
pub fn install_or_unpack(name: &str, folder: &Path) -> Result<(), Error> {
    let launcher = folder.join("bin").join(name);
    if [launcher.as_path(), Path::new(name)]
        .iter()
        .any(|it| output(command(it).arg("--version")).is_ok())
    {
        return Ok(());
    }
    if !Path::new("/etc/debian_version").exists() {
        return install(&[name]);
    }
    run(apt_get()?.arg("update"))?;
    let plan = output(command("apt-get").args([
        "--simulate",
        "--no-install-recommends",
        "install",
        name,
    ]))?;
    if !plan.lines().any(|line| line.starts_with("Remv ")) {
        return install(&[name]);
    }

    let (archives, files) = (folder.join("archives"), folder.join("files"));
    [&archives, &folder.join("bin")]
        .into_iter()
        .try_for_each(fs::create_dir_all)
        .map_err(Error::writing(folder))?;
    let needed = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
    run(command("apt-get").current_dir(&archives).arg("download").args(needed))?;
    for archive in fs::read_dir(&archives).map_err(Error::writing(folder))?.flatten() {
        run(command("dpkg-deb").arg("--extract").arg(archive.path()).arg(&files))?;
    }
    let libraries = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let script = format!(
        "#!/bin/sh\nfiles=$(dirname \"$0\")/../files\n\
         LD_LIBRARY_PATH=$files/usr/{libraries}:$files/{libraries} exec \"$files/usr/bin/{name}\" \"$@\"\n"
    );
    fs::remove_dir_all(archives)
        .and_then(|()| fs::write(&launcher, script))
        .and_then(|()| fs::set_permissions(&launcher, fs::Permissions::from_mode(0o755)))
        .map_err(Error::writing(folder))
}

/// `statuses` has a package and its status on each line.
fn missing<'a>(packages: &[&'a str], statuses: &str) -> Vec<&'a str> {
    let installed: Vec<_> =
        statuses.lines().filter_map(|line| line.strip_suffix(" installed")).collect();
    packages.iter().copied().filter(|package| !installed.contains(package)).collect()
}

fn apt_get() -> Result<Command, Error> {
    let is_root = output(command("id").arg("-u"))?.trim() == "0";
    let mut apt_get = command(if is_root { "env" } else { "sudo" });
    apt_get.args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]);
    Ok(apt_get)
}

#[test]
fn a_package_that_was_removed_or_never_seen_is_missing() {
    let statuses = "g++ installed\nlld-22 config-files\nclang-22 half-installed\nllvm-22-dev-extra installed\n";
    let wanted = ["g++", "lld-22", "clang-22", "llvm-22-dev"];
    assert_eq!(missing(&wanted, statuses), ["lld-22", "clang-22", "llvm-22-dev"]);
}
