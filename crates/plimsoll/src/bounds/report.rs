//! The figures of one object, as a table for people and as JSON.

use std::fmt::{self, Display, Formatter};

use plimsoll_machine::{Figure, Reason, Role, SystemStack, demangle};
use serde_json::{Value as Json, json};

use super::details::{headroom, headroom_json, obstacles_json, path_json, stack_json};
use crate::table::write_table;

/// For how many entries the text says why their time has no bound.
const MOST_UNTIMED: usize = 8;

#[derive(Clone, Debug)]
pub struct Report {
    pub target: String,
    pub code_bytes: u64,
    /// Absent for a file that only the analyser has seen.
    pub memory: Option<Memory>,
    pub entries: Vec<EntryBounds>,
    /// Empty unless a whole firmware was audited.
    pub stacks: Vec<SystemStack>,
    /// What headroom is measured against, besides the size of a stack.
    pub stack_limit: Option<u64>,
    pub assumptions: Vec<String>,
    /// The loops and functions that were built in a plainer shape so that they have bounds.
    pub plain: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Memory {
    pub state_bytes: u32,
    pub arena_bytes: u32,
}

#[derive(Clone, Debug)]
pub struct EntryBounds {
    pub machine: plimsoll_machine::Entry,
    /// The bytecode verifier's figures. They leave natives out, and say nothing of native code.
    pub vm: Option<plimsoll_runtime::Bound>,
}

/// What the analyser bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Stack,
    Instructions,
    Cycles,
}

impl Quantity {
    pub const ALL: [Self; 3] = [Self::Stack, Self::Instructions, Self::Cycles];

    /// Its name in JSON, and the end of its symbol.
    pub fn key(self) -> &'static str {
        ["stack_bytes", "instructions", "cycles"][self as usize]
    }

    pub fn unit(self) -> &'static str {
        ["bytes of stack", "instructions", "cycles"][self as usize]
    }
}

impl EntryBounds {
    pub fn figure(&self, quantity: Quantity) -> &Figure {
        [&self.machine.stack_bytes, &self.machine.instructions, &self.machine.cycles]
            [quantity as usize]
    }

    fn role(&self) -> &'static str {
        match self.machine.role {
            Role::Function => "function",
            Role::Reset => "reset",
            Role::Handler => "handler",
            Role::Task => "task",
        }
    }

    fn to_json(&self, stack_limit: Option<u64>) -> Json {
        let symbol = &self.machine.symbol;
        let mut entry = json!({ "symbol": symbol, "name": demangle(symbol), "role": self.role() });
        let mut open = Vec::new();
        for quantity in Quantity::ALL {
            let (key, figure) = (quantity.key(), self.figure(quantity));
            entry[key] = json!(figure.bound());
            open.extend(figure.reasons().into_iter().map(|reason| format!("{key}: {reason}")));
        }
        entry["open"] = json!(open);
        if Quantity::ALL.iter().any(|&it| matches!(self.figure(it), Figure::Open { .. })) {
            entry["own"] =
                Quantity::ALL.into_iter().map(|it| (it.key(), self.figure(it).own())).collect();
        }
        let calls = self.machine.outside_calls.iter();
        entry["natives"] = calls
            .map(|it| json!({ "symbol": it.symbol, "stack_depth": it.stack_depth, "most_calls": it.most_calls }))
            .collect();
        entry["deepest_path"] = path_json(&self.machine.deepest_path);
        entry["obstacles"] = obstacles_json(Quantity::ALL.map(|it| self.figure(it)));
        if stack_limit.is_some() {
            entry["headroom_bytes"] = headroom_json(&self.machine.stack_bytes, stack_limit);
        }
        if let Some(vm) = self.vm {
            entry["vm_cost"] = json!(vm.cost);
            entry["vm_slot_bytes"] = json!(vm.slot_bytes());
        }
        entry
    }
}

impl Report {
    pub fn new(target: &str, memory: Option<Memory>, machine: plimsoll_machine::Report) -> Self {
        Self {
            target: target.into(),
            code_bytes: machine.code_bytes,
            memory,
            entries: machine
                .entries
                .into_iter()
                .map(|machine| EntryBounds { machine, vm: None })
                .collect(),
            stacks: machine.stacks,
            stack_limit: None,
            assumptions: machine.assumptions.iter().map(ToString::to_string).collect(),
            plain: Vec::new(),
        }
    }

    pub fn to_json(&self) -> Json {
        json!({
            "format": 1,
            "target": self.target,
            "code_bytes": self.code_bytes,
            "memory": self.memory,
            "entries": self.entries.iter().map(|it| it.to_json(self.stack_limit)).collect::<Json>(),
            "stacks": self.stacks.iter().map(|it| stack_json(it, self.stack_limit)).collect::<Json>(),
            "assumptions": self.assumptions,
            "plain": self.plain,
        })
    }

    /// Each figure under the name that the header and the object give it. A figure that is open
    /// through natives has `own` in its name, so that nothing takes it for a total.
    pub fn named_figures(&self, prefix: &str) -> Vec<(String, u64)> {
        let mut named = Vec::new();
        if let Some(Memory { state_bytes, arena_bytes }) = self.memory {
            named.push((format!("{prefix}_state_bytes"), state_bytes.into()));
            named.push((format!("{prefix}_arena_bytes"), arena_bytes.into()));
        }
        for (entry, quantity) in
            self.entries.iter().flat_map(|entry| Quantity::ALL.map(|it| (entry, it)))
        {
            let (symbol, key) = (&entry.machine.symbol, quantity.key());
            match *entry.figure(quantity) {
                Figure::Bound(bound) => named.push((format!("{symbol}_{key}"), bound)),
                Figure::Open { own, .. } => named.push((format!("{symbol}_own_{key}"), own)),
                Figure::Unbounded(_) => {}
            }
        }
        named
    }

    fn rows(&self) -> Vec<Vec<String>> {
        // A quantity that no entry has, such as cycles on x86-64, gets no column.
        let has = |quantity| {
            quantity == Quantity::Stack
                || self.entries.iter().any(|it| it.figure(quantity).own().is_some())
        };
        let quantities: Vec<Quantity> = Quantity::ALL.into_iter().filter(|&it| has(it)).collect();
        let mut heading = vec!["entry".to_string()];
        heading.extend(quantities.iter().map(|it| it.key().replace('_', " ")));
        heading.extend(self.stack_limit.map(|_| "headroom".into()));
        if self.entries.iter().any(|entry| entry.vm.is_some()) {
            heading.extend(["VM cost".into(), "VM slot bytes".into()]);
        }
        let row = |entry: &EntryBounds| {
            let name = match (demangle(&entry.machine.symbol), entry.machine.role) {
                (name, Role::Function) => name,
                (name, _) => format!("{name} ({})", entry.role()),
            };
            let figures = quantities.iter().map(|&quantity| cell(entry.figure(quantity)));
            let left = headroom(&entry.machine.stack_bytes, self.stack_limit);
            let left = self.stack_limit.map(|_| left.map_or("-".into(), |it| it.to_string()));
            let vm =
                entry.vm.iter().flat_map(|vm| [vm.cost.to_string(), vm.slot_bytes().to_string()]);
            [name].into_iter().chain(figures).chain(left).chain(vm).collect()
        };
        [heading].into_iter().chain(self.entries.iter().map(row)).collect()
    }
}

pub(super) fn cell(figure: &Figure) -> String {
    match figure {
        Figure::Bound(bound) => bound.to_string(),
        Figure::Open { own, .. } => format!("{own} + natives"),
        Figure::Unbounded(_) => "no bound".into(),
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "target  {}\ncode    {} bytes", self.target, self.code_bytes)?;
        if let Some(Memory { state_bytes, arena_bytes }) = self.memory {
            writeln!(f, "state   {state_bytes} bytes\narena   {arena_bytes} bytes")?;
        }
        writeln!(f)?;
        write_table(f, &self.rows())?;
        for entry in self.entries.iter().map(|entry| &entry.machine) {
            for call in &entry.outside_calls {
                let times = match call.most_calls {
                    None => String::new(),
                    Some(1) => ", at most once".into(),
                    Some(most) => format!(", up to {most} times"),
                };
                writeln!(
                    f,
                    "{} calls {} with {} bytes of stack in use{times}",
                    entry.symbol, call.symbol, call.stack_depth
                )?;
            }
        }
        // A stack with no bound is an error of its own, and a firmware's loops are meant to go on.
        let entries = self.entries.iter().filter(|it| it.machine.stack_bytes.own().is_some());
        let mut untimed =
            entries.filter(|it| it.machine.role == Role::Function).filter_map(|entry| {
                [Quantity::Instructions, Quantity::Cycles].into_iter().find_map(|quantity| {
                    let mut obstacles = entry.figure(quantity).obstacles().iter();
                    let first = obstacles.find(|it| it.reason != Reason::NoTimingModel)?;
                    Some((demangle(&entry.machine.symbol), quantity.unit(), first, obstacles.len()))
                })
            });
        for (name, unit, obstacle, others) in untimed.by_ref().take(MOST_UNTIMED) {
            let more = if others > 0 { format!(", and {others} more") } else { String::new() };
            writeln!(f, "{name} has no bound on its {unit}: {obstacle}{more}")?;
        }
        if let more @ 1.. = untimed.count() {
            writeln!(f, "{more} more entries have no time bound, and `--json` says why")?;
        }
        if !self.plain.is_empty() {
            writeln!(f, "built in a plainer shape to be bounded: {}", self.plain.join(", "))?;
        }
        Ok(())
    }
}
