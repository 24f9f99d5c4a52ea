//! The cheaper forms of checks that some processors get.

use plimsoll_ir::{BinaryOp, Builder, FunctionKind, Scalar};

use super::guards::on_integers;
use super::smt;
use crate::target::overlap::in_order;
use crate::target::products::Limits;

#[test]
fn ranges_that_are_not_empty_are_apart_exactly_where_they_are_in_order() {
    smt::prove([Scalar::U32, Scalar::U64].map(|ty| {
        let mut builder = Builder::new("overlap", FunctionKind::Plain, &[ty; 4], None);
        let [a, a_size, b, b_size] = [0, 1, 2, 3].map(|it| builder.parameter(it));
        let quick = in_order(&mut builder, (a, a_size), (b, b_size));
        let [a_end, b_end] =
            [(a, a_size), (b, b_size)].map(|it| builder.binary(BinaryOp::Add, it.0, it.1));
        let (start, end) =
            (builder.binary(BinaryOp::Max, a, b), builder.binary(BinaryOp::Min, a_end, b_end));
        let claim = format!(
            "(=> (and (bvule {a} {a_end}) (bvule {b} {b_end}))
                 (= (bvuge {start} {end}) (or (= {quick} #b1) (= {a} {a_end}) (= {b} {b_end}))))"
        );
        (ty.to_string(), smt::against(builder.function(), &claim))
    }));
}

#[test]
fn a_quotient_is_the_limit_of_a_factor() {
    let given = "(<= 1 factor) (<= (* limit factor) room) (< room (* (+ limit 1) factor))";
    let wanted = "(= (<= (* value factor) room) (<= value limit))";
    smt::prove([on_integers(&["value", "factor", "room", "limit"], given, wanted)]);
}

/// The solver can take every factor only at eight bits.
#[test]
fn a_product_fits_exactly_where_one_factor_is_within_the_limits_of_the_other() {
    smt::prove([Scalar::I8, Scalar::U8].map(|ty| {
        let mut builder = Builder::new("limits", FunctionKind::Plain, &[ty; 2], None);
        let (value, factor) = (builder.parameter(0), builder.parameter(1));
        let admitted = Limits::new(&mut builder, factor).admit(&mut builder, value);
        let claim =
            format!("(= (= {admitted} #b0) {})", smt::overflows(BinaryOp::Mul, ty, value, factor));
        (ty.to_string(), smt::against(builder.function(), &claim))
    }));
}
