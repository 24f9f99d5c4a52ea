//! Optimised loops against the reference evaluator, with a fault planted at every position.
//!
//! Each run compares the result or the fault, the slices and the state. The evaluator also runs
//! the vectorised IR, and so tests every claim and every access that it makes.

#![cfg(feature = "llvm")]
#![allow(unsafe_code)]

use std::sync::LazyLock;

use plimsoll::engine::native::{self, NativeEngine};
use plimsoll::ir::{Entry, Native, Passing, Scalar, TypeKind};
use plimsoll::{Compiled, EngineKind, Instance, Options, Source, Target, Value};
use plimsoll_codegen::ObjectOptions;
use plimsoll_opt::{Processor, VectorUnit, specialise};

const KERNELS: &str = include_str!("kernels.plim");
/// More than the longest block that stores, and no multiple of any.
const LENGTH: usize = 75;

static COMPILED: LazyLock<Compiled> = LazyLock::new(|| {
    let options = Options { keep_reference: true, verify: true, ..Options::default() };
    plimsoll::compile(Source::new("kernels.plim", KERNELS), &options).unwrap()
});

fn number(ty: Scalar, number: i128) -> Value {
    match ty {
        Scalar::F32 => Value::F32(number as f32 * 1.5),
        Scalar::F64 => Value::F64(number as f64 * 1.5),
        _ => Value::Int(number),
    }
}

/// Values that fault, and one that mostly fails only a cautious guard.
fn extremes(ty: Scalar) -> [Value; 3] {
    match ty {
        Scalar::F32 => [f32::NAN, -3e9, 2147483520.0].map(Value::F32),
        Scalar::F64 => [f64::NAN, 1e19, -1e17].map(Value::F64),
        _ => [ty.greatest(), ty.least(), ty.greatest() / 9].map(Value::Int),
    }
}

/// Harmless arguments; then each with one number replaced, or one slice cut short.
fn cases(entry: &Entry) -> Vec<Vec<Value>> {
    let mut random = fastrand::Rng::with_seed(1);
    let parameters = &entry.signature.parameters;
    let types = parameters.iter().map(|it| match COMPILED.interface().types[it.ty].kind {
        TypeKind::Scalar(ty) => ty,
        _ => panic!("a kernel takes numbers"),
    });
    let harmless = parameters.iter().zip(types.clone()).map(|(it, ty)| match it.passing {
        Passing::Value => number(ty, 3),
        _ => Value::Array((0..LENGTH).map(|_| number(ty, random.i128(1..16))).collect()),
    });
    let mut cases = vec![harmless.collect::<Vec<_>>()];
    for (position, ty) in types.enumerate() {
        let mut variants = extremes(ty).to_vec();
        if let Value::Array(elements) = &cases[0][position] {
            let planted =
                (0..LENGTH).flat_map(|at| [(at, 0), (at, 1 + at % 2)]).map(|(at, extreme)| {
                    [&elements[..at], &variants[extreme..=extreme], &elements[at + 1..]].concat()
                });
            let short =
                [0, 1, 15, 16, 63, 64, LENGTH - 1].map(|length| elements[..length].to_vec());
            variants = planted.chain(short).map(Value::Array).collect();
        }
        for variant in variants {
            let mut case = cases[0].clone();
            case[position] = variant;
            cases.push(case);
        }
    }
    cases
}

/// All that a call shows. NaN is not equal to itself, but its text is.
fn observe(instance: &mut Instance<'_>, entry: &str, case: &[Value]) -> (bool, String) {
    let interface = COMPILED.interface();
    let (mut values, mut no_natives) = (case.to_vec(), |_: &Native, _: &mut [Value]| Err(1));
    // SAFETY: zeros are each field's first value.
    interface.fields.keys().for_each(|field| unsafe { instance.engine() }.field(field).fill(0));
    let outcome =
        instance.call(interface.entry_named(entry).unwrap(), &mut values, &mut no_natives);
    let written = values.iter().zip(case).filter(
        |(now, _)| matches!(now, Value::Array(it) if matches!(it.first(), Some(Value::Int(_)))),
    );
    let written: Vec<_> = written.filter(|(now, before)| now != before).map(|it| it.0).collect();
    // SAFETY: nothing is written.
    let engine = unsafe { instance.engine() };
    let state: Vec<_> = interface.fields.keys().map(|field| engine.field(field).to_vec()).collect();
    (
        outcome.is_err(),
        format!("{outcome:?} {written:?} {:?}", state.iter().map(hex::encode).collect::<Vec<_>>()),
    )
}

fn kernels() -> impl Iterator<Item = &'static Entry> {
    COMPILED.interface().entries.values().filter(|entry| entry.name != "init")
}

#[test]
fn every_engine_has_the_fault_and_the_memory_of_the_reference() {
    let (program, symbols) = (&COMPILED.program, COMPILED.symbols().unwrap());
    let [narrow, wide] = [VectorUnit::Sse2, VectorUnit::Avx512].map(Processor::with_vectors);
    let vectorised = [narrow, wide, Processor::SMALLEST].map(|it| specialise(program, it).0);
    // The evaluator is slow, so it takes only some of the cases.
    let mut engines = vec![("the VM".to_owned(), 1, COMPILED.instantiate(EngineKind::Vm).unwrap())];
    for program in &vectorised {
        plimsoll::ir::verify(&program.module).unwrap();
        engines.push(("the vectorised IR".into(), 11, Instance::evaluate(&program.module)));
    }
    let targets = [Target::X86_64, Target::X86_64_V3, Target::NATIVE];
    for target in targets.into_iter().filter(|&it| native::runs_here(it)) {
        let object = native::compile(program, &symbols, &ObjectOptions::new(target)).unwrap();
        // SAFETY: it is this program's object.
        let engine = unsafe { NativeEngine::load(program, &symbols, &object) }.unwrap();
        engines.push((target.to_string(), 1, Instance::new(COMPILED.interface(), engine)));
    }

    let mut reference = COMPILED.instantiate(EngineKind::Evaluator).unwrap();
    for entry in kernels() {
        let mut faults = 0;
        for (number, case) in cases(entry).iter().enumerate() {
            let wanted = observe(&mut reference, &entry.name, case);
            faults += usize::from(wanted.0);
            for (name, _, engine) in engines.iter_mut().filter(|it| number % it.1 == 0) {
                assert_eq!(
                    observe(engine, &entry.name, case),
                    wanted,
                    "{} on {name}: {case:?}",
                    entry.name
                );
            }
        }
        assert!(faults > 0, "nothing made {} fault", entry.name);
    }
}

#[test]
fn each_loop_gets_the_treatment_that_its_name_says() {
    let remarks = COMPILED.remarks(Target::X86_64_V4);
    let lines: Vec<&str> = KERNELS.lines().collect();
    let mut wrong = Vec::new();
    for entry in kernels() {
        let first =
            lines.iter().position(|it| it.contains(&format!("fn {}(", entry.name))).unwrap();
        let body = first + 1..first + lines[first..].iter().position(|&it| it == "}").unwrap() + 1;
        let wanted = match entry.name.split('_').next().unwrap() {
            "guarded" => "runs guarded",
            "free" => "has no check left",
            _ => "stays scalar",
        };
        let is_own = |remark: &&str| {
            body.clone().any(|it| remark.starts_with(&format!("kernels.plim:{it}:")))
        };
        if !remarks.lines().filter(is_own).any(|remark| remark.contains(wanted)) {
            wrong.push(format!("{}: {:?}", entry.name, remarks.lines().find(is_own)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(!COMPILED.remarks(Target::PICORV32).contains("guarded"));
}

#[test]
fn guarded_loops_keep_their_bounds() {
    for target in [Target::X86_64, Target::X86_64_V4] {
        let (symbols, options) = (COMPILED.symbols().unwrap(), ObjectOptions::new(target));
        let (object, report) =
            native::build(&COMPILED.program, &symbols, &options, &Default::default()).unwrap();
        assert_eq!(object.plain, Default::default(), "{target}: these lost their vectors");
        for entry in &report.entries {
            assert!(entry.instructions.own().is_some(), "{target}: {} has no bound", entry.symbol);
        }
    }
}
