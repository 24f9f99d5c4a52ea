//! Reads files whole, up to a limit, and says why one cannot be used.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use plimsoll_syntax::MAX_SOURCE_BYTES;

use crate::engine::Bytecode;

const MAX_FILE_BYTES: usize = 512 << 20;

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

    fn because(path: &Path, why: String) -> Self {
        Self::of(path)(io::Error::other(why))
    }
}

/// Reads an ELF file, bytecode, or a file that may be either or source.
pub fn read_file(path: &Path) -> Result<Vec<u8>, ReadError> {
    read_within(path, MAX_FILE_BYTES)
}

/// Reads a facts file, a key or a report, less any byte order mark.
pub fn read_text(path: &Path) -> Result<String, ReadError> {
    let text = decode(path, read_within(path, MAX_SOURCE_BYTES)?)?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn read_within(path: &Path, most: usize) -> Result<Vec<u8>, ReadError> {
    let is_known_large = path.metadata().is_ok_and(|it| it.len() > most as u64);
    let bytes = (!is_known_large).then(|| read_at_most(path, most)).transpose()?;
    let too_large = || ReadError::because(path, format!("it is larger than {} MiB", most >> 20));
    bytes.filter(|bytes| bytes.len() <= most).ok_or_else(too_large)
}

/// Stops one byte past `most`, so that a huge or endless file is soon refused.
pub(crate) fn read_at_most(path: &Path, most: usize) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(ReadError::of(path))
}

pub(crate) fn decode(path: &Path, bytes: Vec<u8>) -> Result<String, ReadError> {
    let why = match bytes[..] {
        _ if bytes.starts_with(&object::elf::ELFMAG) => {
            "it is an ELF file, which only `audit` and `explain` take".into()
        }
        _ if Bytecode::is_bytecode(&bytes) => "it is bytecode, which only `run` takes".into(),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [0, 1..=0xFF, ..] | [1..=0xFF, 0, ..] => {
            "it is UTF-16; save the file as UTF-8".into()
        }
        _ => match String::from_utf8(bytes) {
            Ok(text) => return Ok(text),
            Err(error) => {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                let line = valid.split(|&byte| byte == b'\n').count();
                format!("line {line} is not UTF-8; save the file as UTF-8")
            }
        },
    };
    Err(ReadError::because(path, why))
}
