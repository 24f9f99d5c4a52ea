//! Machine code as a C host runs it: linked by the system's linker and called through a pointer.
//! Plimsoll's object and C's take the same road.

#![allow(unsafe_code)]

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use libloading::Library;
use plimsoll_codegen::Target;

/// No kernel has more arguments, and all are integers or pointers. On x86-64 a function ignores
/// arguments that it does not have.
const MOST_ARGUMENTS: usize = 8;
type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64) -> u32;

pub struct Linked {
    function: Function,
    _library: Library,
}

pub fn clang(configure: impl FnOnce(&mut Command) -> &mut Command) -> Result<()> {
    let status =
        configure(&mut Command::new("clang-22")).status().context("cannot run clang-22")?;
    ensure!(status.success(), "clang-22 failed");
    Ok(())
}

/// Contraction is off, so that C rounds as Plimsoll does and the results can be compared.
pub fn c_arguments(source: &Path, target: Target, object: &Path) -> Vec<OsString> {
    let flags =
        "-std=c99 -Wall -Wextra -Werror -pedantic -O3 -ffp-contract=off -fno-math-errno -fPIC -c";
    let rest = [format!("-march={target}").into(), source.into(), "-o".into(), object.into()];
    flags.split(' ').map(OsString::from).chain(rest).collect()
}

pub fn compile_c(source: &Path, target: Target, defines: &[&str], object: &Path) -> Result<()> {
    clang(|it| it.args(defines).args(c_arguments(source, target, object)))
}

/// Makes a shared library beside the object.
pub fn link(object: &Path) -> Result<PathBuf> {
    let path = object.with_extension("so");
    clang(|it| it.arg("-shared").arg(object).arg("-o").arg(&path))?;
    Ok(path)
}

impl Linked {
    pub fn new(object: &Path, symbol: &str) -> Result<Self> {
        Self::open(&link(object)?, symbol)
    }

    pub fn open(path: &Path, symbol: &str) -> Result<Self> {
        // SAFETY: the library is a kernel of this repository, and the symbol is its function.
        unsafe {
            let library = Library::new(path)?;
            Ok(Self { function: *library.get(symbol.as_bytes())?, _library: library })
        }
    }

    /// Calls the function `times` times, and gives what it last returned.
    ///
    /// # Safety
    /// The arguments are those that the function takes, and its pointers are valid.
    pub unsafe fn call(&self, arguments: &[u64], times: u32) -> u32 {
        let mut all = [0; MOST_ARGUMENTS];
        all[..arguments.len()].copy_from_slice(arguments);
        let [a, b, c, d, e, f, g, h] = all;
        // SAFETY: the caller vouches for the arguments.
        (0..times).fold(0, |_, _| unsafe { (self.function)(a, b, c, d, e, f, g, h) })
    }
}
