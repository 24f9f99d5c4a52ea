//! Every operator, method and cast at the edges of every numeric type, against big integers.

use std::fmt::Write;

use libtest_mimic::Trial;
use num_bigint::BigInt;
use plimsoll::{CallError, Source, Value};

use crate::engines;

/// A value, or the kind of a fault.
type Answer = Result<Value, &'static str>;

/// An integer, `Fixed` or `Multiword` type. Its values are taken as raw integers.
#[derive(Clone, Copy, PartialEq)]
struct Number {
    name: &'static str,
    bits: u32,
    signed: bool,
    frac: u32,
    word: u32,
}

const fn number(name: &'static str, bits: u32, signed: bool, frac: u32) -> Number {
    Number { name, bits, signed, frac, word: 64 }
}

const fn narrow(name: &'static str, bits: u32, signed: bool, frac: u32) -> Number {
    Number { name, bits, signed, frac, word: 32 }
}

const NUMBERS: &[Number] = &[
    number("i8", 8, true, 0),
    number("i16", 16, true, 0),
    number("i32", 32, true, 0),
    number("i64", 64, true, 0),
    number("u8", 8, false, 0),
    number("u16", 16, false, 0),
    number("u32", 32, false, 0),
    number("u64", 64, false, 0),
    number("Word", 64, true, 0),
    number("Byte", 8, false, 0),
    number("Fixed<0>", 64, true, 0),
    number("Fixed<16>", 64, true, 16),
    number("Fixed<32>", 64, true, 32),
    number("Fixed<61>", 64, true, 61),
    number("Multiword<1>", 64, true, 0),
    number("Multiword<2, 40>", 128, true, 40),
    number("Multiword<5>", 320, true, 0),
    number("Multiword<5, 130>", 320, true, 130),
    narrow("Word", 32, true, 0),
    narrow("Byte", 8, false, 0),
    narrow("Fixed<12>", 32, true, 12),
    narrow("Multiword<3, 20>", 96, true, 20),
];
const COUNT: Number = NUMBERS[3];

impl Number {
    fn is_fixed(self) -> bool {
        self.name.starts_with("Fixed")
    }

    fn is_multiword(self) -> bool {
        self.name.starts_with("Multiword")
    }

    fn is_exact(self) -> bool {
        self.name.starts_with(['i', 'u'])
    }

    fn is_integer(self) -> bool {
        !self.is_fixed() && !self.is_multiword()
    }

    fn least(self) -> BigInt {
        BigInt::from(-i32::from(self.signed)) << (self.bits - 1)
    }

    fn greatest(self) -> BigInt {
        self.least() + (BigInt::from(1) << self.bits) - 1
    }

    fn wrap(self, a: &BigInt) -> BigInt {
        ((a - self.least()) & (self.greatest() - self.least())) + self.least()
    }

    fn value(self, a: &BigInt) -> Value {
        let fraction_bits = self.frac;
        if self.is_multiword() {
            let limb = |at| number("", self.word, true, 0).wrap(&(a >> (at * self.word)));
            let limbs = (0..self.bits / self.word).map(|at| limb(at).try_into().unwrap());
            Value::Multiword { limbs: limbs.collect(), fraction_bits }
        } else if self.is_fixed() {
            Value::Fixed { raw: a.try_into().unwrap(), fraction_bits }
        } else {
            Value::Int(a.try_into().unwrap())
        }
    }

    fn wrapped(self, a: BigInt) -> Answer {
        Ok(self.value(&self.wrap(&a)))
    }

    fn saturated(self, a: BigInt) -> Answer {
        Ok(self.value(&a.clamp(self.least(), self.greatest())))
    }

    /// Wraps, unless the type is exact.
    fn plain(self, a: BigInt, fault: &'static str) -> Answer {
        if self.is_exact() && self.wrap(&a) != a { Err(fault) } else { self.wrapped(a) }
    }

    /// Edges, and seeded values of every length.
    fn samples(self) -> Vec<BigInt> {
        let mut random = fastrand::Rng::with_seed(self.bits.into());
        let (one, mut samples) = (BigInt::from(1), vec![self.least(), self.greatest()]);
        samples.extend([0, 1, -1, 2, -3, 7].map(BigInt::from));
        samples.extend([self.least() + 1, &one << (self.bits / 2), -(&one << self.frac)]);
        for eighths in 1..=8 {
            let bytes: Vec<u8> = (0..self.bits / 8).map(|_| random.u8(..)).collect();
            samples.push(BigInt::from_signed_bytes_le(&bytes) >> (self.bits * (8 - eighths) / 8));
        }
        samples.iter().map(|sample| self.wrap(sample)).collect()
    }
}

/// Entries, and the calls to make on each.
#[derive(Default)]
struct Suite {
    text: String,
    calls: Vec<(usize, String, Vec<Value>, Answer)>,
    entries: usize,
}

impl Suite {
    fn add(
        &mut self,
        head: String,
        body: &str,
        calls: impl IntoIterator<Item = (Vec<Value>, Answer)>,
    ) {
        writeln!(self.text, "export fn f{}{head} {{ {body} }}", self.entries).unwrap();
        let calls = calls
            .into_iter()
            .map(|(values, answer)| (self.entries, body.to_owned(), values, answer));
        self.calls.extend(calls);
        self.entries += 1;
    }

    fn unary(&mut self, ty: Number, result: &str, body: &str, model: impl Fn(BigInt) -> Answer) {
        let calls = ty.samples().into_iter().map(|a| (vec![ty.value(&a)], model(a)));
        self.add(format!("(a: {}) -> {result}", ty.name), body, calls);
    }

    fn binary(
        &mut self,
        ty: Number,
        result: &str,
        body: &str,
        model: impl Fn(&BigInt, &BigInt) -> Answer,
    ) {
        let samples = ty.samples();
        let pairs = samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b)));
        // Long division of many limbs is slow on the evaluator.
        let pairs = pairs.step_by(if ty.bits > 128 { 7 } else { 1 });
        let calls = pairs.map(|(a, b)| (vec![ty.value(a), ty.value(b)], model(a, b)));
        self.add(format!("(a: {0}, b: {0}) -> {result}", ty.name), body, calls);
    }

    fn shift(&mut self, ty: Number, body: &str, model: impl Fn(&BigInt, i64) -> Answer) {
        let bits = i64::from(ty.bits);
        let counts = [0, 1, 5, 31, 32, 63, 64, 65, 200, bits - 1, bits, bits + 1, -1, i64::MIN];
        let samples = ty.samples();
        let pairs = samples.iter().flat_map(|a| counts.map(|count| (a, count)));
        let calls = pairs.map(|(a, b)| (vec![ty.value(a), Value::Int(b.into())], model(a, b)));
        self.add(format!("(a: {0}, b: {1}) -> {0}", ty.name, COUNT.name), body, calls);
        for count in [0, 3, bits - 1] {
            let body = body.replace(" b", &format!(" {count}")).replace("(b", &format!("({count}"));
            self.unary(ty, ty.name, &body, |a| model(&a, count));
        }
    }

    fn run(self, word: u32) {
        let pin = if word == 32 { "require word == 32;\n" } else { "" };
        engines::on_each(&Source::new("numbers.plim", pin.to_owned() + &self.text), |engine| {
            for (entry, body, values, wanted) in &self.calls {
                let entry = engine.instance.interface().entry_named(&format!("f{entry}")).unwrap();
                let found = match engine.instance.call(
                    entry,
                    &mut values.clone(),
                    &mut engines::no_natives,
                ) {
                    Err(CallError::Fault(fault)) => Err(fault.kind.name()),
                    reply => {
                        Ok(reply.unwrap_or_else(|it| panic!("`{body}` of {values:?}: {it}")).value)
                    }
                };
                assert_eq!(&found, wanted, "`{body}` of {values:?} on {}", engine.name);
            }
        });
    }
}

/// The true result, or nothing for a zero divisor.
fn exact(ty: Number, op: &str, a: &BigInt, b: &BigInt) -> Result<BigInt, &'static str> {
    Ok(match op {
        "+" => a + b,
        "-" => a - b,
        "*" => (a * b) >> ty.frac,
        _ if *b == BigInt::ZERO => return Err("division"),
        "/" => (a << ty.frac) / b,
        _ => a % b,
    })
}

fn arithmetic(suite: &mut Suite, ty: Number) {
    for (op, method) in [("+", "add"), ("-", "sub"), ("*", "mul"), ("/", "div"), ("%", "rem")] {
        suite.binary(ty, ty.name, &format!("a {op} b"), |a, b| {
            let result = exact(ty, op, a, b)?;
            match op {
                "*" | "/" if ty.is_fixed() => ty.saturated(result),
                "/" | "%" => ty.plain(a / b, "division").and(ty.wrapped(result)),
                _ => ty.plain(result, "overflow"),
            }
        });
        if ty.is_integer() {
            let body = format!("a.wrapping_{method}(b)");
            suite.binary(ty, ty.name, &body, |a, b| ty.wrapped(exact(ty, op, a, b)?));
        }
        if ty.is_integer() && op != "%" {
            let body = format!("a.saturating_{method}(b)");
            suite.binary(ty, ty.name, &body, |a, b| ty.saturated(exact(ty, op, a, b)?));
        }
    }
    suite.binary(ty, "(bool, bool, bool, bool)", "(a < b, a >= b, a == b, a != b)", |a, b| {
        Ok(Value::Tuple([a < b, a >= b, a == b, a != b].map(Value::Bool).into()))
    });
    if ty.signed {
        suite.unary(ty, ty.name, "-a", |a| ty.plain(-a, "negation"));
    }
}

fn outcomes(suite: &mut Suite, ty: Number) {
    let halves = ty.name == "Word";
    let (pattern, high) = if halves { ("h, l", "h") } else { ("l", "a") };
    // A `Fixed` quotient can be too low, and has no arm for that.
    for op in ["+", "-", "*", "/"].into_iter().filter(|&op| op != "/" || !ty.is_fixed()) {
        let mut arms = "ok(l) => (0, a, l)".to_owned();
        if op == "/" {
            arms += ", zero_divisor(l) => (3, a, l)";
        }
        if ty.signed || matches!(op, "+" | "*") {
            write!(arms, ", overflow({pattern}) => (1, {high}, l)").unwrap();
        }
        if op == "-" || (ty.signed && op != "/") {
            write!(arms, ", underflow({pattern}) => (2, {high}, l)").unwrap();
        }
        let (result, body) = (format!("(u8, {0}, {0})", ty.name), format!("a {op} b {{ {arms} }}"));
        suite.binary(ty, &result, &body, |a, b| {
            let (outcome, result) = match exact(ty, op, a, b) {
                Ok(result) if result > ty.greatest() => (1, result),
                Ok(result) if result < ty.least() => (2, result),
                Ok(result) => (0, result),
                Err(_) => (3, a.clone()),
            };
            let high =
                if halves && matches!(outcome, 1 | 2) { &result >> ty.bits } else { a.clone() };
            Ok(Value::Tuple(vec![Value::Int(outcome), ty.wrapped(high)?, ty.wrapped(result)?]))
        });
    }
}

fn bits(suite: &mut Suite, ty: Number) {
    let unsigned = Number { signed: false, ..ty };
    suite.binary(ty, ty.name, "(a band b) bxor (a bor bnot b)", |a, b| {
        ty.wrapped((a & b) ^ (a | !b))
    });
    for op in ["lsl", "asl", "lsr", "asr"] {
        suite.shift(ty, &format!("a {op} b"), |a, count| {
            let inside = (0..ty.bits.into()).contains(&count);
            let count = match count {
                _ if ty.is_exact() && !inside && (op != "asl" || count < 0) => return Err("shift"),
                _ if ty.is_multiword() && !inside => ty.bits.into(),
                _ if ty.is_multiword() || ty.is_exact() => count,
                _ => count.rem_euclid(ty.word.into()),
            };
            match op {
                "lsl" => ty.wrapped(a << count),
                "asl" => ty.plain(a << count, "overflow"),
                "lsr" => ty.wrapped(unsigned.wrap(a) >> count),
                _ => ty.wrapped(a >> count),
            }
        });
    }
}

fn methods(suite: &mut Suite, ty: Number) {
    let unsigned = Number { signed: false, ..ty };
    suite.binary(ty, ty.name, "a.min(b)", |a, b| ty.wrapped(a.min(b).clone()));
    suite.binary(ty, ty.name, "a.max(b)", |a, b| ty.wrapped(a.max(b).clone()));
    if ty.signed {
        suite.unary(ty, ty.name, "a.abs()", |a| ty.plain(a.magnitude().clone().into(), "negation"));
    }
    if ty.is_fixed() {
        return;
    }
    if ty.signed {
        suite.unary(ty, ty.name, "a.saturating_abs()", |a| {
            ty.saturated(a.magnitude().clone().into())
        });
        suite.unary(ty, ty.name, "a.saturating_neg()", |a| ty.saturated(-a));
    }
    let counts = "[a.count_ones(), a.count_zeros(), a.leading_zeros(), a.trailing_zeros()]";
    suite.unary(ty, "[u32; 4]", counts, |a| {
        let (a, bits) = (unsigned.wrap(&a), u64::from(ty.bits));
        let ones = a.magnitude().count_ones();
        let counts = [ones, bits - ones, bits - a.bits(), a.trailing_zeros().unwrap_or(bits)];
        Ok(Value::Array(counts.map(|count| Value::Int(count.into())).into()))
    });
    suite.shift(ty, "a.rotate_right(b)", |a, count| {
        let (a, count) = (unsigned.wrap(a), count.rem_euclid(ty.bits.into()));
        ty.wrapped(&a >> count | &a << (i64::from(ty.bits) - count))
    });
}

fn casts(suite: &mut Suite, from: Number) {
    for &to in NUMBERS.iter().filter(|to| to.word == from.word || to.is_exact()) {
        if (from.is_fixed() && to.is_multiword()) || (from.is_multiword() && to.is_fixed()) {
            continue;
        }
        let scaled = |a: BigInt| (a << to.frac) >> from.frac;
        suite.unary(from, to.name, &format!("a as {}", to.name), |a| match to.is_fixed() {
            true => to.saturated(scaled(a)),
            false => to.plain(scaled(a), "narrowing"),
        });
        if from.is_integer() && matches!(to.name, "i8" | "u32" | "u64") {
            suite.unary(from, to.name, &format!("a as wrapping {}", to.name), |a| to.wrapped(a));
            suite
                .unary(from, to.name, &format!("a as saturating {}", to.name), |a| to.saturated(a));
        }
    }
}

/// Floats around each end of the type.
fn float_casts(suite: &mut Suite, to: Number) {
    let ends = [to.least(), to.greatest() + 1].map(|end| i128::try_from(end).unwrap() as f64);
    let ends = ends.map(|end| end / f64::from(to.frac).exp2());
    let near = ends.into_iter().flat_map(|end| [end - 1.0, end - 0.5, end, end + 0.5]);
    let samples: Vec<_> = near.chain([0.75, -2.25, f64::NAN, f64::INFINITY]).collect();
    let model = |a: f64| match (a * f64::from(to.frac).exp2()) as i128 {
        _ if to.is_exact() && a.is_nan() => Err("truncation"),
        whole if to.is_exact() => to.plain(whole.into(), "truncation"),
        whole => to.saturated(whole.into()),
    };
    let doubles = samples.iter().flat_map(|a| [a.next_down(), *a, a.next_up()]);
    let singles = samples.iter().map(|&a| a as f32).flat_map(|a| [a.next_down(), a, a.next_up()]);
    let body = format!("a as {}", to.name);
    suite.add(
        format!("(a: f64) -> {}", to.name),
        &body,
        doubles.map(|a| (vec![Value::F64(a)], model(a))),
    );
    let singles = singles.map(|a| (vec![Value::F32(a)], model(a.into())));
    suite.add(format!("(a: f32) -> {}", to.name), &body, singles);
    suite.unary(to, "f64", "a as f64", |a| {
        Ok(Value::F64(i128::try_from(a).unwrap() as f64 / f64::from(to.frac).exp2()))
    });
}

pub fn trials() -> Vec<Trial> {
    let trial = |&ty: &Number| {
        crate::trial(format!("numbers {} with {}-bit words", ty.name, ty.word), move || {
            let mut suite = Suite::default();
            arithmetic(&mut suite, ty);
            casts(&mut suite, ty);
            if !ty.is_fixed() {
                bits(&mut suite, ty);
            }
            if !ty.is_multiword() {
                outcomes(&mut suite, ty);
                methods(&mut suite, ty);
                float_casts(&mut suite, ty);
            }
            suite.run(ty.word);
        })
    };
    NUMBERS.iter().map(trial).collect()
}
