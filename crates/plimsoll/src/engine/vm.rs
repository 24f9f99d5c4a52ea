//! Bytecode files with their interfaces, and the VM as an engine.
//!
//! A file may come from anywhere. The runtime verifies its code, and this module checks that the
//! interface in its metadata is whole and agrees with that code.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::OnceLock;

use cranelift_entity::PrimaryMap;
use plimsoll_ir::eval::NoNatives;
use plimsoll_ir::{
    EntryId, EntryKind, FieldId, Interface, Location, MAX_INSTANCE_BYTES, NativeId, Natives, Op,
    Program, Signature, Status,
};
use plimsoll_runtime::bytecode::{Decoded, MAGIC, Sections};
use plimsoll_runtime::vm::{Buffer, Region, Usage, Vm};
use plimsoll_runtime::{Bound, Limits, LoadError, Module, Note, OverLimit, Trust};
use serde::{Deserialize, Serialize};

use super::{Engine, EngineError};
use crate::{Instance, PrivateKey, PublicKey};

const HOST: Region = Region::Buffer(0);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BytecodeError {
    #[error(transparent)]
    Limit(#[from] plimsoll_codegen::bytecode::Error),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    OverLimit(#[from] OverLimit),
    #[error("the bytecode's description of its interface is damaged, or does not match its code")]
    Metadata,
}

#[derive(Clone, Serialize, Deserialize)]
struct Metadata {
    interface: Interface,
    state_bytes: u32,
    field_offsets: PrimaryMap<FieldId, u32>,
}

self_cell::self_cell! {
    struct Verified {
        owner: Vec<u8>,
        #[covariant]
        dependent: Module,
    }
}

/// A verified bytecode file.
pub struct Bytecode {
    file: Verified,
    metadata: Metadata,
    init: EntryId,
    /// It was compiled in this process, or a trusted key has signed it.
    pub(crate) is_authentic: bool,
    /// One analysis gives those of all the entries.
    bounds: OnceLock<Vec<Bound>>,
}

/// Runs one of the verifier's analyses, with more notes each time that they run out.
fn with_notes<T>(
    mut analysis: impl FnMut(&mut [Note]) -> Result<T, LoadError>,
) -> Result<T, LoadError> {
    let mut notes = vec![Note::default(); 256];
    loop {
        match analysis(&mut notes) {
            Err(LoadError::TooFewNotes) => notes.resize(4 * notes.len(), Note::default()),
            result => return result,
        }
    }
}

/// The program after the passes for an interpreter, unless it then needs a larger instance.
fn prepared(program: &Program) -> Option<Program> {
    let mut module = program.optimise.then(|| program.module.clone())?;
    for node in module.functions.values_mut().flat_map(|function| function.values.values_mut()) {
        if node.op == Op::InstanceBytes {
            node.op = Op::Const(program.layout.instance_bytes().into());
        }
    }
    plimsoll_opt::prepare_for_interpreter(&mut module, |pass, module| {
        debug_assert_eq!(plimsoll_ir::verify(module).err(), None, "after {pass}")
    });
    plimsoll_opt::hoist_addresses(&mut module);
    let mut placed = plimsoll_ir::place(module).ok()?;
    (placed.layout.arena_bytes <= program.layout.arena_bytes).then_some(())?;
    placed.layout.arena_bytes = program.layout.arena_bytes;
    Some(Program { invariants: program.invariants.clone(), ..placed })
}

impl Bytecode {
    pub fn compile(program: &Program) -> Result<Self, BytecodeError> {
        let (interface, layout) = (program.module.interface.clone(), &program.layout);
        let field_offsets = interface.fields.keys().map(|field| layout.fields[field]).collect();
        let metadata = Metadata { interface, state_bytes: layout.state_bytes, field_offsets };
        let metadata = metadata.encode()?;
        let compile = |program: &Program| {
            Self::load_trusting(
                plimsoll_codegen::bytecode::compile(program, &metadata)?,
                Trust::Authentic,
            )
        };
        // Inlining may pass a limit that the program itself keeps to.
        prepared(program).and_then(|it| compile(&it).ok()).map_or_else(|| compile(program), Ok)
    }

    /// Whether a file starts as bytecode does. No source file can.
    pub fn is_bytecode(file: &[u8]) -> bool {
        file.starts_with(&MAGIC)
    }

    /// Refuses a `signed` program, as there is no key to check it with.
    pub fn load(file: Vec<u8>) -> Result<Self, BytecodeError> {
        Self::load_trusting(file, Trust::Unsigned)
    }

    /// Refuses a file that none of these keys has signed.
    pub fn load_signed(file: Vec<u8>, keys: &[PublicKey]) -> Result<Self, BytecodeError> {
        Self::load_trusting(file, Trust::Keys(&keys.iter().map(|key| key.0).collect::<Vec<_>>()))
    }

    fn load_trusting(file: Vec<u8>, trust: Trust) -> Result<Self, BytecodeError> {
        let file =
            Verified::try_new(file, |file| with_notes(|notes| Module::verify(file, trust, notes)))?;
        let sections = file.borrow_dependent().sections();
        let metadata = postcard::from_bytes::<Metadata>(sections.metadata).ok();
        let metadata =
            metadata.filter(|it| it.describes(sections)).ok_or(BytecodeError::Metadata)?;
        let init = metadata.interface.entries.iter().find(|(_, it)| it.kind == EntryKind::Init);
        let (init, _) = init.ok_or(BytecodeError::Metadata)?;
        let is_authentic = !matches!(trust, Trust::Unsigned);
        Ok(Self { file, metadata, init, is_authentic, bounds: OnceLock::new() })
    }

    /// Refuses bytecode that may take more than the host allows.
    pub fn within(self, limits: Limits) -> Result<Self, BytecodeError> {
        self.module().within(limits)?;
        Ok(self)
    }

    pub fn bytes(&self) -> &[u8] {
        self.file.borrow_owner()
    }

    /// The file with this key's signature, in place of any that it has.
    pub fn signed_by(&self, key: &PrivateKey) -> Vec<u8> {
        let old = self.module().sections().signature.map_or(0, |signature| signature.len());
        let message = &self.bytes()[..self.bytes().len() - old];
        [message, &key.sign(message)].concat()
    }

    /// The same program with no file names, lines or columns, and no signature.
    pub fn stripped(&self) -> Result<Self, BytecodeError> {
        let (mut metadata, mut file) = (self.metadata.clone(), Vec::new());
        metadata.interface.files = vec!["<stripped>".into()];
        metadata.interface.sites.values_mut().for_each(|site| site.location = Location::default());
        let metadata = &metadata.encode()?;
        let sections = Sections { metadata, signature: None, ..*self.module().sections() };
        sections.write(&mut file).ok_or(BytecodeError::Metadata)?;
        Ok(Self { is_authentic: self.is_authentic, ..Self::load_trusting(file, Trust::Authentic)? })
    }

    pub fn field_offset(&self, field: FieldId) -> u32 {
        self.metadata.field_offsets[field]
    }

    pub fn init(&self) -> EntryId {
        self.init
    }

    /// An entry's bound under the host's own costs. It has none if that passes 2^64.
    pub fn cost_with(&self, entry: EntryId, cost: impl Fn(&Decoded) -> u64) -> Option<u64> {
        let bound =
            with_notes(|notes| Ok(self.module().bounds_with(&cost, notes)?.entry(entry.as_u32())));
        Some(bound.ok()??.cost)
    }

    pub fn module(&self) -> &Module<'_> {
        self.file.borrow_dependent()
    }

    pub fn interface(&self) -> &Interface {
        &self.metadata.interface
    }

    pub fn state_bytes(&self) -> u32 {
        self.metadata.state_bytes
    }

    pub fn arena_bytes(&self) -> u32 {
        self.module().sections().instance_bytes - self.state_bytes()
    }

    /// The entry's cost and slots, as the verifier derives them from the bytes.
    pub fn bounds(&self, entry: EntryId) -> Bound {
        let all = self.bounds.get_or_init(|| {
            let all = with_notes(|notes| {
                let bounds = self.module().bounds(notes)?;
                Ok(self.interface().entries.keys().map(|it| bounds.entry(it.as_u32())).collect())
            });
            all.ok().flatten().expect("verification bounded each entry of the interface")
        });
        all[entry.as_u32() as usize]
    }

    /// The most calls of a native in one call of an entry.
    pub fn native_calls(&self, entry: EntryId, native: NativeId) -> u64 {
        let calls = with_notes(|notes| {
            Ok(self.module().native_calls(native.as_u32(), notes)?.entry(entry.as_u32()))
        });
        calls.ok().flatten().expect("an entry makes no more calls than its cost").cost
    }

    pub fn instantiate(&self) -> Result<Instance<'_>, EngineError> {
        Ok(Instance::new(self.interface(), VmEngine::new(self, None)?))
    }

    /// An instance that runs slowly, and leaves in `meter` what its latest call took.
    pub fn instantiate_metered<'a>(
        &'a self,
        meter: &'a Cell<Usage>,
    ) -> Result<Instance<'a>, EngineError> {
        Ok(Instance::new(self.interface(), VmEngine::new(self, Some(meter))?))
    }
}

/// Compiles a program for one instance, which owns the bytecode.
pub(super) fn instantiate(program: &Program) -> Result<Instance<'_>, EngineError> {
    let engine = VmEngine::new(Box::new(Bytecode::compile(program)?), None)?;
    Ok(Instance::new(&program.module.interface, engine))
}

impl Metadata {
    fn encode(&self) -> Result<Vec<u8>, BytecodeError> {
        postcard::to_allocvec(self).map_err(|_| BytecodeError::Metadata)
    }

    fn describes(&self, sections: &Sections) -> bool {
        let Self { interface, state_bytes, field_offsets } = self;
        let takes = |signature: &Signature, arguments: Option<u32>| {
            arguments == Some(interface.arguments(signature).len() as u32)
        };
        let parameters =
            |entry: EntryId| Some(sections.function(sections.entry(entry.as_u32())?)?.parameters);
        u64::from(sections.instance_bytes) <= MAX_INSTANCE_BYTES
            && *state_bytes <= sections.instance_bytes
            && interface.has_sound_types()
            && interface.entries.iter().all(|(id, it)| takes(&it.signature, parameters(id)))
            && interface
                .natives
                .iter()
                .all(|(id, it)| takes(&it.signature, sections.native_arguments(id.as_u32())))
            && interface.natives.len() == sections.native_count()
            && interface.sites.len() == sections.sites as usize
            && interface.fields.iter().all(|(id, field)| {
                let end = field_offsets.get(id).and_then(|offset| offset.checked_add(field.bytes));
                end.is_some_and(|end| end <= *state_bytes)
            })
    }
}

struct VmEngine<'a, B> {
    bytecode: B,
    instance: Vec<u8>,
    slots: Vec<u64>,
    meter: Option<&'a Cell<Usage>>,
}

impl<'a, B: Deref<Target = Bytecode>> VmEngine<'a, B> {
    fn new(bytecode: B, meter: Option<&'a Cell<Usage>>) -> Result<Self, EngineError> {
        // A metered instance is for tests, where a byte that `init` misses should show.
        let unwritten = if meter.is_some() { 0xA5 } else { 0 };
        let instance = vec![unwritten; bytecode.module().sections().instance_bytes as usize];
        let slots = vec![0; bytecode.module().worst().slots as usize];
        let mut engine = Self { bytecode, instance, slots, meter };
        engine.call(engine.bytecode.init, &[], &mut [], &mut NoNatives)?;
        Ok(engine)
    }
}

impl<B: Deref<Target = Bytecode>> Engine for VmEngine<'_, B> {
    fn address(&self, _: &[u8]) -> u64 {
        HOST.pointer(0)
    }

    fn call(
        &mut self,
        entry: EntryId,
        arguments: &[u64],
        host: &mut [u8],
        natives: &mut dyn Natives,
    ) -> Result<Status, EngineError> {
        let mut vm = Vm::new(self.bytecode.module(), &mut self.instance, &mut self.slots)?;
        let (entry, buffers) = (entry.as_u32(), &mut [Buffer::Writable(host)]);
        let Some(meter) = self.meter else {
            return Ok(vm.call(entry, arguments, buffers, natives)?);
        };
        let mut usage = Usage::default();
        let status = vm.call_metered(entry, arguments, buffers, natives, &mut usage);
        meter.set(usage);
        Ok(status?)
    }

    fn field(&mut self, field: FieldId) -> &mut [u8] {
        let Metadata { interface, field_offsets, .. } = &self.bytecode.metadata;
        &mut self.instance[field_offsets[field] as usize..]
            [..interface.fields[field].bytes as usize]
    }

    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        self.bytecode.module().own_bytes(&self.instance, pointer, length)
    }
}
