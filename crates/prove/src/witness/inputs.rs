//! Inputs that are likely to find a fault: zeros, the edges of types and the program's constants.

use fastrand::Rng;
use plimsoll_ir::{
    Carrier, EntryId, Interface, Module, Op, Parameter, Passing, Scalar, TypeId, TypeKind,
    Visibility,
};

use crate::{Witness, WitnessCall};

/// Larger arguments and fields are not tried.
const MOST_BYTES: u32 = 1 << 16;
/// Each is given to every scalar at once in an early trial, cut down to the scalar's type.
const UNIFORM: [i128; 6] = [0, 1, -1, i128::MAX, i128::MIN, 2];

pub struct Inputs<'m> {
    interface: &'m Interface,
    random: Rng,
    constants: Vec<i128>,
    /// The number that every scalar of this trial gets, if there is one.
    uniform: Option<i128>,
    latest: i128,
}

pub fn can_call(module: &Module, entry: EntryId) -> bool {
    let signature = &module.interface.entries[entry].signature;
    let mut types =
        signature.parameters.iter().map(|parameter| parameter.ty).chain(signature.result);
    types.all(|ty| module.interface.types[ty].bytes <= MOST_BYTES)
}

/// Writes a valid value of the type over zeros. Each number is cut down to its scalar's range,
/// but the least of all, which as a float is NaN.
pub fn write_value(
    interface: &Interface,
    ty: TypeId,
    bytes: &mut [u8],
    next: &mut dyn FnMut(Scalar) -> i128,
) {
    let mut scalar = |scalar: Scalar, bytes: &mut [u8]| {
        let number = next(scalar);
        let bits = match scalar.is_float() {
            true if number == i128::MIN => scalar.float_bits(f64::NAN),
            true => scalar.float_bits(number as f64),
            false => number.clamp(scalar.least(), scalar.greatest()) as u64,
        };
        scalar.write(bits, bytes);
    };
    let members = match &interface.types[ty].kind {
        TypeKind::Unit | TypeKind::Text | TypeKind::Opaque { .. } => return,
        TypeKind::Scalar(ty) | TypeKind::Fixed { scalar: ty, .. } => return scalar(*ty, bytes),
        TypeKind::Multiword { limb, limbs, .. } => {
            let limbs = bytes.chunks_mut(limb.bytes() as usize).take(*limbs as usize);
            return limbs.for_each(|bytes| scalar(*limb, bytes));
        }
        TypeKind::Newtype { inner, .. } => return write_value(interface, *inner, bytes, next),
        TypeKind::Array { element, length } => {
            let elements = bytes.chunks_mut(interface.types[*element].bytes.max(1) as usize);
            let elements =
                elements.take(if interface.types[ty].bytes == 0 { 0 } else { *length as usize });
            return elements.for_each(|bytes| write_value(interface, *element, bytes, next));
        }
        TypeKind::Tuple { members } | TypeKind::Struct { members, .. } => members,
        TypeKind::Enum { tag, variants, .. } => {
            let Some(at) = next(Scalar::U8).checked_rem_euclid(variants.len() as i128) else {
                return;
            };
            tag.write(variants[at as usize].discriminant as u64, bytes);
            &variants[at as usize].members
        }
    };
    members
        .iter()
        .for_each(|it| write_value(interface, it.ty, &mut bytes[it.offset as usize..], next));
}

impl<'m> Inputs<'m> {
    pub fn new(module: &'m Module) -> Self {
        let nodes = module.functions.values().flat_map(|function| function.values.values());
        let constants = nodes.filter_map(|node| match (&node.op, node.ty?) {
            (&Op::Const(bits), ty) if ty.is_integer() => Some(ty.number(bits)),
            (&Op::Const(bits), ty) if ty.is_float() => Some(ty.float(bits) as i128),
            _ => None,
        });
        let mut constants: Vec<i128> = constants.chain([0]).collect();
        constants.sort_unstable();
        constants.dedup();
        Self {
            interface: &module.interface,
            random: Rng::with_seed(0),
            constants,
            uniform: Some(0),
            latest: 0,
        }
    }

    /// Chooses the manner of a trial. With `hostile`, shared data and natives take part in it.
    pub fn begin_trial(&mut self, number: usize, hostile: bool) -> Witness {
        self.uniform = None;
        let repeated = (self.random.u8(0..4) == 0).then(|| self.number(Scalar::I64));
        self.uniform = UNIFORM.get(number).copied().or(repeated);
        if !hostile {
            return Witness::default();
        }
        let fields = self.interface.fields.iter();
        let fields =
            fields.filter(|(_, it)| it.visibility == Visibility::Shared && it.bytes <= MOST_BYTES);
        let shared =
            fields.filter_map(|(id, field)| Some((id, self.values(field.ty?, 1)))).collect();
        Witness { shared, native_result: self.number(Scalar::I64), ..Witness::default() }
    }

    fn number(&mut self, ty: Scalar) -> i128 {
        let random = &mut self.random;
        let ty = if ty.is_float() { Scalar::I64 } else { ty };
        self.latest = self.uniform.unwrap_or_else(|| match random.u8(0..10) {
            0..3 => self.constants[random.usize(..self.constants.len())]
                .saturating_add(random.i128(-1..=1)),
            3..6 => random.i128(-2..10),
            6 => self.latest,
            7 => [i128::MIN, i128::MAX][random.usize(0..2)],
            _ => ty.number(ty.wrap(random.u64(..))) >> random.u32(0..ty.bits()),
        });
        self.latest
    }

    fn values(&mut self, ty: TypeId, count: u32) -> Vec<u8> {
        let (interface, size) = (self.interface, self.interface.types[ty].bytes as usize);
        let mut bytes = vec![0; size * count as usize];
        for element in bytes.chunks_mut(size.max(1)) {
            write_value(interface, ty, element, &mut |scalar| self.number(scalar));
        }
        bytes
    }

    /// For a slice, `length` is a wish.
    fn argument(&mut self, parameter: &Parameter, length: i128) -> Vec<u8> {
        let count = match parameter.passing {
            Passing::Slice { max_length, .. } => {
                let room = MOST_BYTES / self.interface.types[parameter.ty].bytes.max(1);
                length.clamp(0, max_length.min(room).into()) as u32
            }
            _ => 1,
        };
        self.values(parameter.ty, count)
    }

    /// A call that is followed by so many more, in a trial that ends with `last`.
    pub fn call(&mut self, last: EntryId, entries: &[EntryId], left: usize) -> WitnessCall {
        let stays = left == 0 || self.random.bool();
        let entry = if stays { last } else { entries[self.random.usize(..entries.len())] };
        let arguments =
            self.interface.entries[entry].signature.parameters.iter().map(|parameter| {
                let is_extreme =
                    self.uniform.is_some_and(|number| number == i128::MAX || number == i128::MIN);
                let longest = if is_extreme || self.random.u8(0..8) == 0 {
                    i128::MAX
                } else {
                    self.random.i128(0..6)
                };
                self.argument(parameter, longest)
            });
        WitnessCall { entry, arguments: arguments.collect() }
    }

    /// A call whose C arguments are these numbers, where they are given.
    pub fn suspected_call(&mut self, entry: EntryId, numbers: &[Option<i128>]) -> WitnessCall {
        let mut numbers = numbers.iter().copied();
        let arguments =
            self.interface.entries[entry].signature.parameters.iter().map(|parameter| {
                let carrier = self.interface.carrier(parameter);
                let number =
                    numbers.by_ref().take(carrier.scalars().count()).last().flatten().unwrap_or(0);
                let mut bytes = self.argument(parameter, number);
                if let Carrier::Scalar(scalar) = carrier {
                    scalar.write(number as u64, &mut bytes);
                }
                bytes
            });
        WitnessCall { entry, arguments: arguments.collect() }
    }
}
