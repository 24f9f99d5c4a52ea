//! How a loop's addresses move, and whether all the loads of a block can run before its stores.

use plimsoll_ir::{Function, Op, Scalar, Value};

use super::Obstacle;
use crate::loops::flat::{Course, Flat, Step};
use crate::loops::forms::{Form, Forms};
use crate::{Sites, alias};

/// Passes that depend on one another must be at least this far apart.
const NEAREST_PASSES: u64 = 8;
/// The most distances that are tested when the program runs.
const MOST_DISTANCES: usize = 12;
/// The most elements in a record that is read or written as whole vectors.
pub(super) const WIDEST_RECORD: u64 = 8;

#[derive(Clone)]
pub(super) struct Access {
    /// The load or the store.
    pub value: Value,
    pub is_store: bool,
    pub is_conditional: bool,
    /// Every bounds check before it is tested before the loop.
    pub is_safe: bool,
    pub ty: Scalar,
    pub bytes: u32,
    pub address: Value,
    pub form: Option<Form>,
}

/// Two accesses whose distance is known only when the program runs.
#[derive(Clone, PartialEq)]
pub(super) struct Distance {
    /// The second's address less the first's. Where it moves, the whole loop must keep them apart.
    pub form: Form,
    /// The step and the size of each.
    pub sides: [(i64, u32); 2],
}

/// What must hold for the loads of a block to run first.
pub(super) struct Separation {
    pub longest_block: u64,
    pub distances: Vec<Distance>,
}

impl Access {
    /// The bytes from one pass's address to the next, where that is a constant.
    pub(super) fn stride(&self) -> Option<i64> {
        self.form.as_ref().map(|form| form.step)
    }

    /// Whether it reaches one field in each of a row of small records.
    pub(super) fn is_field(&self) -> bool {
        let elements = self.stride().map(|stride| stride / i64::from(self.bytes));
        !self.is_conditional
            && self.stride().is_some_and(|stride| stride % i64::from(self.bytes) == 0)
            && elements.is_some_and(|it| (2..=WIDEST_RECORD as i64).contains(&it))
    }

    /// The indices that must not wrap, for its form to hold.
    pub(super) fn doubtful_indices(&self, function: &Function, flat: &Flat) -> Vec<Value> {
        let (mut indices, mut pointer) = (Vec::new(), self.address);
        while let Op::Offset { base, .. } | Op::Index { base, .. } = *function.op(pointer)
            && self.form.as_ref().is_some_and(|form| form.doubtful_bits > 0)
        {
            if let Op::Index { index, .. } = *function.op(pointer) {
                indices.extend((flat.course(index) == Course::Linear).then_some(index));
            }
            pointer = base;
        }
        indices
    }

    /// The access that starts its record, and the bytes from there. A load has one only if the loop
    /// reads both ends of the record.
    pub(super) fn record<'a>(&self, all: &'a [Self]) -> Option<(&'a Self, u32)> {
        let form =
            self.form.as_ref().filter(|_| self.is_field() && (self.is_store || self.is_safe))?;
        let is_alike = |it: &&Self| {
            it.is_field()
                && it.is_store == self.is_store
                && if it.is_store { it.bytes == self.bytes } else { it.is_safe }
        };
        let place = |it: &'a Self| Some((it.form.as_ref()?.ahead_of(form)?, it));
        let fields: Vec<_> = all.iter().filter(is_alike).filter_map(place).collect();
        let lowest = fields.iter().map(|it| it.0).min()?;
        let number = |offset: i64| (offset - lowest) / form.step;
        let own = || fields.iter().filter(|it| number(it.0) == number(0));
        let &(start, first) = own().min_by_key(|it| it.0)?;
        let end = own().map(|it| it.0 + i64::from(it.1.bytes)).max()?;
        let suits = if self.is_store { end - start <= form.step } else { end - start == form.step };
        (suits && start % i64::from(self.bytes) == 0).then_some((first, -start as u32))
    }
}

/// In the order of the steps.
pub(super) fn accesses(
    function: &Function,
    flat: &Flat,
    forms: &Forms,
    sites: &Sites,
) -> Vec<Access> {
    let mut is_safe = true;
    let access = |step: &Step| {
        is_safe &= !step.is_bounds_check(function, sites) || flat.is_testable(function, step);
        let (address, content, is_store) = match *function.op(step.value) {
            Op::Load { address } => (address, step.value, false),
            Op::Store { address, value } => (address, value, true),
            _ => return None,
        };
        let (ty, form) = (function.ty(content), forms.get(function, address));
        let is_conditional = step.predicate.is_some();
        Some(Access {
            value: step.value,
            is_store,
            is_conditional,
            is_safe,
            ty,
            bytes: ty.bytes(),
            address,
            form,
        })
    };
    flat.steps.iter().filter_map(access).collect()
}

/// Whether the loop reads no object that it writes.
pub(super) fn are_apart(function: &Function, accesses: &[Access]) -> bool {
    let (stores, loads): (Vec<_>, Vec<_>) = accesses.iter().partition(|it| it.is_store);
    stores.iter().all(|store| {
        loads.iter().all(|load| alias::in_different_objects(function, load.address, store.address))
    })
}

/// Shows that no load of a block reads what the block has stored, and that no two stores meet.
/// `held` are the accesses that are made once for a block, which may meet no other.
pub(super) fn separate(
    function: &Function,
    accesses: &[Access],
    held: &[Access],
) -> Result<Separation, Obstacle> {
    let mut separation = Separation { longest_block: u64::MAX, distances: Vec::new() };
    let all = || accesses.iter().chain(held).enumerate();
    for (position, store) in all().filter(|it| it.1.is_store) {
        for (own, other) in all().filter(|it| it.0 != position) {
            if alias::in_different_objects(function, other.address, store.address) {
                continue;
            }
            let forms = other.form.as_ref().zip(store.form.as_ref());
            let (later, written) = forms.ok_or(Obstacle::CarriedMemory)?;
            if let Some(ahead) = later.ahead_of(written) {
                // A store to a known place has been moved after every load, and has handed its
                // value only to those of that very place.
                let is_settled =
                    written.doubtful_bits > 0 || (later == written && other.ty == store.ty);
                let soonest = i64::from(own < position && !other.is_store && is_settled);
                let sizes = (other.bytes.into(), store.bytes.into());
                let meeting = first_meeting(ahead + later.step * soonest, later.step, sizes);
                let passes = meeting.map_or(u64::MAX, |it| (it + soonest) as u64);
                separation.longest_block = separation.longest_block.min(passes);
            } else {
                let (one, two) = ((written, store.bytes), (later, other.bytes));
                let [there, back] = [(one, two), (two, one)].map(|(from, to)| Distance {
                    form: to.0.clone().plus(from.0, -1),
                    sides: [from, to].map(|(form, bytes)| (form.step, bytes)),
                });
                if ![&there, &back].iter().any(|it| separation.distances.contains(it)) {
                    separation.distances.push(there);
                }
            }
        }
    }
    let suits =
        separation.longest_block >= NEAREST_PASSES && separation.distances.len() <= MOST_DISTANCES;
    suits.then_some(separation).ok_or(Obstacle::CarriedMemory)
}

/// After how many steps an access that starts `ahead` bytes after a store first shares a byte with it.
fn first_meeting(ahead: i64, step: i64, (read, written): (i64, i64)) -> Option<i64> {
    if step < 0 {
        return first_meeting(written - read - ahead, -step, (read, written));
    }
    let behind = (1 - read - ahead).max(0);
    let steps = match step {
        0 => (behind == 0).then_some(0)?,
        _ => (behind + step - 1) / step,
    };
    (ahead + steps * step < written).then_some(steps)
}

#[cfg(test)]
mod tests {
    #[test]
    fn meeting_agrees_with_trying_each_pass() {
        for (ahead, step) in (-20..=20).flat_map(|ahead| (-9..=9).map(move |step| (ahead, step))) {
            for (read, written) in [(1, 1), (1, 4), (4, 1), (4, 4), (8, 2)] {
                let meets = |pass: &i64| (1 - read..written).contains(&(ahead + step * pass));
                let found = super::first_meeting(ahead, step, (read, written));
                assert_eq!(found, (0..40).find(meets), "{ahead} {step}");
            }
        }
    }
}
