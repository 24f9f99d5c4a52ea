//! The reference evaluator: the meaning that the VM and native code must reproduce.
//!
//! It runs any verified module, with streams lowered or not and with no layout. It also tests each
//! claim that the IR makes (`Overflow::Never`, `fits`, `max_passes`, `Disjoint`, the extent of an
//! object), so that a wrong proof or lowering is an error here before it is a miscompile.

mod memory;

use cranelift_entity::PrimaryMap;
use plimsoll_runtime::Scalar;
use plimsoll_runtime::host::{Memory, Natives, Status};
use plimsoll_runtime::ops::{self, Comparison};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::memory::HOST_ADDRESS;
use self::memory::{Objects, View};
use crate::{
    Block, ConstId, Edge, FieldId, FuncId, Function, FunctionKind, Module, Op, Overflow, SiteId,
    Terminator, Value, fold,
};

/// Fresh allocations hold this, so that reading one before writing it shows.
const UNWRITTEN: u8 = 0xA5;
/// Copies, fills and allocations take a step for each run of this many bytes.
const BYTES_PER_STEP: u32 = 32;
/// The same for the cases of a switch, and for the arguments of an edge or a call.
const ITEMS_PER_STEP: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Returned(Option<u64>),
    Faulted(SiteId),
}

impl Outcome {
    /// The status of a call whose function was an entry's.
    pub fn status(self) -> Status {
        match self {
            Self::Returned(Some(1)) => Status::DONE,
            Self::Returned(_) => Status::OK,
            Self::Faulted(site) => Status::fault(site.as_u32()),
        }
    }
}

/// A turn that a run takes.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Call(Value),
    Return,
    /// The block's condition or switched value had these bits. For a loop, 1 begins a pass.
    Branch(Block, u64),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    #[error("the step limit ran out")]
    OutOfSteps,
    #[error("the memory limit ran out")]
    OutOfMemory,
    #[error("the ranges at {0} overlap")]
    Overlap(SiteId),
    /// The compiler is wrong, never the program.
    #[error("`{function}` at {place}: {problem}")]
    BrokenClaim { function: String, place: String, problem: &'static str },
}

/// For a program that calls no native: every call is an error.
pub struct NoNatives;

impl Natives for NoNatives {
    fn call(&mut self, _: u32, _: &[u64], _: &mut dyn Memory) -> i32 {
        -1
    }
}

#[derive(Clone, Copy)]
struct Frame {
    function: FuncId,
    block: Block,
    /// The index in the block of the instruction to run next.
    next: usize,
    base: usize,
}

/// Why a call stops before its function returns.
enum Stop {
    Fault(SiteId),
    Error(EvalError),
    Broken(&'static str),
}

/// One instance of a module: its fields, and its stream if that is suspended.
pub struct Evaluator<'a> {
    module: &'a Module,
    /// Each instruction takes one step. A call fails when none are left.
    pub steps_left: u64,
    /// An allocation takes from this the first time that it runs.
    pub bytes_left: u64,
    /// Where there is one, each turn is added to it, with the function that takes it.
    pub trail: Option<Vec<(FuncId, Step)>>,
    objects: Objects<'a>,
    fields: PrimaryMap<FieldId, u64>,
    /// These and the registers are made on first use, so a short run in a large module is cheap.
    constants: FxHashMap<ConstId, u64>,
    /// There is no recursion, so each function has one run of registers, which starts at its base.
    registers: Vec<u64>,
    bases: FxHashMap<FuncId, usize>,
    suspended: Vec<Frame>,
}

impl<'a> Evaluator<'a> {
    /// The fields start at their initial values.
    pub fn new(module: &'a Module) -> Self {
        let mut objects = Objects::new();
        let fields = module.interface.fields.values().map(|field| match field.initial {
            Some(constant) => objects.add(module.constants[constant].bytes.clone()),
            None => objects.add(vec![0; field.bytes as usize]),
        });
        let (fields, (constants, registers, bases)) = (fields.collect(), Default::default());
        Self {
            module,
            steps_left: u64::MAX,
            trail: None,
            objects,
            fields,
            constants,
            registers,
            bases,
            bytes_left: u64::MAX,
            suspended: Vec::new(),
        }
    }

    pub fn field(&mut self, field: FieldId) -> &mut [u8] {
        let bytes = self.module.interface.fields[field].bytes as usize;
        self.objects.bytes_mut(self.fields[field], bytes).expect("a field is as long as it says")
    }

    /// The program's own memory, for pointers that it has handed out.
    pub fn memory(&self) -> &dyn Memory {
        &self.objects
    }

    /// Runs a function. Pointer arguments point into `host`, which is at [`HOST_ADDRESS`].
    pub fn call(
        &mut self,
        function: FuncId,
        arguments: &[u64],
        host: &mut [u8],
        natives: &mut dyn Natives,
    ) -> Result<Outcome, EvalError> {
        // Taken now, so that a fault anywhere in the step leaves the stream to start afresh.
        let mut entries = self.module.interface.entries.values();
        let is_step = entries.any(|entry| entry.is_step() && entry.function == function);
        let resumable = if is_step { std::mem::take(&mut self.suspended) } else { Vec::new() };
        let (frames, step_arguments, scratch, base) = Default::default();
        let mut run =
            Run { instance: self, host, natives, frames, resumable, step_arguments, scratch, base };
        run.enter(function, arguments);
        match run.until_return() {
            Ok(result) => Ok(Outcome::Returned(result)),
            Err(Stop::Fault(site)) => Ok(Outcome::Faulted(site)),
            Err(Stop::Error(error)) => Err(error),
            Err(Stop::Broken(problem)) => Err(run.broken_claim(problem)),
        }
    }

    fn base(&mut self, id: FuncId) -> usize {
        if let Some(&base) = self.bases.get(&id) {
            return base;
        }
        let base = self.registers.len();
        for node in self.module.functions[id].values.values() {
            let bits = self.floating_value(&node.op);
            self.registers.push(bits);
        }
        self.bases.insert(id, base);
        base
    }

    fn floating_value(&mut self, op: &Op) -> u64 {
        match *op {
            Op::Const(bits) => bits,
            Op::FieldAddress(field) => self.fields[field],
            Op::ConstAddress(constant) => {
                let add = || self.objects.add(&self.module.constants[constant].bytes[..]);
                *self.constants.entry(constant).or_insert_with(add)
            }
            // No host pointer reaches the instance, so it may as well be empty and at null.
            _ => 0,
        }
    }
}

/// One call from the host.
struct Run<'r, 'a> {
    instance: &'r mut Evaluator<'a>,
    host: &'r mut [u8],
    natives: &'r mut dyn Natives,
    frames: Vec<Frame>,
    resumable: Vec<Frame>,
    step_arguments: Vec<u64>,
    scratch: Vec<u64>,
    /// That of the top frame.
    base: usize,
}

impl<'a> Run<'_, 'a> {
    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a function is running")
    }

    fn memory(&mut self) -> View<'_, 'a> {
        View { objects: &mut self.instance.objects, host: self.host }
    }

    fn broken_claim(&mut self, problem: &'static str) -> EvalError {
        let frame = *self.frame();
        let function = &self.instance.module.functions[frame.function];
        let place = match function.blocks[frame.block].body.get(frame.next.wrapping_sub(1)) {
            Some(&value) => format!("{value} = {:?}", function.op(value)),
            None => frame.block.to_string(),
        };
        EvalError::BrokenClaim { function: function.name.clone(), place, problem }
    }

    fn note(&mut self, function: FuncId, step: Step) {
        if let Some(trail) = &mut self.instance.trail {
            trail.push((function, step));
        }
    }

    /// Notes the bits that decide where a block leads, and gives them back.
    fn decide(&mut self, function: FuncId, block: Block, bits: u64) -> u64 {
        self.note(function, Step::Branch(block, bits));
        bits
    }

    fn spend(&mut self, steps: u32) -> Result<(), Stop> {
        let left = self.instance.steps_left.checked_sub(steps.into());
        self.instance.steps_left = left.ok_or(Stop::Error(EvalError::OutOfSteps))?;
        Ok(())
    }

    fn enter(&mut self, id: FuncId, arguments: &[u64]) {
        let function = &self.instance.module.functions[id];
        self.base = self.instance.base(id);
        for (&parameter, &argument) in function.parameters().iter().zip(arguments) {
            self.set(parameter, argument);
        }
        self.frames.push(Frame { function: id, block: Function::ENTRY, next: 0, base: self.base });
    }

    fn get(&self, value: Value) -> u64 {
        self.instance.registers[self.base + value.as_u32() as usize]
    }

    fn set(&mut self, value: Value, bits: u64) {
        self.instance.registers[self.base + value.as_u32() as usize] = bits;
    }

    /// Gives the call that the top frame has just made its result.
    fn deliver(&mut self, result: u64) {
        let frame = *self.frame();
        let body = &self.instance.module.functions[frame.function].blocks[frame.block].body;
        self.base = frame.base;
        self.set(body[frame.next - 1], result);
    }

    fn until_return(&mut self) -> Result<Option<u64>, Stop> {
        loop {
            self.spend(1)?;
            let Frame { function: id, block: at, next, base } = *self.frame();
            self.frame().next += 1;
            self.base = base;
            let function = &self.instance.module.functions[id];
            let block = &function.blocks[at];
            if let Some(&value) = block.body.get(next) {
                self.execute(id, function, value)?;
                continue;
            }
            let edge = match &block.terminator {
                Terminator::Jump(edge) | Terminator::Continue(edge) => edge,
                Terminator::Forever { body } => body,
                Terminator::Branch { condition, then, otherwise } => {
                    if self.decide(id, at, self.get(*condition)) != 0 { then } else { otherwise }
                }
                Terminator::Switch { value, cases, default } => {
                    let key = self.decide(id, at, self.get(*value));
                    self.spend(cases.len() as u32 / ITEMS_PER_STEP)?;
                    cases.iter().find(|case| case.0 == key).map_or(default, |case| &case.1)
                }
                Terminator::Loop { end, body, exit, .. } => {
                    let (index, ty) = (self.get(block.parameters[0]), function.ty(*end));
                    let goes_on = ops::compare(Comparison::Lt, ty, index, self.get(*end));
                    if self.decide(id, at, goes_on.into()) != 0 { body } else { exit }
                }
                Terminator::Return(value) => {
                    let result = value.map(|value| self.get(value));
                    self.note(id, Step::Return);
                    self.frames.pop();
                    if self.frames.is_empty() {
                        return Ok(result);
                    }
                    let done = function.kind == FunctionKind::Stream;
                    self.deliver(if done { 1 } else { result.unwrap_or(0) });
                    continue;
                }
                Terminator::Unreachable => {
                    return Err(Stop::Broken("control reached `unreachable`"));
                }
            };
            self.follow(id, function, edge, matches!(block.terminator, Terminator::Continue(_)))?;
        }
    }

    fn follow(
        &mut self,
        id: FuncId,
        function: &Function,
        edge: &Edge,
        back: bool,
    ) -> Result<(), Stop> {
        self.spend(edge.arguments.len() as u32 / ITEMS_PER_STEP)?;
        let mut arguments = std::mem::take(&mut self.scratch);
        arguments.extend(edge.arguments.iter().map(|&argument| self.get(argument)));
        for (&parameter, argument) in function.bound_by(edge).iter().zip(arguments.drain(..)) {
            self.set(parameter, argument);
        }
        self.scratch = arguments;
        *self.frame() = Frame { function: id, block: edge.block, next: 0, base: self.base };

        let target = &function.blocks[edge.block];
        if let Terminator::Loop { end, max_passes, .. } = target.terminator {
            let (ty, index) = (function.ty(end), self.get(target.parameters[0]));
            let passes = ty.number(self.get(end)) - ty.number(index);
            if back {
                self.set(target.parameters[0], ty.wrap(index.wrapping_add(1)));
            } else if max_passes.is_some_and(|most| passes > most.into()) {
                return Err(Stop::Broken("the loop's range is longer than its bound"));
            }
        }
        Ok(())
    }

    fn execute(&mut self, id: FuncId, function: &Function, value: Value) -> Result<(), Stop> {
        const OUTSIDE: Stop = Stop::Broken("an access outside its object");
        let (node, get) = (&function.values[value], |value| self.get(value));
        let result = match node.op {
            Op::Alloc { bytes, .. } => {
                let earlier = get(value);
                self.spend(bytes / BYTES_PER_STEP)?;
                match self.instance.objects.bytes_mut(earlier, bytes as usize) {
                    Some(memory) => {
                        memory.fill(UNWRITTEN);
                        earlier
                    }
                    None => {
                        let left = self.instance.bytes_left.checked_sub(bytes.into());
                        self.instance.bytes_left =
                            left.ok_or(Stop::Error(EvalError::OutOfMemory))?;
                        self.instance.objects.add(vec![UNWRITTEN; bytes as usize])
                    }
                }
            }
            Op::Offset { base, bytes } => get(base).wrapping_add(bytes.into()),
            Op::Index { base, index, stride } => {
                let bytes = u32::try_from(get(index)).ok().and_then(|it| it.checked_mul(stride));
                get(base).wrapping_add(bytes.ok_or(OUTSIDE)?.into())
            }
            Op::Load { address } => {
                let (ty, address) =
                    (function.ty(value), aligned(get(address), function.ty(value))?);
                let memory = self.memory();
                let bytes = memory.bytes(address, ty.bytes() as usize).ok_or(OUTSIDE)?;
                if ty == Scalar::Bool && bytes[0] > 1 {
                    return Err(Stop::Broken("a bool that is neither 0 nor 1"));
                }
                ty.read(bytes)
            }
            Op::Store { address, value } => {
                let (ty, bits) = (function.ty(value), get(value));
                let address = aligned(get(address), ty)?;
                ty.write(
                    bits,
                    self.memory().bytes_mut(address, ty.bytes() as usize).ok_or(OUTSIDE)?,
                );
                0
            }
            Op::Copy { to, from, bytes, .. } => {
                let (to, from) = (get(to), get(from));
                if to != from && to.abs_diff(from) < bytes.into() {
                    return Err(Stop::Broken("a copy between ranges that partly overlap"));
                }
                self.spend(bytes / BYTES_PER_STEP)?;
                let source = self.memory().bytes(from, bytes as usize).ok_or(OUTSIDE)?.to_vec();
                self.memory().bytes_mut(to, source.len()).ok_or(OUTSIDE)?.copy_from_slice(&source);
                0
            }
            Op::Fill { to, byte, bytes, .. } => {
                let to = get(to);
                self.spend(bytes / BYTES_PER_STEP)?;
                self.memory().bytes_mut(to, bytes as usize).ok_or(OUTSIDE)?.fill(byte);
                0
            }
            Op::Check { condition, site } if get(condition) == 0 => return Err(Stop::Fault(site)),
            Op::Assume { condition } if get(condition) == 0 => {
                return Err(Stop::Broken("an assumption that does not hold"));
            }
            Op::Check { .. } | Op::Assume { .. } | Op::Keep { .. } => 0,
            Op::Disjoint { a, a_bytes, b, b_bytes, site } => {
                let end = |start, bytes| get(start).saturating_add(get(bytes));
                if get(a).max(get(b)) < end(a, a_bytes).min(end(b, b_bytes)) {
                    return Err(Stop::Error(EvalError::Overlap(site)));
                }
                0
            }
            Op::Call { callee, ref arguments } => {
                let arguments: SmallVec<[u64; 8]> = arguments.iter().copied().map(get).collect();
                self.spend(arguments.len() as u32 / ITEMS_PER_STEP)?;
                self.note(id, Step::Call(value));
                if self.instance.module.functions[callee].kind != FunctionKind::Stream {
                    self.enter(callee, &arguments);
                    return Ok(());
                }
                self.step_arguments = arguments.into_vec();
                match self.resumable.is_empty() {
                    true => self.enter(callee, &[]),
                    false => self.frames.append(&mut self.resumable),
                }
                return Ok(());
            }
            Op::CallNative { native, ref arguments } => {
                let arguments: Vec<u64> = arguments.iter().copied().map(get).collect();
                let mut memory = View { objects: &mut self.instance.objects, host: self.host };
                i64::from(self.natives.call(native.as_u32(), &arguments, &mut memory)) as u64
            }
            Op::Yield => {
                let functions = &self.instance.module.functions;
                let is_stream =
                    |frame: &Frame| functions[frame.function].kind == FunctionKind::Stream;
                let stream = self.frames.iter().position(is_stream).filter(|&at| at > 0);
                let stream = stream.ok_or(Stop::Broken("a yield outside a step"))?;
                self.instance.suspended = self.frames.split_off(stream);
                self.deliver(0);
                return Ok(());
            }
            Op::StepArgument(position) => *self
                .step_arguments
                .get(position as usize)
                .ok_or(Stop::Broken("no such argument"))?,
            ref op => match fold::compute(function, function.ty(value), op, |it| Some(get(it))) {
                Some(bits) => bits,
                None if let Op::Binary { overflow: Overflow::Check(site), .. } = *op => {
                    return Err(Stop::Fault(site));
                }
                None => return Err(Stop::Broken("a result that does not fit, or a zero divisor")),
            },
        };
        self.set(value, result);
        Ok(())
    }
}

fn aligned(address: u64, ty: Scalar) -> Result<u64, Stop> {
    let is_aligned = address.is_multiple_of(ty.bytes().into());
    if is_aligned { Ok(address) } else { Err(Stop::Broken("a misaligned access")) }
}
