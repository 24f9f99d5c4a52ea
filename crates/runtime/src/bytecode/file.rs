//! The file format: a header, eight sections back to back, and perhaps a signature. Numbers are little-endian `u32`s and
//! nothing needs alignment or relocation, so a file runs in place, from flash.

use core::fmt;

use crc::{CRC_32_ISO_HDLC, Crc, Table};

use super::Decoded;
use crate::LoadError;

pub const MAGIC: [u8; 4] = *b"\x7fPLM";
pub const VERSION: u32 = 1;
pub const SIGNATURE_BYTES: usize = 64;

/// Each byte that a step takes costs a table of 1 KiB, which bare metal cannot spare.
type Checksum = Crc<u32, Table<{ if cfg!(target_os = "none") { 1 } else { 16 } }>>;

static CHECKSUM: Checksum = Checksum::new(&CRC_32_ISO_HDLC);

/// The parts of a file, whose contents nothing has checked yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sections<'a> {
    /// State and arena together.
    pub instance_bytes: u32,
    /// How many fault sites there are.
    pub sites: u32,
    /// The program is `signed`: it runs only under a signature that the host trusts.
    pub needs_signature: bool,
    /// A [`FunctionHeader`] for each function, callees first.
    pub functions: &'a [u8],
    /// For each entry, the index of its function.
    pub entries: &'a [u8],
    /// For each native, the number of its arguments.
    pub natives: &'a [u8],
    /// The name of each entry and then of each native, each with a zero byte after it. Then their
    /// *typed names*, which add `#` and a checksum of the signature.
    pub names: &'a [u8],
    pub code: &'a [u8],
    /// What the program may read and never write.
    pub constants: &'a [u8],
    /// The table of [`crate::state::Fields`].
    pub fields: &'a [u8],
    /// For the host. The VM never reads it.
    pub metadata: &'a [u8],
    /// Ed25519, over all of the file before it.
    pub signature: Option<&'a [u8; SIGNATURE_BYTES]>,
}

/// A frame is the link to the caller, the parameters, the other slots, then the loop counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionHeader {
    /// The offset of its code, which runs to the start of the next function.
    pub start: u32,
    pub parameters: u32,
    /// The size of the frame without the counters.
    pub slots: u32,
    /// How deeply its loops nest.
    pub counters: u32,
}

impl FunctionHeader {
    pub const BYTES: usize = 16;
    /// The most slots in one frame, counters included.
    pub const MOST_SLOTS: u32 = u16::MAX as u32;
    /// Verification revisits a branch for each loop that it leaves.
    pub const MOST_COUNTERS: u32 = 2048;

    pub fn encode(&self, table: &mut impl Extend<u8>) {
        let words = [self.start, self.parameters, self.slots, self.counters];
        table.extend(words.into_iter().flat_map(u32::to_le_bytes));
    }

    pub fn frame(&self) -> u32 {
        self.slots.saturating_add(self.counters)
    }
}

/// Element `index` of a table of numbers.
#[inline]
fn word(table: &[u8], index: usize) -> Option<u32> {
    table.as_chunks().0.get(index).copied().map(u32::from_le_bytes)
}

fn is_typed(name: &[u8]) -> bool {
    name.iter().rev().any(|&byte| byte == b'#')
}

fn take_word(bytes: &mut &[u8]) -> Result<u32, LoadError> {
    bytes.split_off(..4).and_then(|bytes| word(bytes, 0)).ok_or(LoadError::Truncated)
}

impl<'a> Sections<'a> {
    /// Splits a file, once its magic, version, length and checksum are right.
    #[inline(never)]
    pub fn parse(file: &'a [u8]) -> Result<Self, LoadError> {
        let mut rest = file.strip_prefix(&MAGIC).ok_or(LoadError::NotBytecode)?;
        let version = take_word(&mut rest)?;
        if version != VERSION {
            return Err(LoadError::Version(version));
        }
        let checksum = take_word(&mut rest)?;
        let summed = rest;
        let (instance_bytes, sites) = (take_word(&mut rest)?, take_word(&mut rest)?);
        let needs_signature = take_word(&mut rest)? != 0;
        let mut parts: [&[u8]; 8] = Default::default();
        let mut lengths = rest.split_off(..4 * parts.len()).ok_or(LoadError::Truncated)?;
        for part in &mut parts {
            let length = take_word(&mut lengths)? as usize;
            *part = rest.split_off(..length).ok_or(LoadError::Truncated)?;
        }
        let (summed, signature) = (&summed[..summed.len() - rest.len()], rest.try_into().ok());
        if signature.is_none() && !rest.is_empty() || CHECKSUM.checksum(summed) != checksum {
            return Err(LoadError::Corrupted);
        }
        let [functions, entries, natives, names, code, constants, fields, metadata] = parts;
        Ok(Self {
            instance_bytes,
            sites,
            needs_signature,
            functions,
            entries,
            natives,
            names,
            code,
            constants,
            fields,
            metadata,
            signature,
        })
    }

    /// Appends the file. Gives `None`, and writes nothing, if a section reaches 4 GiB.
    pub fn write(&self, file: &mut impl Extend<u8>) -> Option<()> {
        let parts = [
            self.functions,
            self.entries,
            self.natives,
            self.names,
            self.code,
            self.constants,
            self.fields,
            self.metadata,
        ];
        let mut header =
            [self.instance_bytes, self.sites, self.needs_signature.into(), 0, 0, 0, 0, 0, 0, 0, 0];
        for (length, part) in header[3..].iter_mut().zip(parts) {
            *length = u32::try_from(part.len()).ok()?;
        }
        let header = header.map(u32::to_le_bytes);
        let summed = || core::iter::once(header.as_flattened()).chain(parts);
        let mut digest = CHECKSUM.digest();
        summed().for_each(|bytes| digest.update(bytes));
        file.extend(
            [MAGIC, VERSION.to_le_bytes(), digest.finalize().to_le_bytes()].into_iter().flatten(),
        );
        summed().for_each(|bytes| file.extend(bytes.iter().copied()));
        file.extend(self.signature.into_iter().flatten().copied());
        Some(())
    }

    pub fn function_count(&self) -> usize {
        self.functions.len() / FunctionHeader::BYTES
    }

    pub fn entry_count(&self) -> usize {
        self.entries.len() / 4
    }

    pub fn native_count(&self) -> usize {
        self.natives.len() / 4
    }

    #[inline]
    pub fn function(&self, index: usize) -> Option<FunctionHeader> {
        let header = self.functions.as_chunks::<{ FunctionHeader::BYTES }>().0.get(index)?;
        let [start, parameters, slots, counters] = [0, 1, 2, 3].map(|field| word(header, field));
        Some(FunctionHeader {
            start: start?,
            parameters: parameters?,
            slots: slots?,
            counters: counters?,
        })
    }

    pub fn function_code(&self, index: usize) -> Option<&'a [u8]> {
        let end = self.function(index + 1).map_or(self.code.len(), |next| next.start as usize);
        self.code.get(self.function(index)?.start as usize..end)
    }

    /// The index of an entry's function.
    #[inline]
    pub fn entry(&self, entry: u32) -> Option<usize> {
        word(self.entries, entry as usize).map(|function| function as usize)
    }

    /// Those of the entries and then the natives, and maybe more after them.
    fn names(&self, typed: bool) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let plain = if typed { self.entry_count() + self.native_count() } else { 0 };
        self.names.split(|&byte| byte == 0).skip(plain)
    }

    /// The number of `init`, `main` or an `export fn`. A typed name finds it only if it has that signature.
    pub fn entry_named(&self, name: &[u8]) -> Option<u32> {
        let mut entries = self.names(is_typed(name)).take(self.entry_count());
        entries.position(|it| it == name).map(|entry| entry as u32)
    }

    /// The name of each native, such as `host::play`, in the order of their numbers.
    pub fn native_names(&self, typed: bool) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.names(typed).skip(self.entry_count()).take(self.native_count())
    }

    /// The numbers of the natives with this name or typed name. Only `println` has several.
    pub fn natives_named(&self, name: &[u8]) -> impl Iterator<Item = u32> {
        let natives = (0..).zip(self.native_names(is_typed(name)));
        natives.filter(move |(_, it)| *it == name).map(|(native, _)| native)
    }

    pub fn native_arguments(&self, native: u32) -> Option<u32> {
        word(self.natives, native as usize)
    }
}

/// The disassembly.
impl fmt::Display for Sections<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, header) in (0..).map_while(|index| Some((index, self.function(index)?))) {
            let FunctionHeader { parameters, slots, counters, .. } = header;
            writeln!(
                f,
                "function {index}: {parameters} parameters, {slots} slots, {counters} counters"
            )?;
            let (code, mut offset) = (self.function_code(index).unwrap_or_default(), 0);
            while let Some(decoded) = Decoded::new(&code[offset..]) {
                writeln!(f, "{offset:6}  {decoded}")?;
                offset += decoded.bytes();
            }
        }
        Ok(())
    }
}
