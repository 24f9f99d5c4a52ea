//! A dependency file, in the part of Make's syntax that Ninja and CMake read too.

use std::path::{Path, PathBuf};

use super::Failure;

/// No escape for these works in every place and every reader.
const UNSPEAKABLE: [char; 6] = ['\n', '\r', '\t', ';', '=', '|'];

fn prerequisite(path: &Path) -> Result<String, Failure> {
    let text = path.to_str().filter(|text| !text.contains(UNSPEAKABLE)).ok_or_else(|| {
        Failure::usage(format!(
            "a Make rule cannot name {path:?}; a path in one is UTF-8, with no `;`, `=`, `|`, tab or line break"
        ))
    })?;
    Ok(text.replace(' ', "\\ ").replace('#', "\\#").replace(':', "\\:").replace('$', "$$"))
}

/// A `%` would make the rule a pattern.
fn target(path: &Path) -> Result<String, Failure> {
    Ok(prerequisite(path)?.replace('%', "\\%"))
}

/// Each source after the first also gets an empty rule, so that removing an import does not stop Make.
pub fn write(outputs: &[PathBuf], sources: &[&Path]) -> Result<String, Failure> {
    let targets: Vec<_> = outputs.iter().map(|it| target(it)).collect::<Result<_, _>>()?;
    let needed: Vec<_> = sources.iter().map(|it| prerequisite(it)).collect::<Result<_, _>>()?;
    let rule = format!("{}: {}\n", targets.join(" "), needed.join(" "));
    sources.iter().skip(1).try_fold(rule, |rule, import| Ok(rule + &target(import)? + ":\n"))
}
