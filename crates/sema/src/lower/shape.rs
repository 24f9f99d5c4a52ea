//! How each type lies in memory and travels in registers.
//!
//! The layout is C's, and the same on every target. An enum is a tag, which holds the
//! discriminant, followed by a union of its variants. Only `Text` has two forms: the host sees a
//! pointer and a length, and the program keeps the bytes (see [`super::emit`]).

use std::cmp::Reverse;
use std::ops::Index;

use plimsoll_ir::Scalar;
use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use super::errors;
use crate::hir::{FloatType, FuncId, IntType, Program, Type, TypeId, Variant};

pub const MAX_TYPE_BYTES: u64 = 1 << 28;
/// A value of at most this many scalars moves through registers.
const MAX_CELLS: usize = 16;
/// A value of at most this many scalars passes to a function as those scalars.
const MAX_ARGUMENT_CELLS: usize = 4;
/// The bytes before a `Text`'s own characters.
pub const TEXT_HEADER_BYTES: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Program,
    Host,
}

/// How a value is held while an expression runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It has no bytes.
    Nothing,
    Scalar(Scalar),
    Memory,
    Reference {
        slice: bool,
    },
}

/// A scalar at an offset.
pub type Cell = (u32, Scalar);

#[derive(Clone, Debug)]
pub struct Shape {
    pub bytes: u32,
    pub align: u32,
    pub class: Class,
    /// The type of a scalar, or of an enum's tag.
    pub scalar: Option<Scalar>,
    /// The type and offset of each field of each variant. A struct or a tuple has one variant.
    pub variants: Vec<Vec<(TypeId, u32)>>,
    /// For a small type, scalars that cover all but its padding, in order of offset.
    pub cells: Option<Vec<Cell>>,
    /// Some bit patterns are no value of the type.
    pub needs_validation: bool,
    pub has_text: bool,
    /// Two values are equal exactly when their cells are.
    pub compares_by_cells: bool,
    /// The first value of a data field is all zeros.
    pub starts_at_zero: bool,
    /// About how much code it takes to visit every part. Saturates.
    pub weight: u32,
}

impl Shape {
    fn memory(bytes: u32, align: u32) -> Self {
        Self {
            bytes,
            align,
            class: if bytes == 0 { Class::Nothing } else { Class::Memory },
            scalar: None,
            variants: Vec::new(),
            cells: (bytes == 0).then(Vec::new),
            needs_validation: false,
            has_text: false,
            compares_by_cells: true,
            starts_at_zero: true,
            weight: 1,
        }
    }

    fn of_scalar(scalar: Scalar) -> Self {
        Self {
            class: Class::Scalar(scalar),
            scalar: Some(scalar),
            cells: Some(vec![(0, scalar)]),
            needs_validation: scalar == Scalar::Bool,
            ..Self::memory(scalar.bytes(), scalar.bytes())
        }
    }

    fn repeated(element: &Self, count: u64) -> Option<Self> {
        let bytes = count.checked_mul(element.bytes.into())?;
        if bytes.max(count) > MAX_TYPE_BYTES {
            return None;
        }
        let mut shape = Self::memory(bytes as u32, element.align);
        shape.include(element);
        if let Some(cells) = &element.cells
            && bytes > 0
            && cells.len() as u64 * count <= MAX_CELLS as u64
        {
            let starts = (0..count as u32).map(|position| position * element.bytes);
            shape.cells = Some(starts.flat_map(|start| shifted(cells, start)).collect());
        }
        Some(shape)
    }

    /// Takes on what is true of a whole because it is true of a part.
    fn include(&mut self, part: &Self) {
        self.needs_validation |= part.needs_validation;
        self.has_text |= part.has_text;
        self.compares_by_cells &= part.compares_by_cells;
        self.starts_at_zero &= part.starts_at_zero;
        self.weight = self.weight.saturating_add(part.weight);
    }

    /// Whether it matters that a value of this type is a reference into the host's memory.
    pub fn is_reference_to_validate(&self) -> bool {
        matches!(self.class, Class::Reference { .. }) && self.needs_validation
    }

    /// The cells of an aggregate that is small enough to be passed in them. It then needs no
    /// address, so the variable that it comes from can stay in registers.
    pub fn argument_cells(&self) -> Option<&[Cell]> {
        let cells = self.cells.as_deref().filter(|cells| cells.len() <= MAX_ARGUMENT_CELLS);
        cells.filter(|_| self.class == Class::Memory)
    }

    /// The IR types of the arguments that carry a value to a function of the program.
    pub fn arguments(&self) -> Vec<Scalar> {
        match self.argument_cells() {
            Some(cells) => cells.iter().map(|cell| cell.1).collect(),
            None => self.registers(),
        }
    }

    /// The IR types that hold a value. An aggregate is its address.
    pub fn registers(&self) -> Vec<Scalar> {
        match self.class {
            Class::Nothing => Vec::new(),
            Class::Scalar(scalar) => vec![scalar],
            Class::Memory | Class::Reference { slice: false } => vec![Scalar::Ptr],
            Class::Reference { slice: true } => vec![Scalar::Ptr, Scalar::I64],
        }
    }
}

fn shifted(cells: &[Cell], by: u32) -> impl Iterator<Item = Cell> {
    cells.iter().map(move |&(offset, scalar)| (offset + by, scalar))
}

pub fn word(program: &Program) -> Scalar {
    integer(IntType::word(program.word_bits))
}

pub fn integer(ty: IntType) -> Scalar {
    Scalar::integer(u32::from(ty.bits) / 8, ty.signed)
}

/// The shapes of the types that have been added, and of their parts.
pub struct Shapes {
    text: Shape,
    shapes: FxHashMap<TypeId, Shape>,
    /// The refinement predicates of those types.
    pub predicates: Vec<FuncId>,
}

impl Index<TypeId> for Shapes {
    type Output = Shape;

    fn index(&self, ty: TypeId) -> &Shape {
        &self.shapes[&ty]
    }
}

impl Shapes {
    pub fn for_host() -> Self {
        Self::with_text(Shape::memory(16, 8))
    }

    /// A `Text` has room for `capacity` bytes of its own.
    pub fn for_program(capacity: u32) -> Self {
        let mut text = Shape::memory(TEXT_HEADER_BYTES + capacity.next_multiple_of(4), 4);
        text.cells = (capacity == 0).then(|| vec![(0, Scalar::U32), (4, Scalar::U32)]);
        Self::with_text(text)
    }

    fn with_text(text: Shape) -> Self {
        let text = Shape { has_text: true, compares_by_cells: false, weight: 8, ..text };
        let shapes = [(TypeId::UNIT, Shape::memory(0, 1))].into_iter().collect();
        Self { text, shapes, predicates: Vec::new() }
    }

    pub fn get(&self, ty: TypeId) -> Option<&Shape> {
        self.shapes.get(&ty)
    }

    /// Each type comes with a place to blame if it is too large.
    pub fn add_all(
        &mut self,
        program: &Program,
        types: &[(TypeId, Span)],
    ) -> Result<(), Box<Diagnostic>> {
        for &(ty, span) in types {
            self.add(program, ty).ok_or_else(|| errors::type_too_large(span))?;
        }
        Ok(())
    }

    fn add(&mut self, program: &Program, ty: TypeId) -> Option<&Shape> {
        if !self.shapes.contains_key(&ty) {
            let shape = self.compute(program, ty)?;
            self.shapes.insert(ty, shape);
        }
        self.shapes.get(&ty)
    }

    fn compute(&mut self, program: &Program, ty: TypeId) -> Option<Shape> {
        Some(match &program.types[ty] {
            Type::Unit => Shape::memory(0, 1),
            Type::Bool => Shape::of_scalar(Scalar::Bool),
            Type::Int(int) => Shape::of_scalar(integer(*int)),
            Type::Float(FloatType::F32) => Shape::of_scalar(Scalar::F32),
            Type::Float(_) => Shape::of_scalar(Scalar::F64),
            Type::Fixed { .. } => Shape::of_scalar(word(program)),
            Type::Opaque { .. } => Shape::of_scalar(Scalar::U64),
            Type::Text => self.text.clone(),
            Type::Multiword { words, .. } => {
                Shape::repeated(&Shape::of_scalar(word(program)), (*words).into())?
            }
            Type::Array { element, len } => Shape::repeated(self.add(program, *element)?, *len)?,
            Type::Tuple(fields) => self.record(program, None, &[fields])?,
            Type::Struct { fields, .. } => {
                let fields: Vec<_> = fields.iter().map(|field| field.ty).collect();
                self.record(program, None, &[&fields])?
            }
            Type::Enum { variants, .. } => self.enumeration(program, variants)?,
            Type::Newtype { inner, predicate, .. } => {
                self.predicates.extend(predicate);
                let mut shape = self.add(program, *inner)?.clone();
                shape.needs_validation |= predicate.is_some() && shape.bytes > 0;
                shape
            }
            // A slice has its element's size, which is its stride.
            Type::Slice { element, .. } => self.add(program, *element)?.clone(),
            Type::Ref { target, .. } => {
                let slice = matches!(program.types[*target], Type::Slice { .. });
                let mut shape = Shape { class: Class::Reference { slice }, ..Shape::memory(0, 1) };
                shape.include(self.add(program, *target)?);
                shape
            }
        })
    }

    fn enumeration(&mut self, program: &Program, variants: &[Variant]) -> Option<Shape> {
        let narrow = variants.iter().all(|variant| i32::try_from(variant.discriminant).is_ok());
        let tag = if narrow { Scalar::I32 } else { Scalar::I64 };
        let fields: Vec<&[TypeId]> = variants.iter().map(|variant| &variant.fields[..]).collect();
        let mut shape = self.record(program, Some(tag), &fields)?;
        if fields.iter().all(|fields| fields.is_empty()) {
            shape.class = Class::Scalar(tag);
        } else {
            shape.compares_by_cells = false;
        }
        shape.starts_at_zero =
            variants[0].discriminant == 0 && fields[0].iter().all(|&it| self[it].starts_at_zero);
        shape.needs_validation = true;
        shape.weight = shape.weight.saturating_add(variants.len() as u32);
        Some(shape)
    }

    /// Lays out each variant's fields in order, after the tag if there is one.
    fn record(
        &mut self,
        program: &Program,
        tag: Option<Scalar>,
        variants: &[&[TypeId]],
    ) -> Option<Shape> {
        let mut payload_align = 1;
        for &field in variants.iter().copied().flatten() {
            payload_align = payload_align.max(self.add(program, field)?.align);
        }
        let tag_bytes = tag.map_or(0, Scalar::bytes);
        let (start, align) =
            (tag_bytes.next_multiple_of(payload_align), payload_align.max(tag_bytes));

        let (mut bytes, mut placed) = (start, Vec::new());
        for fields in variants {
            let (mut end, mut members) = (start, Vec::new());
            for &field in *fields {
                let offset = end.next_multiple_of(self[field].align);
                end = Some(offset + self[field].bytes)
                    .filter(|&end| u64::from(end) <= MAX_TYPE_BYTES)?;
                members.push((field, offset));
            }
            bytes = bytes.max(end);
            placed.push(members);
        }

        let mut shape = Shape::memory(bytes.next_multiple_of(align), align);
        placed.iter().flatten().for_each(|&(field, _)| shape.include(&self[field]));
        shape.cells = self.cells(tag, &placed);
        Some(Shape { scalar: tag, variants: placed, ..shape })
    }

    fn cells(&self, tag: Option<Scalar>, variants: &[Vec<(TypeId, u32)>]) -> Option<Vec<Cell>> {
        let mut all: Vec<Cell> = tag.map(|tag| (0, tag)).into_iter().collect();
        for &(field, offset) in variants.iter().flatten() {
            all.extend(shifted(self[field].cells.as_ref()?, offset));
        }
        // Cells are aligned to their size, so those that overlap nest.
        all.sort_unstable_by_key(|&(offset, scalar)| (offset, Reverse(scalar.bytes()), scalar));
        all.dedup();
        let mut cells: Vec<Cell> = Vec::new();
        for (offset, scalar) in all {
            match cells.last_mut() {
                Some((start, outer)) if offset < *start + outer.bytes() => {
                    *outer = Scalar::integer(outer.bytes(), false);
                }
                // The host may leave any byte where another variant has a `bool`.
                _ if tag.is_some() && scalar == Scalar::Bool => cells.push((offset, Scalar::U8)),
                _ => cells.push((offset, scalar)),
            }
        }
        (cells.len() <= MAX_CELLS).then_some(cells)
    }
}
