//! The passes that depend on the processor, for native code alone.
//!
//! They work on a placed program. None allocates or renumbers, so its layout still holds.

pub(crate) mod overlap;
pub(crate) mod products;
mod rings;
mod unroll;

use std::borrow::Cow;

use plimsoll_ir::Program;

use crate::loops;
use crate::vectorise::{Attempt, VectorUnit, guard_loops};

/// What the passes know of a processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor {
    pub vectors: Option<VectorUnit>,
    pub pointer_bytes: u32,
    /// Overflow in a product takes more than a flag to see.
    pub costly_products: bool,
    /// The high half of a product takes about as long as two divisions.
    pub slow_products: bool,
    /// Counting and branching are much of a short pass, and LLVM unrolls nothing.
    pub slow_loops: bool,
}

impl Processor {
    pub const fn with_vectors(unit: VectorUnit) -> Self {
        Self {
            vectors: Some(unit),
            pointer_bytes: 8,
            costly_products: false,
            slow_products: false,
            slow_loops: false,
        }
    }

    /// One that every pass for small cores applies to, with the evaluator's pointers.
    pub const SMALLEST: Self = Self {
        vectors: None,
        pointer_bytes: 8,
        costly_products: true,
        slow_products: true,
        slow_loops: true,
    };
}

/// The program for a processor, and what became of each loop that has checks.
pub fn specialise(program: &Program, processor: Processor) -> (Cow<'_, Program>, Vec<Attempt>) {
    let (mut result, mut attempts) = (Cow::Borrowed(program), Vec::new());
    let sites = &program.module.interface.sites;
    for (id, original) in &program.module.functions {
        let has_checks = original.instructions().any(|it| original.op(it).site().is_some());
        if !has_checks && !loops::has_loop(original) {
            continue;
        }
        let mut function = program.assuming[id].as_ref().unwrap_or(original).clone();
        let mut shapes = Vec::new();
        if loops::has_loop(&function) {
            shapes = guard_loops(&mut function, processor.vectors, sites, &mut attempts);
        }
        function.drop_assumptions();
        if processor.costly_products {
            products::compare_factors(&mut function, processor.slow_products);
        }
        if processor.vectors.is_some() {
            rings::keep_scalar(&function, &mut shapes);
        }
        if processor.slow_loops {
            unroll::unroll_short_passes(&mut function, &mut shapes);
        }
        overlap::compare_distances(&mut function, program, processor.pointer_bytes, &mut shapes);
        if function != *original || !shapes.is_empty() {
            function.drop_assumptions();
            let result = result.to_mut();
            result.module.functions[id] = function;
            result.shapes.extend(shapes.into_iter().map(|(block, shape)| ((id, block), shape)));
        }
    }
    (result, attempts)
}
