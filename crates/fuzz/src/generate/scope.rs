//! Variables, the places inside them, and what the code being written may do.
//!
//! Exclusivity holds by construction: while a variable is lent it is hidden, or read-only if the
//! loan is shared, nothing yields, and a loan of data rules out calls that could touch data.

use super::Generator;
use super::literals::integer_literal;
use super::types::Ty;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Permission {
    None,
    Read,
    Write,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Storage {
    Local,
    Reference,
    Data,
}

#[derive(Clone)]
pub(super) struct Variable {
    id: u64,
    name: String,
    ty: Ty,
    permission: Permission,
    storage: Storage,
}

/// What a function may do, each level with all before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effects {
    #[default]
    None,
    DataAndNatives,
    Yields,
}

#[derive(Clone, Default)]
pub(super) struct Context {
    pub effects: Effects,
    /// The types of the stream's input and output.
    pub stream: Option<(Ty, Ty)>,
    /// The type that `return` takes, where it may stand.
    pub result: Option<Ty>,
    pub in_loop: bool,
    /// In `loop main`, outside any other loop, where `loop { … }` may stand.
    pub endless: bool,
}

#[derive(Clone)]
pub(super) struct Place {
    pub text: String,
    pub ty: Ty,
    /// The position of its variable.
    root: usize,
}

impl Generator<'_> {
    pub(super) fn declare(&mut self, name: &str, ty: &Ty, mutable: bool, storage: Storage) {
        let permission = if mutable { Permission::Write } else { Permission::Read };
        let id = self.random.u64(..);
        self.variables.push(Variable {
            id,
            name: name.into(),
            ty: ty.clone(),
            permission,
            storage,
        });
    }

    /// Declares an immutable local, and gives its name.
    pub(super) fn bind(&mut self, ty: &Ty) -> String {
        let name = self.fresh("v");
        self.declare(&name, ty, false, Storage::Local);
        name
    }

    /// Undoes the declarations, loans and changes of context that `write` makes.
    pub(super) fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let saved = (self.variables.clone(), self.context.clone());
        let written = write(self);
        (self.variables, self.context) = saved;
        written
    }

    /// For a guard, a loop's header and the like: code that neither leaves nor suspends.
    pub(super) fn confined<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|generator| {
            let effects = generator.context.effects.min(Effects::DataAndNatives);
            generator.context = Context { effects, ..Context::default() };
            write(generator)
        })
    }

    /// Lends the place's variable until the end of the current scope.
    pub(super) fn lend(&mut self, place: &Place, mutable: bool) {
        let variable = &mut self.variables[place.root];
        variable.permission = if mutable { Permission::None } else { Permission::Read };
        let most =
            if variable.storage == Storage::Data { Effects::None } else { Effects::DataAndNatives };
        self.context.effects = self.context.effects.min(most);
    }

    /// The places that the variables declared since `first` can be read through.
    pub(super) fn locals_since(&self, first: usize) -> Vec<(u64, (String, Ty))> {
        let readable = self.variables[first..]
            .iter()
            .filter(|it| it.storage == Storage::Local && it.permission != Permission::None);
        readable.map(|it| (it.id, (it.name.clone(), it.ty.clone()))).collect()
    }

    /// A place of a wanted type, in a variable that allows `permission`.
    pub(super) fn place(
        &mut self,
        permission: Permission,
        wanted: &dyn Fn(&Ty) -> bool,
    ) -> Option<Place> {
        let usable = |it: &Variable| {
            it.permission >= permission
                && (it.storage != Storage::Data || self.context.effects > Effects::None)
                && it.ty.reaches(wanted)
        };
        let roots = self.variables.iter().enumerate().filter(|(_, it)| usable(it));
        let root = self.pick_stable(roots.map(|(root, it)| (it.id, root)).collect())?;
        let Variable { name, ty, storage, .. } = self.variables[root].clone();
        let mut place = Place { text: name, ty, root };
        let mut behind_reference = storage == Storage::Reference;
        loop {
            let parts = place.ty.parts().iter().cloned().enumerate();
            let parts: Vec<_> = parts.filter(|(_, part)| part.reaches(wanted)).collect();
            if parts.is_empty() || wanted(&place.ty) && self.random.bool() {
                break;
            }
            let (position, part) = self.pick(&parts);
            place.text = match place.ty {
                Ty::Array(..) => format!("{}[{}]", place.text, self.index(&place)),
                Ty::Tuple(_) => format!("{}.{position}", place.text),
                _ => format!("{}.f{position}", place.text),
            };
            (place.ty, behind_reference) = (part, false);
        }
        if behind_reference && !matches!(place.ty, Ty::Array(_, 0)) {
            place.text = format!("(*{})", place.text);
        }
        Some(place)
    }

    /// A place that holds a value: not a slice.
    pub(super) fn value_place(&mut self, permission: Permission) -> Option<Place> {
        self.place(permission, &|ty| !matches!(ty, Ty::Array(_, 0)))
    }

    /// An array or a slice.
    pub(super) fn sequence(&mut self, permission: Permission) -> Option<Place> {
        self.place(permission, &|ty| matches!(ty, Ty::Array(..)))
    }

    /// An index for an array or a slice, which is inside it unless the program dares.
    pub(super) fn index(&mut self, sequence: &Place) -> String {
        let Ty::Array(_, length) = sequence.ty else { unreachable!("only sequences are indexed") };
        let (ty, form, daring) = (self.integer_type(), self.random.u32(..5), self.dares());
        if length > 0 && (form < 2 || self.depth == 0) {
            return self.random.usize(..length).to_string();
        }
        let number = self.operand(&ty);
        let literal = |number: usize| integer_literal(&ty, (number + usize::from(daring)) as i128);
        match (length, form) {
            (_, 4) if daring => number,
            (0, _) => format!("(({number} as Word) band 15) % {}.len()", sequence.text),
            (_, 2) => format!("{number}.clamp(0, {})", literal(length - 1)),
            _ => format!("({number} band 127) % {}", literal(length)),
        }
    }
}
