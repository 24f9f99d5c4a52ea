//! Runs a program on a RISC-V core's own RTL under Verilator, for its true cycles.
//!
//! The RTL comes from PyPI. It and the simulator are kept in a cache folder between runs.

use std::fmt::Write;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::{Object, ObjectSegment};

use crate::{Calls, Guest, Recorder, Sample, Workshop, read_log, run};

#[derive(Clone)]
pub struct Simulator {
    guest: Guest,
    program: PathBuf,
}

impl Simulator {
    /// `core` is `picorv32` or `ibex`.
    pub fn build(core: &str, cache: &Path) -> Simulator {
        let (version, sources) = match core {
            "picorv32" => ("1.0.post218", "-DRISCV_FORMAL verilog/picorv32.v"),
            _ => (
                "0.0.post2937",
                "-DRVFI -DSYNTHESIS -y system_verilog/rtl -y system_verilog/vendor/lowrisc_ip/ip/prim/rtl \
                 -y system_verilog/vendor/lowrisc_ip/dv/sv/dv_utils system_verilog/rtl/ibex_pkg.sv \
                 system_verilog/vendor/lowrisc_ip/ip/prim/rtl/prim_cipher_pkg.sv",
            ),
        };
        let folder = cache.join(format!("{core}-{version}"));
        fs::create_dir_all(&folder).expect("the cache is writable");
        let lock = File::create(folder.join("lock")).expect("the cache is writable");
        lock.lock().expect("the cache can be locked");
        let package = folder.join(format!("pythondata_cpu_{core}"));
        if !package.exists() {
            let install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target"];
            run(Command::new("python3")
                .args(install)
                .arg(&folder)
                .arg(format!("pythondata-cpu-{core}=={version}")));
        }
        let ours = Path::new(env!("CARGO_MANIFEST_DIR")).join("rtl");
        // Ports that are left out are tied to zero.
        let options = "--cc --exe --build --top-module system -Wno-fatal -Wno-lint -Wno-style --timescale 1ns/1ns \
                       -MAKEFLAGS OPT_FAST=-O2 -MAKEFLAGS OPT_GLOBAL=-O0 --Mdir ../built";
        run(Command::new("verilator")
            .current_dir(&package)
            .args(options.split(' ').chain(sources.split(' ')))
            .arg(format!("-I{}", ours.display()))
            .args([ours.join(format!("{core}_system.sv")), ours.join("clock.cpp")]));
        Simulator { guest: Guest::named(core), program: folder.join("built/Vsystem") }
    }

    /// Links a program that has a `main` and needs no C library.
    pub fn link(&self, workshop: &Workshop, flags: &str, inputs: &[&Path]) -> PathBuf {
        workshop.write("rtl.ld", include_str!("rtl.ld"));
        self.guest.link(workshop, &format!("-DSTACK_TOP=0x200000 -T rtl.ld {flags}"), inputs)
    }

    /// Measures each outermost call of some functions.
    pub fn observe(
        &self,
        executable: &Path,
        wait_states: u32,
        entries: &[&str],
        outside: &[&str],
    ) -> Calls {
        let recorder = Recorder::new(executable, entries, outside);
        Self::record(self.command(executable, wait_states), recorder)
    }

    pub(crate) fn command(&self, executable: &Path, wait_states: u32) -> Command {
        let image = executable.with_extension("hex");
        fs::write(&image, memory_image(executable)).expect("the folder is writable");
        let mut command = Command::new(&self.program);
        command.arg(format!("+image={}", image.display()));
        command.arg(format!("+wait_states={wait_states}"));
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    /// The address and the cycles of each instruction that a program runs.
    pub fn trace(&self, executable: &Path, wait_states: u32) -> Vec<(u64, u64)> {
        let mut trace = Vec::new();
        Self::follow(self.command(executable, wait_states), |it, _| trace.push((it.pc, it.cycles)));
        trace
    }

    pub(crate) fn record(command: Command, mut recorder: Recorder) -> Calls {
        Self::follow(command, |sample @ Sample { stack, .. }, link| {
            recorder.see(sample, || (stack, link))
        });
        recorder.calls
    }

    /// Shows each instruction with the return address that it finds.
    fn follow(command: Command, mut see: impl FnMut(Sample, u64)) {
        let mut earlier = 0;
        read_log(command, |line| {
            let numbers: Vec<u64> =
                line.split(' ').map_while(|number| number.parse().ok()).collect();
            if let [time, pc, stack, link] = numbers[..] {
                let cycles = time - std::mem::replace(&mut earlier, time);
                see(Sample { pc, stack, cycles }, link);
            }
        });
    }
}

/// A program's memory, as `$readmemh` reads it.
fn memory_image(executable: &Path) -> String {
    let bytes = fs::read(executable).expect("the executable was built");
    let file = object::File::parse(&*bytes).expect("the executable is an ELF file");
    let mut memory = Vec::new();
    for segment in file.segments().filter(|segment| segment.file_range().1 > 0) {
        let (start, data) = (segment.address() as usize, segment.data().expect("it is whole"));
        memory.resize(memory.len().max(start + data.len()).next_multiple_of(4), 0);
        memory[start..][..data.len()].copy_from_slice(data);
    }
    memory.as_chunks().0.iter().fold(String::new(), |mut text, &word| {
        _ = writeln!(text, "{:08x}", u32::from_le_bytes(word));
        text
    })
}
