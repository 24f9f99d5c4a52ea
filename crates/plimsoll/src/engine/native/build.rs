//! Builds a program's object: with the prelude, and in a shape that the analyser can bound.

use plimsoll_codegen::{Object, ObjectError, ObjectOptions, Symbols};
use plimsoll_ir::{Function, Op, Program, Terminator};
use plimsoll_machine::{Figure, Obstacle, Reason, Report, Request};

use super::prelude;
use crate::with_large_stack;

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
    with_large_stack(|| {
        let unit = crate::vectors::vector_unit(options.target).filter(|_| options.optimise);
        let (program, _) = plimsoll_opt::vectorise(program, unit);
        plimsoll_codegen::compile_object(&program, symbols, options, &prelude::program)
    })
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
    let believable = 2 * longest_loop(program).min(u64::MAX / 2);
    let mut options = options.clone();
    let mut best = attempt(&options)?;
    let mut blamed: Vec<String> = blamed_functions(&best.1, believable).collect();
    for _ in 0..MOST_REBUILDS {
        if blamed.iter().all(|function| options.plain.contains(function)) {
            break;
        }
        options.plain.extend(blamed);
        let plainer = attempt(&options)?;
        blamed = blamed_functions(&plainer.1, believable).collect();
        if looseness(&plainer.1) < looseness(&best.1) {
            best = plainer;
        }
    }
    Ok(best)
}

/// The most passes that any loop of the program or its prelude is meant to make.
fn longest_loop(program: &Program) -> u64 {
    let of_function = |function: &Function| {
        let loops = function.blocks.values().filter_map(|block| match block.terminator {
            Terminator::Loop { max_passes, .. } => max_passes,
            _ => None,
        });
        let copies = function.instructions().filter_map(|value| match *function.op(value) {
            Op::Copy { bytes, .. } | Op::Fill { bytes, .. } => Some(bytes.into()),
            _ => None,
        });
        loops.chain(copies).max()
    };
    program.module.functions.values().filter_map(of_function).fold(prelude::LONGEST_LOOP, u64::max)
}

/// Less is better: the figures with no number, then the sum of the instruction bounds.
fn looseness(report: &Report) -> (usize, u128) {
    let instructions = report.entries.iter().filter_map(|entry| entry.instructions.own());
    (unbounded_figures(report).count(), instructions.map(u128::from).sum())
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

/// A loop with more than `believable` passes is bounded only by the width of its counter.
fn blamed_functions(report: &Report, believable: u64) -> impl Iterator<Item = String> {
    let blame = |entry: &str, obstacle: &Obstacle| match (obstacle.reason, &obstacle.place) {
        (Reason::Overflow | Reason::TooComplex, _) => Some(entry.to_owned()),
        // A jump table that is taken to be too long can lead to an obstacle of any kind.
        (_, Some(place)) => Some(place.function.clone()),
        _ => None,
    };
    let loops = report.entries.iter().flat_map(|entry| &entry.loops);
    let loose = loops.filter(move |it| it.passes > believable).map(|it| it.place.function.clone());
    unbounded_figures(report)
        .flat_map(move |(entry, obstacles)| obstacles.iter().filter_map(move |it| blame(entry, it)))
        .chain(loose)
}
