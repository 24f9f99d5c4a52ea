//! Reads input a line at a time, from a file or from a pipe whose writer waits for each answer.

use std::io::{self, BufRead, BufReader, Read};

use plimsoll_syntax::MAX_SOURCE_BYTES;

use super::Failure;

pub struct Lines {
    reader: BufReader<Box<dyn Read>>,
    name: String,
    number: u64,
    line: String,
    /// The latest line ended at a carriage return, so a line feed now belongs to it.
    after_return: bool,
}

fn ends_line(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// What a line holds, unless it is blank or a comment.
fn content(line: &str) -> Option<&str> {
    let text = line.trim_start_matches('\u{feff}').trim();
    (!text.is_empty() && !text.starts_with("//")).then_some(text)
}

impl Lines {
    pub fn new(reader: Box<dyn Read>, name: String) -> Self {
        let reader = BufReader::new(reader);
        Self { reader, name, number: 0, line: String::new(), after_return: false }
    }

    pub fn place(&self) -> String {
        format!("{}, line {}", self.name, self.number)
    }

    /// Whether the next line with a value has yet to arrive whole.
    pub fn may_block(&self) -> bool {
        let lines = self.reader.buffer().split_inclusive(ends_line);
        let mut whole = lines.filter(|line| line.last().is_some_and(ends_line));
        !whole.any(|line| str::from_utf8(line).ok().and_then(content).is_some())
    }

    /// Reads up to a line feed, a carriage return or both, and says whether there was a line. It
    /// never waits to see what follows the end of one.
    fn read_line(&mut self) -> io::Result<bool> {
        let mut line = std::mem::take(&mut self.line).into_bytes();
        line.clear();
        while !line.last().is_some_and(ends_line) {
            let ready = match self.reader.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok([]) => break,
                ready => ready?,
            };
            let taken = ready.iter().position(ends_line).map_or(ready.len(), |end| end + 1);
            if !(self.after_return && ready[0] == b'\n') {
                line.extend(&ready[..taken]);
            }
            self.after_return = ready[taken - 1] == b'\r';
            self.reader.consume(taken);
            if line.len() > MAX_SOURCE_BYTES {
                let why = format!("it is longer than {} MiB", MAX_SOURCE_BYTES >> 20);
                return Err(io::Error::other(why));
            }
        }
        // UTF-16 with no byte order mark is valid UTF-8, but for its zeros.
        let text = String::from_utf8(line).ok().filter(|it| !it.contains('\0'));
        self.line =
            text.ok_or_else(|| io::Error::other("it is not UTF-8; save the file as UTF-8"))?;
        Ok(!self.line.is_empty())
    }

    /// The next line that is neither blank nor a comment.
    pub fn next(&mut self) -> Result<Option<&str>, Failure> {
        loop {
            self.number += 1;
            match self.read_line() {
                Err(error) => {
                    return Err(Failure::usage(format!("cannot read {}: {error}", self.place())));
                }
                Ok(true) if content(&self.line).is_none() => {}
                Ok(_) => return Ok(content(&self.line)),
            }
        }
    }
}
