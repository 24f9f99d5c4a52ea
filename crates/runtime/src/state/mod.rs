//! An instance's data fields by name, and the hot swap that carries them to other code.
//!
//! All of it reads one table, which a bytecode file holds and the compiler can also make for native
//! code. No table, however made, leads outside the memory that is given or causes a panic.

mod rules;
mod swap;

use core::ops::Range;

pub use rules::{DEEPEST_RULE, RuleKind};
pub use swap::{Migration, Refusal, Setting, carry};

/// Takes little-endian numbers, and runs of bytes that follow their length, off the front.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn word(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn size(&mut self) -> Option<usize> {
        self.word().map(|word| word as usize)
    }

    fn bits(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn run(&mut self) -> Option<Self> {
        let length = self.size()?;
        self.0.split_off(..length).map(Self)
    }

    /// Whether `test` reads and passes each record that is left.
    fn all(mut self, mut test: impl FnMut(&mut Self) -> Option<bool>) -> bool {
        while !self.0.is_empty() {
            if test(&mut self) != Some(true) {
                return false;
            }
        }
        true
    }
}

/// What a program takes for granted of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The host reads and writes it between calls, and the program checks what it reads.
    Shared,
    /// Private data of a replaceable program, which checks what it reads.
    Checked,
    /// Private data that the program's proofs rest on, as far as the field's rules say.
    Proved,
    /// Private data that has no rules, so only its first value is known to be safe.
    Sealed,
    /// Where a stream goes on from. It is zero at the top of the body.
    Resume,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    /// `block.field`
    pub name: &'a [u8],
    /// Its bytes in the instance.
    pub place: Range<usize>,
    pub role: Role,
    /// A checksum of its type's names, parts and layout. It is 0 where the type holds text.
    ty: u64,
    /// A checksum of the code of the predicates that refine its type, or 0 if there are none.
    predicates: u64,
    rules: Reader<'a>,
    relations: Reader<'a>,
}

impl<'a> Field<'a> {
    fn read(table: &mut Reader<'a>) -> Option<Self> {
        use Role::*;
        let (name, start, bytes) = (table.run()?.0, table.size()?, table.size()?);
        Some(Self {
            name,
            place: start..start.checked_add(bytes)?,
            role: *[Shared, Checked, Proved, Sealed, Resume].get(table.size()?)?,
            ty: table.bits()?,
            predicates: table.bits()?,
            rules: table.run()?,
            relations: table.run()?,
        })
    }
}

/// The table of a program's fields, in order of name.
#[derive(Clone, Copy, Debug)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn iter(self) -> impl Iterator<Item = Field<'a>> {
        let mut table = Reader(self.0);
        core::iter::from_fn(move || Field::read(&mut table))
    }

    /// The data field `block.field`.
    pub fn named(self, name: &[u8]) -> Option<Field<'a>> {
        self.iter().find(|field| field.name == name && field.role != Role::Resume)
    }

    /// Where the shared field `block.field` lies in the instance.
    pub fn shared(self, name: &[u8]) -> Option<Range<usize>> {
        self.named(name).filter(|field| field.role == Role::Shared).map(|field| field.place)
    }

    /// Whether the table is whole, and each field lies in an instance of this size.
    pub(crate) fn fit(self, instance_bytes: usize) -> bool {
        Reader(self.0).all(|table| Some(Field::read(table)?.place.end <= instance_bytes))
    }
}
