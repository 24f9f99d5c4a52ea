//! Values as a host holds them, and their three other forms: source literals, printed text and
//! the bytes of the C interface.

pub(crate) mod bytes;
mod fixed;
mod parse;
mod parts;
mod type_name;

use std::fmt::{self, Display, Formatter};

pub use parse::{ValueError, parse, parse_all};
pub use parts::{MAX_PARTS, parts};
pub use type_name::{parameter_type_name, type_name};

/// A value of any type. It displays as a source literal.
#[derive(Clone, Debug)]
pub enum Value {
    Unit,
    Bool(bool),
    /// Any integer, or the handle of an opaque type.
    Int(i128),
    F32(f32),
    F64(f64),
    Fixed {
        raw: i64,
        fraction_bits: u32,
    },
    /// Limbs come least significant first.
    Multiword {
        limbs: Vec<i64>,
        fraction_bits: u32,
    },
    Text(String),
    /// Also a slice.
    Array(Vec<Value>),
    Tuple(Vec<Value>),
    /// A struct (`Point`), a newtype (`Percent`) or a variant (`Mode::Run`). Positional members
    /// are named `0`, `1` and so on, and all come in the order of their declaration.
    Named {
        name: String,
        members: Vec<(String, Value)>,
    },
}

/// Floats are equal when their bits are, and all NaNs count as one value.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        use Value::*;
        let same_float = |a: f64, b: f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        match (self, other) {
            (Unit, Unit) => true,
            (Bool(a), Bool(b)) => a == b,
            (Int(a), Int(b)) => a == b,
            (F32(a), F32(b)) => same_float((*a).into(), (*b).into()),
            (F64(a), F64(b)) => same_float(*a, *b),
            (Fixed { raw: a, fraction_bits: f }, Fixed { raw: b, fraction_bits: g }) => {
                (a, f) == (b, g)
            }
            (
                Multiword { limbs: a, fraction_bits: f },
                Multiword { limbs: b, fraction_bits: g },
            ) => (a, f) == (b, g),
            (Text(a), Text(b)) => a == b,
            (Array(a), Array(b)) | (Tuple(a), Tuple(b)) => a == b,
            (Named { name: m, members: a }, Named { name: n, members: b }) => (m, a) == (n, b),
            _ => false,
        }
    }
}

fn list<T: Display>(
    f: &mut Formatter<'_>,
    open: &str,
    items: impl IntoIterator<Item = T>,
    close: &str,
) -> fmt::Result {
    f.write_str(open)?;
    for (position, item) in items.into_iter().enumerate() {
        write!(f, "{}{item}", if position == 0 { "" } else { ", " })?;
    }
    f.write_str(close)
}

fn is_positional(member: &str) -> bool {
    member.starts_with(|first: char| first.is_ascii_digit())
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unit => f.write_str("()"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::F32(value) => write!(f, "{value:?}"),
            Self::F64(value) => write!(f, "{value:?}"),
            Self::Fixed { raw, fraction_bits } => {
                write!(f, "{}Fixed<{fraction_bits}>", fixed::to_decimal(*raw, *fraction_bits))
            }
            Self::Multiword { limbs, fraction_bits: 0 } => {
                list(f, &format!("Multiword::<{}>(", limbs.len()), limbs, ")")
            }
            Self::Multiword { limbs, fraction_bits } => {
                list(f, &format!("Multiword::<{}, {fraction_bits}>(", limbs.len()), limbs, ")")
            }
            Self::Text(text) => {
                f.write_str("\"")?;
                text.chars().try_for_each(|character| match character {
                    '"' | '\\' | '\n' | '\r' | '\t' | '\0' => character.escape_debug().fmt(f),
                    _ => character.fmt(f),
                })?;
                f.write_str("\"")
            }
            Self::Array(elements) => list(f, "[", elements, "]"),
            Self::Tuple(members) => list(f, "(", members, ")"),
            Self::Named { name, members } => {
                f.write_str(name)?;
                match members.first() {
                    None if name.contains("::") => Ok(()),
                    None => f.write_str(" {}"),
                    Some((first, _)) if is_positional(first) => {
                        list(f, "(", members.iter().map(|it| &it.1), ")")
                    }
                    Some(_) => list(
                        f,
                        " { ",
                        members.iter().map(|(name, it)| format!("{name}: {it}")),
                        " }",
                    ),
                }
            }
        }
    }
}
