//! Closures as a program's natives.

use std::any::Any;
use std::collections::{HashMap, TryReserveError};
use std::marker::PhantomData;
use std::num::NonZeroI32;
use std::panic::{AssertUnwindSafe, catch_unwind};

use plimsoll_ir::{self as ir, Interface, Memory, NativeId, Signature, TypeId};
use smallvec::SmallVec;

use super::arguments::{Holder, Passed, Way, store};
use super::text::write_with_texts;
use super::{Argument, Contents, Data, Described, LinkError, Module, result_fits};

/// What a native gives where its arguments cannot be read, or it panics.
const FAILED: i32 = -1;

/// What a native's closure returns: a value, or a `Result` whose error is the native's code.
pub trait Answer {
    type Value: Data;

    fn into_result(self) -> Result<Self::Value, NonZeroI32>;
}

impl<T: Data> Answer for T {
    type Value = T;

    fn into_result(self) -> Result<T, NonZeroI32> {
        Ok(self)
    }
}

impl<T: Data> Answer for Result<T, NonZeroI32> {
    type Value = T;

    fn into_result(self) -> Self {
        self
    }
}

pub trait Erased: Send {
    fn fits(&self, interface: &Interface, signature: &Signature) -> bool;
    fn reserve(&mut self, module: &Module, signature: &Signature) -> Result<(), TryReserveError>;
    fn call(&mut self, call: &mut Call) -> Option<i32>;
}

/// One call of a native.
pub struct Call<'a> {
    module: &'a Contents,
    signature: &'a Signature,
    bits: &'a [u64],
    memory: &'a mut dyn Memory,
    /// The pointer by which the program reaches the room for a result that holds text.
    text_room: u64,
}

impl Call<'_> {
    #[inline]
    fn give<T: Data>(&mut self, value: T, id: TypeId) -> Option<()> {
        let (ty, pointer) = (Described::new(&self.module.interface, id), *self.bits.last()?);
        if T::IS_PLAIN || self.module.text_rooms[id] == 0 {
            return store(&[value], ty, pointer, self.memory);
        }
        let room =
            self.memory.bytes_mut(self.text_room, ty.bytes() + self.module.text_rooms[id])?;
        write_with_texts(&value, ty, self.text_room, room);
        // A value that holds text is whole words.
        (0..ty.bytes() as u64).step_by(size_of::<u64>()).try_for_each(|offset| {
            let word: [u8; 8] = *self.memory.bytes(self.text_room + offset, 8)?.first_chunk()?;
            self.memory
                .bytes_mut(pointer.wrapping_add(offset), 8)
                .map(|to| to.copy_from_slice(&word))
        })
    }
}

/// A closure whose parameters are [`Argument`]s and whose result is an [`Answer`].
pub trait NativeFunction<'a, Types> {
    fn erase(self) -> Box<dyn Erased + 'a>;
}

struct Closure<F, Holders, Types> {
    function: F,
    holders: Holders,
    types: PhantomData<fn(Types)>,
}

type Item<'a, A> = <<A as Argument>::Way as Way<A>>::Item<'a>;
type HolderOf<A> = Holder<<<A as Argument>::Way as Way<A>>::Element>;

macro_rules! native_function {
    ($($name:ident $index:tt)*) => {
        // The first bound lets the types be inferred, and the second frees them of lifetimes.
        impl<'a, F, R, $($name),*> NativeFunction<'a, (R, $($name,)*)> for F
        where
            F: FnMut($($name),*) -> R + for<'i> FnMut($(Item<'i, $name>),*) -> R + Send + 'a,
            R: Answer + 'a,
            $($name: Argument + 'a,)*
        {
            fn erase(self) -> Box<dyn Erased + 'a> {
                let holders = ($(HolderOf::<$name>::default(),)*);
                Box::new(Closure { function: self, holders, types: PhantomData::<fn((R, $($name,)*))> })
            }
        }

        #[allow(unused_variables, unused_mut, reason = "a native without parameters uses nothing")]
        impl<F, R, $($name),*> Erased for Closure<F, ($(HolderOf<$name>,)*), (R, $($name,)*)>
        where
            F: for<'i> FnMut($(Item<'i, $name>),*) -> R + Send,
            R: Answer,
            $($name: Argument,)*
        {
            fn fits(&self, interface: &Interface, signature: &Signature) -> bool {
                let (parameters, ty) = (&signature.parameters, |id| Described::new(interface, id));
                parameters.len() == <[usize]>::len(&[$($index),*])
                    && result_fits::<R::Value>(interface, signature)
                    $(&& $name::Way::fits(ty(parameters[$index].ty), parameters[$index].passing))*
            }

            fn reserve(&mut self, module: &Module, signature: &Signature) -> Result<(), TryReserveError> {
                $(
                    let parameter = &signature.parameters[$index];
                    let ty = Described::new(module.interface(), parameter.ty);
                    $name::Way::reserve(&mut self.holders.$index, ty, parameter.passing, module.0.most_object_bytes)?;
                )*
                Ok(())
            }

            fn call(&mut self, call: &mut Call) -> Option<i32> {
                let (interface, signature) = (&call.module.interface, call.signature);
                let ty = |index: usize| Described::new(interface, signature.parameters[index].ty);
                let mut passed = Passed { bits: call.bits, memory: call.memory };
                let answer = (self.function)($($name::Way::receive(&mut self.holders.$index, ty($index), &mut passed)?),*);
                $($name::Way::give_back(&self.holders.$index, ty($index), call.memory)?;)*
                match (answer.into_result(), signature.result) {
                    (Err(code), _) => Some(code.get()),
                    (Ok(_), None) => Some(0),
                    (Ok(value), Some(id)) => call.give(value, id).map(|()| 0),
                }
            }
        }
    };
}

native_function!();
for_each_arity!(native_function);

struct Registered<'a> {
    name: String,
    cost: u64,
    closure: Box<dyn Erased + 'a>,
}

/// The host's functions, by the names that programs call them.
#[derive(Default)]
pub struct Natives<'a> {
    registered: Vec<Registered<'a>>,
    /// For each of the module's natives, its place in `registered`.
    links: Vec<usize>,
    /// A panic waits here until the entry has returned.
    pub(super) panic: Option<Box<dyn Any + Send>>,
}

impl<'a> Natives<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a native such as `host::play`. `cost` is the most that one call takes, in the unit of
    /// [`super::Instance::worst_case`]. A name may be added again with other types.
    pub fn with<Types>(
        mut self,
        name: &str,
        cost: u64,
        function: impl NativeFunction<'a, Types>,
    ) -> Self {
        self.registered.push(Registered { name: name.into(), cost, closure: function.erase() });
        self
    }

    /// Finds a closure for each of a module's natives. On an error, the earlier links stay.
    pub(super) fn link(&mut self, module: &Module) -> Result<(), LinkError> {
        let interface = module.interface();
        let mut by_name =
            HashMap::<&str, SmallVec<[usize; 2]>>::with_capacity(self.registered.len());
        for (position, it) in self.registered.iter().enumerate() {
            by_name.entry(&it.name).or_default().push(position);
        }
        let find = |ir::Native { name, signature, .. }: &ir::Native| {
            let missing = || LinkError::Missing { what: "native of the host", name: name.clone() };
            let mut named = by_name.get(name.as_str()).ok_or_else(missing)?.iter().copied();
            let fitting = named.find(|&it| self.registered[it].closure.fits(interface, signature));
            fitting.ok_or_else(|| LinkError::mismatch(name, interface, signature))
        };
        let links: Vec<_> = interface.natives.values().map(find).collect::<Result<_, _>>()?;
        drop(by_name);
        for (&position, native) in links.iter().zip(interface.natives.values()) {
            let reserved = self.registered[position].closure.reserve(module, &native.signature);
            reserved.map_err(|_| LinkError::OutOfMemory)?;
        }
        self.links = links;
        Ok(())
    }

    pub(super) fn cost(&self, native: NativeId) -> u64 {
        self.registered[self.links[native.as_u32() as usize]].cost
    }
}

/// Natives with the module that they are linked to.
pub(super) struct Linked<'a, 'n> {
    pub natives: &'a mut Natives<'n>,
    pub module: &'a Contents,
    /// As in [`Call`].
    pub text_room: u64,
}

impl ir::Natives for Linked<'_, '_> {
    fn call(&mut self, native: u32, bits: &[u64], memory: &mut dyn Memory) -> i32 {
        let Self { natives: Natives { registered, links, panic }, module, text_room } = self;
        // In a swap `init` runs with no natives, and only forged bytecode calls one there.
        let Some(&position) = links.get(native as usize).filter(|_| panic.is_none()) else {
            return FAILED;
        };
        let signature = &module.interface.natives[NativeId::from_u32(native)].signature;
        let call = &mut Call { module, signature, bits, memory, text_room: *text_room };
        catch_unwind(AssertUnwindSafe(|| registered[position].closure.call(call)))
            .map_err(|payload| *panic = Some(payload))
            .ok()
            .flatten()
            .unwrap_or(FAILED)
    }
}
