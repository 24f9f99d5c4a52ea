//! Puts a witness into words, with its values as source literals.

use plimsoll_ir::{Interface, Parameter, Passing};
use plimsoll_prove::{Turn, Way, Witness, WitnessCall};

use crate::value::bytes::Reader;
use crate::value::{Value, parts};

/// A larger value is given as `…`.
const MOST_PARTS: u64 = 4096;

/// Such as `main(i = 0, j = 0)`. A call that is repeated is given once, with its count.
pub(crate) fn describe(interface: &Interface, witness: &Witness) -> String {
    let runs = witness.calls.chunk_by(|a, b| a == b).map(|run| match run.len() {
        1 => call(interface, &run[0]),
        count => format!("{} {count} times", call(interface, &run[0])),
    });
    let reader = Reader { interface, memory: &|_, _| None };
    let shared = witness.shared.iter().filter_map(|(field, bytes)| {
        let field = &interface.fields[*field];
        let value = shown(parts(interface, field.ty?), || reader.read(field.ty?, bytes))?;
        Some(format!("{}.{} = {value}", field.block, field.name))
    });
    let natives =
        witness.calls_natives.then(|| format!("natives giving {}", witness.native_result));
    let host: Vec<String> = shared.chain(natives).collect();
    let calls = runs.collect::<Vec<_>>().join(", then ");
    if host.is_empty() { calls } else { format!("{calls}, with {}", host.join(", ")) }
}

/// Such as `line 3: true`, for each turn. A turn outside the file `home` names its own.
pub(crate) fn path(interface: &Interface, witness: &Witness, home: u32) -> Vec<String> {
    let turn = |Turn { file, line, way }: &Turn| {
        let place = match *file == home {
            true => format!("line {line}"),
            false => format!("{}:{line}", interface.files[*file as usize]),
        };
        match way {
            Way::Condition(holds) => format!("{place}: {holds}"),
            Way::Case(number) => format!("{place}: case {number}"),
            Way::Pass(pass) => format!("{place}: pass {pass}"),
            Way::Passes(1) => format!("{place}: 1 pass"),
            Way::Passes(passes) => format!("{place}: {passes} passes"),
            Way::Call(name) => format!("{place}: into `{name}`"),
        }
    };
    let cut = witness.path.is_cut.then(|| "…".into());
    cut.into_iter().chain(witness.path.turns.iter().map(turn)).collect()
}

fn shown(parts: u64, value: impl FnOnce() -> Option<Value>) -> Option<String> {
    if parts > MOST_PARTS { Some("…".into()) } else { Some(value()?.to_string()) }
}

fn call(interface: &Interface, call: &WitnessCall) -> String {
    let entry = &interface.entries[call.entry];
    let argument = |(parameter, bytes): (&Parameter, &Vec<u8>)| {
        let reader = Reader { interface, memory: &|_, _| Some(bytes) };
        let length = bytes.len().checked_div(interface.types[parameter.ty].bytes as usize);
        let (each, length) = (parts(interface, parameter.ty), length.unwrap_or(0) as u64);
        let value = match parameter.passing {
            Passing::Slice { .. } => {
                shown(each.saturating_mul(length), || reader.argument(parameter, &[0, length]))
            }
            _ => shown(each, || reader.read(parameter.ty, bytes)),
        };
        Some(format!("{} = {}", parameter.name, value?))
    };
    let arguments = entry.signature.parameters.iter().zip(&call.arguments).filter_map(argument);
    format!("{}({})", entry.name, arguments.collect::<Vec<_>>().join(", "))
}
