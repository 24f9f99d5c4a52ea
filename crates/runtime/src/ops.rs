//! What each operator computes, on canonical bits. The evaluator, the constant folder and the VM
//! all take their answers from here.
//!
//! Every function is total, and always inlined so that it reduces to one operation where the
//! operator and the type are constants.

use crate::Scalar;

/// Declares an operator enum together with the list and the names that text forms use.
macro_rules! operators {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }
    };
}

operators! {
    /// An operator whose result has the type of its operand.
    UnaryOp {
        /// Wraps on integers.
        Neg = "neg",
        /// Complements an integer or a `bool`.
        Not = "not",
        /// Wraps on integers.
        Abs = "abs",
        /// The width of the type for zero.
        LeadingZeros = "leading_zeros",
        /// The width of the type for zero.
        TrailingZeros = "trailing_zeros",
        CountOnes = "count_ones",
        Sqrt = "sqrt",
    }
}

operators! {
    /// An operator whose operands and result have one type. Integer results wrap.
    BinaryOp {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// Truncates. An integer divisor must not be zero; `MIN / -1` wraps to `MIN`.
        Div = "div",
        /// Has the dividend's sign. An integer divisor must not be zero; `MIN % -1` is 0.
        Rem = "rem",
        /// The upper half of the double-width product.
        MulHigh = "mul_high",
        And = "and",
        Or = "or",
        Xor = "xor",
        /// The count is taken modulo the width, as for `Shr` and `RotateLeft`.
        Shl = "shl",
        /// Arithmetic on signed types, logical on unsigned ones.
        Shr = "shr",
        RotateLeft = "rotate_left",
        Min = "min",
        Max = "max",
        SaturatingAdd = "saturating_add",
        SaturatingSub = "saturating_sub",
    }
}

operators! {
    /// A comparison of two values of one type. With a NaN, only `Ne` holds.
    Comparison {
        Eq = "eq",
        Ne = "ne",
        Lt = "lt",
        Le = "le",
        Gt = "gt",
        Ge = "ge",
    }
}

impl UnaryOp {
    pub const fn accepts(self, ty: Scalar) -> bool {
        match self {
            Self::Neg | Self::Abs => ty.is_integer() || ty.is_float(),
            Self::Not => ty.is_integer() || matches!(ty, Scalar::Bool),
            Self::LeadingZeros | Self::TrailingZeros | Self::CountOnes => ty.is_integer(),
            Self::Sqrt => ty.is_float(),
        }
    }
}

impl BinaryOp {
    pub const fn accepts(self, ty: Scalar) -> bool {
        ty.is_integer()
            || match self {
                Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Rem => ty.is_float(),
                Self::And | Self::Or | Self::Xor => matches!(ty, Scalar::Bool),
                _ => false,
            }
    }

    pub const fn is_division(self) -> bool {
        matches!(self, Self::Div | Self::Rem)
    }

    pub const fn is_commutative(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | Mul | MulHigh | And | Or | Xor | Min | Max | SaturatingAdd)
    }
}

impl Comparison {
    /// The comparison that gives the same answer with the operands exchanged.
    pub const fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
        }
    }

    /// The opposite comparison of integers. It is not the opposite where an operand may be NaN.
    pub const fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
        }
    }

    #[inline(always)]
    fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Eq => a == b,
            Self::Ne => a != b,
            Self::Lt => a < b,
            Self::Le => a <= b,
            Self::Gt => a > b,
            Self::Ge => a >= b,
        }
    }
}

#[inline(always)]
pub fn unary(op: UnaryOp, ty: Scalar, a: u64) -> u64 {
    let width = ty.bits();
    let top_bit = 1 << (width - 1);
    let low_bits = a & (u64::MAX >> (64 - width));
    ty.wrap(match op {
        UnaryOp::Neg if ty.is_float() => a ^ top_bit,
        UnaryOp::Neg => a.wrapping_neg(),
        UnaryOp::Not => !a,
        UnaryOp::Abs if ty.is_float() => a & !top_bit,
        UnaryOp::Abs if ty.is_signed() => (a as i64).unsigned_abs(),
        UnaryOp::Abs => a,
        UnaryOp::LeadingZeros => u64::from(low_bits.leading_zeros() - (64 - width)),
        UnaryOp::TrailingZeros => u64::from(a.trailing_zeros().min(width)),
        UnaryOp::CountOnes => u64::from(low_bits.count_ones()),
        UnaryOp::Sqrt if matches!(ty, Scalar::F32) => {
            u64::from(libm::sqrtf(f32::from_bits(a as u32)).to_bits())
        }
        UnaryOp::Sqrt => libm::sqrt(f64::from_bits(a)).to_bits(),
    })
}

macro_rules! float_arithmetic {
    ($op:expr, $a:expr, $b:expr, $remainder:path) => {
        match $op {
            BinaryOp::Add => $a + $b,
            BinaryOp::Sub => $a - $b,
            BinaryOp::Mul => $a * $b,
            BinaryOp::Div => $a / $b,
            _ => $remainder($a, $b),
        }
        .to_bits()
    };
}

/// Its large frame stays out of its callers'.
#[inline(never)]
fn remainder(a: f64, b: f64) -> f64 {
    libm::fmod(a, b)
}

/// An integer division by zero gives 0, so that no bytecode can trap the host.
#[inline(always)]
pub fn binary(op: BinaryOp, ty: Scalar, a: u64, b: u64) -> u64 {
    match ty {
        Scalar::F32 => {
            let (a, b) = (f32::from_bits(a as u32), f32::from_bits(b as u32));
            u64::from(float_arithmetic!(op, a, b, libm::fmodf))
        }
        Scalar::F64 => float_arithmetic!(op, f64::from_bits(a), f64::from_bits(b), remainder),
        _ => ty.wrap(integer_arithmetic(op, ty, a, b)),
    }
}

#[inline(always)]
fn integer_arithmetic(op: BinaryOp, ty: Scalar, a: u64, b: u64) -> u64 {
    let width = ty.bits();
    let count = b as u32 & (width - 1);
    let saturate = |exact: i128| exact.clamp(ty.least(), ty.greatest()) as u64;
    match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div | BinaryOp::Rem if b == 0 => 0,
        BinaryOp::Div if ty.is_signed() => (a as i64).wrapping_div(b as i64) as u64,
        BinaryOp::Div => a / b,
        BinaryOp::Rem if ty.is_signed() => (a as i64).wrapping_rem(b as i64) as u64,
        BinaryOp::Rem => a % b,
        BinaryOp::MulHigh => (ty.number(a).wrapping_mul(ty.number(b)) >> width) as u64,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << count,
        BinaryOp::Shr if ty.is_signed() => ((a as i64) >> count) as u64,
        BinaryOp::Shr => a >> count,
        BinaryOp::RotateLeft => {
            let low_bits = a & (u64::MAX >> (64 - width));
            (low_bits << count) | (low_bits >> ((width - count) & (width - 1)))
        }
        BinaryOp::Min if compare(Comparison::Lt, ty, b, a) => b,
        BinaryOp::Max if compare(Comparison::Gt, ty, b, a) => b,
        BinaryOp::Min | BinaryOp::Max => a,
        BinaryOp::SaturatingAdd => saturate(ty.number(a) + ty.number(b)),
        BinaryOp::SaturatingSub => saturate(ty.number(a) - ty.number(b)),
    }
}

/// Whether the true result of an integer `Add`, `Sub` or `Mul`, or the quotient of a `Div` or
/// `Rem`, lies outside the type. Other operators never overflow.
#[inline(always)]
pub fn overflows(op: BinaryOp, ty: Scalar, a: u64, b: u64) -> bool {
    macro_rules! exact {
        ($checked:ident) => {
            if ty.is_signed() {
                (a as i64).$checked(b as i64).map(|result| result as u64)
            } else {
                a.$checked(b)
            }
        };
    }
    let exact = match op {
        BinaryOp::Add => exact!(checked_add),
        BinaryOp::Sub => exact!(checked_sub),
        BinaryOp::Mul => exact!(checked_mul),
        BinaryOp::Div | BinaryOp::Rem => {
            return ty.is_signed() && a == ty.least() as u64 && b == u64::MAX;
        }
        _ => return false,
    };
    exact.is_none_or(|result| ty.wrap(result) != result)
}

#[inline(always)]
pub fn compare(comparison: Comparison, ty: Scalar, a: u64, b: u64) -> bool {
    match ty {
        Scalar::F32 => comparison.holds(f32::from_bits(a as u32), f32::from_bits(b as u32)),
        Scalar::F64 => comparison.holds(f64::from_bits(a), f64::from_bits(b)),
        _ if ty.is_signed() => comparison.holds(a as i64, b as i64),
        _ => comparison.holds(a, b),
    }
}

/// Converts a number. Integer to integer wraps; float to integer truncates and saturates, with 0
/// for NaN; a conversion to a float rounds to nearest.
#[inline(always)]
pub fn cast(from: Scalar, to: Scalar, a: u64) -> u64 {
    match (from.is_float(), to) {
        (true, Scalar::F32 | Scalar::F64) => to.float_bits(from.float(a)),
        (true, Scalar::U64) => from.float(a) as u64,
        (true, _) => (from.float(a) as i64).clamp(to.least() as i64, to.greatest() as i64) as u64,
        // Going through `f64` would round twice.
        (false, Scalar::F32) if from.is_signed() => u64::from((a as i64 as f32).to_bits()),
        (false, Scalar::F32) => u64::from((a as f32).to_bits()),
        (false, Scalar::F64) if from.is_signed() => (a as i64 as f64).to_bits(),
        (false, Scalar::F64) => (a as f64).to_bits(),
        (false, _) => to.wrap(a),
    }
}

/// Whether a cast to the integer type `to` neither wraps nor saturates.
#[inline(always)]
pub fn cast_fits(from: Scalar, to: Scalar, a: u64) -> bool {
    let number = match from.is_float() {
        true if from.float(a).is_nan() => return false,
        true => from.float(a) as i128,
        false => from.number(a),
    };
    (to.least()..=to.greatest()).contains(&number)
}
