//! A program's root file, and the finding of the modules that it imports.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use plimsoll_sema::SourceFile;
use plimsoll_syntax::MAX_SOURCE_BYTES;

const MAX_FILE_BYTES: usize = 512 << 20;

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
        Self::from_bytes(path, read_at_most(path, MAX_SOURCE_BYTES)?)
    }

    /// The file at `path`, whose bytes have been read already.
    pub fn from_bytes(path: &Path, bytes: Vec<u8>) -> Result<Self, ReadError> {
        // The parser refuses such a file by its length, and it may have been cut inside a character.
        let bytes =
            if bytes.len() > MAX_SOURCE_BYTES { vec![0; MAX_SOURCE_BYTES + 1] } else { bytes };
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

/// Reads an ELF file, bytecode, or a file that may be either or source.
pub fn read_file(path: &Path) -> Result<Vec<u8>, ReadError> {
    let is_known_large = path.metadata().is_ok_and(|it| it.len() > MAX_FILE_BYTES as u64);
    let bytes = (!is_known_large).then(|| read_at_most(path, MAX_FILE_BYTES)).transpose()?;
    bytes.filter(|bytes| bytes.len() <= MAX_FILE_BYTES).ok_or_else(|| {
        let why = format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20);
        ReadError::of(path)(io::Error::other(why))
    })
}

/// Reads a file, but stops one byte past `most`, so that a huge or endless one is soon refused.
fn read_at_most(path: &Path, most: usize) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(ReadError::of(path))
}

/// The module `name` in `folder`, under either extension.
pub(crate) fn read_module(folder: &Path, name: &str) -> io::Result<Option<SourceFile>> {
    let mut paths = ["plim", "kel"].into_iter().map(|it| folder.join(name).with_extension(it));
    let source = paths.find(|path| path.exists()).map(Source::read).transpose();
    Ok(source.map_err(|error| error.cause)?.map(|it| SourceFile { name: it.name, text: it.text }))
}
