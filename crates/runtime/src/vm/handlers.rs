//! What each form does. Operators and types arrive as constants, so an optimised build reduces a
//! handler to the few operations that its opcode needs. Their meaning comes from [`crate::ops`].

use core::hint::{cold_path, select_unpredictable};

use super::memory::Pointer;
use super::{Core, Flow, Region, Stop, Trap};
use crate::Scalar;
use crate::bytecode::NO_SITE;
use crate::bytecode::operand::{Counter, In, InOut, Offset, Out, Site, Stride, Target};
use crate::bytecode::set::form;
use crate::host::Status;
use crate::ops::{self, BinaryOp, Comparison, UnaryOp};

/// Gives each form its `run`. A debug build calls them, and so compiles each form only once.
macro_rules! handlers {
    ($($form:ident { $($operand:ident),* } |$core:ident $(, $name:ident: $ty:ty)*| $body:block)*) => {$(
        impl form::$form {
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub(crate) fn run(self, $core: &mut Core $(, $name: $ty)*) -> Flow {
                let Self { $($operand),* } = self;
                $body
            }
        }
    )*};
}

handlers! {
    Unreachable {} |core| { core.end(Err(Trap::Unreachable)) }
    Return { value } |core| { core.leave(core.get(value)) }
    Call { to, function, frame, arguments } |core| {
        core.call(to, function, frame, arguments);
        Ok(())
    }
    CallNative { to, native, frame, arguments } |core| {
        let status = core.call_native(native, frame, arguments);
        core.set(to, i64::from(status) as u64)
    }
    Jump { target } |core| { core.jump(target) }
    Table { value, least, default, targets } |core| {
        let listed = core.listed_target(targets, core.get(value).wrapping_sub(least.0));
        core.jump(listed.unwrap_or(default))
    }
    LoopEnter { index, end, counter, cap, exit } |core, ty: Scalar| {
        let (index, end) = (core.get(index), core.get(end));
        if !ops::compare(Comparison::Lt, ty, index, end) {
            cold_path();
            return core.jump(exit);
        } else if end.wrapping_sub(index) > cap.0 {
            return core.end(Err(Trap::CapPassed));
        }
        core.write(counter.0, end.wrapping_sub(index));
        Ok(())
    }
    LoopNext { index, counter, body } |core| {
        if another_pass(core, index, counter) { core.jump_back(body) } else { Ok(()) }
    }
    LoopSkip { index, counter, body, exit } |core| {
        if another_pass(core, index, counter) { core.jump_back(body) } else { core.jump(exit) }
    }
    Branch { a, b, target } |core, comparison: Comparison, ty: Scalar, answer: bool| {
        core.jump_if(ops::compare(comparison, ty, core.get(a), core.get(b)) == answer, target)
    }
    BranchImmediate { a, b, target } |core, comparison: Comparison, ty: Scalar, answer: bool| {
        core.jump_if(ops::compare(comparison, ty, core.get(a), b.0) == answer, target)
    }

    Check { a, b, site } |core, comparison: Comparison, ty: Scalar| {
        core.check(ops::compare(comparison, ty, core.get(a), core.get(b)), site)
    }
    CheckImmediate { a, b, site } |core, comparison: Comparison, ty: Scalar| {
        core.check(ops::compare(comparison, ty, core.get(a), b.0), site)
    }
    CheckApart { start, end, other_start, other_end, site } |core| {
        let other = [core.get(other_start), core.get(other_end)];
        core.check(are_apart([core.get(start), core.get(end)], other), site)
    }
    CheckOutside { start, end, site } |core| {
        let instance = [Region::Instance.pointer(0), Region::Instance.pointer(core.instance_bytes())];
        core.check(are_apart([core.get(start), core.get(end)], instance), site)
    }
    Compare { to, a, b } |core, comparison: Comparison, ty: Scalar| {
        core.set(to, ops::compare(comparison, ty, core.get(a), core.get(b)).into())
    }
    CompareImmediate { to, a, b } |core, comparison: Comparison, ty: Scalar| {
        core.set(to, ops::compare(comparison, ty, core.get(a), b.0).into())
    }

    Constant { to, value } |core| { core.set(to, value.0) }
    Move { to, value } |core| { core.set(to, core.get(value)) }
    Select { to, condition, then, otherwise } |core| {
        let (then, otherwise) = (core.get(then), core.get(otherwise));
        core.set(to, select_unpredictable(core.get(condition) != 0, then, otherwise))
    }
    Cast { to, a } |core, from: Scalar, ty: Scalar| { core.set(to, core.cast(from, ty, core.get(a))) }
    Unary { to, a } |core, op: UnaryOp, ty: Scalar| { core.set(to, core.unary(op, ty, core.get(a))) }
    Binary { to, a, b } |core, op: BinaryOp, ty: Scalar| {
        core.set_as(ty, to, core.binary(op, ty, core.get(a), core.get(b)))
    }
    BinaryImmediate { to, a, b } |core, op: BinaryOp, ty: Scalar| {
        core.set_as(ty, to, core.binary(op, ty, core.get(a), b.0))
    }
    Checked { to, a, b, site } |core, op: BinaryOp, ty: Scalar| {
        let result = core.checked(op, ty, (core.get(a), core.get(b)), site)?;
        core.set(to, result)
    }
    CheckedImmediate { to, a, b, site } |core, op: BinaryOp, ty: Scalar| {
        let result = core.checked(op, ty, (core.get(a), b.0), site)?;
        core.set(to, result)
    }
    MultiplyAdd { to, a, b, c } |core, ty: Scalar| {
        let product = core.binary(BinaryOp::Mul, ty, core.get(a), core.get(b));
        core.set_as(ty, to, core.binary(BinaryOp::Add, ty, product, core.get(c)))
    }
    MultiplySubtract { to, a, b, c } |core, ty: Scalar| {
        let product = core.binary(BinaryOp::Mul, ty, core.get(a), core.get(b));
        core.set_as(ty, to, core.binary(BinaryOp::Sub, ty, core.get(c), product))
    }
    Extract { to, a, count, mask } |core| {
        core.set(to, ops::binary(BinaryOp::Shr, Scalar::U64, core.get(a), count.0) & mask.0)
    }
    Clamp { to, a, least, greatest } |core| {
        let raised = ops::binary(BinaryOp::Max, Scalar::I64, core.get(a), least.0);
        core.set(to, ops::binary(BinaryOp::Min, Scalar::I64, raised, greatest.0))
    }
    ShiftXor { to, a, count, b } |core, op: BinaryOp, ty: Scalar| {
        core.set(to, core.binary(op, ty, core.get(a), count.0) ^ core.get(b))
    }
    SelectIf { to, a, b, then, otherwise } |core, comparison: Comparison, ty: Scalar| {
        let holds = ops::compare(comparison, ty, core.get(a), core.get(b));
        core.set(to, select_unpredictable(holds, core.get(then), core.get(otherwise)))
    }
    AnyUnary { to, a, op, ty } |core| {
        core.set(to, called::unary(UnaryOp::ALL[usize::from(op.0)], scalar(ty.0), core.get(a)))
    }
    AnyBinary { to, a, b, op, ty } |core| {
        core.set(to, called::binary(operator(op.0), scalar(ty.0), core.get(a), core.get(b)))
    }
    AnyOverflows { to, a, b, op, ty } |core| {
        core.set(to, called::overflows(operator(op.0), scalar(ty.0), core.get(a), core.get(b)).into())
    }
    AnyCast { to, a, from, ty } |core| {
        core.set(to, called::cast(scalar(from.0), scalar(ty.0), core.get(a)))
    }

    Address { to, pointer, index, stride, offset } |core| {
        core.set(to, address(core, pointer, index, stride, offset).bits())
    }
    Copy { to, from, bytes } |core| {
        let (to, from) = (core.pointer(to, 0), core.pointer(from, 0));
        core.regions().copy(to, from, bytes.0).map_or_else(|| core.outside_memory(), Ok)
    }
    Fill { to, byte, bytes } |core| {
        let to = core.pointer(to, 0);
        let Some(memory) = core.regions().write(to, bytes.0) else {
            return core.outside_memory();
        };
        memory.fill(byte.0 as u8);
        Ok(())
    }
    LoadField { to, base } |core, ty: Scalar| {
        let value = ty.read(core.field(base, ty));
        core.set(to, value)
    }
    LoadElement { to, index, stride, base, length, site } |core, ty: Scalar| {
        let Some(memory) = core.element((base, stride, length), core.get(index), ty) else {
            return core.check(false, site);
        };
        let value = ty.read(memory);
        core.set(to, value)
    }
    LoadPointer { to, pointer, offset } |core, ty: Scalar| {
        load(core, ty, to, core.pointer(pointer, offset.0))
    }
    LoadIndexed { to, pointer, index, stride, offset } |core, ty: Scalar| {
        load(core, ty, to, address(core, pointer, index, stride, offset))
    }
    LoadBounded { to, pointer, index, stride, offset, length, site } |core, ty: Scalar| {
        core.check(core.get(index) < core.get(length), site)?;
        load(core, ty, to, address(core, pointer, index, stride, offset))
    }
    StoreField { value, base } |core, ty: Scalar| {
        ty.write(core.get(value), core.field(base, ty));
        Ok(())
    }
    StoreImmediate { value, base } |core, ty: Scalar| {
        ty.write(value.0, core.field(base, ty));
        Ok(())
    }
    StoreElement { value, index, stride, base, length, site } |core, ty: Scalar| {
        let value = core.get(value);
        let Some(memory) = core.element((base, stride, length), core.get(index), ty) else {
            return core.check(false, site);
        };
        ty.write(value, memory);
        Ok(())
    }
    StorePointer { value, pointer, offset } |core, ty: Scalar| {
        store(core, ty, value, core.pointer(pointer, offset.0))
    }
    StoreIndexed { value, pointer, index, stride, offset } |core, ty: Scalar| {
        store(core, ty, value, address(core, pointer, index, stride, offset))
    }
    StoreBounded { value, pointer, index, stride, offset, length, site } |core, ty: Scalar| {
        core.check(core.get(index) < core.get(length), site)?;
        store(core, ty, value, address(core, pointer, index, stride, offset))
    }
}

impl Core<'_, '_> {
    #[inline(always)]
    fn jump_if(&mut self, taken: bool, target: Target) -> Flow {
        if taken {
            // A real branch can be predicted, where a conditional move would hold up the next fetch.
            cold_path();
            return self.jump(target);
        }
        Ok(())
    }

    #[inline(always)]
    fn outside_memory(&mut self) -> Flow {
        self.end(Err(Trap::OutsideMemory))
    }

    #[inline(always)]
    fn check(&mut self, holds: bool, site: Site) -> Flow {
        match site.0 {
            _ if holds => Ok(()),
            NO_SITE => self.outside_memory(),
            site => self.end(Ok(Status::fault(site))),
        }
    }

    #[inline(always)]
    fn checked(
        &mut self,
        op: BinaryOp,
        ty: Scalar,
        (a, b): (u64, u64),
        site: Site,
    ) -> Result<u64, Stop> {
        // Narrow operands cannot overflow 64 bits, so their result need only survive wrapping.
        let exact = self.binary(op, Scalar::I64, a, b);
        let fits =
            if ty.bits() < 64 { ty.wrap(exact) == exact } else { !self.overflows(op, ty, a, b) };
        self.check(fits, site).map(|()| exact)
    }
}

#[inline(always)]
fn are_apart([start, end]: [u64; 2], [other_start, other_end]: [u64; 2]) -> bool {
    start.max(other_start) >= end.min(other_end)
}

/// The counter is at least 1: `LoopEnter` set it so, and only this function lowers it.
#[inline(always)]
fn another_pass(core: &mut Core, index: InOut, counter: Counter) -> bool {
    core.write(index.0, core.read(index.0).wrapping_add(1));
    let left = core.read(counter.0) - 1;
    core.write(counter.0, left);
    if left == 0 {
        cold_path();
    }
    left != 0
}

#[inline(always)]
fn address(core: &Core, pointer: In, index: In, stride: Stride, offset: Offset) -> Pointer {
    core.pointer(pointer, (core.get(index) as u32).wrapping_mul(stride.0).wrapping_add(offset.0))
}

#[inline(always)]
fn load(core: &mut Core, ty: Scalar, to: Out, pointer: Pointer) -> Flow {
    let Some(memory) = core.regions().read(pointer, ty.bytes()) else {
        return core.outside_memory();
    };
    let value = ty.read(memory);
    core.set(to, value)
}

#[inline(always)]
fn store(core: &mut Core, ty: Scalar, value: In, pointer: Pointer) -> Flow {
    let value = core.get(value);
    let Some(memory) = core.regions().write(pointer, ty.bytes()) else {
        return core.outside_memory();
    };
    ty.write(value, memory);
    Ok(())
}

fn scalar(index: u16) -> Scalar {
    Scalar::ALL[usize::from(index)]
}

fn operator(index: u16) -> BinaryOp {
    BinaryOp::ALL[usize::from(index)]
}

/// Gives the VM one copy out of line of each function that holds every operator for every type.
macro_rules! operations {
    ($($name:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {
        mod called {
            use super::*;
            $(
                #[inline(never)]
                pub(super) fn $name($($argument: $ty),*) -> $result {
                    ops::$name($($argument),*)
                }
            )*
        }

        impl Core<'_, '_> {$(
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $name(&self, $($argument: $ty),*) -> $result {
                if self.is_general { called::$name($($argument),*) } else { ops::$name($($argument),*) }
            }
        )*}
    };
}

operations! {
    unary(op: UnaryOp, ty: Scalar, a: u64) -> u64;
    binary(op: BinaryOp, ty: Scalar, a: u64, b: u64) -> u64;
    overflows(op: BinaryOp, ty: Scalar, a: u64, b: u64) -> bool;
    cast(from: Scalar, to: Scalar, a: u64) -> u64;
}
