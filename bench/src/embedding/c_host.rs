//! `host.c` and the VM's static library, linked as a shared library and loaded.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::path::Path;

use anyhow::{Result, ensure};

use super::best_time;
use crate::linked::{Linked, clang};

/// As in `host.c`.
#[derive(Clone, Copy, Debug)]
pub enum Job {
    Prepare,
    Load,
    Find,
    Start,
    Call,
    Lend,
    Share,
    Swap,
}

pub struct CHost {
    run: Linked,
    /// The library keeps a pointer to it.
    file: Vec<u8>,
}

impl CHost {
    pub fn new(library: &Path, folder: &Path) -> Result<Self> {
        let (source, shared) = (folder.join("host.c"), folder.join("host.so"));
        std::fs::write(&source, include_str!("host.c"))?;
        std::fs::write(
            folder.join("plimsoll_vm.h"),
            include_str!("../../../crates/capi/include/plimsoll_vm.h"),
        )?;
        let flags = "-std=c99 -Wall -Wextra -Werror -pedantic -O2 -fPIC -shared -Wl,-Bsymbolic";
        clang(|it| {
            it.args(flags.split(' ')).args([&source, library]).args(["-lm", "-o"]).arg(&shared)
        })?;
        Ok(Self { run: Linked::open(&shared, "run")?, file: Vec::new() })
    }

    /// Makes this the program that later jobs run.
    pub fn prepare(&mut self, file: &[u8]) -> Result<()> {
        self.file = file.into();
        self.run(Job::Prepare, 0, "", (self.file.as_ptr(), file.len()))
    }

    /// `name` is an entry's or a field's. A job that needs no values may still need their number.
    pub fn time(&self, job: Job, name: &str, values: &[i32]) -> Result<f64> {
        let values = (values.as_ptr().cast(), values.len());
        self.run(job, 0, name, values)?;
        best_time(|times| self.run(job, times, name, values))
    }

    fn run(&self, job: Job, times: u32, name: &str, values: (*const u8, usize)) -> Result<()> {
        let name = CString::new(name)?;
        let pointers = [name.as_ptr().expose_provenance(), values.0.expose_provenance(), values.1];
        let [name_at, values_at, count] = pointers.map(|it| it as u64);
        // SAFETY: these are the arguments of `run`, which only reads the name and the values.
        let failed =
            unsafe { self.run.call(&[job as u64, times.into(), name_at, values_at, count], 1) };
        ensure!(failed == 0, "the C host failed at {job:?} {name:?}");
        Ok(())
    }
}
