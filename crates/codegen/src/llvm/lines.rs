//! The debug information that leads from machine code back to lines of the source.
//!
//! A writer leaves a mark in a function's text wherever the origin changes, and every instruction
//! up to the next mark then gets that location. Files go by their bare names, so an object is the
//! same wherever it is built.

use plimsoll_ir::{Origin, Scope};
use rustc_hash::FxHashMap;

use crate::line_table_name;
use crate::text::put;

/// Above the alias tags and below the loops.
const UNIT: u32 = 1 << 30;
/// A comment to LLVM, followed by the number of a location.
const MARK: &str = ";at ";

/// The metadata of one module.
pub(super) struct LineTable {
    pub text: String,
    next: u32,
    /// The subprogram that stands for all inlined copies of a function, by file, line and name.
    inlined: FxHashMap<(u32, u32, String), u32>,
}

/// The locations of one function.
pub(super) struct Lines<'a> {
    scopes: &'a [Scope],
    subprogram: u32,
    known: FxHashMap<Origin, u32>,
}

fn quoted(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

fn file_node(file: u32) -> u32 {
    UNIT + 1 + file
}

impl LineTable {
    pub(super) fn new(files: &[String]) -> Option<Self> {
        let mut table = Self { text: String::new(), next: file_node(0), inlined: <_>::default() };
        files.first()?;
        for file in files {
            let name = quoted(line_table_name(file));
            table.node(format!("!DIFile(filename: {name}, directory: \"\")"));
        }
        let flags = ["i32 7, !\"Dwarf Version\", i32 4", "i32 2, !\"Debug Info Version\", i32 3"];
        let [dwarf, version] = flags.map(|flag| table.node(format!("!{{{flag}}}")));
        put!(
            table.text,
            "!{UNIT} = distinct !DICompileUnit(language: DW_LANG_C99, file: !{}, \
             producer: \"plimsoll\", emissionKind: FullDebug, nameTableKind: None)\n\
             !llvm.dbg.cu = !{{!{UNIT}}}\n!llvm.module.flags = !{{!{dwarf}, !{version}}}",
            file_node(0)
        );
        Some(table)
    }

    fn node(&mut self, definition: String) -> u32 {
        put!(self.text, "!{} = {definition}", self.next);
        self.next += 1;
        self.next - 1
    }

    fn subprogram(&mut self, name: &str, scope: &Scope) -> u32 {
        let (name, file, line) =
            (quoted(name), file_node(scope.location.file), scope.location.line);
        self.node(format!(
            "distinct !DISubprogram(name: {name}, file: !{file}, line: {line}, scopeLine: {line}, \
             type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, unit: !{UNIT})"
        ))
    }

    /// Gives `None` for a function that is in no file.
    pub(super) fn function<'a>(&mut self, name: &str, scopes: &'a [Scope]) -> Option<Lines<'a>> {
        let subprogram = self.subprogram(name, scopes.first()?);
        Some(Lines { scopes, subprogram, known: FxHashMap::default() })
    }
}

impl Lines<'_> {
    fn location(&mut self, origin: Origin, table: &mut LineTable) -> u32 {
        if let Some(&known) = self.known.get(&origin) {
            return known;
        }
        let scope = &self.scopes[usize::from(origin.scope)];
        let within = match scope.call {
            None => format!("!{}", self.subprogram),
            Some(call) => {
                let key = (scope.location.file, scope.location.line, scope.name.clone());
                let known = table.inlined.get(&key).copied();
                let subprogram = known.unwrap_or_else(|| table.subprogram(&scope.name, scope));
                table.inlined.insert(key, subprogram);
                format!("!{subprogram}, inlinedAt: !{}", self.location(call, table))
            }
        };
        let node = table.node(format!("!DILocation(line: {}, scope: {within})", { origin.line }));
        *self.known.entry(origin).or_insert(node)
    }

    /// The line that gives what follows it this origin.
    pub(super) fn mark(&mut self, origin: Origin, table: &mut LineTable) -> String {
        format!("{MARK}{}\n", self.location(origin, table))
    }

    /// The line on which the source defines the function.
    pub(super) fn heading(&self) -> Origin {
        Origin { line: self.scopes[0].location.line, scope: 0 }
    }

    /// Appends a definition, with its marks turned into locations.
    pub(super) fn attach(mut self, definition: &str, table: &mut LineTable, text: &mut String) {
        let heading = self.location(self.heading(), table).to_string();
        let mut location = heading.as_str();
        for line in definition.lines() {
            // A `switch` runs over several lines, and takes its location after the last.
            let ends_instruction =
                line.starts_with("  ") && !line.starts_with("    ") && !line.ends_with('[');
            if let Some(marked) = line.strip_prefix(MARK) {
                location = marked;
            } else if let Some(signature) = line.strip_suffix(" {") {
                put!(*text, "{signature} !dbg !{} {{", self.subprogram);
            } else if ends_instruction {
                text.extend([line, ", !dbg !", location, "\n"]);
            } else {
                text.extend([line, "\n"]);
            }
        }
    }
}
