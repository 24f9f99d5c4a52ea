//! Two instructions of AVX-512 that LLVM does not find by itself.

use plimsoll_ir::{BinaryOp, Op, UnaryOp, Value};

use super::{LaneWriter, Vector};
use crate::llvm::function::type_name;

const REGISTER_BYTES: u32 = 64;
/// The truth table of each operand.
const COLUMNS: [u8; 3] = [0xf0, 0xcc, 0xaa];
const MOST_OPERATORS: u32 = 8;

impl LaneWriter<'_, '_> {
    /// The value, if it is three or more operators on the bits of three others. LLVM joins only two,
    /// and the guard on a sum has more.
    pub(super) fn in_one_instruction(&mut self, value: Value) -> Option<Vector> {
        let ty = self.ty(value);
        let fills_register = self.shape.lanes * ty.bytes() >= REGISTER_BYTES;
        (self.shape.register_bytes == REGISTER_BYTES && ty.is_integer() && fills_register)
            .then_some(())?;
        let (mut inputs, mut operators) = (Vec::new(), 0);
        let table = self.truth_table(value, &mut inputs, &mut operators)?;
        (operators >= 3 && inputs.len() == 3).then_some(())?;

        let inputs = inputs.into_iter().map(|it| self.vector(it)).collect::<Vec<_>>();
        let pieces: Vec<Vec<Vector>> =
            inputs.iter().map(|it| self.split(it, REGISTER_BYTES / ty.bytes())).collect();
        let mut results = Vec::new();
        for (number, like) in pieces[0].iter().enumerate() {
            let words =
                pieces.iter().map(|it| format!("bitcast {} to <16 x i32>", it[number].typed()));
            let words: Vec<String> = words.map(|it| self.make("i32", 16, it).typed()).collect();
            let call = format!(
                "call <16 x i32> @llvm.x86.avx512.pternlog.d.512({}, i32 {table})",
                words.join(", ")
            );
            let result = self.make("i32", 16, call).typed();
            results.push(self.like(like, format!("bitcast {result} to {}", like.ty())));
        }
        Some(self.join(&results))
    }

    /// The value, if it is the low halves of another. One permutation takes those of two registers.
    pub(super) fn halved(&mut self, value: Value) -> Option<Vector> {
        let Op::Cast { a, .. } = *self.op(value) else { return None };
        let (from, to) = (self.ty(a), self.ty(value));
        let suits = self.shape.register_bytes == REGISTER_BYTES
            && (from.is_integer()
                && to.is_integer()
                && from.bytes() == 2 * to.bytes()
                && to.bytes() > 1)
            && self.shape.lanes * to.bytes() >= REGISTER_BYTES
            // LLVM has one instruction that clamps and narrows.
            && !matches!(self.op(a), Op::Binary { op: BinaryOp::Min | BinaryOp::Max, .. })
            && self.is_stored(value);
        suits.then_some(())?;
        let (whole, element, lanes) = (self.vector(a), type_name(to), REGISTER_BYTES / to.bytes());
        let mut results = Vec::new();
        for pair in self.split(&whole, lanes / 2).chunks(2) {
            let [low, high] = [&pair[0], &pair[1]].map(|it| {
                self.make(
                    element,
                    lanes,
                    format!("bitcast {} to <{lanes} x {element}>", it.typed()),
                )
            });
            results.push(self.shuffle(&low, &high, (0..lanes).map(|lane| Some(2 * lane))));
        }
        Some(self.join(&results))
    }

    /// Whether it goes straight to memory, and comes from what LLVM could not compute narrower.
    fn is_stored(&self, value: Value) -> bool {
        let is_fit = matches!(self.op(value), Op::Cast { fits: true, .. });
        let widens = |&it: &Value| {
            matches!(*self.op(it), Op::Cast { a, .. } if self.ty(a).bytes() <= self.ty(value).bytes())
                && self.varying.contains(&it)
        };
        let stores =
            |&it: &Value| matches!(*self.op(it), Op::Store { value: own, .. } if own == value);
        is_fit && self.own.iter().any(stores) && !self.own.iter().any(widens)
    }

    fn truth_table(
        &self,
        value: Value,
        inputs: &mut Vec<Value>,
        operators: &mut u32,
    ) -> Option<u8> {
        let is_open = self.varying.contains(&value) && *operators < MOST_OPERATORS;
        match *self.op(value) {
            Op::Unary { op: UnaryOp::Not, a } if is_open => {
                Some(!self.truth_table(a, inputs, operators)?)
            }
            Op::Binary {
                op: op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor), a, b, ..
            } if is_open => {
                *operators += 1;
                let (a, b) = (
                    self.truth_table(a, inputs, operators)?,
                    self.truth_table(b, inputs, operators)?,
                );
                Some(plimsoll_ir::ops::binary(op, plimsoll_ir::Scalar::U8, a.into(), b.into()) as u8)
            }
            _ => {
                let number = inputs.iter().position(|&it| it == value).unwrap_or(inputs.len());
                inputs.extend((number == inputs.len()).then_some(value));
                COLUMNS.get(number).copied()
            }
        }
    }
}
