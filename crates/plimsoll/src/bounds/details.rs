//! What an audit tells beyond the table of entries: whole stacks, deepest paths and assumptions.

use std::fmt::{self, Display, Formatter};

use plimsoll_machine::{Figure, Frame, Share, SystemStack, demangle};
use serde_json::{Value as Json, json};

use super::Report;
use super::remedy::remedy;
use super::report::cell;
use crate::table::write_table;

/// How many entries have their deepest path shown, and how many assumptions are.
const MOST_PATHS: usize = 8;
const MOST_ASSUMPTIONS: usize = 24;

/// What is left of some room. Negative where the bound passes it.
pub(super) fn headroom(figure: &Figure, room: Option<u64>) -> Option<i128> {
    Some(i128::from(room?) - i128::from(figure.bound()?))
}

pub(super) fn headroom_json(figure: &Figure, room: Option<u64>) -> Json {
    json!(headroom(figure, room).map(|it| it.clamp(i64::MIN.into(), i64::MAX.into()) as i64))
}

pub(super) fn path_json(path: &[Frame]) -> Json {
    let frame = |Frame { function, bytes, times, line }: &Frame| json!({ "symbol": function, "name": demangle(function), "bytes": bytes, "times": times, "line": line });
    path.iter().map(frame).collect()
}

/// What keeps a stack from having a bound, or else a time.
pub(super) fn obstacles_json<'a>(figures: impl IntoIterator<Item = &'a Figure>) -> Json {
    let obstacles =
        figures.into_iter().map(Figure::obstacles).find(|it| !it.is_empty()).unwrap_or_default();
    let described = obstacles.iter().filter_map(|obstacle| {
        let place = obstacle.place.as_ref()?;
        Some(json!({
            "reason": obstacle.reason.to_string(),
            "place": place.name(),
            "address": place.address,
            "line": place.source.first().map(ToString::to_string),
            "candidates": obstacle.candidates,
            "remedy": remedy(obstacle),
        }))
    });
    described.collect()
}

pub(super) fn stack_json(stack: &SystemStack, limit: Option<u64>) -> Json {
    let share = |Share { name, bytes, frame_bytes, times }: &Share| json!({ "name": demangle(name), "bytes": bytes.bound(), "exception_frame_bytes": frame_bytes, "times": times });
    json!({
        "name": demangle(&stack.name),
        "stack_bytes": stack.bytes.bound(),
        "size_bytes": stack.room.as_ref().map(|room| room.bytes),
        "headroom_bytes": headroom_json(&stack.bytes, room(stack, limit)),
        "open": stack.bytes.reasons(),
        "obstacles": obstacles_json([&stack.bytes]),
        "shares": stack.shares.iter().map(share).collect::<Json>(),
    })
}

/// The smaller of a stack's size and a limit.
pub(super) fn room(stack: &SystemStack, limit: Option<u64>) -> Option<u64> {
    stack.room.iter().map(|room| room.bytes).chain(limit).min()
}

fn times(count: u64) -> String {
    if count == 1 { String::new() } else { format!(", {count} times") }
}

/// A line for each frame, each after a line break.
pub(super) fn path_lines(path: &[Frame]) -> String {
    let line = |frame: &Frame| {
        let line = frame.line.as_ref().map(|line| format!(" at {line}")).unwrap_or_default();
        format!(
            "\n  {:>6} bytes in {}{line}{}",
            frame.bytes,
            demangle(&frame.function),
            times(frame.times)
        )
    };
    path.iter().map(line).collect()
}

/// The same for each share of a stack.
pub(super) fn share_lines(stack: &SystemStack) -> String {
    let line = |share: &Share| {
        let frame = match share.frame_bytes {
            0 => String::new(),
            bytes => format!(" + {bytes} of exception frame"),
        };
        let bytes = share.bytes.own().map_or("?".into(), |bytes| bytes.to_string());
        format!("\n  {bytes:>6} bytes for {}{frame}{}", demangle(&share.name), times(share.times))
    };
    stack.shares.iter().map(line).collect()
}

/// The part of an audit's text that follows the table of entries.
pub struct Details<'a>(pub &'a Report);

impl Display for Details<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Report { entries, stacks, assumptions, stack_limit, .. } = self.0;
        if !stacks.is_empty() {
            let known = |number: Option<i128>| number.map_or("-".into(), |it| it.to_string());
            let row = |stack: &SystemStack| {
                let room = room(stack, *stack_limit);
                vec![
                    demangle(&stack.name),
                    cell(&stack.bytes),
                    known(room.map(i128::from)),
                    known(headroom(&stack.bytes, room)),
                ]
            };
            let heading = ["whole stack", "bytes", "size", "headroom"].map(String::from).into();
            writeln!(f)?;
            write_table(
                f,
                &[heading].into_iter().chain(stacks.iter().map(row)).collect::<Vec<_>>(),
            )?;
        }
        for stack in stacks {
            let size = stack
                .room
                .as_ref()
                .map(|room| format!(" (size: {})", room.source))
                .unwrap_or_default();
            writeln!(f, "\nthe stack `{}`{size}{}", demangle(&stack.name), share_lines(stack))?;
        }
        let mut deepest: Vec<_> = entries
            .iter()
            .map(|entry| &entry.machine)
            .filter(|it| it.stack_bytes.own() > Some(0))
            .collect();
        deepest.sort_by_key(|entry| std::cmp::Reverse(entry.stack_bytes.own()));
        for entry in deepest.iter().take(MOST_PATHS) {
            writeln!(
                f,
                "\nthe deepest path of `{}`{}",
                demangle(&entry.symbol),
                path_lines(&entry.deepest_path)
            )?;
        }
        writeln!(f, "\nassumptions")?;
        assumptions.iter().take(MOST_ASSUMPTIONS).try_for_each(|it| writeln!(f, "  {it}"))?;
        match assumptions.len().saturating_sub(MOST_ASSUMPTIONS) {
            0 => Ok(()),
            more => writeln!(f, "  and {more} more, which `--json` lists"),
        }
    }
}
