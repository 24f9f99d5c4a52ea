//! File tests of the checker.
//!
//! A line of `cases/NAME.plim` that must draw an error ends in `// CODE`, and no other line may
//! draw one. `cases/NAME.txt` holds the messages as people see them; `UPDATE_EXPECT=1` refreshes
//! it. Imports are read from `modules/`.

mod catalogue;
mod scale;

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};
use plimsoll_sema::SourceFile;
use plimsoll_syntax::{Diagnostic, Sources};

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn check(name: &str, text: &str) -> (Sources, Vec<Diagnostic>) {
    let mut sources = Sources::new();
    let root = sources.add(name, text);
    let mut loader = |module: &str| {
        let name = format!("{module}.plim");
        let text = fs::read_to_string(folder("tests/check/modules").join(&name));
        Ok(text.ok().map(|text| SourceFile { name, text }))
    };
    let diagnostics = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(1 << 30);
        let work = || plimsoll_sema::check(&mut sources, root, &mut loader).1;
        thread.spawn_scoped(scope, work).unwrap().join().unwrap()
    });
    (sources, diagnostics)
}

fn run_case(path: &Path) {
    let name = path.file_name().unwrap().to_str().unwrap();
    let (sources, diagnostics) = check(name, &fs::read_to_string(path).unwrap());
    let mut marked = Vec::new();
    for file in sources.files() {
        for (line, text) in (1..).zip(sources.text(file).lines()) {
            let code =
                text.rsplit_once("// ").map(|(_, code)| code).filter(|code| code.starts_with("E0"));
            marked.extend(code.map(|code| (file, line, code)));
        }
    }
    let rendered: Vec<String> =
        diagnostics.iter().map(|d| d.render(&sources, false) + "\n").collect();
    let rendered = rendered.join("\n");
    let found: Vec<_> =
        diagnostics.iter().map(|d| (d.span.file, sources.position(d.span).line, d.code)).collect();
    let absent: Vec<_> = marked.iter().filter(|mark| !found.contains(mark)).collect();
    let unmarked: Vec<_> = found.iter().filter(|error| !marked.contains(error)).collect();
    assert!(marked == found, "{rendered}\nabsent: {absent:?}\nunmarked: {unmarked:?}");
    if !diagnostics.is_empty() {
        expect_test::expect_file![path.with_extension("txt")].assert_eq(&rendered);
    }
}

fn trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn main() {
    let mut trials = vec![trial("every_code_is_explained", catalogue::every_code_is_explained)];
    for entry in fs::read_dir(folder("tests/check/cases")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "plim") {
            let name = path.file_stem().unwrap().to_str().unwrap();
            trials.push(trial(format!("cases::{name}"), move || run_case(&path)));
        }
    }
    trials.extend(scale::trials());
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
