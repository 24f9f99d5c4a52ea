//! Computes 64-bit values that are proved small in 32 bits, for targets with 32-bit registers.
//!
//! A value changes type in place and is converted at each use that wants the other width, so the
//! prover's facts stay valid. Nothing that is live across a `yield` changes, as it is state.

use cranelift_entity::{EntitySet, SecondaryMap};
use plimsoll_ir::{
    BinaryOp, Block, Cfg, FuncId, Function, FunctionKind, Module, Op, Scalar, Terminator, UnaryOp,
    Value,
};
use plimsoll_prove::{Facts, FunctionFacts};
use rustc_hash::FxHashSet;

/// Runs on the module that the facts are about, before any other pass.
pub fn narrow_small_values(module: &mut Module, facts: &Facts) {
    let yielding = module.functions.iter().filter(|(_, it)| it.kind != FunctionKind::Plain);
    let yielding: FxHashSet<FuncId> = yielding.map(|(id, _)| id).collect();
    for (id, function) in &mut module.functions {
        let cfg = Cfg::new(function);
        if has_room_for_casts(function, &cfg) {
            let choice = Choice::new(function, &cfg, &facts.functions[id], &yielding);
            choice.apply(function, &cfg);
        }
    }
}

/// A header holds no instruction, so it must pass no value and lead straight to no other header.
fn has_room_for_casts(function: &Function, cfg: &Cfg) -> bool {
    let is_header = |block: Block| function.blocks[block].terminator.is_loop_header();
    function.blocks.keys().filter(|&block| is_header(block)).all(|header| {
        function.blocks[header].terminator.edges().all(|edge| edge.arguments.is_empty())
            && !cfg.dominator(header).is_some_and(is_header)
    })
}

fn half(ty: Scalar) -> Scalar {
    Scalar::integer(4, ty.is_signed())
}

/// The values that may be live across a suspension: those used with one between them and the use.
fn suspended_values(
    function: &Function,
    cfg: &Cfg,
    yielding: &FxHashSet<FuncId>,
) -> EntitySet<Value> {
    let suspends = |value: &Value| match function.op(*value) {
        Op::Call { callee, .. } => yielding.contains(callee),
        op => *op == Op::Yield,
    };
    let suspending =
        cfg.order.iter().filter(|&&block| function.blocks[block].body.iter().any(suspends));
    let loops: FxHashSet<Block> = suspending.flat_map(|&block| cfg.loops_around(block)).collect();
    let (mut born, mut live, mut now) = (SecondaryMap::new(), EntitySet::new(), 0u32);
    for &block in &cfg.order {
        let data = &function.blocks[block];
        data.parameters.iter().for_each(|&parameter| born[parameter] = now);
        if loops.contains(&block) {
            live.extend(data.parameters.iter().copied());
            now += 1;
        }
        for value in &data.body {
            function.op(*value).for_each_operand(|it| live.extend((born[it] != now).then_some(it)));
            now += u32::from(suspends(value));
            born[*value] = now;
        }
        data.terminator.for_each_operand(|it| live.extend((born[it] != now).then_some(it)));
    }
    live
}

struct Choice {
    /// The values that change type.
    narrowed: EntitySet<Value>,
    /// The instructions whose 64-bit operands do.
    computed_narrow: EntitySet<Value>,
}

impl Choice {
    fn new(
        function: &Function,
        cfg: &Cfg,
        facts: &FunctionFacts,
        yielding: &FxHashSet<FuncId>,
    ) -> Self {
        let mut ranges = SecondaryMap::new();
        facts.ranges.iter().for_each(|&(value, lo, hi)| ranges[value] = Some((lo, hi)));
        let is_within = |value: Value, least: i128, greatest: i128| {
            let constant = function.as_constant(value).map(|bits| function.ty(value).number(bits));
            let range = constant.map(|number| (number, number)).or(ranges[value]);
            range.is_some_and(|(lo, hi)| least <= lo && hi <= greatest)
        };
        let is_small = |value: Value| {
            let wide =
                function.values[value].ty.filter(|ty| matches!(ty, Scalar::I64 | Scalar::U64));
            wide.map(half).is_some_and(|ty| is_within(value, ty.least(), ty.greatest()))
        };
        let suspended = suspended_values(function, cfg, yielding);
        let may_change = |value: Value| is_small(value) && !suspended.contains(value);

        let (mut narrowed, mut computed_narrow) = (EntitySet::new(), EntitySet::new());
        for value in function.instructions() {
            let is_same_in_32_bits = match *function.op(value) {
                Op::Compare { a, b, .. } if is_small(a) && is_small(b) => {
                    computed_narrow.insert(value);
                    continue;
                }
                Op::Unary { op: UnaryOp::Neg | UnaryOp::Not | UnaryOp::Abs, a } => is_small(a),
                Op::Binary { op, a, b, .. } if is_small(a) && is_small(b) => match op {
                    BinaryOp::MulHigh | BinaryOp::RotateLeft => false,
                    BinaryOp::Shl | BinaryOp::Shr => is_within(b, 0, 31),
                    BinaryOp::Div | BinaryOp::Rem => {
                        is_within(a, (-i32::MAX).into(), u32::MAX.into())
                    }
                    _ => true,
                },
                Op::Select { .. } => true,
                _ => false,
            };
            if is_same_in_32_bits && may_change(value) {
                narrowed.insert(value);
                computed_narrow.insert(value);
            }
        }
        for data in function.blocks.values().skip(1) {
            let has_wide_end =
                matches!(data.terminator, Terminator::Loop { end, .. } if !is_small(end));
            let parameters = data.parameters.iter().skip(has_wide_end.into());
            narrowed.extend(parameters.copied().filter(|&parameter| may_change(parameter)));
        }
        Self { narrowed, computed_narrow }
    }

    fn apply(&self, function: &mut Function, cfg: &Cfg) {
        let old_types: Vec<_> = function.values.values().map(|node| node.ty).collect();
        let old_type =
            |value: Value| old_types[value.as_u32() as usize].expect("an operand has a type");
        self.narrowed
            .iter()
            .for_each(|value| function.values[value].ty = Some(half(old_type(value))));
        for &block in &cfg.order {
            let mut body = Vec::new();
            for value in std::mem::take(&mut function.blocks[block].body) {
                let mut op = function.op(value).clone();
                op.map_operands(|operand| {
                    let ty = old_type(operand);
                    let is_halved = self.computed_narrow.contains(value) && ty.bytes() == 8;
                    convert(function, operand, if is_halved { half(ty) } else { ty }, &mut body)
                });
                function.values[value].op = op;
                body.push(value);
            }
            let mut terminator = std::mem::take(&mut function.blocks[block].terminator);
            for edge in terminator.edges_mut() {
                let types: Vec<Scalar> =
                    function.bound_by(edge).iter().map(|&it| function.ty(it)).collect();
                for (argument, ty) in edge.arguments.iter_mut().zip(types) {
                    *argument = convert(function, *argument, ty, &mut body);
                }
            }
            match &mut terminator {
                Terminator::Switch { value, .. } | Terminator::Return(Some(value)) => {
                    *value = convert(function, *value, old_type(*value), &mut body);
                }
                Terminator::Loop { end, .. } => {
                    let ty = function.ty(function.blocks[block].parameters[0]);
                    *end = convert(function, *end, ty, &mut body);
                    let before = cfg.dominator(block).expect("the entry is no header");
                    function.blocks[before].body.append(&mut body);
                }
                _ => {}
            }
            (function.blocks[block].body, function.blocks[block].terminator) = (body, terminator);
        }
    }
}

/// The value at this width. The arm of a `Select` that is not chosen may lose bits.
fn convert(function: &mut Function, value: Value, ty: Scalar, body: &mut Vec<Value>) -> Value {
    if function.ty(value) == ty {
        return value;
    }
    if let Some(bits) = function.as_constant(value) {
        return function.add(ty, Op::Const(ty.wrap(bits)));
    }
    let cast = function.add(ty, Op::Cast { a: value, fits: ty.bytes() == 8 });
    body.push(cast);
    cast
}

#[cfg(test)]
mod tests {
    use plimsoll_ir::text::parse;

    use super::*;

    /// The types of the instructions that compute with `v0 band mask`, once narrowed.
    fn widths(mask: u32) -> Vec<u32> {
        let text = format!(
            r#"
            entry0 = (name: "f", kind: Function, signature: (parameters: [], result: None), function: 1)
            fn0 = function i64 "g"
            block0(v0: i64):
                v1: i64 = and v0, {mask}:i64
                v2: i64 = add v1, 1:i64
                v3: i64 = div v2, 3:i64
                return v3
            fn1 = function () "f"
            block0:
                v0: ptr = alloc 8, 8
                v1: i64 = load v0
                v2: i64 = call fn0 v1
                return"#
        );
        let mut module = parse(&text).unwrap();
        let facts = plimsoll_prove::prove(&module);
        narrow_small_values(&mut module, &facts);
        plimsoll_ir::verify(&module).unwrap();
        let function = module.functions.values().next().unwrap();
        let computing =
            function.instructions().filter(|&it| matches!(function.op(it), Op::Binary { .. }));
        computing.map(|value| function.ty(value).bits()).collect()
    }

    #[test]
    fn only_what_fits_is_narrowed() {
        assert_eq!(widths(0x3fff_ffff), [64, 32, 32]);
        assert_eq!(widths(0x7fff_ffff), [64, 64, 64]);
    }
}
