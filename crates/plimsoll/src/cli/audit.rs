//! `plimsoll audit`: the bounds of an ELF file, and whether its certificates hold.

use std::path::{Path, PathBuf};

use plimsoll::bounds::{Baseline, Change, Details, Report};
use plimsoll::{AuditOptions, Target};

use super::failure::{Failure, print, say};
use super::figures::FigureOptions;

#[derive(clap::Args)]
pub struct Audit {
    elf: PathBuf,
    /// A function to bound, by symbol, name or address. [default: the certified entries and all
    /// that a firmware starts, or else every global function]
    #[arg(long, value_name = "SYMBOL")]
    entry: Vec<String>,
    /// Also bound every function that has a symbol.
    #[arg(long)]
    all: bool,
    /// The processor to count cycles for. [default: the certificate's, or the file's]
    #[arg(long, value_name = "T", value_parser = super::flags::target())]
    target: Option<Target>,
    /// Show what has changed since this report, which `--json` wrote.
    #[arg(long, value_name = "REPORT")]
    compare: Option<PathBuf>,
    /// Fail if a stack bound is higher than in that report, or is lost.
    #[arg(long, requires = "compare")]
    deny_growth: bool,
    #[command(flatten)]
    figures: FigureOptions,
}

impl Audit {
    pub fn execute(self) -> Result<(), Failure> {
        let elf = plimsoll::read_file(&self.elf)?;
        let options = self.figures.audit_options(self.entry, self.target)?;
        let options = AuditOptions { all_functions: self.all, ..options };
        let baseline = self.compare.as_deref().map(read_baseline).transpose()?;
        let mut audit = plimsoll::audit(&elf, &options).map_err(Failure::in_file(&self.elf))?;
        audit.report.stack_limit = self.figures.limits().stack_bytes;
        let changes =
            baseline.map(|it| it.changes(&audit.report)).transpose().map_err(Failure::usage)?;
        let printed = print(&render(&audit.report, changes.as_deref(), self.figures.json));
        // A breach is the graver failure, whether or not the report can be printed.
        let enforced = self.figures.refuse_breaches(&audit.report).and(printed);
        let grown = changes.iter().flatten().filter(|it| self.deny_growth && it.grows_stack());
        let rejections = audit.rejections.iter().map(ToString::to_string);
        let errors: String = rejections
            .chain(grown.map(Change::to_string))
            .map(|it| format!("error: {it}\n"))
            .collect();
        if !errors.is_empty() {
            let breaches =
                if let Err(Failure::Refused(text)) = enforced { text } else { String::new() };
            return Err(Failure::Refused(format!("{errors}{breaches}")));
        }
        match audit.certificates {
            0 => {}
            1 => say("the certificate holds\n"),
            count => say(&format!("all {count} certificates hold\n")),
        }
        enforced
    }
}

fn read_baseline(path: &Path) -> Result<Baseline, Failure> {
    Baseline::parse(&plimsoll::read_text(path)?).map_err(Failure::in_file(path))
}

fn render(report: &Report, changes: Option<&[Change]>, as_json: bool) -> String {
    if as_json {
        let mut json = report.to_json();
        changes.into_iter().for_each(|changes| json["changes"] = serde_json::json!(changes));
        return format!("{json}\n");
    }
    let changes = match changes {
        None => String::new(),
        Some([]) => "\nno figure has changed since the earlier report\n".into(),
        Some(changes) => {
            let lines = changes.iter().map(|it| format!("\n{it}").replace('\n', "\n  "));
            format!("\nsince the earlier report{}\n", lines.collect::<String>())
        }
    };
    format!("{report}{}{changes}", Details(report))
}
