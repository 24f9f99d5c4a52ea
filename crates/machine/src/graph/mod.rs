//! The call graph, with the calls through pointers that the bytes or the facts resolve.
//!
//! A function whose walk found every target is one node. Any other is run by `run` on the pointers
//! that each caller hands it, and is one node for each different handover. So `qsort` with a small
//! comparison does not pay for another caller's large one. `stack` adds the frames up.

mod formatting;
mod handover;
mod inputs;
mod memory;
mod run;
mod stack;
mod value;

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::handover::{Arguments, Handover, Numbers};
pub use self::inputs::Inputs;
use self::memory::Memory;
use self::run::Run;
pub use self::stack::Stacks;
use self::value::Value;
use crate::Reason;
use crate::flow::{NodeId, Registers};
use crate::ir::Reg;
use crate::program::{Callee, DEEPEST_CALLS, Failure, Program, Signature};
use crate::stated::Stated;
use crate::walk::{Call, Function};

/// The instructions that may be run before callees are no longer told apart by what they are
/// handed: this many, and more for each byte of code.
const BASE_STEPS: u64 = 4_000_000;
const STEPS_PER_BYTE: u64 = 4;
/// A callee that could reach more frames than this is handed none.
const MOST_FRAMES: usize = 32;
/// A panic's message, its place and its arguments lie in no more frames than this.
const FRAMES_OF_A_PANIC: usize = 4;
/// How often a panic may lead to another before the frames are given up.
const MOST_ROUNDS: usize = 16;
/// A function with no more blocks than this is run for the pointer that it may return.
const SMALL_FUNCTION: usize = 12;

/// A function with more nodes than this is handed no frames once its runs have had very many.
const LARGE_FUNCTION: usize = 200;
const MOST_NODES_RUN: usize = 8_000;

/// An index into [`Graph::nodes`].
pub type Index = usize;

/// Why a call is taken to go somewhere.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// The caller's walk found the target and its summary.
    Walk,
    /// It found only the target.
    Late,
    Pointer,
    Formatter,
    Stated,
}

pub struct Edge {
    pub to: Index,
    pub basis: Basis,
}

/// One call, in one node.
#[derive(Default)]
pub struct Site {
    pub node: NodeId,
    pub address: u64,
    /// The stack in use just before it.
    pub depth: u64,
    pub on_process_stack: bool,
    pub edges: Vec<Edge>,
    pub failures: Vec<Failure>,
    pub is_stated: bool,
    pub is_unresolved: bool,
    /// What the pointer that it calls through holds as the program starts.
    pub initial: BTreeSet<u64>,
    /// Other functions that are seen to reach an unresolved call.
    pub likely: BTreeSet<u64>,
}

impl Site {
    fn new(node: NodeId, call: &Call) -> Site {
        let &Call { address, depth, on_process_stack, .. } = call;
        Site { node, address, depth, on_process_stack, ..Site::default() }
    }
}

pub struct Node {
    pub address: u64,
    pub body: Result<Callee, Failure>,
    pub sites: Vec<Site>,
}

impl Node {
    pub fn function(&self) -> Option<&Rc<Function>> {
        if let Ok(Callee::Inside(_, function)) = &self.body { Some(function) } else { None }
    }

    pub fn edges(&self) -> impl Iterator<Item = (&Site, &Edge)> {
        self.sites.iter().flat_map(|site| site.edges.iter().map(move |edge| (site, edge)))
    }
}

#[derive(Default)]
pub struct Graph {
    /// Some were made on the way to a result, and no entry reaches them.
    pub nodes: Vec<Node>,
}

impl Graph {
    /// The nodes that some reach through those that are `wanted`, themselves included.
    pub fn reached(&self, roots: &[Index], wanted: impl Fn(Index) -> bool) -> Vec<Index> {
        let mut seen = FxHashSet::default();
        let mut found: Vec<Index> = roots.iter().copied().filter(|&it| seen.insert(it)).collect();
        let mut next = 0;
        while let Some(&index) = found.get(next) {
            let callees = self.nodes[index].edges().map(|it| it.1.to);
            found.extend(callees.filter(|&to| wanted(to) && seen.insert(to)));
            next += 1;
        }
        found
    }
}

/// What a run leaves. `None` while it is under way, and then whether it returns.
type Outcome = Option<Option<Rc<Memory>>>;

pub struct Builder<'a, 'image> {
    pub program: &'a mut Program<'image>,
    pub graph: Graph,
    stated: &'a Stated,
    /// The nodes that do not depend on their caller.
    plain: FxHashMap<Signature, Index>,
    runs: FxHashMap<(Signature, Memory), (Index, Outcome)>,
    /// The functions that are being run, outermost first, and how many frames each can reach.
    running: Vec<(u64, usize)>,
    may_format: bool,
    entries: FxHashMap<u64, Index>,
    inputs: Inputs,
    /// How many nodes of its flow all the runs of each function have had.
    nodes_run: FxHashMap<u64, usize>,
    steps_left: u64,
    /// The last of those are not spent on large functions whose calls are all known.
    steps_kept: u64,
}

impl<'a, 'image> Builder<'a, 'image> {
    pub fn new(program: &'a mut Program<'image>, stated: &'a Stated) -> Self {
        let steps_left = BASE_STEPS + STEPS_PER_BYTE * program.image.code_bytes;
        Builder {
            may_format: formatting::may_format(program.image),
            program,
            graph: Graph::default(),
            stated,
            plain: Default::default(),
            runs: Default::default(),
            running: Vec::new(),
            inputs: Inputs::default(),
            nodes_run: Default::default(),
            steps_kept: steps_left / 4 * 3,
            entries: Default::default(),
            steps_left,
        }
    }

    /// The node of a function that is called from outside the file.
    pub fn entry(&mut self, address: u64) -> Index {
        if let Some(&known) = self.entries.get(&address) {
            return known;
        }
        let signature = Signature { address, aligned: true };
        let index = match self.program.callee(signature, address) {
            Ok(Callee::Inside(_, function)) if function.is_open => {
                self.run(signature, &function, Memory::unknown(self.program.machine)).0
            }
            body => self.plain(signature, body),
        };
        *self.entries.entry(address).or_insert(index)
    }

    /// What start-up code may put at an address, if it asks a function to choose that.
    fn chosen_at_start(&mut self, address: &Value) -> Option<Value> {
        let Program { machine, image, .. } = *self.program;
        let address = *image.resolvers.get(&address.as_constant()?)?;
        let signature = Signature { address, aligned: true };
        let function = self.program.function(signature, address).ok();
        let exit = function.and_then(|it| self.run(signature, &it, Memory::unknown(machine)).1?);
        // Both instruction sets that have such functions give a result in their first register.
        Some(exit.map_or_else(Value::unknown, |exit| exit.get(Reg(0)).translated(|_| None)))
    }

    fn spend(&mut self, steps: usize) {
        self.steps_left = self.steps_left.saturating_sub(steps as u64);
    }

    fn add(&mut self, address: u64, body: Result<Callee, Failure>) -> Index {
        self.graph.nodes.push(Node { address, body, sites: Vec::new() });
        self.graph.nodes.len() - 1
    }

    fn plain(&mut self, signature: Signature, body: Result<Callee, Failure>) -> Index {
        if let Some(&known) = self.plain.get(&signature).filter(|_| body.is_ok()) {
            return known;
        }
        let index = self.add(signature.address, body);
        self.plain.insert(signature, index);
        let Some(function) = self.graph.nodes[index].function().cloned() else { return index };
        for (node, call) in function.calls() {
            let edge = |callee: &Callee| {
                let signature = Signature { address: callee.address(), aligned: call.aligned };
                Edge { to: self.plain(signature, Ok(callee.clone())), basis: Basis::Walk }
            };
            let site =
                Site { edges: call.callees.iter().map(edge).collect(), ..Site::new(node, call) };
            self.graph.nodes[index].sites.push(site);
        }
        index
    }

    fn run(
        &mut self,
        signature: Signature,
        function: &Rc<Function>,
        mut entry: Memory,
    ) -> (Index, Outcome) {
        let key = (signature, entry.clone());
        if let Some(known) = self.runs.get(&key) {
            return known.clone();
        }
        let body = Ok(Callee::Inside(signature, function.clone()));
        let index = if function.is_open {
            self.add(signature.address, body)
        } else {
            self.plain(signature, body)
        };
        self.runs.insert(key.clone(), (index, None));
        let Program { machine, image, .. } = *self.program;
        let is_formatter =
            formatting::is_formatter(signature.address, function, &entry, machine, image);
        entry.note_formatting(is_formatter);
        if is_formatter {
            formatting::drop_absent_message(&mut entry, machine);
        }
        *self.nodes_run.entry(signature.address).or_default() += function.nest.nodes.len();
        self.running.push((signature.address, entry.frames.len()));
        let (sites, exit) = Run { builder: self, function, is_formatter }.finish(entry);
        self.running.pop();
        if function.is_open {
            self.graph.nodes[index].sites = sites;
        }
        let known = (index, Some(exit.map(Rc::new)));
        self.runs.insert(key, known.clone());
        known
    }

    /// Applies a call of one target to `memory`. Gives the target's node, and whether it returns.
    fn call(
        &mut self,
        site: &mut Site,
        call: &Call,
        address: u64,
        basis: Basis,
        memory: &mut Memory,
    ) -> (Index, bool) {
        let Program { machine, image, .. } = *self.program;
        let signature = Signature { address, aligned: call.aligned };
        let body = match self.running.len() {
            DEEPEST_CALLS => Err(Failure { reason: Reason::TooComplex, address: site.address }),
            _ => self.program.callee(signature, site.address),
        };
        let Ok(Callee::Inside(_, function)) = &body else {
            self.call_unfollowed(None, memory);
            return (self.plain(signature, body), !image.stops.contains(&address));
        };
        let effects = &function.effects;
        let keeps_convention =
            !effects.returns || machine.preserved.iter().all(|it| effects.preserved.contains(it));
        if basis != Basis::Walk && !keeps_convention {
            site.failures.push(Failure { reason: Reason::BreaksConvention, address: site.address });
        }
        let callee = (&**function, self.inputs.of(signature, function, self.program));
        let mut arguments = Arguments::new(memory, Some(callee), machine, image);
        let is_small = function.blocks.len() <= SMALL_FUNCTION && !function.has_loops;
        let nodes = function.nest.nodes.len();
        let is_costly = self.nodes_run.get(&address).is_some_and(|&run| run > MOST_NODES_RUN);
        let is_affordable = self.steps_left > self.steps_kept && !is_costly;
        let is_wanted = effects.returns
            && if is_small {
                self.steps_left > 0
            } else {
                is_affordable && arguments.reach_frames()
            };
        if !function.is_open && !is_wanted {
            self.call_unfollowed(Some(callee), memory);
            return (self.plain(signature, body.clone()), effects.returns);
        }
        let numbers = match (self.may_format && function.is_open, effects.returns) {
            (false, _) => Numbers::Hidden,
            (true, true) => Numbers::InArguments,
            (true, false) => Numbers::Everywhere,
        };
        let mut handover = Handover::new(memory, &arguments, numbers, machine);
        self.spend(4 + handover.inner.frames.iter().map(|frame| frame.words.len()).sum::<usize>());
        // Each round of a recursion may hand on one more frame. A panic starts afresh instead.
        let mut rounds = self.running.iter().rev().filter(|it| it.0 == address).skip(1);
        let is_fresh = |earlier: &(u64, usize)| {
            !effects.returns && handover.inner.frames.len() <= earlier.1.max(FRAMES_OF_A_PANIC)
        };
        let is_recursive = basis == Basis::Late
            && rounds
                .next()
                .is_some_and(|earlier| !is_fresh(earlier) || rounds.count() >= MOST_ROUNDS);
        if is_recursive
            || (is_costly && nodes > LARGE_FUNCTION)
            || handover.inner.frames.len() > MOST_FRAMES
            || self.steps_left == 0
        {
            arguments.withhold_frames(memory);
            handover = Handover::new(memory, &arguments, numbers, machine);
        }
        if self.steps_left == 0 {
            handover.inner = Memory::unknown(machine);
        }
        let (index, outcome) = self.run(signature, function, handover.inner.clone());
        match outcome {
            None => self.call_unfollowed(Some(callee), memory),
            Some(None) => return (index, false),
            Some(Some(exit)) => {
                handover.come_back(memory, &exit, &effects.preserved, machine);
                memory.release_stack(effects.overwrites as i64, machine);
            }
        }
        (index, effects.returns)
    }

    /// Applies a call that may do anything with what it is handed.
    fn call_unfollowed(&mut self, callee: Option<(&Function, Registers)>, memory: &mut Memory) {
        let Program { machine, image, .. } = *self.program;
        Arguments::new(memory, callee, machine, image).withhold_frames(memory);
        let preserved = callee.map_or(machine.preserved, |it| &it.0.effects.preserved);
        memory.replace_registers(preserved, machine, |_| Value::unknown());
        memory.release_stack(callee.map_or(0, |it| it.0.effects.overwrites as i64), machine);
    }
}
