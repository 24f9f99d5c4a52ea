//! What each function reaches, reads and writes, found before any of it is lowered.
//!
//! Only the functions that the roots reach are visited: the rest of the program may be unfinished.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use fixedbitset::FixedBitSet;
use plimsoll_syntax::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use super::path::{Path, Root, Step};
use crate::hir::{
    Arm, BinaryOp, Body, Builtin, Category, DataId, ExprId, ExprKind, FuncId, Function, Literal,
    LocalId, LoopHeader, Program, Type, TypeId,
};

/// `[value; N]` is cheaper to fill than to copy from a constant when it is longer than this.
const LONGEST_CONSTANT_REPEAT: u64 = 64;

#[derive(Default)]
pub struct Survey {
    /// Refinement predicates count as callees, and so do constants that are not yet computed.
    pub callees_first: Vec<FuncId>,
    pub functions: FxHashMap<FuncId, FunctionFacts>,
    /// Every type in the functions, with a place where it occurs.
    pub types: Vec<(TypeId, Span)>,
    /// For each data field, the parts of it that some function names, and a number for each.
    pub parts: FxHashMap<DataId, Vec<(Path, usize)>>,
    part_numbers: FxHashMap<Path, usize>,
}

#[derive(Default)]
pub struct FunctionFacts {
    pub dependencies: Vec<FuncId>,
    pub exprs: SecondaryMap<ExprId, ExprFacts>,
    pub borrowed: EntitySet<LocalId>,
    /// Locals whose address is in use while the stream is suspended.
    pub addressed_across_yield: EntitySet<LocalId>,
    pub has_return: bool,
    pub has_references: bool,
    pub data: DataUse,
}

#[derive(Clone, Copy, Default)]
pub struct ExprFacts {
    /// It may change a variable, data or the target of a reference.
    pub writes: bool,
    pub yields: bool,
    /// It is made of literals and constants alone.
    pub constant: bool,
}

/// What a function and its callees do to data. A `&mut` counts as a write.
#[derive(Default)]
pub struct DataUse {
    /// By the numbers in [`Survey::parts`].
    pub read_parts: FixedBitSet,
    pub written_parts: FixedBitSet,
    written_fields: FixedBitSet,
    pub writes: bool,
    pub touches_shared: bool,
}

impl DataUse {
    pub fn writes_field(&self, field: DataId) -> bool {
        self.written_fields.contains(field.index())
    }

    pub fn touches_any(&self) -> bool {
        self.writes || !self.read_parts.is_clear()
    }

    fn include(&mut self, callee: &Self) {
        self.read_parts.union_with(&callee.read_parts);
        self.written_parts.union_with(&callee.written_parts);
        self.written_fields.union_with(&callee.written_fields);
        self.writes |= callee.writes;
        self.touches_shared |= callee.touches_shared;
    }
}

impl Survey {
    pub fn new(program: &Program, roots: Vec<FuncId>) -> Self {
        let mut survey = Self::default();
        let (mut seen, mut seen_types) = (FxHashSet::default(), FxHashSet::default());
        let mut stack: Vec<_> = roots.into_iter().rev().map(|root| (root, None)).collect();
        while let Some((id, finished)) = stack.pop() {
            let function = &program.functions[id];
            if let Some(dependencies) = finished {
                let facts = FunctionFacts { dependencies, ..FunctionFacts::default() };
                let mut visitor = Visitor { program, survey: &mut survey, function, facts };
                visitor.function();
                let facts = visitor.facts;
                survey.functions.insert(id, facts);
                survey.callees_first.push(id);
            } else if seen.insert(id) && !program.is_computed(id) {
                survey.types.extend(types(function).filter(|&(ty, _)| seen_types.insert(ty)));
                let dependencies = dependencies(program, function);
                stack.push((id, Some(dependencies.clone())));
                stack.extend(dependencies.into_iter().map(|callee| (callee, None)));
            }
        }
        survey
    }
}

fn types(function: &Function) -> impl Iterator<Item = (TypeId, Span)> {
    let body = &function.body;
    (body.locals.values().map(|local| (local.ty, local.span)))
        .chain([(function.result, function.span)])
        .chain(body.exprs.values().map(|expr| (expr.ty, expr.span)))
        .chain(body.pats.values().map(|pat| (pat.ty, pat.span)))
}

fn dependencies(program: &Program, function: &Function) -> Vec<FuncId> {
    let named = function.body.exprs.values().filter_map(|expr| match expr.kind {
        ExprKind::Call { callee, .. } => Some(callee),
        ExprKind::Const(constant) => Some(program.constants[constant].function),
        ExprKind::Wrap(_) => predicate(program, expr.ty),
        _ => None,
    });
    let mut named: Vec<_> = named.filter(|&function| !program.is_computed(function)).collect();
    named.sort_unstable();
    named.dedup();
    named
}

pub fn predicate(program: &Program, ty: TypeId) -> Option<FuncId> {
    match program.types[ty] {
        Type::Newtype { predicate, .. } => predicate,
        _ => None,
    }
}

pub fn is_mutable_reference(program: &Program, ty: TypeId) -> bool {
    matches!(program.types[ty], Type::Ref { mutable: true, .. })
}

/// The expression whose field, element or range `id` is, at any depth.
pub fn place_root(body: &Body, mut id: ExprId) -> ExprId {
    while let ExprKind::Field { base, .. }
    | ExprKind::Index { base, .. }
    | ExprKind::Subslice { base, .. } = body.exprs[id].kind
    {
        id = base;
    }
    id
}

/// The operands of an expression, and then the parts that run only on some paths.
pub fn children(kind: &ExprKind) -> Vec<ExprId> {
    let of_arm = |arm: &Arm| arm.guard.into_iter().chain([arm.body]);
    let mut children = kind.operands();
    match kind {
        ExprKind::Binary { op: BinaryOp::AndAlso | BinaryOp::OrElse, right, .. } => {
            children.push(*right);
        }
        ExprKind::If { then, otherwise, .. } => children.extend([*then].iter().chain(otherwise)),
        ExprKind::Match { arms, .. } => children.extend(arms.iter().flat_map(of_arm)),
        ExprKind::Handle { arms, .. } => {
            children.extend(arms.iter().flat_map(|it| of_arm(&it.arm)))
        }
        ExprKind::Loop(it) => {
            children.push(it.body);
            children.extend(it.endings.iter().flat_map(|ending| of_arm(&ending.arm)));
        }
        _ => {}
    }
    children
}

/// What is done with a place once its address is known.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Measure,
    Read,
    Write,
}

struct Visitor<'a> {
    program: &'a Program,
    survey: &'a mut Survey,
    function: &'a Function,
    facts: FunctionFacts,
}

impl Visitor<'_> {
    fn function(&mut self) {
        self.visit(self.function.root, Use::Read);
        let is_reference = |(ty, _)| matches!(self.program.types[ty], Type::Ref { .. });
        self.facts.has_references = types(self.function).any(is_reference);
        for callee in &self.facts.dependencies {
            self.facts.data.include(&self.survey.functions[callee].data);
        }
    }

    fn visit(&mut self, id: ExprId, used: Use) {
        if let Some(path) = self.visit_part(id) {
            self.touch(path, used);
        }
    }

    /// Records the facts of an expression, and gives its path if it is a place in data.
    fn visit_part(&mut self, id: ExprId) -> Option<Path> {
        let (program, body) = (self.program, &self.function.body);
        let (expr, mut path) = (&body.exprs[id], None);
        let children = children(&expr.kind);
        for &child in &children {
            let (used, step) = match expr.kind {
                ExprKind::Field { index, .. } => (Use::Read, Some(Step::Field(index))),
                ExprKind::Index { base, index } if base == child => {
                    let position = match body.exprs[index].kind {
                        ExprKind::Literal(Literal::Int(position)) => position.try_into().ok(),
                        _ => None,
                    };
                    (Use::Read, Some(Step::Element(position)))
                }
                ExprKind::Subslice { base, .. } if base == child => {
                    (Use::Read, Some(Step::Range(None)))
                }
                ExprKind::Assign { place, .. } if place == child => (Use::Write, None),
                ExprKind::Borrow(_) if is_mutable_reference(program, expr.ty) => (Use::Write, None),
                ExprKind::Builtin { op: Builtin::Len, .. }
                    if program.types[body.exprs[child].ty] != Type::Text =>
                {
                    (Use::Measure, None)
                }
                _ => (Use::Read, None),
            };
            match step {
                Some(step) => path = self.visit_part(child).map(|base| base.extended(&[step])),
                None => self.visit(child, used),
            }
        }
        self.facts.exprs[id] = self.expr_facts(id, &children);
        match expr.kind {
            ExprKind::Data(field) => return Some(Root::Data(field).into()),
            ExprKind::Return(_) => self.facts.has_return = true,
            ExprKind::Borrow(place) => self.facts.borrowed.extend(self.local_under(place)),
            ExprKind::Index { base, .. } | ExprKind::Subslice { base, .. } => self.hold(base, id),
            ExprKind::Loop(ref it) if let LoopHeader::Elements { sequence, .. } = it.header => {
                self.hold(sequence, id);
            }
            _ => {}
        }
        path
    }

    fn expr_facts(&self, id: ExprId, children: &[ExprId]) -> ExprFacts {
        let (program, body) = (self.program, &self.function.body);
        let mut facts = ExprFacts { constant: true, ..ExprFacts::default() };
        for &child in children {
            let child = self.facts.exprs[child];
            facts.writes |= child.writes;
            facts.yields |= child.yields;
            facts.constant &= child.constant;
        }
        let lends = || children.iter().any(|&it| is_mutable_reference(program, body.exprs[it].ty));
        let expr = &body.exprs[id];
        match expr.kind {
            ExprKind::Assign { .. } => facts.writes = true,
            ExprKind::Yield(_) => facts.yields = true,
            ExprKind::Native { .. } => facts.writes |= lends(),
            ExprKind::Wrap(_) if let Some(predicate) = predicate(program, expr.ty) => {
                facts.writes |= self.survey.functions[&predicate].data.writes;
            }
            ExprKind::Call { callee, .. } => {
                facts.writes |= self.survey.functions[&callee].data.writes || lends();
                facts.yields |= program.functions[callee].category != Category::Fn;
            }
            _ => {}
        }
        // The host and the stream's input change while it is suspended.
        facts.writes |= facts.yields;
        facts.constant &= match (&expr.kind, &program.types[expr.ty]) {
            (ExprKind::Literal(_), ty) => *ty != Type::Text,
            (ExprKind::Const(_) | ExprKind::Aggregate(_) | ExprKind::Variant { .. }, _) => true,
            (ExprKind::Repeat(element), Type::Array { len, .. }) => {
                *len <= LONGEST_CONSTANT_REPEAT
                    && matches!(body.exprs[*element].kind, ExprKind::Literal(_))
            }
            _ => false,
        };
        facts
    }

    fn local_under(&self, place: ExprId) -> Option<LocalId> {
        let body = &self.function.body;
        match body.exprs[place_root(body, place)].kind {
            ExprKind::Local(local) => Some(local),
            _ => None,
        }
    }

    /// The address of `place` is in use all through `during`.
    fn hold(&mut self, place: ExprId, during: ExprId) {
        if self.facts.exprs[during].yields {
            self.facts.addressed_across_yield.extend(self.local_under(place));
        }
    }

    fn touch(&mut self, path: Path, used: Use) {
        let (Root::Data(field), Use::Read | Use::Write) = (path.root, used) else { return };
        let next = self.survey.part_numbers.len();
        let number = *self.survey.part_numbers.entry(path).or_insert_with_key(|path| {
            self.survey.parts.entry(field).or_default().push((path.clone(), next));
            next
        });
        let data = &mut self.facts.data;
        data.touches_shared |= self.program.host_writes(field);
        if used == Use::Write {
            data.writes = true;
            data.written_parts.grow_and_insert(number);
            data.written_fields.grow_and_insert(field.index());
        } else {
            data.read_parts.grow_and_insert(number);
        }
    }
}
