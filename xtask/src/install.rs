//! Installs the command as a user would, and uses it far from the checkout.

use std::fs;
use std::path::Path;

use crate::shell::{Error, cargo, command, output, root, run};

const UNPUBLISHED: [&str; 4] = ["xtask", "plimsoll-bench", "plimsoll-fuzz", "plimsoll-trace"];
const PROGRAM: &str = "import crc;\nfn main(bytes: &[u8; ..=9]) -> u16 { crc::modbus(bytes) }\n";
/// The check value of CRC-16/MODBUS.
const CHECK: (&str, &str) = ("[49,50,51,52,53,54,55,56,57]", "19255\n");

/// From the packaged crates with LLVM, and from the last commit without it.
pub fn try_installing() -> Result<(), Error> {
    let temporary = tempfile::tempdir().map_err(Error::writing(&std::env::temp_dir()))?;
    let folder = temporary.path();
    let install = |name: &str| {
        let mut install = cargo();
        install.current_dir(folder).args(["install", "--root", name, "--target-dir"]);
        install.arg(root().join("target/install"));
        install
    };
    let patches = unpack_crates(folder)?;
    let packaged = format!("plimsoll-{}", env!("CARGO_PKG_VERSION"));
    run(install("whole").args(["--path", &packaged]).args(patches))?;
    let url = format!("file://{}", root().display());
    run(install("small").args(["--git", &url, "--locked", "--no-default-features", "plimsoll"]))?;

    fs::write(folder.join("sum.plim"), PROGRAM).map_err(Error::writing(folder))?;
    let plimsoll = |name: &str, line: &str| {
        let mut plimsoll = command(folder.join(name).join("bin/plimsoll"));
        plimsoll.current_dir(folder).args(line.split(' '));
        plimsoll
    };
    run(&mut plimsoll("whole", "build sum.plim --target cortex-m4"))?;
    for name in ["whole", "small"] {
        run(&mut plimsoll(name, "check sum.plim"))?;
        run(&mut plimsoll(name, "audit sum.o"))?;
        let found = output(&mut plimsoll(name, &format!("run sum.plim {}", CHECK.0)))?;
        if found != CHECK.1 {
            return Err(Error::WrongOutput { wanted: CHECK.1, found });
        }
    }
    Ok(())
}

/// Gives the arguments that make cargo take the crates from there, as it would from a registry.
fn unpack_crates(folder: &Path) -> Result<Vec<String>, Error> {
    let mut package = cargo();
    package.args(["package", "--workspace", "--no-verify", "--allow-dirty", "--target-dir"]);
    run(package.arg(folder).args(UNPUBLISHED.map(|name| format!("--exclude={name}"))))?;

    let (packages, mut patches) = (folder.join("package"), Vec::new());
    let files =
        packages.read_dir().map_err(|cause| Error::Read { path: packages.clone(), cause })?;
    for file in files.flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        let Some(unpacked) = name.strip_suffix(".crate") else { continue };
        run(command("tar").current_dir(folder).arg("-xf").arg(file.path()))?;
        if let Some((package, _)) = unpacked.rsplit_once('-').filter(|it| it.0 != "plimsoll") {
            let path = folder.join(unpacked);
            patches.push(format!("--config=patch.crates-io.{package}.path={path:?}"));
        }
    }
    Ok(patches)
}
