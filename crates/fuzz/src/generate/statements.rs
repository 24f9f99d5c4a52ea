//! Blocks and statements.

use super::calls::ampersand;
use super::scope::{Permission, Storage};
use super::types::{Int, Ty};
use super::{Generator, braces};

impl Generator<'_> {
    /// A block one level down, with a value if it has a type.
    pub(super) fn block(&mut self, ty: Option<&Ty>) -> String {
        self.scoped(|it| {
            it.deeper(|it| {
                let count = it.random.u32(1..it.breadth.max(2));
                let mut lines = it.statements(count);
                lines.extend(ty.map(|ty| it.expression(ty)));
                braces(lines)
            })
        })
    }

    /// Statements in the current scope, and one more that shows the host a variable of theirs.
    pub(super) fn statements(&mut self, count: u32) -> Vec<String> {
        let first = self.variables.len();
        let mut lines: Vec<_> =
            (0..count).filter_map(|_| self.node(None, Self::statement)).collect();
        lines.extend(
            self.node(None, |it| {
                let (name, ty) = it.pick_stable(it.locals_since(first))?;
                it.show(&name, &ty)
            })
            .flatten(),
        );
        lines
    }

    fn statement(&mut self) -> String {
        let nested = |weight| if self.depth > 0 { weight } else { 0 };
        self.one_of(&[
            (12, &|it| Some(it.declaration())),
            (30, &|it| it.assignment()),
            (16, &|it| {
                let (call, ty) = it.call(&|_| true)?;
                Some(it.keep(&call, &ty))
            }),
            (10, &|it| {
                let (input, ty) = it.yield_expression()?;
                Some(it.keep(&input, &ty))
            }),
            (4, &|it| {
                let place = it.value_place(Permission::Read)?;
                it.show(&place.text, &place.ty)
            }),
            (10, &|it| it.exit()),
            (2, &|it| it.dares().then(|| format!("assert {};", it.value(&Ty::Bool)))),
            (2, &|it| it.lend_to_host()),
            (3, &|it| it.split_loan()),
            (nested(10), &|it| Some(it.branching())),
            (nested(4), &|it| Some(it.matching(&|it| it.block(None)) + ";")),
            (nested(20), &|it| Some(it.looping())),
            (nested(5), &|it| it.with_reference()),
        ])
    }

    /// An expression for a statement, which has room for an operator at any depth.
    pub(super) fn value(&mut self, ty: &Ty) -> String {
        self.at_depth(self.depth.clamp(1, 2), |it| it.expression(ty))
    }

    pub(super) fn declaration(&mut self) -> String {
        let ty = self.any_type();
        let value = self.value(&ty);
        if self.chance(15) {
            return format!("let {} = {value};", self.pattern(&ty, false));
        }
        self.define(&value, &ty)
    }

    pub(super) fn define(&mut self, value: &str, ty: &Ty) -> String {
        let (name, mutable) = (self.fresh("v"), self.chance(85));
        self.declare(&name, ty, mutable, Storage::Local);
        format!("let {}{name}: {ty} = {value};", if mutable { "mut " } else { "" })
    }

    /// Puts a value in a new variable or an old place.
    fn keep(&mut self, value: &str, ty: &Ty) -> String {
        match self.place(Permission::Write, &|it| it == ty).filter(|_| self.chance(60)) {
            Some(place) => format!("{} = {value};", place.text),
            None => self.define(value, ty),
        }
    }

    fn assignment(&mut self) -> Option<String> {
        let place = self.value_place(Permission::Write)?;
        let (text, value) = (&place.text, self.value(&place.ty));
        let exact = matches!(place.ty, Ty::Int(Int { wraps: false, .. }));
        let accumulates = place.ty.is_number() && self.chance(60);
        Some(match (accumulates, exact && !self.dares()) {
            (false, _) => format!("{text} = {value};"),
            (true, false) => format!("{text} {} {value};", self.pick(&["+=", "+=", "-=", "*="])),
            (true, true) => format!("{text} = {text}.wrapping_add({value});"),
        })
    }

    fn exit(&mut self) -> Option<String> {
        let exit = match (self.context.in_loop, self.context.result.clone(), self.random.u32(..5)) {
            (true, _, 0 | 1) => "break".into(),
            (true, _, 2 | 3) => "continue".into(),
            (_, Some(ty), 4) => format!("return {}", self.operand(&ty)),
            _ => return None,
        };
        Some(format!("if {} {{ {exit}; }}", self.value(&Ty::Bool)))
    }

    fn branching(&mut self) -> String {
        let head = format!("if {} {}", self.value(&Ty::Bool), self.block(None));
        match self.random.u32(..6) {
            0..3 => head,
            3 | 4 => format!("{head} else {}", self.block(None)),
            _ => format!("{head} else {}", self.branching()),
        }
    }

    fn with_reference(&mut self) -> Option<String> {
        let (mut ty, mutable) = (self.any_type(), self.chance(75));
        if matches!(ty, Ty::Array(..)) && self.chance(60) {
            ty = ty.parts()[0].array(0);
        }
        self.scoped(|it| {
            let (place, name, reference) =
                (it.borrow(&ty, mutable)?, it.fresh("r"), ampersand(mutable));
            it.declare(&name, &ty, mutable, Storage::Reference);
            Some(braces([
                format!("let {name}: {reference}{ty} = {reference}{};", place.text),
                it.block(None),
            ]))
        })
    }
}
