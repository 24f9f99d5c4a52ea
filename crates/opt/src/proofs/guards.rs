//! What each guard implies. Facts about bits are proved on the IR that the guard writes, and facts
//! about sums and products on unbounded integers, with the constants that the optimiser chooses.

use plimsoll_ir::{BinaryOp, Builder, Comparison, FunctionKind, Scalar, Value};

use super::smt::{self, in_range};
use crate::ranges::Range;
use crate::vectorise::guards::{self, Guard, product_bits, window};

fn integers() -> impl Iterator<Item = Scalar> + Clone {
    Scalar::ALL.into_iter().filter(|ty| ty.is_integer())
}

/// `state` writes a guard on two values. `relation` must hold between it and the fact it gives.
fn claim(
    ty: Scalar,
    relation: &str,
    state: impl FnOnce(&mut Builder, Value, Value) -> (Guard, String),
) -> (String, String) {
    let mut builder = Builder::new("guard", FunctionKind::Plain, &[ty, ty], None);
    let (a, b) = (builder.parameter(0), builder.parameter(1));
    let (Guard { bits, mask }, fact) = state(&mut builder, a, b);
    let holds = format!("(= (bvand {bits} {mask}) {})", smt::number(builder.ty(bits), 0));
    (
        format!("{ty}: {fact}"),
        smt::against(builder.function(), &format!("({relation} {holds} {fact})")),
    )
}

fn integer(number: i128) -> String {
    if number < 0 { format!("(- {})", -number) } else { number.to_string() }
}

fn between(term: &str, range: Range) -> String {
    format!("(<= {} {term} {})", integer(range.low), integer(range.high))
}

fn on_integers(names: &[&str], given: &str, wanted: &str) -> (String, String) {
    let declarations: String = names.iter().map(|it| format!("(declare-const {it} Int)")).collect();
    let claim = format!("(=> (and {given}) {wanted})");
    (claim.clone(), format!("{declarations}(assert (not {claim}))(check-sat)"))
}

#[test]
fn conditions_sums_and_narrow_products_are_guarded_exactly() {
    let mut claims = vec![claim(Scalar::Bool, "=", |builder, a, _| {
        (guards::holds(builder, a), format!("(= {a} #b1)"))
    })];
    for ty in integers() {
        let fits = |op, a, b| format!("(not {})", smt::overflows(op, ty, a, b));
        claims.extend([BinaryOp::Add, BinaryOp::Sub].map(|op| {
            claim(ty, "=", |builder, a, b| {
                let result = builder.binary(op, a, b);
                (guards::no_carry(builder, op, a, b, result), fits(op, a, b))
            })
        }));
        if ty.bits() <= 16 {
            claims.push(claim(ty, "=", |builder, a, b| {
                (guards::widened(builder, a, b), fits(BinaryOp::Mul, a, b))
            }));
        }
    }
    smt::prove(claims);
}

#[test]
fn windows_are_guarded_exactly() {
    smt::prove(integers().flat_map(|ty| {
        let from_zero = (0..ty.bits() - 1).map(|bits| window(Scalar::U64, bits));
        let offset = Range { low: 3, high: 34 };
        let windows = (0..=product_bits(ty)).map(move |bits| window(ty, bits));
        windows.chain(from_zero.filter(move |_| ty.is_signed())).chain([offset]).map(move |range| {
            claim(ty, "=", |builder, a, _| {
                (guards::within(builder, a, range), in_range(ty, a, range))
            })
        })
    }));
}

#[test]
fn floats_are_guarded_by_their_bits() {
    smt::prove([Scalar::F32, Scalar::F64].into_iter().flat_map(|ty| {
        [7, 15, 31, 63].map(|exponent| {
            let limit = ty.float_bits(2f64.powi(exponent));
            claim(ty, "=", |builder, a, _| {
                let ceiling = smt::float(ty, &smt::number(ty, limit.into()));
                (
                    guards::nearer_zero(builder, a, limit),
                    format!("(fp.lt (fp.neg {ceiling}) {a} {ceiling})"),
                )
            })
        })
    }));
}

#[test]
fn a_narrow_index_is_guarded_at_its_own_width() {
    smt::prove(integers().filter(|ty| ty.bytes() < 8).flat_map(|ty| {
        [Comparison::Lt, Comparison::Le].map(|comparison| {
            claim(Scalar::U64, "=>", |builder, any, length| {
                let index = builder.cast(any, ty);
                let wide = builder.cast(index, Scalar::U64);
                let inside = builder.compare(comparison, wide, length);
                (guards::below(builder, comparison, index, length), format!("(= {inside} #b1)"))
            })
        })
    }));
}

#[test]
fn one_test_of_a_block_stands_for_one_of_each_pass() {
    smt::prove(integers().map(|ty| {
        let mut builder = Builder::new("block", FunctionKind::Plain, &[ty; 3], None);
        let [a, b, mask] = [0, 1, 2].map(|it| builder.parameter(it));
        let both = builder.binary(BinaryOp::Or, a, b);
        let [a, b, both] =
            [a, b, both].map(|it| format!("(= (bvand {it} {mask}) {})", smt::number(ty, 0)));
        (ty.to_string(), smt::against(builder.function(), &format!("(= {both} (and {a} {b}))")))
    }));
}

#[test]
fn a_factor_leaves_the_other_no_more_bits_than_remain() {
    smt::prove(integers().filter(|ty| ty.bits() > 16).flat_map(|ty| {
        let shared = guards::SHARED_BITS.into_iter().filter(move |&bits| bits < ty.bits());
        shared.chain([product_bits(ty)]).map(move |bits| {
            claim(ty, "=>", |builder, value, factor| {
                let shares = (0..=bits).map(|used| {
                    format!(
                        " (and {} {})",
                        in_range(ty, factor, window(ty, used)),
                        in_range(ty, value, window(ty, bits - used))
                    )
                });
                let fact = format!(
                    "(or (= {value} {}){})",
                    smt::number(ty, 0),
                    shares.collect::<String>()
                );
                (guards::scaled(builder, value, factor, bits), fact)
            })
        })
    }));
}

#[test]
fn factors_in_windows_have_a_product_within_their_bits_together() {
    // The ends of two windows are powers of two, so this covers every pair at every width.
    let (given, wanted) = ("(<= (- p) a p) (<= (- q) b q)", "(<= (- (* p q)) (* a b) (* p q))");
    let (name, query) = on_integers(&["a", "b", "p", "q"], given, wanted);
    // What holds of all real numbers holds of integers, and the solver can decide it.
    smt::prove([(name, query.replace("Int", "Real"))]);
    for ty in integers() {
        let most = product_bits(ty);
        assert!(
            Range::of(ty).contains(Range { low: -(1 << most), high: 1 << most }) || !ty.is_signed()
        );
        assert!(1 << most <= ty.greatest());
        for (a, b, insists) in
            (0..=most).flat_map(|a| (0..=most).flat_map(move |b| [(a, b, false), (a, b, true)]))
        {
            let (first, second) = guards::factor_bits(window(ty, a), window(ty, b), most, insists);
            assert_eq!(window(ty, first).magnitude().max(1 << first) << second, 1 << most);
        }
    }
}

#[test]
fn a_total_with_headroom_fits_at_every_step_of_a_block() {
    let mut claims = Vec::new();
    for (ty, passes) in integers().flat_map(|ty| [1, 8, 64, 1000, 4096].map(|passes| (ty, passes)))
    {
        let terms = window(ty, product_bits(ty).saturating_sub(12));
        for movement in [terms, Range { low: -terms.high, high: 0 }] {
            let (low, high) = (integer(movement.low), integer(movement.high));
            let reachable = |total: &str, passes: &str| {
                format!("(<= (* {passes} {low}) (- {total} start) (* {passes} {high}))")
            };
            let given = [
                between("start", guards::headroom(ty, movement, passes)),
                format!("(<= 0 done) (< done {passes})"),
                reachable("total", "done"),
                between("change", movement),
            ];
            let next = "(+ total change)";
            let wanted =
                format!("(and {} {})", between(next, Range::of(ty)), reachable(next, "(+ done 1)"));
            claims.push(on_integers(
                &["start", "done", "total", "change"],
                &given.join(" "),
                &wanted,
            ));
        }
    }
    smt::prove(claims);
}

#[test]
fn a_float_is_made_convertible_without_changing_one_that_fits() {
    let pairs = [Scalar::F32, Scalar::F64]
        .into_iter()
        .flat_map(|from| integers().map(move |to| (from, to)));
    smt::prove(pairs.map(|(from, to)| {
        let mut builder = Builder::new("convert", FunctionKind::Plain, &[from], None);
        let value = builder.parameter(0);
        let safe = guards::convertible(&mut builder, value, to);
        let [least, ceiling] = [to.least(), to.greatest() + 1]
            .map(|it| smt::float(from, &smt::number(from, from.float_bits(it as f64).into())));
        let whole = |it| format!("(fp.roundToIntegral RTZ {it})");
        let fits = |it| format!("(and (fp.leq {least} {0}) (fp.lt {0} {ceiling}))", whole(it));
        let claim = format!(
            "(and {} (=> {} (fp.eq {} {})))",
            fits(safe),
            fits(value),
            whole(value),
            whole(safe)
        );
        (format!("{from} to {to}"), smt::against(builder.function(), &claim))
    }));
}
