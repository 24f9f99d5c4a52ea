//! Runs a function once on symbolic values, whoever calls it, and sums up what it does.
//!
//! Every edge is followed, even one whose condition is false, so the stack figure rests on the
//! stack pointer and on jump targets alone. The walk guesses freely (how a loop changes each
//! value, where a jump goes, how far an indexed store reaches) and is repeated until it confirms
//! every guess. Only that last walk counts, and it is sound by induction over the run.

mod calls;
mod extents;
mod frame;
mod limits;
mod loops;
mod needs;
mod state;
mod step;
mod system;
mod targets;
mod vectors;

use std::collections::{BTreeMap, BTreeSet};

pub use self::frame::Location;
use self::frame::Reach;
use self::loops::Plan;
use self::state::State;
pub use self::system::SystemEvent;
use crate::Reason;
use crate::flow::{self, Block, Exit, Hints, Item, LoopId, Nest, Node, NodeId};
use crate::ir::{Machine, Position, Reg};
use crate::program::{Callee, Failure, Program, Signature};
use crate::solve::Solver;
use crate::value::{Atom, Facts, Known, Range, Terms, Val};

/// Paths that wait at one node are joined in groups of at most this many.
const MOST_ARMS: usize = 8;

/// What a function does to its caller.
#[derive(Clone, Default)]
pub struct Effects {
    pub returns: bool,
    /// Registers that come back as they were, but for the stack pointer.
    pub preserved: Vec<Reg>,
    /// How many bytes of the caller's stack arguments it may overwrite.
    pub overwrites: i128,
    /// Whether it takes arguments in registers that the calling convention does not use for them.
    pub reads_preserved: bool,
    /// Whether it keeps its caller's registers somewhere, as `setjmp` does, and so may return again.
    pub resumes: bool,
    /// Whether it may return as from a trap, and so not to a caller.
    pub leaves_trap: bool,
    /// How far below a pointer that it is given or loads it may store an address, as code does that
    /// goes from a member to its structure.
    pub reaches_back: i64,
}

#[derive(Default)]
pub struct Call {
    /// Of the instruction, or for a direct tail call of its target.
    pub address: u64,
    pub callees: Vec<Callee>,
    /// Targets that had no summary to give, because they were being walked or cannot be.
    pub unsummarised: Vec<u64>,
    /// Whether its targets depend on what this function does not show.
    pub is_open: bool,
    /// Whether the stack is aligned as the calling convention says.
    pub aligned: bool,
    /// Whether every way here has moved a Cortex-M to its process stack.
    pub on_process_stack: bool,
    /// The stack in use just before it.
    pub depth: u64,
    /// Each callee's inputs that its time may depend on, and their values here.
    pub arguments: Vec<Vec<(Atom, Val)>>,
    /// The same for each callee's [`Function::pointers`].
    pub pointers: Vec<Vec<(Atom, Val)>>,
    pub known: Known,
}

pub struct Load {
    /// The address of the instruction.
    pub at: u64,
    pub from: Val,
    pub bytes: u16,
    pub known: Known,
}

/// What the walk saw at a node.
#[derive(Default)]
pub struct Visit {
    /// The registers and the facts as it begins, for tests to hold against a trace.
    #[cfg(test)]
    pub start: (Vec<Val>, Known),
    /// Of a branch.
    pub condition: Option<Val>,
    pub call: Option<Call>,
    /// Whether the function returns here.
    pub returns: bool,
    /// Each load from memory that is not known to be the stack, if loads can wait.
    pub distant_loads: Vec<Load>,
}

/// A value that a loop changes by no fixed step.
pub struct Varying {
    /// Its value as a pass begins.
    pub atom: Atom,
    pub first: Val,
    pub next: Val,
}

pub struct Passes {
    /// How many passes came before the one at hand.
    pub count: Atom,
    pub on_entry: Known,
    /// What is known on going back to the header. Absent if nothing does.
    pub on_repeat: Option<Known>,
    pub varying: Vec<Varying>,
}

pub struct Function {
    pub blocks: Vec<Block>,
    pub nest: Nest,
    pub terms: std::cell::RefCell<Terms>,
    pub facts: Facts,
    /// By node. Absent where the walk never came.
    pub visits: Vec<Option<Visit>>,
    /// By loop. Absent where the walk never came.
    pub passes: Vec<Option<Passes>>,
    /// The inputs that its time may depend on.
    pub inputs: Vec<(Location, Atom)>,
    /// The inputs that it or a callee may load through, if loads can wait.
    pub pointers: Vec<(Location, Atom)>,
    /// Whether it or a callee has a loop.
    pub has_loops: bool,
    pub effects: Effects,
    /// Its own deepest use of the stack, callees left out.
    pub frame_bytes: u64,
    /// How many bytes of its caller's stack it may read as arguments.
    pub argument_bytes: i128,
    /// The offsets in the frame that the indexed loads and stores of an instruction stay within.
    pub reaches: BTreeMap<Position, Range>,
    /// The values that an instruction may get by adding an index to an address that this function
    /// names, where that may be a table's.
    pub indexing: BTreeMap<Position, Range>,
    /// Whether it or a callee has a call with targets that are not among its `callees`.
    pub is_open: bool,
    pub events: Vec<SystemEvent>,
}

impl Function {
    pub fn calls(&self) -> impl Iterator<Item = (NodeId, &Call)> {
        self.visits
            .iter()
            .enumerate()
            .filter_map(|(node, visit)| Some((node, visit.as_ref()?.call.as_ref()?)))
    }

    /// The instruction that makes a node's call. A tail call has none, but a jump leads to it.
    pub fn call_site(&self, id: NodeId) -> u64 {
        let last = |node: &Node| Some(self.blocks[node.block?].instructions.last()?.at.address);
        let jump =
            || self.nest.nodes.iter().filter(|it| it.successors.contains(&id)).find_map(last);
        last(&self.nest.nodes[id]).or_else(jump).unwrap_or_default()
    }
}

/// What a node leaves to be settled once the walk is over.
#[derive(Default)]
struct Notes {
    /// Values of the stack pointer and addresses in the frame that lie at no fixed offset.
    reaches: Vec<Reach>,
    /// Each sum of an index and of what may be a table's address.
    indexing: Vec<(Position, Val, Known)>,
    /// The target of a jump or call that is not a constant.
    indirect: Option<(Val, Known)>,
    /// Whether that may be left for the function's callers to resolve.
    may_be_open: bool,
    /// The stack pointer at a call.
    call_stack: Option<Val>,
    lowest: i128,
    events: Vec<SystemEvent>,
    distant_loads: Vec<Load>,
}

/// The guesses that outlast one walk.
#[derive(Default)]
struct Guesses {
    hints: Hints,
    /// The offsets that the indexed stores of an instruction stay within.
    stores: BTreeMap<Position, Range>,
    store_revisions: u32,
    /// Whether those are worth working out. Until then an indexed store is taken to reach every slot.
    places_stores: bool,
}

struct Walker<'a, 'image> {
    program: &'a mut Program<'image>,
    machine: &'static Machine,
    blocks: &'a [Block],
    nest: &'a Nest,
    guesses: &'a mut Guesses,
    /// Whether a guess has changed, so that this walk does not count.
    revised: bool,
    terms: Terms,
    facts: Facts,
    /// How far the image lies from the addresses given to it.
    slide: Atom,
    frame: frame::Frame,
    /// For an address computed from one in the image, that one.
    origins: rustc_hash::FxHashMap<Val, u64>,
    waiting: Vec<Vec<State>>,
    /// The loops being walked, outermost first.
    open: Vec<loops::Open>,
    plans: Vec<Plan>,
    visits: Vec<Option<Visit>>,
    notes: Vec<Notes>,
    passes: Vec<Option<Passes>>,
    effects: Effects,
    /// Whether an address in the frame got to where it is not followed.
    escaped: bool,
    argument_bytes: i128,
    reaches: BTreeMap<Position, Range>,
    /// The slots whose values an indexed store has made it forget, and whether it then read one.
    smeared: BTreeSet<state::Slot>,
    misses_slot: bool,
    /// The addresses of its own jump tables that it has put in slots.
    spilled_tables: Vec<Val>,
    /// The process stack pointer, once it has been read, and whether it has been set.
    process_stack: Option<Val>,
    switches_tasks: bool,
    /// What it has read from a RISC-V's status register.
    statuses: BTreeSet<Atom>,
    /// Where the address that a trap returns to is given a value from an argument or a variable.
    redirects_trap: Option<u64>,
    /// The instruction that gave the stack pointer the upper half of an address.
    half_set_stack: Option<Position>,
    /// The end of the indirect jump whose targets are being sought.
    after_jump: u64,
    /// Whether that jump is made with the frame up, and so is no call.
    stays_within: bool,
    node: NodeId,
    at: Position,
}

pub fn summarise(program: &mut Program<'_>, signature: Signature) -> Result<Function, Failure> {
    let mut guesses = Guesses::default();
    walk_until_confirmed(program, signature, &mut guesses).map_err(|failure| {
        let may_follow = !matches!(failure.reason, Reason::DynamicStack | Reason::TooComplex);
        guesses.hints.failed_callee.filter(|_| may_follow).unwrap_or(failure)
    })
}

fn walk_until_confirmed(
    program: &mut Program<'_>,
    signature: Signature,
    guesses: &mut Guesses,
) -> Result<Function, Failure> {
    loop {
        let blocks = flow::discover(program, signature.address, &mut guesses.hints)?;
        let nest = Nest::new(&blocks)
            .ok_or(Failure { reason: Reason::TooComplex, address: signature.address })?;
        let (mut walker, state) = Walker::new(program, &blocks, &nest, guesses, signature);
        walker.waiting[nest.start].push(state);
        let walked = walker.walk_items(&nest.top).and_then(|()| walker.resolve_targets());
        // Placing stores takes the solver, so it is done only where a slot was lost for want of it.
        if walker.misses_slot && !std::mem::replace(&mut walker.guesses.places_stores, true) {
            continue;
        }
        if walker.revised {
            continue;
        }
        walked?;
        let events = walker.settle_events()?;
        let indexing = walker.settle_indexing();
        let frame_bytes = walker.settle_frame()?;
        if !walker.revised {
            let (inputs, has_loops) = walker.inputs_to_time();
            let pointers = walker.inputs_to_loads();
            walker.drop_spent_terms();
            let Walker { terms, facts, visits, passes, effects, argument_bytes, reaches, .. } =
                walker;
            let is_open =
                visits.iter().flatten().filter_map(|visit| visit.call.as_ref()).any(|call| {
                    call.is_open
                        || !call.unsummarised.is_empty()
                        || call.callees.iter().any(Callee::is_open)
                });
            let terms = terms.into();
            return Ok(Function {
                blocks,
                nest,
                terms,
                facts,
                visits,
                passes,
                inputs,
                pointers,
                has_loops,
                effects,
                frame_bytes,
                argument_bytes,
                reaches,
                indexing,
                is_open,
                events,
            });
        }
    }
}

impl<'a, 'image> Walker<'a, 'image> {
    fn new(
        program: &'a mut Program<'image>,
        blocks: &'a [Block],
        nest: &'a Nest,
        guesses: &'a mut Guesses,
        signature: Signature,
    ) -> (Self, State) {
        fn each<T: Default>(count: usize) -> Vec<T> {
            std::iter::repeat_with(T::default).take(count).collect()
        }
        let (machine, mut terms) = (program.machine, Terms::default());
        let slide =
            terms.fresh(crate::value::Kind::Unknown, Range::unsigned(machine.pointer_bits), false);
        let (frame, state) = frame::Frame::enter(machine, &mut terms, signature.aligned);
        // In haste, flags that no branch here reads are not kept up to date.
        let followed = if program.is_hasty { machine.first_flag } else { machine.registers };
        let preserved = (0..followed).map(Reg).collect();
        let walker = Walker {
            program,
            machine,
            blocks,
            nest,
            guesses,
            revised: false,
            terms,
            facts: Facts::default(),
            slide,
            frame,
            origins: Default::default(),
            waiting: each(nest.nodes.len()),
            open: Vec::new(),
            plans: each(nest.loops.len()),
            visits: each(nest.nodes.len()),
            notes: each(nest.nodes.len()),
            passes: each(nest.loops.len()),
            effects: Effects { preserved, ..Effects::default() },
            escaped: false,
            argument_bytes: 0,
            smeared: BTreeSet::new(),
            misses_slot: false,
            spilled_tables: Vec::new(),
            reaches: BTreeMap::new(),
            process_stack: None,
            switches_tasks: false,
            statuses: BTreeSet::new(),
            redirects_trap: None,
            half_set_stack: None,
            after_jump: 0,
            stays_within: false,
            node: nest.start,
            at: signature.address.into(),
        };
        (walker, state)
    }

    fn failure(&self, reason: Reason) -> Failure {
        Failure { reason, address: self.at.address }
    }

    /// For the questions that a stack bound rests on, which haste must not cut short.
    fn patient_solver(&mut self) -> Solver<'_> {
        let solver = self.solver();
        solver.budget.most_work = None;
        solver
    }

    fn solver(&mut self) -> Solver<'_> {
        self.program.budget.most_work = None;
        if self.program.is_hasty {
            self.program.budget.hasten();
        }
        Solver { terms: &mut self.terms, facts: &self.facts, budget: &mut self.program.budget }
    }

    fn walk_items(&mut self, items: &[Item]) -> Result<(), Failure> {
        for &item in items {
            let node = self.nest.first_node(item);
            let arrived = std::mem::take(&mut self.waiting[node]);
            match (item, self.join(arrived)) {
                (_, None) => {}
                (Item::Node(_), Some(state)) => self.walk_node(node, state)?,
                (Item::Loop(id), Some(state)) => self.walk_loop(id, &state)?,
            }
        }
        Ok(())
    }

    fn walk_node(&mut self, node: NodeId, mut state: State) -> Result<(), Failure> {
        let (blocks, nest) = (self.blocks, self.nest);
        let successors = &nest.nodes[node].successors;
        (self.node, self.notes[node]) = (node, Notes::default());
        let mut visit = Visit::default();
        #[cfg(test)]
        {
            visit.start = (state.registers.clone(), state.known);
        }
        let mut goes_on = true;
        if let Some(block) = nest.nodes[node].block.map(|block| &blocks[block]) {
            self.at = block.start;
            self.program.spend(block.instructions.len() + 1, block.start.address)?;
            for (instruction, next) in block.instructions.iter().zip(1..) {
                self.at = instruction.at;
                let stack = self.stack(&state);
                instruction.ops.iter().for_each(|op| self.step(op, &mut state));
                self.follow_stack_switch(stack, block.instructions.get(next), &mut state)?;
            }
            match block.exit {
                Exit::Plain => {}
                Exit::Branch(condition) => visit.condition = Some(self.operand(condition, &state)),
                Exit::Indirect(target) => {
                    goes_on = self.jump_indirect(target, &mut state, &mut visit)
                }
                Exit::Call(target) => (visit.call, goes_on) = self.call(target, &mut state),
                Exit::TailCall => self.tail_call(&mut state, &mut visit)?,
            }
        }
        state.registers.truncate(self.machine.registers.into());
        for (index, &successor) in successors.iter().enumerate().filter(|_| goes_on) {
            let mut state = state.clone();
            let settled = visit.condition.and_then(|condition| self.terms[condition].as_constant());
            // A slot whose address has escaped may be changed by an interrupt handler.
            state.impossible |=
                !state.escaped && settled.is_some_and(|holds| (holds == 1) != (index == 0));
            for fact in visit
                .condition
                .map_or(Vec::new(), |condition| self.terms.implied(condition, index == 0))
            {
                state.known = self.facts.add(state.known, fact, &self.terms);
            }
            self.send(successor, state);
        }
        let distant_loads = std::mem::take(&mut self.notes[node].distant_loads);
        self.visits[node] = Some(Visit { distant_loads, ..visit });
        Ok(())
    }

    fn current_loop(&self) -> Option<LoopId> {
        self.open.last().map(|open| open.id)
    }

    /// Hands a state to a later node, to the header of the innermost loop or to that loop's exits.
    fn send(&mut self, to: NodeId, state: State) {
        let is_here = self.nest.nodes[to].listed_in == self.current_loop();
        match self.open.last_mut() {
            Some(open) if !is_here && to != self.nest.loops[open.id].header => {
                open.exits.push((to, state))
            }
            _ => {
                if self.waiting[to].len() == MOST_ARMS {
                    let arrived = std::mem::take(&mut self.waiting[to]);
                    self.waiting[to] = self.join(arrived).into_iter().collect();
                }
                self.waiting[to].push(state);
            }
        }
    }
}
