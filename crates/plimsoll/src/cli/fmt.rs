//! `plimsoll fmt`: rewrites files in the one style, and leaves those that do not parse.

use std::io::Read;
use std::path::{Path, PathBuf};

use plimsoll::{Analysis, ReadError, Source, Sources};

use super::Failure;
use super::failure::{print, say};
use super::outputs::write_all;
use super::program::show_diagnostics;

#[derive(clap::Args)]
pub struct Fmt {
    /// Files to rewrite, or `-` to format standard input to standard output.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write nothing, and fail if any file would change.
    #[arg(long)]
    check: bool,
}

impl Fmt {
    pub fn execute(self) -> Result<(), Failure> {
        Failure::gravest(self.files.iter().map(|path| self.format(path)))
    }

    fn format(&self, path: &Path) -> Result<(), Failure> {
        let is_piped = path == Path::new("-");
        let source = match is_piped {
            true => {
                let (name, mut bytes) = (Path::new("standard input"), Vec::new());
                let most = plimsoll_syntax::MAX_SOURCE_BYTES as u64 + 1;
                std::io::stdin().take(most).read_to_end(&mut bytes).map_err(ReadError::of(name))?;
                Source::from_bytes(name, bytes)?
            }
            false => Source::read(path)?,
        };
        let mut sources = Sources::new();
        let file = sources.add(&source.name, &source.text);
        match plimsoll_syntax::format(&sources, file) {
            Err(diagnostics) => {
                show_diagnostics(&Analysis { sources, diagnostics, checks: Vec::new() })
            }
            Ok(text) if is_piped && !self.check => return print(&text),
            Ok(text) if text == source.text => return Ok(()),
            Ok(text) if self.check => {
                let same_lines = text
                    .split('\n')
                    .zip(source.text.split('\n'))
                    .take_while(|(a, b)| a == b)
                    .count();
                say(&format!("{}:{}: not formatted\n", source.name, same_lines + 1));
            }
            Ok(text) => return write_all(&[(path.into(), text.into())]),
        }
        Err(Failure::Refused(String::new()))
    }
}
