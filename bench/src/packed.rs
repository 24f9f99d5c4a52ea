//! Counts the instructions of an object that compute on several lanes at once.
//!
//! Moves, shuffles and bitwise operations are left out, as scalar code uses them too.

use anyhow::{Context, Result};
use iced_x86::{Decoder, DecoderOptions};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

const OPERATIONS: &[&str] = &[
    "abs", "add", "avg", "cmp", "div", "dp", "madd", "max", "min", "mul", "sad", "sll", "sqrt",
    "sra", "srl", "sub",
];

pub fn count(elf: &[u8]) -> Result<usize> {
    let mut total = 0;
    for section in object::File::parse(elf)?.sections().filter(|it| it.kind() == SectionKind::Text)
    {
        total += count_bytes(section.data()?);
    }
    Ok(total)
}

/// Those of the functions that have a wanted name.
pub fn count_in(elf: &[u8], is_wanted: impl Fn(&str) -> bool) -> Result<usize> {
    let (file, mut total) = (object::File::parse(elf)?, 0);
    for symbol in file.symbols().filter(|it| it.name().is_ok_and(&is_wanted)) {
        let section =
            file.section_by_index(symbol.section_index().context("it is not defined")?)?;
        total += count_bytes(
            section.data_range(symbol.address(), symbol.size())?.context("it has no code")?,
        );
    }
    Ok(total)
}

fn count_bytes(code: &[u8]) -> usize {
    let instructions = Decoder::new(64, code, DecoderOptions::NONE).into_iter();
    instructions.filter(|it| is_packed(&format!("{:?}", it.mnemonic()))).count()
}

fn is_packed(mnemonic: &str) -> bool {
    let name = mnemonic.to_lowercase();
    let name = name.strip_prefix('v').unwrap_or(&name);
    let on_floats = name.strip_suffix("ps").or_else(|| name.strip_suffix("pd"));
    let operation = on_floats.or_else(|| name.strip_prefix('p'));
    operation.is_some_and(|operation| OPERATIONS.iter().any(|it| operation.starts_with(it)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_arithmetic_on_lanes_counts() {
        assert!(["Vaddps", "Mulpd", "Paddq", "Vpmaddwd"].into_iter().all(super::is_packed));
        assert!(
            !["Vaddss", "Vmovaps", "Vandps", "Pxor", "Push", "Add"]
                .into_iter()
                .any(super::is_packed)
        );
    }
}
