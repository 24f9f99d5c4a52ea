//! Files that are linked, damaged or not for us.

use plimsoll_machine::{Error, Figure, Request, analyse};

use crate::build::{Workshop, assembled, code, report};

#[test]
fn linking_changes_no_figure() {
    let workshop = Workshop::default();
    let object = workshop.clang(
        "shapes.o",
        "-c -O2 -fPIC -fno-unroll-loops -fno-vectorize",
        &[&code("shapes.c")],
    );
    let names = [
        "shape_table",
        "shape_table_unchecked",
        "shape_interpreter",
        "shape_callbacks",
        "shape_per_call",
    ];
    let figures = |elf| {
        report(elf, &names)
            .entries
            .into_iter()
            .map(|entry| (entry.stack_bytes, entry.instructions))
            .collect::<Vec<_>>()
    };
    let expected = figures(&object);
    assert!(
        expected
            .iter()
            .all(|(stack, instructions)| stack.bound().is_some() && instructions.bound().is_some())
    );
    let fixed = workshop.clang("fixed", "-no-pie -fuse-ld=lld", &[&code("driver.c"), &object]);
    let movable =
        workshop.clang("movable", "-fPIE -pie -fuse-ld=lld", &[&code("driver.c"), &object]);
    let library = workshop.clang("library.so", "-shared -fuse-ld=lld", &[&object]);
    for linked in [&fixed, &movable, &library] {
        assert_eq!(figures(linked), expected, "{linked:?}");
    }

    let natives = |elf| report(elf, &["shape_natives"]).entries.remove(0).stack_bytes;
    let own = natives(&object).own().unwrap();
    // The stub that a library calls through is its own code, entered with a return address.
    assert_eq!(natives(&library), Figure::Open { own: own + 8, through: vec!["outside".into()] });
    assert!(natives(&fixed).bound().unwrap() > own);
    let cut = Request {
        entries: vec!["shape_natives".into()],
        cut: ["outside".into(), "absent".into()].into(),
        ..Request::default()
    };
    assert_eq!(
        analyse(&std::fs::read(&fixed).unwrap(), &cut).unwrap().entries[0].stack_bytes,
        natives(&object)
    );
}

#[test]
fn a_file_that_cannot_be_read_gets_one_error() {
    let workshop = Workshop::default();
    let object = std::fs::read(assembled(&workshop, "ret", "")).unwrap();
    let request = Request::default();
    assert_eq!(analyse(b"", &request), Err(Error::NotElf));
    assert_eq!(analyse(b"#!/bin/sh", &request), Err(Error::NotElf));
    assert!(matches!(analyse(&object[..object.len() - 20], &request), Err(Error::Malformed(_))));
    let missing = Request { entries: vec!["g".into()], ..Request::default() };
    assert_eq!(analyse(&object, &missing), Err(Error::NoSuchEntry("g".into())));
    let foreign = workshop.clang(
        "foreign.o",
        "-c --target=powerpc64le",
        &[&workshop.write("foreign.s", "blr")],
    );
    assert!(matches!(
        analyse(&std::fs::read(foreign).unwrap(), &request),
        Err(Error::UnsupportedProcessor(_))
    ));
}

#[test]
fn no_damage_causes_a_panic() {
    let workshop = Workshop::default();
    let object =
        std::fs::read(workshop.clang("shapes.o", "-c -Os -fPIC", &[&code("shapes.c")])).unwrap();
    let mut rng = fastrand::Rng::with_seed(2);
    let mut analysed = 0;
    for _ in 0..40 {
        let mut damaged = object.clone();
        for _ in 0..rng.usize(1..60) {
            let at = rng.usize(20..damaged.len());
            damaged[at] = if rng.bool() { rng.u8(..) } else { damaged[at] ^ 1 << rng.u8(..8) };
        }
        analysed += usize::from(analyse(&damaged, &Request::default()).is_ok());
    }
    assert!(analysed > 0, "no damaged file got past the loader");
}
