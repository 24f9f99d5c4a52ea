//! Files as people save and name them, and outputs that would land on an input.

use crate::{Folder, PLIMSOLL};

const TOP: (&str, &str) = ("top.plim", "import part;\nloop main(x: i8) -> i8 { yield part::f(x) }");
const PART: (&str, &str) = ("part.plim", "pub fn f(x: i8) -> i8 { x }");

#[test]
fn keys_and_reports_may_have_a_byte_order_mark() {
    let folder = Folder::with(&[TOP, PART]);
    folder.stdout("plimsoll keygen k && plimsoll build top.plim --json > report");
    for name in ["k", "k.pub", "report"] {
        folder.write(name, format!("\u{feff}{}", folder.text(name).replace('\n', "\r\n")));
    }
    folder.plimsoll("build top.plim --emit bytecode --sign k").succeeds();
    assert_eq!(folder.plimsoll("run top.pbc 3 --trust k.pub").succeeds(), "3\n");
    let compared = folder.plimsoll("audit top.o --compare report").succeeds();
    assert!(compared.contains("no figure has changed"), "{compared}");
}

#[test]
fn a_file_of_another_kind_is_called_what_it_is() {
    let folder = Folder::with(&[TOP, PART]);
    folder.plimsoll("build top.plim --emit obj,bytecode").succeeds();
    folder.plimsoll("run top.o").fails(2, &["an ELF file"]);
    folder.plimsoll("check top.pbc").fails(2, &["it is bytecode"]);
    for mark in ["", "\u{feff}"] {
        let units: Vec<u16> = format!("{mark}1\n").encode_utf16().collect();
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            folder.write("wide", units.iter().copied().flat_map(order).collect::<Vec<_>>());
            for command in ["check wide", "fmt - < wide", "build top.plim --facts wide"] {
                folder.shell(&format!("plimsoll {command}")).fails(2, &["it is UTF-16"]);
            }
            folder.plimsoll("run top.pbc --input wide").fails(2, &["save the file as UTF-8"]);
        }
    }
    folder.plimsoll("run top.pbc --input /dev/zero").fails(2, &["line 1", "longer than 32 MiB"]);
    folder.plimsoll("build top.plim --facts /dev/zero").fails(2, &["larger than 32 MiB"]);
}

#[test]
fn no_output_replaces_an_input() {
    let files = [TOP, PART, ("in.txt", "1\n"), ("own.h", "fn main() {}")];
    let folder = Folder::with(&files);
    for command in [
        "run top.plim 1 --output ./top.plim",
        "run top.plim 1 --output part.plim",
        "run top.plim --input in.txt --output in.txt",
        "explain top.plim --html part.plim",
        "build own.h",
    ] {
        folder.plimsoll(command).fails(2, &["would replace"]);
    }
    assert_eq!(files.map(|it| folder.text(it.0)), files.map(|it| it.1));
    assert_eq!(folder.plimsoll("run top.plim 1 --output -").succeeds(), "1\n");
    folder.plimsoll("build top.plim -o top.o").fails(2, &["takes a folder"]);
    folder.plimsoll("build top.plim -o in.txt").fails(2, &["Not a directory"]);
    let missing = folder.plimsoll("run top.plim 1 --output no/such.txt");
    assert!(missing.stderr.ends_with("(os error 2)\n"), "{missing:?}");
}

#[test]
fn make_follows_imports_whatever_the_folder_is_called() {
    let folder = Folder::with(&[("Makefile", "include rule.d\n%.pbc:\n\t@echo stale\n")]);
    let build = |name: &str, emit| {
        std::fs::create_dir_all(folder.path(name)).unwrap();
        [TOP, PART].iter().for_each(|it| folder.write(&format!("{name}/{}", it.0), it.1));
        let source = format!("{name}/top.plim");
        folder.execute(PLIMSOLL, &["build", &source, "-o", name, "--emit", emit], "")
    };
    for name in ["a b", "é#1", "$x", "10:30", "50%", "it's"] {
        build(name, "bytecode,deps").succeeds();
        folder.write("rule.d", folder.read(&format!("{name}/top.d")));
        let make = || folder.execute("make", &["-s", &format!("{name}/top.pbc")], "").succeeds();
        assert_eq!(make(), "", "{name}");
        std::fs::remove_file(folder.path(&format!("{name}/part.plim"))).unwrap();
        assert_eq!(make(), "stale\n", "{name}");
    }
    build("a=b", "deps").fails(2, &["a Make rule cannot name"]);
    build("alone", "deps").succeeds();
    assert!(folder.text("alone/top.d").starts_with("alone/top.d: alone/top.plim alone/part.plim"));
}

#[test]
fn a_name_in_angle_brackets_is_not_taken_for_the_library() {
    let folder = Folder::with(&[("<a>.plim", "fn main(x: i8) -> i8 { x + 1 } // mine")]);
    assert!(folder.plimsoll("explain <a>.plim").succeeds().contains("// mine"));
}
