//! A measurement as tables, each followed by what it comes to.

use std::fmt::{self, Display, Formatter};

use super::{EntryFigures, Measurement, Ranking, Spread};
use crate::table::write_table;

/// Three significant digits, or all of a larger whole number.
fn rounded(value: f64) -> String {
    let decimals = if value > 0.0 { 2.0 - value.log10().floor() } else { 0.0 };
    format!("{value:.0$}", decimals.clamp(0.0, 6.0) as usize)
}

fn cell(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |it| it.to_string())
}

impl Display for Ranking {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { pairs, ordered_pairs, inversions, ties, magnitudes, .. } = self;
        let tau = self.tau.map_or("undefined".into(), |it| format!("{it:.3}"));
        let resolution =
            self.resolution.map_or("undefined".into(), |it| format!("{:.1}%", 100.0 * it));
        write!(f, "tau {tau}, with {inversions} inversions and {ties} ties in {ordered_pairs} ")?;
        write!(f, "ordered pairs of {pairs}; resolution {resolution}, {magnitudes} magnitudes")
    }
}

impl Display for Spread {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [least, lower, median, upper, most] =
            [self.least, self.lower_quartile, self.median, self.upper_quartile, self.most]
                .map(rounded);
        let entries = self.entries;
        write!(
            f,
            "median {median}, quartiles {lower} to {upper}, range {least} to {most}, n = {entries}"
        )
    }
}

impl Measurement {
    fn entries(&self) -> impl Iterator<Item = &EntryFigures> {
        self.programs.iter().flat_map(|it| &it.entries)
    }

    fn table<const N: usize>(
        &self,
        f: &mut Formatter<'_>,
        headings: [&str; N],
        cells: impl Fn(&EntryFigures) -> [String; N],
    ) -> fmt::Result {
        let headings = ["entry"].into_iter().chain(headings).map(String::from).collect();
        let rows =
            self.entries().map(|it| [it.symbol.clone()].into_iter().chain(cells(it)).collect());
        write_table(f, &[headings].into_iter().chain(rows).collect::<Vec<_>>())?;
        writeln!(f)
    }

    fn frames(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let headings =
            ["program", "allocas unoptimised", "shipped", "frame bytes unoptimised", "shipped"];
        let figures: Vec<_> = (self.programs.iter())
            .map(|it| {
                let uses = [&it.unoptimised, &it.shipped];
                [uses.map(|it| Some(it.allocas as u64)), uses.map(|it| it.frame_bytes)].concat()
            })
            .collect();
        let totals = (0..4).map(|column| figures.iter().map(|it| it[column]).sum()).collect();
        let names = self.programs.iter().map(|it| it.file.as_str()).chain(["total"]);
        let rows = names.zip(figures.iter().chain([&totals])).map(|(name, figures)| {
            [name.to_owned()].into_iter().chain(figures.iter().copied().map(cell)).collect()
        });
        write_table(
            f,
            &[headings.map(String::from).into()].into_iter().chain(rows).collect::<Vec<_>>(),
        )
    }

    fn times(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.entries().any(|it| it.times.is_some()) {
            let headings = ["VM ns", "per cost", "native ns", "per instruction", "VM / native"];
            self.table(f, headings, |it| {
                let (vm, native) = it.times.map(|it| (it.vm_ns, it.native_ns)).unzip();
                let factor = it.times.map(super::Times::factor);
                [vm, it.vm_ns_per_cost(), native, it.native_ns_per_instruction(), factor]
                    .map(|it| cell(it.map(rounded)))
            })?;
        }
        for (symbol, reason) in
            self.entries().filter_map(|it| Some((&it.symbol, it.untimed.as_ref()?)))
        {
            writeln!(f, "{symbol} was not timed: {reason}")?;
        }
        for it in self.entries().filter(|it| it.calls_natives && it.times.is_some()) {
            writeln!(f, "{} ran with stubs for its natives, and counts in no estimate", it.symbol)?;
        }
        let estimate = &self.estimate;
        let spreads = [
            ("VM-to-native factor", estimate.vm_to_native_factor),
            ("the same for long calls", estimate.vm_to_native_factor_of_long_calls),
            ("VM ns per unit of its bound", estimate.vm_ns_per_cost),
            ("native ns per instruction of its bound", estimate.native_ns_per_instruction),
        ];
        for (name, spread) in spreads.into_iter().filter_map(|it| Some((it.0, it.1?))) {
            writeln!(f, "{name} (an estimate): {spread}")?;
        }
        estimate.empty_call.map_or(Ok(()), |it| {
            let [vm, native] = [it.vm_ns, it.native_ns].map(rounded);
            writeln!(f, "each time includes a call: about {vm} ns on the VM, {native} ns natively")
        })
    }
}

impl Display for Measurement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "target  {}\n\nStack allocations in the LLVM IR, and frames\n", self.target)?;
        self.frames(f)?;

        writeln!(f, "\nMemory\n")?;
        self.table(f, ["VM slot bytes", "arena bytes", "stack bytes", "stack / slots"], |it| {
            let ratio = cell(it.stack_per_slot_byte.map(rounded));
            [it.vm_slot_bytes.to_string(), it.arena_bytes.to_string(), cell(it.stack_bytes), ratio]
        })?;
        writeln!(f, "stack / slots: {}", cell(self.stack_per_slot_byte))?;
        writeln!(f, "VM slot bytes against stack: {}", self.vm_slot_bytes_against_stack)?;

        writeln!(f, "\nTime bounds\n")?;
        self.table(f, ["VM cost", "instructions", "code bytes"], |it| {
            [Some(it.vm_cost), it.instructions, it.code_bytes].map(cell)
        })?;
        writeln!(f, "instructions / VM cost: {}", cell(self.instructions_per_vm_cost))?;
        writeln!(f, "VM cost against instructions: {}", self.vm_cost_against_instructions)?;
        writeln!(f, "VM cost against code bytes: {}", self.vm_cost_against_code_bytes)?;

        writeln!(f, "\nObserved time per call or step, on this machine\n")?;
        self.times(f)
    }
}
