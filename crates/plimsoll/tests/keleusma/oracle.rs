//! Runs Keleusma itself.

use std::cell::RefCell;
use std::rc::Rc;

use keleusma::vm::{Vm, VmState, required_persistent_capacity_for};
use keleusma::{Arena, Module, NativeCtx, RefContext, Value as Theirs, VmError, stddsl};
use plimsoll::Value;
use plimsoll::ir::{EntryKind, FaultKind, Interface};

use crate::session::{Event, Session, is_bundled, parameter_types, shared_fields};
use crate::values::{Opaques, Reader, native_result, pack, packed_size, to_keleusma};

/// Keleusma refuses a program that may need more.
const ARENA_BYTES: usize = 1 << 20;

fn arena_for(module: &Module) -> Arena {
    let persistent = required_persistent_capacity_for(module);
    let mut arena = Arena::with_capacity(ARENA_BYTES + persistent);
    arena.resize_persistent(persistent).unwrap();
    arena
}

/// A program is accepted when it compiles and, if it has an entry, the machine loads it.
pub fn compile(text: &str) -> Result<Module, String> {
    // `external` changes only how a native's cost is counted, and rules out one that records.
    let text = text.replace("use external ", "use ");
    // Keleusma's shell bundle has this signature, and its machine needs it to take the pair apart.
    let text = text.replace("use shell::run\n", "use shell::run(Text) -> (Word, Text)\n");
    let tokens = keleusma::lexer::tokenize(&text).map_err(|error| error.message)?;
    let program = keleusma::parser::parse(&tokens).map_err(|error| error.message)?;

    let compiled = std::panic::catch_unwind(|| keleusma::compiler::compile(&program));
    let mut module = compiled.or(Err("its compiler panics"))?.map_err(|error| error.message)?;
    // Neither side checks a signature here.
    module.flags &= !keleusma::wire_format::FLAG_REQUIRES_SIGNATURE;
    if module.entry_point.is_some() {
        Vm::new(module.clone(), &arena_for(&module)).map_err(|error| format!("{error:?}"))?;
    }
    Ok(module)
}

/// Values are read by the types in Plimsoll's interface for the same program.
pub fn run(module: &Module, interface: &Rc<Interface>, session: Session) -> Vec<Event> {
    let arena = arena_for(module);
    let mut vm = Vm::new(module.clone(), &arena).expect("it has loaded before");
    vm.register_library(stddsl::Math);
    vm.register_library(stddsl::Audio);
    let events = Rc::new(RefCell::new(Vec::new()));
    for name in module.native_names.iter().filter(|name| !is_bundled(name)) {
        let (interface, events, own_name) = (interface.clone(), events.clone(), name.clone());
        vm.register_native_with_ctx_closure(name, move |context, arguments| {
            native(&own_name, &interface, session, &mut events.borrow_mut(), context, arguments)
        });
    }

    let mut shared = Vec::new();
    for ((_, ty), value) in shared_fields(interface).zip(session.first_shared(interface)) {
        let packed = value.and_then(|value| pack(interface, ty, &value));
        shared.extend(packed.unwrap_or_else(|| vec![0; packed_size(interface, ty)]));
    }
    let main = &interface.entries[interface.entry_named("main").unwrap()];
    let types = parameter_types(interface);
    for call in 0..session.calls {
        let values = session.arguments(interface, &types, call);
        let arguments: Vec<Theirs> =
            types.iter().zip(&values).map(|(&ty, v)| to_keleusma(interface, ty, v)).collect();
        let input = || arguments.first().cloned().unwrap_or(Theirs::Unit);
        let mut state = match (main.kind, call) {
            (EntryKind::Function, _) | (_, 0) => vm.call_with_shared(&mut shared, &arguments),
            _ => vm.resume_with_shared(&mut shared, input()),
        };
        // Keleusma stops at the end of the body, which a step passes.
        if let Ok(VmState::Reset) = state {
            state = vm.resume_with_shared(&mut shared, input());
        }
        let event = match state {
            Ok(VmState::Yielded(value)) => output(&vm, interface, &value, false, &shared),
            Ok(VmState::Finished(value)) => output(&vm, interface, &value, main.is_step(), &shared),
            Ok(other) => Event::Failure(format!("{other:?}")),
            Err(error) => fault(error),
        };
        let last = event.is_last();
        events.borrow_mut().push(event);
        if last {
            break;
        }
    }
    events.take()
}

fn output(vm: &Vm, interface: &Interface, value: &Theirs, done: bool, mut bytes: &[u8]) -> Event {
    let (arena, Opaques(opaques)) = (vm.arena(), vm.decode(value).unwrap());
    let ref_epoch = value.flat_ref_epoch().unwrap_or(arena.epoch());
    let context = RefContext { arena, opaques: &opaques, word_bytes: 8, float_bytes: 8, ref_epoch };
    let reader = Reader { interface, context };
    let shared = shared_fields(interface)
        .filter_map(|(_, ty)| reader.unpack(ty, bytes.split_off(..packed_size(interface, ty))?));
    let read = match interface.entries[interface.entry_named("main").unwrap()].signature.result {
        Some(ty) => reader.read(ty, value),
        None => matches!(value, Theirs::Unit).then_some(Value::Unit),
    };
    match read {
        Some(value) => Event::Output { value, done, shared: shared.collect() },
        None => Event::Failure(format!("the output {value:?} is of another type")),
    }
}

fn native(
    name: &str,
    interface: &Interface,
    session: Session,
    events: &mut Vec<Event>,
    context: &NativeCtx,
    arguments: &[Theirs],
) -> Result<Theirs, VmError> {
    let reader = Reader { interface, context: context.ref_context() };
    let mut namesakes = interface.natives.values().filter(|native| native.name == name);
    let fitting = namesakes.find_map(|native| {
        let pairs = native.signature.parameters.iter().zip(arguments);
        let values = pairs.map(|(parameter, argument)| reader.read(parameter.ty, argument));
        Some((native, values.collect::<Option<Vec<Value>>>()?))
    });
    let (native, values) =
        fitting.ok_or_else(|| VmError::TypeError(format!("{name} got {arguments:?}")))?;
    events.push(Event::Native(name.to_owned(), values));
    match (session.reply(interface, native, events.len()), native.signature.result) {
        (Ok(value), Some(ty)) => Ok(native_result(interface, ty, &value, context.arena)),
        (Ok(_), None) => Ok(Theirs::Unit),
        (Err(code), _) => {
            Err(VmError::NativeErrorCode { code: code.into(), message: String::new() })
        }
    }
}

fn fault(error: VmError) -> Event {
    Event::Fault(match error {
        VmError::DivisionByZero => FaultKind::Division,
        VmError::IndexOutOfBounds(..) => FaultKind::Index,
        VmError::RefinementFailed => FaultKind::Refinement,
        VmError::EnumVariantUnmapped => FaultKind::Discriminant,
        VmError::AssertionFailed => FaultKind::Assert,
        VmError::NativeError(_) | VmError::NativeErrorCode { .. } => FaultKind::Native,
        other => return Event::Failure(format!("{other:?}")),
    })
}
