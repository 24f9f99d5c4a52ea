//! `plimsoll keygen`, and the reading of key files.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fs, io};

use plimsoll::{KeyError, PrivateKey};

use super::failure::{Failure, print};
use super::outputs::temporary_beside;

#[derive(clap::Args)]
pub struct Keygen {
    /// Where the private key goes. The public key goes beside it, with `.pub` added.
    #[arg(default_value = "plimsoll.key")]
    file: PathBuf,
}

impl Keygen {
    pub fn execute(self) -> Result<(), Failure> {
        let key = PrivateKey::generate()
            .map_err(|error| Failure::usage(format!("cannot draw a key: {error}")))?;
        let (private, public) = (&self.file, &self.file.with_added_extension("pub"));
        write_new(private, 0o600, &key.reveal()).map_err(Failure::writing(Some(private)))?;
        if let Err(error) = write_new(public, 0o644, &key.public().to_string()) {
            // The private key is this command's own, and of no use alone.
            _ = fs::remove_file(private);
            return Err(Failure::writing(Some(public))(error));
        }
        print(&format!("private key  {}\npublic key   {}\n", private.display(), public.display()))
    }
}

/// The file appears whole, with these permissions from the start, and never over another.
fn write_new(path: &Path, mode: u32, line: &str) -> io::Result<()> {
    let mut file = temporary_beside(path, mode)?;
    writeln!(file, "{line}")?;
    file.persist_noclobber(path)?.sync_all()
}

pub fn read_key<Key: FromStr<Err = KeyError>>(path: &Path) -> Result<Key, Failure> {
    plimsoll::read_text(path)?.parse().map_err(Failure::in_file(path))
}
