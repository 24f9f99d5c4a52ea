//! Functions, and the traits and `impl` blocks that hold them.

use super::expr::Context;
use super::recovery::Damage;
use super::{Parsed, Parser, Reported};
use crate::ast::{
    BlockId, Category, Function, FunctionId, Ident, Impl, Modifiers, Param, Path, PatternKind,
    Trait, TypeKind,
};
use crate::codes;
use crate::token::{Kind, Role};

const MODIFIERS: [&str; 6] = ["pub", "export", "signed", "ephemeral", "pure", "const"];

fn category(kind: Kind) -> Option<Category> {
    match kind {
        Kind::Fn => Some(Category::Fn),
        Kind::Yield => Some(Category::Yield),
        Kind::Loop => Some(Category::Loop),
        _ => None,
    }
}

impl Parser<'_> {
    pub(super) fn starts_function(&self) -> bool {
        let modifiers =
            (self.at..).take_while(|&index| MODIFIERS.contains(&self.text_of(index))).count();
        category(self.peek(modifiers)).is_some()
    }

    fn modifiers(&mut self) -> Modifiers {
        let mut modifiers = Modifiers::default();
        loop {
            let word = self.text_of(self.at);
            let slot = match word {
                "pub" => &mut modifiers.public,
                "export" => &mut modifiers.export,
                "signed" => &mut modifiers.signed,
                "ephemeral" => &mut modifiers.ephemeral,
                "pure" => &mut modifiers.pure,
                "const" => {
                    let span = self.bump();
                    self.refuse(
                        codes::UNSUPPORTED,
                        span,
                        "a function needs no `const`",
                        "remove it: any `fn` can run at compile time",
                    );
                    continue;
                }
                _ => return modifiers,
            };
            let span = self.bump();
            if slot.replace(span).is_some() {
                self.refuse(codes::MISPLACED, span, format!("`{word}` is given twice"), "keep one");
            }
        }
    }

    pub(super) fn function(
        &mut self,
        name: &mut Option<Ident>,
        has_body: bool,
    ) -> Parsed<FunctionId> {
        let start = self.span();
        self.names.enter_function();
        let modifiers = self.modifiers();
        let category = category(self.kind()).ok_or_else(|| self.expected("`fn`"))?;
        self.bump();
        let name = name.insert(self.cased_ident("a function", false)?).clone();
        let (generics, params) = (Vec::new(), Vec::new());
        let mut function = Function {
            modifiers,
            category,
            name,
            generics,
            params,
            result: None,
            guard: None,
            body: None,
            span: start,
        };
        if let Err(reported) = self.signature(&mut function, has_body) {
            self.check_body_of_broken_function();
            return Err(reported);
        }
        if has_body {
            function.body = Some(self.body()?);
        } else if self.is(Kind::OpenBrace) {
            self.refuse(
                codes::UNSUPPORTED,
                self.span(),
                "a method of a trait has no body",
                "end it with `;`, and give the body in each `impl`",
            );
            self.block()?;
        } else {
            self.end_statement()?;
        }
        function.span = self.since(start);
        Ok(self.ast.functions.push(function))
    }

    fn signature(&mut self, function: &mut Function, has_body: bool) -> Parsed<()> {
        function.generics = self.generic_params()?;
        function.params = self.attached_list(|p| p.param(has_body))?;
        if matches!(self.kind(), Kind::Colon | Kind::FatArrow)
            || (self.is(Kind::Ident) && !self.starts_line())
        {
            return Err(self.expected_with("`->` or `{`", |error| {
                error.with_remedy("write the result as `-> Type`")
            }));
        }
        function.result = self.after(Kind::Arrow, Self::ty)?;
        function.guard = self.after(Kind::When, |p| p.expr_in(Context::Condition))?;
        Ok(())
    }

    /// The body may hold mistakes of its own.
    fn check_body_of_broken_function(&mut self) {
        while !self.is(Kind::OpenBrace) && !self.starts_line() {
            self.bump();
        }
        let ends_line = self.token(self.at + 1).first_on_line;
        if self.is(Kind::OpenBrace) && ends_line && self.damage < Damage::Item {
            self.block().ok();
        }
    }

    fn body(&mut self) -> Parsed<BlockId> {
        let start = self.span();
        if !self.is(Kind::OpenBrace) {
            return Err(self.expected("`{` and the body of the function"));
        }
        self.mark(Role::Body);
        match self.block() {
            Ok(body) if self.damage == Damage::None => Ok(body),
            Ok(_) => {
                self.damage = Damage::None;
                Ok(self.unknown_block(self.since(start)))
            }
            Err(Reported) => {
                self.abandon_item();
                Ok(self.unknown_block(self.since(start)))
            }
        }
    }

    fn param(&mut self, has_body: bool) -> Parsed<Param> {
        let start = self.span();
        let self_at = self.at + 1 + usize::from(self.text_of(self.at + 1) == "mut");
        if self.is(Kind::Amp) && self.text_of(self_at) == "self" {
            self.mark(Role::Prefix);
            self.bump();
            let mutable = self.eat_word("mut");
            let name = self.ident("`self`")?;
            let span = self.since(start);
            let segments = vec![Ident { name: "Self".into(), span: name.span }];
            let target = self.add_type(
                TypeKind::Path(Path { segments, args: Vec::new(), span: name.span }),
                name.span,
            );
            let ty = Some(self.add_type(TypeKind::Ref { mutable, target }, span));
            return Ok(Param { pattern: self.binding(name, false), ty, span });
        }
        let is_lone_type = matches!(self.kind(), Kind::Amp | Kind::OpenBracket)
            || self.text_of(self.at).starts_with(|first: char| first.is_ascii_uppercase());
        if !has_body && is_lone_type {
            let ty = Some(self.ty()?);
            let span = self.since(start);
            return Ok(Param { pattern: self.add_pattern(PatternKind::Wildcard, span), ty, span });
        }
        let pattern = self.declaring_pattern()?;
        if self.is(Kind::Ident) {
            return Err(self.expected_with("`:`", |error| {
                error.with_remedy("write a parameter as `name: Type`")
            }));
        }
        let ty = self.after(Kind::Colon, Self::ty)?;
        Ok(Param { pattern, ty, span: self.since(start) })
    }

    fn methods(&mut self, have_bodies: bool) -> Parsed<Vec<FunctionId>> {
        self.mark(Role::Body);
        self.expect(Kind::OpenBrace)?;
        let mut methods = Vec::new();
        while !self.eat(Kind::CloseBrace) {
            if !self.starts_function() {
                return Err(self.expected("a method or `}`"));
            }
            self.mark_lead();
            methods.push(self.function(&mut None, have_bodies)?);
            if self.damage == Damage::Item {
                return Err(Reported);
            }
        }
        Ok(methods)
    }

    pub(super) fn trait_item(&mut self, name: &mut Option<Ident>) -> Parsed<Trait> {
        let name = self.type_name("a trait", name)?;
        Ok(Trait { name, generics: self.generic_params()?, methods: self.methods(false)? })
    }

    pub(super) fn impl_item(&mut self) -> Parsed<Impl> {
        self.bump();
        let generics = self.generic_params()?;
        let first = self.ty()?;
        let (trait_path, self_type) =
            match (self.after(Kind::For, Self::ty)?, &self.ast[first].kind) {
                (None, _) => (None, first),
                (Some(self_type), TypeKind::Path(path)) => (Some(path.clone()), self_type),
                (Some(_), _) => {
                    return Err(self.refuse(
                        codes::UNEXPECTED,
                        self.ast[first].span,
                        "expected a trait, found a type",
                        "write `impl Trait for Type`",
                    ));
                }
            };
        Ok(Impl { generics, trait_path, self_type, methods: self.methods(true)? })
    }
}
