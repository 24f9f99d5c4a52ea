//! Thumb's `it` blocks, with figures that can be counted by eye.

use plimsoll_machine::{Figure, Reason};
use plimsoll_trace::Guest;

use crate::build::{Workshop, report};

fn figures(body: &str) -> (Figure, Figure) {
    let workshop = Workshop::default();
    let text = format!(".syntax unified; .globl f; .thumb_func; f: {body}; .size f, . - f\n");
    let flags = format!("-c {}", Guest::named("cortex-m4f").flags);
    let entry = report(&workshop.clang("f.o", &flags, &[&workshop.write("f.s", text)]), &["f"])
        .entries
        .remove(0);
    (entry.stack_bytes, entry.instructions)
}

#[test]
fn an_epilogue_in_one_block_runs_whole_or_not_at_all() {
    let body =
        "push {r4, lr}; vpush {d8}; cmp r0, #0; ittt eq; vpopeq {d8}; moveq r0, #1; popeq {r4, pc}
                sub sp, #8; add sp, #8; vpop {d8}; pop {r4, pc}";
    assert_eq!(figures(body), (Figure::Bound(24), Figure::Bound(11)));
}

#[test]
fn the_two_sides_of_a_block_exclude_each_other() {
    let body =
        "cmp r0, #0; itete ne; subne sp, #8; subeq sp, #16; addne sp, #8; addeq sp, #16; bx lr";
    assert_eq!(figures(body).0, Figure::Bound(16));
}

#[test]
fn a_comparison_in_a_block_decides_the_rest_afresh() {
    let body = "push {r4, lr}; cmp r0, #0; ittt eq; ldreq r1, [r1]; cmpeq r1, #0; popeq {r4, pc}
                pop {r4, pc}";
    assert_eq!(figures(body), (Figure::Bound(8), Figure::Bound(7)));
    let unbalanced = "cmp r0, #0; ittt eq; subeq sp, #8; cmpeq r1, #0; addeq sp, #8; bx lr";
    assert_eq!(figures(unbalanced).0.bound(), None);
}

#[test]
fn what_sleigh_would_misread_is_refused() {
    for body in ["vstmia r0, {s0-s31}", ".inst.w 0xf000e800", ".inst.w 0xe8ad0003"] {
        let (Figure::Unbounded(obstacles), _) = figures(&format!("{body}; bx lr")) else {
            panic!("{body}")
        };
        assert_eq!(obstacles[0].reason, Reason::UnknownInstruction, "{body}");
    }
}
