//! A program's root file, and the finding of the modules that it imports.

use std::io;
use std::path::{Path, PathBuf};

use plimsoll_sema::SourceFile;
use plimsoll_syntax::MAX_SOURCE_BYTES;

use crate::read::{ReadError, decode, read_at_most};

#[derive(Clone, Debug)]
pub struct Source {
    /// What messages call the file.
    pub name: String,
    pub text: String,
    /// Where `import` looks before the standard library.
    pub folder: Option<PathBuf>,
}

impl Source {
    /// Those of source files, in the order that `import` tries them.
    pub const EXTENSIONS: [&str; 2] = ["plim", "kel"];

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
        let text = decode(path, bytes)?;
        Ok(Self { name: path.display().to_string(), text, folder: path.parent().map(Into::into) })
    }
}

/// The module `name` in `folder`, under either extension.
pub(crate) fn read_module(folder: &Path, name: &str) -> io::Result<Option<SourceFile>> {
    let mut paths = Source::EXTENSIONS.iter().map(|it| folder.join(name).with_extension(it));
    let source = paths.find(|path| path.exists()).map(Source::read).transpose();
    Ok(source.map_err(|error| error.cause)?.map(|it| SourceFile { name: it.name, text: it.text }))
}
