//! Patterns, and the `match`es that use them.

use super::scope::Permission;
use super::types::{Ty, named};
use super::{Generator, braces, list};

impl Generator<'_> {
    pub(super) fn guard(&mut self) -> String {
        self.confined(|it| it.at_depth(1, |it| it.expression(&Ty::Bool)))
    }

    /// Declares what it binds. Unless `refutable`, it matches every value.
    pub(super) fn pattern(&mut self, ty: &Ty, refutable: bool) -> String {
        let parts = |it: &mut Self, types: &[Ty]| {
            types.iter().map(|ty| it.pattern(ty, refutable)).collect::<Vec<_>>()
        };
        let inspects = self.chance(if refutable { 75 } else { 30 });
        match ty {
            Ty::Tuple(types) if inspects => format!("({})", list(parts(self, types))),
            Ty::Struct { name, fields, .. } if inspects => {
                format!("{name} {{ {} }}", list(named(parts(self, fields))))
            }
            Ty::Enum { name, variants, .. } if refutable && inspects => {
                let variant = self.pick(variants);
                format!("{name}::{}", variant.with(parts(self, &variant.fields)))
            }
            &Ty::Int(int) if refutable && inspects => {
                let (a, b) = (self.number_of(int), self.number_of(int));
                self.pick(&[
                    a.to_string(),
                    format!("{a} | {b}"),
                    format!("{}..={}", a.min(b), a.max(b)),
                ])
            }
            Ty::Bool | Ty::Text if refutable && inspects => self.literal(ty),
            _ if self.chance(20) => "_".into(),
            _ => self.bind(ty),
        }
    }

    /// A `match` whose arms `body` writes.
    pub(super) fn matching(&mut self, body: &dyn Fn(&mut Generator) -> String) -> String {
        let inspectable = |ty: &Ty| {
            matches!(ty, Ty::Int(_) | Ty::Enum { .. } | Ty::Tuple(_) | Ty::Struct { .. } | Ty::Text)
        };
        let (subject, ty) =
            match self.place(Permission::Read, &inspectable).filter(|_| self.chance(60)) {
                Some(place) => (place.text, place.ty),
                None => {
                    let ty = self.type_that(inspectable).unwrap_or(Ty::Bool);
                    (self.operand(&ty), ty)
                }
            };
        let mut arms = Vec::new();
        if ty.is_integer() && self.chance(30) {
            arms.extend((0..4).map(|key| format!("{key} => {},", self.at_depth(0, |it| body(it)))));
            arms.push(format!("_ => {},", body(self)));
            return format!("match {subject} % 6 {}", braces(arms));
        }
        for _ in 0..self.random.u32(1..=2) {
            arms.extend(self.node(None, |it| {
                it.scoped(|it| {
                    let pattern = it.pattern(&ty, true);
                    let guard =
                        if it.chance(25) { format!(" when {}", it.guard()) } else { String::new() };
                    format!("{pattern}{guard} => {},", body(it))
                })
            }));
        }
        arms.push(self.scoped(|it| format!("{} => {},", it.pattern(&ty, false), body(it))));
        format!("match {subject} {}", braces(arms))
    }
}
