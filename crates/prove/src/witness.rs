//! The search for inputs that make an open obligation fail.
//!
//! A witness is only ever claimed for a run of the reference evaluator that ended in the fault, so
//! the guesses that lead to it bear on nothing else. The search is seeded and its steps counted.

mod inputs;
mod path;
mod replay;

use plimsoll_ir::{EntryId, Module, SiteId};
use rustc_hash::FxHashMap;

use self::inputs::Inputs;
use self::replay::Session;
use crate::{Facts, Path, Verdict, Witness, WitnessCall};

/// Steps of the evaluator for the whole search, and for one trial.
const STEPS: u64 = 1_500_000;
const TRIAL_STEPS: u64 = 150_000;
const TRIALS: usize = 600;
/// How many calls a trial makes, in turn, where the program has state.
const LENGTHS: [usize; 6] = [1, 2, 1, 8, 40, 300];

struct Search<'m> {
    module: &'m Module,
    steps_left: u64,
    /// Each open site, and its witness once one is found.
    found: FxHashMap<SiteId, Option<Witness>>,
}

/// Turns inconclusive verdicts into failures, where a short search finds calls that show them.
pub fn find_witnesses(module: &Module, facts: &mut Facts) {
    let obligations = facts.functions.values().flat_map(|function| &function.obligations);
    let doubts = obligations.filter_map(|obligation| match &obligation.verdict {
        Verdict::Inconclusive(doubt) => Some((obligation.site, doubt)),
        _ => None,
    });
    let found: FxHashMap<_, _> = doubts.clone().map(|(site, _)| (site, None)).collect();
    let entries: Vec<EntryId> =
        module.interface.entries.keys().filter(|&it| inputs::can_call(module, it)).collect();
    if found.is_empty() || entries.is_empty() {
        return;
    }
    let (mut search, mut inputs) =
        (Search { module, steps_left: STEPS, found }, Inputs::new(module));
    for (_, doubt) in doubts.take(TRIALS) {
        let Some(suspect) = &doubt.suspect else { continue };
        for &entry in
            entries.iter().filter(|&&it| module.interface.entries[it].function == suspect.function)
        {
            let mut call = Some(inputs.suspected_call(entry, &suspect.arguments));
            search.trial(Witness::default(), || call.take());
        }
    }
    let leads_to_doubt = |&entry: &EntryId| {
        let reached = module.callees_first_from([module.interface.entries[entry].function]);
        reached
            .into_iter()
            .flat_map(|id| &facts.functions[id].obligations)
            .any(|it| it.verdict != Verdict::Proved)
    };
    let suspects: Vec<EntryId> = entries.iter().copied().filter(leads_to_doubt).collect();
    let has_state = !module.interface.fields.is_empty()
        || module.interface.entries.values().any(|it| it.is_step());
    for (trial, &last) in suspects.iter().cycle().take(TRIALS).enumerate() {
        if search.steps_left == 0 || search.found.values().all(Option::is_some) {
            break;
        }
        let host = inputs.begin_trial(trial / suspects.len(), trial >= TRIALS / 2);
        let length = LENGTHS[trial / suspects.len() % LENGTHS.len()];
        let mut calls = (0..if has_state { length } else { 1 }).rev();
        search.trial(host, || calls.next().map(|left| inputs.call(last, &entries, left)));
    }
    for obligation in facts.functions.values_mut().flat_map(|function| &mut function.obligations) {
        if let (Verdict::Inconclusive(_), Some(Some(witness))) =
            (&obligation.verdict, search.found.get(&obligation.site))
        {
            obligation.verdict = Verdict::Fails(witness.clone());
        }
    }
}

impl Search<'_> {
    /// Makes calls on a fresh instance until one faults, and gives the site.
    fn run(
        &mut self,
        witness: &mut Witness,
        mut next: impl FnMut() -> Option<WitnessCall>,
    ) -> Option<SiteId> {
        let allowed = self.steps_left.min(TRIAL_STEPS);
        let mut session = Session::new(self.module, witness, allowed)?;
        let site = loop {
            let Some(call) = next() else { break None };
            let ending = session.call(&call);
            witness.calls.push(call);
            if let Err(site) = ending {
                break site;
            }
        };
        witness.calls_natives = session.has_answered();
        self.steps_left -= allowed - session.steps_left();
        site
    }

    fn trial(&mut self, mut witness: Witness, next: impl FnMut() -> Option<WitnessCall>) {
        let site = self.run(&mut witness, next);
        if let Some(site) = site.filter(|site| self.found.get(site) == Some(&None)) {
            let mut simplest = self.simplify(witness, site);
            simplest.path = simplest.retrace(self.module).map(|it| it.1).unwrap_or_default();
            self.found.insert(site, Some(simplest));
        }
    }

    /// Drops the calls and the shared data that the fault does not need.
    fn simplify(&mut self, mut witness: Witness, site: SiteId) -> Witness {
        let edits: [fn(&mut Witness); 4] = [
            |it| drop(it.calls.drain(..it.calls.len() - 1)),
            |it| drop(it.calls.drain(..it.calls.len().saturating_sub(2))),
            |it| it.shared.clear(),
            |it| it.native_result = 0,
        ];
        for edit in edits {
            let mut simpler = witness.clone();
            edit(&mut simpler);
            if simpler != witness {
                let mut calls = std::mem::take(&mut simpler.calls).into_iter();
                if self.run(&mut simpler, || calls.next()) == Some(site) {
                    witness = simpler;
                }
            }
        }
        witness
    }
}

impl Witness {
    /// Runs the calls on the reference evaluator, and gives the site at which the last one ends,
    /// if it takes the stated path.
    pub fn replay(&self, module: &Module) -> Option<SiteId> {
        self.retrace(module).filter(|(_, path)| *path == self.path).map(|(site, _)| site)
    }

    fn retrace(&self, module: &Module) -> Option<(SiteId, Path)> {
        let mut session = Session::new(module, self, TRIAL_STEPS)?;
        let (last, earlier) = self.calls.split_last()?;
        earlier.iter().try_for_each(|call| session.call(call)).ok()?;
        session.evaluator.trail = Some(Vec::new());
        let site = session.call(last).err()??;
        Some((site, path::summarise(module, &session.evaluator.trail?)))
    }
}
