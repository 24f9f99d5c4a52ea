//! Adds frames up along the call graph.
//!
//! A cycle has a bound if the facts limit enough of its functions to cut it. Each of those is then
//! charged its deepest way round as often as it may be active.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Graph, Index, Node, Site};
use crate::image::Image;
use crate::program::{Callee, Failure};
use crate::stated::Stated;
use crate::{Frame, Reason, Request};

/// One function's share of a path, and the rest of the path.
struct Step {
    node: Index,
    /// The node of its flow that makes the next call.
    call: Option<usize>,
    bytes: u64,
    times: u64,
    next: Path,
}

#[derive(Clone, Default)]
struct Path {
    bytes: u128,
    first: Option<Rc<Step>>,
}

impl Path {
    fn after(self, node: Index, call: Option<usize>, bytes: u64, times: u64) -> Path {
        let total = self.bytes.saturating_add(u128::from(bytes) * u128::from(times));
        Path { bytes: total, first: Some(Rc::new(Step { node, call, bytes, times, next: self })) }
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        std::iter::successors(self.first.as_deref(), |step| step.next.first.as_deref())
    }

    /// This some number of times, and then another.
    fn repeated(&self, times: u64, rest: Path) -> Path {
        let steps: Vec<&Step> = self.steps().filter(|_| times > 0).collect();
        steps
            .into_iter()
            .rfold(rest, |rest, step| rest.after(step.node, step.call, step.bytes, times))
    }
}

/// The stack use of a function with all that it calls.
#[derive(Clone, Default)]
pub struct Use {
    deepest: Path,
    /// The most in use just before a call to each outside function.
    pub outside: BTreeMap<u64, u128>,
    /// Whether it reaches an obstacle. The figures are then of the code that could be followed.
    is_blocked: bool,
    /// Where it reaches a recursion that the facts limit.
    pub recursion: Option<u64>,
}

impl Use {
    /// Outside functions count only if their cost is given.
    pub fn bytes(&self) -> u128 {
        self.deepest.bytes
    }

    /// Covers another use, which starts `depth` bytes down. `path` leads there.
    fn cover(&mut self, other: &Use, depth: u128, path: impl FnOnce(Path) -> Path) {
        for (&address, &below) in &other.outside {
            let most = self.outside.entry(address).or_default();
            *most = depth.saturating_add(below).max(*most);
        }
        if self.deepest.first.is_none()
            || (other.bytes() > 0 && depth.saturating_add(other.bytes()) > self.bytes())
        {
            self.deepest = path(other.deepest.clone());
        }
        self.is_blocked |= other.is_blocked;
        self.recursion = self.recursion.or(other.recursion);
    }
}

pub struct Stacks<'a> {
    graph: &'a Graph,
    image: &'a Image,
    request: &'a Request,
    stated: &'a Stated,
    /// Whether to leave out the calls that are made on a Cortex-M's process stack.
    main_only: bool,
    uses: FxHashMap<Index, Use>,
    /// For the node that stands for each cycle with no limit, the call that closes it.
    cycles: FxHashMap<Index, u64>,
    /// The functions whose stated depth was needed.
    pub limited: BTreeSet<u64>,
}

impl<'a> Stacks<'a> {
    /// Adds up the `nodes`, which must include all that they reach.
    pub fn new(
        (graph, nodes): (&'a Graph, &[Index]),
        image: &'a Image,
        (request, stated): (&'a Request, &'a Stated),
        main_only: bool,
    ) -> Self {
        let (uses, cycles, limited) = Default::default();
        let mut stacks = Stacks { graph, image, request, stated, main_only, uses, cycles, limited };
        for part in stacks.components(nodes, |_| true) {
            match stacks.closing_call(&part, |_| true) {
                Some((_, call)) => stacks.add_cycle(&part, call),
                None => _ = stacks.uses.insert(part[0], stacks.acyclic(part[0], |_| true)),
            }
        }
        stacks
    }

    fn calls(&self, index: Index) -> impl Iterator<Item = (&'a Site, Index)> + use<'a> {
        let main_only = self.main_only;
        let calls = self.graph.nodes[index].edges().map(|(site, edge)| (site, edge.to));
        calls.filter(move |call| !(main_only && call.0.on_process_stack))
    }

    /// The strongly connected parts of some nodes, callees first, with only the calls of `callable` ones.
    fn components(&self, nodes: &[Index], callable: impl Fn(Index) -> bool) -> Vec<Vec<Index>> {
        let mut graph = DiGraphMap::<Index, (), FxBuildHasher>::default();
        nodes.iter().for_each(|&node| _ = graph.add_node(node));
        for &node in nodes {
            for (_, to) in self.calls(node).filter(|call| callable(call.1)) {
                if graph.contains_node(to) {
                    graph.add_edge(node, to, ());
                }
            }
        }
        kosaraju_scc(&graph)
    }

    /// The first node of a part, and a call of it from within the part.
    fn closing_call(
        &self,
        part: &[Index],
        callable: impl Fn(Index) -> bool,
    ) -> Option<(Index, u64)> {
        let head = part.iter().copied().min().filter(|&head| callable(head))?;
        part.iter().find_map(|&from| {
            let (site, _) = self.calls(from).find(|call| call.1 == head)?;
            Some((head, self.graph.nodes[from].function()?.call_site(site.node)))
        })
    }

    /// The use of a node, with only its calls of those that are `counted` and known.
    fn acyclic(&self, index: Index, counted: impl Fn(Index) -> bool) -> Use {
        let Node { address, body, sites } = &self.graph.nodes[index];
        let mut total = Use::default();
        let bytes = match body {
            Ok(Callee::Inside(_, function)) => function.frame_bytes,
            Ok(Callee::Outside(_)) => {
                total.outside.insert(*address, 0);
                self.request.cost_of(&self.image.name(*address)).stack_bytes.unwrap_or(0)
            }
            Err(_) => 0,
        };
        total.deepest = Path::default().after(index, None, bytes, 1);
        total.is_blocked =
            body.is_err() || sites.iter().any(|site| self.failures(site).next().is_some());
        for (site, to) in self.calls(index).filter(|call| counted(call.1)) {
            if let Some(callee) = self.uses.get(&to) {
                total.cover(callee, site.depth.into(), |rest| {
                    rest.after(index, Some(site.node), site.depth, 1)
                });
            }
        }
        total
    }

    fn failures(&self, site: &'a Site) -> impl Iterator<Item = Failure> + use<'a> {
        let counts = !(self.main_only && site.on_process_stack);
        site.failures.iter().copied().filter(move |_| counts)
    }

    fn add_cycle(&mut self, part: &[Index], closing_call: u64) {
        let members: FxHashSet<Index> = part.iter().copied().collect();
        let address = |index: Index| self.graph.nodes[index].address;
        // A cycle of tail calls is a loop, and takes no stack however often it goes round.
        let is_loop = part
            .iter()
            .flat_map(|&it| self.calls(it))
            .all(|(site, to)| site.depth == 0 || !members.contains(&to));
        let depth = |index| {
            if is_loop { Some(1) } else { self.stated.depths.get(&address(index)).copied() }
        };
        let heads: FxHashMap<Index, u64> =
            part.iter().filter_map(|&it| Some((it, depth(it)?))).collect();
        let is_head = |index| heads.contains_key(&index);
        self.limited.extend(heads.keys().filter(|_| !is_loop).map(|&head| address(head)));

        // Each node's use short of calling a head again, and its deepest way to such a call.
        let mut rounds: FxHashMap<Index, Path> = FxHashMap::default();
        let mut whole = Use { recursion: Some(closing_call), ..Use::default() };
        for inner in self.components(part, |to| !is_head(to)) {
            if let Some((head, call)) = self.closing_call(&inner, |to| !is_head(to)) {
                self.cycles.insert(head, call);
                whole.is_blocked = true;
            }
            for index in inner {
                self.uses.insert(index, self.acyclic(index, |to| !is_head(to)));
                let ways = self.calls(index).filter_map(|(site, to)| {
                    let rest = if is_head(to) { Path::default() } else { rounds.get(&to)?.clone() };
                    Some(rest.after(index, Some(site.node), site.depth, 1))
                });
                let deepest = ways.max_by_key(|way| way.bytes);
                rounds.extend(deepest.map(|way| (index, way)));
            }
        }
        // A function may be several nodes, and its depth limits them together.
        let mut by_function: BTreeMap<u64, (Path, u64)> = BTreeMap::new();
        for &head in part.iter().filter(|&&it| is_head(it)) {
            let round = rounds.get(&head).cloned().unwrap_or_default();
            let known = by_function.entry(address(head)).or_insert((Path::default(), heads[&head]));
            if round.bytes >= known.0.bytes {
                known.0 = round;
            }
        }
        for &last in part.iter().filter(|&&it| is_head(it)) {
            let all_rounds = |rest| {
                let times = |function, depth: u64| depth - u64::from(function == address(last));
                let repeating = by_function.iter().filter(|_| !is_loop);
                repeating.fold(rest, |rest, (&function, (round, depth))| {
                    round.repeated(times(function, *depth), rest)
                })
            };
            whole.cover(&self.uses[&last], all_rounds(Path::default()).bytes, all_rounds);
        }
        whole.is_blocked |= part.iter().any(|index| self.uses[index].is_blocked);
        for &index in part {
            let Some(own) = self.uses.get_mut(&index) else { continue };
            let way = rounds.remove(&index).filter(|_| !is_head(index)).unwrap_or_default();
            own.cover(&whole, way.bytes, |rest| way.repeated(1, rest));
        }
    }

    pub fn of(&self, index: Index) -> &Use {
        &self.uses[&index]
    }

    /// What keeps a node from having a bound, each with the functions that a fact about it may name.
    pub fn obstacles(&self, root: Index) -> BTreeMap<Failure, BTreeSet<u64>> {
        let mut found = BTreeMap::<_, BTreeSet<u64>>::new();
        if !self.of(root).is_blocked {
            return found;
        }
        for index in self.graph.reached(&[root], |it| self.of(it).is_blocked) {
            let node = &self.graph.nodes[index];
            if let Err(failure) = node.body {
                found.entry(failure).or_default();
            }
            if let Some(&address) = self.cycles.get(&index) {
                found
                    .entry(Failure { reason: Reason::Recursion, address })
                    .or_default()
                    .insert(node.address);
            }
            for site in &node.sites {
                for failure in self.failures(site) {
                    found
                        .entry(failure)
                        .or_default()
                        .extend(site.initial.iter().chain(&site.likely));
                }
            }
        }
        found
    }

    pub fn deepest_path(&self, index: Index) -> Vec<Frame> {
        let frames = self.of(index).deepest.steps().map(|step| {
            let node = &self.graph.nodes[step.node];
            let call =
                step.call.zip(node.function()).map(|(call, function)| function.call_site(call));
            let line = self.image.line(call.unwrap_or(node.address));
            Frame {
                function: self.image.name(node.address),
                bytes: step.bytes,
                times: step.times,
                line,
            }
        });
        frames.collect()
    }
}
