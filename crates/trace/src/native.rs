//! Single-steps an x86-64 Linux process with `ptrace`.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use nix::libc::user_regs_struct;
use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::{Caller, Calls, Recorder, Sample, Snapshot, symbols};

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
struct Tracee(Pid);

impl Tracee {
    /// Starts a program, stopped before its first instruction.
    fn start(command: &mut Command) -> Tracee {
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
    fn step(&self) -> bool {
        ptrace::step(self.0, None).expect("it is stopped");
        self.wait()
    }

    fn registers(&self) -> user_regs_struct {
        ptrace::getregs(self.0).expect("it is stopped")
    }

    /// The eight bytes at an address, if they are mapped.
    fn peek(&self, address: u64) -> Option<u64> {
        ptrace::read(self.0, address as _).ok().map(|word| word as u64)
    }

    /// Gives the byte that was there.
    fn poke_byte(&self, address: u64, byte: u64) -> u64 {
        let word = self.peek(address).expect("code is mapped");
        ptrace::write(self.0, address as _, (word & !0xff | byte) as _).expect("code is mapped");
        word & 0xff
    }

    /// Runs at full speed to any of some addresses. Gives `None` if the process ends first.
    fn run_to(&self, addresses: &[u64]) -> Option<u64> {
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

    /// Valid at a function's first instruction.
    fn caller(&self) -> Caller {
        let stack = self.registers().rsp;
        (stack + 8, self.peek(stack).expect("the stack is mapped"))
    }
}

/// Measures each outermost call of some functions, in a program linked at a fixed address.
pub fn observe(command: &mut Command, entries: &[&str], outside: &[&str]) -> Calls {
    let recorder = Recorder::new(Path::new(command.get_program()), entries, outside);
    record(command.stdout(Stdio::null()), recorder)
}

pub(crate) fn record(command: &mut Command, mut recorder: Recorder) -> Calls {
    let addresses: Vec<u64> = recorder.entries.keys().copied().collect();
    let tracee = Tracee::start(command);
    while tracee.run_to(&addresses).is_some() {
        loop {
            let registers = tracee.registers();
            recorder.see(Sample { pc: registers.rip, stack: registers.rsp, cycles: 0 }, || {
                tracee.caller()
            });
            if recorder.running.is_none() {
                break;
            }
            assert!(tracee.step(), "the program ended inside a measured call");
        }
    }
    recorder.calls
}

/// Shows the state before each instruction of `main`. The flags after the registers are C, Z, S and O.
pub fn trace_main(executable: &Path, mut visit: impl FnMut(Snapshot)) {
    let tracee = Tracee::start(Command::new(executable).stdout(Stdio::null()));
    tracee.run_to(&symbols(executable, &["main"]).into_keys().collect::<Vec<_>>());
    let (_, end) = tracee.caller();
    loop {
        let r = tracee.registers();
        let mut registers = vec![r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi];
        registers.extend([r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15]);
        registers.extend([0, 6, 7, 11].map(|bit| r.eflags >> bit & 1));
        visit(Snapshot { pc: r.rip, registers });
        if r.rip == end {
            break;
        }
        assert!(tracee.step(), "the program ended inside `main`");
    }
    tracee.run_to(&[]);
}
