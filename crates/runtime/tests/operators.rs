//! Operator semantics against Rust's own operations: every pair of eight-bit values, and the
//! edges of the wider types.

use plimsoll_runtime::Scalar;
use plimsoll_runtime::ops::{
    BinaryOp, Comparison, UnaryOp, binary, cast, cast_fits, compare, overflows, unary,
};

macro_rules! integer_test {
    ($name:ident, $scalar:ident, $values:expr) => {
        #[test]
        fn $name() {
            let (ty, values): (_, Vec<$name>) = (Scalar::$scalar, $values.into_iter().collect());
            for &a in &values {
                let bits = a as u64;
                assert_eq!(unary(UnaryOp::Neg, ty, bits), a.wrapping_neg() as u64);
                assert_eq!(unary(UnaryOp::Not, ty, bits), !a as u64);
                assert_eq!(unary(UnaryOp::LeadingZeros, ty, bits), a.leading_zeros().into());
                assert_eq!(unary(UnaryOp::TrailingZeros, ty, bits), a.trailing_zeros().into());
                assert_eq!(unary(UnaryOp::CountOnes, ty, bits), a.count_ones().into());
                assert_eq!(cast(ty, Scalar::F32, bits), (a as f32).to_bits().into());
                assert_eq!(cast(ty, Scalar::I16, bits), a as i16 as u64);
                assert_eq!(cast_fits(ty, Scalar::I16, bits), i16::try_from(i128::from(a)).is_ok());
                for &b in &values {
                    let plain = |result| (result, false);
                    let divisor = if b == 0 { 1 } else { b };
                    for (op, b, (result, overflow)) in [
                        (BinaryOp::Add, b, a.overflowing_add(b)),
                        (BinaryOp::Sub, b, a.overflowing_sub(b)),
                        (BinaryOp::Mul, b, a.overflowing_mul(b)),
                        (BinaryOp::Div, divisor, a.overflowing_div(divisor)),
                        (BinaryOp::Rem, divisor, a.overflowing_rem(divisor)),
                        (BinaryOp::Shl, b, plain(a.wrapping_shl(b as u32))),
                        (BinaryOp::Shr, b, plain(a.wrapping_shr(b as u32))),
                        (BinaryOp::RotateLeft, b, plain(a.rotate_left(b as u32))),
                        (BinaryOp::Min, b, plain(a.min(b))),
                        (BinaryOp::Max, b, plain(a.max(b))),
                        (BinaryOp::SaturatingAdd, b, plain(a.saturating_add(b))),
                        (BinaryOp::SaturatingSub, b, plain(a.saturating_sub(b))),
                    ] {
                        let found =
                            (binary(op, ty, bits, b as u64), overflows(op, ty, bits, b as u64));
                        assert_eq!(found, (result as u64, overflow), "{op:?} {a} {b}");
                    }
                    assert_eq!(compare(Comparison::Lt, ty, bits, b as u64), a < b);
                }
            }
            for float in [
                f64::NAN,
                f64::INFINITY,
                -0.9,
                -1.0,
                127.9,
                128.0,
                255.9,
                256.0,
                2f64.powi(63),
                -1e19,
                1e19,
            ] {
                assert_eq!(
                    cast(Scalar::F64, ty, float.to_bits()),
                    float as $name as u64,
                    "{float}"
                );
            }
        }
    };
}

integer_test!(i8, I8, i8::MIN..=i8::MAX);
integer_test!(u8, U8, u8::MIN..=u8::MAX);
integer_test!(i32, I32, [i32::MIN, -46341, -1, 0, 1, 33, 46341, i32::MAX]);
integer_test!(u32, U32, [0, 1, 33, 65536, 1 << 31, u32::MAX]);
integer_test!(i64, I64, [i64::MIN, -3, -1, 0, 1, 65, (1 << 53) + (1 << 29) + 1, i64::MAX]);
integer_test!(u64, U64, [0, 1, 65, 1 << 32, 1 << 63, u64::MAX]);

#[test]
fn high_products_follow_the_sign() {
    assert_eq!(binary(BinaryOp::MulHigh, Scalar::U64, u64::MAX, u64::MAX), u64::MAX - 1);
    assert_eq!(binary(BinaryOp::MulHigh, Scalar::I64, u64::MAX, u64::MAX), 0);
    assert_eq!(binary(BinaryOp::MulHigh, Scalar::I64, i64::MIN as u64, 4), -2i64 as u64);
}

#[test]
fn only_inequality_holds_with_nan() {
    for &comparison in Comparison::ALL {
        assert_eq!(
            compare(comparison, Scalar::F64, f64::NAN.to_bits(), 0),
            comparison == Comparison::Ne
        );
    }
    assert!(!cast_fits(Scalar::F64, Scalar::I64, f64::NAN.to_bits()));
    assert!(cast_fits(Scalar::F64, Scalar::U8, (-0.9f64).to_bits()));
    assert!(!cast_fits(Scalar::F64, Scalar::I64, 2f64.powi(63).to_bits()));
}
