//! `plimsoll fmt` on files, on every program in the repository, and on generated ones.

use plimsoll::{Options, Source, Sources};

use crate::{Folder, repository};

const NEAT: &str = "fn main() -> Word {\n    1 + 2 // three\n}\n";

#[test]
fn files_are_rewritten_unless_they_do_not_parse() {
    let (messy, broken) = ("\u{feff}fn main()->Word{1+2// three\r\n}", "fn main( {");
    let folder =
        Folder::with(&[("messy.plim", messy), ("broken.plim", broken), ("neat.plim", NEAT)]);
    assert_eq!(folder.stdout("plimsoll fmt - < messy.plim"), NEAT);
    assert_eq!(folder.stdout("plimsoll fmt --check neat.plim"), "");

    let checked = folder.shell("plimsoll fmt --check neat.plim messy.plim");
    assert_eq!(
        (checked.code, &*checked.stderr, &*folder.text("messy.plim")),
        (1, "messy.plim:1: not formatted\n", messy)
    );

    let ran = folder.shell("plimsoll fmt broken.plim messy.plim");
    assert!(ran.code == 1 && ran.stderr.contains("broken.plim:1:"), "{ran:?}");
    assert_eq!((&*folder.text("broken.plim"), &*folder.text("messy.plim")), (broken, NEAT));
    assert_eq!(folder.shell("plimsoll fmt absent.plim neat.plim").code, 2);
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let folder = Folder::with(&[]);
    let script = "source ./script; COMP_WORDS=(plimsoll check --de); COMP_CWORD=2; _plimsoll plimsoll --de check; echo $COMPREPLY";
    assert_eq!(
        folder.stdout(&format!("plimsoll completions bash > script; bash -c '{script}'")),
        "--deny-faults\n"
    );
}

fn formatted(text: &str) -> Option<String> {
    let mut sources = Sources::new();
    let file = sources.add("", text);
    plimsoll_syntax::format(&sources, file).ok()
}

/// The front end's IR, without source positions.
fn ir(source: Source) -> Option<String> {
    let options =
        Options { optimise: false, keep_reference: true, verify: false, ..Options::default() };
    let mut module = plimsoll::compile(source, &options).ok()?.reference?;
    let sites = std::mem::take(&mut module.interface.sites);
    for block in module.functions.values_mut().flat_map(|function| function.blocks.values_mut()) {
        if let plimsoll::ir::Terminator::Loop { location, .. } = &mut block.terminator {
            *location = Default::default();
        }
    }
    // Sites are numbered by position, so each is known here by its kind.
    let text = module.to_string();
    let kind_of = |word: &str| {
        Some(sites.values().nth(word.strip_prefix("site")?.parse().ok()?)?.kind.name())
    };
    let words = text.split_inclusive(|c: char| !c.is_alphanumeric());
    Some(
        words
            .map(|word| {
                kind_of(word.trim_end_matches(|c: char| !c.is_alphanumeric())).unwrap_or(word)
            })
            .collect(),
    )
}

#[test]
fn formatting_is_stable_and_keeps_the_ir() {
    let folders = ["bench", "crates", "examples"].map(|it| repository().join(it));
    let paths = folders.iter().flat_map(|folder| plimsoll_trace::files(folder, "plim"));
    let mut compared = 0;
    let seeds = std::env::var("FORMAT_SEEDS").map_or(20, |it| it.parse().unwrap());
    let generated = (0..seeds).map(|seed| {
        Source::new(format!("seed {seed}"), plimsoll_fuzz::Plan::new(seed).generate().source)
    });
    for source in paths.filter_map(|path| Source::read(path).ok()).chain(generated) {
        let Some(text) = formatted(&source.text) else { continue };
        assert_eq!(formatted(&text).as_ref(), Some(&text), "{}", source.name);
        if text != source.text {
            let name = source.name.clone();
            let [after, before] = [Source { text, ..source.clone() }, source].map(ir);
            assert!(before == after, "{name}");
            compared += usize::from(before.is_some());
        }
    }
    println!("the IR of {compared} programs whose text changed is the same");
    assert!(compared >= 30, "{compared}");
}
