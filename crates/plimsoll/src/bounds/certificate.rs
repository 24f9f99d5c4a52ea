//! The certificate that travels in an object: its own figures, what they assume, and a hash of the
//! code that they are true of.
//!
//! The section holds one line of JSON for each object, so a linker joins several by doing nothing
//! special. It is not loaded, and takes no flash.

use object::elf::{R_RISCV_CALL, R_RISCV_CALL_PLT};
use object::{Architecture, Object, ObjectSection, ObjectSymbol, RelocationFlags, SectionKind};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Certificate {
    format: u32,
    pub(crate) target: String,
    pub(crate) wait_states: u32,
    pub(crate) memory: super::Memory,
    pub(crate) entries: Vec<Claim>,
    /// The figures leave these functions out.
    pub(crate) natives: Vec<String>,
    assumptions: Vec<String>,
    code: Vec<Code>,
}

/// One entry's own share of each [`super::Quantity`], where it has a bound.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) symbol: String,
    stack_bytes: Option<u64>,
    instructions: Option<u64>,
    cycles: Option<u64>,
}

impl Claim {
    pub(crate) fn figure(&self, quantity: super::Quantity) -> Option<u64> {
        [self.stack_bytes, self.instructions, self.cycles][quantity as usize]
    }
}

/// One section of code. A linker moves it whole, so one symbol in it finds it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Code {
    anchor: String,
    anchor_offset: u64,
    bytes: u64,
    /// The offset and length of each field that a linker fills in. They are hashed as zeros.
    relocated: Vec<(u64, u64)>,
    sha256: String,
}

#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error("the ELF file is damaged: {0}")]
    Elf(#[from] object::Error),
    #[error("its certificate is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("its certificate has format {0}, and this Plimsoll reads format {FORMAT}")]
    Newer(u32),
}

#[cfg_attr(not(feature = "llvm"), expect(dead_code, reason = "only a build issues one"))]
impl Certificate {
    /// `own` is the report of `object` with no cost given for any native.
    pub(crate) fn issue(
        object: &[u8],
        own: &super::Report,
        memory: super::Memory,
        natives: Vec<String>,
        wait_states: u32,
    ) -> Result<Self, CertificateError> {
        let claim = |entry: &super::EntryBounds| {
            let [stack_bytes, instructions, cycles] =
                super::Quantity::ALL.map(|it| entry.figure(it).own());
            Claim { symbol: entry.machine.symbol.clone(), stack_bytes, instructions, cycles }
        };
        Ok(Self {
            format: FORMAT,
            target: own.target.clone(),
            wait_states,
            memory,
            entries: own.entries.iter().map(claim).collect(),
            natives,
            assumptions: own.assumptions.clone(),
            code: describe_code(&object::File::parse(object)?)?,
        })
    }

    pub(crate) fn to_line(&self) -> Vec<u8> {
        format!("{}\n", serde_json::json!(self)).into()
    }

    /// The certificates of the objects that are in this file. One whose code the linker dropped is
    /// left out.
    pub(crate) fn read_all(file: &object::File) -> Result<Vec<Self>, CertificateError> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let mut certificates = Vec::new();
        for section in file
            .sections()
            .filter(|section| section.name() == Ok(plimsoll_codegen::CERTIFICATE_SECTION))
        {
            for line in section.data()?.split(|&byte| byte == b'\n').filter(|line| !line.is_empty())
            {
                match serde_json::from_slice::<Version>(line)?.format {
                    FORMAT => certificates.push(serde_json::from_slice::<Self>(line)?),
                    other => return Err(CertificateError::Newer(other)),
                }
            }
        }
        let stripped = file.symbols().next().is_none();
        certificates.retain(|it| {
            stripped || it.code.iter().any(|code| file.symbol_by_name(&code.anchor).is_some())
        });
        Ok(certificates)
    }

    /// Each entry, with the size of the instance that it takes.
    pub(crate) fn instances(&self) -> impl Iterator<Item = (String, u64)> {
        let bytes = u64::from(self.memory.state_bytes) + u64::from(self.memory.arena_bytes);
        self.entries.iter().map(move |entry| (entry.symbol.clone(), bytes))
    }

    /// Whether the file holds the very code that the certificate was issued for.
    pub(crate) fn matches_code(&self, file: &object::File) -> bool {
        self.code.iter().all(|code| {
            code.find(file).and_then(|bytes| hash(bytes, &code.relocated)).as_ref()
                == Some(&code.sha256)
        })
    }
}

/// A Thumb function's symbol has its lowest bit set, and its code does not.
fn code_address(file: &object::File, symbol: &object::Symbol) -> u64 {
    symbol.address() & !u64::from(file.architecture() == Architecture::Arm)
}

impl Code {
    fn find<'a>(&self, file: &object::File<'a>) -> Option<&'a [u8]> {
        let anchor = file.symbol_by_name(&self.anchor)?;
        let start = code_address(file, &anchor).checked_sub(self.anchor_offset)?;
        file.section_by_index(anchor.section_index()?).ok()?.data_range(start, self.bytes).ok()?
    }
}

fn describe_code(file: &object::File) -> Result<Vec<Code>, object::Error> {
    let mut described = Vec::new();
    for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
        let inside = file
            .symbols()
            .filter(|it| it.is_definition() && it.section_index() == Some(section.index()));
        let Some(anchor) = inside.max_by_key(ObjectSymbol::is_global) else { continue };
        let field = |(offset, relocation): (u64, object::Relocation)| {
            let is_pair = file.architecture() == Architecture::Riscv32
                && matches!(
                    relocation.flags(),
                    RelocationFlags::Elf { r_type: R_RISCV_CALL | R_RISCV_CALL_PLT }
                );
            // A field inside an instruction is covered by that instruction's four bytes.
            let bytes = if is_pair { 8 } else { u64::from(relocation.size() / 8).max(4) };
            (offset, bytes.min(section.size().saturating_sub(offset)))
        };
        let relocated: Vec<_> = section.relocations().map(field).collect();
        described.push(Code {
            anchor: anchor.name()?.into(),
            anchor_offset: code_address(file, &anchor),
            bytes: section.size(),
            sha256: hash(section.data()?, &relocated).unwrap_or_default(),
            relocated,
        });
    }
    Ok(described)
}

fn hash(code: &[u8], relocated: &[(u64, u64)]) -> Option<String> {
    let mut code = code.to_vec();
    for &(offset, bytes) in relocated {
        code.get_mut(usize::try_from(offset).ok()?..)?
            .get_mut(..usize::try_from(bytes).ok()?)?
            .fill(0);
    }
    Some(format!("{:x}", Sha256::digest(code)))
}
