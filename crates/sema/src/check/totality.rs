//! Rules over the whole call graph: no recursion, constants without effects, and a `loop` that
//! yields on every path.

use std::collections::VecDeque;
use std::mem;

use cranelift_entity::SecondaryMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::instances::Source;
use crate::codes;
use crate::hir::{
    Arm, BinaryOp, Body, Category, ExprId, ExprKind, FuncId, Loop, LoopHeader, Type, Types,
};

/// Each edge has its first call site.
type CallGraph = DiGraphMap<FuncId, Span>;

impl Checker<'_> {
    /// A constant that has been computed is sound with all that it reaches, so it is a leaf.
    fn call_graph(&self, roots: impl Iterator<Item = FuncId>) -> CallGraph {
        let mut graph = CallGraph::new();
        let mut stack: Vec<FuncId> = roots.map(|root| graph.add_node(root)).collect();
        while let Some(caller) = stack.pop() {
            for &(callee, site) in self.instances.all[caller].callees.iter().rev() {
                if !graph.contains_node(callee) && !self.program.is_computed(callee) {
                    stack.push(callee);
                }
                graph.add_edge(caller, callee, site);
            }
        }
        graph
    }

    /// Whether a finished function and all that it reaches can run at compile time.
    pub(super) fn is_runnable(&self, function: FuncId) -> bool {
        let graph = self.call_graph([function].into_iter());
        let sound = |id| !self.instances.all[id].broken && self.instances.all[id].effect.is_none();
        graph.nodes().all(sound) && !petgraph::algo::is_cyclic_directed(&graph)
    }

    pub(super) fn check_totality(&mut self) {
        self.link_host_predicates();
        let graph = self.call_graph(self.program.functions.keys());
        let mut effects: SecondaryMap<FuncId, Option<Span>> = SecondaryMap::new();
        let mut always_yields: SecondaryMap<FuncId, bool> = SecondaryMap::new();
        // Callees come first.
        for group in kosaraju_scc(&graph) {
            let id = group[0];
            if group.len() > 1 || graph.contains_edge(id, id) {
                self.refuse_cycle(&graph, &group);
                group.iter().for_each(|&member| always_yields[member] = true);
                continue;
            }
            let (instance, function) = (&self.instances.all[id], &self.program.functions[id]);
            effects[id] =
                instance.effect.or_else(|| graph.neighbors(id).find_map(|callee| effects[callee]));
            if let (Source::Value { .. }, Some(effect)) = (&instance.source, effects[id]) {
                let message = "a constant cannot use data or call a native";
                let error = Diagnostic::error(codes::NOT_CONSTANT, effect, message)
                    .with_related(function.span, "this constant is computed at compile time");
                self.report(error);
            } else if function.category != Category::Fn {
                always_yields[id] = instance.broken || self.check_yields(id, &always_yields);
            }
        }
    }

    /// A refined value from the host is checked where it is read, which runs its predicate.
    fn link_host_predicates(&mut self) {
        if !self
            .items
            .adts
            .values()
            .any(|adt| adt.newtype().is_some_and(|new| new.predicate.is_some()))
        {
            return;
        }
        let data: FxHashMap<_, _> =
            self.data_fields().into_iter().map(|field| (field.0, field.3)).collect();
        for id in self.program.functions.keys() {
            let mut supplied = FxHashMap::default();
            for expr in self.program.functions[id].body.exprs.values() {
                let ty = match expr.kind {
                    ExprKind::Data(field) if self.program.data[field].shared => data[&field],
                    ExprKind::Native { native, .. } => self.natives.instances[native].1.result,
                    _ => continue,
                };
                supplied.entry(ty).or_insert(expr.span);
            }
            let mut supplied: Vec<_> = supplied.into_iter().collect();
            supplied.sort();
            for (ty, site) in supplied {
                for part in self.all_parts([ty]) {
                    let predicate = self.predicate(part).map(|predicate| (predicate, site));
                    self.instances.all[id].callees.extend(predicate);
                }
            }
        }
    }

    /// Shows a shortest cycle through the first member of a group that all reach each other.
    fn refuse_cycle(&mut self, graph: &CallGraph, group: &[FuncId]) {
        const SHOWN: usize = 12;
        let members: FxHashSet<FuncId> = group.iter().copied().collect();
        let start = group.iter().copied().min().unwrap_or(group[0]);
        let (mut callers, mut queue) = (FxHashMap::default(), VecDeque::from([start]));
        while let Some(caller) = queue.pop_front() {
            for callee in graph.neighbors(caller).filter(|callee| members.contains(callee)) {
                callers.entry(callee).or_insert_with(|| {
                    queue.push_back(callee);
                    caller
                });
            }
        }
        let mut cycle = vec![start];
        cycle.extend(std::iter::successors(Some(callers[&start]), |id| {
            (*id != start).then(|| callers[id])
        }));
        cycle.reverse();

        let name = |id: &FuncId| self.program.functions[*id].name.as_str();
        let mut path = cycle.iter().take(SHOWN).map(name).collect::<Vec<_>>().join(" -> ");
        if cycle.len() > SHOWN {
            path += &format!(" -> … -> {}", name(&start));
        }
        let calls = cycle.windows(2).take(SHOWN).map(|call| {
            (graph[(call[0], call[1])], format!("`{}` needs `{}`", name(&call[0]), name(&call[1])))
        });
        let mut calls = calls.collect::<Vec<_>>().into_iter();
        let Some((site, label)) = calls.next() else { return };
        let error =
            Diagnostic::error(codes::RECURSION, site, format!("recursion is not allowed: {path}"))
                .with_label(label)
                .with_note("without recursion, every program has a stack bound and a time bound")
                .with_remedy("break the cycle; to repeat work, use a `for` loop, with an array as a stack if you need one");
        self.report(calls.fold(error, |error, (site, label)| error.with_related(site, label)));
    }

    /// Returns whether every path through the function yields.
    fn check_yields(&mut self, id: FuncId, always_yields: &SecondaryMap<FuncId, bool>) -> bool {
        let function = &self.program.functions[id];
        let body = &function.body;
        let mut paths = Paths {
            body,
            types: &self.program.types,
            values: self.few_values(body),
            always_yields,
            exits: Exits::default(),
            returns: None,
            silent_loops: Vec::new(),
        };
        let end = paths.follow(function.root, Some(Silent { skipping: None }));
        let mut silent = paths.silent_loops;
        if function.category == Category::Loop {
            silent.extend(end.map(|end| (function.span, end)));
        }
        let always = end.or(paths.returns).is_none();
        for (span, path) in silent {
            let error = Diagnostic::error(
                codes::NO_YIELD,
                span,
                "a `loop` must yield on every path through its body",
            )
            .with_note("a pass that does not yield could keep the host waiting for ever")
            .with_remedy("add a `yield` that every pass reaches");
            self.report(match path.skipping {
                Some(fork) => error.with_related(fork, "control can pass this without yielding"),
                None => error,
            });
        }
        always
    }
}

/// A path that has not yielded.
#[derive(Clone, Copy)]
struct Silent {
    /// The last branch at which another path did yield.
    skipping: Option<Span>,
}

/// `None` where every path that arrives has yielded.
type Reach = Option<Silent>;

#[derive(Default)]
struct Exits {
    breaks: Reach,
    continues: Reach,
}

struct Paths<'a> {
    body: &'a Body,
    types: &'a Types,
    /// The least and the greatest value of the integers that are nearly constant.
    values: FxHashMap<ExprId, (i128, i128)>,
    always_yields: &'a SecondaryMap<FuncId, bool>,
    exits: Exits,
    returns: Reach,
    silent_loops: Vec<(Span, Silent)>,
}

impl Paths<'_> {
    /// What holds after an expression, given what holds before it.
    fn follow(&mut self, id: ExprId, before: Reach) -> Reach {
        let expr = &self.body.exprs[id];
        match &expr.kind {
            ExprKind::Binary { op: BinaryOp::AndAlso | BinaryOp::OrElse, left, right } => {
                let after_left = self.follow(*left, before);
                meet([after_left, self.follow(*right, after_left)], expr.span)
            }
            ExprKind::If { condition, then, otherwise } => {
                let tested = self.follow(*condition, before);
                let otherwise =
                    otherwise.map_or(tested, |otherwise| self.follow(otherwise, tested));
                meet([self.follow(*then, tested), otherwise], self.body.exprs[*condition].span)
            }
            ExprKind::Match { subjects, arms } => {
                let tested =
                    subjects.iter().fold(before, |reach, &subject| self.follow(subject, reach));
                meet(self.arms(arms.iter(), tested), expr.span)
            }
            ExprKind::Handle { operation, arms } => {
                let tested = self.follow(*operation, before);
                meet(self.arms(arms.iter().map(|arm| &arm.arm), tested), expr.span)
            }
            ExprKind::Loop(repeat) => self.repeat(repeat, before, expr.span),
            kind => {
                let after = kind
                    .operands()
                    .into_iter()
                    .fold(before, |reach, operand| self.follow(operand, reach));
                let exit = match kind {
                    ExprKind::Yield(_) => return None,
                    ExprKind::Call { callee, .. } if self.always_yields[*callee] => return None,
                    ExprKind::Break => &mut self.exits.breaks,
                    ExprKind::Continue => &mut self.exits.continues,
                    ExprKind::Return(_) => &mut self.returns,
                    _ => return after,
                };
                *exit = exit.or(after);
                None
            }
        }
    }

    fn arms<'a>(&mut self, arms: impl Iterator<Item = &'a Arm>, before: Reach) -> Vec<Reach> {
        let ends = arms.map(|arm| {
            let guarded = arm.guard.map_or(before, |guard| self.follow(guard, before));
            self.follow(arm.body, guarded)
        });
        ends.collect()
    }

    fn has_first_pass(&self, header: &LoopHeader) -> bool {
        match header {
            LoopHeader::Range { start, end, .. } => self
                .values
                .get(start)
                .zip(self.values.get(end))
                .is_some_and(|(start, end)| start.1 < end.0),
            LoopHeader::Elements { sequence, .. } => {
                matches!(self.types[self.body.exprs[*sequence].ty], Type::Array { .. })
            }
            _ => false,
        }
    }

    fn repeat(&mut self, repeat: &Loop, before: Reach, span: Span) -> Reach {
        let entered =
            repeat.header.operands().into_iter().fold(before, |reach, e| self.follow(e, reach));
        let outer = mem::take(&mut self.exits);
        // Each pass of an endless loop has to yield, whatever came before it.
        let endless = matches!(repeat.header, LoopHeader::Forever);
        let end = self
            .follow(repeat.body, if endless { Some(Silent { skipping: None }) } else { entered });
        let exits = mem::replace(&mut self.exits, outer);
        if endless {
            self.silent_loops.extend(end.or(exits.continues).map(|path| (span, path)));
            return entered.and(exits.breaks);
        }
        let skipped = entered.filter(|_| !self.has_first_pass(&repeat.header));
        let left = meet([skipped, end, exits.continues, exits.breaks], span);
        if repeat.endings.is_empty() {
            return left;
        }
        let mut ends = self.arms(repeat.endings.iter().map(|ending| &ending.arm), left);
        if repeat.endings.iter().any(|ending| ending.arm.guard.is_some()) {
            ends.push(exits.breaks);
        }
        meet(ends, span)
    }
}

/// Joins the paths out of the branch at `fork`.
fn meet(ends: impl AsRef<[Reach]>, fork: Span) -> Reach {
    let ends = ends.as_ref();
    let silent = ends.iter().find_map(|&end| end)?;
    Some(if ends.iter().any(Option::is_none) { Silent { skipping: Some(fork) } } else { silent })
}
