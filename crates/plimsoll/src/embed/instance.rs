//! An instance, its memory and its shared data.

use std::marker::PhantomData;
use std::ops::Range;

use plimsoll_ir::{FieldId, NativeId, Visibility};
use plimsoll_runtime::bytecode::Kind;

use super::{CallError, Code, Data, Described, Entry, LinkError, Module, Natives, plain};
use crate::value::type_name;

pub(super) enum Storage<'a> {
    Owned(Vec<u64>),
    Borrowed(&'a mut [u64]),
}

impl Storage<'_> {
    /// A file may ask for any amount, so a failure is no reason to end the process.
    pub(super) fn for_module(module: &Module) -> Result<Self, LinkError> {
        let words = bytemuck::try_zeroed_vec(module.memory_words());
        words.map(Self::Owned).map_err(|()| LinkError::OutOfMemory)
    }

    #[inline]
    pub(super) fn words(&mut self) -> &mut [u64] {
        match self {
            Self::Owned(words) => words,
            Self::Borrowed(words) => words,
        }
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(match self {
            Self::Owned(words) => words,
            Self::Borrowed(words) => words,
        })
    }
}

/// One running copy of a module. Its memory has the module's size, and holds a state that the
/// module's own code could have made, but for the fields that the code checks as it reads them.
pub struct Instance<'a> {
    pub(super) module: Module,
    pub(super) storage: Storage<'a>,
    pub(super) natives: Natives<'a>,
    /// Only the compiler's own code has written the data, also before any swap.
    pub(super) is_authentic: bool,
}

/// A field of a `shared` block.
pub struct Shared<T> {
    serial: u64,
    field: FieldId,
    ty: PhantomData<fn(T) -> T>,
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}

impl Module {
    pub fn instantiate<'a>(&self, natives: Natives<'a>) -> Result<Instance<'a>, LinkError> {
        self.start(Storage::for_module(self)?, natives)
    }

    /// `memory` has at least [`Self::memory_words`]. Any more is room for a module swapped in later.
    pub fn instantiate_in<'a>(
        &self,
        memory: &'a mut [u64],
        natives: Natives<'a>,
    ) -> Result<Instance<'a>, LinkError> {
        self.fits_in(memory.len())?;
        self.start(Storage::Borrowed(memory), natives)
    }

    pub(super) fn fits_in(&self, given: usize) -> Result<(), LinkError> {
        let needed = self.memory_words();
        if given < needed { Err(LinkError::TooLittleMemory { needed, given }) } else { Ok(()) }
    }

    fn start<'a>(
        &self,
        storage: Storage<'a>,
        mut natives: Natives<'a>,
    ) -> Result<Instance<'a>, LinkError> {
        natives.link(self)?;
        self.initialise(storage, natives)
    }

    /// Gives the state its first value, which calls no native.
    pub(super) fn initialise<'a>(
        &self,
        storage: Storage<'a>,
        natives: Natives<'a>,
    ) -> Result<Instance<'a>, LinkError> {
        let is_authentic = self.0.is_authentic();
        let mut instance = Instance { module: self.clone(), storage, natives, is_authentic };
        self.entry_by_id::<(), ()>(self.0.init)?
            .call(&mut instance, ())
            .map_err(LinkError::Start)?;
        Ok(instance)
    }

    /// The shared field `block.field`.
    pub fn shared<T: Data>(&self, name: &str) -> Result<Shared<T>, LinkError> {
        let field = self.typed_field::<T>(name)?;
        if self.interface().fields[field].visibility != Visibility::Shared {
            return Err(LinkError::Missing { what: "shared field", name: name.into() });
        }
        Ok(Shared { serial: self.0.serial, field, ty: PhantomData })
    }

    pub(super) fn field_named(&self, name: &str) -> Result<FieldId, LinkError> {
        let found = self.0.names().fields.get(name).copied();
        found.ok_or_else(|| LinkError::Missing { what: "data field", name: name.into() })
    }

    pub(super) fn typed_field<T: Data>(&self, name: &str) -> Result<FieldId, LinkError> {
        let field = self.field_named(name)?;
        match self.field_type(field) {
            Some(ty) if T::fits(ty) => Ok(field),
            ty => {
                let wanted = ty.map_or("Text".into(), |ty| type_name(ty.interface, ty.id));
                Err(LinkError::Mismatch { name: name.into(), wanted })
            }
        }
    }

    #[inline]
    pub(super) fn field_type(&self, field: FieldId) -> Option<Described<'_>> {
        Some(Described::new(self.interface(), self.interface().fields[field].ty?))
    }

    #[inline]
    fn field_range(&self, field: FieldId) -> Range<usize> {
        let start = self.0.field_offsets[field] as usize;
        start..start + self.interface().fields[field].bytes as usize
    }
}

impl Instance<'_> {
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The most that a call of this entry takes, with its natives at their stated costs: in the
    /// VM's cost units, or in machine instructions. It is `None` where there is no bound.
    pub fn worst_case<A, R>(&self, entry: Entry<A, R>) -> Option<u64> {
        self.owns(entry.serial).ok()?;
        match &self.module.0.code {
            Code::Vm(bytecode) => bytecode.cost_with(entry.id, |instruction| {
                let native =
                    instruction.operand(Kind::Native).map(|it| NativeId::from_u32(it as u32));
                instruction.cost().saturating_add(native.map_or(0, |it| self.natives.cost(it)))
            }),
            #[cfg(feature = "llvm")]
            Code::Native(loaded) => {
                loaded.instructions(entry.id, |native| self.natives.cost(native))
            }
        }
    }

    #[inline]
    pub(super) fn owns(&self, serial: u64) -> Result<(), CallError> {
        if serial == self.module.0.serial { Ok(()) } else { Err(CallError::OtherModule) }
    }

    #[inline]
    fn field(&self, field: FieldId) -> &[u8] {
        &self.storage.bytes()[self.module.field_range(field)]
    }

    /// The field's type fits `T`.
    pub(super) fn read<T: Data>(&self, field: FieldId) -> Option<T> {
        T::read(self.module.field_type(field)?, self.field(field))
    }

    fn write<T: Data>(&mut self, field: FieldId, value: &T) {
        let bytes =
            &mut bytemuck::cast_slice_mut(self.storage.words())[self.module.field_range(field)];
        self.module.field_type(field).into_iter().for_each(|ty| value.write(ty, bytes));
    }
}

impl<T: Data> Shared<T> {
    pub fn get(&self, instance: &Instance) -> Result<T, CallError> {
        instance.owns(self.serial)?;
        instance.read(self.field).ok_or(CallError::Answer)
    }

    pub fn set(&self, instance: &mut Instance, value: &T) -> Result<(), CallError> {
        instance.owns(self.serial).map(|()| instance.write(self.field, value))
    }

    /// The field where it lies, for one that is too large to copy. `T` must be [`Data::IS_PLAIN`].
    pub fn borrow<'i>(&self, instance: &'i Instance) -> Result<&'i T, CallError> {
        const { assert!(T::IS_PLAIN, "only a plain type is borrowed in place; use `get` and `set`") };
        instance.owns(self.serial)?;
        plain::view(instance.field(self.field), 1).map(|one| &one[0]).ok_or(CallError::Answer)
    }

    pub fn borrow_mut<'i>(&self, instance: &'i mut Instance) -> Result<&'i mut T, CallError> {
        self.borrow(instance)?;
        let place = instance.module.field_range(self.field);
        let bytes = &mut bytemuck::cast_slice_mut(instance.storage.words())[place];
        plain::view_mut(bytes, 1).map(|one| &mut one[0]).ok_or(CallError::Answer)
    }
}
