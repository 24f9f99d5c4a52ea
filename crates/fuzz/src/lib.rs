//! Compares Plimsoll's engines on generated programs. A seed fixes a program, its inputs and its
//! targets, so any failure can be had again from its seed.

mod compare;
mod edges;
mod emulator;
mod generate;
mod inputs;
mod objects;
mod shrink;
mod transcript;

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

pub use compare::{Failure, Reach, Verdict, compare};
pub use emulator::Emulator;
pub use generate::Plan;
pub use objects::{Built, run_traced};
pub use shrink::shrink;

/// What a run of seeds came to.
#[derive(Debug, Default)]
pub struct Tally {
    pub agreed: usize,
    pub declined: usize,
    pub failed: usize,
    pub faults: usize,
    pub lines: usize,
    /// How many optimised objects ran, by target.
    pub objects: BTreeMap<&'static str, usize>,
    pub loops: usize,
    /// Those that had to be built again in a plainer shape.
    pub plain_loops: usize,
}

/// A failure with the smallest program found that has it.
#[derive(Debug)]
pub struct Finding {
    pub seed: u64,
    pub source: String,
    pub failure: Failure,
}

impl Tally {
    /// Tries the program of one seed.
    pub fn try_seed(&mut self, seed: u64, reach: Reach) -> Result<(), Failure> {
        let source = Plan::new(seed).generate().source;
        match compare(&source, seed, reach).inspect_err(|_| self.failed += 1)? {
            Verdict::Declined => self.declined += 1,
            Verdict::Agreed { faults, built } => {
                self.agreed += 1;
                self.faults += faults;
                if let Some(built) = built {
                    *self.objects.entry(built.target.name()).or_default() += 1;
                    self.loops += built.loops;
                    self.plain_loops += built.plain_loops;
                }
                self.lines += source.lines().count();
            }
        }
        Ok(())
    }

    pub fn calls(&self) -> usize {
        self.agreed * transcript::CALLS
    }
}

impl Finding {
    pub fn shrink(seed: u64, reach: Reach, mut failure: Failure) -> Self {
        let plan = shrink(Plan::new(seed), |source| match compare(source, seed, reach) {
            Err(again) if again.kind == failure.kind => {
                failure = again;
                true
            }
            _ => false,
        });
        Self { seed, source: plan.generate().source, failure }
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { agreed, declined, failed, faults, lines, objects, loops, plain_loops } = self;
        write!(f, "{agreed} programs agreed, {failed} failed, {declined} were rightly refused; ")?;
        write!(f, "{lines} lines, {} calls, {faults} of them faults; ", self.calls())?;
        write!(f, "{plain_loops} of {loops} loops needed a plainer shape; objects: {objects:?}")
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { seed, source, failure: Failure { kind, detail } } = self;
        write!(f, "seed {seed}: {kind}\n{source}\n{detail}\n")
    }
}
