//! Compiles the controller to an object with its bindings, and the other programs to bytecode.

use std::env;
use std::process::Command;

fn main() {
    let plimsoll = env::var("PLIMSOLL").unwrap_or("plimsoll".into());
    let [out, package] = ["OUT_DIR", "CARGO_MANIFEST_DIR"].map(|name| env::var(name).unwrap());
    let build = |file: &str, options: &str| {
        println!("cargo::rerun-if-changed={file}");
        let mut command = Command::new(&plimsoll);
        command
            .args(["build", file, "--target", "cortex-m4f", "-o", &out])
            .args(options.split(' '));
        assert!(command.status().expect("`plimsoll` is on PATH").success(), "{file} is refused");
    };
    build("../pid/pid.plim", "--emit obj,rust --deny-faults --max-stack 64 --max-cycles 200");
    for name in ["steady", "brief", "ramped", "exercise"] {
        build(&format!("programs/{name}.plim"), "--emit bytecode");
    }
    // An included file cannot hold inner attributes, so the bindings go in a module of their own.
    let bindings = std::fs::read_to_string(format!("{out}/pid.rs")).unwrap();
    std::fs::write(format!("{out}/pid.rs"), format!("mod pid {{\n{bindings}}}")).unwrap();

    println!("cargo::rerun-if-env-changed=PLIMSOLL");
    println!("cargo::rerun-if-changed={plimsoll}");
    println!("cargo::rerun-if-changed=memory.x");
    println!("cargo::rustc-link-search={package}");
    println!("cargo::rustc-link-arg=-Tlink.x");
    println!("cargo::rustc-link-arg={out}/pid.o");
}
