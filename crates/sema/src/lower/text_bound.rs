//! Bounds the length of every text that the program must hold the bytes of.
//!
//! The program is run on lengths: a value stands for the longest text in it, and a variable or a
//! data field only ever grows. A loop runs until nothing grows or its passes are used up, and the
//! entries run until no data field grows.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::MAX_HOST_TEXT_BYTES;
use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use super::errors;
use super::shape::Shapes;
use super::survey::{self, Survey};
use crate::hir::{
    Arm, BinaryOp, Builtin, Category, DataId, ExprId, ExprKind, FuncId, Function, Literal, LocalId,
    Loop, LoopHeader, PatId, PatKind, Program, Type, TypeId,
};

/// The longest concatenation.
pub const MAX_TEXT_BYTES: u32 = 1 << 16;
/// How many expressions may be visited.
const MAX_STEPS: u32 = 1 << 23;

pub struct TextBound {
    /// The longest text that is not a literal.
    pub capacity: u32,
    /// The longest text of any kind.
    pub longest: u32,
}

impl TextBound {
    /// `predicates` are run on what the host supplies.
    pub fn new(
        program: &Program,
        survey: &Survey,
        shapes: &Shapes,
        predicates: &[FuncId],
    ) -> Result<Self, Box<Diagnostic>> {
        let (mut longest, mut capacity, mut concatenation) = (0, 0, None);
        for &id in &survey.callees_first {
            let function = &program.functions[id];
            let mut takes_host_text =
                function.params.iter().any(|&it| shapes[function.body.locals[it].ty].has_text)
                    && program.entries.contains(&id);
            for expr in function.body.exprs.values() {
                match &expr.kind {
                    ExprKind::Literal(Literal::Text(text)) => longest = longest.max(text.len()),
                    ExprKind::Native { .. } => takes_host_text |= shapes[expr.ty].has_text,
                    ExprKind::Binary { op: BinaryOp::Add, left: operand, .. }
                    | ExprKind::Assign { op: Some(BinaryOp::Add), place: operand, .. }
                        if shapes[function.body.exprs[*operand].ty].has_text =>
                    {
                        concatenation = Some(expr.span);
                    }
                    _ => {}
                }
            }
            if takes_host_text {
                capacity = MAX_HOST_TEXT_BYTES;
            }
        }
        if let Some(blame) = concatenation {
            let (data, calls) = Default::default();
            let (growths, steps) = (0, 0);
            let mut run = Run { program, shapes, data, calls, capacity, blame, growths, steps };
            run.all(survey, predicates).ok_or_else(|| errors::text_unbounded(run.blame))?;
            capacity = run.capacity;
        }
        Ok(Self { capacity, longest: capacity.max(longest as u32) })
    }
}

/// Each method gives `None` once a limit is passed.
struct Run<'a> {
    program: &'a Program,
    shapes: &'a Shapes,
    data: FxHashMap<DataId, u32>,
    /// Forgotten whenever a data field grows.
    calls: FxHashMap<(FuncId, Vec<u32>), Summary>,
    capacity: u32,
    /// The longest concatenation so far.
    blame: Span,
    /// How often a data field has grown.
    growths: u32,
    steps: u32,
}

#[derive(Clone, Copy, Default)]
struct Summary {
    result: u32,
    /// The longest text written through a reference.
    written: u32,
}

struct Frame<'a> {
    function: &'a Function,
    locals: SecondaryMap<LocalId, u32>,
    /// The places that have been lent to a `&mut`.
    lent: Vec<ExprId>,
    summary: Summary,
    growths: u32,
}

impl<'a> Run<'a> {
    fn all(&mut self, survey: &Survey, predicates: &[FuncId]) -> Option<()> {
        let program = self.program;
        // The last function is the only root where one constant is computed.
        let is_root = |id: &&FuncId| {
            program.entries.contains(id)
                || predicates.contains(id)
                || program.constant_of(**id).is_some()
                || Some(*id) == survey.callees_first.last()
        };
        let roots: Vec<FuncId> = survey.callees_first.iter().filter(is_root).copied().collect();
        loop {
            let before = self.growths;
            for &root in &roots {
                let from_host = program.entries.contains(&root) || predicates.contains(&root);
                let length = if from_host { MAX_HOST_TEXT_BYTES } else { 0 };
                self.call(root, vec![length; program.functions[root].params.len()])?;
            }
            if self.growths == before {
                return Some(());
            }
        }
    }

    fn call(&mut self, id: FuncId, arguments: Vec<u32>) -> Option<Summary> {
        let key = (id, arguments);
        if let Some(&summary) = self.calls.get(&key) {
            return Some(summary);
        }
        let (function, before) = (&self.program.functions[id], self.growths);
        let (locals, lent, summary) = Default::default();
        let mut frame = Frame { function, locals, lent, summary, growths: 0 };
        for (&parameter, &length) in function.params.iter().zip(&key.1) {
            frame.locals[parameter] = length;
        }
        let passes = if function.category == Category::Loop { u64::MAX } else { 1 };
        self.repeat(&mut frame, passes, |run, frame| {
            let result = run.length(frame, function.root)?;
            frame.summary.result = frame.summary.result.max(result);
            Some(())
        })?;
        if self.growths == before {
            self.calls.insert(key, frame.summary);
        }
        Some(frame.summary)
    }

    fn repeat(
        &mut self,
        frame: &mut Frame<'a>,
        passes: u64,
        mut pass: impl FnMut(&mut Self, &mut Frame<'a>) -> Option<()>,
    ) -> Option<()> {
        for _ in 0..passes {
            let before = (self.growths, frame.growths);
            pass(self, frame)?;
            if before == (self.growths, frame.growths) {
                break;
            }
        }
        Some(())
    }

    fn step(&mut self) -> Option<()> {
        (self.steps < MAX_STEPS).then(|| self.steps += 1)
    }

    fn length(&mut self, frame: &mut Frame<'a>, id: ExprId) -> Option<u32> {
        self.step()?;
        let (program, function) = (self.program, frame.function);
        let expr = &function.body.exprs[id];
        let length = match &expr.kind {
            ExprKind::Literal(Literal::Text(text)) => text.len() as u32,
            ExprKind::Local(local) => frame.locals[*local],
            ExprKind::Data(field) => self.field(*field)?,
            ExprKind::Const(id) if program.computed.values.contains_key(id) => 0,
            ExprKind::Const(id) => self.call(program.constants[*id].function, Vec::new())?.result,
            ExprKind::Block { statements, tail } => {
                self.lengths(frame, statements)?;
                tail.map_or(Some(0), |tail| self.length(frame, tail))?
            }
            ExprKind::Match { subjects, arms } => {
                let subject = self.longest(frame, subjects)?;
                self.arms(frame, subject, arms.iter())?
            }
            ExprKind::Handle { operation, arms } => {
                let subject = self.length(frame, *operation)?;
                self.arms(frame, subject, arms.iter().map(|it| &it.arm))?
            }
            ExprKind::Loop(it) => self.passes(frame, it).map(|()| 0)?,
            kind => {
                let operands = self.lengths(frame, &survey::children(kind))?;
                self.operation(frame, id, operands)?
            }
        };
        Some(self.held_in(expr.ty, length))
    }

    fn operation(&mut self, frame: &mut Frame<'a>, id: ExprId, operands: Vec<u32>) -> Option<u32> {
        let expr = &frame.function.body.exprs[id];
        let longest = operands.iter().copied().max().unwrap_or(0);
        match expr.kind {
            ExprKind::Binary { op: BinaryOp::Add, .. } => return self.join(&operands, expr.span),
            ExprKind::Native { .. } | ExprKind::Yield(_) => return Some(MAX_HOST_TEXT_BYTES),
            ExprKind::Deref(_) => return Some(longest.max(frame.summary.written)),
            ExprKind::Call { callee, .. } => {
                let seen = |length: u32| length.max(frame.summary.written);
                let summary = self.call(callee, operands.into_iter().map(seen).collect())?;
                self.write_through_reference(frame, summary.written);
                return Some(summary.result);
            }
            ExprKind::Assign { place, op, .. } => {
                let length =
                    if op.is_some() { self.join(&operands, expr.span)? } else { operands[0] };
                self.write(frame, place, length);
            }
            ExprKind::Let { pat, .. } => self.bind(frame, pat, longest),
            ExprKind::Return(_) => frame.summary.result = frame.summary.result.max(longest),
            ExprKind::Borrow(place)
                if survey::is_mutable_reference(self.program, expr.ty)
                    && self.shapes[expr.ty].has_text
                    && !frame.lent.contains(&place) =>
            {
                frame.lent.push(place);
            }
            ExprKind::Wrap(_) if let Some(predicate) = survey::predicate(self.program, expr.ty) => {
                self.call(predicate, operands)?;
            }
            _ => {}
        }
        Some(longest)
    }

    fn held_in(&self, ty: TypeId, length: u32) -> u32 {
        if self.shapes[ty].has_text { length } else { 0 }
    }

    fn lengths(&mut self, frame: &mut Frame<'a>, ids: &[ExprId]) -> Option<Vec<u32>> {
        ids.iter().map(|&id| self.length(frame, id)).collect()
    }

    fn longest(&mut self, frame: &mut Frame<'a>, ids: &[ExprId]) -> Option<u32> {
        Some(self.lengths(frame, ids)?.into_iter().max().unwrap_or(0))
    }

    fn join(&mut self, operands: &[u32], span: Span) -> Option<u32> {
        let length = operands[0].saturating_add(operands[1]);
        if length > self.capacity {
            (self.capacity, self.blame) = (length, span);
        }
        (length <= MAX_TEXT_BYTES).then_some(length)
    }

    fn field(&mut self, field: DataId) -> Option<u32> {
        let initial = match self.program.data[field].initial {
            Some(id) => self.call(self.program.constants[id].function, Vec::new())?.result,
            None => 0,
        };
        Some(initial.max(self.data.get(&field).copied().unwrap_or(0)))
    }

    fn arms(
        &mut self,
        frame: &mut Frame<'a>,
        subject: u32,
        arms: impl Iterator<Item = &'a Arm>,
    ) -> Option<u32> {
        let mut longest = 0;
        for arm in arms {
            arm.pats.iter().for_each(|&pat| self.bind(frame, pat, subject));
            self.lengths(frame, arm.guard.as_slice())?;
            longest = longest.max(self.length(frame, arm.body)?);
        }
        Some(longest)
    }

    fn passes(&mut self, frame: &mut Frame<'a>, it: &'a Loop) -> Option<()> {
        let function = frame.function;
        let (mut condition, mut passes) = (None, it.limit.unwrap_or(u64::MAX));
        match it.header {
            LoopHeader::Range { start, end, .. } => {
                self.lengths(frame, &[start, end])?;
                if let Some((start, end)) =
                    self.number(function, start).zip(self.number(function, end))
                {
                    passes = (end - start).clamp(0, passes.into()) as u64;
                }
            }
            LoopHeader::Elements { pat, sequence } => {
                if let Type::Array { len, .. } | Type::Slice { max: Some(len), .. } =
                    self.program.types[function.body.exprs[sequence].ty]
                {
                    passes = passes.min(len);
                }
                // An element is read as its pass begins, so the sequence is visited on each.
                condition = Some((sequence, Some(pat)));
            }
            LoopHeader::While { condition: id } => condition = Some((id, None)),
            LoopHeader::Forever => {}
        }
        let head = |run: &mut Self, frame: &mut Frame<'a>| {
            if let Some((id, pat)) = condition {
                let length = run.length(frame, id)?;
                pat.into_iter().for_each(|pat| run.bind(frame, pat, length));
            }
            Some(())
        };
        self.repeat(frame, passes, |run, frame| {
            head(run, frame)?;
            run.length(frame, it.body).map(drop)
        })?;
        head(self, frame)?;
        self.arms(frame, 0, it.endings.iter().map(|ending| &ending.arm)).map(drop)
    }

    /// The value of an integer that is made of literals, constants and the lengths of arrays.
    fn number(&mut self, function: &Function, id: ExprId) -> Option<i128> {
        self.step()?;
        let (program, expr) = (self.program, &function.body.exprs[id]);
        let Type::Int(ty) = program.types[expr.ty] else { return None };
        let number = match expr.kind {
            ExprKind::Literal(Literal::Int(number)) => number,
            ExprKind::Const(constant) => {
                let function = &program.functions[program.constants[constant].function];
                self.number(function, function.root)?
            }
            ExprKind::Cast { value, .. } => self.number(function, value)?,
            ExprKind::Builtin { op: Builtin::Len, ref args }
                if let Type::Array { len, .. } = program.types[function.body.exprs[args[0]].ty] =>
            {
                len.into()
            }
            ExprKind::Binary { op, left, right } => {
                let (a, b) = (self.number(function, left)?, self.number(function, right)?);
                match op {
                    BinaryOp::Add => a + b,
                    BinaryOp::Sub => a - b,
                    BinaryOp::Mul => a.checked_mul(b)?,
                    _ => return None,
                }
            }
            _ => return None,
        };
        ty.range().contains(&number).then_some(number)
    }

    fn bind(&mut self, frame: &mut Frame<'a>, pat: PatId, length: u32) {
        let pat = &frame.function.body.pats[pat];
        match &pat.kind {
            PatKind::Bind(local) => frame.grow(*local, self.held_in(pat.ty, length)),
            PatKind::Aggregate(parts) | PatKind::Variant { fields: parts, .. } => {
                parts.iter().for_each(|&(_, part)| self.bind(frame, part, length));
            }
            PatKind::Unwrap(inner) => self.bind(frame, *inner, length),
            PatKind::Or(choices) => choices.iter().for_each(|&it| self.bind(frame, it, length)),
            PatKind::Wildcard | PatKind::Literal(_) | PatKind::Range { .. } => {}
        }
    }

    fn write(&mut self, frame: &mut Frame<'a>, place: ExprId, length: u32) {
        let body = &frame.function.body;
        match body.exprs[survey::place_root(body, place)].kind {
            ExprKind::Deref(_) => self.write_through_reference(frame, length),
            _ => self.write_variable(frame, place, length),
        }
    }

    fn write_variable(&mut self, frame: &mut Frame<'a>, place: ExprId, length: u32) {
        let body = &frame.function.body;
        match body.exprs[survey::place_root(body, place)].kind {
            ExprKind::Local(local) => frame.grow(local, length),
            ExprKind::Data(field) if length > self.data.get(&field).copied().unwrap_or(0) => {
                self.data.insert(field, length);
                self.growths += 1;
                self.calls.clear();
            }
            _ => {}
        }
    }

    /// Any place that has been lent may be the one written.
    fn write_through_reference(&mut self, frame: &mut Frame<'a>, length: u32) {
        frame.growths += u32::from(length > frame.summary.written);
        frame.summary.written = frame.summary.written.max(length);
        for place in frame.lent.clone() {
            self.write_variable(frame, place, length);
        }
    }
}

impl Frame<'_> {
    fn grow(&mut self, local: LocalId, length: u32) {
        self.growths += u32::from(length > self.locals[local]);
        self.locals[local] = self.locals[local].max(length);
    }
}
