//! A rule holds if both sides fault alike, and give one result where they do not.

use plimsoll_ir::{Builder, Function, FunctionKind, Op, Scalar, SiteId, Value, fold};

use super::smt;
use crate::rules::{Bindings, CONDITION, Rule, VARIABLES, table};

/// The precondition, the pattern and the replacement in one function, each with its instructions.
struct Sides {
    function: Function,
    parts: [(Value, Vec<Value>); 3],
}

impl Sides {
    /// `constant` fixes the variable `c`.
    fn new(rule: &Rule, ty: Scalar, constant: Option<u64>) -> Self {
        let mut types = [ty; VARIABLES.len()];
        types[CONDITION] = Scalar::Bool;
        let mut builder = Builder::new("rule", FunctionKind::Plain, &types, None);
        let values = std::array::from_fn(|it| match constant {
            Some(bits) if VARIABLES[it] == "c" => Some(builder.emit(ty, Op::Const(bits))),
            _ => Some(builder.parameter(it)),
        });
        let parts = [&rule.precondition, &rule.pattern, &rule.replacement].map(|term| {
            let bindings = Bindings { ty: Some(ty), values };
            let value = term.build(&mut builder, &bindings, Some(SiteId::from_u32(0)));
            (value, builder.rewrite(Function::ENTRY).0)
        });
        Self { function: builder.function_mut().take(), parts }
    }

    fn query(&self) -> String {
        let [(applies, _), (before, old), (after, new)] = &self.parts;
        let [old, new] = [old, new].map(|it| smt::faults(&self.function, it));
        let same = format!("(and (= {old} {new}) (or {old} (= {before} {after})))");
        smt::against(&self.function, &format!("(=> (= {applies} #b1) {same})"))
    }

    /// One side, by the operators that the engines use. Absent where it faults.
    fn run(&self, part: usize, arguments: &[u64]) -> Option<u64> {
        let mut bits = std::collections::HashMap::new();
        for (&parameter, &argument) in self.function.parameters().iter().zip(arguments) {
            bits.insert(parameter, self.function.ty(parameter).wrap(argument));
        }
        let (function, (result, instructions)) = (&self.function, &self.parts[part]);
        for &value in instructions {
            let known = |it| function.as_constant(it).or(bits.get(&it).copied());
            bits.insert(
                value,
                fold::compute(function, function.ty(value), function.op(value), known)?,
            );
        }
        function.as_constant(*result).or(bits.get(result).copied())
    }
}

/// Division by an unknown is too hard for the solver at the wider types. So it first shows that
/// the precondition admits only powers of two, and then takes those one at a time.
fn queries(rule: &Rule, ty: Scalar) -> Vec<String> {
    let general = Sides::new(rule, ty, None);
    let applies = general.parts[0].0;
    if general.function.as_constant(applies).is_some() {
        return vec![general.query()];
    }
    let powers = (0..ty.bits()).map(|exponent| 1u64 << exponent);
    let c = general.function.parameters()[VARIABLES.iter().position(|&it| it == "c").unwrap()];
    let cases: String =
        powers.clone().map(|it| format!(" (= {c} {})", smt::number(ty, it.into()))).collect();
    let complete = smt::against(&general.function, &format!("(=> (= {applies} #b1) (or{cases}))"));
    powers.map(|it| Sides::new(rule, ty, Some(it)).query()).chain([complete]).collect()
}

#[test]
fn every_rule_holds_for_every_type_that_it_names() {
    let mut claims = Vec::new();
    for (line, rule) in table().map(|line| (line, Rule::parse(line))) {
        for ty in Scalar::ALL.into_iter().filter(|&ty| (rule.admits)(ty)) {
            claims.extend(queries(&rule, ty).into_iter().map(|it| (format!("{line} at {ty}"), it)));
        }
    }
    smt::prove(claims);
}

#[test]
fn tempting_rules_have_counterexamples_that_the_operators_confirm() {
    for (line, ty) in [
        ("float: (mul x 0.0) -> 0.0", Scalar::F64),
        ("float: (add x 0.0) -> x", Scalar::F32),
        ("float: (add (add x y) z) -> (add x (add y z))", Scalar::F32),
        (
            "integer: (add.checked (add.checked x y) z) -> (add.checked x (add.checked y z))",
            Scalar::I64,
        ),
        ("integer: (sub.checked (add x y) y) -> x", Scalar::U8),
        ("integer: (div x 2) -> (shr x 1)", Scalar::I32),
    ] {
        let sides = Sides::new(&Rule::parse(line), ty, None);
        let asked = sides.query() + "\n(get-value (v0.bits v1.bits v2.bits))";
        let answer = smt::solve(&[asked]).remove(0);
        assert!(answer.starts_with("sat"), "{line}: {answer}");
        let digits = answer.split("#x").skip(1).map(|it| it.split(')').next().unwrap());
        let arguments: Vec<u64> = digits.map(|it| u64::from_str_radix(it, 16).unwrap()).collect();
        let [before, after] = [1, 2].map(|part| sides.run(part, &arguments));
        let is_nan = |bits: Option<u64>| ty.is_float() && ty.float(bits.unwrap()).is_nan();
        assert!(before != after && !(is_nan(before) && is_nan(after)), "{line}: {answer}");
    }
}
