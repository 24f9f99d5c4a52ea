//! Measures what each instruction takes on this processor, for [`crate::Module::bounds_with`].
//!
//! It needs only a clock and about 5 KiB of stack, so firmware can run it on a cycle counter.
//! Each instruction runs alone, in a loop, on several sets of operands, and the slowest set counts.
//! Caches are warm and branches predicted, so a figure that rests on these is an estimate.

mod probe;

use self::probe::{Probe, TRIALS};
use crate::bytecode::{Action, Decoded, Kind, Opcode};

/// A copy or a fill is measured at this size, and a call with this many arguments.
const BYTES: u64 = 512;
const ARGUMENTS: u64 = 8;

/// Times, in thousandths of a tick of the clock that they were measured with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Costs {
    /// By [`Opcode::number`].
    pub each: [u32; Opcode::COUNT],
    /// What a call takes for each argument.
    pub per_argument: u32,
    /// What a copy or a fill takes for each eight bytes.
    pub per_word: u32,
}

impl Costs {
    /// `clock` gives the time in any unit. Each probe runs `rounds` times, and its best time counts.
    pub fn measure(rounds: u32, clock: &mut dyn FnMut() -> u64) -> Self {
        let mut time = |action, size| {
            let trials = (0..TRIALS)
                .filter_map(|trial| Probe::new(action, trial, size)?.time(rounds, clock));
            trials.max().expect("some operands suit each instruction")
        };
        let mut costs = Self { each: [0; _], per_argument: 0, per_word: 0 };
        for (opcode, cost) in Opcode::all().zip(&mut costs.each) {
            let action = opcode.action();
            *cost = time(action, 0);
            let (slope, size, units) = match action {
                Action::Call() | Action::CallNative() => {
                    (&mut costs.per_argument, ARGUMENTS, ARGUMENTS)
                }
                Action::Copy() | Action::Fill() => (&mut costs.per_word, BYTES, BYTES / 8),
                _ => continue,
            };
            *slope = time(action, size).saturating_sub(*cost).div_ceil(units as u32).max(*slope);
        }
        costs
    }

    /// The time of one instruction, leaving out the callee or native that it runs.
    pub fn of(&self, instruction: &Decoded) -> u64 {
        let count = |kind| instruction.operand(kind).unwrap_or(0);
        u64::from(self.each[usize::from(instruction.opcode.number())])
            + u64::from(self.per_argument) * count(Kind::Arguments)
            + u64::from(self.per_word) * count(Kind::Bytes).div_ceil(8)
    }
}
