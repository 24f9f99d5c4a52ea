//! Where the worst case goes: the analyser's costs, lifted back onto the source.
//!
//! An [`Explanation`] is plain data. It displays as text, [`Explanation::to_json`] gives all of it,
//! and [`Explanation::to_html`] a page that draws it. In each entry the shares of the lines and of
//! the code with no line add up to the bound exactly.

mod digest;
mod files;
mod flame;
mod page;
mod program;
mod shares;
mod text;

use std::collections::BTreeMap;

use plimsoll_machine::{Figure, Profile, Unit, demangle};
use serde::Serialize;

pub(crate) use self::digest::digest;
use self::files::Files;
pub use self::files::{File, Line};
pub use self::flame::Flame;
pub use self::program::{Check, Fate, Region};
use self::shares::Shares;
use crate::bounds::{EntryBounds, Limits, Quantity, Report};

#[derive(Debug, Serialize)]
pub struct Explanation {
    /// Of the program or the ELF file.
    pub name: String,
    pub files: Files,
    /// The first is the one that the text shows.
    pub targets: Vec<TargetView>,
    #[serde(skip)]
    limits: Limits,
}

/// The code for one processor.
#[derive(Debug, Serialize)]
pub struct TargetView {
    pub target: String,
    pub code_bytes: u64,
    /// State and arena, or for foreign code its writable sections.
    pub regions: Vec<Region>,
    pub entries: Vec<EntryView>,
    /// Empty for an ELF file, as machine code does not say what was proved.
    pub checks: Vec<Check>,
    /// The bound that the language gives each loop of the source.
    pub loops: Vec<Loop>,
    /// Every instruction that an entry can reach, in order of address.
    pub code: Vec<Instruction>,
    /// The name of each function, by the index in `code` of its first instruction.
    pub functions: Vec<(usize, String)>,
    pub assumptions: Vec<String>,
    #[serde(skip)]
    report: Report,
}

/// Its address, its text, and its line if it has one.
#[derive(Debug, Serialize)]
pub struct Instruction(pub u64, pub String, pub Option<Line>);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Loop {
    pub at: Option<Line>,
    /// The most passes each time that it is entered.
    pub passes: u64,
    /// For a loop of the machine code, where it goes back to its start.
    pub place: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct EntryView {
    pub symbol: String,
    pub stack_bytes: Gauge,
    pub instructions: Gauge,
    pub cycles: Gauge,
    /// State, arena and stack together.
    pub memory_bytes: Gauge,
    /// What the shares count: `cycles` or `instructions`.
    pub unit: &'static str,
    /// What they add up to. Absent where time has no bound, and then there are none.
    pub total: Option<u64>,
    /// Each line that has code in the entry, with its share. That is 0 off the worst path.
    pub lines: Vec<(Line, u64)>,
    /// The share of code that belongs to no line, by the function that it is in.
    pub no_line: Vec<(String, u64)>,
    /// The instructions on the worst path: an index into the code, the runs, and their cost.
    pub path: Vec<(usize, u64, u64)>,
    pub flames: Vec<Flame>,
    /// The loops of the machine code.
    pub loops: Vec<Loop>,
    /// Each function on the way to the stack's lowest point, with its bytes.
    pub deepest_path: Vec<(String, u64)>,
}

/// A figure, and the limit that it is held to.
#[derive(Debug, Serialize)]
pub struct Gauge {
    /// Absent unless it is complete.
    pub bound: Option<u64>,
    /// Leaving out natives whose cost is not known.
    pub own: Option<u64>,
    pub limit: Option<u64>,
    /// Why there is no complete bound.
    pub open: Vec<String>,
}

fn noun(unit: Unit) -> &'static str {
    [Quantity::Instructions, Quantity::Cycles][unit as usize].unit()
}

impl Gauge {
    fn new(figure: &Figure, beside: u64, limit: Option<u64>) -> Self {
        let [bound, own] = [figure.bound(), figure.own()].map(|it| it?.checked_add(beside));
        Self { bound, own, limit, open: figure.reasons() }
    }
}

impl Explanation {
    /// Explains the report of an audit that was asked for profiles. `read` finds the text of a
    /// source file by the name that the debug information gives it.
    pub fn of_elf(
        (name, elf): (&str, &[u8]),
        report: Report,
        limits: Limits,
        read: impl FnMut(&str) -> Option<String>,
    ) -> Self {
        let files = Files::default();
        let mut explanation = Self { name: name.into(), files, targets: Vec::new(), limits };
        let regions = Region::of_elf(elf, report.memory);
        explanation.add(report).regions = regions;
        explanation.files.read_all(read);
        explanation
    }

    fn add(&mut self, mut report: Report) -> &mut TargetView {
        let profiles: Vec<_> =
            report.entries.iter_mut().map(|it| it.machine.profile.take()).collect();
        let listed: BTreeMap<_, _> = profiles.iter().flatten().flat_map(|it| &it.code).collect();
        let (mut code, mut functions) = (Vec::new(), Vec::new());
        let mut latest = None;
        for it in listed.values() {
            if latest.replace(&it.place.function) != Some(&it.place.function) {
                functions.push((code.len(), demangle(&it.place.function)));
            }
            let line = self.files.line_of(&it.source).flatten();
            code.push(Instruction(it.place.address, it.assembly.clone(), line));
        }
        let addresses: Vec<u64> = listed.into_keys().copied().collect();
        let instance = report.memory.map_or(0, |it| u64::from(it.state_bytes + it.arena_bytes));
        let entries = report.entries.iter().zip(&profiles).map(|(bounds, profile)| {
            let mut entry = EntryView::new(bounds, instance, &self.limits);
            profile.iter().for_each(|it| entry.add_profile(it, &addresses, &mut self.files));
            entry
        });
        let entries = entries.collect();
        self.targets.push_mut(TargetView {
            target: report.target.clone(),
            code_bytes: report.code_bytes,
            regions: Vec::new(),
            entries,
            checks: Vec::new(),
            loops: Vec::new(),
            code,
            functions,
            assumptions: report.assumptions.clone(),
            report,
        })
    }

    /// The figures of the first target, as `build` and `audit` give them.
    pub fn report(&self) -> Option<&Report> {
        self.targets.first().map(|it| &it.report)
    }

    pub fn to_json(&self) -> serde_json::Value {
        let Self { name, files, targets, .. } = self;
        serde_json::json!({ "format": 1, "name": name, "files": files, "targets": targets })
    }
}

impl EntryView {
    fn new(bounds: &EntryBounds, instance_bytes: u64, limits: &Limits) -> Self {
        let gauge = |quantity, beside, limit| Gauge::new(bounds.figure(quantity), beside, limit);
        let cycles = gauge(Quantity::Cycles, 0, limits.cycles);
        let instructions = gauge(Quantity::Instructions, 0, limits.instructions);
        let frames = bounds.machine.deepest_path.iter();
        Self {
            symbol: demangle(&bounds.machine.symbol),
            stack_bytes: gauge(Quantity::Stack, 0, limits.stack_bytes),
            memory_bytes: gauge(Quantity::Stack, instance_bytes, limits.memory_bytes),
            unit: Quantity::Instructions.unit(),
            total: instructions.own,
            instructions,
            cycles,
            lines: Vec::new(),
            no_line: Vec::new(),
            path: Vec::new(),
            flames: Vec::new(),
            loops: Vec::new(),
            deepest_path: frames.map(|it| (demangle(&it.function), it.bytes)).collect(),
        }
    }

    /// `addresses` are those of the target's code.
    fn add_profile(&mut self, profile: &Profile, addresses: &[u64], files: &mut Files) {
        let unit = if self.cycles.own.is_some() { Unit::Cycles } else { Unit::Instructions };
        (self.unit, self.total) = (noun(unit), self.cycles.own.or(self.total));
        let Shares { lines, no_line, instructions } = Shares::of(profile, unit, files);
        self.lines = lines.into_iter().collect();
        self.no_line = no_line.into_iter().collect();
        self.no_line.sort_by_key(|it| std::cmp::Reverse(it.1));
        let listed =
            |(address, (runs, cost))| Some((addresses.binary_search(&address).ok()?, runs, cost));
        self.path = instructions.into_iter().filter_map(listed).collect();
        self.flames = flame::of(profile, unit, &self.symbol, files);
        let loops = profile.loops.iter().filter_map(|it| {
            let latch = profile.code.get(&it.latch)?;
            let place = format!("{}+{:#x}", demangle(&latch.place.function), latch.place.offset);
            let at = files.line_of(&latch.source).flatten();
            Some(Loop { at, passes: it.passes, place: Some(place) })
        });
        self.loops = loops.collect();
    }
}
