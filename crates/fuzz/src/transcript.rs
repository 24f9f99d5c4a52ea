//! Drives one instance with seeded inputs, and writes down all that a host can see.

use std::fmt::Display;

use fastrand::Rng;
use plimsoll::ir::{EntryId, EntryKind, Native, Passing, Visibility};
use plimsoll::{CallError, Instance, Value};

use crate::inputs::Inputs;

/// How many times the program is called.
pub const CALLS: usize = 10;

#[derive(Default)]
pub struct Transcript {
    /// Values print as literals, which differ wherever the values do, all NaNs being one.
    pub lines: Vec<String>,
    pub faults: usize,
    /// The first call that ended in neither a result nor a fault.
    pub error: Option<String>,
}

fn list(values: impl IntoIterator<Item = impl Display>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(", ")
}

/// Calls `after_call` with each entry that has just run, and with the natives that it called.
pub fn drive(
    mut instance: Instance,
    seed: u64,
    mut after_call: impl FnMut(EntryId, &[String]),
) -> Transcript {
    let interface = instance.interface();
    let mut inputs = Inputs { interface, random: Rng::with_seed(seed) };
    let entries = interface.entries.iter().filter(|(_, entry)| entry.kind != EntryKind::Init);
    let entries: Vec<_> = entries.collect();
    let data =
        || interface.fields.iter().filter(|(_, field)| field.visibility != Visibility::Hidden);
    let mut transcript = Transcript::default();

    for _ in 0..CALLS {
        for (id, field) in data().filter(|(_, field)| field.visibility == Visibility::Shared) {
            if let Some(ty) = field.ty.filter(|_| inputs.random.u8(..3) == 0) {
                let value = inputs.value(ty);
                assert!(instance.set_field(id, &value), "{value} fits {}", field.name);
                transcript.lines.push(format!("set {} = {value}", field.name));
            }
        }
        let (id, entry) = entries[inputs.random.usize(..entries.len())];
        let mut arguments: Vec<_> =
            entry.signature.parameters.iter().map(|it| inputs.argument(it)).collect();
        transcript.lines.push(format!("call {}({})", entry.name, list(&arguments)));

        let mut natives = Vec::new();
        let mut host = |native: &Native, arguments: &mut [Value]| {
            let call = format!("  {}({})", native.name, list(&*arguments));
            let answer = answer(&mut inputs, native, arguments);
            transcript.lines.push(format!(
                "{call} gives {}",
                answer.as_ref().map_or("an error".into(), Value::to_string)
            ));
            natives.push(native.symbol.clone());
            answer
        };
        let ending = match instance.call(id, &mut arguments, &mut host) {
            Ok(reply) => format!("{} {}", if reply.done { "done" } else { "result" }, reply.value),
            Err(CallError::Fault(fault)) => {
                transcript.faults += 1;
                format!("fault {fault}")
            }
            Err(error) => {
                transcript.error = Some(error.to_string());
                break;
            }
        };
        after_call(id, &natives);
        let state =
            data().map(|(id, _)| instance.field(id).map_or("?".into(), |value| value.to_string()));
        transcript.lines.push(format!(
            "  {ending}; arguments {}; state {}",
            list(&arguments),
            list(state)
        ));
    }
    transcript
}

/// A native overwrites what it may, and one that gives a value fails now and then.
fn answer(inputs: &mut Inputs, native: &Native, arguments: &mut [Value]) -> Result<Value, i32> {
    for (parameter, argument) in native.signature.parameters.iter().zip(arguments) {
        if let (Passing::Slice { mutable: true, .. }, Value::Array(elements)) =
            (parameter.passing, &*argument)
        {
            *argument = inputs.elements(parameter.ty, elements.len());
        }
    }
    match native.signature.result {
        None => Ok(Value::Unit),
        Some(_) if inputs.random.u8(..12) == 0 => Err(inputs.random.i32(1..9)),
        Some(ty) => Ok(inputs.value(ty)),
    }
}
