//! Types, labels, paths, and generic parameters and arguments.

use super::{Parsed, Parser};
use crate::ast::{
    ExprId, GenericArg, GenericParam, GenericParamKind, Ident, Path, Type, TypeId, TypeKind,
};
use crate::token::{Kind, Role};
use crate::{Span, codes};

impl Parser<'_> {
    pub(super) fn add_type(&mut self, kind: TypeKind, span: Span) -> TypeId {
        self.ast.types.push(Type { kind, span })
    }

    pub(super) fn ty(&mut self) -> Parsed<TypeId> {
        self.labelled_type(false)
    }

    /// The type after `as`, which a comparison may follow.
    pub(super) fn cast_type(&mut self) -> Parsed<TypeId> {
        self.labelled_type(true)
    }

    fn labelled_type(&mut self, in_cast: bool) -> Parsed<TypeId> {
        let start = self.span();
        let inner = self.nested(|p| p.unlabelled_type(in_cast))?;
        if !self.eat(Kind::At) {
            return Ok(inner);
        }
        let (labels, negative) = self.labels()?;
        Ok(self.add_type(TypeKind::Labelled { inner, labels, negative }, self.since(start)))
    }

    fn unlabelled_type(&mut self, in_cast: bool) -> Parsed<TypeId> {
        let start = self.span();
        let kind = match self.kind() {
            Kind::Ident => TypeKind::Path(self.type_path(in_cast)?),
            Kind::OpenParen => {
                return self.parenthesised(Self::ty, |p, types, span| {
                    p.add_type(TypeKind::Tuple(types), span)
                });
            }
            Kind::OpenBracket => self.bracketed_type()?,
            Kind::Amp => {
                self.mark(Role::Prefix);
                self.bump();
                TypeKind::Ref { mutable: self.eat_word("mut"), target: self.ty()? }
            }
            Kind::Star => {
                return Err(self.refuse(
                    codes::UNSUPPORTED,
                    start,
                    "there are no pointers",
                    "write a reference: `&T`, `&mut T` or `&[T]`",
                ));
            }
            Kind::Fn => {
                return Err(self.refuse(
                    codes::UNSUPPORTED,
                    start,
                    "functions are not values",
                    "pass an enum and `match` on it, or use a trait",
                ));
            }
            _ => return Err(self.expected("a type")),
        };
        if !in_cast && self.is(Kind::OpenBracket) && self.is_joined(0) {
            return Err(self.refuse(
                codes::UNSUPPORTED,
                self.span(),
                "brackets go around the element type",
                "write an array type as `[Type; 8]`",
            ));
        }
        Ok(self.add_type(kind, self.since(start)))
    }

    fn bracketed_type(&mut self) -> Parsed<TypeKind> {
        let open = self.bump();
        let element = self.ty()?;
        let kind = if !self.eat(Kind::Semicolon) {
            self.close(open, Kind::CloseBracket, "`;` or `]`")?;
            return Ok(TypeKind::Slice { element, longest: None });
        } else if self.eat(Kind::DotDotEq) {
            TypeKind::Slice { element, longest: Some(self.expr()?) }
        } else if self.is(Kind::DotDot) {
            return Err(self.expected_with("`..=`", |error| {
                error.with_remedy("give the longest length as in `&[u8; ..=256]`")
            }));
        } else {
            TypeKind::Array { element, length: self.expr()? }
        };
        self.close(open, Kind::CloseBracket, "`]`")?;
        Ok(kind)
    }

    /// What follows an `@`: the labels, and whether they are negative.
    pub(super) fn labels(&mut self) -> Parsed<(Vec<Ident>, bool)> {
        let start = self.span();
        let label = |p: &mut Self| Ok((p.eat(Kind::Bang), p.cased_ident("a label", true)?));
        let labels = if self.is(Kind::OpenBrace) {
            self.list(Kind::OpenBrace, Kind::CloseBrace, label)?
        } else {
            vec![label(self)?]
        };
        let negative = labels.iter().any(|(negative, _)| *negative);
        if negative && labels.iter().any(|(negative, _)| !negative) {
            let remedy = "list either the labels that are allowed or, with `!`, those that are not";
            return Err(self.refuse(
                codes::MISPLACED,
                self.since(start),
                "this set mixes positive and negative labels",
                remedy,
            ));
        }
        Ok((labels.into_iter().map(|(_, label)| label).collect(), negative))
    }

    /// A path in an expression or a pattern, where arguments follow `::`.
    pub(super) fn value_path(&mut self, what: &str) -> Parsed<Path> {
        let start = self.span();
        let mut segments = vec![self.ident(what)?];
        let mut args = Vec::new();
        while self.eat(Kind::ColonColon) {
            if self.is(Kind::Less) && args.is_empty() {
                args = self.generic_args()?;
            } else {
                segments.push(self.ident("a name")?);
            }
        }
        Ok(Path { segments, args, span: self.since(start) })
    }

    fn type_path(&mut self, in_cast: bool) -> Parsed<Path> {
        let mut path = self.value_path("a type")?;
        if self.is(Kind::Less)
            && path.args.is_empty()
            && (!in_cast || self.opens_cast_arguments(path.last()))
        {
            path.args = self.generic_args()?;
            path.span = self.since(path.span);
        }
        Ok(path)
    }

    /// Tells `x as Fixed<8>` from `x as Word < y`.
    fn opens_cast_arguments(&self, name: &Ident) -> bool {
        match name.name.as_str() {
            "Word" | "Byte" | "Float" | "Text" => false,
            "Multiword" | "Option" => true,
            _ => name.is_upper() && (self.is_joined(0) || self.peek(2) == Kind::Greater),
        }
    }

    fn generic_args(&mut self) -> Parsed<Vec<GenericArg>> {
        self.angled_list(|p| {
            if p.starts_const_argument() {
                p.const_argument().map(GenericArg::Const)
            } else {
                p.ty().map(GenericArg::Type)
            }
        })
    }

    /// Arithmetic shows itself by a number or an operator before any mark that only a type has.
    fn starts_const_argument(&self) -> bool {
        const FURTHEST: usize = 64;
        let is_shared = |kind: &Kind| {
            matches!(kind, Kind::Ident | Kind::ColonColon | Kind::OpenParen | Kind::CloseParen)
        };
        let decisive = (0..FURTHEST).map(|ahead| self.peek(ahead)).find(|kind| !is_shared(kind));
        matches!(
            decisive,
            Some(
                Kind::Number
                    | Kind::Plus
                    | Kind::Minus
                    | Kind::Star
                    | Kind::Slash
                    | Kind::Percent
                    | Kind::OpenBrace
            )
        )
    }

    fn const_argument(&mut self) -> Parsed<ExprId> {
        self.nested(Self::arithmetic)
    }

    pub(super) fn generic_params(&mut self) -> Parsed<Vec<GenericParam>> {
        if self.is(Kind::Less) { self.angled_list(Self::generic_param) } else { Ok(Vec::new()) }
    }

    fn generic_param(&mut self) -> Parsed<GenericParam> {
        if self.eat(Kind::Const) {
            let name = self.ident("the name of a constant parameter")?;
            return Ok(GenericParam {
                name,
                kind: GenericParamKind::Const { ty: self.after(Kind::Colon, Self::ty)? },
            });
        }
        let name = self.cased_ident("a type parameter", true)?;
        let mut bounds = Vec::new();
        let mut more = self.eat(Kind::Colon);
        while more {
            bounds.push(self.type_path(false)?);
            more = self.eat(Kind::Plus);
        }
        Ok(GenericParam { name, kind: GenericParamKind::Type { bounds } })
    }
}
