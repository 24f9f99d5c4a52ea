//! Writes rows under a header, so that a spreadsheet shows text as text.

use std::fmt::Write;
use std::fs::File;

use plimsoll::Value;

use crate::cli::signal::columns::{Column, Columns};

pub struct Writer<'a> {
    rows: csv::Writer<&'a File>,
    /// Each cell's text in turn.
    cell: String,
}

fn looks_like_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r'])
}

impl<'a> Writer<'a> {
    pub fn new(file: &'a File, separator: u8, columns: &Columns) -> Result<Self, String> {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(file);
        writer
            .write_record(columns.each.iter().map(Column::name))
            .map_err(|error| error.to_string())?;
        Ok(Self { rows: writer, cell: String::new() })
    }

    pub fn record(&mut self, cells: &[&Value]) -> Result<(), String> {
        for value in cells {
            let text = &mut self.cell;
            text.clear();
            _ = match value {
                Value::Text(own) if looks_like_formula(own) => write!(text, "'{own}"),
                Value::Text(own) => write!(text, "{own}"),
                _ => write!(text, "{value}"),
            };
            if let Value::Fixed { .. } = value {
                text.truncate(text.find("Fixed").unwrap_or(text.len()));
            }
            self.rows.write_field(text).map_err(|error| error.to_string())?;
        }
        self.rows.write_record(None::<&[u8]>).map_err(|error| error.to_string())
    }

    pub fn flush(&mut self) -> Result<(), String> {
        self.rows.flush().map_err(|error| error.to_string())
    }
}
