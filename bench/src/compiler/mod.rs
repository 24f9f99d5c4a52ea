//! Times the compiler itself, and what its prover is worth.

mod clang;
mod commands;
mod inputs;
mod proofs;
mod scripts;
mod streams;

use std::path::Path;

use anyhow::Result;
use plimsoll_codegen::Target;

/// `is_named` picks the parts, and the inputs of the commands. `binary` is the `plimsoll` command.
pub fn report(
    is_named: impl Fn(&str) -> bool,
    binary: &Path,
    target: Target,
    rounds: u32,
    folder: &Path,
) -> Result<()> {
    // First, as a child's peak memory starts from this process's own.
    let inputs = inputs::INPUTS.iter().filter(|input| is_named(input.name) || is_named("commands"));
    commands::print(inputs.collect(), binary, folder)?;
    if is_named("streams") {
        streams::print(binary, folder)?;
    }
    if is_named("clang") {
        clang::print(binary, target, folder)?;
    }
    if is_named("scripts") {
        plimsoll::with_large_stack(|| scripts::print(rounds))?;
    }
    if is_named("proofs") {
        proofs::print(target, rounds, folder)?;
    }
    Ok(())
}
