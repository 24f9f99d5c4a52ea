//! Small functions in assembly, each with a figure that can be counted by eye or a reason for none.

use plimsoll_machine::{Assumption, Entry, Figure, OutsideCost, Reason, Request, analyse};

use crate::build::{Workshop, assembled, function, report};

fn entry(body: &str, rest: &str) -> Entry {
    report(&assembled(&Workshop::default(), body, rest), &["f"]).entries.remove(0)
}

fn stack(body: &str, rest: &str) -> u64 {
    let figure = entry(body, rest).stack_bytes;
    figure.bound().unwrap_or_else(|| panic!("{body}: {figure:?}"))
}

fn obstacles(figure: &Figure) -> Vec<(Reason, u64)> {
    let Figure::Unbounded(obstacles) = figure else { panic!("has a figure: {figure:?}") };
    obstacles
        .iter()
        .map(|obstacle| (obstacle.reason, obstacle.place.as_ref().map_or(0, |place| place.offset)))
        .collect()
}

/// A function `g` that uses 108 bytes.
fn deep() -> String {
    function("g", "sub rsp, 100; add rsp, 100; ret")
}

#[test]
fn frames_count_from_before_the_call() {
    assert_eq!(stack("ret", ""), 8);
    assert_eq!(stack("push rbp; mov rbp, rsp; sub rsp, 40; leave; ret", ""), 56);
    assert_eq!(stack("push rax; call g; pop rax; ret", &deep()), 16 + 108);
    assert_eq!(stack("test edi, edi; jz 1f; push rbx; push rbp; pop rbp; pop rbx; 1: ret", ""), 24);
}

#[test]
fn a_path_that_cannot_run_still_counts_for_the_stack() {
    assert_eq!(stack("xor eax, eax; jz 1f; push rax; pop rax; 1: ret", ""), 16);
}

#[test]
fn tail_calls_replace_the_frame() {
    assert_eq!(stack("push rbx; pop rbx; jmp g", &deep()), 108);
    assert_eq!(stack("test edi, edi; jnz g; ret", &deep()), 108);
    assert_eq!(stack("lea rax, [rip + g]; jmp rax", &deep()), 108);
    assert_eq!(stack("nop", &deep()), 108, "running into the next function");
}

#[test]
fn a_cold_part_keeps_the_frame() {
    let cold = function("f.cold", "sub rsp, 64; add rsp, 64; jmp .Lback");
    assert_eq!(stack("push rbx; test edi, edi; jz f.cold; .Lback: pop rbx; ret", &cold), 80);
}

#[test]
fn the_red_zone_counts() {
    assert_eq!(stack("mov [rsp - 72], rdi; ret", ""), 80);
    assert_eq!(stack("movups [rsp - 40], xmm0; ret", ""), 48);
    assert_eq!(stack("and edi, 7; neg rdi; mov byte ptr [rsp + rdi - 1], 0; ret", ""), 16);
    assert_eq!(stack("mov byte ptr [rsp + rdi - 1], 0; ret", ""), 8 + 128);
}

#[test]
fn realignment_counts_its_worst_padding() {
    let realigns = "push rbp; mov rbp, rsp; and rsp, -64; sub rsp, 64; leave; ret";
    assert_eq!(stack(realigns, ""), 16 + 48 + 64);
    assert_eq!(
        stack("call g; ret", &function("g", realigns)),
        8 + 16 + 63 + 64,
        "called with the stack misaligned"
    );
}

#[test]
fn a_probing_loop_reserves_all_its_pages() {
    let probes = "lea r11, [rsp - 0x8000]; 1: sub rsp, 0x1000; mov qword ptr [rsp], 0; cmp rsp, r11; jne 1b; add rsp, 0x8000; ret";
    assert_eq!(stack(probes, ""), 8 + 0x8000);
}

#[test]
fn nothing_follows_a_call_that_does_not_return() {
    let traps = function("g", "push rax; ud2");
    assert_eq!(stack("push rax; call g; .byte 0x06", &traps), 32);
}

#[test]
fn what_has_no_stack_bound_says_why_and_where() {
    let calls_f = function("g", "call f; ret");
    for (body, rest, reason, offset) in [
        ("nop; call f; ret", "", Reason::Recursion, 1),
        ("call g; ret", &calls_f, Reason::Recursion, 0),
        ("push rbp; mov rbp, rsp; sub rsp, rdi; leave; ret", "", Reason::DynamicStack, 4),
        (
            "push rbp; mov rbp, rsp; movzx edi, dil; sub rsp, rdi; leave; ret",
            "",
            Reason::DynamicStack,
            8,
        ),
        ("mov rsp, rdi; ret", "", Reason::DynamicStack, 0),
        (
            "push rbp; mov rbp, rsp; 1: push rax; dec rdi; jnz 1b; leave; ret",
            "",
            Reason::DynamicStack,
            4,
        ),
        ("push rbx; ret", "", Reason::UnbalancedReturn, 1),
        ("mov [rsp], rdi; ret", "", Reason::UnresolvedJump, 4),
        ("mov byte ptr [rsp + 1], 0; ret", "", Reason::UnresolvedJump, 5),
        ("nop; jmp rdi", "", Reason::UnresolvedCall, 1),
        ("push rax; call rdi; pop rax; ret", "", Reason::UnresolvedCall, 1),
        ("jmp qword ptr [rip + slot]", ".data; slot: .quad f", Reason::UnresolvedCall, 0),
        ("nop; .byte 0x06", "", Reason::UnknownInstruction, 1),
        ("sysenter; ret", "", Reason::UnknownInstruction, 0),
        ("std; ret", "", Reason::UnknownInstruction, 0),
        ("nop; nop", "", Reason::NotCode, 1),
    ] {
        let entry = entry(body, rest);
        assert_eq!(obstacles(&entry.stack_bytes), [(reason, offset)], "{body}");
        assert_eq!(entry.instructions, entry.stack_bytes, "{body}");
    }
}

/// Jumps through a table of three cases, of which the last is deepest. Another table follows it.
fn switch(check: &str) -> (u64, bool) {
    let body = format!(
        "{check}; lea rcx, [rip + .Lcases]; movsxd rax, dword ptr [rcx + 4 * rdi]; add rax, rcx; jmp rax
         .La: ret; .Lb: push rax; pop rax; ret; .Lc: sub rsp, 64; add rsp, 64; ret
         .Ld: lea rax, [rip + .Lother]; sub rsp, 999; add rsp, 999; ret"
    );
    let tables = ".section .rodata; .Lcases: .long .La - .Lcases, .Lb - .Lcases, .Lc - .Lcases; .Lother: .long .Ld - .Lcases";
    let report = report(&assembled(&Workshop::default(), &body, tables), &["f"]);
    let assumed = report
        .assumptions
        .iter()
        .any(|assumption| matches!(assumption, Assumption::WithinTable(_)));
    (report.entries[0].stack_bytes.bound().unwrap(), assumed)
}

#[test]
fn a_table_is_read_as_far_as_its_index_goes() {
    assert_eq!(switch("cmp rdi, 1; ja .La"), (16, false));
    assert_eq!(switch("cmp rdi, 2; ja .La"), (72, false));
    assert_eq!(switch("and edi, 1"), (16, false));
    assert_eq!(switch("mov edi, 3; cmp rdi, 2; ja .La"), (8, false));
    assert_eq!(switch("nop"), (72, true));
    assert_eq!(
        switch("cmp edi, 1; ja .La"),
        (72, true),
        "a 32-bit test does not limit a 64-bit index"
    );
}

#[test]
fn outside_functions_are_open_until_their_cost_is_given() {
    let body = "push rbx; mov ebx, 5; 1: call native@PLT; dec ebx; jnz 1b; pop rbx; jmp qword ptr [rip + last@GOTPCREL]";
    let workshop = Workshop::default();
    let object = std::fs::read(assembled(&workshop, body, "")).unwrap();
    let mut request = Request::default();
    let open = analyse(&object, &request).unwrap().entries.remove(0);
    let through = vec!["last".to_string(), "native".to_string()];
    assert_eq!(open.stack_bytes, Figure::Open { own: 16, through: through.clone() });
    assert_eq!(open.instructions, Figure::Open { own: 19, through });
    let calls: Vec<_> =
        open.outside_calls.iter().map(|call| (call.stack_depth, call.most_calls)).collect();
    assert_eq!(calls, [(0, Some(1)), (16, Some(5))]);

    let cost =
        |stack, instructions| OutsideCost { stack_bytes: Some(stack), instructions, cycles: None };
    request.outside =
        [("native".into(), cost(100, Some(10))), ("last".into(), cost(110, None))].into();
    let closed = analyse(&object, &request).unwrap();
    assert!(closed.assumptions.contains(&Assumption::OutsideCost("native".into())));
    let closed = &closed.entries[0];
    assert_eq!(closed.stack_bytes, Figure::Bound(116));
    assert_eq!(closed.instructions, Figure::Open { own: 69, through: vec!["last".into()] });
    let path: Vec<_> =
        closed.deepest_path.iter().map(|frame| (frame.function.as_str(), frame.bytes)).collect();
    assert_eq!(path, [("f", 16), ("native", 100)]);
}

#[test]
fn instructions_count_through_the_return() {
    for (body, expected) in [
        ("ret", 1),
        ("mov ecx, 10; 1: dec ecx; jnz 1b; ret", 22),
        ("mov ecx, 1000000000; 1: dec ecx; jnz 1b; ret", 2_000_000_002),
        ("mov ecx, 7; rep stosb; ret", 9),
        ("and edi, 15; 1: sub edi, 1; jnc 1b; ret", 34),
        ("cmp rdi, 3; ja 2f; 1: dec rdi; jns 1b; 2: ret", 11),
        ("mov dword ptr [rsp - 8], 4; 1: dec dword ptr [rsp - 8]; jnz 1b; ret", 10),
        (
            "mov ecx, 4; test edi, edi; jz 3f; 1: nop; 2: dec ecx; jnz 1b; ret; 3: inc ecx; jmp 2b",
            20,
        ),
        ("mov al, 1; 1: mov cl, al; xor eax, eax; test cl, cl; jnz 1b; ret", 10),
    ] {
        assert_eq!(entry(body, "").instructions, Figure::Bound(expected), "{body}");
    }
}

#[test]
fn a_loop_without_a_visible_limit_spoils_only_the_time() {
    let count_down = "1: dec qword ptr [rsp]; jnz 1b; pop rax; ret";
    for body in [
        "1: jmp 1b".to_string(),
        "1: dec rdi; jnz 1b; ret".into(),
        "cmp edi, 9; ja 2f; 1: dec rdi; jns 1b; 2: ret".into(),
        "mov ecx, 7; 1: sub ecx, 2; jnz 1b; ret".into(),
        "xor eax, eax; 1: inc al; cmp eax, 256; jne 1b; ret".into(),
        "xor eax, eax; 1: add al, 2; cmp al, 254; jbe 1b; ret".into(),
        "mov ecx, 9; 1: test byte ptr [rdi], 1; jz 1b; dec ecx; jnz 1b; ret".into(),
        "mov ecx, 9; 1: call native; dec rcx; jnz 1b; ret".into(),
        "rep stosb; ret".into(),
        format!("push 5; mov byte ptr [rsp + 7], dil; {count_down}"),
        format!("push 5; movups [rsp - 8], xmm0; {count_down}"),
        format!("push 5; mov rdi, rsp; call native; {count_down}"),
        format!("push 5; mov [rdi], rsp; mov [rsi], rdx; {count_down}"),
        format!("push 5; movq xmm0, rsp; movq rax, xmm0; mov [rax], rdx; {count_down}"),
        format!("push 5; and edi, 1; mov [rsp + 8 * rdi - 8], rsi; {count_down}"),
        format!(
            "push 5; mov rax, rsp; test edi, edi; cmovz rax, rsi; mov [rax], rdx; {count_down}"
        ),
    ] {
        let entry = entry(&body, "");
        assert!(entry.stack_bytes.own().is_some(), "{body}");
        assert_eq!(obstacles(&entry.instructions)[0].0, Reason::UnboundedLoop, "{body}");
    }
}

#[test]
fn a_limit_is_found_behind_many_other_tests() {
    let tests = "inc rax; cmp rax, rdi; je 2f;".repeat(8);
    let body = format!("xor eax, eax; 1: cmp rax, 56; je 2f; {tests} jmp 1b; 2: ret");
    // It makes eight passes. The solver does not look back far enough to rule out a ninth.
    assert!((8..=9).contains(&entry(&body, "").loops[0].passes));
}

#[test]
fn a_slot_out_of_a_stores_reach_keeps_its_value() {
    let body = "push 5; and edi, 1; mov [rsp + 8 * rdi - 16], rsi; 1: dec qword ptr [rsp]; jnz 1b; pop rax; ret";
    assert_eq!(entry(body, "").instructions, Figure::Bound(15));
}

#[test]
fn a_bound_past_64_bits_is_no_number() {
    let body = "mov eax, -1; 1: mov ecx, -1; 2: dec ecx; jnz 2b; dec eax; jnz 1b; ret";
    assert_eq!(obstacles(&entry(body, "").instructions), [(Reason::Overflow, 0)]);
}

#[test]
fn tangled_cycles_keep_a_stack_bound() {
    let to_any: String =
        (0..24).map(|state| format!("cmp byte ptr [rdi], {state}; je .L{state}\n")).collect();
    let states: String =
        (0..24).map(|state| format!(".L{state}: push rax; inc rdi; pop rax; {to_any}")).collect();
    assert_eq!(stack(&format!("{to_any}{states}ret"), ""), 16);
}

#[test]
fn a_long_chain_of_calls_is_added_up() {
    let link = |index: u32| {
        function(&format!("g{index}"), &format!("push rax; call g{}; pop rax; ret", index + 1))
    };
    let chain: String = (0..3000).map(link).chain([function("g3000", "ret")]).collect();
    assert_eq!(stack("jmp g0", &chain), 3000 * 16 + 8);
}
