//! Builds a program's object: with the prelude, and in a shape that the analyser can bound.

use std::sync::LazyLock;

use plimsoll_codegen::{Object, ObjectError, ObjectOptions, Symbols};
use plimsoll_ir::Program;
use plimsoll_machine::{Figure, Obstacle, Reason, Report, Request};

use crate::{Options, Source, with_large_stack};

/// Compiled on first use, which most programs never make.
static PRELUDE: LazyLock<Program> = LazyLock::new(|| {
    let source = Source::new("prelude.plim", include_str!("prelude.plim"));
    let compiled = crate::compile(source, &Options::default());
    compiled.unwrap_or_else(|refusal| panic!("the prelude is refused:\n{refusal}")).program
});

/// One obstacle can hide the next, but each rebuild takes as long as the first.
const MOST_REBUILDS: usize = 3;

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Object(#[from] ObjectError),
    #[error(transparent)]
    Analysis(#[from] plimsoll_machine::Error),
}

/// The self-contained object of a program, exactly as `options` ask.
pub fn compile(
    program: &Program,
    symbols: &Symbols,
    options: &ObjectOptions,
) -> Result<Object, ObjectError> {
    with_large_stack(|| plimsoll_codegen::compile_object(program, symbols, options, &|| &PRELUDE))
}

/// The object that ships, and its bounds. Where the analyser cannot follow a loop or a jump, the
/// function is built again in a plainer shape, and [`Object::plain`] names it.
pub fn build(
    program: &Program,
    symbols: &Symbols,
    options: &ObjectOptions,
    request: &Request,
) -> Result<(Object, Report), BuildError> {
    let attempt = |options: &ObjectOptions| -> Result<_, BuildError> {
        let object = compile(program, symbols, options)?;
        let report = with_large_stack(|| plimsoll_machine::analyse(&object.elf, request))?;
        Ok((object, report))
    };
    let mut options = options.clone();
    let mut best = attempt(&options)?;
    let mut blamed: Vec<String> = blamed_functions(&best.1).collect();
    for _ in 0..MOST_REBUILDS {
        if blamed.iter().all(|function| options.plain.contains(function)) {
            break;
        }
        options.plain.extend(blamed);
        let plainer = attempt(&options)?;
        blamed = blamed_functions(&plainer.1).collect();
        if unbounded_figures(&plainer.1).count() < unbounded_figures(&best.1).count() {
            best = plainer;
        }
    }
    Ok(best)
}

/// The obstacles of each figure that has no number, with the figure's entry. Cycles add none that
/// a rebuild could remove.
fn unbounded_figures(report: &Report) -> impl Iterator<Item = (&str, &[Obstacle])> {
    report.entries.iter().flat_map(|entry| {
        [&entry.stack_bytes, &entry.instructions].into_iter().filter_map(|figure| match figure {
            Figure::Unbounded(obstacles) => Some((entry.symbol.as_str(), obstacles.as_slice())),
            _ => None,
        })
    })
}

fn blamed_functions(report: &Report) -> impl Iterator<Item = String> {
    let blame = |entry: &str, obstacle: &Obstacle| match (obstacle.reason, &obstacle.place) {
        (Reason::UnboundedLoop | Reason::UnresolvedJump, Some(place)) => {
            Some(place.function.clone())
        }
        (Reason::Overflow | Reason::TooComplex, _) => Some(entry.to_owned()),
        _ => None,
    };
    unbounded_figures(report)
        .flat_map(move |(entry, obstacles)| obstacles.iter().filter_map(move |it| blame(entry, it)))
}
