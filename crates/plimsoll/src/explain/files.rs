//! The source files of an explanation, and the rule that gives an instruction its line.

use std::collections::BTreeMap;

use plimsoll_machine::SourceFrame;
use serde::Serialize;

/// How the names of library files start: Plimsoll's own, and Rust's. Their costs go to the lines
/// that call them, as those are what the reader can change.
const LIBRARIES: [&str; 4] = ["<library>/", "<prelude>", "/rustc/", "/rust/deps/"];

/// The index of a file, and a line of it counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Line(pub usize, pub u32);

#[derive(Debug, Serialize)]
pub struct File {
    pub name: String,
    /// Empty where the file was not found.
    pub lines: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Files {
    files: Vec<File>,
    #[serde(skip)]
    by_name: BTreeMap<String, usize>,
}

impl std::ops::Deref for Files {
    type Target = [File];

    fn deref(&self) -> &[File] {
        &self.files
    }
}

/// A line ends as it does for the compiler: at a line feed, a carriage return or both.
fn split_lines(text: &str) -> Vec<String> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    text.lines().map(String::from).collect()
}

impl Files {
    /// Adds the file if it is new. A library's file gets no index.
    pub(super) fn index(&mut self, name: &str) -> Option<usize> {
        if LIBRARIES.iter().any(|start| name.starts_with(start)) {
            return None;
        }
        Some(self.by_name.get(name).copied().unwrap_or_else(|| {
            self.by_name.insert(name.into(), self.files.len());
            self.files.push(File { name: name.into(), lines: Vec::new() });
            self.files.len() - 1
        }))
    }

    pub(super) fn place(&self, Line(file, number): Line) -> String {
        format!("{}:{number}", self.files[file].name)
    }

    pub(super) fn add(&mut self, name: &str, text: &str) {
        if let Some(index) = self.index(name) {
            self.files[index].lines = split_lines(text);
        }
    }

    pub(super) fn read_all(&mut self, mut read: impl FnMut(&str) -> Option<String>) {
        for file in &mut self.files {
            file.lines = read(&file.name).map(|text| split_lines(&text)).unwrap_or_default();
        }
    }

    /// The line of the innermost frame that is in the reader's own source. That frame may have no
    /// line. Where there is no such frame, the code belongs to whichever line called it.
    pub(super) fn line_of(&mut self, frames: &[SourceFrame]) -> Option<Option<Line>> {
        frames.iter().find_map(|frame| {
            let file = self.index(frame.file.as_deref()?)?;
            Some(frame.line.map(|line| Line(file, line)))
        })
    }
}
