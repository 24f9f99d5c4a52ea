//! Invariants of private data: what a field may hold whenever the program is not running.
//!
//! A walk assumes the invariants wherever the host may have had control, and *publishes* what has
//! been written wherever it may get control again: at each return, yield and possible fault. If
//! they cover all that is published, then by induction on calls they always hold.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{FieldId, Module};

use crate::domain::{Lane, Lanes, Pattern, Range};
use crate::state::{Object, State};

/// What one walk has published of each field.
pub type Published = SecondaryMap<FieldId, Lanes>;

pub struct Invariants {
    pub fields: SecondaryMap<FieldId, Lanes>,
    failures: SecondaryMap<FieldId, u8>,
}

impl Invariants {
    /// The fields' first values, and whatever was published.
    pub fn new(module: &Module, published: &Published) -> Self {
        let mut fields: SecondaryMap<FieldId, Lanes> = SecondaryMap::new();
        for (id, field) in &module.interface.fields {
            fields[id] = Lanes::whole(match (module.interface.host_writes(field), field.initial) {
                (true, _) => Pattern::Unknown,
                (_, Some(constant)) => Pattern::Table(constant, Range::constant(0)),
                (_, None) => Pattern::Repeated(0),
            });
            fields[id].add_all(&published[id]);
        }
        Self { fields, failures: SecondaryMap::new() }
    }

    pub fn forget(&mut self) {
        self.fields.values_mut().for_each(|lanes| *lanes = Lanes::whole(Pattern::Unknown));
    }

    /// Grows to cover what a walk has published. Says whether that walk relied on too little.
    pub fn cover(&mut self, published: &Published, state: &State<'_>, give_up: bool) -> bool {
        let mut relied = false;
        for (id, lanes) in self.fields.iter_mut() {
            let object = Object(id.as_u32());
            let new: Vec<Lane> =
                published[id].iter().filter(|it| !lanes.covers(it)).copied().collect();
            if !new.is_empty() {
                state.widen_lanes(
                    object,
                    lanes,
                    &new,
                    if give_up { u8::MAX } else { self.failures[id] },
                );
                self.failures[id] += 1;
                relied |= state.memory.was_consulted(object);
            }
        }
        relied
    }

    /// Whether a range may have been widened past what is written.
    pub fn are_widened(&self) -> bool {
        self.failures.values().any(|&failures| failures > 1)
    }
}
