//! Keeps `docs/errors.md` in step with the codes that the workspace uses.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// The codes in `text` that stand between two of `quote`.
fn codes(text: &str, quote: char) -> impl Iterator<Item = String> {
    let is_code = |word: &&str| {
        word.len() == 5
            && word.starts_with(['E', 'W'])
            && word[1..].bytes().all(|b| b.is_ascii_digit())
    };
    text.split(quote).filter(is_code).map(str::to_owned)
}

fn gather(path: &Path, used: &mut BTreeSet<String>) {
    if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| gather(&entry.unwrap().path(), used));
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        used.extend(codes(&fs::read_to_string(path).unwrap(), '"'));
    }
}

pub fn every_code_is_explained() {
    let mut used = BTreeSet::new();
    for package in fs::read_dir(crate::folder("..")).unwrap() {
        gather(&package.unwrap().path().join("src"), &mut used);
    }
    let page = fs::read_to_string(crate::folder("../../docs/errors.md")).unwrap();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| ")?.split_once(" |"));
    let explained: BTreeSet<String> = rows.flat_map(|(first, _)| codes(first, '`')).collect();
    let differing: Vec<_> = used.symmetric_difference(&explained).collect();
    assert!(differing.is_empty(), "docs/errors.md and the source differ on {differing:?}");
}
