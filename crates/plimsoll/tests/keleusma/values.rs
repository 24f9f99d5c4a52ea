//! Makes up values of the types in a program's interface, and carries them to and from Keleusma.

use std::sync::Arc;

use fastrand::Rng;
use keleusma::bytecode::{ArrayBody, EnumBody, StructBody, TupleBody};
use keleusma::flat_value::FlatComposite;
use keleusma::{Arena, HostOpaque, KeleusmaType, RefContext, Value as Theirs};
use plimsoll::Value;
use plimsoll::ir::{Interface, Member, TypeId, TypeKind, Variant};
use plimsoll_runtime::Scalar;

/// Where a made-up integer comes from.
#[derive(Clone, Copy, Debug)]
pub enum Spread {
    Exactly(i64),
    Between(i64, i64),
    /// Small numbers, the ends of the range and anything between.
    Edges,
}

struct Handle(i128);

impl HostOpaque for Handle {
    fn type_name(&self) -> &'static str {
        "Handle"
    }
}

fn word(spread: Spread, rng: &mut Rng) -> i64 {
    match spread {
        Spread::Exactly(value) => value,
        Spread::Between(low, high) => rng.i64(low..=high),
        Spread::Edges => {
            let edges = [i64::MIN, i64::MIN + 1, -1, 0, 1, 63, 64, 255, 256, i64::MAX];
            [rng.i64(-9..=99), rng.i64(..), edges[rng.usize(..edges.len())]][rng.usize(..3)]
        }
    }
}

fn variant_value(enumeration: &str, variant: &Variant, parts: Vec<Value>) -> Value {
    named(format!("{enumeration}::{}", variant.name), &variant.members, parts)
}

fn named(name: String, members: &[Member], parts: Vec<Value>) -> Value {
    Value::Named {
        name,
        members: members.iter().map(|member| member.name.clone()).zip(parts).collect(),
    }
}

/// The types of a composite's parts. An enum's depend on its variant.
fn part_types(kind: &TypeKind, variant: Option<&Variant>) -> Vec<TypeId> {
    match (kind, variant) {
        (_, Some(Variant { members, .. }))
        | (TypeKind::Tuple { members } | TypeKind::Struct { members, .. }, _) => {
            members.iter().map(|member| member.ty).collect()
        }
        (&TypeKind::Array { element, length }, _) => vec![element; length as usize],
        (&TypeKind::Newtype { inner, .. }, _) => vec![inner],
        _ => Vec::new(),
    }
}

fn assemble(kind: &TypeKind, variant: Option<&Variant>, mut parts: Vec<Value>) -> Value {
    match (kind, variant) {
        (TypeKind::Enum { name, .. }, Some(variant)) => variant_value(name, variant, parts),
        (TypeKind::Struct { name, members }, _) => named(name.clone(), members, parts),
        (TypeKind::Newtype { name, .. }, _) => {
            Value::Named { name: name.clone(), members: vec![("0".into(), parts.remove(0))] }
        }
        (TypeKind::Array { .. }, _) => Value::Array(parts),
        (TypeKind::Tuple { .. }, _) => Value::Tuple(parts),
        _ => Value::Unit,
    }
}

fn take_apart<'a>(kind: &'a TypeKind, value: &'a Value) -> (Option<&'a Variant>, Vec<&'a Value>) {
    match value {
        Value::Array(parts) | Value::Tuple(parts) => (None, parts.iter().collect()),
        Value::Named { name, members } => {
            let variants =
                if let TypeKind::Enum { variants, .. } = kind { &variants[..] } else { &[] };
            let variant =
                variants.iter().find(|variant| name.ends_with(&format!("::{}", variant.name)));
            (variant, members.iter().map(|member| &member.1).collect())
        }
        _ => (None, Vec::new()),
    }
}

pub fn make_up(interface: &Interface, ty: TypeId, spread: Spread, rng: &mut Rng) -> Value {
    let kind = &interface.types[ty].kind;
    let variant = match *kind {
        TypeKind::Scalar(Scalar::Bool) => return Value::Bool(rng.bool()),
        TypeKind::Scalar(Scalar::U8) => return Value::Int((word(spread, rng) as u8).into()),
        TypeKind::Scalar(Scalar::F64) => return Value::F64(word(spread, rng) as f64 / 4.0),
        TypeKind::Scalar(_) => return Value::Int(word(spread, rng).into()),
        TypeKind::Opaque { .. } => return Value::Int(rng.i128(1..1 << 40)),
        TypeKind::Text => return Value::Text(["", "a", "hello"][rng.usize(..3)].into()),
        TypeKind::Fixed { fraction_bits, .. } => {
            return Value::Fixed { raw: word(spread, rng), fraction_bits };
        }
        TypeKind::Multiword { limbs, fraction_bits, .. } => {
            return Value::Multiword {
                limbs: (0..limbs).map(|_| word(spread, rng)).collect(),
                fraction_bits,
            };
        }
        TypeKind::Enum { ref variants, .. } => rng.choice(variants),
        _ => None,
    };
    let parts =
        part_types(kind, variant).into_iter().map(|part| make_up(interface, part, spread, rng));
    assemble(kind, variant, parts.collect())
}

pub fn to_keleusma(interface: &Interface, ty: TypeId, value: &Value) -> Theirs {
    let kind = &interface.types[ty].kind;
    let (variant, parts): (_, Vec<&Value>) = match (value, kind) {
        (Value::Unit, _) => return Theirs::Unit,
        (&Value::Bool(value), _) => return Theirs::Bool(value),
        (&Value::Int(value), TypeKind::Scalar(Scalar::U8)) => return Theirs::Byte(value as u8),
        (&Value::Int(value), TypeKind::Opaque { .. }) => {
            return Theirs::Opaque(Arc::new(Handle(value)));
        }
        (&Value::Int(value), _) => return Theirs::Int(value as i64),
        (&Value::F32(value), _) => return Theirs::Float(value.into()),
        (&Value::F64(value), _) => return Theirs::Float(value),
        (&Value::Fixed { raw, .. }, _) => return Theirs::Fixed(raw),
        (Value::Text(text), _) => return Theirs::StaticStr(text.clone()),
        (Value::Multiword { limbs, .. }, _) => {
            return Theirs::array(limbs.iter().map(|&l| Theirs::Int(l)).collect());
        }
        _ => take_apart(kind, value),
    };
    let pairs = part_types(kind, variant).into_iter().zip(parts);
    let mut parts: Vec<Theirs> = pairs.map(|(ty, part)| to_keleusma(interface, ty, part)).collect();
    match (kind, variant) {
        (TypeKind::Enum { name, .. }, _) if name == "Option" && parts.is_empty() => Theirs::None,
        (TypeKind::Enum { name, .. }, Some(variant)) => {
            Theirs::enum_value(name.clone(), variant.name.clone(), variant.discriminant, parts)
        }
        (TypeKind::Struct { name, members }, _) => Theirs::struct_value(
            name.clone(),
            members.iter().map(|m| m.name.clone()).zip(parts).collect(),
        ),
        (TypeKind::Array { .. }, _) => Theirs::array(parts),
        (TypeKind::Tuple { .. }, _) => Theirs::tuple(parts),
        _ => parts.remove(0),
    }
}

/// Keleusma packs a composite without padding, and gives an enum a whole word for its tag.
pub fn packed_size(interface: &Interface, ty: TypeId) -> usize {
    let kind = &interface.types[ty].kind;
    let total = |variant| {
        part_types(kind, variant).into_iter().map(|part| packed_size(interface, part)).sum()
    };
    match kind {
        TypeKind::Enum { variants, .. } => {
            8 + variants.iter().map(|variant| total(Some(variant))).max().unwrap_or(0)
        }
        TypeKind::Array { .. }
        | TypeKind::Tuple { .. }
        | TypeKind::Struct { .. }
        | TypeKind::Newtype { .. } => total(None),
        _ => interface.types[ty].bytes as usize,
    }
}

/// The packed bytes of a value that holds no text, no newtype and nothing opaque.
pub fn pack(interface: &Interface, ty: TypeId, value: &Value) -> Option<Vec<u8>> {
    let kind = &interface.types[ty].kind;
    let mut bytes = match *value {
        _ if matches!(
            kind,
            TypeKind::Text | TypeKind::Opaque { .. } | TypeKind::Newtype { .. }
        ) =>
        {
            return None;
        }
        Value::Bool(value) => vec![value.into()],
        Value::Int(value) => value.to_le_bytes().to_vec(),
        Value::Fixed { raw, .. } => raw.to_le_bytes().to_vec(),
        Value::F64(value) => value.to_le_bytes().to_vec(),
        Value::Multiword { ref limbs, .. } => {
            limbs.iter().flat_map(|limb| limb.to_le_bytes()).collect()
        }
        _ => {
            let (variant, parts) = take_apart(kind, value);
            let tag = variant.map(|variant| Some(variant.discriminant.to_le_bytes().to_vec()));
            let parts = part_types(kind, variant)
                .into_iter()
                .zip(parts)
                .map(|(ty, part)| pack(interface, ty, part));
            tag.into_iter().chain(parts).collect::<Option<Vec<_>>>()?.concat()
        }
    };
    bytes.resize(packed_size(interface, ty), 0);
    Some(bytes)
}

/// A native has to pack an enum itself, or a `None` inside it is lost.
pub fn native_result(interface: &Interface, ty: TypeId, value: &Value, arena: &Arena) -> Theirs {
    match (to_keleusma(interface, ty, value), pack(interface, ty, value)) {
        (Theirs::Enum(_), Some(bytes)) => {
            let fill = |body: &mut [u8]| {
                body.copy_from_slice(&bytes);
                Ok(())
            };
            Theirs::Enum(EnumBody::Flat(
                FlatComposite::build_in_arena(arena, bytes.len(), fill).unwrap().unwrap(),
            ))
        }
        (converted, _) => converted,
    }
}

/// Reads Keleusma's values by the types that Plimsoll gives them. `None` where they do not fit.
pub struct Reader<'a> {
    pub interface: &'a Interface,
    pub context: RefContext<'a>,
}

impl Reader<'_> {
    pub fn read(&self, ty: TypeId, value: &Theirs) -> Option<Value> {
        let kind = &self.interface.types[ty].kind;
        let (variant, parts): (_, Vec<&Theirs>) = match (value, kind) {
            (_, TypeKind::Newtype { .. }) => (None, vec![value]),
            (Theirs::Unit, TypeKind::Unit) => (None, Vec::new()),
            (&Theirs::Bool(value), _) => return Some(Value::Bool(value)),
            (&Theirs::Int(value), TypeKind::Scalar(Scalar::I64)) => {
                return Some(Value::Int(value.into()));
            }
            (&Theirs::Byte(value), TypeKind::Scalar(Scalar::U8)) => {
                return Some(Value::Int(value.into()));
            }
            (&Theirs::Float(value), _) => return Some(Value::F64(value)),
            (&Theirs::Fixed(raw), &TypeKind::Fixed { fraction_bits, .. }) => {
                return Some(Value::Fixed { raw, fraction_bits });
            }
            (Theirs::StaticStr(_) | Theirs::KStr(_), _) => {
                return String::from_value_ctx(value, &self.context).ok().map(Value::Text);
            }
            (Theirs::Opaque(_) | Theirs::OpaqueRef(_), _) => {
                return handle(KeleusmaType::from_value_ctx(value, &self.context).ok()?);
            }
            (
                Theirs::Tuple(TupleBody::Flat(flat))
                | Theirs::Array(ArrayBody::Flat(flat))
                | Theirs::Struct(StructBody::Flat(flat))
                | Theirs::Enum(EnumBody::Flat(flat)),
                _,
            ) => return self.unpack(ty, flat.resolve(self.context.arena).ok()?),
            (
                Theirs::Tuple(TupleBody::Boxed(parts)) | Theirs::Array(ArrayBody::Boxed(parts)),
                _,
            ) => (None, parts.iter().collect()),
            (Theirs::Struct(StructBody::Boxed(boxed)), TypeKind::Struct { members, .. }) => {
                let field =
                    |member: &Member| boxed.fields.iter().find(|field| field.0 == member.name);
                (None, members.iter().filter_map(field).map(|field| &field.1).collect())
            }
            (Theirs::Enum(EnumBody::Boxed(boxed)), TypeKind::Enum { variants, .. }) => (
                Some(variants.iter().find(|variant| variant.name == boxed.variant)?),
                boxed.fields.iter().collect(),
            ),
            (Theirs::None, TypeKind::Enum { variants, .. }) => (variants.first(), Vec::new()),
            _ => return None,
        };
        let types = part_types(kind, variant);
        let fits = types.len() == parts.len();
        let parts = types.into_iter().zip(parts).map(|(ty, part)| self.read(ty, part));
        fits.then_some(assemble(kind, variant, parts.collect::<Option<_>>()?))
    }

    pub fn unpack(&self, ty: TypeId, mut bytes: &[u8]) -> Option<Value> {
        let kind = &self.interface.types[ty].kind;
        let word = |index: usize| Some(i64::from_le_bytes(*bytes.get(8 * index..)?.first_chunk()?));
        let variant = match *kind {
            TypeKind::Scalar(Scalar::Bool) => return Some(Value::Bool(*bytes.first()? != 0)),
            TypeKind::Scalar(Scalar::U8) => return Some(Value::Int((*bytes.first()?).into())),
            TypeKind::Scalar(Scalar::F64) => {
                return Some(Value::F64(f64::from_bits(word(0)? as u64)));
            }
            TypeKind::Scalar(_) => return Some(Value::Int(word(0)?.into())),
            TypeKind::Fixed { fraction_bits, .. } => {
                return Some(Value::Fixed { raw: word(0)?, fraction_bits });
            }
            TypeKind::Multiword { limbs, fraction_bits, .. } => {
                return Some(Value::Multiword {
                    limbs: (0..limbs as usize).map(word).collect::<Option<_>>()?,
                    fraction_bits,
                });
            }
            TypeKind::Text => return self.reference(bytes).map(Value::Text),
            TypeKind::Opaque { .. } => return handle(self.reference(bytes)?),
            TypeKind::Enum { ref variants, .. } => {
                let variant =
                    variants.iter().find(|variant| Some(variant.discriminant) == word(0))?;
                bytes = &bytes[8..];
                Some(variant)
            }
            _ => None,
        };
        let parts = part_types(kind, variant).into_iter().map(|part| {
            let value = self.unpack(part, bytes);
            bytes = bytes.get(packed_size(self.interface, part)..).unwrap_or_default();
            value
        });
        Some(assemble(kind, variant, parts.collect::<Option<_>>()?))
    }

    fn reference<T: KeleusmaType<i64, f64>>(&self, bytes: &[u8]) -> Option<T> {
        T::from_flat_bytes_ctx(bytes, 8, 8, &self.context).ok()
    }
}

fn handle(opaque: Arc<dyn HostOpaque>) -> Option<Value> {
    opaque.downcast_ref::<Handle>().map(|handle| Value::Int(handle.0))
}

/// Decoding any value as this type yields the machine's table of opaque values, which is private.
pub struct Opaques(pub Vec<Arc<dyn HostOpaque>>);

impl KeleusmaType<i64, f64> for Opaques {
    fn from_value(_: &Theirs) -> Result<Self, keleusma::VmError> {
        Ok(Opaques(Vec::new()))
    }

    fn from_value_ctx(_: &Theirs, context: &RefContext) -> Result<Self, keleusma::VmError> {
        Ok(Opaques(context.opaques.to_vec()))
    }

    fn into_value(self) -> Theirs {
        Theirs::Unit
    }
}
