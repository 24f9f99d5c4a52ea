//! `plimsoll check`: diagnostics, and a verdict on each check.

use std::path::{Path, PathBuf};

use plimsoll::{Analysis, CheckReport, Options, Source};
use plimsoll_prove::Verdict;
use serde_json::{Value as Json, json};

use super::Failure;
use super::failure::print;
use super::program::show_diagnostics;

#[derive(clap::Args)]
pub struct Check {
    /// The programs.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Refuse a program with a check that is not proved.
    #[arg(long)]
    deny_faults: bool,
    /// Print one JSON object for each file.
    #[arg(long)]
    json: bool,
}

impl Check {
    /// Every file is checked, and the gravest outcome is the command's.
    pub fn execute(self) -> Result<(), Failure> {
        Failure::gravest(self.files.iter().map(|path| self.check(path)))
    }

    fn check(&self, path: &Path) -> Result<(), Failure> {
        let options = Options {
            deny_faults: self.deny_faults,
            find_witnesses: self.json,
            ..Options::default()
        };
        let analysis = plimsoll::analyse(Source::read(path)?, &options);
        show_diagnostics(&analysis);
        let printed = match (self.json, analysis.accepted()) {
            (true, _) => print(&format!("{}\n", report(path, &analysis))),
            (false, true) => {
                let proved =
                    analysis.checks.iter().filter(|it| it.verdict == Verdict::Proved).count();
                print(&format!(
                    "{}: accepted; {proved} of {} checks proved\n",
                    path.display(),
                    analysis.checks.len()
                ))
            }
            (false, false) => Ok(()),
        };
        if analysis.accepted() { printed } else { Err(Failure::Refused(String::new())) }
    }
}

fn report(path: &Path, analysis: &Analysis) -> Json {
    let sources = &analysis.sources;
    let diagnostics = analysis.diagnostics.iter().map(|it| {
        let position = sources.position(it.span);
        json!({
            "severity": it.severity.name(),
            "code": it.code,
            "message": it.message,
            "file": sources.name(it.span.file),
            "line": position.line,
            "column": position.column,
            "label": it.label,
            "notes": it.notes,
            "remedy": it.remedy,
        })
    });
    let files: Vec<&str> = sources.files().map(|file| sources.name(file)).collect();
    json!({
        "format": 1,
        "file": path.to_string_lossy(),
        "accepted": analysis.accepted(),
        "diagnostics": diagnostics.collect::<Vec<_>>(),
        "checks": analysis.checks.iter().map(|it| check_report(it, &files)).collect::<Vec<_>>(),
    })
}

fn check_report(check: &CheckReport, files: &[&str]) -> Json {
    let counts = check.counts;
    let mut report = json!({
        "kind": check.kind.name(),
        "file": files[check.location.file as usize],
        "line": check.location.line,
        "column": check.location.column,
        "verdict": check.verdict.name(),
        "tier": check.tier.name(),
        "counts": {
            "states": counts.states,
            "paths": counts.paths,
            "rounds": counts.rounds,
            "predicates": counts.predicates,
            "summaries": counts.summaries,
            "deep_cells": counts.deep_cells,
        },
    });
    match &check.verdict {
        Verdict::Proved => {}
        Verdict::Fails(_) => {
            report["witness"] = json!(check.witness);
            report["path"] = json!(check.path);
        }
        Verdict::Inconclusive(doubt) => {
            report["goal"] = json!(doubt.goal);
            report["known"] = json!(doubt.known);
            report["loss"] = json!(doubt.loss.name());
            report["help"] = json!(doubt.help);
        }
    }
    if let Some(cells) = check.skipped_state_cells {
        report["skipped"] = json!("state_space");
        report["state_cells"] = json!(cells);
    }
    report
}
