//! The processors that native code is built for, and what the back end must know of each.

use std::fmt;
use std::str::FromStr;

/// A processor, or a level of one, together with its calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    name: &'static str,
    architecture: Architecture,
    triple: &'static str,
    /// As LLVM names it. Empty for the processor that runs the compiler.
    cpu: &'static str,
    features: &'static str,
}

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    Aarch64,
    Thumb,
    Riscv32,
}

impl Target {
    pub const X86_64: Self = Self::x86("x86-64", "x86-64");
    pub const X86_64_V3: Self = Self::x86("x86-64-v3", "x86-64-v3");
    pub const X86_64_V4: Self = Self::x86("x86-64-v4", "x86-64-v4");
    /// The processor that runs the compiler, with all its features.
    pub const NATIVE: Self = Self::x86("native", "");

    /// `x18` is left alone, as some platforms keep a shadow stack or the thread's context there.
    pub const AARCH64: Self = Self {
        name: "aarch64",
        architecture: Architecture::Aarch64,
        triple: "aarch64-unknown-linux-gnu",
        cpu: "generic",
        features: "+neon,+reserve-x18",
    };
    pub const CORTEX_M0PLUS: Self = Self::thumb(
        "cortex-m0plus",
        "thumbv6m-unknown-none-eabi",
        "cortex-m0plus",
        "+strict-align",
    );
    pub const CORTEX_M4: Self = Self::thumb(
        "cortex-m4",
        "thumbv7em-unknown-none-eabi",
        "cortex-m4",
        "+strict-align,+soft-float,-fpregs",
    );
    pub const CORTEX_M4F: Self =
        Self::thumb("cortex-m4f", "thumbv7em-unknown-none-eabihf", "cortex-m4", "+strict-align");
    pub const PICORV32: Self = Self::riscv("picorv32", "+m");
    pub const IBEX: Self = Self::riscv("ibex", "+m,+c");
    pub const HAZARD3: Self = Self::riscv("hazard3", "+m,+c");

    pub const ALL: &[Self] = &[
        Self::X86_64,
        Self::X86_64_V3,
        Self::X86_64_V4,
        Self::AARCH64,
        Self::CORTEX_M0PLUS,
        Self::CORTEX_M4,
        Self::CORTEX_M4F,
        Self::PICORV32,
        Self::IBEX,
        Self::HAZARD3,
        Self::NATIVE,
    ];

    /// Unaligned accesses are never made, as they cost extra cycles or fault.
    const fn thumb(
        name: &'static str,
        triple: &'static str,
        cpu: &'static str,
        features: &'static str,
    ) -> Self {
        Self { name, architecture: Architecture::Thumb, triple, cpu, features }
    }

    /// Linker relaxation is off, so that the linker changes no instruction.
    const fn riscv(name: &'static str, features: &'static str) -> Self {
        let (architecture, triple) = (Architecture::Riscv32, "riscv32-unknown-none-elf");
        Self { name, architecture, triple, cpu: "generic-rv32", features }
    }

    const fn x86(name: &'static str, cpu: &'static str) -> Self {
        let (architecture, triple) = (Architecture::X86_64, "x86_64-unknown-linux-gnu");
        Self { name, architecture, triple, cpu, features: "" }
    }

    /// The target whose code runs on every processor of the host's architecture.
    pub const fn baseline() -> Self {
        if cfg!(target_arch = "aarch64") { Self::AARCH64 } else { Self::X86_64 }
    }

    pub const fn name(self) -> &'static str {
        self.name
    }

    pub const fn architecture(self) -> Architecture {
        self.architecture
    }

    /// The size of a pointer and of `size_t`.
    pub const fn pointer_bytes(self) -> u32 {
        match self.architecture {
            Architecture::X86_64 | Architecture::Aarch64 => 8,
            Architecture::Thumb | Architecture::Riscv32 => 4,
        }
    }

    /// The target triple, as LLVM and Clang spell it.
    pub const fn triple(self) -> &'static str {
        self.triple
    }

    /// The processor and its features as LLVM spells them. Absent for [`Self::NATIVE`].
    pub const fn cpu_and_features(self) -> Option<(&'static str, &'static str)> {
        if self.cpu.is_empty() { None } else { Some((self.cpu, self.features)) }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "there is no target `{0}`; the targets are {names}",
    names = Target::ALL.iter().map(|target| target.name).collect::<Vec<_>>().join(", ")
)]
pub struct UnknownTarget(pub String);

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(name: &str) -> Result<Self, UnknownTarget> {
        let known = Self::ALL.iter().find(|target| target.name == name);
        known.copied().ok_or_else(|| UnknownTarget(name.into()))
    }
}
