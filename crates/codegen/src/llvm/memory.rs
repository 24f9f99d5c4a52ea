//! Where memory lives, and the instructions that reach it.
//!
//! Fields and allocations are at their offsets in the instance. The exception is a small
//! allocation that is only reached at constant offsets: it becomes a local, which LLVM is sure to
//! keep in registers. So the machine stack holds no data whose address is taken.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{FieldId, FuncId, INSTANCE_ALIGN, Op, Scalar, Value};

use super::function::{FunctionWriter, literal, type_name};
use super::helpers::{self, COPY_ROUTINES, FILL_ROUTINES};
use super::module::Unit;
use super::regions::Region;
use crate::text::put;

/// The part of the instance that each pointer is known to stay within.
pub(super) type Places = SecondaryMap<Value, Option<Region>>;

impl Unit<'_> {
    /// The most that is worth holding in registers, and copying or filling without a loop.
    fn register_bytes(&self) -> u32 {
        if self.target.pointer_bytes() == 8 { 128 } else { 32 }
    }

    pub(super) fn field(&self, field: FieldId) -> Region {
        let start = self.program.layout.fields[field];
        Region { start, end: start + self.program.module.interface.fields[field].bytes }
    }

    /// The bytes of an instruction that is an allocation in the arena.
    pub(super) fn in_arena(&self, function: FuncId, value: Value) -> Option<Region> {
        let Op::Alloc { bytes, .. } = *self.program.module.functions[function].op(value) else {
            return None;
        };
        let is_local = self.optimises(function)
            && bytes <= self.register_bytes()
            && !self.facts.is_pinned(function, value);
        let start = self.program.layout.allocation(function, value);
        (self.has_instance() && !is_local).then_some(Region { start, end: start + bytes })
    }
}

impl FunctionWriter<'_> {
    /// Defines the address of every field and allocation that the function uses.
    pub(super) fn place_memory(&mut self) {
        let (unit, function) = (self.unit, self.function);
        for (value, node) in &function.values {
            if let Op::FieldAddress(field) = node.op {
                self.place_in_instance(value, unit.field(field));
            }
        }
        for value in function.instructions() {
            let Op::Alloc { bytes, .. } = *function.op(value) else { continue };
            match unit.in_arena(self.id, value) {
                Some(region) => self.place_in_instance(value, region),
                None => {
                    put!(self.code, "  %{value} = alloca [{bytes} x i8], align {INSTANCE_ALIGN}")
                }
            }
        }
    }

    fn place_in_instance(&mut self, pointer: Value, region: Region) {
        self.places[pointer] = Some(region);
        let address = format!("getelementptr inbounds nuw i8, ptr %instance, i64 {}", region.start);
        put!(self.code, "  %{pointer} = {address}");
    }

    /// As [`Self::instruction`], for those that compute an address or touch memory.
    pub(super) fn memory_instruction(&mut self, value: Value) -> Option<String> {
        match *self.function.op(value) {
            Op::Offset { base, bytes } => {
                return Some(self.derive(value, base, 1, &bytes.to_string()));
            }
            Op::Index { base, index, stride } => {
                return Some(self.derive(value, base, stride, &self.operand(index)));
            }
            Op::Load { address } => return Some(self.load(self.function.ty(value), address)),
            Op::Store { address, value } => self.store(address, value),
            Op::Copy { to, from, bytes, align } => self.copy(to, from, bytes, align),
            Op::Fill { to, byte, bytes, align } => self.fill(to, byte, bytes, align),
            Op::Alloc { .. } | Op::Keep { .. } => {}
            ref op => unreachable!("{op:?} is not an instruction of a placed program"),
        }
        None
    }

    fn derive(&mut self, pointer: Value, base: Value, stride: u32, index: &str) -> String {
        self.places[pointer] = self.places[base];
        format!("getelementptr inbounds nuw [{stride} x i8], {}, i64 {index}", self.typed(base))
    }

    /// The address, alignment and alias tag of a load or a store.
    fn access(&self, ty: Scalar, address: Value) -> String {
        let align = if ty == Scalar::Ptr { self.unit.target.pointer_bytes() } else { ty.bytes() };
        let tag = self.places[address].map(|it| format!(", !tbaa !{}", self.unit.regions.tag(it)));
        format!("{}, align {align}{}", self.typed(address), tag.unwrap_or_default())
    }

    fn load(&mut self, ty: Scalar, address: Value) -> String {
        let access = self.access(ty, address);
        if ty == Scalar::Bool {
            format!("trunc i8 {} to i1", self.temporary(format!("load i8, {access}")))
        } else {
            format!("load {}, {access}", type_name(ty))
        }
    }

    fn store(&mut self, address: Value, value: Value) {
        let (ty, mut stored) = (self.function.ty(value), self.typed(value));
        if ty == Scalar::Bool {
            stored = format!("i8 {}", self.temporary(format!("zext {stored} to i8")));
        } else if ty == Scalar::Ptr && self.unit.target.pointer_bytes() == 4 {
            // A pointer fills eight bytes on every target.
            let upper = self.temporary(format!("getelementptr i8, {}, i32 4", self.typed(address)));
            put!(self.code, "  store i32 0, ptr {upper}, align 4");
        }
        put!(self.code, "  store {stored}, {}", self.access(ty, address));
    }

    fn copy(&mut self, to: Value, from: Value, bytes: u32, align: u32) {
        let [to, from] = [to, from].map(|it| format!("ptr align {align} {}", self.operand(it)));
        if self.is_short(bytes) {
            let callee = "llvm.memcpy.inline.p0.p0.i64";
            put!(self.code, "  call void @{callee}({to}, {from}, i64 {bytes}, i1 false)");
        } else {
            let (routine, unit) = self.routine(COPY_ROUTINES, bytes, align);
            put!(self.code, "  call void @{routine}({to}, {from}, i64 {})", bytes / unit.bytes());
        }
    }

    fn fill(&mut self, to: Value, byte: u8, bytes: u32, align: u32) {
        let to = format!("ptr align {align} {}", self.operand(to));
        let pattern =
            |ty| format!("{} {}", type_name(ty), literal(ty, u64::from_le_bytes([byte; 8])));
        if self.is_short(bytes) {
            let (callee, byte) = ("llvm.memset.inline.p0.i64", pattern(Scalar::U8));
            put!(self.code, "  call void @{callee}({to}, {byte}, i64 {bytes}, i1 false)");
        } else {
            let (routine, unit) = self.routine(FILL_ROUTINES, bytes, align);
            let count = bytes / unit.bytes();
            put!(self.code, "  call void @{routine}({to}, {}, i64 {count})", pattern(unit));
        }
    }

    fn is_short(&self, bytes: u32) -> bool {
        bytes <= self.unit.register_bytes() || !self.unit.has_instance()
    }

    /// The symbol and element type of the routine with the widest element that suits the range.
    fn routine(&mut self, routines: helpers::Family, bytes: u32, align: u32) -> (String, Scalar) {
        let suits = |unit: u32| unit <= align && bytes.is_multiple_of(unit);
        let widest = routines.iter().find(|(_, unit)| suits(unit.bytes()));
        let &(name, unit) = widest.expect("bytes suit every range");
        self.output.routines.insert(name);
        (helpers::routine_symbol(name), unit)
    }
}
