//! Reads CSV files as people save them.
//!
//! The separator, the header and any title rows are found in the first rows. Where they could be
//! read in two ways, the file is refused with the cause.

use std::collections::VecDeque;
use std::io::{Cursor, Read};

use csv::{ByteRecord, ReaderBuilder, Terminator};
use plimsoll::ir::{Interface, Parameter, Passing, Scalar, TypeKind};
use plimsoll::value::{self, Value};

use super::notation::Notation;
use crate::cli::failure::say;
use crate::cli::signal::columns::{Column, Columns};

/// The separator is judged by this much of the file, and the header sought in this many rows.
const PREVIEW_BYTES: u64 = 1 << 16;
const PREVIEW_ROWS: usize = 50;
/// Follows the file. It ends the last row and adds a blank one, unless an open quote swallows it.
const ENDING: &[u8] = b"\n\x0C\n";

struct Row {
    line: u64,
    cells: ByteRecord,
}

impl Row {
    /// Not trimmed, as text keeps its spaces.
    fn cell(&self, index: usize) -> Option<&[u8]> {
        let (cell, is_last) = (self.cells.get(index)?, index + 1 == self.cells.len());
        Some(cell.strip_suffix(b"\r").filter(|_| is_last).unwrap_or(cell))
    }

    fn text(&self, index: usize) -> String {
        String::from_utf8_lossy(self.cell(index).unwrap_or_default()).trim().to_owned()
    }

    /// Spreadsheets pad rows with empty cells.
    fn width(&self) -> usize {
        (0..self.cells.len())
            .rfind(|&index| !self.cells[index].trim_ascii().is_empty())
            .map_or(0, |last| last + 1)
    }

    fn has_number(&self) -> bool {
        (0..self.width()).any(|index| starts_as_number(&self.text(index)))
    }
}

pub struct Reader {
    rows: csv::Reader<Box<dyn Read>>,
    /// Rows that were read in search of the header, and follow it.
    ahead: VecDeque<Row>,
    /// The memory of the latest row, for the next.
    spare: Option<ByteRecord>,
    notation: Notation,
    /// The header has a space after each separator, so that is no part of a text.
    is_spaced: bool,
    /// The cell of each column.
    positions: Vec<usize>,
    /// The most cells that a row may have.
    width: usize,
    line: u64,
}

fn format_of(preview: &[u8], separator: u8) -> ReaderBuilder {
    // Ending each row at its line feed keeps the count of lines the same under CRLF.
    let terminator =
        if preview.contains(&b'\n') { Terminator::Any(b'\n') } else { Terminator::CRLF };
    let mut format = ReaderBuilder::new();
    format.delimiter(separator).terminator(terminator).has_headers(false).flexible(true);
    format
}

/// Semicolons or tabs if they part the last whole row in view, since commas may then be decimal points.
fn separator_of(preview: &[u8]) -> u8 {
    let is_cut = preview.len() as u64 == PREVIEW_BYTES;
    let parts_rows = |&separator: &u8| {
        let rows = format_of(preview, separator).from_reader(preview).into_byte_records().flatten();
        let widths: Vec<_> = rows
            .filter(|row| !row.as_slice().trim_ascii().is_empty())
            .map(|row| row.len())
            .collect();
        widths.iter().rev().take(1 + usize::from(is_cut)).any(|&width| width > 1)
    };
    [b';', b'\t'].into_iter().find(parts_rows).unwrap_or(b',')
}

/// A heading without its case, its punctuation and any unit in brackets.
fn essence(heading: &str) -> String {
    let is_unit = |(_, unit): &(&str, &str)| !unit.starts_with(|c: char| c.is_ascii_digit());
    let name = heading.split_once(['(', '[']).filter(is_unit).map_or(heading, |(name, _)| name);
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// In any script, and also in a form that is then refused.
fn starts_as_number(cell: &str) -> bool {
    cell.trim_start_matches(['-', '−', '+', '.', '(']).starts_with(char::is_numeric)
}

fn is_position(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_digit())
}

/// The cells whose headings name `column`, by its whole path or else by as much of its end as any do.
fn cells_naming(column: &Column, headings: &[String]) -> Vec<usize> {
    let names = (0..column.path.len()).filter(|&from| !is_position(&column.path[from]));
    let cells = names.map(|from| {
        let name = essence(&column.path[from..].concat());
        (0..headings.len()).filter(|&index| headings[index] == name).collect::<Vec<_>>()
    });
    cells.into_iter().find(|cells| !cells.is_empty()).unwrap_or_default()
}

/// The cell of each column, if `row` names them all.
fn as_header(row: &Row, columns: &Columns) -> Result<Option<Vec<usize>>, String> {
    let headings: Vec<_> = (0..row.width()).map(|index| essence(&row.text(index))).collect();
    let found = columns
        .each
        .iter()
        .map(|column| Some(cells_naming(column, &headings)).filter(|cells| !cells.is_empty()));
    let Some(found) = found.collect::<Option<Vec<_>>>() else { return Ok(None) };
    let mut positions = Vec::new();
    for (column, cells) in columns.each.iter().zip(found) {
        if cells.len() > 1 {
            return Err(format!(
                "row {} has more than one heading for `{}`",
                row.line,
                column.name()
            ));
        }
        if positions.contains(&cells[0]) {
            return Err(format!(
                "the heading `{}` fits more than one field; write it in full, as `{}`",
                row.text(cells[0]),
                column.name()
            ));
        }
        positions.push(cells[0]);
    }
    Ok(Some(positions))
}

impl Reader {
    pub fn new(
        mut input: Box<dyn Read>,
        name: &str,
        columns: &Columns,
        interface: &Interface,
    ) -> Result<Self, String> {
        let mut preview = Vec::new();
        input
            .by_ref()
            .take(PREVIEW_BYTES)
            .read_to_end(&mut preview)
            .map_err(|error| error.to_string())?;
        if preview.contains(&0) {
            return Err("this is UTF-16 or not text at all; save it as CSV in UTF-8".to_owned());
        }
        let separator = separator_of(&preview);
        let is_cut = preview.len() as u64 == PREVIEW_BYTES;
        let notation = Notation::of(&String::from_utf8_lossy(&preview), is_cut, separator);
        let format = format_of(&preview, separator);
        let rows =
            format.from_reader(
                Box::new(Cursor::new(preview).chain(input).chain(ENDING)) as Box<dyn Read>
            );
        let width = columns.each.len();
        let mut reader = Self {
            rows,
            ahead: VecDeque::new(),
            spare: None,
            notation,
            is_spaced: false,
            positions: (0..width).collect(),
            width,
            line: 0,
        };

        let mut first_rows = Vec::new();
        while first_rows.len() < PREVIEW_ROWS
            && let Some(row) = reader.next_row()?
        {
            if let Some(positions) = as_header(&row, columns)? {
                // Any title is a valid text, so that alone shows nothing.
                let is_data =
                    |it: &&Row| it.has_number() && reader.values(it, columns, interface).is_ok();
                if let Some(data) = first_rows.iter().find(is_data) {
                    say(&format!(
                        "note: {name}: skipping row {}, which looks like data, as it is above the header in row {}\n",
                        data.line, row.line
                    ));
                }
                let is_spaced = row.cells.iter().skip(1).all(|it| it.starts_with(b" "));
                return Ok(Self { positions, is_spaced, width: row.cells.len(), ..reader });
            }
            first_rows.push(row);
        }
        let is_data = |row: &Row| reader.values(row, columns, interface).is_ok();
        // A row that looks like data and is not valid must get its error, and not pass for a title.
        let is_meant_as_data = |row: &Row| {
            is_data(row)
                || row.has_number() && row.width() >= width && starts_as_number(&row.text(0))
        };
        let headings =
            first_rows.iter().position(is_meant_as_data).unwrap_or(first_rows.len().min(1));
        reader.ahead = first_rows.split_off(headings).into();
        if let Some(last) = first_rows.last() {
            refuse_other_names(last, columns)?;
            say(&format!(
                "note: {name}: taking the columns in order, and skipping all up to row {} as headings; it starts {:.40}\n",
                last.line,
                format!("{:?}", last.text(0))
            ));
        }
        Ok(reader)
    }

    /// The line on which the latest row ends.
    pub fn row(&self) -> u64 {
        self.line
    }

    /// The next row that is not blank.
    fn next_row(&mut self) -> Result<Option<Row>, String> {
        if let Some(row) = self.ahead.pop_front() {
            return Ok(Some(row));
        }
        let mut row = Row { line: 0, cells: self.spare.take().unwrap_or_default() };
        while self.rows.read_byte_record(&mut row.cells).map_err(|error| error.to_string())? {
            if row.cells.as_slice().ends_with(ENDING) {
                let start = row.cells.position().map_or(0, csv::Position::line);
                self.line = start;
                return Err(format!("a quote that opens in row {start} is never closed"));
            }
            let position = self.rows.position();
            row.line = (position.line() - 1).max(position.record());
            if row.width() > 0 {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    pub fn record(
        &mut self,
        columns: &Columns,
        interface: &Interface,
    ) -> Result<Option<Vec<Value>>, String> {
        let Some(row) = self.next_row()? else { return Ok(None) };
        self.line = row.line;
        let values = self.values(&row, columns, interface);
        self.spare = Some(row.cells);
        values.map(Some)
    }

    fn values(
        &self,
        row: &Row,
        columns: &Columns,
        interface: &Interface,
    ) -> Result<Vec<Value>, String> {
        if row.width() > self.width {
            return Err(format!(
                "it has {} cells where {} were expected; name the columns in a header, and if commas are decimal points, part the cells with `;`",
                row.width(),
                self.width
            ));
        }
        let mut values = Vec::with_capacity(columns.each.len());
        for (column, &position) in columns.each.iter().zip(&self.positions) {
            let is_after_space = self.is_spaced && position > 0;
            let cell = row.cell(position);
            let cell =
                cell.map(|it| it.strip_prefix(b" ").filter(|_| is_after_space).unwrap_or(it));
            let value = self.value(cell, column, interface);
            values.push(value.map_err(|cause| format!("`{}`: {cause}", column.name()))?);
        }
        Ok(values)
    }

    fn value(
        &self,
        cell: Option<&[u8]>,
        column: &Column,
        interface: &Interface,
    ) -> Result<Value, String> {
        let cell = str::from_utf8(cell.ok_or("the row ends before it")?)
            .map_err(|_| "it is not UTF-8; save the file as UTF-8")?;
        let text = cell.trim();
        let literal = match &interface.types[column.ty].kind {
            TypeKind::Text => return Ok(Value::Text(cell.to_owned())),
            _ if text.is_empty() => return Err("the cell is empty".to_owned()),
            TypeKind::Scalar(Scalar::Bool) if text == "1" || text.eq_ignore_ascii_case("true") => {
                return Ok(Value::Bool(true));
            }
            TypeKind::Scalar(Scalar::Bool) if text == "0" || text.eq_ignore_ascii_case("false") => {
                return Ok(Value::Bool(false));
            }
            TypeKind::Scalar(scalar) => self.notation.literal(text, scalar.is_integer())?,
            TypeKind::Fixed { .. } => self.notation.literal(text, false)?,
            _ => text.into(),
        };
        let parameter = Parameter { name: String::new(), ty: column.ty, passing: Passing::Value };
        value::parse(&literal, &parameter, interface).map_err(|error| error.to_string())
    }
}

/// Columns with names of their own are not matched by position to headings that differ.
fn refuse_other_names(last_heading: &Row, columns: &Columns) -> Result<(), String> {
    let is_named = |column: &&Column| column.path.last().is_some_and(|name| !is_position(name));
    if last_heading.width() < 2
        || last_heading.width() <= columns.each.len()
            && columns.each.iter().filter(is_named).count() < 2
    {
        return Ok(());
    }
    let headings: Vec<_> =
        (0..last_heading.width()).map(|index| last_heading.text(index)).collect();
    let essences: Vec<_> = headings.iter().map(|heading| essence(heading)).collect();
    let missing = columns.each.iter().find(|column| cells_naming(column, &essences).is_empty());
    let missing = missing.map(Column::name).unwrap_or_default();
    Err(format!(
        "no column is headed `{missing}`; row {} has `{}`",
        last_heading.line,
        headings.join("`, `")
    ))
}
