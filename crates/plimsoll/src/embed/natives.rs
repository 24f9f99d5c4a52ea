//! Closures as a program's natives.

use std::any::Any;
use std::marker::PhantomData;
use std::num::NonZeroI32;
use std::panic::{AssertUnwindSafe, catch_unwind};

use plimsoll_ir::{self as ir, Interface, Memory, NativeId, Signature};

use super::arguments::{Holder, Passed, Way};
use super::{Argument, Data, Described, LinkError, Module, result_fits, returns_text};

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
    fn reserve(&mut self, interface: &Interface, signature: &Signature, most_bytes: usize);
    fn call(&mut self, interface: &Interface, signature: &Signature, passed: Passed)
    -> Option<i32>;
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

        #[allow(unused_variables, reason = "a native without parameters uses nothing")]
        impl<F, R, $($name),*> Erased for Closure<F, ($(HolderOf<$name>,)*), (R, $($name,)*)>
        where
            F: for<'i> FnMut($(Item<'i, $name>),*) -> R + Send,
            R: Answer,
            $($name: Argument,)*
        {
            fn fits(&self, interface: &Interface, signature: &Signature) -> bool {
                let (parameters, ty) = (&signature.parameters, |id| Described::new(interface, id));
                parameters.len() == <[usize]>::len(&[$($index),*])
                    && result_fits::<R::Value>(interface, signature, returns_text(interface, signature))
                    $(&& $name::Way::fits(ty(parameters[$index].ty), parameters[$index].passing))*
            }

            fn reserve(&mut self, interface: &Interface, signature: &Signature, most_bytes: usize) {
                $(
                    let parameter = &signature.parameters[$index];
                    let ty = Described::new(interface, parameter.ty);
                    $name::Way::reserve(&mut self.holders.$index, ty, parameter.passing, most_bytes);
                )*
            }

            fn call(&mut self, interface: &Interface, signature: &Signature, mut passed: Passed) -> Option<i32> {
                let ty = |index: usize| Described::new(interface, signature.parameters[index].ty);
                let answer = (self.function)($($name::Way::receive(&mut self.holders.$index, ty($index), &mut passed)?),*);
                $($name::Way::give_back(&self.holders.$index, ty($index), &mut passed)?;)*
                match (answer.into_result(), signature.result) {
                    (Err(code), _) => Some(code.get()),
                    (Ok(_), None) => Some(0),
                    (Ok(value), Some(id)) => {
                        let pointer = passed.next()?;
                        match value.as_text() {
                            Some(text) => passed.write_text(pointer, text),
                            None => passed.write(Described::new(interface, id), pointer, &[value]),
                        }
                        .map(|()| 0)
                    }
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
        let find = |native: &ir::Native| {
            let named =
                || self.registered.iter().enumerate().filter(|(_, it)| it.name == native.name);
            let fitting = named().find(|(_, it)| it.closure.fits(interface, &native.signature));
            fitting.map(|(position, _)| position).ok_or_else(|| match named().next() {
                None => {
                    LinkError::Missing { what: "native of the host", name: native.name.clone() }
                }
                Some(_) => LinkError::mismatch(&native.name, interface, &native.signature),
            })
        };
        self.links = interface.natives.values().map(find).collect::<Result<_, _>>()?;
        for (&position, native) in self.links.iter().zip(interface.natives.values()) {
            self.registered[position].closure.reserve(
                interface,
                &native.signature,
                module.0.most_object_bytes,
            );
        }
        Ok(())
    }

    pub(super) fn cost(&self, native: NativeId) -> u64 {
        self.registered[self.links[native.as_u32() as usize]].cost
    }
}

/// Natives with the interface that they are linked to.
pub(super) struct Linked<'a, 'n> {
    pub natives: &'a mut Natives<'n>,
    pub interface: &'a Interface,
    /// The pointer by which the program reaches the room for a native's text.
    pub text_room: u64,
}

impl ir::Natives for Linked<'_, '_> {
    fn call(&mut self, native: u32, bits: &[u64], memory: &mut dyn Memory) -> i32 {
        let Natives { registered, links, panic } = self.natives;
        if panic.is_some() {
            return FAILED;
        }
        let signature = &self.interface.natives[NativeId::from_u32(native)].signature;
        let closure = &mut registered[links[native as usize]].closure;
        let call = || {
            closure.call(
                self.interface,
                signature,
                Passed { bits, memory, text_room: self.text_room },
            )
        };
        catch_unwind(AssertUnwindSafe(call))
            .map_err(|payload| *panic = Some(payload))
            .ok()
            .flatten()
            .unwrap_or(FAILED)
    }
}
