//! Native code: building an object with the prelude, and running that object in this process.
//!
//! This is a foreign-call boundary. Generated code is trusted to touch only its instance and what
//! its arguments point to, as the compiler's checks and proofs say.

#![allow(unsafe_code)]

mod arguments;
mod build;
mod calls;
mod direct;
mod image;
mod prelude;
mod stack;
mod trampoline;

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use plimsoll_codegen::{Object, ObjectOptions, SymbolClash, Symbols, Target};
use plimsoll_ir::eval::NoNatives;
use plimsoll_ir::{EntryId, FieldId, Natives, Program, Scalar, Status};

use self::arguments::Expected;
pub use self::build::{BuildError, build, compile};
use self::calls::{Addresses, Function, expose};
pub(crate) use self::direct::{Loaded, Registers};
use self::image::Image;
use self::stack::StackNeed;
use self::trampoline::Trampoline;
use super::{Engine, EngineError, each_call};
use crate::Compiled;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Symbols(#[from] SymbolClash),
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error("this processor cannot run code for `{0}`")]
    WrongProcessor(Target),
    #[error("cannot get memory for the code: {0}")]
    Memory(#[from] std::io::Error),
    #[error("cannot load the object: {0}")]
    Object(String),
}

/// Whether this processor has every instruction that code for `target` may use.
pub fn runs_here(target: Target) -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has {
            ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
        }
        let v3 = has!("avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe" "popcnt" "sse4.2");
        let v4 = v3 && has!("avx512bw" "avx512cd" "avx512dq" "avx512f" "avx512vl");
        matches!(target, Target::NATIVE | Target::X86_64)
            || (target == Target::X86_64_V3 && v3)
            || (target == Target::X86_64_V4 && v4)
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        _ = target;
        false
    }
}

/// Loads an object, and gives the trampolines that its natives lead to.
fn link(
    program: &Program,
    symbols: &Symbols,
    object: &Object,
) -> Result<(Image, Vec<Trampoline>), LoadError> {
    if !runs_here(object.target) {
        return Err(LoadError::WrongProcessor(object.target));
    }
    let interface = &program.module.interface;
    let (mut natives, mut jumps) = (Vec::new(), BTreeMap::new());
    for (id, native) in &interface.natives {
        let trampoline = Trampoline::new(id.as_u32(), interface.arguments(&native.signature));
        jumps.insert(symbols.native(id), trampoline.jump());
        natives.push(trampoline);
    }
    Ok((Image::link(&object.elf, &jumps)?, natives))
}

/// One instance of a program, and its object loaded.
pub struct NativeEngine<'a> {
    program: &'a Program,
    image: Image,
    entries: PrimaryMap<EntryId, Function>,
    expected: PrimaryMap<EntryId, Expected>,
    /// The image jumps to these.
    natives: Vec<Trampoline>,
    /// Words keep it aligned.
    instance: Vec<u64>,
    stack: StackNeed,
}

impl<'a> NativeEngine<'a> {
    /// Builds the object for this processor, and loads it.
    pub(crate) fn new(compiled: &'a Compiled) -> Result<Self, LoadError> {
        // No name outside this process matters, so any prefix that the natives lack will do.
        let symbols = Symbols::new("plimsoll_entry", compiled.interface())?;
        let options = ObjectOptions {
            optimise: compiled.options.optimise,
            ..ObjectOptions::new(Target::NATIVE)
        };
        let (object, report) = build(&compiled.program, &symbols, &options, &Default::default())?;
        let stack = StackNeed::of(&report);
        // SAFETY: it is this program's object, and only an `Instance` is given the engine.
        let engine = stack.meet(|| unsafe { Self::load(&compiled.program, &symbols, &object) })?;
        Ok(Self { stack, ..engine })
    }

    /// # Safety
    /// `object` is what [`compile`] or [`build`] made of this compiled program and these symbols. The
    /// engine goes to an instance with the program's interface, or is used as [`crate::Instance::engine`] asks.
    /// Each thread that calls it has the stack that the object needs.
    pub unsafe fn load(
        program: &'a Program,
        symbols: &Symbols,
        object: &Object,
    ) -> Result<Self, LoadError> {
        let (interface, (image, natives)) =
            (&program.module.interface, link(program, symbols, object)?);
        let mut entries = PrimaryMap::new();
        for (id, entry) in &interface.entries {
            let parameters = [vec![Scalar::Ptr], interface.arguments(&entry.signature)].concat();
            entries.push(Function::new(
                image.address(symbols.entry(id))?,
                &parameters,
                id != program.init,
            ));
        }
        let instance = vec![0; (program.layout.instance_bytes() as usize).div_ceil(8).max(1)];
        let expected = interface.entries.values().map(|it| Expected::of(&it.signature, interface));
        let expected = expected.collect();
        let stack = StackNeed::default();
        let mut engine = Self { program, image, entries, expected, natives, instance, stack };
        engine.enter(program.init, &[], &mut [], &mut NoNatives);
        Ok(engine)
    }

    fn addresses(&mut self, host: &mut [u8]) -> Addresses {
        let writable = [expose(&raw mut self.instance[..]), expose(&raw mut *host)];
        Addresses { writable, read_only: expose(self.image.bytes()) }
    }

    /// The arguments fit the entry's signature.
    fn enter(
        &mut self,
        entry: EntryId,
        arguments: &[u64],
        host: &mut [u8],
        natives: &mut dyn Natives,
    ) -> Status {
        let memory = self.addresses(host);
        if self.natives.is_empty() && entry != self.program.init
            // SAFETY: as below, and the program has no natives.
            && let Some(status) = unsafe { self.entries[entry].call_directly(&mut self.instance, arguments) }
        {
            return Status(status);
        }
        let arguments = [&[memory.writable[0].start as u64], arguments].concat();
        // SAFETY: the image is loaded, the signature is the program's, and each pointer is to the
        // instance or to `host`, which are borrowed for the call.
        Status(unsafe { self.entries[entry].call(&arguments, memory, natives) })
    }
}

impl Engine for NativeEngine<'_> {
    fn address(&self, host: &[u8]) -> u64 {
        expose(host).start as u64
    }

    fn call(
        &mut self,
        entry: EntryId,
        arguments: &[u64],
        host: &mut [u8],
        natives: &mut dyn Natives,
    ) -> Result<Status, EngineError> {
        if !self.expected[entry].is_met(arguments, host) {
            return Err(EngineError::Arguments);
        }
        Ok(self.stack.meet(|| self.enter(entry, arguments, host, natives)))
    }

    fn call_each(
        &mut self,
        entry: EntryId,
        calls: (usize, &[u64]),
        host: &mut [u8],
        natives: &mut dyn Natives,
    ) -> Result<(usize, Status), EngineError> {
        let is_direct =
            self.natives.is_empty() && self.stack.is_harmless() && entry != self.program.init;
        let Some(function) = self.entries[entry].taking_words().filter(|_| is_direct) else {
            return each_call(calls, |arguments| self.call(entry, arguments, host, natives));
        };
        let [instance, _] = self.addresses(host).writable;
        let expected = &self.expected[entry];
        each_call(calls, |arguments| {
            if !expected.is_met(arguments, host) {
                return Err(EngineError::Arguments);
            }
            let word = |position| arguments.get(position).copied().unwrap_or(0);
            let [a, b, c, d, e] = [0, 1, 2, 3, 4].map(word);
            // SAFETY: as in `enter`, and the program has no natives.
            Ok(Status(unsafe { function(instance.start, a, b, c, d, e) }))
        })
    }

    fn field(&mut self, field: FieldId) -> &mut [u8] {
        let start = self.program.layout.fields[field] as usize;
        let bytes = self.program.module.interface.fields[field].bytes as usize;
        &mut bytemuck::cast_slice_mut(&mut self.instance)[start..start + bytes]
    }

    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        own_bytes(bytemuck::cast_slice(&self.instance), &self.image, pointer, length)
    }
}

/// The bytes of the instance or of the image behind a pointer that the program handed out.
fn own_bytes<'a>(
    instance: &'a [u8],
    image: &'a Image,
    pointer: u64,
    length: usize,
) -> Option<&'a [u8]> {
    [instance, image.bytes()].into_iter().find_map(|region| {
        let start = (pointer as usize).checked_sub(region.as_ptr().addr())?;
        region.get(start..)?.get(..length)
    })
}
