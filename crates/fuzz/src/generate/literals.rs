//! Literals, and values built from parts. Every one states its type, so none depends on inference.

use super::types::{Int, Ty, named};
use super::{Generator, list};
use crate::edges;

pub(super) fn integer_literal(ty: &Ty, number: i128) -> String {
    if number < 0 { format!("({number}{ty})") } else { format!("{number}{ty}") }
}

impl Generator<'_> {
    pub(super) fn number_of(&mut self, int: Int) -> i128 {
        edges::integer(&mut self.random, int.least(), int.greatest())
    }

    pub(super) fn literal(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Bool => self.random.bool().to_string(),
            &Ty::Int(int) => integer_literal(ty, self.number_of(int)),
            Ty::Float(_) => {
                let digits = [
                    "0.0",
                    "-0.0",
                    "1.0",
                    "-1.5",
                    "0.1",
                    "3.25",
                    "255.9",
                    "-129.0",
                    "4294967296.0",
                    "3.0e38",
                    "1.0e-40",
                ];
                format!("({}{ty})", self.pick(&digits))
            }
            Ty::Fixed(_) => {
                format!("({}{ty})", self.pick(&["0.0", "1.0", "-1.0", "0.5", "-2.5", "7.5"]))
            }
            Ty::Text => format!("{:?}", edges::text(&mut self.random)),
            Ty::Newtype { name, .. } => format!("{name}({})", self.random.u32(..9)),
            _ => self.construct(ty, &|generator, part| generator.literal(part)),
        }
    }

    /// A value of a type with parts, each of which `part` writes.
    pub(super) fn construct(&mut self, ty: &Ty, part: &dyn Fn(&mut Self, &Ty) -> String) -> String {
        let parts = |generator: &mut Self, types: &[Ty]| {
            types.iter().map(|it| part(generator, it)).collect::<Vec<_>>()
        };
        match ty {
            Ty::Multiword { limbs, fraction_bits } => {
                let words = vec![self.word.clone(); *limbs];
                format!("Multiword::<{limbs}, {fraction_bits}>({})", list(parts(self, &words)))
            }
            Ty::Tuple(types) => format!("({})", list(parts(self, types))),
            Ty::Array(element, length) if *length > 4 || self.chance(25) => {
                format!("[{}; {length}]", part(self, element))
            }
            Ty::Array(element, length) => {
                format!("[{}]", list(parts(self, &vec![(**element).clone(); *length])))
            }
            Ty::Struct { name, fields, .. } => {
                let mut fields = named(parts(self, fields));
                self.random.shuffle(&mut fields);
                format!("({name} {{ {} }})", list(fields))
            }
            Ty::Enum { name, arguments, variants } => {
                let variant = self.pick(variants);
                let value = format!("{name}::{}", variant.with(parts(self, &variant.fields)));
                if arguments.is_empty() {
                    format!("({value})")
                } else {
                    format!("({{ let e: {ty} = {value}; e }})")
                }
            }
            _ => self.literal(ty),
        }
    }
}
