//! Reads the rule table. It is part of the compiler, so a mistake in it is a panic.

use plimsoll_ir::{BinaryOp, Comparison, Scalar, UnaryOp};

use super::{Operator, Rule, Term, VARIABLES};

impl Rule {
    pub(crate) fn parse(line: &str) -> Self {
        let (types, rest) = line.split_once(": ").expect("a rule starts with its types");
        let (pattern, rest) = rest.split_once(" -> ").expect("a rule has an arrow");
        let (replacement, precondition) = rest.split_once(" if ").unwrap_or((rest, "true"));
        let admits: fn(Scalar) -> bool = match types {
            "integer" => Scalar::is_integer,
            "unsigned" => |ty| ty.is_integer() && !ty.is_signed(),
            "bitwise" => |ty| ty.is_integer() || ty == Scalar::Bool,
            "float" => Scalar::is_float,
            "number" => |ty| ty.is_integer() || ty.is_float(),
            _ => panic!("no types are called {types}"),
        };
        let [pattern, replacement, precondition] =
            [pattern, replacement, precondition].map(|text| {
                let spaced = text.replace('(', "( ").replace(')', " )");
                term(&mut spaced.split(' ')).expect("a term is not empty")
            });
        Self { admits, pattern, replacement, precondition }
    }
}

/// Gives nothing at a closing bracket.
fn term<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<Term> {
    Some(match words.next()? {
        ")" => return None,
        "(" => Term::Apply(operator(words.next()?), std::iter::from_fn(|| term(words)).collect()),
        word if let Ok(truth) = word.parse() => Term::Truth(truth),
        word if let Ok(number) = word.parse() => Term::Number(number),
        word => {
            Term::Variable(VARIABLES.iter().position(|&it| it == word).expect("a known variable"))
        }
    })
}

fn operator(word: &str) -> Operator {
    let (name, checked) = word.strip_suffix(".checked").map_or((word, false), |name| (name, true));
    let unary = UnaryOp::ALL.iter().map(|&op| (op.name(), Operator::Unary(op)));
    let binary = BinaryOp::ALL.iter().map(|&op| (op.name(), Operator::Binary { op, checked }));
    let compare = Comparison::ALL.iter().map(|&it| (it.name(), Operator::Compare(it)));
    let mut all = unary.chain(binary).chain(compare).chain([("select", Operator::Select)]);
    all.find(|it| it.0 == name).expect("a known operator").1
}
