//! `plimsoll run`: where values come from, where results go, and faults.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use crate::{Folder, PLIMSOLL};

const TOTAL: (&str, &str) = (
    "total.plim",
    "private data sum { total: i8 }\nloop main(x: i8) -> i8 {\n    sum.total += x;\n    yield sum.total\n}\n",
);

#[test]
fn a_stream_gives_one_output_a_line_on_both_engines_and_from_bytecode() {
    let folder = Folder::with(&[TOTAL]);
    folder.plimsoll("build total.plim --emit bytecode").succeeds();
    for start in ["run total.plim", "run total.plim --engine vm", "run total.pbc"] {
        assert_eq!(folder.piped(start, "1\n2\n-4\n").succeeds(), "1\n3\n-1\n");
        assert_eq!(folder.plimsoll(&format!("{start} -1 -2 -3 --steps 2")).succeeds(), "-1\n-3\n");
    }
    folder.plimsoll("run total.pbc --engine native").fails(2, &["only on the VM"]);
}

#[test]
fn input_as_people_save_it_gives_the_same_outputs() {
    let folder =
        Folder::with(&[TOTAL, ("in.txt", "\u{feff}1\r\n\r\n// gain\r\n\t+2 \r\n-4 // last")]);
    assert_eq!(
        folder.plimsoll("run total.plim --engine vm --input in.txt").succeeds(),
        "1\n3\n-1\n"
    );
}

#[test]
fn a_fault_gives_its_kind_and_place_and_keeps_the_outputs_before_it() {
    let folder = Folder::with(&[TOTAL, ("out.txt", "old\n")]);
    for engine in ["native", "vm"] {
        let outcome = folder.piped(&format!("run total.plim --engine {engine}"), "100\n100\n1\n");
        assert_eq!(outcome.stderr.lines().next(), Some("fault: overflow at total.plim:3:5"));
        assert_eq!(outcome.fails(3, &["step 2", "line 2"]), "100\n");
    }
    folder.piped("run total.plim --engine vm --output out.txt", "100\n100\n").fails(3, &[]);
    assert_eq!(folder.text("out.txt"), "100\n");
}

#[test]
fn a_value_that_does_not_fit_is_named_and_leaves_the_output_file_alone() {
    let folder = Folder::with(&[TOTAL, ("out.txt", "old\n")]);
    folder
        .piped("run total.plim --engine vm --output out.txt", "1\n\n300\n")
        .fails(2, &["`300`", "line 3", "`i8`"]);
    assert_eq!(folder.text("out.txt"), "old\n");
    folder.plimsoll("run total.plim --engine vm 1 1.5").fails(2, &["`1.5`", "value 2", "`i8`"]);
}

#[test]
fn entries_are_chosen_by_name() {
    let program = "export fn add(a: i32, b: i32) -> i32 { a + b }\nexport fn clear(xs: &mut [u8; ..=2]) { xs[0] = 0; }";
    let folder = Folder::with(&[("two.plim", program)]);
    let run =
        |rest: &str| folder.piped(&format!("run two.plim --engine vm {rest}"), "(1, 2)\n(3, 4)\n");
    assert_eq!(run("-0x10 1 --entry add").succeeds(), "-15\n");
    assert_eq!(run("--entry add --input -").succeeds(), "3\n7\n");
    assert_eq!(run("--entry clear [7,8]").succeeds(), "");
    assert_eq!(run("--entry clear [7,8] --show-mut").succeeds(), "[0, 8]\n");
    run("--entry clear [7,8,9]").fails(3, &["slice at two.plim:2:"]);
    run("--entry add 1").fails(2, &["add(a: i32, b: i32)", "takes 2 values, not 1"]);
    run("1").fails(2, &["no entry `main`", "add, clear"]);
}

#[test]
fn a_stream_without_input_runs_until_it_is_done_or_stopped() {
    let folder = Folder::with(&[
        ("finite.plim", "yield main() -> Word { yield 1; yield 2; 3 }"),
        ("ticks.plim", "loop main(tick: ()) -> Word { yield 7 }"),
        ("endless.plim", "loop main() -> Word { yield 7 }"),
    ]);
    assert_eq!(folder.plimsoll("run finite.plim").succeeds(), "1\n2\n3\n");
    assert_eq!(folder.plimsoll("run endless.plim --engine vm --steps 2").succeeds(), "7\n7\n");
    assert_eq!(folder.piped("run ticks.plim --engine vm", "()\n").succeeds(), "7\n");
    assert_eq!(folder.plimsoll("run ticks.plim --engine vm --steps 2").succeeds(), "7\n7\n");
    let script = format!("set -o pipefail; '{PLIMSOLL}' run endless.plim --engine vm | head -n 1");
    let piped = folder.execute("bash", &["-c", &script], "");
    assert_eq!((piped.stderr.as_str(), piped.stdout.as_str(), piped.code), ("", "7\n", 0));
}

#[test]
fn each_output_comes_before_the_next_input_is_waited_for() {
    let folder = Folder::with(&[TOTAL]);
    let mut command = Command::new(PLIMSOLL);
    command.args(["run", "--engine", "vm"]).arg(folder.path("total.plim"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut outputs = BufReader::new(child.stdout.take().unwrap()).lines();
    for (input, expected) in [("5\n", "5"), ("5\n// more to come\n", "10"), ("5\n1", "15")] {
        child.stdin.as_ref().unwrap().write_all(input.as_bytes()).unwrap();
        assert_eq!(outputs.next().unwrap().unwrap(), expected);
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn run_provides_its_natives_and_names_any_other() {
    let program = "use println\nuse math::sqrt\nuse host::play\nfn main(x: Float) -> Float {
        println(\"root\"); println((1, true)); if x < 0.0 { host::play(1); } math::sqrt(x) }";
    let folder = Folder::with(&[("root.plim", program)]);
    assert_eq!(folder.plimsoll("run root.plim 9.0").succeeds(), "root\n(1, true)\n3.0\n");
    folder
        .plimsoll("run root.plim -1.0 --engine vm")
        .fails(3, &["native at root.plim:5:", "`host::play`"]);
}

#[test]
fn files_that_cannot_be_used_are_named() {
    let folder = Folder::with(&[TOTAL]);
    folder.write("latin.plim", b"fn main() {}\n// caf\xe9\n");
    folder.plimsoll("run absent.plim").fails(2, &["cannot read absent.plim"]);
    folder.plimsoll("run latin.plim").fails(2, &["line 2 is not UTF-8"]);
    folder.plimsoll("run total.plim --engine vm --input absent.txt").fails(2, &["absent.txt"]);
    folder
        .plimsoll("run total.plim --engine vm 1 --output no/such.txt")
        .fails(2, &["cannot write no/such.txt"]);
}

#[test]
fn a_line_of_input_ends_at_a_line_feed_a_carriage_return_or_both() {
    let folder = Folder::with(&[("echo.plim", "loop main(x: i8) -> i8 { yield x }")]);
    for end in ["\n", "\r", "\r\n"] {
        folder.write("in.txt", ["1", "", "// two", "2", "x", ""].join(end));
        let printed = folder.plimsoll("run echo.plim --input in.txt").fails(2, &["in.txt, line 5"]);
        assert_eq!(printed, "1\n2\n");
    }
}

#[test]
fn a_fault_says_what_only_the_source_or_the_native_knows() {
    let program = "use math::ln(f32) -> f32\nuse host::poll() -> u8
        fn main(x: f32) -> f32 {
            let _ = host::poll() { ok(it) => it, error(_) => 0 };
            assert x < 9.0, \"too hot\";
            math::ln(x)
        }";
    let folder = Folder::with(&[("p.plim", program)]);
    assert_eq!(folder.plimsoll("run p.plim --engine vm 1").succeeds(), "0.0\n");
    folder.plimsoll("run p.plim --engine vm 10").fails(3, &["assert at p.plim:5", "too hot"]);
    folder.plimsoll("run p.plim --engine vm -1").fails(3, &["`math::ln` is not defined for"]);
}

#[test]
fn shared_fields_can_be_set_and_no_others() {
    let program = "shared data tuning { gain: i8, taps: [i8; 2] } private data own { last: i8 }
        loop main(x: i8) -> i8 { yield x * tuning.gain + tuning.taps[1] + own.last }";
    let folder = Folder::with(&[("p.plim", program)]);
    let run = |rest: &str| folder.plimsoll(&format!("run p.plim 2 {rest}"));
    assert_eq!(run("--set tuning.gain=-3 --set tuning.taps=[0,1]").succeeds(), "-5\n");
    run("--set own.last=1").fails(2, &["not a shared field", "tuning.gain, tuning.taps"]);
    run("--set tuning.gain=300").fails(2, &["`300` is not a value of type `i8`"]);
    run("--sample-rate 8000 --output out.txt").fails(2, &[".wav"]);
}

#[test]
fn values_of_too_many_parts_are_refused_or_left_out() {
    let types: String =
        (0..60).map(|n| format!("struct T{} {{ a: T{n}, b: T{n} }}\n", n + 1)).collect();
    let program = format!(
        "struct T0 {{}} {types} export fn doubled(t: T60, x: i8) -> i8 {{ x + 1 }}
        export fn long(a: &[u8; ..=200_000_000]) -> Word {{ a.len() }}"
    );
    let folder = Folder::with(&[("p.plim", &program)]);
    let run = |rest: &str| folder.plimsoll(&format!("run p.plim --engine vm --entry {rest}"));
    run("doubled 1 1").fails(1, &["more than 8388608 parts"]);
    run("long [0;200000000]").fails(2, &["at most 8388608 parts"]);
    assert_eq!(run("long &[0;2]").succeeds(), "2\n");
    folder.plimsoll("check p.plim --deny-faults").fails(1, &["doubled(t = …, x = 127)"]);
}
