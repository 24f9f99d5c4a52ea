//! IR to bytecode. Each function goes through selection onto virtual registers, slot allocation
//! and emission. The runtime's verifier, not this module, derives the bounds.

mod code;
mod emit;
mod fields;
mod liveness;
mod pipes;
mod select;
mod slots;
mod sources;

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{ConstId, FuncId, Program};
use plimsoll_runtime::bytecode::{FunctionHeader, Sections};
use plimsoll_runtime::vm::Region;

pub use self::fields::field_table;

/// A limit of the file format that a program passes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "`{function}` holds {slots} values at once, and the VM's limit is {}",
        FunctionHeader::MOST_SLOTS
    )]
    TooManySlots { function: String, slots: u32 },
    #[error("the bytecode would have a section of 4 GiB or more")]
    TooLarge,
}

/// Writes a program as a bytecode file that carries `metadata` for its host. Entries, natives and
/// sites keep the numbers that they have in the interface.
pub fn compile(program: &Program, metadata: &[u8]) -> Result<Vec<u8>, Error> {
    let (module, interface) = (&program.module, &program.module.interface);
    let mut linker = Linker::default();
    let (mut functions, mut code) = (Vec::new(), Vec::new());
    for (number, id) in module.callees_first().into_iter().enumerate() {
        linker.functions[id] = number as u32;
        let function = &module.functions[id];
        let mut selected = select::select(program, id, &mut linker);
        pipes::lay(&mut selected);
        let header = emit::emit(&selected, &slots::allocate(&selected), &mut code);
        if header.frame() > FunctionHeader::MOST_SLOTS {
            let (function, slots) = (function.name.clone(), header.frame());
            return Err(Error::TooManySlots { function, slots });
        }
        header.encode(&mut functions);
    }

    let entries = interface.entries.values().map(|entry| linker.functions[entry.function]);
    let natives = interface.natives.values();
    let natives = natives.map(|native| interface.arguments(&native.signature).len() as u32);
    let names = interface.entries.values().map(|it| &it.name);
    let typed = crate::checksums::typed_names(interface);
    let names = names.chain(interface.natives.values().map(|it| &it.name)).chain(&typed);
    let sections = Sections {
        instance_bytes: program.layout.instance_bytes(),
        sites: interface.sites.len() as u32,
        needs_signature: interface.signed,
        functions: &functions,
        entries: &entries.flat_map(u32::to_le_bytes).collect::<Vec<_>>(),
        natives: &natives.flat_map(u32::to_le_bytes).collect::<Vec<_>>(),
        names: &names.flat_map(|name| name.bytes().chain([0])).collect::<Vec<_>>(),
        code: &code,
        constants: &linker.constants,
        fields: &field_table(program),
        metadata,
        signature: None,
    };
    let mut file = Vec::new();
    sections.write(&mut file).ok_or(Error::TooLarge)?;
    Ok(file)
}

/// Where functions and constants are in the file.
#[derive(Default)]
struct Linker {
    functions: SecondaryMap<FuncId, u32>,
    constants: Vec<u8>,
    constant_offsets: SecondaryMap<ConstId, Option<u32>>,
}

impl Linker {
    /// A constant enters the file when it is first asked for.
    fn constant_pointer(&mut self, program: &Program, id: ConstId) -> u64 {
        let offset = self.constant_offsets[id].get_or_insert_with(|| {
            let constant = &program.module.constants[id];
            let offset = self.constants.len().next_multiple_of(constant.align as usize);
            self.constants.resize(offset, 0);
            self.constants.extend_from_slice(&constant.bytes);
            offset as u32
        });
        Region::Constants.pointer(*offset)
    }
}
