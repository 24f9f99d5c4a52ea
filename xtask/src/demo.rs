//! Takes one example from source to a running C program, by the commands that a user would type.

use std::fs::File;

use crate::packages;
use crate::shell::{Error, cargo, command, root, run};

pub fn demo(name: &str) -> Result<(), Error> {
    let known = examples()?;
    if !known.iter().any(|example| example == name) {
        return Err(Error::UnknownExample { name: name.to_owned(), known });
    }
    packages::install(packages::TO_BUILD)?;

    let (example, out) = (format!("examples/{name}"), format!("target/demo/{name}"));
    run(cargo().args([
        "run",
        "--release",
        "--",
        "build",
        &format!("{example}/{name}.plim"),
        "-o",
        &out,
    ]))?;

    let host = format!("{out}/host");
    let inputs = [format!("{example}/host.c"), format!("{out}/{name}.o")];
    run(command("cc").args(["-O2", "-I", &out]).args(inputs).args(["-o", &host]))?;

    let path = root().join(example).join("input.txt");
    let input = File::open(&path).map_err(|cause| Error::Read { path, cause })?;
    run(command(root().join(host)).stdin(input))
}

fn examples() -> Result<Vec<String>, Error> {
    let path = root().join("examples");
    let entries = std::fs::read_dir(&path).map_err(|cause| Error::Read { path, cause })?;
    let examples = entries.flatten().filter(|entry| entry.path().join("host.c").exists());
    let mut names: Vec<_> =
        examples.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    Ok(names)
}
