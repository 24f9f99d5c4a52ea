//! Prints a module. Declarations of the interface are in RON, one to a line.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::{EntityRef, PrimaryMap};
use plimsoll_runtime::Scalar;
use serde::Serialize;

use super::FUNCTION_KEYWORDS;
use crate::{Block, Edge, Function, Location, Module, Op, Overflow, Terminator, Value};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let interface = &self.interface;
        for (index, file) in interface.files.iter().enumerate() {
            writeln!(f, "file{index} = {}", in_ron(file)?)?;
        }
        if interface.replaceable {
            writeln!(f, "replaceable = true")?;
        }
        if interface.signed {
            writeln!(f, "signed = true")?;
        }
        declarations(f, &interface.types)?;
        for (id, constant) in &self.constants {
            write!(f, "{id} = {} ", constant.align)?;
            constant.bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
            writeln!(f)?;
        }
        declarations(f, &interface.fields)?;
        declarations(f, &interface.natives)?;
        declarations(f, &interface.entries)?;
        declarations(f, &interface.sites)?;
        self.functions.iter().try_for_each(|(id, function)| write!(f, "\n{id} = {function}"))
    }
}

fn in_ron(value: &impl Serialize) -> Result<String, fmt::Error> {
    ron::to_string(value).map_err(|_| fmt::Error)
}

fn declarations<Id: EntityRef + Display>(
    f: &mut Formatter<'_>,
    items: &PrimaryMap<Id, impl Serialize>,
) -> fmt::Result {
    items.iter().try_for_each(|(id, item)| writeln!(f, "{id} = {}", in_ron(item)?))
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let result = self.result.map_or("()", Scalar::name);
        let keyword = FUNCTION_KEYWORDS[self.kind as usize].1;
        writeln!(f, "{keyword} {result} {}", in_ron(&self.name)?)?;
        for (block, data) in &self.blocks {
            let typed = data.parameters.iter().map(|&value| format!("{value}: {}", self.ty(value)));
            writeln!(f, "{}:", applied(block, typed))?;
            for &value in &data.body {
                match self.values[value].ty {
                    Some(ty) => writeln!(f, "    {value}: {ty} = {}", self.instruction(value))?,
                    None => writeln!(f, "    {}", self.instruction(value))?,
                }
            }
            writeln!(f, "    {}", self.terminator(&data.terminator))?;
        }
        Ok(())
    }
}

fn applied(block: Block, items: impl Iterator<Item = String>) -> String {
    let items: Vec<String> = items.collect();
    if items.is_empty() { block.to_string() } else { format!("{block}({})", items.join(", ")) }
}

fn line(mnemonic: &str, items: &[String]) -> String {
    format!("{mnemonic} {}", items.join(", ")).trim_end().into()
}

impl Function {
    fn operand(&self, value: Value) -> String {
        let ty = self.ty(value);
        match *self.op(value) {
            Op::Const(bits) if ty.is_float() => format!("{:?}:{ty}", ty.float(bits)),
            Op::Const(bits) => format!("{}:{ty}", ty.number(bits)),
            Op::FieldAddress(field) => field.to_string(),
            Op::ConstAddress(constant) => constant.to_string(),
            Op::Instance => "instance".into(),
            Op::InstanceBytes => "instance_bytes".into(),
            _ => value.to_string(),
        }
    }

    /// The mnemonic, the callee, the operands, the numbers, then the site.
    fn instruction(&self, value: Value) -> String {
        let (op, mut items) = (self.op(value), Vec::new());
        let (mnemonic, numbers): (&str, &[u32]) = match *op {
            Op::Unary { op, .. } => (op.name(), &[]),
            Op::Binary { op, overflow: Overflow::Wrap, .. } => (op.name(), &[]),
            Op::Binary { op, overflow: Overflow::Never, .. } => {
                (&format!("{}.fits", op.name()), &[])
            }
            Op::Binary { op, .. } => (&format!("{}.checked", op.name()), &[]),
            Op::Overflows { op, .. } => (&format!("{}.overflows", op.name()), &[]),
            Op::Compare { comparison, .. } => (comparison.name(), &[]),
            Op::Cast { fits, .. } => (if fits { "cast.fits" } else { "cast" }, &[]),
            Op::Bitcast { .. } => ("bitcast", &[]),
            Op::Select { .. } => ("select", &[]),
            Op::Alloc { bytes, align } => ("alloc", &[bytes, align]),
            Op::Offset { bytes, .. } => ("offset", &[bytes]),
            Op::Index { stride, .. } => ("index", &[stride]),
            Op::Load { .. } => ("load", &[]),
            Op::Store { .. } => ("store", &[]),
            Op::Copy { bytes, align, .. } => ("copy", &[bytes, align]),
            Op::Fill { byte, bytes, align, .. } => ("fill", &[byte.into(), bytes, align]),
            Op::Keep { .. } => ("keep", &[]),
            Op::Assume { .. } => ("assume", &[]),
            Op::Check { .. } => ("check", &[]),
            Op::Disjoint { .. } => ("disjoint", &[]),
            Op::Call { callee, .. } => (&format!("call {callee}"), &[]),
            Op::CallNative { native, .. } => (&format!("call {native}"), &[]),
            Op::Yield => ("yield", &[]),
            Op::StepArgument(position) => ("step_argument", &[position]),
            _ => return self.operand(value),
        };
        op.for_each_operand(|operand| items.push(self.operand(operand)));
        items.extend(numbers.iter().map(u32::to_string));
        items.extend(op.site().map(|site| site.to_string()));
        line(mnemonic, &items)
    }

    fn edge(&self, edge: &Edge) -> String {
        applied(edge.block, edge.arguments.iter().map(|&argument| self.operand(argument)))
    }

    fn terminator(&self, terminator: &Terminator) -> String {
        let own = terminator.own_operand().map(|operand| self.operand(operand));
        let edges = terminator.edges().map(|edge| self.edge(edge));
        let mut items: Vec<String> = own.into_iter().chain(edges).collect();
        let mnemonic = match terminator {
            Terminator::Jump(_) => "jump",
            Terminator::Branch { .. } => "branch",
            Terminator::Switch { value, cases, .. } => {
                for (item, (key, _)) in items[1..].iter_mut().zip(cases) {
                    *item = format!("{} = {item}", self.ty(*value).number(*key));
                }
                "switch"
            }
            Terminator::Loop { max_passes, location, .. } => {
                items.extend(max_passes.map(|most| format!("max {most}")));
                let Location { file, line, column, length } = location;
                items.extend((*line > 0).then(|| format!("at {file} {line} {column} {length}")));
                "loop"
            }
            Terminator::Forever { .. } => "forever",
            Terminator::Continue(_) => "continue",
            Terminator::Return(_) => "return",
            Terminator::Unreachable => "unreachable",
        };
        line(mnemonic, &items)
    }
}
