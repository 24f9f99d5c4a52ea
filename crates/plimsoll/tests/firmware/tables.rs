//! Tables and arrays of functions, where the address in the code is not that of the entry's own.

use crate::pitfalls::LEAVES;
use crate::toolchain::{M4_PICOLIBC, RISCV_PICOLIBC};
use crate::{Audit, Report};

/// In assembly, so that the tables keep their order and each function names the address it is given.
const TABLES: &str = r#"
#define TABLE(name, entries) ".type " name ", %object; .globl " name "; " name ": .word " entries "; .size " name ", . - " name ";"
__asm__(".pushsection .rodata; .balign 4;" TABLE("before", "shallow, shallow") TABLE("table", "shallow, deep")
        TABLE("after", "shallow, shallow, shallow") ".popsection");
extern const Callback before[], after[];
APART int apply(Callback callback) { return callback(1) + 1; }
APART int apply_at(const Callback *callback) { return (*callback)(1) + 1; }
"#;

/// The bounds of a function with this body, on two processors. `rest` comes before it.
fn bounds(rest: &str, body: &str) -> [Option<u64>; 2] {
    let text = format!(
        "{LEAVES}{rest}\nAPART int entry(int x) {{ {body}; }} int main(void) {{ return entry(0); }}"
    );
    [M4_PICOLIBC, RISCV_PICOLIBC].map(|toolchain| {
        let built = toolchain.build_text("-O2", "tables.c", &text);
        Report::of(&built.elf, &["entry"], "").named("entries", "entry")["stack_bytes"].as_u64()
    })
}

#[test]
fn an_index_with_no_check_may_be_one_into_any_table() {
    // These are what a compiler may make of `table[x - 2]` and `table[x + 2]`.
    for call in ["before[x](x)", "after[x](x)", "apply(before[x])", "apply_at(&after[x])"] {
        let bounds = bounds(TABLES, &format!("return {call} + 1"));
        assert!(bounds.iter().all(|&it| it > Some(800)), "{call}: {bounds:?}");
    }
    let text = format!("{LEAVES}{TABLES} int main(int x, char **y) {{ return before[x](!y); }}");
    let built = M4_PICOLIBC.build_text("-O2", "tables.c", &text);
    Audit::of(&built.elf, "--entry main", "").exits(0, &["has no range check"]);
}

#[test]
fn a_checked_index_counts_the_entries_that_it_selects() {
    for (call, is_deep) in [
        ("before[x & 1](x)", false),
        ("after[(unsigned)x % 3](x)", false),
        ("apply(before[x & 1])", false),
        ("apply(before[2 + (x & 1)])", true),
    ] {
        let bounds = bounds(TABLES, &format!("return {call} + 1"));
        assert!(
            bounds.iter().all(|it| it.is_some_and(|it| (it > 800) == is_deep)),
            "{call}: {bounds:?}"
        );
    }
}

#[test]
fn a_list_that_the_linker_gathers_is_read_past_its_first_symbol() {
    let list = r#"#define LISTED __attribute__((section("list"), used)) const Callback
        LISTED first[] = {shallow, shallow}; LISTED second[] = {deep, shallow}; LISTED third[] = {shallow, shallow};
        extern const Callback __start_list[], __stop_list[];
        APART int each(const Callback *at, const Callback *end) { int sum = 0; while (at < end) sum += (*at++)(1); return sum; }"#;
    let bounds = bounds(list, "return each(__start_list, __stop_list) + x");
    assert!(bounds.iter().all(|&it| it > Some(800)), "{bounds:?}");
}

#[test]
fn a_store_may_reach_below_the_address_that_it_is_given() {
    let rest = "Callback *volatile kept;
        APART void put(Callback *row, int index) { row[index] = deep; }
        APART void put_before_kept(void) { kept[-1] = deep; }";
    for change in ["put(row + 1, x)", "kept = row + 1; put_before_kept()"] {
        let body =
            format!("Callback row[2] = {{shallow, shallow}}; {change}; return row[0](x) + 1");
        let bounds = bounds(rest, &body);
        assert!(bounds.iter().all(|it| it.is_none_or(|it| it > 800)), "{change}: {bounds:?}");
    }
}
