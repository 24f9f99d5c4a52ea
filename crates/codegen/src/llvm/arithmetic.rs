//! Operators and casts, with the meaning that `plimsoll_runtime::ops` gives them.
//!
//! A flag that lets LLVM assume something appears only where the IR states that fact
//! (`Overflow::Never`, a cast that `fits`). Floats get no flags, so they are never reassociated
//! or fused.

use plimsoll_ir::{BinaryOp, Comparison, Overflow, Scalar, UnaryOp, Value};

use super::function::{FunctionWriter, literal, type_name};

/// How the name of an overloaded intrinsic spells a type.
fn suffix(ty: Scalar) -> &'static str {
    if ty.is_float() { ty.name() } else { type_name(ty) }
}

fn intrinsic(name: &str, ty: Scalar, arguments: &str) -> String {
    format!("call {} @llvm.{name}.{}({arguments})", type_name(ty), suffix(ty))
}

fn sign(ty: Scalar) -> char {
    if ty.is_signed() { 's' } else { 'u' }
}

fn extension(from: Scalar) -> &'static str {
    if from.is_signed() { "sext" } else { "zext" }
}

impl FunctionWriter<'_> {
    pub(super) fn unary(&mut self, op: UnaryOp, a: Value) -> String {
        let ty = self.function.ty(a);
        let (name, typed) = (type_name(ty), self.typed(a));
        let defined_everywhere = format!("{typed}, i1 false");
        match op {
            UnaryOp::Neg if ty.is_float() => format!("fneg {typed}"),
            UnaryOp::Neg => format!("sub {name} 0, {}", self.operand(a)),
            UnaryOp::Not => format!("xor {typed}, {}", literal(ty, u64::MAX)),
            UnaryOp::Abs if ty.is_float() => intrinsic("fabs", ty, &typed),
            UnaryOp::Abs if ty.is_signed() => intrinsic("abs", ty, &defined_everywhere),
            UnaryOp::Abs => format!("bitcast {typed} to {name}"),
            UnaryOp::LeadingZeros => intrinsic("ctlz", ty, &defined_everywhere),
            UnaryOp::TrailingZeros => intrinsic("cttz", ty, &defined_everywhere),
            UnaryOp::CountOnes => intrinsic("ctpop", ty, &typed),
            UnaryOp::Sqrt => intrinsic("sqrt", ty, &typed),
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: Value, b: Value, mode: Overflow) -> String {
        let ty = self.function.ty(a);
        let (name, sign, mnemonic) = (type_name(ty), sign(ty), op.name());
        let (left, right) = (self.typed(a), self.operand(b));
        let both = format!("{left}, {name} {right}");
        match (op, mode) {
            _ if ty.is_float() => format!("f{mnemonic} {left}, {right}"),
            (_, Overflow::Check(site)) => {
                let (result, overflows) = self.with_overflow(op, a, b);
                let overflows = self.temporary(overflows);
                self.check(&overflows, site);
                result
            }
            (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, Overflow::Never) => {
                format!("{mnemonic} n{sign}w {left}, {right}")
            }
            (BinaryOp::Div | BinaryOp::Rem, Overflow::Wrap) if ty.is_signed() => {
                // Dividing the least value by 1 instead of -1 gives both wrapped results.
                let least = literal(ty, ty.least() as u64);
                let is_least = self.temporary(format!("icmp eq {left}, {least}"));
                let is_minus_one = self.temporary(format!("icmp eq {name} {right}, -1"));
                let wraps = self.temporary(format!("and i1 {is_least}, {is_minus_one}"));
                let divisor =
                    self.temporary(format!("select i1 {wraps}, {name} 1, {name} {right}"));
                format!("s{mnemonic} {left}, {divisor}")
            }
            (BinaryOp::Div | BinaryOp::Rem, _) => format!("{sign}{mnemonic} {left}, {right}"),
            (BinaryOp::MulHigh, _) => {
                let (double, extend) = (format!("i{}", 2 * ty.bits()), extension(ty));
                let a = self.temporary(format!("{extend} {left} to {double}"));
                let b = self.temporary(format!("{extend} {name} {right} to {double}"));
                let product = self.temporary(format!("mul {double} {a}, {b}"));
                let high = self.temporary(format!("lshr {double} {product}, {}", ty.bits()));
                format!("trunc {double} {high} to {name}")
            }
            (BinaryOp::Shl | BinaryOp::Shr, _) => {
                let count = self.temporary(format!("and {name} {right}, {}", ty.bits() - 1));
                let right_shift = if ty.is_signed() { "ashr" } else { "lshr" };
                format!("{} {left}, {count}", if op == BinaryOp::Shl { "shl" } else { right_shift })
            }
            (BinaryOp::RotateLeft, _) => intrinsic("fshl", ty, &format!("{left}, {both}")),
            (BinaryOp::Min | BinaryOp::Max, _) => {
                intrinsic(&format!("{sign}{mnemonic}"), ty, &both)
            }
            (BinaryOp::SaturatingAdd, _) => intrinsic(&format!("{sign}add.sat"), ty, &both),
            (BinaryOp::SaturatingSub, _) => intrinsic(&format!("{sign}sub.sat"), ty, &both),
            (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, Overflow::Wrap)
            | (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, _) => {
                format!("{mnemonic} {left}, {right}")
            }
        }
    }

    /// The instructions that give the wrapped result, and whether it is not the true one.
    pub(super) fn with_overflow(&mut self, op: BinaryOp, a: Value, b: Value) -> (String, String) {
        let ty = self.function.ty(a);
        let (name, arguments) = (type_name(ty), format!("{}, {}", self.typed(a), self.typed(b)));
        let callee = format!("llvm.{}{}.with.overflow.{name}", sign(ty), op.name());
        let pair = self.temporary(format!("call {{ {name}, i1 }} @{callee}({arguments})"));
        let part = |index| format!("extractvalue {{ {name}, i1 }} {pair}, {index}");
        (part(0), part(1))
    }

    pub(super) fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> String {
        let (ty, relation) = (self.function.ty(a), comparison.name());
        let operands = format!("{}, {}", self.typed(a), self.operand(b));
        match comparison {
            Comparison::Ne if ty.is_float() => format!("fcmp une {operands}"),
            _ if ty.is_float() => format!("fcmp o{relation} {operands}"),
            Comparison::Eq | Comparison::Ne => format!("icmp {relation} {operands}"),
            _ => format!("icmp {}{relation} {operands}", sign(ty)),
        }
    }

    pub(super) fn cast(&mut self, a: Value, to: Scalar, fits: bool) -> String {
        let (from, typed, name) = (self.function.ty(a), self.typed(a), type_name(to));
        let conversion = match (from.is_float(), to.is_float()) {
            _ if type_name(from) == name => "bitcast".into(),
            _ if from == Scalar::Ptr => "ptrtoint".into(),
            (true, true) => if to == Scalar::F64 { "fpext" } else { "fptrunc" }.into(),
            (false, true) => format!("{}itofp", sign(from)),
            (true, false) if fits => format!("fpto{}i", sign(to)),
            (true, false) => {
                return format!("call {name} @llvm.fpto{}i.sat.{name}.{from}({typed})", sign(to));
            }
            _ if from.bits() > to.bits() && fits => format!("trunc n{}w", sign(to)),
            _ if from.bits() > to.bits() => "trunc".into(),
            _ if fits && from.is_signed() && !to.is_signed() => "zext nneg".into(),
            _ => extension(from).into(),
        };
        format!("{conversion} {typed} to {name}")
    }

    /// An operand extended or cut to the size of `to`. Other than an integer, it has that size.
    pub(super) fn resize(&mut self, operand: String, from: Scalar, to: Scalar) -> String {
        if from.bytes() == to.bytes() {
            return operand;
        }
        let conversion = if from.bytes() > to.bytes() { "trunc" } else { extension(from) };
        self.temporary(format!("{conversion} {} {operand} to {}", type_name(from), type_name(to)))
    }
}
