//! Runs the tiers in turn, each only while something that it may settle is open.
//!
//! A tier only ever adds to what the earlier ones found, and those never look at `Site::deep`. So
//! `checked` cannot turn an accepted program into a refused one.

use cranelift_entity::EntitySet;
use plimsoll_ir::{BinaryOp, Block, FuncId, Function, Module, Op, Overflow, Terminator, Value};
use rustc_hash::FxHashMap;

use crate::data::{Invariants, Relation, settle};
use crate::findings::{Findings, FunctionFindings};
use crate::plan::{Plan, constant_ranges};
use crate::walk::walk;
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
    let (findings, invariants) = settle(&plan, limits, None, Vec::new());
    let mut prover = Prover { plan, budget, invariants, findings, tiers: FxHashMap::default() };
    prover.refine(Tier::Normal);
    let coarse = prover.refine_data();
    prover.refine(Tier::Deep);
    let relied_on: Vec<_> = coarse.iter().chain([&prover.invariants]).collect();
    let mut facts = Facts { invariants: rules::export(module, &relied_on), ..Facts::default() };
    for &id in &prover.plan.callers_first {
        facts.functions[id] = prover.facts(id);
    }
    facts
}

impl Prover<'_> {
    /// Whether the function has an open obligation, or a loop's bound, that the tier may improve.
    fn has_work(&self, id: FuncId, tier: Tier) -> bool {
        let (module, findings) = (self.plan.module, &self.findings[id]);
        let function = &module.functions[id];
        if tier == Tier::Deep {
            let mut sites = findings.open.keys().filter_map(|&value| function.op(value).site());
            return sites.any(|site| module.interface.sites[site].deep);
        }
        let is_loose = |(&header, &passes): (&Block, &u64)| {
            let end = function.blocks[header].terminator.own_operand().map(|end| function.op(end));
            passes > MAX_INFERRED_PASSES
                || matches!(end, Some(Op::Binary { .. } | Op::Select { .. }))
        };
        !findings.open.is_empty() || findings.passes.iter().any(is_loose)
    }

    /// Walks again from the roots that lead to work for this tier.
    fn refine(&mut self, tier: Tier) {
        let (module, order) = (self.plan.module, &self.plan.callers_first);
        let mut wanted = EntitySet::new();
        for &id in order.iter().rev() {
            let has_work = self.plan.cfg(id).is_some() && self.has_work(id, tier);
            if has_work || module.functions[id].callees().any(|callee| wanted.contains(callee)) {
                wanted.insert(id);
            }
        }
        if wanted.is_empty() {
            return;
        }
        let limits = self.budget.limits(tier, self.plan.instructions);
        let later = walk(&self.plan, limits, &self.invariants, Some(&self.findings), |id| {
            wanted.contains(id)
        });
        // Every caller of a wanted function is wanted, so the walk has seen all its contexts.
        self.take_in(tier, &later.findings, wanted.iter());
    }

    /// Where private data may be to blame for an open obligation, seeks its invariants again with linear facts.
    /// Gives those that it has then replaced.
    fn refine_data(&mut self) -> Option<Invariants> {
        let mut open: Vec<_> =
            self.findings.values().flat_map(|findings| findings.open.values()).collect();
        open.retain(|unproved| !matches!(unproved.loss, Loss::HostValue | Loss::StateSpace));
        let relations = Relation::candidates(
            self.plan.module,
            open.iter().map(|unproved| &unproved.places[..]),
        );
        let is_promising =
            !relations.is_empty() || (!open.is_empty() && self.invariants.were_widened);
        (is_promising && self.plan.instructions <= LARGEST_REFINED_MODULE).then(|| {
            let limits = self.budget.limits(Tier::Normal, self.plan.instructions);
            let (later, refined) = settle(&self.plan, limits, Some(&self.findings), relations);
            self.take_in(Tier::Normal, &later, self.plan.callers_first.clone().into_iter());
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
                let site = module.functions[id].op(*value).site();
                let is_deep = site.is_some_and(|site| module.interface.sites[site].deep);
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
