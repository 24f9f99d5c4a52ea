//! The typed API for Rust hosts, described in `docs/embedding.md`.
//!
//! Types are matched once, when a handle is taken or natives are linked. After that a call
//! allocates nothing, on either engine.
//!
//! ```
//! use plimsoll::embed::{Data, Engine, Module, Natives};
//!
//! #[derive(Data, Debug, PartialEq)]
//! enum Command { Hold, Drive(f32) }
//!
//! let text = "
//!     use host::temperature() -> f32
//!     enum Command { Hold, Drive(f32) }
//!     shared data tuning { gain: f32 }
//!     loop main(target: f32) -> Command {
//!         let error = target - host::temperature();
//!         yield if error.abs() < 0.5 { Command::Hold } else { Command::Drive(error * tuning.gain) }
//!     }";
//! let compiled = plimsoll::compile(plimsoll::Source::new("oven.plim", text), &Default::default())?;
//! let module = Module::new(&compiled, Engine::Vm)?;
//! let step = module.entry::<(f32,), Command>("main")?;
//! let gain = module.shared::<f32>("tuning.gain")?;
//!
//! let mut oven = module.instantiate(Natives::new().with("host::temperature", 40, || 170f32))?;
//! gain.set(&mut oven, &2.0)?;
//! assert_eq!(step.call(&mut oven, (180.0,))?, Command::Drive(20.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

/// Invokes a macro with a type's name and index for each element, for one to eight elements.
macro_rules! for_each_arity {
    ($implement:ident) => {
        $implement!(T0 0);
        $implement!(T0 0 T1 1);
        $implement!(T0 0 T1 1 T2 2);
        $implement!(T0 0 T1 1 T2 2 T3 3);
        $implement!(T0 0 T1 1 T2 2 T3 3 T4 4);
        $implement!(T0 0 T1 1 T2 2 T3 3 T4 4 T5 5);
        $implement!(T0 0 T1 1 T2 2 T3 3 T4 4 T5 5 T6 6);
        $implement!(T0 0 T1 1 T2 2 T3 3 T4 4 T5 5 T6 6 T7 7);
    };
}

mod arguments;
mod data;
mod entry;
mod frames;
mod instance;
mod natives;
mod plain;
mod swap;
mod text;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use cranelift_entity::{PrimaryMap, SecondaryMap};
pub use plimsoll_derive::Data;
use plimsoll_ir::{EntryId, EntryKind, FieldId, Interface, Passing, Signature, TypeId, Visibility};

pub use self::arguments::{Argument, Arguments, ByValue};
use self::arguments::{is_lent, staged_bytes};
pub use self::data::{Data, Described, Fixed, Multiword, Shape};
pub use self::entry::{CallError, Entry, Fault, Step};
pub use self::instance::{Instance, Shared};
pub use self::natives::{Answer, NativeFunction, Natives};
pub use self::plain::is_plain_record;
pub use self::swap::{Migration, SwapError};
pub use self::text::Text;
use crate::engine::Bytecode;
#[cfg(feature = "llvm")]
use crate::engine::native::Loaded;
use crate::value::{parameter_type_name, type_name};
use crate::{Compiled, EngineError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Vm,
    /// The object for this processor, loaded into this process.
    Native,
}

/// Where the host's names or types do not meet the program's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    #[error("there is no {what} called `{name}`")]
    Missing { what: &'static str, name: String },
    #[error("the Rust types for `{name}` do not match the program's `{wanted}`")]
    Mismatch { name: String, wanted: String },
    #[error("the instance needs {needed} words of memory, and has {given}")]
    TooLittleMemory { needed: usize, given: usize },
    #[error("there is not enough memory for the instance and its arguments")]
    OutOfMemory,
    #[error("the program does not start: {0}")]
    Start(CallError),
}

impl LinkError {
    fn mismatch(name: &str, interface: &Interface, signature: &Signature) -> Self {
        let parameters: Vec<_> =
            signature.parameters.iter().map(|it| parameter_type_name(interface, it)).collect();
        let result = signature.result.map_or("()".into(), |ty| type_name(interface, ty));
        Self::Mismatch {
            name: name.into(),
            wanted: format!("({}) -> {result}", parameters.join(", ")),
        }
    }
}

fn result_fits<R: Data>(interface: &Interface, signature: &Signature) -> bool {
    let is_unit = std::any::TypeId::of::<R>() == std::any::TypeId::of::<()>();
    signature.result.map_or(is_unit, |id| R::fits(Described::new(interface, id)))
}

/// A program that is ready to run. Clones share it, across threads too.
#[derive(Clone)]
pub struct Module(Arc<Contents>);

enum Code {
    Vm(Bytecode),
    #[cfg(feature = "llvm")]
    Native(Loaded),
}

/// An instance's memory is the program's own, then scratch for arguments, then the VM's slots.
struct Contents {
    /// Ties handles to their module. No two modules have the same.
    serial: u64,
    code: Code,
    interface: Interface,
    files: Vec<Arc<str>>,
    init: EntryId,
    field_offsets: PrimaryMap<FieldId, u32>,
    /// The runtime's table of them.
    fields: Vec<u8>,
    instance_words: usize,
    scratch_words: usize,
    /// Where in the scratch a native leaves a result that holds text.
    text_offset: u64,
    text_rooms: SecondaryMap<TypeId, usize>,
    /// No slice that a native is passed is longer.
    most_object_bytes: usize,
    names: OnceLock<Names>,
}

struct Names {
    entries: HashMap<String, EntryId>,
    /// By `block.field`.
    fields: HashMap<String, FieldId>,
}

impl Contents {
    fn names(&self) -> &Names {
        self.names.get_or_init(|| {
            let Interface { entries, fields, .. } = &self.interface;
            let entries = entries.iter().filter(|(_, it)| it.kind != EntryKind::Init);
            let fields = fields.iter().filter(|(_, it)| it.visibility != Visibility::Hidden);
            Names {
                entries: entries.map(|(id, it)| (it.name.clone(), id)).collect(),
                fields: fields.map(|(id, it)| (format!("{}.{}", it.block, it.name), id)).collect(),
            }
        })
    }

    /// Whether the code is known to be the compiler's, and so to keep the rules of its types.
    fn is_authentic(&self) -> bool {
        !matches!(&self.code, Code::Vm(bytecode) if !bytecode.is_authentic)
    }
}

/// The most bytes that an entry's arguments and result take. What is lent counts if `all` is set.
fn most_argument_bytes(
    interface: &Interface,
    text_rooms: &SecondaryMap<TypeId, usize>,
    all: bool,
) -> usize {
    let entry_bytes = |signature: &Signature| {
        let ty = |id| Described::new(interface, id);
        let parameters = signature.parameters.iter().map(|it| match it.passing {
            Passing::Value => ty(it.ty).bytes().saturating_add(text_rooms[it.ty]),
            _ if is_lent(ty(it.ty)) && !all => 0,
            Passing::Reference { .. } => ty(it.ty).bytes(),
            Passing::Slice { max_length, .. } => {
                ty(it.ty).bytes().saturating_mul(max_length as usize)
            }
        });
        parameters
            .chain(signature.result.map(|id| ty(id).bytes()))
            .map(staged_bytes)
            .fold(0, usize::saturating_add)
    };
    interface.entries.values().map(|entry| entry_bytes(&entry.signature)).max().unwrap_or(0)
}

impl Module {
    pub fn new(compiled: &Compiled, engine: Engine) -> Result<Self, EngineError> {
        let program = &compiled.program;
        match engine {
            Engine::Vm => Ok(Bytecode::compile(program)?.into()),
            #[cfg(feature = "llvm")]
            Engine::Native => {
                let (interface, layout) = (compiled.interface().clone(), &program.layout);
                let offsets = interface.fields.keys().map(|field| layout.fields[field]).collect();
                let constant_bytes =
                    program.module.constants.values().map(|it| it.bytes.len()).max().unwrap_or(0);
                let sizes = (layout.instance_bytes(), constant_bytes);
                Ok(Self::assemble(
                    Code::Native(Loaded::new(compiled)?),
                    interface,
                    program.init,
                    (offsets, plimsoll_codegen::bytecode::field_table(program)),
                    sizes,
                ))
            }
            #[cfg(not(feature = "llvm"))]
            Engine::Native => Err(EngineError::NoLlvm),
        }
    }

    fn assemble(
        code: Code,
        interface: Interface,
        init: EntryId,
        (field_offsets, fields): (PrimaryMap<FieldId, u32>, Vec<u8>),
        (instance_bytes, constant_bytes): (u32, usize),
    ) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let instance_bytes = instance_bytes as usize;
        let text_rooms = text::text_rooms(&interface);
        let lent_bytes = most_argument_bytes(&interface, &text_rooms, true)
            .min(plimsoll_ir::MAX_INSTANCE_BYTES as usize);
        let text_offset = most_argument_bytes(&interface, &text_rooms, false);
        let results = interface.natives.values().filter_map(|it| it.signature.result);
        let with_texts = |id| text_rooms[id].saturating_add(interface.types[id].bytes as usize);
        let text_bytes =
            results.filter(|&id| text_rooms[id] > 0).map(with_texts).max().unwrap_or(0);
        Self(Arc::new(Contents {
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            files: interface.files.iter().map(|file| file.as_str().into()).collect(),
            instance_words: instance_bytes.div_ceil(size_of::<u64>()),
            scratch_words: text_offset.saturating_add(text_bytes).div_ceil(size_of::<u64>()),
            text_offset: text_offset as u64,
            most_object_bytes: instance_bytes.max(constant_bytes).max(lent_bytes),
            names: OnceLock::new(),
            text_rooms,
            code,
            interface,
            init,
            field_offsets,
            fields,
        }))
    }

    pub fn interface(&self) -> &Interface {
        &self.0.interface
    }

    /// The size of the memory that [`Self::instantiate_in`] needs.
    pub fn memory_words(&self) -> usize {
        let slots = match &self.0.code {
            Code::Vm(bytecode) => bytecode.module().worst().slots as usize,
            #[cfg(feature = "llvm")]
            Code::Native(_) => 0,
        };
        self.0.instance_words + self.0.scratch_words + slots
    }
}

impl From<Bytecode> for Module {
    fn from(bytecode: Bytecode) -> Self {
        let (interface, init) = (bytecode.interface().clone(), bytecode.init());
        let offsets = interface.fields.keys().map(|field| bytecode.field_offset(field)).collect();
        let sections = bytecode.module().sections();
        let sizes = (sections.instance_bytes, sections.constants.len());
        let fields = (offsets, sections.fields.into());
        Self::assemble(Code::Vm(bytecode), interface, init, fields, sizes)
    }
}
