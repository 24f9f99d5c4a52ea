//! Hosts in C, C++ and Rust, built with warnings denied against what the compiler writes.

use std::fs;
use std::path::Path;
use std::process::Command;

use plimsoll::{Options, Source};
use plimsoll_codegen::{ObjectOptions, Symbols, Target, c_header, rust_bindings};
use plimsoll_trace::stdout_of;

/// It would end a comment or a string, and it holds a trigraph.
const STEM: &str = "2 \"go\" */ é??/";
const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-Werror", "-pedantic"];

/// Writes the object, the header and the bindings of `awkward.plim`, and its two hosts.
fn prepare(target: Target) -> tempfile::TempDir {
    let source = Source::new(format!("{STEM}.plim"), include_str!("hosts/awkward.plim"));
    let program = plimsoll::compile(source, &Options::default()).unwrap().program;
    let symbols = Symbols::new(STEM, &program.module.interface).unwrap();
    let object = plimsoll::engine::native::compile(&program, &symbols, &ObjectOptions::new(target));
    let bounds = [("plim_2_go_step_stack_bytes".to_owned(), 24)];

    let folder = tempfile::tempdir().unwrap();
    let write = |name, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    write("program.o", &object.unwrap().elf);
    write("awkward.h", c_header(&program, &symbols, target, &bounds).as_bytes());
    write("bindings.rs", rust_bindings(&program, &symbols, target, &bounds).as_bytes());
    write("awkward.c", include_bytes!("hosts/awkward.c"));
    write("awkward.rs", include_bytes!("hosts/awkward.rs"));
    folder
}

fn check_host(folder: &Path, build: &mut Command) {
    stdout_of(build.current_dir(folder).args(["-o", "host"]));
    let expected = format!("-16 3 1.5 42\none\nnamed 7\ntwo\nindex {STEM}.plim 29\n5 20 24\n");
    assert_eq!(stdout_of(&mut Command::new(folder.join("host"))), expected);
}

#[test]
fn c_and_cpp_hosts_run() {
    let folder = prepare(Target::X86_64);
    for compiler in ["gcc", "clang-22"] {
        for language in [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]] {
            let files = ["awkward.c", "-xnone", "program.o"];
            check_host(
                folder.path(),
                Command::new(compiler).args(STRICT).args(language).args(files),
            );
        }
    }
}

#[test]
fn a_rust_host_runs() {
    let flags = ["--edition=2024", "-Dwarnings", "-Clink-arg=program.o", "awkward.rs"];
    check_host(prepare(Target::X86_64).path(), Command::new("rustc").args(flags));
}

#[test]
fn the_header_has_the_same_layouts_on_small_cores() {
    for target in [Target::CORTEX_M0PLUS, Target::IBEX] {
        let folder = prepare(target);
        fs::write(folder.path().join("unit.c"), "#include \"awkward.h\"\n").unwrap();
        let flags =
            ["-std=c99", "-ffreestanding", "-fsyntax-only", "-target", target.triple(), "unit.c"];
        stdout_of(Command::new("clang-22").current_dir(&folder).args(STRICT).args(flags));
    }
}
