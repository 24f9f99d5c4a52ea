//! A program's root file, and the finding of the modules that it imports.

use std::io;
use std::path::{Path, PathBuf};

use plimsoll_sema::SourceFile;

#[derive(Clone, Debug)]
pub struct Source {
    /// What messages call the file.
    pub name: String,
    pub text: String,
    /// Where `import` looks before the standard library.
    pub folder: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct ReadError {
    pub path: PathBuf,
    pub cause: io::Error,
}

impl ReadError {
    pub fn of(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self { path: path.into(), cause }
    }
}

impl Source {
    /// A program that imports from the standard library only.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), folder: None }
    }

    pub fn read(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        let path = path.as_ref();
        Self::from_bytes(path, std::fs::read(path).map_err(ReadError::of(path))?)
    }

    /// The file at `path`, whose bytes have been read already.
    pub fn from_bytes(path: &Path, bytes: Vec<u8>) -> Result<Self, ReadError> {
        let text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|&byte| byte == b'\n').count();
            ReadError::of(path)(io::Error::other(format!(
                "line {line} is not UTF-8; save the file as UTF-8"
            )))
        })?;
        Ok(Self { name: path.display().to_string(), text, folder: path.parent().map(Into::into) })
    }
}

/// The module `name` in `folder`, under either extension.
pub(crate) fn read_module(folder: &Path, name: &str) -> io::Result<Option<SourceFile>> {
    let mut paths = ["plim", "kel"].into_iter().map(|it| folder.join(name).with_extension(it));
    let source = paths.find(|path| path.exists()).map(Source::read).transpose();
    Ok(source.map_err(|error| error.cause)?.map(|it| SourceFile { name: it.name, text: it.text }))
}
