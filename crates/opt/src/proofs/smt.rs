//! Straight-line IR as SMT-LIB, and Z3 to decide it.
//!
//! An integer or a `bool` is a bit vector. A float is an IEEE 754 value, for which SMT-LIB has one
//! NaN and two zeros, as the language does.

use std::io::Write;
use std::process::{Command, Stdio};

use plimsoll_ir::{BinaryOp, Comparison, Function, Op, Overflow, Scalar, UnaryOp, Value};

use crate::ranges::Range;

/// Runs each query in a fresh context, and gives its answer. A model follows `sat`.
pub(super) fn solve(queries: &[String]) -> Vec<String> {
    let script: String =
        queries.iter().map(|it| format!("{it}\n(echo \"end\")\n(reset)\n")).collect();
    let mut command = Command::new("z3");
    command.args(["-in", "-t:120000"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut z3 = command.spawn().expect("z3 is installed");
    let mut input = z3.stdin.take().unwrap();
    std::thread::spawn(move || input.write_all(script.as_bytes()));
    let output = String::from_utf8(z3.wait_with_output().unwrap().stdout).unwrap();
    let answers: Vec<String> =
        output.split_terminator("end\n").map(|it| it.trim().into()).collect();
    assert_eq!(answers.len(), queries.len(), "{output}");
    answers
}

/// Each query asks for a counterexample, and there must be none.
pub(super) fn prove(claims: impl IntoIterator<Item = (String, String)>) {
    let (names, queries): (Vec<_>, Vec<_>) = claims.into_iter().unzip();
    assert!(!queries.is_empty());
    for (name, answer) in names.iter().zip(solve(&queries)) {
        assert_eq!(answer, "unsat", "{name}");
    }
}

/// A query for a case in which `claim` is false. Each value of the function is defined under its
/// own name, and each parameter `v` has its bits in `v.bits`.
pub(super) fn against(function: &Function, claim: &str) -> String {
    let mut text = String::new();
    for (value, node) in &function.values {
        let ty = function.ty(value);
        if node.op == Op::Parameter {
            text += &format!("(declare-const {value}.bits (_ BitVec {}))\n", ty.bits());
        }
        let sort = if ty.is_float() {
            format!("(_ FloatingPoint {})", precision(ty))
        } else {
            format!("(_ BitVec {})", ty.bits())
        };
        text += &format!("(define-fun {value} () {sort} {})\n", definition(function, value));
    }
    text + &format!("(assert (not {claim}))\n(check-sat)")
}

pub(super) fn number(ty: Scalar, number: i128) -> String {
    format!("(_ bv{} {})", number as u64 & (u64::MAX >> (64 - ty.bits())), ty.bits())
}

pub(super) fn in_range(ty: Scalar, value: Value, range: Range) -> String {
    let (at_most, low, high) = (order(ty, "le"), number(ty, range.low), number(ty, range.high));
    format!("(and ({at_most} {low} {value}) ({at_most} {value} {high}))")
}

/// Whether the result at twice the width differs from the wrapped one.
pub(super) fn overflows(op: BinaryOp, ty: Scalar, a: Value, b: Value) -> String {
    let (name, extend) = (op.name(), extension(ty, ty.bits()));
    format!("(distinct (bv{name} ({extend} {a}) ({extend} {b})) ({extend} (bv{name} {a} {b})))")
}

/// Whether any of the instructions faults.
pub(super) fn faults(function: &Function, instructions: &[Value]) -> String {
    let fault = |&value: &Value| match *function.op(value) {
        Op::Binary { op, a, b, overflow: Overflow::Check(_) } => {
            overflows(op, function.ty(a), a, b)
        }
        _ => "false".into(),
    };
    format!("(or false {})", instructions.iter().map(fault).collect::<Vec<_>>().join(" "))
}

pub(super) fn float(ty: Scalar, bits: &str) -> String {
    format!("((_ to_fp {}) {bits})", precision(ty))
}

fn precision(ty: Scalar) -> &'static str {
    if ty == Scalar::F32 { "8 24" } else { "11 53" }
}

fn extension(ty: Scalar, by: u32) -> String {
    format!("(_ {}_extend {by})", if ty.is_signed() { "sign" } else { "zero" })
}

fn order(ty: Scalar, relation: &str) -> String {
    format!("bv{}{relation}", if ty.is_signed() { 's' } else { 'u' })
}

fn definition(function: &Function, value: Value) -> String {
    let ty = function.ty(value);
    let typed = |bits: String| if ty.is_float() { float(ty, &bits) } else { bits };
    match *function.op(value) {
        Op::Parameter => typed(format!("{value}.bits")),
        Op::Const(bits) => typed(number(ty, bits.into())),
        Op::Unary { op, a } if ty.is_float() => format!("(fp.{} {a})", op.name()),
        Op::Unary { op, a } => unary(op, ty, a),
        Op::Binary { op, a, b, .. } if ty.is_float() => format!("(fp.{} RNE {a} {b})", op.name()),
        Op::Binary { op, a, b, .. } => binary(op, ty, a, b),
        Op::Compare { comparison, a, b } => {
            let relation = match (comparison, function.ty(a).is_float()) {
                (Comparison::Eq, false) => "=".into(),
                (Comparison::Ne, false) => "distinct".into(),
                (_, false) => order(function.ty(a), comparison.name()),
                (Comparison::Lt | Comparison::Gt, true) => format!("fp.{}", comparison.name()),
                _ => panic!("no proof needs {comparison:?} on floats"),
            };
            format!("(ite ({relation} {a} {b}) #b1 #b0)")
        }
        Op::Overflows { op, a, b } => {
            format!("(ite {} #b1 #b0)", overflows(op, function.ty(a), a, b))
        }
        Op::Bitcast { a } => format!("{a}.bits"),
        Op::Cast { a, .. } if ty.bits() < function.ty(a).bits() => {
            format!("((_ extract {} 0) {a})", ty.bits() - 1)
        }
        Op::Cast { a, .. } => {
            format!("({} {a})", extension(function.ty(a), ty.bits() - function.ty(a).bits()))
        }
        Op::Select { condition, then, otherwise } => {
            format!("(ite (= {condition} #b1) {then} {otherwise})")
        }
        ref op => panic!("no proof needs {op:?}"),
    }
}

fn unary(op: UnaryOp, ty: Scalar, a: Value) -> String {
    let (width, count) = (ty.bits(), |count: u32| number(ty, count.into()));
    let bit = |at: u32| format!("((_ extract {at} {at}) {a})");
    let first_set = |position: &dyn Fn(u32) -> u32| {
        (0..width).rev().fold(count(width), |rest, skipped| {
            format!("(ite (= {} #b1) {} {rest})", bit(position(skipped)), count(skipped))
        })
    };
    match op {
        UnaryOp::Neg | UnaryOp::Not => format!("(bv{} {a})", op.name()),
        UnaryOp::Abs if ty.is_signed() => format!("(ite (bvslt {a} {}) (bvneg {a}) {a})", count(0)),
        UnaryOp::Abs => a.to_string(),
        UnaryOp::LeadingZeros => first_set(&|skipped| width - 1 - skipped),
        UnaryOp::TrailingZeros => first_set(&|skipped| skipped),
        UnaryOp::CountOnes => {
            let ones = (0..width).map(|at| format!(" ((_ zero_extend {}) {})", width - 1, bit(at)));
            format!("(bvadd{})", ones.collect::<String>())
        }
        _ => panic!("no proof needs {op:?}"),
    }
}

fn binary(op: BinaryOp, ty: Scalar, a: Value, b: Value) -> String {
    use BinaryOp::*;
    let count = format!("(bvand {b} {})", number(ty, (ty.bits() - 1).into()));
    match op {
        Add | Sub | Mul | And | Or | Xor => format!("(bv{} {a} {b})", op.name()),
        Div | Rem => format!("({} {a} {b})", order(ty, op.name())),
        Shl => format!("(bvshl {a} {count})"),
        Shr => format!("(bv{}shr {a} {count})", if ty.is_signed() { 'a' } else { 'l' }),
        Min => format!("(ite ({} {a} {b}) {a} {b})", order(ty, "le")),
        Max => format!("(ite ({} {a} {b}) {a} {b})", order(ty, "ge")),
        SaturatingAdd => {
            let (least, greatest) = (number(ty, ty.least()), number(ty, ty.greatest()));
            let nearest =
                format!("(ite ({} {b} {}) {least} {greatest})", order(ty, "lt"), number(ty, 0));
            format!("(ite {} {nearest} (bvadd {a} {b}))", overflows(Add, ty, a, b))
        }
        _ => panic!("no proof needs {op:?}"),
    }
}
