//! Each kind of value is read, passed through a program and printed.

use crate::{Folder, PLIMSOLL};

const TYPES: &str = "struct Point { x: i16, y: bool }
enum Mode { Idle, Run(u8), Move { to: Point } }
newtype Metres = Word;\n";

fn echo(ty: &str, input: &str) -> crate::Outcome {
    let folder =
        Folder::with(&[("echo.plim", &format!("{TYPES}loop main(x: {ty}) -> {ty} {{ yield x }}"))]);
    folder.execute(PLIMSOLL, &["run", "echo.plim", "--engine", "vm"], input)
}

#[test]
fn printed_values_read_back() {
    for (ty, values) in [
        ("Word", "-9223372036854775808\n0\n"),
        ("u64", "18446744073709551615\n"),
        ("Float", "2.0\n-0.0\n1e16\n1.5e-7\nNaN\n-inf\n"),
        ("f32", "0.1\n3.4028235e38\n"),
        ("Fixed<16>", "1.5Fixed<16>\n-0.25Fixed<16>\n"),
        ("Multiword<2>", "Multiword::<2>(1, -1)\n"),
        ("Text", "\"\"\n\"it's \\\"é\\\"\\n\"\n"),
        ("(Byte, [bool; 2], ())", "(255, [true, false], ())\n"),
        ("Mode", "Mode::Idle\nMode::Run(4)\nMode::Move { to: Point { x: -1, y: true } }\n"),
        ("Option<Metres>", "Option::None\nOption::Some(Metres(3))\n"),
    ] {
        assert_eq!(echo(ty, values).succeeds(), values, "{ty}");
    }
}

#[test]
fn other_spellings_are_read() {
    assert_eq!(echo("[u8; 2]", "[b'a', 0x10]\n[1_0; 2]").succeeds(), "[97, 16]\n[10, 10]\n");
    assert_eq!(echo("f64", "3\n.5\n1E3").succeeds(), "3.0\n0.5\n1000.0\n");
    assert_eq!(
        echo("(Mode, Point)", "(Run(1), Point { y: false, x: 2 })").succeeds(),
        "(Mode::Run(1), Point { x: 2, y: false })\n"
    );
}

#[test]
fn a_misfit_names_the_part_and_its_type() {
    for (ty, value, saying) in [
        ("[u8; 2]", "[1, 256]", "`256` is not a value of type `u8`"),
        ("[u8; 2]", "[1, 2, 3]", "it takes 2 elements"),
        ("[u8; 2]", "[0; 99999999999]", "it takes 2 elements"),
        ("f32", "1e39", "`1e39` is not a value of type `f32`"),
        ("f64", "1,5", "`1,5` is not a value of type `f64`"),
        ("Mode", "Mode::Walk", "its variants are Idle, Run, Move"),
        ("Point", "Point { x: 1 }", "member `y` is missing"),
        ("Point", "{ x: 1, y: true }", "write `Point { x: …, y: … }`"),
        ("[u8; 2]", "[1,", "the end of the value"),
        ("Text", "hello", "double quotes"),
        ("Text", "hello there", "double quotes"),
        ("(Word, Float)", "(1, x)", "`x` is not a value of type `Float`"),
        ("Word", "1.5", "`Word`"),
        ("bool", "1", "`bool`"),
    ] {
        echo(ty, value).fails(2, &[saying, "line 1"]);
    }
}
