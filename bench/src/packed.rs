//! Counts the instructions of an object that compute on several lanes at once.
//!
//! Moves, shuffles and bitwise operations are left out, as scalar code uses them too.

use anyhow::Result;
use iced_x86::{Decoder, DecoderOptions};
use object::{Object, ObjectSection, SectionKind};

const OPERATIONS: &[&str] = &[
    "abs", "add", "avg", "cmp", "div", "dp", "madd", "max", "min", "mul", "sad", "sll", "sqrt",
    "sra", "srl", "sub",
];

pub fn count(elf: &[u8]) -> Result<usize> {
    let mut total = 0;
    for section in object::File::parse(elf)?.sections().filter(|it| it.kind() == SectionKind::Text)
    {
        let instructions = Decoder::new(64, section.data()?, DecoderOptions::NONE).into_iter();
        total += instructions.filter(|it| is_packed(&format!("{:?}", it.mnemonic()))).count();
    }
    Ok(total)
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
