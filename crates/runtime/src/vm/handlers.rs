//! What each form does. Operators and types arrive as constants, so an optimised build reduces a
//! handler to the few operations that its opcode needs. Their meaning comes from [`crate::ops`].

use core::hint::{cold_path, select_unpredictable};

use super::{Core, Ended, Flow, Trap};
use crate::Scalar;
use crate::bytecode::NO_SITE;
use crate::bytecode::operand::{Counter, In, InOut, Offset, Out, Site, Stride};
use crate::bytecode::set::form;
use crate::host::{Memory, Status};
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
    Jump { target } |core| {
        core.jump(target);
        Ok(())
    }
    Table { value, least, default, targets } |core| {
        let listed = core.listed_target(targets, core.get(value).wrapping_sub(least.0));
        core.jump(listed.unwrap_or(default));
        Ok(())
    }
    LoopEnter { index, end, counter, cap, exit } |core, ty: Scalar| {
        let (index, end) = (core.get(index), core.get(end));
        if !ops::compare(Comparison::Lt, ty, index, end) {
            cold_path();
            core.jump(exit);
        } else if end.wrapping_sub(index) > cap.0 {
            return core.end(Err(Trap::CapPassed));
        }
        core.write(counter.0, end.wrapping_sub(index));
        Ok(())
    }
    LoopNext { index, counter, body } |core| {
        if another_pass(core, index, counter) { core.jump_back(body) } else { cold_path() }
        Ok(())
    }
    LoopSkip { index, counter, body, exit } |core| {
        if another_pass(core, index, counter) {
            core.jump_back(body);
        } else {
            cold_path();
            core.jump(exit);
        }
        Ok(())
    }
    Branch { a, b, target } |core, comparison: Comparison, ty: Scalar, answer: bool| {
        if ops::compare(comparison, ty, core.get(a), core.get(b)) == answer {
            // A real branch can be predicted, where a conditional move would hold up the next fetch.
            cold_path();
            core.jump(target);
        }
        Ok(())
    }
    BranchImmediate { a, b, target } |core, comparison: Comparison, ty: Scalar, answer: bool| {
        if ops::compare(comparison, ty, core.get(a), b.0) == answer {
            cold_path();
            core.jump(target);
        }
        Ok(())
    }

    Check { a, b, site } |core, comparison: Comparison, ty: Scalar| {
        core.check(ops::compare(comparison, ty, core.get(a), core.get(b)), site)
    }
    CheckImmediate { a, b, site } |core, comparison: Comparison, ty: Scalar| {
        core.check(ops::compare(comparison, ty, core.get(a), b.0), site)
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
    Cast { to, a } |core, from: Scalar, ty: Scalar| { core.set(to, ops::cast(from, ty, core.get(a))) }
    Unary { to, a } |core, op: UnaryOp, ty: Scalar| { core.set(to, ops::unary(op, ty, core.get(a))) }
    Binary { to, a, b } |core, op: BinaryOp, ty: Scalar| {
        core.set(to, ops::binary(op, ty, core.get(a), core.get(b)))
    }
    BinaryImmediate { to, a, b } |core, op: BinaryOp, ty: Scalar| {
        core.set(to, ops::binary(op, ty, core.get(a), b.0))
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
        let product = ops::binary(BinaryOp::Mul, ty, core.get(a), core.get(b));
        core.set(to, ops::binary(BinaryOp::Add, ty, product, core.get(c)))
    }
    MultiplySubtract { to, a, b, c } |core, ty: Scalar| {
        let product = ops::binary(BinaryOp::Mul, ty, core.get(a), core.get(b));
        core.set(to, ops::binary(BinaryOp::Sub, ty, core.get(c), product))
    }
    Extract { to, a, count, mask } |core| {
        core.set(to, ops::binary(BinaryOp::Shr, Scalar::U64, core.get(a), count.0) & mask.0)
    }
    Clamp { to, a, least, greatest } |core| {
        let raised = ops::binary(BinaryOp::Max, Scalar::I64, core.get(a), least.0);
        core.set(to, ops::binary(BinaryOp::Min, Scalar::I64, raised, greatest.0))
    }
    ShiftXor { to, a, count, b } |core, op: BinaryOp, ty: Scalar| {
        core.set(to, ops::binary(op, ty, core.get(a), count.0) ^ core.get(b))
    }
    SelectIf { to, a, b, then, otherwise } |core, comparison: Comparison, ty: Scalar| {
        let holds = ops::compare(comparison, ty, core.get(a), core.get(b));
        core.set(to, select_unpredictable(holds, core.get(then), core.get(otherwise)))
    }
    AnyUnary { to, a, op, ty } |core| { core.set(to, any_unary(op.0, ty.0, core.get(a))) }
    AnyBinary { to, a, b, op, ty } |core| {
        core.set(to, any_binary(op.0, ty.0, core.get(a), core.get(b)))
    }
    AnyOverflows { to, a, b, op, ty } |core| {
        core.set(to, any_overflows(op.0, ty.0, core.get(a), core.get(b)).into())
    }
    AnyCast { to, a, from, ty } |core| { core.set(to, any_cast(from.0, ty.0, core.get(a))) }

    Address { to, pointer, index, stride, offset } |core| {
        core.set(to, address(core, pointer, index, stride, offset))
    }
    Copy { to, from, bytes } |core| {
        let (to, from) = (core.get(to), core.get(from));
        core.regions().copy(to, from, bytes.0).map_or_else(|| core.outside_memory(), Ok)
    }
    Fill { to, byte, bytes } |core| {
        let to = core.get(to);
        let Some(memory) = core.regions().bytes_mut(to, bytes.0 as usize) else {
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
        load(core, ty, to, core.get(pointer).wrapping_add(offset.0.into()))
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
        store(core, ty, value, core.get(pointer).wrapping_add(offset.0.into()))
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
    ) -> Result<u64, Ended> {
        // Narrow operands cannot overflow 64 bits, so their result need only survive wrapping.
        let exact = ops::binary(op, Scalar::I64, a, b);
        let fits =
            if ty.bits() < 64 { ty.wrap(exact) == exact } else { !ops::overflows(op, ty, a, b) };
        self.check(fits, site).map(|()| exact)
    }
}

/// The counter is at least 1: `LoopEnter` set it so, and only this function lowers it.
#[inline(always)]
fn another_pass(core: &mut Core, index: InOut, counter: Counter) -> bool {
    let left = core.read(counter.0) - 1;
    core.write(counter.0, left);
    core.write(index.0, core.read(index.0).wrapping_add(1));
    left != 0
}

#[inline(always)]
fn address(core: &Core, pointer: In, index: In, stride: Stride, offset: Offset) -> u64 {
    let distance = core.get(index).wrapping_mul(stride.0.into()).wrapping_add(offset.0.into());
    core.get(pointer).wrapping_add(distance)
}

#[inline(always)]
fn load(core: &mut Core, ty: Scalar, to: Out, pointer: u64) -> Flow {
    let Some(memory) = core.regions().bytes(pointer, ty.bytes() as usize) else {
        return core.outside_memory();
    };
    let value = ty.read(memory);
    core.set(to, value)
}

#[inline(always)]
fn store(core: &mut Core, ty: Scalar, value: In, pointer: u64) -> Flow {
    let value = core.get(value);
    let Some(memory) = core.regions().bytes_mut(pointer, ty.bytes() as usize) else {
        return core.outside_memory();
    };
    ty.write(value, memory);
    Ok(())
}

// The general forms stay out of line, as they hold every operator for every type.

fn scalar(index: u16) -> Scalar {
    Scalar::ALL[usize::from(index)]
}

#[inline(never)]
fn any_unary(op: u16, ty: u16, a: u64) -> u64 {
    ops::unary(UnaryOp::ALL[usize::from(op)], scalar(ty), a)
}

#[inline(never)]
fn any_binary(op: u16, ty: u16, a: u64, b: u64) -> u64 {
    ops::binary(BinaryOp::ALL[usize::from(op)], scalar(ty), a, b)
}

#[inline(never)]
fn any_overflows(op: u16, ty: u16, a: u64, b: u64) -> bool {
    ops::overflows(BinaryOp::ALL[usize::from(op)], scalar(ty), a, b)
}

#[inline(never)]
fn any_cast(from: u16, to: u16, a: u64) -> u64 {
    ops::cast(scalar(from), scalar(to), a)
}
