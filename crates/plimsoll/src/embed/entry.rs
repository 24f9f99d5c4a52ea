//! Typed calls. The result lies at the start of the scratch memory, and staged arguments after it.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use plimsoll_ir::{EntryId, FaultKind, Location, Passing, Scalar, SiteId, Status, TypeId};
use plimsoll_runtime::vm::{Buffer, Region, Trap, Vm};

use super::arguments::{Frame, MOST_PARAMETERS, Slot, staged_bytes};
use super::frames::{Collector, Staging, VmArguments};
use super::natives::Linked;
use super::text::Texts;
use super::{Arguments, Code, Contents, Data, Described, Instance, LinkError, Module, result_fits};
use crate::engine::Bytecode;

/// An entry whose arguments are the tuple `A` and whose result is `R`. Lifetimes in `A` may be
/// `'static`: each call shortens them.
pub struct Entry<A, R> {
    pub(super) serial: u64,
    pub(super) id: EntryId,
    /// Each parameter's type and its most elements.
    parameters: [(TypeId, u32); MOST_PARAMETERS],
    result: Option<TypeId>,
    types: PhantomData<fn() -> (A, R)>,
}

impl<A, R> Clone for Entry<A, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, R> Copy for Entry<A, R> {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step<R> {
    pub output: R,
    /// A `yield main` has finished, and this is its last output.
    pub done: bool,
}

/// The first check that failed. Making one allocates nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub file: Arc<str>,
    pub location: Location,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} at {}:{}:{}",
            self.kind.name(),
            self.file,
            self.location.line,
            self.location.column
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error("fault: {0}")]
    Fault(Fault),
    #[error("the handle was taken from another module than the one that the instance runs")]
    OtherModule,
    #[error(
        "the program's bytes are no value of their type, or its text is too long for the host's"
    )]
    Answer,
    #[error(transparent)]
    Trap(#[from] Trap),
}

impl Module {
    /// `main` or an `export fn`. For a stream, a call is one step.
    pub fn entry<A: Arguments, R: Data>(&self, name: &str) -> Result<Entry<A, R>, LinkError> {
        let id = self.0.names().entries.get(name).copied();
        self.entry_by_id(id.ok_or(LinkError::Missing { what: "entry", name: name.into() })?)
    }

    pub(super) fn entry_by_id<A: Arguments, R: Data>(
        &self,
        id: EntryId,
    ) -> Result<Entry<A, R>, LinkError> {
        let (interface, entry) = (self.interface(), &self.interface().entries[id]);
        let wanted = &entry.signature.parameters;
        let fits = wanted.len() == A::COUNT
            && A::fit(|index| (Described::new(interface, wanted[index].ty), wanted[index].passing))
            && result_fits::<R>(interface, &entry.signature);
        if !fits {
            return Err(LinkError::mismatch(&entry.name, interface, &entry.signature));
        }
        let mut parameters = [(TypeId::from_u32(0), 1); MOST_PARAMETERS];
        for (slot, parameter) in parameters.iter_mut().zip(wanted) {
            let most = if let Passing::Slice { max_length, .. } = parameter.passing {
                max_length
            } else {
                1
            };
            *slot = (parameter.ty, most);
        }
        Ok(Entry {
            serial: self.0.serial,
            id,
            parameters,
            result: entry.signature.result,
            types: PhantomData,
        })
    }
}

impl<A: Arguments, R: Data> Entry<A, R> {
    /// What the program wrote through a `&mut` is there afterwards, also after a fault.
    #[inline(always)]
    pub fn call(self, instance: &mut Instance, arguments: A) -> Result<R, CallError> {
        self.step(instance, arguments).map(|step| step.output)
    }

    /// As [`Self::call`], and says whether a `yield main` is done.
    #[inline(always)]
    pub fn step(self, instance: &mut Instance, mut arguments: A) -> Result<Step<R>, CallError> {
        instance.owns(self.serial)?;
        let module = &*instance.module.0;
        let (own, rest) = instance.storage.words().split_at_mut(module.instance_words);
        let (interface, text_room) = (&module.interface, module.text_offset);
        let natives = &mut Linked { natives: &mut instance.natives, module, text_room };
        let status = match &module.code {
            Code::Vm(bytecode) => {
                self.on_vm((module, bytecode), own, rest, &mut arguments, natives)
            }
            #[cfg(feature = "llvm")]
            #[allow(unsafe_code)]
            Code::Native(loaded) => {
                let (scratch, registers) =
                    (bytemuck::cast_slice_mut(rest), crate::engine::native::Registers::new(own));
                let registers = self.collect(module, &mut arguments, registers, scratch, None);
                natives.text_room += scratch.as_ptr().addr() as u64;
                // SAFETY: the handle is this module's, so the types match the entry's, and the
                // instance is one that the module made. Each pointer is to `scratch` or to an
                // argument, and all of those are borrowed until the call ends.
                Ok(unsafe { loaded.call(self.id, &registers, natives) })
            }
        };
        if natives.natives.panic.is_some() {
            resume_panic(natives);
        }
        let (status, scratch) = (status?, bytemuck::cast_slice(rest));
        let staged = scratch.get(self.result_bytes(module)..).unwrap_or_default();
        arguments.take_back(|index| self.slot(module, index), staged).ok_or(CallError::Answer)?;
        if let Some(site) = status.site() {
            return Err(fault(module, site));
        }
        let memory = OwnMemory { code: &module.code, instance: bytemuck::cast_slice(own) };
        let id = self.result.unwrap_or(TypeId::from_u32(0));
        let ty = Described::new(interface, id).with_texts(&memory);
        Ok(Step {
            output: R::read(ty, scratch).ok_or(CallError::Answer)?,
            done: status == Status::DONE,
        })
    }

    #[inline(always)]
    fn slot<'m>(&self, module: &'m Contents, index: usize) -> Slot<'m> {
        let (id, max_length) = self.parameters[index];
        let text_room = module.text_rooms.get(id).copied().unwrap_or(0);
        Slot {
            ty: Described::new(&module.interface, id),
            max_length: max_length as usize,
            text_room,
        }
    }

    #[inline(always)]
    fn result_bytes(&self, module: &Contents) -> usize {
        let described = || self.result.map_or(0, |id| module.interface.types[id].bytes);
        staged_bytes(R::SCALAR.map_or_else(described, Scalar::bytes) as usize)
    }

    /// The program reaches `scratch` by `address`, or else where it lies.
    #[inline(always)]
    fn collect<'a, C: Collector<'a>>(
        &self,
        module: &Contents,
        arguments: &'a mut A,
        collector: C,
        scratch: &mut [u8],
        address: Option<u64>,
    ) -> C {
        let mut frame = Staging { collector, address: 0, scratch, used: self.result_bytes(module) };
        frame.address =
            address.unwrap_or_else(|| frame.scratch.as_mut_ptr().expose_provenance() as u64);
        arguments.pass(|index| self.slot(module, index), &mut frame);
        if R::SCALAR.is_some() || self.result.is_some() {
            frame.push(Scalar::Ptr, frame.address);
        }
        frame.collector
    }

    #[inline(always)]
    fn on_vm(
        &self,
        (module, bytecode): (&Contents, &Bytecode),
        own: &mut [u64],
        rest: &mut [u64],
        arguments: &mut A,
        natives: &mut Linked,
    ) -> Result<Status, Trap> {
        let (scratch, slots) = rest.split_at_mut(module.scratch_words);
        let (scratch, address) = (bytemuck::cast_slice_mut(scratch), Region::Buffer(0).pointer(0));
        let mut list = self.collect(module, arguments, VmArguments::new(), scratch, Some(address));
        natives.text_room += address;
        list.buffers[0] = Buffer::Writable(scratch);
        let mut vm = Vm::new(bytecode.module(), bytemuck::cast_slice_mut(own), slots)?;
        vm.call(
            self.id.as_u32(),
            &list.words[..list.word_count],
            &mut list.buffers[..list.buffer_count],
            natives,
        )
    }
}

/// What the program itself holds, after a call.
struct OwnMemory<'a> {
    code: &'a Code,
    instance: &'a [u8],
}

impl Texts for OwnMemory<'_> {
    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        match self.code {
            Code::Vm(bytecode) => bytecode.module().own_bytes(self.instance, pointer, length),
            #[cfg(feature = "llvm")]
            Code::Native(loaded) => loaded.own_bytes(self.instance, pointer, length),
        }
    }
}

#[cold]
fn resume_panic(linked: &mut Linked) {
    if let Some(panic) = linked.natives.panic.take() {
        std::panic::resume_unwind(panic);
    }
}

#[cold]
fn fault(module: &Contents, site: u32) -> CallError {
    let site = module.interface.sites.get(SiteId::from_u32(site));
    let fault = site.and_then(|site| {
        let file = module.files.get(site.location.file as usize)?.clone();
        Some(Fault { kind: site.kind, file, location: site.location })
    });
    fault.map_or(CallError::Answer, CallError::Fault)
}
