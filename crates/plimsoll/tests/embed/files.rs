//! Bytecode files: signatures, damaged metadata, and the formats that must go on loading.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use plimsoll::embed::{LinkError, Module, Natives, SwapError};
use plimsoll::engine::{Bytecode, BytecodeError, Limits};
use plimsoll::{Builtins, Options, PrivateKey, Value};
use plimsoll_runtime::LoadError;
use plimsoll_runtime::bytecode::Sections;

fn bytecode(text: &str) -> Bytecode {
    Bytecode::compile(&crate::compile(text, &Options::default()).program).unwrap()
}

#[test]
fn only_a_trusted_signature_on_unchanged_bytes_loads() {
    let [ours, theirs] = [(); 2].map(|()| PrivateKey::generate().unwrap());
    let refusal = |file: &[u8], key: Option<&PrivateKey>| match key {
        Some(key) => Bytecode::load_signed(file.into(), &[key.public()]).err(),
        None => Bytecode::load(file.into()).err(),
    };
    let load_error = |error| Some(BytecodeError::Load(error));
    let (plain, marked) =
        (bytecode("fn main() -> Word { 1 }"), bytecode("signed fn main() -> Word { 1 }"));
    let signed = marked.signed_by(&ours);

    assert_eq!(refusal(&signed, Some(&ours)), None);
    assert_eq!(refusal(&plain.signed_by(&ours), None), None);
    assert_eq!(refusal(&signed, Some(&theirs)), load_error(LoadError::Untrusted));
    assert_eq!(refusal(&signed, None), load_error(LoadError::NoKeys));
    assert_eq!(refusal(marked.bytes(), None), load_error(LoadError::NoKeys));
    assert_eq!(refusal(plain.bytes(), Some(&ours)), load_error(LoadError::Unsigned));

    let mut changed = Vec::new();
    Sections { constants: b"x", ..Sections::parse(&signed).unwrap() }.write(&mut changed).unwrap();
    assert_eq!(refusal(&changed, Some(&ours)), load_error(LoadError::Untrusted));
}

#[test]
fn bytecode_above_any_limit_of_the_host_is_refused() {
    let file = bytecode("shared data d { a: [i64; 99] }  fn main(i: Word) -> i64 { d.a[i] }");
    let worst = file.module().worst();
    let exact = Limits { cost: worst.cost, instance_bytes: 792, slots: worst.slots };
    let refusal = |limits| Bytecode::load(file.bytes().into()).unwrap().within(limits).err();
    assert_eq!(refusal(exact), None);
    assert!(refusal(Limits { cost: exact.cost - 1, ..exact }).is_some());
    assert!(refusal(Limits { slots: exact.slots - 1, ..exact }).is_some());
    assert_eq!(
        refusal(Limits { instance_bytes: 791, ..Limits::NONE }).unwrap().to_string(),
        "the bytecode needs 792 bytes of instance, and the host allows 791"
    );
}

/// Gives the exit code, and standard output with standard error after it.
fn plimsoll(folder: &Path, line: &str) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_plimsoll"))
        .args(line.split(' '))
        .current_dir(folder)
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn the_command_line_makes_keys_signs_and_verifies() {
    let folder = tempfile::tempdir().unwrap();
    let (run, path) = (|line| plimsoll(folder.path(), line), |name| folder.path().join(name));
    fs::write(path("p.plim"), "signed fn main() -> Word { 42 }").unwrap();
    assert_eq!([run("keygen a").0, run("keygen b").0], [0, 0]);
    let key = fs::read(path("a")).unwrap();
    assert_eq!(fs::metadata(path("a")).unwrap().permissions().mode() & 0o077, 0);
    assert_eq!((run("keygen a").0, fs::read(path("a")).unwrap()), (2, key));

    assert_eq!(run("build p.plim --emit bytecode --sign a.pub").0, 2);
    assert_eq!(run("build p.plim --emit bytecode --sign a").0, 0);
    assert_eq!(run("run p.pbc --trust b.pub --trust a.pub"), (0, "42\n".into()));
    for refused in ["run p.pbc", "run p.pbc --trust b.pub", "run p.plim --trust a.pub"] {
        assert_eq!(run(refused).0, 1, "{refused}");
    }
}

#[test]
fn bytecode_that_has_lost_its_start_is_not_read_as_source() {
    let folder = tempfile::tempdir().unwrap();
    for start in [&b""[..], b"\x7fPL", b"\0PLM\x01\0\0\0"] {
        fs::write(folder.path().join("p.pbc"), start).unwrap();
        let said = "error: p.pbc: the file is not Plimsoll bytecode\n";
        assert_eq!(plimsoll(folder.path(), "run p.pbc"), (1, said.into()));
    }
}

#[test]
fn stripped_bytecode_names_no_source_and_still_faults() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line| plimsoll(folder.path(), line);
    fs::write(folder.path().join("secret.plim"), "signed fn main(x: i8) -> i8 { x + 1 }").unwrap();
    assert!(run("build secret.plim --emit bytecode").1.contains("add `--sign KEY`"));
    assert_eq!([run("keygen a").0, run("build secret.plim --strip").0], [0, 2]);
    assert_eq!(run("build secret.plim --emit bytecode --strip --sign a").0, 0);
    let file = fs::read(folder.path().join("secret.pbc")).unwrap();
    assert!(!String::from_utf8_lossy(&file).contains("secret"));
    assert_eq!(run("run secret.pbc 1 --trust a.pub"), (0, "2\n".into()));
    let (code, said) = run("run secret.pbc 127 --trust a.pub");
    assert!(code == 3 && said.starts_with("fault: overflow at <stripped>:0:0"), "{said}");
}

#[test]
fn an_init_that_calls_a_native_stops_a_swap() {
    let original = bytecode("use host::beep() -> ()  fn main() { host::beep(); }");
    let (sections, mut file) = (original.module().sections(), Vec::new());
    let entries = &sections.entries[..4].repeat(2);
    Sections { entries, ..*sections }.write(&mut file).unwrap();
    let natives = Natives::new().with("host::beep", 0, || ());
    let mut instance = Module::from(original).instantiate(natives).unwrap();
    let swapped = instance.swap(&Bytecode::load(file).unwrap().into());
    assert!(matches!(swapped, Err(SwapError::Link(LinkError::Start(_)))), "{swapped:?}");
}

#[test]
fn damaged_metadata_is_refused_or_harmless() {
    let text = "enum E { A, B(i16, [bool; 2]) }  shared data d { e: E }
        fn main(x: (u8, Fixed<4>)) -> E { println(x); d.e }";
    let original = bytecode(text);
    let (sections, mut refused) = (original.module().sections(), 0);
    for (position, change) in
        (0..sections.metadata.len()).flat_map(|it| [1, 2, 0x40].map(|change| (it, change)))
    {
        let (mut metadata, mut file) = (sections.metadata.to_vec(), Vec::new());
        metadata[position] ^= change;
        Sections { metadata: &metadata, ..*sections }.write(&mut file).unwrap();
        let Ok(damaged) = Bytecode::load(file).inspect_err(|_| refused += 1) else { continue };
        let (mut instance, interface) = (damaged.instantiate().unwrap(), damaged.interface());
        let argument = Value::Tuple(vec![Value::Int(1), Value::Fixed { raw: 2, fraction_bits: 4 }]);
        interface.entries.keys().for_each(|entry| {
            _ = instance.call(entry, &mut [argument.clone()], &mut Builtins::new(Vec::new()))
        });
        interface.fields.keys().for_each(|field| _ = instance.field(field));
    }
    assert!(refused > sections.metadata.len());
}

/// `formats/N.pbc` is `formats/N.plim` as the first release with format N compiled it.
#[test]
fn format_1_still_runs() {
    let module = Module::from(Bytecode::load(include_bytes!("formats/1.pbc").into()).unwrap());
    let step = module.entry::<(&[u8],), u32>("crc").unwrap();
    assert_eq!(
        step.call(&mut module.instantiate(Natives::new()).unwrap(), (b"123456789",)),
        Ok(0xCBF4_3926)
    );
}
