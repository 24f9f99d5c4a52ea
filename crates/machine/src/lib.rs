//! Bounds read from machine code.
//!
//! The analyser reads the bytes, symbols and relocations of an ELF file and nothing else. It
//! shares no code with the compiler, so a bound is true of what ships, whatever made it.
//!
//! `image` loads the file and `lift` turns its instructions into the one `ir` that all the rest
//! works on. `flow` finds blocks and loops. `walk` runs each function on the symbolic values of
//! `value`, and `solve` bounds those. `stack` and `time` add the results up.

#[cfg(test)]
mod checks;
mod flow;
mod image;
mod ir;
mod lift;
mod profile;
mod program;
mod references;
mod report;
mod request;
mod solve;
mod stack;
mod time;
#[cfg_attr(not(feature = "sleigh"), expect(dead_code, reason = "no x86-64 core has a model"))]
mod timing;
mod value;
mod walk;

use std::collections::BTreeSet;

use self::image::Image;
pub use self::image::{SourceFrame, demangle};
use self::profile::Profiler;
pub use self::profile::{Activation, Callsite, Listed, Profile, ProfiledLoop, Step, Unit};
use self::program::{Failure, Program, Signature};
pub use self::report::{
    Assumption, Entry, Error, Figure, Frame, LoopBound, Obstacle, OutsideCall, Place, Reason,
    Report,
};
pub use self::request::{Core, OutsideCost, Request};
use self::stack::Stacks;
use self::time::Timer;
use self::timing::Model;
use self::walk::Location;

/// Room for the analysis to recurse along the longest chain of calls that it follows.
const THREAD_STACK_BYTES: usize = 1 << 30;

/// Bounds the requested entries of a relocatable object or a linked ELF file.
pub fn analyse(elf: &[u8], request: &Request) -> Result<Report, Error> {
    let mut image = Image::load(elf)?;
    request.cut.iter().for_each(|name| image.cut(name));
    let model = |core| {
        Model::new(core, image.architecture, request.wait_states).ok_or(Error::WrongCore(core))
    };
    let model = request.core.map(model).transpose()?;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(THREAD_STACK_BYTES);
        let running =
            thread.spawn_scoped(scope, || Analysis::new(&image, request, model)?.report());
        let running = running.map_err(|error| Error::NoThread(error.to_string()))?;
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

struct Analysis<'a> {
    request: &'a Request,
    program: Program<'a>,
    stacks: Stacks<'a>,
    timer: Timer<'a>,
    profiler: Profiler,
}

impl<'a> Analysis<'a> {
    fn new(image: &'a Image, request: &'a Request, model: Option<Model>) -> Result<Self, Error> {
        let (stacks, timer) = (Stacks::new(image, request), Timer::new(image, request));
        let mut program = Program::new(image, lift::lifter(image.architecture, model)?);
        program.loads_wait = model.is_some_and(|model| model.wait_states > 0);
        program.assumptions.extend(model.iter().flat_map(Model::assumptions));
        Ok(Analysis { request, program, stacks, timer, profiler: Profiler::default() })
    }

    fn report(mut self) -> Result<Report, Error> {
        let image = self.program.image;
        let names: Vec<&str> = match &self.request.entries[..] {
            [] => image.global_functions().collect(),
            entries => entries.iter().map(String::as_str).collect(),
        };
        let entries = names.into_iter().map(|name| {
            let address =
                image.function_named(name).ok_or_else(|| Error::NoSuchEntry(name.into()))?;
            Ok(self.entry(name, Signature { address, aligned: true }))
        });
        let entries = entries.collect::<Result<Vec<_>, Error>>()?;
        let mut assumptions = BTreeSet::from([
            Assumption::MemorySafe,
            Assumption::NoInterrupts,
            Assumption::CallingConvention,
        ]);
        let called = entries.iter().flat_map(|entry| &entry.outside_calls).map(|call| &call.symbol);
        assumptions.extend(
            called
                .filter(|name| self.request.outside.contains_key(*name))
                .cloned()
                .map(Assumption::OutsideCost),
        );
        assumptions.append(&mut self.program.assumptions);
        Ok(Report {
            code_bytes: image.code_bytes,
            entries,
            assumptions: assumptions.into_iter().collect(),
        })
    }

    fn entry(&mut self, name: &str, signature: Signature) -> Entry {
        let function = match self.program.function(signature, signature.address) {
            Ok(function) => function,
            Err(failure) => return Entry::unbounded(name, self.program.obstacle(failure)),
        };
        let image = self.program.image;
        let stack = self.stacks.of(signature, &function);
        let first = Location::Register(self.program.machine.first_argument);
        let instance = self.request.instances.get(name).map(|&bytes| (first, bytes));
        let timing = self.timer.of_entry(signature, &function, instance);
        let cost = timing.cost.clone().unwrap_or_default();
        let outside_calls = stack.outside.iter().map(|(&address, &depth)| OutsideCall {
            symbol: image.name(address),
            stack_depth: u64::try_from(depth).unwrap_or(u64::MAX),
            most_calls: u64::try_from(cost.calls.get(&address).copied().unwrap_or(0))
                .ok()
                .filter(|_| timing.failures.is_empty()),
        });
        let mut outside_calls: Vec<OutsideCall> = outside_calls.collect();
        outside_calls.sort_by(|a, b| a.symbol.cmp(&b.symbol));
        let figure = |total: u128, given: fn(OutsideCost) -> Option<u64>| {
            let unknown = outside_calls
                .iter()
                .filter(|call| given(self.request.cost_of(&call.symbol)).is_none());
            Figure::new(total, unknown.map(|call| call.symbol.clone()).collect())
        };
        let obstacles: Vec<Obstacle> =
            timing.failures.iter().map(|&failure| self.program.obstacle(failure)).collect();
        let time = |total, given| {
            if obstacles.is_empty() {
                figure(total, given)
            } else {
                Figure::Unbounded(obstacles.clone())
            }
        };
        let mut entry = Entry {
            symbol: name.into(),
            stack_bytes: figure(stack.bytes, |given| given.stack_bytes),
            instructions: time(cost.instructions, |given| given.instructions),
            cycles: match (self.request.core, timing.untimed) {
                (None, _) => Figure::without_place(Reason::NoTimingModel),
                (_, None) => time(cost.cycles, |given| given.cycles),
                (_, Some(address)) => Figure::Unbounded(vec![
                    self.program.obstacle(Failure { reason: Reason::Untimed, address }),
                ]),
            },
            deepest_path: self.stacks.deepest_path(&stack),
            loops: timing
                .loops
                .iter()
                .map(|(&header, &passes)| LoopBound { place: image.place(header), passes })
                .collect(),
            outside_calls,
            profile: None,
        };
        entry.profile = self.request.profile.then(|| {
            let counted = match entry.cycles.own() {
                Some(_) => (Unit::Cycles, true),
                None => (Unit::Instructions, entry.instructions.own().is_some()),
            };
            self.profiler.of(&self.program, (signature.address, &function), &timing, counted)
        });
        entry
    }
}
