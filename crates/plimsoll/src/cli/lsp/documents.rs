//! The open documents, and the protocol's forms of addresses, positions and diagnostics.
//!
//! A file is named by its path. The protocol counts lines from 0, and columns in UTF-16 units.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use plimsoll::{Diagnostic, Source, Sources};
use plimsoll_syntax::{FileId, Span};
use serde_json::{Value as Json, json};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

#[derive(Clone, Default)]
pub struct Documents {
    /// Each one's address and text, by its name.
    open: BTreeMap<String, (String, String)>,
}

/// A document that is no file keeps its address as its name.
fn name_of(uri: &str) -> String {
    uri.strip_prefix("file://")
        .map_or(uri.into(), |path| percent_decode_str(path).decode_utf8_lossy().into())
}

/// The library and the prelude have none.
pub fn uri_of(name: &str) -> Option<String> {
    match name.chars().next()? {
        '<' => None,
        '/' => Some(format!("file://{}", utf8_percent_encode(name, ESCAPED))),
        _ => Some(name.to_owned()),
    }
}

/// Whether `text` may import the file called `name`. It errs toward yes.
pub fn may_import(text: &str, name: &str) -> bool {
    let module = Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
    text.contains("import") && text.contains(&*module)
}

impl Documents {
    pub fn set(&mut self, uri: &str, text: &str) {
        self.open.insert(name_of(uri), (uri.into(), text.into()));
    }

    pub fn close(&mut self, uri: &str) {
        self.open.remove(&name_of(uri));
    }

    pub fn source(&self, uri: &str) -> Option<Source> {
        let name = name_of(uri);
        self.open.contains_key(&name).then(|| self.read(Path::new(&name)).ok()).flatten()
    }

    /// The text in the editor if the file is open, else the saved one.
    pub fn read(&self, path: &Path) -> Result<Source, plimsoll::ReadError> {
        let Some((name, (_, text))) = self.open.get_key_value(&*path.to_string_lossy()) else {
            return Source::read(path);
        };
        Ok(Source {
            name: name.clone(),
            text: text.clone(),
            folder: path.parent().filter(|_| path.is_absolute()).map(Into::into),
        })
    }

    pub fn module_path(&self, folder: &Path, module: &str) -> Option<PathBuf> {
        let mut paths = Source::EXTENSIONS.iter().map(|it| folder.join(module).with_extension(it));
        paths.find(|path| self.open.contains_key(&*path.to_string_lossy()) || path.exists())
    }

    /// Every program in `folder`, saved or not.
    pub fn programs_in(&self, folder: &Path) -> Vec<Source> {
        let saved =
            std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut paths: Vec<_> = saved.chain(self.open.keys().map(PathBuf::from)).collect();
        paths.retain(|path| {
            path.parent() == Some(folder)
                && Source::EXTENSIONS.iter().any(|&it| path.extension() == Some(it.as_ref()))
        });
        paths.sort();
        paths.dedup();
        paths.iter().filter_map(|path| self.read(path).ok()).collect()
    }

    /// Adds to `others` the open documents that a change to `uri` may affect, with that one last.
    pub fn affected_by(&self, uri: &str, mut others: Vec<String>) -> Vec<String> {
        let importers = self.open.values().filter(|(_, text)| text.contains("import"));
        others.extend(importers.map(|(uri, _)| uri.clone()));
        others.sort();
        others.dedup();
        others.retain(|other| other != uri);
        others.push(uri.to_owned());
        others
    }

    pub fn has_unsaved_import(&self, source: &Source) -> bool {
        let mut imports = self
            .open
            .iter()
            .filter(|(name, _)| **name != source.name && may_import(&source.text, name));
        imports.any(|(name, (_, text))| std::fs::read_to_string(name).ok().as_ref() != Some(text))
    }
}

/// A position past the end of its line or of the file is at that end.
pub fn offset(sources: &Sources, file: FileId, position: &Json) -> u32 {
    let [line, units] = ["line", "character"]
        .map(|key| position[key].as_u64().unwrap_or(0).min(u32::MAX as u64 - 1) as usize);
    let Some(line) = sources.line(file, line as u32 + 1) else {
        return sources.text(file).len() as u32;
    };
    let mut passed = 0;
    let before = sources.snippet(line).chars().take_while(|c| {
        passed += c.len_utf16();
        passed <= units
    });
    line.start + before.map(char::len_utf8).sum::<usize>() as u32
}

pub fn range(sources: &Sources, span: Span) -> Json {
    let [start, end] = [span.at_start(), span.at_end()].map(|at| {
        let before = &sources.text(at.file)[..at.start as usize];
        let units = before.rsplit(['\n', '\r']).next().unwrap_or_default().encode_utf16().count();
        json!({ "line": sources.position(at).line - 1, "character": units })
    });
    json!({ "start": start, "end": end })
}

pub fn location(sources: &Sources, span: Span) -> Option<Json> {
    Some(json!({ "uri": uri_of(sources.name(span.file))?, "range": range(sources, span) }))
}

/// The diagnostics of the root file. One whose cause is in another file is shown where the root
/// leads to it, or else at the top.
pub fn diagnostics(sources: &Sources, found: &[Diagnostic]) -> Vec<Json> {
    let root = sources.files().next().expect("the root is the first file");
    let convert = |it: &Diagnostic| {
        let related = it.related.iter().map(|label| (label.span, label.text.as_str()));
        let shown = [it.span]
            .into_iter()
            .chain(related.clone().map(|it| it.0))
            .find(|span| span.file == root);
        let elsewhere = (it.span.file != root).then(|| {
            format!("in {}:{}", sources.name(it.span.file), sources.position(it.span).line)
        });
        let remedy = it.remedy.iter().map(|remedy| format!("help: {remedy}"));
        let lines = [it.message.clone(), it.label.clone()]
            .into_iter()
            .chain(elsewhere)
            .chain(it.notes.clone())
            .chain(remedy);
        let related = related.filter_map(|(span, text)| {
            Some(json!({ "location": location(sources, span)?, "message": text }))
        });
        json!({
            "range": range(sources, shown.unwrap_or(Span { file: root, start: 0, end: 0 })),
            "severity": if it.is_error() { 1 } else { 2 },
            "code": it.code,
            "source": "plimsoll",
            "message": lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"),
            "relatedInformation": related.collect::<Vec<_>>(),
        })
    };
    found.iter().map(convert).collect()
}
