//! Running a witness's calls on the reference evaluator.

use cranelift_entity::EntityRef;
use plimsoll_ir::eval::{EvalError, HOST_ADDRESS, Outcome};
use plimsoll_ir::{Carrier, Evaluator, Memory, Module, NativeId, Natives, Passing, SiteId};

use super::inputs::write_value;
use crate::{Witness, WitnessCall};

/// Setting up this many bytes counts as a step.
const BYTES_PER_STEP: usize = 8;

pub struct Session<'m> {
    module: &'m Module,
    pub evaluator: Evaluator<'m>,
    natives: Uniform<'m>,
}

/// Natives that succeed, with one number in every scalar of their results.
struct Uniform<'m> {
    module: &'m Module,
    number: i128,
    has_answered: bool,
}

impl Natives for Uniform<'_> {
    fn call(&mut self, native: u32, arguments: &[u64], memory: &mut dyn Memory) -> i32 {
        let interface = &self.module.interface;
        let Some(ty) = interface.natives[NativeId::new(native as usize)].signature.result else {
            return 0;
        };
        let size = interface.types[ty].bytes as usize;
        let Some(bytes) = arguments.last().and_then(|&at| memory.bytes_mut(at, size)) else {
            return -1;
        };
        bytes.fill(0);
        write_value(interface, ty, bytes, &mut |_| self.number);
        self.has_answered = true;
        0
    }
}

impl<'m> Session<'m> {
    /// A fresh instance with the witness's shared data, if the steps suffice to make one.
    pub fn new(module: &'m Module, witness: &Witness, steps: u64) -> Option<Self> {
        let bytes: usize = module.interface.fields.values().map(|field| field.bytes as usize).sum();
        let steps_left = steps.checked_sub(1 + (bytes / BYTES_PER_STEP.pow(2)) as u64)?;
        let mut evaluator = Evaluator::new(module);
        evaluator.steps_left = steps_left;
        witness
            .shared
            .iter()
            .for_each(|(field, bytes)| evaluator.field(*field).copy_from_slice(bytes));
        let natives = Uniform { module, number: witness.native_result, has_answered: false };
        Some(Self { module, evaluator, natives })
    }

    pub fn steps_left(&self) -> u64 {
        self.evaluator.steps_left
    }

    /// Whether any native has given a result.
    pub fn has_answered(&self) -> bool {
        self.natives.has_answered
    }

    /// Fails with the site of a fault or an overlap, or with none where the run cannot go on.
    pub fn call(&mut self, call: &WitnessCall) -> Result<(), Option<SiteId>> {
        let interface = &self.module.interface;
        let entry = &interface.entries[call.entry];
        let (mut host, mut arguments) = (Vec::new(), Vec::new());
        for (parameter, bytes) in entry.signature.parameters.iter().zip(&call.arguments) {
            let address = HOST_ADDRESS + host.len() as u64;
            host.extend(bytes);
            host.resize(host.len().next_multiple_of(8), 0);
            let length = match parameter.passing {
                Passing::Slice { .. } => {
                    bytes.len().checked_div(interface.types[parameter.ty].bytes as usize)
                }
                _ => None,
            };
            match interface.carrier(parameter) {
                Carrier::Nothing => {}
                Carrier::Scalar(scalar) => arguments.push(scalar.read(bytes)),
                Carrier::Pointer => arguments.push(address),
                Carrier::PointerAndLength => {
                    arguments.extend([address, length.unwrap_or(0) as u64])
                }
            }
        }
        if let Some(result) = entry.signature.result {
            arguments.push(HOST_ADDRESS + host.len() as u64);
            host.resize(host.len() + interface.types[result].bytes as usize, 0);
        }
        let cost = 8 + (host.len() / BYTES_PER_STEP) as u64;
        self.evaluator.steps_left = self.evaluator.steps_left.saturating_sub(cost);
        match self.evaluator.call(entry.function, &arguments, &mut host, &mut self.natives) {
            Ok(Outcome::Returned(_)) => Ok(()),
            Ok(Outcome::Faulted(site)) | Err(EvalError::Overlap(site)) => Err(Some(site)),
            Err(_) => Err(None),
        }
    }
}
