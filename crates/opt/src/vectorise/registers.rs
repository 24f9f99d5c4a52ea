//! Rewrites the steps of a pass so that less goes through memory.
//!
//! - A place that the loop only reads is read once, before it.
//! - A place that every pass updates, such as a total in a data block, becomes a carried value.
//! - The stores of one pass to one place become a single store, and later loads take its value.
//! - An access that is safe in every pass loses its condition.
//!
//! An access is safe in every pass if each bounds check before it is tested before the loop.

use plimsoll_ir::{BinaryOp, Builder, Function, Op, Scalar, UnaryOp, Value};
use rustc_hash::FxHashMap;

use super::memory::{self, Access};
use crate::Sites;
use crate::loops::Loop;
use crate::loops::flat::{Flat, Step};
use crate::loops::forms::{Form, Forms};
use crate::ranges::Ranges;

/// A place whose value the loop keeps in a register.
pub(super) struct Held {
    /// It counts as a store if the loop writes the place.
    pub access: Access,
    /// A parameter that no block lists yet, for the value before the loop.
    pub before: Value,
}

pub(super) struct Rewritten {
    /// With one more parameter for each held place that is written, in their order.
    pub the_loop: Loop,
    pub flat: Flat,
    pub held: Vec<Held>,
}

/// One address of a pass, and what the pass has stored there so far.
struct Place {
    address: Value,
    /// With the condition under which it was stored.
    content: Option<(Value, Option<Value>)>,
    is_held: bool,
    is_safe: bool,
}

/// Without `masks` a conditional store writes the old value back, where that is safe.
pub(super) fn rewrite(
    builder: &mut Builder,
    (the_loop, flat): (&Loop, &Flat),
    (ranges, sites): (&mut Ranges, &Sites),
    masks: bool,
) -> Rewritten {
    let function = builder.function();
    let accesses =
        memory::accesses(function, flat, &Forms::new(function, the_loop, flat, ranges), sites);
    let key = |it: &Access| Some((it.form.clone().filter(|it| it.doubtful_bits == 0)?, it.ty));
    let keys: Vec<Option<(Form, Scalar)>> = accesses.iter().map(key).collect();

    let (mut the_loop, mut held) = (the_loop.clone(), Vec::new());
    let (mut places, mut place_of) = (Vec::<Place>::new(), FxHashMap::default());
    for (number, access) in accesses.iter().enumerate() {
        let Some((form, ty)) = &keys[number] else { continue };
        let alike = || accesses.iter().zip(&keys).filter(|it| *it.1 == keys[number]).map(|it| it.0);
        if let Some(&place) = alike().next().and_then(|first| place_of.get(&first.value)) {
            place_of.insert(access.value, place);
            continue;
        }
        // The bytes of a `bool` that the pass would not read may be anything.
        let is_safe = access.is_safe && (*ty != Scalar::Bool || !access.is_conditional);
        let (is_held, mut content) = (is_safe && form.step == 0, None);
        if is_held {
            let (is_store, function) = (alike().any(|it| it.is_store), builder.function_mut());
            let before = function.add(*ty, Op::Parameter);
            content = Some((before, None));
            if is_store {
                let parameter = function.add(*ty, Op::Parameter);
                the_loop.parameters.push(parameter);
                the_loop.initial.push(before);
                content = Some((parameter, None));
            }
            held.push((
                places.len(),
                Held { access: Access { is_store, ..access.clone() }, before },
            ));
        }
        place_of.insert(access.value, places.len());
        places.push(Place { address: access.address, content, is_held, is_safe });
    }

    builder.switch_to(the_loop.header);
    let (mut replaced, mut known) = (FxHashMap::<Value, Value>::default(), FxHashMap::default());
    for mut step in flat.steps.iter().copied() {
        let current = |it| replaced.get(&it).copied().unwrap_or(it);
        builder.origin = builder.function().values[step.value].origin;
        builder.function_mut().values[step.value].op.map_operands(current);
        step.predicate = step.predicate.map(current);
        let Some(place) = place_of.get(&step.value).map(|&it| &mut places[it]) else {
            builder.append(step.value);
            known.insert(step.value, step);
            continue;
        };
        match (builder.function().op(step.value), place.content) {
            (&Op::Store { value, .. }, _) => place.store(builder, value, step.predicate),
            (_, Some((content, None))) => _ = replaced.insert(step.value, content),
            (_, stored) => {
                builder.append(step.value);
                let predicate = step.predicate.filter(|_| !place.is_safe);
                known.insert(step.value, Step { predicate, ..step });
                if let Some((content, Some(condition))) = stored {
                    replaced.insert(step.value, builder.select(condition, content, step.value));
                }
            }
        }
    }
    for place in places.iter().filter(|it| !it.is_held) {
        let Some((mut value, mut predicate)) = place.content else { continue };
        if let Some(condition) = predicate.take_if(|_| place.is_safe && !masks) {
            let old = builder.load(builder.ty(value), place.address);
            value = builder.select(condition, value, old);
        }
        let value = builder.emit(None, Op::Store { address: place.address, value });
        known.insert(value, Step { value, original: None, predicate });
    }
    let written = held.iter().filter(|it| it.1.access.is_store);
    let written = written.filter_map(|it| Some(places[it.0].content?.0));
    let next = flat.next.iter().map(|it| replaced.get(it).copied().unwrap_or(*it));
    let flat = Flat::of_listed(builder, &the_loop, &known, next.chain(written).collect(), ranges);
    Rewritten { the_loop, flat, held: held.into_iter().map(|it| it.1).collect() }
}

impl Place {
    fn store(&mut self, builder: &mut Builder, value: Value, predicate: Option<Value>) {
        self.content = Some(match (predicate, self.content) {
            (Some(condition), Some((earlier, stored))) => {
                let either = stored.map(|it| builder.binary(BinaryOp::Or, it, condition));
                let either = either.filter(|&it| !always_holds(builder.function(), it));
                (builder.select(condition, value, earlier), either)
            }
            _ => (value, predicate),
        });
    }
}

/// Tries every truth value of up to six conditions, each of which is a column of a table.
fn always_holds(function: &Function, condition: Value) -> bool {
    fn column(
        function: &Function,
        value: Value,
        atoms: &mut Vec<Value>,
        fuel: &mut u32,
    ) -> Option<u64> {
        *fuel = fuel.checked_sub(1)?;
        let mut of = |it| column(function, it, atoms, fuel);
        match *function.op(value) {
            Op::Unary { op: UnaryOp::Not, a } => Some(!of(a)?),
            Op::Binary { op: BinaryOp::And, a, b, .. } => Some(of(a)? & of(b)?),
            Op::Binary { op: BinaryOp::Or, a, b, .. } => Some(of(a)? | of(b)?),
            _ => {
                let number = atoms.iter().position(|&it| it == value).unwrap_or(atoms.len());
                atoms.extend((number == atoms.len()).then_some(value));
                (number < 6).then(|| (0..64).map(|row: u64| (row >> number & 1) << row).sum())
            }
        }
    }
    column(function, condition, &mut Vec::new(), &mut 200) == Some(u64::MAX)
}
