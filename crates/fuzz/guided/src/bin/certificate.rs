//! Audits one good object, with the input in place of its certificate.

#![no_main]

use std::ops::Range;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use object::{Object, ObjectSection};
use plimsoll::AuditOptions;

/// `cargo xtask fuzz-guided` builds it beside the corpus.
static OBJECT: LazyLock<(Vec<u8>, Range<usize>)> = LazyLock::new(|| {
    let bytes = std::fs::read("pid.o").expect("the object has been built");
    let file = object::File::parse(&*bytes).expect("it is an object");
    let section = file.section_by_name(plimsoll_codegen::CERTIFICATE_SECTION);
    let (start, length) = section.and_then(|it| it.file_range()).expect("it has a certificate");
    (bytes, start as usize..(start + length) as usize)
});

fuzz_target!(|certificate: &[u8]| {
    let mut file = OBJECT.0.clone();
    // Empty lines mean nothing.
    let padded = certificate.iter().chain(std::iter::repeat(&b'\n'));
    file[OBJECT.1.clone()].iter_mut().zip(padded).for_each(|(to, from)| *to = *from);
    match plimsoll::audit(&file, &AuditOptions::default()) {
        Ok(audit) => assert!(audit.rejections.iter().all(|it| !it.to_string().is_empty())),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
