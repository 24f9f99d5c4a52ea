//! An engine that runs an object inside `guest.c`: under QEMU, on RTL or single-stepped.

use std::fmt::Write as _;
use std::fs;
use std::io::{PipeReader, PipeWriter, Read, Write, pipe};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::{Receiver, channel};
use std::thread::{self, JoinHandle};

use object::{Object, ObjectSection, ObjectSymbol};
use plimsoll::ir::eval::NoNatives;
use plimsoll::ir::{
    Carrier, EntryId, FieldId, Interface, Memory, NativeId, Natives, Program, Scalar, Signature,
    Status,
};
use plimsoll::{Engine, EngineError};
use plimsoll_codegen::{Symbols, Target};
use plimsoll_trace::{Board, Calls, Guest, Workshop, run};

/// Panics where a tool is missing or the code crashes.
pub struct Emulator<'a> {
    program: &'a Program,
    /// The guest's input, and the thread that waits for it.
    running: Option<(PipeWriter, JoinHandle<()>)>,
    answers: PipeReader,
    memory: GuestMemory,
}

/// Copies of the guest's memory, each with its address: the instance, the buffer, then constants.
struct GuestMemory(Vec<(u64, Vec<u8>)>);

const INSTANCE: usize = 0;
const BUFFER: usize = 1;

impl Memory for GuestMemory {
    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        let found = self.0.iter().find_map(|(start, bytes)| {
            bytes.get(pointer.checked_sub(*start)? as usize..)?.get(..length)
        });
        found.or((length == 0).then_some(&[]))
    }

    fn bytes_mut(&mut self, pointer: u64, length: usize) -> Option<&mut [u8]> {
        let mut writable = self.0[..=BUFFER].iter_mut();
        let found = writable.find_map(|(start, bytes)| {
            bytes.get_mut(pointer.checked_sub(*start)? as usize..)?.get_mut(..length)
        });
        found.or((length == 0).then_some(&mut []))
    }
}

impl<'a> Emulator<'a> {
    /// Runs at full speed, under QEMU.
    pub fn new(program: &'a Program, symbols: &Symbols, target: Target, object: &[u8]) -> Self {
        let board = Board::Emulated(Guest::named(target.name()));
        Self::start(program, symbols, &board, object, |board, executable, [input, output]| {
            run(board.command(executable).stdin(input).stdout(output).stderr(Stdio::inherit()));
        })
    }

    /// Measures every call. The figures come once the emulator is dropped.
    pub fn watched(
        program: &'a Program,
        symbols: &Symbols,
        board: &Board,
        object: &[u8],
    ) -> (Self, Receiver<Calls>) {
        let interface = &program.module.interface;
        let entries: Vec<_> = interface.entries.keys().map(|it| symbols.entry(it).into()).collect();
        let natives: Vec<_> =
            interface.natives.keys().map(|it| symbols.native(it).into()).collect();
        let (sender, receiver) = channel();
        let watch = move |board: &Board, executable: &Path, streams| {
            let [entries, natives]: [Vec<&str>; 2] =
                [&entries, &natives].map(|names| names.iter().map(String::as_str).collect());
            _ = sender.send(board.observe(executable, streams, &entries, &natives));
        };
        (Self::start(program, symbols, board, object, watch), receiver)
    }

    /// `host` runs the linked guest to its end, on a thread of its own.
    fn start(
        program: &'a Program,
        symbols: &Symbols,
        board: &Board,
        object: &[u8],
        host: impl FnOnce(&Board, &Path, [Stdio; 2]) + Send + 'static,
    ) -> Self {
        let workshop = Workshop::default();
        workshop.write("calls.h", calls(program, symbols));
        let guest = workshop.write("guest.c", include_str!("guest.c"));
        let instance_bytes = program.layout.instance_bytes();
        let flags = format!("-std=c99 -DINSTANCE_BYTES={instance_bytes}");
        let executable =
            board.link(&workshop, &flags, &[&guest, &workshop.write("program.o", object)]);

        let linked = fs::read(&executable).unwrap();
        let file = object::File::parse(&*linked).unwrap();
        let address = |name| file.symbol_by_name(name).unwrap().address();
        let mut regions = vec![
            (address("instance"), vec![0; instance_bytes as usize]),
            (address("buffer"), Vec::new()),
        ];
        regions.extend(
            file.section_by_name(".rodata").map(|it| (it.address(), it.data().unwrap().to_vec())),
        );

        let ((input, questions), (answers, output)) = (pipe().unwrap(), pipe().unwrap());
        let board = board.clone();
        let host = thread::spawn(move || {
            host(&board, &executable, [input.into(), output.into()]);
            drop(workshop);
        });
        let (running, memory) = (Some((questions, host)), GuestMemory(regions));
        let mut emulator = Self { program, running, answers, memory };
        emulator.call(program.init, &[], &mut [], &mut NoNatives).unwrap();
        emulator
    }

    /// Sends a message, and gives the callee, status and arguments of the answer.
    fn exchange(&mut self, callee: u32, status: u32, arguments: &[u64]) -> (u32, u32, Vec<u64>) {
        let regions = &mut self.memory.0[..=BUFFER];
        let mut header = [callee, status, arguments.len() as u32, regions[BUFFER].1.len() as u32];
        let parts = [
            bytemuck::cast_slice(&header),
            bytemuck::cast_slice(arguments),
            &regions[INSTANCE].1[..],
            &regions[BUFFER].1,
        ];
        self.running.as_mut().unwrap().0.write_all(&parts.concat()).unwrap();

        let answer = &mut self.answers;
        let mut read = |bytes: &mut [u8]| answer.read_exact(bytes).expect("the guest is alive");
        read(bytemuck::cast_slice_mut(&mut header));
        let mut arguments = vec![0; header[2] as usize];
        read(bytemuck::cast_slice_mut(&mut arguments));
        regions.iter_mut().for_each(|(_, bytes)| read(bytes));
        (header[0], header[1], arguments)
    }
}

impl Drop for Emulator<'_> {
    fn drop(&mut self) {
        if let Some((questions, host)) = self.running.take() {
            // The guest ends with its input.
            drop(questions);
            _ = host.join();
        }
    }
}

impl Engine for Emulator<'_> {
    fn address(&self, _: &[u8]) -> u64 {
        self.memory.0[BUFFER].0
    }

    fn call(
        &mut self,
        entry: EntryId,
        arguments: &[u64],
        host: &mut [u8],
        natives: &mut dyn Natives,
    ) -> Result<Status, EngineError> {
        let interface = &self.program.module.interface;
        self.memory.0[BUFFER].1 = host.to_vec();
        let (mut native, mut status, mut arguments) = self.exchange(entry.as_u32(), 0, arguments);
        while native != u32::MAX {
            let types =
                interface.arguments(&interface.natives[NativeId::from_u32(native)].signature);
            arguments.iter_mut().zip(types).for_each(|(bits, ty)| *bits = ty.wrap(*bits));
            let code = natives.call(native, &arguments, &mut self.memory);
            (native, status, arguments) = self.exchange(0, code as u32, &[]);
        }
        host.copy_from_slice(&self.memory.0[BUFFER].1);
        Ok(Status(status))
    }

    fn field(&mut self, field: FieldId) -> &mut [u8] {
        let bytes = self.program.module.interface.fields[field].bytes as usize;
        &mut self.memory.0[INSTANCE].1[self.program.layout.fields[field] as usize..][..bytes]
    }

    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        self.memory.bytes(pointer, length)
    }
}

/// The C type of each argument, and the member of the guest's union that has it.
fn c_arguments(interface: &Interface, signature: &Signature) -> Vec<(String, &'static str)> {
    let described = |ty: Scalar| match ty {
        Scalar::Ptr => ("void *".into(), "ptr"),
        Scalar::F32 => ("float".into(), "f32"),
        Scalar::F64 => ("double".into(), "f64"),
        _ => (format!("{}int{}_t", if ty.is_signed() { "" } else { "u" }, ty.bits()), ty.name()),
    };
    let own =
        signature.parameters.iter().flat_map(|parameter| match interface.carrier(parameter) {
            Carrier::PointerAndLength => vec![described(Scalar::Ptr), ("size_t".into(), "size")],
            carrier => carrier.scalars().map(described).collect(),
        });
    own.chain(signature.result.map(|_| described(Scalar::Ptr))).collect()
}

fn calls(program: &Program, symbols: &Symbols) -> String {
    let interface = &program.module.interface;
    let (mut text, mut cases) = (String::new(), String::new());
    for (id, native) in &interface.natives {
        let (mut parameters, mut body) = (Vec::new(), String::new());
        for (at, (ty, member)) in c_arguments(interface, &native.signature).iter().enumerate() {
            parameters.push(format!("{ty} a{at}"));
            write!(body, "arguments[{at}].u64 = 0; arguments[{at}].{member} = a{at}; ").unwrap();
        }
        let (symbol, count) = (symbols.native(id), parameters.len());
        let parameters = if count == 0 { "void".into() } else { parameters.join(", ") };
        writeln!(
            text,
            "int32_t {symbol}({parameters}) {{ {body}return exchange({}, {count}); }}",
            id.as_u32()
        )
        .unwrap();
    }
    for (id, entry) in &interface.entries {
        let (mut types, mut values) = ("void *".to_owned(), "instance".to_owned());
        for (at, (ty, member)) in c_arguments(interface, &entry.signature).iter().enumerate() {
            write!(types, ", {ty}").unwrap();
            write!(values, ", arguments[{at}].{member}").unwrap();
        }
        writeln!(text, "uint32_t {}({types});", symbols.entry(id)).unwrap();
        writeln!(cases, "case {}: return {}({values});", id.as_u32(), symbols.entry(id)).unwrap();
    }
    text + &format!(
        "static uint32_t call_entry(int32_t entry) {{ switch (entry) {{\n{cases}}} return 0; }}\n"
    )
}
