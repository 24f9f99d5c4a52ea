//! The files of one compilation, and places in them.
//!
//! Offsets count bytes of the stored text, which is the file's text less a leading byte order mark.

use cranelift_entity::{PrimaryMap, entity_impl};

/// One file in [`Sources`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);
entity_impl!(FileId, "file");

/// The bytes `start..end` of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The least span that covers both. They must lie in one file.
    pub fn to(self, other: Span) -> Span {
        Span { file: self.file, start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// The empty span at the start of this one.
    pub fn at_start(self) -> Span {
        Span { end: self.start, ..self }
    }

    /// The empty span just after this one.
    pub fn at_end(self) -> Span {
        Span { start: self.end, ..self }
    }

    /// The span as an index into its file's text.
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A place as people count it: both from 1, the column in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// Characters are counted ahead for each stretch of this many bytes, so that finding a column
/// takes constant time however long the line is.
const STRETCH: usize = 256;

#[derive(Clone, Debug)]
struct File {
    name: String,
    text: String,
    line_starts: Vec<usize>,
    chars_before_stretch: Vec<usize>,
}

impl File {
    fn chars_before(&self, offset: usize) -> usize {
        if self.chars_before_stretch.last() == Some(&self.text.len()) {
            return offset;
        }
        let stretch = offset / STRETCH;
        self.chars_before_stretch[stretch]
            + count_chars(&self.text.as_bytes()[stretch * STRETCH..offset])
    }
}

/// Counts the characters that start in `bytes`, which may begin or end inside one.
fn count_chars(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
}

/// The names and texts of the files of one compilation.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: PrimaryMap<FileId, File>,
}

impl Sources {
    pub fn new() -> Self {
        Self::default()
    }

    /// Stores a file under the name that messages will call it by.
    pub fn add(&mut self, name: impl Into<String>, text: impl Into<String>) -> FileId {
        let mut text = text.into();
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        // A lone carriage return ends a line in an editor, so it must end a comment here.
        if text.contains('\r') {
            let lines = text.split("\r\n").map(|line| line.replace('\r', "\n"));
            text = lines.collect::<Vec<_>>().join("\r\n");
        }
        let mut line_starts = vec![0];
        line_starts.extend(text.match_indices('\n').map(|(at, _)| at + 1));
        let mut chars_before_stretch = vec![0];
        chars_before_stretch.extend(text.as_bytes().chunks(STRETCH).scan(0, |total, stretch| {
            *total += count_chars(stretch);
            Some(*total)
        }));
        self.files.push(File { name: name.into(), text, line_starts, chars_before_stretch })
    }

    /// Every file, in the order of adding.
    pub fn files(&self) -> impl Iterator<Item = FileId> + use<> {
        self.files.keys()
    }

    pub fn name(&self, file: FileId) -> &str {
        &self.files[file].name
    }

    pub fn text(&self, file: FileId) -> &str {
        &self.files[file].text
    }

    /// The text that `span` covers.
    pub fn snippet(&self, span: Span) -> &str {
        &self.text(span.file)[span.range()]
    }

    /// Where `span` starts.
    pub fn position(&self, span: Span) -> Position {
        let file = &self.files[span.file];
        let offset = (span.start as usize).min(file.text.len());
        let line = file.line_starts.partition_point(|&start| start <= offset);
        let column = file.chars_before(offset) - file.chars_before(file.line_starts[line - 1]) + 1;
        Position { line: line as u32, column: column as u32 }
    }

    /// The offset of a position, if the file has it. The place after a line's last character counts.
    pub fn offset(&self, file: FileId, position: Position) -> Option<u32> {
        let line = self.line(file, position.line)?;
        let file = &self.files[file];
        let wanted =
            file.chars_before(line.start as usize) + position.column.checked_sub(1)? as usize;
        let stretch = file.chars_before_stretch.partition_point(|&before| before <= wanted) - 1;
        let start = file.text.ceil_char_boundary(stretch * STRETCH);
        let starts = file.text[start..].char_indices().map(|(at, _)| start + at);
        let offset =
            starts.chain([file.text.len()]).nth(wanted - file.chars_before_stretch[stretch])?;
        Some(offset as u32).filter(|&offset| offset <= line.end)
    }

    /// The span of a line, counted from 1, without its line ending.
    pub fn line(&self, id: FileId, line: u32) -> Option<Span> {
        let file = &self.files[id];
        let start = *file.line_starts.get(line.checked_sub(1)? as usize)?;
        let next = file.line_starts.get(line as usize).copied().unwrap_or(file.text.len());
        let length = file.text[start..next].trim_end_matches(['\n', '\r']).len();
        Some(Span { file: id, start: start as u32, end: (start + length) as u32 })
    }
}
