//! Each obstacle with its remedy, each fact and each way to get one wrong, and comparisons.

use crate::board::oven;
use crate::toolchain::{Built, M4_PICOLIBC, RISCV_PICOLIBC};
use crate::{Audit, Report};

const OBSTACLES: &str = r#"
#define APART __attribute__((noipa))
APART int small(int x) { volatile char frame[16]; frame[0] = x; return frame[0]; }
APART int large(int x) { volatile char frame[LARGE]; frame[0] = x; return frame[0]; }
int (*hook)(int) = small;
APART int hooked(int x) { return hook(x) + 1; }
APART int descend(int x) { volatile int kept = x; return x ? descend(x - 1) ^ kept : small(x) + 1; }
APART int sized(int x) { volatile char frame[x]; frame[0] = x; return frame[0]; }
APART int foreign(int x) { __asm__(".inst.w 0xffffffff"); return x; }
APART int poll(volatile int *ready) { while (!*ready) {} return 1; }
APART int counted(volatile int *sum) { for (int index = 0; index < 100; index++) *sum += index; return 1; }
APART int calls_sized(int x) { return sized(x) + 1; }
int main(void) { return large(1); }
"#;

fn obstacles(large: u32) -> Built {
    M4_PICOLIBC.build_text(
        &format!("-O2 -g -Wl,--no-gc-sections -DLARGE={large}"),
        "obstacles.c",
        OBSTACLES,
    )
}

#[test]
fn an_obstacle_spoils_only_what_reaches_it_and_its_remedy_works() {
    let built = obstacles(400);
    let entries = ["large", "hooked", "descend", "calls_sized", "foreign", "poll"];
    let report = Report::of(&built.elf, &entries, "");
    assert_eq!((report.entry("large"), report.entry("poll")), (400, 0));
    for (name, line) in
        [("hooked", 6), ("descend", 7), ("calls_sized", 8), ("foreign", 9), ("poll", 10)]
    {
        let entry = report.named("entries", name);
        let obstacle = &entry["obstacles"][0];
        assert!(
            entry["instructions"].is_null() && entry["stack_bytes"].is_null() == (name != "poll")
        );
        assert!(
            obstacle["line"].as_str().unwrap().ends_with(&format!("obstacles.c:{line}")),
            "{obstacle}"
        );
        let facts =
            obstacle["remedy"].as_str().unwrap().split_once('\n').unwrap().1.replace("= N", "= 64");
        let mended = Report::of(&built.elf, &[name], &facts);
        assert!(
            mended.entry(name) >= 16
                || mended.named("entries", name)["instructions"].as_u64() > Some(64)
        );
        assert!(mended.list("assumptions").iter().any(|it| it.as_str().unwrap().contains("state")));
    }
    Audit::of(&built.elf, "--entry hooked --entry large", "")
        .exits(1, &["\"hooked\" = [\"small\"]", "400 bytes in large at "]);
}

#[test]
fn a_recursion_is_charged_for_each_level() {
    let built = obstacles(400);
    let [one, nine] = [1, 9]
        .map(|depth| Report::of(&built.elf, &["descend"], &format!("recursion.descend = {depth}")));
    let frame = one.entry("descend") - 16;
    assert_eq!(nine.entry("descend"), 9 * frame + 16);
    assert_eq!(nine.named("entries", "descend")["deepest_path"][0]["times"], 8);
}

#[test]
fn a_fact_that_is_wrong_or_idle_is_an_error() {
    let (built, board) = (obstacles(400), oven(""));
    for (entry, facts, saying) in [
        ("hooked", "calls.hookd = []", "`hookd`, which is nothing"),
        ("hooked", "calls.hooked = ['smal']", "`smal`, which is nothing"),
        ("hooked", "calls.hooked = ['large']", "starts as `small`"),
        ("hooked", "calls.'hooked+0x1' = ['small']", "reach no call"),
        ("main", "calls.main = ['small']", "reach no call"),
        ("main", "recursion.large = 3", "reach no recursion"),
        ("descend", "recursion.descend = 0", "nonzero"),
        ("main", "loops.large = 3", "reach no loop"),
        ("counted", "loops.counted = 99", "makes 100 passes"),
        ("main", "functions.large.stack_bytes = 399", "takes 400 bytes"),
        ("main", "functions.absent.stack_bytes = 1", "`absent`"),
        ("main", "call.main = []", "unknown field `call`"),
    ] {
        Audit::of(&built.elf, &format!("--entry {entry}"), facts).exits(2, &[saying]);
    }
    // Behind an unresolved call there may be a use for it, so that call is what is reported.
    Audit::of(&built.elf, "--entry hooked", "recursion.descend = 3").exits(1, &["at hooked+"]);
    Audit::of(&board.elf, "", "interrupts.work.priority = 1").exits(2, &["no vector leads to it"]);
    Audit::of(&board.elf, "", "stacks.process_bytes = 100")
        .exits(2, &["never moves to the process stack"]);
    Audit::of(&built.elf, "", "interrupts.arm_systick_isr.priority = 1")
        .exits(2, &["vectors share"]);
}

#[test]
fn a_comparison_shows_what_grew() {
    let (before, after) = (obstacles(400), obstacles(480));
    let earlier = before.folder.path().join("earlier.json");
    std::fs::write(&earlier, Audit::of(&before.elf, "--json", "").exits(0, &[]).stdout).unwrap();
    let options = format!("--compare {}", earlier.display());
    Audit::of(&before.elf, &format!("{options} --deny-growth"), "")
        .exits(0, &["no figure has changed"]);
    let grown = [
        "the entry `main`: stack bytes from 400 to 480 (+80)",
        "large grew from 400 to 480",
        "the stack `main`",
    ];
    Audit::of(&after.elf, &options, "").exits(0, &grown);
    Audit::of(&after.elf, &format!("{options} --deny-growth"), "").exits(1, &grown);
    std::fs::write(&earlier, "{}").unwrap();
    Audit::of(&after.elf, &options, "").exits(2, &["not a report"]);
}

const TRAPS: &str = r#"
#define HANDLER(name, bytes) \
    __attribute__((interrupt, aligned(4))) void name(void) { volatile char frame[bytes]; frame[0] = 1; BODY; frame[1] = frame[0]; }
HANDLER(on_timer, 200)
HANDLER(on_fault, 40)
__asm__(".text; .balign 64; table: .option push; .option norvc; j on_fault; .word 0, 0; j on_timer; j on_timer; .option pop");
extern char table[];
void *volatile chosen;
int main(void) { __asm__ volatile(".insn i 0x73, 1, zero, %0, 0x305" : : "r"(VECTOR)); for (;;) {} }
"#;

#[test]
fn risc_v_traps_are_found_through_mtvec() {
    let build = |flags| {
        RISCV_PICOLIBC.build_text(
            &format!("-O2 --crt0=minimal -Wl,--undefined=on_fault,--undefined=on_timer {flags}"),
            "traps.c",
            TRAPS,
        )
    };
    let vectored = Report::of(&build("-DVECTOR=table+1 -DBODY=").elf, &[], "");
    let [reset, timer, fault] = ["_start", "on_timer", "on_fault"].map(|name| vectored.entry(name));
    assert!(timer >= 200 && vectored.0["target"] == "rv32imac");
    assert_eq!(vectored.stack("main"), reset + 2 * timer + fault);

    let unknown = build("-DVECTOR=chosen -DBODY=");
    Audit::of(&unknown.elf, "", "").exits(1, &["handlers to ones that are not known at main+"]);
    assert_eq!(
        Report::of(&unknown.elf, &[], "[interrupts.on_fault]").stack("main"),
        reset + timer + fault
    );

    let text = TRAPS.replace("HANDLER(on_fault, 40)", "").replace("j on_fault;", "");
    let text = text.replace("BODY", r#"__asm__ volatile(".insn i 0x73, 6, zero, x8, 0x300")"#);
    let reentrant =
        RISCV_PICOLIBC.build_text("-O2 --crt0=minimal -DVECTOR=on_timer", "traps.c", &text);
    Audit::of(&reentrant.elf, "", "").exits(1, &["lets itself be interrupted", "most_active = N"]);
    assert_eq!(
        Report::of(&reentrant.elf, &[], "interrupts.on_timer.most_active = 3").stack("main"),
        reset + 3 * timer
    );
}

#[test]
fn no_damage_to_a_firmware_causes_a_panic() {
    let built = oven("-DTASKS -Wl,-n,-S");
    let (whole, mut rng) = (std::fs::read(&built.elf).unwrap(), fastrand::Rng::with_seed(5));
    for _ in 0..40 {
        let mut damaged = whole.clone();
        for _ in 0..rng.usize(1..12) {
            damaged[rng.usize(20..whole.len())] = rng.u8(..);
        }
        std::fs::write(&built.elf, damaged).unwrap();
        let audit = Audit::of(&built.elf, "--all", "");
        assert!(audit.code <= 2, "{}", audit.stderr);
    }
}
