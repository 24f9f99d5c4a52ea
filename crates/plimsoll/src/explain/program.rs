//! What only the compiler knows of a program: the fate of its checks, the bounds of its loops as
//! the source has them, and what its memory holds.

use std::collections::{BTreeMap, BTreeSet};

use object::{Object, ObjectSection, SectionKind};
use plimsoll_codegen::{Target, line_table_name};
use plimsoll_ir::{FaultKind, Location, Visibility};
use plimsoll_prove::Verdict;
use serde::Serialize;

use super::files::{Files, Line};
use super::{Explanation, Loop};
use crate::Compiled;
use crate::bounds::{Limits, Memory, Report};

#[derive(Debug, Serialize)]
pub struct Check {
    pub at: Line,
    pub column: u32,
    pub kind: &'static str,
    pub fate: Fate,
    /// How it came to that, where there is more to say.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    /// It cannot fail, and has no code.
    Proved,
    /// One test stands for many passes of a loop, and the check runs only where that fails.
    Guarded,
    Kept,
}

impl Fate {
    pub const ALL: [Self; 3] = [Self::Proved, Self::Guarded, Self::Kept];

    pub fn name(self) -> &'static str {
        ["proved", "guarded", "kept"][self as usize]
    }
}

/// A part of memory that is not the stack.
#[derive(Debug, Serialize)]
pub struct Region {
    /// `shared`, `private`, `hidden` or `padding` in the state; `state` where its parts are not
    /// known; `arena`; or `static` for a section of foreign code.
    pub kind: &'static str,
    pub name: String,
    pub bytes: u64,
}

impl Region {
    fn new(kind: &'static str, name: impl Into<String>, bytes: impl Into<u64>) -> Self {
        Self { kind, name: name.into(), bytes: bytes.into() }
    }

    fn of_program(compiled: &Compiled) -> Vec<Self> {
        let layout = &compiled.program.layout;
        let mut fields: Vec<_> = compiled.interface().fields.iter().collect();
        fields.sort_by_key(|&(id, _)| layout.fields[id]);
        let used: u32 = fields.iter().map(|it| it.1.bytes).sum();
        let fields = fields.into_iter().map(|(_, field)| {
            let kind = match field.visibility {
                Visibility::Shared => "shared",
                Visibility::Private => "private",
                Visibility::Hidden => "hidden",
            };
            Self::new(kind, format!("{}.{}", field.block, field.name), field.bytes)
        });
        let rest = [
            Self::new("padding", "padding", layout.state_bytes - used),
            Self::new("arena", "temporaries", layout.arena_bytes),
        ];
        fields.chain(rest).filter(|it| it.bytes > 0).collect()
    }

    pub(super) fn of_elf(elf: &[u8], certified: Option<Memory>) -> Vec<Self> {
        let mut regions = match (certified, object::File::parse(elf)) {
            (Some(Memory { state_bytes, arena_bytes }), _) => vec![
                Self::new("state", "all fields", state_bytes),
                Self::new("arena", "temporaries", arena_bytes),
            ],
            (None, Ok(file)) => (file.sections())
                .filter(|it| {
                    matches!(it.kind(), SectionKind::Data | SectionKind::UninitializedData)
                })
                .map(|it| Self::new("static", it.name().unwrap_or("?"), it.size()))
                .collect(),
            (None, Err(_)) => Vec::new(),
        };
        regions.retain(|it| it.bytes > 0);
        regions
    }
}

impl Explanation {
    /// An explanation of a program, with no target yet.
    pub fn of_program(compiled: &Compiled, limits: Limits) -> Self {
        let (sources, mut files) = (&compiled.analysis.sources, Files::default());
        for file in sources.files() {
            files.add(line_table_name(sources.name(file)), sources.text(file));
        }
        let name = files.first().map(|it| it.name.clone()).unwrap_or_default();
        Self { name, files, targets: Vec::new(), limits }
    }

    /// Adds the report of a build for `target` that was asked for profiles.
    pub fn add_build(&mut self, compiled: &Compiled, target: Target, report: Report) {
        let names = compiled.interface().files.iter();
        let files: Vec<_> = names.map(|it| self.files.index(line_table_name(it))).collect();
        let line = |at: Location| Some(Line(files[at.file as usize]?, at.line));
        let view = self.add(report);
        view.regions = Region::of_program(compiled);
        let checks =
            fates(compiled, target).into_iter().filter_map(|((at, kind), (fate, detail))| {
                Some(Check { at: line(at)?, column: at.column, kind: kind.name(), fate, detail })
            });
        view.checks = checks.collect();
        let sources = &compiled.analysis.sources;
        let loops = compiled.remarks.loop_bounds().filter_map(|(at, passes)| {
            // A `while` has one more pass in the IR, in which only its condition runs.
            let is_while = sources.snippet(crate::verdicts::span(sources, at)).starts_with("while");
            let passes = passes.saturating_sub(is_while.into());
            Some(Loop { at: Some(line(at)?), passes, place: None })
        });
        view.loops = loops.collect();
    }
}

type Fates = BTreeMap<(Location, FaultKind), (Fate, Option<String>)>;

fn fates(compiled: &Compiled, target: Target) -> Fates {
    let module = &compiled.program.module;
    let key = |site| (module.interface.sites[site].location, module.interface.sites[site].kind);
    let functions = module.functions.values();
    let remaining: BTreeSet<_> = functions
        .flat_map(|it| it.instructions().filter_map(|value| it.op(value).site()))
        .collect();
    let guarded: BTreeSet<_> = compiled.guarded_checks(target).into_iter().map(key).collect();
    let in_code: BTreeSet<_> = remaining.iter().copied().map(key).collect();

    let mut fates = Fates::new();
    for site in remaining.into_iter().filter(|&it| module.interface.sites[it].guards_host) {
        fates.insert(key(site), (Fate::Kept, Some("it tests what the host supplies".into())));
    }
    for check in &compiled.analysis.checks {
        let key = (check.location, check.kind);
        let fate = match &check.verdict {
            Verdict::Proved if fates.contains_key(&key) => continue,
            Verdict::Proved => (Fate::Proved, None),
            _ if guarded.contains(&key) => (Fate::Guarded, None),
            _ if !in_code.contains(&key) => (Fate::Proved, Some("by the optimiser".into())),
            Verdict::Fails(_) => (Fate::Kept, Some(format!("it fails in {}", check.witness))),
            Verdict::Inconclusive(doubt) => {
                (Fate::Kept, Some(format!("cannot show that {}", doubt.goal)))
            }
        };
        fates.insert(key, fate);
    }
    fates
}
