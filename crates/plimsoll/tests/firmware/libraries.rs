//! How many functions of whole libraries get a stack bound with no facts.

use std::collections::BTreeMap;

use plimsoll_trace::run;
use serde_json::Value as Json;

use crate::Audit;
use crate::toolchain::{self, Library, Toolchain};

/// The functions that call through a pointer which the library's caller supplies, by a part of
/// their names. A call anywhere else, as through a locale or a database, counts as a miss.
const SUPPLIED: [(&str, &str); 3] = [
    (
        "a callback or an object passed in",
        "qsort bsearch med3 tdelete tfind tsearch trecurse _fwalk xdr fill_input_buf flush_out _call_via_ \
         frame_downheap _Unwind_Backtrace _Unwind_DeleteException",
    ),
    (
        "a stream's functions",
        "printf scanf getc putc puts fflush fwrite fseek ftell fclose freopen setvbuf __sflush __sfvwrite \
         __srefill __bufio fdevclose fcclose fcread fcseek fcwrite funclose funread funseek funwrite __chk_fail",
    ),
    ("a handler for a signal or for exit", "raise __sigtramp exit"),
];
/// The one function that uses `alloca`. The others whose stack pointer is not known switch stacks.
const ALLOCATES: &str = "execute_cfa_program";

/// Why a function has no bound, if that is what no analysis of the library's bytes could pass.
fn excuse(entry: &Json) -> Option<&'static str> {
    let reaches = |reason: &str, functions: &str| {
        entry["obstacles"].as_array().unwrap().iter().any(|it| {
            let [found, place] = ["reason", "place"].map(|key| it[key].as_str().unwrap());
            found.starts_with(reason) && functions.split(' ').any(|name| place.contains(name))
        })
    };
    if reaches("recursion", "") || reaches("the stack pointer moves", ALLOCATES) {
        return Some("recursion or alloca");
    }
    SUPPLIED.into_iter().find(|it| reaches("a call whose targets", it.1)).map(|it| it.0)
}

/// Links all of some libraries, and gives the share of the functions with no such excuse that have a bound.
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
        let class = if entry["stack_bytes"].is_u64() {
            "bounded"
        } else {
            excuse(entry).unwrap_or("missed")
        };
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
    let shares = toolchain::ALL.map(|toolchain| {
        // The `libm` of picolibc is empty, as its `libc` holds everything.
        let libraries =
            if toolchain.library == Library::Newlib { "-lc -lm -lgcc" } else { "-lc -lgcc" };
        coverage(toolchain, libraries)
    });
    assert!(shares.iter().all(|&share| share >= 0.95), "{shares:?}");
}
