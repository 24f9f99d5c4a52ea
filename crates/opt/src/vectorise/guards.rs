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
/// The bits of magnitudes are in the order of their values, with NaN above them all, so a larger
/// one carries into the sign.
pub(crate) fn nearer_zero(builder: &mut Builder, value: Value, limit: u64) -> Guard {
    let ty = Scalar::integer(builder.ty(value).bytes(), false);
    let sign = 1i128 << (ty.bits() - 1);
    let [mask, bias] = [sign, sign - i128::from(limit)].map(|it| builder.int(ty, it));
    let bits = builder.emit(ty, plimsoll_ir::Op::Bitcast { a: value });
    let biased = builder.binary(BinaryOp::Add, bits, bias);
    Guard { bits: builder.binary(BinaryOp::Xor, bits, biased), mask }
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

/// Holds exactly where `value` is in `range`.
pub(crate) fn between(builder: &mut Builder, value: Value, range: Range) -> Guard {
    if u128::try_from(range.high - range.low + 1).is_ok_and(u128::is_power_of_two) {
        return within(builder, value, range);
    }
    let inside = is_between(builder, value, range);
    holds(builder, inside)
}

/// Whether `value` is in a range that is not empty, by one comparison.
pub(crate) fn is_between(builder: &mut Builder, value: Value, range: Range) -> Value {
    let ty = Scalar::integer(builder.ty(value).bytes(), false);
    let [low, size] = [range.low, range.high - range.low].map(|it| builder.int(ty, it));
    let value = builder.cast(value, ty);
    let above = builder.binary(BinaryOp::Sub, value, low);
    builder.compare(Comparison::Le, above, size)
}

/// The numbers whose product with `factor` fits their type.
pub(crate) fn multiplicands(ty: Scalar, factor: i128) -> Range {
    let ends = [ty.least(), ty.greatest()].map(|end| end.checked_div(factor).unwrap_or(end));
    Range { low: ends[0].min(ends[1]), high: ends[0].max(ends[1]) }.meet(Range::of(ty))
}

/// Holds exactly where a signed value is not the least. `op` is the `Neg` or `Abs` that the loop
/// computes anyway.
pub(crate) fn negatable(builder: &mut Builder, op: UnaryOp, value: Value) -> Guard {
    let (ty, result) = (builder.ty(value), builder.unary(op, value));
    let bits =
        if op == UnaryOp::Abs { result } else { builder.binary(BinaryOp::And, value, result) };
    Guard { bits, mask: builder.int(ty, ty.least()) }
}

/// Holds exactly where the product fits its type.
pub(crate) fn product_fits(builder: &mut Builder, a: Value, b: Value) -> Guard {
    Guard { bits: builder.overflows(BinaryOp::Mul, a, b), mask: builder.bool(true) }
}

/// The widest product that a guard allows is at most 2 to this power from zero.
pub(crate) fn product_bits(ty: Scalar) -> u32 {
    ty.bits() - 1 - u32::from(ty.is_signed())
}

/// An unsigned number. Where it is less than `2^n`, the value is in the window of `n` bits.
pub(crate) fn digits(builder: &mut Builder, value: Value, by_abs: bool) -> Value {
    let ty = builder.ty(value);
    let digits = if !ty.is_signed() {
        value
    } else if by_abs {
        builder.unary(UnaryOp::Abs, value)
    } else {
        let sign = builder.int(ty, ty.bits() - 1);
        let signs = builder.binary(BinaryOp::Shr, value, sign);
        builder.binary(BinaryOp::Xor, value, signs)
    };
    builder.cast(digits, Scalar::integer(ty.bytes(), false))
}

/// Whether two sets of [`digits`], each combined with `or`, need at most so many bits together, and
/// the first at most `widest`.
pub(crate) fn balanced(
    builder: &mut Builder,
    [first, second]: [Value; 2],
    together: u32,
    widest: u32,
) -> Value {
    let (Guard { bits: too_many, .. }, spare) = spare_bits(builder, &[second], together, widest);
    let (first, zero) = (builder.cast(first, Scalar::U64), builder.int(Scalar::U64, 0));
    let excess = builder.binary(BinaryOp::Shr, first, spare);
    let (suffice, fits) =
        (builder.unary(UnaryOp::Not, too_many), builder.compare(Comparison::Eq, excess, zero));
    builder.binary(BinaryOp::And, suffice, fits)
}

/// What values that are the same in every pass leave of `together` bits, up to `widest`, as a `u64`.
/// Where the guard holds, each of them is in a window of the bits that they do not leave.
pub(crate) fn spare_bits(
    builder: &mut Builder,
    factors: &[Value],
    together: u32,
    widest: u32,
) -> (Guard, Value) {
    let [mut all, width, together, widest] =
        [0, 64, together, widest].map(|it| builder.int(Scalar::U64, it));
    for &factor in factors {
        let digits = digits(builder, factor, false);
        let digits = builder.cast(digits, Scalar::U64);
        all = builder.binary(BinaryOp::Or, all, digits);
    }
    let unused = builder.unary(UnaryOp::LeadingZeros, all);
    let used = builder.binary(BinaryOp::Sub, width, unused);
    let suffice = builder.compare(Comparison::Le, used, together);
    let left = builder.binary(BinaryOp::Sub, together, used);
    (holds(builder, suffice), builder.binary(BinaryOp::Min, left, widest))
}

/// A [`window`] whose bits, at most 62, are known only when the program runs.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    bias: Option<Value>,
    mask: Value,
}

impl Window {
    pub(crate) fn new(builder: &mut Builder, ty: Scalar, bits: Value) -> Self {
        let [one, above] =
            [1, -1 - i32::from(ty.is_signed())].map(|it| builder.int(Scalar::U64, it));
        let [bias, mask] = [one, above].map(|it| builder.binary(BinaryOp::Shl, it, bits));
        Self { bias: ty.is_signed().then(|| builder.cast(bias, ty)), mask: builder.cast(mask, ty) }
    }

    /// Holds exactly where the value is in the window.
    pub(crate) fn guard(self, builder: &mut Builder, value: Value) -> Guard {
        let bits = self.bias.map_or(value, |bias| builder.binary(BinaryOp::Add, value, bias));
        Guard { bits, mask: self.mask }
    }
}

/// Whether `first` bytes, and `second` bytes that start `distance` after them, share none. The sizes
/// are unsigned and not zero, and their sum does not wrap.
pub(crate) fn apart(builder: &mut Builder, distance: Value, first: Value, second: Value) -> Value {
    let one = builder.int(builder.ty(distance), 1);
    let last = builder.binary(BinaryOp::Sub, second, one);
    let [reach, both] = [distance, first].map(|it| builder.binary(BinaryOp::Add, it, last));
    builder.compare(Comparison::Ge, reach, both)
}

/// The windows for two factors in these ranges that keep their product at most `2^bits` from zero.
/// They share the bits evenly, unless one needs fewer, or the first `insists` on all that it needs.
pub(crate) fn factor_bits(a: Range, b: Range, bits: u32, insists: bool) -> (u32, u32) {
    let share = if insists { bits } else { (bits / 2).max(bits.saturating_sub(b.bits())) };
    let first = a.bits().min(share);
    (first, bits - first)
}

/// The totals from which `passes` passes stay within the type, in any order and at every step, if
/// each moves the total by an amount in `movement`, which holds zero.
pub(crate) fn headroom(ty: Scalar, movement: Range, passes: u64) -> Range {
    let passes = i128::from(passes);
    Range { low: ty.least() - passes * movement.low, high: ty.greatest() - passes * movement.high }
}

/// A divisor that gives the wrapped quotient and remainder wherever `b` is not zero, and with which
/// the quotient always fits.
pub(crate) fn harmless_divisor(builder: &mut Builder, a: Value, b: Value) -> Value {
    let ty = builder.ty(a);
    let [zero, one, minus_one, least] = [0, 1, -1, ty.least()].map(|it| builder.int(ty, it));
    let mut harms = builder.compare(Comparison::Eq, b, zero);
    if ty.is_signed() {
        let both = [(a, least), (b, minus_one)].map(|(x, y)| builder.compare(Comparison::Eq, x, y));
        let overflows = builder.binary(BinaryOp::And, both[0], both[1]);
        harms = builder.binary(BinaryOp::Or, harms, overflows);
    }
    builder.select(harms, one, b)
}

/// The float in which a quotient of this type is never rounded up to the next whole number.
pub(crate) fn dividing_type(ty: Scalar) -> Option<Scalar> {
    (ty.bits() <= 32).then_some(if ty.bits() <= 16 { Scalar::F32 } else { Scalar::F64 })
}
