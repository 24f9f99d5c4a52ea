//! Runs programs on every engine, optimised and not, against answers that do not come from the
//! compiler: those written in the files under `cases/`, and those of arithmetic on big integers.

mod engines;
mod files;
mod host;
mod numbers;
mod scale;

use libtest_mimic::{Arguments, Trial};

fn main() -> std::process::ExitCode {
    let trials = [files::trials(), host::trials(), numbers::trials(), scale::trials()];
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect()).exit_code()
}

/// A test that fails by panicking.
fn trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}
