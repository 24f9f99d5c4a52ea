//! Carries data from one program's instance to another's, by field name and type.
//!
//! The old instance is only read, so after a refusal the old code goes on as it was.

use super::rules::{Part, relations_hold};
use super::{Field, Fields, Role};

/// The host's part in a swap. Fields are named `block.field`.
#[derive(Clone, Copy, Debug)]
pub struct Migration<'a, Name = &'a str, Bytes = &'a [u8]> {
    /// Old fields that are not carried over.
    pub discard: &'a [Name],
    /// New fields, with their values.
    pub set: &'a [Setting<Name, Bytes>],
    /// Lets a suspended stream go, with its variables. The next step starts the new body from the top.
    pub restart_stream: bool,
}

impl Migration<'_> {
    /// Every field must carry over as it is.
    pub const NONE: Self = Self { discard: &[], set: &[], restart_stream: false };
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
    let discarded = || migration.discard.iter().map(AsRef::as_ref);
    let set = || migration.set.iter().map(|it| (it.name.as_ref(), it.value.as_ref()));
    for name in discarded() {
        note(name, old_fields.named(name).map(drop).ok_or(Refusal::NoSuchField));
    }
    for (name, value) in set() {
        let to = new_fields.named(name).filter(|to| to.ty != 0).ok_or(Refusal::NoSuchField);
        note(name, to.and_then(|to| to.fill(new, value, 0)));
    }
    for from in old_fields.iter().filter(|from| !discarded().any(|name| name == from.name)) {
        let is_free = |to: &Field| to.ty != 0 && !set().any(|(name, _)| name == to.name);
        let to = new_fields.named(from.name).filter(|to| to.ty == from.ty && is_free(to));
        let carried = match (old.get(from.place), from.role, to) {
            (None, ..) => Err(Refusal::NoSuchField),
            (Some(point), Role::Resume, _) => {
                let may_go = migration.restart_stream || point.iter().all(|&byte| byte == 0);
                may_go.then_some(()).ok_or(Refusal::Suspended)
            }
            (Some(value), _, Some(to)) => to.fill(new, value, from.predicates),
            (Some(_), _, None) => Err(Refusal::WouldLose),
        };
        note(from.name, carried);
    }
    for field in new_fields.iter().filter(|field| !relations_hold(field.relations, new)) {
        note(field.name, Err(Refusal::Invariant));
    }
    outcome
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
