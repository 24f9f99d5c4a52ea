//! How a loop's addresses move, and whether its loads can all run before its stores.

use std::collections::BTreeMap;

use plimsoll_ir::{BinaryOp, Function, Op, Value};

use super::Obstacle;
use crate::alias;
use crate::loops::Loop;
use crate::loops::flat::{Course, Flat};

/// A number of bytes or elements: `fixed + step * pass`, plus multiples of values that are the
/// same in every pass. A counter among those stands for its value in the first.
#[derive(Clone, Default, PartialEq)]
struct Form {
    fixed: i128,
    step: i128,
    multiples: BTreeMap<Value, i128>,
}

impl Form {
    fn of(value: Value, step: i128) -> Self {
        Self { fixed: 0, step, multiples: [(value, 1)].into() }
    }

    fn plus(mut self, other: Self, times: i128) -> Option<Self> {
        let add = |sum: &mut i128, part: i128| {
            *sum = sum.checked_add(part.checked_mul(times)?).filter(|it| it.abs() < 1 << 64)?;
            Some(())
        };
        add(&mut self.fixed, other.fixed)?;
        add(&mut self.step, other.step)?;
        for (value, multiple) in other.multiples {
            add(self.multiples.entry(value).or_default(), multiple)?;
        }
        Some(self)
    }
}

pub(super) struct Access {
    /// The load or the store, and its place among the steps.
    pub position: usize,
    pub is_store: bool,
    pub bytes: u32,
    address: Value,
    form: Option<Form>,
}

impl Access {
    /// The bytes from one pass's address to the next, where that is a constant.
    pub(super) fn stride(&self) -> Option<i128> {
        self.form.as_ref().map(|form| form.step)
    }

    /// The indices on the way to the address that change from pass to pass.
    fn indices(&self, function: &Function, flat: &Flat) -> Vec<Value> {
        let (mut indices, mut pointer) = (Vec::new(), self.address);
        while let Op::Offset { base, .. } | Op::Index { base, .. } = *function.op(pointer) {
            if let Op::Index { index, .. } = *function.op(pointer) {
                indices.extend((flat.course(index) == Course::Linear).then_some(index));
            }
            pointer = base;
        }
        indices
    }
}

pub(super) fn accesses(function: &Function, the_loop: &Loop, flat: &Flat) -> Vec<Access> {
    let mut forms = BTreeMap::from([(the_loop.index(), Some(Form::of(the_loop.index(), 1)))]);
    let number = |value| Some(function.ty(value).number(function.as_constant(value)?));
    for &parameter in &the_loop.parameters[1..] {
        let step = flat.counters.get(&parameter).and_then(|&(op, amount)| {
            Some(if op == BinaryOp::Sub { -number(amount)? } else { number(amount)? })
        });
        forms.insert(parameter, step.map(|step| Form::of(parameter, step)));
    }
    let mut accesses = Vec::new();
    for (position, step) in flat.steps.iter().enumerate() {
        let of = |value| match (forms.get(&value), function.op(value)) {
            (Some(form), _) => form.clone(),
            (_, Op::Const(_)) => Some(Form { fixed: number(value)?, ..Form::default() }),
            _ => Some(Form::of(value, 0)),
        };
        let form = || match (function.op(step.value), flat.course(step.value)) {
            (&Op::Offset { base, bytes }, _) => {
                of(base)?.plus(Form { fixed: 1, ..Form::default() }, bytes.into())
            }
            (&Op::Index { base, index, stride }, _) => of(base)?.plus(of(index)?, stride.into()),
            (_, Course::Invariant) => Some(Form::of(step.value, 0)),
            (&Op::Cast { a, .. }, Course::Linear) => of(a),
            (&Op::Binary { op, a, b, .. }, Course::Linear) => match op {
                BinaryOp::Mul if let Some(times) = number(a) => Form::default().plus(of(b)?, times),
                BinaryOp::Mul => Form::default().plus(of(a)?, number(b)?),
                _ => of(a)?.plus(of(b)?, if op == BinaryOp::Sub { -1 } else { 1 }),
            },
            _ => None,
        };
        let touched = match *function.op(step.value) {
            Op::Load { address } => Some((address, step.value, false)),
            Op::Store { address, value } => Some((address, value, true)),
            _ => None,
        };
        accesses.extend(touched.map(|(address, content, is_store)| {
            let bytes = function.ty(content).bytes();
            Access { position, is_store, bytes, address, form: of(address) }
        }));
        forms.insert(step.value, form());
    }
    accesses
}

/// Whether the loop reads no object that it writes.
pub(super) fn are_apart(function: &Function, accesses: &[Access]) -> bool {
    let (stores, loads): (Vec<_>, Vec<_>) = accesses.iter().partition(|it| it.is_store);
    stores.iter().all(|store| {
        loads.iter().all(|load| alias::in_different_objects(function, load.address, store.address))
    })
}

/// Shows that no load reads what the loop has stored. That holds provided that the indices
/// which are returned do not wrap.
pub(super) fn separate(
    function: &Function,
    flat: &Flat,
    accesses: &[Access],
) -> Result<Vec<Value>, Obstacle> {
    let mut exact = Vec::new();
    for store in accesses.iter().filter(|it| it.is_store) {
        for load in accesses.iter().filter(|it| !it.is_store) {
            if alias::in_different_objects(function, load.address, store.address) {
                continue;
            }
            let forms = load.form.as_ref().zip(store.form.as_ref());
            let comparable = forms.filter(|(a, b)| a.step == b.step && a.multiples == b.multiples);
            let (read, written) = comparable.ok_or(Obstacle::CarriedMemory)?;
            let soonest = i128::from(load.position < store.position);
            let ahead = read.fixed - written.fixed + read.step * soonest;
            if ever_meets(ahead, read.step, load.bytes.into(), store.bytes.into()) {
                return Err(Obstacle::CarriedMemory);
            }
            exact.extend([load, store].iter().flat_map(|it| it.indices(function, flat)));
        }
    }
    Ok(exact)
}

/// Whether a load that starts `ahead` bytes after a store, and moves on by `step` again and again,
/// ever shares a byte with it.
fn ever_meets(ahead: i128, step: i128, read: i128, written: i128) -> bool {
    if step < 0 {
        return ever_meets(written - read - ahead, -step, read, written);
    }
    let behind = (1 - read - ahead).max(0);
    match step {
        0 => behind == 0 && ahead < written,
        _ => ahead + (behind + step - 1) / step * step < written,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn meeting_agrees_with_trying_each_pass() {
        for (ahead, step) in (-20..=20).flat_map(|ahead| (-9..=9).map(move |step| (ahead, step))) {
            for (read, written) in [(1, 1), (1, 4), (4, 1), (4, 4), (8, 2)] {
                let mut starts = (0..40).map(|pass| ahead + step * pass);
                let meets = starts.any(|start| start < written && start + read > 0);
                assert_eq!(super::ever_meets(ahead, step, read, written), meets, "{ahead} {step}");
            }
        }
    }
}
