//! How each form of Rust argument crosses the boundary: into an entry, and out to a native.
//!
//! An entry borrows numbers where they lie, and takes anything else through the instance's scratch
//! memory. A native is given copies, in holders whose room is reserved when it is linked.

use std::slice;

use plimsoll_ir::{Carrier, MAX_HOST_TEXT_BYTES, Memory, Passing, Scalar, TypeKind};
use plimsoll_runtime::vm::Buffer;

use super::{Data, Described};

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
    /// Pushes a pointer to the next scratch memory, and gives that memory.
    fn stage(&mut self, bytes: usize) -> &mut [u8];
}

/// The scratch memory that `bytes` take.
#[inline]
pub(super) fn staged_bytes(bytes: usize) -> usize {
    bytes.next_multiple_of(size_of::<u64>())
}

/// Whether the elements of a slice stay in the host's memory.
pub(super) fn is_lent(element: Described) -> bool {
    matches!(element.kind(), TypeKind::Scalar(scalar) if *scalar != Scalar::Bool)
}

/// One parameter of an entry.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub(super) ty: Described<'a>,
    /// For a slice. The entry faults on a longer one before it reads anything.
    pub(super) max_length: usize,
}

/// What a native was passed, from the parameter at hand onwards.
pub struct Passed<'a> {
    pub(super) bits: &'a [u64],
    pub(super) memory: &'a mut dyn Memory,
    pub(super) text_room: u64,
}

impl Passed<'_> {
    pub(super) fn next(&mut self) -> Option<u64> {
        self.bits.split_off_first().copied()
    }

    fn pointer_and_length(&mut self) -> Option<(u64, usize)> {
        Some((self.next()?, self.next()?.try_into().ok()?))
    }

    fn read<T: Data>(&self, ty: Described, pointer: u64) -> Option<T> {
        T::read(ty, self.memory.bytes(pointer, ty.bytes())?)
    }

    /// The program faults on a text that is too long before it reads any, so that one is not copied.
    pub(super) fn write_text(&mut self, pointer: u64, text: &str) -> Option<()> {
        if text.len() <= MAX_HOST_TEXT_BYTES as usize {
            self.memory.bytes_mut(self.text_room, text.len())?.copy_from_slice(text.as_bytes());
        }
        let parts = [self.text_room, text.len() as u64].map(u64::to_le_bytes);
        self.memory.bytes_mut(pointer, size_of_val(&parts))?.copy_from_slice(parts.as_flattened());
        Some(())
    }

    pub(super) fn write<T: Data>(
        &mut self,
        ty: Described,
        pointer: u64,
        values: &[T],
    ) -> Option<()> {
        self.memory
            .bytes_mut(pointer, ty.bytes() * values.len())
            .map(|bytes| ty.write_all(values, bytes))
    }
}

/// A native's copy of what it borrows, and where that came from.
pub struct Holder<T> {
    values: Vec<T>,
    pointer: u64,
}

impl<T: Data> Holder<T> {
    fn fill(
        &mut self,
        ty: Described,
        passed: &Passed,
        (pointer, length): (u64, usize),
    ) -> Option<&mut [T]> {
        let bytes = passed.memory.bytes(pointer, length.checked_mul(ty.bytes())?)?;
        (length <= self.values.capacity()).then_some(())?;
        self.pointer = pointer;
        self.values.clear();
        for index in 0..length {
            self.values.push(ty.read_nth(index, bytes)?);
        }
        Some(&mut self.values)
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
        passed: &mut Passed,
    ) -> Option<Self::Item<'a>>;

    fn give_back(_: &Holder<Self::Element>, _: Described, _: &mut Passed) -> Option<()> {
        Some(())
    }

    /// Makes room for a native's argument. No slice or text has more than `most_bytes`.
    fn reserve(
        holder: &mut Holder<Self::Element>,
        ty: Described,
        passing: Passing,
        most_bytes: usize,
    ) {
        holder.values.clear();
        holder.values.reserve(match (passing, ty.kind()) {
            (Passing::Slice { .. }, _) => most_bytes / ty.bytes().max(1),
            (Passing::Value, TypeKind::Text) => most_bytes,
            _ => 1,
        });
    }
}

impl<T> Default for Holder<T> {
    fn default() -> Self {
        Self { values: Vec::new(), pointer: 0 }
    }
}

fn stage<'a, T: Data>(values: &[T], ty: Described, frame: &mut impl Frame<'a>) {
    ty.write_all(values, frame.stage(ty.bytes() * values.len()));
}

fn unstage<'a>(count: usize, ty: Described, scratch: &mut &'a [u8]) -> Option<&'a [u8]> {
    scratch.split_off(..staged_bytes(ty.bytes() * count))
}

impl<T: Data> Way<T> for ByValue {
    type Element = ();
    type Item<'a> = T;

    fn fits(ty: Described, passing: Passing) -> bool {
        passing == Passing::Value && T::fits(ty)
    }

    #[inline]
    fn pass<'a>(argument: &'a mut T, Slot { ty, .. }: Slot, frame: &mut impl Frame<'a>) {
        match ty.carrier::<T>() {
            Carrier::Nothing => {}
            Carrier::Scalar(scalar) => {
                let mut bytes = [0; 8];
                argument.write(ty, &mut bytes);
                frame.push(scalar, scalar.read(&bytes));
            }
            _ => stage(slice::from_ref(argument), ty, frame),
        }
    }

    #[inline]
    fn take_back(_: &mut T, Slot { ty, .. }: Slot, scratch: &mut &[u8]) -> Option<()> {
        if ty.carrier::<T>() == Carrier::Pointer {
            unstage(1, ty, scratch)?;
        }
        Some(())
    }

    fn receive<'a>(
        _: &'a mut Holder<()>,
        ty: Described,
        passed: &mut Passed,
    ) -> Option<Self::Item<'a>> {
        match ty.carrier::<T>() {
            Carrier::Nothing => T::read(ty, &[]),
            Carrier::Scalar(_) => T::read(ty, &passed.next()?.to_le_bytes()),
            _ => passed.next().and_then(|pointer| passed.read(ty, pointer)),
        }
    }
}

/// The values behind a reference or a slice, as an entry's argument. Where the type cannot be lent,
/// the first `max_length` are staged.
fn pass_shared<'a, T: Data>(values: &'a [T], slot: Slot, frame: &mut impl Frame<'a>) {
    match T::as_bytes(values) {
        Some(bytes) => frame.lend(Buffer::ReadOnly(bytes)),
        None => stage(&values[..values.len().min(slot.max_length)], slot.ty, frame),
    }
}

fn pass_mutable<'a, T: Data>(values: &'a mut [T], slot: Slot, frame: &mut impl Frame<'a>) {
    if T::as_bytes_mut(values).is_none() {
        return stage(&values[..values.len().min(slot.max_length)], slot.ty, frame);
    }
    frame.lend(Buffer::Writable(T::as_bytes_mut(values).unwrap_or_default()));
}

fn take_back_shared<T: Data>(values: &[T], slot: Slot, scratch: &mut &[u8]) -> Option<()> {
    if T::as_bytes(values).is_none() {
        unstage(values.len().min(slot.max_length), slot.ty, scratch)?;
    }
    Some(())
}

fn take_back_mutable<T: Data>(values: &mut [T], slot: Slot, scratch: &mut &[u8]) -> Option<()> {
    if T::as_bytes_mut(values).is_none() {
        let bytes = unstage(values.len().min(slot.max_length), slot.ty, scratch)?;
        for (index, value) in values.iter_mut().take(slot.max_length).enumerate() {
            *value = slot.ty.read_nth(index, bytes)?;
        }
    }
    Some(())
}

/// Implements the way of `&T` and `&[T]`, or of `&mut T` and `&mut [T]`.
macro_rules! borrowed {
    ([$($mut:tt)?] $mutable:literal $one:ident $pass:ident $take_back:ident) => {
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
                passing == Passing::Reference { mutable: $mutable } && T::fits(ty)
            }

            fn pass<'a>(argument: &'a mut &$($mut)? T, slot: Slot, frame: &mut impl Frame<'a>) {
                $pass(slice::$one(*argument), slot, frame);
            }

            fn take_back(argument: &mut &$($mut)? T, slot: Slot, scratch: &mut &[u8]) -> Option<()> {
                $take_back(slice::$one(*argument), slot, scratch)
            }

            fn receive<'a>(holder: &'a mut Holder<T>, ty: Described, passed: &mut Passed) -> Option<Self::Item<'a>> {
                let pointer = passed.next()?;
                holder.fill(ty, passed, (pointer, 1)).map(|values| &$($mut)? values[0])
            }

            fn give_back(holder: &Holder<T>, ty: Described, passed: &mut Passed) -> Option<()> {
                if $mutable { passed.write(ty, holder.pointer, &holder.values) } else { Some(()) }
            }
        }

        impl<T: Data> Way<&$($mut)? [T]> for Borrowed {
            type Element = T;
            type Item<'a> = &'a $($mut)? [T];

            fn fits(ty: Described, passing: Passing) -> bool {
                let can_lend = T::as_bytes(&[]).is_some() && T::as_bytes_mut(&mut []).is_some();
                matches!(passing, Passing::Slice { mutable: $mutable, .. }) && T::fits(ty) && (can_lend || !is_lent(ty))
            }

            fn pass<'a>(argument: &'a mut &$($mut)? [T], slot: Slot, frame: &mut impl Frame<'a>) {
                let length = argument.len() as u64;
                $pass(*argument, slot, frame);
                frame.push(Scalar::U64, length);
            }

            fn take_back(argument: &mut &$($mut)? [T], slot: Slot, scratch: &mut &[u8]) -> Option<()> {
                $take_back(*argument, slot, scratch)
            }

            fn receive<'a>(holder: &'a mut Holder<T>, ty: Described, passed: &mut Passed) -> Option<Self::Item<'a>> {
                let extent = passed.pointer_and_length()?;
                holder.fill(ty, passed, extent).map(|values| &$($mut)? values[..])
            }

            fn give_back(holder: &Holder<T>, ty: Described, passed: &mut Passed) -> Option<()> {
                <Self as Way<&$($mut)? T>>::give_back(holder, ty, passed)
            }
        }
    };
}

borrowed!([] false from_ref pass_shared take_back_shared);
borrowed!([mut] true from_mut pass_mutable take_back_mutable);

impl Argument for &str {
    type Way = Borrowed;
}

impl Way<&str> for Borrowed {
    type Element = u8;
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
        holder: &'a mut Holder<u8>,
        _: Described,
        passed: &mut Passed,
    ) -> Option<Self::Item<'a>> {
        let (pointer, length) = passed.pointer_and_length()?;
        holder.values.clear();
        holder.values.extend_from_slice(if length == 0 {
            &[]
        } else {
            passed.memory.bytes(pointer, length)?
        });
        str::from_utf8(&holder.values).ok()
    }
}

/// The most parameters of an entry that has a typed form.
pub(super) const MOST_PARAMETERS: usize = 8;

/// The arguments of an entry, as a tuple: `()`, `(a,)`, `(a, b)` and so on.
pub trait Arguments {
    const COUNT: usize;

    fn fit<'d>(parameter: impl Fn(usize) -> (Described<'d>, Passing)) -> bool;
    fn pass<'a, 'd>(&'a mut self, slot: impl Fn(usize) -> Slot<'d>, frame: &mut impl Frame<'a>);
    fn take_back<'d>(&mut self, slot: impl Fn(usize) -> Slot<'d>, scratch: &[u8]) -> Option<()>;
}

macro_rules! arguments {
    ($($name:ident $index:tt)*) => {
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
