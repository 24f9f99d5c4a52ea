//! Whole modules of LLVM IR: a program with its C entries and natives, or a set of helpers.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{EntityRef, EntitySet};
use plimsoll_ir::{
    Carrier, ConstId, Entry, EntryKind, FuncId, INSTANCE_ALIGN, Location, Op, Passing, Program,
    Scalar, Signature, SiteId, Status,
};

use super::facts::Facts;
use super::function::{FunctionWriter, type_name};
use super::lines::{LineTable, Lines};
use super::regions::{Region, Regions};
use super::{ObjectError, ObjectOptions, Prelude, helpers};
use crate::symbols::ascii_identifier;
use crate::text::{commas, put};
use crate::{Symbols, Target};

/// What every function has. Calls to library functions are never invented, the stack pointer is
/// only ever moved by constants, and nothing is kept below it.
pub(super) const COMMON_ATTRIBUTES: &str = "nounwind noredzone \
    \"no-builtins\" \"no-realign-stack\" \"frame-pointer\"=\"none\"";

/// What a function has unless it reaches a native, which may end the process or call into another
/// instance of the same program.
const TOTAL_ATTRIBUTES: &str = "willreturn norecurse";

/// The weights of a branch whose first target is a fault.
pub(super) const COLD_FIRST: &str = "!prof !0";
/// The weights of a branch whose second target seldom runs.
pub(super) const COLD_SECOND: &str = "!prof !4";
/// The properties of a loop that may be unrolled only where no loop is then left.
pub(super) const LOOP_IN_LANES: &str = "!5, !2, !3";
pub(super) const LOOP_NOT_VECTORISED: &str = "!2, !3";
/// The properties that keep a loop as it is written.
pub(super) const LOOP_AS_WRITTEN: &str = "!1, !2, !3, !6";

const METADATA: &str = "!0 = !{!\"branch_weights\", i32 1, i32 1048575}
!1 = !{!\"llvm.loop.unroll.disable\"}
!2 = !{!\"llvm.loop.vectorize.width\", i32 1}
!3 = !{!\"llvm.loop.interleave.count\", i32 1}
!4 = !{!\"branch_weights\", i32 2000, i32 1}
!5 = !{!\"llvm.loop.unroll.runtime.disable\"}
!6 = !{!\"llvm.loop.unswitch.nontrivial.disable\"}
";

/// Why a program's functions are being written.
#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    /// They are the user's.
    Program(&'a Symbols),
    /// They are the prelude's, called by generated code, which needs no checks on what it passes.
    /// They have no instance.
    Prelude,
    /// As `Prelude`, but called under C's library names, and so with ranges that may overlap.
    Helpers,
}

/// One program's share of a module.
pub(super) struct Unit<'a> {
    pub program: &'a Program,
    pub role: Role<'a>,
    pub target: Target,
    optimise: bool,
    pub boundable: bool,
    pub facts: Facts,
    pub regions: Regions,
    pub plain: EntitySet<FuncId>,
    pub plain_loops: BTreeSet<Location>,
    /// The entry functions in which a pointer may meet another.
    unexclusive: BTreeSet<FuncId>,
}

/// The text of a module so far, and what must still be added for it to be complete.
pub(super) struct Output {
    pub text: String,
    /// The prelude routines that are called by name.
    pub routines: BTreeSet<&'static str>,
    /// The number of the next loop's metadata. They count down, and alias tags count up.
    pub next_loop: u32,
    pub line_table: Option<LineTable>,
}

impl Output {
    fn new() -> Self {
        Self {
            text: METADATA.into(),
            routines: BTreeSet::new(),
            next_loop: i32::MAX as u32,
            line_table: None,
        }
    }

    /// Adds a function's definition, with its locations if it has any.
    pub(super) fn define(&mut self, definition: &str, lines: Option<Lines<'_>>) {
        match lines.zip(self.line_table.as_mut()) {
            Some((lines, table)) => lines.attach(definition, table, &mut self.text),
            None => self.text += definition,
        }
    }
}

pub(super) fn program<'p>(
    program: &Program,
    symbols: &Symbols,
    options: &ObjectOptions,
    prelude: &dyn Fn(Prelude) -> &'p Program,
) -> Result<String, ObjectError> {
    let mut unit = Unit::new(program, Role::Program(symbols), options);
    let (module, interface) = (&program.module, &program.module.interface);
    let entries = interface.entries.iter().map(|(id, it)| (symbols.entry(id).into(), it.function));
    let functions = module.functions.keys().map(|id| (unit.symbol(id), id));
    let named: BTreeMap<String, FuncId> = entries.chain(functions).collect();
    let plain = options.plain.functions.iter().filter_map(|symbol| named.get(symbol).copied());
    unit.plain.extend(module.callees_first_from(plain));
    unit.plain_loops.clone_from(&options.plain.loops);

    let mut output = Output::new();
    output.line_table = LineTable::new(&interface.files);
    unit.regions.write_metadata(&mut output.text);
    for (id, native) in &interface.natives {
        let parameters = commas(unit.native_parameters(&native.signature));
        let symbol = symbols.native(id);
        put!(output.text, "declare i32 @{symbol}({parameters}) nounwind nobuiltin");
    }
    for (id, entry) in &interface.entries {
        let (symbol, mut definition) = (symbols.entry(id), String::new());
        unit.write_entry(symbol, entry, &mut definition);
        let scopes = &module.functions[entry.function].scopes;
        let lines = output.line_table.as_mut().and_then(|table| table.function(symbol, scopes));
        output.define(&definition, lines);
    }
    unit.write_functions(module.functions.keys(), &mut output);
    output.text.extend(output.line_table.take().map(|table| table.text));

    if !output.routines.is_empty() {
        let prelude = Unit::new(prelude(Prelude::Memory), Role::Prelude, options);
        let mut roots = Vec::new();
        for &name in &output.routines {
            roots.push(helpers::write_routine(&prelude, name, &mut output.text)?);
        }
        prelude.write_functions(roots, &mut output);
    }
    Ok(output.text)
}

/// A module that defines each of `symbols`, which LLVM calls as it would a C library's.
pub(super) fn helpers(
    symbols: &BTreeSet<String>,
    options: &ObjectOptions,
    prelude: &Program,
) -> Result<String, ObjectError> {
    let (unit, mut output) = (Unit::new(prelude, Role::Helpers, options), Output::new());
    let mut roots = Vec::new();
    for symbol in symbols {
        roots.extend(helpers::write_helper(&unit, symbol, &mut output.text)?);
    }
    unit.write_functions(roots, &mut output);
    Ok(output.text)
}

impl Role<'_> {
    fn keeps(self, program: &Program, site: SiteId) -> bool {
        matches!(self, Role::Program(_)) || !program.module.interface.sites[site].guards_host
    }
}

impl<'a> Unit<'a> {
    fn new(program: &'a Program, role: Role<'a>, options: &ObjectOptions) -> Self {
        let (module, interface) = (&program.module, &program.module.interface);
        // The entry checks keep references, the instance and the result apart, but not values.
        let has_value_in_memory = |entry: &&Entry| {
            let by_value =
                entry.signature.parameters.iter().filter(|it| it.passing == Passing::Value);
            by_value.flat_map(|it| interface.carrier(it).scalars()).any(|ty| ty == Scalar::Ptr)
        };
        let unexclusive = interface.entries.values().filter(has_value_in_memory);
        let mut unit = Self {
            program,
            role,
            target: options.target,
            optimise: options.optimise,
            boundable: options.boundable,
            facts: Facts::new(module, |site| role.keeps(program, site)),
            regions: Regions::default(),
            plain: EntitySet::new(),
            plain_loops: BTreeSet::new(),
            unexclusive: unexclusive.map(|entry| entry.function).collect(),
        };
        let mut regions: Vec<Region> = interface.fields.keys().map(|it| unit.field(it)).collect();
        for (id, function) in &module.functions {
            regions.extend(function.instructions().filter_map(|it| unit.in_arena(id, it)));
        }
        unit.regions = Regions::new(regions);
        unit
    }

    pub(super) fn has_instance(&self) -> bool {
        matches!(self.role, Role::Program(_))
    }

    pub(super) fn optimises(&self, function: FuncId) -> bool {
        self.optimise && !self.facts.is_huge(function)
    }

    pub(super) fn keeps(&self, site: SiteId) -> bool {
        self.role.keeps(self.program, site)
    }

    /// The dot keeps the name apart from every C name.
    pub(super) fn symbol(&self, id: FuncId) -> String {
        let name = ascii_identifier(&self.program.module.functions[id].name);
        format!("{}{name}.{}", self.namespace(), id.index())
    }

    pub(super) fn constant_symbol(&self, id: ConstId) -> String {
        format!("{}constant.c{}", self.namespace(), id.index())
    }

    fn namespace(&self) -> &'static str {
        if self.has_instance() { "" } else { "prelude." }
    }

    /// The integer type as wide as a pointer.
    pub(super) fn size_type(&self) -> Scalar {
        Scalar::integer(self.target.pointer_bytes(), false)
    }

    /// A pointer parameter's type and attributes.
    pub(super) fn pointer_parameter(&self, function: FuncId) -> &'static str {
        let shared = matches!(self.role, Role::Helpers) || self.unexclusive.contains(&function);
        if shared { "ptr" } else { "ptr noalias" }
    }

    pub(super) fn instance_attributes(&self) -> String {
        match self.program.layout.instance_bytes() {
            0 => String::new(),
            bytes => format!("align {INSTANCE_ALIGN} dereferenceable({bytes})"),
        }
    }

    /// What a function returns: its result, its status, both or nothing.
    pub(super) fn return_type(&self, id: FuncId) -> String {
        match (self.program.module.functions[id].result, self.facts.can_fault(id)) {
            (None, false) => "void".into(),
            (None, true) => "i32".into(),
            (Some(ty), false) => type_name(ty).into(),
            (Some(ty), true) => format!("{{ i32, {} }}", type_name(ty)),
        }
    }

    pub(super) fn function_attributes(&self, id: FuncId) -> String {
        let tables = if self.plain.contains(id) { " \"no-jump-tables\"=\"true\"" } else { "" };
        // Cycles depend on whether an instruction straddles two words, which must be known here.
        let align = if self.target.pointer_bytes() == 4 { " align 4" } else { "" };
        let total = if self.facts.reaches_native(id) { "" } else { TOTAL_ATTRIBUTES };
        format!("{total} {COMMON_ATTRIBUTES}{tables}{align}")
    }

    /// The type that C gives each argument. It differs from the IR's only for a `size_t`.
    pub(super) fn c_arguments(&self, signature: &Signature) -> Vec<Scalar> {
        let interface = &self.program.module.interface;
        let mut arguments = Vec::new();
        for parameter in &signature.parameters {
            match interface.carrier(parameter) {
                Carrier::PointerAndLength => arguments.extend([Scalar::Ptr, self.size_type()]),
                carrier => arguments.extend(carrier.scalars()),
            }
        }
        arguments.extend(signature.result.map(|_| Scalar::Ptr));
        arguments
    }

    /// Each argument's type, with the extension that a C callee may rely on.
    pub(super) fn native_parameters(&self, signature: &Signature) -> Vec<String> {
        let parameter = |ty: Scalar| match ty {
            Scalar::I8 | Scalar::I16 => format!("{} signext", type_name(ty)),
            Scalar::U8 | Scalar::U16 => format!("{} zeroext", type_name(ty)),
            _ => type_name(ty).into(),
        };
        self.c_arguments(signature).into_iter().map(parameter).collect()
    }

    /// The C function of an entry. Its own function is inlined into it.
    fn write_entry(&self, symbol: &str, entry: &Entry, text: &mut String) {
        let id = entry.function;
        let function = &self.program.module.functions[id];
        let pointer = self.pointer_parameter(id);
        let mut parameters = vec![format!("{pointer} {} %instance", self.instance_attributes())];
        let mut arguments = vec!["ptr %instance".to_owned()];
        let mut body = String::new();
        let c_types = self.c_arguments(&entry.signature);
        for (index, (&c_type, &value)) in c_types.iter().zip(function.parameters()).enumerate() {
            let (given, wanted) = (type_name(c_type), type_name(function.ty(value)));
            parameters
                .push(format!("{} %c{index}", if c_type == Scalar::Ptr { pointer } else { given }));
            let conversion = if given == wanted { "bitcast" } else { "zext" };
            put!(body, "  %a{index} = {conversion} {given} %c{index} to {wanted}");
            arguments.push(format!("{wanted} %a{index}"));
        }
        let returned = self.return_type(id);
        let manner = if self.facts.is_huge(id) { "" } else { " alwaysinline" };
        let call = format!("call {returned} @{}({}){manner}", self.symbol(id), commas(arguments));
        let finish = format!("select i1 %done, i32 {}, i32", Status::DONE.0 as i32);
        let result = if entry.kind == EntryKind::Init { "void" } else { "i32" };
        match (function.result, self.facts.can_fault(id)) {
            _ if entry.kind == EntryKind::Init => put!(body, "  {call}\n  ret void"),
            (None, false) => put!(body, "  {call}\n  ret i32 0"),
            (None, true) => put!(body, "  %status = {call}\n  ret i32 %status"),
            (Some(_), false) => put!(body, "  %done = {call}\n  %end = {finish} 0\n  ret i32 %end"),
            // A function that faults gives zero as its result, so it is not done.
            (Some(_), true) => {
                put!(body, "  %both = {call}\n  %status = extractvalue {returned} %both, 0");
                put!(body, "  %done = extractvalue {returned} %both, 1");
                put!(body, "  %end = {finish} %status\n  ret i32 %end");
            }
        }
        let (parameters, attributes) = (commas(parameters), self.function_attributes(id));
        put!(text, "define dso_local {result} @{symbol}({parameters}) {attributes} {{\n{body}}}");
    }

    /// Writes `roots`, all that they call, and the constants that those use.
    fn write_functions(&self, roots: impl IntoIterator<Item = FuncId>, output: &mut Output) {
        let module = &self.program.module;
        let mut constants = BTreeSet::new();
        for id in module.callees_first_from(roots) {
            FunctionWriter::write(self, id, output);
            constants.extend(module.functions[id].values.values().filter_map(|it| match it.op {
                Op::ConstAddress(constant) => Some(constant),
                _ => None,
            }));
        }
        for id in constants {
            self.write_constant(id, &mut output.text);
        }
    }

    fn write_constant(&self, id: ConstId, text: &mut String) {
        let constant = &self.program.module.constants[id];
        let (symbol, length) = (self.constant_symbol(id), constant.bytes.len());
        text.push_str(&format!("@{symbol} = private unnamed_addr constant [{length} x i8] c\""));
        let digit = |nibble: u8| char::from(b"0123456789ABCDEF"[usize::from(nibble)]);
        text.extend(
            constant.bytes.iter().flat_map(|byte| ['\\', digit(byte >> 4), digit(byte & 15)]),
        );
        put!(text, "\", align {}", constant.align);
    }
}
