//! The values that `run` feeds to an entry, one call at a time.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use plimsoll::ir::{Carrier, Entry, Interface};
use plimsoll::value::{self, Value};

use super::Failure;
use super::signal::{self, Format};

pub enum Inputs {
    /// From the command line: the arguments of each call, last call first.
    Given(Vec<Vec<Value>>),
    Lines(Lines),
    Signal(Box<signal::Reader>),
    /// A stream that takes no input steps until something else stops it.
    Endless,
}

pub struct Lines {
    reader: BufReader<Box<dyn Read>>,
    name: String,
    number: u64,
    line: String,
    /// The latest line ended at a carriage return, so a line feed now belongs to it.
    after_return: bool,
}

impl Inputs {
    pub fn new(
        values: &[String],
        path: Option<&Path>,
        shows_progress: bool,
        counts_steps: bool,
        entry: &Entry,
        interface: &Interface,
    ) -> Result<Self, Failure> {
        let parameters = &entry.signature.parameters;
        let is_unit = |parameter| interface.carrier(parameter) == Carrier::Nothing;
        let lines = |reader: Box<dyn Read>, name: String| {
            Ok(Self::Lines(Lines {
                reader: BufReader::new(reader),
                name,
                number: 0,
                line: String::new(),
                after_return: false,
            }))
        };
        let misfit = |position, error| {
            Failure::usage(format!("value {position} on the command line: {error}"))
        };
        match path {
            Some(path) if path != Path::new("-") => {
                let (input, name) =
                    (signal::open(path, shows_progress)?, path.display().to_string());
                match Format::of(path) {
                    Some(format) => Ok(Self::Signal(Box::new(signal::Reader::new(
                        format, input, name, entry, interface,
                    )?))),
                    None => lines(input, name),
                }
            }
            None if !entry.is_step() && values.len() != parameters.len() => {
                let wanted = parameters.iter().map(|it| {
                    format!("{}: {}", it.name, value::parameter_type_name(interface, it))
                });
                let (wanted, count) = (wanted.collect::<Vec<_>>().join(", "), parameters.len());
                let noun = if count == 1 { "value" } else { "values" };
                Err(Failure::usage(format!(
                    "`{}({wanted})` takes {count} {noun}, not {}",
                    entry.name,
                    values.len()
                )))
            }
            None if !entry.is_step() => {
                let read =
                    values.iter().zip(parameters).zip(1..).map(|((text, parameter), position)| {
                        value::parse(text, parameter, interface)
                            .map_err(|error| misfit(position, error))
                    });
                Ok(Self::Given(vec![read.collect::<Result<_, _>>()?]))
            }
            None if !values.is_empty() => {
                let read = values.iter().zip(1..).map(|(text, position)| {
                    value::parse_all(text, parameters, interface)
                        .map_err(|error| misfit(position, error))
                });
                let mut calls: Vec<_> = read.collect::<Result<_, _>>()?;
                calls.reverse();
                Ok(Self::Given(calls))
            }
            None if parameters.is_empty() || (counts_steps && parameters.iter().all(is_unit)) => {
                Ok(Self::Endless)
            }
            _ => lines(Box::new(io::stdin()), "standard input".into()),
        }
    }

    /// Whether the next call's values may have to be waited for.
    pub fn may_block(&self) -> bool {
        matches!(self, Self::Lines(lines) if lines.reader.buffer().trim_ascii().is_empty())
    }

    /// Where the latest values came from, if from a file.
    pub fn place(&self) -> Option<String> {
        match self {
            Self::Lines(lines) => Some(lines.place()),
            Self::Signal(signal) => Some(signal.place()),
            _ => None,
        }
    }

    pub fn signal(&mut self) -> Option<&mut signal::Reader> {
        if let Self::Signal(signal) = self { Some(signal) } else { None }
    }

    pub fn next(
        &mut self,
        entry: &Entry,
        interface: &Interface,
    ) -> Result<Option<Vec<Value>>, Failure> {
        let parameters = &entry.signature.parameters;
        match self {
            Self::Given(calls) => Ok(calls.pop()),
            Self::Signal(signal) => signal.next(interface),
            Self::Endless => Ok(Some(vec![Value::Unit; parameters.len()])),
            Self::Lines(lines) => {
                let values =
                    lines.next()?.map(|text| value::parse_all(text, parameters, interface));
                values
                    .transpose()
                    .map_err(|error| Failure::usage(format!("{}: {error}", lines.place())))
            }
        }
    }
}

impl Lines {
    fn place(&self) -> String {
        format!("{}, line {}", self.name, self.number)
    }

    fn text(&self) -> &str {
        self.line.trim_start_matches('\u{feff}').trim()
    }

    /// Reads up to a line feed, a carriage return or both, and says whether there was a line. It
    /// never waits to see what follows the end of one.
    fn read_line(&mut self) -> io::Result<bool> {
        let mut line = std::mem::take(&mut self.line).into_bytes();
        line.clear();
        while !matches!(line.last(), Some(b'\n' | b'\r')) {
            let ready = match self.reader.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok([]) => break,
                ready => ready?,
            };
            let end = ready.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let taken = end.map_or(ready.len(), |end| end + 1);
            if !(self.after_return && ready[0] == b'\n') {
                line.extend(&ready[..taken]);
            }
            self.after_return = ready[taken - 1] == b'\r';
            self.reader.consume(taken);
        }
        self.line = String::from_utf8(line)
            .map_err(|_| io::Error::other("it is not UTF-8; save the file as UTF-8"))?;
        Ok(!self.line.is_empty())
    }

    /// The next line that is neither blank nor a comment.
    fn next(&mut self) -> Result<Option<&str>, Failure> {
        loop {
            self.number += 1;
            match self.read_line() {
                Err(error) => {
                    return Err(Failure::usage(format!("cannot read {}: {error}", self.place())));
                }
                Ok(false) => return Ok(None),
                Ok(_) if self.text().is_empty() || self.text().starts_with("//") => {}
                Ok(_) => return Ok(Some(self.text())),
            }
        }
    }
}
