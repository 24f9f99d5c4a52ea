//! Answers about names: what one is, where it is declared and used, and what could stand here.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll::{Source, Sources};
use plimsoll_sema::{Mention, NameKind};
use plimsoll_syntax::Span;
use serde_json::{Value as Json, json};

use super::analysis::Indexed;
use super::documents::{Documents, location, may_import, offset, range, uri_of};

/// Appended to the word being typed, so that it is a name and an unknown one.
const UNKNOWN_ENDING: &str = "_at_the_cursor";
const KEYWORDS: &str = "assert break checked const continue data else enum export false fn for if impl import let limit \
                        loop match mut newtype private pub return shared struct trait true use when while yield";

fn at(documents: &Documents, source: &Source, position: &Json) -> (Indexed, u32) {
    let indexed = Indexed::new(documents, source, None);
    let offset = offset(&indexed.sources, indexed.root, position);
    (indexed, offset)
}

pub fn hover(documents: &Documents, source: Source, position: &Json) -> Json {
    let (indexed, offset) = at(documents, &source, position);
    let (sources, mention) = (&indexed.sources, indexed.mention_at(offset));
    let typed = indexed.index.types.iter().filter(|(span, _)| indexed.holds(**span, offset));
    let typed = typed.min_by_key(|(span, _)| span.range().len()).map(|(span, types)| {
        // A generic function is also checked with its arguments left open.
        let known = types.iter().filter(|it| {
            types.len() == 1
                || !it.split(|c: char| !c.is_alphanumeric() && c != '_').any(|part| part == "_")
        });
        (*span, known.map(String::as_str).collect::<Vec<_>>().join(" | "))
    });
    let (span, code, comment) = match (mention, typed) {
        (Some(it), Some((_, ty))) if it.kind == NameKind::Variable => {
            let is_integer = matches!(ty.as_str(), "Word" | "Byte")
                || ty.strip_prefix(['i', 'u']).is_some_and(|bits| bits.parse::<u8>().is_ok());
            let range = is_integer
                .then(|| super::ranges::of(documents, &source, sources, it, &ty))
                .flatten();
            let proved = range
                .map(|(least, greatest)| format!("Proved to be in `{least}..={greatest}` here."));
            (it.span, format!("{}: {ty}", sources.snippet(it.span)), proved.unwrap_or_default())
        }
        (Some(it), _) if it.kind == NameKind::Module => {
            (it.span, sources.name(it.declaration.file).to_owned(), String::new())
        }
        (Some(it), _) => {
            let (code, comment) = declaration(sources, it.declaration);
            (it.span, code, comment)
        }
        (None, Some((span, ty))) if !sources.snippet(span).contains('\n') => {
            (span, ty, String::new())
        }
        _ => return Json::Null,
    };
    let value = format!("```plimsoll\n{code}\n```\n{comment}");
    json!({ "contents": { "kind": "markdown", "value": value.trim_end() }, "range": range(sources, span) })
}

/// The line that declares `name`, with the rest of a signature that is broken over several, and the
/// comment above it.
fn declaration(sources: &Sources, name: Span) -> (String, String) {
    const LONGEST: usize = 400;
    let text = sources.text(name.file);
    let (above, rest) =
        text.split_at(text[..name.start as usize].rfind('\n').map_or(0, |at| at + 1));
    let mut lines = rest.lines().map(str::trim);
    let mut code = lines.next().unwrap_or_default().to_owned();
    if code.ends_with('(') {
        let parameters: Vec<_> = lines.clone().take_while(|line| !line.starts_with(')')).collect();
        code += parameters.join(" ").trim_end_matches(',');
        code.extend(lines.nth(parameters.len()));
    }
    code.truncate(code.floor_char_boundary(LONGEST));
    let mut comment: Vec<_> = above
        .lines()
        .rev()
        .map_while(|line| line.trim().strip_prefix("//"))
        .map(|it| it.trim_start_matches('/').trim())
        .collect();
    comment.reverse();
    (code.trim_end_matches([' ', '{', ',']).to_owned(), comment.join("\n"))
}

pub fn definition(documents: &Documents, source: Source, position: &Json) -> Json {
    let (indexed, offset) = at(documents, &source, position);
    json!(indexed.mention_at(offset).and_then(|it| location(&indexed.sources, it.declaration)))
}

pub fn completion(documents: &Documents, mut source: Source, position: &Json) -> Json {
    let mut sources = Sources::new();
    let file = sources.add("", source.text);
    let (before, after) = sources.text(file).split_at(offset(&sources, file, position) as usize);
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let stem = before.trim_end_matches(is_in_word);
    source.text = [before, UNKNOWN_ENDING, after.trim_start_matches(is_in_word)].concat();
    let cursor = stem.len() as u32..(before.len() + UNKNOWN_ENDING.len()) as u32;
    let offers = Indexed::new(documents, &source, Some(cursor)).index.offers;

    // The numbers are the protocol's kinds of item.
    let names =
        offers.iter().filter(|(name, _)| !name.ends_with(UNKNOWN_ENDING)).map(|(name, kind)| {
            match kind {
                NameKind::Function | NameKind::Native => (name.as_str(), 3),
                NameKind::Member => (name.as_str(), 5),
                NameKind::Variable => (name.as_str(), 6),
                NameKind::Module => (name.as_str(), 9),
                NameKind::Value => (name.as_str(), 21),
                NameKind::Type => (name.as_str(), 22),
            }
        });
    let keywords = KEYWORDS
        .split_whitespace()
        .filter(|_| !stem.trim_end().ends_with(['.', ':']))
        .map(|word| (word, 14));
    names.chain(keywords).map(|(label, kind)| json!({ "label": label, "kind": kind })).collect()
}

/// A span that means the same in every compilation: its file's name, and its offsets.
type Place = (String, u32, u32);

/// What several compilations know of the names in one folder.
struct Folder {
    programs: Vec<Indexed>,
}

/// The places that name one thing.
#[derive(Default)]
struct Uses {
    places: BTreeSet<Place>,
    declarations: BTreeSet<Place>,
    /// Those that name another thing too, as `x` does in `Point { x }`.
    shorthands: BTreeSet<Place>,
}

fn place(sources: &Sources, span: Span) -> Place {
    (sources.name(span.file).to_owned(), span.start, span.end)
}

impl Folder {
    /// The document, and unless the name is a variable, each program beside it that may reach `declared_in`.
    fn around(documents: &Documents, source: &Source, kind: NameKind, declared_in: &str) -> Self {
        let others = source
            .folder
            .iter()
            .filter(|_| kind != NameKind::Variable)
            .flat_map(|it| documents.programs_in(it));
        // A type's members can be reached through another module, without its own being imported.
        let may_reach = |it: &Source| {
            may_import(&it.text, declared_in)
                || kind != NameKind::Type && it.text.contains("import")
        };
        let others = others.filter(|it| it.name != source.name && may_reach(it));
        Self {
            programs: [source.clone()]
                .into_iter()
                .chain(others)
                .map(|it| Indexed::new(documents, &it, None))
                .collect(),
        }
    }

    fn mentions(&self) -> impl Iterator<Item = (Place, Place, NameKind)> {
        self.programs.iter().flat_map(|it| {
            it.index.mentions.iter().map(|mention| {
                (
                    place(&it.sources, mention.span),
                    place(&it.sources, mention.declaration),
                    mention.kind,
                )
            })
        })
    }

    /// Follows mentions both ways, as from a method to its trait and on to the trait's other impls.
    fn uses(&self, start: Place, kind: NameKind) -> Uses {
        let (alike, others): (Vec<_>, Vec<_>) = self.mentions().partition(|it| it.2 == kind);
        let mut uses = Uses { places: BTreeSet::from([start]), ..Uses::default() };
        let mut known = 0;
        while known < uses.places.len() {
            known = uses.places.len();
            for (span, declaration, _) in &alike {
                if uses.places.contains(span) || uses.places.contains(declaration) {
                    uses.places.extend([span.clone(), declaration.clone()]);
                    uses.declarations.insert(declaration.clone());
                }
            }
        }
        uses.shorthands =
            others.into_iter().map(|it| it.0).filter(|it| uses.places.contains(it)).collect();
        uses
    }

    fn span(&self, (name, start, end): &Place) -> (&Sources, Span) {
        let mut files =
            self.programs.iter().flat_map(|it| it.sources.files().map(|file| (&it.sources, file)));
        let (sources, file) = files
            .find(|(sources, file)| sources.name(*file) == name)
            .expect("a place is in some program");
        (sources, Span { file, start: *start, end: *end })
    }

    fn errors(&self) -> usize {
        self.programs.iter().map(|it| it.errors.len()).sum()
    }
}

fn find_uses(
    documents: &Documents,
    source: &Source,
    position: &Json,
) -> Option<(Mention, Place, Folder, Uses)> {
    let (indexed, offset) = at(documents, source, position);
    let mention = indexed.mention_at(offset)?;
    let declaration = place(&indexed.sources, mention.declaration);
    let folder = Folder::around(documents, source, mention.kind, &declaration.0);
    let uses = folder.uses(declaration.clone(), mention.kind);
    Some((mention, declaration, folder, uses))
}

pub fn references(documents: &Documents, source: Source, parameters: &Json) -> Json {
    let Some((_, _, folder, uses)) = find_uses(documents, &source, &parameters["position"]) else {
        return Json::Null;
    };
    let wanted = uses.places.iter().filter(|it| {
        parameters["context"]["includeDeclaration"] != false || !uses.declarations.contains(it)
    });
    wanted.map(|it| folder.span(it)).filter_map(|(sources, span)| location(sources, span)).collect()
}

/// The edits are tried first, and refused if they would change what any name means.
pub fn rename(documents: &Documents, source: Source, parameters: &Json) -> Result<Json, String> {
    let new_name = parameters["newName"].as_str().unwrap_or_default();
    let (Mention { kind, .. }, declaration, folder, uses) =
        find_uses(documents, &source, &parameters["position"])
            .ok_or("there is no name of the program's here")?;
    if matches!(kind, NameKind::Module | NameKind::Native) {
        return Err("a module is named by its file, and a native by the host".into());
    }
    if new_name.is_empty() || !new_name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(format!("`{new_name}` is not a name"));
    }
    if let Some(error) =
        folder.programs.iter().flat_map(|it| &it.errors).find(|it| it.code.starts_with("E01"))
    {
        return Err(format!("a syntax error may hide uses of the name: {}", error.message));
    }

    let mut changes: BTreeMap<String, Vec<Json>> = BTreeMap::new();
    let mut texts: BTreeMap<String, String> = BTreeMap::new();
    let mut moved = declaration.clone();
    for place in uses.places.iter().rev() {
        let (sources, span) = folder.span(place);
        let uri = uri_of(&place.0).ok_or("this name belongs to the standard library")?;
        let old_name = sources.snippet(span);
        let (before, after) = match (uses.shorthands.contains(place), kind) {
            (false, _) => (String::new(), String::new()),
            (true, NameKind::Member) => (String::new(), format!(": {old_name}")),
            (true, _) => (format!("{old_name}: "), String::new()),
        };
        let replacement = [&before, new_name, &after].concat();
        if *place == declaration {
            moved.1 += before.len() as u32;
        } else if place.0 == declaration.0 && *place < declaration {
            moved.1 = moved.1 + replacement.len() as u32 - old_name.len() as u32;
        }
        texts
            .entry(uri.clone())
            .or_insert_with(|| sources.text(span.file).into())
            .replace_range(span.range(), &replacement);
        changes
            .entry(uri)
            .or_default()
            .push(json!({ "range": range(sources, span), "newText": replacement }));
    }
    moved.2 = moved.1 + new_name.len() as u32;

    let mut renamed = documents.clone();
    texts.iter().for_each(|(uri, text)| renamed.set(uri, text));
    let source = renamed.read(source.name.as_ref()).map_err(|error| error.to_string())?;
    let after = Folder::around(&renamed, &source, kind, &declaration.0);
    if after.errors() > folder.errors() || after.uses(moved, kind).places.len() != uses.places.len()
    {
        return Err(format!("`{new_name}` cannot stand there, or would clash with another name"));
    }
    Ok(json!({ "changes": changes }))
}
