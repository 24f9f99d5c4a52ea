//! Replaces an instance's module between steps, and keeps its data.
//!
//! The new state is built aside, so a refusal leaves the old code running on the old state. The
//! runtime's [`carry`] decides what goes over, and tests it against the new program's invariants.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_runtime::state::{self, Fields, Refusal, Setting, carry};

use super::instance::Storage;
use super::{Code, Data, Instance, LinkError, Module, Natives};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SwapError {
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error("the new program has no field of the same name and type for {}; take or discard each in a migration", .0.join(", "))]
    WouldLose(Vec<String>),
    #[error("the stream is suspended in the middle of its body; restart it in a migration")]
    Suspended,
    #[error("the new program is proved never to hold what is in {}; set or discard each in a migration, or compile the program as replaceable", .0.join(", "))]
    Invariant(Vec<String>),
    #[error("the new program cannot check what is in {}; discard each in a migration, or compile the program as replaceable", .0.join(", "))]
    NotReplaceable(Vec<String>),
    #[error("`{0}` holds no value of its type")]
    Invalid(String),
}

/// The host's part in a swap. Fields are named `block.field`.
pub struct Migration<'a> {
    old: &'a Instance<'a>,
    new: &'a Module,
    discarded: BTreeSet<String>,
    values: BTreeMap<String, Vec<u8>>,
    restarts: bool,
}

impl Migration<'_> {
    /// Reads an old field, which is then not carried over.
    pub fn take<T: Data>(&mut self, name: &str) -> Result<T, SwapError> {
        let field = self.old.module.typed_field::<T>(name)?;
        self.discard(name)?;
        self.old.read(field).ok_or_else(|| SwapError::Invalid(name.into()))
    }

    /// Lets an old field go.
    pub fn discard(&mut self, name: &str) -> Result<(), SwapError> {
        self.old.module.field_named(name)?;
        self.discarded.insert(name.into());
        Ok(())
    }

    /// Gives a new field its value, in place of any old field of that name.
    pub fn set<T: Data>(&mut self, name: &str, value: &T) -> Result<(), SwapError> {
        if let Some(ty) = self.new.field_type(self.new.typed_field::<T>(name)?) {
            let bytes = self.values.entry(name.into()).insert_entry(vec![0; ty.bytes()]);
            value.write(ty, bytes.into_mut());
        }
        Ok(())
    }

    /// Lets a suspended stream go, with its variables. The next step starts the new body from the top.
    pub fn restart_stream(&mut self) {
        self.restarts = true;
    }

    fn fill(&self, new: &mut [u8]) -> Result<(), SwapError> {
        let discard: Vec<_> = self.discarded.iter().collect();
        let set: Vec<_> = self.values.iter().map(|(name, value)| Setting { name, value }).collect();
        let migration = state::Migration {
            discard: &discard,
            set: &set,
            restart_stream: self.restarts,
            // Native code has no checks behind its proofs.
            doubt_refinements: !self.old.is_authentic && !matches!(self.new.0.code, Code::Vm(_)),
        };
        let old = (Fields(&self.old.module.0.fields), self.old.storage.bytes());
        let (mut refused, mut seen) = (BTreeMap::<Refusal, Vec<String>>::new(), BTreeSet::new());
        let outcome =
            carry(old, (Fields(&self.new.0.fields), new), &migration, &mut |name, why| {
                if seen.insert((name, why)) {
                    refused.entry(why).or_default().push(String::from_utf8_lossy(name).into());
                }
            });
        outcome.map_err(|first| match refused.pop_first().unwrap_or((first, Vec::new())) {
            (Refusal::NoSuchField | Refusal::WouldLose, names) => SwapError::WouldLose(names),
            (Refusal::Suspended, _) => SwapError::Suspended,
            (Refusal::Invariant, names) => SwapError::Invariant(names),
            (Refusal::NotReplaceable, names) => SwapError::NotReplaceable(names),
        })
    }
}

impl Instance<'_> {
    /// Runs `module` from now on, with each data field carried over by its name and type. Handles
    /// of the old module no longer apply. On an error nothing has changed.
    pub fn swap(&mut self, module: &Module) -> Result<(), SwapError> {
        self.swap_with(module, |_| Ok(()))
    }

    /// As [`Self::swap`], once `migrate` has dealt with what cannot be carried over.
    pub fn swap_with(
        &mut self,
        module: &Module,
        migrate: impl FnOnce(&mut Migration) -> Result<(), SwapError>,
    ) -> Result<(), SwapError> {
        if let Storage::Borrowed(memory) = &self.storage {
            module.fits_in(memory.len())?;
        }
        let mut new = module.initialise(Storage::for_module(module)?, Natives::new())?;
        let (discarded, values) = Default::default();
        let mut migration =
            Migration { old: self, new: module, discarded, values, restarts: false };
        migrate(&mut migration)?;
        migration.fill(bytemuck::cast_slice_mut(new.storage.words()))?;
        self.natives.link(module)?;
        match &mut self.storage {
            Storage::Borrowed(memory) => {
                let words = module.0.instance_words;
                memory[..words].copy_from_slice(&new.storage.words()[..words]);
            }
            Storage::Owned(_) => self.storage = new.storage,
        }
        self.is_authentic &= new.is_authentic;
        self.module = new.module;
        Ok(())
    }
}
