//! Laws of the prover, on generated programs. `PLIMSOLL_PROVE_SEEDS=FROM..TO` picks other seeds.

use std::collections::BTreeSet;

use plimsoll_ir::{FuncId, Module, Value};
use plimsoll_prove::{Budget, Facts, Verdict, find_witnesses, prove, prove_within};

use crate::generator;
use crate::oracle::Oracle;

/// Gives each program to `law`. The front end refuses a few, for an overlap that is certain.
fn for_programs(count: u64, law: impl Fn(u64, &str, &Module) -> Result<(), String>) {
    let seeds = crate::seeds(count);
    let mut refusals = Vec::new();
    for seed in seeds.clone() {
        let text = generator::program(seed);
        match crate::try_lower(&text) {
            Ok(module) => {
                law(seed, &text, &module).unwrap_or_else(|why| panic!("{text}\nseed {seed}: {why}"))
            }
            Err(messages) => refusals.push(messages),
        }
    }
    assert!(
        refusals.len() <= seeds.count().div_ceil(4),
        "{} refused:\n{}",
        refusals.len(),
        refusals[0]
    );
}

fn proved(facts: &Facts) -> BTreeSet<(FuncId, Value)> {
    let obligations =
        facts.functions.iter().flat_map(|(id, it)| it.obligations.iter().map(move |it| (id, it)));
    obligations
        .filter(|it| it.1.verdict == Verdict::Proved)
        .map(|(id, it)| (id, it.instruction))
        .collect()
}

#[test]
fn no_fact_is_false_on_the_evaluator() {
    for_programs(100, |seed, _, module| Oracle::new(module, &prove(module)).sample(seed, 10, 40));
}

#[test]
fn no_fact_is_false_under_any_budget() {
    for_programs(64, |seed, _, module| {
        let budget = Budget::cut((seed % 16) as u32);
        Oracle::new(module, &prove_within(module, budget)).sample(seed, 6, 30)
    });
}

#[test]
fn every_witness_replays() {
    for_programs(10, |_, _, module| {
        let mut facts = prove(module);
        find_witnesses(module, &mut facts);
        let mut obligations = facts.functions.values().flat_map(|function| &function.obligations);
        let is_false = |it: &&plimsoll_prove::Obligation| matches!(&it.verdict, Verdict::Fails(witness) if witness.replay(module) != Some(it.site));
        obligations.find(is_false).map_or(Ok(()), |it| Err(format!("{it:?} does not replay")))
    });
}

#[test]
fn the_same_module_gives_the_same_facts() {
    for_programs(10, |_, _, module| {
        (prove(module) == prove(module)).then_some(()).ok_or("the facts differ".into())
    });
}

/// The code is the same, so the two forms behave alike and back ends see no trace of `checked`.
#[test]
fn checked_changes_only_effort_and_loses_no_proof() {
    for_programs(30, |_, text, module| {
        let plain = crate::try_lower(&text.replace("checked {", "        {"))?;
        let mut unmarked = module.clone();
        unmarked.interface.sites.values_mut().for_each(|site| site.deep = false);
        if unmarked != plain {
            return Err("`checked` changes the IR".into());
        }
        let (without, with) = (prove(&plain), prove(module));
        let loops = |facts: &Facts| {
            let loops = facts.functions.values().flat_map(|function| &function.loops);
            loops.map(|fact| fact.passes.unwrap_or(u64::MAX)).collect::<Vec<_>>()
        };
        let no_looser =
            loops(&with).into_iter().zip(loops(&without)).all(|(with, without)| with <= without);
        (no_looser && proved(&without).is_subset(&proved(&with)))
            .then_some(())
            .ok_or("a proof is lost".into())
    });
}

/// Two walks may raise the ceiling of `cells` by different amounts. If the ranges of one are
/// assumed in the other, the inner loop seems never to end.
#[test]
fn following_passes_leaves_a_ceiling_alone() {
    let text = "
        struct Pair { low: Word, cells: [Word; 4], high: Word }
        const TABLE: [Word; 8] = [3, 0, 7, 1, 5, 2, 9, 4];
        private data own { a: Word, b: Word = 2, cells: [Word; 8], pair: Pair }
        shared data host { a: Word }
        fn swap(x: &mut Word, y: &mut Word) -> () { let t = *x; *x = *y; *y = t; }
        export fn e0(a: i8, b: i8, probe: u8) -> Word { let x = a as Word; let y = b as Word;
            let mut p: Word = (-1);
            let mut q: Word = (x band 7);
            let mut r: Word = (x + x).clamp(0, 7);
            let mut s: Word = 5;
            let mut cells: [Word; 8] = [1; 8];
            for i6 in x..x + 3 {
                if probe == 6 { r = 100 / ((y bxor i6) - s); }
                for i7 in i6..i6 + 3 {
                    cells[((i6 % 3) band 7)] = ((if (i6 == x) { r } else { i6 }) * 3);
                    if own.a < own.b { own.a += 1; }
                    if ((q == ((i7 + x - x) as wrapping i8 as Word)) and ((r <= r) or (x >= r))) {
                        if probe == 3 { swap(&mut cells[((i7 + y) band 7)], &mut cells[i7 band 7]); }
                    }
                }
            }
            p }
        loop main(probe: u8) -> Word { let x = probe as Word; let y = host.a band 7;
            let mut p: Word = ((y band 255) % 5);
            own.b = TABLE[(((x band 3) * (8 band 3)) band 7)];
            yield p }";
    let module = crate::lower(text);
    assert_eq!(Oracle::new(&module, &prove(&module)).sample(1, 10, 40), Ok(()));
}
