//! Puts an open obligation into words.

use plimsoll_ir::{FaultKind, Function, Op, Site, Value};

use crate::findings::Unproved;
use crate::{Doubt, Loss};

/// The values that an obligation's goal is about.
pub fn subjects(function: &Function, instruction: Value) -> Vec<Value> {
    let source = |mut value: Value| {
        while let Op::Cast { a, .. } = *function.op(value)
            && function.ty(a).is_integer()
        {
            value = a;
        }
        value
    };
    match *function.op(instruction) {
        Op::Binary { a, b, .. } => vec![a, b],
        Op::Disjoint { a, a_bytes, b, b_bytes, .. } => vec![a, a_bytes, b, b_bytes],
        Op::Check { mut condition, .. } => loop {
            match *function.op(condition) {
                Op::Compare { a, b, .. } | Op::Overflows { a, b, .. } => {
                    break vec![source(a), source(b)];
                }
                Op::Unary { a, .. } | Op::Binary { a, .. } => condition = a,
                _ => break Vec::new(),
            }
        },
        _ => Vec::new(),
    }
}

/// The goal of a kind of check, and the names of its subjects.
fn wording(kind: FaultKind) -> (&'static str, &'static [&'static str]) {
    const SIDES: &[&str] = &["the left side", "the right side"];
    match kind {
        FaultKind::Overflow => {
            ("the result fits its type", &["the left operand", "the right operand"])
        }
        FaultKind::Negation => ("the negated value fits its type", &["the operand"]),
        FaultKind::Shift => ("the count is less than the width of the type", &["the count"]),
        FaultKind::Division => ("the divisor is not 0 and the quotient fits", &["the operand"]),
        FaultKind::Index => ("0 <= index < length", &["the index", "the length"]),
        FaultKind::Slice => ("0 <= start <= end <= length", &["the endpoint", "its limit"]),
        FaultKind::Narrowing | FaultKind::Truncation => {
            ("the value fits the target type", &["the value"])
        }
        FaultKind::Limit => ("the loop ends within its limit", SIDES),
        FaultKind::Assert => ("the condition holds", SIDES),
        FaultKind::Refinement => ("the value meets the predicate of its type", SIDES),
        FaultKind::Discriminant => ("the value is a variant of its type", &["the value"]),
        FaultKind::Native => ("the host's function reports no error", &[]),
        FaultKind::Overlap => (
            "the two places do not overlap",
            &[
                "the first place's offset in bytes",
                "its size",
                "the second place's offset in bytes",
                "its size",
            ],
        ),
    }
}

fn help(loss: Loss, site: &Site) -> String {
    let advice = match loss {
        _ if site.kind == FaultKind::Overlap && loss != Loss::StateSpace => {
            "compare the positions first, as in `if i != j`"
        }
        Loss::HostValue => "the host chooses this value: compare, mask or clamp it first",
        Loss::Memory => {
            "bound every value that is stored there, or compare or mask it once it is read"
        }
        Loss::NonLinear => "compare or clamp the result of the operation before it is used",
        Loss::Wrapping => "an operation before this may wrap: bound its operands first",
        Loss::Loop => "compare or clamp the value inside the loop",
        Loss::Join => "compare the value after the paths meet",
        Loss::Call => "compare the value in the function that uses it",
        Loss::Budget => "compare the value closer to where it is used",
        Loss::StateSpace => return "split the function into smaller ones".into(),
    };
    let deeper = matches!(loss, Loss::Loop | Loss::Join | Loss::Budget) && !site.deep;
    format!("{advice}{}", if deeper { ", or put the code in `checked { … }`" } else { "" })
}

pub fn doubt(function: &Function, instruction: Value, site: &Site, unproved: &Unproved) -> Doubt {
    let (goal, names) = wording(site.kind);
    let goal = match *function.op(instruction) {
        Op::Binary { .. } => format!("the result fits `{}`", function.ty(instruction)),
        _ => goal.into(),
    };
    let known =
        names.iter().zip(&unproved.subjects).map(|(name, range)| format!("{name} is {range}"));
    let (loss, suspect) = (unproved.loss, unproved.suspect.clone());
    Doubt { goal, known: known.collect(), loss, help: help(loss, site), suspect }
}
