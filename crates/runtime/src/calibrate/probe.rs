//! A module whose entry runs one instruction many times.

use crate::bytecode::{Action, FunctionHeader, Instruction, Kind, NO_SITE, Sections};
use crate::host::{Memory, Natives, Status};
use crate::ops::{BinaryOp, UnaryOp};
use crate::vm::{Buffer, Region, Vm};
use crate::{Module, Note, Scalar, Trust};

const COPIES: u64 = 8;
const PASSES: u64 = 64;

// The entry's parameters are slots 1 to 8.
const A: u64 = 1;
const B: u64 = 2;
const POINTER: u64 = 3;
const ZERO: u64 = 4;
const ONE: u64 = 5;
const END: u64 = 6;
const INDEX: u64 = 7;
const SPARE: u64 = 8;
/// The loops' counters follow the slots.
const COUNTER: u64 = 9;
const FRAME: u64 = 11;

/// Each check passes on one of these pairs, and the last is the slowest to divide.
const INTEGERS: [[u64; 2]; 5] = [[1, 1], [0, 1], [1, 0], [0, 0], [i64::MAX as u64, 3]];
const FLOATS: [[f64; 2]; 3] = [[1.0, 1.0], [0.3, 1.7], [1.7, 0.3]];
/// Each set of operands is tried with the result apart, and with it fed to the next copy. The general
/// forms try one operator in each.
pub(super) const TRIALS: usize = BinaryOp::ALL.len();

/// Bytes with no allocator. Probes are of known sizes.
struct Bytes<const N: usize>([u8; N], usize);

impl<const N: usize> Bytes<N> {
    const EMPTY: Self = Self([0; N], 0);

    fn get(&self) -> &[u8] {
        &self.0[..self.1]
    }

    fn push(&mut self, action: Action, operands: &[u64], list: &[u64]) {
        Instruction::new(action, operands).expect("the VM has it").encode(list, self);
    }
}

impl<const N: usize> Extend<u8> for Bytes<N> {
    fn extend<T: IntoIterator<Item = u8>>(&mut self, bytes: T) {
        bytes.into_iter().for_each(|byte| (self.0[self.1], self.1) = (byte, self.1 + 1));
    }
}

struct Idle;

impl Natives for Idle {
    fn call(&mut self, _: u32, _: &[u64], _: &mut dyn Memory) -> i32 {
        0
    }
}

pub(super) struct Probe {
    action: Action,
    trial: usize,
    values: [u64; 2],
    /// The number of bytes or of arguments.
    size: u64,
}

/// The type of the operands, where it is a float.
fn float_type(action: Action) -> Option<Scalar> {
    use Action::*;
    let (Branch(_, ty, _)
    | BranchImmediate(_, ty, _)
    | Check(_, ty)
    | Compare(_, ty)
    | Cast(ty, _)
    | Unary(_, ty)
    | Binary(_, ty)
    | BinaryImmediate(_, ty)
    | MultiplyAdd(ty)
    | MultiplySubtract(ty)
    | SelectIf(_, ty)) = action
    else {
        return None;
    };
    ty.is_float().then_some(ty)
}

impl Probe {
    /// Gives `None` for a trial that would repeat another.
    pub(super) fn new(action: Action, trial: usize, size: u64) -> Option<Self> {
        let is_general = action.kinds().iter().any(|it| matches!(it, Kind::Integer | Kind::Number));
        let values = match float_type(action) {
            _ if is_general => INTEGERS[4],
            None => *INTEGERS.get(trial / 2)?,
            Some(ty) => {
                // Bits of 1 are the least subnormal, which some processors are slow on.
                let greatest =
                    ty.float_bits(if ty == Scalar::F32 { f32::MAX.into() } else { f64::MAX });
                let plain = FLOATS.iter().map(|pair| pair.map(|it| ty.float_bits(it)));
                plain.chain([[3, ty.float_bits(1.0)], [greatest, 3]]).nth(trial / 2)?
            }
        };
        Some(Self { action, trial, values, size })
    }

    /// The slots that the instruction reads, in order. Any others are `B`.
    fn inputs(&self) -> &'static [u64] {
        use Action::*;
        match self.action {
            LoadElement(_) => &[ZERO],
            LoadPointer(_) | LoadIndexed(_) | LoadBounded(_) => &[POINTER, ZERO, ONE],
            StoreElement(_) => &[A, ZERO],
            StorePointer(_) | StoreIndexed(_) | StoreBounded(_) => &[A, POINTER, ZERO, ONE],
            CheckApart() => &[ZERO, ONE, ONE, END],
            Copy() | Fill() => &[POINTER, SPARE],
            _ => &[A],
        }
    }

    fn write_copy<const N: usize>(&self, code: &mut Bytes<N>) {
        use Action::*;
        match self.action {
            // What cannot run alone is charged for its partner too.
            LoopEnter(_) => {
                let next = next_bytes();
                code.push(self.action, &[ZERO, ONE, COUNTER + 1, 1, next], &[]);
                code.push(LoopNext(), &[SPARE, COUNTER + 1, next], &[]);
            }
            Return() | Unreachable() => Self { action: Call(), ..*self }.write_copy(code),
            LoopNext() | LoopSkip() => {}
            Table() => code.push(Table(), &[A, 1, 4, 1], &[4]),
            action => {
                let (mut inputs, mut operands) = (self.inputs().iter(), [0; 8]);
                for (operand, kind) in operands.iter_mut().zip(action.kinds()) {
                    *operand = match kind {
                        Kind::In => *inputs.next().unwrap_or(&B),
                        Kind::Out => [SPARE, A][self.trial % 2],
                        Kind::Immediate => self.values[1],
                        Kind::Frame => FRAME,
                        Kind::Site => NO_SITE.into(),
                        Kind::Arguments => self.size,
                        Kind::Bytes => self.size.max(1),
                        Kind::Length | Kind::Stride => 1,
                        Kind::Integer => [Scalar::I64, Scalar::I16][self.trial % 2] as u64,
                        Kind::Number => 1 + self.trial as u64 % 10,
                        Kind::UnaryOperator => (self.trial % UnaryOp::ALL.len()) as u64,
                        Kind::BinaryOperator => self.trial as u64,
                        _ => 0,
                    };
                }
                if action == AnyCast() {
                    operands[2] = [Scalar::F64, Scalar::U64, Scalar::F32][self.trial % 3] as u64;
                }
                let list =
                    &[A; super::ARGUMENTS as usize][..self.size.min(super::ARGUMENTS) as usize];
                code.push(action, &operands[..action.kinds().len()], list);
            }
        }
    }

    /// A callee that returns at once, then the entry. Also gives how often the instruction runs.
    fn file(&self) -> (Bytes<512>, u64) {
        let (mut body, mut code, mut functions) =
            (Bytes::<288>::EMPTY, Bytes::<352>::EMPTY, Bytes::<32>::EMPTY);
        (0..COPIES).for_each(|_| self.write_copy(&mut body));
        let runs = if body.1 == 0 { PASSES } else { PASSES * COPIES };
        if self.action == Action::LoopSkip() {
            let own = Instruction::new(self.action, &[0; 4]).map_or(0, |it| it.head_bytes() as u64);
            body.push(self.action, &[INDEX, COUNTER, own, next_bytes()], &[]);
        }
        let (parameters, length) =
            (self.size.min(super::ARGUMENTS) as u32, body.1 as u64 + next_bytes());
        FunctionHeader { start: 0, parameters, slots: parameters + 1, counters: 0 }
            .encode(&mut functions);
        code.push(Action::Return(), &[0], &[]);
        FunctionHeader { start: code.1 as u32, parameters: 8, slots: 9, counters: 2 }
            .encode(&mut functions);
        code.push(Action::LoopEnter(Scalar::I64), &[INDEX, END, COUNTER, PASSES, length], &[]);
        code.extend(body.get().iter().copied());
        code.push(Action::LoopNext(), &[INDEX, COUNTER, length], &[]);
        code.push(Action::Return(), &[0], &[]);

        let (mut file, entries, natives) =
            (Bytes::EMPTY, &1u32.to_le_bytes(), &parameters.to_le_bytes());
        let (functions, code) = (functions.get(), code.get());
        Sections { instance_bytes: 8, functions, entries, natives, code, ..Sections::default() }
            .write(&mut file);
        (file, runs)
    }

    /// Thousandths of a tick for one run of the instruction, unless it faults on these operands.
    pub(super) fn time(&self, rounds: u32, clock: &mut dyn FnMut() -> u64) -> Option<u32> {
        let (file, runs) = self.file();
        let module = Module::verify(file.get(), Trust::Authentic, &mut [Note::default(); 8]);
        let module = module.expect("a probe is valid");
        let (mut instance, mut slots, mut memory) =
            ([0; 8], [0; 24], [0; 2 * super::BYTES as usize]);
        let mut vm = Vm::new(&module, &mut instance, &mut slots).ok()?;
        let [pointer, other] =
            [0, super::BYTES as u32].map(|offset| Region::Buffer(0).pointer(offset));
        let arguments = [self.values[0], self.values[1], pointer, 0, 1, PASSES, 0, other];
        let mut best = u64::MAX;
        for _ in 0..rounds.max(1) {
            let start = clock();
            let outcome = vm.call(0, &arguments, &mut [Buffer::Writable(&mut memory)], &mut Idle);
            best = best.min(clock().wrapping_sub(start));
            (outcome == Ok(Status::OK)).then_some(())?;
        }
        Some(best.saturating_mul(1000).div_ceil(runs).try_into().unwrap_or(u32::MAX))
    }
}

fn next_bytes() -> u64 {
    Instruction::new(Action::LoopNext(), &[0; 3]).map_or(0, |it| it.head_bytes() as u64)
}
