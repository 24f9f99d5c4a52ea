//! The few lines of an explanation that go with the error for a time limit.

use std::cmp::Reverse;

use plimsoll_machine::{Profile, Unit};

use super::files::Files;
use super::flame;
use super::shares::Shares;

const MOST_CALLS: usize = 8;
const MOST_LINES: usize = 5;
const MOST_LOOPS: usize = 3;

/// The heaviest chain of calls, lines and loops of the worst path, each after a line break.
pub(crate) fn digest(profile: &Profile, unit: Unit, symbol: &str) -> String {
    let (mut files, noun) = (Files::default(), super::noun(unit));
    let Shares { lines, instructions, .. } = Shares::of(profile, unit, &mut files);
    let flames = flame::of(profile, unit, symbol, &mut files);
    let chain = flames.iter().enumerate().take_while(|(position, it)| it.depth == *position);
    let calls =
        chain.take(MOST_CALLS).map(|(_, it)| format!("{:>6} {noun} in {}", it.cost, it.name));
    let mut rows: Vec<String> = calls.collect();

    let mut lines: Vec<_> = lines.into_iter().filter(|it| it.1 > 0).collect();
    lines.sort_by_key(|it| Reverse(it.1));
    let line = |&(line, cost): &_| format!("{cost:>6} {noun} at {}", files.place(line));
    rows.extend(lines.iter().take(MOST_LINES).map(line));

    let runs = |latch| instructions.get(&latch).map_or(0, |it| it.0);
    let mut loops: Vec<_> = profile.loops.iter().filter(|it| runs(it.latch) > 0).collect();
    loops.sort_by_key(|it| Reverse(runs(it.latch)));
    for it in loops.into_iter().take(MOST_LOOPS) {
        let latch = &profile.code[&it.latch];
        let line = files.line_of(&latch.source).flatten();
        let line = line.map(|line| format!(", {}", files.place(line))).unwrap_or_default();
        rows.push(format!("{:>6} passes of the loop at {}{line}", it.passes, latch.place));
    }
    rows.push("`plimsoll explain` shows every line".into());
    rows.iter().map(|row| format!("\n  {}", super::text::printable(row))).collect()
}
