//! The worst path as a tree of calls, inlined ones included.
//!
//! The whole tree can be exponentially larger than the program. So a frame that is too thin to see,
//! or too deep, keeps its cost and is not opened.

use std::collections::BTreeMap;

use plimsoll_machine::{Activation, Profile, SourceFrame, Unit, demangle};
use serde::Serialize;

use super::files::{Files, Line};

/// A frame is opened if it has at least one part in this many of the whole.
const THINNEST: u64 = 2000;
const DEEPEST: usize = 48;

/// One function, at one place in the tree of calls. A frame comes before those that it calls,
/// of which the heaviest is the first.
#[derive(Debug, Serialize)]
pub struct Flame {
    pub name: String,
    /// The entry is at 0.
    pub depth: usize,
    /// With all that it calls.
    pub cost: u64,
    /// Its own line with the largest share, or else the line that calls it.
    pub at: Option<Line>,
}

#[derive(Default)]
struct Node {
    cost: u64,
    lines: BTreeMap<Line, u64>,
    children: BTreeMap<String, Node>,
    /// The activations that are still to be spread over the node and its children, with their runs.
    unopened: BTreeMap<usize, u64>,
}

struct Tree<'a> {
    profile: &'a Profile,
    path: &'a [Activation],
    files: &'a mut Files,
    /// The cost of one run of each activation.
    totals: Vec<u64>,
    flames: Vec<Flame>,
}

pub(super) fn of(profile: &Profile, unit: Unit, symbol: &str, files: &mut Files) -> Vec<Flame> {
    let path = profile.worst_path(unit);
    let mut totals: Vec<u64> = Vec::new();
    for Activation { steps, calls, .. } in path {
        let called = calls.iter().map(|it| it.times.saturating_mul(totals[it.callee]));
        totals.push(steps.iter().map(|it| it.cost).chain(called).sum());
    }
    let Some(&cost) = totals.last() else { return Vec::new() };
    let root = Node { cost, unopened: [(totals.len() - 1, 1)].into(), ..Node::default() };
    let mut tree = Tree { profile, path, files, totals, flames: Vec::new() };
    tree.write(symbol.into(), root, 0, None);
    tree.flames
}

impl Tree<'_> {
    fn write(&mut self, name: String, mut node: Node, depth: usize, called_at: Option<Line>) {
        let whole = self.totals[self.totals.len() - 1];
        if depth < DEEPEST && node.cost >= whole / THINNEST {
            while let Some((activation, runs)) = node.unopened.pop_last() {
                self.open(&name, &mut node, activation, runs);
            }
        }
        let own = node.lines.iter().max_by_key(|it| it.1).map(|it| *it.0);
        let at = own.or(called_at);
        self.flames.push(Flame { name, depth, cost: node.cost, at });
        let mut children: Vec<_> = node.children.into_iter().filter(|it| it.1.cost > 0).collect();
        children.sort_by_key(|it| std::cmp::Reverse(it.1.cost));
        children.into_iter().for_each(|(name, child)| self.write(name, child, depth + 1, at));
    }

    fn open(&mut self, name: &str, node: &mut Node, activation: usize, runs: u64) {
        let Activation { steps, calls, .. } = &self.path[activation];
        for step in steps {
            self.descend(name, node, step.address, None, step.cost * runs);
        }
        for call in calls {
            let times = call.times.saturating_mul(runs);
            let (callee, cost) = (self.name(call.callee), times * self.totals[call.callee]);
            let frame = self.descend(name, node, call.address, Some(&callee), cost);
            let runs = frame.unopened.entry(call.callee).or_default();
            *runs = runs.saturating_add(times);
        }
    }

    fn frames(profile: &Profile, address: u64) -> &[SourceFrame] {
        profile.code.get(&address).map_or(&[], |it| &it.source)
    }

    /// What the source calls the function of an activation.
    fn name(&self, activation: usize) -> String {
        let Activation { function, steps, .. } = &self.path[activation];
        let outermost = steps.first().and_then(|it| Self::frames(self.profile, it.address).last());
        outermost.and_then(|it| it.function.clone()).unwrap_or_else(|| demangle(function))
    }

    /// Adds a cost to each frame that the instruction is inlined in, and then to its `callee`.
    /// The wrappers of an entry have its name, and share its frame.
    fn descend<'n>(
        &mut self,
        name: &str,
        mut node: &'n mut Node,
        address: u64,
        callee: Option<&str>,
        cost: u64,
    ) -> &'n mut Node {
        let frames = Self::frames(self.profile, address);
        let inlined =
            frames.iter().rev().enumerate().map(|(depth, frame)| {
                (frame.function.as_deref().filter(|_| depth > 0), Some(frame))
            });
        let (mut current, mut line) = (name, None);
        for (function, frame) in inlined.chain([(callee, None)]) {
            if let Some(function) = function.filter(|&it| it != current) {
                // The line of a call is worth going to only from a frame that has no other.
                line.take().into_iter().for_each(|it| _ = node.lines.entry(it).or_default());
                node = node.children.entry(function.into()).or_default();
                node.cost += cost;
                current = function;
            }
            if let Some(frame) = frame {
                line = self.files.line_of(std::slice::from_ref(frame)).flatten();
            }
        }
        line.into_iter().for_each(|it| *node.lines.entry(it).or_default() += cost);
        node
    }
}
