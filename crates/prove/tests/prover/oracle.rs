//! Hunts for wrong facts by running a program with every fact turned into a run-time test.
//!
//! It is evidence about the prover and never a rule for accepting a program.

use std::collections::BTreeMap;

use fastrand::Rng;
use plimsoll_ir::eval::{EvalError, HOST_ADDRESS, Outcome};
use plimsoll_ir::*;
use plimsoll_prove::{Facts, Verdict};

const STEPS_PER_CALL: u64 = 100_000;

pub struct Oracle {
    module: Module,
    /// Sites from this one on stand for facts.
    first_claim: usize,
}

/// Writes random bytes to each native's result.
struct Noise<'a>(&'a Interface, &'a mut Rng);

impl Natives for Noise<'_> {
    fn call(&mut self, native: u32, arguments: &[u64], memory: &mut dyn Memory) -> i32 {
        if let Some(ty) = self.0.natives[NativeId::from_u32(native)].signature.result {
            let bytes =
                memory.bytes_mut(arguments[arguments.len() - 1], self.0.types[ty].bytes as usize);
            scramble(self.1, bytes.expect("a native's result has room"));
        }
        i32::from(self.1.u8(..) == 0)
    }
}

/// Mostly small numbers, of whatever width they are read at.
fn scramble(random: &mut Rng, bytes: &mut [u8]) {
    let manner = random.u8(0..4);
    for (at, byte) in bytes.iter_mut().enumerate() {
        *byte = match manner {
            0 => random.u8(..),
            1 => [0, 0x7f, 0x80, 0xff][random.usize(0..4)],
            2 => random.u8(0..4),
            _ if at % 8 == 0 => random.u8(0..20),
            _ => 0,
        };
    }
}

fn test_range(
    function: &mut Function,
    value: Value,
    (lo, hi): (i128, i128),
    site: SiteId,
) -> Vec<Value> {
    let ty = function.ty(value);
    let tests = [(Comparison::Ge, lo), (Comparison::Le, hi)].map(|(comparison, bound)| {
        let bound = function.add(ty, Op::Const(bound as u64));
        let condition = function.add(Scalar::Bool, Op::Compare { comparison, a: value, b: bound });
        [condition, function.add(None, Op::Check { condition, site })]
    });
    tests.concat()
}

impl Oracle {
    pub fn new(module: &Module, facts: &Facts) -> Self {
        let mut module = module.clone();
        let sites = &mut module.interface.sites;
        let first_claim = sites.len();
        for (id, function) in &mut module.functions {
            let facts = &facts.functions[id];
            for obligation in facts.obligations.iter().filter(|it| it.verdict == Verdict::Proved) {
                if let Op::Check { site, .. }
                | Op::Disjoint { site, .. }
                | Op::Binary { overflow: Overflow::Check(site), .. } =
                    &mut function.values[obligation.instruction].op
                {
                    *site = sites.push(sites[*site]);
                }
            }
            for &value in &facts.never_wraps {
                match &mut function.values[value].op {
                    Op::Binary { overflow, .. } => *overflow = Overflow::Never,
                    Op::Cast { fits, .. } => *fits = true,
                    op => panic!("{op:?} cannot wrap"),
                }
            }
            for fact in &facts.loops {
                if let Terminator::Loop { max_passes, .. } =
                    &mut function.blocks[fact.header].terminator
                {
                    *max_passes = fact.passes.ok();
                }
            }
            let ranges: BTreeMap<_, _> =
                facts.ranges.iter().map(|it| (it.0, (it.1, it.2))).collect();
            for block in function.blocks.keys() {
                let mut data = function.blocks[block].clone();
                // A header holds no instruction, so its parameters are tested where it leads.
                let from_header = function.blocks.values().filter(|it| {
                    it.terminator.is_loop_header()
                        && it.terminator.edges().next().is_some_and(|it| it.block == block)
                });
                let mut bound: Vec<Value> =
                    from_header.flat_map(|it| it.parameters.clone()).collect();
                bound.extend(data.parameters.iter().filter(|_| !data.terminator.is_loop_header()));
                let mut body = Vec::new();
                for (at, &value) in bound.iter().chain(&data.body).enumerate() {
                    body.extend((at >= bound.len()).then_some(value));
                    if let Some(&range) = ranges.get(&value) {
                        let location = Location {
                            file: id.as_u32(),
                            length: value.as_u32(),
                            ..Location::default()
                        };
                        let site = sites.push(Site {
                            kind: FaultKind::Assert,
                            location,
                            guards_host: false,
                            deep: false,
                        });
                        body.extend(test_range(function, value, range, site));
                    }
                }
                data.body = body;
                function.blocks[block] = data;
            }
        }
        Self { module, first_claim }
    }

    /// Runs each entry from a fresh state on all its inputs, if they have at most `most_bits`.
    pub fn exhaust(&self, most_bits: u32) -> Result<(), String> {
        for entry in self.module.interface.entries.keys() {
            let interface = &self.module.interface;
            let parameters = interface.entries[entry].signature.parameters.iter();
            let scalars = parameters.flat_map(|it| interface.carrier(it).scalars());
            let bits: u32 = scalars.map(Scalar::bits).sum();
            for mut input in (0..1u64 << bits.min(most_bits)).filter(|_| bits <= most_bits) {
                let mut next = |_: &mut Rng, scalar: Scalar| {
                    let value = scalar.wrap(input);
                    input >>= scalar.bits();
                    value
                };
                self.session(&mut Rng::with_seed(0), &[entry], &mut next)?;
            }
        }
        Ok(())
    }

    /// Makes random calls, going on after faults, with the host writing shared data between them.
    pub fn sample(&self, seed: u64, sessions: usize, calls: usize) -> Result<(), String> {
        let (mut random, entries) =
            (Rng::with_seed(seed), self.module.interface.entries.len() as u32);
        (0..sessions).try_for_each(|_| {
            let entries: Vec<EntryId> =
                (0..calls).map(|_| EntryId::from_u32(random.u32(0..entries))).collect();
            self.session(&mut random, &entries, &mut |random, scalar| match random.u8(0..8) {
                0 => scalar.wrap(random.u64(..)),
                1 if !scalar.is_float() => {
                    [scalar.least(), scalar.greatest()][random.usize(0..2)] as u64
                }
                _ if scalar.is_float() => scalar.float_bits(random.f64() * 600.0 - 300.0),
                2..5 => scalar.wrap(random.i64(-2..6) as u64),
                _ => scalar.wrap(random.i64(0..34) as u64),
            })
        })
    }

    fn session(
        &self,
        random: &mut Rng,
        entries: &[EntryId],
        next: &mut dyn FnMut(&mut Rng, Scalar) -> u64,
    ) -> Result<(), String> {
        let (interface, mut evaluator) = (&self.module.interface, Evaluator::new(&self.module));
        let mut history = Vec::new();
        for entry in entries.iter().map(|&entry| &interface.entries[entry]) {
            let shared = interface.fields.iter().filter(|it| it.1.visibility == Visibility::Shared);
            shared.for_each(|(field, _)| scramble(random, evaluator.field(field)));
            let (mut host, mut arguments) = (Vec::new(), Vec::new());
            let mut place = |random: &mut Rng, ty: TypeId, count: u32| {
                let start = host.len();
                host.resize(
                    start + (interface.types[ty].bytes * count).next_multiple_of(8) as usize,
                    0,
                );
                scramble(random, &mut host[start..]);
                HOST_ADDRESS + start as u64
            };
            for parameter in &entry.signature.parameters {
                let length = match parameter.passing {
                    Passing::Slice { max_length, .. } if random.u8(0..4) == 0 => max_length,
                    Passing::Slice { max_length, .. } => random.u32(0..=max_length.min(9)),
                    _ => 0,
                };
                match interface.carrier(parameter) {
                    Carrier::Nothing => {}
                    Carrier::Scalar(Scalar::Bool) => arguments.push(next(random, Scalar::U8) & 1),
                    Carrier::Scalar(scalar) => arguments.push(next(random, scalar)),
                    Carrier::Pointer => arguments.push(place(random, parameter.ty, 1)),
                    Carrier::PointerAndLength => {
                        arguments.extend([place(random, parameter.ty, length), length.into()])
                    }
                }
            }
            arguments.extend(entry.signature.result.map(|ty| place(random, ty, 1)));
            evaluator.steps_left = STEPS_PER_CALL;
            let ending = evaluator.call(
                entry.function,
                &arguments,
                &mut host,
                &mut Noise(interface, random),
            );
            history.push((&entry.name, arguments));
            match ending {
                Ok(Outcome::Returned(_)) => {}
                Ok(Outcome::Faulted(site)) | Err(EvalError::Overlap(site))
                    if site.as_u32() as usize >= self.first_claim =>
                {
                    return Err(format!(
                        "a fact is false at {:?} after {history:?}",
                        interface.sites[site]
                    ));
                }
                Ok(Outcome::Faulted(_)) => {}
                // A program with an overlap is refused, so nothing is claimed of what follows one.
                Err(EvalError::Overlap(_) | EvalError::OutOfSteps) => return Ok(()),
                Err(error) => return Err(format!("{error} after {history:?}")),
            }
        }
        Ok(())
    }
}
