//! The types of generated programs, and the choice of one program's palette.

use std::fmt::{self, Display, Formatter};

use super::{Generator, list};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Int {
    pub bits: u32,
    pub signed: bool,
    /// `Word` and `Byte` wrap where the exact types fault.
    pub wraps: bool,
}

impl Int {
    pub(super) fn least(self) -> i128 {
        if self.signed { -(1 << (self.bits - 1)) } else { 0 }
    }

    pub(super) fn greatest(self) -> i128 {
        (1 << (self.bits - u32::from(self.signed))) - 1
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Ty {
    Bool,
    Int(Int),
    Float(&'static str),
    Fixed(u32),
    Multiword {
        limbs: usize,
        fraction_bits: u32,
    },
    Text,
    Tuple(Vec<Ty>),
    /// A length of 0 stands for a slice, which only a reference has.
    Array(Box<Ty>, usize),
    /// A generic one takes its fields' types as arguments.
    Struct {
        name: String,
        generic: bool,
        fields: Vec<Ty>,
    },
    Enum {
        name: String,
        arguments: Vec<Ty>,
        variants: Vec<Variant>,
    },
    /// Over `Word`. A refined one excludes the negative numbers.
    Newtype {
        name: String,
        refined: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Variant {
    pub name: String,
    pub fields: Vec<Ty>,
    pub named_fields: bool,
}

/// `f0: a, f1: b`
pub(super) fn named(items: impl IntoIterator<Item = String>) -> Vec<String> {
    items.into_iter().enumerate().map(|(index, item)| format!("f{index}: {item}")).collect()
}

impl Variant {
    fn positional(name: &str, fields: &[Ty]) -> Self {
        Self { name: name.into(), fields: fields.into(), named_fields: false }
    }

    /// The variant as a declaration, a value or a pattern, given its fields as such.
    pub(super) fn with(&self, fields: Vec<String>) -> String {
        match (fields.is_empty(), self.named_fields) {
            (true, _) => self.name.clone(),
            (false, true) => format!("{} {{ {} }}", self.name, list(named(fields))),
            (false, false) => format!("{}({})", self.name, list(fields)),
        }
    }
}

fn names(types: &[Ty]) -> Vec<String> {
    types.iter().map(Ty::to_string).collect()
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Int(Int { wraps: true, signed, .. }) => {
                f.write_str(if *signed { "Word" } else { "Byte" })
            }
            Self::Int(Int { bits, signed, .. }) => {
                write!(f, "{}{bits}", if *signed { 'i' } else { 'u' })
            }
            Self::Float(name) => f.write_str(name),
            Self::Fixed(bits) => write!(f, "Fixed<{bits}>"),
            Self::Multiword { limbs, fraction_bits } => {
                write!(f, "Multiword<{limbs}, {fraction_bits}>")
            }
            Self::Text => f.write_str("Text"),
            Self::Tuple(parts) => write!(f, "({})", list(names(parts))),
            Self::Array(element, 0) => write!(f, "[{element}]"),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Struct { name, generic: true, fields: arguments }
            | Self::Enum { name, arguments, .. }
                if !arguments.is_empty() =>
            {
                write!(f, "{name}<{}>", list(names(arguments)))
            }
            Self::Struct { name, .. } | Self::Enum { name, .. } | Self::Newtype { name, .. } => {
                f.write_str(name)
            }
        }
    }
}

impl Ty {
    pub(super) fn word(bits: u32) -> Self {
        Self::Int(Int { bits, signed: true, wraps: true })
    }

    pub(super) fn array(&self, length: usize) -> Self {
        Self::Array(Box::new(self.clone()), length)
    }

    pub(super) fn is_integer(&self) -> bool {
        matches!(self, Self::Int(_))
    }

    /// Whether it casts to and from every other such type.
    pub(super) fn is_number(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Float(_) | Self::Fixed(_))
    }

    /// The parts that a place of this type has places for.
    pub(super) fn parts(&self) -> &[Ty] {
        match self {
            Self::Tuple(parts) | Self::Struct { fields: parts, .. } => parts,
            Self::Array(element, _) => std::slice::from_ref(element),
            _ => &[],
        }
    }

    /// Whether it, or one of its places at any depth, is wanted.
    pub(super) fn reaches(&self, wanted: &dyn Fn(&Ty) -> bool) -> bool {
        wanted(self) || self.parts().iter().any(|part| part.reaches(wanted))
    }

    pub(super) fn holds_text(&self) -> bool {
        self.reaches(&|ty| match ty {
            Self::Enum { variants, .. } => {
                variants.iter().flat_map(|it| &it.fields).any(Self::holds_text)
            }
            _ => *ty == Self::Text,
        })
    }

    /// A part of a name that differs between types.
    pub(super) fn mangled(&self) -> String {
        let text = self
            .to_string()
            .to_lowercase()
            .replace('(', "t")
            .replace('[', "a")
            .replace([')', ']', '>'], "e");
        text.replace(' ', "").replace(['<', ',', ';'], "_")
    }
}

impl Generator<'_> {
    pub(super) fn word_bits(&self) -> u32 {
        if self.word == Ty::word(32) { 32 } else { 64 }
    }

    /// A type of the palette, which always has `bool`, `Word` and an array.
    pub(super) fn type_that(&mut self, wanted: impl Fn(&Ty) -> bool) -> Option<Ty> {
        let choices: Vec<Ty> = self.palette.iter().filter(|ty| wanted(ty)).cloned().collect();
        self.random.choice(choices)
    }

    pub(super) fn any_type(&mut self) -> Ty {
        self.pick(&self.palette.clone())
    }

    pub(super) fn integer_type(&mut self) -> Ty {
        self.type_that(Ty::is_integer).unwrap_or(self.word.clone())
    }

    /// A type that may lie in memory that the host shares.
    pub(super) fn shareable_type(&mut self) -> Ty {
        self.type_that(|ty| !ty.holds_text()).unwrap_or(Ty::Bool)
    }

    /// Fills the palette, and gives the declarations of its types.
    pub(super) fn choose_palette(&mut self) -> Vec<String> {
        self.palette = vec![Ty::Bool, self.word.clone()];
        for _ in 0..self.random.u32(1..=3) {
            let scalar = self.scalar_type();
            self.palette.extend([scalar.clone(), scalar]);
        }
        let mut declarations = Vec::new();
        for _ in 0..self.random.u32(..4) {
            let ty = self.compound_type(&mut declarations);
            self.palette.push(ty);
        }
        let array = self.any_type().array(self.random.usize(1..=5));
        self.palette.push(array);
        declarations
    }

    fn scalar_type(&mut self) -> Ty {
        let word_bits = self.word_bits();
        match self.random.u32(..20) {
            0..11 => Ty::Int(Int {
                bits: self.pick(&[8, 16, 32, 64]),
                signed: self.random.bool(),
                wraps: false,
            }),
            11 => Ty::Int(Int { bits: 8, signed: false, wraps: true }),
            12..16 => Ty::Float(self.pick(&["f32", "f32", "f64", "Float"])),
            16 | 17 => Ty::Fixed(self.pick(&[1, 8, word_bits / 2, word_bits - 4])),
            18 => Ty::Multiword {
                limbs: self.random.usize(2..=3),
                fraction_bits: self.pick(&[0, 0, 16, word_bits]),
            },
            _ => Ty::Text,
        }
    }

    fn some_types(&mut self, least: usize) -> Vec<Ty> {
        (0..self.random.usize(least..=least + 2)).map(|_| self.any_type()).collect()
    }

    fn compound_type(&mut self, declarations: &mut Vec<String>) -> Ty {
        let (a, b) = (self.any_type(), self.any_type());
        match self.random.u32(..12) {
            0 | 1 => Ty::Tuple(vec![a, b]),
            2 => a.array(self.random.usize(1..=4)),
            3 | 4 => {
                let (name, fields) = (self.fresh("S"), self.some_types(1));
                declarations.push(format!("struct {name} {{ {} }}", list(named(names(&fields)))));
                Ty::Struct { name, generic: false, fields }
            }
            5 => {
                self.needs("struct Pair<A, B> { f0: A, f1: B }");
                Ty::Struct { name: "Pair".into(), generic: true, fields: vec![a, b] }
            }
            6 => {
                let arguments = vec![a];
                let variants =
                    vec![Variant::positional("None", &[]), Variant::positional("Some", &arguments)];
                Ty::Enum { name: "Option".into(), arguments, variants }
            }
            7 => {
                self.needs("enum Either<A, B> { Left(A), Right(B) }");
                let arguments = vec![a, b];
                let variants = vec![
                    Variant::positional("Left", &arguments[..1]),
                    Variant::positional("Right", &arguments[1..]),
                ];
                Ty::Enum { name: "Either".into(), arguments, variants }
            }
            8..11 => self.enum_type(declarations),
            _ => {
                let (name, refined) = (self.fresh("N"), self.random.bool());
                self.needs("fn natural(x: Word) -> bool { x >= 0 }");
                declarations.push(format!(
                    "newtype {name} = Word{};",
                    if refined { " where natural" } else { "" }
                ));
                Ty::Newtype { name, refined }
            }
        }
    }

    fn enum_type(&mut self, declarations: &mut Vec<String>) -> Ty {
        let (name, plain) = (self.fresh("E"), self.random.bool());
        let (mut variants, mut written, mut discriminant) = (Vec::new(), Vec::new(), 0);
        for index in 0..self.random.u32(1..=4) {
            let fields = if plain { Vec::new() } else { self.some_types(0) };
            let variant =
                Variant { name: format!("V{index}"), fields, named_fields: self.chance(30) };
            discriminant += self.pick(&[0, 0, 1, 300, 70_000]);
            let numbered =
                if plain { format!(" = {}", discriminant + index) } else { String::new() };
            written.push(variant.with(names(&variant.fields)) + &numbered);
            variants.push(variant);
        }
        declarations.push(format!("enum {name} {{ {} }}", list(written)));
        Ty::Enum { name, arguments: Vec::new(), variants }
    }
}
