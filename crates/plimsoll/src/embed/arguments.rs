//! How each form of Rust argument crosses the boundary: into an entry, and out to a native.
//!
//! An entry borrows plain values where they lie, and takes anything else through the instance's
//! scratch memory. A native borrows them too if it only reads them. It is given anything else as a
//! copy, in a holder whose room is reserved when it is linked.

use std::collections::TryReserveError;
use std::slice;

use plimsoll_ir::{Carrier, Memory, Passing, Scalar, TypeKind};
use plimsoll_runtime::vm::Buffer;

use super::text::{Texts, Words, write_with_texts};
use super::{Data, Described, plain};

/// A type that an entry or a native may take: a [`Data`] type, a reference to one, a slice of
/// them, or `&str`. Deriving `Data` implements it.
pub trait Argument: Sized {
    type Way: Way<Self>;
}

/// The way of every [`Data`] type.
pub struct ByValue;
pub struct Borrowed;

/// The C arguments of one call, as an engine collects them.
pub trait Frame<'a> {
    fn push(&mut self, scalar: Scalar, bits: u64);
    /// Pushes a pointer to the host's own memory.
    fn lend(&mut self, buffer: Buffer<'a>);
    /// Gives the next scratch memory, with the program's pointer to it.
    fn stage(&mut self, bytes: usize) -> (u64, &mut [u8]);
}

/// The scratch memory that `bytes` take.
#[inline]
pub(super) fn staged_bytes(bytes: usize) -> usize {
    bytes.saturating_add(size_of::<u64>() - 1) & !(size_of::<u64>() - 1)
}

/// Whether borrowed values of this type always stay in the host's memory, and so need no scratch.
pub(super) fn is_lent(mut ty: Described) -> bool {
    while let TypeKind::Array { element, .. } = *ty.kind() {
        ty = ty.part(element);
    }
    cfg!(target_endian = "little")
        && matches!(ty.kind(), TypeKind::Scalar(scalar) if *scalar != Scalar::Bool)
}

fn can_borrow<T: Data>(ty: Described) -> bool {
    T::fits(ty) && (T::IS_PLAIN || !is_lent(ty))
}

/// One parameter of an entry.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub(super) ty: Described<'a>,
    /// For a slice. The entry faults on a longer one before it reads anything.
    pub(super) max_length: usize,
    /// For a value, the bytes that are staged behind it for its texts.
    pub(super) text_room: usize,
}

/// What a native was passed, from the parameter at hand onwards.
pub struct Passed<'a> {
    pub(super) bits: &'a [u64],
    pub(super) memory: &'a dyn Memory,
}

impl Passed<'_> {
    #[inline]
    pub(super) fn next(&mut self) -> Option<u64> {
        self.bits.split_off_first().copied()
    }

    #[inline]
    fn pointer_and_length(&mut self) -> Option<(u64, usize)> {
        Some((self.next()?, self.next()?.try_into().ok()?))
    }
}

impl Texts for Passed<'_> {
    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        self.memory.bytes(pointer, length)
    }
}

/// Writes values to the program's memory.
#[inline]
pub(super) fn store<T: Data>(
    values: &[T],
    ty: Described,
    pointer: u64,
    memory: &mut dyn Memory,
) -> Option<()> {
    memory.bytes_mut(pointer, ty.bytes() * values.len()).map(|bytes| ty.write_all(values, bytes))
}

/// A native's copy of what it borrows, and where that came from.
pub struct Holder<T> {
    values: Vec<T>,
    pointer: u64,
}

/// Where a native's borrowed values are, and how many.
type Extent = (u64, usize);

fn borrowed_bytes<'a>(ty: Described, passed: &Passed<'a>, extent: Extent) -> Option<&'a [u8]> {
    passed.memory.bytes(extent.0, extent.1.checked_mul(ty.bytes())?)
}

impl<T: Data> Holder<T> {
    fn copy(&mut self, ty: Described, passed: &Passed, extent: Extent) -> Option<&mut [T]> {
        let (bytes, (pointer, length)) = (borrowed_bytes(ty, passed, extent)?, extent);
        (length <= self.values.capacity()).then_some(())?;
        self.pointer = pointer;
        self.values.clear();
        if plain::extend(&mut self.values, bytes, length).is_none() {
            for index in 0..length {
                self.values.push(ty.read_nth(index, bytes)?);
            }
        }
        Some(&mut self.values)
    }

    /// Nothing writes the program's memory while a native runs, as what it may write is a copy.
    fn view<'a>(&'a mut self, ty: Described, passed: &Passed<'a>, at: Extent) -> Option<&'a [T]> {
        let in_place = plain::view(borrowed_bytes(ty, passed, at)?, at.1);
        in_place.or_else(|| self.copy(ty, passed, at).map(|values| &*values))
    }
}

pub trait Way<A> {
    /// What a native's argument is copied into.
    type Element: Send + 'static;
    /// `A`, as a native is given it.
    type Item<'a>;

    fn fits(ty: Described, passing: Passing) -> bool;

    fn pass<'a>(argument: &'a mut A, slot: Slot, frame: &mut impl Frame<'a>);

    /// Steps over what `pass` staged, and copies back what the entry may have written.
    fn take_back(argument: &mut A, slot: Slot, scratch: &mut &[u8]) -> Option<()>;

    fn receive<'a>(
        holder: &'a mut Holder<Self::Element>,
        ty: Described,
        passed: &mut Passed<'a>,
    ) -> Option<Self::Item<'a>>;

    fn give_back(_: &Holder<Self::Element>, _: Described, _: &mut dyn Memory) -> Option<()> {
        Some(())
    }

    /// Makes room for a native's argument. No slice has more than `most_bytes`.
    fn reserve(
        holder: &mut Holder<Self::Element>,
        ty: Described,
        passing: Passing,
        most_bytes: usize,
    ) -> Result<(), TryReserveError> {
        holder.values.clear();
        holder.values.try_reserve_exact(match passing {
            Passing::Value => 0,
            Passing::Reference { .. } => 1,
            Passing::Slice { .. } => most_bytes / ty.bytes().max(1),
        })
    }
}

impl<T> Default for Holder<T> {
    fn default() -> Self {
        Self { values: Vec::new(), pointer: 0 }
    }
}

fn stage<'a, T: Data>(values: &[T], ty: Described, frame: &mut impl Frame<'a>) {
    let (pointer, bytes) = frame.stage(ty.bytes() * values.len());
    ty.write_all(values, bytes);
    frame.push(Scalar::Ptr, pointer);
}

fn unstage<'a>(bytes: usize, scratch: &mut &'a [u8]) -> Option<&'a [u8]> {
    scratch.split_off(..staged_bytes(bytes))
}

impl<T: Data> Way<T> for ByValue {
    type Element = ();
    type Item<'a> = T;

    fn fits(ty: Described, passing: Passing) -> bool {
        passing == Passing::Value && T::fits(ty)
    }

    #[inline]
    fn pass<'a>(argument: &'a mut T, Slot { ty, text_room, .. }: Slot, frame: &mut impl Frame<'a>) {
        match ty.carrier::<T>() {
            Carrier::Nothing => {}
            Carrier::Scalar(scalar) => {
                let mut bytes = [0; 8];
                argument.write(ty, &mut bytes);
                frame.push(scalar, scalar.read(&bytes));
            }
            carrier => {
                let (pointer, bytes) = frame.stage(ty.bytes() + text_room);
                write_with_texts(argument, ty, pointer, bytes);
                if carrier == Carrier::Pointer {
                    return frame.push(Scalar::Ptr, pointer);
                }
                let [pointer, length] = [0, 8].map(|at| Scalar::U64.read(&bytes[at..]));
                frame.push(Scalar::Ptr, pointer);
                frame.push(Scalar::U64, length);
            }
        }
    }

    #[inline]
    fn take_back(_: &mut T, Slot { ty, text_room, .. }: Slot, scratch: &mut &[u8]) -> Option<()> {
        if matches!(ty.carrier::<T>(), Carrier::Pointer | Carrier::PointerAndLength) {
            unstage(ty.bytes() + text_room, scratch)?;
        }
        Some(())
    }

    #[inline]
    fn receive<'a>(
        _: &'a mut Holder<()>,
        ty: Described,
        passed: &mut Passed<'a>,
    ) -> Option<Self::Item<'a>> {
        match ty.carrier::<T>() {
            Carrier::Nothing => T::read(ty, &[]),
            Carrier::Scalar(_) => T::read(ty, &passed.next()?.to_le_bytes()),
            Carrier::Pointer => {
                let bytes = passed.memory.bytes(passed.next()?, ty.bytes())?;
                T::read(ty.with_texts(passed), bytes)
            }
            Carrier::PointerAndLength => {
                let words: Words = [passed.next()?, passed.next()?].map(u64::to_le_bytes);
                T::read(ty.with_texts(passed), words.as_flattened())
            }
        }
    }
}

/// The values behind a reference or a slice, as an entry's argument. Where the type is not plain,
/// the first `max_length` are staged.
fn pass_shared<'a, T: Data>(values: &'a [T], slot: Slot, frame: &mut impl Frame<'a>) {
    match plain::as_bytes(values) {
        Some(bytes) => frame.lend(Buffer::ReadOnly(bytes)),
        None => stage(&values[..values.len().min(slot.max_length)], slot.ty, frame),
    }
}

fn pass_mutable<'a, T: Data>(values: &'a mut [T], slot: Slot, frame: &mut impl Frame<'a>) {
    match T::IS_PLAIN {
        true => frame.lend(Buffer::Writable(plain::as_bytes_mut(values).unwrap_or_default())),
        false => pass_shared(values, slot, frame),
    }
}

fn take_back_shared<T: Data>(values: &[T], slot: Slot, scratch: &mut &[u8]) -> Option<()> {
    if !T::IS_PLAIN {
        unstage(values.len().min(slot.max_length) * slot.ty.bytes(), scratch)?;
    }
    Some(())
}

fn take_back_mutable<T: Data>(values: &mut [T], slot: Slot, scratch: &mut &[u8]) -> Option<()> {
    if !T::IS_PLAIN {
        let bytes = unstage(values.len().min(slot.max_length) * slot.ty.bytes(), scratch)?;
        for (index, value) in values.iter_mut().take(slot.max_length).enumerate() {
            *value = slot.ty.read_nth(index, bytes)?;
        }
    }
    Some(())
}

/// Implements the way of `&T` and `&[T]`, or of `&mut T` and `&mut [T]`.
macro_rules! borrowed {
    ([$($mut:tt)?] $mutable:literal $one:ident $pass:ident $take_back:ident $receive:ident) => {
        impl<T: Data> Argument for &$($mut)? T {
            type Way = Borrowed;
        }

        impl<T: Data> Argument for &$($mut)? [T] {
            type Way = Borrowed;
        }

        impl<T: Data> Way<&$($mut)? T> for Borrowed {
            type Element = T;
            type Item<'a> = &'a $($mut)? T;

            fn fits(ty: Described, passing: Passing) -> bool {
                passing == Passing::Reference { mutable: $mutable } && can_borrow::<T>(ty)
            }

            fn pass<'a>(argument: &'a mut &$($mut)? T, slot: Slot, frame: &mut impl Frame<'a>) {
                $pass(slice::$one(*argument), slot, frame);
            }

            fn take_back(argument: &mut &$($mut)? T, slot: Slot, scratch: &mut &[u8]) -> Option<()> {
                $take_back(slice::$one(*argument), slot, scratch)
            }

            fn receive<'a>(holder: &'a mut Holder<T>, ty: Described, passed: &mut Passed<'a>) -> Option<Self::Item<'a>> {
                let pointer = passed.next()?;
                holder.$receive(ty, passed, (pointer, 1)).map(|values| &$($mut)? values[0])
            }

            fn give_back(holder: &Holder<T>, ty: Described, memory: &mut dyn Memory) -> Option<()> {
                if $mutable { store(&holder.values, ty, holder.pointer, memory) } else { Some(()) }
            }
        }

        impl<T: Data> Way<&$($mut)? [T]> for Borrowed {
            type Element = T;
            type Item<'a> = &'a $($mut)? [T];

            fn fits(ty: Described, passing: Passing) -> bool {
                matches!(passing, Passing::Slice { mutable: $mutable, .. }) && can_borrow::<T>(ty)
            }

            fn pass<'a>(argument: &'a mut &$($mut)? [T], slot: Slot, frame: &mut impl Frame<'a>) {
                let length = argument.len() as u64;
                $pass(*argument, slot, frame);
                frame.push(Scalar::U64, length);
            }

            fn take_back(argument: &mut &$($mut)? [T], slot: Slot, scratch: &mut &[u8]) -> Option<()> {
                $take_back(*argument, slot, scratch)
            }

            fn receive<'a>(holder: &'a mut Holder<T>, ty: Described, passed: &mut Passed<'a>) -> Option<Self::Item<'a>> {
                let extent = passed.pointer_and_length()?;
                holder.$receive(ty, passed, extent)
            }

            fn give_back(holder: &Holder<T>, ty: Described, memory: &mut dyn Memory) -> Option<()> {
                <Self as Way<&$($mut)? T>>::give_back(holder, ty, memory)
            }
        }
    };
}

borrowed!([] false from_ref pass_shared take_back_shared view);
borrowed!([mut] true from_mut pass_mutable take_back_mutable copy);

impl Argument for &str {
    type Way = Borrowed;
}

impl Way<&str> for Borrowed {
    type Element = ();
    type Item<'a> = &'a str;

    fn fits(ty: Described, passing: Passing) -> bool {
        passing == Passing::Value && *ty.kind() == TypeKind::Text
    }

    fn pass<'a>(argument: &'a mut &str, _: Slot, frame: &mut impl Frame<'a>) {
        frame.lend(Buffer::ReadOnly(argument.as_bytes()));
        frame.push(Scalar::U64, argument.len() as u64);
    }

    fn take_back(_: &mut &str, _: Slot, _: &mut &[u8]) -> Option<()> {
        Some(())
    }

    fn receive<'a>(
        _: &'a mut Holder<()>,
        _: Described,
        passed: &mut Passed<'a>,
    ) -> Option<Self::Item<'a>> {
        let (pointer, length) = passed.pointer_and_length()?;
        str::from_utf8(if length == 0 { &[] } else { passed.memory.bytes(pointer, length)? }).ok()
    }
}

/// The most parameters of an entry that has a typed form.
pub(super) const MOST_PARAMETERS: usize = 8;

pub trait Sealed {}

/// The arguments of an entry, as a tuple: `()`, `(a,)`, `(a, b)` and so on.
///
/// Native code trusts what is passed, so no other type can be one:
///
/// ```compile_fail
/// struct Forged;
/// impl plimsoll::embed::Arguments for Forged {
///     const COUNT: usize = 1;
///     fn fit<'d>(_: impl Sized) -> bool where 'd: 'd { true }
///     fn pass<'a, 'd>(&'a mut self, _: impl Sized, _: &mut impl Sized) where 'a: 'a, 'd: 'd {}
///     fn take_back<'d>(&mut self, _: impl Sized, _: &[u8]) -> Option<()> where 'd: 'd { None }
/// }
/// ```
pub trait Arguments: Sealed {
    const COUNT: usize;

    fn fit<'d>(parameter: impl Fn(usize) -> (Described<'d>, Passing)) -> bool;
    fn pass<'a, 'd>(&'a mut self, slot: impl Fn(usize) -> Slot<'d>, frame: &mut impl Frame<'a>);
    fn take_back<'d>(&mut self, slot: impl Fn(usize) -> Slot<'d>, scratch: &[u8]) -> Option<()>;
}

macro_rules! arguments {
    ($($name:ident $index:tt)*) => {
        impl<$($name),*> Sealed for ($($name,)*) {}

        #[allow(unused_variables, unused_mut, reason = "the empty tuple uses nothing")]
        impl<$($name: Argument),*> Arguments for ($($name,)*) {
            const COUNT: usize = <[usize]>::len(&[$($index),*]);

            fn fit<'d>(parameter: impl Fn(usize) -> (Described<'d>, Passing)) -> bool {
                true $(&& $name::Way::fits(parameter($index).0, parameter($index).1))*
            }

            #[inline(always)]
            fn pass<'a, 'd>(&'a mut self, slot: impl Fn(usize) -> Slot<'d>, frame: &mut impl Frame<'a>) {
                $($name::Way::pass(&mut self.$index, slot($index), frame);)*
            }

            #[inline(always)]
            fn take_back<'d>(&mut self, slot: impl Fn(usize) -> Slot<'d>, mut scratch: &[u8]) -> Option<()> {
                $($name::Way::take_back(&mut self.$index, slot($index), &mut scratch)?;)*
                Some(())
            }
        }
    };
}

arguments!();
for_each_arity!(arguments);
