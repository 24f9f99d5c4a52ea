//! Gives every field and every allocation its offset in the instance, once, for both back ends.
//!
//! The instance holds the shared fields in source order, the private and hidden ones, then the
//! arena. Allocations share arena bytes when their lifetimes are disjoint. A function's
//! allocations start above all that its callers hold at their calls.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use plimsoll_runtime::Scalar;
use rustc_hash::FxHashMap;

use crate::packing::pack;
use crate::{
    Block, Builder, Entry, EntryId, EntryKind, FieldId, FuncId, Function, FunctionKind, Module, Op,
    Shape, Signature, Terminator, Value, Visibility,
};

/// The instance's address and size, and every arena offset, are multiples of this.
pub const INSTANCE_ALIGN: u32 = 8;
pub const MAX_INSTANCE_BYTES: u64 = 1 << 30;

/// What a back end takes: a module with no stream, no obligation and no unbounded loop, whose
/// functions are all reached from entries, and the place of all its memory.
#[derive(Clone, Debug)]
pub struct Program {
    pub module: Module,
    pub layout: Layout,
    /// The entry that gives the state its first value.
    pub init: EntryId,
    /// The functions that had an [`Op::Assume`], as they were before those were dropped. They
    /// have the same numbering, so the layout holds for them too.
    pub assuming: SecondaryMap<FuncId, Option<Function>>,
    /// What the proofs rest on. A private field that has none is safe only with its first value.
    pub invariants: SecondaryMap<FieldId, Option<crate::Invariant>>,
    /// A back end may run passes of its own.
    pub optimise: bool,
    pub shapes: BTreeMap<(FuncId, Block), Shape>,
}

/// All offsets are from the start of the instance.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub state_bytes: u32,
    pub arena_bytes: u32,
    pub fields: SecondaryMap<FieldId, u32>,
    allocations: FxHashMap<(FuncId, Value), u32>,
}

impl Layout {
    /// State and arena together.
    pub fn instance_bytes(&self) -> u32 {
        self.state_bytes + self.arena_bytes
    }

    /// The offset of an `Alloc` instruction's memory.
    pub fn allocation(&self, function: FuncId, alloc: Value) -> u32 {
        self.allocations[&(function, alloc)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the program needs {bytes} bytes of state and arena, and the limit is {MAX_INSTANCE_BYTES}"
)]
pub struct InstanceTooLarge {
    pub bytes: u64,
}

/// Lays out a module whose streams are lowered, and adds its `init` entry if it has none.
pub fn place(mut module: Module) -> Result<Program, InstanceTooLarge> {
    module.remove_unused_functions();
    let placed = module.interface.entries.iter().find(|(_, entry)| entry.kind == EntryKind::Init);
    let init = placed.map(|(id, _)| id).unwrap_or_else(|| add_init_entry(&mut module));
    let mut layout = Layout::default();

    let mut fields: Vec<_> = module.interface.fields.iter().collect();
    fields.sort_by_key(|(_, field)| match field.visibility {
        Visibility::Shared => None,
        // Widest first leaves no padding.
        _ => Some(Reverse(field.align)),
    });
    let mut end = 0u64;
    for (id, field) in fields {
        let offset = end.next_multiple_of(field.align.into());
        layout.fields[id] = offset as u32;
        end = offset + u64::from(field.bytes);
    }
    let state_bytes = end.next_multiple_of(INSTANCE_ALIGN.into());

    let mut bases = SecondaryMap::with_default(state_bytes);
    let mut bytes = state_bytes;
    for id in module.callees_first().into_iter().rev() {
        let (base, packing) = (bases[id], pack(&module.functions[id], |_| true));
        for (alloc, offset) in packing.offsets {
            layout.allocations.insert((id, alloc), (base + offset) as u32);
        }
        for (callee, held) in packing.calls {
            bases[callee] = bases[callee].max(base + held);
        }
        bytes = bytes.max(base + packing.bytes);
    }
    if bytes > MAX_INSTANCE_BYTES {
        return Err(InstanceTooLarge { bytes });
    }
    layout.state_bytes = state_bytes as u32;
    layout.arena_bytes = (bytes - state_bytes) as u32;

    let mut assuming = SecondaryMap::new();
    for (id, function) in &mut module.functions {
        if function.assumes() {
            assuming[id] = Some(function.clone());
            function.drop_assumptions();
        }
    }
    let (shapes, invariants) = Default::default();
    Ok(Program { module, layout, init, assuming, shapes, invariants, optimise: false })
}

fn add_init_entry(module: &mut Module) -> EntryId {
    let mut builder = Builder::new("init", FunctionKind::Plain, &[], None);
    for (id, field) in &module.interface.fields {
        let to = builder.emit(Scalar::Ptr, Op::FieldAddress(id));
        match field.initial {
            Some(constant) => {
                let from = builder.emit(Scalar::Ptr, Op::ConstAddress(constant));
                let align = field.align.min(module.constants[constant].align);
                builder.copy(to, from, field.bytes, align);
            }
            None => builder.fill(to, 0, field.bytes, field.align),
        }
    }
    builder.terminate(Terminator::Return(None));
    module.interface.entries.push(Entry {
        name: "init".into(),
        kind: EntryKind::Init,
        signature: Signature::default(),
        function: module.functions.push(builder.finish()),
    })
}
