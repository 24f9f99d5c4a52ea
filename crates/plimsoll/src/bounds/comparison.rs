//! What has changed since an earlier report.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use super::Report;

/// As much of a report's JSON as is compared.
#[derive(Deserialize)]
pub struct Baseline {
    format: u64,
    code_bytes: u64,
    entries: Vec<Figures>,
    #[serde(default)]
    stacks: Vec<Figures>,
}

/// An entry or a whole stack. Names are demangled, since a Rust symbol changes from build to build.
#[derive(Deserialize)]
struct Figures {
    name: String,
    stack_bytes: Option<u64>,
    instructions: Option<u64>,
    cycles: Option<u64>,
    #[serde(alias = "shares", default)]
    deepest_path: Vec<Part>,
}

#[derive(Deserialize)]
struct Part {
    name: String,
    bytes: Option<u64>,
    #[serde(default)]
    exception_frame_bytes: u64,
    times: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error("not a report that `--json` wrote: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("the report has format {0}, and only format 1 can be read")]
    Format(u64),
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// `file`, `entry` or `stack`.
    pub kind: &'static str,
    pub name: String,
    /// The figure's name in JSON, or `added` or `removed`.
    pub figure: &'static str,
    pub before: Option<u64>,
    pub after: Option<u64>,
    /// The frames or shares that have grown.
    pub grown: Vec<Growth>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Growth {
    pub name: String,
    /// Absent if it was not on the path.
    pub before: Option<u64>,
    pub after: u64,
}

impl Change {
    /// Whether a stack bound is higher than it was, or is lost.
    pub fn grows_stack(&self) -> bool {
        self.figure == "stack_bytes"
            && self.before.is_some_and(|before| self.after.is_none_or(|it| it > before))
    }
}

impl Figures {
    fn parts(&self) -> BTreeMap<&str, u64> {
        let mut parts = BTreeMap::<_, u64>::new();
        for part in &self.deepest_path {
            let bytes = part.bytes.unwrap_or(0).saturating_add(part.exception_frame_bytes);
            let sum = parts.entry(part.name.as_str()).or_default();
            *sum = sum.saturating_add(bytes.saturating_mul(part.times));
        }
        parts
    }

    fn grown_since(&self, earlier: &Figures) -> Vec<Growth> {
        let before = earlier.parts();
        let all = self.parts().into_iter().map(|(name, after)| Growth {
            name: name.into(),
            before: before.get(name).copied(),
            after,
        });
        all.filter(|part| part.after > part.before.unwrap_or(0)).collect()
    }
}

/// Static functions may share a name, and are then paired in order.
fn by_name(all: &[Figures]) -> BTreeMap<(&str, usize), &Figures> {
    let mut counts = BTreeMap::new();
    let keyed = all.iter().map(|it| {
        (
            (
                it.name.as_str(),
                *counts.entry(&it.name).and_modify(|count| *count += 1).or_insert(0),
            ),
            it,
        )
    });
    keyed.collect()
}

impl Baseline {
    pub fn parse(text: &str) -> Result<Baseline, BaselineError> {
        let baseline: Baseline = serde_json::from_str(text)?;
        if baseline.format == 1 {
            Ok(baseline)
        } else {
            Err(BaselineError::Format(baseline.format))
        }
    }

    pub fn changes(&self, report: &Report) -> Result<Vec<Change>, BaselineError> {
        let now: Baseline = serde_json::from_value(report.to_json())?;
        let change = |kind, name: &str, figure, before, after| Change {
            kind,
            name: name.into(),
            figure,
            before,
            after,
            grown: Vec::new(),
        };
        let code = change("file", "", "code_bytes", Some(self.code_bytes), Some(now.code_bytes));
        let mut changes: Vec<Change> =
            Some(code).filter(|it| it.before != it.after).into_iter().collect();
        for (kind, old, new) in
            [("stack", &self.stacks, &now.stacks), ("entry", &self.entries, &now.entries)]
        {
            let mut old = by_name(old);
            for (key, new) in by_name(new) {
                let Some(old) = old.remove(&key) else {
                    changes.push(change(kind, key.0, "added", None, new.stack_bytes));
                    continue;
                };
                let figures = [
                    Change {
                        grown: new.grown_since(old),
                        ..change(kind, key.0, "stack_bytes", old.stack_bytes, new.stack_bytes)
                    },
                    change(kind, key.0, "instructions", old.instructions, new.instructions),
                    change(kind, key.0, "cycles", old.cycles, new.cycles),
                ];
                changes.extend(figures.into_iter().filter(|it| it.before != it.after));
            }
            changes.extend(
                old.values().map(|old| change(kind, &old.name, "removed", old.stack_bytes, None)),
            );
        }
        Ok(changes)
    }
}

impl Display for Change {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Change { kind, name, figure, before, after, grown } = self;
        let shown = |figure: &Option<u64>| figure.map_or("no bound".into(), |it| it.to_string());
        let subject =
            if name.is_empty() { format!("the {kind}") } else { format!("the {kind} `{name}`") };
        if matches!(*figure, "added" | "removed") {
            return write!(f, "{subject} was {figure}");
        }
        write!(
            f,
            "{subject}: {} from {} to {}",
            figure.replace('_', " "),
            shown(before),
            shown(after)
        )?;
        before.zip(*after).map_or(Ok(()), |(before, after)| {
            write!(f, " ({:+})", i128::from(after) - i128::from(before))
        })?;
        grown.iter().try_for_each(|Growth { name, before, after }| match before {
            Some(before) => write!(f, "\n  {name} grew from {before} to {after} bytes"),
            None => write!(f, "\n  {name} is new on it, with {after} bytes"),
        })
    }
}
