//! Carries data from one program's instance to another's, by field name and type.
//!
//! The old instance is only read, so after a refusal the old code goes on as it was.

use super::rules::{Part, relations_hold};
use super::{Field, Fields, Reader, Role};

/// The host's part in a swap. Fields are named `block.field`.
#[derive(Clone, Copy, Debug)]
pub struct Migration<'a, Name = &'a str, Bytes = &'a [u8]> {
    /// Old fields that are not carried over.
    pub discard: &'a [Name],
    /// New fields, with their values. Each replaces any old field of its name.
    pub set: &'a [Setting<Name, Bytes>],
    /// Lets a suspended stream go, with its variables. The next step starts the new body from the top.
    pub restart_stream: bool,
    /// Takes no old value to meet a refinement, as the code that wrote it may be anyone's.
    pub doubt_refinements: bool,
}

impl Migration<'_> {
    /// Every field must carry over as it is.
    pub const NONE: Self =
        Self { discard: &[], set: &[], restart_stream: false, doubt_refinements: false };
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Setting<Name, Bytes> {
    pub name: Name,
    pub value: Bytes,
}

/// Why a field stops a swap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such field, or it has another size")]
    NoSuchField,
    #[error("the new program has no field of the same name and type to take it")]
    WouldLose,
    #[error("the stream is suspended in the middle of its body")]
    Suspended,
    #[error("the new program is proved never to hold such a value")]
    Invariant,
    #[error("only a replaceable program can check this value")]
    NotReplaceable,
}

/// Fills a new instance, on which only `init` has run, from an old one. `refused` is told of every
/// field that stops the swap, and the first of them is the error. The new instance must then not run.
///
/// The time is in step with the tables and the data, if the migration's lists are in order of name.
pub fn carry<'a>(
    (old_fields, old): (Fields<'a>, &[u8]),
    (new_fields, new): (Fields<'a>, &mut [u8]),
    migration: &Migration<'a, impl AsRef<[u8]>, impl AsRef<[u8]>>,
    refused: &mut dyn FnMut(&'a [u8], Refusal),
) -> Result<(), Refusal> {
    let mut outcome = Ok(());
    let mut note = |name, result: Result<(), Refusal>| {
        result.unwrap_or_else(|refusal| refused(name, refusal));
        outcome = outcome.and(result);
    };
    let mut old_finder = Finder::new(old_fields);
    for name in migration.discard.iter().map(AsRef::as_ref) {
        note(name, old_finder.named(name).map(drop).ok_or(Refusal::NoSuchField));
    }
    let mut new_finder = Finder::new(new_fields);
    for Setting { name, value } in migration.set {
        let to = new_finder.named(name.as_ref()).filter(|to| to.ty != 0);
        let to = to.ok_or(Refusal::NoSuchField);
        note(name.as_ref(), to.and_then(|to| to.fill(new, value.as_ref(), 0)));
    }
    let is_discarded = lists(migration.discard, AsRef::as_ref);
    let is_set = lists(migration.set, |it| it.name.as_ref());
    for from in old_fields.iter() {
        if from.role != Role::Resume && (is_discarded(from.name) || is_set(from.name)) {
            continue;
        }
        let to = new_finder.named(from.name).filter(|to| to.ty == from.ty && to.ty != 0);
        let met = if migration.doubt_refinements { 0 } else { from.predicates };
        let carried = match (old.get(from.place), from.role, to) {
            (None, ..) => Err(Refusal::NoSuchField),
            (Some(point), Role::Resume, _) => {
                let may_go = migration.restart_stream || point.iter().all(|&byte| byte == 0);
                may_go.then_some(()).ok_or(Refusal::Suspended)
            }
            (Some(value), _, Some(to)) => to.fill(new, value, met),
            (Some(_), _, None) => Err(Refusal::WouldLose),
        };
        note(from.name, carried);
    }
    for field in new_fields.iter().filter(|field| !relations_hold(field.relations, new)) {
        note(field.name, Err(Refusal::Invariant));
    }
    outcome
}

/// The test of whether a list has a name.
fn lists<T>(list: &[T], name: fn(&T) -> &[u8]) -> impl Fn(&[u8]) -> bool {
    let is_sorted = list.is_sorted_by_key(name);
    move |wanted| match is_sorted {
        true => list.binary_search_by_key(&wanted, name).is_ok(),
        false => list.iter().any(|it| name(it) == wanted),
    }
}

/// Finds data fields, in one pass over the table for each run of rising names.
struct Finder<'a> {
    table: Fields<'a>,
    /// The fields before these have names below `latest`.
    rest: Reader<'a>,
    latest: &'a [u8],
}

impl<'a> Finder<'a> {
    fn new(table: Fields<'a>) -> Self {
        Self { table, rest: Reader(table.0), latest: &[] }
    }

    fn named(&mut self, name: &'a [u8]) -> Option<Field<'a>> {
        if name < self.latest {
            self.rest = Reader(self.table.0);
        }
        self.latest = name;
        loop {
            let mut after = self.rest;
            let field = Field::read(&mut after)?;
            if field.name >= name && field.role != Role::Resume {
                return (field.name == name).then_some(field);
            }
            self.rest = after;
        }
    }
}

impl Field<'_> {
    /// `met` is the checksum of the predicates that the value is known to meet.
    fn fill(&self, instance: &mut [u8], value: &[u8], met: u64) -> Result<(), Refusal> {
        let first = instance.get_mut(self.place.clone()).filter(|first| first.len() == value.len());
        let first = first.ok_or(Refusal::NoSuchField)?;
        match self.role {
            _ if first == value => {}
            Role::Shared | Role::Checked => {}
            Role::Proved if !(Part { value, first, place: 0 }).meets(self.rules, 0) => {
                return Err(Refusal::Invariant);
            }
            Role::Proved if [0, met].contains(&self.predicates) => {}
            _ => return Err(Refusal::NotReplaceable),
        }
        first.copy_from_slice(value);
        Ok(())
    }
}
