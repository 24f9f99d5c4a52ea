//! Tells the optimiser what kind of processor a target is.

use plimsoll_codegen::{Architecture, Target};
use plimsoll_opt::{Processor, VectorUnit, specialise};

use crate::Compiled;

pub(crate) fn processor(target: Target) -> Processor {
    Processor {
        vectors: vector_unit(target),
        pointer_bytes: target.pointer_bytes(),
        costly_products: target.pointer_bytes() == 4,
        slow_products: [Target::PICORV32, Target::CORTEX_M0PLUS].contains(&target),
        slow_loops: target.architecture() == Architecture::Riscv32,
    }
}

fn vector_unit(target: Target) -> Option<VectorUnit> {
    match target {
        Target::X86_64 => Some(VectorUnit::Sse2),
        Target::X86_64_V3 => Some(VectorUnit::Avx2),
        Target::X86_64_V4 => Some(VectorUnit::Avx512),
        Target::AARCH64 => Some(VectorUnit::Neon),
        #[cfg(feature = "llvm")]
        Target::NATIVE => {
            let widest_first = [Target::X86_64_V4, Target::X86_64_V3, Target::X86_64];
            vector_unit(widest_first.into_iter().find(|&it| crate::engine::native::runs_here(it))?)
        }
        _ => None,
    }
}

impl Compiled {
    /// For each loop: which checks are proved, tested before it, guarded or kept on this target,
    /// and why it stays scalar if it does.
    pub fn remarks(&self, target: Target) -> String {
        let (_, attempts) = specialise(&self.program, processor(target));
        self.remarks.render(&attempts, self.interface())
    }

    /// The checks that run on this target only where a test for many passes fails.
    pub(crate) fn guarded_checks(&self, target: Target) -> Vec<plimsoll_ir::SiteId> {
        self.remarks.guarded(&specialise(&self.program, processor(target)).1)
    }
}
