//! The reference evaluator as an engine.

use plimsoll_ir::eval::HOST_ADDRESS;
use plimsoll_ir::{EntryId, Evaluator, FieldId, Module, Natives, Status};

use super::{Engine, EngineError};
use crate::Instance;

struct EvaluatorEngine<'a> {
    module: &'a Module,
    evaluator: Evaluator<'a>,
}

impl<'a> Instance<'a> {
    /// Runs any verified module on the reference evaluator.
    pub fn evaluate(module: &'a Module) -> Self {
        Self::new(&module.interface, EvaluatorEngine { module, evaluator: Evaluator::new(module) })
    }
}

impl Engine for EvaluatorEngine<'_> {
    fn address(&self, _: &[u8]) -> u64 {
        HOST_ADDRESS
    }

    fn call(
        &mut self,
        entry: EntryId,
        arguments: &[u64],
        host: &mut [u8],
        natives: &mut dyn Natives,
    ) -> Result<Status, EngineError> {
        let function = self.module.interface.entries[entry].function;
        Ok(self.evaluator.call(function, arguments, host, natives)?.status())
    }

    fn field(&mut self, field: FieldId) -> &mut [u8] {
        self.evaluator.field(field)
    }

    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        self.evaluator.memory().bytes(pointer, length)
    }
}
