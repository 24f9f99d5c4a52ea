//! One function as LLVM IR: its blocks, edges, calls and faults.
//!
//! Block parameters become phis, and a fault becomes a cold return of its site's number. No block
//! ends in `unreachable`, so control never falls off the end of the machine code.

use cranelift_entity::{EntitySet, SecondaryMap};
use plimsoll_ir::{
    Block, Cfg, Edge, FuncId, Function, NativeId, Op, Origin, Scalar, Shape, SiteId, Status,
    Terminator, Value,
};

use super::facts::Inlining;
use super::lines::Lines;
use super::memory::Places;
use super::module::{COLD_FIRST, COLD_SECOND, Output, Role, Unit};
use crate::text::{commas, put};

/// In a huge function, keeps LLVM's work on each block and each phi small.
const LONGEST_BLOCK: usize = 100;
const MOST_FAULTS_TOGETHER: usize = 100;

pub(super) fn type_name(ty: Scalar) -> &'static str {
    match ty {
        Scalar::Bool => "i1",
        Scalar::I8 | Scalar::U8 => "i8",
        Scalar::I16 | Scalar::U16 => "i16",
        Scalar::I32 | Scalar::U32 => "i32",
        Scalar::I64 | Scalar::U64 => "i64",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
        Scalar::Ptr => "ptr",
    }
}

/// The constant with these canonical bits.
pub(super) fn literal(ty: Scalar, bits: u64) -> String {
    match ty {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F32 => format!("bitcast (i32 {} to float)", bits as i32),
        Scalar::F64 => format!("0x{bits:016X}"),
        Scalar::Ptr => format!("inttoptr (i64 {} to ptr)", bits as i64),
        _ => (Scalar::integer(ty.bytes(), true).wrap(bits) as i64).to_string(),
    }
}

/// One way into a block: the label that it comes from, and a value for each parameter it binds.
#[derive(Clone)]
pub(super) struct Arrival {
    pub from: String,
    pub values: Vec<String>,
}

/// Writes a phi for each of `names`, with its type, over `arrivals`.
pub(super) fn write_phis(text: &mut String, names: &[(String, Scalar)], arrivals: &[Arrival]) {
    for (index, (name, ty)) in names.iter().enumerate() {
        let ways = arrivals.iter().map(|it| format!("[ {}, %{} ]", it.values[index], it.from));
        put!(text, "  {name} = phi {} {}", type_name(*ty), commas(ways));
    }
}

pub(super) struct FunctionWriter<'a> {
    pub unit: &'a Unit<'a>,
    pub id: FuncId,
    pub function: &'a Function,
    pub output: &'a mut Output,
    pub places: Places,
    /// The instructions of the IR block being written, and the label that they have reached.
    pub code: String,
    pub label: String,
    /// Blocks that go after all others: faults, and edges that need a label of their own.
    appendix: String,
    /// By the block entered. A `Continue` is listed apart.
    pub arrivals: SecondaryMap<Block, Vec<Arrival>>,
    pub continues: SecondaryMap<Block, Vec<Arrival>>,
    /// The ways into the block that returns a status, which is not written yet, and its label.
    faults: Vec<Arrival>,
    fault_label: String,
    names_made: u32,
    /// While one instruction of a loop in lock step is written: its lanes, and its operands' names.
    pub lanes: Option<u32>,
    pub renamed: Vec<(Value, String)>,
    lines: Option<Lines<'a>>,
    /// Of the latest instruction.
    origin: Origin,
}

impl<'a> FunctionWriter<'a> {
    pub(super) fn write(unit: &'a Unit<'a>, id: FuncId, output: &'a mut Output) {
        let function = &unit.program.module.functions[id];
        let table = output.line_table.as_mut();
        let lines = table.and_then(|table| table.function(&function.name, &function.scopes));
        let mut writer = Self {
            unit,
            id,
            function,
            output,
            places: Places::default(),
            code: String::new(),
            label: String::new(),
            appendix: String::new(),
            arrivals: SecondaryMap::new(),
            continues: SecondaryMap::new(),
            faults: Vec::new(),
            fault_label: "fault".into(),
            names_made: 0,
            lanes: None,
            renamed: Vec::new(),
            lines,
            origin: Origin::default(),
        };
        let mut text = writer.signature();
        writer.place_memory();
        put!(text, "start:\n{}  br label %{}", writer.take_code(), Function::ENTRY);

        // A block's predecessors come before it, so its phis are known when it is reached.
        let order = Cfg::new(function).order;
        let mut in_lockstep = EntitySet::new();
        for &block in &order {
            if let Some(Shape::Lockstep(shape)) = writer.shape(block) {
                in_lockstep
                    .extend(writer.write_in_lockstep(block, shape).into_iter().chain([block]));
            } else if !in_lockstep.contains(block) {
                writer.block(block);
            }
            text += &writer.take_code();
        }
        for &block in order.iter().filter(|&&it| !in_lockstep.contains(it)) {
            writer.close_loop(block);
        }
        writer.locate(writer.lines.as_ref().map(Lines::heading).unwrap_or_default());
        writer.write_faults();
        put!(text, "{}{}}}", writer.take_code(), writer.appendix);
        writer.output.define(&text, writer.lines);
    }

    /// Gives the next instructions this origin. Where it is not known, they keep the last one.
    pub(super) fn locate(&mut self, origin: Origin) {
        if let Some((lines, table)) = self.lines.as_mut().zip(self.output.line_table.as_mut())
            && origin.or(self.origin) != self.origin
        {
            self.code += &lines.mark(origin, table);
            self.origin = origin;
        }
    }

    pub(super) fn shape(&self, block: Block) -> Option<&'a Shape> {
        self.unit.program.shapes.get(&(self.id, block))
    }

    fn take_code(&mut self) -> String {
        std::mem::take(&mut self.code)
    }

    fn signature(&self) -> String {
        let (unit, id) = (self.unit, self.id);
        let pointer = unit.pointer_parameter(id);
        let instance = unit
            .has_instance()
            .then(|| format!("{pointer} {} %instance", unit.instance_attributes()));
        let own = self.function.parameters().iter().map(|&value| match self.function.ty(value) {
            Scalar::Ptr => format!("{pointer} %{value}"),
            ty => format!("{} %{value}", type_name(ty)),
        });
        let parameters = commas(instance.into_iter().chain(own));
        let (result, attributes) = (unit.return_type(id), unit.function_attributes(id));
        let effort = if unit.facts.is_huge(id) { " noinline optnone" } else { "" };
        format!(
            "define internal {result} @{}({parameters}) {attributes}{effort} {{\n",
            unit.symbol(id)
        )
    }

    pub(super) fn operand(&self, value: Value) -> String {
        if let Some((_, name)) = self.renamed.iter().find(|it| it.0 == value) {
            return name.clone();
        }
        match *self.function.op(value) {
            Op::Const(bits) => literal(self.function.ty(value), bits),
            Op::ConstAddress(constant) => format!("@{}", self.unit.constant_symbol(constant)),
            Op::Instance if self.unit.has_instance() => "%instance".into(),
            Op::Instance => "null".into(),
            Op::InstanceBytes => self.unit.program.layout.instance_bytes().to_string(),
            _ => format!("%{value}"),
        }
    }

    /// The operand after its type.
    pub(super) fn typed(&self, value: Value) -> String {
        format!("{} {}", self.name(self.function.ty(value)), self.operand(value))
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names_made += 1;
        format!("{stem}.{}", self.names_made)
    }

    /// Writes an instruction whose value has no name in the IR, and returns the name it gets.
    pub(super) fn temporary(&mut self, instruction: String) -> String {
        let name = self.fresh("%t");
        put!(self.code, "  {name} = {instruction}");
        name
    }

    pub(super) fn begin(&mut self, label: String) {
        put!(self.code, "{label}:");
        self.label = label;
    }

    fn block(&mut self, block: Block) {
        let data = &self.function.blocks[block];
        if let Terminator::Loop { .. } = data.terminator {
            return self.open_loop(block);
        }
        let origins = data.body.iter().map(|&value| self.function.values[value].origin);
        self.locate(origins.chain([data.origin]).find(|it| it.is_known()).unwrap_or_default());
        self.begin(block.to_string());
        let names: Vec<_> =
            data.parameters.iter().map(|&it| (self.operand(it), self.function.ty(it))).collect();
        if block != Function::ENTRY {
            write_phis(&mut self.code, &names, &self.arrivals[block]);
        }
        for (&value, count) in data.body.iter().zip(1..) {
            if count % LONGEST_BLOCK == 0 && self.unit.facts.is_huge(self.id) {
                let next = self.fresh("more");
                put!(self.code, "  br label %{next}");
                self.begin(next);
            }
            self.locate(self.function.values[value].origin);
            if let Some(instruction) = self.instruction(value) {
                put!(self.code, "  %{value} = {instruction}");
            }
        }
        self.locate(data.origin);
        self.terminator(&data.terminator);
    }

    /// Writes what an instruction needs, and returns the LLVM instruction that gives its value.
    pub(super) fn instruction(&mut self, value: Value) -> Option<String> {
        match *self.function.op(value) {
            Op::Unary { op, a } => Some(self.unary(op, a)),
            Op::Binary { op, a, b, overflow } => Some(self.binary(op, a, b, overflow)),
            Op::Overflows { op, a, b } => Some(self.with_overflow(op, a, b).1),
            Op::Compare { comparison, a, b } => Some(self.compare(comparison, a, b)),
            Op::Cast { a, fits } => Some(self.cast(a, self.function.ty(value), fits)),
            Op::Bitcast { a } => {
                Some(format!("bitcast {} to {}", self.typed(a), self.name(self.function.ty(value))))
            }
            Op::Select { condition, then, otherwise } => Some(format!(
                "select {}",
                commas([condition, then, otherwise].map(|it| self.typed(it)))
            )),
            Op::Check { condition, site } => {
                let fails = self.temporary(format!("xor {}, true", self.typed(condition)));
                self.check(&fails, site);
                None
            }
            Op::Call { callee, ref arguments } => self.call(value, callee, arguments),
            Op::CallNative { native, ref arguments } => Some(self.call_native(native, arguments)),
            _ => self.memory_instruction(value),
        }
    }

    pub(super) fn check(&mut self, fails: &str, site: SiteId) {
        if self.unit.keeps(site) {
            self.fault_if(fails, &Status::fault(site.as_u32()).0.to_string());
        }
    }

    fn fault_if(&mut self, fails: &str, status: &str) {
        let next = self.fresh("checked");
        put!(
            self.code,
            "  br i1 {fails}, label %{}, label %{next}, {COLD_FIRST}",
            self.fault_label
        );
        self.faults.push(Arrival { from: self.label.clone(), values: vec![status.into()] });
        if self.faults.len() == MOST_FAULTS_TOGETHER {
            self.write_faults();
        }
        self.begin(next);
    }

    /// Writes the block that the latest faults go to.
    fn write_faults(&mut self) {
        if self.faults.is_empty() {
            return;
        }
        let next_label = self.fresh("fault");
        let label = std::mem::replace(&mut self.fault_label, next_label);
        let (text, mut given) = (&mut self.appendix, format!("%{label}.status"));
        put!(text, "{label}:");
        write_phis(text, &[(given.clone(), Scalar::U32)], &std::mem::take(&mut self.faults));
        let returned = self.unit.return_type(self.id);
        if self.function.result.is_some() {
            put!(text, "  %{label}.both = insertvalue {returned} zeroinitializer, i32 {given}, 0");
            given = format!("%{label}.both");
        }
        put!(text, "  ret {returned} {given}");
    }

    fn call(&mut self, value: Value, callee: FuncId, arguments: &[Value]) -> Option<String> {
        let instance = self.unit.has_instance().then(|| "ptr %instance".to_owned());
        let arguments =
            commas(instance.into_iter().chain(arguments.iter().map(|&it| self.typed(it))));
        let returned = self.unit.return_type(callee);
        let manner = match self.unit.facts.inlining(self.id, value) {
            Inlining::Always if self.unit.optimises(self.id) => " alwaysinline",
            Inlining::Never => " noinline",
            _ => "",
        };
        let symbol = self.unit.symbol(callee);
        let call = format!("call {returned} @{symbol}({arguments}){manner}");
        let has_result = self.unit.program.module.functions[callee].result.is_some();
        if !self.unit.facts.can_fault(callee) {
            if has_result {
                return Some(call);
            }
            put!(self.code, "  {call}");
            return None;
        }
        let given = self.temporary(call);
        let part = |index| format!("extractvalue {returned} {given}, {index}");
        let status = if has_result { self.temporary(part(0)) } else { given.clone() };
        let fails = self.temporary(format!("icmp ne i32 {status}, 0"));
        self.fault_if(&fails, &status);
        has_result.then(|| part(1))
    }

    fn call_native(&mut self, native: NativeId, arguments: &[Value]) -> String {
        let Role::Program(symbols) = self.unit.role else {
            unreachable!("the prelude has no natives");
        };
        let signature = &self.unit.program.module.interface.natives[native].signature;
        let mut passed = self.unit.native_parameters(signature);
        let c_types = self.unit.c_arguments(signature);
        for ((text, c_type), &argument) in passed.iter_mut().zip(c_types).zip(arguments) {
            let operand = self.resize(self.operand(argument), self.function.ty(argument), c_type);
            *text = format!("{text} {operand}");
        }
        format!("call i32 @{}({})", symbols.native(native), commas(passed))
    }

    pub(super) fn terminator(&mut self, terminator: &Terminator) {
        let instruction = match terminator {
            Terminator::Jump(edge) => {
                let arrival = self.arrival(edge);
                self.arrivals[edge.block].push(arrival);
                format!("br label %{}", edge.block)
            }
            Terminator::Continue(edge) => {
                let arrival = self.arrival(edge);
                self.continues[edge.block].push(arrival);
                format!("br label %{}.next", edge.block)
            }
            Terminator::Branch { condition, then, otherwise } => {
                let is_rare = self.shape(otherwise.block) == Some(&Shape::Seldom);
                let weights = if is_rare { format!(", {COLD_SECOND}") } else { String::new() };
                let (then, otherwise) = (self.edge(then), self.edge(otherwise));
                format!("br {}, {then}, {otherwise}{weights}", self.typed(*condition))
            }
            Terminator::Switch { value, cases, default } => {
                let (ty, default) = (self.function.ty(*value), self.edge(default));
                let mut switch = format!("switch {}, {default} [\n", self.typed(*value));
                for (bits, edge) in cases {
                    put!(
                        switch,
                        "    {} {}, {}",
                        type_name(ty),
                        literal(ty, *bits),
                        self.edge(edge)
                    );
                }
                switch + "  ]"
            }
            Terminator::Return(Some(value)) => {
                let returned = self.unit.return_type(self.id);
                let mut given = self.operand(*value);
                if self.unit.facts.can_fault(self.id) {
                    let value = self.typed(*value);
                    given = self
                        .temporary(format!("insertvalue {returned} zeroinitializer, {value}, 1"));
                }
                format!("ret {returned} {given}")
            }
            Terminator::Return(None) | Terminator::Unreachable => {
                match self.unit.return_type(self.id).as_str() {
                    "void" => "ret void".into(),
                    returned => format!("ret {returned} zeroinitializer"),
                }
            }
            Terminator::Loop { .. } | Terminator::Forever { .. } => {
                unreachable!("counted loops are written apart, and streams have been lowered")
            }
        };
        put!(self.code, "  {instruction}");
    }

    fn arrival(&self, edge: &Edge) -> Arrival {
        let values = edge.arguments.iter().map(|&argument| self.operand(argument)).collect();
        Arrival { from: self.label.clone(), values }
    }

    /// The label that takes one of several edges. Two of them may enter one block with different
    /// arguments, so each that has arguments passes through a block of its own.
    pub(super) fn edge(&mut self, edge: &Edge) -> String {
        if edge.arguments.is_empty() {
            return format!("label %{}", edge.block);
        }
        let arrival = Arrival { from: self.fresh("edge"), ..self.arrival(edge) };
        put!(self.appendix, "{}:\n  br label %{}", arrival.from, edge.block);
        let label = format!("label %{}", arrival.from);
        self.arrivals[edge.block].push(arrival);
        label
    }
}
