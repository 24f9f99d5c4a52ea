//! What the commands that take a program share: compiling it, and showing its diagnostics.

use std::io::{self, IsTerminal};

use plimsoll::{Analysis, Compiled, Options, Source};

use super::failure::{Failure, say};

pub const NO_ENTRY: &str = "the program has no `main` and no `export fn`";

pub fn show_diagnostics(analysis: &Analysis) {
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    say(&analysis.render(colour));
}

/// Compiles a program and shows its diagnostics. One that would have no code is refused.
pub fn compile(source: Source, options: &Options) -> Result<Compiled, Failure> {
    let compiled = plimsoll::compile(source, options);
    show_diagnostics(compiled.as_ref().map_or_else(|refusal| refusal, |it| &it.analysis));
    let compiled = compiled.map_err(|_| Failure::Refused(String::new()))?;
    match compiled.interface().entries.keys().any(|entry| entry != compiled.program.init) {
        true => Ok(compiled),
        false => Err(Failure::refused(NO_ENTRY)),
    }
}
