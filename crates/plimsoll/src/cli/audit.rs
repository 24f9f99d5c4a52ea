//! `plimsoll audit`: the bounds of an ELF file, and whether its certificates hold.

use std::path::PathBuf;

use plimsoll::{ReadError, Target};

use super::failure::{Failure, say};
use super::figures::FigureOptions;

#[derive(clap::Args)]
pub struct Audit {
    elf: PathBuf,
    /// A function to bound. [default: the certified entries, or else every global function]
    #[arg(long, value_name = "SYMBOL")]
    entry: Vec<String>,
    /// The processor to count cycles for. [default: the certificate's]
    #[arg(long, value_name = "T")]
    target: Option<Target>,
    #[command(flatten)]
    figures: FigureOptions,
}

impl Audit {
    pub fn execute(self) -> Result<(), Failure> {
        let elf = std::fs::read(&self.elf).map_err(ReadError::of(&self.elf))?;
        let options = self.figures.audit_options(self.entry, self.target)?;
        let audit = plimsoll::audit(&elf, &options)
            .map_err(|error| Failure::usage(format!("{}: {error}", self.elf.display())))?;
        let enforced = self.figures.enforce(&audit.report, || Ok(()));
        if !audit.rejections.is_empty() {
            let breaches =
                if let Err(Failure::Refused(text)) = enforced { text } else { String::new() };
            let rejections =
                audit.rejections.iter().map(|rejection| format!("error: {rejection}\n"));
            return Err(Failure::Refused(rejections.chain([breaches]).collect()));
        }
        match audit.certificates {
            0 => {}
            1 => say("the certificate holds\n"),
            count => say(&format!("all {count} certificates hold\n")),
        }
        enforced
    }
}
