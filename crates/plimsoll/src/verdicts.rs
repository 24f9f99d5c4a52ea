//! Turns the prover's facts into diagnostics, and into one verdict for each check in the source.

use std::collections::BTreeMap;
use std::fmt::Display;

use cranelift_entity::EntityRef;
use plimsoll_ir::{FaultKind, Location, Module};
use plimsoll_prove::{Counts, Facts, Tier, Verdict};
use plimsoll_sema::{MAX_DIAGNOSTICS, too_many_errors};
use plimsoll_syntax::{Diagnostic, FileId, Position, Sources, Span};

use crate::{Analysis, Options, witness};

const UNBOUNDED_LOOP: &str = "E0701";
const OVERLAP: &str = "E0702";
const MAY_FAULT: &str = "E0703";
const TOO_LARGE: &str = "E0704";
const UNCOUNTABLE: &str = "E0705";

/// One check as the source has it. Where it became several instructions, this is the worst.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckReport {
    pub kind: FaultKind,
    pub location: Location,
    pub verdict: Verdict,
    /// Where the check fails, the calls that show it, in words. Otherwise empty.
    pub witness: String,
    /// The turns that the last of those calls takes, in words.
    pub path: Vec<String>,
    pub tier: Tier,
    pub counts: Counts,
    /// The cells of state that its function needs, where that was too many to analyse.
    pub skipped_state_cells: Option<u64>,
}

impl CheckReport {
    fn badness(&self) -> (u8, Tier) {
        let rank = match self.verdict {
            Verdict::Proved => 0,
            Verdict::Inconclusive(_) => 1,
            Verdict::Fails(_) => 2,
        };
        (rank, self.tier)
    }
}

/// The source that a location names, cut at the end of its line.
pub(crate) fn span(sources: &Sources, location: Location) -> Span {
    let (file, Location { line, column, length, .. }) =
        (FileId::new(location.file as usize), location);
    let whole_line = sources.line(file, line).unwrap_or(Span { file, start: 0, end: 0 });
    let offset = |column| sources.offset(file, Position { line, column }).unwrap_or(whole_line.end);
    Span { file, start: offset(column), end: offset(column + length) }
}

pub(crate) fn report(module: &Module, facts: &Facts, options: &Options, analysis: &mut Analysis) {
    let mut checks = BTreeMap::new();
    let mut unbounded = BTreeMap::new();
    for facts in facts.functions.values() {
        for obligation in &facts.obligations {
            let site = module.interface.sites[obligation.site];
            let (witness, path) = match &obligation.verdict {
                Verdict::Fails(it) => (
                    witness::describe(&module.interface, it),
                    witness::path(&module.interface, it, site.location.file),
                ),
                _ => Default::default(),
            };
            let check = CheckReport {
                kind: site.kind,
                location: site.location,
                verdict: obligation.verdict.clone(),
                witness,
                path,
                tier: obligation.tier,
                counts: obligation.counts,
                skipped_state_cells: facts.skipped.then_some(facts.state_cells),
            };
            let key = (site.location, site.kind);
            if checks.get(&key).is_none_or(|worst: &CheckReport| check.badness() > worst.badness())
            {
                checks.insert(key, check);
            }
        }
        unbounded.extend(facts.loops.iter().filter_map(|it| Some((it.location, it.passes.err()?))));
    }
    analysis.checks = checks.into_values().collect();

    let sources = &analysis.sources;
    let loops = unbounded.into_iter().map(|(location, why)| {
        Diagnostic::error(UNBOUNDED_LOOP, span(sources, location), "this loop has no bound")
            .with_label(why.to_string())
            .with_remedy(
                "state the most passes with `limit`, as in `for i in a..b limit 100 { … }`",
            )
    });
    let refused =
        analysis.checks.iter().filter(|it| it.kind == FaultKind::Overlap || options.deny_faults);
    let errors = loops.chain(refused.filter_map(|check| refusal(sources, check)));
    let mut errors: Vec<_> = errors.take(MAX_DIAGNOSTICS + 1).collect();
    errors.sort_by_key(|error| error.span);
    errors.iter_mut().skip(MAX_DIAGNOSTICS).for_each(|it| *it = too_many_errors(it.span));
    analysis.diagnostics.extend(errors);
}

fn refusal(sources: &Sources, check: &CheckReport) -> Option<Diagnostic> {
    let (at, kind) = (|| span(sources, check.location), check.kind.name());
    let overlap = check.kind == FaultKind::Overlap;
    let code = if overlap { OVERLAP } else { MAY_FAULT };
    let path = || match check.path.is_empty() {
        true => "the path to it has no branch".into(),
        false => format!("the path to it is {}", check.path.join("; ")),
    };
    Some(match &check.verdict {
        Verdict::Proved => return None,
        Verdict::Fails(_) if overlap => {
            Diagnostic::error(code, at(), "this overlaps memory that a live reference covers")
                .with_label(format!("they overlap in {}", check.witness))
                .with_note(path())
                .with_remedy(
                    "keep the two apart with a test, or finish with one before using the other",
                )
        }
        Verdict::Fails(_) => Diagnostic::error(code, at(), format!("this `{kind}` check can fail"))
            .with_label(check.kind.meaning())
            .with_note(format!("it fails in {}", check.witness))
            .with_note(path())
            .with_remedy("test or clamp the values first, or ask for a result that cannot fault"),
        Verdict::Inconclusive(doubt) => {
            let message = match overlap {
                true => "this may overlap memory that a live reference covers".into(),
                false => format!("this `{kind}` check is not proved"),
            };
            let error = Diagnostic::error(code, at(), message)
                .with_label(format!("inconclusive: cannot show that {}", doubt.goal))
                .with_remedy(&doubt.help);
            let error = doubt
                .known
                .iter()
                .fold(error, |error, fact| error.with_note(format!("known: {fact}")));
            error.with_note(format!("precision was lost to: {}", doubt.loss.name()))
        }
    })
}

pub(crate) fn too_large(span: Span, cause: &dyn Display) -> Diagnostic {
    Diagnostic::error(TOO_LARGE, span, cause.to_string())
        .with_remedy("make the program smaller, or split it")
}

pub(crate) fn uncountable(sources: &Sources, at: Location) -> Diagnostic {
    Diagnostic::error(UNCOUNTABLE, span(sources, at), "the time bound passes 2^64")
        .with_label("with the loops around it and inside it, this loop may make 2^64 passes")
        .with_remedy("give one of the loops a lower `limit`")
}
