//! Tests patterns and binds their variables.
//!
//! Arms are tried in order. A run of arms that each begin with constants or variants is entered
//! by one switch, so a long match costs the same wherever it ends.

use std::collections::BTreeMap;

use plimsoll_ir::{Block, Comparison, Terminator, Value};

use super::control::Join;
use super::{Lowerer, Operand, Storage};
use crate::hir::{Arm, BinaryOp, ExprId, Literal, LocalId, PatId, PatKind, TypeId};
use crate::lower::shape::Class;

/// Fewer cases than this are cheaper as comparisons.
const MIN_CASES: usize = 3;
/// A range with more values than this is compared, and not listed in a switch.
const MAX_RANGE_CASES: i128 = 32;

/// How a pattern is matched.
#[derive(Clone, Copy)]
struct Attempt {
    /// Where to go if it does not match. Absent if it is known to.
    otherwise: Option<Block>,
    /// The variables are declared already, because several alternatives bind them.
    declared: bool,
}

impl Lowerer<'_> {
    pub(super) fn subjects(&mut self, subjects: &[ExprId], arms: &[Arm]) -> Vec<Operand> {
        let later = subjects.iter().copied().chain(arms.iter().filter_map(|arm| arm.guard));
        let later: Vec<_> = later.collect();
        let operands = subjects.iter().enumerate().map(|(position, &subject)| {
            match self.operand_before(subject, &later[position + 1..]) {
                // A guard that fails must not have changed what the next arm sees.
                Operand::Memory(address, Storage::Fresh) => {
                    Operand::Memory(address, Storage::Frozen)
                }
                operand => operand,
            }
        });
        operands.collect()
    }

    /// Some arm always matches.
    pub(super) fn match_arms(&mut self, subjects: &[Operand], arms: &[Arm], join: &Join) {
        let mut rest = arms;
        while let [first, others @ ..] = rest {
            // The last arm needs no test, so it is the default of a switch.
            let keyed = rest[..others.len()].iter().map_while(|arm| self.switch_keys(arm));
            let keys: Vec<_> = keyed.collect();
            let next = self.code.block();
            if keys.iter().map(Vec::len).sum::<usize>() >= MIN_CASES {
                self.switch(subjects, &rest[..keys.len()], &keys, next, join);
                rest = &rest[keys.len()..];
            } else {
                self.arm(first, subjects, (!others.is_empty()).then_some(next), join);
                rest = others;
            }
            self.code.switch_to(next);
        }
        self.code.terminate(Terminator::Unreachable);
    }

    /// Goes to `otherwise` if the arm does not match, and else through its body to the join.
    pub(super) fn arm(
        &mut self,
        arm: &Arm,
        subjects: &[Operand],
        otherwise: Option<Block>,
        join: &Join,
    ) {
        let kept = self.scope;
        self.finish_arm(arm, 0, subjects, otherwise, kept, join);
    }

    /// Matches the arm's patterns from the one at `first` on.
    fn finish_arm(
        &mut self,
        arm: &Arm,
        first: usize,
        subjects: &[Operand],
        otherwise: Option<Block>,
        kept: usize,
        join: &Join,
    ) {
        for (&pat, subject) in arm.pats.iter().zip(subjects).skip(first) {
            self.pattern(pat, subject, Attempt { otherwise, declared: false });
        }
        match (arm.guard, otherwise) {
            (Some(guard), Some(otherwise)) => self.proceed_if(guard, otherwise),
            (Some(guard), None) => self.discard(guard),
            (None, _) => {}
        }
        self.arrive_leaving(join, arm.body, kept);
    }

    /// The values of the first subject, or of its tag, at which an arm may match. An arm with
    /// several is one that always does, so that an arm which fails has one successor.
    fn switch_keys(&self, arm: &Arm) -> Option<Vec<u64>> {
        let mut keys = Vec::new();
        let decided = self.pattern_keys(*arm.pats.first()?, &mut keys)?;
        let is_open =
            |&pat: &PatId| matches!(self.body.pats[pat].kind, PatKind::Wildcard | PatKind::Bind(_));
        let always = decided && arm.guard.is_none() && arm.pats[1..].iter().all(is_open);
        (always || (keys.len() == 1 && !matches!(self.body.pats[arm.pats[0]].kind, PatKind::Or(_))))
            .then_some(keys)
    }

    /// Adds a pattern's keys, and says whether they decide it.
    fn pattern_keys(&self, id: PatId, keys: &mut Vec<u64>) -> Option<bool> {
        let pat = &self.body.pats[id];
        match pat.kind {
            PatKind::Literal(Literal::Int(number)) => keys.push(number as u64),
            PatKind::Range { low, high } if high - low < MAX_RANGE_CASES => {
                keys.extend((low..=high).map(|number| number as u64));
            }
            PatKind::Variant { index, ref fields } => {
                keys.push(self.cx.discriminant(pat.ty, index) as u64);
                return Some(
                    fields.iter().all(|it| matches!(self.body.pats[it.1].kind, PatKind::Wildcard)),
                );
            }
            PatKind::Or(ref choices) => {
                let decided = choices.iter().map(|&choice| self.pattern_keys(choice, keys));
                return decided.collect::<Option<Vec<_>>>().map(|all| !all.contains(&false));
            }
            _ => return None,
        }
        Some(true)
    }

    fn switch(
        &mut self,
        subjects: &[Operand],
        arms: &[Arm],
        keys: &[Vec<u64>],
        none: Block,
        join: &Join,
    ) {
        // Backwards, so that each arm learns of the next one with its key.
        let mut first_with_key = BTreeMap::new();
        let mut blocks = Vec::new();
        for keys in keys.iter().rev() {
            let block = self.code.block();
            let next = keys.iter().filter_map(|&key| first_with_key.insert(key, block)).last();
            blocks.push((block, next.unwrap_or(none)));
        }
        let value = self.key(self.body.pats[arms[0].pats[0]].ty, &subjects[0]);
        let cases = first_with_key.into_iter().map(|(key, block)| (key, block.into())).collect();
        self.code.terminate(Terminator::Switch { value, cases, default: none.into() });

        for (arm, (block, next)) in arms.iter().zip(blocks.into_iter().rev()) {
            self.code.switch_to(block);
            let (kept, pat) = (self.scope, &self.body.pats[arm.pats[0]]);
            if let PatKind::Variant { index, fields } = &pat.kind {
                let attempt = Attempt { otherwise: Some(next), declared: false };
                self.parts(pat.ty, *index, fields, &subjects[0], attempt);
            }
            self.finish_arm(arm, 1, subjects, Some(next), kept, join);
        }
    }

    /// A scalar, or an enum's tag.
    fn key(&mut self, ty: TypeId, subject: &Operand) -> Value {
        match *subject {
            Operand::Memory(address, _) => self.code.fetch(self.cx.scalar(ty), address),
            _ => subject.value().expect("the subject has a value"),
        }
    }

    /// Binds a pattern that matches every value.
    pub(super) fn bind(&mut self, pat: PatId, subject: &Operand) {
        self.pattern(pat, subject, Attempt { otherwise: None, declared: false });
    }

    fn pattern(&mut self, id: PatId, subject: &Operand, attempt: Attempt) {
        let pat = &self.body.pats[id];
        if let Some(otherwise) = attempt.otherwise
            && let Some(matches) = self.test(id, subject)
        {
            self.code.proceed_if(matches, otherwise);
        }
        match pat.kind {
            PatKind::Bind(local) if attempt.declared => self.set_variable(local, subject.clone()),
            PatKind::Bind(local) => self.declare(local, subject.clone()),
            PatKind::Aggregate(ref parts) => self.parts(pat.ty, 0, parts, subject, attempt),
            PatKind::Variant { index, ref fields } => {
                self.parts(pat.ty, index, fields, subject, attempt)
            }
            PatKind::Unwrap(inner) => self.pattern(inner, subject, attempt),
            PatKind::Or(ref choices) => self.alternatives(choices, subject, attempt),
            PatKind::Wildcard | PatKind::Literal(_) | PatKind::Range { .. } => {}
        }
    }

    /// The test that a pattern itself makes, apart from the patterns inside it.
    fn test(&mut self, id: PatId, subject: &Operand) -> Option<Value> {
        let pat = &self.body.pats[id];
        match pat.kind {
            PatKind::Literal(ref literal) => {
                let (a, b) = (subject.value()?, self.literal(literal, pat.ty).value()?);
                Some(self.code.at(pat.span).operate(BinaryOp::Eq, pat.ty, a, b))
            }
            PatKind::Range { low, high } => Some(self.code.is_within(subject.value()?, low, high)),
            PatKind::Variant { index, .. } => {
                let tag = self.key(pat.ty, subject);
                Some(self.code.is(tag, Comparison::Eq, self.cx.discriminant(pat.ty, index)))
            }
            _ => None,
        }
    }

    fn parts(
        &mut self,
        ty: TypeId,
        variant: u32,
        parts: &[(u32, PatId)],
        subject: &Operand,
        attempt: Attempt,
    ) {
        for &(position, id) in parts {
            let pat = &self.body.pats[id];
            let part = match (subject, self.cx.shape(pat.ty).class) {
                _ if matches!(pat.kind, PatKind::Wildcard) => continue,
                (Operand::Memory(base, storage), class @ (Class::Scalar(_) | Class::Memory)) => {
                    let address = self.code.part(*base, self.cx.part_offset(ty, variant, position));
                    match class {
                        Class::Scalar(scalar) => Operand::Scalar(self.code.fetch(scalar, address)),
                        _ => Operand::Memory(address, storage.clone()),
                    }
                }
                _ => Operand::Nothing,
            };
            self.pattern(id, &part, attempt);
        }
    }

    fn alternatives(&mut self, choices: &[PatId], subject: &Operand, attempt: Attempt) {
        if !attempt.declared {
            let mut locals = Vec::new();
            self.bound_by(choices[0], &mut locals);
            locals.into_iter().for_each(|local| self.declare_unset(local));
        }
        let matched = self.code.block();
        for (position, &choice) in choices.iter().enumerate() {
            let next = (position + 1 < choices.len()).then(|| self.code.block());
            self.pattern(
                choice,
                subject,
                Attempt { otherwise: next.or(attempt.otherwise), declared: true },
            );
            self.code.jump(matched, &[]);
            self.code.switch_to(next.unwrap_or(matched));
        }
    }

    fn bound_by(&self, id: PatId, locals: &mut Vec<LocalId>) {
        match &self.body.pats[id].kind {
            PatKind::Bind(local) => locals.push(*local),
            PatKind::Aggregate(parts) | PatKind::Variant { fields: parts, .. } => {
                parts.iter().for_each(|&(_, part)| self.bound_by(part, locals));
            }
            PatKind::Unwrap(inner) => self.bound_by(*inner, locals),
            PatKind::Or(choices) => self.bound_by(choices[0], locals),
            PatKind::Wildcard | PatKind::Literal(_) | PatKind::Range { .. } => {}
        }
    }
}
