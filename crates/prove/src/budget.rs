//! The counts that limit the analysis. Reaching one loses precision and never soundness.

use crate::{MAX_STATE_CELLS, Tier};

/// Only tests cut the budget: neither source nor a flag selects a number.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    halvings: u32,
}

/// The counts for one tier on one module.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub tier: Tier,
    /// Instructions, once each call is replaced by its own instance of the callee.
    pub instance_instructions: u64,
    /// Steps of the walk, after which it makes no more guesses and enters no more calls.
    pub steps: u64,
    /// Symbols and facts held at once. Only the deep tier, which may be dropped whole, has a limit.
    pub cells: u64,
    /// Passes over a loop, or rounds over the entries, in search of an invariant.
    pub rounds: u32,
    /// How many more times a carried range is joined before it is widened.
    pub plain_joins: u8,
    /// The longest loop whose passes are followed one by one.
    pub followed_passes: u32,
    /// Rows that may be derived during the walk, and again for the open obligations.
    pub rows: u64,
    /// For one question: systems solved, cases nested, and facts in a system.
    pub states: u32,
    pub depth: u32,
    pub predicates: usize,
}

impl Budget {
    pub const FULL: Self = Self { halvings: 0 };

    /// Halves the large counts so many times, and the small ones a third as often.
    pub fn cut(halvings: u32) -> Self {
        Self { halvings }
    }

    pub(crate) fn limits(self, tier: Tier, instructions: u64) -> Limits {
        let share = |count: u64| count.unbounded_shr(self.halvings);
        let few = |count: u32| count.unbounded_shr(self.halvings / 3);
        let (rows, states, depth, predicates) = match tier {
            Tier::Coarse => (0, 0, 0, 0),
            Tier::Normal => ((300_000 + 5 * instructions).max(1_000_000), 32, 7, 24),
            Tier::Deep => (4_000_000 + 20 * instructions, 2048, 40, 48),
        };
        let plain_joins = if tier == Tier::Deep { 4 } else { 0 };
        Limits {
            tier,
            plain_joins,
            followed_passes: few([0, 33, 129][tier as usize]),
            instance_instructions: share(40_000 + 2 * instructions),
            steps: share(1_500_000 + 40 * instructions),
            cells: if tier == Tier::Deep { share(MAX_STATE_CELLS) } else { u64::MAX },
            rounds: few(14 + u32::from(plain_joins)),
            rows: share(rows),
            states: few(states),
            depth: few(depth),
            predicates: few(predicates) as usize,
        }
    }
}
