//! `run` on CSV and WAV files. `sox` makes the WAV files, reads ours and is the peer for a filter.

use crate::Folder;

const GAP: &str = "struct Reading { target: f32, measured: f32 }
    loop main(reading: Reading) -> f32 { yield reading.target - reading.measured }";

fn csv(program: &str, text: &str) -> crate::Outcome {
    Folder::with(&[("p.plim", program), ("in.csv", text)])
        .shell("plimsoll run p.plim --engine vm --input in.csv")
}

#[test]
fn a_csv_as_people_save_it_gives_the_clean_result() {
    for text in [
        "target,measured\n5,1.5\n2,4\n",
        "5,1.5\n2,4",
        "\u{feff}Target,MEASURED\r\n5,1.5\r\n\r\n2,4\r\n",
        "target,measured\r5,1.5\r2,4\r",
        "Oven log, 3 May\n\nTime,Measured (°C),\"Target [°C]\",\n0:01, 1.5 ,5,\n,,,\n0:02,4,\"2\",\n",
        "sep=;\nOven, left;\nreading.target;reading.measured\n5;1,5\n2;4\n;\n",
        "5,000\t1,5\n2\t4\n",
        "Oven log\n5\t1.5\n2\t4\n",
    ] {
        let ran = csv(GAP, text);
        assert_eq!((ran.code, &*ran.stdout), (0, "3.5\n-2.0\n"), "{text:?}: {}", ran.stderr);
    }
}

#[test]
fn a_csv_that_is_ambiguous_or_wrong_is_refused_with_its_cause() {
    for (text, cause) in [
        ("target,actual\n5,1\n", "no column is headed `reading.measured`"),
        ("target,measured,Target\n5,1,6\n", "more than one heading for `reading.target`"),
        ("target,measured\n5,1,5\n", "row 2: it has 3 cells where 2"),
        ("5,1,5\n", "row 1: it has 3 cells where 2"),
        ("5,1O\n2,4\n", "row 1: `reading.measured`: `1O`"),
        (
            "target,measured\r\n\r\n5,1\r\n\r\n2,\r\n",
            "row 5: `reading.measured`: the cell is empty",
        ),
        ("target,measured\n5,1\n\n2", "row 4: `reading.measured`: the row ends"),
        ("target\tmeasured\n5,000\t1.5\n", "`5,000` may be a decimal point or mark thousands"),
        ("t\0a\0r\0", "UTF-16"),
        ("target,measured,note\n5,1,\"open\n2,4,\n", "a quote that opens in row 2 is never closed"),
        ("(5),1\n", "row 1: `reading.target`: the brackets in `(5)` may mean a negative"),
        ("５,1\n2,4\n", "row 1: `reading.target`"),
        ("1.250;1,5\n", "the point in `1.250` may be a decimal point or mark thousands"),
    ] {
        let ran = csv(GAP, text);
        assert!(ran.code == 2 && ran.stderr.contains(cause), "{text:?}: {ran:?}");
    }
}

#[test]
fn an_integer_may_be_written_as_a_spreadsheet_does_unless_that_is_ambiguous() {
    let program = "loop main(x: (i32, Fixed<4>)) -> (i32, Fixed<4>) { yield x }";
    let folder = Folder::with(&[("p.plim", program), ("in.tsv", "3.0\t2.5E-01\n−1.2E+04\t−1\n")]);
    folder.stdout("plimsoll run p.plim --engine vm --input in.tsv --output out.tsv");
    assert_eq!(folder.text("out.tsv"), "output.0\toutput.1\n3\t0.25\n-12000\t-1.0\n");
    for (row, cause) in [
        ("12.000,1", "mark thousands"),
        ("12,000;1", "mark thousands"),
        ("1.5,1", "`1.5` is not a value of type `i32`"),
    ] {
        csv(program, row).fails(2, &[cause]);
    }
}

#[test]
fn cells_of_every_kind_pass_through_and_text_stays_text() {
    let program = "enum Mode { Idle, Run(u8) } newtype Volts = Fixed<8>;
        struct Row { note: Text, mode: Mode, on: bool, level: Volts, at: (i8, i8) }
        fn main(row: Row) -> Row { row }";
    let input = "at[1],at[0],note,mode,on,level\n2,1,\"a,\"\"b\"\"\",Run(3),TRUE,1.5\n-2,-1,=1+1,Mode::Idle,0,-2.25\n";
    let folder = Folder::with(&[("p.plim", program), ("in.csv", input)]);
    folder.stdout("plimsoll run p.plim --input in.csv --output out.CSV");
    let expected = "note,mode,on,level,at.0,at.1\n\"a,\"\"b\"\"\",Mode::Run(3),true,1.5,1,2\n'=1+1,Mode::Idle,false,-2.25,-1,-2\n";
    assert_eq!(folder.text("out.CSV"), expected);
}

#[test]
fn a_fault_names_its_row_or_sample_and_keeps_the_output() {
    let folder = Folder::with(&[
        ("p.plim", "loop main(x: i16) -> i16 { yield x * 2 }"),
        ("same.plim", "loop main(x: i16) -> i16 { yield x }"),
        ("in.csv", "x\n1\n\n-2\n20000\n4\n"),
    ]);
    folder.stdout("plimsoll run same.plim --input in.csv --output in.wav --sample-rate 8000");
    for (input, place) in [("in.csv", "in.csv, row 5"), ("in.wav", "in.wav, sample 3")] {
        for output in ["out.csv", "out.wav"] {
            let ran = folder.shell(&format!(
                "rm -f out.*; plimsoll run p.plim --input {input} --output {output}"
            ));
            assert!(ran.code == 3 && ran.stderr.contains(place), "{ran:?}");
            assert_eq!(
                folder.stdout(&format!("plimsoll run same.plim --engine vm --input {output}")),
                "2\n-4\n"
            );
        }
    }
    assert_eq!(folder.stdout("soxi -r out.wav; soxi -s out.wav"), "8000\n2\n");
}

#[test]
fn samples_are_never_rescaled() {
    let folder = Folder::with(&[]);
    folder.stdout("for b in 16 24; do sox -n -r 8000 -c 1 -b $b $b.wav synth 0.01 sine 300; done; head -c 100 16.wav > cut.wav");
    let run = |ty: &str, value: &str, input: &str| {
        let program = format!("loop main(x: {ty}) -> {ty} {{ yield {value} }}");
        folder.shell(&format!("echo '{program}' > p.plim; plimsoll run p.plim --engine vm --input {input} --output out.wav"))
    };
    for (ran, cause) in [
        (run("f32", "x", "16.wav"), "16-bit integer samples do not fit `f32`"),
        (run("i16", "x", "24.wav"), "take `i32`"),
        (run("(i16, i16)", "x", "16.wav"), "number of channels is 1"),
        (run("i32", "x * 4", "24.wav"), "does not fit 24 bits"),
        (run("i16", "x", "cut.wav"), "sample 29: the file is cut short"),
    ] {
        assert!(
            ran.code == 2 && ran.stderr.contains(cause) && !folder.path("out.wav").exists(),
            "{ran:?}"
        );
    }
    for (ty, input) in [("Word", "16.wav"), ("i32", "24.wav")] {
        assert_eq!(run(ty, "x", input).code, 0);
        folder.stdout(&format!("sox {input} a.raw && sox out.wav b.raw && cmp a.raw b.raw"));
    }
}

#[test]
fn a_text_keeps_its_spaces_but_for_the_one_that_the_header_has_too() {
    let program = "fn main(id: u8, note: Text) -> Text { note }";
    assert_eq!(csv(program, "id, note\n1, a b\n").succeeds(), "\"a b\"\n");
    assert_eq!(csv(program, "id,note\n1, a b\n").succeeds(), "\" a b\"\n");
}

#[test]
fn rows_above_the_header_are_not_dropped_in_silence() {
    let ran = csv(GAP, "9,1\ntarget,measured\n5,1\n");
    assert!(ran.stderr.contains("skipping row 1, which looks like data"), "{ran:?}");
    assert_eq!(ran.succeeds(), "4.0\n");
}

#[test]
fn a_wav_may_have_metadata_and_must_state_its_length() {
    let folder = Folder::with(&[("p.plim", "loop main(x: i16) -> i16 { yield x }")]);
    folder.stdout("plimsoll run p.plim --engine vm 5 -6 --output in.wav");
    let clean = folder.read("in.wav");
    let (head, data) = clean.split_at(clean.len() - 12);
    let run = |parts: &[&[u8]]| {
        folder.write("in.wav", parts.concat());
        folder.plimsoll("run p.plim --engine vm --input in.wav")
    };
    assert_eq!(run(&[head, b"iXML\x03\0\0\0<a>\0", data]).succeeds(), "5\n-6\n");
    assert_eq!(run(&[head, b"data\0\0\0\0"]).succeeds(), "");
    for length in [0, u32::MAX] {
        run(&[head, b"data", &length.to_le_bytes(), &data[8..]]).fails(2, &["state its length"]);
    }
}

#[test]
fn a_biquad_agrees_with_sox_by_steps_and_by_blocks_on_both_engines() {
    let program = include_str!("../../../../bench/signal/low_pass.plim");
    let folder = Folder::with(&[("p.plim", program)]);
    folder.stdout("sox -R -n -r 48000 -c 2 -b 16 in.wav synth 0.2 pinknoise sine 440 gain -6; sox -D in.wav sox.wav lowpass 1000");
    let samples = |name: &str| -> Vec<i16> {
        hound::WavReader::open(folder.path(name)).unwrap().samples().map(Result::unwrap).collect()
    };
    let peer = samples("sox.wav");
    for flags in [
        "--engine vm",
        "--engine native",
        "--engine vm --entry block",
        "--engine native --entry block",
    ] {
        folder.stdout(&format!("plimsoll run p.plim {flags} --input in.wav --output out.wav"));
        let ours = samples("out.wav");
        assert!(
            ours.len() == peer.len() && ours.iter().zip(&peer).all(|(a, b)| a.abs_diff(*b) <= 1),
            "{flags}"
        );

        // A CSV takes the path that makes a value of each sample.
        folder.stdout(&format!("plimsoll run p.plim {flags} --input in.wav --output out.csv"));
        let rows: String =
            ours.chunks(2).map(|frame| format!("{},{}\n", frame[0], frame[1])).collect();
        assert!(folder.text("out.csv") == format!("output.0,output.1\n{rows}"), "{flags}");
    }
    assert_eq!(
        folder.stdout(
            "plimsoll run p.plim --input in.wav --output out.wav --steps 5000; soxi -s out.wav"
        ),
        "5000\n"
    );
    let piped = folder.shell("plimsoll run p.plim --input in.wav | head -n 1");
    assert_eq!((piped.stdout.lines().count(), &*piped.stderr), (1, ""));
}
