//! The declarations of every module, gathered by name. Nothing here looks at a type.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use plimsoll_syntax::ast::{self, GenericParam, Ident, ItemKind, Name};
use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::written::is_primitive;
use crate::codes;
use crate::index::NameKind;
use crate::modules::ModuleId;

macro_rules! ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        entity_impl!($name, "item");
    )*};
}
ids!(AdtId, TraitId, ImplId, DefId, ConstItemId, BlockId);

#[derive(Default)]
pub struct Items<'a> {
    pub scopes: SecondaryMap<ModuleId, Scope>,
    pub adts: PrimaryMap<AdtId, Rc<Adt<'a>>>,
    pub traits: PrimaryMap<TraitId, (ModuleId, &'a ast::Trait)>,
    pub impls: PrimaryMap<ImplId, (ModuleId, &'a ast::Impl)>,
    pub defs: PrimaryMap<DefId, Def<'a>>,
    pub consts: PrimaryMap<ConstItemId, (ModuleId, &'a ast::Const)>,
    pub blocks: PrimaryMap<BlockId, Rc<Block<'a>>>,
    /// The functions of all impls, by name and then in the order of their impls.
    pub methods: FxHashMap<Name, Vec<DefId>>,
}

impl Items<'_> {
    pub fn method(&self, owner: ImplId, name: &Name) -> Option<DefId> {
        let defs = self.methods.get(name)?;
        let at = defs.binary_search_by_key(&Some(owner), |&def| self.defs[def].owner).ok()?;
        Some(defs[at])
    }
}

/// One module's names. Types, functions and values do not hide each other.
#[derive(Clone, Default)]
pub struct Scope {
    pub types: Names<TypeItem>,
    pub functions: Names<DefId>,
    pub values: Names<ValueItem>,
    /// Names of declarations that did not parse.
    pub broken: FxHashSet<Name>,
}

pub type Names<T> = FxHashMap<Name, Declared<T>>;

#[derive(Clone, Copy)]
pub struct Declared<T> {
    pub item: T,
    pub public: bool,
    pub span: Span,
    pub kind: NameKind,
}

#[derive(Clone, Copy)]
pub enum TypeItem {
    Adt(AdtId),
    Trait(TraitId),
}

#[derive(Clone, Copy)]
pub enum ValueItem {
    Const(ConstItemId),
    Block(BlockId),
}

/// What one of the spaces of a scope holds.
trait Item {
    const KIND: NameKind;
}

impl Item for TypeItem {
    const KIND: NameKind = NameKind::Type;
}

impl Item for DefId {
    const KIND: NameKind = NameKind::Function;
}

impl Item for ValueItem {
    const KIND: NameKind = NameKind::Value;
}

/// A struct, an enum or a newtype. All are lists of variants; only an enum's has more than one.
pub struct Adt<'a> {
    pub module: ModuleId,
    pub name: &'a Ident,
    pub generics: &'a [GenericParam],
    pub kind: AdtKind<'a>,
    pub variants: Vec<Variant<'a>>,
    pub variant_positions: Positions,
}

#[derive(Clone, Copy)]
pub enum AdtKind<'a> {
    Struct,
    Enum(&'a ast::Enum),
    Newtype(&'a ast::Newtype),
}

impl<'a> Adt<'a> {
    pub fn newtype(&self) -> Option<&'a ast::Newtype> {
        match self.kind {
            AdtKind::Newtype(newtype) => Some(newtype),
            _ => None,
        }
    }

    pub fn is_enum(&self) -> bool {
        matches!(self.kind, AdtKind::Enum(_))
    }
}

pub struct Variant<'a> {
    pub name: &'a Ident,
    pub fields: Vec<ast::TypeId>,
    /// Empty when the fields go by position.
    pub field_names: Vec<&'a Ident>,
    pub field_positions: Positions,
}

pub type Positions = FxHashMap<Name, usize>;

pub struct Block<'a> {
    pub module: ModuleId,
    pub syntax: &'a ast::Data,
    pub positions: Positions,
}

/// A function with all its heads.
pub struct Def<'a> {
    pub module: ModuleId,
    pub owner: Option<ImplId>,
    /// Never empty. All have the same category and as many parameters, generic or not.
    pub heads: Vec<&'a ast::Function>,
    /// A head that disagreed or did not parse was left out.
    pub incomplete: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn collect_items(&mut self) {
        for (module, source) in self.modules.modules.iter() {
            for item in &source.syntax.items {
                self.collect_item(module, item);
            }
            // A head that did not parse may have been the one that covers the rest.
            let scope = &self.items.scopes[module];
            for declared in scope.broken.iter().filter_map(|name| scope.functions.get(name)) {
                self.items.defs[declared.item].incomplete = true;
            }
        }
    }

    fn collect_item(&mut self, module: ModuleId, item: &'a ast::Item) {
        let public = item.public;
        match &item.kind {
            ItemKind::Import(_) | ItemKind::Require(_) | ItemKind::Error(None) => {}
            ItemKind::Error(Some(name)) => {
                self.items.scopes[module].broken.insert(name.name.clone());
            }
            ItemKind::Use(declaration) => self.collect_native(module, declaration),
            ItemKind::Const(constant) => {
                let id = ValueItem::Const(self.items.consts.push((module, constant)));
                self.declare(module, &constant.name, public, id, |scope| &mut scope.values);
            }
            ItemKind::Data(syntax) => {
                let positions = self.positions(syntax.fields.iter().map(|field| &field.name));
                let block = Rc::new(Block { module, syntax, positions });
                let id = ValueItem::Block(self.items.blocks.push(block));
                self.declare(module, &syntax.name, public, id, |scope| &mut scope.values);
            }
            ItemKind::Struct(ast::Struct { name, generics, fields }) => {
                let (types, names) = fields.iter().map(|field| (field.ty, &field.name)).unzip();
                let variants = vec![self.variant(name, types, names)];
                self.collect_adt(module, public, (name, generics), AdtKind::Struct, variants);
            }
            ItemKind::Enum(syntax) => {
                let variants = syntax.variants.iter().map(|variant| {
                    let names = variant.field_names.iter().collect();
                    self.variant(&variant.name, variant.payload.clone(), names)
                });
                let (variants, title) = (variants.collect(), (&syntax.name, &syntax.generics[..]));
                self.collect_adt(module, public, title, AdtKind::Enum(syntax), variants);
            }
            ItemKind::Newtype(syntax) => {
                let variants = vec![self.variant(&syntax.name, vec![syntax.underlying], vec![])];
                let kind = AdtKind::Newtype(syntax);
                self.collect_adt(module, public, (&syntax.name, &[]), kind, variants);
            }
            ItemKind::Trait(syntax) => {
                let id = TypeItem::Trait(self.items.traits.push((module, syntax)));
                self.declare(module, &syntax.name, public, id, |scope| &mut scope.types);
            }
            ItemKind::Impl(syntax) => self.collect_impl(module, syntax),
            ItemKind::Function(function) => {
                let head = &self.ast[*function];
                if let Some(known) = self.items.scopes[module].functions.get_mut(&head.name.name) {
                    known.public |= public;
                    let def = known.item;
                    self.add_head(def, head);
                } else {
                    let def = self.new_def(module, None, head);
                    self.declare(module, &head.name, public, def, |scope| &mut scope.functions);
                }
            }
        }
    }

    fn collect_impl(&mut self, module: ModuleId, syntax: &'a ast::Impl) {
        let owner = Some(self.items.impls.push((module, syntax)));
        for &method in &syntax.methods {
            let head = &self.ast[method];
            let namesakes = self.items.methods.get(&head.name.name);
            match namesakes.and_then(|defs| defs.last()) {
                Some(&def) if self.items.defs[def].owner == owner => self.add_head(def, head),
                _ => {
                    let def = self.new_def(module, owner, head);
                    self.items.methods.entry(head.name.name.clone()).or_default().push(def);
                }
            }
        }
    }

    fn new_def(
        &mut self,
        module: ModuleId,
        owner: Option<ImplId>,
        head: &'a ast::Function,
    ) -> DefId {
        self.positions(head.generics.iter().map(|generic| &generic.name));
        self.items.defs.push(Def { module, owner, heads: vec![head], incomplete: false })
    }

    fn add_head(&mut self, def: DefId, head: &'a ast::Function) {
        let first = self.items.defs[def].heads[0];
        let kind = |generic: &GenericParam| std::mem::discriminant(&generic.kind);
        let difference = if head.category != first.category {
            "opening words"
        } else if head.params.len() != first.params.len() {
            "numbers of parameters"
        } else if !head.generics.iter().map(kind).eq(first.generics.iter().map(kind)) {
            "generic parameters"
        } else {
            return self.items.defs[def].heads.push(head);
        };
        self.items.defs[def].incomplete = true;
        let message = format!("the heads of `{}` have different {difference}", head.name.name);
        self.report(
            Diagnostic::error(codes::HEADS_DISAGREE, head.name.span, message)
                .with_related(first.name.span, "the first head")
                .with_remedy("functions with one name are heads of one function; rename this one"),
        );
    }

    fn variant(
        &mut self,
        name: &'a Ident,
        fields: Vec<ast::TypeId>,
        field_names: Vec<&'a Ident>,
    ) -> Variant<'a> {
        let field_positions = self.positions(field_names.iter().copied());
        Variant { name, fields, field_names, field_positions }
    }

    fn collect_adt(
        &mut self,
        module: ModuleId,
        public: bool,
        (name, generics): (&'a Ident, &'a [GenericParam]),
        kind: AdtKind<'a>,
        variants: Vec<Variant<'a>>,
    ) {
        if is_primitive(&name.name) {
            let message = format!("`{}` is a built-in type", name.name);
            return self.error_with_remedy(codes::DUPLICATE, name.span, message, "rename this one");
        }
        self.positions(generics.iter().map(|generic| &generic.name));
        let variant_positions = self.positions(variants.iter().map(|variant| variant.name));
        let adt = Adt { module, name, generics, kind, variants, variant_positions };
        let id = TypeItem::Adt(self.items.adts.push(Rc::new(adt)));
        self.declare(module, name, public, id, |scope| &mut scope.types);
    }

    /// Numbers the names, which must differ.
    fn positions(&mut self, names: impl Iterator<Item = &'a Ident>) -> Positions {
        let names: Vec<&Ident> = names.collect();
        let mut positions = Positions::default();
        for (position, name) in names.iter().enumerate() {
            let first = *positions.entry(name.name.clone()).or_insert(position);
            if first != position {
                self.duplicate(name, names[first].span);
            }
        }
        positions
    }

    fn declare<T: Item>(
        &mut self,
        module: ModuleId,
        name: &Ident,
        public: bool,
        item: T,
        space: impl FnOnce(&mut Scope) -> &mut Names<T>,
    ) {
        match space(&mut self.items.scopes[module]).entry(name.name.clone()) {
            Entry::Vacant(entry) => {
                entry.insert(Declared { item, public, span: name.span, kind: T::KIND });
            }
            Entry::Occupied(entry) => {
                let first = entry.get().span;
                self.duplicate(name, first);
            }
        }
    }

    pub(super) fn duplicate(&mut self, name: &Ident, first: Span) {
        let message = format!("`{}` appears twice", name.name);
        self.report(
            Diagnostic::error(codes::DUPLICATE, name.span, message)
                .with_related(first, "first here")
                .with_remedy("rename or remove one of them"),
        );
    }

    /// An item's name as the root module would write it.
    pub(super) fn qualified(&self, module: ModuleId, name: &str) -> String {
        match self.modules.modules[module].name.as_str() {
            "" => name.to_owned(),
            module => format!("{module}::{name}"),
        }
    }
}
