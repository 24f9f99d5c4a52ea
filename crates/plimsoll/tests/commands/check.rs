//! `plimsoll check`: diagnostics, verdicts and witnesses.

use crate::{Folder, json};

const PICK: (&str, &str) =
    ("pick.plim", "fn main(i: u8, a: [i32; 4]) -> i32 {\n    a[i band 3] band a[i]\n}\n");
const WRONG: (&str, &str) =
    ("wrong.plim", "fn main() -> Word { true }\nfn other() -> Word { nothing }\n");

#[test]
fn each_check_has_a_verdict_and_deny_faults_refuses_the_open_ones() {
    let folder = Folder::with(&[PICK]);
    let report = json(&folder.plimsoll("check pick.plim --json").succeeds());
    assert_eq!(
        (&report["format"], &report["file"], &report["accepted"]),
        (&1.into(), &"pick.plim".into(), &true.into())
    );
    let checks = report["checks"].as_array().unwrap();
    let verdicts: Vec<_> = checks
        .iter()
        .map(|it| format!("{} {} {}", it["kind"], it["line"], it["verdict"]))
        .collect();
    assert_eq!(verdicts, [r#""index" 2 "proved""#, r#""index" 2 "fails""#]);
    assert!(checks[1]["witness"].as_str().unwrap().starts_with("main(i = "));

    folder.plimsoll("check pick.plim --deny-faults").fails(1, &["E0703", "pick.plim:2:"]);
    folder.plimsoll("build pick.plim --deny-faults").fails(1, &["E0703"]);
    assert!(!folder.path("pick.o").exists());
}

#[test]
fn a_failure_comes_with_the_path_to_it() {
    let text = "fn at(xs: &[u8], i: Word) -> u8 {
        if i < 0 { 0 } else { xs[i] }
    }
    fn main(xs: &[u8; 3], wanted: bool) -> u8 {
        let mut seen: u8 = 0;
        for _ in 0..2 { seen = seen bor at(xs, 0); }
        for i in 0..4 {
            if wanted { seen = seen bor at(xs, i); }
        }
        seen
    }";
    let folder = Folder::with(&[("path.plim", text)]);
    let path = "line 6: 2 passes; line 7: pass 4; line 8: true; line 8: into `at`; line 2: false";
    folder.plimsoll("check path.plim --deny-faults").fails(1, &["wanted = true", path]);
    let report = json(&folder.plimsoll("check path.plim --json").succeeds());
    assert_eq!(report["checks"][0]["path"][1], "line 7: pass 4");
}

#[test]
fn every_file_and_every_mistake_is_reported() {
    let folder = Folder::with(&[PICK, WRONG]);
    let printed = folder
        .plimsoll("check wrong.plim pick.plim --json")
        .fails(1, &["wrong.plim:1:21", "wrong.plim:2:22"]);
    let reports: Vec<_> = printed.lines().map(json).collect();
    assert_eq!((&reports[0]["accepted"], &reports[1]["accepted"]), (&false.into(), &true.into()));
    assert_eq!(reports[0]["diagnostics"].as_array().unwrap().len(), 2);
    assert_eq!(reports[0]["diagnostics"][1]["line"], 2);
    folder
        .plimsoll("check absent.plim wrong.plim")
        .fails(2, &["cannot read absent.plim", "wrong.plim:1:21"]);
}

#[test]
fn a_loop_with_no_bound_is_offered_a_limit() {
    let folder = Folder::with(&[("open.plim", "fn main(n: Word) {\n    for _ in 0..n {}\n}")]);
    folder.plimsoll("check open.plim").fails(1, &["E0701", "open.plim:2:", "`limit`"]);
}

#[test]
fn an_import_is_found_beside_its_file_and_a_fault_names_it() {
    let folder = Folder::with(&[]);
    std::fs::create_dir(folder.path("src")).unwrap();
    folder.write("src/top.plim", "import part;\nfn main(x: Word) -> Word { part::inverse(x) }");
    folder.write("src/part.kel", "pub fn inverse(x: Word) -> Word { 1 / x }");
    folder.plimsoll("run src/top.plim 0 --engine vm").fails(3, &["division at src/part.kel:1:35"]);
}

#[test]
fn loops_that_no_time_bound_can_cover_are_refused() {
    let nest = |passes: u64| {
        format!(
            "fn inner() {{ for _ in 0..0x100000000 {{}} }}\nfn main() {{ for _ in 0..{passes} {{ inner(); }} }}"
        )
    };
    let folder = Folder::with(&[("over.plim", &nest(1 << 32)), ("under.plim", &nest(1 << 20))]);
    folder.plimsoll("check over.plim").fails(1, &["E0705", "over.plim:2:", "`limit`"]);
    folder.plimsoll("check under.plim").succeeds();
}

#[test]
fn a_file_that_imports_itself_is_told_so() {
    let folder = Folder::with(&[("own.plim", "import own;\nfn main() {}")]);
    folder.plimsoll("check own.plim").fails(1, &["it is this file"]);
}

#[test]
fn an_enum_is_cast_with_no_check_to_a_type_that_holds_every_variant() {
    let program = "enum Code { A = 1, B = 200 } enum Reply { Value(u16), Error(Code) }
        fn reply(x: u16) -> Reply { if x > 3 { Reply::Value(x) } else { Reply::Error(Code::B) } }
        fn main(x: u16) -> Word {
            match reply(x) { Reply::Value(_) => 0, Reply::Error(code) => code as TYPE as Word }
        }";
    let [wide, narrow] = ["u8", "i8"].map(|ty| program.replace("TYPE", ty));
    let folder = Folder::with(&[("wide.plim", &wide), ("narrow.plim", &narrow)]);
    folder.plimsoll("check wide.plim --deny-faults").succeeds();
    assert_eq!(folder.plimsoll("run wide.plim 0").succeeds(), "200\n");
    folder.plimsoll("run narrow.plim 0").fails(3, &["narrowing"]);
}
