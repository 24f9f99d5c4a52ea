//! Replaces an instance's module between steps, and keeps its data.
//!
//! The new state is built aside, so a refusal leaves the old code running on the old state.
//!
//! The prover rests on what a program itself can write to its private data. So private data is
//! carried only into a *replaceable* module, which is proved without that and checks the data as it
//! reads it, exactly as it does shared data.

use cranelift_entity::EntitySet;
use plimsoll_ir::{FieldId, Member, TypeKind, Visibility};

use super::instance::{Storage, field_name};
use super::{Data, Described, Instance, LinkError, Module, Natives};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SwapError {
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error("the new program has no field of the same name and type for {}; take or discard each in a migration", .0.join(", "))]
    WouldLose(Vec<String>),
    #[error("the stream is suspended in the middle of its body; restart it in a migration")]
    Suspended,
    #[error("the new program is not compiled as replaceable, so it cannot be given the private data {}", .0.join(", "))]
    NotReplaceable(Vec<String>),
    #[error("`{0}` holds no value of its type")]
    Invalid(String),
}

/// The host's part in a swap. Fields are named `block.field`.
pub struct Migration<'a> {
    old: &'a Instance<'a>,
    new: Instance<'static>,
    /// The old fields that the host has dealt with.
    taken: EntitySet<FieldId>,
    /// The new fields that no longer hold their first values.
    written: EntitySet<FieldId>,
    restarts: bool,
}

impl Migration<'_> {
    /// Reads an old field, which is then not carried over.
    pub fn take<T: Data>(&mut self, name: &str) -> Result<T, SwapError> {
        let field = self.old.module.typed_field::<T>(name)?;
        self.taken.insert(field);
        self.old.read(field).ok_or_else(|| SwapError::Invalid(name.into()))
    }

    /// Lets an old field go.
    pub fn discard(&mut self, name: &str) -> Result<(), SwapError> {
        self.taken.insert(self.old.module.field_named(name)?);
        Ok(())
    }

    /// Writes a new field.
    pub fn set<T: Data>(&mut self, name: &str, value: &T) -> Result<(), SwapError> {
        let field = self.new.module.typed_field::<T>(name)?;
        self.written.insert(field);
        self.new.write(field, value);
        Ok(())
    }

    /// Lets a suspended stream go, with its variables. The next step starts the new body from the top.
    pub fn restart_stream(&mut self) {
        self.restarts = true;
    }

    fn carry_the_rest(&mut self) -> Result<(), SwapError> {
        let (old, module) = (self.old, self.new.module.clone());
        let mut lost = Vec::new();
        for (id, field) in &old.module.interface().fields {
            if field.visibility == Visibility::Hidden || self.taken.contains(id) {
                continue;
            }
            let fits = |&to: &FieldId| {
                let types = old.module.field_type(id).zip(module.field_type(to));
                !self.written.contains(to) && types.is_some_and(|(a, b)| same_type(a, b))
            };
            match module.field_named(&field_name(field)).ok().filter(fits) {
                None => lost.push(field_name(field)),
                Some(to) if self.new.field(to) == old.field(id) => {}
                Some(to) => {
                    self.new.field_mut(to).copy_from_slice(old.field(id));
                    self.written.insert(to);
                }
            }
        }
        if lost.is_empty() { Ok(()) } else { Err(SwapError::WouldLose(lost)) }
    }

    fn finish(mut self) -> Result<Instance<'static>, SwapError> {
        self.carry_the_rest()?;
        let mut old_fields = self.old.module.interface().fields.iter();
        let resume_point =
            old_fields.find(|(_, it)| it.visibility == Visibility::Hidden && it.name == "resume");
        if !self.restarts
            && resume_point.is_some_and(|(id, _)| self.old.field(id).iter().any(|&byte| byte != 0))
        {
            return Err(SwapError::Suspended);
        }
        let interface = self.new.module.interface();
        let private = interface
            .fields
            .iter()
            .filter(|&(id, it)| it.visibility != Visibility::Shared && self.written.contains(id));
        let private: Vec<_> = private.map(|(_, field)| field_name(field)).collect();
        if interface.replaceable || private.is_empty() {
            Ok(self.new)
        } else {
            Err(SwapError::NotReplaceable(private))
        }
    }
}

/// Whether two programs' types have the same names, parts and bytes.
fn same_type(a: Described, b: Described) -> bool {
    let same_members = |these: &[Member], those: &[Member]| {
        let same = |(x, y): (&Member, &Member)| {
            (&x.name, x.offset) == (&y.name, y.offset) && same_type(a.part(x.ty), b.part(y.ty))
        };
        these.len() == those.len() && these.iter().zip(those).all(same)
    };
    use TypeKind::*;
    a.bytes() == b.bytes()
        && match (a.kind(), b.kind()) {
            (Newtype { name: m, inner: x }, Newtype { name: n, inner: y }) => {
                m == n && same_type(a.part(*x), b.part(*y))
            }
            (Array { element: x, length: m }, Array { element: y, length: n }) => {
                m == n && same_type(a.part(*x), b.part(*y))
            }
            (Tuple { members: x }, Tuple { members: y }) => same_members(x, y),
            (Struct { name: m, members: x }, Struct { name: n, members: y }) => {
                m == n && same_members(x, y)
            }
            (Enum { name: m, tag: s, variants: x }, Enum { name: n, tag: t, variants: y }) => {
                (m, s, x.len()) == (n, t, y.len())
                    && x.iter().zip(y).all(|(x, y)| {
                        (&x.name, x.discriminant) == (&y.name, y.discriminant)
                            && same_members(&x.members, &y.members)
                    })
            }
            (x, y) => x == y,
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
        let new =
            module.initialise(Storage::Owned(vec![0; module.memory_words()]), Natives::new())?;
        let (taken, written) = (EntitySet::new(), EntitySet::new());
        let mut migration = Migration { old: self, new, taken, written, restarts: false };
        migrate(&mut migration)?;
        let mut new = migration.finish()?;
        self.natives.link(module)?;
        match &mut self.storage {
            Storage::Borrowed(memory) => {
                memory[..module.memory_words()].copy_from_slice(new.storage.words())
            }
            Storage::Owned(_) => self.storage = new.storage,
        }
        self.module = new.module;
        Ok(())
    }
}
