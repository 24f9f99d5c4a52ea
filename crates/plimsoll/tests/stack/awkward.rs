//! Valid programs whose loops are hard to bound.

use plimsoll::{Builtins, EngineKind, Instance, NativeOptions, Options, Source, Target, Value};

fn compile(text: &str, target: Target) -> plimsoll::Compiled {
    let options = Options::for_target(target);
    plimsoll::compile(Source::new("awkward.plim", text), &options).unwrap()
}

fn long_loop(limit: u64) -> String {
    format!(
        "fn main(n: u64) -> u32 {{
            let mut hash: u32 = 1;
            for i in 0..n limit {limit} {{ hash = hash.wrapping_mul(3) bxor (i as wrapping u32); }}
            hash
        }}"
    )
}

#[test]
fn a_limit_past_a_register_has_a_bound_in_proportion() {
    for target in [Target::PICORV32, Target::CORTEX_M0PLUS, Target::CORTEX_M4, Target::X86_64] {
        for limit in [1 << 31, u32::MAX.into(), 1 << 32, 1 << 50] {
            let compiled = compile(&long_loop(limit), target);
            let report = compiled.build_native(&NativeOptions::new(target)).unwrap().report;
            let bound = report.entries[0].machine.instructions.bound();
            assert!(bound.is_some_and(|it| (limit..limit * 60).contains(&it)), "{limit}: {report}");
        }
    }
}

#[test]
fn a_loop_in_laps_goes_on_from_one_to_the_next() {
    let compiled = compile(&long_loop(1 << 32), Target::IBEX);
    let built = compiled.build_native(&NativeOptions::new(Target::IBEX)).unwrap();
    let emulator = plimsoll_fuzz::Emulator::new(
        &compiled.program,
        &built.symbols,
        Target::IBEX,
        &built.object,
    );
    let main = compiled.interface().entry_named("main").unwrap();
    let results = |mut instance: Instance| {
        let mut host = Builtins::new(std::io::sink());
        [0, 65_536, 65_537, 140_000]
            .map(|n| instance.call(main, &mut [Value::Int(n)], &mut host).unwrap().value)
    };
    let expected = results(compiled.instantiate(EngineKind::Vm).unwrap());
    assert_eq!(results(Instance::new(compiled.interface(), emulator)), expected);
}
