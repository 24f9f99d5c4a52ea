//! Runs a pass on each `.ir` file in `passes/`, and compares the result with the `.after` file
//! beside it. `UPDATE_EXPECT=1` refreshes those.
//!
//! `// pass: NAME` names the pass. Each `// call: ARGUMENTS => RESULT` calls the first function, on
//! one instance and in order, before and after the pass. A step's result is the `i64` behind its
//! last argument.

use std::path::Path;

use libtest_mimic::{Arguments, Trial};
use plimsoll_ir::eval::{HOST_ADDRESS, NoNatives, Outcome};
use plimsoll_ir::{Evaluator, FuncId, Module, text, verify};

fn main() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let trials = paths.filter(|path| path.extension().is_some_and(|it| it == "ir")).map(|path| {
        Trial::test(path.file_stem().unwrap().to_string_lossy().into_owned(), move || {
            run_file(&path);
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn run_file(path: &Path) {
    let source = std::fs::read_to_string(path).unwrap();
    let directives = |name| source.lines().filter_map(move |line| line.strip_prefix(name));
    let calls: Vec<_> = directives("// call:").map(|call| call.split_once("=>").unwrap()).collect();
    assert!(!calls.is_empty(), "a case needs a call");

    let mut module = text::parse(&source).unwrap();
    check(&module, &calls);
    match directives("// pass: ").next().unwrap() {
        "promote" => module.functions.values_mut().for_each(plimsoll_ir::promote),
        "streams" => plimsoll_ir::lower_streams(&mut module).unwrap(),
        "inline" => plimsoll_opt::inline_small_functions(&mut module),
        "simplify" => {
            module.functions.values_mut().for_each(|it| {
                plimsoll_opt::simplify(it, &module.constants, &module.interface.sites)
            });
        }
        "loads" => module.functions.values_mut().for_each(|it| _ = plimsoll_opt::reuse_loads(it)),
        "loops" => _ = plimsoll_opt::optimise_loops(&mut module),
        other => panic!("no pass is called {other}"),
    }
    check(&module, &calls);
    expect_test::expect_file![path.with_extension("after")].assert_eq(&module.to_string());
}

fn check(module: &Module, calls: &[(&str, &str)]) {
    verify(module).unwrap();
    assert_eq!(&text::parse(&module.to_string()).unwrap(), module, "printed IR parses back");

    let is_step = module.interface.entries.values().any(|entry| entry.is_step());
    let mut evaluator = Evaluator::new(module);
    for (arguments, expected) in calls {
        let numbers = arguments.split_whitespace().map(|it| it.parse::<i64>().unwrap() as u64);
        let bits: Vec<u64> = numbers.chain(is_step.then_some(HOST_ADDRESS)).collect();
        let mut output = [0; 8];
        let result = match evaluator
            .call(FuncId::from_u32(0), &bits, &mut output, &mut NoNatives)
            .unwrap()
        {
            Outcome::Faulted(site) => site.to_string(),
            Outcome::Returned(Some(1)) if is_step => format!("done {}", i64::from_le_bytes(output)),
            Outcome::Returned(_) if is_step => i64::from_le_bytes(output).to_string(),
            Outcome::Returned(bits) => (bits.unwrap() as i64).to_string(),
        };
        assert_eq!(result, expected.trim(), "call with{arguments}in\n{module}");
    }
}
