//! The three ways to run a program, behind one untyped interface. [`crate::Instance`] adds values.

mod evaluator;
#[cfg(feature = "llvm")]
pub mod native;
mod vm;

use plimsoll_ir::eval::EvalError;
use plimsoll_ir::{EntryId, FieldId, Natives, Status};
pub use plimsoll_runtime::Limits;

pub use self::vm::{Bytecode, BytecodeError};
use crate::{Compiled, Instance};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EngineKind {
    /// The reference, which is slow. It runs the front end's own IR where
    /// [`crate::Options::keep_reference`] kept it.
    Evaluator,
    Vm,
    /// The object for this processor, loaded into this process.
    Native,
}

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error(transparent)]
    Evaluator(#[from] EvalError),
    #[error(transparent)]
    Bytecode(#[from] BytecodeError),
    #[error(transparent)]
    Trap(#[from] plimsoll_runtime::vm::Trap),
    #[error(
        "this build of Plimsoll has no native engine; use the VM, or build with the `llvm` feature"
    )]
    NoLlvm,
    #[cfg(feature = "llvm")]
    #[error(transparent)]
    Native(#[from] native::LoadError),
    #[error("the arguments do not fit the entry's signature")]
    Arguments,
}

/// One instance of a program, with its state at the first value.
pub trait Engine {
    /// The pointer by which the program reaches the first byte of `host` in a call.
    fn address(&self, host: &[u8]) -> u64;

    /// Calls an entry with its C arguments, less the instance, as canonical bits. Pointers among
    /// them point into `host`, which is aligned to eight bytes.
    fn call(
        &mut self,
        entry: EntryId,
        arguments: &[u64],
        host: &mut [u8],
        natives: &mut dyn Natives,
    ) -> Result<Status, EngineError>;

    /// Makes `count` calls, whose arguments follow one another, and stops after one that faults or
    /// finishes a stream. Gives the number that were made, and the status of the last.
    fn call_each(
        &mut self,
        entry: EntryId,
        calls: (usize, &[u64]),
        host: &mut [u8],
        natives: &mut dyn Natives,
    ) -> Result<(usize, Status), EngineError> {
        each_call(calls, |arguments| self.call(entry, arguments, host, natives))
    }

    fn field(&mut self, field: FieldId) -> &mut [u8];

    /// The instance's or the constants' memory, behind a pointer that the last call handed out.
    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]>;
}

#[inline(always)]
fn each_call(
    (count, arguments): (usize, &[u64]),
    mut call: impl FnMut(&[u64]) -> Result<Status, EngineError>,
) -> Result<(usize, Status), EngineError> {
    let each = arguments.len() / count.max(1);
    for made in 0..count {
        let status = call(&arguments[made * each..][..each])?;
        if status != Status::OK {
            return Ok((made + 1, status));
        }
    }
    Ok((count, Status::OK))
}

impl Compiled {
    pub fn instantiate(&self, kind: EngineKind) -> Result<Instance<'_>, EngineError> {
        match kind {
            EngineKind::Evaluator => {
                Ok(Instance::evaluate(self.reference.as_ref().unwrap_or(&self.program.module)))
            }
            EngineKind::Vm => vm::instantiate(&self.program),
            #[cfg(feature = "llvm")]
            EngineKind::Native => {
                Ok(Instance::new(self.interface(), native::NativeEngine::new(self)?))
            }
            #[cfg(not(feature = "llvm"))]
            EngineKind::Native => Err(EngineError::NoLlvm),
        }
    }
}
