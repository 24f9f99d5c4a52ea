//! What each guard implies. Facts about bits are proved on the IR that the guard writes, and facts
//! about sums and products on unbounded integers, with the constants that the optimiser chooses.

use plimsoll_ir::{BinaryOp, Builder, Comparison, FunctionKind, Scalar, UnaryOp, Value};

use super::smt::{self, in_range};
use crate::ranges::Range;
use crate::vectorise::guards::{self, Guard, product_bits, window};

pub(super) fn integers() -> impl Iterator<Item = Scalar> + Clone {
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

pub(super) fn integer(number: i128) -> String {
    if number < 0 { format!("(- {})", -number) } else { number.to_string() }
}

pub(super) fn between(term: &str, range: Range) -> String {
    format!("(<= {} {term} {})", integer(range.low), integer(range.high))
}

pub(super) fn on_integers(names: &[&str], given: &str, wanted: &str) -> (String, String) {
    let declarations: String = names.iter().map(|it| format!("(declare-const {it} Int)")).collect();
    let claim = format!("(=> (and {given}) {wanted})");
    (claim.clone(), format!("{declarations}(assert (not {claim}))(check-sat)"))
}

#[test]
fn conditions_sums_products_and_negations_are_guarded_exactly() {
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
        claims.push(claim(ty, "=", |builder, a, b| {
            (guards::product_fits(builder, a, b), fits(BinaryOp::Mul, a, b))
        }));
        claims.extend([UnaryOp::Neg, UnaryOp::Abs].into_iter().filter(|_| ty.is_signed()).map(
            |op| {
                claim(ty, "=", |builder, a, _| {
                    (
                        guards::negatable(builder, op, a),
                        format!("(distinct {a} {})", smt::number(ty, ty.least())),
                    )
                })
            },
        ));
    }
    smt::prove(claims);
}

#[test]
fn windows_are_guarded_exactly() {
    smt::prove(integers().flat_map(|ty| {
        let from_zero = (0..ty.bits()).map(|bits| window(Scalar::U64, bits));
        let others = [
            Range { low: 3, high: 34 },
            Range { low: 3, high: 100 },
            Range::of(ty),
            guards::multiplicands(ty, 3),
        ];
        let windows = (0..=product_bits(ty)).map(move |bits| window(ty, bits));
        windows.chain(from_zero.filter(move |_| ty.is_signed())).chain(others).map(move |range| {
            claim(ty, "=", |builder, a, _| {
                (guards::between(builder, a, range), in_range(ty, a, range))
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

/// For some number of bits, the factor is in that window and the value in what it leaves.
fn shared(ty: Scalar, [value, factor]: [Value; 2], together: u32, widest: u32) -> String {
    let inside = |it, bits| in_range(ty, it, window(ty, bits).meet(Range::of(ty)));
    let shares = (0..=together).map(|used| {
        format!(" (and {} {})", inside(factor, used), inside(value, widest.min(together - used)))
    });
    format!("(or{})", shares.collect::<String>())
}

#[test]
fn a_factor_leaves_the_other_no_more_bits_than_remain() {
    let mut claims = Vec::new();
    for (ty, (together, widest)) in
        integers().flat_map(|ty| [(21, 20), (ty.bits() - 2, ty.bits() - 2)].map(|it| (ty, it)))
    {
        claims.push(claim(ty, "=>", |builder, value, factor| {
            let (suffice, spare) = guards::spare_bits(builder, &[factor], together, widest);
            let inside = guards::Window::new(builder, ty, spare).guard(builder, value);
            let fact = shared(ty, [value, factor], together, widest);
            (inside, format!("(or (= {} #b1) {fact})", suffice.bits))
        }));
        claims.extend([false, true].map(|by_abs| {
            claim(ty, "=>", |builder, value, factor| {
                let digits = [value, factor].map(|it| guards::digits(builder, it, by_abs));
                let holds = guards::balanced(builder, digits, together, widest);
                (guards::holds(builder, holds), shared(ty, [value, factor], together, widest))
            })
        }));
    }
    smt::prove(claims);
}

#[test]
fn a_constant_factor_has_exact_limits() {
    smt::prove(integers().flat_map(|ty| {
        let factors = [0, 1, -1, 2, -2, 3, -7, 100, ty.least(), ty.greatest()];
        factors.into_iter().filter(move |&it| it >= ty.least()).map(move |factor| {
            let (whole, product) = (Range::of(ty), format!("(* a {})", integer(factor)));
            let same = format!(
                "(= {} {})",
                between("a", guards::multiplicands(ty, factor)),
                between(&product, whole)
            );
            on_integers(&["a"], &between("a", whole), &same)
        })
    }));
}

#[test]
fn ranges_that_are_apart_share_no_byte() {
    let mut builder = Builder::new("apart", FunctionKind::Plain, &[Scalar::U64; 5], None);
    let [distance, first, second, i, j] = [0, 1, 2, 3, 4].map(|it| builder.parameter(it));
    let apart = guards::apart(&mut builder, distance, first, second);
    let most = smt::number(Scalar::U64, 1 << 53);
    let claim = format!(
        "(=> (and (= {apart} #b1) (bvult {i} {first}) (bvult {j} {second}) (bvult {first} {most}) (bvult {second} {most}))
             (distinct {i} (bvadd {distance} {j})))"
    );
    smt::prove([("apart".into(), smt::against(builder.function(), &claim))]);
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
fn a_harmless_divisor_changes_only_a_division_that_has_no_result() {
    smt::prove(integers().map(|ty| {
        let mut builder = Builder::new("divide", FunctionKind::Plain, &[ty; 2], None);
        let (a, b) = (builder.parameter(0), builder.parameter(1));
        let divisor = guards::harmless_divisor(&mut builder, a, b);
        let [zero, one, minus_one, least] = [0, 1, -1, ty.least()].map(|it| smt::number(ty, it));
        // The least value over 1 is the wrapped result of the least over -1, and leaves nothing too.
        let harms = format!(
            "(or (= {b} {zero}) (and {} (= {a} {least}) (= {b} {minus_one})))",
            ty.is_signed()
        );
        (
            ty.to_string(),
            smt::against(builder.function(), &format!("(= {divisor} (ite {harms} {one} {b}))")),
        )
    }));
}

/// Rounding keeps order and whole numbers, so the float is not below the whole quotient either.
#[test]
fn a_quotient_in_floats_stays_below_the_next_whole_number() {
    smt::prove(integers().filter_map(|ty| {
        let digits = if guards::dividing_type(ty)? == Scalar::F32 {
            f32::MANTISSA_DIGITS
        } else {
            f64::MANTISSA_DIGITS
        };
        let given = format!(
            "(<= 0 a {}) (<= 1 b) (<= (+ a 1) (* next b)) (<= (* rounded b) (* a (+ 1 (/ 1 {}))))",
            Range::of(ty).magnitude(),
            1u64 << digits
        );
        let (name, query) = on_integers(&["a", "b", "next", "rounded"], &given, "(< rounded next)");
        Some((name, query.replace("Int", "Real")))
    }));
}
