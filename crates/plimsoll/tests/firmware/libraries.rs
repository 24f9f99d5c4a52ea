//! How many functions of whole libraries get a stack bound with no facts.

use std::collections::BTreeMap;

use plimsoll_trace::run;

use crate::Audit;
use crate::toolchain::{self, Library, Toolchain};

/// The obstacles that no analysis of the bytes can pass, by the start of their reason.
const INHERENT: [&str; 3] = ["recursion", "the stack pointer moves", "a call whose targets"];

/// Links all of some libraries, and gives the share of the functions that reach none of those
/// obstacles and that have a bound.
fn coverage(toolchain: Toolchain, libraries: &str) -> f64 {
    let system = if toolchain.library == Library::Picolibc { "--oslib=semihost" } else { "" };
    let flags = format!(
        "{system} -Wl,--whole-archive {libraries} -Wl,--no-whole-archive -Wl,--no-gc-sections,-z,muldefs,--no-warn-mismatch"
    );
    // What the libraries call and do not define gets a stub.
    let main = "int main(void) { return 0; }\n";
    let lenient = toolchain.build_text(
        &format!("{flags} -Wl,-q,--unresolved-symbols=ignore-all"),
        "main.c",
        main,
    );
    let undefined =
        String::from_utf8(run(toolchain.tool("nm").arg("-u").arg(&lenient.elf))).unwrap();
    let stubs = undefined
        .lines()
        .filter_map(|line| Some(format!("void {}(void) {{}}\n", line.trim().strip_prefix("U ")?)));
    let text: String = stubs.chain([main.into()]).collect();
    let built = toolchain.build_text(&format!("{flags} -fno-builtin"), "main.c", &text);

    let report = Audit::of(&built.elf, "--all --json", "").report();
    let mut counts = BTreeMap::<&str, usize>::new();
    for entry in report.list("entries") {
        let reasons = || {
            entry["obstacles"].as_array().unwrap().iter().map(|it| it["reason"].as_str().unwrap())
        };
        let inherent =
            INHERENT.into_iter().find(|start| reasons().any(|reason| reason.starts_with(start)));
        let class =
            if entry["stack_bytes"].is_u64() { "bounded" } else { inherent.unwrap_or("missed") };
        *counts.entry(class).or_default() += 1;
        if class == "missed" {
            println!("  {}: {}", entry["name"], entry["open"][0]);
        }
    }
    let (bounded, missed) = (counts["bounded"], counts.get("missed").copied().unwrap_or(0));
    let share = bounded as f64 / (bounded + missed) as f64;
    println!("{toolchain:?} {libraries}: {counts:?}, {:.1}%", 100.0 * share);
    share
}

#[test]
fn nearly_all_of_libgcc_has_a_bound() {
    assert!(coverage(toolchain::M0_PICOLIBC, "-lgcc") >= 0.95);
}

#[test]
#[ignore = "a long run"]
fn nearly_all_of_each_library_has_a_bound() {
    for toolchain in toolchain::ALL {
        // The `libm` of picolibc is empty, as its `libc` holds everything.
        let libraries =
            if toolchain.library == Library::Newlib { "-lc -lm -lgcc" } else { "-lc -lgcc" };
        assert!(coverage(toolchain, libraries) >= 0.95);
    }
}
