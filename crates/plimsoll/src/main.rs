//! The `plimsoll` command.

mod cli;

use std::process::ExitCode;

/// A compile makes millions of small allocations, here and in the C++ of LLVM and SLEIGH. The
/// library leaves the choice to its host.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let command = cli::Command::from_arguments(std::env::args_os());
    // Values nest as deeply as programs do, so the whole command gets the compiler's stack.
    plimsoll::with_large_stack(|| command.execute())
        .map_or_else(cli::Failure::report, |()| ExitCode::SUCCESS)
}
