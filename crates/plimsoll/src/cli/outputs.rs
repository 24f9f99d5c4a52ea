//! Output files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use super::Failure;

/// A new file in the folder of `path`. An error does not give its name, which means nothing to a user.
pub fn temporary_beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let path = std::path::absolute(path)?;
    let create = |name: &Path| File::options().write(true).create_new(true).mode(mode).open(name);
    tempfile::Builder::new().prefix(".plimsoll-").make_in(path.parent().unwrap_or(&path), create)
}

/// Refuses an output that is one of the command's own inputs, under whatever name.
pub fn spare<'a>(inputs: impl IntoIterator<Item = &'a Path>, output: &Path) -> Result<(), Failure> {
    let real = |path: &Path| fs::canonicalize(path).ok().filter(|it| it.is_file());
    let Some(replaced) = real(output) else { return Ok(()) };
    match inputs.into_iter().find(|input| real(input).as_ref() == Some(&replaced)) {
        Some(input) => Err(Failure::usage(format!(
            "the output would replace {}, which is an input",
            input.display()
        ))),
        None => Ok(()),
    }
}

/// A file that is written under another name, and takes its own on [`Self::commit`].
pub struct PendingFile {
    pub file: File,
    /// Absent for a device or a pipe, which is written in place.
    rename: Option<(TempPath, PathBuf)>,
}

impl PendingFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|it| !it.is_file()) {
            return Ok(Self { file: File::create(path)?, rename: None });
        }
        // A symbolic link stays, and the file that it names is replaced.
        let path = if existing.is_some() { fs::canonicalize(path)? } else { path.into() };
        let mode = existing.map_or(0o666, |it| it.permissions().mode());
        let (file, temporary) = temporary_beside(&path, mode)?.into_parts();
        Ok(Self { file, rename: Some((temporary, path)) })
    }

    pub fn commit(self) -> io::Result<()> {
        self.rename.map_or(Ok(()), |(temporary, path)| Ok(temporary.persist(path)?))
    }
}

/// Replaces no file until all are written. A kill among the renames that follow can leave a file
/// missing, but never an old one beside a new one.
pub fn write_all(files: &[(PathBuf, Vec<u8>)]) -> Result<(), Failure> {
    let stage = |path: &Path, bytes: &[u8]| {
        // Where a file stands in a folder's place, creating the output says so better.
        path.parent().filter(|folder| !folder.exists()).map_or(Ok(()), fs::create_dir_all)?;
        let mut pending = PendingFile::create(path)?;
        pending.file.write_all(bytes).map(|()| pending)
    };
    let staged =
        files.iter().map(|(path, bytes)| stage(path, bytes).map_err(Failure::writing(Some(path))));
    let staged: Vec<PendingFile> = staged.collect::<Result<_, _>>()?;
    for (_, old) in staged.iter().skip(1).filter_map(|pending| pending.rename.as_ref()) {
        // If it is there and cannot be removed, renaming over it fails too and says why.
        _ = fs::remove_file(old);
    }
    let mut pairs = staged.into_iter().zip(files);
    pairs
        .try_for_each(|(pending, (path, _))| pending.commit().map_err(Failure::writing(Some(path))))
}
