//! How many passes a loop makes before a check or a test fails, proved on the IR that counts them.
//!
//! These claims are about order, which the solver decides far sooner on numbers than on bits.

use plimsoll_ir::{BinaryOp, Builder, Comparison, Function, FunctionKind, Op, Scalar};

use super::guards::{between, integer, integers};
use super::smt;
use crate::loops::passes_while;
use crate::loops::room::{end_after, passes_within};
use crate::ranges::Range;

const PACES: [i64; 4] = [1, 2, 3, 130];

fn wrapped(ty: Scalar, term: &str) -> String {
    let least = integer(ty.least());
    format!("(+ (mod (- {term} {least}) {}) {least})", 1i128 << ty.bits())
}

fn relation(comparison: Comparison) -> &'static str {
    ["=", "distinct", "<", "<=", ">", ">="][comparison as usize]
}

/// As [`smt::against`], with each value as the number that it stands for.
fn against(function: &Function, claim: &str) -> (String, String) {
    let mut text = String::new();
    for (value, node) in &function.values {
        let ty = function.ty(value);
        let (least, greatest) = (integer(ty.least()), integer(ty.greatest()));
        // A sum or a difference is at most one turn from its type.
        let mended = |term: String, above: &str, below: &str| {
            format!(
                "(let ((it {term})) (ite (> it {greatest}) {above} (ite (< it {least}) {below} it)))"
            )
        };
        let [down, up] = ["-", "+"].map(|op| format!("({op} it {})", 1i128 << ty.bits()));
        let definition = match node.op {
            Op::Parameter => {
                text += &format!(
                    "(declare-const {value} Int)(assert {})",
                    between(&value.to_string(), Range::of(ty))
                );
                continue;
            }
            Op::Const(bits) => integer(ty.number(bits)),
            Op::Cast { a, .. } if function.ty(a).bits() <= ty.bits() => {
                mended(a.to_string(), &down, &up)
            }
            Op::Cast { a, .. } => wrapped(ty, &a.to_string()),
            Op::Compare { comparison, a, b } => {
                format!("(ite ({} {a} {b}) 1 0)", relation(comparison))
            }
            Op::Select { condition, then, otherwise } => {
                format!("(ite (= {condition} 1) {then} {otherwise})")
            }
            Op::Binary { op, a, b, .. } => match op {
                BinaryOp::Add => mended(format!("(+ {a} {b})"), &down, &up),
                BinaryOp::Sub => mended(format!("(- {a} {b})"), &down, &up),
                BinaryOp::SaturatingAdd => mended(format!("(+ {a} {b})"), &greatest, &least),
                BinaryOp::SaturatingSub => mended(format!("(- {a} {b})"), &greatest, &least),
                BinaryOp::Div if !ty.is_signed() => format!("(div {a} {b})"),
                BinaryOp::Min => format!("(ite (< {a} {b}) {a} {b})"),
                _ => panic!("no proof needs {op:?}"),
            },
            ref op => panic!("no proof needs {op:?}"),
        };
        text += &format!("(define-fun {value} () Int {definition})\n");
    }
    (
        format!("{:?}: {claim}", function.values[function.parameters()[0]].ty),
        text + &format!("(assert (not {claim}))(check-sat)"),
    )
}

#[test]
fn an_index_is_inside_for_exactly_the_passes_that_are_counted() {
    let mut claims = Vec::new();
    for ty in [Scalar::U32, Scalar::U64] {
        let steps = PACES.into_iter().flat_map(|pace| [pace, -pace]);
        for (step, inclusive) in steps.flat_map(|step| [(step, false), (step, true)]) {
            let mut builder = Builder::new("room", FunctionKind::Plain, &[ty; 3], None);
            let [first, length, pass] = [0, 1, 2].map(|it| builder.parameter(it));
            let passes = passes_within(&mut builder, first, step, length, inclusive);
            let index = wrapped(ty, &format!("(+ {first} (* {pass} {}))", integer(step.into())));
            let inside = format!("({} {index} {length})", if inclusive { "<=" } else { "<" });
            let suits = format!(
                "(or {} (<= {length} {}))",
                step.abs() == 1 && !inclusive,
                ty.greatest() / 2
            );
            let claim =
                format!("(=> (and {suits} (<= {pass} {passes})) (= {inside} (< {pass} {passes})))");
            claims.push(against(builder.function(), &claim));
        }
    }
    smt::prove(claims);
}

#[test]
fn a_loop_that_is_cut_short_makes_the_lesser_number_of_passes() {
    smt::prove(integers().flat_map(|ty| {
        [Scalar::U32, Scalar::U64].map(|count| {
            let mut builder = Builder::new("cut", FunctionKind::Plain, &[ty, ty, count], None);
            let [start, end, passes] = [0, 1, 2].map(|it| builder.parameter(it));
            let (sooner, reached) =
                (end_after(&mut builder, start, end, passes), format!("(+ {start} {passes})"));
            against(
                builder.function(),
                &format!("(= {sooner} (ite (< {reached} {end}) {reached} {end}))"),
            )
        })
    }));
}

#[test]
fn a_while_loop_makes_exactly_the_passes_that_are_counted() {
    use Comparison::*;
    let kinds = integers().flat_map(|ty| [Lt, Le, Gt, Ge].map(|it| (ty, it)));
    smt::prove(kinds.flat_map(|(ty, comparison)| {
        PACES.map(|pace| {
            let mut builder =
                Builder::new("while", FunctionKind::Plain, &[ty, ty, Scalar::U64], None);
            let [first, limit, pass] = [0, 1, 2].map(|it| builder.parameter(it));
            let passes = passes_while(&mut builder, comparison, first, limit, pace as u64);
            let op = if matches!(comparison, Lt | Le) { '+' } else { '-' };
            let holds =
                format!("({} ({op} {first} (* {pass} {pace})) {limit})", relation(comparison));
            against(
                builder.function(),
                &format!("(or (= {pass} {}) (= {holds} (< {pass} {passes})))", u64::MAX),
            )
        })
    }));
}
