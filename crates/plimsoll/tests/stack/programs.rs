//! Finds the examples and kernels, and builds them as `plimsoll build` does.

use std::path::{Path, PathBuf};

use plimsoll::ir::{EntryKind, Passing};
use plimsoll::{Compiled, NativeOptions, Options, Source, Target};
use plimsoll_machine::{Entry, Figure};
use plimsoll_trace::Workshop;

fn listed(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder);
    let mut paths: Vec<PathBuf> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// Those that have a C host.
pub fn examples() -> Vec<PathBuf> {
    let folders = listed("examples").into_iter().filter(|folder| folder.join("host.c").exists());
    let sources: Vec<PathBuf> = folders
        .map(|folder| folder.join(folder.file_name().unwrap()).with_extension("plim"))
        .collect();
    assert!(sources.len() >= 5);
    sources
}

pub fn kernels() -> Vec<PathBuf> {
    let mut sources = listed("bench/kernels");
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "plim"));
    assert!(sources.len() >= 12);
    sources
}

pub struct Built {
    pub target: &'static str,
    /// Holds the object and its header.
    pub workshop: Workshop,
    pub object: PathBuf,
    pub llvm: String,
    pub entries: Vec<Entry>,
    name: String,
    pub compiled: Compiled,
}

impl Built {
    pub fn new(source: &Path, target: &'static str) -> Built {
        let processor: Target = target.parse().unwrap();
        let options = Options::for_target(processor);
        let compiled = plimsoll::compile(Source::read(source).unwrap(), &options).unwrap();
        let options = NativeOptions { listings: true, ..NativeOptions::new(processor) };
        let native = compiled.build_native(&options).unwrap();
        let (workshop, name) = (Workshop::default(), native.symbols.prefix().to_owned());
        workshop.write(&format!("{name}.h"), native.c_header());
        Built {
            target,
            object: workshop.write("program.o", &native.object),
            workshop,
            llvm: native.llvm.clone().unwrap(),
            entries: native.report.entries.iter().map(|entry| entry.machine.clone()).collect(),
            name,
            compiled,
        }
    }

    pub fn names(&self) -> Vec<&str> {
        self.entries.iter().map(|entry| entry.symbol.as_str()).collect()
    }

    pub fn natives(&self) -> Vec<&str> {
        self.entries
            .iter()
            .flat_map(|entry| &entry.outside_calls)
            .map(|call| call.symbol.as_str())
            .collect()
    }

    /// The largest of some figure, which every entry must have.
    pub fn most(&self, figure: fn(&Entry) -> &Figure) -> u64 {
        let bounds = self.entries.iter().map(|entry| {
            figure(entry).bound().unwrap_or_else(|| panic!("{}: {entry:#?}", self.target))
        });
        bounds.max().unwrap()
    }

    /// A C program that calls a kernel once. Its data is small numbers, whatever their type.
    pub fn driver(&self, longest_slice: u32) -> PathBuf {
        let (name, interface) = (&self.name, self.compiled.interface());
        let signature = &interface
            .entries
            .values()
            .find(|entry| entry.kind != EntryKind::Init)
            .unwrap()
            .signature;
        let parameters =
            signature.parameters.iter().map(|parameter| (parameter.ty, parameter.passing));
        let (mut words, mut arguments) = (0, String::new());
        for (ty, passing) in parameters.chain(signature.result.map(|ty| (ty, Passing::Value))) {
            arguments += &format!(", (void *)(data + {words})");
            let mut length = 1;
            if let Passing::Slice { max_length, .. } = passing {
                length = max_length.min(longest_slice);
                arguments += &format!(", {length}");
            }
            words += (interface.types[ty].bytes * length).div_ceil(8);
        }
        let text = format!(
            "#include \"{name}.h\"
             static {name}_state state;
             static uint64_t data[{words}];
             int main(void) {{
                 for (uint32_t i = 0; i < {words}; i++) data[i] = (i * 37 + 11) & 63;
                 {name}_init(&state);
                 return {name}_run(&state{arguments}) != 0;
             }}\n"
        );
        self.workshop.write("driver.c", text)
    }
}
