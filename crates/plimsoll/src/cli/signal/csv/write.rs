//! Writes rows under a header, so that a spreadsheet shows text as text.

use std::fs::File;

use plimsoll::Value;

use crate::cli::signal::columns::{Column, Columns};

pub struct Writer<'a>(csv::Writer<&'a File>);

impl<'a> Writer<'a> {
    pub fn new(file: &'a File, separator: u8, columns: &Columns) -> Result<Self, String> {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(file);
        writer
            .write_record(columns.each.iter().map(Column::name))
            .map_err(|error| error.to_string())?;
        Ok(Self(writer))
    }

    pub fn record(&mut self, cells: &[&Value]) -> Result<(), String> {
        let cell = |value: &&Value| match value {
            // A spreadsheet would take these for formulas.
            Value::Text(text)
                if text.trim_start().starts_with(['=', '+', '-', '@'])
                    || text.starts_with(['\t', '\r']) =>
            {
                format!("'{text}")
            }
            Value::Text(text) => text.clone(),
            Value::Fixed { .. } => value.to_string().split("Fixed").take(1).collect(),
            _ => value.to_string(),
        };
        self.0.write_record(cells.iter().map(cell)).map_err(|error| error.to_string())
    }

    pub fn flush(&mut self) -> Result<(), String> {
        self.0.flush().map_err(|error| error.to_string())
    }
}
