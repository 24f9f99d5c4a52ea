//! Finds what the hardware can start: a Cortex-M's vector table, and RISC-V's trap entries.

use std::ops::Range;

use crate::image::Image;
use crate::ir::Control;
use crate::lift::RISCV_TRAP_RETURNS;
use crate::program::Program;

const MOST_VECTORS: u64 = 16 + 496;
/// The vectors of the core itself. Vendors keep checksums in the reserved ones.
const CORE_VECTORS: u64 = 16;
const RESERVED_VECTORS: [u64; 4] = [8, 9, 10, 13];
/// No code runs from here on, so vendors put marks there, and erased flash reads as one.
const SYSTEM_REGION: u64 = 0xe000_0000;
/// What stands in a vectored table for a trap that has no handler: zeros, `nop` in both lengths,
/// `unimp`, `ebreak`, `wfi` and `mret`.
const RISCV_FILLERS: [u64; 7] =
    [0, 0x13, 0x0001_0001, 0xc000_1073, 0x0010_0073, 0x1050_0073, RISCV_TRAP_RETURNS[0]];

pub struct VectorTable {
    pub address: u64,
    pub stack_top: u64,
    pub reset: u64,
    /// Each vector's number, and its handler.
    pub handlers: Vec<(u64, u64)>,
}

impl VectorTable {
    /// The table that starts the file's entry point, or else the first that starts a section.
    pub fn find(image: &Image) -> Option<VectorTable> {
        let sections = || image.contents().map(|section| section.0.start);
        let tables = sections().chain(image.object_ranges().map(|object| object.start));
        let own = tables
            .filter_map(|at| VectorTable::at(image, at))
            .find(|it| Some(it.reset) == image.start);
        // A boot loader may come before the table in its section.
        let aligned = || {
            image
                .contents()
                .flat_map(|it| (it.0.start.next_multiple_of(128)..it.0.end).step_by(128))
        };
        let inner = || aligned().filter_map(|at| VectorTable::at(image, at));
        own.or_else(|| sections().find_map(|at| VectorTable::at(image, at)))
            .or_else(|| inner().find(|it| Some(it.reset) == image.start || it.handlers.len() >= 4))
    }

    pub fn extent(&self, image: &Image) -> Range<u64> {
        let last = self.handlers.last().map_or(1, |handler| handler.0);
        let object = image.object_around(self.address).map_or(0, |object| object.end);
        self.address..object.max(self.address + 4 * (last + 1))
    }

    pub fn at(image: &Image, address: u64) -> Option<VectorTable> {
        let word = |number: u64| image.read(address.checked_add(4 * number)?, 4);
        let is_stack = |top: &u64| {
            *top >= 256 && top.is_multiple_of(4) && image.constant(top - 4, 4).is_none()
        };
        let stack_top = word(0).filter(|top| address.is_multiple_of(4) && is_stack(top))?;
        let reset = image.code_pointed_to(word(1)?)?;
        let object = image.object_around(address).map_or(address, |object| object.end);
        // Assembly often gives a table no size, but a section of its own.
        let is_own_section = image.contents().any(|(extent, _, is_code)| {
            extent.start == address && extent.end - address <= 4 * MOST_VECTORS && !is_code
        });
        let section = image.contents().map(|it| it.0).find(|it| it.contains(&address))?;
        let mut handlers = Vec::new();
        for number in 2..MOST_VECTORS {
            let at = address + 4 * number;
            let Some(value) =
                word(number).filter(|_| at < object || !image.starts_function(at) && at != reset)
            else {
                break;
            };
            match image.code_pointed_to(value) {
                _ if RESERVED_VECTORS.contains(&number) => {}
                Some(handler)
                    if at < object
                        || image.function_pointed_to(value).is_some()
                        || number < CORE_VECTORS =>
                {
                    handlers.push((number, handler))
                }
                _ if value == 0
                    || (number > 3 && (number == 7 || value == u64::from(u32::MAX))) => {}
                // A handler that the file does not hold, as in a chip's ROM.
                None if number > 3 && at < object && value % 2 == 1 && value < SYSTEM_REGION => {
                    handlers.push((number, value - 1))
                }
                _ if number > 3 && (at < object || (is_own_section && at < section.end)) => {}
                _ if number <= 3 && at < object => return None,
                _ => break,
            }
        }
        Some(VectorTable { address, stack_top, reset, handlers })
    }
}

/// The handlers that a value of `mtvec` selects, unless it is in a mode that is not known.
pub fn trap_handlers(program: &mut Program<'_>, value: u64) -> Option<Vec<u64>> {
    let (image, base) = (program.image, value & !3);
    image.code(base)?;
    if value & 3 != 1 {
        return (value & 3 == 0).then(|| vec![base]);
    }
    let mut handlers = Vec::new();
    for at in (base..).step_by(4).take(MOST_VECTORS as usize) {
        match program.lift(at.into(), at).map(|instruction| instruction.control) {
            Ok(Control::Jump(handler)) => handlers.push(handler.address),
            _ if image.read(at, 4).is_some_and(|word| RISCV_FILLERS.contains(&word)) => {}
            // The last entry may be a handler itself.
            _ => {
                let is_own =
                    image.function_around(at).is_none_or(|function| function.start <= base);
                handlers.extend((at == base || (is_own && at < base + 4 * 12)).then_some(at));
                break;
            }
        }
    }
    Some(handlers)
}

/// The address of each `mret` and `sret`.
pub fn trap_returns(image: &Image) -> impl Iterator<Item = u64> {
    image.contents().filter(|section| section.2).flat_map(|(extent, code, _)| {
        let words = code.array_windows().map(|&bytes| u32::from_le_bytes(bytes));
        let places = extent.zip(words).filter(|it| RISCV_TRAP_RETURNS.contains(&it.1.into()));
        places.map(|it| it.0).filter(|at| at.is_multiple_of(2))
    })
}

/// Whether the Thumb instruction at an address is one of the floating-point or vector unit's.
pub fn is_floating_point(image: &Image, address: u64) -> bool {
    image.read(address, 2).is_some_and(|first| first & 0xec00 == 0xec00)
}

/// Whether any bytes of a Cortex-M's code read as `msr psp`.
pub fn sets_process_stack(image: &Image) -> bool {
    let mut code = image.contents().filter(|section| section.2);
    code.any(|section| {
        section.1.windows(4).any(|bytes| matches!(bytes, [0x80..=0x8e, 0xf3, 0x09, 0x88]))
    })
}
