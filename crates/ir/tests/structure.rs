//! The verifier, the evaluator's tests of claims, dominators and the layout.

use plimsoll_ir::eval::{EvalError, NoNatives};
use plimsoll_ir::text::parse;
use plimsoll_ir::{
    Block, Builder, Cfg, Evaluator, FuncId, Function, FunctionKind, Op, Scalar, place,
};

/// A function of one `i64`, `vx`, with `;` between the lines of its body.
fn function(body: &str) -> String {
    format!(
        "site0 = (kind: Index)\nfn0 = function () \"f\"\nblock0(vx: i64):\n{}",
        body.replace(';', "\n")
    )
}

#[test]
fn the_verifier_names_the_broken_rule() {
    for (body, rule) in [
        ("va: i64 = add vb, vx; vb: i64 = neg vx; return", "does not dominate"),
        (
            "branch 1:bool, block1, block2; block1:; va: i64 = neg vx; jump block2; block2:; vb: i64 = neg va; return",
            "does not dominate",
        ),
        ("va: i64 = add vx, 1:i32; return", "types do not fit"),
        ("va: i64 = div.checked vx, vx, site0; return", "types do not fit"),
        ("check 1:bool, site1; return", "no such site"),
        ("va: u8 = neg 256:u8; return", "types do not fit"),
        ("jump block1; block1:; jump block1", "only `continue`"),
        ("jump block1; block1:; continue block1", "header of an enclosing loop"),
        (
            "jump block1(vx); block1(vi: i64):; loop vi, block2, block2; block2:; return",
            "end changes",
        ),
        ("jump block1; block1:; forever block2; block2:; continue block1", "must terminate"),
        ("jump block1(vx); block1:; return", "arguments do not fit"),
        ("switch vx, 1 = block1, 1 = block1, block1; block1:; return", "distinct"),
        ("return; block1:; return", "unreachable"),
        ("return vx", "another type"),
        ("yield; return", "may not yield"),
        ("call fn0 vx; return", "cycle"),
        ("frobnicate vx", "line 4"),
    ] {
        let error = parse(&function(body)).unwrap_err().to_string();
        assert!(error.contains(rule), "{body}: {error}");
    }
}

#[test]
fn the_evaluator_tests_each_claim() {
    for (body, holds, breaks) in [
        ("va: i64 = add.fits vx, 1:i64; return", 5, i64::MAX),
        ("va: i64 = rem 7:i64, vx; return", 1, 0),
        ("va: u8 = cast.fits vx; return", 255, 256),
        ("va: ptr = alloc 8, 4; vb: ptr = index va, vx, 4; store vb, 0:u32; return", 1, 2),
        (
            "jump block1(0:i64); block1(vi: i64):; loop vx, block2, block2, max 3; block2:; return",
            3,
            4,
        ),
        (
            "va: ptr = alloc 8, 1; vb: ptr = offset va, 4; disjoint va, vx, vb, 4:i64, site0; return",
            4,
            5,
        ),
    ] {
        let module = parse(&function(body)).unwrap();
        let call = |x: i64| {
            Evaluator::new(&module).call(FuncId::from_u32(0), &[x as u64], &mut [], &mut NoNatives)
        };
        assert!(call(holds).is_ok(), "{body}");
        assert!(
            matches!(call(breaks), Err(EvalError::BrokenClaim { .. } | EvalError::Overlap(_))),
            "{body}"
        );
    }
}

fn reaches_avoiding(function: &Function, target: Block, avoided: Block) -> bool {
    let mut reached = vec![Function::ENTRY];
    for (block, data) in &function.blocks {
        if block != avoided && reached.contains(&block) {
            reached.extend(data.terminator.edges().map(|edge| edge.block));
        }
    }
    target != avoided && reached.contains(&target)
}

#[test]
fn dominators_agree_with_their_definition() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..50 {
        let mut builder = Builder::new("f", FunctionKind::Plain, &[Scalar::Bool], None);
        let blocks: Vec<Block> = (0..40).map(|_| builder.block()).collect();
        builder.jump(blocks[0], &[]);
        for (at, &block) in blocks[..39].iter().enumerate() {
            let reach = if random.u8(..8) == 0 { 8 } else { 1 };
            let mut later = || blocks[random.usize(at + 1..=at + reach).min(39)];
            builder.switch_to(block);
            builder.branch(builder.parameter(0), later(), later());
        }
        let function = builder.finish();
        let cfg = Cfg::new(&function);
        for (a, b) in
            function.blocks.keys().flat_map(|a| function.blocks.keys().map(move |b| (a, b)))
        {
            assert_eq!(
                cfg.dominates(a, b),
                !reaches_avoiding(&function, b, a),
                "{a} {b}\n{function}"
            );
        }
    }
}

/// The offsets of the allocations in the entry and then in its callee, and the arena's size.
fn arena(body: &str) -> (Vec<u32>, u32) {
    let text = format!(
        "type0 = (bytes: 8, align: 8, kind: Scalar(I64))
        entry0 = (name: \"f\", kind: Function, signature: (parameters: [(name: \"x\", ty: 0, passing: Value)]), function: 0)
        {}
        fn1 = function () \"g\"
        block0:
        va: ptr = alloc 8, 8
        return",
        function(body)
    );
    let program = place(parse(&text).unwrap()).unwrap();
    let allocations = program.module.functions.iter().flat_map(|(id, function)| {
        let allocs =
            function.instructions().filter(|&it| matches!(function.op(it), Op::Alloc { .. }));
        allocs.map(move |alloc| (id, alloc))
    });
    (
        allocations.map(|(id, alloc)| program.layout.allocation(id, alloc)).collect(),
        program.layout.arena_bytes,
    )
}

#[test]
fn disjoint_lifetimes_share_bytes_and_others_do_not() {
    assert_eq!(
        arena("va: ptr = alloc 16, 8; keep va; vb: ptr = alloc 8, 8; keep vb; return"),
        (vec![0, 0], 16)
    );
    let derived =
        "va: ptr = alloc 16, 8; vp: ptr = offset va, 8; vb: ptr = alloc 8, 8; keep vp; return";
    assert_eq!(arena(derived), (vec![0, 16], 24));
    assert_eq!(arena("va: ptr = alloc 16, 8; call fn1; keep va; return"), (vec![0, 16], 24));
    assert_eq!(arena("va: ptr = alloc 16, 8; keep va; call fn1; return"), (vec![0, 0], 16));
}

#[test]
fn memory_used_in_a_loop_lasts_through_it() {
    let body = "va: ptr = alloc 8, 8; jump block1(0:i64); block1(vi: i64):; loop vx, block2, block3;
        block2:; keep va; vb: ptr = alloc 8, 8; keep vb; continue block1; block3:; vc: ptr = alloc 8, 8; return";
    assert_eq!(arena(body), (vec![0, 8, 0], 16));
}

#[test]
fn a_long_switch_takes_the_evaluator_many_steps() {
    let cases: String = (0..800).map(|key| format!("{key} = block1, ")).collect();
    let module = parse(&function(&format!("switch vx, {cases}block1; block1:; return"))).unwrap();
    let mut evaluator = Evaluator::new(&module);
    evaluator.steps_left = 99;
    let outcome = evaluator.call(FuncId::from_u32(0), &[799], &mut [], &mut NoNatives);
    assert_eq!(outcome, Err(EvalError::OutOfSteps));
}

#[test]
fn a_type_that_is_missing_or_holds_itself_is_refused() {
    let signature = r#"(parameters: [(name: "x", ty: 0, passing: Value)], result: None)"#;
    let native = format!(r#"native0 = (name: "n", symbol: "n", signature: {signature})"#);
    for types in ["", r#"type0 = (bytes: 8, align: 8, kind: Newtype(name: "T", inner: 0))"#] {
        let text = format!("{types}\n{native}\n{}", function("va: i32 = call native0 vx; return"));
        let error = parse(&text).unwrap_err().to_string();
        assert!(error.contains("a type or a first value"), "{error}");
    }
}
