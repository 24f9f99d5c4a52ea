//! Each abstract operation against the concrete one, at eight bits.
//!
//! Unary operations are checked on every interval. A binary one is checked on every pair of
//! operands: each family of ranges here covers the whole type, and every member of one range meets
//! every member of the other.

use plimsoll_ir::{BinaryOp, Scalar, UnaryOp, ops};

use super::{Landmarks, Range, Row, System, floats, transfer};

const TYPES: [Scalar; 2] = [Scalar::I8, Scalar::U8];

fn members(range: Range) -> Vec<i128> {
    range.members().filter(|&number| range.contains(number)).collect()
}

/// Ways of cutting the type into ranges: runs, congruence classes, classes of bits and the whole.
fn partitions(ty: Scalar) -> Vec<Vec<Range>> {
    let (least, greatest) = (ty.least(), ty.greatest());
    let runs = |length: i128| {
        let starts = (least..=greatest).step_by(length as usize);
        starts.map(|lo| Range::new(lo, greatest.min(lo + length - 1))).collect()
    };
    let classes = |stride: i128| {
        (0..stride).map(|it| Range::strided(least + it, greatest, stride as u128)).collect()
    };
    let by_bits = |mask: u64| {
        let patterns = (0..256).filter(|bits| bits & !mask == 0);
        patterns.map(|ones| Range::from_bits(ty, ty.wrap(mask & !ones), ty.wrap(ones))).collect()
    };
    vec![runs(1), runs(3), runs(16), runs(45), runs(256), classes(4), classes(6), by_bits(0xa5)]
}

fn random_range(random: &mut fastrand::Rng, ty: Scalar) -> Range {
    let lo = random.i128(ty.least()..=ty.greatest());
    let hi = ty.greatest().min(lo + (random.i128(0..256) >> random.u32(0..7)));
    let range = Range::strided(lo, hi, [1, 1, 2, 3, 4, 8, 10][random.usize(0..7)]);
    let known = ty.wrap(random.u64(..) & random.u64(..) & random.u64(..));
    range.meet(Range::from_bits(ty, known & !lo as u64, known & lo as u64)).expect("both hold `lo`")
}

fn check_binary(op: BinaryOp, ty: Scalar, a: Range, b: Range) {
    let result = transfer::binary(op, ty, a, b);
    assert!(result.fits(ty), "{op:?} {ty} {a:?} {b:?}");
    let mut allowed = [false; 256];
    members(result).into_iter().for_each(|number| allowed[number as u8 as usize] = true);
    let right = members(b);
    for x in members(a) {
        for &y in right.iter().filter(|&&y| y != 0 || !op.is_division()) {
            let bits = ops::binary(op, ty, x as u64, y as u64);
            assert!(allowed[bits as u8 as usize], "{x} {op:?} {y} on {ty}: {a:?} {b:?} {result:?}");
        }
    }
}

#[test]
fn binary_operators_hold_every_result_of_every_pair() {
    for ty in TYPES {
        let partitions = partitions(ty);
        for (left, right) in [(1, 2), (2, 0), (3, 3), (4, 0), (0, 4), (5, 6), (7, 7), (6, 1)] {
            for &a in &partitions[left] {
                for &b in &partitions[right] {
                    BinaryOp::ALL.iter().for_each(|&op| check_binary(op, ty, a, b));
                }
            }
        }
    }
}

/// A bit for each 8-bit pattern.
#[derive(Clone, Copy, Default)]
struct Patterns([u128; 2]);

impl Patterns {
    fn of(numbers: impl IntoIterator<Item = i128>) -> Self {
        let mut set = Self::default();
        numbers.into_iter().for_each(|it| set.0[it as u8 as usize / 128] |= 1 << (it as u8 % 128));
        set
    }

    fn add(&mut self, other: Self) {
        self.0 = [0, 1].map(|half| self.0[half] | other.0[half]);
    }

    fn covers(self, other: Self) -> bool {
        (0..2).all(|half| other.0[half] & !self.0[half] == 0)
    }
}

/// Tests an operator on each interval of the type beside `fixed`, which is on the left or the right.
fn check_against_every_interval(op: BinaryOp, ty: Scalar, fixed: Range, is_left: bool) {
    let results = |free: i128| {
        let pairs = fixed.members().map(|it| if is_left { (it, free) } else { (free, it) });
        let pairs = pairs.filter(|&(_, y)| y != 0 || !op.is_division());
        Patterns::of(pairs.map(|(x, y)| ops::binary(op, ty, x as u64, y as u64).into()))
    };
    let results: Vec<Patterns> = Range::of(ty).members().map(results).collect();
    let mut known = rustc_hash::FxHashMap::default();
    for lo in ty.least()..=ty.greatest() {
        let mut seen = Patterns::default();
        for hi in lo..=ty.greatest() {
            seen.add(results[(hi - ty.least()) as usize]);
            let (a, b) =
                if is_left { (fixed, Range::new(lo, hi)) } else { (Range::new(lo, hi), fixed) };
            let claimed = transfer::binary(op, ty, a, b);
            let allowed = known.entry(claimed).or_insert_with(|| Patterns::of(members(claimed)));
            assert!(claimed.fits(ty) && allowed.covers(seen), "{a:?} {op:?} {b:?} on {ty}");
        }
    }
}

fn intervals(ty: Scalar) -> impl Iterator<Item = Range> {
    let from = move |lo| (lo..=ty.greatest()).map(move |hi| Range::new(lo, hi));
    (ty.least()..=ty.greatest()).flat_map(from)
}

#[test]
fn binary_operators_hold_every_result_on_every_interval_of_either_operand() {
    let mut random = fastrand::Rng::with_seed(8);
    for (ty, &op) in TYPES.into_iter().flat_map(|ty| BinaryOp::ALL.iter().map(move |op| (ty, op))) {
        for is_left in [false, true] {
            let fixed = random.choice(intervals(ty).collect::<Vec<_>>()).unwrap();
            check_against_every_interval(op, ty, fixed, is_left);
        }
    }
}

#[test]
#[ignore = "a thousand million pairs for each operator and type"]
fn binary_operators_hold_every_result_on_every_pair_of_intervals() {
    for (ty, &op) in TYPES.into_iter().flat_map(|ty| BinaryOp::ALL.iter().map(move |op| (ty, op))) {
        intervals(ty).for_each(|fixed| check_against_every_interval(op, ty, fixed, false));
        println!("{op:?} on {ty}");
    }
}

#[test]
fn binary_operators_hold_every_result_on_mixed_ranges() {
    let mut random = fastrand::Rng::with_seed(1);
    for ty in TYPES.into_iter().cycle().take(3000) {
        let (a, b) = (random_range(&mut random, ty), random_range(&mut random, ty));
        BinaryOp::ALL.iter().for_each(|&op| check_binary(op, ty, a, b));
    }
}

#[test]
fn unary_operators_hold_every_result_on_every_interval() {
    let mut random = fastrand::Rng::with_seed(2);
    for ty in TYPES {
        for &op in UnaryOp::ALL.iter().filter(|op| op.accepts(ty)) {
            let result = |x: i128| Range::constant(ty.number(ops::unary(op, ty, x as u64)));
            for lo in ty.least()..=ty.greatest() {
                // The join is the least range with all the results, and `lattice` tests it.
                let mut seen = result(lo);
                for hi in lo..=ty.greatest() {
                    seen = seen.join(result(hi));
                    let claimed = transfer::unary(op, ty, Range::new(lo, hi));
                    let holds =
                        seen.is_within(claimed) || (lo..=hi).all(|x| result(x).is_within(claimed));
                    assert!(holds && claimed.fits(ty), "{op:?} {ty} {lo}..={hi}");
                }
            }
            for range in (0..2000).map(|_| random_range(&mut random, ty)) {
                let claimed = transfer::unary(op, ty, range);
                assert!(
                    members(range).into_iter().all(|x| claimed.contains(result(x).lo)),
                    "{op:?} {range:?}"
                );
            }
        }
    }
}

#[test]
fn lattice() {
    let mut random = fastrand::Rng::with_seed(3);
    for ty in TYPES.into_iter().cycle().take(6000) {
        let (a, b) = (random_range(&mut random, ty), random_range(&mut random, ty));
        let (joined, met, is_within) = (a.join(b), a.meet(b), a.is_within(b));
        let widened = Landmarks::default().widen(a, b, ty, random.u8(0..9));
        let (factor, (zeros, ones)) = ([-3, -1, 2, 4, 6][random.usize(0..5)], a.bits());
        let (unscaled, scaled) = (a.unscaled(factor), a.scaled(factor));
        let wrapped = TYPES.map(|to| scaled.wrapped(to));
        for x in ty.least()..=ty.greatest() {
            let (in_a, in_b) = (a.contains(x), b.contains(x));
            assert!(!(in_a || in_b) || (joined.contains(x) && widened.contains(x)), "{a:?} {b:?}");
            assert!(!(in_a && in_b) || met.is_some_and(|met| met.contains(x)), "{a:?} {b:?}");
            if in_a {
                assert!(in_b || !is_within, "{a:?} {b:?}");
                assert_eq!((x as u64 & zeros, !x as u64 & ones), (0, 0), "{a:?}");
                assert!(
                    x % factor != 0 || unscaled.is_some_and(|it| it.contains(x / factor)),
                    "{a:?}"
                );
                for (to, wrapped) in TYPES.into_iter().zip(wrapped) {
                    assert!(
                        wrapped.contains(to.number(to.wrap((x * factor) as u64))),
                        "{a:?} {factor}"
                    );
                }
            }
        }
    }
}

#[test]
fn sums_hold_every_mixture_of_members() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3000 {
        let (step, count) =
            (random_range(&mut random, Scalar::I8), random_range(&mut random, Scalar::U8));
        let (steps, terms) = (members(step), random.choice(members(count)).unwrap());
        let sum = (0..terms).map(|_| steps[random.usize(..steps.len())]).sum();
        assert!(step.summed(count).contains(sum), "{step:?} {count:?}");
    }
}

#[test]
fn wide_operators_hold_their_results_at_the_edges() {
    let mut random = fastrand::Rng::with_seed(4);
    for ty in [Scalar::I32, Scalar::I64, Scalar::U64].into_iter().cycle().take(6000) {
        let mut edge = || {
            let power = 1u64 << random.u32(0..64);
            let base = [0, power, power.wrapping_neg(), random.u64(..)][random.usize(0..4)];
            ty.number(ty.wrap(base.wrapping_add_signed(random.i64(-2..=2))))
        };
        let (left, right) = ([edge(), edge(), edge()], [edge(), edge(), edge()]);
        let hull = |numbers: [i128; 3]| {
            numbers.map(Range::constant).into_iter().reduce(Range::join).unwrap()
        };
        for &op in BinaryOp::ALL {
            let claimed = transfer::binary(op, ty, hull(left), hull(right));
            for (x, y) in left.into_iter().flat_map(|x| right.map(|y| (x, y))) {
                let result = ty.number(ops::binary(op, ty, x as u64, y as u64));
                assert!(
                    claimed.contains(result) || (y == 0 && op.is_division()),
                    "{x} {op:?} {y} on {ty}"
                );
            }
        }
    }
}

#[test]
fn elimination_keeps_every_solution() {
    let (mut random, mut refuted) = (fastrand::Rng::with_seed(5), 0);
    for _ in 0..1500 {
        let mut system = System::new();
        system.bounds.extend([Range::new(-3, 4); 3]);
        for at in 0..random.usize(2..6) {
            let lo = random.i128(-8..8);
            let ranges = [
                Range::constant(lo),
                Range::at_least(lo),
                Range::at_most(lo),
                Range::strided(lo, lo + 9, 3),
            ];
            let mut row =
                Row::new(if at == 0 { Range::constant(0) } else { ranges[random.usize(0..4)] });
            row.set(0, -i64::from(at == 0));
            (1..4).for_each(|variable| row.set(variable, random.i64(-3..=3)));
            system.rows.push(row);
        }
        let rows = system.rows.clone();
        let objective = system.solve(&mut 0);
        refuted += usize::from(objective.is_none());
        for point in (0..512).map(|it: i64| [0, it % 8 - 3, it / 8 % 8 - 3, it / 64 - 3]) {
            let sum = |row: &Row| {
                i128::from(
                    row.terms().map(|(at, coefficient)| coefficient * point[at]).sum::<i64>(),
                )
            };
            if rows[1..].iter().all(|row| row.range.contains(sum(row))) {
                assert!(objective.is_some_and(|range| range.contains(sum(&rows[0]))));
            }
        }
    }
    assert!(refuted > 100, "only {refuted} systems were refuted");
}

#[test]
fn bit_patterns_are_those_of_the_floats_in_a_range() {
    let rank = |value: f64| floats::rank(Scalar::F64, value.to_bits());
    let samples = [-2.0f32, -0.5, -0.0, 0.0, 0.1, 0.5, 0.75, 1.0, f32::INFINITY, f32::NAN];
    for (lo, hi) in [(0.0, 1.0), (-0.5, 0.1), (0.1, f64::NAN), (-2.0, -0.6)] {
        let ranks = Range::new(rank(lo), rank(hi));
        let patterns = floats::bit_patterns(Scalar::F32, ranks);
        for sample in samples {
            let is_listed = patterns.iter().any(|it| it.contains(sample.to_bits().into()));
            assert_eq!(is_listed, ranks.contains(rank(sample.into())), "{sample} in {lo}..={hi}");
        }
    }
}

#[test]
fn float_operators_hold_their_results() {
    let mut random = fastrand::Rng::with_seed(6);
    for ty in [Scalar::F32, Scalar::F64].into_iter().cycle().take(20_000) {
        let mut pick = || {
            let special =
                [0.0, -0.0, 1.0, 255.5, 3e38, 1e308, 1e-45, 5e-324, f64::INFINITY, f64::NAN];
            let magnitude = special.get(random.usize(0..20)).copied().unwrap_or(random.f64() * 1e3);
            ty.float_bits(if random.bool() { magnitude } else { -magnitude })
        };
        let (left, right) = ([pick(), pick(), pick()], [pick(), pick(), pick()]);
        // A comparison can leave a bound between two floats of the type.
        let hull = |values: [u64; 3]| {
            let ranks = values.map(|bits| Range::constant(floats::rank(ty, bits)));
            let hull = ranks.into_iter().reduce(Range::join).unwrap();
            Range::of(ty).narrowed(Range::new(hull.lo - 1, hull.hi + 1))
        };
        let (a, b) = (hull(left), hull(right));
        for (x, y) in left.into_iter().flat_map(|x| right.map(|y| (x, y))) {
            for &op in BinaryOp::ALL.iter().filter(|op| op.accepts(ty)) {
                assert!(
                    floats::binary(op, ty, a, b)
                        .contains(floats::rank(ty, ops::binary(op, ty, x, y)))
                );
            }
            assert!(
                floats::square_root(ty, a)
                    .contains(floats::rank(ty, ops::unary(UnaryOp::Sqrt, ty, x)))
            );
            assert!(
                floats::cast(ty, Scalar::F32, a)
                    .contains(floats::rank(Scalar::F32, ops::cast(ty, Scalar::F32, x)))
            );
            for to in [Scalar::U8, Scalar::I32, Scalar::U64] {
                let (range, bits) = (floats::cast(ty, to, a), ops::cast(ty, to, x));
                assert!(range.contains(to.number(bits)));
                assert!(
                    floats::cast(to, ty, range).contains(floats::rank(ty, ops::cast(to, ty, bits)))
                );
            }
        }
    }
}
