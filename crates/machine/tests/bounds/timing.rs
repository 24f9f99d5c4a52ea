//! The models that have no RTL here, against sums worked from their makers' tables: Arm's DDI 0439D
//! and DDI 0484C, and section 3.8.7 of the RP2350 data sheet.

use plimsoll_machine::{Core, Request, analyse};
use plimsoll_trace::Guest;

use crate::build::Workshop;

fn cycles(target: &str, body: &str) -> u64 {
    cycles_for(target, body, Request::default())
}

fn cycles_for(target: &str, body: &str, request: Request) -> u64 {
    let workshop = Workshop::default();
    let mode = if target == "hazard3" { "" } else { ".syntax unified; .thumb_func;" };
    let text =
        format!(".p2align 2; .globl f; .type f, %function; {mode} f: {body}; .size f, . - f\n");
    let flags = format!("-c {}", Guest::named(target).flags);
    let object = workshop.clang("f.o", &flags, &[&workshop.write("f.s", text)]);
    let request = Request { core: Core::of_target(target), ..request };
    let entry = analyse(&std::fs::read(object).unwrap(), &request).unwrap().entries.remove(0);
    entry.cycles.bound().unwrap_or_else(|| panic!("{body}: {entry:#?}"))
}

/// Each row has an instruction, and the most cycles that the manual allows it with every stall.
fn holds(target: &str, leave: &str, rows: &[(&str, u64)]) {
    let leaving = cycles(target, leave);
    for &(body, most) in rows {
        assert_eq!(cycles(target, &format!("{body}; {leave}")) - leaving, most, "{body}");
    }
}

#[test]
fn cortex_m0plus() {
    let rows = [
        ("adds r0, r1", 1),
        ("rev r0, r1", 1),
        ("muls r0, r1", 32),
        ("ldrsh r0, [r1, r2]", 2),
        ("ldm r0, {r0-r3}", 5),
        ("stm r0!, {r1, r2}", 3),
        ("b 1f; 1:", 2),
    ];
    holds("cortex-m0plus", "bx lr", &rows);
    assert_eq!(cycles("cortex-m0plus", "push {r4-r7, lr}; pop {r4-r7, pc}"), (1 + 5) + (3 + 5));
}

#[test]
fn cortex_m4() {
    let rows = [
        ("adds r0, r1", 1),
        ("umlal r0, r1, r2, r3", 1),
        ("sdiv r0, r1, r2", 12),
        ("usad8 r0, r1, r2", 1),
        ("mrs r0, apsr", 2),
        ("msr apsr_nzcvq, r0", 2 + 1),
        ("ldr r0, [r1]", 2 + 1),
        ("ldrd r0, r1, [r2]", 3 + 1),
        ("ldm r0, {r0-r3}", 5 + 1),
        ("b 1f; 1:", 1 + 3),
        ("vadd.f32 s0, s1, s2", 1 + 1),
        ("vfma.f32 s0, s1, s2", 3 + 1),
        ("vsqrt.f32 s0, s1", 14 + 1),
        ("vldr s0, [r0]", 2 + 1),
        ("vstr d0, [r0]", 3 + 1),
        ("vldmia r0, {d0-d3}", 9 + 1),
        ("vstmia r0, {s0-s4}", 6 + 1),
        ("vpush {d8-d15}; vpop {d8-d15}", 2 * (17 + 1)),
    ];
    holds("cortex-m4f", "bx lr", &rows);
    assert_eq!(cycles("cortex-m4", "push {r4, lr}; pop {r4, pc}"), (3 + 1) + (3 + 3 + 1));
}

#[test]
fn hazard3() {
    let rows = [
        ("mulh a0, a1, a2", 1),
        ("rem a0, a1, a2", 19),
        ("divu a0, a1, a2", 18),
        ("lw a0, (a1)", 2),
    ];
    holds("hazard3", "ret", &rows);
}

#[test]
fn leaving_a_predicted_loop_on_hazard3_fetches_afresh() {
    // Three short instructions put the long one after the loop astride two words.
    let body = "li a0, 2; 1: addi a0, a0, -1; bnez a0, 1b; mul a0, a1, a2; ret";
    let (taken, left, ret) = (2, 2 + 1, 2 + 1);
    assert!(cycles("hazard3", body) >= 1 + (1 + taken) + (1 + left) + 1 + ret);
}

#[test]
fn only_loads_proved_to_be_from_the_instance_do_not_wait() {
    let spared_loads = |body: &str| {
        let [with, without] = [64, 0].map(|bytes| {
            let instances = [("f".into(), bytes)].into();
            cycles_for("hazard3", body, Request { wait_states: 1, instances, ..Request::default() })
        });
        without - with
    };
    let walk =
        |end| format!("addi a2, a0, {end}; 1: lw a1, (a0); addi a0, a0, 4; bne a0, a2, 1b; ret");
    let call =
        |offset| format!("addi a1, a0, {offset}; j g; .type g, %function; g: lw a0, -4(a1); ret");
    let spared = [
        ("lw a1, 60(a0); ret".into(), 1),
        ("lw a1, 62(a0); ret".into(), 0),
        ("lw a1, -4(a0); ret".into(), 0),
        ("lw a1, (a1); ret".into(), 0),
        ("lw a0, (a0); lw a0, (a0); ret".into(), 1),
        ("andi a1, a1, 60; add a0, a0, a1; lw a1, (a0); ret".into(), 1),
        ("andi a1, a1, 124; add a0, a0, a1; lw a1, (a0); ret".into(), 0),
        (walk(64), 16),
        (walk(68), 0),
        (call(64), 1),
        (call(0), 0),
    ];
    for (body, loads) in spared {
        assert_eq!(spared_loads(&body), loads, "{body}");
    }
}

#[test]
fn a_loop_whose_way_back_is_never_taken_makes_one_pass() {
    let [once, straight] =
        ["1b", "2f"].map(|to| cycles("hazard3", &format!("1: li a0, 1; beqz a0, {to}; 2: ret")));
    assert_eq!(once, straight + 1, "the branch may be predicted taken");
}
