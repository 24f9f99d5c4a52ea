//! How many cycles each instruction takes on each core.
//!
//! A row gives mnemonics, their cycles, and their cycles when they move control elsewhere. An
//! instruction in no row is timed only if it does nothing but simple arithmetic on registers.
//! Where the cost depends on the instructions around it or on how a chip was configured, a row has
//! the larger one.

use crate::image::Architecture;
use crate::ir::Cycles;
use crate::{Assumption, Core};

type Row = (&'static str, u32, u32);

struct Table {
    architecture: Architecture,
    /// The configuration that it describes, and how it was checked.
    description: &'static str,
    /// The cycles of simple arithmetic, and the sizes in bytes that such an instruction may have.
    simple: (u32, &'static [u64]),
    rows: &'static [Row],
    /// These take one more cycle for each word that they move.
    multiples: &'static [Row],
    /// Extra cycles for a four-byte instruction that straddles two words.
    straddling: u32,
    /// Extra cycles for moving control to such an instruction.
    landing: u32,
    /// How many words may be fetched in vain when control moves.
    wasted_fetches: u32,
    /// Whether a backward branch may be predicted taken, so that going on costs as much as jumping.
    predicts_loops: bool,
}

const PICORV32: Table = Table {
    architecture: Architecture::Riscv32,
    description: "PicoRV32 with ENABLE_MUL, ENABLE_DIV and BARREL_SHIFTER, no compressed instructions, and memory that answers at once (checked against its RTL)",
    simple: (3, &[4]),
    rows: &[
        ("beq bne blt bge bltu bgeu", 3, 5),
        ("jal j", 3, 3),
        ("jalr jr ret", 6, 6),
        ("lb lbu lh lhu lw sb sh sw", 5, 5),
        ("mul div divu rem remu", 40, 40),
        ("mulh mulhu mulhsu", 72, 72),
    ],
    multiples: &[],
    straddling: 0,
    landing: 0,
    wasted_fetches: 1,
    predicts_loops: false,
};

const IBEX: Table = Table {
    architecture: Architecture::Riscv32,
    description: "Ibex with two stages, the fast multiplier and no instruction cache (checked against its RTL)",
    simple: (1, &[2, 4]),
    rows: &[
        ("beq bne blt bge bltu bgeu c.beqz c.bnez", 1, 3),
        ("jal j jalr jr ret c.j c.jal c.jr c.jalr", 2, 2),
        ("lb lbu lh lhu lw sb sh sw c.lw c.sw c.lwsp c.swsp", 2, 2),
        ("mul", 3, 3),
        ("mulh mulhu mulhsu", 4, 4),
        ("div divu rem remu", 38, 38),
    ],
    multiples: &[],
    straddling: 0,
    landing: 1,
    wasted_fetches: 2,
    predicts_loops: false,
};

const HAZARD3: Table = Table {
    architecture: Architecture::Riscv32,
    description: "Hazard3 as in the RP2350, with every prediction wrong and every loaded value used at once (checked against its data sheet only)",
    simple: (1, &[2, 4]),
    rows: &[
        ("beq bne blt bge bltu bgeu c.beqz c.bnez", 1, 2),
        ("jal j jalr jr ret c.j c.jal c.jr c.jalr", 2, 2),
        ("lb lbu lh lhu lw c.lw c.lwsp", 2, 2),
        ("sb sh sw c.sw c.swsp mul mulh mulhu mulhsu", 1, 1),
        ("div rem", 19, 19),
        ("divu remu", 18, 18),
    ],
    multiples: &[],
    straddling: 0,
    landing: 1,
    wasted_fetches: 2,
    predicts_loops: true,
};

const THUMB_BRANCHES: &str = "b beq bne bcs bcc bmi bpl bvs bvc bhi bls bge blt bgt ble cbz cbnz";

const CORTEX_M0PLUS: Table = Table {
    architecture: Architecture::Thumb,
    description: "Cortex-M0+ with the 32-cycle multiplier (checked against its manual only)",
    simple: (1, &[2]),
    rows: &[
        (THUMB_BRANCHES, 1, 2),
        ("bx blx add mov cpy", 1, 2),
        ("bl mrs msr dmb dsb isb", 3, 3),
        ("ldr ldrb ldrh ldrsb ldrsh str strb strh", 2, 2),
        ("mul muls", 32, 32),
        ("cpsid cpsie", 1, 1),
    ],
    multiples: &[("push pop ldm ldmia stm stmia", 1, 3)],
    straddling: 0,
    landing: 0,
    wasted_fetches: 1,
    predicts_loops: false,
};

const CORTEX_M4: Table = Table {
    architecture: Architecture::Thumb,
    description: "Cortex-M4 with aligned accesses, every refill and every dependency at its worst (checked against its manual only)",
    simple: (1, &[2, 4]),
    rows: &[
        (THUMB_BRANCHES, 1, 4),
        ("bl bx blx add mov cpy", 1, 4),
        ("tbb tbh", 7, 7),
        ("ldr ldrb ldrh ldrsb ldrsh str strb strh ldrex ldrexb ldrexh strex strexb strexh", 3, 6),
        ("ldrd strd", 4, 4),
        ("mul muls umull smull umlal smlal umaal smmul smmulr smmla smmlar smmls smmlsr", 1, 1),
        (
            "smulbb smulbt smultb smultt smulwb smulwt smlabb smlabt smlatb smlatt smlawb smlawt",
            1,
            1,
        ),
        (
            "smlalbb smlalbt smlaltb smlaltt smuad smuadx smusd smusdx smlad smladx smlsd smlsdx",
            1,
            1,
        ),
        ("smlald smlaldx smlsld smlsldx ssat usat ssat16 usat16 qadd qsub qdadd qdsub", 1, 1),
        ("qadd8 qadd16 qsub8 qsub16 uqadd8 uqadd16 uqsub8 uqsub16 sel rev rev16 revsh", 1, 1),
        ("qasx qsax uqasx uqsax sasx ssax uasx usax shasx shsax uhasx uhsax rbit clrex", 1, 1),
        ("sadd8 sadd16 ssub8 ssub16 uadd8 uadd16 usub8 usub16 usad8 usada8", 1, 1),
        ("shadd8 shadd16 shsub8 shsub16 uhadd8 uhadd16 uhsub8 uhsub16", 1, 1),
        ("mla mls mrs msr cpsid cpsie", 2, 2),
        ("sdiv udiv", 12, 12),
        ("vadd vsub vmul vnmul vneg vabs vcmp vcmpe vcvt vcvtr vcvtb vcvtt vmov vmrs vmsr", 2, 2),
        ("vmla vmls vnmla vnmls vfma vfms vfnma vfnms", 4, 4),
        ("vdiv vsqrt", 15, 15),
    ],
    multiples: &[
        ("push pop ldm ldmia ldmdb stm stmia stmdb", 2, 5),
        ("vldr vstr vpush vpop vldmia vldmdb vstmia vstmdb", 2, 2),
    ],
    straddling: 1,
    landing: 0,
    wasted_fetches: 3,
    predicts_loops: false,
};

/// What a decoder tells of an instruction.
pub struct Traits<'a> {
    pub mnemonic: &'a str,
    pub bytes: u64,
    /// Whether it may straddle two words, and whether the next and one that it jumps to may.
    pub straddles: bool,
    pub next_straddles: bool,
    pub lands_astride: bool,
    /// Whether it is a conditional branch that does not go forward.
    pub loops: bool,
    /// How many words it loads and stores.
    pub words: u32,
    /// Whether it does only arithmetic that is not multiplication or division.
    pub is_simple: bool,
}

#[derive(Clone, Copy)]
pub struct Model {
    table: &'static Table,
    pub wait_states: u32,
}

impl Model {
    /// Gives `None` if the core does not run this instruction set.
    pub fn new(core: Core, architecture: Architecture, wait_states: u32) -> Option<Model> {
        let table = match core {
            Core::PicoRv32 => &PICORV32,
            Core::Ibex => &IBEX,
            Core::Hazard3 => &HAZARD3,
            Core::CortexM0Plus => &CORTEX_M0PLUS,
            Core::CortexM4 => &CORTEX_M4,
        };
        (table.architecture == architecture).then_some(Model { table, wait_states })
    }

    pub fn assumptions(&self) -> [Assumption; 2] {
        [Assumption::Core(self.table.description), Assumption::WaitStates(self.wait_states)]
    }

    fn waits(&self, fetches: u32) -> u64 {
        u64::from(fetches) * u64::from(self.wait_states)
    }

    /// Of an instruction that does nothing, such as one that an `it` block skips.
    pub fn idle(&self) -> Cycles {
        let cycles = u64::from(self.table.simple.0 + self.table.straddling) + self.waits(1);
        Cycles { onward: cycles, away: cycles }
    }

    /// What an instruction costs beyond being skipped.
    pub fn once_begun(&self, cycles: Cycles) -> Cycles {
        let skipped = self.idle().onward;
        Cycles {
            onward: cycles.onward.saturating_sub(skipped),
            away: cycles.away.saturating_sub(skipped),
        }
    }

    pub fn cycles(&self, traits: &Traits<'_>) -> Option<Cycles> {
        let table = self.table;
        // Thumb adds the size of the encoding and the type of the operands after a dot.
        let name = match table.architecture {
            Architecture::Thumb => traits.mnemonic.split('.').next()?,
            _ => traits.mnemonic,
        };
        let find = |rows: &[Row]| {
            rows.iter()
                .find(|row| row.0.split(' ').any(|listed| listed == name))
                .map(|row| (row.1, row.2))
        };
        let multiple = find(table.multiples)
            .map(|(onward, away)| (onward + traits.words, away + traits.words));
        let simple = (traits.is_simple && table.simple.1.contains(&traits.bytes))
            .then_some((table.simple.0, table.simple.0));
        let (onward, away) = find(table.rows).or(multiple).or(simple)?;
        let refill = |lands_astride: bool| {
            let landing = if lands_astride { table.landing } else { 0 };
            u64::from(away + landing) + self.waits(table.wasted_fetches)
        };
        let is_mispredicted = table.predicts_loops && traits.loops;
        let onward = if is_mispredicted { refill(traits.next_straddles) } else { onward.into() };
        let extra = u64::from(if traits.straddles { table.straddling } else { 0 }) + self.waits(1);
        Some(Cycles { onward: onward + extra, away: refill(traits.lands_astride) + extra })
    }
}
