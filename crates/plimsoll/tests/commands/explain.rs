//! `plimsoll explain`, against `build`, LLVM's own tools and PicoRV32's RTL.

use std::collections::BTreeMap;
use std::path::Path;

use object::{Object, ObjectSection};
use plimsoll_trace::{Simulator, Workshop};
use serde_json::Value;

use crate::{Folder, PLIMSOLL, json};

/// Its worst case is real: every `x` is large. It takes no pointer, as the tests for
/// overlap cost more or less by where the host keeps things.
const SCALE: &str = "import crc;
shared data memory { xs: [i32; 50], total: i32, check: u16 }

fn weigh(x: i32, gain: i32) -> i32 {
    if x > 100 {
        x / ((gain band 255) bor 1)
    } else {
        x
    }
}

export fn run(gain: i32) {
    let mut sum: i32 = 0;
    for i in 0..50 {
        let weighed = weigh(memory.xs[i], gain);
        sum = sum.wrapping_add(weighed);
        memory.check = crc::ccitt_update(memory.check, i as u8);
    }
    memory.total = sum.wrapping_mul(gain);
}
";

const SCALE_HOST: &str = "#include \"scale.h\"
static scale_state state;
int main(void) {
    for (int i = 0; i < 50; i++) state.xs[i] = 1000 + i;
    return (int)scale_run(&state, 7);
}
";

const FOREIGN: &str = "static inline int mix(int a, int b) {
    return a * b + (a >> 3);
}
__attribute__((noinline)) int fold(const volatile int *xs) {
    int sum = 1;
    for (int i = 0; i < 100; i++) {
        sum = mix(sum, xs[i]);
    }
    return sum;
}
static int xs[100];
int main(void) {
    int sum = fold(xs);
    xs[0] = fold(xs) / (sum | 1);
    return 0;
}
";

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

fn explained(folder: &Folder, arguments: &str) -> Value {
    json(&folder.plimsoll(&format!("explain {arguments} --json")).succeeds())
}

/// The lines of the first file that have a share in the first entry, with no line as 0.
fn shares(explanation: &Value) -> BTreeMap<u64, u64> {
    let entry = &explanation["targets"][0]["entries"][0];
    let lines = items(&entry["lines"]).iter().map(|it| (number(&it[0][1]), number(&it[1])));
    let no_line = items(&entry["no_line"]).iter().map(|it| number(&it[1])).sum();
    lines.chain([(0, no_line)]).filter(|it| it.1 > 0).collect()
}

/// Every way of dividing each entry's bound must give the bound back.
#[track_caller]
fn assert_adds_up(explanation: &Value, report: &Value) {
    let entries = items(&explanation["targets"][0]["entries"]);
    assert_eq!(entries.len(), items(&report["entries"]).len());
    for (entry, bounds) in entries.iter().zip(items(&report["entries"])) {
        let unit = entry["unit"].as_str().unwrap();
        let bound = number(&bounds.get("own").unwrap_or(bounds)[unit]);
        let sum =
            |key, part: usize| items(&entry[key]).iter().map(|it| number(&it[part])).sum::<u64>();
        assert_eq!(sum("lines", 1) + sum("no_line", 1), bound, "{entry}");
        assert_eq!((sum("path", 2), number(&entry["flames"][0]["cost"])), (bound, bound));
    }
}

#[test]
fn shares_add_up_to_the_bounds_that_build_gives() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples");
    let example = |name| std::fs::read_to_string(examples.join(format!("{name}/{name}.plim")));
    let examples = ["biquad", "enemy", "frames", "pid"].map(|name| example(name).unwrap());
    let generated = (0..8).map(|seed| plimsoll_fuzz::Plan::new(seed).generate().source);
    let targets = ["cortex-m0plus", "ibex --wait-states 2", "cortex-m4f", "x86-64-v3", "aarch64"];
    let mut compared = 0;
    for (source, target) in examples.into_iter().chain(generated).zip(targets.iter().cycle()) {
        let (folder, arguments) =
            (Folder::with(&[("p.plim", &source)]), format!("p.plim --target {target}"));
        let built = folder.plimsoll(&format!("build {arguments} --json"));
        if built.code == 0 {
            assert_adds_up(&explained(&folder, &arguments), &json(&built.stdout));
            assert_adds_up(&explained(&folder, "p.o"), &json(&built.stdout));
            compared += 1;
        }
    }
    assert!(compared >= 10, "{compared}");
}

/// The cycles of each line of `file` from the first instruction of `entry` to its return, as the
/// RTL runs them and LLVM's symboliser places them.
fn traced(
    folder: &Folder,
    firmware: &Path,
    simulator: &Simulator,
    [entry, file]: [&str; 2],
) -> BTreeMap<u64, u64> {
    let (trace, path) = (simulator.trace(firmware, 0), firmware.to_str().unwrap());
    let addresses: String = trace.iter().map(|(address, _)| format!("{address:#x}\n")).collect();
    folder.write("addresses", addresses);
    let script = format!("llvm-symbolizer-22 --output-style=JSON --obj={path} < addresses");
    let places = folder.execute("sh", &["-c", &script], "").succeeds();
    let places: Vec<Value> = places.lines().map(json).collect();
    let is_entry = |place: &Value| items(&place["Symbol"]).last().unwrap()["FunctionName"] == entry;
    let (first, last) = (places.iter().position(is_entry), places.iter().rposition(is_entry));
    let mut lines = BTreeMap::new();
    for index in first.unwrap()..=last.unwrap() {
        let mut frames = items(&places[index]["Symbol"]).iter();
        let own = frames.find(|it| it["FileName"].as_str().unwrap().ends_with(file)).unwrap();
        *lines.entry(number(&own["Line"])).or_default() += trace[index].1;
    }
    lines
}

#[test]
fn the_shares_of_a_worst_case_are_the_cycles_of_the_rtl() {
    let simulator = Simulator::build("picorv32", Path::new(env!("CARGO_TARGET_TMPDIR")));
    let folder =
        Folder::with(&[("scale.plim", SCALE), ("host.c", SCALE_HOST), ("fold.c", FOREIGN)]);
    folder.plimsoll("build scale.plim --target picorv32").succeeds();
    let (workshop, inputs) = (Workshop::default(), ["host.c", "scale.o"].map(|it| folder.path(it)));
    let firmware = simulator.link(&workshop, "-O1", &[&inputs[0], &inputs[1]]);
    let measured = traced(&folder, &firmware, &simulator, ["scale_run", "scale.plim"]);
    assert_eq!(shares(&explained(&folder, "scale.plim --target picorv32")), measured);
    assert_eq!(shares(&explained(&folder, firmware.to_str().unwrap())), measured);
    assert!(measured[&6] >= 50 * 40 && measured.len() >= 7, "{measured:?}");

    let firmware = simulator.link(&workshop, "-O1 -g", &[&folder.path("fold.c")]);
    let measured = traced(&folder, &firmware, &simulator, ["main", "fold.c"]);
    let arguments = format!("{} --target picorv32 --entry main", firmware.display());
    assert_eq!(shares(&explained(&folder, &arguments)), measured);
    assert!(measured[&2] >= 200 * 40, "{measured:?}");
}

#[test]
fn the_text_gives_shares_loops_checks_and_memory() {
    let source = "private data memory { total: i32 }
export fn sum(xs: &[i32; 1024], k: i64) -> i32 {
    let mut left = xs[0];
    for i in 0..1024 { left += xs[i]; }
    while left > 0 limit 10 { left = left asr 4; }
    xs[k] bxor left
}
";
    let folder = Folder::with(&[("sum.plim", source)]);
    let text = folder.plimsoll("explain sum.plim --target x86-64-v3 --entry sum").succeeds();
    let expected = [
        "loop: at most 1024 passes",
        "loop: at most 10 passes",
        "proved: index at column 20",
        "guarded: overflow at column 24",
        "kept: index at column 5 (cannot show that",
        "+ arena 0 + stack",
        "deepest path  sum_sum (",
    ];
    assert!(expected.iter().all(|it| text.contains(it)), "{text}");
    let rows = text.lines().skip_while(|it| !it.contains("share"));
    let costs = rows.filter(|it| it.contains('%')).map(|it| it.split_whitespace().next().unwrap());
    let mut costs: Vec<u64> = costs.map(|it| it.parse().unwrap()).collect();
    let total = costs.pop().unwrap();
    assert!(costs.iter().sum::<u64>() == total && text.contains(&format!("{total} instructions")));

    let refused =
        folder.plimsoll("explain sum.plim --max-instructions 9").fails(1, &["limit is 9"]);
    assert!(refused.contains("does not keep the limit of 9"), "{refused}");
    folder.plimsoll("explain sum.plim --entry other").fails(2, &["no entry `other`", "sum_sum"]);
    folder.plimsoll("explain sum.plim --html sum.plim").fails(2, &["would replace"]);
}

#[test]
fn a_limit_that_is_passed_shows_the_path_that_passes_it() {
    let folder = Folder::with(&[("scale.plim", SCALE), ("fold.c", FOREIGN)]);
    let build = |limit| folder.plimsoll(&format!("build scale.plim --target picorv32 {limit}"));
    let division = shares(&explained(&folder, "scale.plim --target picorv32"))[&6];
    let line = format!(" {division} cycles at scale.plim:6");
    build("--max-cycles 1000").fails(1, &["cycles in weigh", &line, "50 passes of the loop at"]);
    build("--max-instructions 100").fails(1, &["instructions at scale.plim:17"]);
    build("--max-memory 1").fails(1, &["+ stack", "bytes in scale_"]);
    folder.tool("clang-22 -O1 -g -c fold.c").succeeds();
    let audited = folder.plimsoll("audit fold.o --entry main --max-instructions 100");
    audited.fails(1, &["instructions in fold", "instructions in mix", "fold.c:2", "100 passes"]);
}

#[test]
fn routines_and_natives_are_charged_to_the_lines_that_call_them() {
    let source = "use host::play(i32)
fn main(a: i64, b: i64) -> i64 {
    host::play(1);
    a / b
}
";
    let facts = "[functions.host_play]\nstack_bytes = 8\ninstructions = 900000\ncycles = 1000000\n";
    let folder = Folder::with(&[("p.plim", source), ("facts.toml", facts)]);
    let explanation = explained(&folder, "p.plim --target picorv32 --facts facts.toml");
    let shares = shares(&explanation);
    assert!((1_000_000..1_000_100).contains(&shares[&3]) && shares[&4] > 500, "{shares:?}");
    let flames = items(&explanation["targets"][0]["entries"][0]["flames"]);
    let names: Vec<_> = flames.iter().map(|it| it["name"].as_str().unwrap()).collect();
    assert_eq!(names[..4], ["p_main", "main", "host_play", "__divdi3"]);
    assert!(explanation["targets"][0]["code"].to_string().contains("; __divdi3"));
}

#[test]
fn a_tree_of_calls_too_large_to_walk_is_added_up() {
    let level = |n| {
        format!("__attribute__((noinline)) void f{n}(void) {{ f{0}(); f{0}(); v = 1; }}\n", n - 1)
    };
    let levels: String = (1..=50).map(level).collect();
    let source =
        format!("volatile int v;\n__attribute__((noinline)) void f0(void) {{ v = 0; }}\n{levels}");
    let folder = Folder::with(&[("tree.c", &source)]);
    folder.tool("clang-22 -O1 -g -c tree.c").succeeds();
    let explanation = explained(&folder, "tree.o --entry f50");
    assert_adds_up(
        &explanation,
        &json(&folder.plimsoll("audit tree.o --entry f50 --json").succeeds()),
    );
    assert_eq!(shares(&explanation)[&2] % (1 << 50), 0);
}

#[test]
fn foreign_objects_have_the_lines_that_llvm_reads_in_them() {
    let folder = Folder::with(&[("fold.c", FOREIGN)]);
    let compilers = [
        "gcc -gz",
        "clang-22 --target=thumbv7em-none-eabi -gdwarf-4",
        "clang-22 --target=aarch64-linux-gnu",
        "clang-22 --target=riscv32 -march=rv32imc -mrelax",
    ];
    for compiler in compilers {
        folder.tool(&format!("{compiler} -O2 -g -c fold.c")).succeeds();
        let explanation = explained(&folder, "fold.o --entry fold");
        assert_eq!(explanation["files"][0]["lines"][1], "    return a * b + (a >> 3);");
        let view = &explanation["targets"][0];
        for instruction in items(&view["code"]) {
            let line =
                format!("llvm-symbolizer-22 --output-style=JSON --obj=fold.o {}", instruction[0]);
            let expected = &json(&folder.tool(&line).succeeds())[0]["Symbol"][0]["Line"];
            assert_eq!(instruction[2][1].as_u64().unwrap_or(0), number(expected), "{compiler}");
        }
        assert!(items(&view["entries"][0]["flames"]).iter().any(|it| it["name"] == "mix"));
    }
    // Each function then starts at 0 in a section of its own.
    folder.tool("clang-22 -O1 -g -ffunction-sections -c fold.c").succeeds();
    assert!(shares(&explained(&folder, "fold.o --entry main")).contains_key(&14));

    std::fs::create_dir(folder.path("moved")).unwrap();
    std::fs::rename(folder.path("fold.c"), folder.path("moved/fold.c")).unwrap();
    let lost = folder.plimsoll("explain fold.o");
    assert!(lost.stderr.contains("--source-dir") && lost.succeeds().contains("fold.c (not found)"));
    assert!(folder.plimsoll("explain fold.o --source-dir moved").succeeds().contains("a * b"));
    folder.tool("clang-22 -O1 -c moved/fold.c").succeeds();
    let bare = folder.plimsoll("explain fold.o --entry main");
    assert!(bare.stderr.contains("no line table") && bare.succeeds().contains("^ in fold: "));
}

#[test]
fn a_callback_has_its_own_lines() {
    let source = "static int cube(int x) {
    return x * x * x;
}
static int same(int x) { return x; }
__attribute__((noinline)) static int twice(int (*f)(int), int x) { return f(f(x)) + 1; }
int both(int x) { return twice(cube, x) + twice(same, x); }
";
    let folder = Folder::with(&[("f.c", source)]);
    folder.tool("clang-22 --target=riscv32 -march=rv32im -O1 -g -c f.c").succeeds();
    let explanation = explained(&folder, "f.o --target picorv32");
    let report = folder.plimsoll("audit f.o --target picorv32 --json").succeeds();
    assert_adds_up(&explanation, &json(&report));
    assert!(shares(&explanation)[&2] >= 4 * 40);
}

#[test]
fn code_with_no_time_bound_gets_its_reason_and_no_shares() {
    let source = "int wait(volatile int *flag) {\n    while (*flag) {}\n    return 1;\n}\n";
    let folder = Folder::with(&[("wait.c", source), ("data.c", "int only_data = 1;\n")]);
    folder.tool("clang-22 -O1 -g -c wait.c data.c").succeeds();
    let text = folder.plimsoll("explain wait.o").succeeds();
    assert!(text.contains("no bound: a loop") && text.contains("while (*flag)"), "{text}");
    assert!(!text.contains('%'), "{text}");
    let report = folder.plimsoll("audit wait.o").succeeds();
    let reason = report.lines().find(|it| it.starts_with("wait has no bound on its instructions"));
    assert!(
        reason.is_some_and(|it| it.contains("address 0x") && it.contains("wait.c:2")),
        "{report}"
    );
    folder.plimsoll("explain data.o").fails(2, &["no global function"]);
}

#[test]
fn damaged_debug_information_changes_no_bound() {
    let folder = Folder::with(&[("fold.c", FOREIGN)]);
    folder.tool("clang-22 -O1 -g -c fold.c").succeeds();
    let (whole, mut random) = (folder.read("fold.o"), fastrand::Rng::with_seed(1));
    let report = json(&folder.plimsoll("audit fold.o --json").succeeds());
    let file = object::File::parse(&*whole).unwrap();
    let sections = file.sections().filter(|it| it.name().unwrap().starts_with(".debug_"));
    for (start, length) in sections.filter_map(|it| it.file_range()).flat_map(|it| [it; 6]) {
        let mut damaged = whole.clone();
        (0..3).for_each(|_| damaged[random.u64(start..start + length) as usize] = random.u8(..));
        folder.write("damaged.o", damaged);
        let printed = folder.plimsoll("explain damaged.o").succeeds();
        assert!(printed.contains("total"));
        assert_adds_up(&explained(&folder, "damaged.o"), &report);
    }
}

#[test]
fn an_imported_file_has_its_own_lines() {
    let (main, half) = (
        "import half;\nfn main(x: i32) -> i32 { half::of(x) }\n",
        "\n\npub fn of(x: i32) -> i32 { 1000 / x }\r\n",
    );
    let folder = Folder::with(&[("main.plim", main), ("half.plim", half)]);
    let text = folder.plimsoll("explain main.plim --target picorv32").succeeds();
    let mut imported = text.lines().skip_while(|it| !it.ends_with("line  half.plim"));
    let row = imported.find(|it| it.ends_with("3  pub fn of(x: i32) -> i32 { 1000 / x }")).unwrap();
    assert!(row.split_whitespace().next().unwrap().parse::<u64>().unwrap() >= 40, "{text}");
}

#[test]
fn an_object_is_the_same_from_any_folder() {
    let folder = Folder::with(&[("scale.plim", SCALE)]);
    folder.plimsoll("build scale.plim -o near").succeeds();
    let absolute = folder.path("scale.plim");
    folder.execute(PLIMSOLL, &["build", absolute.to_str().unwrap(), "-o", "far"], "").succeeds();
    assert!(folder.read("near/scale.o") == folder.read("far/scale.o"));
}
