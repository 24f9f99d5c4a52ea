//! Checks the invariants that every pass relies on, and names the instruction that breaks one.

use cranelift_entity::{EntitySet, SecondaryMap};
use plimsoll_runtime::Scalar::{self, Bool, I32, I64, Ptr, U64};
use plimsoll_runtime::ops::BinaryOp;

use crate::{
    Block, Cfg, Function, FunctionKind, INSTANCE_ALIGN, Module, Op, Overflow, Terminator, Value,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid IR in `{function}` at {place}: {rule}")]
pub struct VerifyError {
    pub function: String,
    pub place: String,
    pub rule: &'static str,
}

type Rule = Result<(), &'static str>;

fn require(holds: bool, rule: &'static str) -> Rule {
    if holds { Ok(()) } else { Err(rule) }
}

/// Ids of values and blocks must be in range; everything else is checked.
pub fn verify(module: &Module) -> Result<(), VerifyError> {
    let mut initials = module.interface.fields.values().filter_map(|field| field.initial);
    if !(module.interface.has_sound_types() && initials.all(|it| module.constants.is_valid(it))) {
        let (function, place) = ("the interface".into(), "its declarations".into());
        return Err(VerifyError { function, place, rule: "a type or a first value does not fit" });
    }
    for function in module.functions.values() {
        Verifier::new(module, function).run()?;
    }
    let mut finished = EntitySet::new();
    for id in module.callees_first() {
        let function = &module.functions[id];
        let acyclic = function.callees().all(|callee| finished.contains(callee));
        located(function, "a call", require(acyclic, "the call graph has a cycle"))?;
        finished.insert(id);
    }
    for entry in module.interface.entries.values() {
        let matches = module.functions.get(entry.function).is_some_and(|function| {
            let parameters = function.parameters().iter().map(|&it| function.ty(it));
            parameters.eq(module.interface.arguments(&entry.signature))
                && function.result == entry.is_step().then_some(Bool)
                && function.kind == FunctionKind::Plain
        });
        if !matches {
            let (function, place) = (entry.name.clone(), "its entry".into());
            return Err(VerifyError {
                function,
                place,
                rule: "the function does not fit the signature",
            });
        }
    }
    Ok(())
}

fn located(function: &Function, place: impl ToString, rule: Rule) -> Result<(), VerifyError> {
    rule.map_err(|rule| VerifyError {
        function: function.name.clone(),
        place: place.to_string(),
        rule,
    })
}

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
    cfg: Cfg,
    /// The block of each value that has been met. Blocks are visited in order.
    defined_in: SecondaryMap<Value, Option<Block>>,
}

impl<'a> Verifier<'a> {
    fn new(module: &'a Module, function: &'a Function) -> Self {
        Self { module, function, cfg: Cfg::new(function), defined_in: SecondaryMap::new() }
    }

    fn run(mut self) -> Result<(), VerifyError> {
        let function = self.function;
        let all_reached = self.cfg.order.len() == function.blocks.len();
        located(function, "its blocks", require(all_reached, "a block is unreachable"))?;
        for block in self.cfg.order.clone() {
            let data = &function.blocks[block];
            for &value in &data.parameters {
                let node = &function.values[value];
                let sound = node.op == Op::Parameter && node.ty.is_some();
                let rule = require(sound, "not a typed parameter").and(self.define(value, block));
                located(function, value, rule)?;
            }
            for &value in &data.body {
                let mut rule =
                    require(!function.op(value).is_floating(), "a floating value is listed");
                function.op(value).for_each_operand(|it| rule = rule.and(self.usable(it, block)));
                let rule =
                    rule.and_then(|()| self.instruction(value)).and(self.define(value, block));
                if rule.is_err() {
                    return located(function, format!("{value} = {:?}", function.op(value)), rule);
                }
            }
            let mut rule = Ok(());
            data.terminator.for_each_operand(|it| rule = rule.and(self.usable(it, block)));
            located(function, block, rule.and_then(|()| self.terminator(block)))?;
        }
        Ok(())
    }

    fn define(&mut self, value: Value, block: Block) -> Rule {
        require(self.defined_in[value].replace(block).is_none(), "the value is defined twice")
    }

    fn usable(&self, value: Value, block: Block) -> Rule {
        require(self.function.values[value].ty.is_some(), "an operand has no value")?;
        if self.function.op(value).is_floating() {
            return self.instruction(value);
        }
        let reaches = self.defined_in[value].is_some_and(|home| self.cfg.dominates(home, block));
        require(reaches, "a definition does not dominate its use")
    }

    fn are(&self, values: &[Value], types: impl IntoIterator<Item = Scalar>) -> bool {
        values.iter().map(|&value| self.function.values[value].ty).eq(types.into_iter().map(Some))
    }

    fn instruction(&self, value: Value) -> Rule {
        let (interface, op) = (&self.module.interface, self.function.op(value));
        let (result, ty) = (self.function.values[value].ty, |it| self.function.ty(it));
        let gives = |ty| result == Some(ty);
        let aligned = |align: u32| align.is_power_of_two() && align <= INSTANCE_ALIGN;
        let can_overflow = |op| matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul);
        require(op.site().is_none_or(|site| interface.sites.is_valid(site)), "no such site")?;

        let typed = match *op {
            Op::Parameter => false,
            Op::Const(bits) => result.is_some_and(|ty| ty.wrap(bits) == bits),
            Op::FieldAddress(field) => gives(Ptr) && interface.fields.is_valid(field),
            Op::ConstAddress(constant) => gives(Ptr) && self.module.constants.is_valid(constant),
            Op::Instance => gives(Ptr),
            Op::InstanceBytes => gives(U64),
            Op::Unary { op, a } => gives(ty(a)) && op.accepts(ty(a)),
            Op::Binary { op, a, b, overflow } => {
                let mode_fits = match overflow {
                    Overflow::Wrap => true,
                    Overflow::Check(_) => ty(a).is_integer() && can_overflow(op),
                    Overflow::Never => ty(a).is_integer() && (can_overflow(op) || op.is_division()),
                };
                gives(ty(a)) && ty(a) == ty(b) && op.accepts(ty(a)) && mode_fits
            }
            Op::Overflows { op, a, b } => {
                gives(Bool) && ty(a) == ty(b) && ty(a).is_integer() && can_overflow(op)
            }
            Op::Compare { a, b, .. } => gives(Bool) && ty(a) == ty(b) && ty(a) != Ptr,
            Op::Cast { a, fits } => result.is_some_and(|to| match ty(a) {
                Ptr => to == U64,
                Bool => to.is_integer(),
                _ => to.is_integer() || (to.is_float() && !fits),
            }),
            Op::Bitcast { a } => result.is_some_and(|to| {
                let pairs = |x: Scalar, y: Scalar| x.is_float() && y.is_integer();
                to.bytes() == ty(a).bytes() && (pairs(to, ty(a)) || pairs(ty(a), to))
            }),
            Op::Select { condition, then, otherwise } => {
                ty(condition) == Bool && gives(ty(then)) && gives(ty(otherwise))
            }
            Op::Alloc { align, .. } => gives(Ptr) && aligned(align),
            Op::Offset { base, .. } => gives(Ptr) && ty(base) == Ptr,
            Op::Index { base, index, .. } => gives(Ptr) && self.are(&[base, index], [Ptr, I64]),
            Op::Load { address } => result.is_some() && ty(address) == Ptr,
            Op::Store { address, .. } | Op::Keep { address } => {
                result.is_none() && ty(address) == Ptr
            }
            Op::Copy { to, from, align, .. } => {
                result.is_none() && self.are(&[to, from], [Ptr, Ptr]) && aligned(align)
            }
            Op::Fill { to, align, .. } => result.is_none() && ty(to) == Ptr && aligned(align),
            Op::Check { condition, .. } | Op::Assume { condition } => {
                result.is_none() && ty(condition) == Bool
            }
            Op::Disjoint { a, a_bytes, b, b_bytes, .. } => {
                result.is_none() && self.are(&[a, a_bytes, b, b_bytes], [Ptr, I64, Ptr, I64])
            }
            Op::Call { callee, ref arguments } => {
                let callee = self.module.functions.get(callee).ok_or("no such function")?;
                let in_stream = self.function.kind != FunctionKind::Plain;
                if callee.kind == FunctionKind::Stream {
                    return require(
                        gives(Bool) && !in_stream,
                        "a step's function calls the stream for a bool",
                    );
                }
                require(
                    in_stream || callee.kind == FunctionKind::Plain,
                    "a plain function may not yield",
                )?;
                let parameters = callee.parameters().iter().filter_map(|&it| callee.values[it].ty);
                result == callee.result && self.are(arguments, parameters)
            }
            Op::CallNative { native, ref arguments } => {
                let native = interface.natives.get(native).ok_or("no such native")?;
                gives(I32) && self.are(arguments, interface.arguments(&native.signature))
            }
            Op::Yield | Op::StepArgument(_) => {
                require(
                    self.function.kind != FunctionKind::Plain,
                    "a plain function may not yield",
                )?;
                result.is_none() == (*op == Op::Yield)
            }
        };
        require(typed, "the types do not fit the instruction")
    }

    fn terminator(&self, block: Block) -> Rule {
        let (function, data) = (self.function, &self.function.blocks[block]);
        for edge in data.terminator.edges() {
            let target = &function.blocks[edge.block];
            let mut parameters = target.parameters.iter().filter_map(|&it| function.values[it].ty);
            if matches!(data.terminator, Terminator::Continue(_)) {
                let encloses =
                    target.terminator.is_loop_header() && self.cfg.dominates(edge.block, block);
                require(encloses, "`continue` does not lead to the header of an enclosing loop")?;
                if matches!(target.terminator, Terminator::Loop { .. }) {
                    parameters.next();
                }
            } else {
                let forward = self.cfg.position(edge.block) > self.cfg.position(block);
                require(forward, "only `continue` may close a cycle")?;
            }
            require(
                self.are(&edge.arguments, parameters),
                "an edge's arguments do not fit its block",
            )?;
        }
        if data.terminator.is_loop_header() {
            require(data.body.is_empty(), "a loop header has instructions")?;
            require(block != Function::ENTRY, "the entry block is a loop header")?;
        }
        match data.terminator {
            Terminator::Branch { condition, .. } => {
                require(function.ty(condition) == Bool, "the condition is not a bool")
            }
            Terminator::Switch { value, ref cases, .. } => {
                let ty = function.ty(value);
                let mut keys: Vec<u64> = cases.iter().map(|&(key, _)| key).collect();
                keys.sort_unstable();
                let canonical = keys.iter().all(|&key| ty.wrap(key) == key);
                let distinct = keys.windows(2).all(|pair| pair[0] != pair[1]);
                require(ty.is_integer() && canonical && distinct, "cases must be distinct integers")
            }
            Terminator::Loop { end, .. } => {
                let index = data.parameters.first().map(|&index| function.ty(index));
                let typed = function.ty(end).is_integer() && index == Some(function.ty(end));
                require(typed, "the index and the end must share an integer type")?;
                require(self.defined_in[end] != Some(block), "the end changes with the loop")
            }
            Terminator::Forever { .. } => {
                require(function.kind != FunctionKind::Plain, "a plain function must terminate")
            }
            Terminator::Return(value) => require(
                value.map(|it| function.ty(it)) == function.result,
                "the result has another type",
            ),
            _ => Ok(()),
        }
    }
}
