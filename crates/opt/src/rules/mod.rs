//! The algebraic rewrites. `table.txt` declares each once, for the optimiser and for its proof.
//!
//! Only the instruction at the root of a pattern is replaced, and its check must match the
//! pattern's. Those under it stay as long as they can fault, so only their values matter.

mod parse;

use std::sync::LazyLock;

use plimsoll_ir::{
    BinaryOp, Builder, Comparison, Function, Op, Overflow, Scalar, SiteId, UnaryOp, Value,
};
use rustc_hash::FxHashMap;

pub(crate) const VARIABLES: [&str; 6] = ["x", "y", "z", "c", "d", "p"];
const CONSTANTS: std::ops::Range<usize> = 3..5;
pub(crate) const CONDITION: usize = 5;

pub(crate) struct Rule {
    pub admits: fn(Scalar) -> bool,
    pub pattern: Term,
    pub replacement: Term,
    /// Made of constants alone.
    pub precondition: Term,
}

pub(crate) enum Term {
    Variable(usize),
    Number(f64),
    Truth(bool),
    Apply(Operator, Vec<Term>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Unary(UnaryOp),
    Binary { op: BinaryOp, checked: bool },
    Compare(Comparison),
    Select,
}

/// The rule's type, and the value of each variable.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bindings {
    pub ty: Option<Scalar>,
    pub values: [Option<Value>; VARIABLES.len()],
}

pub(crate) fn table() -> impl Iterator<Item = &'static str> {
    include_str!("table.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

static BY_ROOT: LazyLock<FxHashMap<Operator, Vec<Rule>>> = LazyLock::new(|| {
    let mut rules: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for rule in table().map(Rule::parse) {
        let Term::Apply(root, _) = rule.pattern else { panic!("a pattern is an operation") };
        rules.entry(root).or_default().push(rule);
    }
    rules
});

/// The value that replaces an instruction. New instructions go to the builder's current block.
pub(crate) fn rewrite(builder: &mut Builder, value: Value) -> Option<Value> {
    let op = builder.function().op(value);
    let site = op.site();
    // A new sum would lose the claim that it fits, which is worth more to LLVM than the rewrite.
    let claims = matches!(op, Op::Binary { op: BinaryOp::Add, overflow: Overflow::Never, .. });
    BY_ROOT.get(&split(op, site.is_some())?.0)?.iter().find_map(|rule| {
        let bindings = rule.pattern.bind(builder.function(), value, Bindings::default(), true)?;
        let grows = matches!(rule.replacement, Term::Apply(..));
        if !(rule.admits)(bindings.ty?) || (claims && grows) {
            return None;
        }
        let holds = rule.precondition.build(builder, &bindings, site);
        (builder.function().as_constant(holds) == Some(1))
            .then(|| rule.replacement.build(builder, &bindings, site))
    })
}

/// The operator and the operands. Where it has fewer than three, the last repeats.
fn split(op: &Op, checked: bool) -> Option<(Operator, [Value; 3])> {
    Some(match *op {
        Op::Unary { op, a } => (Operator::Unary(op), [a; 3]),
        Op::Binary { op, a, b, .. } => (Operator::Binary { op, checked }, [a, b, b]),
        Op::Compare { comparison, a, b } => (Operator::Compare(comparison), [a, b, b]),
        Op::Select { condition, then, otherwise } => {
            (Operator::Select, [condition, then, otherwise])
        }
        _ => return None,
    })
}

fn bits_of(ty: Scalar, number: f64) -> u64 {
    if ty.is_float() { ty.float_bits(number) } else { ty.wrap(number as i64 as u64) }
}

impl Term {
    fn bind(
        &self,
        function: &Function,
        value: Value,
        mut bindings: Bindings,
        root: bool,
    ) -> Option<Bindings> {
        let (ty, constant) = (function.ty(value), function.as_constant(value));
        let fits = match *self {
            Self::Variable(CONDITION) => *bindings.values[CONDITION].get_or_insert(value) == value,
            Self::Variable(name) => {
                *bindings.ty.get_or_insert(ty) == ty
                    && *bindings.values[name].get_or_insert(value) == value
                    && (constant.is_some() || !CONSTANTS.contains(&name))
            }
            Self::Number(number) => {
                *bindings.ty.get_or_insert(ty) == ty && constant == Some(bits_of(ty, number))
            }
            Self::Truth(truth) => constant == Some(truth.into()),
            Self::Apply(wanted, ref terms) => {
                let op = function.op(value);
                let (_, [a, b, c]) =
                    split(op, root && op.site().is_some()).filter(|it| it.0 == wanted)?;
                let in_order = |operands: [Value; 3]| {
                    let mut pairs = terms.iter().zip(operands);
                    pairs.try_fold(bindings, |bindings, (term, it)| {
                        term.bind(function, it, bindings, false)
                    })
                };
                let commutes = matches!(wanted, Operator::Binary { op, .. } if op.is_commutative());
                return in_order([a, b, c]).or_else(|| commutes.then(|| in_order([b, a, c]))?);
            }
        };
        fits.then_some(bindings)
    }

    /// A checked operation faults at `site`.
    pub(crate) fn build(
        &self,
        builder: &mut Builder,
        bindings: &Bindings,
        site: Option<SiteId>,
    ) -> Value {
        let ty = bindings.ty.expect("a pattern has a typed variable");
        let (operator, terms) = match *self {
            Self::Variable(name) => return bindings.values[name].expect("the pattern binds it"),
            Self::Number(number) => return builder.emit(ty, Op::Const(bits_of(ty, number))),
            Self::Truth(truth) => return builder.bool(truth),
            Self::Apply(operator, ref terms) => (operator, terms),
        };
        let operands: Vec<Value> =
            terms.iter().map(|it| it.build(builder, bindings, site)).collect();
        match operator {
            Operator::Unary(op) => builder.unary(op, operands[0]),
            Operator::Binary { op, checked } => {
                let overflow = site.filter(|_| checked).map_or(Overflow::Wrap, Overflow::Check);
                builder.arithmetic(op, operands[0], operands[1], overflow)
            }
            Operator::Compare(comparison) => builder.compare(comparison, operands[0], operands[1]),
            Operator::Select => builder.select(operands[0], operands[1], operands[2]),
        }
    }
}
