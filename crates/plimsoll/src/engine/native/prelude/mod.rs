//! What compiled code calls for large copies, and for arithmetic that its processor lacks.
//!
//! It is written in Plimsoll, so it is bounded like all else, and nothing in it can fault. Each
//! part is compiled on first use, which most programs never make.

use std::sync::LazyLock;

use plimsoll_codegen::Prelude;
use plimsoll_ir::Program;

use crate::{Options, Source};

const PARTS: [&str; 3] =
    [include_str!("memory.plim"), include_str!("integer.plim"), include_str!("float.plim")];

/// The most passes of any loop here but a copy's: the remainder of two `f64`.
pub(super) const LONGEST_LOOP: u64 = 2098;

static MEMORY: LazyLock<Program> = LazyLock::new(|| compile(&PARTS[..1]));
static WHOLE: LazyLock<Program> = LazyLock::new(|| compile(&PARTS));

pub(super) fn program(part: Prelude) -> &'static Program {
    match part {
        Prelude::Memory => &MEMORY,
        Prelude::Whole => &WHOLE,
    }
}

fn compile(parts: &[&str]) -> Program {
    let compiled = crate::compile(Source::new("prelude.plim", parts.concat()), &Options::default());
    compiled.unwrap_or_else(|refusal| panic!("the prelude is refused:\n{refusal}")).program.clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its callers have no way to report a fault.
    #[test]
    fn every_check_in_the_prelude_is_proved() {
        let options = Options { deny_faults: true, ..Options::default() };
        let analysis = crate::analyse(Source::new("prelude.plim", PARTS.concat()), &options);
        assert!(analysis.accepted(), "{analysis}");
    }
}
