//! The natives that `plimsoll run` provides: `println`, `math::*` and `audio::*`.
//!
//! They use `libm`, so results are the same on every machine. An argument outside a function's
//! domain is an error with code 1.

use std::f64::consts;
use std::io::{self, Write};

use plimsoll_ir::Native;

use crate::{Host, Value};

const FAILED: i32 = 1;
const CONCERT_PITCH: f64 = 440.0;
const CONCERT_NOTE: f64 = 69.0;

/// Why a native gave an error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NativeRefusal {
    #[error("`run` provides `println`, `math::*` and `audio::*`, but not `{0}`")]
    Missing(String),
    #[error("`{0}` is not defined for these arguments")]
    OutsideDomain(String),
}

pub struct Builtins<W> {
    /// Where `println` writes.
    pub output: W,
    /// Why `println` failed, if it has.
    pub output_error: Option<io::Error>,
    /// That of the latest call that was refused.
    pub refusal: Option<NativeRefusal>,
}

impl<W: Write> Builtins<W> {
    pub fn new(output: W) -> Self {
        Self { output, output_error: None, refusal: None }
    }

    fn println(&mut self, arguments: &[Value]) -> io::Result<()> {
        for (position, argument) in arguments.iter().enumerate() {
            let gap = if position == 0 { "" } else { " " };
            match argument {
                Value::Text(text) => write!(self.output, "{gap}{text}")?,
                other => write!(self.output, "{gap}{other}")?,
            }
        }
        writeln!(self.output)
    }
}

impl<W: Write> Host for Builtins<W> {
    fn call(&mut self, native: &Native, arguments: &mut [Value]) -> Result<Value, i32> {
        let number = |value: &Value| match *value {
            Value::F64(number) => Some(number),
            Value::F32(number) => Some(number.into()),
            Value::Int(number) => Some(number as f64),
            _ => None,
        };
        let numbers = || arguments.iter().map(number).collect::<Option<Vec<f64>>>();
        let result = match native.name.split_once("::") {
            Some(("math", name)) => {
                numbers().and_then(|it| math(name, &it)).map(|it| it.map(Value::F64))
            }
            Some(("audio", name)) => numbers().and_then(|it| audio(name, &it)),
            None if native.name == "println" => {
                let written =
                    self.println(arguments).map_err(|error| self.output_error = Some(error));
                return written.map(|()| Value::Unit).map_err(|()| FAILED);
            }
            _ => None,
        };
        // A program may declare these natives in single precision.
        let is_single = arguments.iter().any(|it| matches!(it, Value::F32(_)));
        let refusal = match result {
            Some(Ok(Value::F64(number))) if is_single => return Ok(Value::F32(number as f32)),
            Some(Ok(value)) => return Ok(value),
            Some(Err(_)) => NativeRefusal::OutsideDomain,
            None => NativeRefusal::Missing,
        };
        self.refusal = Some(refusal(native.name.clone()));
        Err(FAILED)
    }
}

/// NaN is in every domain, and gives NaN.
fn unless<T>(outside_domain: bool, result: T) -> Result<T, i32> {
    if outside_domain { Err(FAILED) } else { Ok(result) }
}

fn math(name: &str, arguments: &[f64]) -> Option<Result<f64, i32>> {
    Some(match (name, arguments) {
        ("pi", []) => Ok(consts::PI),
        ("tau", []) => Ok(consts::TAU),
        ("e", []) => Ok(consts::E),
        ("sqrt_2", []) => Ok(consts::SQRT_2),
        ("ln_2", []) => Ok(consts::LN_2),
        ("ln_10", []) => Ok(consts::LN_10),
        ("sqrt", &[x]) => Ok(libm::sqrt(x)),
        ("abs", &[x]) => Ok(x.abs()),
        ("sign", &[x]) => Ok(if x == 0.0 { 0.0 } else { x.signum() }),
        ("floor", &[x]) => Ok(libm::floor(x)),
        ("ceil", &[x]) => Ok(libm::ceil(x)),
        ("round", &[x]) => Ok(libm::round(x)),
        ("trunc", &[x]) => Ok(libm::trunc(x)),
        ("sin", &[x]) => Ok(libm::sin(x)),
        ("cos", &[x]) => Ok(libm::cos(x)),
        ("tan", &[x]) => Ok(libm::tan(x)),
        ("atan", &[x]) => Ok(libm::atan(x)),
        ("tanh", &[x]) => Ok(libm::tanh(x)),
        ("exp", &[x]) => Ok(libm::exp(x)),
        ("asin", &[x]) => unless(x.abs() > 1.0, libm::asin(x)),
        ("acos", &[x]) => unless(x.abs() > 1.0, libm::acos(x)),
        ("ln", &[x]) => unless(x <= 0.0, libm::log(x)),
        ("log10", &[x]) => unless(x <= 0.0, libm::log10(x)),
        ("log2", &[x]) => unless(x <= 0.0, libm::log2(x)),
        ("pow", &[x, y]) => Ok(libm::pow(x, y)),
        ("hypot", &[x, y]) => Ok(libm::hypot(x, y)),
        ("atan2", &[y, x]) => Ok(libm::atan2(y, x)),
        ("min", &[x, y]) => Ok(libm::fmin(x, y)),
        ("max", &[x, y]) => Ok(libm::fmax(x, y)),
        ("fmod", &[x, y]) => unless(y == 0.0, libm::fmod(x, y)),
        ("clamp", &[x, low, _]) if x < low => Ok(low),
        ("clamp", &[x, _, high]) => Ok(if x > high { high } else { x }),
        ("lerp", &[from, to, share]) => Ok(from + (to - from) * share),
        _ => return None,
    })
}

fn audio(name: &str, arguments: &[f64]) -> Option<Result<Value, i32>> {
    let ratio = |steps: f64, per_octave: f64| libm::pow(2.0, steps / per_octave);
    let steps = |ratio: f64, per_octave: f64| unless(ratio <= 0.0, per_octave * libm::log2(ratio));
    let decay = |cutoff: f64, rate: f64| {
        unless(rate <= 0.0 || cutoff < 0.0, libm::exp(-consts::TAU * cutoff / rate))
    };
    let result = match (name, arguments) {
        ("midi_to_freq", &[note]) => Ok(CONCERT_PITCH * ratio(note - CONCERT_NOTE, 12.0)),
        ("freq_to_midi", &[frequency]) => {
            let note = |above| Value::Int((libm::round(CONCERT_NOTE + above) as i64).into());
            return Some(steps(frequency / CONCERT_PITCH, 12.0).map(note));
        }
        ("cents_to_ratio", &[cents]) => Ok(ratio(cents, 1200.0)),
        ("semitones_to_ratio", &[semitones]) => Ok(ratio(semitones, 12.0)),
        ("ratio_to_cents", &[ratio]) => steps(ratio, 1200.0),
        ("ratio_to_semitones", &[ratio]) => steps(ratio, 12.0),
        ("db_to_linear", &[level]) => Ok(libm::pow(10.0, level / 20.0)),
        ("linear_to_db", &[gain]) => unless(gain <= 0.0, 20.0 * libm::log10(gain)),
        ("ms_to_samples", &[time, rate]) => unless(rate <= 0.0, time * rate / 1000.0),
        ("samples_to_ms", &[samples, rate]) => unless(rate <= 0.0, samples * 1000.0 / rate),
        ("onepole_lpf_alpha", &[cutoff, rate]) => decay(cutoff, rate).map(|kept| 1.0 - kept),
        ("onepole_hpf_alpha", &[cutoff, rate]) => decay(cutoff, rate),
        ("pan_law", &[position]) => {
            let angle = (position.clamp(-1.0, 1.0) + 1.0) * consts::FRAC_PI_4;
            return Some(Ok(Value::Tuple(vec![
                Value::F64(libm::cos(angle)),
                Value::F64(libm::sin(angle)),
            ])));
        }
        _ => return None,
    };
    Some(result.map(Value::F64))
}
