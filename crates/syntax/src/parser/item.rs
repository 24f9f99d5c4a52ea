//! Declarations, but for functions, traits and `impl` blocks.

use super::expr::Context;
use super::{Parsed, Parser, Reported};
use crate::ast::{
    Const, Data, DataKind, Enum, Field, Ident, Item, ItemKind, Literal, NativeParam,
    NativeSignature, Newtype, Path, Require, Struct, Use, Variant,
};
use crate::token::{Kind, Role};
use crate::{MAX_ERRORS, codes, literal};

/// The unreserved words that can open an item.
pub(super) const OPENING_WORDS: [&str; 10] = [
    "data",
    "ephemeral",
    "export",
    "import",
    "private",
    "pub",
    "pure",
    "require",
    "shared",
    "signed",
];

impl Parser<'_> {
    pub(super) fn items(&mut self) -> Vec<Item> {
        let mut items = Vec::new();
        while !self.is(Kind::End) && self.errors.len() <= MAX_ERRORS {
            if !self.eat(Kind::Semicolon) {
                self.mark_lead();
                self.recovering_item(&mut items);
            }
        }
        items
    }

    /// Sets `name` as soon as it is known, so that a broken item can keep it.
    pub(super) fn item(&mut self, name: &mut Option<Ident>) -> Parsed<ItemKind> {
        if self.starts_function() {
            return self.function(name, true).map(ItemKind::Function);
        }
        self.eat_word("pub");
        match (self.kind(), self.text_of(self.at)) {
            (Kind::Use, _) => self.native(name).map(ItemKind::Use),
            (Kind::Struct, _) => self.structure(name).map(ItemKind::Struct),
            (Kind::Enum, _) => self.enumeration(name).map(ItemKind::Enum),
            (Kind::Newtype, _) => self.newtype(name).map(ItemKind::Newtype),
            (Kind::Trait, _) => self.trait_item(name).map(ItemKind::Trait),
            (Kind::Impl, _) => self.impl_item().map(ItemKind::Impl),
            (Kind::Const, _)
                if self.text_of(self.at + 1) == "data"
                    && !matches!(self.peek(2), Kind::Colon | Kind::Eq) =>
            {
                self.data(DataKind::Const, name)
            }
            (Kind::Const, _) => self.constant(name).map(ItemKind::Const),
            (Kind::Ident, "data" | "shared") => self.data(DataKind::Shared, name),
            (Kind::Ident, "private") => self.data(DataKind::Private, name),
            (Kind::Ident, "import") => self.import(name),
            (Kind::Ident, "require") => self.require().map(ItemKind::Require),
            _ => Err(self.not_an_item(name)),
        }
    }

    fn not_an_item(&mut self, name: &mut Option<Ident>) -> Reported {
        let declares = self.peek(1) == Kind::Ident;
        let remedy = match self.text_of(self.at) {
            "let" | "static" | "var" => {
                "declare a constant with `const`, or state in `private data name { … }`"
            }
            "type" | "typedef" => "declare a type with `struct`, `enum` or `newtype`",
            "mod" | "include" => "write `import name;` to use another file",
            "extern" => "declare a host function with `use host::name(Word) -> Word`",
            _ if self.peek(1 + usize::from(declares)) == Kind::OpenParen => {
                "write a function as `fn name(x: Word) -> Word { … }`"
            }
            _ => {
                "a file holds only declarations, such as `fn`, `struct`, `const` and `data`; statements go in a function"
            }
        };
        let reported = self.expected_with("a declaration", |error| error.with_remedy(remedy));
        if declares {
            self.bump();
            self.eat_word("mut");
        }
        if self.is(Kind::Ident) && (declares || self.peek(1) == Kind::OpenParen) {
            *name = self.ident("a name").ok();
        }
        reported
    }

    /// Takes the opening word and the name of a type or trait.
    pub(super) fn type_name(&mut self, what: &str, name: &mut Option<Ident>) -> Parsed<Ident> {
        self.bump();
        Ok(name.insert(self.cased_ident(what, true)?).clone())
    }

    fn native(&mut self, name: &mut Option<Ident>) -> Parsed<Use> {
        self.bump();
        let external = self.peek(1) == Kind::Ident && self.eat_word("external");
        let start = self.span();
        let mut segments = vec![self.ident("the name of a native function")?];
        let mut wildcard = false;
        while !wildcard && self.eat(Kind::ColonColon) {
            wildcard = self.eat(Kind::Star);
            if !wildcard {
                segments.push(self.ident("a name or `*`")?);
            }
        }
        *name = segments.last().cloned();
        let path = Path { segments, args: Vec::new(), span: self.since(start) };
        let signature =
            (!wildcard && self.is(Kind::OpenParen)).then(|| self.native_signature()).transpose()?;
        Ok(Use { external, path, wildcard, signature })
    }

    fn native_signature(&mut self) -> Parsed<NativeSignature> {
        let start = self.span();
        let params = self.attached_list(|p| {
            let name = (p.peek(1) == Kind::Colon).then(|| p.ident("a parameter")).transpose()?;
            p.eat(Kind::Colon);
            Ok(NativeParam { name, ty: p.ty()? })
        })?;
        let result = self.after(Kind::Arrow, Self::ty)?;
        Ok(NativeSignature { params, result, span: self.since(start) })
    }

    fn import(&mut self, name: &mut Option<Ident>) -> Parsed<ItemKind> {
        self.bump();
        let remedy = "`import dsp;` reads `dsp.plim`, and its items are then called `dsp::name`";
        if !self.is(Kind::Ident) {
            return Err(
                self.expected_with("the name of a module", |error| error.with_remedy(remedy))
            );
        }
        let module = name.insert(self.ident("the name of a module")?).clone();
        if !self.is(Kind::Semicolon) && !self.starts_line() {
            return Err(self.expected_with("`;`", |error| error.with_remedy(remedy)));
        }
        self.end_statement()?;
        Ok(ItemKind::Import(module))
    }

    fn require(&mut self) -> Parsed<Require> {
        self.bump();
        let names_word = self.eat_word("word");
        let exact = self.eat(Kind::EqEq);
        let compares = exact || (self.eat(Kind::Greater) && self.eat(Kind::Eq));
        if compares && !exact {
            self.tokens[self.at - 1].role = Role::Attached;
        }
        if names_word
            && compares
            && self.is(Kind::Number)
            && let Ok(Literal::Int { value, suffix: None, .. }) =
                literal::number(self.text_of(self.at), self.span())
        {
            self.bump();
            self.end_statement()?;
            return Ok(Require { exact, word_bits: value });
        }
        let remedy = "write `require word >= 32;` or `require word == 32;`";
        Err(self.expected_with("a requirement on the width of `Word`", |error| {
            error.with_remedy(remedy)
        }))
    }

    fn constant(&mut self, name: &mut Option<Ident>) -> Parsed<Const> {
        self.bump();
        let name = name.insert(self.ident("the name of a constant")?).clone();
        let ty = self.after(Kind::Colon, Self::ty)?;
        self.expect(Kind::Eq)?;
        let value = self.expr()?;
        self.end_statement()?;
        Ok(Const { name, ty, value })
    }

    fn structure(&mut self, name: &mut Option<Ident>) -> Parsed<Struct> {
        let name = self.type_name("a struct", name)?;
        let generics = self.generic_params()?;
        if self.is(Kind::OpenParen) {
            let remedy = "name them in braces, or write `newtype Name = Type;`";
            return Err(self.refuse(
                codes::UNSUPPORTED,
                self.span(),
                "the fields of a struct have names",
                remedy,
            ));
        }
        Ok(Struct { name, generics, fields: self.members(Self::field_without_value)? })
    }

    fn field(&mut self) -> Parsed<Field> {
        // Every field is visible wherever its type is, so `pub` changes nothing.
        if self.peek(1) == Kind::Ident {
            self.eat_word("pub");
        }
        let name = self.ident("the name of a field")?;
        if !self.eat(Kind::Colon) {
            return Err(self
                .expected_with("`:`", |error| error.with_remedy("write a field as `name: Type`")));
        }
        let ty = self.ty()?;
        let value = self.after(Kind::Eq, Self::expr)?;
        Ok(Field { span: self.since(name.span), name, ty, value })
    }

    fn field_without_value(&mut self) -> Parsed<Field> {
        let mut field = self.field()?;
        if let Some(value) = field.value.take() {
            let message = "only the fields of a data block have initial values";
            self.refuse(
                codes::MISPLACED,
                self.ast[value].span,
                message,
                "give the value where one of these is built",
            );
        }
        Ok(field)
    }

    fn enumeration(&mut self, name: &mut Option<Ident>) -> Parsed<Enum> {
        let name = self.type_name("an enum", name)?;
        Ok(Enum { name, generics: self.generic_params()?, variants: self.members(Self::variant)? })
    }

    fn variant(&mut self) -> Parsed<Variant> {
        let name = self.cased_ident("a variant", true)?;
        let (field_names, payload) = match self.kind() {
            Kind::OpenParen => (Vec::new(), self.attached_list(Self::ty)?),
            Kind::OpenBrace => self
                .members(Self::field_without_value)?
                .into_iter()
                .map(|field| (field.name, field.ty))
                .unzip(),
            _ => (Vec::new(), Vec::new()),
        };
        let discriminant = self.after(Kind::Eq, Self::expr)?;
        Ok(Variant { span: self.since(name.span), name, payload, field_names, discriminant })
    }

    fn newtype(&mut self, name: &mut Option<Ident>) -> Parsed<Newtype> {
        let name = self.type_name("a newtype", name)?;
        self.expect(Kind::Eq)?;
        let underlying = self.ty()?;
        let predicate = self
            .eat_word("where")
            .then(|| self.value_path("the name of a predicate"))
            .transpose()?;
        let mut newtype =
            Newtype { name, underlying, predicate, saturate_max: None, saturate_min: None };
        let mut more = self.eat_word("with");
        while more {
            let slot = match self.kind() {
                Kind::SaturateMax => &mut newtype.saturate_max,
                Kind::SaturateMin => &mut newtype.saturate_min,
                _ => return Err(self.expected("`saturate_max` or `saturate_min`")),
            };
            if slot.is_some() {
                self.refuse(
                    codes::MISPLACED,
                    self.span(),
                    format!("{} is given twice", self.kind().describe()),
                    "keep one",
                );
            }
            self.bump();
            self.expect(Kind::Eq)?;
            *slot = Some(self.expr_in(Context::Condition)?);
            more = self.eat(Kind::Comma);
        }
        Ok(newtype)
    }

    fn data(&mut self, kind: DataKind, name: &mut Option<Ident>) -> Parsed<ItemKind> {
        if !self.eat_word("data") {
            self.bump();
            if !self.eat_word("data") {
                return Err(self.expected_with("`data`", |error| {
                    error.with_remedy("write `private data name { field: Type }`")
                }));
            }
        }
        let name = name.insert(self.ident("the name of the data block")?).clone();
        Ok(ItemKind::Data(Data { kind, name, fields: self.members(Self::field)? }))
    }
}
