//! A seeded run of the generator, short enough for every test run.

use std::ops::Range;

use plimsoll_fuzz::{Finding, Plan, Reach, Tally};

fn agree(seeds: Range<u64>, reach: Reach) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        if let Err(failure) = tally.try_seed(seed, reach) {
            panic!("{}", Finding::shrink(seed, reach, failure));
        }
    }
    assert!(tally.declined * 20 <= tally.agreed, "{tally}");
    tally
}

#[test]
fn the_evaluator_and_the_vm_agree() {
    let tally = agree(1000..1600, Reach::Vm);
    let share = tally.faults as f64 / tally.calls() as f64;
    assert!((0.01..0.2).contains(&share), "most calls should run deep, and some fault: {tally}");
}

#[test]
fn native_code_agrees_too() {
    agree(0..200, Reach::Native);
}

#[test]
fn traced_code_stays_within_its_bounds_on_every_instruction_set() {
    let tally = agree(2000..2060, Reach::Traced);
    for target in ["aarch64", "cortex-m0plus", "cortex-m4f", "picorv32", "ibex"] {
        assert!(tally.objects.contains_key(target), "{tally}");
    }
}

#[test]
fn shrinking_keeps_the_cause_and_drops_the_rest() {
    let has_cause = |source: &str| source.contains(".saturating_mul(");
    let large = |plan: &Plan| {
        let source = plan.generate().source;
        source.len() > 3000 && has_cause(&source)
    };
    let plan = (0..).map(Plan::new).find(large).unwrap();
    let before = plan.generate().source;
    let after = plimsoll_fuzz::shrink(plan, has_cause).generate().source;
    assert!(has_cause(&after) && after.len() * 3 < before.len(), "{after}");
    assert!(plimsoll_fuzz::compare(&after, 0, Reach::Vm).is_ok(), "{after}");
}
