//! An object together with the bounds read off it, and the files that go with it.

use std::collections::BTreeMap;
use std::path::Path;

use plimsoll_codegen::{BoundSymbolError, SymbolClash, Symbols, Target};
use plimsoll_machine::{Core, OutsideCost, Request};

use crate::Compiled;
use crate::bounds::Report;

#[derive(Clone, Debug)]
pub struct NativeOptions {
    pub target: Target,
    /// Also keep the optimised LLVM IR and the assembly.
    pub listings: bool,
    /// Also keep what [`crate::explain`] needs.
    pub profile: bool,
    /// Extra cycles for each fetch, and for each load that is not from the stack or the instance.
    pub wait_states: u32,
    /// The costs of natives, by C symbol. An unknown cost leaves a figure open.
    pub natives: BTreeMap<String, OutsideCost>,
}

impl NativeOptions {
    pub fn new(target: Target) -> Self {
        Self { target, listings: false, profile: false, wait_states: 0, natives: BTreeMap::new() }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Symbols(#[from] SymbolClash),
    #[error("the facts name `{0}`, which is no native of this program")]
    UnknownNative(String),
    #[error(
        "this build of Plimsoll has no LLVM; use `--emit bytecode`, or build it with the `llvm` feature"
    )]
    NoLlvm,
    #[cfg(feature = "llvm")]
    #[error(transparent)]
    Object(#[from] crate::engine::native::BuildError),
    #[error(transparent)]
    BoundSymbols(#[from] BoundSymbolError),
    #[error(transparent)]
    Analysis(#[from] plimsoll_machine::Error),
    #[error(transparent)]
    Certificate(#[from] crate::bounds::CertificateError),
}

pub struct NativeBuild<'a> {
    compiled: &'a Compiled,
    target: Target,
    pub symbols: Symbols,
    /// A relocatable ELF file, with its bounds as absolute symbols.
    pub object: Vec<u8>,
    /// The stack allocations in the LLVM IR, before and after LLVM's passes.
    pub allocas: [usize; 2],
    pub llvm: Option<String>,
    pub assembly: Option<String>,
    /// Its entries are in the order of the interface's.
    pub report: Report,
}

impl Compiled {
    /// The C names of the entries and natives. They start with the root file's name.
    pub fn symbols(&self) -> Result<Symbols, SymbolClash> {
        let sources = &self.analysis.sources;
        let root = sources.files().next().map_or("", |root| sources.name(root));
        Symbols::new(
            &Path::new(root).file_stem().unwrap_or_default().to_string_lossy(),
            self.interface(),
        )
    }

    pub fn build_native(&self, options: &NativeOptions) -> Result<NativeBuild<'_>, BuildError> {
        self.build_native_as(self.symbols()?, options)
    }

    pub(crate) fn build_native_as(
        &self,
        symbols: Symbols,
        options: &NativeOptions,
    ) -> Result<NativeBuild<'_>, BuildError> {
        let interface = self.interface();
        let is_native =
            |name: &String| interface.natives.keys().any(|it| symbols.native(it) == name);
        if let Some(name) = options.natives.keys().find(|name| !is_native(name)) {
            return Err(BuildError::UnknownNative(name.clone()));
        }
        let entries = || interface.entries.keys().map(|entry| symbols.entry(entry).to_owned());
        let instance_bytes = self.program.layout.instance_bytes().into();
        let request = Request {
            entries: entries().collect(),
            instances: entries().map(|entry| (entry, instance_bytes)).collect(),
            core: timing_model(options.target),
            wait_states: options.wait_states,
            outside: options.natives.clone(),
            profile: options.profile,
            ..Request::default()
        };
        self.build_and_bound(symbols, options, &request)
    }

    #[cfg(feature = "llvm")]
    fn build_and_bound(
        &self,
        symbols: Symbols,
        options: &NativeOptions,
        request: &Request,
    ) -> Result<NativeBuild<'_>, BuildError> {
        let &NativeOptions { target, listings, .. } = options;
        let defaults = plimsoll_codegen::ObjectOptions::new(target);
        let options = plimsoll_codegen::ObjectOptions {
            optimise: self.options.optimise,
            listings,
            ..defaults
        };
        let (object, analysed) =
            crate::engine::native::build(&self.program, &symbols, &options, request)?;
        let plimsoll_ir::Layout { state_bytes, arena_bytes, .. } = self.program.layout;
        let memory = crate::bounds::Memory { state_bytes, arena_bytes };
        let mut report = Report::new(target.name(), Some(memory), analysed);
        let files = &self.interface().files;
        let name = |at: &plimsoll_ir::Location| {
            let file = plimsoll_codegen::line_table_name(&files[at.file as usize]);
            format!("the loop at {file}:{}:{}", at.line, at.column)
        };
        report.plain = object.plain.loops.iter().map(name).chain(object.plain.functions).collect();

        // The certificate speaks for the object's own code, whatever the facts say of natives.
        let own = match request.outside.is_empty() {
            true => report.clone(),
            false => {
                let request = Request { outside: BTreeMap::new(), ..request.clone() };
                Report::new(target.name(), None, plimsoll_machine::analyse(&object.elf, &request)?)
            }
        };
        let natives = self.interface().natives.keys().map(|it| symbols.native(it).into()).collect();
        let certificate = crate::bounds::Certificate::issue(
            &object.elf,
            &own,
            memory,
            natives,
            request.wait_states,
        )?
        .to_line();
        let figures = report.named_figures(symbols.prefix());
        let elf = plimsoll_codegen::add_bound_symbols(&object.elf, &figures, &certificate)?;
        Ok(NativeBuild {
            compiled: self,
            target,
            symbols,
            object: elf,
            allocas: object.allocas,
            llvm: object.llvm,
            assembly: object.assembly,
            report,
        })
    }

    #[cfg(not(feature = "llvm"))]
    fn build_and_bound(
        &self,
        _: Symbols,
        _: &NativeOptions,
        _: &Request,
    ) -> Result<NativeBuild<'_>, BuildError> {
        Err(BuildError::NoLlvm)
    }
}

impl NativeBuild<'_> {
    pub fn c_header(&self) -> String {
        plimsoll_codegen::c_header(
            &self.compiled.program,
            &self.symbols,
            self.target,
            &self.figures(),
        )
    }

    pub fn rust_bindings(&self) -> String {
        plimsoll_codegen::rust_bindings(
            &self.compiled.program,
            &self.symbols,
            self.target,
            &self.figures(),
        )
    }

    fn figures(&self) -> Vec<(String, u64)> {
        self.report.named_figures(self.symbols.prefix())
    }
}

/// The core whose cycles are counted for a target, if it has a model.
pub fn timing_model(target: Target) -> Option<Core> {
    Core::of_target(target.name())
}
