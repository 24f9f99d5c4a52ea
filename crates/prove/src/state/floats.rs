//! Operators on floats, each of which is a term for its rank.

use plimsoll_ir::{BinaryOp, Comparison, Scalar, UnaryOp};

use super::{Live, State, Term};
use crate::Loss;
use crate::domain::{Range, floats};

impl State<'_> {
    fn is_number(&mut self, float: Term) -> Term {
        self.at_least_zero(float.negated().shifted(floats::INFINITY))
    }

    pub fn compare_floats(&mut self, comparison: Comparison, a: Term, b: Term) -> Term {
        match comparison {
            Comparison::Ne => self.compare_floats(Comparison::Eq, a, b).inverted(),
            Comparison::Gt | Comparison::Ge => self.compare_floats(comparison.swapped(), b, a),
            // NaN has the highest rank, so if the greater side is a number then both are.
            Comparison::Eq | Comparison::Lt | Comparison::Le => {
                let (is_ordered, is_number) = (self.compare(comparison, a, b), self.is_number(b));
                self.both(is_ordered, is_number)
            }
        }
    }

    pub fn float_unary(&mut self, op: UnaryOp, ty: Scalar, a: Term) -> Live<Term> {
        match op {
            UnaryOp::Abs => self.extreme(BinaryOp::Max, a, a.negated()),
            UnaryOp::Neg => {
                let is_number = self.is_number(a);
                self.select_number(is_number, a.negated(), a)
            }
            UnaryOp::Sqrt => {
                Ok(self.unknown(floats::square_root(ty, self.range_in(a, ty)), Loss::NonLinear))
            }
            _ => Ok(self.unknown(Range::of(ty), Loss::NonLinear)),
        }
    }

    pub fn float_binary(&mut self, op: BinaryOp, ty: Scalar, a: Term, b: Term) -> Live<Term> {
        // That a comparison was false leaves two cases, of which a later one may rule out NaN.
        self.sharp_range(a)?;
        self.sharp_range(b)?;
        let range = floats::binary(op, ty, self.range_in(a, ty), self.range_in(b, ty));
        let result = self.unknown(range, Loss::NonLinear);
        self.inherit_landmarks(result, a);
        Ok(result)
    }

    /// A conversion to or from a float.
    pub fn float_cast(&mut self, from: Scalar, to: Scalar, a: Term) -> Term {
        if (from, to) == (Scalar::F32, Scalar::F64) {
            return a;
        }
        self.unknown(floats::cast(from, to, self.range_in(a, from)), Loss::NonLinear)
    }
}
