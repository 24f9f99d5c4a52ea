//! Lowers a checked program to IR.
//!
//! The [`survey`] finds what each function reads and writes, [`text_bound`] how long a text can
//! grow, and [`shape`] how each type lies in memory. [`body`] then walks each function, and calls
//! on [`emit`] for operations on values. Constants run on the evaluator as soon as their
//! functions are lowered, so every user of a constant sees its bytes.
//!
//! Every check that the language defines is emitted, however plain its outcome: only the prover
//! removes one.

mod body;
mod boundary;
mod constant;
mod emit;
mod entry;
mod errors;
mod exclusivity;
mod output;
mod path;
mod shape;
mod survey;
mod text_bound;

use cranelift_entity::EntityRef;
use plimsoll_ir::{self as ir, Location, Scalar};
use plimsoll_syntax::{Diagnostic, Sources, Span};

use self::output::{Instance, Output};
use self::shape::{Form, Shape, Shapes};
use self::survey::Survey;
use self::text_bound::TextBound;
use crate::hir::{FuncId, Program, Type, TypeId};

/// Lowers a program that has no errors. There is a module unless there are diagnostics.
///
/// Beside what the entries reach, the module holds every function of the root file, so that a
/// mistake is found before its function has a caller.
pub fn program(program: &Program, sources: &Sources) -> (Option<ir::Module>, Vec<Diagnostic>) {
    let root_file = program.entries.first().map(|&entry| program.functions[entry].span.file);
    let functions = program.functions.iter();
    let in_root = functions.filter(|(_, it)| root_file.is_none_or(|file| it.span.file == file));
    let initials = program.data.values().filter_map(|field| field.initial);
    let roots = in_root.map(|(id, _)| id).chain(initials.map(|it| program.constants[it].function));
    let cx = match Context::new(program, sources, roots.collect(), &boundary::Types::of(program)) {
        Ok(cx) => cx,
        Err(diagnostic) => return (None, vec![*diagnostic]),
    };

    let mut out = Output::new(&cx);
    constant::evaluate_all(&cx, &mut out);
    boundary::declare(&cx, &mut out);
    for &function in &program.entries {
        entry::add(&cx, &mut out, function);
    }
    out.lower_requested(&cx);
    for &function in &cx.survey.callees_first {
        if !out.is_requested(function) && program.constant_of(function).is_none() {
            out.request(Instance { function, host_references: false });
        }
    }
    out.lower_requested(&cx);
    boundary::note_predicates(&cx, &mut out);
    out.finish()
}

/// Runs a function that has no parameters and gives an integer or a `bool`. Only what the
/// function reaches need be finished.
pub fn constant_integer(
    program: &mut Program,
    sources: &Sources,
    function: FuncId,
) -> Result<i128, Vec<Diagnostic>> {
    let result = program.functions[function].result;
    let types = boundary::Types {
        others: vec![(result, program.functions[function].span)],
        ..Default::default()
    };
    let cx =
        Context::new(program, sources, vec![function], &types).map_err(|error| vec![*error])?;
    let mut out = Output::new(&cx);
    constant::evaluate_all(&cx, &mut out);
    let (bytes, scalar) = (constant::evaluate(&cx, &mut out, function), cx.scalar(result));
    let (steps, mut values) = (out.steps, std::mem::take(&mut out.values));
    values.retain(|&id, _| {
        !cx.shape(program.functions[program.constants[id].function].result).has_text
    });
    let is_broken = out.broken.contains(&function);
    program.computed.steps = steps;
    match out.finish() {
        (Some(_), _) if !is_broken => {
            program.computed.bytes += values.values().map(|it| it.len() as u64).sum::<u64>();
            program.computed.values.extend(values);
            Ok(scalar.number(scalar.read(&bytes)))
        }
        (_, diagnostics) => Err(diagnostics),
    }
}

/// What is known before the first function is lowered.
struct Context<'a> {
    program: &'a Program,
    sources: &'a Sources,
    survey: Survey,
    text: TextBound,
    shapes: Shapes,
    host_shapes: Shapes,
}

impl<'a> Context<'a> {
    fn new(
        program: &'a Program,
        sources: &'a Sources,
        mut roots: Vec<FuncId>,
        boundary: &boundary::Types,
    ) -> Result<Self, Box<Diagnostic>> {
        let mut host_shapes = Shapes::for_host();
        host_shapes.add_all(program, &boundary.supplied)?;
        let predicates = host_shapes.predicates.clone();
        roots.extend(&predicates);
        let survey = Survey::new(program, roots);
        // They run at reads, where nothing expects data to be touched.
        if let Some(&id) = predicates.iter().find(|it| survey.functions[it].data.touches_any()) {
            return Err(errors::predicate_touches_data(program.functions[id].span).into());
        }
        let types = [&boundary.supplied[..], &boundary.others, &survey.types].concat();
        host_shapes.add_all(program, &types)?;

        let text = TextBound::new(program, &survey, &host_shapes, &predicates)?;
        let mut shapes = Shapes::for_program(text.capacity);
        shapes.add_all(program, &types)?;
        let cx = Self { program, sources, survey, text, shapes, host_shapes };
        constant::refuse_too_many_bytes(&cx)?;
        Ok(cx)
    }

    fn ty(&self, ty: TypeId) -> &'a Type {
        &self.program.types[ty]
    }

    fn shape(&self, ty: TypeId) -> &Shape {
        &self.shapes[ty]
    }

    fn shape_in(&self, form: Form, ty: TypeId) -> &Shape {
        match form {
            Form::Program => &self.shapes[ty],
            Form::Host => &self.host_shapes[ty],
        }
    }

    /// The register type of a type that has one, or of an enum's tag.
    fn scalar(&self, ty: TypeId) -> Scalar {
        self.shape(ty).scalar.expect("the type is a scalar or an enum")
    }

    fn discriminant(&self, ty: TypeId, variant: u32) -> i64 {
        let Type::Enum { variants, .. } = self.ty(ty) else { unreachable!("the type is an enum") };
        variants[variant as usize].discriminant
    }

    /// Where a field, an element or a limb starts.
    fn part_offset(&self, ty: TypeId, variant: u32, position: u32) -> u32 {
        match self.ty(ty) {
            Type::Array { element, .. } => position * self.shape(*element).bytes,
            Type::Multiword { .. } => position * self.word().bytes(),
            _ => self.shape(ty).variants[variant as usize][position as usize].1,
        }
    }

    fn word(&self) -> Scalar {
        shape::word(self.program)
    }

    /// A span that passes the end of its line is cut there.
    fn location(&self, span: Span) -> Location {
        let start = self.sources.position(span);
        let line = self.sources.line(span.file, start.line).unwrap_or(span);
        let end = self.sources.position(Span { start: span.end.min(line.end), ..span });
        let length = end.column.saturating_sub(start.column);
        Location { file: span.file.index() as u32, line: start.line, column: start.column, length }
    }
}
