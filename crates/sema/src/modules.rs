//! Parses a root file and everything that it imports. Files come from the caller's loader.

use std::io;

use cranelift_entity::{PrimaryMap, entity_impl};
use plimsoll_syntax::ast::{self, Ast, Ident, ItemKind, Name};
use plimsoll_syntax::{Diagnostic, FileId, Sources, library, parse};
use rustc_hash::FxHashMap;

use crate::codes;
use crate::suggest::nearest;

/// A module's text, with the name that messages call its file by.
pub struct SourceFile {
    pub name: String,
    pub text: String,
}

/// Finds the file beside the root file for `import NAME;`. When it finds none, the standard
/// library is tried.
pub type Loader<'a> = dyn FnMut(&str) -> io::Result<Option<SourceFile>> + 'a;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ModuleId(u32);
entity_impl!(ModuleId, "module");

impl ModuleId {
    pub const ROOT: ModuleId = ModuleId(0);
    /// Its items are visible in every module.
    pub const PRELUDE: ModuleId = ModuleId(1);
}

pub(crate) struct Module {
    /// Empty for the root and the prelude.
    pub name: Name,
    pub syntax: ast::Module,
    /// `None` for an import that failed.
    pub imports: FxHashMap<Name, Option<ModuleId>>,
    embedded: bool,
}

/// All parsed modules of one compilation.
pub(crate) struct Modules {
    pub ast: Ast,
    pub modules: PrimaryMap<ModuleId, Module>,
}

pub(crate) fn load(
    sources: &mut Sources,
    root: FileId,
    loader: &mut Loader,
    diagnostics: &mut Vec<Diagnostic>,
) -> Modules {
    let loaded = Modules { ast: Ast::default(), modules: PrimaryMap::new() };
    let mut loading = Loading { sources, diagnostics, loaded, by_file: FxHashMap::default() };
    loading.parse(Name::default(), root, false);
    let prelude = loading.sources.add("<prelude>", include_str!("prelude.plim"));
    loading.parse(Name::default(), prelude, true);

    let mut next = ModuleId::ROOT;
    while let Some(module) = loading.loaded.modules.get(next) {
        let embedded = module.embedded;
        let imports = module.syntax.items.iter().filter_map(|item| match &item.kind {
            ItemKind::Import(name) => Some(name.clone()),
            _ => None,
        });
        for name in imports.collect::<Vec<_>>() {
            // The standard library means its own modules, whatever lies beside the root.
            let mut beside = if embedded { Ok(None) } else { loader(&name.name) };
            // So does a file that imports its own name.
            if matches!(&beside, Ok(Some(file)) if loading.by_file.get(&file.name) == Some(&next)) {
                let in_library = library::find(&name.name).is_some();
                beside =
                    if in_library { Ok(None) } else { Err(io::Error::other("it is this file")) };
            }
            let target = loading.import(&name, beside);
            loading.loaded.modules[next].imports.insert(name.name, target);
        }
        next.0 += 1;
    }
    loading.loaded
}

struct Loading<'a> {
    sources: &'a mut Sources,
    diagnostics: &'a mut Vec<Diagnostic>,
    loaded: Modules,
    by_file: FxHashMap<String, ModuleId>,
}

impl Loading<'_> {
    fn parse(&mut self, name: Name, file: FileId, embedded: bool) -> ModuleId {
        let syntax = parse(self.sources, file, &mut self.loaded.ast, self.diagnostics);
        let module = Module { name, syntax, imports: FxHashMap::default(), embedded };
        let id = self.loaded.modules.push(module);
        self.by_file.insert(self.sources.name(file).to_owned(), id);
        id
    }

    fn import(&mut self, name: &Ident, beside: io::Result<Option<SourceFile>>) -> Option<ModuleId> {
        let module = &name.name;
        let failure = |message| Diagnostic::error(codes::MISSING_MODULE, name.span, message);
        let found = match (beside, library::find(module)) {
            (Ok(Some(file)), _) => Ok((file, false)),
            (Ok(None), Some(text)) => Ok((
                SourceFile { name: format!("<library>/{module}.plim"), text: text.into() },
                true,
            )),
            (Ok(None), None) => Err(failure(format!("there is no module `{module}`")).with_remedy(
                match nearest(module, library::names()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("put `{module}.plim` beside this file"),
                },
            )),
            (Err(error), _) => Err(failure(format!("cannot read module `{module}`: {error}"))),
        };
        let (file, embedded) = found.map_err(|error| self.diagnostics.push(error)).ok()?;
        if let Some(&known) = self.by_file.get(&file.name) {
            return Some(known);
        }
        let file = self.sources.add(file.name, file.text);
        Some(self.parse(module.clone(), file, embedded))
    }
}
