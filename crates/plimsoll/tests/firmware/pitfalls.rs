//! Start-up code, handlers and pointers that lead somewhere other than they seem to.

use std::process::Command;

use plimsoll_trace::run;

use crate::board::{address, depths};
use crate::toolchain::{Built, M4_PICOLIBC, RISCV_PICOLIBC};
use crate::{Audit, Report, source};

pub const LEAVES: &str = r#"
#define APART __attribute__((noipa, used))
#define LEAF(name, bytes) APART int name(int x) { volatile char frame[bytes]; frame[0] = x; return frame[0]; }
typedef int (*Callback)(int);
LEAF(shallow, 16)
LEAF(deep, 800)
"#;

/// Firmware for the board, whose vectors after the first two are `HANDLERS`.
const BOARD: &str = r#"
extern char __StackTop[];
void reset(void);
static inline _Noreturn void leave(void) {
    for (;;) __asm__ volatile("movs r0, #0x18; ldr r1, =0x20026; bkpt 0xab" ::: "r0", "r1");
}
#define VECTORS(...) __attribute__((section(".vectors"), used)) static const void *const vectors[] = {__StackTop, reset, __VA_ARGS__};
"#;

fn on_board(flags: &str, text: &str) -> Built {
    let flags = format!("-O2 -nostdlib -T {} {flags}", source("code/board.ld").display());
    M4_PICOLIBC.build_text(&flags, "board.c", &[LEAVES, BOARD, text].concat())
}

fn on_risc_v(text: &str) -> Built {
    let flags = "-O2 --crt0=minimal -Wl,--no-gc-sections -Wa,-march=rv32imac_zicsr";
    let text = [r#"__asm__(".option arch, +zicsr");"#, LEAVES, text].concat();
    RISCV_PICOLIBC.build_text(flags, "traps.c", &text)
}

#[test]
fn a_function_in_rom_is_not_left_out() {
    let built = on_board(
        "",
        "#define ROM ((Callback)0x1fff1ff1)
         static const Callback table[] = {shallow, ROM};
         APART int from_table(int x) { return table[x](x) + 1; }
         APART void fill(volatile Callback *row, int count) { while (count--) *row++ = ROM; }
         APART int from_row(int x) { Callback row[2] = {shallow, shallow}; fill(row, x); return row[1](x) + 1; }
         void reset(void) { leave(); }
         VECTORS([15] = ROM)",
    );
    let report = Report::of(&built.elf, &["from_table", "from_row"], "");
    assert!(report.list("entries").iter().all(|it| it["stack_bytes"].is_null()), "{}", report.0);
    Audit::of(&built.elf, "", "").exits(1, &["[functions.\"0x1fff1ff0\"]"]);
    let stated = Report::of(&built.elf, &[], "functions.0x1fff1ff0.stack_bytes = 128");
    assert_eq!(stated.stack("main"), stated.entry("reset") + 128 + 108);
}

#[test]
fn a_pointer_may_change_before_setjmp_returns_again() {
    let text = "#include <setjmp.h>
        jmp_buf start;
        int main(void) {
            volatile Callback callback = shallow;
            if (setjmp(start)) return callback(1) + 1;
            callback = deep;
            longjmp(start, 1);
        }";
    for toolchain in [M4_PICOLIBC, RISCV_PICOLIBC] {
        let built = toolchain.build_text("-O2", "jump.c", &[LEAVES, text].concat());
        let facts = "functions.longjmp = { stack_bytes = 0, returns = false }\n";
        Audit::of(&built.elf, "--entry main", facts).exits(1, &["targets are not known at main+"]);
        let stated = Report::of(&built.elf, &["main"], &format!("{facts}calls.main = ['deep']"));
        assert!(stated.entry("main") > 800);
    }
}

#[test]
fn floating_point_that_the_attributes_omit_gets_the_large_frame() {
    let text = r#"APART void tick(void) { shallow(1); }
        void reset(void) {
            *(volatile int *)0xe000ed88 = 0xf << 20;
            __asm__ volatile(".inst.w 0xeeb00a40; svc 0; nop.w"); // vmov s0, s0
            leave();
        }
        VECTORS([11] = tick)"#;
    let built = on_board("-mfloat-abi=soft", text);
    let [used] = depths(&built.elf, [address(&built.elf, "__StackTop")], 4096);
    assert_eq!(Report::of(&built.elf, &[], "").stack("main"), used + 4);
}

#[test]
fn a_frame_stays_on_the_process_stack_when_the_main_stack_moves() {
    let text = r#"_Alignas(8) char for_handlers[256];
        void reset(void) {
            volatile char frame[400];
            frame[0] = 1;
            __asm__ volatile("mrs r0, msp; msr psp, r0; msr control, %0; isb; msr msp, %1" : : "r"(2), "r"(for_handlers + 256) : "r0");
            deep(frame[0]);
            leave();
        }
        VECTORS()"#;
    let built = on_board("", text);
    let [used] = depths(&built.elf, [address(&built.elf, "__StackTop")], 4096);
    assert_eq!((Report::of(&built.elf, &[], "").entry("reset"), used > 1200), (used, true));
}

#[test]
fn a_vector_table_goes_on_past_erased_words() {
    let text = r#"void reset(void) { leave(); }
        __asm__(".pushsection .vectors, \"a\"; .word __StackTop, reset; .fill 14, 4, 0; .word -1, deep; .popsection");"#;
    assert_eq!(Report::of(&on_board("", text).elf, &[], "").entry("deep"), 800);
}

#[test]
fn a_handler_that_is_put_in_the_table_in_use_must_be_named() {
    let text = "APART void install(int number, Callback handler) { (*(Callback *volatile *)0xe000ed08)[number] = handler; }
        void reset(void) { install(15, deep); leave(); }
        VECTORS([15] = shallow)";
    let built = on_board("", text);
    Audit::of(&built.elf, "", "").exits(1, &["handlers to ones that are not known at install+"]);
    assert!(Report::of(&built.elf, &[], "[interrupts.deep]").stack("main") > 800);
    Audit::of(&built.elf, "", "[interrupts.shallow]").exits(0, &["the facts name every handler"]);
}

#[test]
fn vectors_that_change_by_their_own_address_must_be_named() {
    let writable = r#"__attribute__((section(".vectors"), used)) void *volatile vectors[16] = {__StackTop, reset, [15] = shallow};"#;
    let constant = "VECTORS([15] = shallow)";
    let firmware = |table: &str, start: &str, body: &str| {
        let text = format!(
            "{table} volatile int number = 15; void *volatile copy[16];
            APART void put(volatile void *at, const volatile void *word) {{ *(const volatile void *volatile *)at = word; }}
            APART void fill(const void *const *from) {{ for (int i = 0; i <= number; i++) copy[i] = (void *)from[i]; }}
            void reset(void) {{ {body}; shallow(1); leave(); }}"
        );
        on_board(
            &format!("-Wno-array-bounds -Wl,--section-start=.text={start},--no-warn-rwx-segments"),
            &text,
        )
    };
    for (table, start, body) in [
        (writable, "0", "vectors[15] = deep"),
        (writable, "0", "vectors[number] = deep"),
        (writable, "0x8000000", "put(&vectors[15], deep)"),
        (constant, "0x8000000", "((Callback volatile *)64)[(signed char)number] = deep"),
        (constant, "0x8000000", "fill(vectors); copy[15] = deep"),
        (constant, "0x8000000", "for (int i = 0; i <= number; i++) copy[i] = (void *)vectors[i]"),
        (constant, "0", "copy[15] = deep; put((void *)0xe000ed08, copy)"),
    ] {
        let built = firmware(table, start, body);
        let audit = Audit::of(&built.elf, "", "");
        assert!(audit.stderr.contains("[interrupts.HANDLER]"), "{body}: {audit:#?}");
        assert!(Report::of(&built.elf, &[], "[interrupts.deep]").stack("main") > 800);
    }
    for table in [writable, constant] {
        let built =
            firmware(table, "0x8000000", "*(const volatile void *volatile *)0xe000ed08 = vectors");
        Audit::of(&built.elf, "", "").exits(0, &["no vector changes but"]);
    }
}

#[test]
fn a_risc_v_handler_may_write_only_the_status_that_it_read() {
    for (written, code) in
        [("status", 0), ("status & 8", 0), ("status | 8", 1), ("status >> 4", 1), ("kept", 1)]
    {
        let built = on_risc_v(&format!(
            r#"volatile unsigned kept;
            __attribute__((interrupt, aligned(4))) void trap(void) {{
                unsigned status;
                __asm__ volatile("csrr %0, mstatus" : "=r"(status));
                deep(1);
                __asm__ volatile("csrw mstatus, %0" : : "r"({written}));
            }}
            int main(void) {{ __asm__ volatile("csrw mtvec, %0" : : "r"(trap)); for (;;) {{}} }}"#
        ));
        let saying =
            if code == 0 { "no instruction in a trap handler faults" } else { "most_active" };
        Audit::of(&built.elf, "", "").exits(code, &[saying]);
    }
}

#[test]
fn scanf_is_followed_through_a_jump_table_whose_address_is_spilled() {
    let text = "#include <stdio.h>
        int main(void) { int number; return sscanf(\"1\", \"%d\", &number); }";
    let built = RISCV_PICOLIBC.build_text("-O2", "scan.c", text);
    let report = Report::of(&built.elf, &["main"], "");
    assert!(!report.0.to_string().contains("a jump whose targets"), "{}", report.0);
}

#[test]
fn a_static_executable_is_followed_through_the_function_that_start_up_chooses() {
    let text = r#"#define LEAF(name, bytes) static int name(int x) { volatile char frame[bytes]; frame[x] = 1; return frame[0]; }
        LEAF(plain, 16)
        LEAF(vector, 800)
        volatile int has_vectors;
        static void *choose(void) { return has_vectors ? vector : plain; }
        int filter(int) __attribute__((ifunc("choose")));
        void _start(void) { filter(1); __asm__ volatile(SYSTEM_CALL); filter(2); __builtin_trap(); }"#;
    for (target, system_call) in [("x86_64", "syscall"), ("aarch64", "svc 0")] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("chosen.c"), text).unwrap();
        run(Command::new("clang-22")
            .current_dir(&folder)
            .args("chosen.c -O2 -static -nostdlib -fuse-ld=lld".split(' '))
            .args([
                format!("--target={target}-linux-gnu"),
                format!("-DSYSTEM_CALL=\"{system_call}\""),
            ]));
        let report = Report::of(&folder.path().join("a.out"), &["_start", "vector"], "");
        assert!(report.entry("_start") > report.entry("vector"), "{target}");
        Audit::of(&folder.path().join("a.out"), "--entry filter", "").exits(2, &["no function"]);
    }
}

#[test]
fn a_file_with_nothing_to_bound_does_not_pass() {
    let built = M4_PICOLIBC.build_text("-c", "data.c", "int only_data = 1;");
    Audit::of(&built.elf, "", "").exits(2, &["no global function"]);
}

#[test]
fn tasks_must_be_named() {
    let audit = Audit::of(&crate::board::oven("-DTASKS").elf, "--json", "");
    let report = audit.exits(1, &["tasks that the facts do not name", "[tasks.TASK]"]).report();
    assert!(report.stack("main") > 0 && report.named("stacks", "tasks")["stack_bytes"].is_null());
}

#[test]
fn a_return_from_no_trap_is_a_jump() {
    let built = on_risc_v(
        r#"APART void enter(Callback user) { __asm__ volatile("csrw mepc, %0; mret" : : "r"(user)); }
        APART void aim(Callback user) { __asm__ volatile("csrw mepc, %0" : : "r"(user)); }
        APART void go(void) { __asm__ volatile("mret"); }
        int main(void) { aim(deep); go(); return 1; }"#,
    );
    for entry in ["enter", "main"] {
        Audit::of(&built.elf, &format!("--entry {entry}"), "").exits(1, &["a jump whose targets"]);
    }
}

#[test]
fn every_risc_v_handler_is_found_and_none_is_entered_again_unseen() {
    let firmware = |register: &str, body: &str| {
        on_risc_v(&format!(
            r#"__attribute__((interrupt, aligned(4))) void early(void) {{}}
            __attribute__((interrupt, aligned(4))) void late(void) {{ deep(1); __asm__ volatile("{body}"); }}
            __asm__(".text; .globl fixed; fixed: addi sp, sp, -64; addi sp, sp, 64; sret");
            int main(void) {{ __asm__ volatile("csrw {register}, %0; csrw {register}, %1" : : "r"(early), "r"(late)); for (;;) {{}} }}"#
        ))
    };
    for body in ["csrsi mstatus, 8", "ecall"] {
        Audit::of(&firmware("mtvec", body).elf, "", "").exits(1, &["[interrupts.\"late\"]"]);
    }
    let built = firmware("stvec", "");
    let report = Report::of(&built.elf, &[], "");
    assert_eq!(report.stack("main"), report.entry("_start") + report.entry("late") + 64);
    run(Command::new("llvm-objcopy-22").arg("--strip-all").arg(&built.elf));
    Audit::of(&built.elf, "", "").exits(1, &["handlers to ones that are not known"]);
}
