//! Expressions of any type. Each is written so that it can stand as an operand or a receiver.

use super::scope::{Effects, Permission};
use super::types::Ty;
use super::{Generator, braces};

impl Generator<'_> {
    pub(super) fn expression(&mut self, ty: &Ty) -> String {
        self.node(Some(ty), |generator| generator.any_form(ty)).unwrap_or_else(|| self.plainest(ty))
    }

    /// An expression one level down.
    pub(super) fn operand(&mut self, ty: &Ty) -> String {
        self.deeper(|generator| generator.expression(ty))
    }

    /// What stands for an expression that the plan leaves out. It draws nothing from the parent.
    fn plainest(&mut self, ty: &Ty) -> String {
        let parent = std::mem::replace(&mut self.random, fastrand::Rng::with_seed(0));
        let literal = if ty.is_integer() { format!("1{ty}") } else { self.literal(ty) };
        self.random = parent;
        literal
    }

    fn read(&mut self, ty: &Ty) -> Option<String> {
        Some(self.place(Permission::Read, &|it| it == ty)?.text)
    }

    fn any_form(&mut self, ty: &Ty) -> String {
        if self.depth == 0 {
            return self.one_of(&[
                (8, &|it| it.read(ty)),
                (2, &|it| it.converted_place(ty)),
                (1, &|it| Some(it.literal(ty))),
            ]);
        }
        self.one_of(&[
            (45, &|it| it.operation(ty)),
            (22, &|it| it.read(ty)),
            (2, &|it| Some(it.literal(ty))),
            (12, &|it| it.call_giving(ty)),
            (8, &|it| it.yielded(ty)),
            (4, &|it| Some(it.conditional(ty))),
            (3, &|it| Some(format!("({})", it.matching(&|it| it.operand(ty))))),
            (2, &|it| Some(format!("({})", it.block(Some(ty))))),
            (1, &|it| Some(format!("(checked {})", braces([it.operand(ty)])))),
            (1, &|it| Some(format!("(declassify (classify {}@Secret)@Secret)", it.operand(ty)))),
            (3, &|it| it.generic_call(ty)),
            (2, &|it| it.ask(ty)),
            (3, &|it| it.guarded_element(ty)),
            (2, &|it| it.part_of_temporary(ty)),
        ])
    }

    fn operation(&mut self, ty: &Ty) -> Option<String> {
        match ty {
            Ty::Bool => Some(self.condition()),
            &Ty::Int(int) => Some(self.integer(ty, int)),
            Ty::Float(_) | Ty::Fixed(_) => Some(self.fraction(ty)),
            Ty::Multiword { .. } if self.chance(70) => Some(self.multiword(ty)),
            // Only a literal is appended, so that a loop does not double a text.
            Ty::Text => Some(format!("({} + {})", self.operand(ty), self.literal(ty))),
            Ty::Newtype { name, refined } => {
                let inner = self.operand(&self.word.clone());
                Some(match (self.dares() || !refined, self.random.bool()) {
                    (true, _) => format!("{name}({inner})"),
                    (false, true) => format!("{name}({inner} band 1023)"),
                    (false, false) => format!(
                        "({name}({inner}) {{ ok(n) => n, invalid_newtype(x) => {name}(x band 7) }})"
                    ),
                })
            }
            Ty::Enum { variants, .. }
                if variants.iter().all(|it| it.fields.is_empty()) && self.chance(30) =>
            {
                let (number, other) = (self.operand(&self.word.clone()), self.operand(ty));
                let handled = if self.dares() {
                    String::new()
                } else {
                    format!(", invalid_discriminant(_) => {other}")
                };
                Some(format!("(({number} band 3) as {ty} {{ ok(e) => e{handled} }})"))
            }
            _ => Some(self.construct(ty, &|generator, part| generator.operand(part))),
        }
    }

    fn condition(&mut self) -> String {
        let orderings = ["<", "<=", ">", ">=", "==", "!="];
        let ordered = |ty: &Ty| ty.is_number() || matches!(ty, Ty::Multiword { .. } | Ty::Text);
        self.one_of(&[
            (5, &|it| {
                let ty = it.type_that(ordered)?;
                Some(format!("({} {} {})", it.operand(&ty), it.pick(&orderings), it.operand(&ty)))
            }),
            (5, &|it| {
                let ty = it.type_that(ordered)?;
                Some(format!("({} {} {})", it.operand(&ty), it.pick(&orderings), it.literal(&ty)))
            }),
            (2, &|it| {
                let ty = it.any_type();
                Some(format!(
                    "({} {} {})",
                    it.operand(&ty),
                    it.pick(&["==", "!="]),
                    it.operand(&ty)
                ))
            }),
            (3, &|it| {
                let operator = it.pick(&["and", "or", "xor", "andalso", "orelse"]);
                Some(format!("({} {operator} {})", it.expression(&Ty::Bool), it.operand(&Ty::Bool)))
            }),
            (1, &|it| Some(format!("(not {})", it.expression(&Ty::Bool)))),
        ])
    }

    fn conditional(&mut self, ty: &Ty) -> String {
        let condition = self.at_depth(1, |generator| generator.expression(&Ty::Bool));
        format!("(if {condition} {{ {} }} else {{ {} }})", self.operand(ty), self.operand(ty))
    }

    pub(super) fn yield_expression(&mut self) -> Option<(String, Ty)> {
        let (input, output) =
            self.context.stream.clone().filter(|_| self.context.effects == Effects::Yields)?;
        Some((format!("(yield {})", self.operand(&output)), input))
    }

    fn yielded(&mut self, ty: &Ty) -> Option<String> {
        let (value, input) = self.yield_expression()?;
        if input == *ty { Some(value) } else { self.convert(&value, &input, ty) }
    }

    fn converted_place(&mut self, ty: &Ty) -> Option<String> {
        let place = self.place(Permission::Read, &Ty::is_number)?;
        self.convert(&place.text, &place.ty, ty)
    }

    /// An element that a test or an outcome arm protects. A daring test is off by one.
    fn guarded_element(&mut self, ty: &Ty) -> Option<String> {
        let sequence = self.at_depth(0, |it| {
            it.place(
                Permission::Read,
                &|it| matches!(it, Ty::Array(element, _) if **element == *ty),
            )
        })?;
        let (text, word) = (&sequence.text, self.word.clone());
        let (index, other) = (self.operand(&word), self.operand(ty));
        let (name, below) = (self.fresh("i"), if self.dares() { "<=" } else { "<" });
        let read = match self.random.bool() {
            true => format!(
                "if {name} >= 0 andalso {name} {below} {text}.len() {{ {text}[{name}] }} else {{ {other} }}"
            ),
            false => format!("{text}[{name}] {{ ok(e) => e, invalid_index(_) => {other} }}"),
        };
        Some(format!("({{ let {name} = {index}; {read} }})"))
    }

    fn part_of_temporary(&mut self, ty: &Ty) -> Option<String> {
        let whole = self.type_that(|it| it.parts().contains(ty))?;
        let (value, position) =
            (self.operand(&whole), whole.parts().iter().position(|it| it == ty)?);
        Some(match whole {
            Ty::Array(_, length) => format!("{value}[{}]", self.random.usize(..length)),
            Ty::Tuple(_) => format!("{value}.{position}"),
            _ => format!("{value}.f{position}"),
        })
    }
}
