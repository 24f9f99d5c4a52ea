//! Which line of the source each instruction comes from, through any inlining.
//!
//! Origins only ever reach line tables and messages. No pass may decide anything by them, the
//! text form leaves them out, and a pass that makes an instruction need not give it one.

use rustc_hash::FxHashMap;

use crate::{Function, Location};

/// Deeper inlining is put down to the call at this depth, so long chains cost no more than short.
const DEEPEST_SCOPE: u8 = 16;

/// Packed to fit the padding of a [`crate::Node`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C, packed(2))]
pub struct Origin {
    /// In the file of the scope. Zero where it is not known.
    pub line: u32,
    /// An index into [`Function::scopes`].
    pub scope: u16,
}

impl Origin {
    pub fn is_known(self) -> bool {
        self.line != 0
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_known() { self } else { other }
    }
}

/// A function of the source, or one inlined copy of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    pub name: String,
    pub location: Location,
    /// The call that the copy replaced, in an earlier scope.
    pub call: Option<Origin>,
    depth: u8,
}

impl Function {
    /// The file that defines the function, and so its module.
    pub fn file(&self) -> Option<u32> {
        self.scopes.first().map(|scope| scope.location.file)
    }

    /// Says where the source defines the function, which gives meaning to its origins.
    pub fn define_at(&mut self, location: Location) {
        self.scopes = vec![Scope { name: self.name.clone(), location, call: None, depth: 0 }];
    }
}

/// Carries the origins of a callee into the caller that it is being copied into.
pub(crate) struct Transplant<'a> {
    callee: &'a [Scope],
    call: Origin,
    /// The copy of each scope, or the origin that stands for all its lines.
    copies: FxHashMap<u16, Result<u16, Origin>>,
}

impl<'a> Transplant<'a> {
    pub fn new(callee: &'a Function, call: Origin) -> Self {
        Self { callee: &callee.scopes, call, copies: FxHashMap::default() }
    }

    pub fn origin(&mut self, origin: Origin, caller: &mut Vec<Scope>) -> Origin {
        if self.callee.is_empty() || caller.is_empty() {
            return self.call;
        }
        match self.scope(origin.scope, caller) {
            Ok(scope) => Origin { scope, ..origin },
            Err(call) => call,
        }
    }

    fn scope(&mut self, index: u16, caller: &mut Vec<Scope>) -> Result<u16, Origin> {
        if let Some(&known) = self.copies.get(&index) {
            return known;
        }
        let scope = &self.callee[usize::from(index)];
        let call = scope.call.map_or(self.call, |call| self.origin(call, caller));
        let depth = caller[usize::from(call.scope)].depth + 1;
        let copy = u16::try_from(caller.len()).ok().filter(|_| depth <= DEEPEST_SCOPE).ok_or(call);
        if copy.is_ok() {
            caller.push(Scope { call: Some(call), depth, ..scope.clone() });
        }
        *self.copies.entry(index).or_insert(copy)
    }
}
