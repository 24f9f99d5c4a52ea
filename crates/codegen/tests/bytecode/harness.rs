//! Compiles IR text whose last function is an entry that takes a pointer to eight words.

use plimsoll_ir::eval::HOST_ADDRESS;
use plimsoll_ir::{EntryId, Evaluator, Memory, Natives, Program, Status};
use plimsoll_runtime::vm::{Buffer, Region, Trap, Usage, Vm};
use plimsoll_runtime::{Bound, LoadError, Module, Note, Trust};

pub type Words = [u64; 8];

const DECLARATIONS: &str = r#"
file0 = "test"
type0 = (bytes:8,align:8,kind:Scalar(U64))
type1 = (bytes:64,align:8,kind:Array(element:0,length:8))
const0 = 8 0102030405060708f1f2f3f4f5f6f7f8
field0 = (visibility:Private,block:"d",name:"a",bytes:64,align:8,ty:None,initial:None)
native0 = (name:"n",symbol:"n",signature:(parameters:[(name:"x",ty:0,passing:Value)],result:Some(0)))
native1 = (name:"m",symbol:"m",signature:(parameters:[],result:None))
site0 = (kind:Index,location:(file:0,line:1,column:1,length:1),guards_host:false,deep:false)
site1 = (kind:Overflow,location:(file:0,line:2,column:1,length:1),guards_host:false,deep:false)
"#;

/// Native 0 doubles its argument, and fails on 13.
pub struct Doubler;

impl Natives for Doubler {
    fn call(&mut self, _: u32, arguments: &[u64], memory: &mut dyn Memory) -> i32 {
        let &[x, result] = arguments else { return 0 };
        let Some(result) = memory.bytes_mut(result, 8).filter(|_| x != 13) else { return -7 };
        result.copy_from_slice(&x.wrapping_mul(2).to_le_bytes());
        0
    }
}

pub fn notes(file: &[u8]) -> Vec<Note> {
    vec![Note::default(); Module::enough_notes(file.len())]
}

pub fn verify(file: &[u8]) -> Result<Module<'_>, LoadError> {
    Module::verify(file, Trust::Unsigned, &mut notes(file))
}

pub fn bound(module: &Module, file: &[u8]) -> Bound {
    module.bounds(&mut notes(file)).unwrap().entry(0).unwrap()
}

fn bytes(words: Words) -> Vec<u8> {
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

/// Runs entry 0 on a zeroed instance, metered and not. Gives the buffer, then the instance.
pub fn run(module: &Module, words: Words) -> (Result<Status, Trap>, Vec<u8>, Usage) {
    let mut usage = Usage::default();
    let [plain, metered] = [None, Some(&mut usage)].map(|usage| {
        let mut memory = bytes(words);
        memory.resize(64 + module.sections().instance_bytes as usize, 0);
        let (host, instance) = memory.split_at_mut(64);
        let mut slots = vec![0; module.worst().slots as usize];
        let mut vm = Vm::new(module, instance, &mut slots).unwrap();
        let (arguments, buffers) = ([Region::Buffer(0).pointer(0)], &mut [Buffer::Writable(host)]);
        let status = match usage {
            Some(usage) => vm.call_metered(0, &arguments, buffers, &mut Doubler, usage),
            None => vm.call(0, &arguments, buffers, &mut Doubler),
        };
        (status, memory)
    });
    assert_eq!(plain, metered);
    (plain.0, plain.1, usage)
}

pub struct Case {
    program: Program,
    pub file: Vec<u8>,
}

impl Case {
    pub fn new(functions: &str) -> Self {
        let last = functions.matches(" = function ").count() - 1;
        let signature =
            r#"(parameters:[(name:"w",ty:1,passing:Reference(mutable:true))],result:None)"#;
        let entry = format!(
            r#"entry0 = (name:"main",kind:Function,signature:{signature},function:{last})"#
        );
        let module = plimsoll_ir::text::parse(&format!("{DECLARATIONS}{entry}\n{functions}"));
        let program = plimsoll_ir::place(module.unwrap_or_else(|it| panic!("{it}"))).unwrap();
        let file = plimsoll_codegen::bytecode::compile(&program, b"metadata").unwrap();
        Self { program, file }
    }

    /// A case of one function, whose parameter is `vw`.
    pub fn main(body: &str) -> Self {
        Self::new(&format!("fn0 = function () \"main\"\nblock0(vw: ptr):\n{body}"))
    }

    pub fn listing(&self) -> String {
        verify(&self.file).unwrap().sections().to_string()
    }

    /// Asserts that the VM agrees with the evaluator within its bounds. Gives the most that it used.
    pub fn agree(&self, inputs: impl IntoIterator<Item = Words>) -> Usage {
        let (ir, module) = (&self.program.module, verify(&self.file).unwrap());
        let (bound, mut most) = (bound(&module, &self.file), Usage::default());
        let function = ir.interface.entries[EntryId::from_u32(0)].function;
        for words in inputs {
            let (mut evaluator, mut expected) = (Evaluator::new(ir), bytes(words));
            let outcome = evaluator.call(function, &[HOST_ADDRESS], &mut expected, &mut Doubler);
            ir.interface
                .fields
                .keys()
                .for_each(|it| expected.extend_from_slice(evaluator.field(it)));
            let (status, memory, usage) = run(&module, words);
            let found = (status, &memory[..expected.len()]);
            let wanted = (Ok(outcome.unwrap().status()), &expected[..]);
            assert_eq!(found, wanted, "on {words:x?}\n{ir}\n{}", self.listing());
            most = Usage { cost: most.cost.max(usage.cost), slots: most.slots.max(usage.slots) };
        }
        assert!(most.cost <= bound.cost && most.slots <= bound.slots, "{most:?} passes {bound:?}");
        most
    }
}
