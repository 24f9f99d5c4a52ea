//! Control flow, calls and memory, against the evaluator.

use std::fmt::Write;

use expect_test::expect;

use crate::harness::{Case, Words};

/// Small numbers in the first two words, and distinct bytes in the rest.
pub fn inputs() -> impl Iterator<Item = Words> {
    let small = || [-1i64, 0, 1, 2, 3, 5, 7, 8, 13, 1000].map(|it| it as u64);
    let pairs = small().into_iter().flat_map(move |a| small().map(|b| (a, b)));
    pairs.map(|(a, b)| [a, b, 0x8182_8384_8586_8788, 4, !5, 6, 0x0102_0304_0506_0708, 8])
}

/// Nested loops that rotate their parameters, break out of both, skip, switch and call.
pub const TANGLE: &str = r#"
fn0 = function i64 "scale"
block0(vx: i64, vy: i64):
    vout: ptr = alloc 8, 8
    vu: u64 = cast vx
    vstatus: i32 = call native0, vu, vout
    vok: bool = eq vstatus, 0:i32
    check vok, site1
    vd: i64 = load vout
    vr: i64 = sub vd, vy
    return vr
fn1 = function () "main"
block0(vw: ptr):
    va: i64 = load vw
    vp: ptr = offset vw, 8
    vb: i64 = load vp
    vn: i64 = min va, 6:i64
    jump block1(0:i64, va, vb, 3:i64)
block1(vi: i64, vx: i64, vy: i64, vz: i64):
    loop vn, block2, block9(vx, vz), max 6
block2:
    jump block3(vi, vx)
block3(vj: i64, vs: i64):
    loop 5:i64, block4, block8, max 5
block4:
    vt: i64 = add vs, vj
    switch vt, 2 = block5, 3 = block6(vy), 5 = block9(vt, vj), 6 = block6(vz), 15 = block8, -90 = block5, 1000 = block5, block7
block5:
    vq: i64 = call fn0, vy, vt
    continue block3(vq)
block6(vk: i64):
    ve: ptr = index field0, vj, 8
    store ve, vk
    continue block3(vt)
block7:
    vodd: bool = gt vt, 1002:i64
    branch vodd, block10, block11
block10:
    continue block1(vy, vx, vz)
block11:
    continue block3(vt)
block8:
    vsum: i64 = add vs, vz
    store vp, vsum
    continue block1(vy, vz, vx)
block9(vf: i64, vg: i64):
    store vw, vf
    vl: ptr = offset vw, 16
    store vl, vg
    copy field0, const0, 16, 8
    vh: ptr = offset vw, 40
    fill vh, 9, 24, 8
    return
"#;

#[test]
fn tangled_loops() {
    Case::new(TANGLE).agree(inputs());
}

/// Reads element `a` and writes element `b`, each under its index check.
pub fn indexed(ty: &str, stride: u32, from: &str, to: &str) -> Case {
    Case::main(&format!(
        "copy field0, vw, 64, 8
         va: i64 = load vw
         vp: ptr = offset vw, 8
         vb: i64 = load vp
         vau: u64 = cast va
         vc: bool = lt vau, 2:u64
         check vc, site0
         vfrom: ptr = index {from}, va, {stride}
         vx: {ty} = load vfrom
         vbu: u64 = cast vb
         vd: bool = lt vbu, 6:u64
         check vd, site1
         vbase: ptr = offset {to}, 16
         vto: ptr = index vbase, vb, {stride}
         store vto, vx
         vwide: f64 = cast vx
         store vw, vwide
         return"
    ))
}

#[test]
fn indexed_accesses_absorb_their_checks() {
    let types = [("i8", 1), ("u8", 3), ("i16", 2), ("u16", 4), ("i32", 4), ("u32", 8), ("i64", 8)];
    for (ty, stride) in types {
        for (from, to) in [("field0", "vw"), ("vw", "field0"), ("const0", "vw")] {
            let case = indexed(ty, stride, from, to);
            case.agree(inputs());
            assert!(!case.listing().contains("Check"), "{}", case.listing());
        }
    }
}

#[test]
fn a_constant_index_past_the_instance_faults_and_still_verifies() {
    let body = "check 0:bool, site0\nve: ptr = index field0, 900:i64, 8\nstore ve, 1:i64\nreturn";
    Case::main(body).agree(inputs().take(1));
}

#[test]
fn a_loop_carries_its_values_without_moves() {
    let case = Case::main(
        "jump block1(0:i64, 0:i64)
         block1(vi: i64, vsum: i64):
         loop 8:i64, block2, block5, max 8
         block2:
         ve: ptr = index vw, vi, 8
         vx: i64 = load ve
         vc: bool = gt vx, 0:i64
         branch vc, block3, block4(vsum)
         block3:
         vsquare: i64 = mul vx, vx
         vmore: i64 = add vsum, vsquare
         jump block4(vmore)
         block4(vnext: i64):
         continue block1(vnext)
         block5:
         store vw, vsum
         return",
    );
    case.agree(inputs());
    expect![[r#"
        function 0: 1 parameters, 5 slots, 1 counters
             0  Constant s2 0
            12  Constant s3 0
            24  Constant s4 8
            36  LoopEnter(I64) s2 s4 s5 Cap=8 +52
            56  LoadIndexed(U64) s4 s1 s2 Stride=8 Offset=0
            72  BranchImmediate(Le, I64, true) s4 0 +10
            88  MultiplyAdd(I64) s3 s4 s4 s3
            98  LoopNext s2 s5 -52
           108  StorePointer(U64) s3 s1 Offset=0
           118  Return s0
        function 1: 0 parameters, 1 slots, 0 counters
             0  Constant s1 4294967296
            12  Fill s1 0 Bytes=64
            28  Return s0
    "#]]
    .assert_eq(&case.listing());
}

#[test]
fn twenty_thousand_values_stay_live_across_as_many_branches() {
    const COUNT: usize = 20_000;
    let mut body =
        "va: i64 = load vw\njump block1(0:i64, va)\nblock1(vi: i64, vs0: i64):\n".to_owned();
    body += "loop 2:i64, block2, block3, max 2\nblock2:\n";
    for n in 0..COUNT {
        let next = n + 1;
        writeln!(body, "vk{n}: i64 = mul vs{n}, {n}:i64\nvc{n}: bool = lt vk{n}, va").unwrap();
        writeln!(
            body,
            "branch vc{n}, blockj{n}(vs{n}), blockj{n}(vk{n})\nblockj{n}(vs{next}: i64):"
        )
        .unwrap();
    }
    writeln!(body, "vt0: i64 = add vs{COUNT}, vi").unwrap();
    (0..COUNT).for_each(|n| writeln!(body, "vt{}: i64 = xor vt{n}, vk{n}", n + 1).unwrap());
    writeln!(body, "continue block1(vt{COUNT})\nblock3:\nstore vw, vs0\nreturn").unwrap();
    Case::main(&body).agree([[77; 8]]);
}
