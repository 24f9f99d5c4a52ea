//! The pipeline from source text to a laid-out program.

use std::fmt;
use std::path::Path;

use plimsoll_ir::{FaultKind, Interface, Module, Program};
use plimsoll_prove::{Facts, Verdict};
use plimsoll_syntax::{Diagnostic, Sources, Span};

use crate::Source;
use crate::source::read_module;
use crate::verdicts::{self, CheckReport};

/// Recursion in the compiler is bounded by the parser's limits, and this holds the deepest. Only
/// the pages that are touched cost memory.
const STACK_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Without it, every check stays and LLVM does not optimise.
    pub optimise: bool,
    /// Without it, the prover only bounds loops and decides overlap, which shows what the rest is worth.
    pub use_proofs: bool,
    /// Computes 64-bit values that are proved small in 32 bits, as suits a 32-bit target.
    pub narrow: bool,
    /// Refuses a program that has a check which is not proved.
    pub deny_faults: bool,
    /// Searches for inputs that make unproved checks fail, also where the program is accepted.
    pub find_witnesses: bool,
    /// Keeps the IR as the front end made it, for [`crate::EngineKind::Evaluator`].
    pub keep_reference: bool,
    /// Lets a hot swap carry any private data into the program. That data is then checked as it is
    /// read, and no proof rests on it.
    pub replaceable: bool,
    /// Verifies the IR after each pass, and panics where a pass breaks it.
    pub verify: bool,
}

impl Default for Options {
    fn default() -> Self {
        let debug = cfg!(debug_assertions);
        Self {
            optimise: true,
            use_proofs: true,
            narrow: false,
            deny_faults: false,
            find_witnesses: false,
            keep_reference: false,
            replaceable: false,
            verify: debug,
        }
    }
}

impl Options {
    /// Those that `build` uses for a target.
    pub fn for_target(target: crate::Target) -> Self {
        Self { narrow: target.pointer_bytes() == 4, ..Self::default() }
    }
}

/// What the compiler found out about a program. As an error, it displays its diagnostics.
pub struct Analysis {
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
    /// In source order. Empty where the front end refuses the program.
    pub checks: Vec<CheckReport>,
}

impl Analysis {
    pub fn accepted(&self) -> bool {
        !self.diagnostics.iter().any(Diagnostic::is_error)
    }

    pub fn render(&self, colour: bool) -> String {
        let rendered = self.diagnostics.iter().map(|it| it.render(&self.sources, colour));
        rendered.map(|text| format!("{}\n\n", text.trim_end())).collect()
    }
}

impl fmt::Display for Analysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.render(false).trim_end())
    }
}

impl fmt::Debug for Analysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Analysis {}

/// An accepted program, ready for either back end.
#[derive(Debug)]
pub struct Compiled {
    pub analysis: Analysis,
    pub program: Sealed<Program>,
    /// Its entries, natives, sites and data fields have the same ids as the program's.
    pub reference: Option<Module>,
    pub options: Options,
    pub(crate) remarks: plimsoll_opt::Remarks,
}

/// Can be read and not changed. Native code runs in this process, on the compiler's word.
#[derive(Debug)]
pub struct Sealed<T>(T);

impl<T> std::ops::Deref for Sealed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl Compiled {
    pub fn interface(&self) -> &Interface {
        &self.program.module.interface
    }

    /// The root file and its imports, without those that were not read from a file.
    pub fn source_paths(&self) -> impl Iterator<Item = &Path> {
        let sources = &self.analysis.sources;
        sources.files().map(|file| Path::new(sources.name(file))).filter(|path| path.is_file())
    }
}

/// Runs `work` on a stack that is deep enough for any program that the parser accepts.
pub fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    // A call inside another stays on its stack, so only one is ever reserved.
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}

/// Compiles a program for its diagnostics and verdicts alone.
pub fn analyse(source: Source, options: &Options) -> Analysis {
    // The optimiser refuses nothing, so it need not run.
    let options = Options { optimise: false, ..*options };
    compile(source, &options).map_or_else(|refusal| refusal, |compiled| compiled.analysis)
}

pub fn compile(source: Source, options: &Options) -> Result<Compiled, Analysis> {
    with_large_stack(|| {
        let mut sources = Sources::new();
        let root = sources.add(source.name, source.text);
        let folder = source.folder;
        let mut loader =
            move |name: &str| folder.as_ref().map_or(Ok(None), |it| read_module(it, name));
        let (module, diagnostics) =
            plimsoll_sema::compile(&mut sources, root, &mut loader, options.replaceable);
        let mut analysis = Analysis { sources, diagnostics, checks: Vec::new() };
        let Some(mut module) = module.filter(|_| analysis.accepted()) else { return Err(analysis) };

        verify("lowering", &module, options);
        let reference = options.keep_reference.then(|| module.clone());
        let facts = prove(&mut module, options);
        verdicts::report(&module, &facts, options, &mut analysis);
        if !analysis.accepted() {
            return Err(analysis);
        }
        match finish(module, &facts, options) {
            Ok((program, _)) if let Some(at) = program.module.uncountable_loop() => {
                analysis.diagnostics.push(verdicts::uncountable(&analysis.sources, at));
                Err(analysis)
            }
            Ok((program, remarks)) => Ok(Compiled {
                analysis,
                program: Sealed(program),
                reference,
                options: *options,
                remarks,
            }),
            Err(error) => {
                let whole_file = Span { file: root, start: 0, end: 0 };
                analysis.diagnostics.push(verdicts::too_large(whole_file, &error));
                Err(analysis)
            }
        }
    })
}

fn prove(module: &mut Module, options: &Options) -> Facts {
    module.remove_unused_functions();
    module.functions.values_mut().for_each(plimsoll_ir::promote);
    verify("promote", module, options);
    let mut facts = plimsoll_prove::prove(module);
    let mut obligations = facts.functions.values().flat_map(|function| &function.obligations);
    let may_overlap = obligations.any(|it| {
        it.verdict != Verdict::Proved && module.interface.sites[it.site].kind == FaultKind::Overlap
    });
    if options.find_witnesses || options.deny_faults || may_overlap {
        plimsoll_prove::find_witnesses(module, &mut facts);
    }
    facts
}

fn finish(
    mut module: Module,
    facts: &Facts,
    options: &Options,
) -> Result<(Program, plimsoll_opt::Remarks), Box<dyn std::error::Error>> {
    let invariants = facts.invariants.clone();
    let loops_alone = (!options.use_proofs).then(|| facts.loops_alone());
    let facts = loops_alone.as_ref().unwrap_or(facts);
    if options.optimise && options.narrow {
        plimsoll_opt::narrow_small_values(&mut module, facts);
        verify("narrow_small_values", &module, options);
    }
    let remarks =
        plimsoll_opt::run_passes(&mut module, facts, options.optimise, |pass, module| {
            verify(pass, module, options)
        })?;
    let program = Program { invariants, optimise: options.optimise, ..plimsoll_ir::place(module)? };
    verify("place", &program.module, options);
    Ok((program, remarks))
}

fn verify(pass: &str, module: &Module, options: &Options) {
    if options.verify
        && let Err(error) = plimsoll_ir::verify(module)
    {
        panic!("after {pass}: {error}");
    }
}
