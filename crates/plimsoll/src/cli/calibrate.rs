//! `plimsoll calibrate`: what each instruction of the VM takes on this processor.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use plimsoll::engine::Bytecode;
use plimsoll::{Options, Source};
use plimsoll_runtime::bytecode::Opcode;
use plimsoll_runtime::calibrate::Costs;
use serde_json::{Map, Value, json};

use super::failure::{Failure, print};
use super::program::compile;

#[derive(clap::Args)]
pub struct Calibrate {
    /// Programs whose worst case to estimate, in place of the table.
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How many times each instruction is timed. The best time counts.
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Print the table and the estimates as one JSON object.
    #[arg(long)]
    json: bool,
}

/// The clock counts nanoseconds.
fn nanoseconds(thousandths: impl Into<u64>) -> f64 {
    thousandths.into() as f64 / 1000.0
}

fn load(path: &Path) -> Result<Bytecode, Failure> {
    let compiled = compile(Source::read(path)?, &Options::default())?;
    Bytecode::compile(&compiled.program).map_err(Failure::refused)
}

impl Calibrate {
    pub fn execute(self) -> Result<(), Failure> {
        let programs = self.files.iter().map(|path| load(path)).collect::<Result<Vec<_>, _>>()?;
        let start = Instant::now();
        let costs = Costs::measure(self.rounds, &mut || start.elapsed().as_nanos() as u64);

        let own =
            Opcode::all().zip(costs.each).map(|(it, time)| (format!("{:?}", it.action()), time));
        let further =
            [("each argument".into(), costs.per_argument), ("each 8 bytes".into(), costs.per_word)];
        let table: Vec<(String, u32)> = own.chain(further).collect();
        let (mut text, mut entries) = (String::new(), Vec::new());
        for (path, bytecode) in self.files.iter().zip(&programs) {
            for (id, entry) in &bytecode.interface().entries {
                let (cost, time) = (
                    bytecode.bounds(id).cost,
                    bytecode.cost_with(id, |it| costs.of(it)).map(nanoseconds),
                );
                let shown = time
                    .map_or("too long to count".into(), |it| format!("an estimated {it:.0} ns"));
                _ = writeln!(text, "{} {}: VM cost {cost}, {shown}", path.display(), entry.name);
                entries.push(json!({ "file": path.to_string_lossy(), "entry": entry.name, "vm_cost": cost, "estimated_ns": time }));
            }
        }
        if self.json {
            let table: Map<String, Value> =
                table.into_iter().map(|(name, time)| (name, nanoseconds(time).into())).collect();
            text = format!(
                "{}\n",
                json!({ "format": 1, "instruction_ns": table, "entries": entries })
            );
        } else if programs.is_empty() {
            table.iter().for_each(|(name, time)| {
                _ = writeln!(text, "{:9.2} ns  {name}", nanoseconds(*time))
            });
        }
        print(&text)
    }
}
