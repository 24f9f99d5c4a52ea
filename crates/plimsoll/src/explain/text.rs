//! An explanation as text: the figures, then for each entry its source with the shares beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};

use super::{EntryView, Explanation, Fate, File, Gauge, Line, Loop, TargetView};

/// How far a listing reaches from a line with code, to take in the rest of its function.
const MOST_CONTEXT: usize = 200;
const HEAVIEST_LINES: usize = 5;
/// Of the functions that hold code with no line, how many are named.
const MOST_FUNCTIONS: usize = 12;

/// What to say under each line.
type Notes = BTreeMap<Line, Vec<String>>;

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(view) = self.targets.first() else { return Ok(()) };
        write!(f, "{}", printable(&view.report.to_string()))?;
        if !view.checks.is_empty() {
            let count = |fate| view.checks.iter().filter(|it| it.fate == fate).count();
            let counts = Fate::ALL.map(|fate| format!("{} {}", count(fate), fate.name()));
            writeln!(f, "\nchecks  {}", counts.join(", "))?;
        }
        let notes = notes(view);
        let mut unshown: BTreeSet<Line> = notes.keys().copied().collect();
        let with_lines = view.entries.iter().filter(|it| !it.lines.is_empty()).count();
        for entry in &view.entries {
            let is_whole =
                with_lines == 1 && view.report.memory.is_some() && !entry.lines.is_empty();
            let shown = match is_whole {
                true => self.every_line().chain(entry.lines.iter().map(|it| it.0)).collect(),
                false => self.around(entry.lines.iter().map(|it| it.0)),
            };
            unshown.retain(|line| !shown.contains(line));
            self.summary(f, view, entry)?;
            Listing::new(self, entry, &notes).write(f, &shown)?;
        }
        if !unshown.is_empty() {
            writeln!(f, "\nLines that left no code in any entry")?;
            for line in unshown {
                let row = format!("{}: {}", self.files.place(line), notes[&line].join("; "));
                writeln!(f, "  {}", printable(&row))?;
            }
        }
        Ok(())
    }
}

/// Source text and symbols come from anywhere, and must not drive the terminal.
pub(super) fn printable(text: &str) -> String {
    let is_safe = |it: char| !it.is_control() || it == '\t' || it == '\n';
    text.chars().map(|it| if is_safe(it) { it } else { char::REPLACEMENT_CHARACTER }).collect()
}

fn passes(it: &Loop) -> String {
    format!("at most {} {}", it.passes, if it.passes == 1 { "pass" } else { "passes" })
}

fn notes(view: &TargetView) -> Notes {
    let mut notes = Notes::new();
    for (at, it) in view.loops.iter().filter_map(|it| Some((it.at?, it))) {
        notes.entry(at).or_default().push(format!("loop: {}", passes(it)));
    }
    let mut alike: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for it in &view.checks {
        let check = format!("{} at column {}", it.kind, it.column);
        alike.entry((it.at, it.fate, &it.detail)).or_default().push(check);
    }
    for ((at, fate, detail), checks) in alike {
        let detail = detail.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        notes.entry(at).or_default().push(format!(
            "{}: {}{detail}",
            fate.name(),
            checks.join(", ")
        ));
    }
    notes
}

impl Gauge {
    fn describe(&self, unit: &str) -> String {
        let limit = match (self.limit, self.bound) {
            (None, _) => String::new(),
            (Some(limit), Some(bound)) if bound <= limit => {
                format!(", within the limit of {limit}")
            }
            (Some(limit), _) => format!(", which does not keep the limit of {limit}"),
        };
        match (self.bound, self.own) {
            (Some(bound), _) => format!("{bound} {unit}{limit}"),
            (None, Some(own)) => format!("{own} {unit} + natives{limit}"),
            (None, None) => format!("no bound{limit}: {}", self.open.join("; ")),
        }
    }
}

impl Explanation {
    fn every_line(&self) -> impl Iterator<Item = Line> {
        let lines = |(index, file): (usize, &File)| {
            (1..=file.lines.len() as u32).map(move |number| Line(index, number))
        };
        self.files.iter().enumerate().flat_map(lines)
    }

    /// Some lines, each with the rest of the item that it is in: up to the margin on both sides.
    fn around(&self, lines: impl Iterator<Item = Line>) -> BTreeSet<Line> {
        let mut shown = BTreeSet::new();
        for line @ Line(file, number) in lines {
            let text = |number: u32| self.files[file].lines.get((number as usize).checked_sub(1)?);
            let is_inside = |number: u32| {
                text(number).is_some_and(|it| it.chars().next().is_none_or(char::is_whitespace))
            };
            if !shown.insert(line) {
                continue;
            }
            let before = (1..number).rev().take_while(|it| is_inside(it + 1));
            shown.extend(before.take(MOST_CONTEXT).map(|it| Line(file, it)));
            let opens = text(number).is_some_and(|it| !it.trim_end().ends_with(['}', ';']));
            let after = (number.saturating_add(1)..u32::MAX).take_while(|&it| {
                text(it).is_some() && (is_inside(it - 1) || it - 1 == number && opens)
            });
            shown.extend(after.take(MOST_CONTEXT).map(|it| Line(file, it)));
        }
        shown
    }

    fn summary(&self, f: &mut Formatter<'_>, view: &TargetView, entry: &EntryView) -> fmt::Result {
        let time = if entry.unit == "cycles" { &entry.cycles } else { &entry.instructions };
        let mut rows = vec![("time", time.describe(entry.unit))];
        let mut heaviest: Vec<_> = entry.lines.iter().filter(|it| it.1 > 0).collect();
        heaviest.sort_by_key(|it| std::cmp::Reverse(it.1));
        if heaviest.len() > HEAVIEST_LINES {
            let places = heaviest[..HEAVIEST_LINES].iter().map(|it| self.files.place(it.0));
            rows.push(("heaviest", places.collect::<Vec<_>>().join(", ")));
        }
        rows.push(("stack", entry.stack_bytes.describe("bytes")));
        if !entry.deepest_path.is_empty() {
            let frames = entry.deepest_path.iter().map(|(name, bytes)| format!("{name} ({bytes})"));
            rows.push(("deepest path", frames.collect::<Vec<_>>().join(" -> ")));
        }
        if let Some((memory, stack)) = view.report.memory.zip(entry.stack_bytes.own) {
            let (state, arena) = (memory.state_bytes, memory.arena_bytes);
            let total = entry.memory_bytes.describe("bytes");
            rows.push((
                "memory",
                format!("state {state} + arena {arena} + stack {stack} = {total}"),
            ));
        }
        writeln!(f, "\n{}", printable(&entry.symbol))?;
        rows.iter().try_for_each(|(label, text)| writeln!(f, "  {label:12}  {}", printable(text)))
    }
}

/// The table of one entry.
struct Listing<'a> {
    explanation: &'a Explanation,
    entry: &'a EntryView,
    notes: &'a Notes,
    /// Of the first column.
    width: usize,
}

impl<'a> Listing<'a> {
    fn new(explanation: &'a Explanation, entry: &'a EntryView, notes: &'a Notes) -> Self {
        let width = entry.total.unwrap_or(0).to_string().len().max(entry.unit.len());
        Self { explanation, entry, notes, width }
    }

    fn row(
        &self,
        f: &mut Formatter<'_>,
        [cost, share, line]: [&str; 3],
        text: &str,
    ) -> fmt::Result {
        let row = format!("  {cost:>0$}  {share:>6}  {line:>5}  {text}", self.width);
        writeln!(f, "{}", printable(row.trim_end()))
    }

    fn share(
        &self,
        f: &mut Formatter<'_>,
        cost: Option<u64>,
        line: &str,
        text: &str,
    ) -> fmt::Result {
        let (cost, share) = match cost.zip(self.entry.total) {
            None => Default::default(),
            Some((0, _)) => ("0".into(), String::new()),
            Some((cost, all)) => {
                (cost.to_string(), format!("{:.1}%", 100.0 * cost as f64 / all as f64))
            }
        };
        self.row(f, [&cost, &share, line], text)
    }

    /// A note starts under the code of its line.
    fn note(&self, f: &mut Formatter<'_>, under: &str, note: &str) -> fmt::Result {
        let margin = &under[..under.len() - under.trim_start().len()];
        self.row(f, [""; 3], &format!("{margin}^ {note}"))
    }

    fn write(&self, f: &mut Formatter<'_>, shown: &BTreeSet<Line>) -> fmt::Result {
        let entry = self.entry;
        let costs: BTreeMap<Line, u64> = entry.lines.iter().copied().collect();
        let mut loops: BTreeMap<Option<Line>, Vec<String>> = BTreeMap::new();
        for it in &entry.loops {
            let place = it.place.as_deref().unwrap_or_default();
            loops
                .entry(it.at)
                .or_default()
                .push(format!("machine loop at {place}: {}", passes(it)));
        }
        let mut latest: Option<Line> = None;
        for &line @ Line(index, number) in shown {
            let file = &self.explanation.files[index];
            match latest.replace(line) {
                Some(Line(same, before)) if same == index && before + 1 == number => {}
                Some(Line(same, _)) if same == index => self.row(f, ["", "", "..."], "")?,
                _ => {
                    let missing = if file.lines.is_empty() { " (not found)" } else { "" };
                    writeln!(f)?;
                    self.row(f, [entry.unit, "share", "line"], &format!("{}{missing}", file.name))?;
                }
            }
            let text = file.lines.get(number as usize - 1).map_or("", String::as_str);
            self.share(f, costs.get(&line).copied(), &number.to_string(), text)?;
            let notes = self.notes.get(&line).into_iter().chain(loops.get(&Some(line))).flatten();
            notes.into_iter().try_for_each(|note| self.note(f, text, note))?;
        }
        if latest.is_none() {
            writeln!(f)?;
            self.row(f, [entry.unit, "share", "line"], "")?;
        }
        self.share(f, Some(entry.no_line.iter().map(|it| it.1).sum()), "", "(no line)")?;
        let functions = entry.no_line.iter().take(MOST_FUNCTIONS);
        let functions = functions.map(|(function, cost)| format!("in {function}: {cost}"));
        let loops = loops.remove(&None).unwrap_or_default();
        functions.chain(loops).try_for_each(|note| self.note(f, "", &note))?;
        entry.total.map_or(Ok(()), |total| self.share(f, Some(total), "", "total"))
    }
}
