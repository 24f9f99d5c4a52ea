//! The path that a cost was added up along.
//!
//! A path shares its parts with the others that were weighed against it, and states a loop's pass
//! once, with a count. So it is about as large as the work that found it, however long it runs.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::image::Image;
use crate::{Activation, Callsite, Step, Unit};

/// Empty where nobody asked for it.
#[derive(Clone, Debug, Default)]
pub struct Path(Option<Rc<Part>>);

/// What one instruction adds to a cost.
#[derive(Clone, Copy, Debug)]
pub struct Charge {
    pub address: u64,
    pub instructions: u128,
    pub cycles: u128,
}

#[derive(Debug)]
enum Part {
    Straight(Vec<Charge>),
    Call {
        site: u64,
        callee: u64,
        body: Path,
    },
    /// The first, and the second some number of times.
    Both(Path, Path, u128),
}

impl Path {
    pub fn straight(charges: Vec<Charge>) -> Path {
        Path(Some(Rc::new(Part::Straight(charges))))
    }

    pub fn then(self, other: &Path, times: u128) -> Path {
        match other.0 {
            Some(_) if times > 0 => Path(Some(Rc::new(Part::Both(self, other.clone(), times)))),
            _ => self,
        }
    }

    /// This path through a function, as its caller sees it.
    pub fn called_from(self, site: u64, callee: u64) -> Path {
        Path(self.0.is_some().then(|| Rc::new(Part::Call { site, callee, body: self })))
    }

    /// The runs of functions along the path through `function`, callees first. The path's cost in
    /// `unit` must fit 64 bits.
    pub fn activations(&self, function: u64, unit: Unit, image: &Image) -> Vec<Activation> {
        let mut tally = Tally { unit, image, activations: Vec::new(), known: FxHashMap::default() };
        tally.activation(self, function);
        tally.activations
    }

    /// Lists each part within one function, after all that it is made of.
    fn list<'a>(&'a self, order: &mut Vec<&'a Part>, times: &mut FxHashMap<*const Part, u128>) {
        let Some(part) = self.0.as_deref() else { return };
        if times.insert(part, 0).is_none() {
            if let Part::Both(first, second, _) = part {
                first.list(order, times);
                second.list(order, times);
            }
            order.push(part);
        }
    }

    fn identity(&self) -> *const Part {
        self.0.as_ref().map_or(std::ptr::null(), Rc::as_ptr)
    }
}

struct Tally<'a> {
    unit: Unit,
    image: &'a Image,
    activations: Vec<Activation>,
    known: FxHashMap<*const Part, usize>,
}

impl Tally<'_> {
    fn activation(&mut self, path: &Path, function: u64) -> usize {
        if let Some(&known) = self.known.get(&path.identity()) {
            return known;
        }
        let (mut order, mut times) = (Vec::new(), FxHashMap::default());
        path.list(&mut order, &mut times);
        times.insert(path.identity(), 1);
        let mut steps: BTreeMap<u64, [u128; 2]> = BTreeMap::new();
        let mut calls: BTreeMap<(u64, usize), u128> = BTreeMap::new();
        let add = |sum: &mut u128, a: u128, b: u128| *sum = sum.saturating_add(a.saturating_mul(b));
        for part in order.into_iter().rev() {
            let own = times[&std::ptr::from_ref(part)];
            match part {
                Part::Straight(charges) => {
                    for charge in charges {
                        let [instructions, cycles] = steps.entry(charge.address).or_default();
                        add(instructions, own, charge.instructions);
                        add(cycles, own, charge.cycles);
                    }
                }
                Part::Call { site, callee, body } => {
                    add(calls.entry((*site, self.activation(body, *callee))).or_default(), own, 1);
                }
                Part::Both(first, second, repeats) => {
                    add(times.entry(first.identity()).or_default(), own, 1);
                    add(times.entry(second.identity()).or_default(), own, *repeats);
                }
            }
        }
        let narrow = |count: u128| u64::try_from(count).unwrap_or(u64::MAX);
        let step = |(address, amounts): (u64, [u128; 2])| Step {
            address,
            runs: narrow(amounts[0]),
            cost: narrow(amounts[self.unit as usize]),
        };
        let call = |((address, callee), times)| Callsite { address, callee, times: narrow(times) };
        self.activations.push(Activation {
            function: self.image.name(function),
            steps: steps.into_iter().map(step).collect(),
            calls: calls.into_iter().map(call).collect(),
        });
        *self.known.entry(path.identity()).or_insert(self.activations.len() - 1)
    }
}
