//! Rust's `core::fmt::write`, which indexes an array of arguments whose length it is never told.
//!
//! Each argument is a reference and the function that formats it. The array is in the frame of
//! the function that wrote the format string, and those functions are constants there. So every
//! function whose address that frame holds from the array on, in step with it, is a target.

use super::memory::{Access, Memory};
use super::value::{Alternative, Local, Value};
use crate::image::{Image, demangle};
use crate::ir::Machine;
use crate::walk::Function;

/// The most arguments that it passes: a writer, and the start and length of some text.
pub const MOST_PASSED: usize = 3;

pub fn is_named(symbol: &str) -> bool {
    symbol.contains("3fmt5write") && demangle(symbol).split('.').next() == Some("core::fmt::write")
}

/// Whether a file may have the function.
pub fn may_format(image: &Image) -> bool {
    !image.has_symbols() || image.named_functions(false).any(|it| is_named(it.0))
}

/// Known by its symbol. In a stripped file, by a second argument that is a table of the three
/// methods of `fmt::Write`, and by a loop with an open call.
pub fn is_formatter(
    address: u64,
    function: &Function,
    entry: &Memory,
    machine: &Machine,
    image: &Image,
) -> bool {
    if function.nest.loops.is_empty() || !function.calls().any(|call| call.1.is_open) {
        return false;
    }
    if image.has_symbols() {
        return is_named(&image.name(address));
    }
    let bytes = machine.pointer_bytes();
    let is_writer = |table| {
        let Alternative::Fixed { value, .. } = table else { return false };
        let word = |index: u64| image.constant(value.wrapping_add(index * u64::from(bytes)), bytes);
        let is_method = |index| word(index).and_then(|it| image.code_pointed_to(it)).is_some();
        let is_layout = word(1)
            .zip(word(2))
            .is_some_and(|(size, align)| align.is_power_of_two() && size.is_multiple_of(align));
        (word(0) == Some(0) || is_method(0)) && is_layout && (3..6).all(is_method)
    };
    entry.get(machine.arguments[1]).iter().all(is_writer)
}

/// Sets up the call of a function that formats. It takes two arguments, and what is left in other
/// registers would only make its calls look different.
pub fn pass(reference: Value, memory: &mut Memory, machine: &Machine) {
    let mut kept = machine.preserved.to_vec();
    kept.push(machine.arguments[1]);
    memory.replace_registers(&kept, machine, |_| Value::unknown());
    memory.set(machine.arguments[0], reference);
}

/// A message that is absent, as that of an `assert_eq!` may be, has a null text and anything for
/// its arguments. No call is made with one.
pub fn drop_absent_message(entry: &mut Memory, machine: &Machine) {
    if entry.get(machine.arguments[2]).as_constant() == Some(0) {
        entry.set(machine.arguments[3], Alternative::Number.into());
    }
}

/// What a load gives if it reads the array of arguments.
pub fn argument(address: Alternative, access: &Access<'_>) -> Option<Value> {
    match address {
        _ if access.bytes != access.word_bytes => None,
        Alternative::Local(local)
            if local.frame != 0 && local.stride as i64 == 2 * access.word_bytes =>
        {
            Some(Alternative::Argument(local).into())
        }
        // Where there are no arguments, a tag or a dangling pointer stands in for the array.
        Alternative::Number => Some(Value::none()),
        _ => None,
    }
}

/// Each formatting function from a word of the array on, with the reference before it.
pub fn arguments(
    column: Local,
    memory: &Memory,
    machine: &Machine,
    image: &Image,
) -> Vec<(u64, Value)> {
    let (words, bytes) = (&memory.frames[column.frame].words, i64::from(machine.pointer_bytes()));
    // Where the first is not known, those further on may be left from other arrays.
    if !words.get(&column.offset).is_some_and(Value::is_lead) {
        return Vec::new();
    }
    let in_step =
        words.range(column.offset..).filter(|word| (word.0 - column.offset) % (2 * bytes) == 0);
    let pairs = in_step.flat_map(|(offset, functions)| {
        let reference = words.get(&(offset - bytes)).cloned().unwrap_or_else(Value::unknown);
        functions.iter().filter_map(move |function| match function {
            Alternative::Fixed { value, .. } => {
                Some((image.function_pointed_to(value)?, reference.clone()))
            }
            _ => None,
        })
    });
    pairs.collect()
}
