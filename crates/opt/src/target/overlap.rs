//! Makes an entry's checks for overlap by comparing ends with starts, as wide as a pointer.
//!
//! That is exact unless a range is empty, which is tested only where it fails.

use plimsoll_ir::{
    BinaryOp, Block, Builder, Comparison, FaultKind, Function, Op, Program, Scalar, Shape, SiteId,
    Value,
};

use crate::with_builder;

/// The address and the size of each of two ranges. A size that is absent is zero.
type Pair = [(Value, Option<Value>); 2];

pub(super) fn compare_distances(
    function: &mut Function,
    program: &Program,
    pointer_bytes: u32,
    shapes: &mut Vec<(Block, Shape)>,
) {
    let sizes = (Scalar::integer(pointer_bytes, false), program.layout.instance_bytes());
    with_builder(function, |builder| {
        let origin = builder.function().blocks[Function::ENTRY].origin;
        let (body, terminator) = builder.rewrite(Function::ENTRY);
        for value in body {
            let (function, mut pairs) = (builder.function(), Vec::new());
            match *function.op(value) {
                Op::Check { condition, site }
                    if program.module.interface.sites[site].kind == FaultKind::Overlap
                        && find_pairs(function, condition, &mut pairs).is_some() =>
                {
                    builder.origin = function.values[value].origin;
                    shapes
                        .extend(pairs.into_iter().filter_map(|it| check(builder, it, sizes, site)));
                }
                _ => builder.append(value),
            }
        }
        builder.origin = origin;
        builder.terminate(terminator);
    });
}

/// Takes apart what [`Builder::check_entry`] writes.
fn find_pairs(function: &Function, condition: Value, pairs: &mut Vec<Pair>) -> Option<()> {
    let operands = |value, wanted| match *function.op(value) {
        Op::Binary { op, a, b, .. } if op == wanted => Some([a, b]),
        _ => None,
    };
    if let Some(both) = operands(condition, BinaryOp::And) {
        return both.into_iter().try_for_each(|it| find_pairs(function, it, pairs));
    }
    let Op::Compare { comparison: Comparison::Ge, a, b } = *function.op(condition) else {
        return None;
    };
    let (starts, ends) = (operands(a, BinaryOp::Max)?, operands(b, BinaryOp::Min)?);
    let range = |start, end| match operands(end, BinaryOp::Add) {
        Some([own, size]) if own == start => Some((start, Some(size))),
        _ => (start == end).then_some((start, None)),
    };
    pairs.push([range(starts[0], ends[0])?, range(starts[1], ends[1])?]);
    Some(())
}

/// Returns the block that seldom runs, if it needs one.
fn check(
    builder: &mut Builder,
    pair: Pair,
    (ty, instance_bytes): (Scalar, u32),
    site: SiteId,
) -> Option<(Block, Shape)> {
    let [first, second] = pair.map(|(_, size)| {
        let size = match builder.function().op(size?) {
            Op::InstanceBytes => builder.int(ty, instance_bytes),
            _ => builder.cast(size?, ty),
        };
        (builder.function().as_constant(size) != Some(0)).then_some(size)
    });
    let (first, second) = (first?, second?);
    let [from, to] = pair.map(|(start, _)| builder.cast(start, ty));
    let apart = in_order(builder, (from, first), (to, second));
    let zero = builder.int(ty, 0);
    let mut sizes = vec![first, second];
    sizes.retain(|&it| builder.function().as_constant(it).is_none());
    if sizes.is_empty() {
        builder.check(apart, site);
        return None;
    }
    let (next, doubt) = (builder.block(), builder.block());
    builder.branch(apart, next, doubt);
    builder.switch_to(doubt);
    let least = sizes.into_iter().reduce(|a, b| builder.binary(BinaryOp::Min, a, b))?;
    let is_empty = builder.compare(Comparison::Eq, least, zero);
    builder.check(is_empty, site);
    builder.jump(next, &[]);
    builder.switch_to(next);
    Some((doubt, Shape::Seldom))
}

/// Whether one of two ranges, each a start and a size, ends before the other starts.
pub(crate) fn in_order(
    builder: &mut Builder,
    first: (Value, Value),
    second: (Value, Value),
) -> Value {
    let [before, after] = [(first, second), (second, first)].map(|((start, size), (other, _))| {
        let end = builder.binary(BinaryOp::Add, start, size);
        builder.compare(Comparison::Le, end, other)
    });
    builder.binary(BinaryOp::Or, before, after)
}
