//! Lowers one function: its variables, the order of evaluation and control flow.
//!
//! A variable that changes or is borrowed, and every aggregate, is an `Alloc`. An aggregate passes
//! to a function as a few scalars, or as a pointer to memory that nothing writes during the call.
//! It returns through a pointer to memory that nothing else can reach. It is copied only where a
//! write could otherwise show through, which [`Storage`] tracks.

mod call;
mod control;
mod expr;
mod loops;
mod matching;
mod outcome;
mod place;
mod reference;
mod stream;
mod variable;

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{self as ir, Builder, FunctionKind, Scalar, Terminator, Value};

use self::loops::OpenLoop;
use self::reference::Reference;
use self::variable::Slot;
use super::emit::Emitter;
use super::exclusivity::{Obligation, Trace, Verdict};
use super::output::{Instance, Output};
use super::path::{Holder, Path};
use super::shape::{Class, Shape};
use super::survey::FunctionFacts;
use super::{Context, errors};
use crate::hir::{Body, Category, ExprId, ExprKind, Function, LocalId, PatKind, TypeId};

/// The value of an expression.
#[derive(Clone)]
enum Operand {
    Nothing,
    Scalar(Value),
    Memory(Value, Storage),
    Reference(Reference),
}

/// Who may write the memory that holds a value.
#[derive(Clone)]
enum Storage {
    /// A temporary, which whoever takes the value may keep and write.
    Fresh,
    /// Nothing writes it while the value is in use.
    Frozen,
    /// A place that may be written. Its path is given where references do not hide it.
    Changing(Option<Path>),
}

/// What is to become of an expression's value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Want {
    Nothing,
    Value,
    /// For an aggregate: memory that the expression cannot reach, and that no fault leaves in
    /// sight. The expression may build its value there, or give one that lies elsewhere.
    Into(Value),
}

impl Operand {
    /// The scalar, or the address of the aggregate.
    fn value(&self) -> Option<Value> {
        match self {
            Self::Nothing => None,
            Self::Scalar(value) | Self::Memory(value, _) => Some(*value),
            Self::Reference(reference) => Some(reference.address),
        }
    }

    /// The IR values that hold it.
    fn registers(&self) -> impl Iterator<Item = Value> + use<> {
        let length = match self {
            Self::Reference(reference) => reference.length,
            _ => None,
        };
        self.value().into_iter().chain(length)
    }
}

struct Lowerer<'a> {
    cx: &'a Context<'a>,
    code: Emitter<'a>,
    function: &'a Function,
    body: &'a Body,
    facts: &'a FunctionFacts,
    /// The references among the parameters may point into the host's memory.
    host_references: bool,
    slots: SecondaryMap<LocalId, Option<Slot>>,
    /// How many borrowed variables are in scope.
    scope: usize,
    loops: Vec<OpenLoop>,
    /// Where an aggregate result goes.
    result_address: Option<Value>,
    /// A variable that lives at that address.
    result_variable: Option<LocalId>,
    trace: Trace,
    /// Where each reference keeps its address and length.
    holder_slots: SecondaryMap<Holder, Option<reference::HolderSlot>>,
    /// The holder of a stream's input, if that is a reference.
    input_holder: Option<Holder>,
    obligations: BTreeMap<usize, Vec<Obligation>>,
}

/// Obligations belong before the accesses that they concern, and are known only once the whole
/// function has been seen. So a function that has any is lowered a second time.
pub fn lower(cx: &Context, out: &mut Output, instance: Instance) -> ir::Function {
    let first = Lowerer::run(cx, out, instance, BTreeMap::new());
    let verdict = first.trace.judge(&cx.survey, first.code.function());
    let (span, function) = (first.function.span, first.code.finish());
    let verdict = verdict.unwrap_or_else(|| Verdict {
        errors: vec![errors::too_many_references(span)],
        ..Verdict::default()
    });
    if !verdict.errors.is_empty() {
        verdict.errors.into_iter().for_each(|error| out.report(error));
        out.broken.insert(instance.function);
    } else if !verdict.obligations.is_empty() {
        return Lowerer::run(cx, out, instance, verdict.obligations).code.finish();
    }
    function
}

impl<'a> Lowerer<'a> {
    fn run(
        cx: &'a Context<'a>,
        out: &'a mut Output,
        instance: Instance,
        obligations: BTreeMap<usize, Vec<Obligation>>,
    ) -> Self {
        let function = &cx.program.functions[instance.function];
        let is_stream =
            function.category != Category::Fn && cx.program.stream() == Some(instance.function);
        let mut lowerer = Self {
            cx,
            code: Emitter::new(cx, out, builder(cx, function, is_stream), function.span),
            function,
            body: &function.body,
            facts: &cx.survey.functions[&instance.function],
            host_references: instance.host_references,
            slots: SecondaryMap::new(),
            scope: 0,
            loops: Vec::new(),
            result_address: None,
            result_variable: None,
            trace: Trace::default(),
            holder_slots: SecondaryMap::new(),
            input_holder: None,
            obligations,
        };
        lowerer.code.at(function.span).function_mut().define_at(cx.location(function.span));
        if is_stream {
            lowerer.stream();
        } else {
            lowerer.plain_function();
        }
        lowerer
    }

    fn plain_function(&mut self) {
        let mut values = self.code.function().parameters().to_vec().into_iter();
        for &local in &self.function.params {
            let operand = self.parameter(local, &mut values);
            self.declare(local, operand);
        }
        self.result_address = values.next();
        self.result_variable = self.result_address.and_then(|_| self.returned_variable());
        self.leave(self.function.root);
    }

    fn parameter(&mut self, local: LocalId, values: &mut impl Iterator<Item = Value>) -> Operand {
        let local = &self.body.locals[local];
        let mut next = || values.next().expect("the signature has the argument");
        match self.cx.shape(local.ty).class {
            Class::Nothing => Operand::Nothing,
            Class::Scalar(_) => Operand::Scalar(next()),
            Class::Memory if let Some(cells) = self.cx.shape(local.ty).argument_cells() => {
                let scalars: Vec<_> = cells.iter().map(|_| next()).collect();
                let address = self.code.temporary(local.ty);
                self.code.store_cells(cells, address, &scalars);
                Operand::Memory(address, Storage::Fresh)
            }
            Class::Memory => Operand::Memory(next(), Storage::Frozen),
            Class::Reference { slice } => {
                let (address, length) = (next(), slice.then(next));
                Operand::Reference(self.parameter_reference(local.ty, local.span, address, length))
            }
        }
    }

    /// A large variable that the body declares and then gives as its only result.
    fn returned_variable(&self) -> Option<LocalId> {
        let ExprKind::Block { statements, tail } = &self.body.exprs[self.function.root].kind else {
            return None;
        };
        let ExprKind::Local(local) = self.body.exprs[(*tail)?].kind else { return None };
        let declares = |&statement: &ExprId| match self.body.exprs[statement].kind {
            ExprKind::Let { pat, .. } => {
                matches!(self.body.pats[pat].kind, PatKind::Bind(it) if it == local)
            }
            _ => false,
        };
        let large = self.cx.shape(self.function.result).cells.is_none();
        (large && !self.facts.has_return && statements.iter().any(declares)).then_some(local)
    }

    /// Ends the function with the value of an expression.
    fn leave(&mut self, id: ExprId) {
        if self.is_stream() {
            return self.leave_stream(id);
        }
        if self.diverges_from(id, self.function.result) {
            return;
        }
        let result = match self.result_address {
            Some(address) => {
                self.store_value(id, address);
                None
            }
            None => self.operand(id).value().filter(|_| self.code.function().result.is_some()),
        };
        self.code.terminate(Terminator::Return(result));
    }

    /// An expression whose type is not the one wanted never ends. Lowers it if it is such a one.
    fn diverges_from(&mut self, id: ExprId, wanted: TypeId) -> bool {
        let diverges = self.type_of(id) != wanted && wanted != TypeId::UNIT;
        if diverges {
            self.discard(id);
            self.code.terminate(Terminator::Unreachable);
        }
        diverges
    }

    fn type_of(&self, id: ExprId) -> TypeId {
        self.body.exprs[id].ty
    }

    fn shape_of(&self, id: ExprId) -> &'a Shape {
        self.cx.shape(self.type_of(id))
    }
}

fn builder(cx: &Context, function: &Function, is_stream: bool) -> Builder {
    if is_stream {
        return Builder::new(&function.name, FunctionKind::Stream, &[], Some(Scalar::Bool));
    }
    let shapes = function.params.iter().map(|&local| cx.shape(function.body.locals[local].ty));
    let mut parameters: Vec<_> = shapes.flat_map(Shape::arguments).collect();
    let result = match cx.shape(function.result).class {
        Class::Scalar(scalar) => Some(scalar),
        class => {
            parameters.extend((class == Class::Memory).then_some(Scalar::Ptr));
            None
        }
    };
    let yields = function.category != Category::Fn;
    let kind = if yields { FunctionKind::Yielding } else { FunctionKind::Plain };
    Builder::new(&function.name, kind, &parameters, result)
}
