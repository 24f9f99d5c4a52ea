//! Integer operators on terms.
//!
//! A linear operation gives a linear term if it cannot wrap. Any other gives a symbol, with its
//! range and the linear facts that tie it to its operands.

use num_integer::Integer;
use plimsoll_ir::{BinaryOp, Comparison, Scalar, UnaryOp};

use super::{Definition, Live, State, Term};
use crate::Tier;
use crate::domain::{Range, transfer};

/// How many earlier products a new one is related to.
const RELATED_PRODUCTS: usize = 8;

impl State<'_> {
    /// The range of a term that stands for a value of the type.
    pub fn range_in(&self, term: Term, ty: Scalar) -> Range {
        match self.range(term) {
            range if range.fits(ty) => range,
            range => range.narrowed(Range::of(ty)),
        }
    }

    /// The true result of an `Add`, `Sub` or `Mul`.
    pub fn exact(&mut self, op: BinaryOp, a: Term, b: Term) -> Live<Term> {
        match op {
            BinaryOp::Add => Ok(self.add(a, b)),
            BinaryOp::Sub => Ok(self.subtract(a, b)),
            _ => self.multiply(a, b),
        }
    }

    /// The low bits of a term. It is the term itself if that cannot wrap.
    pub fn wrap(&mut self, exact: Term, ty: Scalar) -> Live<Term> {
        let mut range = self.range(exact);
        // A term that spans many windows is a hash or the like, and no relation will tame it.
        if !range.fits(ty) && (range.hi - range.lo) >> ty.bits() < 2 {
            range = self.sharp_range(exact)?;
        }
        let window = |number: i128| (number - ty.least()) >> ty.bits();
        if window(range.lo) == window(range.hi) && range.is_finite() {
            return Ok(exact.shifted(-(window(range.lo) << ty.bits())));
        }
        let wrapped = self.pure(Definition::Wrapped(exact, ty), Range::of(ty));
        self.record(wrapped, range.wrapped(ty))?;
        self.inherit_landmarks(wrapped, exact);
        if range.lo >= ty.least() {
            self.record_difference(exact, wrapped, Range::at_least(0))?;
        } else if range.hi <= ty.greatest() {
            self.record_difference(wrapped, exact, Range::at_least(0))?;
        }
        Ok(wrapped)
    }

    pub(super) fn inherit_landmarks(&mut self, result: Term, operand: Term) {
        if let [(symbol, _)] = self.parts(result)[..] {
            self.watch(symbol, self.landmarks_of(operand));
        }
    }

    pub fn unary(&mut self, op: UnaryOp, ty: Scalar, a: Term) -> Live<Term> {
        match op {
            UnaryOp::Neg => self.wrap(a.negated(), ty),
            UnaryOp::Not => Ok(a.negated().shifted(ty.least() + ty.greatest())),
            UnaryOp::Abs => {
                let magnitude = self.extreme(BinaryOp::Max, a, a.negated())?;
                self.wrap(magnitude, ty)
            }
            _ => {
                let range = transfer::unary(op, ty, self.range_in(a, ty));
                self.opaque(Definition::Unary(op, ty, a), ty, range)
            }
        }
    }

    fn opaque(&mut self, definition: Definition, ty: Scalar, range: Range) -> Live<Term> {
        if let Some(number) = range.as_constant() {
            return Ok(Term::constant(number));
        }
        let result = self.pure(definition, Range::of(ty));
        self.record(result, range).map(|()| result)
    }

    /// The result of a wrapping operator, of which only the range is known.
    fn opaque_binary(&mut self, op: BinaryOp, ty: Scalar, a: Term, b: Term) -> Live<Term> {
        let range = transfer::binary(op, ty, self.range_in(a, ty), self.range_in(b, ty));
        self.opaque(Definition::Binary(op, ty, a, b), ty, range)
    }

    /// The result of a wrapping operator.
    pub fn binary(&mut self, op: BinaryOp, ty: Scalar, a: Term, b: Term) -> Live<Term> {
        let (left, right) = (self.range_in(a, ty), self.range_in(b, ty));
        if op.is_commutative() && left.as_constant().is_some() && right.as_constant().is_none() {
            return self.binary(op, ty, b, a);
        }
        let count = || transfer::shift_count(ty, right).as_constant();
        match op {
            BinaryOp::And if ty == Scalar::Bool => Ok(self.both(a, b)),
            BinaryOp::Or if ty == Scalar::Bool => {
                Ok(self.both(a.inverted(), b.inverted()).inverted())
            }
            BinaryOp::Xor if ty == Scalar::Bool => Ok(self.compare(Comparison::Ne, a, b)),
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => {
                let exact = self.exact(op, a, b)?;
                self.wrap(exact, ty)
            }
            BinaryOp::Div | BinaryOp::Rem => self.divide(op, ty, a, b),
            BinaryOp::Shl if let Some(count) = count() => {
                let exact = self.scale(a, 1 << count);
                self.wrap(exact, ty)
            }
            BinaryOp::Shr if let Some(count) = count() => self.shift_right(ty, a, count),
            BinaryOp::Shr if let Some(original) = self.unshifted(ty, a, b) => Ok(original),
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => self.bitwise(op, ty, a, b),
            BinaryOp::Min | BinaryOp::Max => self.extreme(op, a, b),
            BinaryOp::SaturatingAdd | BinaryOp::SaturatingSub => {
                let exact = self.combine(a, if op == BinaryOp::SaturatingAdd { 1 } else { -1 }, b);
                let raised = self.extreme(BinaryOp::Max, exact, Term::constant(ty.least()))?;
                self.extreme(BinaryOp::Min, raised, Term::constant(ty.greatest()))
            }
            _ => {
                let result = self.opaque_binary(op, ty, a, b)?;
                if op == BinaryOp::Shr && left.lo >= 0 {
                    self.record_difference(a, result, Range::at_least(0))?;
                }
                Ok(result)
            }
        }
    }

    /// The `Min` or `Max` of two terms.
    pub(super) fn extreme(&mut self, op: BinaryOp, a: Term, b: Term) -> Live<Term> {
        let (comparison, beyond) = match op {
            BinaryOp::Min => (Comparison::Le, Range::at_most(0)),
            _ => (Comparison::Ge, Range::at_least(0)),
        };
        let first_wins = self.compare(comparison, a, b);
        let result = self.select_number(first_wins, a, b)?;
        self.record_difference(result, a, beyond)?;
        self.record_difference(result, b, beyond).map(|()| result)
    }

    fn multiply(&mut self, a: Term, b: Term) -> Live<Term> {
        for (term, factor) in [(a, b), (b, a)] {
            if let Some(factor) = self.range(factor).as_constant() {
                return Ok(self.scale(term, factor));
            }
        }
        let (a, b) = (a.min(b), a.max(b));
        let (left, right) = (self.range(a), self.range(b));
        let product = self.pure(Definition::Product(a, b), Range::ALL);
        self.record(product, left.times(right))?;
        if a == b {
            self.record(product, Range::at_least(0))?;
        }
        if self.can_solve() {
            self.relate_product(product, a, b)?;
            self.relate_product(product, b, a)?;
            self.products.push(self.parts(product)[0].0);
        }
        Ok(product)
    }

    /// If `factor` is not negative and `other - x` lies in `lo..=hi`, then `product - x * factor`
    /// lies between `lo * factor` and `hi * factor`. `x` is 0, or comes from an earlier product.
    fn relate_product(&mut self, product: Term, factor: Term, other: Term) -> Live {
        if self.range(factor).lo < 0 {
            return Ok(());
        }
        let earlier = self.products.iter().rev().take(RELATED_PRODUCTS);
        let earlier = earlier.filter_map(|&symbol| match self.data(symbol).definition {
            Definition::Product(a, b) if a == factor => Some((symbol.into(), b)),
            Definition::Product(a, b) if b == factor => Some((symbol.into(), a)),
            _ => None,
        });
        for (base, x) in earlier.chain([(Term::ZERO, Term::ZERO)]).collect::<Vec<_>>() {
            // Each symbol of an earlier product must be one that this path knows.
            if base != Term::ZERO && self.refinement(base.form).is_none() {
                continue;
            }
            let (gap, excess) = (self.subtract(other, x), self.subtract(product, base));
            let gap = self.sharp_range(gap)?;
            for (bound, side) in [(gap.lo, Range::at_least(0)), (gap.hi, Range::at_most(0))] {
                if let Some(slack) = self.try_combine(excess, -bound, factor) {
                    self.record(slack, side)?;
                }
            }
        }
        Ok(())
    }

    /// The term divided by a positive number, if every coefficient is a multiple of it.
    fn divided_exactly(&mut self, term: Term, divisor: i128) -> Option<Term> {
        let exact = i128::from(term.scale) % divisor == 0 && term.offset % divisor == 0;
        let scale = (i128::from(term.scale) / divisor) as i64;
        exact.then_some(Term { form: term.form, scale, offset: term.offset / divisor })
    }

    /// What a term was before it was shifted left by `count`, if no bit was lost.
    fn unshifted(&self, ty: Scalar, shifted: Term, count: Term) -> Option<Term> {
        let ([(symbol, 1)], 0) = (&self.parts(shifted)[..], shifted.offset) else { return None };
        let Definition::Binary(BinaryOp::Shl, of, original, by) = self.data(*symbol).definition
        else {
            return None;
        };
        let most = transfer::shift_count(ty, self.range_in(count, ty)).hi;
        ((of, by) == (ty, count) && self.range(original).scaled(1 << most).fits(ty))
            .then_some(original)
    }

    fn shift_right(&mut self, ty: Scalar, a: Term, count: i128) -> Live<Term> {
        if let Some(quotient) = self.divided_exactly(a, 1 << count) {
            return Ok(quotient);
        }
        let quotient = self.opaque_binary(BinaryOp::Shr, ty, a, Term::constant(count))?;
        self.inherit_landmarks(quotient, a);
        if let Some(remainder) = self.try_combine(a, -(1 << count), quotient) {
            self.record(remainder, Range::new(0, (1 << count) - 1))?;
        }
        Ok(quotient)
    }

    fn divide(&mut self, op: BinaryOp, ty: Scalar, a: Term, b: Term) -> Live<Term> {
        let divisor = self.range_in(b, ty);
        let mut dividend = self.range_in(a, ty);
        if dividend.lo < 0 && dividend.hi > 0 {
            dividend = self.sharp_range(a)?;
        }
        if dividend.lo < 0
            && dividend.hi > 0
            && divisor.lo != divisor.hi
            && self.can_solve()
            && self.proves_any(&[a])
        {
            self.assume(a)?;
            dividend = self.range_in(a, ty);
        }
        if op == BinaryOp::Rem {
            self.note_landmark(self.landmarks_of(a), divisor.hi - 1);
            if divisor.lo > 0 && dividend.lo >= 0 && dividend.hi < divisor.lo {
                return Ok(a);
            }
        }
        let constant = divisor.as_constant().filter(|&divisor| divisor > 0);
        if let Some(quotient) = constant.and_then(|divisor| self.divided_exactly(a, divisor)) {
            return Ok(if op == BinaryOp::Div { quotient } else { Term::ZERO });
        }
        let b = constant.map_or(b, Term::constant);
        let result = self.opaque_binary(op, ty, a, b)?;
        if op == BinaryOp::Div {
            self.inherit_landmarks(result, a);
        } else if divisor.lo >= 0 {
            self.record_difference(result, b, Range::at_most(-1))?;
            self.record_difference(result, b.negated(), Range::at_least(1))?;
        }
        if let Some(divisor) = constant.filter(|_| self.limits.tier > Tier::Coarse) {
            let quotient = self.opaque_binary(BinaryOp::Div, ty, a, b)?;
            let Some(remainder) = self.try_combine(a, -divisor, quotient) else {
                return Ok(result);
            };
            let (lo, hi) = (dividend.lo.clamp(1 - divisor, 0), dividend.hi.clamp(0, divisor - 1));
            self.record(remainder, Range::new(lo, hi))?;
            if op == BinaryOp::Rem {
                self.record_difference(result, remainder, Range::constant(0))?;
            } else if lo < 0 && hi > 0 {
                // The remainder has the dividend's sign.
                self.assume_either(a.complement(), remainder)?;
                self.assume_either(a.shifted(-1), remainder.negated())?;
            }
        } else if divisor.lo >= 0 && dividend.lo >= 0 {
            self.record_difference(a, result, Range::at_least(0))?;
        }
        if op == BinaryOp::Div
            && constant.is_none()
            && divisor.lo >= 0
            && divisor.hi > 0
            && self.can_solve()
        {
            self.bound_ratio(result, a, b)?;
            self.bound_ratio(result.negated(), a.negated(), b)?;
            if dividend.lo >= 0 {
                let whole = self.multiply(result, b)?;
                let remainder = self.subtract(a, whole);
                self.record(remainder, Range::at_least(0))?;
                self.record_difference(remainder, b, Range::at_most(-1))?;
                self.bound_share(result, a, b)?;
            }
        }
        Ok(result)
    }

    /// For `y >= 0`, `x * y / b` is at most `y` if `x <= b`, and below it if `x < b` and `y > 0`.
    fn bound_share(&mut self, quotient: Term, a: Term, b: Term) -> Live {
        let ([(product, 1)], 0) = (&self.parts(a)[..], a.offset) else { return Ok(()) };
        let Definition::Product(first, second) = self.data(*product).definition else {
            return Ok(());
        };
        for (x, y) in [(first, second), (second, first)] {
            let (room, least) = (self.subtract(b, x), self.range(y).lo);
            let mut gaps = (0..=least.min(1)).rev();
            if let Some(gap) = gaps.find(|&gap| self.proves_any(&[room.shifted(-gap)])) {
                self.record_difference(y, quotient, Range::at_least(gap))?;
            }
        }
        Ok(())
    }

    /// If `a <= c * b` for a positive `b`, then `a / b <= c`. The least such `c` is tried.
    fn bound_ratio(&mut self, quotient: Term, a: Term, b: Term) -> Live {
        let ratio = Integer::div_ceil(&self.range(a).hi.max(0), &self.range(b).hi.max(1));
        match self.try_combine(a.negated(), ratio, b) {
            Some(slack) if self.proves_any(&[slack]) => {
                self.record(quotient, Range::at_most(ratio))
            }
            _ => Ok(()),
        }
    }

    fn bitwise(&mut self, op: BinaryOp, ty: Scalar, a: Term, b: Term) -> Live<Term> {
        let (left, right) = (self.range_in(a, ty), self.range_in(b, ty));
        let mask = right.as_constant().filter(|&mask| mask >= 0 && mask & (mask + 1) == 0);
        let under_mask = mask.is_some_and(|mask| left.lo >= 0 && left.hi <= mask);
        if op == BinaryOp::And {
            self.note_landmark(self.landmarks_of(a), right.hi);
        }
        match op {
            BinaryOp::And if under_mask => return Ok(a),
            BinaryOp::Xor if under_mask => return Ok(a.negated().shifted(right.lo)),
            _ => {}
        }
        let result = self.opaque_binary(op, ty, a, b)?;
        if self.limits.tier == Tier::Coarse {
            return Ok(result);
        }
        match (op, mask) {
            // The low bits are what a shift leaves behind.
            (BinaryOp::And, Some(mask)) if mask < ty.greatest() => {
                let quotient = self.shift_right(ty, a, (mask + 1).ilog2().into())?;
                if let Some(remainder) = self.try_combine(a, -(mask + 1), quotient) {
                    self.record_difference(result, remainder, Range::constant(0))?;
                }
            }
            (BinaryOp::And, _) => {
                let dropped = right.as_constant().filter(|&mask| mask < 0).map(|mask| !mask);
                if let Some(dropped) = dropped {
                    self.record_difference(a, result, Range::new(0, dropped))?;
                }
                for (operand, range) in [(a, left), (b, right)] {
                    if range.lo >= 0 {
                        self.record_difference(operand, result, Range::at_least(0))?;
                    }
                }
            }
            _ if left.lo >= 0 && right.lo >= 0 => {
                let sum = self.add(a, b);
                let apart = left.bits().0 | right.bits().0 == u64::MAX;
                let carries = if apart { Range::constant(0) } else { Range::at_least(0) };
                self.record_difference(sum, result, carries)?;
            }
            _ => {}
        }
        Ok(result)
    }

    /// The range that a symbol's definition gives from what is now known of its operands.
    pub(super) fn recomputed(&self, definition: Definition) -> Range {
        match definition {
            Definition::Product(a, b) => self.range(a).times(self.range(b)),
            Definition::Unary(op, ty, a) => transfer::unary(op, ty, self.range_in(a, ty)),
            Definition::Binary(op, ty, a, b) => {
                transfer::binary(op, ty, self.range_in(a, ty), self.range_in(b, ty))
            }
            Definition::Wrapped(exact, ty) => self.range(exact).wrapped(ty),
            Definition::IsZero(term) => match self.range(term) {
                range if range.contains(0) => Range::new((range.lo == range.hi).into(), 1),
                _ => Range::constant(0),
            },
            _ => Range::ALL,
        }
    }
}
