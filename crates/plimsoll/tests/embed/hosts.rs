//! `examples/embedding`, copied out of the repository and built as its users would build it.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};
use std::{env, fs};

use plimsoll::cargo::{Build, Error, OutsideCost};
use tempfile::TempDir;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");
const READINGS: &str = "550 mV\n1375 mV\n2337 mV\n";

fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(format!("{REPOSITORY}/examples/embedding")).unwrap().flatten() {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    folder
}

fn run(folder: impl AsRef<Path>, program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).current_dir(folder).output().expect(program);
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Builds, changes the imported file, and builds again.
fn follows_its_import(folder: &Path, build: impl Fn() -> String, executable: &str) {
    build();
    assert_eq!(run(folder, executable, &[]), READINGS);
    let import = folder.join("units.plim");
    fs::write(&import, "pub fn millivolts(counts: i32) -> i32 { 64 }").unwrap();
    fs::File::open(import)
        .unwrap()
        .set_modified(SystemTime::now() + Duration::from_secs(2))
        .unwrap();
    build();
    assert_eq!(run(folder, executable, &[]), "32 mV\n48 mV\n56 mV\n");
}

#[test]
fn make_builds_the_object_and_follows_imports() {
    let folder = project();
    follows_its_import(
        folder.path(),
        || run(&folder, "make", &[&format!("PLIMSOLL={PLIMSOLL}")]),
        "./native",
    );
}

#[test]
fn cmake_builds_the_object_and_follows_imports() {
    let folder = project();
    run(&folder, "cmake", &["-B", "out", &format!("-DPLIMSOLL={PLIMSOLL}")]);
    follows_its_import(folder.path(), || run(&folder, "cmake", &["--build", "out"]), "out/native");
}

#[test]
fn c_hosts_run_bytecode_and_swap_it() {
    run(
        REPOSITORY,
        env!("CARGO"),
        &["build", "--package", "plimsoll-capi", "--target-dir", env!("CARGO_TARGET_TMPDIR")],
    );
    let library = format!("VM_LIBRARY={}/debug/libplimsoll_vm.a", env!("CARGO_TARGET_TMPDIR"));
    let (folder, include) = (project(), format!("VM_INCLUDE={REPOSITORY}/crates/capi/include"));
    run(
        &folder,
        "make",
        &["bytecode", "swap", &format!("PLIMSOLL={PLIMSOLL}"), &library, &include],
    );
    assert_eq!(run(&folder, "./bytecode", &["meter.pbc"]), READINGS);
    let refusal = |file| {
        let output = Command::new("./bytecode").arg(file).current_dir(&folder).output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(refusal("meter.plim"), "refused: the file is not Plimsoll bytecode\n");
    for (text, reason) in [
        ("shared data d { a: [u8; 257] }  fn main() { }", "may take more than the host allows"),
        ("use dac::write()  fn main() { dac::write(); }", "needs a native"),
        (
            "use adc::read(u8) -> i16  fn main(x: u8) -> i32 { adc::read(x) as i32 }",
            "needs a native",
        ),
        (
            "use adc::read(u8) -> u16  fn main(x: u8) -> f32 { adc::read(x) as f32 }",
            "not the meter's",
        ),
    ] {
        fs::write(folder.path().join("other.plim"), text).unwrap();
        run(&folder, PLIMSOLL, &["build", "other.plim", "--emit", "bytecode"]);
        assert!(refusal("other.pbc").contains(reason), "{text}");
    }

    fs::write(folder.path().join("values.plim"), include_str!("hosts/values.plim")).unwrap();
    fs::write(folder.path().join("values.c"), include_str!("hosts/values.c")).unwrap();
    run(&folder, PLIMSOLL, &["build", "values.plim", "--emit", "bytecode,header"]);
    for (compiler, language) in [("gcc", "-xc -std=c99"), ("clang++-22", "-xc++ -std=c++11")] {
        let line = format!("-Wall -Wextra -Werror -pedantic {language} values.c -xnone");
        let paths = ["-I", &include["VM_INCLUDE=".len()..], &library["VM_LIBRARY=".len()..]];
        run(
            &folder,
            compiler,
            &[&line.split(' ').collect::<Vec<_>>(), &paths[..], &["-lm"]].concat(),
        );
        assert_eq!(run(&folder, "./a.out", &[]), "-0.375 scaled!\noverflow 4\n");
    }

    for (name, total) in [
        ("adds", "count.total + tuning.stride"),
        ("small", "x band 3"),
        ("doubles", "2 * count.total + x"),
    ] {
        let text = format!(
            "shared data tuning {{ stride: i32, place: u8 }}  private data count {{ total: i32, steps: i32 }}
            loop main(x: i32) -> i32 {{
                count.total = {total}; count.steps += 1;
                yield 1000 * tuning.place as i32 + 10 * count.total + count.steps }}"
        );
        fs::write(folder.path().join(format!("{name}.plim")), text).unwrap();
        run(&folder, PLIMSOLL, &["build", &format!("{name}.plim"), "--emit", "bytecode"]);
    }
    assert_eq!(
        run(&folder, "./swap", &["adds.pbc", "small.pbc", "doubles.pbc"]),
        "101\n202\nsmall.pbc is refused for count.total: the new program's proofs may not hold with the value\n\
         303\n404\n3801\n4612\n"
    );
}

const RUST_HOST: &str = r#"
include!("meter.rs");

impl meter::Natives for meter::Host {
    fn adc_read(channel: u8) -> Result<u16, core::num::NonZeroI32> {
        Ok(1365 * u16::from(channel))
    }
}

include!("twin.rs");

impl twin::Natives for twin::Host {
    fn adc_read(_: u8) -> Result<u16, core::num::NonZeroI32> {
        Ok(4095)
    }
}

fn main() {
    assert_eq!(twin::State::new().step(0), Ok(1650));
    let mut meter = meter::State::new();
    (1..=3).for_each(|channel| println!("{} mV", meter.step(channel).unwrap()));
}"#;

#[test]
fn the_build_script_helper_links_watches_and_enforces_limits() {
    let (folder, triple) = (project(), format!("{}-unknown-linux-gnu", env::consts::ARCH));
    let (mut build, mut directives) = (Build::new(folder.path().join("meter.plim")), Vec::new());
    build.write(folder.path(), &triple, &mut directives).unwrap();
    // A second program with a native of the same name.
    fs::copy(&build.file, folder.path().join("twin.plim")).unwrap();
    Build::new(folder.path().join("twin.plim"))
        .write(folder.path(), &triple, &mut directives)
        .unwrap();
    let directives = String::from_utf8(directives).unwrap();
    let values =
        |key: &'static str| directives.lines().filter_map(move |line| line.strip_prefix(key));
    assert!(values("cargo::rerun-if-changed=").any(|path| path.ends_with("units.plim")));

    fs::write(folder.path().join("host.rs"), RUST_HOST).unwrap();
    let mut arguments = vec!["--edition=2024", "-Dwarnings", "host.rs"];
    arguments.extend(values("cargo::rustc-link-search=").flat_map(|path| ["-L", path]));
    arguments.extend(values("cargo::rustc-link-lib=").flat_map(|library| ["-l", library]));
    run(&folder, "rustc", &arguments);
    assert_eq!(run(&folder, "./host", &[]), READINGS);

    let write = |build: &Build, triple| build.write(folder.path(), triple, &mut Vec::new()).err();
    build.limits.stack_bytes = Some(500);
    for (name, bytes, fits) in
        [("adc::read", 32, true), ("adc_read", 32, true), ("adc_read", 500, false)]
    {
        let cost = OutsideCost { stack_bytes: Some(bytes), ..Default::default() };
        build.natives = [(name.into(), cost)].into();
        let error = write(&build, &triple);
        assert!(
            matches!((&error, fits), (None, true) | (Some(Error::Limits(_)), false)),
            "{error:?}"
        );
    }

    // A Cortex-M7 has this target too, and other cycles than the Cortex-M4 that is built for.
    build.limits.cycles = Some(10_000);
    assert!(matches!(write(&build, "thumbv7em-none-eabi"), Some(Error::UnknownCore(_))));
}
