//! Works out, from the tests that every repeated pass meets, how many passes a loop can make.
//!
//! The count `k` is the number of passes before the one at hand. A counter is `start + step * k`
//! modulo a power of two. Nothing here assumes that it does not wrap: a limit that needs that
//! lists wrapping as another case, for the solver to rule out.

use std::collections::BTreeMap;

use crate::value::{Atom, Fact, Kind, Linear, Range, Terms, Test, Val};

/// One branch adds no more facts than this that are worth matching against a limit.
pub const FACTS_OF_AN_EXIT: usize = 4;
/// How many limits are looked for, from the end of the pass backwards.
const MOST_FOUND: usize = 64;
/// How many are kept, those with the fewest cases first.
const MOST_KEPT: usize = 10;

type Clause = Vec<Vec<Linear>>;

/// A term `scale * counter` of a comparison.
struct Moving {
    start: Linear,
    /// What a pass adds, short of wrapping.
    step: i128,
    /// The distance between its possible values.
    spacing: i128,
    range: Range,
}

/// Records the limits on a loop's count, given what holds whenever a pass is repeated.
///
/// Returns the count at which the loop is left, for each fact that fixes it.
pub fn derive(terms: &mut Terms, count: Atom, stays: &[Fact]) -> BTreeMap<Fact, Val> {
    let (mut clauses, mut last_passes) = (Vec::new(), BTreeMap::new());
    for &fact in stays {
        let found = match terms.kind(fact.atom) {
            Kind::Test(Test::Equal(a, b, bits)) if !fact.holds => {
                let meeting = meeting(terms, count, &terms[a].minus(&terms[b]), Some(bits));
                last_passes.extend(
                    meeting.as_ref().map(|meeting| (Fact { holds: true, ..fact }, meeting.1)),
                );
                [meeting.map(|meeting| meeting.0), None]
            }
            Kind::Test(Test::Less(a, b)) => {
                // With a long stride, the loop may end only because the two sides become equal.
                let gap = terms.order_gap(a, b, fact.holds);
                let strides =
                    gap.common_divisor() > 1 || gap.terms.iter().any(|term| term.1.abs() > 1);
                let meeting =
                    strides.then(|| meeting(terms, count, &gap.clone().offset(1), None)).flatten();
                [crossing(terms, count, &gap), meeting.map(|meeting| meeting.0)]
            }
            _ => continue,
        };
        clauses.extend(found.into_iter().flatten().filter_map(|clause| simplified(terms, clause)));
        if clauses.len() >= MOST_FOUND {
            break;
        }
    }
    clauses.sort_by_key(Vec::len);
    clauses.truncate(MOST_KEPT);
    terms.pass_limits.insert(count, clauses);
    last_passes
}

/// Drops what ranges alone settle. Gives `None` for a clause that always holds.
fn simplified(terms: &Terms, mut clause: Clause) -> Option<Clause> {
    clause.retain(|rows| rows.iter().all(|row| terms.range_of(row).high >= 0));
    clause.iter_mut().for_each(|rows| rows.retain(|row| terms.range_of(row).low < 0));
    clause.iter().all(|rows| !rows.is_empty()).then_some(clause)
}

/// The terms that no pass changes, with the constant, and the others.
fn separate(terms: &Terms, count: Atom, linear: &Linear) -> (Linear, Linear) {
    let (fixed, changing) =
        linear.terms.iter().copied().partition(|term| terms.newest(term.0) < count);
    (Linear { terms: fixed, constant: linear.constant }, Linear { terms: changing, constant: 0 })
}

/// The start and step of an expression that is linear in the count.
fn progression(terms: &Terms, count: Atom, linear: &Linear) -> Option<(Linear, i128)> {
    let (start, step) = (linear.without(count), linear.coefficient(count));
    (step != 0 && terms.predates(&start, count)).then_some((start, step))
}

/// The inverse of an odd number modulo `2^64`, by Newton's method.
fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |inverse: u64, _| {
        inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse)))
    })
}

/// The limit for a loop that is left when `distance` is zero, and the count at which that happens.
///
/// With `compared_bits`, a distance that is zero in those bits is zero.
fn meeting(
    terms: &mut Terms,
    count: Atom,
    distance: &Linear,
    compared_bits: Option<u8>,
) -> Option<(Clause, Val)> {
    let mut widths =
        [64, 32, 16, 8].into_iter().filter(|&bits| bits <= compared_bits.unwrap_or(64));
    let (bits, (start, step)) = widths.find_map(|bits| {
        Some((bits, progression(terms, count, &terms.unwrapped(distance, bits))?))
    })?;
    let (remaining, stride) = (start.times(-step.signum()), step.abs());
    let zeros = stride.trailing_zeros() as u8;
    let mut clause = Clause::new();
    let remainder = terms.low(&remaining, zeros);
    clause.push(vec![terms[remainder].clone().offset(-1)]);
    let remaining = terms.low(&remaining, bits);
    let strides = terms.high(&terms[remaining].clone(), zeros);
    let last = terms.low(&strides.times(inverse((stride >> zeros) as u64).into()), bits - zeros);
    clause.push(vec![terms[last].minus(&count.into())]);
    if Some(bits) != compared_bits {
        // The sides could agree in the counter's bits and differ above them.
        let (fixed, changing) = separate(terms, count, distance);
        let changing = terms.range_of(&changing);
        clause.push(vec![fixed.clone().offset(changing.finite_high()? - (1 << bits))]);
        clause.push(vec![fixed.times(-1).offset(-changing.finite_low()? - (1 << bits))]);
    }
    Some((clause, last))
}

fn moving(terms: &mut Terms, count: Atom, atom: Atom, scale: i128) -> Option<Moving> {
    let (start, step, bits) = match terms.kind(atom) {
        _ if atom == count => (Linear::default(), 1, 64),
        Kind::Low(counter, bits) => {
            progression(terms, count, &terms[counter]).map(|(start, step)| (start, step, bits))?
        }
        _ => return None,
    };
    let start = terms.low(&start, bits);
    let range = Range::unsigned(bits).scaled(scale);
    let is_small = range.within(Range::new(-(1 << 66), 1 << 66));
    is_small.then(|| Moving {
        start: terms[start].times(scale),
        step: step * scale,
        spacing: scale.abs(),
        range,
    })
}

/// The limit for a loop that goes on only while `gap` is not negative.
fn crossing(terms: &mut Terms, count: Atom, gap: &Linear) -> Option<Clause> {
    let (mut fixed, changing) = separate(terms, count, gap);
    let mut counters = Vec::new();
    for (atom, scale) in changing.terms {
        match moving(terms, count, atom, scale) {
            Some(counter) => counters.push(counter),
            // Whatever else changes is taken at its most favourable to going on.
            None => {
                fixed.constant += terms
                    .atom_range(atom)
                    .scaled(scale)
                    .finite_high()
                    .filter(|high| high.abs() < 1 << 66)?
            }
        }
    }
    let passes_before_last = Linear::from(count).offset(-1);
    let mut clause = vec![vec![Linear::from(count).times(-1)]];
    match &counters[..] {
        [] => return None,
        // It moves away from the limit, and only wrapping brings it there.
        [counter] if counter.step > 0 => {
            let room = counter.start.times(-1).offset(counter.range.high);
            let first_gap = fixed.plus(&counter.start, 1);
            clause.push(vec![room.plus(&passes_before_last, -counter.step), first_gap]);
            clause.push(vec![fixed.offset(counter.range.low + counter.step - counter.spacing)]);
        }
        _ if counters.iter().any(|counter| counter.step > 0) => return None,
        _ => {
            let first_gap = counters.iter().fold(fixed, |gap, counter| gap.plus(&counter.start, 1));
            let closing = counters.iter().map(|counter| counter.step).sum();
            clause.push(vec![first_gap.plus(&passes_before_last, closing)]);
            // A counter wraps if its least value that goes on is within a step of its least of all.
            let wraps = |counter: &Moving| {
                vec![
                    first_gap
                        .minus(&counter.start)
                        .offset(counter.range.low - counter.step - counter.spacing),
                ]
            };
            clause.extend(counters.iter().map(wraps));
        }
    }
    Some(clause)
}
