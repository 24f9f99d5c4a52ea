//! Native code: a program becomes LLVM IR, and LLVM makes an object of that.
//!
//! The IR is written as text. LLVM's C interface cannot state several of the facts that we hand
//! over (ranges, alias tags, loop properties), and its parser can.
//!
//! An object is position-independent, the same to the byte on every run, and has no undefined
//! symbol but the program's natives. It always has a line table, so the code that is explained is
//! the code that ships.

mod arithmetic;
mod facts;
mod function;
mod helpers;
mod lanes;
mod lines;
mod loops;
mod memory;
mod module;
mod regions;
mod toolchain;

use std::collections::BTreeSet;

use inkwell::context::Context;
use object::{Object as _, ObjectSymbol};
use plimsoll_ir::{Location, Program};

use crate::{Symbols, Target};
use toolchain::Toolchain;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectOptions {
    pub target: Target,
    /// LLVM's `-O3` with both vectorisers, or no optimisation at all.
    pub optimise: bool,
    /// Also give the optimised LLVM IR and the assembly as text.
    pub listings: bool,
    pub plain: Plain,
    /// Without it, nothing is done to keep loops boundable. That is only for measuring the cost.
    pub boundable: bool,
}

/// What is to be built in a plainer shape, because the analyser could not bound an earlier object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plain {
    /// Each copy of these keeps a visible counter, and is neither unrolled nor vectorised by LLVM.
    pub loops: BTreeSet<Location>,
    /// Symbols of that object. In them and in all that they call, every loop is plain and no
    /// switch becomes a table.
    pub functions: BTreeSet<String>,
}

impl ObjectOptions {
    /// Optimised code and no listings.
    pub fn new(target: Target) -> Self {
        Self { target, optimise: true, listings: false, plain: Plain::default(), boundable: true }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub target: Target,
    /// A relocatable ELF file.
    pub elf: Vec<u8>,
    /// What [`ObjectOptions::plain`] was.
    pub plain: Plain,
    /// The stack allocations in the LLVM IR, before and after LLVM's passes.
    pub allocas: [usize; 2],
    pub llvm: Option<String>,
    pub assembly: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ObjectError {
    #[error("a native cannot be called `{0}`, as compiled code keeps that name for its own use")]
    ReservedSymbol(String),
    #[error("the code needs the routine `{0}`, which the prelude lacks; this is a compiler bug")]
    MissingRoutine(String),
    #[error("LLVM refused the generated code; this is a compiler bug: {0}")]
    Llvm(String),
}

/// How much of the prelude is needed. Many programs need only the small part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prelude {
    /// Copies and fills.
    Memory,
    Whole,
}

/// Compiles a program. `prelude` gives the routines for large copies and for arithmetic that the
/// processor lacks, and is called only if the program needs one.
pub fn compile_object<'p>(
    program: &Program,
    symbols: &Symbols,
    options: &ObjectOptions,
    prelude: &dyn Fn(Prelude) -> &'p Program,
) -> Result<Object, ObjectError> {
    let target = options.target;
    if let Some(symbol) = symbols.all().find(|symbol| helpers::is_reserved(symbol)) {
        return Err(ObjectError::ReservedSymbol(symbol.into()));
    }
    let context = Context::create();
    let toolchain = Toolchain::new(target, options.optimise)?;
    let text = module::program(program, symbols, options, prelude)?;
    let given =
        text.lines().filter(|it| it.starts_with("  %") && it.contains(" = alloca ")).count();
    let module = toolchain.build(&context, text)?;
    let mut elf = toolchain.object(&module)?;

    // Only instruction selection knows which operations become calls, and a helper may need more.
    let natives: BTreeSet<&str> = symbols.all().collect();
    let mut wanted = undefined_symbols(&elf)?;
    wanted.retain(|symbol| !natives.contains(symbol.as_str()));
    while !wanted.is_empty() {
        let helpers = toolchain
            .build(&context, module::helpers(&wanted, options, prelude(Prelude::Whole))?)?;
        let further = undefined_symbols(&toolchain.object(&helpers)?)?;
        if further.is_empty() {
            toolchain.link_locally(&module, helpers, &wanted)?;
            elf = toolchain.object(&module)?;
            break;
        }
        wanted.extend(further);
    }

    let llvm = options.listings.then(|| toolchain::listing(&module));
    let assembly = options.listings.then(|| toolchain.assembly(&module)).transpose()?;
    let allocas = [given, toolchain::allocas(&module)];
    Ok(Object { target, elf, plain: options.plain.clone(), allocas, llvm, assembly })
}

fn undefined_symbols(elf: &[u8]) -> Result<BTreeSet<String>, ObjectError> {
    let file = object::File::parse(elf).map_err(toolchain::refused)?;
    let undefined = file.symbols().filter(|symbol| symbol.is_undefined());
    undefined.map(|symbol| symbol.name().map(String::from).map_err(toolchain::refused)).collect()
}
