//! Outcome arms: after an operation, after a cast to an enum, and in a loop's `on`.

use plimsoll_syntax::Span;
use plimsoll_syntax::ast::{self, Outcome as Written, PatternKind};

use super::control::Join;
use super::operator::spelling;
use super::{Builder, Want};
use crate::check::items::AdtId;
use crate::check::ty::{Head, Ty};
use crate::codes;
use crate::hir::{
    Arm, BinaryOp, CastMode, ExprId, ExprKind, Literal, LocalId, Outcome, OutcomeArm, PatId,
    PatKind, UnaryOp,
};
use crate::suggest::{count, list};

const OUTCOMES: [(Written, Outcome); 10] = [
    (Written::Ok, Outcome::Ok),
    (Written::Overflow, Outcome::Overflow),
    (Written::Underflow, Outcome::Underflow),
    (Written::ZeroDivisor, Outcome::ZeroDivisor),
    (Written::Nan, Outcome::Nan),
    (Written::InvalidIndex, Outcome::InvalidIndex),
    (Written::InvalidNewtype, Outcome::InvalidNewtype),
    (Written::Error, Outcome::Error),
    (Written::Break, Outcome::Break),
    (Written::Limit, Outcome::Limit),
];

fn name(outcome: Outcome) -> &'static str {
    OUTCOMES.iter().find(|pair| pair.1 == outcome).expect("every outcome is listed").0.spelling()
}

/// The outcomes that an operation may have, with the type that each binds.
type Offer = Vec<(Outcome, Ty)>;

impl<'a> Builder<'_, 'a> {
    pub(super) fn outcomes(
        &mut self,
        written: ast::ExprId,
        arms: &[ast::OutcomeArm],
        want: Want,
        span: Span,
    ) -> ExprId {
        let operation = match self.ast[written].kind {
            ast::ExprKind::Cast { value, ty, .. }
                if let target = self.c.local_type(&self.env(), ty)
                    && let Some((id, _)) = self.c.adt(target).filter(|(_, adt)| adt.is_enum()) =>
            {
                return self.cast_to_enum(value, (id, target), arms, span);
            }
            ast::ExprKind::Unary { op, operand } => {
                self.unary_operation(op, operand, self.ast[written].span)
            }
            _ => self.infer(written, Want::Any),
        };
        let offer = self.offer(written, operation);
        let operand =
            offer.iter().any(|entry| entry.0 == Outcome::Overflow).then(|| self.ty(operation));
        let outer = self.saturating;
        self.saturating = operand.or(outer);
        let join = self.join(want);
        let arms = self.outcome_arms(arms, &offer, join, span);
        self.saturating = outer;
        self.node(ExprKind::Handle { operation, arms }, join.ty, span)
    }

    /// Empty after an error. Arithmetic is narrowed by `validate_arithmetic`, once it has a type.
    fn offer(&mut self, written: ast::ExprId, operation: ExprId) -> Offer {
        use {BinaryOp::*, Outcome::*};
        let ty = self.ty(operation);
        let index = self.waiting_index(operation);
        let failures = match *self.kind(operation) {
            ExprKind::Binary { op: Add | Sub | Mul | Div | Rem | Asl, .. }
            | ExprKind::Unary { op: UnaryOp::Neg, .. } => {
                [Overflow, Underflow, ZeroDivisor, Nan].map(|outcome| (outcome, ty)).to_vec()
            }
            ExprKind::Index { index, .. } => vec![(InvalidIndex, self.ty(index))],
            _ if let Some(index) = index => vec![(InvalidIndex, self.ty(index))],
            ExprKind::Native { .. } => vec![(Error, Ty::WORD)],
            ExprKind::Wrap(inner) => {
                match self.c.adt(ty).and_then(|(_, adt)| adt.newtype()?.predicate.as_ref()) {
                    Some(_) => vec![(InvalidNewtype, self.ty(inner))],
                    None => Vec::new(),
                }
            }
            _ => {
                if self.head(operation) != Head::Unknown {
                    let is_cast = matches!(self.ast[written].kind, ast::ExprKind::Cast { .. });
                    let remedy = if is_cast && self.head(operation).is_integer() {
                        "say what becomes of a value that does not fit: `as saturating` or `as wrapping`, then the type"
                    } else {
                        "arms follow `+ - * / % asl`, a negation, an index, a newtype's constructor, \
                         a cast to an enum or a call of a native"
                    };
                    let message = "this operation has no outcomes to handle";
                    self.c.error_with_remedy(
                        codes::OUTCOME_ARM,
                        self.ast[written].span,
                        message,
                        remedy,
                    );
                }
                return Vec::new();
            }
        };
        [vec![(Ok, ty)], failures].concat()
    }

    pub(super) fn endings(&mut self, arms: &[ast::OutcomeArm], counter: Ty) -> Vec<OutcomeArm> {
        let offer =
            vec![(Outcome::Ok, Ty::WORD), (Outcome::Break, counter), (Outcome::Limit, counter)];
        if let Some(guard) =
            arms.iter().filter(|arm| arm.outcome == Written::Ok).find_map(|arm| arm.guard)
        {
            self.c.error(
                codes::OUTCOME_ARM,
                self.ast[guard].span,
                "a loop's `ok` arm cannot have a guard",
            );
            return Vec::new();
        }
        let join = self.join(Want::Nothing);
        self.optional(|this| this.outcome_arms(arms, &offer, join, arms[0].span))
    }

    fn outcome_arms(
        &mut self,
        arms: &[ast::OutcomeArm],
        offer: &Offer,
        join: Join,
        span: Span,
    ) -> Vec<OutcomeArm> {
        let is_loop = offer.iter().any(|entry| entry.0 == Outcome::Limit);
        let (mut built, mut covered, mut all_diverge) = (Vec::new(), Vec::new(), true);
        for arm in arms {
            let word = arm.outcome.spelling();
            let offered = offer.iter().find(|entry| OUTCOMES.contains(&(arm.outcome, entry.0)));
            if offered.is_none() && !offer.is_empty() {
                self.impossible(word, "here", offer.iter().map(|entry| entry.0), arm.span);
            }
            let (outcome, ty) = offered.copied().unwrap_or((Outcome::Ok, Ty::UNKNOWN));
            let most =
                if matches!(outcome, Outcome::Overflow | Outcome::Underflow) { 2 } else { 1 };
            if offered.is_some() && !(usize::from(!is_loop)..=most).contains(&arm.patterns.len()) {
                let message =
                    format!("`{word}` cannot bind {}", count(arm.patterns.len(), "value"));
                self.c.error_with_remedy(
                    codes::OUTCOME_ARM,
                    arm.span,
                    message,
                    format!("write `{word}(x)`"),
                );
            }
            if covered.contains(&arm.outcome) {
                let message = format!("an earlier arm already takes every `{word}`");
                self.c.error_with_remedy(
                    codes::UNREACHABLE,
                    arm.span,
                    message,
                    "remove this arm, or move it up",
                );
            } else if self.takes_all(arm) {
                covered.push(arm.outcome);
            }
            built.push(self.alternative(&mut all_diverge, |this| {
                let pats = arm.patterns.iter().map(|&pattern| this.pattern(pattern, ty)).collect();
                let (guard, body) = this.guarded(arm.guard, arm.body, join);
                OutcomeArm { outcome, arm: Arm { pats, guard, body } }
            }));
        }
        self.diverges |= all_diverge;
        if !covered.contains(&Written::Ok) && !offer.is_empty() {
            let remedy =
                if is_loop { "add `ok => { }`" } else { "add `ok(v) => v`, without a guard" };
            self.c.error_with_remedy(
                codes::NOT_EXHAUSTIVE,
                span,
                "no arm takes every `ok` outcome",
                remedy,
            );
        }
        built
    }

    fn takes_all(&self, arm: &ast::OutcomeArm) -> bool {
        arm.guard.is_none() && !arm.patterns.iter().any(|&pattern| self.looks_inside(pattern))
    }

    fn impossible(
        &mut self,
        word: &str,
        place: &str,
        possible: impl Iterator<Item = Outcome>,
        span: Span,
    ) {
        let message = format!("`{word}` cannot happen {place}");
        let remedy = format!("remove the arm; the outcomes here are {}", list(possible.map(name)));
        self.c.error_with_remedy(codes::OUTCOME_ARM, span, message, remedy);
    }

    /// Refuses arms for outcomes that the operator cannot have on its final type.
    pub(super) fn validate_arithmetic(&mut self, operation: ExprId, arms: &[OutcomeArm]) {
        use {BinaryOp::*, Outcome::*};
        let op = match *self.kind(operation) {
            ExprKind::Binary { op, .. } => Some(op),
            ExprKind::Unary { .. } => None,
            _ => return,
        };
        let (head, name) = (self.head(operation), self.c.describe(self.ty(operation)));
        let (signed, is_word) = match head {
            Head::Int(int) => (int.signed, int == self.c.word()),
            _ => (true, false),
        };
        let is_exact = matches!(head, Head::Int(int) if !int.wraps);
        if let (ExprKind::Binary { op: Asl, right, .. }, true) = (self.kind(operation), is_word)
            && !matches!(self.kind(*right), ExprKind::Literal(_) | ExprKind::Const(_))
        {
            let message = "`asl` on a `Word` has outcomes only when its count is a constant";
            let remedy = "use `i64`, whose shifts check their count";
            return self.c.error_with_remedy(
                codes::OUTCOME_ARM,
                self.span(*right),
                message,
                remedy,
            );
        }
        let failures: &[Outcome] = match (head, op) {
            (Head::Unknown, _) => return,
            (Head::Float(_), Some(Add | Sub | Mul | Div)) => &[Overflow, Underflow, Nan],
            (Head::Int(_) | Head::Fixed, Some(Add | Sub | Mul)) if signed => &[Overflow, Underflow],
            (Head::Int(_), Some(Asl)) if signed => &[Overflow, Underflow],
            (Head::Int(_) | Head::Fixed, Some(Div)) if signed => &[Overflow, ZeroDivisor],
            (Head::Int(_) | Head::Fixed, None) if signed => &[Overflow],
            (Head::Int(_) | Head::Fixed, Some(Div | Rem)) => &[ZeroDivisor],
            (Head::Int(_), Some(Add | Mul)) => &[Overflow],
            (Head::Int(_), Some(Sub)) => &[Underflow],
            (Head::Int(_), Some(Asl)) if is_exact => &[Overflow],
            (Head::Int(_), None) if is_exact => &[Underflow],
            _ => {
                let message =
                    format!("`{}` on {name} has no outcomes to handle", op.map_or("-", spelling));
                return self.c.error(codes::OUTCOME_ARM, self.span(operation), message);
            }
        };
        for OutcomeArm { outcome, arm } in arms.iter().filter(|arm| arm.outcome != Ok) {
            let Some(&first) = arm.pats.first() else { continue };
            let (word, span) = (self::name(*outcome), self.d.body.pats[first].span);
            let has_halves = matches!(outcome, Overflow | Underflow);
            if !failures.contains(outcome) {
                let place = format!("in `{}` on {name}", op.map_or("-", spelling));
                self.impossible(word, &place, [Ok].iter().chain(failures).copied(), span);
            } else if has_halves && !is_exact && arm.pats.len() != 1 + usize::from(is_word) {
                let (binds, form) = match is_word {
                    true => ("the high and the low half", "high, low"),
                    false => ("one value", "value"),
                };
                let message = format!("`{word}` of {name} binds {binds}");
                self.c.error_with_remedy(
                    codes::OUTCOME_ARM,
                    span,
                    message,
                    format!("write `{word}({form})`"),
                );
            }
        }
    }

    /// `raw as Enum { arms }` becomes a match on the number. Arms that name a variant come before
    /// those that take any, wherever they were written.
    fn cast_to_enum(
        &mut self,
        raw: ast::ExprId,
        target: (AdtId, Ty),
        arms: &[ast::OutcomeArm],
        span: Span,
    ) -> ExprId {
        let (id, ty) = target;
        let raw = self.discriminant_operand(raw);
        let (adt, discriminants) = (self.c.items.adts[id].clone(), self.c.discriminants(id));
        let local = self.temporary(span, Ty::WORD);
        let statements = vec![self.define(local, raw)];
        let join = self.join(Want::Type(ty));
        let variants = |payload: bool| {
            let variants = adt.variants.iter().enumerate();
            variants
                .filter(move |(_, variant)| variant.fields.is_empty() != payload)
                .map(|entry| entry.0)
        };
        let mut uncovered: Vec<usize> = variants(true).collect();
        let (mut named, mut general, mut invalid) = (Vec::new(), Vec::new(), Vec::new());
        for arm in arms {
            let payload = arm.outcome == Written::PayloadDiscriminant;
            let (
                Written::Ok | Written::PayloadDiscriminant | Written::InvalidDiscriminant,
                &[pattern],
            ) = (arm.outcome, &arm.patterns[..])
            else {
                let message = "a cast to an enum cannot have this arm";
                let remedy = "write `ok(Variant)`, `payload_discriminant(Variant)` or \
                              `invalid_discriminant(raw)`";
                self.c.error_with_remedy(codes::OUTCOME_ARM, arm.span, message, remedy);
                uncovered.clear();
                continue;
            };
            let variant = match &self.ast[pattern].kind {
                PatternKind::Path(path) if arm.outcome != Written::InvalidDiscriminant => {
                    let Some(variant) = self.arm_variant(id, path.last(), payload) else {
                        uncovered.clear();
                        continue;
                    };
                    Some(variant)
                }
                _ => None,
            };
            if payload && arm.guard.is_none() {
                uncovered.retain(|&other| variant.is_some_and(|variant| variant != other));
            }
            let chosen: Vec<usize> =
                variant.map_or_else(|| variants(payload).collect(), |variant| vec![variant]);
            let built = self.optional(|this| {
                if arm.outcome == Written::InvalidDiscriminant {
                    let pats = vec![this.pattern(pattern, Ty::WORD)];
                    let (guard, body) = this.guarded(arm.guard, arm.body, join);
                    return Arm { pats, guard, body };
                }
                let binding = variant
                    .is_none()
                    .then(|| this.converted(pattern, payload, local, ty))
                    .flatten();
                let (mut guard, mut body) = this.guarded(arm.guard, arm.body, join);
                if let Some(binding) = binding {
                    let first = guard.as_mut().unwrap_or(&mut body);
                    let block = ExprKind::Block { statements: vec![binding], tail: Some(*first) };
                    *first = this.node(block, this.ty(*first), arm.span);
                }
                let pats =
                    vec![this.any_of(chosen.iter().map(|&index| discriminants[index]), arm.span)];
                Arm { pats, guard, body }
            });
            match (arm.outcome, variant) {
                (Written::InvalidDiscriminant, _) => invalid.push(built),
                (_, Some(_)) => named.push(built),
                _ if chosen.is_empty() => {}
                _ => general.push(built),
            }
        }
        if !uncovered.is_empty() {
            let names = list(uncovered.iter().map(|&index| adt.variants[index].name.name.as_str()));
            let message = format!("a number cannot supply the fields of {names}");
            let remedy =
                "add a `payload_discriminant(Variant)` arm for each, or `payload_discriminant(_)`";
            self.c.error_with_remedy(codes::NOT_EXHAUSTIVE, span, message, remedy);
        }
        let mut arms = named;
        arms.append(&mut general);
        if variants(false).next().is_some() && !invalid.is_empty() {
            let pats = vec![self.any_of(variants(false).map(|index| discriminants[index]), span)];
            arms.push(Arm { pats, guard: None, body: self.variant_of(local, ty, span) });
        }
        arms.append(&mut invalid);
        let pats = vec![self.pat(PatKind::Wildcard, Ty::WORD, span)];
        arms.push(Arm { pats, guard: None, body: self.variant_of(local, ty, span) });
        let subjects = vec![self.read(local, span)];
        let tail = Some(self.node(ExprKind::Match { subjects, arms }, ty, span));
        self.node(ExprKind::Block { statements, tail }, ty, span)
    }

    /// A `Word`, or an exact integer that one can hold.
    fn discriminant_operand(&mut self, raw: ast::ExprId) -> ExprId {
        let value = self.infer(raw, Want::Any);
        match self.head(value) {
            Head::Int(int) if !int.wraps && int.range().end() <= self.c.word().range().end() => {
                self.node(
                    ExprKind::Cast { value, mode: CastMode::Plain },
                    Ty::WORD,
                    self.span(value),
                )
            }
            _ => self.coerce(value, Ty::WORD),
        }
    }

    fn arm_variant(&mut self, id: AdtId, name: &ast::Ident, payload: bool) -> Option<usize> {
        let adt = self.c.items.adts[id].clone();
        let Some(variant) = self.c.variant_named(&adt, name) else {
            let (owner, variants) =
                (format!("`{}`", adt.name.name), adt.variants.iter().map(|v| v.name));
            self.c.report(self.unknown_member(&owner, "variant", name, variants));
            return None;
        };
        if adt.variants[variant].fields.is_empty() == payload {
            let (has, arm) =
                if payload { ("no fields", "ok") } else { ("fields", "payload_discriminant") };
            let (message, remedy) =
                (format!("`{}` has {has}", name.name), format!("write `{arm}({})`", name.name));
            self.c.error_with_remedy(codes::OUTCOME_ARM, name.span, message, remedy);
            return None;
        }
        Some(variant)
    }

    /// The statement that gives `ok(v)` its value. No other arm for any variant binds one.
    fn converted(
        &mut self,
        pattern: ast::PatternId,
        payload: bool,
        raw: LocalId,
        ty: Ty,
    ) -> Option<ExprId> {
        let &ast::Pattern { ref kind, span } = &self.ast[pattern];
        if matches!(kind, PatternKind::Wildcard) {
            return None;
        }
        let pat = self.pattern(pattern, ty);
        if payload || !matches!(kind, PatternKind::Binding { .. }) {
            self.c.error(codes::OUTCOME_ARM, span, "expected the name of a variant, or `_`");
            return None;
        }
        let value = self.variant_of(raw, ty, span);
        Some(self.node(ExprKind::Let { pat, value }, Ty::UNIT, span))
    }

    fn variant_of(&mut self, raw: LocalId, ty: Ty, span: Span) -> ExprId {
        let raw = self.read(raw, span);
        self.node(ExprKind::FromDiscriminant(raw), ty, span)
    }

    fn any_of(&mut self, numbers: impl Iterator<Item = i64>, span: Span) -> PatId {
        let literal = |number: i64| PatKind::Literal(Literal::Int(number.into()));
        let alternatives =
            numbers.map(|number| self.pat(literal(number), Ty::WORD, span)).collect();
        self.pat(PatKind::Or(alternatives), Ty::WORD, span)
    }
}
