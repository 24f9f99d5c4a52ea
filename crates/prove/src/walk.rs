//! One abstract run of the whole module, from its entries.
//!
//! A call is *entered*, and so judged with all that its caller knows, wherever the plan allows. Any
//! other callee becomes a *root* of its own, walked once after all its callers with the join of
//! their arguments' ranges. An entered call into another module leaves only its summaries.
//! Whatever a pass over a loop logs is dropped if that pass's guesses turn out wrong.

mod blocks;
mod carried;
mod induction;
mod instructions;
mod loops;
mod obligations;
mod relations;
mod short_loops;

use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, SecondaryMap};
use plimsoll_ir::{Block, FieldId, FuncId, Function, FunctionKind, Op, Scalar, Value};
use rustc_hash::FxHashMap;

use self::blocks::Frame;
use crate::budget::Limits;
use crate::data::{Invariants, Published};
use crate::domain::{Lanes, Pattern, Range, Tables};
use crate::findings::Findings;
use crate::plan::Plan;
use crate::relations::Relation;
use crate::slice::Slice;
use crate::state::{Abstract, Dead, Linear, Live, Memory, Object, ObjectKind, Place, State};
use crate::{Loss, skipped};

/// Deeper calls are not entered, which bounds the recursion here.
const DEEPEST_CALL: u32 = 64;

/// The most comparisons among private numbers that are reported.
const MOST_COMPARED: usize = 64;

/// What the earlier tiers have found, and the values that are to be followed again.
#[derive(Clone, Copy)]
pub struct Earlier<'e> {
    pub findings: &'e Findings,
    pub slice: &'e Slice,
}

pub struct Outcome<'m> {
    pub findings: Findings,
    pub published: Published,
    /// The positions of the relations that it could not verify.
    pub broken: Vec<usize>,
    /// The comparisons that it met among private numbers alone.
    pub compared: Vec<Linear>,
    pub state: State<'m>,
}

/// A function in one calling context.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Instance(u32);

enum Event {
    Range(FuncId, Value, i128, i128),
    MayWrap(FuncId, Value),
    Judged(FuncId, Value, Option<Box<obligations::Open>>),
    Passes(FuncId, Block, u64),
    Returned(FuncId, Range),
    /// A call that was not entered, with the range of each argument that is a number.
    Called(FuncId, Vec<Option<Range>>),
    Published(Object, Lanes),
    Broken(usize),
}

struct Walker<'w, 'm> {
    plan: &'w Plan<'m>,
    earlier: Option<Earlier<'w>>,
    relations: &'w [Relation],
    /// The places that they mention.
    related: BTreeSet<Place>,
    compared: Vec<Linear>,
    broken: Vec<usize>,
    state: State<'m>,
    log: Vec<Event>,
    findings: Findings,
    published: Published,
    /// The arguments of each function that is still to be walked as a root.
    arguments: SecondaryMap<FuncId, Option<Vec<Option<Range>>>>,
    /// Those of the stream, which its callees may read too, each with an object of its own.
    step_arguments: Vec<(Option<Range>, Object)>,
    /// The root in hand, and its arguments.
    root: Option<(FuncId, Vec<Abstract>)>,
    /// The instance that each call makes; a root has no caller.
    instances: FxHashMap<(Option<(Instance, Value)>, FuncId), Instance>,
    allocations: FxHashMap<(Instance, Value), Object>,
    /// The step at which each local object was last allocated.
    births: FxHashMap<Object, u64>,
    guesses: FxHashMap<(Instance, Block), carried::LoopGuess>,
    /// The rows derived for open obligations, which are counted apart from the walk's.
    judging_rows: u64,
}

/// Walks the roots that are wanted. What it finds holds of a function only if all the roots above
/// that function are.
pub fn walk<'m>(
    plan: &Plan<'m>,
    limits: Limits,
    invariants: &Invariants,
    earlier: Option<Earlier<'_>>,
    is_wanted: impl Fn(FuncId) -> bool,
) -> Outcome<'m> {
    let module = plan.module;
    let mut memory = Memory::new(Tables::new(&module.constants), &invariants.relations.tallies);
    for (id, field) in &module.interface.fields {
        let is_shared = module.interface.host_writes(field);
        let kind = if is_shared { ObjectKind::Foreign } else { ObjectKind::Private };
        memory.add(kind, invariants.fields[id].clone());
    }
    for id in module.constants.keys() {
        memory.add(ObjectKind::Constant, Lanes::whole(Pattern::Table(id, Range::constant(0))));
    }
    let (log, findings, published, arguments, step_arguments) = Default::default();
    let (instances, allocations, births, guesses, judging_rows) = Default::default();
    let mut walker = Walker {
        plan,
        earlier,
        relations: &invariants.relations.all,
        related: invariants.relations.all.iter().flat_map(Relation::places).collect(),
        compared: Vec::new(),
        broken: Vec::new(),
        state: State::new(limits, plan.truncates_floats, memory),
        log,
        findings,
        published,
        arguments,
        step_arguments,
        root: None,
        instances,
        allocations,
        births,
        guesses,
        judging_rows,
    };
    for &id in plan.callers_first.iter().filter(|&&id| is_wanted(id)) {
        let called = walker.arguments[id].take();
        match plan.cfg(id) {
            None => walker.skip(id),
            Some(_) if plan.is_entry(id) => walker.walk_root(id, Vec::new(), Loss::HostValue),
            Some(_) => {
                called.into_iter().for_each(|ranges| walker.walk_root(id, ranges, Loss::Call))
            }
        }
    }
    let Walker { findings, published, broken, compared, state, .. } = walker;
    Outcome { findings, published, broken, compared, state }
}

impl<'w> Walker<'w, '_> {
    fn function(&self, id: FuncId) -> &'w Function {
        &self.plan.module.functions[id]
    }

    /// Whether this tier leaves the value alone. Pointers are always followed.
    fn is_left_out(&self, frame: &Frame<'_>, value: Value) -> bool {
        self.earlier.is_some_and(|earlier| {
            !earlier.slice.contains(frame.id, value)
                && frame.function.values[value].ty != Some(Scalar::Ptr)
        })
    }

    /// A skipped function may pass anything to its callees, and write anything to its fields.
    fn skip(&mut self, id: FuncId) {
        let function = self.function(id);
        self.findings[id] = skipped::findings(function);
        self.broken.extend(0..self.relations.len());
        function.callees().for_each(|callee| self.arguments[callee] = Some(Vec::new()));
        for node in function.values.values() {
            if let Op::FieldAddress(field) = node.op {
                self.published[field] = Lanes::whole(Pattern::Unknown);
            }
        }
    }

    /// `ranges` may stop short of the last argument.
    fn walk_root(&mut self, id: FuncId, ranges: Vec<Option<Range>>, loss: Loss) {
        let (function, start) = (self.function(id), self.state.mark());
        let given = |position: usize| ranges.get(position).copied().flatten();
        if function.kind == FunctionKind::Stream {
            self.step_arguments =
                ranges.iter().map(|&range| (range, self.foreign_object())).collect();
        }
        // Pointer parameters are exclusive, so each may be taken to point to an object of its own.
        let arguments = function.parameters().iter().enumerate().map(|(at, &parameter)| {
            match function.ty(parameter) {
                Scalar::Ptr => Abstract::Pointer(self.foreign_object().into()),
                ty => self.value_in(given(at), ty, loss),
            }
        });
        let arguments: Vec<Abstract> = arguments.collect();
        self.root = Some((id, arguments.clone()));
        if self.enter(id, None, arguments).is_ok() {
            self.publish();
        }
        for event in std::mem::take(&mut self.log) {
            self.absorb(event);
        }
        for sum in self.state.comparisons.iter().filter_map(|&term| self.state.kept_sum(term)) {
            if self.compared.len() < MOST_COMPARED && !self.compared.contains(&sum) {
                self.compared.push(sum);
            }
        }
        self.state.roll_back(start);
        self.guesses.clear();
    }

    fn foreign_object(&mut self) -> Object {
        self.state.memory.add(ObjectKind::Foreign, Lanes::whole(Pattern::Unknown))
    }

    /// Any value of the type, within the range if there is one.
    fn value_in(&mut self, range: Option<Range>, ty: Scalar, loss: Loss) -> Abstract {
        match range {
            Some(range) => Abstract::Number(self.state.unknown(range, loss)),
            None => self.state.any(ty, loss),
        }
    }

    /// Walks a function, and leaves the state where it returns.
    fn enter(
        &mut self,
        id: FuncId,
        caller: Option<(&Frame<'_>, Value)>,
        arguments: Vec<Abstract>,
    ) -> Live<Abstract> {
        let fresh = Instance(self.instances.len() as u32);
        let call = caller.map(|(frame, call)| (frame.instance, call));
        let instance = *self.instances.entry((call, id)).or_insert(fresh);
        let depth = caller.map_or(0, |(frame, _)| frame.depth + 1);
        let cfg = self.plan.cfg(id).expect("a skipped function is not walked");
        let mut frame = Frame::new(id, self.function(id), cfg, instance, depth);
        let files =
            caller.and_then(|(caller, _)| caller.function.file().zip(frame.function.file()));
        let is_imported = files.is_some_and(|(theirs, own)| theirs != own);
        let result = self.walk_function(&mut frame, arguments, is_imported).ok_or(Dead)?;
        if let (Abstract::Number(term), Some(ty)) = (result, frame.function.result) {
            self.log.push(Event::Returned(id, self.state.range_in(term, ty)));
        }
        Ok(result)
    }

    fn call(
        &mut self,
        frame: &Frame<'_>,
        call: Value,
        callee: FuncId,
        operands: &[Value],
    ) -> Live<Abstract> {
        let arguments: Vec<Abstract> = operands.iter().map(|&it| self.operand(frame, it)).collect();
        if self.plan.is_entered(callee) && frame.depth < DEEPEST_CALL && !self.state.is_exhausted()
        {
            return self.enter(callee, Some((frame, call)), arguments);
        }
        let ranges = arguments.iter().zip(operands).map(|(argument, &operand)| match *argument {
            Abstract::Number(term) => Some(self.state.range_in(term, frame.function.ty(operand))),
            _ => None,
        });
        self.log.push(Event::Called(callee, ranges.collect()));
        self.clobber_arguments(&arguments);
        self.hand_over();
        let returned = self.earlier.and_then(|earlier| earlier.findings[callee].result);
        let ty = frame.function.values[call].ty;
        Ok(ty.map_or(Abstract::Opaque, |ty| self.value_in(returned, ty, Loss::Call)))
    }

    fn clobber_arguments(&mut self, arguments: &[Abstract]) {
        for &argument in arguments {
            if let Abstract::Pointer(pointer) = argument {
                self.state.targets(pointer).for_each(|object| self.state.clobber(object));
            }
        }
    }

    /// Here the host may get control for good, so the invariants of private data must hold.
    fn publish(&mut self) {
        self.verify_relations();
        let written = self.state.publish().into_iter();
        self.log.extend(written.map(|(object, lanes)| Event::Published(object, lanes)));
    }

    /// Other code runs, which needs the invariants and leaves no more than them.
    fn hand_over(&mut self) {
        self.publish();
        self.state.reset_exposed(true);
    }

    fn absorb(&mut self, event: Event) {
        match event {
            Event::Range(id, value, lo, hi) => {
                let range = &mut self.findings[id].ranges[value];
                *range = Some(range.map_or((lo, hi), |old| (old.0.min(lo), old.1.max(hi))));
            }
            Event::MayWrap(id, value) => drop(self.findings[id].may_wrap.insert(value)),
            Event::Judged(id, value, open) => self.conclude(id, value, open),
            Event::Passes(id, header, passes) => {
                let most = self.findings[id].passes.entry(header).or_default();
                *most = passes.max(*most);
            }
            Event::Returned(id, range) => {
                let result = &mut self.findings[id].result;
                *result = Some(result.map_or(range, |old| old.join(range)));
            }
            Event::Called(id, ranges) => {
                let join = |(a, b): (&Option<Range>, &Option<Range>)| Some((*a)?.join((*b)?));
                let joined = self.arguments[id]
                    .as_ref()
                    .map(|old| old.iter().zip(&ranges).map(join).collect());
                self.arguments[id] = joined.or(Some(ranges));
            }
            Event::Broken(relation) => self.broken.push(relation),
            Event::Published(object, lanes) => {
                self.published[FieldId::new(object.0 as usize)].add_all(&lanes);
            }
        }
    }
}
