//! `plimsoll build`: its outputs, limits and facts.

use crate::{Folder, json};

pub const WINDOW: (&str, &str) = (
    "window.plim",
    "private data ring { samples: [i32; 100], next: u8 }
loop main(x: i32) -> i32 {
    ring.samples[ring.next] = x;
    ring.next = (ring.next + 1) % 100;
    let mut sorted = ring.samples;
    sorted[ring.next] = 0;
    let mut most = 0;
    for s in sorted { most = most.max(s); }
    yield most
}",
);

pub const PLAYER: (&str, &str) =
    ("player.plim", "use host::play\nfn main(n: Word) { for i in 0..3 { host::play(n + i); } }");

#[test]
fn the_report_the_header_and_the_symbols_agree() {
    let folder = Folder::with(&[WINDOW]);
    let report = json(
        &folder
            .plimsoll("build window.plim -o out --json --emit obj,header,bytecode,ir,llvm,asm,rust")
            .succeeds(),
    );
    assert_eq!((&report["format"], &report["target"]), (&1.into(), &"x86-64".into()));
    assert_eq!(report["memory"], json(r#"{ "state_bytes": 408, "arena_bytes": 400 }"#));
    let step = &report["entries"][0];
    assert_eq!(step["symbol"], "window_step");
    assert!(
        step["vm_cost"].as_u64().unwrap() > 100
            && step["vm_slot_bytes"].is_u64()
            && step["cycles"].is_null()
    );

    let stack = step["stack_bytes"].as_u64().unwrap();
    assert!(
        folder.text("out/window.h").contains(&format!("#define WINDOW_STEP_STACK_BYTES {stack}\n"))
    );
    assert!(
        folder
            .tool("nm out/window.o")
            .succeeds()
            .contains(&format!("{stack:016x} A window_step_stack_bytes\n"))
    );
    plimsoll::ir::text::parse(&folder.text("out/window.ir")).unwrap();
    for (file, holding) in
        [("window.ll", "@window_step"), ("window.s", "window_step:"), ("window.rs", "window_step")]
    {
        assert!(folder.text(&format!("out/{file}")).contains(holding), "{file}");
    }
}

#[test]
fn limits_hold_to_the_byte_and_a_failed_build_leaves_earlier_outputs() {
    let folder = Folder::with(&[WINDOW]);
    let report = json(&folder.plimsoll("build window.plim --json").succeeds());
    let most = |key| {
        report["entries"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it[key].as_u64().unwrap())
            .max()
            .unwrap()
    };
    let object = folder.read("window.o");
    for (flag, bound, saying) in [
        ("--max-stack", most("stack_bytes"), "bytes in window_"),
        ("--max-memory", most("stack_bytes") + 808, "state 408 + arena 400"),
        ("--max-instructions", most("instructions"), "instructions"),
    ] {
        folder.plimsoll(&format!("build window.plim {flag} {bound:#x}")).succeeds();
        assert_eq!(folder.read("window.o"), object, "builds are reproducible");
        folder.write("window.o", "old");
        let printed = folder
            .plimsoll(&format!("build window.plim --json {flag} {}", bound - 1))
            .fails(1, &[saying]);
        assert_eq!((json(&printed), folder.text("window.o")), (report.clone(), "old".into()));
    }
    folder.plimsoll("build window.plim --max-cycles 1000000").fails(1, &["no timing model"]);
    folder.write("window.plim", "fn main(");
    folder.plimsoll("build window.plim").fails(1, &["window.plim:1:"]);
    assert_eq!(folder.text("window.o"), "old");
}

#[test]
fn one_output_that_cannot_be_written_stops_them_all() {
    let folder = Folder::with(&[WINDOW, ("window.o", "old")]);
    std::fs::create_dir(folder.path("window.h")).unwrap();
    folder.plimsoll("build window.plim").fails(2, &["cannot write window.h"]);
    assert_eq!(folder.text("window.o"), "old");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 3, "no temporary file is left");
}

#[test]
fn a_native_leaves_figures_open_until_facts_close_them() {
    let folder = Folder::with(&[
        PLAYER,
        (
            "facts.toml",
            "\u{feff}[functions.\"host::play\"]\r\nstack_bytes = 100\r\ninstructions = 1000\r\n",
        ),
        ("misspelt.toml", "[functions.host_plya]\nstack_bytes = 100\n"),
    ]);
    let open = json(&folder.plimsoll("build player.plim --json").succeeds())["entries"][0].take();
    assert!(
        open["stack_bytes"].is_null() && open["open"][0].as_str().unwrap().contains("host_play")
    );
    assert_eq!(open["natives"][0]["most_calls"], 3);
    assert!(!folder.text("player.h").contains("PLAYER_MAIN_STACK_BYTES"));
    folder.plimsoll("build player.plim --max-stack 100000").fails(1, &["host_play", "--facts"]);

    let closed =
        json(&folder.plimsoll("build player.plim --json --facts facts.toml").succeeds())["entries"]
            [0]
        .take();
    assert_eq!(closed["stack_bytes"], open["natives"][0]["stack_depth"].as_u64().unwrap() + 100);
    assert_eq!(closed["instructions"], open["own"]["instructions"].as_u64().unwrap() + 3000);
    folder.plimsoll("build player.plim --facts misspelt.toml").fails(1, &["host_plya"]);
}

#[test]
fn any_file_name_gives_outputs_of_that_name() {
    let folder = Folder::with(&[("2nd é.v1.plim", "fn main() -> Word { 1 }")]);
    folder.execute(crate::PLIMSOLL, &["build", "2nd é.v1.plim"], "").succeeds();
    assert!(folder.path("2nd é.v1.o").exists());
    folder.execute("cc", &["-fsyntax-only", "2nd é.v1.h"], "").succeeds();
}

#[test]
fn the_example_linker_script_holds_the_stack_to_its_bound() {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
    let folder = Folder::with(&[]);
    std::fs::copy(format!("{examples}/pid/pid.plim"), folder.path("pid.plim")).unwrap();
    std::fs::copy(format!("{examples}/linker/firmware.ld"), folder.path("firmware.ld")).unwrap();
    let report = json(&folder.plimsoll("build pid.plim --json").succeeds());
    let needed = 512 + report["entries"][0]["stack_bytes"].as_u64().unwrap();
    let link = |bytes| {
        folder.tool(&format!(
            "ld.lld-22 --defsym=stack_bytes={bytes} -T firmware.ld -e pid_step pid.o"
        ))
    };
    link(needed).succeeds();
    link(needed - 1).fails(1, &["the stack is too small"]);
}
