//! What became of the checks in each loop of the source, for people to read.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_ir::{Cfg, Interface, Location, Module, SiteId, Terminator};
use plimsoll_prove::{Facts, Verdict};

use crate::{Attempt, Obstacle};

/// By file, line and column of the loop.
#[derive(Clone, Debug, Default)]
pub struct Remarks(BTreeMap<(u32, u32, u32), Remark>);

/// A loop can have several copies, and a check then appears wherever any of them puts it.
#[derive(Clone, Debug, Default)]
struct Remark {
    proved: BTreeSet<SiteId>,
    tested_before: BTreeSet<SiteId>,
    guarded: BTreeSet<SiteId>,
    kept: BTreeSet<SiteId>,
    block: Option<u64>,
    obstacle: Option<Obstacle>,
    /// The loop, and the most passes of any copy.
    bound: Option<(Location, u64)>,
}

impl Remarks {
    fn at(&mut self, the_loop: Location) -> &mut Remark {
        self.0.entry((the_loop.file, the_loop.line, the_loop.column)).or_default()
    }

    pub(crate) fn note_proofs(&mut self, module: &Module, facts: &Facts) {
        for (id, function) in module.functions.iter().filter(|it| crate::loops::has_loop(it.1)) {
            let proved =
                facts.functions[id].obligations.iter().filter(|it| it.verdict == Verdict::Proved);
            let (proved, cfg): (BTreeSet<_>, _) =
                (proved.map(|it| it.instruction).collect(), Cfg::new(function));
            for (block, data) in &function.blocks {
                let header = cfg.innermost_loop(block).map(|it| &function.blocks[it].terminator);
                if let Some(&Terminator::Loop { location, max_passes, .. }) = header {
                    let bound = &mut self.at(location).bound;
                    *bound = max_passes.map(|passes| (location, passes)).max(*bound);
                    let own = data.body.iter().filter(|it| proved.contains(it));
                    self.at(location).proved.extend(own.filter_map(|&it| function.op(it).site()));
                }
            }
        }
    }

    pub(crate) fn note_tests(&mut self, moved: Vec<(Location, SiteId)>) {
        moved
            .into_iter()
            .for_each(|(the_loop, site)| _ = self.at(the_loop).tested_before.insert(site));
    }

    /// Each loop of the source, with its most passes.
    pub fn loop_bounds(&self) -> impl Iterator<Item = (Location, u64)> {
        self.0.values().filter_map(|remark| remark.bound)
    }

    /// The checks that are tested before their loop or guarded, and kept in no copy of it.
    pub fn guarded(&self, attempts: &[Attempt]) -> Vec<SiteId> {
        let all = self.with(attempts);
        let kept: BTreeSet<_> = all.0.values().flat_map(|it| &it.kept).collect();
        let covered = all.0.values().flat_map(|it| it.tested_before.union(&it.guarded));
        covered.filter(|site| !kept.contains(site)).copied().collect()
    }

    fn with(&self, attempts: &[Attempt]) -> Self {
        let mut all = self.clone();
        for attempt in attempts {
            let remark = all.at(attempt.location);
            match attempt.outcome {
                // This copy runs only where the test before the loop fails.
                _ if attempt.checks.iter().any(|it| remark.tested_before.contains(it)) => {}
                Ok(block) => {
                    remark.guarded.extend(&attempt.checks);
                    remark.block = Some(block);
                }
                Err(obstacle) => {
                    remark.kept.extend(&attempt.checks);
                    remark.obstacle = Some(obstacle);
                }
            }
        }
        all
    }

    /// The remarks for one target, a paragraph for each loop that has checks.
    pub fn render(&self, attempts: &[Attempt], interface: &Interface) -> String {
        let all = self.with(attempts);
        let paragraph = |(&(file, line, column), remark): (&(u32, u32, u32), &Remark)| {
            let checks = remark.checks(interface);
            let (file, summary) = (&interface.files[file as usize], remark.summary());
            (!checks.is_empty())
                .then(|| format!("{file}:{line}:{column}: loop {summary}\n{checks}"))
        };
        all.0.iter().filter_map(paragraph).collect()
    }
}

impl Remark {
    fn summary(&self) -> String {
        match (self.block, self.obstacle) {
            (Some(block), _) => format!("runs guarded, in blocks of up to {block} passes"),
            (None, Some(obstacle)) => format!("stays scalar: {obstacle}"),
            (None, None) => "has no check left".into(),
        }
    }

    fn checks(&self, interface: &Interface) -> String {
        let groups = [
            ("proved", &self.proved),
            ("tested before the loop", &self.tested_before),
            ("guarded", &self.guarded),
            ("kept", &self.kept),
        ];
        let describe = |&site: &SiteId| {
            let (kind, at) = (interface.sites[site].kind.name(), interface.sites[site].location);
            format!("{kind} at {}:{}", at.line, at.column)
        };
        let line = |(fate, sites): (&str, &BTreeSet<SiteId>)| {
            format!("  {fate}: {}\n", sites.iter().map(describe).collect::<Vec<_>>().join(", "))
        };
        groups.into_iter().filter(|group| !group.1.is_empty()).map(line).collect()
    }
}
