//! Holds Plimsoll against Keleusma 0.2.2, on Keleusma's own scripts and test programs.
//!
//! Two programs agree when both are refused, or when both are accepted and every engine gives the
//! outputs, native calls, shared data and faults that Keleusma gives.

mod corpus;
mod differences;
mod oracle;
mod session;
mod values;

use std::rc::Rc;

use corpus::Program;
use differences::{ADDITIONS, DIFFERENCES, NEED_ZERO_FIRST};
use plimsoll::ir::EntryKind;
use plimsoll::{Builtins, EngineKind, Options, Source};
use session::{Event, Session};
use values::Spread;

const ENGINES: [EngineKind; 3] = [EngineKind::Evaluator, EngineKind::Vm, EngineKind::Native];

enum Verdict {
    BothRefuse,
    /// Both compile it, and it has no `main` to run.
    NoEntry,
    /// With what Keleusma did.
    Agree(Vec<Event>),
    OnlyKeleusmaRefuses(String),
    Disagree(String),
}

/// A panic is one program's failure, so that a run shows all of them.
fn compare(program: &Program, sessions: &[Session]) -> Verdict {
    std::panic::catch_unwind(|| try_compare(program, sessions)).unwrap_or_else(|panic| {
        Verdict::Disagree(format!("panic: {:?}", panic.downcast_ref::<String>()))
    })
}

fn try_compare(program: &Program, sessions: &[Session]) -> Verdict {
    let options = Options { keep_reference: true, verify: true, ..Options::default() };
    let ours = plimsoll::compile(Source::new("program.kel", program.text.as_str()), &options);
    let (module, compiled) = match (oracle::compile(&program.text), ours) {
        (Ok(module), Ok(compiled)) => (module, compiled),
        (Err(_), Err(_)) => return Verdict::BothRefuse,
        (Err(reason), Ok(_)) => return Verdict::OnlyKeleusmaRefuses(reason),
        (Ok(_), Err(analysis)) => {
            return Verdict::Disagree(format!("only Plimsoll refuses it:\n{analysis}"));
        }
    };
    let interface = Rc::new(compiled.interface().clone());
    match (module.entry_point, interface.entry_named("main")) {
        (Some(_), Some(_)) => {}
        (None, None) => return Verdict::NoEntry,
        _ => return Verdict::Disagree("only one side has an entry".into()),
    }
    let expected: Vec<Vec<Event>> =
        sessions.iter().map(|&session| oracle::run(&module, &interface, session)).collect();
    for engine in ENGINES {
        let mut instance = compiled.instantiate(engine).unwrap();
        for (session, expected) in sessions.iter().zip(&expected) {
            let actual = session.on_plimsoll(&mut instance);
            // Starting an instance afresh is quicker than compiling another.
            match instance
                .interface()
                .entries
                .iter()
                .find(|(_, entry)| entry.kind == EntryKind::Init)
            {
                Some((init, _)) => {
                    _ = instance.call(init, &mut [], &mut Builtins::new(std::io::sink())).unwrap()
                }
                None => instance = compiled.instantiate(engine).unwrap(),
            }
            let mut positions = 0..expected.len().max(actual.len());
            if let Some(at) = positions.find(|&at| expected.get(at) != actual.get(at)) {
                let (expected, actual) = (expected.get(at), actual.get(at));
                return Verdict::Disagree(format!(
                    "event {at} of {session:?}:\n  Keleusma: {expected:?}\n  {engine:?}: {actual:?}"
                ));
            }
        }
    }
    Verdict::Agree(expected.concat())
}

/// One session for each spread, with the host writing shared data in every second one.
fn sessions(calls: usize, spreads: &[Spread], starts_at_zero: bool) -> Vec<Session> {
    let session = |(seed, &spread)| Session {
        seed,
        calls,
        spread,
        ticks: false,
        starts_at_zero,
        writes_shared: seed % 2 == 1,
    };
    (0..).zip(spreads).map(session).collect()
}

#[test]
fn every_script_agrees() {
    use Spread::{Between, Edges};
    let scripts = corpus::scripts();
    assert_eq!(scripts.len(), 47);
    let spreads = [
        Between(0, 1),
        Between(0, 3),
        Between(-1, 12),
        Between(0, 12),
        Between(0, 120),
        Edges,
        Edges,
    ];
    let mut disagreements = Vec::new();
    for script in &scripts {
        let mut sessions = sessions(60, &spreads, false);
        if script.name.starts_with("piano_roll") {
            sessions.push(Session { calls: 2000, ticks: true, ..sessions[0] });
        }
        match compare(script, &sessions) {
            Verdict::Agree(events) => {
                let outputs =
                    events.iter().filter(|event| matches!(event, Event::Output { .. })).count();
                assert!(outputs >= 60, "{} gave only {outputs} outputs to compare", script.name);
            }
            Verdict::BothRefuse | Verdict::NoEntry => {
                disagreements.push(format!("{}: did not run", script.name))
            }
            Verdict::OnlyKeleusmaRefuses(how) | Verdict::Disagree(how) => {
                disagreements.push(format!("{}: {how}", script.name))
            }
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

/// Each script runs on one instruction set, or on all four with `PLIMSOLL_EVERY_SET` set.
#[test]
fn traced_scripts_stay_within_their_bounds() {
    let sets = if std::env::var_os("PLIMSOLL_EVERY_SET").is_some() { 4 } else { 1 };
    let sessions = sessions(6, &[Spread::Between(0, 3), Spread::Between(0, 120)], true);
    let run = |mut instance: plimsoll::Instance| {
        sessions.iter().map(|it| it.on_plimsoll(&mut instance)).collect::<Vec<_>>()
    };
    for (first, script) in (0..).zip(corpus::scripts()) {
        let options = Options { keep_reference: true, narrow: true, ..Options::default() };
        let compiled =
            plimsoll::compile(Source::new("program.kel", script.text), &options).unwrap();
        let expected = run(compiled.instantiate(EngineKind::Evaluator).unwrap());
        for seed in first..first + sets {
            let (found, built) = plimsoll_fuzz::run_traced(&compiled, seed, run)
                .unwrap_or_else(|it| panic!("{}: {}\n{}", script.name, it.kind, it.detail));
            assert_eq!(found, expected, "{} on {}", script.name, built.target);
        }
    }
}

#[test]
fn the_test_programs_agree() {
    let programs = corpus::test_programs();
    let spreads = [Spread::Between(0, 3), Spread::Between(-9, 120), Spread::Edges];
    let from_zero = sessions(6, &spreads, true);
    let from_anywhere = [from_zero.clone(), sessions(2, &spreads[1..], false)].concat();
    let (mut same, mut refused, mut no_entry, mut surprises) = (0, 0, 0, Vec::new());
    for program in &programs {
        let listed = |rows| differences::programs(rows).any(|name| name == program.name);
        let needs_zero = NEED_ZERO_FIRST.contains(&program.name.as_str());
        match compare(program, &from_anywhere) {
            Verdict::OnlyKeleusmaRefuses(_) if listed(ADDITIONS) => {}
            Verdict::Disagree(_) if listed(DIFFERENCES) => {}
            Verdict::Disagree(_)
                if needs_zero && matches!(compare(program, &from_zero), Verdict::Agree(_)) =>
            {
                same += 1
            }
            Verdict::OnlyKeleusmaRefuses(how) | Verdict::Disagree(how) => {
                surprises.push(format!("{}\n{}\n=> {how}\n", program.name, program.text));
            }
            _ if listed(ADDITIONS) || listed(DIFFERENCES) || needs_zero => {
                surprises.push(format!("{} is listed as a miss, but agrees", program.name));
            }
            Verdict::BothRefuse => refused += 1,
            Verdict::NoEntry => no_entry += 1,
            Verdict::Agree(_) => same += 1,
        }
    }
    let (agreeing, all) = (same + refused + no_entry, programs.len());
    let shared_language = all - differences::programs(ADDITIONS).count();
    let share = |part: usize, whole: usize| {
        format!("{part} of {whole}, {:.1}%", (1000 * part / whole) as f64 / 10.0)
    };
    let mut rows = vec![
        ("Both run it, with the same results".to_owned(), same.to_string()),
        ("Both refuse it".to_owned(), refused.to_string()),
        ("Both compile it, and it has no `main`".to_owned(), no_entry.to_string()),
    ];
    for (class, listed) in [("Differs", DIFFERENCES), ("Added", ADDITIONS)] {
        rows.extend(
            listed
                .iter()
                .map(|(row, programs)| (format!("{class}: {row}"), programs.len().to_string())),
        );
    }
    rows.extend([
        ("**Agreement, leaving out the added**".to_owned(), share(agreeing, shared_language)),
        ("With the added as misses".to_owned(), share(agreeing, all)),
        (
            "The same, and with any first input".to_owned(),
            share(agreeing - NEED_ZERO_FIRST.len(), all),
        ),
    ]);
    let table: String =
        rows.iter().map(|(label, figure)| format!("| {label} | {figure} |\n")).collect();
    println!("{table}");

    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
    assert!(100 * agreeing >= 99 * shared_language);
    let page =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/keleusma.md"));
    assert!(page.unwrap().contains(&table), "docs/keleusma.md has other figures");
}

#[test]
fn our_corner_cases_agree() {
    let sessions = sessions(
        40,
        &[Spread::Between(0, 3), Spread::Between(-9, 120), Spread::Edges, Spread::Edges],
        false,
    );
    let failure = |program: Program| match compare(&program, &sessions) {
        Verdict::Agree(_) => None,
        Verdict::BothRefuse | Verdict::NoEntry => Some(format!("{}: did not run", program.name)),
        Verdict::OnlyKeleusmaRefuses(how) | Verdict::Disagree(how) => {
            Some(format!("{}: {how}", program.name))
        }
    };
    let failures: Vec<String> = corpus::corners().into_iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The analyser reads one of its jump tables past the end, and lands inside an instruction.
#[test]
fn a_script_whose_tables_mislead_the_analyser_gets_a_bound() {
    let script = corpus::scripts().into_iter().find(|it| it.name.contains("piano_roll_8")).unwrap();
    let compiled =
        plimsoll::compile(Source::new("song.kel", script.text), &Options::default()).unwrap();
    let built =
        compiled.build_native(&plimsoll::NativeOptions::new(plimsoll::Target::CORTEX_M4)).unwrap();
    assert!(
        built.report.entries.iter().all(|entry| entry.machine.cycles.own().is_some()),
        "{}",
        built.report
    );
}
