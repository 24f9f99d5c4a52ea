//! The guards: cheap computations on each pass's values that rule out a fault. `proofs` has the
//! solver confirm each one, on the IR that these functions write.

use plimsoll_ir::{BinaryOp, Builder, Comparison, Scalar, UnaryOp, Value};

use crate::ranges::Range;

/// Holds where `bits` and `mask` have no bit in common. The mask is the same in every pass, so the
/// `bits` of a whole block can be combined with `or` and tested once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Guard {
    pub bits: Value,
    pub mask: Value,
}

/// Holds exactly where the condition does.
pub(crate) fn holds(builder: &mut Builder, condition: Value) -> Guard {
    Guard { bits: builder.unary(UnaryOp::Not, condition), mask: builder.bool(true) }
}

/// Holds exactly where `result`, the wrapped sum or difference of `a` and `b`, is the true one.
pub(crate) fn no_carry(
    builder: &mut Builder,
    op: BinaryOp,
    a: Value,
    b: Value,
    result: Value,
) -> Guard {
    use BinaryOp::{And, Or, Xor};
    let ty = builder.ty(a);
    // A difference fits where adding `b` back to it does.
    let (a, result) = if op == BinaryOp::Sub { (result, a) } else { (a, result) };
    let bits = if ty.is_signed() {
        let changes = [a, b].map(|it| builder.binary(Xor, it, result));
        builder.binary(And, changes[0], changes[1])
    } else {
        let (both, either) = (builder.binary(And, a, b), builder.binary(Or, a, b));
        let cleared = builder.unary(UnaryOp::Not, result);
        let carried = builder.binary(And, either, cleared);
        builder.binary(Or, both, carried)
    };
    Guard { bits, mask: builder.int(ty, 1i128 << (ty.bits() - 1)) }
}

/// The numbers of a type that need at most `bits` bits beside a sign.
pub(crate) fn window(ty: Scalar, bits: u32) -> Range {
    Range { low: if ty.is_signed() { -(1 << bits) } else { 0 }, high: (1 << bits) - 1 }
}

/// Holds exactly where `value` is in `range`, whose size is a power of two.
pub(crate) fn within(builder: &mut Builder, value: Value, range: Range) -> Guard {
    let ty = builder.ty(value);
    let bias = builder.int(ty, -range.low);
    let bits = if range.low == 0 { value } else { builder.binary(BinaryOp::Add, value, bias) };
    Guard { bits, mask: builder.int(ty, range.low - range.high - 1) }
}

/// Holds exactly where a float is nearer to zero than the positive float with the bits `limit`.
/// The bits of magnitudes are in the order of their values, with NaN above them all.
pub(crate) fn nearer_zero(builder: &mut Builder, value: Value, limit: u64) -> Guard {
    let ty = Scalar::integer(builder.ty(value).bytes(), false);
    let sign = 1i128 << (ty.bits() - 1);
    let [mask, digits, bias] =
        [sign, sign - 1, sign - i128::from(limit)].map(|it| builder.int(ty, it));
    let bits = builder.emit(ty, plimsoll_ir::Op::Bitcast { a: value });
    let magnitude = builder.binary(BinaryOp::And, bits, digits);
    Guard { bits: builder.binary(BinaryOp::Add, magnitude, bias), mask }
}

/// Where it holds, a narrow `index` that is widened to `u64` is less than `length`, or at most that.
/// The comparison stays as narrow as the index.
pub(crate) fn below(
    builder: &mut Builder,
    comparison: Comparison,
    index: Value,
    length: Value,
) -> Guard {
    let ty = builder.ty(index);
    let greatest = builder.int(Scalar::U64, ty.greatest());
    let limit = builder.binary(BinaryOp::Min, length, greatest);
    let [index, limit] =
        [index, limit].map(|it| builder.cast(it, Scalar::integer(ty.bytes(), false)));
    let inside = builder.compare(comparison, index, limit);
    holds(builder, inside)
}

/// Holds exactly where the product of two narrow numbers fits their type.
pub(crate) fn widened(builder: &mut Builder, a: Value, b: Value) -> Guard {
    let ty = builder.ty(a);
    let [a, b] = [a, b].map(|it| builder.cast(it, Scalar::integer(2 * ty.bytes(), ty.is_signed())));
    let product = builder.binary(BinaryOp::Mul, a, b);
    within(builder, product, Range::of(ty))
}

/// The widest product that a guard allows is at most 2 to this power from zero.
pub(crate) fn product_bits(ty: Scalar) -> u32 {
    ty.bits() - 1 - u32::from(ty.is_signed())
}

/// A sum hands its limit on to the factors of a product, which saves a guard, where it leaves them
/// one of these.
pub(crate) const SHARED_BITS: [u32; 2] = [20, 48];

/// Where it holds, `value * factor` is at most `2^bits` from zero, and `bits` is at most
/// [`product_bits`]. The factor is the same in every pass, and `value` gets the bits that it leaves.
pub(crate) fn scaled(builder: &mut Builder, value: Value, factor: Value, bits: u32) -> Guard {
    let ty = builder.ty(value);
    let [width, sign, most, one] =
        [ty.bits(), ty.bits() - 1, bits, 1].map(|it| builder.int(ty, it));
    let magnitude = if ty.is_signed() {
        let signs = builder.binary(BinaryOp::Shr, factor, sign);
        builder.binary(BinaryOp::Xor, factor, signs)
    } else {
        factor
    };
    let unused = builder.unary(UnaryOp::LeadingZeros, magnitude);
    let used = builder.binary(BinaryOp::Sub, width, unused);
    // A factor that needs all the bits leaves only zero.
    let too_wide = builder.compare(Comparison::Gt, used, most);
    let left = builder.binary(BinaryOp::Sub, most, used);
    let (limit, zero) = (builder.binary(BinaryOp::Shl, one, left), builder.int(ty, 0));
    let (bias, size) = match ty.is_signed() {
        true => {
            (builder.select(too_wide, zero, limit), builder.binary(BinaryOp::Add, limit, limit))
        }
        false => (zero, limit),
    };
    let size = builder.select(too_wide, one, size);
    Guard {
        bits: builder.binary(BinaryOp::Add, value, bias),
        mask: builder.unary(UnaryOp::Neg, size),
    }
}

/// The windows for two factors in these ranges that keep their product at most `2^bits` from zero.
/// They share the bits evenly, unless one needs fewer, or the first `insists` on all that it needs.
pub(crate) fn factor_bits(a: Range, b: Range, bits: u32, insists: bool) -> (u32, u32) {
    let needs = |range: Range| i128::BITS - range.high.max(!range.low).leading_zeros();
    let share = if insists { bits } else { (bits / 2).max(bits.saturating_sub(needs(b))) };
    let first = needs(a).min(share);
    (first, bits - first)
}

/// The totals from which `passes` passes stay within the type, in any order and at every step, if
/// each moves the total by an amount in `movement`, which holds zero.
pub(crate) fn headroom(ty: Scalar, movement: Range, passes: u64) -> Range {
    let passes = i128::from(passes);
    Range { low: ty.least() - passes * movement.low, high: ty.greatest() - passes * movement.high }
}

/// A float that converts to the integer type `to` as `value` does where that fits, and fits always.
/// A saturating conversion would do, but has no vector form on x86-64.
pub(crate) fn convertible(builder: &mut Builder, value: Value, to: Scalar) -> Value {
    let ty = builder.ty(value);
    let (least, ceiling) =
        (builder.float(ty, to.least() as f64), builder.float(ty, (to.greatest() + 1) as f64));
    let above = builder.compare(Comparison::Gt, value, least);
    let raised = builder.select(above, value, least);
    let below = builder.compare(Comparison::Lt, raised, ceiling);
    builder.select(below, raised, least)
}
