//! Invariants of private data: what a field may hold whenever the program is not running.
//!
//! A walk assumes the invariants wherever the host may have had control, and *publishes* what has
//! been written wherever it may get control again: at each return, yield and possible fault. If
//! they cover all that is published, then by induction on calls they always hold.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{FieldId, Module};

use crate::budget::Limits;
use crate::domain::{Lane, Lanes, Pattern, Range};
use crate::findings::Findings;
use crate::plan::Plan;
use crate::relations::Relations;
use crate::state::{Failures, Object};
use crate::walk::{Earlier, Outcome, walk};

/// What one walk has published of each field.
pub type Published = SecondaryMap<FieldId, Lanes>;

pub struct Invariants {
    pub fields: SecondaryMap<FieldId, Lanes>,
    pub relations: Relations,
    /// The search for them widened some range, perhaps past what is ever written.
    pub were_widened: bool,
}

impl Invariants {
    /// The fields' first values, and whatever was published.
    fn new(module: &Module, published: &Published, relations: Relations) -> Self {
        let mut fields: SecondaryMap<FieldId, Lanes> = SecondaryMap::new();
        for (id, field) in &module.interface.fields {
            fields[id] = Lanes::whole(match (module.interface.host_writes(field), field.initial) {
                (true, _) => Pattern::Unknown,
                (_, Some(constant)) => Pattern::Table(constant, Range::constant(0)),
                (_, None) => Pattern::Repeated(0),
            });
            fields[id].add_all(&published[id]);
        }
        Self { fields, relations, were_widened: false }
    }

    /// Weakens them to cover what a walk has published. Says whether that walk relied on too much.
    fn cover(
        &mut self,
        outcome: &Outcome<'_>,
        failures: &mut SecondaryMap<FieldId, Failures>,
        give_up: bool,
    ) -> bool {
        let mut positions = 0..;
        self.relations
            .all
            .retain(|_| positions.next().is_some_and(|at| !outcome.broken.contains(&at)));
        let mut relied = !outcome.broken.is_empty();
        for (id, lanes) in self.fields.iter_mut() {
            let (object, published) = (Object(id.as_u32()), outcome.published[id].iter());
            let new: Vec<Lane> = published.filter(|lane| !lanes.covers(lane)).copied().collect();
            if !new.is_empty() {
                if give_up {
                    failures[id] = Failures::ENDLESS;
                }
                outcome.state.widen_lanes(object, lanes, &new, &mut failures[id]);
                self.were_widened |= failures[id].growths > 1;
                relied |= outcome.state.memory.was_consulted(object);
            }
        }
        relied
    }
}

/// Walks the module until the invariants of its private data hold, and gives what that walk found.
pub fn settle(
    plan: &Plan<'_>,
    limits: Limits,
    earlier: Option<Earlier<'_>>,
    relations: Relations,
) -> (Findings, Invariants) {
    let mut guess = Invariants::new(plan.module, &Published::new(), relations);
    let (mut failures, mut round, mut steps) = (SecondaryMap::new(), 0, 0);
    loop {
        let outcome = walk(plan, limits, &guess, earlier, |_| true);
        (round, steps) = (round + 1, steps + outcome.state.steps + outcome.state.rows);
        if !guess.cover(&outcome, &mut failures, round >= limits.rounds || steps >= limits.steps) {
            // What was published under true invariants is itself a true invariant.
            let mut exact = Invariants::new(plan.module, &outcome.published, guess.relations);
            exact.were_widened = guess.were_widened;
            let last = if exact.were_widened {
                walk(plan, limits, &exact, earlier, |_| true)
            } else {
                outcome
            };
            return (last.findings, exact);
        }
        if round >= limits.rounds + 2 || steps >= 2 * limits.steps {
            guess.fields.values_mut().for_each(|lanes| *lanes = Lanes::whole(Pattern::Unknown));
            guess.relations.all.clear();
        }
    }
}
