//! C programs under QEMU: no entry passes its bound, and one that takes its deepest path reaches it.

use std::collections::BTreeMap;
use std::path::Path;

use object::{Object, ObjectSymbol};
use plimsoll_trace::{Observed, run};

use crate::toolchain::{self, Built, Library, Toolchain};
use crate::{Report, source};

/// What the libraries' own pointers and recursions leave to be stated.
const PICOLIBC_FACTS: &str = r#"
calls = { vfprintf = ["put"] }
recursion = { qsort = 5 }
"#;
const NEWLIB_FACTS: &str = r#"
recursion = { qsort = 5, _vfprintf_r = 2, _vfiprintf_r = 2 }

[calls]
__sflush_r = ["__sseek", "__swrite"]
__sfvwrite_r = ["__swrite"]
_wcrtomb_r = ["__ascii_wctomb"]
raise = []
"#;

/// The functions of a source whose names start with one of some words.
fn entries<'a>(text: &'a str, prefixes: &[&str]) -> Vec<&'a str> {
    let names = text.lines().filter_map(|line| line.split_once(" int ")?.1.split('(').next());
    names
        .filter(|name| prefixes.iter().any(|it| name.starts_with(it)) && !name.contains(' '))
        .collect()
}

fn observe<'a>(
    toolchain: Toolchain,
    elf: &Path,
    entries: &[&'a str],
) -> BTreeMap<&'a str, Observed> {
    let calls = toolchain.guest().observe(elf, entries, &[]);
    entries.iter().map(|&name| (name, Observed::most(&calls[name]))).collect()
}

/// Gives how many entries had a bound, and how many of those were reached.
fn hold_against(report: &Report, observed: &BTreeMap<&str, Observed>, context: &str) -> [usize; 2] {
    let mut counts = [0; 2];
    for (&name, used) in observed {
        let entry = report.named("entries", name);
        assert!(
            entry["instructions"].as_u64().is_none_or(|it| it >= used.instructions),
            "{name}, {context}"
        );
        if name.starts_with("sly_") && entry["stack_bytes"].is_null() {
            continue;
        }
        let bound = report.entry(name);
        assert!(
            bound >= used.stack_bytes,
            "{name} used {} of {bound}, {context}",
            used.stack_bytes
        );
        assert!(
            bound == used.stack_bytes || !name.starts_with("exact_"),
            "{name} used {} of {bound}, {context}",
            used.stack_bytes
        );
        counts = [counts[0] + 1, counts[1] + usize::from(bound == used.stack_bytes)];
    }
    counts
}

fn check(toolchain: Toolchain, compiler: &str, file: &str) -> [usize; 2] {
    let text = std::fs::read_to_string(source(file)).unwrap();
    let entries = entries(&text, &["exact_", "symbolic_", "sly_", "use_"]);
    let Built { elf, folder: _folder } = toolchain.program(compiler, &source(file));
    let facts = match toolchain.library {
        _ if file.ends_with("shapes.c") => "",
        Library::Picolibc => PICOLIBC_FACTS,
        Library::Newlib => NEWLIB_FACTS,
    };
    let context = format!("{compiler} for {toolchain:?}");
    hold_against(&Report::of(&elf, &entries, facts), &observe(toolchain, &elf, &entries), &context)
}

fn check_builds(builds: impl Iterator<Item = (Toolchain, &'static str)>, file: &str) {
    let counts: Vec<_> =
        builds.map(|(toolchain, compiler)| check(toolchain, compiler, file)).collect();
    let [bounded, reached] = [0, 1].map(|index| counts.iter().map(|it| it[index]).sum::<usize>());
    println!("{file}: {} builds, {bounded} bounds, none passed, {reached} reached", counts.len());
}

#[test]
fn each_shape_of_call_is_bounded_exactly_or_not_at_all() {
    let builds = [
        (toolchain::M0_PICOLIBC, "gcc -Os"),
        (toolchain::M4_PICOLIBC, "gcc -O2 -flto"),
        (toolchain::M4_PICOLIBC, "clang -Oz"),
        (toolchain::RISCV_PICOLIBC, "gcc -Os -msave-restore"),
        (toolchain::RISCV_PICOLIBC, "clang -O0"),
    ];
    check_builds(builds.into_iter(), "code/shapes.c");
}

#[test]
fn programs_on_picolibc_keep_to_their_bounds() {
    check(toolchain::RISCV_PICOLIBC, "gcc -O2", "code/library.c");
    check(toolchain::M0_PICOLIBC, "clang -Os", "code/library.c");
}

#[test]
fn a_program_on_newlib_keeps_to_its_bounds() {
    check(toolchain::M4_NEWLIB, "gcc -O0", "code/library.c");
}

#[test]
fn a_stripped_file_has_the_same_bounds() {
    let text = std::fs::read_to_string(source("code/shapes.c")).unwrap();
    let entries = entries(&text, &["exact_"]);
    for toolchain in [toolchain::M0_PICOLIBC, toolchain::RISCV_PICOLIBC] {
        let built = toolchain.program("gcc -Os", &source("code/shapes.c"));
        let named = Report::of(&built.elf, &entries, "");
        let bytes = std::fs::read(&built.elf).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        run(std::process::Command::new("llvm-objcopy-22").arg("--strip-sections").arg(&built.elf));
        for name in &entries {
            let address = format!("{:#x}", file.symbol_by_name(name).unwrap().address());
            assert_eq!(
                Report::of(&built.elf, &[&address], "").entry(&address),
                named.entry(name),
                "{name}"
            );
        }
    }
}

#[test]
#[ignore = "a long run"]
fn with_every_compiler_and_level() {
    let compilers =
        ["gcc -O0", "gcc -Os", "gcc -O2", "gcc -O2 -flto", "clang -O0", "clang -Os", "clang -O2"];
    for file in ["code/library.c", "code/shapes.c"] {
        let builds = toolchain::ALL
            .into_iter()
            .flat_map(|toolchain| compilers.map(|compiler| (toolchain, compiler)));
        check_builds(builds, file);
    }
}

/// GCC's frames summed over GCC's call graph. A function that it has no figure for counts as zero.
fn summed(graph: &str, function: &str) -> u64 {
    let quoted = |line: &str, index| line.split('"').nth(index).unwrap_or_default().to_string();
    let about = |kind| {
        graph.lines().filter(move |line| line.starts_with(kind) && quoted(line, 1) == function)
    };
    let frame = about("node")
        .find_map(|line| line.split(" bytes").next()?.rsplit("\\n").next()?.parse().ok());
    frame.unwrap_or(0)
        + about("edge").map(|line| summed(graph, &quoted(line, 3))).max().unwrap_or(0)
}

#[test]
#[ignore = "a long run"]
fn beside_the_compilers_own_figures() {
    for file in ["code/library.c", "code/shapes.c"] {
        let (toolchain, text) =
            (toolchain::M4_PICOLIBC, std::fs::read_to_string(source(file)).unwrap());
        let built = toolchain.program("gcc -Os -fcallgraph-info=su", &source(file));
        let stem = Path::new(file).file_stem().unwrap().display();
        let graph =
            std::fs::read_to_string(built.folder.path().join(format!("firmware-{stem}.ci")))
                .unwrap();
        let entries = entries(&text, &["exact_", "use_"]);
        let report = Report::of(
            &built.elf,
            &entries,
            if file.ends_with("shapes.c") { "" } else { PICOLIBC_FACTS },
        );
        for (name, used) in observe(toolchain, &built.elf, &entries) {
            println!(
                "{name}: -fstack-usage {}, run {}, audit {}",
                summed(&graph, name),
                used.stack_bytes,
                report.entry(name)
            );
        }
    }
}
