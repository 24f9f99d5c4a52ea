//! Builds C for bare metal with Debian's cross compilers and libraries.

use std::path::{Path, PathBuf};
use std::process::Command;

use plimsoll_trace::{Guest, run};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Library {
    Picolibc,
    Newlib,
}

#[derive(Clone, Copy, Debug)]
pub struct Toolchain {
    /// As Plimsoll names the target.
    pub target: &'static str,
    pub library: Library,
}

pub const M0_PICOLIBC: Toolchain =
    Toolchain { target: "cortex-m0plus", library: Library::Picolibc };
pub const M4_PICOLIBC: Toolchain = Toolchain { target: "cortex-m4f", library: Library::Picolibc };
pub const RISCV_PICOLIBC: Toolchain = Toolchain { target: "ibex", library: Library::Picolibc };
pub const M0_NEWLIB: Toolchain = Toolchain { target: "cortex-m0plus", library: Library::Newlib };
pub const M4_NEWLIB: Toolchain = Toolchain { target: "cortex-m4f", library: Library::Newlib };
pub const ALL: [Toolchain; 5] = [M0_PICOLIBC, M4_PICOLIBC, RISCV_PICOLIBC, M0_NEWLIB, M4_NEWLIB];

/// A linked file, in a folder that goes away afterwards.
pub struct Built {
    pub folder: TempDir,
    pub elf: PathBuf,
}

impl Toolchain {
    pub fn guest(self) -> Guest {
        Guest::named(self.target)
    }

    fn triple(self) -> &'static str {
        if self.target == "ibex" { "riscv64-unknown-elf" } else { "arm-none-eabi" }
    }

    /// One of GCC's programs.
    pub fn tool(self, name: &str) -> Command {
        Command::new(format!("{}-{name}", self.triple()))
    }

    pub fn gcc(self, flags: &str) -> Command {
        let processor = match self.target {
            "cortex-m0plus" => "-mcpu=cortex-m0plus",
            "cortex-m4f" => "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16",
            _ => "-march=rv32imac -mabi=ilp32",
        };
        let library = match self.library {
            Library::Picolibc => {
                "--specs=picolibc.specs -Wl,--defsym=__flash_size=0x400000,--defsym=__ram_size=0x100000"
            }
            Library::Newlib => "--specs=nosys.specs",
        };
        let mut gcc = self.tool("gcc");
        gcc.args(
            [processor, library, "-Wall -Wextra -Werror", flags]
                .iter()
                .flat_map(|it| it.split_whitespace()),
        );
        gcc
    }

    /// Compiles with GCC and links.
    pub fn build(self, flags: &str, inputs: &[&Path]) -> Built {
        let folder = TempDir::new().unwrap();
        let elf = folder.path().join("firmware");
        run(self
            .gcc("")
            .current_dir(&folder)
            .args(inputs)
            .args(flags.split_whitespace())
            .arg("-o")
            .arg(&elf));
        Built { folder, elf }
    }

    /// The same for a file with this name and text.
    pub fn build_text(self, flags: &str, name: &str, text: &str) -> Built {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join(name), text).unwrap();
        self.build(flags, &[&folder.path().join(name)])
    }

    /// A program that QEMU can run without a board. `compiler` is `gcc` or `clang`, and its flags.
    pub fn program(self, compiler: &str, source: &Path) -> Built {
        let start = Path::new(env!("CARGO_MANIFEST_DIR")).join("../trace/src/start.S");
        let link = "-nostartfiles -Wl,--no-warn-execstack,--no-enum-size-warning -lm";
        let link = &if self.target == "ibex" {
            link.replace(",--no-enum-size-warning", "")
        } else {
            link.into()
        };
        let Some(flags) = compiler.strip_prefix("clang") else {
            return self.build(&format!("{} {link}", &compiler["gcc".len()..]), &[&start, source]);
        };
        let headers = match self.library {
            Library::Picolibc => format!("/usr/lib/picolibc/{}/include", self.triple()),
            Library::Newlib => "/usr/include/newlib".into(),
        };
        let object = tempfile::Builder::new().suffix(".o").tempfile().unwrap();
        let flags = format!(
            "{} {flags} -Wall -Wextra -Werror -nostdlibinc -isystem {headers} -c",
            self.guest().flags
        );
        run(Command::new("clang-22")
            .args(flags.split_whitespace())
            .arg(source)
            .arg("-o")
            .arg(object.path()));
        // This linker is too old for the names that Clang gives RISC-V's extensions.
        run(self.tool("objcopy").args(["-R", ".riscv.attributes"]).arg(object.path()));
        self.build(link, &[&start, object.path()])
    }
}
