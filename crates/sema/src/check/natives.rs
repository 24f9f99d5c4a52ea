//! Functions of the host: their declarations, and the signatures inferred for those without one.

use cranelift_entity::{PrimaryMap, entity_impl};
use plimsoll_syntax::ast::{self, Path};
use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::instances::Signature;
use super::paths::Env;
use super::ty::{Class, Head, Ty};
use crate::codes;
use crate::hir::{self, NativeId, TypeId};
use crate::modules::ModuleId;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DeclarationId(u32);
entity_impl!(DeclarationId, "use");

/// A native is one function however many modules declare it.
#[derive(Default)]
pub struct Natives<'a> {
    pub declarations: PrimaryMap<DeclarationId, Declaration<'a>>,
    /// In step with the program's natives.
    pub instances: PrimaryMap<NativeId, (DeclarationId, Signature)>,
    by_name: FxHashMap<String, DeclarationId>,
    visible: FxHashSet<(ModuleId, DeclarationId)>,
    /// The prefixes of each module's `use prefix::*`.
    wildcards: FxHashSet<(ModuleId, String)>,
    /// By the printed type, for `println`.
    by_argument: FxHashMap<(DeclarationId, Option<Ty>), NativeId>,
}

pub struct Declaration<'a> {
    pub name: String,
    pub span: Span,
    external: bool,
    /// The program's come before the prelude's, which they replace.
    pub written: Vec<(ModuleId, &'a ast::NativeSignature)>,
    signature: Option<Signature>,
    /// The call that an inferred signature took its number of parameters from.
    pub first_call: Option<Span>,
    pub result_used: bool,
}

impl Declaration<'_> {
    /// `println` has an instance for each type that it is given.
    pub fn takes_any_type(&self) -> bool {
        self.name == "println" && self.written.is_empty()
    }
}

impl<'a> Checker<'a> {
    pub(super) fn collect_native(&mut self, module: ModuleId, syntax: &'a ast::Use) {
        if syntax.wildcard {
            self.natives.wildcards.insert((module, syntax.path.to_string()));
            return;
        }
        let id = self.declare_native(module, &syntax.path);
        let declaration = &mut self.natives.declarations[id];
        declaration.external |= syntax.external;
        declaration.written.extend(syntax.signature.iter().map(|signature| (module, signature)));
        declaration.written.sort_by_key(|&(module, _)| module == ModuleId::PRELUDE);
    }

    fn declare_native(&mut self, module: ModuleId, path: &Path) -> DeclarationId {
        let natives = &mut self.natives;
        let id = *natives.by_name.entry(path.to_string()).or_insert_with_key(|name| {
            natives.declarations.push(Declaration {
                name: name.clone(),
                span: path.span,
                external: false,
                written: Vec::new(),
                signature: None,
                first_call: None,
                result_used: false,
            })
        });
        natives.visible.insert((module, id));
        id
    }

    /// The natives that a module can call, by their full names.
    pub(super) fn visible_natives(&self, from: ModuleId) -> impl Iterator<Item = &str> {
        let visible = self.natives.declarations.iter().filter(move |&(id, _)| self.sees(from, id));
        visible.map(|(_, declaration)| declaration.name.as_str())
    }

    fn sees(&self, from: ModuleId, id: DeclarationId) -> bool {
        [from, ModuleId::PRELUDE].iter().any(|&module| self.natives.visible.contains(&(module, id)))
    }

    pub(super) fn find_native(&mut self, from: ModuleId, path: &Path) -> Option<DeclarationId> {
        let name = path.to_string();
        if let Some(&id) = self.natives.by_name.get(&name).filter(|&&id| self.sees(from, id)) {
            return Some(id);
        }
        let (prefix, _) = name.rsplit_once("::")?;
        let covered = self.natives.wildcards.contains(&(from, prefix.to_owned()));
        covered.then(|| self.declare_native(from, path))
    }

    /// Resolves every written signature; those of one native must agree.
    pub(super) fn check_native_declarations(&mut self) {
        for id in self.natives.declarations.keys() {
            let mut written = self.natives.declarations[id].written.clone();
            written.retain(|&(module, _)| module != ModuleId::PRELUDE);
            let Some(&(_, first)) = written.first() else { continue };
            let signature = self.native_signature(id, 0, first.span);
            for &(module, other) in &written[1..] {
                let Signature { params, result } = self.written_signature(module, other);
                if params != signature.params || result != signature.result {
                    let name = &self.natives.declarations[id].name;
                    let message = format!("`{name}` is declared with two different signatures");
                    let error = Diagnostic::error(codes::DUPLICATE, other.span, message);
                    self.report(error.with_related(first.span, "first here"));
                }
            }
        }
    }

    fn written_signature(&mut self, module: ModuleId, syntax: &ast::NativeSignature) -> Signature {
        let env = Env::of(module);
        let params =
            syntax.params.iter().map(|param| self.parameter_type(&env, param.ty)).collect();
        Signature { params, result: self.boundary_type(&env, syntax.result) }
    }

    /// The written signature, or one to be inferred that fits this first call.
    pub(super) fn native_signature(
        &mut self,
        id: DeclarationId,
        arity: usize,
        call: Span,
    ) -> Signature {
        let declaration = &mut self.natives.declarations[id];
        if let Some(known) = &declaration.signature {
            return known.clone();
        }
        let signature = if let Some(&(module, written)) = declaration.written.first() {
            self.written_signature(module, written)
        } else if declaration.takes_any_type() {
            return Signature { params: [self.types.fresh(Class::Any)].into(), result: Ty::UNIT };
        } else {
            declaration.first_call = Some(call);
            let params = (0..arity).map(|_| self.types.fresh(Class::Any)).collect();
            Signature { params, result: self.types.fresh(Class::Any) }
        };
        self.natives.declarations[id].signature.insert(signature).clone()
    }

    /// The program's native for a call. For `println` this closes the signature.
    pub(super) fn native_instance(&mut self, id: DeclarationId, signature: Signature) -> NativeId {
        let declaration = &self.natives.declarations[id];
        let argument = declaration.takes_any_type().then(|| self.types.close(signature.params[0]));
        *self.natives.by_argument.entry((id, argument)).or_insert_with(|| {
            self.natives.instances.push((id, signature));
            self.program.natives.push(hir::Native {
                name: declaration.name.clone(),
                span: declaration.span,
                params: Vec::new(),
                result: TypeId::UNIT,
                external: declaration.external,
            })
        })
    }

    /// A result that nothing constrains is `Word`, or `()` if nothing uses it.
    pub(super) fn default_native_results(&mut self) {
        for declaration in self.natives.declarations.values() {
            if let Some(signature) = &declaration.signature
                && !declaration.result_used
                && self.types.head(signature.result) == Head::Var(Class::Any)
            {
                self.types.unify(signature.result, Ty::UNIT);
            }
        }
    }

    pub(super) fn export_natives(&mut self) {
        for (id, (_, signature)) in self.natives.instances.clone() {
            let mut export = |&ty: &Ty| self.export(ty).unwrap_or(TypeId::UNIT);
            let params = signature.params.iter().map(&mut export).collect();
            let result = export(&signature.result);
            let native = &mut self.program.natives[id];
            (native.params, native.result) = (params, result);
        }
    }

    /// The signatures, written or inferred, that the host has to provide.
    pub(super) fn native_signatures(&self) -> impl Iterator<Item = &Signature> {
        self.natives.declarations.values().filter_map(|declaration| declaration.signature.as_ref())
    }
}
