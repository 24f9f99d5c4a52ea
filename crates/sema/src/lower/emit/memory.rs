//! Moves values in and out of memory.
//!
//! A small value moves as scalars, so that a temporary that holds one can live in registers.

use plimsoll_ir::{self as ir, Op, Scalar, Value};

use super::Emitter;
use crate::hir::TypeId;
use crate::lower::shape::{Cell, Class};

impl Emitter<'_> {
    pub fn temporary(&mut self, ty: TypeId) -> Value {
        let shape = self.cx.shape(ty);
        self.alloc(shape.bytes, shape.align)
    }

    /// The host may still read the texts in a value. Literals need nothing kept.
    pub fn keep(&mut self, address: Value) {
        if self.cx.text.capacity > 0 {
            self.emit(None, Op::Keep { address });
        }
    }

    pub fn constant_address(&mut self, constant: ir::ConstId) -> Value {
        self.emit(Scalar::Ptr, Op::ConstAddress(constant))
    }

    /// `base + bytes`, as one step from the start of the chain.
    pub fn part(&mut self, base: Value, bytes: u32) -> Value {
        match *self.function().op(base) {
            Op::Offset { base, bytes: first } if bytes > 0 => self.offset(base, first + bytes),
            _ => self.offset(base, bytes),
        }
    }

    /// Loads a scalar, at compile time if it is part of a constant.
    pub fn fetch(&mut self, ty: Scalar, address: Value) -> Value {
        let (base, offset) = match *self.function().op(address) {
            Op::Offset { base, bytes } => (base, bytes as usize),
            _ => (address, 0),
        };
        match *self.function().op(base) {
            Op::ConstAddress(constant) => {
                let bits = ty.read(&self.out.module.constants[constant].bytes[offset..]);
                self.emit(ty, Op::Const(bits))
            }
            _ => self.load(ty, address),
        }
    }

    /// The value at an address. One in memory is not copied.
    pub fn value_at(&mut self, ty: TypeId, address: Value) -> Option<Value> {
        match self.cx.shape(ty).class {
            Class::Scalar(scalar) => Some(self.fetch(scalar, address)),
            Class::Memory => Some(address),
            _ => None,
        }
    }

    /// Writes a value, which is either at `to` already or shares no byte with it.
    pub fn put(&mut self, ty: TypeId, to: Value, value: Value) {
        let shape = self.cx.shape(ty);
        match (shape.class, &shape.cells) {
            (Class::Scalar(_), _) => self.store(to, value),
            _ if to == value => {}
            (_, Some(cells)) => {
                let scalars = self.fetch_cells(cells, value);
                self.store_cells(cells, to, &scalars);
            }
            (_, None) => self.copy(to, value, shape.bytes, shape.align),
        }
    }

    /// A temporary that holds a copy of a value.
    pub fn spill(&mut self, ty: TypeId, value: Value) -> Value {
        let copy = self.temporary(ty);
        self.put(ty, copy, value);
        copy
    }

    /// The arguments of a call that carry a scalar or an aggregate.
    pub fn pass(&mut self, ty: TypeId, value: Value) -> Vec<Value> {
        match self.cx.shape(ty).argument_cells() {
            Some(cells) => self.fetch_cells(cells, value),
            None => vec![value],
        }
    }

    pub(super) fn fetch_cells(&mut self, cells: &[Cell], from: Value) -> Vec<Value> {
        let fetch = |&(offset, scalar): &Cell| {
            let address = self.part(from, offset);
            self.fetch(scalar, address)
        };
        cells.iter().map(fetch).collect()
    }

    pub fn store_cells(&mut self, cells: &[Cell], to: Value, scalars: &[Value]) {
        for (&(offset, _), &scalar) in cells.iter().zip(scalars) {
            let address = self.part(to, offset);
            self.store(address, scalar);
        }
    }

    /// Writes an enum's tag. In a small enum it also clears what the variant's own fields leave
    /// unwritten, since that moves with them.
    pub fn begin_variant(&mut self, ty: TypeId, variant: u32, to: Value) {
        let (cx, shape) = (self.cx, self.cx.shape(ty));
        let tag = self.int(cx.scalar(ty), cx.discriminant(ty, variant));
        self.store(to, tag);
        for &(offset, scalar) in shape.cells.iter().flatten().skip(1) {
            let written = shape.variants[variant as usize].iter().any(|&(field, start)| {
                let mut cells = cx.shape(field).cells.iter().flatten();
                cells.any(|cell| start + cell.0 == offset && cell.1.bytes() == scalar.bytes())
            });
            if !written {
                let (address, zero) = (self.part(to, offset), self.emit(scalar, Op::Const(0)));
                self.store(address, zero);
            }
        }
    }

    /// The variant without fields that has this tag.
    pub fn enum_of_tag(&mut self, ty: TypeId, tag: Value) -> Value {
        let shape = self.cx.shape(ty);
        if shape.class != Class::Memory {
            return tag;
        }
        let to = self.temporary(ty);
        if shape.cells.is_some() {
            self.fill(to, 0, shape.bytes, shape.align);
        }
        self.store(to, tag);
        to
    }

    /// Sets every `element` of an array of them, or of an array of such arrays.
    pub fn fill_array(&mut self, ty: TypeId, element: TypeId, to: Value, value: Value) {
        let (shape, stride) = (self.cx.shape(ty), self.cx.shape(element).bytes);
        let count = shape.bytes / stride;
        if shape.cells.is_some() {
            for position in 0..count {
                let address = self.part(to, position * stride);
                self.put(element, address, value);
            }
        } else if let Some(byte) = self.repeated_byte(value, stride) {
            self.fill(to, byte, shape.bytes, shape.align);
        } else {
            self.times(count.into(), |code, position| {
                let address = code.index(to, position, stride);
                code.put(element, address, value);
            });
        }
    }

    /// The byte that a constant consists of, if there is only one.
    fn repeated_byte(&self, value: Value, bytes: u32) -> Option<u8> {
        let uniform = |bytes: &[u8]| bytes.iter().all(|&it| it == bytes[0]).then_some(bytes[0]);
        match *self.function().op(value) {
            Op::Const(bits) => uniform(&bits.to_le_bytes()[..bytes as usize]),
            Op::ConstAddress(id) => uniform(&self.out.module.constants[id].bytes[..bytes as usize]),
            _ => None,
        }
    }
}
