//! The module as it grows: its functions, sites and constants, each made once.

use plimsoll_ir::{self as ir, Builder, FunctionKind, Site, SiteId};
use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::emit::Helper;
use super::{Context, body};
use crate::hir::{ConstId, FuncId, TypeId};

/// A function is lowered once for references into the program's memory, and once more if some
/// call passes it the host's, whose contents it must check as it reads them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instance {
    pub function: FuncId,
    pub host_references: bool,
}

#[derive(Default)]
pub struct Output {
    pub module: ir::Module,
    diagnostics: Vec<Diagnostic>,
    /// Instances of one function repeat its mistakes.
    reported: FxHashSet<(&'static str, Span)>,
    /// Functions that have a mistake, or that need a constant with no value.
    pub broken: FxHashSet<FuncId>,
    instances: FxHashMap<Instance, ir::FuncId>,
    requested: Vec<Instance>,
    pub helpers: FxHashMap<Helper, ir::FuncId>,
    pub described: FxHashMap<TypeId, ir::TypeId>,
    sites: FxHashMap<Site, SiteId>,
    site_spans: Vec<Span>,
    /// The steps that constants have taken, here and for the checker.
    pub steps: u64,
    /// The bytes of each constant of the source that has been computed here.
    pub values: FxHashMap<ConstId, Vec<u8>>,
    placed_values: FxHashMap<ConstId, ir::ConstId>,
    constants: FxHashMap<ir::Constant, ir::ConstId>,
    text_pool: Option<ir::ConstId>,
    text_starts: FxHashMap<String, u32>,
}

impl Output {
    pub fn new(cx: &Context) -> Self {
        let mut out = Self { steps: cx.program.computed.steps, ..Self::default() };
        let files = cx.sources.files().map(|file| cx.sources.name(file).to_owned());
        out.module.interface.files = files.collect();
        out.module.interface.signed = cx.program.signed;
        out.module.interface.replaceable = cx.program.replaceable;
        out
    }

    pub fn finish(mut self) -> (Option<ir::Module>, Vec<Diagnostic>) {
        self.diagnostics.sort_by_key(|diagnostic| diagnostic.span);
        (self.diagnostics.is_empty().then_some(self.module), self.diagnostics)
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        if self.reported.insert((diagnostic.code, diagnostic.span)) {
            self.diagnostics.push(diagnostic);
        }
    }

    /// Names an instance, whose code comes with the next [`Self::lower_requested`].
    pub fn request(&mut self, instance: Instance) -> ir::FuncId {
        *self.instances.entry(instance).or_insert_with(|| {
            self.requested.push(instance);
            self.module.functions.push(Builder::new("", FunctionKind::Plain, &[], None).finish())
        })
    }

    pub fn is_requested(&self, function: FuncId) -> bool {
        let instance = |host_references| Instance { function, host_references };
        self.instances.contains_key(&instance(false))
            || self.instances.contains_key(&instance(true))
    }

    pub fn lower_requested(&mut self, cx: &Context) {
        while let Some(instance) = self.requested.pop() {
            let function = body::lower(cx, self, instance);
            self.module.functions[self.instances[&instance]] = function;
        }
    }

    pub fn site(&mut self, site: Site, span: Span) -> SiteId {
        let id = *self.sites.entry(site).or_insert_with(|| self.module.interface.sites.push(site));
        self.site_spans.resize(self.module.interface.sites.len(), span);
        id
    }

    /// Only for a site that a function's body made before the first entry was added.
    pub fn site_span(&self, site: SiteId) -> Span {
        self.site_spans[site.as_u32() as usize]
    }

    pub fn constant(&mut self, bytes: Vec<u8>, align: u32) -> ir::ConstId {
        let entry = self.constants.entry(ir::Constant { bytes, align });
        *entry.or_insert_with_key(|constant| self.module.constants.push(constant.clone()))
    }

    pub fn value<'v>(&'v self, cx: &'v Context, id: ConstId) -> &'v [u8] {
        self.values.get(&id).unwrap_or_else(|| &cx.program.computed.values[&id])
    }

    /// Puts a constant of the source in the module.
    pub fn place_value(&mut self, cx: &Context, id: ConstId, align: u32) -> ir::ConstId {
        if !self.placed_values.contains_key(&id) {
            let constant = self.constant(self.value(cx, id).into(), align);
            self.placed_values.insert(id, constant);
        }
        self.placed_values[&id]
    }

    /// The constant that holds every text literal. None of them starts at 0.
    pub fn text_pool(&mut self) -> ir::ConstId {
        let empty = ir::Constant { bytes: vec![0], align: 1 };
        *self.text_pool.get_or_insert_with(|| self.module.constants.push(empty))
    }

    /// Where a literal starts in the pool.
    pub fn text_start(&mut self, text: &str) -> u32 {
        let pool = self.text_pool();
        *self.text_starts.entry(text.to_owned()).or_insert_with(|| {
            let bytes = &mut self.module.constants[pool].bytes;
            bytes.extend(text.as_bytes());
            (bytes.len() - text.len()) as u32
        })
    }
}
