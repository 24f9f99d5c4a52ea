//! Operators and casts, with the meaning that `plimsoll_runtime::ops` gives them.
//!
//! A flag that lets LLVM assume something appears only where the IR states that fact
//! (`Overflow::Never`, a cast that `fits`). Floats get no flags, so they are never reassociated
//! or fused.

use plimsoll_ir::{BinaryOp, Comparison, Overflow, Scalar, UnaryOp, Value};

use super::function::{FunctionWriter, literal, type_name};
use crate::Architecture;

fn sign(ty: Scalar) -> char {
    if ty.is_signed() { 's' } else { 'u' }
}

fn extension(from: Scalar) -> &'static str {
    if from.is_signed() { "sext" } else { "zext" }
}

impl FunctionWriter<'_> {
    /// An element type, or the vector of it while one is being written.
    fn in_lanes(&self, element: &str) -> String {
        self.lanes.map_or(element.into(), |lanes| format!("<{lanes} x {element}>"))
    }

    pub(super) fn name(&self, ty: Scalar) -> String {
        self.in_lanes(type_name(ty))
    }

    fn number(&self, element: &str, literal: impl std::fmt::Display) -> String {
        self.lanes.map_or(literal.to_string(), |_| format!("splat ({element} {literal})"))
    }

    fn constant(&self, ty: Scalar, bits: u64) -> String {
        self.number(type_name(ty), literal(ty, bits))
    }

    /// How the name of an overloaded intrinsic spells a type.
    fn suffix(&self, ty: Scalar) -> String {
        let element = if ty.is_float() { ty.name() } else { type_name(ty) };
        self.lanes.map_or(element.into(), |lanes| format!("v{lanes}{element}"))
    }

    fn intrinsic(&self, name: &str, ty: Scalar, arguments: &str) -> String {
        format!("call {} @llvm.{name}.{}({arguments})", self.name(ty), self.suffix(ty))
    }

    pub(super) fn unary(&mut self, op: UnaryOp, a: Value) -> String {
        let ty = self.function.ty(a);
        let (name, typed) = (self.name(ty), self.typed(a));
        let defined_everywhere = format!("{typed}, i1 false");
        match op {
            UnaryOp::Neg if ty.is_float() => format!("fneg {typed}"),
            UnaryOp::Neg => format!("sub {name} zeroinitializer, {}", self.operand(a)),
            UnaryOp::Not => format!("xor {typed}, {}", self.constant(ty, u64::MAX)),
            UnaryOp::Abs if ty.is_float() => self.intrinsic("fabs", ty, &typed),
            UnaryOp::Abs if ty.is_signed() => self.intrinsic("abs", ty, &defined_everywhere),
            UnaryOp::Abs => format!("bitcast {typed} to {name}"),
            UnaryOp::LeadingZeros => self.intrinsic("ctlz", ty, &defined_everywhere),
            UnaryOp::TrailingZeros => self.intrinsic("cttz", ty, &defined_everywhere),
            UnaryOp::CountOnes => self.intrinsic("ctpop", ty, &typed),
            UnaryOp::Sqrt => self.intrinsic("sqrt", ty, &typed),
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: Value, b: Value, mode: Overflow) -> String {
        let ty = self.function.ty(a);
        let (name, sign, mnemonic) = (self.name(ty), sign(ty), op.name());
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
                let [least, minus_one, one] =
                    [ty.least(), -1, 1].map(|it| self.constant(ty, it as u64));
                let truth = self.name(Scalar::Bool);
                let is_least = self.temporary(format!("icmp eq {left}, {least}"));
                let is_minus_one = self.temporary(format!("icmp eq {name} {right}, {minus_one}"));
                let wraps = self.temporary(format!("and {truth} {is_least}, {is_minus_one}"));
                let divisor =
                    self.temporary(format!("select {truth} {wraps}, {name} {one}, {name} {right}"));
                format!("s{mnemonic} {left}, {divisor}")
            }
            (BinaryOp::Div | BinaryOp::Rem, _) => format!("{sign}{mnemonic} {left}, {right}"),
            (BinaryOp::MulHigh, _) => {
                let (element, extend) = (format!("i{}", 2 * ty.bits()), extension(ty));
                let (double, width) = (self.in_lanes(&element), self.number(&element, ty.bits()));
                let a = self.temporary(format!("{extend} {left} to {double}"));
                let b = self.temporary(format!("{extend} {name} {right} to {double}"));
                let product = self.temporary(format!("mul {double} {a}, {b}"));
                let high = self.temporary(format!("lshr {double} {product}, {width}"));
                format!("trunc {double} {high} to {name}")
            }
            (BinaryOp::Shl | BinaryOp::Shr, _) => {
                let most = self.constant(ty, (ty.bits() - 1).into());
                let count = self.temporary(format!("and {name} {right}, {most}"));
                let right_shift = if ty.is_signed() { "ashr" } else { "lshr" };
                format!("{} {left}, {count}", if op == BinaryOp::Shl { "shl" } else { right_shift })
            }
            (BinaryOp::RotateLeft, _) => self.intrinsic("fshl", ty, &format!("{left}, {both}")),
            (BinaryOp::Min | BinaryOp::Max, _) => {
                self.intrinsic(&format!("{sign}{mnemonic}"), ty, &both)
            }
            (BinaryOp::SaturatingAdd, _) => self.intrinsic(&format!("{sign}add.sat"), ty, &both),
            (BinaryOp::SaturatingSub, _) => self.intrinsic(&format!("{sign}sub.sat"), ty, &both),
            (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, Overflow::Wrap)
            | (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, _) => {
                format!("{mnemonic} {left}, {right}")
            }
        }
    }

    /// The instructions that give the wrapped result, and whether it is not the true one.
    pub(super) fn with_overflow(&mut self, op: BinaryOp, a: Value, b: Value) -> (String, String) {
        let ty = self.function.ty(a);
        let (name, arguments) = (self.name(ty), format!("{}, {}", self.typed(a), self.typed(b)));
        let callee = format!("llvm.{}{}.with.overflow.{}", sign(ty), op.name(), self.suffix(ty));
        let both = format!("{{ {name}, {} }}", self.name(Scalar::Bool));
        let pair = self.temporary(format!("call {both} @{callee}({arguments})"));
        let part = |index| format!("extractvalue {both} {pair}, {index}");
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
        let (from, typed, name) = (self.function.ty(a), self.typed(a), self.name(to));
        let conversion = match (from.is_float(), to.is_float()) {
            _ if self.name(from) == name => "bitcast".into(),
            _ if from == Scalar::Ptr => "ptrtoint".into(),
            (true, true) => if to == Scalar::F64 { "fpext" } else { "fptrunc" }.into(),
            (false, true) => format!("{}itofp", sign(from)),
            (true, false) if fits => format!("fpto{}i", sign(to)),
            (true, false) if self.unit.target.architecture() == Architecture::X86_64 => {
                return self.saturate(a, to);
            }
            (true, false) => {
                let types = format!("{}.{}", self.suffix(to), self.suffix(from));
                return format!("call {name} @llvm.fpto{}i.sat.{types}({typed})", sign(to));
            }
            _ if from.bits() > to.bits() && fits => format!("trunc n{}w", sign(to)),
            _ if from.bits() > to.bits() => "trunc".into(),
            _ if fits && from.is_signed() && !to.is_signed() => "zext nneg".into(),
            _ => extension(from).into(),
        };
        format!("{conversion} {typed} to {name}")
    }

    /// A saturating conversion, spelt out: on x86-64 LLVM's own has no vector form.
    fn saturate(&mut self, a: Value, to: Scalar) -> String {
        let from = self.function.ty(a);
        let (float, name, truth) = (self.name(from), self.name(to), self.name(Scalar::Bool));
        let ceiling = from.float_bits((to.greatest() + 1) as f64);
        // The float just below a power of two has the bits just below its bits.
        let [least, most, ceiling] = [from.float_bits(to.least() as f64), ceiling - 1, ceiling]
            .map(|it| self.constant(from, it));
        let (given, mut inside) = (self.operand(a), self.operand(a));
        for (relation, limit) in [("ogt", least), ("olt", most)] {
            let keeps = self.temporary(format!("fcmp {relation} {float} {inside}, {limit}"));
            inside = self
                .temporary(format!("select {truth} {keeps}, {float} {inside}, {float} {limit}"));
        }
        let mut whole = self.temporary(format!("fpto{}i {float} {inside} to {name}", sign(to)));
        if to.bytes() >= from.bytes() {
            let greatest = self.constant(to, to.greatest() as u64);
            let is_above = self.temporary(format!("fcmp oge {float} {given}, {ceiling}"));
            whole = self
                .temporary(format!("select {truth} {is_above}, {name} {greatest}, {name} {whole}"));
        }
        let is_number = self.temporary(format!("fcmp ord {float} {given}, {given}"));
        format!("select {truth} {is_number}, {name} {whole}, {name} zeroinitializer")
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
