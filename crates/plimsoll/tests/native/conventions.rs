//! Each target's calling convention and object format, against GCC and Clang and their linkers.

use std::fs;
use std::path::Path;
use std::process::Command;

use plimsoll::{NativeOptions, Options, Source, Target};
use plimsoll_trace::{GUESTS, stdout_of};

const FLAGS: &str = "-O2 -Wall -Wextra -Werror -pedantic -fno-exceptions -Wl,--fatal-warnings";

/// With `softfp`, the host has an FPU and the program does not use it.
/// There is none for AArch64, as installing it would remove `gcc-multilib`.
const GCC: [(Target, &str); 5] = [
    (Target::CORTEX_M0PLUS, "arm-none-eabi-gcc -mcpu=cortex-m0plus"),
    (Target::CORTEX_M4, "arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=softfp"),
    (Target::CORTEX_M4F, "arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard"),
    (
        Target::PICORV32,
        "riscv64-unknown-elf-gcc -march=rv32im -mabi=ilp32 -mno-relax -Wl,-Tdata=0x80000",
    ),
    (
        Target::IBEX,
        "riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32 -mno-relax -Wl,-Tdata=0x80000",
    ),
];

fn prepare(text: &str, target: Target) -> tempfile::TempDir {
    let source = Source::new("conventions.plim", text);
    let compiled = plimsoll::compile(source, &Options::for_target(target)).unwrap();
    let built = compiled.build_native(&NativeOptions::new(target)).unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("conventions.o"), &built.object).unwrap();
    fs::write(folder.path().join("conventions.h"), built.c_header()).unwrap();
    folder
}

fn shell(folder: &Path, line: &str) -> String {
    let mut words = line.split_whitespace();
    stdout_of(Command::new(words.next().unwrap()).args(words).current_dir(folder))
}

/// Builds the host as C and as C++ with each compiler.
fn check(target: Target, compilers: &[String], start: impl Fn(&Path) -> Command) {
    let folder = prepare(include_str!("hosts/conventions.plim"), target);
    fs::write(folder.path().join("host.c"), include_str!("hosts/conventions.c")).unwrap();
    fs::write(folder.path().join("start.S"), include_str!("../../../trace/src/start.S")).unwrap();
    for compiler in compilers {
        for language in ["-xc -std=c99", "-xc++ -std=c++11"] {
            let line = format!("{compiler} {FLAGS} {language} host.c -xnone conventions.o");
            shell(folder.path(), &line);
            let failed_line = start(&folder.path().join("a.out")).status().unwrap().code();
            assert_eq!(failed_line, Some(0), "{line}");
        }
    }
}

#[test]
fn hosts_on_this_processor_agree() {
    let compilers =
        ["gcc -pie", "gcc -no-pie", "clang-22 -fuse-ld=lld"].map(|it| format!("{it} -Wl,-z,text"));
    check(Target::X86_64, &compilers, |host| Command::new(host));
}

#[test]
fn hosts_on_other_processors_agree() {
    for guest in GUESTS {
        let target = guest.name.parse().unwrap();
        let clang =
            format!("clang-22 -fuse-ld=lld -Wno-unused-command-line-argument {}", guest.flags);
        let gcc = GCC.iter().filter(|it| it.0 == target).map(|it| it.1);
        let bare = |compiler| format!("{compiler} -ffreestanding -nostdlib -static start.S");
        let compilers: Vec<_> = gcc.chain([&*clang]).map(bare).collect();
        check(target, &compilers, |host| guest.command(host));
    }
}

#[test]
fn an_exception_from_a_native_ends_the_process() {
    let folder = prepare("use host::fail() -> ()  fn main() { host::fail(); }", Target::X86_64);
    let host = r#"#include "conventions.h"
        int32_t host_fail(void) { throw 1; }
        int main() {
            conventions_state state;
            conventions_init(&state);
            try { return conventions_main(&state); } catch (int) { return 0; }
        }"#;
    fs::write(folder.path().join("host.cpp"), host).unwrap();
    shell(folder.path(), "g++ host.cpp conventions.o");
    let said = Command::new(folder.path().join("a.out")).output().unwrap().stderr;
    assert!(said.starts_with(b"terminate called"));
}
