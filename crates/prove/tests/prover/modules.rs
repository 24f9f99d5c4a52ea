//! Calls into another module, which are seen through their summaries alone.

use plimsoll_prove::{Loss, Verdict, prove};

use crate::oracle::Oracle;

/// The losses of the checks that stay open. No fact may be false.
fn open(text: &str, part: &str) -> Vec<Loss> {
    let module = crate::try_lower_with(text, part).unwrap_or_else(|messages| panic!("{messages}"));
    let facts = prove(&module);
    assert_eq!(Oracle::new(&module, &facts).sample(1, 4, 100), Ok(()));
    let verdicts = facts.functions.values().flat_map(|it| &it.obligations).map(|it| &it.verdict);
    let loss = |verdict: &Verdict| match verdict {
        Verdict::Inconclusive(doubt) => Some(doubt.loss),
        _ => None,
    };
    verdicts.filter_map(loss).collect()
}

const PART: &str = "
    pub fn is_inside(xs: &[u8], i: Word) -> bool { i >= 0 and i < xs.len() }
    pub fn find(xs: &[u8], key: u8) -> Option<Word> {
        for i in 0..xs.len() { if xs[i] == key { return Option::Some(i); } }
        Option::None
    }
    pub fn take(at: &mut Word, end: Word) -> bool { if *at < end { *at += 1; true } else { false } }
    pub fn halve(x: Word) -> Word { x / 2 }
    pub fn scale(x: u8, by: u8) -> Word { x as Word * by as Word }
    pub struct Frame { busy: bool, need: u8, got: u8, bytes: [u8; 8] }
    pub fn feed(f: &mut Frame, b: u8) {
        if not f.busy { if b >= 1 and b <= 8 { f.need = b; f.got = 0; f.busy = true; } return; }
        f.bytes[f.got] = b;
        f.got += 1;
        if f.got == f.need { f.busy = false; }
    }";

fn with_part(body: &str) -> Vec<Loss> {
    let head = "import part; private data d { frame: part::Frame }";
    open(&format!("{head} fn main(xs: &[u8; ..=9], i: Word, k: u8) -> u8 {{ {body} }}"), PART)
}

#[test]
fn each_outcome_keeps_its_own_facts() {
    let bodies = [
        "if part::is_inside(xs, i) { xs[i @] } else { 0 }",
        "match part::find(xs, k) { Option::Some(at) => xs[at @], Option::None => 0 }",
        "let mut at = i.max(0); if part::take(&mut at, xs.len()) { xs[at - 1 @] } else { 0 }",
        "if xs.len() > 0 { xs[part::halve(xs.len()) @] } else { 0 }",
        "part::feed(&mut d.frame, k); if d.frame.busy { d.frame.bytes[d.frame.got @] } else { 0 }",
    ];
    for body in bodies {
        assert_eq!(with_part(&body.replace('@', "")), [], "{body}");
        assert_eq!(with_part(&body.replace('@', "+ 1")).len(), 1, "{body}");
    }
}

#[test]
fn a_caller_does_not_see_how_a_result_is_computed() {
    let body = "let big = scale(k, k); if k < 16 { big as u8 } else { 0 }";
    assert_eq!(open(&format!("{PART} fn main(k: u8) -> u8 {{ {body} }}"), ""), []);
    assert_eq!(with_part(&body.replace("scale", "part::scale")), [Loss::Call]);
}

#[test]
fn no_fact_is_false_where_each_function_is_a_module_of_its_own() {
    let mut summarised = 0;
    for seed in crate::seeds(60) {
        let text = crate::generator::program(seed);
        let Ok(mut module) = crate::try_lower(&text) else { continue };
        crate::scatter(&mut module);
        summarised += usize::from(text.contains("f0("));
        let outcome = Oracle::new(&module, &prove(&module)).sample(seed, 6, 30);
        outcome.unwrap_or_else(|why| panic!("{text}\nseed {seed}: {why}"));
    }
    assert!(summarised >= 20, "only {summarised} programs have a callee");
}
