//! Every call into LLVM: parsing, optimising, linking and emitting for one target.

use std::collections::BTreeSet;
use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::llvm_sys::support::LLVMParseCommandLineOptions;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::{Linkage, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{
    self, CodeModel, FileType, InitializationConfig, RelocMode, TargetMachine, TargetTriple,
};
use inkwell::types::AnyTypeEnum;
use inkwell::values::{AsValueRef, GlobalValue, InstructionOpcode, InstructionValue};

use super::ObjectError;
use crate::Target;

pub(super) struct Toolchain {
    machine: TargetMachine,
    optimise: bool,
}

/// LLVM takes these only for the whole process.
#[allow(unsafe_code)]
fn set_options() {
    let options = [
        c"plimsoll",
        // A branch on two conditions that almost always goes one way is quicker as two branches.
        c"-x86-br-merging-likely-bias=-9",
    ];
    let pointers = options.map(|it| it.as_ptr());
    // SAFETY: the strings are static and end in zero, and no pass has read an option yet.
    unsafe { LLVMParseCommandLineOptions(pointers.len() as i32, pointers.as_ptr(), c"".as_ptr()) }
}

pub(super) fn refused(error: impl ToString) -> ObjectError {
    ObjectError::Llvm(error.to_string())
}

/// The module as text, without the locations that would double its length.
pub(super) fn listing(module: &Module<'_>) -> String {
    let bare = module.clone();
    bare.strip_debug_info();
    bare.to_string()
}

/// How many stack allocations a module has. We write them in a function's first block, and LLVM
/// keeps them there.
pub(super) fn allocas(module: &Module<'_>) -> usize {
    let blocks = module.get_functions().filter_map(|function| function.get_first_basic_block());
    let instructions = blocks.flat_map(|block| block.get_instructions());
    instructions.filter(|it| it.get_opcode() == InstructionOpcode::Alloca).count()
}

/// The functions in which LLVM has turned a switch into a table of addresses.
fn readers_of_address_tables(module: &Module<'_>) -> Vec<String> {
    let holds_addresses = |global: &GlobalValue<'_>| match global.get_value_type() {
        AnyTypeEnum::ArrayType(table) => table.get_element_type().is_pointer_type(),
        _ => false,
    };
    let tables = module.get_globals().filter(holds_addresses);
    let tables: Vec<_> = tables.map(|table| table.as_value_ref()).collect();
    let reads_table = |instruction: InstructionValue<'_>| {
        let mut operands = instruction.get_operands().flatten().filter_map(|it| it.value());
        instruction.get_opcode() == InstructionOpcode::GetElementPtr
            && operands.any(|it| tables.contains(&it.as_value_ref()))
    };
    let readers = module.get_functions().filter(|function| {
        let mut code = function.get_basic_block_iter().flat_map(|block| block.get_instructions());
        !tables.is_empty() && code.any(reads_table)
    });
    readers.map(|function| function.get_name().to_string_lossy().into()).collect()
}

impl Toolchain {
    pub(super) fn new(target: Target, optimise: bool) -> Result<Self, ObjectError> {
        // LLVM's registry of targets must not change while another thread reads it.
        static REGISTER: Once = Once::new();
        REGISTER.call_once(|| {
            let parts = InitializationConfig { disassembler: false, ..Default::default() };
            targets::Target::initialize_x86(&parts);
            targets::Target::initialize_aarch64(&parts);
            targets::Target::initialize_arm(&parts);
            targets::Target::initialize_riscv(&parts);
            set_options();
        });
        let (cpu, features) = match target.cpu_and_features() {
            Some((cpu, features)) => (cpu.to_owned(), features.to_owned()),
            None => (
                TargetMachine::get_host_cpu_name().to_string(),
                TargetMachine::get_host_cpu_features().to_string(),
            ),
        };
        let triple = TargetTriple::create(target.triple());
        let level = if optimise { OptimizationLevel::Aggressive } else { OptimizationLevel::None };
        let machine = targets::Target::from_triple(&triple)
            .map_err(refused)?
            .create_target_machine(
                &triple,
                &cpu,
                &features,
                level,
                RelocMode::PIC,
                CodeModel::Default,
            )
            .ok_or_else(|| refused(format!("it has no machine for {target}")))?;
        Ok(Self { machine, optimise })
    }

    /// Parses, verifies and optimises.
    pub(super) fn build<'c>(
        &self,
        context: &'c Context,
        text: String,
    ) -> Result<Module<'c>, ObjectError> {
        // A table of addresses would be writable data, which start-up code has to copy or relocate.
        let mut untabled = BTreeSet::new();
        loop {
            let (module, known) = (self.optimised(context, &text, &untabled)?, untabled.len());
            untabled.extend(readers_of_address_tables(&module));
            if untabled.len() == known {
                return Ok(module);
            }
        }
    }

    /// No switch becomes a table in the functions that `untabled` names.
    fn optimised<'c>(
        &self,
        context: &'c Context,
        text: &str,
        untabled: &BTreeSet<String>,
    ) -> Result<Module<'c>, ObjectError> {
        let buffer = MemoryBuffer::create_from_memory_range_copy(text.as_bytes(), "plimsoll");
        let module = context.create_module_from_ir(buffer).map_err(refused)?;
        module.set_triple(&self.machine.get_triple());
        module.set_data_layout(&self.machine.get_target_data().get_data_layout());
        module.verify().map_err(refused)?;
        for function in untabled.iter().filter_map(|name| module.get_function(name)) {
            let no_tables = context.create_string_attribute("no-jump-tables", "true");
            function.add_attribute(AttributeLoc::Function, no_tables);
        }

        let passes = PassBuilderOptions::create();
        passes.set_loop_vectorization(true);
        passes.set_loop_interleaving(true);
        passes.set_loop_slp_vectorization(true);
        let pipeline = if self.optimise { "default<O3>" } else { "default<O0>" };
        module.run_passes(pipeline, &self.machine, passes).map_err(refused)?;
        Ok(module)
    }

    /// Moves `helpers` into `module`, where no other object can see or replace `symbols`.
    pub(super) fn link_locally<'c>(
        &self,
        module: &Module<'c>,
        helpers: Module<'c>,
        symbols: &BTreeSet<String>,
    ) -> Result<(), ObjectError> {
        module.link_in_module(helpers).map_err(refused)?;
        for function in symbols.iter().filter_map(|symbol| module.get_function(symbol)) {
            function.set_linkage(Linkage::Internal);
        }
        Ok(())
    }

    pub(super) fn object(&self, module: &Module<'_>) -> Result<Vec<u8>, ObjectError> {
        self.emit(module, FileType::Object)
    }

    pub(super) fn assembly(&self, module: &Module<'_>) -> Result<String, ObjectError> {
        String::from_utf8(self.emit(module, FileType::Assembly)?).map_err(refused)
    }

    fn emit(&self, module: &Module<'_>, kind: FileType) -> Result<Vec<u8>, ObjectError> {
        // Emitting rewrites the module, and a second file must come from the same one.
        let buffer = self.machine.write_to_memory_buffer(&module.clone(), kind).map_err(refused)?;
        Ok(buffer.as_slice().to_vec())
    }
}
