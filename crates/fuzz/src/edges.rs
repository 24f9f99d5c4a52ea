//! Random values that favour small numbers and the edges of their types.

use fastrand::Rng;

pub fn integer(random: &mut Rng, least: i128, greatest: i128) -> i128 {
    let number = match random.u32(..10) {
        0..5 => random.i128(-3..=9),
        5 => least + random.i128(0..=1),
        6 => greatest - random.i128(0..=1),
        7 => (1 << random.u32(..=greatest.ilog2())) + random.i128(-1..=1),
        8 => random.i128(-200..=300),
        _ => random.i128(least..=greatest),
    };
    number.clamp(least, greatest)
}

pub fn float(random: &mut Rng) -> f64 {
    match random.u32(..10) {
        0..5 => f64::from(random.i32(-40..=80)) / 8.0,
        5 => {
            [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, f64::MAX, 5e-324][random.usize(..6)]
        }
        6 | 7 => (2f64.powi([7, 8, 15, 16, 31, 32, 63, 64][random.usize(..8)])
            - random.f64().round() / 2.0)
            .copysign(random.f64() - 0.3),
        8 => f64::from_bits(random.u64(..)),
        _ => random.f64() * 1000.0,
    }
}

pub fn text(random: &mut Rng) -> &'static str {
    ["", "a", "ab", "b", "é", "plimsoll line"][random.usize(..6)]
}
