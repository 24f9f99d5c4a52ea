//! The values that `run` feeds to an entry, one call at a time.

use std::io;
use std::path::Path;

use plimsoll::ir::{Carrier, Entry, Interface};
use plimsoll::value::{self, Value};

use super::Failure;
use super::lines::Lines;
use super::signal::{self, Format};

pub enum Inputs {
    /// From the command line: the arguments of each call, last call first.
    Given(Vec<Vec<Value>>),
    Lines(Lines),
    Signal(Box<signal::Reader>),
    /// A stream that takes no input steps until something else stops it.
    Endless,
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
        let lines = |reader, name| Ok(Self::Lines(Lines::new(reader, name)));
        let is_split = values.iter().any(|it| it.ends_with(','));
        let quoting = if is_split { "; put quotes around a value that has spaces" } else { "" };
        let misfit = |position, error| {
            Failure::usage(format!("value {position} on the command line: {error}{quoting}"))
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
                    "`{}({wanted})` takes {count} {noun}, not {}{quoting}",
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
        matches!(self, Self::Lines(lines) if lines.may_block())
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
