//! `plimsoll build`: writes the outputs, but only once their bounds are within the limits.

use std::path::PathBuf;

use plimsoll::Target;
use plimsoll::engine::Bytecode;
use plimsoll::{Compiled, NativeBuild, NativeOptions, Options, Source};

use super::failure::{Failure, print, say};
use super::figures::FigureOptions;
use super::keys::read_key;
use super::make_rule;
use super::outputs::{spare, write_all};
use super::program::compile;

#[derive(clap::Args)]
pub struct Build {
    /// The program.
    file: PathBuf,
    /// The processor to build for.
    #[arg(long, value_name = "T", value_parser = super::flags::target(), default_value_t = Target::baseline())]
    target: Target,
    /// The folder to write to.
    #[arg(short = 'o', long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// What to write.
    #[arg(long, value_delimiter = ',', default_value = "obj,header")]
    emit: Vec<Emit>,
    /// Refuse a program with a check that is not proved.
    #[arg(long)]
    deny_faults: bool,
    /// Sign the bytecode with this private key.
    #[arg(long, value_name = "KEY")]
    sign: Option<PathBuf>,
    /// Leave file names, lines and columns out of the bytecode.
    #[arg(long)]
    strip: bool,
    /// Prove nothing from private data, so that a hot swap may carry in any values.
    #[arg(long)]
    replaceable: bool,
    /// Say on standard error what became of the checks in each loop.
    #[arg(long)]
    remarks: bool,
    #[command(flatten)]
    figures: FigureOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
enum Emit {
    /// The object file.
    Obj,
    /// Its C header.
    Header,
    /// Its Rust bindings.
    Rust,
    /// The program for the VM.
    Bytecode,
    /// The IR that both back ends take.
    Ir,
    /// The optimised LLVM IR.
    Llvm,
    /// The assembly.
    Asm,
    /// A rule for Make or Ninja that names every source file.
    Deps,
}

impl Emit {
    fn extension(self) -> &'static str {
        ["o", "h", "rs", "pbc", "ir", "ll", "s", "d"][self as usize]
    }
}

impl Build {
    pub fn execute(mut self) -> Result<(), Failure> {
        self.emit.sort();
        self.emit.dedup();
        if self.sign.is_some() && !self.emit.contains(&Emit::Bytecode) {
            return Err(Failure::usage("only bytecode is signed; add `--emit bytecode`"));
        }
        self.refuse_file_as_folder()?;
        if self.strip && !self.emit.contains(&Emit::Bytecode) {
            return Err(Failure::usage("only bytecode is stripped; add `--emit bytecode`"));
        }
        let key = self.sign.as_deref().map(read_key).transpose()?;
        let options = Options {
            deny_faults: self.deny_faults,
            replaceable: self.replaceable,
            ..Options::for_target(self.target)
        };
        let compiled = compile(Source::read(&self.file)?, &options)?;
        if self.remarks {
            say(&compiled.remarks(self.target));
        }
        let bytecode = self.emit.contains(&Emit::Bytecode).then(|| {
            let whole = Bytecode::compile(&compiled.program)?;
            if self.strip { whole.stripped() } else { Ok(whole) }
        });
        if bytecode.is_some() && compiled.interface().signed && key.is_none() {
            eprintln!(
                "warning: the program is `signed`, so its bytecode will not load; add `--sign KEY`"
            );
        }
        let bytecode = bytecode.transpose().map_err(Failure::refused)?;
        let needs_object =
            self.emit.iter().any(|it| !matches!(it, Emit::Bytecode | Emit::Ir | Emit::Deps));
        let native = (needs_object || self.figures.wants_report())
            .then(|| self.build_native(&compiled, bytecode.as_ref()));
        let native = native.transpose()?;

        let rule = self.emit.contains(&Emit::Deps).then(|| self.dependency_rule(&compiled));
        let rule = rule.transpose()?;

        let contents = |emit| {
            Some(match emit {
                Emit::Obj => native.as_ref()?.object.clone(),
                Emit::Header => native.as_ref()?.c_header().into(),
                Emit::Rust => native.as_ref()?.rust_bindings().into(),
                Emit::Bytecode => match &key {
                    Some(key) => bytecode.as_ref()?.signed_by(key),
                    None => bytecode.as_ref()?.bytes().into(),
                },
                Emit::Deps => rule.clone()?.into(),
                Emit::Ir => compiled.program.module.to_string().into(),
                Emit::Llvm => native.as_ref()?.llvm.clone()?.into(),
                Emit::Asm => native.as_ref()?.assembly.clone()?.into(),
            })
        };
        let files: Vec<_> = self
            .emit
            .iter()
            .filter_map(|&emit| Some((self.output_path(emit), contents(emit)?)))
            .collect();
        files.iter().try_for_each(|(path, _)| spare(compiled.source_paths(), path))?;
        match (&native, &bytecode) {
            (Some(native), _) => self.figures.enforce(&native.report, || write_all(&files)),
            (None, Some(bytecode)) => write_all(&files).and_then(|()| print(&vm_summary(bytecode))),
            (None, None) => write_all(&files),
        }
    }

    /// `-o` names a file to a C compiler, and a folder called `pid.o` would be a surprise.
    fn refuse_file_as_folder(&self) -> Result<(), Failure> {
        let is_file = |path: &&PathBuf| {
            let extension = path.extension().unwrap_or_default();
            !path.is_dir() && self.emit.iter().any(|it| extension == it.extension())
        };
        self.out_dir.iter().find(is_file).map_or(Ok(()), |path| {
            Err(Failure::usage(format!(
                "`-o` takes a folder, and {} looks like a file; outputs are named after the program",
                path.display()
            )))
        })
    }

    /// With no other output, the rule is for its own file.
    fn dependency_rule(&self, compiled: &Compiled) -> Result<String, Failure> {
        let outputs = self.emit.iter().filter(|&&it| it != Emit::Deps || self.emit.len() == 1);
        let outputs: Vec<_> = outputs.map(|&emit| self.output_path(emit)).collect();
        make_rule::write(&outputs, &compiled.source_paths().collect::<Vec<_>>())
    }

    fn output_path(&self, emit: Emit) -> PathBuf {
        let name = self.file.file_stem().unwrap_or_default();
        self.out_dir.clone().unwrap_or_default().join(name).with_added_extension(emit.extension())
    }

    fn build_native<'a>(
        &self,
        compiled: &'a Compiled,
        bytecode: Option<&Bytecode>,
    ) -> Result<NativeBuild<'a>, Failure> {
        let listings = self.emit.iter().any(|it| matches!(it, Emit::Llvm | Emit::Asm));
        let options = NativeOptions { listings, ..self.figures.native_options(self.target)? };
        let mut native = compiled.build_native(&options).map_err(Failure::refused)?;
        for (id, entry) in compiled.interface().entries.keys().zip(&mut native.report.entries) {
            entry.vm = bytecode.map(|bytecode| bytecode.bounds(id));
        }
        Ok(native)
    }
}

fn vm_summary(bytecode: &Bytecode) -> String {
    let (code, state, arena) =
        (bytecode.bytes().len(), bytecode.state_bytes(), bytecode.arena_bytes());
    let entries = bytecode.interface().entries.iter().map(|(id, entry)| {
        let bound = bytecode.bounds(id);
        format!("{}: VM cost {}, VM slot bytes {}\n", entry.name, bound.cost, bound.slot_bytes())
    });
    format!(
        "file    {code} bytes\nstate   {state} bytes\narena   {arena} bytes\n\n{}",
        entries.collect::<String>()
    )
}
