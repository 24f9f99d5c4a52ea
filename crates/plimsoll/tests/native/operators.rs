//! Every operator and cast, on every type and target, against the evaluator. On the small cores
//! this is the test of the prelude's long division and soft floating point.

use plimsoll::ir::{EntryKind, Native, Scalar, TypeKind};
use plimsoll::{CallError, Compiled, EngineKind, Instance, Value};
use plimsoll_codegen::{ObjectOptions, Target};

use crate::tools::{compile, instantiate, object, runnable_targets};

const INTEGERS: [&str; 8] = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"];
const FLOATS: [&str; 2] = ["f32", "f64"];

/// A program with one entry for each expression in `a` and `b`, given with their type and its own.
fn program(expressions: &[(&str, String, &str)]) -> Compiled {
    let entry = |(index, (from, expression, to)): (usize, &(&str, String, &str))| {
        format!("export fn f{index}(a: {from}, b: {from}) -> {to} {{ {expression} }}\n")
    };
    compile(&expressions.iter().enumerate().map(entry).collect::<String>())
}

/// Bits in long runs, which reach carries, ties and the ends of every range.
fn pattern(random: &mut fastrand::Rng, width: u32) -> u64 {
    let power = |random: &mut fastrand::Rng| 1u64 << random.u32(0..width);
    let bits = match random.u8(0..6) {
        0 => random.u64(0..4),
        1 => power(random),
        2 => power(random).wrapping_sub(power(random)),
        3 => power(random) | power(random),
        4 => random.u64(..) >> random.u32(0..64),
        _ => random.u64(..),
    };
    (if random.u8(0..3) == 0 { !bits } else { bits }) & (u64::MAX >> (64 - width))
}

fn operand(random: &mut fastrand::Rng, ty: Scalar) -> Value {
    if !ty.is_float() {
        return Value::Int(ty.number(ty.wrap(pattern(random, ty.bits()))));
    }
    let fraction_bits = if ty == Scalar::F32 { 23 } else { 52 };
    let exponent_bits = ty.bits() - 1 - fraction_bits;
    let exponent = match random.bool() {
        true => (1 << (exponent_bits - 1)) - 8 + random.u64(0..80),
        false => pattern(random, exponent_bits),
    };
    let sign = u64::from(random.bool()) << (ty.bits() - 1);
    let bits = sign | exponent << fraction_bits | pattern(random, fraction_bits);
    if ty == Scalar::F32 {
        Value::F32(f32::from_bits(bits as u32))
    } else {
        Value::F64(f64::from_bits(bits))
    }
}

fn agree_everywhere(compiled: &Compiled, cases_each: usize) {
    let interface = compiled.interface();
    let mut random = fastrand::Rng::with_seed(7);
    let mut cases = Vec::new();
    for (id, entry) in interface.entries.iter().filter(|(_, it)| it.kind != EntryKind::Init) {
        let TypeKind::Scalar(ty) = interface.types[entry.signature.parameters[0].ty].kind else {
            unreachable!()
        };
        cases.extend(
            (0..cases_each).map(|_| (id, [operand(&mut random, ty), operand(&mut random, ty)])),
        );
    }
    let answers = |mut instance: Instance<'_>| -> Vec<_> {
        let host = &mut |_: &Native, _: &mut [Value]| Err(1);
        let answer = |(entry, operands): &(_, [Value; 2])| match instance.call(
            *entry,
            &mut operands.clone(),
            host,
        ) {
            Ok(reply) => Ok(reply.value),
            Err(CallError::Fault(fault)) => Err(fault),
            Err(error) => panic!("{error}"),
        };
        cases.iter().map(answer).collect()
    };
    let expected = answers(compiled.instantiate(EngineKind::Evaluator).unwrap());
    let unoptimised = ObjectOptions { optimise: false, ..ObjectOptions::new(Target::X86_64) };
    for options in runnable_targets().map(ObjectOptions::new).chain([unoptimised]) {
        let given = answers(instantiate(compiled, &object(compiled, &options)));
        for (((entry, operands), given), expected) in cases.iter().zip(&given).zip(&expected) {
            assert_eq!(
                given,
                expected,
                "line {} with {operands:?} and {options:?}",
                entry.as_u32() + 1
            );
        }
    }
}

#[test]
fn integer_operators() {
    let mut expressions = Vec::new();
    for ty in INTEGERS {
        let infix =
            "+ - * / % band bor bxor lsl asl lsr asr".split(' ').map(|it| format!("a {it} b"));
        let wrapping = "add sub mul div rem".split(' ').map(|it| format!("a.wrapping_{it}(b)"));
        let saturating = "add sub mul".split(' ').map(|it| format!("a.saturating_{it}(b)"));
        let counted = "wrapping_lsl wrapping_lsr wrapping_asr rotate_left min max"
            .split(' ')
            .map(|it| format!("a.{it}(b)"));
        let counts = "leading_zeros trailing_zeros count_ones"
            .split(' ')
            .map(|it| format!("a.{it}() as {ty}"));
        let others =
            ["bnot a", "a.wrapping_neg()", "a.wrapping_abs()", "a / 10", "a % 7"].map(String::from);
        let all =
            infix.chain(wrapping).chain(saturating).chain(counted).chain(counts).chain(others);
        expressions.extend(all.map(|expression| (ty, expression, ty)));
        expressions.push((ty, "(a < b, a <= b, a == b)".into(), "(bool, bool, bool)"));
    }
    for ty in ["Word", "Fixed<32>"] {
        let operands = |it| format!("(a as {ty} {it} b as {ty}) as Word");
        expressions.extend(["*", "/"].map(|it| ("Word", operands(it), "Word")));
    }
    agree_everywhere(&program(&expressions), 60);
}

#[test]
fn float_operators() {
    let mut expressions = Vec::new();
    for ty in FLOATS {
        expressions.extend("+ - * / %".split(' ').map(|it| (ty, format!("a {it} b"), ty)));
        expressions
            .extend(["-a", "a.abs()", "a.sqrt()", "a * b + a"].map(|it| (ty, it.into(), ty)));
        expressions
            .extend("< <= == != >= >".split(' ').map(|it| (ty, format!("a {it} b"), "bool")));
    }
    agree_everywhere(&program(&expressions), 1000);
}

#[test]
fn casts() {
    let mut expressions = Vec::new();
    for from in INTEGERS.into_iter().chain(FLOATS) {
        expressions.extend(FLOATS.map(|to| (from, format!("a as {to}"), to)));
        for manner in ["", "saturating"] {
            expressions.extend(INTEGERS.map(|to| (from, format!("a as {manner} {to}"), to)));
        }
    }
    agree_everywhere(&program(&expressions), 100);
}
