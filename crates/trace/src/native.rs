//! Single-steps an x86-64 Linux process with `ptrace`.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use nix::libc::user_regs_struct;
use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::{Meter, Observed, symbols};

const BREAKPOINT: u64 = 0xcc;

/// The levels of x86-64 that this processor runs, by the names that compilers give them.
pub fn runnable_levels() -> Vec<&'static str> {
    let v3 = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("fma");
    let v4 = is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl");
    let levels = [("x86-64", true), ("x86-64-v3", v3), ("x86-64-v4", v3 && v4)];
    levels.into_iter().filter_map(|(name, runs)| runs.then_some(name)).collect()
}

/// A stopped process.
pub struct Tracee(Pid);

impl Tracee {
    /// Starts a program, stopped before its first instruction. Its output is discarded.
    pub fn start(command: &mut Command) -> Tracee {
        command.stdout(Stdio::null());
        #[allow(unsafe_code)]
        // SAFETY: between `fork` and `exec` the closure makes one system call and allocates nothing.
        unsafe {
            command.pre_exec(|| Ok(ptrace::traceme()?));
        }
        #[allow(clippy::zombie_processes, reason = "`wait` reaps it")]
        let child = command.spawn().expect("the program starts");
        let tracee = Tracee(Pid::from_raw(child.id() as i32));
        assert!(tracee.wait());
        ptrace::setoptions(tracee.0, ptrace::Options::PTRACE_O_EXITKILL).expect("it is stopped");
        tracee
    }

    /// Gives whether the process stopped, and not ended.
    fn wait(&self) -> bool {
        match waitpid(self.0, None).expect("it is our child") {
            WaitStatus::Stopped(_, Signal::SIGTRAP) => true,
            WaitStatus::Exited(_, 0) => false,
            other => panic!("the traced program failed: {other:?}"),
        }
    }

    /// Runs one instruction. Gives whether the process is still there.
    pub fn step(&self) -> bool {
        ptrace::step(self.0, None).expect("it is stopped");
        self.wait()
    }

    pub fn registers(&self) -> user_regs_struct {
        ptrace::getregs(self.0).expect("it is stopped")
    }

    /// The eight bytes at an address, if they are mapped.
    pub fn peek(&self, address: u64) -> Option<u64> {
        ptrace::read(self.0, address as _).ok().map(|word| word as u64)
    }

    /// Gives the byte that was there.
    fn poke_byte(&self, address: u64, byte: u64) -> u64 {
        let word = self.peek(address).expect("code is mapped");
        ptrace::write(self.0, address as _, (word & !0xff | byte) as _).expect("code is mapped");
        word & 0xff
    }

    /// Runs at full speed to any of some addresses. Gives `None` if the process ends first.
    pub fn run_to(&self, addresses: &[u64]) -> Option<u64> {
        let saved: Vec<u64> =
            addresses.iter().map(|&address| self.poke_byte(address, BREAKPOINT)).collect();
        ptrace::cont(self.0, None).expect("it is stopped");
        self.wait().then(|| {
            addresses
                .iter()
                .zip(saved)
                .for_each(|(&address, byte)| _ = self.poke_byte(address, byte));
            let registers = self.registers();
            ptrace::setregs(self.0, user_regs_struct { rip: registers.rip - 1, ..registers })
                .expect("it is stopped");
            registers.rip - 1
        })
    }

    /// At a function's first instruction, the stack pointer before the call and the return address.
    fn caller(&self) -> (u64, u64) {
        let stack = self.registers().rsp;
        (stack + 8, self.peek(stack).expect("the stack is mapped"))
    }
}

/// Measures each outermost call of some functions, in a program linked at a fixed address.
pub fn observe(
    command: &mut Command,
    entries: &[&str],
    outside: &[&str],
) -> BTreeMap<String, Vec<Observed>> {
    let executable = Path::new(command.get_program());
    let (entries, outside) = (symbols(executable, entries), symbols(executable, outside));
    let addresses: Vec<u64> = entries.keys().copied().collect();
    let tracee = Tracee::start(command);
    let mut calls: BTreeMap<String, Vec<Observed>> = BTreeMap::new();
    while let Some(entry) = tracee.run_to(&addresses) {
        let mut meter = Meter::new(tracee.caller(), &outside);
        let mut registers = tracee.registers();
        while meter.see(registers.rsp, registers.rip, || tracee.caller()) {
            assert!(tracee.step(), "the program ended inside `{}`", entries[&entry]);
            registers = tracee.registers();
        }
        calls.entry(entries[&entry].into()).or_default().push(meter.observed);
    }
    calls
}
