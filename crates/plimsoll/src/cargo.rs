//! For a `build.rs`: compiles a program for cargo's target, links it and writes its bindings.
//!
//! ```no_run
//! let mut build = plimsoll::cargo::Build::new("src/pid.plim");
//! build.limits.stack_bytes = Some(64);
//! build.run();
//! ```
//!
//! The crate then has the module `pid` after `include!(concat!(env!("OUT_DIR"), "/pid.rs"));`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use plimsoll_codegen::Symbols;
pub use plimsoll_machine::OutsideCost;

use crate::bounds::{Breach, Limits, Report};
use crate::{Analysis, BuildError, Compiled, NativeOptions, Options, ReadError, Source, Target};

#[derive(Clone, Debug)]
pub struct Build {
    pub file: PathBuf,
    /// Without one, the target that fits cargo's.
    pub target: Option<Target>,
    pub options: Options,
    pub limits: Limits,
    /// The costs of natives, as `adc::read` or `adc_read`. A limit on a figure needs those that it runs through.
    pub natives: BTreeMap<String, OutsideCost>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cargo has not set {0}, so this is not a build script")]
    NoCargo(&'static str),
    #[error("no Plimsoll target fits `{0}`; set `target`")]
    Target(String),
    #[error("`{0}` does not say which core runs the code; set `target` to limit its cycles")]
    UnknownCore(String),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Refused(#[from] Analysis),
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error("{}", .0.iter().map(Breach::to_string).collect::<Vec<_>>().join("\n"))]
    Limits(Vec<Breach>),
    #[error("cannot write the outputs: {0}")]
    Write(#[from] io::Error),
}

/// The target whose objects link with code for a Rust target, and need no more of the processor.
fn fitting_target(triple: &str) -> Option<Target> {
    let (architecture, rest) = triple.split_once('-')?;
    let is_elf = ["linux", "none", "bsd"].iter().any(|system| rest.contains(system));
    match architecture {
        // Kernel code has no float registers, and the other two have narrow pointers.
        _ if !is_elf || ["softfloat", "x32", "ilp32"].iter().any(|it| rest.ends_with(it)) => None,
        "x86_64" if !rest.contains("none") => Some(Target::X86_64),
        "aarch64" => Some(Target::AARCH64),
        "thumbv7em" if rest.ends_with("hf") => Some(Target::CORTEX_M4F),
        "thumbv7em" => Some(Target::CORTEX_M4),
        "thumbv6m" | "thumbv7m" => Some(Target::CORTEX_M0PLUS),
        "riscv32im" | "riscv32ima" => Some(Target::PICORV32),
        "riscv32imc" | "riscv32imac" => Some(Target::IBEX),
        _ => None,
    }
}

impl Build {
    pub fn new(file: impl Into<PathBuf>) -> Self {
        let (options, limits, natives) = Default::default();
        Self { file: file.into(), target: None, options, limits, natives }
    }

    /// Builds for cargo. On an error, shows it and ends the build script.
    pub fn run(&self) -> Report {
        let variable = |name| env::var(name).map_err(|_| Error::NoCargo(name));
        let run =
            || self.write(variable("OUT_DIR")?.as_ref(), &variable("TARGET")?, &mut io::stdout());
        run().unwrap_or_else(|error| {
            eprintln!("{error}");
            std::process::exit(1)
        })
    }

    /// Writes `NAME.o` and `NAME.rs` for a Rust target, and tells `cargo` what to link and to watch.
    pub fn write(
        &self,
        folder: &Path,
        triple: &str,
        cargo: &mut impl io::Write,
    ) -> Result<Report, Error> {
        let target = self.target.or(fitting_target(triple)).ok_or(Error::Target(triple.into()))?;
        if self.target.is_none() && self.limits.cycles.is_some() {
            return Err(Error::UnknownCore(triple.into()));
        }
        let options = Options { narrow: Options::for_target(target).narrow, ..self.options };
        let compiled = crate::compile(Source::read(&self.file)?, &options)?;
        compiled
            .source_paths()
            .try_for_each(|path| writeln!(cargo, "cargo::rerun-if-changed={}", path.display()))?;
        for line in compiled.analysis.to_string().lines() {
            writeln!(cargo, "cargo::warning={line}")?;
        }
        // The bindings define the natives, and a crate may hold several programs that use one name.
        let symbols = compiled.symbols().and_then(Symbols::with_own_natives);
        let symbols = symbols.map_err(BuildError::from)?;
        let natives = self.costs_by_symbol(&compiled, &symbols)?;
        let profile = self.limits.wants_profiles();
        let options = NativeOptions { natives, profile, ..NativeOptions::new(target) };
        let built = compiled.build_native_as(symbols, &options)?;
        let breaches = self.limits.breaches(&built.report);
        if !breaches.is_empty() {
            return Err(Error::Limits(breaches));
        }
        let name = built.symbols.prefix();
        fs::write(folder.join(format!("{name}.o")), &built.object)?;
        fs::write(
            folder.join(format!("{name}.rs")),
            format!("pub mod r#{name} {{\n{}}}\n", built.rust_bindings()),
        )?;
        writeln!(cargo, "cargo::rustc-link-search=native={}", folder.display())?;
        writeln!(cargo, "cargo::rustc-link-lib=static:-bundle,+verbatim={name}.o")?;
        Ok(built.report)
    }

    fn costs_by_symbol(
        &self,
        compiled: &Compiled,
        symbols: &Symbols,
    ) -> Result<BTreeMap<String, OutsideCost>, BuildError> {
        let mut costs = BTreeMap::new();
        for (name, cost) in &self.natives {
            let natives = compiled.interface().natives.iter();
            let mut named =
                natives.filter(|(id, it)| it.name == *name || symbols.short_native(*id) == name);
            let first = named.next().ok_or_else(|| BuildError::UnknownNative(name.clone()))?;
            for (id, _) in [first].into_iter().chain(named) {
                costs.insert(symbols.native(id).into(), *cost);
            }
        }
        Ok(costs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rust_targets_find_theirs() {
        assert_eq!(fitting_target("x86_64-unknown-linux-gnu"), Some(Target::X86_64));
        assert_eq!(fitting_target("thumbv7em-none-eabihf"), Some(Target::CORTEX_M4F));
        assert_eq!(fitting_target("thumbv7em-none-eabi"), Some(Target::CORTEX_M4));
        assert_eq!(fitting_target("riscv32imc-unknown-none-elf"), Some(Target::IBEX));
        assert_eq!(fitting_target("aarch64-unknown-linux-gnu_ilp32"), None);
        for other in ["x86_64-pc-windows-msvc", "aarch64-apple-darwin", "riscv32i-unknown-none-elf"]
        {
            assert_eq!(fitting_target(other), None);
        }
    }
}
