//! Large functions, and the guard on state.

use plimsoll_ir::*;
use plimsoll_prove::{
    Budget, FunctionFacts, Loss, MAX_STATE_CELLS, Tier, Unbounded, Verdict, prove, prove_within,
};

use crate::lower;

fn only_large(module: &Module) -> FunctionFacts {
    prove(module).functions.values().max_by_key(|facts| facts.state_cells).unwrap().clone()
}

fn open(facts: &FunctionFacts) -> usize {
    facts.obligations.iter().filter(|it| it.verdict != Verdict::Proved).count()
}

/// A dense solver would hold a million ranges here.
#[test]
fn a_thousand_values_live_across_a_thousand_instructions() {
    let lets: String = (0..1000).map(|n| format!("let v{n} = x as i32 + {n};\n")).collect();
    let sums: String = (0..1000).map(|n| format!("total += v{n};\n")).collect();
    let facts = only_large(&lower(&format!(
        "fn main(x: u8) -> i32 {{ {lets} let mut total: i32 = 0; {sums} total }}"
    )));
    assert!(facts.obligations.len() >= 2000 && facts.state_cells < 10_000);
    assert_eq!((open(&facts), facts.skipped), (0, false));
}

#[test]
fn long_chains_of_branches_and_of_loops() {
    let statements = (0..1500).map(|n| match n % 3 {
        0 => format!("if xs[{}] > {} {{ total += 1; }}\n", n % 64, n % 200),
        1 => "for x in xs { total += x as i32; }\n".into(),
        _ => format!("at = (at + xs[at] as Word + {n}) band 63;\n"),
    });
    let body: String = statements.collect();
    let text = format!(
        "fn main(xs: &[u8; 64]) -> i32 {{ let mut total: i32 = 0; let mut at = 0; {body} total }}"
    );
    let facts = only_large(&lower(&text));
    assert_eq!((facts.loops.len(), open(&facts)), (500, 0));
}

/// Each branch tells which side every join before it took.
#[test]
fn a_chain_of_choices_is_not_followed_to_its_end() {
    let body = "if x > 3 { x += 1; }\n".repeat(3000);
    let module = lower(&format!("fn main(a: i32) -> i64 {{ let mut x = a as i64; {body} x }}"));
    let facts = only_large(&module);
    assert_eq!((facts.obligations.len(), open(&facts)), (3000, 0));
}

/// Entering every call would take 2^40 instances.
#[test]
fn a_call_tree_that_doubles_is_judged_by_ranges() {
    let callers: String = (1..=40)
        .map(|n| {
            format!(
                "fn f{n}(xs: &[u8], i: Word) -> u8 {{ f{0}(xs, i) bxor f{0}(xs, 7 - i) }}\n",
                n - 1
            )
        })
        .collect();
    for (mask, unproved) in [(7, 0), (15, 1)] {
        let leaf = "fn f0(xs: &[u8], i: Word) -> u8 { let mut all = xs[i]; for x in xs { all = all bor x; } all }";
        let module = lower(&format!(
            "{leaf}\n{callers} fn main(xs: &[u8; 8], i: Word) -> u8 {{ f40(xs, i band {mask}) }}"
        ));
        let facts = prove(&module);
        assert_eq!(facts.functions.values().map(open).sum::<usize>(), unproved);
        let loops: Vec<_> =
            facts.functions.values().flat_map(|it| &it.loops).map(|it| it.passes).collect();
        assert_eq!(loops, [Ok(8)]);
    }
}

#[test]
fn the_deep_tier_has_cells_of_its_own_and_takes_no_fact_away() {
    let padding = "if x > at { at += 1; }\n".repeat(600);
    let module = lower(&format!(
        "fn main(xs: &[u8; 1000], x: Word) -> u8 {{
            let mut at = 0; {padding} xs[at] bxor checked {{ xs[at + x] }} }}"
    ));
    for (halvings, loss) in [(0, Loss::Wrapping), (9, Loss::Budget)] {
        let facts = prove_within(&module, Budget::cut(halvings));
        let facts = facts.functions.values().max_by_key(|it| it.state_cells).unwrap();
        let [.., before, deep] = &facts.obligations[..] else { panic!("there are two checks") };
        assert_eq!((&before.verdict, before.counts.deep_cells), (&Verdict::Proved, 0));
        assert!(matches!(&deep.verdict, Verdict::Inconclusive(it) if it.loss == loss), "{deep:?}");
        assert!(deep.tier == Tier::Deep && deep.counts.deep_cells > MAX_STATE_CELLS >> 9);
        assert!(!facts.skipped && !facts.ranges.is_empty());
    }
}

#[test]
fn a_later_tier_leaves_alone_what_does_not_bear_on_an_obligation() {
    let program = |noise: usize| {
        let noise = "sum = sum.wrapping_add(checksum(xs));\n".repeat(noise);
        let module = lower(&format!(
            "fn checksum(xs: &[u8]) -> u8 {{ let mut s: u8 = 0; for x in xs {{ s = s.wrapping_add(x); }} s }}
            fn main(xs: &[u8; ..=64], i: Word) -> u8 {{
                let mut sum: u8 = 0; {noise} sum bxor checked {{ xs[i] }} }}"
        ));
        let facts = prove(&module);
        let obligations = facts.functions.values().flat_map(|it| &it.obligations);
        obligations.map(|it| it.counts.deep_cells).max().unwrap()
    };
    assert_eq!(program(1), program(50));
}

/// Adds blocks that each take 1,000 values and pass them on, until the function needs `cells`.
fn pad_to(module: &mut Module, cells: u64) {
    let (id, needed) = prove(module)
        .functions
        .iter()
        .map(|(id, it)| (id, it.state_cells))
        .max_by_key(|it| it.1)
        .unwrap();
    let function = &mut module.functions[id];
    let zero = function.add(Scalar::I64, Op::Const(0));
    let BlockData { body, terminator, .. } = function.blocks[Function::ENTRY].clone();
    let mut next = BlockData { parameters: Vec::new(), body, terminator, ..BlockData::default() };
    let mut left = cells - needed;
    if left % 2 == 1 {
        next.body.push(function.add(Scalar::I64, Op::Unary { op: UnaryOp::Not, a: zero }));
    }
    while left >= 2 {
        let width = (left / 2).min(1000);
        next.parameters = (0..width).map(|_| function.add(Scalar::I64, Op::Parameter)).collect();
        let edge =
            Edge { block: function.blocks.push(next), arguments: vec![zero; width as usize] };
        next = BlockData { terminator: Terminator::Jump(edge), ..BlockData::default() };
        left -= 2 * width;
    }
    next.parameters = function.parameters().to_vec();
    function.blocks[Function::ENTRY] = next;
}

#[test]
fn the_guard_declines_one_cell_past_the_limit() {
    let text = "
        private data d { at: u8, cells: [u8; 4] }
        fn swap(x: &mut u8, y: &mut u8) -> () { let t = *x; *x = *y; *y = t; }
        export fn peek() -> u8 { d.cells[d.at] }
        fn main(n: u8) -> () {
            let mut a: [u8; 8] = [0; 8];
            for i in 0..n band 3 { swap(&mut a[i], &mut a[i + 4]); }
            for i in 0..8 { d.at = a[i] band 3; }
        }";
    let [within, past] = [MAX_STATE_CELLS, MAX_STATE_CELLS + 1].map(|cells| {
        let mut module = lower(text);
        pad_to(&mut module, cells);
        prove(&module)
    });
    assert!(within.functions.values().all(|it| !it.skipped && open(it) == 0));

    let skipped: Vec<_> = past.functions.values().filter(|it| it.skipped).collect();
    let [skipped] = skipped[..] else { panic!("{} functions are skipped", skipped.len()) };
    assert_eq!(skipped.state_cells, MAX_STATE_CELLS + 1);
    assert!(skipped.ranges.is_empty() && skipped.never_wraps.is_empty());
    let is_declined = |verdict: &Verdict| matches!(verdict, Verdict::Inconclusive(it) if it.loss == Loss::StateSpace);
    assert!(
        skipped.obligations.len() >= 4
            && skipped.obligations.iter().all(|it| is_declined(&it.verdict))
    );
    let mut passes: Vec<_> = skipped.loops.iter().map(|it| (it.location.line, it.passes)).collect();
    passes.sort_by_key(|it| it.0);
    assert_eq!(passes, [(7, Err(Unbounded::StateSpace)), (8, Ok(8))]);
    // What it writes to private data is no longer known, so `peek` loses its proof.
    assert_eq!(past.functions.values().filter(|it| !it.skipped).map(open).sum::<usize>(), 1);
}
