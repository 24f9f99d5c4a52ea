use crate::build::{PLAYER, WINDOW};
use crate::{Folder, json};

const HOST: &str = r#"#include "player.h"
#include "window.h"
int32_t host_play(int64_t note) { volatile char scratch[600]; scratch[0] = (char)note; return scratch[0] == 99; }
int main(void) { player_state state; player_init(&state); return (int)player_main(&state, 1); }
"#;

fn replaced(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

#[test]
fn an_object_gives_the_figures_of_its_build_on_every_target() {
    let folder = Folder::with(&[WINDOW]);
    for target in plimsoll::Target::ALL {
        let built = json(
            &folder.plimsoll(&format!("build window.plim --json --target {target}")).succeeds(),
        );
        let audited = folder.plimsoll("audit window.o --json");
        assert_eq!(audited.stderr, "the certificate holds\n");
        let audited = json(&audited.succeeds());
        for key in ["target", "memory", "entries"] {
            assert_eq!(audited[key], built[key], "{target}");
        }
    }
}

#[test]
fn firmware_closes_the_natives_and_keeps_every_certificate() {
    let folder = Folder::with(&[PLAYER, WINDOW, ("host.c", HOST)]);
    let own =
        json(&folder.plimsoll("build player.plim --json").succeeds())["entries"][0]["own"].take();
    folder.plimsoll("build window.plim").succeeds();
    folder.tool("cc -O1 -fno-stack-protector host.c player.o window.o -o firmware").succeeds();

    let audited = folder.plimsoll("audit firmware --json");
    assert_eq!(audited.stderr, "all 2 certificates hold\n");
    let total = json(&audited.succeeds())["entries"][0]["stack_bytes"].as_u64().unwrap();
    assert!(total >= own["stack_bytes"].as_u64().unwrap() + 600);
    folder
        .plimsoll("audit firmware --entry main --max-stack 600")
        .fails(1, &["bytes in host_play"]);
}

#[test]
fn changed_code_and_lowered_figures_are_rejected() {
    let program = "use host::play\nfn main() { for _ in 0..0x12345 { host::play(); } }";
    let folder = Folder::with(&[("count.plim", program)]);
    let own = |report: String| json(&report)["entries"][0]["own"]["instructions"].as_u64().unwrap();
    let before = own(folder.plimsoll("build count.plim --json").succeeds());
    let object = folder.read("count.o");

    folder.write("longer.o", replaced(&object, &[0x45, 0x23, 1, 0], &[0x45, 0x23, 2, 0]));
    let after =
        own(folder.plimsoll("audit longer.o --json").fails(1, &["not the code", "may take"]));
    assert!(after > before);

    let claim = |figure: u64| format!("\"instructions\":{figure}").into_bytes();
    folder.write("boastful.o", replaced(&object, &claim(before), &claim(before - 1)));
    folder.plimsoll("audit boastful.o").fails(1, &[&format!("may take {before}")]);

    folder.write("newer.o", replaced(&object, b"\"format\":1", b"\"format\":2"));
    folder.plimsoll("audit newer.o").fails(2, &["format 2"]);
}

#[test]
fn a_file_that_is_no_whole_elf_gets_one_line() {
    let folder = Folder::with(&[WINDOW]);
    folder.plimsoll("build window.plim").succeeds();
    folder.write("cut.o", &folder.read("window.o")[..200]);
    for (file, saying) in [("window.plim", "not an ELF"), ("cut.o", "cut short")] {
        let outcome = folder.plimsoll(&format!("audit {file}"));
        assert_eq!(outcome.stderr.lines().count(), 1);
        outcome.fails(2, &[saying]);
    }
}
