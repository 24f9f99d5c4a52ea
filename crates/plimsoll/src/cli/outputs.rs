//! Output files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::Failure;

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
        let path =
            if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        let permissions = existing.map_or(Permissions::from_mode(0o666), |it| it.permissions());
        let folder = path.parent().unwrap_or(&path);
        let (file, temporary) =
            tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?.into_parts();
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
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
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
