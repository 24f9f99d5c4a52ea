//! Runs the tiers in turn, each only while something that it may settle is open.
//!
//! A tier only ever adds to what the earlier ones found, and those never look at `Site::deep`. So
//! `checked` cannot turn an accepted program into a refused one.

use cranelift_entity::EntitySet;
use plimsoll_ir::{BinaryOp, Block, FuncId, Function, Module, Op, Overflow, Terminator, Value};
use rustc_hash::FxHashMap;

use crate::data::{Invariants, settle};
use crate::findings::{Findings, FunctionFindings};
use crate::plan::{Plan, constant_ranges};
use crate::relations::Relations;
use crate::slice::Slice;
use crate::state::Linear;
use crate::walk::{Earlier, walk};
use crate::{
    Budget, Facts, FunctionFacts, LoopFact, Loss, MAX_INFERRED_PASSES, Obligation, Tier, Unbounded,
    Verdict, explain, rules,
};

/// Only in a module up to this size are the invariants of data sought a second time.
const LARGEST_REFINED_MODULE: u64 = 10_000;

struct Prover<'m> {
    plan: Plan<'m>,
    budget: Budget,
    invariants: Invariants,
    findings: Findings,
    /// The last tier that tried each obligation that the coarse one left open.
    tiers: FxHashMap<(FuncId, Value), Tier>,
}

/// As [`crate::prove`], with less to spend.
pub fn prove_within(module: &Module, budget: Budget) -> Facts {
    let plan = Plan::new(module, budget);
    let limits = budget.limits(Tier::Coarse, plan.instructions);
    let (findings, invariants) = settle(&plan, limits, None, Relations::default());
    let mut prover = Prover { plan, budget, invariants, findings, tiers: FxHashMap::default() };
    let compared = prover.refine(Tier::Normal);
    let coarse = prover.refine_data(&compared);
    prover.refine(Tier::Deep);
    let relied_on: Vec<_> = coarse.iter().chain([&prover.invariants]).collect();
    let mut facts =
        Facts { invariants: rules::export(&prover.plan, &relied_on), ..Facts::default() };
    for &id in &prover.plan.callers_first {
        facts.functions[id] = prover.facts(id);
    }
    facts
}

impl Prover<'_> {
    /// The indices of the function's loops whose bounds linear facts may improve.
    fn loose_loops(&self, id: FuncId) -> impl Iterator<Item = Value> {
        let function = &self.plan.module.functions[id];
        self.findings[id].passes.iter().filter_map(|(&header, &passes)| {
            let header = &function.blocks[header];
            let end = header.terminator.own_operand()?;
            let is_computed = matches!(function.op(end), Op::Binary { .. } | Op::Select { .. });
            (passes > MAX_INFERRED_PASSES || is_computed).then(|| header.parameters[0])
        })
    }

    /// Whether the function has an open obligation, or a loop's bound, that the tier may improve.
    fn has_work(&self, id: FuncId, tier: Tier) -> bool {
        let mut open = self.findings[id].open.keys();
        match tier {
            Tier::Deep => open.any(|&value| is_deep(self.plan.module, id, value)),
            _ => open.len() > 0 || self.loose_loops(id).next().is_some(),
        }
    }

    /// What bears on the open obligations and the loose loops.
    fn slice(&self) -> Slice {
        let seeds = self.plan.callers_first.iter().flat_map(|&id| {
            let open = self.findings[id].open.keys().copied();
            open.chain(self.loose_loops(id)).map(move |value| (id, value))
        });
        Slice::new(&self.plan, seeds)
    }

    /// Walks the slice again, from the roots that lead to work for this tier. Gives the comparisons
    /// among private numbers that it meets.
    fn refine(&mut self, tier: Tier) -> Vec<Linear> {
        let (module, order) = (self.plan.module, &self.plan.callers_first);
        let mut wanted = EntitySet::new();
        for &id in order.iter().rev() {
            let has_work = self.plan.cfg(id).is_some() && self.has_work(id, tier);
            if has_work || module.functions[id].callees().any(|callee| wanted.contains(callee)) {
                wanted.insert(id);
            }
        }
        if wanted.is_empty() {
            return Vec::new();
        }
        let limits = self.budget.limits(tier, self.plan.instructions);
        let earlier = Earlier { findings: &self.findings, slice: &self.slice() };
        let later =
            walk(&self.plan, limits, &self.invariants, Some(earlier), |id| wanted.contains(id));
        let cells = later.state.most_cells;
        if tier == Tier::Deep {
            wanted.iter().for_each(|id| self.note_deep_cells(id, cells, cells > limits.cells));
        }
        if cells <= limits.cells {
            // Every caller of a wanted function is wanted, so the walk has seen all its contexts.
            self.take_in(tier, &later.findings, wanted.iter());
        }
        later.compared
    }

    fn note_deep_cells(&mut self, id: FuncId, cells: u64, are_too_many: bool) {
        let FunctionFindings { open, counts, .. } = &mut self.findings[id];
        for (&value, unproved) in open.iter_mut().filter(|it| is_deep(self.plan.module, id, *it.0))
        {
            counts.entry(value).or_default().deep_cells = cells;
            if are_too_many {
                unproved.loss = Loss::Budget;
                self.tiers.insert((id, value), Tier::Deep);
            }
        }
    }

    /// Where private data may be to blame for an open obligation, seeks its invariants again with
    /// linear facts. Gives those that it has then replaced.
    fn refine_data(&mut self, compared: &[Linear]) -> Option<Invariants> {
        let module = self.plan.module;
        if self.plan.instructions > LARGEST_REFINED_MODULE || module.interface.fields.is_empty() {
            return None;
        }
        let mut clues = Vec::new();
        for findings in self.findings.values() {
            let mut open: Vec<_> = findings.open.iter().collect();
            open.retain(|it| !matches!(it.1.loss, Loss::HostValue | Loss::StateSpace));
            open.sort_unstable_by_key(|it| it.0);
            clues.extend(open.into_iter().flat_map(|it| &it.1.clues));
        }
        let relations = Relations::guess(module, &clues, compared);
        let is_promising =
            !relations.all.is_empty() || (!clues.is_empty() && self.invariants.were_widened);
        is_promising.then(|| {
            let limits = self.budget.limits(Tier::Normal, self.plan.instructions);
            let slice = self.slice();
            let earlier = Earlier { findings: &self.findings, slice: &slice };
            let (later, refined) = settle(&self.plan, limits, Some(earlier), relations);
            let seen = self.plan.callers_first.clone().into_iter().filter(|&id| slice.reaches(id));
            self.take_in(Tier::Normal, &later, seen);
            std::mem::replace(&mut self.invariants, refined)
        })
    }

    /// Takes in what a later walk has found of functions whose every context it has seen.
    fn take_in(&mut self, tier: Tier, later: &Findings, functions: impl Iterator<Item = FuncId>) {
        let module = self.plan.module;
        for id in functions.filter(|&id| self.plan.cfg(id).is_some()) {
            let (findings, later) = (&mut self.findings[id], &later[id]);
            findings.refine(later);
            let counts = &mut findings.counts;
            findings.open.retain(|value, unproved| {
                let is_deep = is_deep(module, id, *value);
                self.tiers.insert((id, *value), if is_deep { tier } else { Tier::Normal });
                counts
                    .entry(*value)
                    .or_default()
                    .add(later.counts.get(value).copied().unwrap_or_default());
                later.open.get(value).inspect(|&later| unproved.clone_from(later)).is_some()
            });
        }
    }

    fn facts(&self, id: FuncId) -> FunctionFacts {
        let (module, findings) = (self.plan.module, &self.findings[id]);
        let function = &module.functions[id];
        let obligations = function.instructions().filter_map(|instruction| {
            let site = function.op(instruction).site();
            let site = site.filter(|&site| !module.interface.sites[site].guards_host)?;
            let verdict = findings.open.get(&instruction).map_or(Verdict::Proved, |unproved| {
                let site = &module.interface.sites[site];
                Verdict::Inconclusive(explain::doubt(function, instruction, site, unproved))
            });
            let tier = self.tiers.get(&(id, instruction)).copied().unwrap_or_default();
            let counts = findings.counts.get(&instruction).copied().unwrap_or_default();
            Some(Obligation { instruction, site, verdict, tier, counts })
        });
        let ranges = findings.ranges.iter().filter_map(|(value, range)| {
            let ((lo, hi), ty) = ((*range)?, function.ty(value));
            (lo > ty.least() || hi < ty.greatest()).then_some((value, lo, hi))
        });
        let never_wraps = function.instructions().filter(|&it| is_exact(function, findings, it));
        FunctionFacts {
            obligations: obligations.collect(),
            loops: self.loops(id),
            never_wraps: never_wraps.collect(),
            ranges: ranges.collect(),
            state_cells: self.plan.state_cells(id),
            skipped: self.plan.cfg(id).is_none(),
        }
    }

    fn loops(&self, id: FuncId) -> Vec<LoopFact> {
        let function = &self.plan.module.functions[id];
        let constant = constant_ranges(function);
        let passes = |header: Block, stated: Option<u64>| {
            let written = stated.into_iter().chain(constant[header]).min();
            if self.plan.cfg(id).is_none() {
                return written.ok_or(Unbounded::StateSpace);
            }
            let found = self.findings[id].passes.get(&header).copied().unwrap_or(0);
            let is_allowed = found <= MAX_INFERRED_PASSES.max(self.plan.longest_sequence);
            if written.is_some() || is_allowed { Ok(found) } else { Err(Unbounded::TooMany(found)) }
        };
        let loops = function.blocks.iter().filter_map(|(header, block)| match block.terminator {
            Terminator::Loop { max_passes, location, .. } => {
                Some(LoopFact { header, location, passes: passes(header, max_passes) })
            }
            _ => None,
        });
        loops.collect()
    }
}

fn is_deep(module: &Module, id: FuncId, obligation: Value) -> bool {
    module.functions[id].op(obligation).site().is_some_and(|site| module.interface.sites[site].deep)
}

/// Whether an instruction that could wrap has been reached, and never does.
fn is_exact(function: &Function, findings: &FunctionFindings, value: Value) -> bool {
    use BinaryOp::{Add, Div, Mul, Rem, Sub};
    let could_wrap = match *function.op(value) {
        Op::Binary { op: Add | Sub | Mul | Div | Rem, overflow: Overflow::Wrap, .. } => true,
        Op::Cast { a, fits: false } => function.ty(a).is_integer(),
        _ => false,
    };
    could_wrap && findings.ranges[value].is_some() && !findings.may_wrap.contains(value)
}
