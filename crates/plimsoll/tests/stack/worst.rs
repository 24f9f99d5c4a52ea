//! How close the cycle bounds come to the cores' RTL, on kernels driven with their worst inputs.

use std::path::{Path, PathBuf};

use plimsoll::ir::Native;
use plimsoll::{Instance, Value};
use plimsoll_fuzz::Emulator;
use plimsoll_trace::{Board, Observed, Simulator};

use crate::programs::{Built, kernels};

/// Which side of a branch is the longer is the compiler's choice, so a kernel that branches on its
/// data has an input for each side.
type Inputs = Vec<Vec<Value>>;

fn array(length: i128, element: impl Fn(i128) -> i128) -> Value {
    Value::Array((0..length).map(|index| Value::Int(element(index))).collect())
}

fn same(length: i128, element: i128) -> Value {
    array(length, |_| element)
}

fn grid(rows: usize, columns: i128, element: i128) -> Value {
    Value::Array(vec![same(columns, element); rows])
}

fn each<const N: usize>(choices: [i128; N], input: impl Fn(i128) -> Vec<Value>) -> Inputs {
    choices.map(input).into()
}

/// The integer kernels of the benchmark, but for the two whose worst input is not known: a heap
/// sort, and a state machine that cannot stay in its slowest state.
fn of_the_benchmark() -> Vec<(&'static str, Inputs)> {
    let interpreted = (0..8).chain([5 + 7 * 8]).map(|code| vec![same(1024, code)]).collect();
    vec![
        ("blur", vec![vec![grid(34, 66, 9), grid(32, 64, 0)]]),
        ("checksum", vec![vec![same(2048, 9)]]),
        ("crc32", vec![vec![same(1500, 9)]]),
        ("dot", vec![vec![same(2048, 9), same(2048, -9)]]),
        ("energy", vec![vec![same(2048, 9)]]),
        ("fir_words", vec![vec![same(16, 9), same(527, 9), same(512, 0)]]),
        (
            "gain",
            each([0, 32767, -32768], |it| vec![Value::Int(32767), same(2048, it), same(2048, 0)]),
        ),
        ("histogram", vec![vec![same(2048, 9), same(256, 0)]]),
        (
            "insertion_sort",
            each([1, 1 << 32], |step| vec![array(128, |i| -step * (i + 1)), same(128, 0)]),
        ),
        ("interpreter", interpreted),
        ("matrix_words", vec![vec![same(576, 9), same(576, 9), same(576, 0)]]),
        ("servo", each([0, 999_999, -999_999], |it| vec![same(1024, it), same(1024, 0)])),
        ("slip", each([0, 0xC0, 0xDB], |it| vec![same(1500, it), same(3001, 0)])),
    ]
}

fn of_their_own() -> Vec<(&'static str, Inputs)> {
    use Value::Int;
    vec![
        ("autocorrelation", vec![vec![same(64, 9), same(16, 0)]]),
        ("binary_search", each([-1, 1023], |key| vec![array(1023, |i| i), Int(key)])),
        ("bubble_sort", vec![vec![array(48, |i| -i)]]),
        ("crc_by_bits", each([0, 0x55, 0xff], |it| vec![same(64, it)])),
        ("find", each([1, 199], |at| vec![array(200, |i| i), Int(at + 1)])),
        ("fir_q15", each([0, 32767, -32768], |it| vec![same(32, 32767), same(32, it), Int(it)])),
        ("hexadecimal", each([0, 0xff], |it| vec![same(64, it), same(128, 0)])),
        ("library_insertion", vec![vec![array(64, |i| -i)]]),
        ("modbus", vec![vec![same(256, 9)]]),
        ("peak", each([1, -1], |step| vec![array(256, |i| step * i)])),
        ("ratios", vec![vec![same(64, 4_000_000_000), same(64, 1), same(64, 0)]]),
        ("reverse", vec![vec![array(255, |i| i)]]),
        ("sieve", vec![vec![same(256, 0)]]),
        ("square_root", each([0, u32::MAX.into()], |n| vec![Int(n)])),
        ("stages", vec![vec![same(64, 9)]]),
        ("substitute", vec![vec![grid(24, 24, 0), same(24, 9)]]),
        ("transpose", vec![vec![grid(20, 20, 9)]]),
    ]
}

/// The bound on an entry's cycles over the most that any of its inputs takes.
fn excess(built: &Built, board: &Board, entry: &str, inputs: Inputs) -> f64 {
    let (compiled, object) = (&built.compiled, std::fs::read(&built.object).unwrap());
    let (symbols, id) = (compiled.symbols().unwrap(), compiled.interface().entry_named(entry));
    let (emulator, calls) = Emulator::watched(&compiled.program, &symbols, board, &object);
    let mut instance = Instance::new(compiled.interface(), emulator);
    for mut arguments in inputs {
        let mut no_natives = |_: &Native, _: &mut [Value]| Err(1);
        instance.call(id.unwrap(), &mut arguments, &mut no_natives).unwrap();
    }
    drop(instance);

    let symbol = symbols.entry(id.unwrap());
    let seen = Observed::most(&calls.recv().unwrap()[symbol]);
    let bounds = built.entries.iter().find(|it| it.symbol == symbol).unwrap();
    let bound = bounds.cycles.bound().unwrap();
    let excess = bound as f64 / seen.cycles as f64;
    println!("{} {symbol}: bound {bound}, saw {}, {excess:.3}", built.target, seen.cycles);
    assert!(seen.cycles <= bound, "{bounds:#?}");
    assert_eq!(Some(seen.stack_bytes), bounds.stack_bytes.bound(), "{symbol}");
    excess
}

fn bounds_are_close(core: &'static str) {
    let simulator = Simulator::build(core, Path::new(env!("CARGO_TARGET_TMPDIR")));
    let board = Board::Simulated(simulator, 0);
    let mut excesses = Vec::new();
    for (name, inputs) in of_the_benchmark() {
        let source = kernels().into_iter().find(|path| path.file_stem().unwrap() == name).unwrap();
        excesses.push(excess(&Built::new(&source, core), &board, "run", inputs));
    }
    let own = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/stack/worst.plim");
    let built = Built::new(&own, core);
    excesses.extend(of_their_own().into_iter().map(|(name, it)| excess(&built, &board, name, it)));

    let mean = (excesses.iter().map(|it| it.ln()).sum::<f64>() / excesses.len() as f64).exp();
    let worst = excesses.iter().copied().fold(1.0, f64::max);
    println!("{core}: {} kernels, geometric mean {mean:.4}, worst {worst:.3}", excesses.len());
    assert!(mean <= 1.03 && worst < 1.25);
}

#[test]
fn picorv32_bounds_are_close() {
    bounds_are_close("picorv32");
}

#[test]
fn ibex_bounds_are_close() {
    bounds_are_close("ibex");
}
