//! Builds a program's object: with the prelude, and in a shape that the analyser can bound.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_codegen::{Object, ObjectError, ObjectOptions, Plain, Symbols, line_table_name};
use plimsoll_ir::{Cfg, Function, Location, Op, Program, Terminator};
use plimsoll_machine::{Figure, Obstacle, Place, Reason, Report, Request};

use super::prelude;
use crate::with_large_stack;

/// One obstacle can hide the next, but each rebuild takes as long as the first.
const MOST_REBUILDS: usize = 5;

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
        let processor = crate::processor::processor(options.target);
        let special = options.optimise.then(|| plimsoll_opt::specialise(program, processor).0);
        let program = special.as_deref().unwrap_or(program);
        plimsoll_codegen::compile_object(program, symbols, options, &prelude::program)
    })
}

/// The object that ships, and its bounds. Where the analyser cannot follow a loop or a jump, the
/// loop is built again in a plainer shape, or failing that the function. [`Object::plain`] names it.
pub fn build(
    program: &Program,
    symbols: &Symbols,
    options: &ObjectOptions,
    request: &Request,
) -> Result<(Object, Report), BuildError> {
    let attempt = |options: &ObjectOptions| -> Result<(Object, Report), BuildError> {
        let make = || Ok(compile(program, symbols, options)?);
        plimsoll_machine::make_and_analyse(options.target.name(), make, |it| &it.elf, request)
    };
    let believable = 2 * longest_loop(program).min(u64::MAX / 2);
    let mut options = options.clone();
    let mut best = attempt(&options)?;
    let mut wanted = plainer_shape(program, &best.1, &options.plain, believable);
    for _ in 0..MOST_REBUILDS {
        if wanted == options.plain {
            break;
        }
        options.plain = wanted;
        let plainer = attempt(&options)?;
        wanted = plainer_shape(program, &plainer.1, &options.plain, believable);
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

/// What to build plain next. A loop with more than `believable` passes is bounded only by the
/// width of its counter.
fn plainer_shape(program: &Program, report: &Report, tried: &Plain, believable: u64) -> Plain {
    let mut wanted = tried.clone();
    let loops = report.entries.iter().flat_map(|entry| &entry.loops);
    let mut uncounted: BTreeSet<&Place> =
        loops.filter(|it| it.passes > believable).map(|it| &it.place).collect();
    let mut too_large = Vec::new();
    for (entry, obstacles) in unbounded_figures(report) {
        for obstacle in obstacles {
            match (obstacle.reason, &obstacle.place) {
                (Reason::Overflow, _) => too_large.push(entry.to_owned()),
                (Reason::TooComplex, _) => _ = wanted.functions.insert(entry.into()),
                (Reason::UnboundedLoop, place) => uncounted.extend(place),
                // A jump table that is taken to be too long can lead to an obstacle of any kind.
                (_, place) => wanted.functions.extend(place.iter().map(|it| it.function.clone())),
            }
        }
    }
    if uncounted.is_empty() {
        wanted.functions.extend(too_large);
        return wanted;
    }
    let loops_by_line = loops_by_line(program);
    for place in uncounted {
        let mut lines = place.source.iter().filter_map(|it| it.file.as_deref().zip(it.line));
        match lines.find_map(|line| loops_by_line.get(&line)) {
            Some(loops) if !loops.is_subset(&tried.loops) => wanted.loops.extend(loops),
            _ => _ = wanted.functions.insert(place.function.clone()),
        }
    }
    wanted
}

/// The innermost loops that the code of each line of each file lies in.
fn loops_by_line(program: &Program) -> BTreeMap<(&str, u32), BTreeSet<Location>> {
    let file = |at: Location| line_table_name(&program.module.interface.files[at.file as usize]);
    let mut found: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for function in program.module.functions.values().filter(|it| !it.scopes.is_empty()) {
        let cfg = Cfg::new(function);
        for (block, data) in &function.blocks {
            let header = cfg.innermost_loop(block).map(|it| &function.blocks[it].terminator);
            let Some(&Terminator::Loop { location, .. }) = header else { continue };
            let origins = data.body.iter().map(|&value| function.values[value].origin);
            let lines =
                origins.map(|it| (file(function.scopes[usize::from(it.scope)].location), it.line));
            for line in lines.chain([(file(location), location.line)]) {
                found.entry(line).or_default().insert(location);
            }
        }
    }
    found
}
