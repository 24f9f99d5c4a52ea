//! `Text` as the program holds it: a `u32` start, a `u32` length, then room for its own bytes.
//!
//! A literal has its start in the module's pool of literals. Any other text has start 0 and its
//! bytes in itself, so a text holds no pointer, is copied like any value, and is empty when zero.

use plimsoll_ir::{BinaryOp, Comparison, FaultKind, MAX_HOST_TEXT_BYTES, Overflow, Scalar, Value};

use super::Emitter;
use crate::hir::TypeId;
use crate::lower::shape::TEXT_HEADER_BYTES;

const LENGTH_OFFSET: u32 = 4;

impl Emitter<'_> {
    pub fn text_literal(&mut self, ty: TypeId, literal: &str) -> Value {
        let (start, length) = (self.out.text_start(literal), literal.len() as u32);
        if self.cx.text.capacity == 0 {
            let header = [start, length].map(u32::to_le_bytes).concat();
            let header = self.out.constant(header, self.cx.shape(ty).align);
            return self.constant_address(header);
        }
        let (text, length) = (self.temporary(ty), self.int(Scalar::I64, length));
        self.write_header(text, start, length);
        text
    }

    fn write_header(&mut self, text: Value, start: u32, length: Value) {
        let (start, length) =
            (self.int(Scalar::U32, start), self.cast_fitting(length, Scalar::U32));
        let length_at = self.part(text, LENGTH_OFFSET);
        self.store(text, start);
        self.store(length_at, length);
    }

    /// As an `i64`.
    pub fn text_length(&mut self, text: Value) -> Value {
        let length_at = self.part(text, LENGTH_OFFSET);
        let length = self.fetch(Scalar::U32, length_at);
        self.cast_fitting(length, Scalar::I64)
    }

    fn text_bytes(&mut self, text: Value) -> Value {
        let (start, pool) = (self.fetch(Scalar::U32, text), self.out.text_pool());
        let (position, pool) = (self.cast_fitting(start, Scalar::I64), self.constant_address(pool));
        let pooled = self.index(pool, position, 1);
        if self.cx.text.capacity == 0 {
            return pooled;
        }
        let (is_own, own) = (self.is(start, Comparison::Eq, 0), self.part(text, TEXT_HEADER_BYTES));
        self.select(is_own, own, pooled)
    }

    /// The pointer and the `u64` length that the host sees.
    pub fn export_text(&mut self, text: Value) -> [Value; 2] {
        let length = self.text_length(text);
        [self.text_bytes(text), self.cast_fitting(length, Scalar::U64)]
    }

    pub fn import_text(&mut self, to: Value, bytes: Value, length: Value) {
        let fits = self.is(length, Comparison::Le, MAX_HOST_TEXT_BYTES);
        self.guard(fits, FaultKind::Slice);
        let (length, own) =
            (self.cast_fitting(length, Scalar::I64), self.part(to, TEXT_HEADER_BYTES));
        self.copy_bytes(own, bytes, length, MAX_HOST_TEXT_BYTES);
        self.write_header(to, 0, length);
    }

    pub(super) fn concatenate(&mut self, ty: TypeId, a: Value, b: Value) -> Value {
        let (joined, capacity) = (self.temporary(ty), self.cx.text.capacity);
        let (own, room) = (self.part(joined, TEXT_HEADER_BYTES), self.int(Scalar::I64, capacity));
        let mut used = self.int(Scalar::I64, 0);
        for text in [a, b] {
            // The text bound says that both fit; the clamp lets a verifier see it too.
            let left = self.arithmetic(BinaryOp::Sub, room, used, Overflow::Never);
            let (bytes, length) = (self.text_bytes(text), self.text_length(text));
            let (to, length) = (self.index(own, used, 1), self.binary(BinaryOp::Min, length, left));
            self.copy_bytes(to, bytes, length, capacity);
            used = self.arithmetic(BinaryOp::Add, used, length, Overflow::Never);
        }
        self.write_header(joined, 0, used);
        joined
    }

    fn copy_bytes(&mut self, to: Value, from: Value, length: Value, most: u32) {
        self.each(length, most.into(), |code, position| {
            let (to, from) = (code.index(to, position, 1), code.index(from, position, 1));
            let byte = code.load(Scalar::U8, from);
            code.store(to, byte);
        });
    }

    /// The first bytes that differ decide, and the lengths if none do.
    pub(super) fn compare_texts(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        let (a_length, b_length) = (self.text_length(a), self.text_length(b));
        let (a, b, done) = (self.text_bytes(a), self.text_bytes(b), self.block());
        let shared = self.binary(BinaryOp::Min, a_length, b_length);
        self.each(shared, self.cx.text.longest.into(), |code, position| {
            let (a, b) = (code.index(a, position, 1), code.index(b, position, 1));
            let (a, b) = (code.load(Scalar::U8, a), code.load(Scalar::U8, b));
            let (differ, same) = (code.compare(Comparison::Ne, a, b), code.block());
            code.proceed_if(differ, same);
            let answer = code.compare(comparison, a, b);
            code.jump(done, &[answer]);
            code.switch_to(same);
        });
        let answer = self.compare(comparison, a_length, b_length);
        self.enter(done, &[answer]);
        self.block_parameter(done, Scalar::Bool)
    }
}
