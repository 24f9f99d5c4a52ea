//! A whole firmware: what runs from reset, the handlers that can interrupt it, and its tasks.

mod room;
mod totals;
mod vectors;

use std::collections::{BTreeMap, BTreeSet};

use self::vectors::VectorTable;
use crate::graph::{Builder, Index};
use crate::image::{Architecture, Image};
use crate::ir::SystemEffect;
use crate::program::Failure;
use crate::walk::SystemEvent;
use crate::{Assumption, Error, Facts, Interrupt, Reason, Role, Task, stated};

/// The non-maskable interrupt and the hard fault, whose priorities are above all others.
const FIXED_VECTORS: [u64; 2] = [2, 3];

/// A function that is started from outside the code.
#[derive(Clone, Copy)]
pub struct Start {
    pub address: u64,
    pub node: Index,
}

impl Start {
    pub fn new(builder: &mut Builder<'_, '_>, address: u64) -> Start {
        Start { address, node: builder.entry(address) }
    }
}

struct Handler {
    start: Start,
    /// Each vector is an exception of its own, and can pre-empt the others.
    vectors: u64,
    /// How many of those have a priority that cannot be set.
    fixed_vectors: u64,
    /// Whether it never returns.
    halts: bool,
    /// Whether a RISC-V's system calls come to it.
    takes_calls: bool,
    facts: Interrupt,
}

impl Handler {
    /// How many of its runs can be under way at once, with no facts.
    fn runs(&self) -> u64 {
        if self.halts { self.vectors.min(self.fixed_vectors + 1) } else { self.vectors }
    }
}

pub struct Firmware {
    pub reset: Start,
    handlers: Vec<Handler>,
    tasks: Vec<(Start, Task)>,
    stack_top: Option<u64>,
    /// Whether the reset code may go on on a Cortex-M's process stack.
    uses_process_stack: bool,
    /// The most that any handler is seen to save on a task's stack.
    context_bytes: u64,
    /// Whether an exception may push floating-point registers.
    uses_floating_point: bool,
    /// Why the handlers, or how they nest, are not known, each with the handler at fault.
    pub failures: BTreeMap<Failure, BTreeSet<u64>>,
    /// Where a handler switches between tasks that the facts do not name.
    pub unnamed_tasks: Option<Failure>,
}

fn events(builder: &Builder<'_, '_>, roots: &[Index]) -> BTreeSet<SystemEvent> {
    let nodes =
        builder.graph.reached(roots, |_| true).into_iter().map(|it| &builder.graph.nodes[it]);
    nodes
        .flat_map(|node| node.function().into_iter().flat_map(|it| it.events.iter().copied()))
        .collect()
}

fn contradiction(name: &str, why: String) -> Error {
    Error::FactContradicted { name: name.into(), why }
}

impl Firmware {
    /// Gives `None` for a file that shows no sign of running on bare metal.
    pub fn find(builder: &mut Builder<'_, '_>, facts: &Facts) -> Result<Option<Firmware>, Error> {
        let image = builder.program.image;
        let is_linked = image.start.is_some() && !image.movable;
        let table = (is_linked && image.architecture == Architecture::Thumb)
            .then(|| VectorTable::find(image))
            .flatten();
        let is_riscv = is_linked && image.architecture == Architecture::Riscv32;
        let start = image.start.filter(|&start| {
            image.code(start).is_some() && (is_riscv || facts.describe_firmware())
        });
        let Some(reset) = table.as_ref().map(|table| table.reset).or(start) else {
            return if facts.describe_firmware() { Err(Error::NotFirmware) } else { Ok(None) };
        };
        builder.program.vectors = table.as_ref().map(|table| table.extent(image));
        let mut firmware = Firmware {
            reset: Start::new(builder, reset),
            handlers: Vec::new(),
            tasks: Vec::new(),
            stack_top: table.as_ref().map(|table| table.stack_top),
            uses_process_stack: false,
            context_bytes: 0,
            uses_floating_point: image.attributes.may_use_floating_point(),
            failures: BTreeMap::new(),
            unnamed_tasks: None,
        };
        for (name, &task) in &facts.tasks {
            let starts = stated::functions(image, name)?.into_iter();
            firmware.tasks.extend(starts.map(|address| (Start::new(builder, address), task)));
        }
        table.iter().for_each(|table| firmware.add_table(builder, table));
        let is_complete =
            firmware.follow_vectors(builder, table.as_ref().map(|table| table.address));
        firmware.read_start_up(builder);
        if table.is_some() {
            builder.program.assume(Assumption::FixedVectors);
        }
        let is_bare =
            table.is_some() || !firmware.handlers.is_empty() || !firmware.failures.is_empty();
        if !is_bare
            && !room::has_stack_symbols(image)
            && firmware.stack_top.is_none()
            && !facts.describe_firmware()
        {
            return Ok(None);
        }
        firmware.apply_facts(builder, facts, is_complete)?;
        firmware.read_handlers(builder);
        if is_riscv && !firmware.handlers.is_empty() {
            builder.program.assume(Assumption::NoFaultInHandler);
        }
        firmware.check_stacks(builder, facts)?;
        Ok(Some(firmware))
    }

    /// Each function that the firmware starts.
    pub fn starts(&self) -> impl Iterator<Item = (Start, Role)> {
        let handlers = self.handlers.iter().map(|handler| (handler.start, Role::Handler));
        let tasks = self.tasks.iter().map(|task| (task.0, Role::Task));
        [(self.reset, Role::Reset)].into_iter().chain(handlers).chain(tasks)
    }

    fn roots(&self) -> Vec<Index> {
        self.starts().map(|start| start.0.node).collect()
    }

    fn handler(&mut self, builder: &mut Builder<'_, '_>, address: u64) -> &mut Handler {
        let known = self.handlers.iter().position(|handler| handler.start.address == address);
        let index = known.unwrap_or_else(|| {
            let start = Start::new(builder, address);
            let halts =
                builder.graph.nodes[start.node].function().is_some_and(|it| !it.effects.returns);
            self.handlers.push(Handler {
                start,
                vectors: 0,
                fixed_vectors: 0,
                halts,
                takes_calls: false,
                facts: Interrupt::default(),
            });
            self.handlers.len() - 1
        });
        &mut self.handlers[index]
    }

    fn add_table(&mut self, builder: &mut Builder<'_, '_>, table: &VectorTable) {
        for &(number, address) in &table.handlers {
            let handler = self.handler(builder, address);
            handler.vectors += 1;
            handler.fixed_vectors += u64::from(FIXED_VECTORS.contains(&number));
        }
    }

    /// Adds the handlers that the code installs. Gives whether it is certain that there are no others.
    fn follow_vectors(&mut self, builder: &mut Builder<'_, '_>, first_table: Option<u64>) -> bool {
        let image = builder.program.image;
        let mut installed: BTreeSet<u64> = first_table.into_iter().collect();
        let mut seen = BTreeSet::new();
        let is_new = |event: &SystemEvent, seen: &BTreeSet<_>| {
            event.effect == SystemEffect::SetsTrapVector && !seen.contains(event)
        };
        while let Some(event) =
            events(builder, &self.roots()).into_iter().find(|it| is_new(it, &seen))
        {
            seen.insert(event);
            let is_known = match event.value {
                Some(value) if !installed.insert(value) => Some(()),
                Some(value) if image.architecture == Architecture::Thumb => {
                    let table = VectorTable::at(image, value)
                        .filter(|_| image.constant(value, 4).is_some());
                    table.map(|table| self.add_table(builder, &table))
                }
                Some(value) => vectors::trap_handlers(builder.program, value).map(|all| {
                    for (number, address) in all.into_iter().enumerate() {
                        let handler = self.handler(builder, address);
                        handler.vectors += 1;
                        handler.takes_calls |= number == 0;
                    }
                }),
                None => None,
            };
            if is_known.is_none() {
                self.lose_handlers(event.address);
            }
        }
        if image.architecture == Architecture::Riscv32 {
            self.add_uninstalled(builder);
        }
        !installed.is_empty() && self.failures.is_empty()
    }

    fn lose_handlers(&mut self, address: u64) {
        self.failures.entry(Failure { reason: Reason::UnknownHandlers, address }).or_default();
    }

    /// Some cores fix where traps go, so a function that returns from one counts even if nothing installs it.
    fn add_uninstalled(&mut self, builder: &mut Builder<'_, '_>) {
        let (image, graph) = (builder.program.image, &builder.graph);
        let nodes: Vec<_> =
            graph.reached(&self.roots(), |_| true).into_iter().map(|it| &graph.nodes[it]).collect();
        let blocks = nodes.iter().filter_map(|node| node.function()).flat_map(|it| &it.blocks);
        let ends: BTreeSet<u64> = blocks.map(|block| block.end.address).collect();
        let is_followed: BTreeMap<u64, bool> =
            nodes.iter().map(|node| (node.address, node.function().is_some())).collect();
        for at in vectors::trap_returns(image).filter(|at| !ends.contains(at)) {
            let start = at - image.place_without_source(at).offset;
            match is_followed.get(&start) {
                Some(&is_followed) if !is_followed || image.function_around(at).is_some() => {}
                None if start != at || image.starts_function(at) => {
                    let handler = self.handler(builder, start);
                    (handler.vectors, handler.takes_calls) = (1, true);
                }
                _ => self.lose_handlers(at),
            }
        }
    }

    fn read_start_up(&mut self, builder: &Builder<'_, '_>) {
        let of_reset = events(builder, &[self.reset.node]);
        let with = |effect| of_reset.iter().filter(move |event| event.effect == effect);
        self.stack_top =
            with(SystemEffect::StartsStack).find_map(|event| event.value).or(self.stack_top);
        self.uses_process_stack = with(SystemEffect::SetsProcessStack).next().is_some()
            && with(SystemEffect::SelectsStack).any(|event| event.value != Some(0));
    }

    /// Reads what the handlers do to the stacks, once all of them are known.
    fn read_handlers(&mut self, builder: &Builder<'_, '_>) {
        let (image, roots) = (builder.program.image, self.roots());
        let saves = events(builder, &roots)
            .into_iter()
            .filter(|it| it.effect == SystemEffect::SavesContext);
        self.context_bytes = saves.filter_map(|event| event.value).max().unwrap_or(0);
        // LLD keeps the attributes of its first input only, which may be start-up code with no use for the unit.
        if image.architecture == Architecture::Thumb && !self.uses_floating_point {
            let nodes = builder.graph.reached(&roots, |_| true).into_iter();
            let functions = nodes.filter_map(|it| builder.graph.nodes[it].function());
            let mut code = functions.flat_map(|it| &it.blocks).flat_map(|it| &it.instructions);
            self.uses_floating_point =
                code.any(|it| vectors::is_floating_point(image, it.at.address));
        }
        for handler in &self.handlers {
            let events = events(builder, &[handler.start.node]);
            let failure = |reason, event: &SystemEvent| Failure { reason, address: event.address };
            let switch = events.iter().find(|it| it.effect == SystemEffect::SetsProcessStack);
            if let Some(event) = switch.filter(|_| self.tasks.is_empty()) {
                self.unnamed_tasks.get_or_insert(failure(Reason::UnnamedTasks, event));
            }
            // No priority keeps a RISC-V handler from being entered again.
            let reenters = |event: &&SystemEvent| {
                event.value != Some(0)
                    && match event.effect {
                        SystemEffect::Call => handler.takes_calls && !handler.halts,
                        effect => effect == SystemEffect::EnablesInterrupts,
                    }
            };
            if let (Some(event), None) = (events.iter().find(reenters), handler.facts.most_active) {
                let blamed = self.failures.entry(failure(Reason::Reentrant, event)).or_default();
                blamed.insert(handler.start.address);
            }
        }
    }

    fn apply_facts(
        &mut self,
        builder: &mut Builder<'_, '_>,
        facts: &Facts,
        is_complete: bool,
    ) -> Result<(), Error> {
        let image: &Image = builder.program.image;
        let mut adds_handlers = false;
        for (name, &interrupt) in &facts.interrupts {
            for address in stated::functions(image, name)? {
                let handler = self.handler(builder, address);
                if handler.vectors == 0 && is_complete {
                    return Err(contradiction(name, "no vector leads to it".into()));
                }
                let own = image.name(address);
                if handler.vectors > 1 && image.is_alias(name, address) {
                    return Err(contradiction(
                        name,
                        format!(
                            "it is `{own}`, which {} vectors share; name that",
                            handler.vectors
                        ),
                    ));
                }
                if interrupt.priority.is_some()
                    && handler.vectors > 0
                    && handler.vectors == handler.fixed_vectors
                {
                    return Err(contradiction(
                        name,
                        "its priority is fixed above all others".into(),
                    ));
                }
                adds_handlers |= handler.vectors == 0
                    || interrupt == Interrupt::default()
                    || image.architecture == Architecture::Riscv32;
                (handler.vectors, handler.facts) = (handler.vectors.max(1), interrupt);
                let Interrupt { priority, most_active } = interrupt;
                let statements = [
                    Some(format!("`{name}` is a handler")).filter(|_| priority.is_none() && most_active.is_none()),
                    priority.map(|it| format!("`{name}` has priority {it}, and no handler pre-empts another of its own priority")),
                    most_active.map(|it| format!("at most {it} runs of the handler `{name}` are under way at once")),
                ];
                statements
                    .into_iter()
                    .flatten()
                    .for_each(|it| builder.program.assume(Assumption::Stated(it)));
            }
        }
        for handler in self
            .handlers
            .iter()
            .filter(|it| it.facts == Interrupt::default() && it.runs() < it.vectors)
        {
            builder
                .program
                .assume(Assumption::Halts(crate::demangle(&image.name(handler.start.address))));
        }
        if adds_handlers {
            for failure in std::mem::take(&mut self.failures).into_keys() {
                let place = image.place(failure.address);
                builder.program.assume(Assumption::Stated(format!(
                    "the facts name every handler that {place} installs"
                )));
            }
        }
        Ok(())
    }

    fn check_stacks(&self, builder: &mut Builder<'_, '_>, facts: &Facts) -> Result<(), Error> {
        if facts.stacks.process_bytes.is_some() && !self.uses_process_stack {
            return Err(contradiction(
                "process_bytes",
                "the reset code never moves to the process stack".into(),
            ));
        }
        for (name, task) in &facts.tasks {
            if let Some(bytes) = task.context_bytes.filter(|&bytes| bytes < self.context_bytes) {
                return Err(contradiction(
                    name,
                    format!(
                        "a handler saves {} bytes on a task's stack, not {bytes}",
                        self.context_bytes
                    ),
                ));
            }
            let saved = task
                .context_bytes
                .map_or("the registers that the hardware does not".into(), |it| {
                    format!("{it} bytes")
                });
            let statement = format!(
                "`{name}` is a task with a stack of its own, on which a context switch saves {saved}"
            );
            builder.program.assume(Assumption::Stated(statement));
        }
        Ok(())
    }
}
