//! Values in the memory and the arguments of the C interface.
//!
//! Each function gives `None` where a value does not fit its type, where bytes are no value of
//! theirs, or where memory refuses the access.

use std::ops::Range;

use plimsoll_ir::{
    Carrier, Interface, Member, Memory, Parameter, Passing, Scalar, TypeId, TypeKind,
};

use super::Value;
use super::type_name::literal_name;

/// A run of bytes at an address.
pub(crate) struct Region<'a> {
    pub(crate) address: u64,
    pub(crate) bytes: &'a mut [u8],
}

impl Memory for Region<'_> {
    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(pointer.checked_sub(self.address)?).ok()?..)?.get(..length)
    }

    fn bytes_mut(&mut self, pointer: u64, length: usize) -> Option<&mut [u8]> {
        self.bytes
            .get_mut(usize::try_from(pointer.checked_sub(self.address)?).ok()?..)?
            .get_mut(..length)
    }
}

impl Value {
    /// The bytes of all the text inside.
    pub(crate) fn text_bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Array(items) | Self::Tuple(items) => items.iter().map(Self::text_bytes).sum(),
            Self::Named { members, .. } => members.iter().map(|it| it.1.text_bytes()).sum(),
            _ => 0,
        }
    }

    pub(crate) fn slice_length(&self) -> usize {
        if let Self::Array(elements) = self { elements.len() } else { 0 }
    }
}

pub(crate) struct Writer<'a> {
    pub(crate) interface: &'a Interface,
    pub(crate) memory: &'a mut dyn Memory,
    /// Free memory, from which text takes its bytes.
    pub(crate) text: &'a mut Range<u64>,
}

impl Writer<'_> {
    fn scalar(&mut self, scalar: Scalar, bits: u64, at: u64) -> Option<()> {
        self.memory.bytes_mut(at, scalar.bytes() as usize).map(|memory| scalar.write(bits, memory))
    }

    fn integer(&mut self, scalar: Scalar, number: i128, at: u64) -> Option<()> {
        let fits = scalar.is_integer() && (scalar.least()..=scalar.greatest()).contains(&number);
        self.scalar(scalar, fits.then_some(number as u64)?, at)
    }

    fn members<'v>(
        &mut self,
        members: &[Member],
        values: impl ExactSizeIterator<Item = &'v Value>,
        at: u64,
    ) -> Option<()> {
        let mut pairs = (values.len() == members.len()).then(|| members.iter().zip(values))?;
        pairs.try_for_each(|(member, value)| {
            self.write(value, member.ty, at + u64::from(member.offset))
        })
    }

    fn elements(&mut self, values: &[Value], element: TypeId, at: u64) -> Option<()> {
        let stride = u64::from(self.interface.types[element].bytes);
        values
            .iter()
            .zip(0..)
            .try_for_each(|(value, index)| self.write(value, element, at + index * stride))
    }

    pub(crate) fn write(&mut self, value: &Value, ty: TypeId, at: u64) -> Option<()> {
        match (&self.interface.types[ty].kind, value) {
            (TypeKind::Unit, Value::Unit) => Some(()),
            (TypeKind::Scalar(Scalar::Bool), &Value::Bool(value)) => {
                self.scalar(Scalar::U8, value.into(), at)
            }
            (TypeKind::Scalar(Scalar::F32), Value::F32(value)) => {
                self.scalar(Scalar::U32, value.to_bits().into(), at)
            }
            (TypeKind::Scalar(Scalar::F64), Value::F64(value)) => {
                self.scalar(Scalar::U64, value.to_bits(), at)
            }
            (&TypeKind::Scalar(scalar), &Value::Int(number)) => self.integer(scalar, number, at),
            (TypeKind::Opaque { .. }, &Value::Int(handle)) => self.integer(Scalar::U64, handle, at),
            (
                &TypeKind::Fixed { scalar, fraction_bits: wanted },
                &Value::Fixed { raw, fraction_bits },
            ) if wanted == fraction_bits => self.integer(scalar, raw.into(), at),
            (
                &TypeKind::Multiword { limb, limbs: count, fraction_bits: wanted },
                Value::Multiword { limbs, fraction_bits },
            ) if (count as usize, wanted) == (limbs.len(), *fraction_bits) => {
                let places = (at..).step_by(limb.bytes() as usize);
                limbs
                    .iter()
                    .zip(places)
                    .try_for_each(|(&value, at)| self.integer(limb, value.into(), at))
            }
            (TypeKind::Text, Value::Text(text)) => {
                let (start, length) = (self.text.start, text.len() as u64);
                self.text.start = Some(start + length).filter(|&end| end <= self.text.end)?;
                self.memory.bytes_mut(start, text.len())?.copy_from_slice(text.as_bytes());
                self.scalar(Scalar::Ptr, start, at)?;
                self.scalar(Scalar::U64, length, at + 8)
            }
            (&TypeKind::Array { element, length }, Value::Array(values))
                if values.len() == length as usize =>
            {
                self.elements(values, element, at)
            }
            (TypeKind::Tuple { members }, Value::Tuple(values)) => {
                self.members(members, values.iter(), at)
            }
            (&TypeKind::Newtype { inner, .. }, Value::Named { members, .. })
                if members.len() == 1 =>
            {
                self.write(&members[0].1, inner, at)
            }
            (TypeKind::Struct { members, .. }, Value::Named { members: values, .. })
                if members.iter().zip(values).all(|(member, value)| member.name == value.0) =>
            {
                self.members(members, values.iter().map(|it| &it.1), at)
            }
            (TypeKind::Enum { tag, variants, .. }, Value::Named { name, members }) => {
                let variant =
                    variants.iter().find(|it| name.rsplit("::").next() == Some(&it.name))?;
                self.integer(*tag, variant.discriminant.into(), at)?;
                self.members(&variant.members, members.iter().map(|it| &it.1), at)
            }
            _ => None,
        }
    }

    /// Writes what a parameter holds or refers to.
    pub(crate) fn parameter(
        &mut self,
        value: &Value,
        parameter: &Parameter,
        at: u64,
    ) -> Option<()> {
        match (parameter.passing, value) {
            (Passing::Slice { .. }, Value::Array(values)) => {
                self.elements(values, parameter.ty, at)
            }
            (Passing::Slice { .. }, _) => None,
            _ => self.write(value, parameter.ty, at),
        }
    }

    /// Writes a parameter at `at`, and appends the C arguments that carry it.
    pub(crate) fn argument(
        &mut self,
        value: &Value,
        parameter: &Parameter,
        at: u64,
        arguments: &mut Vec<u64>,
    ) -> Option<()> {
        self.parameter(value, parameter, at)?;
        match (self.interface.carrier(parameter), parameter.passing) {
            (_, Passing::Slice { .. }) => arguments.extend([at, value.slice_length() as u64]),
            (Carrier::Pointer, _) => arguments.push(at),
            (carrier, _) => {
                for (scalar, at) in carrier.scalars().zip([at, at + 8]) {
                    arguments.push(scalar.read(self.memory.bytes(at, scalar.bytes() as usize)?));
                }
            }
        }
        Some(())
    }
}

pub(crate) struct Reader<'a, 'm> {
    pub(crate) interface: &'a Interface,
    pub(crate) memory: &'a dyn Fn(u64, usize) -> Option<&'m [u8]>,
}

impl Reader<'_, '_> {
    pub(crate) fn read_at(&self, ty: TypeId, at: u64) -> Option<Value> {
        match self.interface.types[ty].bytes {
            0 => self.read(ty, &[]),
            bytes => self.read(ty, (self.memory)(at, bytes as usize)?),
        }
    }

    fn members(&self, members: &[Member], bytes: &[u8]) -> Option<Vec<(String, Value)>> {
        let read = |it: &Member| {
            Some((it.name.clone(), self.read(it.ty, bytes.get(it.offset as usize..)?)?))
        };
        members.iter().map(read).collect()
    }

    fn elements(&self, element: TypeId, length: usize, bytes: &[u8]) -> Option<Value> {
        let stride = self.interface.types[element].bytes as usize;
        (0..length)
            .map(|index| self.read(element, bytes.get(index * stride..)?))
            .collect::<Option<_>>()
            .map(Value::Array)
    }

    pub(crate) fn read(&self, ty: TypeId, bytes: &[u8]) -> Option<Value> {
        let bits = |scalar: Scalar, at: usize| {
            Some(scalar.read(bytes.get(at..at + scalar.bytes() as usize)?))
        };
        let named = |name: &str, members| Value::Named { name: literal_name(name).into(), members };
        Some(match self.interface.types[ty].kind {
            TypeKind::Unit => Value::Unit,
            TypeKind::Scalar(Scalar::Bool) => {
                Value::Bool(bits(Scalar::U8, 0).filter(|&byte| byte <= 1)? == 1)
            }
            TypeKind::Scalar(Scalar::F32) => {
                Value::F32(f32::from_bits(bits(Scalar::U32, 0)? as u32))
            }
            TypeKind::Scalar(Scalar::F64) => Value::F64(f64::from_bits(bits(Scalar::U64, 0)?)),
            TypeKind::Scalar(scalar) => Value::Int(scalar.number(bits(scalar, 0)?)),
            TypeKind::Opaque { .. } => Value::Int(bits(Scalar::U64, 0)?.into()),
            TypeKind::Fixed { scalar, fraction_bits } => {
                Value::Fixed { raw: bits(scalar, 0)? as i64, fraction_bits }
            }
            TypeKind::Multiword { limb, limbs, fraction_bits } => {
                let limbs = (0..limbs as usize)
                    .map(|index| Some(bits(limb, index * limb.bytes() as usize)? as i64));
                Value::Multiword { limbs: limbs.collect::<Option<_>>()?, fraction_bits }
            }
            TypeKind::Text => Value::Text(match bits(Scalar::U64, 8)? {
                0 => String::new(),
                length => {
                    String::from_utf8_lossy((self.memory)(bits(Scalar::Ptr, 0)?, length as usize)?)
                        .into()
                }
            }),
            TypeKind::Array { element, length } => {
                self.elements(element, length as usize, bytes)?
            }
            TypeKind::Tuple { ref members } => {
                Value::Tuple(self.members(members, bytes)?.into_iter().map(|it| it.1).collect())
            }
            TypeKind::Newtype { ref name, inner } => {
                named(name, vec![("0".into(), self.read(inner, bytes)?)])
            }
            TypeKind::Struct { ref name, ref members } => {
                named(name, self.members(members, bytes)?)
            }
            TypeKind::Enum { ref name, tag, ref variants } => {
                let discriminant = bits(tag, 0)? as i64;
                let variant = variants.iter().find(|it| it.discriminant == discriminant)?;
                named(
                    &format!("{}::{}", literal_name(name), variant.name),
                    self.members(&variant.members, bytes)?,
                )
            }
        })
    }

    /// Reads a parameter from the C arguments that carry it.
    pub(crate) fn argument(&self, parameter: &Parameter, arguments: &[u64]) -> Option<Value> {
        match (self.interface.carrier(parameter), parameter.passing, arguments) {
            (_, Passing::Slice { .. }, &[at, length]) => {
                let bytes = (length as usize)
                    .checked_mul(self.interface.types[parameter.ty].bytes as usize)?;
                self.elements(
                    parameter.ty,
                    length as usize,
                    if bytes == 0 { &[] } else { (self.memory)(at, bytes)? },
                )
            }
            (Carrier::Pointer, _, &[at]) => self.read_at(parameter.ty, at),
            _ => self.read(
                parameter.ty,
                &arguments.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>(),
            ),
        }
    }
}

/// Each parameter with its share of a C function's arguments.
pub(crate) fn split_arguments<'a>(
    interface: &'a Interface,
    parameters: &'a [Parameter],
    mut arguments: &'a [u64],
) -> impl Iterator<Item = (&'a Parameter, &'a [u64])> {
    parameters.iter().map(move |parameter| {
        let count = interface.carrier(parameter).scalars().count();
        (parameter, arguments.split_off(..count).unwrap_or_default())
    })
}
