//! Counts and costs the passes of a loop.

use super::{Cost, Pricing, Ways};
use crate::Reason;
use crate::flow::{Item, LoopId, NodeId};
use crate::program::Failure;
use crate::value::{Atom, Known, Linear, Range, Val};
use crate::walk::{Passes, Varying};

/// A count this large comes from the width of a counter, not from any limit on it.
const UNCOUNTED: i128 = 1 << 56;
/// A count this large is worth trying to better by following the loop pass by pass.
const SUSPECT: i128 = (1 << 31) - 2;
/// Enough to shift every bit out of a register.
const MOST_FOLLOWED_PASSES: i128 = 66;
const MOST_FOLLOWED_VALUES: usize = 6;
const MOST_RUNS: u128 = 64;

impl Pricing<'_, '_> {
    pub(super) fn through_loop(&mut self, id: LoopId, runs_allowed: u128) -> Ways {
        let function = self.function;
        let (shape, Some(passes)) = (&function.nest.loops[id], &function.passes[id]) else {
            return Ways::new();
        };
        let address = function.blocks[function.nest.first_block(id)].start.address;
        let mut repeats = self.repeats_anywhere(id, passes);
        if let Some((name, stated)) = self.timer.stated.loops.get(self.timer.image, address) {
            if repeats >= i128::from(*stated)
                && repeats < SUSPECT
                && self.always_makes_all_passes(id, passes)
            {
                self.timer.contradicted = Some((name.clone(), repeats + 1));
            }
            repeats = repeats.min(i128::from(*stated) - 1);
        }
        self.uncut.insert(passes.count, Range::new(0, repeats));
        if repeats < UNCOUNTED && self.limits_differ_for(passes.count) {
            repeats = repeats.min(self.most_repeats(passes));
        }
        if repeats >= UNCOUNTED {
            self.timing.failures.insert(Failure { reason: Reason::UnboundedLoop, address });
        } else {
            self.note_loop(address, repeats as u64 + 1);
        }
        let total = repeats as u128 + 1;
        let is_worth_cutting = self.timing.failures.is_empty()
            && !self.timer.is_brief()
            && self.timer.budget.steps < self.timer.fine_steps
            && self.body_depends_on_count(id, passes.count);
        let runs = if is_worth_cutting { total.min(MOST_RUNS).min(runs_allowed) } else { 1 };
        let (mut ways, mut before) = (Ways::new(), Cost::default());
        for run in 0..runs {
            let (first, past) = (total * run / runs, total * (run + 1) / runs);
            self.limits.insert(passes.count, Range::new(first as i128, past as i128 - 1));
            let mut onward = self.longest(&shape.body, Some(id), runs_allowed / runs);
            let repeat = onward.remove(&Some(shape.header)).flatten();
            let before_last =
                repeat.iter().fold(before, |before, repeat| before.then(repeat, past - first - 1));
            for (to, cost) in onward {
                cost.into_iter().for_each(|cost| {
                    Cost::cover(ways.entry(to).or_default(), cost.then(&before_last, 1))
                });
            }
            let Some(repeat) = repeat else { break };
            before = before_last.then(&repeat, 1);
        }
        self.limits.remove(&passes.count);
        self.uncut.remove(&passes.count);
        ways
    }

    /// Whether a loop has one way out, and nothing but its count decides when that is taken.
    fn always_makes_all_passes(&self, id: LoopId, passes: &Passes) -> bool {
        let (nest, terms) = (&self.function.nest, self.function.terms.borrow());
        let body: Vec<NodeId> =
            nest.loops[id].body.iter().map(|&item| nest.first_node(item)).collect();
        let leaving = body
            .iter()
            .flat_map(|&node| &nest.nodes[node].successors)
            .filter(|to| !body.contains(to));
        let tests = passes
            .on_repeat
            .iter()
            .flat_map(|&known| self.function.facts.since(known, passes.on_entry));
        let mut leaves = tests.flat_map(|fact| terms.leaves(fact.atom));
        leaving.count() == 1 && leaves.all(|&leaf| leaf == passes.count)
    }

    /// The most repeats in any pass of the loops around it.
    fn repeats_anywhere(&mut self, id: LoopId, passes: &Passes) -> i128 {
        if let Some(&known) = self.repeats.get(&id) {
            return known;
        }
        let cut = std::mem::replace(&mut self.limits, self.uncut.clone());
        // A loop without a bound is costed as if it had this one, to find the others that have none.
        let repeats = self.most_repeats(passes).min(UNCOUNTED);
        self.limits = cut;
        *self.repeats.entry(id).or_insert(repeats)
    }

    /// Whether cutting the loops around one has narrowed anything that limits it.
    fn limits_differ_for(&self, count: Atom) -> bool {
        let mut cut = self
            .limits
            .iter()
            .filter(|&(atom, range)| self.uncut.get(atom) != Some(range))
            .map(|cut| *cut.0)
            .peekable();
        let Some(&outermost) = cut.peek() else { return false };
        let support = self.function.terms.borrow().support([count], outermost);
        self.timer.budget.steps < self.timer.fine_steps && cut.any(|atom| support.contains(&atom))
    }

    /// How often control can go back to the header.
    fn most_repeats(&mut self, passes: &Passes) -> i128 {
        let Some(on_repeat) = passes.on_repeat else { return 0 };
        let known = [on_repeat, passes.on_entry];
        let last =
            self.solve(|solver, limits| solver.maximum(&passes.count.into(), &known, limits));
        let counted = last.map_or(0, |last| last.saturating_add(1));
        if counted < SUSPECT {
            return counted;
        }
        let varying = self.deciding_values(passes, on_repeat);
        let by_progress =
            varying.iter().filter_map(|value| self.repeats_by_progress(value, &known)).min();
        let by_following = self.repeats_by_following(passes, &varying, &known);
        by_progress.into_iter().chain(by_following).fold(counted, i128::min)
    }

    /// The values without a fixed step that the tests for going on depend on, then and later.
    fn deciding_values<'p>(&self, passes: &'p Passes, on_repeat: Known) -> Vec<&'p Varying> {
        let terms = self.function.terms.borrow();
        let tests = self.function.facts.since(on_repeat, passes.on_entry).map(|fact| fact.atom);
        let direct = terms.support(tests, passes.count);
        let nexts = passes
            .varying
            .iter()
            .filter(|value| direct.contains(&value.atom))
            .flat_map(|value| terms[value.next].atoms());
        let indirect = terms.support(nexts, passes.count);
        let deciding = passes
            .varying
            .iter()
            .filter(|value| direct.contains(&value.atom) || indirect.contains(&value.atom));
        deciding.take(MOST_FOLLOWED_VALUES).collect()
    }

    fn linear(&self, val: Val) -> Linear {
        self.function.terms.borrow()[val].clone()
    }

    /// A value that moves the same way on every repeat, and cannot pass some limit, counts them.
    fn repeats_by_progress(&mut self, value: &Varying, known: &[Known; 2]) -> Option<i128> {
        let (first, current, next) =
            (self.linear(value.first), Linear::from(value.atom), self.linear(value.next));
        self.solve(|solver, limits| {
            let moves = solver.range(&next.minus(&current), known, limits)?;
            let (sign, least) = if moves.low > 0 { (1, moves.low) } else { (-1, -moves.high) };
            let distance = (least > 0).then(|| current.minus(&first).times(sign))?;
            Some(solver.maximum(&distance, known, limits)?.max(0) / least + 1)
        })
    }

    /// Carries ranges from pass to pass until none can repeat, as when a value is halved.
    fn repeats_by_following(
        &mut self,
        passes: &Passes,
        varying: &[&Varying],
        known: &[Known; 2],
    ) -> Option<i128> {
        let firsts: Vec<Linear> = varying.iter().map(|value| self.linear(value.first)).collect();
        let nexts: Vec<Linear> = varying.iter().map(|value| self.linear(value.next)).collect();
        self.solve(|solver, limits| {
            let mut ranges: Vec<Range> = firsts
                .iter()
                .map(|first| solver.range(first, &known[1..], limits))
                .collect::<Option<_>>()?;
            let mut limits = limits.clone();
            for count in 0..MOST_FOLLOWED_PASSES {
                limits.extend(varying.iter().map(|value| value.atom).zip(ranges.iter().copied()));
                limits.insert(passes.count, Range::exactly(count));
                let can_repeat = varying
                    .iter()
                    .all(|value| solver.maximum(&value.atom.into(), known, &limits).is_some());
                let next: Option<Vec<Range>> =
                    nexts.iter().map(|next| solver.range(next, known, &limits)).collect();
                match next.filter(|_| can_repeat) {
                    None => return Some(count),
                    Some(next) if next == ranges => return None,
                    Some(next) => ranges = next,
                }
            }
            None
        })
    }

    /// Whether the count reaches the limit of an inner loop or the input of a callee.
    fn body_depends_on_count(&self, id: LoopId, count: Atom) -> bool {
        let (function, terms) = (self.function, self.function.terms.borrow());
        let arguments = |node: NodeId| {
            let calls = function.visits[node].iter().flat_map(|visit| &visit.call);
            calls
                .flat_map(|call| call.arguments.iter().flatten())
                .flat_map(|argument| terms[argument.1].atoms())
        };
        let (mut roots, mut loops) = (Vec::new(), vec![id]);
        while let Some(id) = loops.pop() {
            for &item in &function.nest.loops[id].body {
                match item {
                    Item::Node(node) => roots.extend(arguments(node)),
                    Item::Loop(inner) => {
                        roots.extend(function.passes[inner].iter().map(|passes| passes.count));
                        loops.push(inner);
                    }
                }
            }
        }
        terms.support(roots, count).contains(&count)
    }
}
