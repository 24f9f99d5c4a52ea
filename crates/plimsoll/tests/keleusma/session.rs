//! One life of a program, from a fresh instance to its last call or first fault, as a host sees it.

use fastrand::Rng;
use keleusma::stddsl;
use plimsoll::ir::{FaultKind, FieldId, Interface, Native, TypeId, Visibility};
use plimsoll::{Builtins, CallError, Host, Instance, Value};

use crate::values::{Spread, make_up};

/// All that the host will do, so that every engine can be given the same.
#[derive(Clone, Copy, Debug)]
pub struct Session {
    pub seed: u64,
    pub calls: usize,
    /// For arguments and for what natives return.
    pub spread: Spread,
    /// The arguments count the calls instead, as a clock's ticks do.
    pub ticks: bool,
    /// The first call's numbers are 0, which many streams take as the sign to set themselves up.
    pub starts_at_zero: bool,
    /// The host writes shared data before the first call.
    pub writes_shared: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Native(String, Vec<Value>),
    Output {
        value: Value,
        done: bool,
        shared: Vec<Value>,
    },
    Fault(FaultKind),
    /// Anything else that ends a session.
    Failure(String),
}

pub fn shared_fields(interface: &Interface) -> impl Iterator<Item = (FieldId, TypeId)> {
    let shared =
        interface.fields.iter().filter(|(_, field)| field.visibility == Visibility::Shared);
    shared.map(|(id, field)| (id, field.ty.expect("a shared field has a type")))
}

/// Each side runs its own `math` and `audio`, so those are compared too.
pub fn is_bundled(native: &str) -> bool {
    let bundles = [stddsl::Math::SIGNATURES, stddsl::Audio::SIGNATURES];
    bundles.iter().any(|declarations| declarations.contains(&format!("use {native}(")))
}

impl Session {
    pub fn arguments(&self, interface: &Interface, types: &[TypeId], call: usize) -> Vec<Value> {
        let mut rng = Rng::with_seed(self.seed << 20 | call as u64);
        let counts = self.ticks || (self.starts_at_zero && call == 0);
        let spread = if counts { Spread::Exactly(call as i64) } else { self.spread };
        types.iter().map(|&ty| make_up(interface, ty, spread, &mut rng)).collect()
    }

    /// The first value of each shared field, where the host gives it one.
    pub fn first_shared(&self, interface: &Interface) -> Vec<Option<Value>> {
        let mut rng = Rng::with_seed(self.seed);
        let value = |(_, ty)| {
            let value = make_up(interface, ty, self.spread, &mut rng);
            crate::values::pack(interface, ty, &value).filter(|_| self.writes_shared).map(|_| value)
        };
        shared_fields(interface).map(value).collect()
    }

    /// What a native gives as the event at `position`. Among the edge values it sometimes fails.
    pub fn reply(
        &self,
        interface: &Interface,
        native: &Native,
        position: usize,
    ) -> Result<Value, i32> {
        let mut rng = Rng::with_seed(!self.seed << 20 | position as u64);
        if matches!(self.spread, Spread::Edges) && rng.u8(..) < 16 {
            return Err(rng.i32(1..4));
        }
        Ok(native
            .signature
            .result
            .map_or(Value::Unit, |ty| make_up(interface, ty, self.spread, &mut rng)))
    }

    pub fn on_plimsoll(&self, instance: &mut Instance) -> Vec<Event> {
        let interface = instance.interface();
        let mut host = Recorder { session: self, interface, events: Vec::new() };

        for ((field, _), value) in shared_fields(interface).zip(self.first_shared(interface)) {
            assert!(value.is_none_or(|value| instance.set_field(field, &value)));
        }
        let main = interface.entry_named("main").expect("only a program with `main` is run");
        for call in 0..self.calls {
            let mut arguments = self.arguments(interface, &parameter_types(interface), call);
            let event = match instance.call(main, &mut arguments, &mut host) {
                Ok(reply) => {
                    let shared =
                        shared_fields(interface).filter_map(|(field, _)| instance.field(field));
                    Event::Output { value: reply.value, done: reply.done, shared: shared.collect() }
                }
                Err(CallError::Fault(fault)) => Event::Fault(fault.kind),
                Err(error) => Event::Failure(error.to_string()),
            };
            let last = event.is_last();
            host.events.push(event);
            if last {
                break;
            }
        }
        host.events
    }
}

pub fn parameter_types(interface: &Interface) -> Vec<TypeId> {
    let main = interface.entry_named("main").map(|main| &interface.entries[main].signature);
    main.iter().flat_map(|signature| &signature.parameters).map(|parameter| parameter.ty).collect()
}

impl Event {
    pub fn is_last(&self) -> bool {
        !matches!(self, Event::Output { done: false, .. })
    }
}

struct Recorder<'a> {
    session: &'a Session,
    interface: &'a Interface,
    events: Vec<Event>,
}

impl Host for Recorder<'_> {
    fn call(&mut self, native: &Native, arguments: &mut [Value]) -> Result<Value, i32> {
        if is_bundled(&native.name) {
            return Builtins::new(std::io::sink()).call(native, arguments);
        }
        self.events.push(Event::Native(native.name.clone(), arguments.to_vec()));
        self.session.reply(self.interface, native, self.events.len())
    }
}
