//! Each module of the standard library, on both engines, against an answer found another way.

use std::collections::VecDeque;
use std::f64::consts::TAU;
use std::fmt::Debug;
use std::str::FromStr;

use fastrand::Rng;

use crate::Folder;

/// The outputs of a stream, whose checks must all be proved and on which the engines must agree.
/// Rust's `Debug` writes Plimsoll's literals.
fn outputs<I: Debug>(program: &str, inputs: &[I]) -> Vec<String> {
    let lines: Vec<_> = inputs.iter().map(|input| format!("{input:?}\n")).collect();
    let folder = Folder::with(&[("test.plim", program), ("input", &lines.concat())]);
    folder.stdout("plimsoll check test.plim --deny-faults");
    let [vm, native] = ["vm", "native"].map(|engine| {
        folder.stdout(&format!("plimsoll run test.plim --input input --engine {engine}"))
    });
    assert!(
        vm == native,
        "the engines differ at {:?}",
        vm.lines().zip(native.lines()).find(|(a, b)| a != b)
    );
    assert_eq!(vm.lines().count(), inputs.len());
    vm.lines().map(|line| line.replace("Option::", "")).collect()
}

fn assert_maps<I: Debug, O: Debug>(program: &str, inputs: &[I], mut model: impl FnMut(&I) -> O) {
    for (input, output) in inputs.iter().zip(outputs(program, inputs)) {
        assert_eq!(output, format!("{:?}", model(input)), "for {input:?}");
    }
}

fn numbers<T: FromStr<Err: Debug>>(output: &str) -> Vec<T> {
    output
        .trim_matches(['(', ')', '[', ']'])
        .split(", ")
        .map(|number| number.parse().unwrap())
        .collect()
}

fn sample<T>(count: usize, mut one: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    let mut random = Rng::with_seed(7);
    (0..count).map(|_| one(&mut random)).collect()
}

#[test]
fn a_ring_behaves_as_a_bounded_deque() {
    for size in [1, 3, 4] {
        let program = format!(
            "import ring;
             private data kept {{ queue: ring::Ring<i16, {size}> }}
             loop main(input: (u8, i16)) -> (bool, Option<i16>, Word, bool, bool) {{
                 let (operation, value) = input;
                 let mut pushed = false;
                 let mut found = Option::None;
                 match operation {{
                     0..=9 => pushed = kept.queue.push(value),
                     10..=14 => kept.queue.overwrite(value),
                     15..=24 => found = kept.queue.pop(),
                     25..=37 => found = kept.queue.get(value as Word % 6),
                     38 => kept.queue.clear(),
                     _ => kept.queue = ring::Ring::<{size}>::new(value),
                 }}
                 yield (pushed, found, kept.queue.len(), kept.queue.is_empty(), kept.queue.is_full())
             }}"
        );
        let mut queue = VecDeque::new();
        assert_maps(
            &program,
            &sample(1_500, |random| (random.u8(..40), random.i16(..))),
            |&(operation, value)| {
                let (pushed, mut found) = (operation < 10 && queue.len() < size, None);
                match operation {
                    0..=9 => queue.extend(pushed.then_some(value)),
                    10..=14 => {
                        queue.push_back(value);
                        queue.drain(..queue.len().saturating_sub(size));
                    }
                    15..=24 => found = queue.pop_front(),
                    25..=37 => {
                        found = usize::try_from(value % 6)
                            .ok()
                            .and_then(|index| queue.get(index).copied())
                    }
                    _ => queue.clear(),
                }
                (pushed, found, queue.len(), queue.is_empty(), queue.len() == size)
            },
        );
    }
}

#[test]
fn crcs_match_the_catalogue() {
    let program = "import crc;
        loop main(input: ([u8; 24], u8)) -> (u8, u16, u16, u32, u32) {
            let (bytes, length) = input;
            let part = &bytes[0..length.min(24)];
            let sums = (crc::smbus(part), crc::ccitt(part), crc::modbus(part), crc::crc32(part), crc::crc32c(part));
            yield sums
        }";
    let inputs = sample(300, |random| {
        (std::array::from_fn::<u8, 24, _>(|_| random.u8(..)), random.usize(..=24))
    });
    assert_maps(program, &inputs, |(bytes, length)| {
        let part = &bytes[..*length];
        let sum16 = |algorithm| crc::Crc::<u16>::new(algorithm).checksum(part);
        let sum32 = |algorithm| crc::Crc::<u32>::new(algorithm).checksum(part);
        let sum8 = crc::Crc::<u8>::new(&crc::CRC_8_SMBUS).checksum(part);
        (
            sum8,
            sum16(&crc::CRC_16_IBM_3740),
            sum16(&crc::CRC_16_MODBUS),
            sum32(&crc::CRC_32_ISO_HDLC),
            sum32(&crc::CRC_32_ISCSI),
        )
    });
}

#[test]
fn sorting_and_searching_match_rusts() {
    let program = "import sort;
        loop main(input: ([i8; 17], u8, i8)) -> ([i8; 17], [i8; 17], [i8; 17], bool, Word, Option<Word>) {
            let (items, length, key) = input;
            let n = length.min(17);
            let (mut inserted, mut heaped, mut reversed) = (items, items, items);
            sort::insertion(&mut inserted[0..n]);
            sort::heap(&mut heaped[0..n]);
            sort::reverse(&mut reversed[0..n]);
            let found = (sort::lower_bound(&heaped[0..n], key), sort::search(&heaped[0..n], key));
            yield (inserted, heaped, reversed, sort::is_sorted(&items[0..n]), found.0, found.1)
        }";
    let inputs = sample(1_000, |random| {
        (
            std::array::from_fn::<i8, 17, _>(|_| random.i8(-9..=9)),
            random.usize(..=17),
            random.i8(-10..=10),
        )
    });
    assert_maps(program, &inputs, |&(items, n, key)| {
        let (mut sorted, mut reversed) = (items, items);
        sorted[..n].sort();
        reversed[..n].reverse();
        let (smaller, first) = (
            sorted[..n].partition_point(|&item| item < key),
            sorted[..n].iter().position(|&item| item == key),
        );
        (sorted, sorted, reversed, items[..n].is_sorted(), smaller, first)
    });
}

#[test]
fn square_roots_are_exact_around_squares() {
    let program = "import integer;
        loop main(n: u64) -> (u16, u32) { yield (integer::sqrt(n as wrapping u32), integer::sqrt64(n)) }";
    let mut inputs = vec![0, u64::from(u32::MAX), u64::MAX];
    inputs.extend(sample(3_000, |random| {
        (random.u64(..1 << 32) >> random.u32(..32)).pow(2).wrapping_add_signed(random.i64(-1..=1))
    }));
    assert_maps(program, &inputs, |&n| ((n as u32).isqrt(), n.isqrt()));
}

#[test]
fn fixed_point_rounds_and_saturates_as_stated() {
    let program = "import fixed;
        loop main(input: (i32, i32, i16, i16, i16)) -> ([i32; 4], [i16; 5], bool) {
            let (x, y, a, b, t) = input;
            let wide = [
                fixed::q31_mul(x, y), fixed::q31_div(x, y), fixed::q15_to_q31(a),
                fixed::q31_from_f64(x as f64 / 8_589_934_592.0 * t as f64),
            ];
            let narrow = [
                fixed::q15_mul(a, b), fixed::q15_div(a, b), fixed::q15_lerp(a, b, t), fixed::q31_to_q15(x),
                fixed::q15_from_f32(a as f32 / b as f32),
            ];
            let exact = fixed::q15_to_f32(a) * 32_768.0 == a as f32 and fixed::q31_to_f64(x) * 2_147_483_648.0 == x as f64;
            yield (wide, narrow, exact)
        }";
    let edgy = |random: &mut Rng, bits: u32| {
        let greatest = i32::MAX >> (32 - bits);
        let choices =
            [0, 1, -1, greatest, -greatest - 1, greatest / 2 + 1, random.i32(-greatest..=greatest)];
        choices[random.usize(..12).min(6)]
    };
    let inputs = sample(4_000, |random| {
        (
            edgy(random, 32),
            edgy(random, 32),
            edgy(random, 16) as i16,
            edgy(random, 16) as i16,
            edgy(random, 16) as i16,
        )
    });
    // Rust's casts from floats truncate and saturate, and give 0 for a NaN.
    assert_maps(program, &inputs, |&(x, y, a, b, t)| {
        let half_up = |value: f64| (value + 0.5).floor() as i16;
        let clamp = |value: i128| value.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        let (wide_x, wide_y, [a, b, t]) = (i128::from(x), i128::from(y), [a, b, t].map(f64::from));
        let wide = [
            clamp((2 * wide_x * wide_y + (1 << 31)).div_euclid(1 << 32)),
            clamp((wide_x << 31).checked_div(wide_y).unwrap_or(wide_x.signum() << 40)),
            (a * 65_536.0) as i32,
            (f64::from(x) * t / 4.0).round() as i32,
        ];
        let narrow = [
            half_up(a * b / 32_768.0),
            (a * 32_768.0 / b) as i16,
            half_up(a + (b - a) * t / 32_768.0),
            half_up(f64::from(x) / 65_536.0),
            (a as f32 / b as f32 * 32_768.0).round() as i16,
        ];
        (wide, narrow, true)
    });
}

/// Checks and prints the greatest error of the `(sine, cosine)` in each output.
fn assert_accuracy<T>(outputs: &[String], angles: impl Iterator<Item = f64>, scale: f64, bound: f64)
where
    T: FromStr<Err: Debug> + Into<f64>,
{
    let errors = outputs.iter().zip(angles).flat_map(|(output, angle)| {
        numbers::<T>(output)
            .into_iter()
            .zip([angle.sin(), angle.cos()])
            .map(|(ours, exact)| (ours.into() - scale * exact).abs())
    });
    let greatest = errors.max_by(f64::total_cmp).unwrap();
    println!("greatest error in {}: {greatest:.2e}", std::any::type_name::<T>());
    assert!(greatest <= bound, "{greatest:e}");
}

/// Angles of every size up to `greatest`.
fn angles(greatest: f64) -> Vec<f64> {
    let mut angles = sample(40_000, |random| {
        (2.0 * random.f64() - 1.0) * greatest / f64::from(1 << random.u32(..20))
    });
    angles[..3].copy_from_slice(&[0.0, greatest, -greatest]);
    angles
}

#[test]
fn trig_in_f32_is_within_its_stated_error() {
    let program =
        "import trig; loop main(x: f32) -> (f32, f32) { yield (trig::sin(x), trig::cos(x)) }";
    let angles: Vec<_> = angles(1e4).into_iter().map(|angle| angle as f32).collect();
    assert_accuracy::<f32>(
        &outputs(program, &angles),
        angles.iter().map(|&angle| angle.into()),
        1.0,
        1e-7,
    );
}

#[test]
fn trig_in_f64_is_within_its_stated_error() {
    let program =
        "import trig; loop main(x: f64) -> (f64, f64) { yield (trig::sin64(x), trig::cos64(x)) }";
    let angles = angles(1e6);
    assert_accuracy::<f64>(&outputs(program, &angles), angles.iter().copied(), 1.0, 3e-16);
}

#[test]
fn trig_in_q15_is_within_one_at_every_phase() {
    let program = "import trig; loop main(x: u16) -> (i16, i16) { yield (trig::sin_q15(x), trig::cos_q15(x)) }";
    let phases: Vec<_> = (0..=u16::MAX).collect();
    let angles = phases.iter().map(|&phase| f64::from(phase) * TAU / 65_536.0);
    assert_accuracy::<i16>(&outputs(program, &phases), angles, 32_767.0, 1.0);
}

#[test]
fn trig_gives_nan_beyond_its_range() {
    let program = "import trig;
        loop main(x: f64) -> (bool, bool) {
            let (narrow, wide) = (trig::sin(x as f32), trig::cos64(x));
            yield (narrow != narrow, wide != wide)
        }";
    assert_maps(program, &[1e4, 10_001.0, -1e6, -1_000_001.0, 1e300], |x: &f64| {
        (x.abs() > 1e4, x.abs() > 1e6)
    });
}

#[test]
fn fir_filters_convolve() {
    let program = "import filter;
        const TAPS: [f32; 3] = [0.5, -0.25, 2.0];
        const TAPS_Q15: [i16; 3] = [-32768, 12345, 30000];
        private data past { floats: [f32; 3], integers: [i16; 3] }
        loop main(x: i16) -> (f32, i16) {
            yield (filter::fir(&TAPS, &mut past.floats, x as f32), filter::fir_q15(&TAPS_Q15, &mut past.integers, x))
        }";
    let mut signal = Vec::new();
    assert_maps(program, &sample(500, |random| random.i16(..)), |&x| {
        signal.push(f64::from(x));
        let convolve =
            |taps: [f64; 3]| signal.iter().rev().zip(taps).map(|(x, tap)| x * tap).sum::<f64>();
        (
            convolve([0.5, -0.25, 2.0]),
            (convolve([-32768.0, 12345.0, 30000.0]) / 32_768.0 + 0.5).floor() as i16,
        )
    });
}

#[test]
fn biquads_have_the_gains_of_their_analogue_prototypes() {
    let program = "import filter;
        const SECTIONS: [filter::Biquad; 4] =
            [filter::low_pass(0.1, 2.0), filter::high_pass(0.1, 2.0), filter::band_pass(0.1, 2.0), filter::notch(0.1, 2.0)];
        private data state { apart: [[f32; 2]; 4], chained: [[f32; 2]; 4] }
        loop main(x: f32) -> [f32; 5] {
            let mut outputs = [filter::cascade(&SECTIONS, &mut state.chained, x); 5];
            for i in 0..4 { outputs[i] = filter::biquad(SECTIONS[i], &mut state.apart[i], x); }
            yield outputs
        }";
    let impulse: Vec<f32> = (0..300).map(|n| if n == 0 { 1.0 } else { 0.0 }).collect();
    let responses: Vec<Vec<f64>> =
        outputs(program, &impulse).iter().map(|output| numbers(output)).collect();
    for frequency in [0.0, 0.02, 0.08, 0.1, 0.13, 0.3, 0.45] {
        let w = (TAU / 2.0 * frequency).tan() / (TAU / 2.0 * 0.1).tan();
        let mut gains = [1.0, w * w, w / 2.0, (1.0 - w * w).abs()]
            .map(|top| top / (1.0 - w * w).hypot(w / 2.0))
            .to_vec();
        gains.push(gains.iter().product());
        for (which, gain) in gains.into_iter().enumerate() {
            let part = |wave: fn(f64) -> f64| -> f64 {
                responses
                    .iter()
                    .zip(0..)
                    .map(|(step, n)| step[which] * wave(TAU * frequency * f64::from(n)))
                    .sum()
            };
            assert!(
                (part(f64::sin).hypot(part(f64::cos)) - gain).abs() < 1e-5,
                "output {which} at {frequency}"
            );
        }
    }
}

#[test]
fn a_pid_neither_kicks_nor_winds_up() {
    let program = "import control;
        const TUNING: control::Tuning = control::Tuning { kp: 0.5, ki: 0.125, kd: 2.0, low: -4.0, high: 4.0 };
        private data axis { pid: control::Pid }
        loop main(input: (f32, f32)) -> f32 {
            if input.0 == 99.0 { axis.pid = control::Pid::new(); }
            yield axis.pid.step(TUNING, input.0, input.1)
        }";
    // Each row is a target, a measurement, and the proportional, integral and derivative terms.
    let steps: [(f32, f32, f32); 9] = [
        (3.0, 1.0, 1.0 + 0.25),
        (5.0, 1.0, 2.0 + 0.75),
        (5.0, 2.0, 1.5 + 1.125 - 2.0),
        (50.0, 2.0, 4.0),
        (50.0, 2.0, 4.0),
        (-50.0, 2.0, -4.0),
        (2.0, 2.0, 1.125),
        (-1.0, -0.5, 4.0),
        (-0.5, -0.5, 1.0625),
    ];
    let steps: Vec<_> = steps.into_iter().chain([(99.0, 99.0, 0.0)]).collect();
    let mut expected = steps.iter().map(|step| step.2);
    assert_maps(program, &steps.iter().map(|step| (step.0, step.1)).collect::<Vec<_>>(), |_| {
        expected.next().unwrap()
    });
}
