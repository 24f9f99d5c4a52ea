//! Times each job of a host, through the Rust API on both engines and through the VM's C interface,
//! on programs of a tiny size, a usual one and ten times that.

mod c_host;
mod programs;

use std::hint::black_box;
use std::path::Path;

use anyhow::Result;
use plimsoll::embed::{Data, Engine, Instance, Module};
use plimsoll::engine::Bytecode;
use plimsoll::{Options, Source};

use self::c_host::{CHost, Job};
use self::programs::{Frame, Reading};
use crate::timing::{best_times, timed};

const ROUNDS: u32 = 12;
const HOSTS: [&str; 3] = ["VM", "Native", "C"];

/// Each job's name, with its nanoseconds for each of [`HOSTS`] that has it.
#[derive(Default)]
struct Times(Vec<(&'static str, [Option<f64>; 3])>);

impl Times {
    fn note(&mut self, job: &'static str, host: usize, time: f64) {
        if !self.0.iter().any(|row| row.0 == job) {
            self.0.push((job, [None; 3]));
        }
        self.0.iter_mut().filter(|row| row.0 == job).for_each(|row| row.1[host] = Some(time));
    }

    fn rust<T>(
        &mut self,
        job: &'static str,
        engine: Engine,
        mut work: impl FnMut() -> Result<T>,
    ) -> Result<()> {
        let time =
            best_time(|times| (0..times).try_for_each(|_| work().map(|it| _ = black_box(it))))?;
        self.note(job, engine as usize, time);
        Ok(())
    }

    fn c(&mut self, job: &'static str, time: Result<f64>) -> Result<()> {
        time.map(|time| self.note(job, 2, time))
    }

    /// Times the loading of a program, and gives it on both engines.
    fn load(&mut self, text: &str, host: &mut CHost) -> Result<[(Engine, Module); 2]> {
        let compiled = plimsoll::compile(Source::new("timed.plim", text), &Options::default())?;
        let bytecode = Bytecode::compile(&compiled.program)?;
        host.prepare(bytecode.bytes())?;
        self.rust("Load", Engine::Vm, || {
            Ok(Module::from(Bytecode::load(bytecode.bytes().into())?))
        })?;
        self.c("Load", host.time(Job::Load, "", &[]))?;
        Ok([
            (Engine::Vm, bytecode.into()),
            (Engine::Native, Module::new(&compiled, Engine::Native)?),
        ])
    }

    fn call(
        &mut self,
        job: &'static str,
        engine: Engine,
        instance: &mut Instance,
        name: &str,
    ) -> Result<()> {
        let entry = instance.module().entry::<(i32,), i32>(name)?;
        self.rust(job, engine, || Ok(entry.call(instance, (0,))?))
    }

    fn lend<T: Data + Clone + Default>(
        &mut self,
        (job, engine): (&'static str, Engine),
        instance: &mut Instance,
        (name, count): (&str, usize),
    ) -> Result<()> {
        let values = vec![T::default(); count];
        let entry = instance.module().entry::<(&[T],), i32>(name)?;
        self.rust(job, engine, || Ok(entry.call(instance, (&values,))?))
    }
}

fn best_time(mut batch: impl FnMut(u32) -> Result<()>) -> Result<f64> {
    Ok(best_times(1, ROUNDS, |_, times| timed(|| batch(times)))?[0])
}

fn wide(count: usize, host: &mut CHost) -> Result<Times> {
    let mut times = Times::default();
    let names = |start: &str| (0..count).map(|n| format!("{start}{n}")).collect::<Vec<_>>();
    let [natives, entries, gains, levels] =
        ["host::read", "update", "tuning.gain", "past.level"].map(names);
    let calls = [("Call", "call"), ("Step", "main"), ("Call that calls a native", "update0")];
    for (engine, module) in times.load(&programs::wide(count), host)? {
        times.rust("Find every entry and field", engine, || {
            entries.iter().try_for_each(|it| module.entry::<(i32,), i32>(it).map(drop))?;
            Ok(gains.iter().try_for_each(|it| module.shared::<i32>(it).map(drop))?)
        })?;
        let start = || Ok(module.instantiate(programs::wide_natives(&natives))?);
        times.rust("Make an instance", engine, start)?;
        let (instance, gain) = (&mut start()?, module.shared::<i32>("tuning.gain0")?);
        calls.iter().try_for_each(|(job, name)| times.call(job, engine, instance, name))?;
        times.rust("Change a shared field", engine, || {
            Ok(gain.set(instance, &(gain.get(instance)? ^ 1))?)
        })?;
        times.rust("Swap", engine, || Ok(instance.swap(&module)?))?;
        times.rust("Swap, migrating each private field", engine, || {
            Ok(instance.swap_with(&module, |migration| {
                levels.iter().try_for_each(|name| {
                    let level: i32 = migration.take(name)?;
                    migration.set(name, &(level ^ 1))
                })
            })?)
        })?;
    }
    times.c("Find every entry and field", host.time(Job::Find, "", &vec![0; count]))?;
    times.c("Make an instance", host.time(Job::Start, "", &[]))?;
    calls.iter().try_for_each(|(job, name)| times.c(job, host.time(Job::Call, name, &[])))?;
    times.c("Change a shared field", host.time(Job::Share, "tuning.gain0", &[0]))?;
    times.c("Swap", host.time(Job::Swap, "", &[]))?;
    Ok(times)
}

fn large<const COUNT: usize>(host: &mut CHost) -> Result<Times> {
    let (mut times, values) = (Times::default(), vec![0; COUNT]);
    for (engine, module) in times.load(&programs::large(COUNT), host)? {
        let start = || Ok(module.instantiate(programs::large_natives())?);
        times.rust("Make an instance", engine, start)?;
        let (instance, samples) = (&mut start()?, module.shared::<[i32; COUNT]>("signal.samples")?);
        times.lend::<i32>(("Pass numbers", engine), instance, ("numbers", COUNT))?;
        times.lend::<Frame>(("Pass plain structs", engine), instance, ("frames", COUNT))?;
        times.lend::<Reading>(
            ("Pass structs with a `bool`", engine),
            instance,
            ("readings", COUNT),
        )?;
        times.call("Pass numbers to a native", engine, instance, "send")?;
        times.rust("Change a shared element", engine, || {
            samples.borrow_mut(instance)?[0] += 1;
            Ok(())
        })?;
        // Data that is as it began would not be tested against the invariants.
        module.entry::<(i32,), i32>("mark")?.call(instance, (0,))?;
        times.rust("Swap", engine, || Ok(instance.swap(&module)?))?;
    }
    times.c("Make an instance", host.time(Job::Start, "", &[]))?;
    times.c("Pass numbers", host.time(Job::Lend, "numbers", &values))?;
    times.c("Pass plain structs", host.time(Job::Lend, "frames", &values))?;
    times.c("Pass structs with a `bool`", host.time(Job::Lend, "readings", &values))?;
    times.c("Pass numbers to a native", host.time(Job::Call, "send", &[]))?;
    times.c("Change a shared element", host.time(Job::Share, "signal.samples", &values))?;
    host.time(Job::Call, "mark", &[])?;
    times.c("Swap", host.time(Job::Swap, "", &[]))?;
    Ok(times)
}

fn duration(nanoseconds: f64) -> String {
    let (value, unit) = match nanoseconds {
        ..1e3 => (nanoseconds, "ns"),
        ..1e6 => (nanoseconds / 1e3, "µs"),
        _ => (nanoseconds / 1e6, "ms"),
    };
    format!("{value:.*} {unit}", usize::from(value < 10.0))
}

fn print_table(sizes: [(&str, Times); 3]) {
    let titles =
        HOSTS.iter().flat_map(|host| sizes.iter().map(move |it| format!("{host}, {}", it.0)));
    println!("\n| | {} |", titles.collect::<Vec<_>>().join(" | "));
    println!("|---|{}", "--:|".repeat(HOSTS.len() * sizes.len()));
    for (row, (job, _)) in sizes[0].1.0.iter().enumerate() {
        let times =
            (0..HOSTS.len()).flat_map(|host| sizes.iter().map(move |it| it.1.0[row].1[host]));
        let cells: Vec<_> = times.map(|time| time.map(duration).unwrap_or_default()).collect();
        println!("| {job} | {} |", cells.join(" | "));
    }
}

/// `library` is `libplimsoll_vm.a`.
pub fn report(library: &Path, folder: &Path) -> Result<()> {
    let host = &mut CHost::new(library, folder)?;
    print_table([("2", wide(2, host)?), ("100", wide(100, host)?), ("1,000", wide(1000, host)?)]);
    print_table([
        ("1 KiB", large::<256>(host)?),
        ("1 MiB", large::<{ 256 << 10 }>(host)?),
        ("10 MiB", large::<{ 2560 << 10 }>(host)?),
    ]);
    Ok(())
}
