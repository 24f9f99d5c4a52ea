//! Data blocks: what their fields may hold and how they start.

use plimsoll_syntax::Diagnostic;
use plimsoll_syntax::ast::{self, DataKind};

use super::Checker;
use super::items::BlockId;
use super::paths::Env;
use super::ty::{Head, Ty};
use crate::codes;
use crate::hir::{self, ConstId, DataId, TypeId};
use crate::modules::ModuleId;

/// What a field of a data block has become.
#[derive(Clone, Copy)]
pub enum Slot {
    Variable(DataId, Ty),
    Constant(ConstId, Ty),
}

impl<'a> Checker<'a> {
    /// Gives every field its slot, in source order.
    pub(super) fn declare_data(&mut self) {
        let mut shared: Option<&ast::Ident> = None;
        for (id, block) in self.items.blocks.clone() {
            let ast::Data { kind, name, fields } = block.syntax;
            if *kind == DataKind::Shared {
                let error = |message| {
                    Diagnostic::error(codes::DATA, name.span, message)
                        .with_note("a bare `data` block is `shared`")
                };
                if block.module != ModuleId::ROOT {
                    let error = error("an imported module cannot have shared data");
                    self.report(error.with_remedy("write `private data`"));
                } else if let Some(first) = shared.replace(name) {
                    self.report(
                        error("a program has at most one shared data block")
                            .with_related(first.span, "the other is here")
                            .with_remedy("merge the two, or write `private data`"),
                    );
                }
            }
            for position in 0..fields.len() {
                self.data_slot(id, position);
            }
        }
    }

    /// The written field behind each of the program's data fields, with its module and type.
    pub(super) fn data_fields(&self) -> Vec<(DataId, ModuleId, &'a ast::Field, Ty)> {
        let fields = self.data.iter().filter_map(|(&(block, position), slot)| {
            let (Slot::Variable(id, ty), block) = (*slot, &self.items.blocks[block]) else {
                return None;
            };
            Some((id, block.module, &block.syntax.fields[position], ty))
        });
        let mut fields: Vec<_> = fields.collect();
        fields.sort_by_key(|field| field.0);
        fields
    }

    /// `None` for a constant without a value.
    pub(super) fn data_slot(&mut self, id: BlockId, position: usize) -> Option<Slot> {
        if let Some(&known) = self.data.get(&(id, position)) {
            return Some(known);
        }
        let block = self.items.blocks[id].clone();
        let (kind, field) = (block.syntax.kind, &block.syntax.fields[position]);
        let env = Env::of(block.module);
        let ty = match kind {
            DataKind::Const => self.stored_type(&env, field.ty),
            _ => self.boundary_type(&env, Some(field.ty)),
        };
        self.check_field(kind, field, ty);

        let block_name = self.qualified(block.module, &block.syntax.name.name);
        let (name, span) = (field.name.name.to_string(), field.name.span);
        let initial = field.value.map(|value| {
            self.new_constant(format!("{block_name}.{name}"), span, env, value, ty, Some(field.ty))
        });
        let slot = if kind == DataKind::Const {
            Slot::Constant(initial?, ty)
        } else {
            let (exported, shared) = (self.export(ty), kind == DataKind::Shared);
            let exported = exported.unwrap_or(TypeId::UNIT);
            let field =
                hir::DataField { block: block_name, name, span, ty: exported, shared, initial };
            Slot::Variable(self.program.data.push(field), ty)
        };
        self.data.insert((id, position), slot);
        Some(slot)
    }

    fn check_field(&mut self, kind: DataKind, field: &ast::Field, ty: Ty) {
        let name = &field.name.name;
        match (kind, field.value) {
            (DataKind::Const, None) => {
                let message = format!("the constant field `{name}` has no value");
                self.error_with_remedy(codes::DATA, field.span, message, "add `= value`");
            }
            (DataKind::Shared, Some(value)) => {
                let message = format!("the shared field `{name}` cannot have an initial value");
                let remedy = "the host sets shared data; to set it here, write `private data`";
                self.error_with_remedy(codes::DATA, self.ast[value].span, message, remedy);
            }
            _ => {}
        }
        for part in self.all_parts([ty]) {
            let (message, remedy) = match self.types.head(part) {
                Head::Opaque(_) => (
                    format!("data cannot hold the opaque host type {}", self.describe(part)),
                    "declare the type, or keep a `Word` that the host can look up",
                ),
                Head::Text if kind == DataKind::Shared => (
                    "shared data cannot hold `Text`".to_owned(),
                    "use an array of bytes, or pass the text through a native",
                ),
                _ => continue,
            };
            self.error_with_remedy(codes::DATA, self.ast[field.ty].span, message, remedy);
        }
    }
}
