//! Times `build`, bounds included, beside Clang on the same programs in C.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use plimsoll_codegen::Target;

use super::commands::measure;
use crate::geometric_mean;
use crate::kernels::{KERNELS, UNSEEN};
use crate::linked::c_arguments;

pub fn print(binary: &Path, target: Target, folder: &Path) -> Result<()> {
    println!("\nMilliseconds of processor time for `{target}`:\n");
    println!("| Program | Clang | `build` | Ratio |\n|---|---:|---:|---:|");
    let ratio = |source: &Path| -> Result<f64> {
        let arguments = c_arguments(&source.with_extension("c"), target, &folder.join("c.o"));
        let (theirs, _) = measure(Command::new("clang-22").args(arguments))?;
        let mut build = Command::new(binary);
        build.arg("build").arg(source).args(["--target", &target.to_string(), "-o"]).arg(folder);
        let (ours, _) = measure(&mut build)?;
        let name = source.file_stem().unwrap_or_default().display();
        println!("| {name} | {:.0} | {:.0} | {:.2} |", theirs * 1e3, ours * 1e3, ours / theirs);
        Ok(ours / theirs)
    };
    let kernels = KERNELS.iter().chain(UNSEEN).map(|kernel| ratio(&kernel.path("plim")));
    let ratios: Vec<f64> = kernels.collect::<Result<_>>()?;
    ratio(&crate::checks::source("kernels.plim"))?;
    if let Some((mean, count)) = geometric_mean(ratios.into_iter()) {
        println!("\nThe geometric mean of the first {count} is {mean:.2}.");
    }
    Ok(())
}
