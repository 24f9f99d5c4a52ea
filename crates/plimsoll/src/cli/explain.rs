//! `plimsoll explain`: where the worst case of a program or an ELF file goes.

use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressFinish};
use plimsoll::explain::Explanation;
use plimsoll::{AuditOptions, Compiled, NativeOptions, Options, Source, Target};

use super::failure::{Failure, print, say};
use super::figures::FigureOptions;
use super::outputs::{spare, write_all};
use super::program::compile;

/// One target of each kind, for a page to compare.
const BESIDE: [Target; 7] = [
    Target::X86_64,
    Target::AARCH64,
    Target::CORTEX_M0PLUS,
    Target::CORTEX_M4F,
    Target::PICORV32,
    Target::IBEX,
    Target::HAZARD3,
];

#[derive(clap::Args)]
pub struct Explain {
    /// A program, an object or a linked ELF file.
    #[arg(value_name = "FILE|ELF")]
    file: PathBuf,
    /// The processor. [default: as for `build`, or for an ELF file as for `audit`]
    #[arg(long, value_name = "T", value_parser = super::flags::target())]
    target: Option<Target>,
    /// Write a page that needs no other file, and print only the figures.
    #[arg(long, value_name = "PATH")]
    html: Option<PathBuf>,
    /// The other targets that the page shows for a program. [default: one of each kind]
    #[arg(long, value_name = "T,...", value_parser = super::flags::target(), value_delimiter = ',', num_args = 0..=1, requires = "html")]
    beside: Option<Vec<Target>>,
    /// Explain only this entry: a symbol, or its name in the program.
    #[arg(long, value_name = "NAME")]
    entry: Vec<String>,
    /// Look for an ELF file's sources in this folder too.
    #[arg(long, value_name = "DIR")]
    source_dir: Vec<PathBuf>,
    /// Explain the code of `build --replaceable`.
    #[arg(long)]
    replaceable: bool,
    #[command(flatten)]
    figures: FigureOptions,
}

impl Explain {
    pub fn execute(self) -> Result<(), Failure> {
        let bytes = plimsoll::read_file(&self.file)?;
        self.html.iter().try_for_each(|page| spare([&*self.file], page))?;
        let explanation = if bytes.starts_with(&object::elf::ELFMAG) {
            self.of_elf(&bytes)?
        } else if plimsoll::engine::Bytecode::is_bytecode(&bytes) {
            return Err(Failure::usage("bytecode has no machine code to explain; give its source"));
        } else {
            self.of_program(&Source::from_bytes(&self.file, bytes)?)?
        };
        let report = explanation.report().expect("one target has been added");
        // A limit that is passed is what the reader came to see, so the page is written anyway.
        if let Some(page) = &self.html {
            write_all(&[(page.clone(), explanation.to_html().into())])?;
        }
        let printed = print(&match (self.figures.json, &self.html) {
            (true, _) => format!("{}\n", explanation.to_json()),
            (false, Some(_)) => report.to_string(),
            (false, None) => explanation.to_string(),
        });
        self.figures.refuse_breaches(report).and(printed)
    }

    fn of_program(&self, source: &Source) -> Result<Explanation, Failure> {
        let first = self.target.unwrap_or(Target::baseline());
        let mut targets = vec![first];
        for &other in self.html.iter().flat_map(|_| self.beside.as_deref().unwrap_or(&BESIDE)) {
            targets.extend(Some(other).filter(|it| !targets.contains(it)));
        }
        let options =
            |target| Options { replaceable: self.replaceable, ..Options::for_target(target) };
        let mut programs = vec![compile(source.clone(), &options(first))?];
        self.html.iter().try_for_each(|page| spare(programs[0].source_paths(), page))?;
        let suits = |program: &Compiled, target| program.options.narrow == options(target).narrow;
        if let Some(&other) = targets.iter().find(|&&it| !suits(&programs[0], it)) {
            programs.push(
                plimsoll::compile(source.clone(), &options(other)).map_err(Failure::refused)?,
            );
        }
        let program = |target| &programs[usize::from(!suits(&programs[0], target))];
        let wanted = self.wanted_entries(&programs[0])?;
        let common = NativeOptions { profile: true, ..self.figures.native_options(first)? };

        let bar = ProgressBar::new(targets.len() as u64).with_finish(ProgressFinish::AndClear);
        let build = |target| {
            let built = program(target).build_native(&NativeOptions { target, ..common.clone() });
            bar.inc(1);
            built.map(|it| it.report)
        };
        let mut explanation = Explanation::of_program(&programs[0], self.figures.limits());
        for (&target, report) in targets.iter().zip(in_parallel(&targets, build)) {
            let mut report = report.map_err(Failure::refused)?;
            report.entries.retain(|it| wanted.is_empty() || wanted.contains(&it.machine.symbol));
            explanation.add_build(program(target), target, report);
        }
        Ok(explanation)
    }

    /// The symbols of the entries that were named.
    fn wanted_entries(&self, compiled: &Compiled) -> Result<Vec<String>, Failure> {
        let (symbols, entries) =
            (compiled.symbols().map_err(Failure::refused)?, &compiled.interface().entries);
        let symbol = |name: &String| {
            let found =
                entries.iter().find(|&(id, it)| it.name == *name || symbols.entry(id) == name);
            found.map(|(id, _)| symbols.entry(id).to_owned()).ok_or_else(|| {
                let known: Vec<_> = entries.keys().map(|id| symbols.entry(id)).collect();
                let known = known.join(", ");
                Failure::usage(format!("the program has no entry `{name}`; it has {known}"))
            })
        };
        self.entry.iter().map(symbol).collect()
    }

    fn of_elf(&self, elf: &[u8]) -> Result<Explanation, Failure> {
        let options = AuditOptions {
            profile: true,
            ..self.figures.audit_options(self.entry.clone(), self.target)?
        };
        let audit = plimsoll::audit(elf, &options).map_err(Failure::in_file(&self.file))?;
        if audit.report.entries.is_empty() {
            let file = self.file.display();
            return Err(Failure::usage(format!(
                "{file} has no global function to explain; it may have been stripped"
            )));
        }
        audit.rejections.iter().for_each(|it| say(&format!("warning: {it}\n")));
        let name = self.file.file_name().unwrap_or_default().to_string_lossy();
        let read = |source: &str| self.read_source(Path::new(source));
        let explanation =
            Explanation::of_elf((&name, elf), audit.report, self.figures.limits(), read);
        if explanation.files.is_empty() {
            say(
                "note: the file has no line table, so costs are given by function; compile with `-g`\n",
            );
        } else if explanation.files.iter().all(|it| it.lines.is_empty()) {
            say("note: no source file was found; name their folder with `--source-dir`\n");
        }
        Ok(explanation)
    }

    /// Tries ever shorter ends of the path in each folder that was given, then the path itself, and
    /// then those ends beside the ELF file.
    fn read_source(&self, named: &Path) -> Option<String> {
        let parts: Vec<_> = named.iter().filter(|&part| part != "/").collect();
        let ends = || (0..parts.len()).map(|from| parts[from..].iter().collect::<PathBuf>());
        let given = self.source_dir.iter().flat_map(|folder| ends().map(|end| folder.join(end)));
        let beside = ends().map(|end| self.file.with_file_name(end));
        let fits = |it: std::fs::Metadata| {
            it.is_file() && (1..=plimsoll_syntax::MAX_SOURCE_BYTES as u64).contains(&it.len())
        };
        let mut paths = given.chain([named.into()]).chain(beside);
        let path = paths.find(|path| path.metadata().is_ok_and(fits))?;
        let changed = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
        if changed(&path) > changed(&self.file) {
            let (path, elf) = (path.display(), self.file.display());
            say(&format!("warning: {path} is newer than {elf}, so its lines may have moved\n"));
        }
        Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into())
    }
}

/// The results in order, with as many at work at a time as there are processors.
fn in_parallel<T: Send>(targets: &[Target], work: impl Fn(Target) -> T + Sync) -> Vec<T> {
    // Each thread reserves two large stacks, for which a capped address space may have no room.
    if rustix::process::getrlimit(rustix::process::Resource::As).current.is_some() {
        return targets.iter().copied().map(work).collect();
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let start = |some: &'_ [Target]| {
            let (some, work) = (some.to_vec(), &work);
            scope.spawn(move || some.into_iter().map(work).collect::<Vec<_>>())
        };
        let running: Vec<_> = targets.chunks(targets.len().div_ceil(threads)).map(start).collect();
        let results = running.into_iter().map(|it| it.join());
        results.flat_map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}
