//! The verifier's bounds: through calls and loops, exact where one path is the longest.

use plimsoll_runtime::{LoadError, Module, Note, Trust};

use crate::harness::{Case, bound, notes, verify};
use crate::programs::TANGLE;

/// The blocks of a nest of loops with these lengths around `work`.
fn nest(lengths: &[u64], work: &str) -> String {
    let mut text = String::new();
    for (n, length) in lengths.iter().enumerate() {
        text += &format!("jump blockh{n}(0:u64)\nblockh{n}(vi{n}: u64):\n");
        text += &format!("loop {length}:u64, blockb{n}, blockx{n}, max {length}\nblockb{n}:\n");
    }
    text += work;
    (0..lengths.len()).rev().for_each(|n| text += &format!("\ncontinue blockh{n}\nblockx{n}:"));
    text + "\nreturn\n"
}

fn caller(outer: u64, inner: u64, work: &str) -> Case {
    let callee = format!("fn0 = function () \"callee\"\nblock0:\n{}", nest(&[inner], work));
    let main = nest(&[outer], "call fn0");
    Case::new(&format!("{callee}fn1 = function () \"main\"\nblock0(vw: ptr):\n{main}"))
}

fn cost(case: &Case) -> u64 {
    bound(&verify(&case.file).unwrap(), &case.file).cost
}

const WORK: &str = "store field0, vi0";

#[test]
fn a_callee_that_loops_a_million_times_raises_its_caller_a_million_fold() {
    let [once, twice, million] = [1, 2, 1_000_000].map(|passes| cost(&caller(1, passes, WORK)));
    assert!(twice > once);
    assert_eq!(million - once, 999_999 * (twice - once));
}

#[test]
fn a_nest_of_twenty_thousand_squared_is_bounded_above_400_million() {
    assert!(cost(&Case::main(&nest(&[20_000, 20_000], WORK))) > 400_000_000);
}

#[test]
fn a_bound_past_64_bits_is_refused() {
    assert!(verify(&Case::main(&nest(&[1 << 31, 1 << 31], WORK)).file).is_ok());
    let case = Case::main(&nest(&[1 << 32, 1 << 32], WORK));
    assert_eq!(verify(&case.file).unwrap_err(), LoadError::Unbounded);
    assert_eq!(verify(&caller(1 << 40, 1 << 40, WORK).file).unwrap_err(), LoadError::Unbounded);
}

#[test]
fn a_single_path_meets_its_bounds_exactly() {
    let case = caller(3, 7, "fill field0, 1, 64, 8\nvs: i32 = call native1\nstore field0, vs");
    let (usage, bound) = (case.agree([[0; 8]]), bound(&verify(&case.file).unwrap(), &case.file));
    assert_eq!((usage.cost, usage.slots), (bound.cost, bound.slots));
}

#[test]
fn a_break_in_the_last_pass_meets_the_bound_exactly() {
    let case = Case::main(
        "va: i64 = load vw
         jump block1(0:i64)
         block1(vi: i64):
         loop 9:i64, block2, block5, max 9
         block2:
         vc: bool = eq vi, va
         branch vc, block4, block3
         block3:
         continue block1
         block4:
         fill field0, 1, 64, 8
         jump block5
         block5:
         return",
    );
    assert_eq!(case.agree([[8; 8]]).cost, cost(&case));
}

#[test]
fn copies_are_charged_by_size() {
    let copy = |bytes| {
        cost(&Case::main(&format!("vt: ptr = alloc 8000, 8\ncopy vt, vt, {bytes}, 8\nreturn")))
    };
    assert_eq!(copy(8000) - copy(16), 998);
}

#[test]
fn each_native_has_its_most_calls() {
    let case = caller(3, 7, "vs: i32 = call native1");
    let (module, mut notes) = (verify(&case.file).unwrap(), notes(&case.file));
    let calls = [0, 1]
        .map(|native| module.native_calls(native, &mut notes).unwrap().entry(0).unwrap().cost);
    assert_eq!(calls, [0, 21]);
}

#[test]
fn the_verifier_works_in_little_memory_and_says_when_it_has_too_little() {
    let file = Case::new(TANGLE).file;
    assert!(Module::verify(&file, Trust::Unsigned, &mut [Note::default(); 24]).is_ok());
    assert_eq!(
        Module::verify(&file, Trust::Unsigned, &mut [Note::default(); 5]).unwrap_err(),
        LoadError::TooFewNotes
    );
}
