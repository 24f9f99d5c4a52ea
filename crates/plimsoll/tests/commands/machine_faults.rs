//! A full disk, a read-only folder and a kill, made by failing system calls with `strace`; and a
//! cap on memory.

use crate::{Folder, Outcome, PLIMSOLL};

const OUTPUTS: [&str; 3] = ["p.o", "p.h", "p.pbc"];
const BUILD: &str = "build p.plim --emit obj,header,bytecode";

fn program(length: u32) -> String {
    format!(
        "private data d {{ xs: [u8; {length}] }}\nfn main(i: u8) -> u8 {{ d.xs[i] += 1; d.xs[i] }}"
    )
}

fn outputs(folder: &Folder) -> [Option<Vec<u8>>; 3] {
    OUTPUTS.map(|name| std::fs::read(folder.path(name)).ok())
}

/// The shell turns a kill into an exit code.
fn with_fault(folder: &Folder, fault: &str, line: &str) -> Outcome {
    let script = format!("strace -f -o /dev/null -e inject={fault} \"$0\" {line}; exit $?");
    folder.execute("sh", &["-c", &script, PLIMSOLL], "")
}

/// A folder with the outputs of an earlier program, and a later program to build.
fn built_before() -> Folder {
    let folder = Folder::with(&[("p.plim", &program(8))]);
    folder.plimsoll(BUILD).succeeds();
    folder.write("p.plim", program(80));
    folder
}

#[test]
fn a_full_disk_or_a_kill_in_any_write_leaves_the_old_outputs() {
    let folder = built_before();
    let before = outputs(&folder);
    for write in 1..=OUTPUTS.len() {
        let full = with_fault(&folder, &format!("write:error=ENOSPC:when={write}"), BUILD);
        // Each thread counts its own writes, and the message is the first of another.
        full.fails(2, if write == 1 { &[] } else { &["cannot write", "No space left"] });
        assert_eq!(folder.path("").read_dir().unwrap().count(), 4, "nothing is left behind");
        assert!(outputs(&folder) == before);
    }
    for write in 1..=OUTPUTS.len() {
        with_fault(&folder, &format!("write:signal=KILL:when={write}"), BUILD).fails(137, &[]);
        assert!(outputs(&folder) == before);
    }
}

#[test]
fn a_kill_among_the_renames_never_mixes_old_and_new() {
    for rename in 1..=OUTPUTS.len() {
        let folder = built_before();
        let before = outputs(&folder);
        with_fault(&folder, &format!("/^rename:signal=KILL:when={rename}"), BUILD).fails(137, &[]);
        let left = outputs(&folder);
        let are_old = left.iter().zip(&before).filter(|it| it.0.is_some()).map(|it| it.0 == it.1);
        let are_old: Vec<bool> = are_old.collect();
        assert!(are_old.iter().all(|&it| it == are_old[0]), "{are_old:?}");
    }
}

#[test]
fn a_source_file_survives_a_full_disk_under_the_formatter() {
    let folder = Folder::with(&[("p.plim", "fn main( ) { }")]);
    with_fault(&folder, "write:error=ENOSPC:when=1", "fmt p.plim").fails(2, &["No space left"]);
    assert_eq!(folder.text("p.plim"), "fn main( ) { }");
}

/// Nobody can make a file there, not even root.
#[test]
fn a_read_only_folder_is_named() {
    built_before()
        .plimsoll("build p.plim -o /proc/self")
        .fails(2, &["cannot write /proc/self/p.o"]);
}

#[test]
fn every_command_fits_in_four_gigabytes_of_address_space() {
    let folder = Folder::with(&[("p.plim", &program(8))]);
    for line in [
        "check p.plim",
        "run p.plim 1",
        "build p.plim --target ibex",
        "audit p.o",
        "explain p.plim --html p.html --beside ibex,hazard3",
        "measure p.plim",
    ] {
        folder.stdout(&format!("ulimit -v 4000000; plimsoll {line}"));
    }
}
