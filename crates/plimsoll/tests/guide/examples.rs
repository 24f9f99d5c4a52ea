//! Builds each example, links its C host and runs it on its input. The output must be the file
//! `expected.txt`, and must agree with a model that works another way.

use std::fs::{self, File};
use std::process::Command;

use crate::{PLIMSOLL, link, repository, stdout_of};

/// The example's input and its output.
fn run(name: &str) -> (String, String) {
    let (example, out) = (repository().join("examples").join(name), tempfile::tempdir().unwrap());
    stdout_of(
        Command::new(PLIMSOLL)
            .args(["build", "--deny-faults"])
            .arg(example.join(format!("{name}.plim")))
            .arg("-o")
            .arg(out.path()),
    );
    let input = example.join("input.txt");
    let output = stdout_of(
        link(&example.join("host.c"), out.path(), name).stdin(File::open(&input).unwrap()),
    );
    assert_eq!(output, fs::read_to_string(example.join("expected.txt")).unwrap());
    (fs::read_to_string(input).unwrap(), output)
}

fn numbers(text: &str) -> Vec<f64> {
    text.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

fn assert_close(output: &str, model: &[f64], tolerance: f64) {
    let output = numbers(output);
    assert_eq!(output.len(), model.len());
    assert!(
        output.iter().zip(model).all(|(ours, exact)| (ours - exact).abs() <= tolerance),
        "{output:?}\n{model:?}"
    );
}

#[test]
fn pid_settles_the_oven_as_a_model_in_double_precision_does() {
    let (input, output) = run("pid");
    let (mut temperature, mut previous, mut integral, mut second) = (20.0, 20.0, 0.0, 0.0);
    let mut model = Vec::new();
    for &[target, seconds] in numbers(&input).as_chunks().0 {
        for _ in 0..seconds as u32 {
            let error = target - temperature;
            let wanted = (0.08 + 0.004) * error + integral - 0.05 * (temperature - previous);
            let power = wanted.clamp(0.0, 1.0);
            integral += if power == wanted { 0.004 * error } else { 0.0 };
            previous = temperature;
            temperature += 4.0 * power - 0.02 * (temperature - 20.0);
            second += 1.0;
            if second % 20.0 == 0.0 {
                model.extend([second, target, temperature, 100.0 * power]);
            }
        }
        assert!((temperature - target).abs() < 0.5);
    }
    assert_close(&output, &model, 0.06);
}

#[test]
fn biquad_is_a_butterworth_filter() {
    use std::f64::consts::PI;
    let (input, output) = run("biquad");
    let mut signal = numbers(&input);
    let k = (PI * 1_000.0 / 16_000.0).tan();
    for damping in [PI / 8.0, 3.0 * PI / 8.0].map(|angle| 2.0 * angle.cos()) {
        let poles = [1.0 + damping * k + k * k, 2.0 * (k * k - 1.0), 1.0 - damping * k + k * k];
        let (mut x, mut y) = ([0.0; 2], [0.0; 2]);
        for sample in &mut signal {
            let next = (k * k * (*sample + 2.0 * x[0] + x[1]) - poles[1] * y[0] - poles[2] * y[1])
                / poles[0];
            (x, y, *sample) = ([*sample, x[0]], [next, y[0]], next);
        }
    }
    assert_close(&output, &signal, 6e-5);
}

#[test]
fn fir_is_a_clipped_convolution() {
    let (input, output) = run("fir");
    let half = [-114.0, -159.0, -139.0, 291.0, 1450.0, 3284.0, 5246.0, 6525.0];
    let signal = numbers(&input);
    let model = (0..signal.len()).map(|n| {
        let sum: f64 = half
            .iter()
            .chain(half.iter().rev())
            .zip(signal[..=n].iter().rev())
            .map(|(tap, x)| tap * x)
            .sum();
        (sum / 32_768.0 + 0.5).floor().clamp(-32_768.0, 32_767.0)
    });
    assert_close(&output, &model.collect::<Vec<_>>(), 0.0);
    assert!(output.contains("32767"), "the input should make the filter clip");
}

#[test]
fn frames_accepts_exactly_the_frames_whose_crc_is_right() {
    let (input, output) = run("frames");
    let line: Vec<_> =
        input.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect();
    let check =
        |bytes: &[u8]| crc::Crc::<u16>::new(&crc::CRC_16_IBM_3740).checksum(bytes).to_be_bytes();
    let (mut rest, mut model) = (&line[..], String::new());
    while let Some(start) = rest.iter().position(|&byte| byte == 0x7E) {
        let length = usize::from(rest[start + 1]);
        let frame;
        (frame, rest) = rest[start + 1..].split_at(if length > 32 { 1 } else { length + 3 });
        if length > 32 {
            model += "dropped a frame: too long\n";
        } else if frame[length + 1..] != check(&frame[..=length]) {
            model += "dropped a frame: wrong CRC\n";
        } else {
            let echo: Vec<_> = frame.iter().map(|byte| format!("{byte:02X}")).collect();
            model += &format!(
                "received \"{}\", echoed 7E {}\n",
                String::from_utf8_lossy(&frame[1..=length]),
                echo.join(" ")
            );
        }
    }
    assert_eq!(output, model);
}

#[test]
fn enemy_follows_its_rules() {
    let (input, output) = run("enemy");
    let (mut fleeing, mut resting, mut alert_ticks) = (false, false, 0);
    let mut model = String::new();
    for &[sees, distance, health] in numbers(&input).as_chunks().0 {
        let was_fleeing = fleeing;
        fleeing = health < if fleeing { 60.0 } else { 25.0 };
        let was_resting = std::mem::take(&mut resting);
        let (shout, action) = if fleeing {
            alert_ticks = 0;
            ((!was_fleeing).then_some("Help!"), "retreat")
        } else if was_resting {
            (None, "wait")
        } else if sees == 1.0 {
            resting = distance <= 2.0;
            let is_surprised = std::mem::replace(&mut alert_ticks, 4) == 0 && !was_fleeing;
            (is_surprised.then_some("Who goes there?"), if resting { "strike" } else { "run" })
        } else {
            let left = alert_ticks;
            alert_ticks = (left - 1).max(0);
            ((left == 1).then_some("Only the wind."), if left == 4 { "wait" } else { "walk" })
        };
        model.extend(shout.map(|words| format!("\"{words}\"\n")));
        model += &format!("{action}\n");
    }
    assert_eq!(output, model);
}
