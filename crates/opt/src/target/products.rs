//! Checks a product by comparing one factor with its limits, where the other is a constant or does
//! not change in a loop. A small core is then spared the high half of the product.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{BinaryOp, Block, Builder, Comparison, Function, Op, Overflow, Scalar, Value};
use rustc_hash::FxHashMap;

use crate::loops::{self, Loop};
use crate::vectorise::guards::{is_between, multiplicands};
use crate::with_builder;

/// The limits of a variable factor take two divisions.
const FEWEST_PASSES: u64 = 16;

pub(super) fn compare_factors(function: &mut Function, also_variables: bool) {
    let (cfg, loops) = loops::find(function);
    let loops: FxHashMap<Block, &Loop> = loops.iter().map(|it| (it.header, it)).collect();
    let mut homes = SecondaryMap::with_default(Function::ENTRY);
    for (block, data) in &function.blocks {
        data.parameters.iter().chain(&data.body).for_each(|&it| homes[it] = block);
    }
    // The outermost loop around a block in which a factor does not change, if it is long enough.
    let steady = |factor: Value, block: Block| {
        let around = cfg.loops_around(block).take_while(|&it| !cfg.is_in_loop(homes[factor], it));
        let around: Vec<&Loop> = around.map_while(|it| loops.get(&it).copied()).collect();
        let passes = around.iter().fold(1, |passes: u64, it| passes.saturating_mul(it.max_passes));
        around.last().filter(|_| also_variables && passes >= FEWEST_PASSES).map(|it| it.preheader)
    };
    let mut known = FxHashMap::default();
    with_builder(function, |builder| {
        for &block in &cfg.order {
            builder.switch_to(block);
            for value in std::mem::take(&mut builder.function_mut().blocks[block].body) {
                if let Op::Binary { op: BinaryOp::Mul, a, b, overflow: Overflow::Check(site) } =
                    *builder.function().op(value)
                {
                    builder.origin = builder.function().values[value].origin;
                    let ty = builder.ty(a);
                    let fits = [(a, b), (b, a)].into_iter().find_map(|(other, factor)| {
                        if let Some(bits) = builder.function().as_constant(factor) {
                            return Some(is_between(
                                builder,
                                other,
                                multiplicands(ty, ty.number(bits)),
                            ));
                        }
                        let is_constant = builder.function().as_constant(other).is_some();
                        let before =
                            steady(factor, block).filter(|_| ty.bytes() == 4 && !is_constant)?;
                        builder.switch_to(before);
                        let limits = *known
                            .entry((factor, before))
                            .or_insert_with(|| Limits::new(builder, factor));
                        builder.switch_to(block);
                        Some(limits.admit(builder, other))
                    });
                    if let Some(fits) = fits {
                        builder.check(fits, site);
                        builder.function_mut().values[value].op =
                            Op::Binary { op: BinaryOp::Mul, a, b, overflow: Overflow::Never };
                    }
                }
                builder.append(value);
            }
        }
    });
}

/// The least and the greatest number whose product with a factor fits.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    low: Value,
    /// Unsigned: from the least to the greatest.
    span: Value,
}

impl Limits {
    pub(crate) fn new(builder: &mut Builder, factor: Value) -> Self {
        let ty = builder.ty(factor);
        let unsigned = Scalar::integer(ty.bytes(), false);
        let (zero, one) = (builder.int(ty, 0), builder.int(unsigned, 1));
        let magnitude = builder.unary(plimsoll_ir::UnaryOp::Abs, factor);
        let magnitude = builder.cast(magnitude, unsigned);
        let divisor = builder.binary(BinaryOp::Max, magnitude, one);
        let [negative, positive] = [-ty.least(), ty.greatest()].map(|room| {
            let room = builder.int(unsigned, room);
            builder.binary(BinaryOp::Div, room, divisor)
        });
        // A negative factor exchanges the two, and then -1 would reach past the greatest number.
        let (flips, greatest) =
            (builder.compare(Comparison::Lt, factor, zero), builder.int(unsigned, ty.greatest()));
        let (below, above) =
            (builder.select(flips, positive, negative), builder.select(flips, negative, positive));
        let above = builder.binary(BinaryOp::Min, above, greatest);
        Self {
            low: builder.unary(plimsoll_ir::UnaryOp::Neg, below),
            span: builder.binary(BinaryOp::Add, below, above),
        }
    }

    pub(crate) fn admit(self, builder: &mut Builder, value: Value) -> Value {
        let value = builder.cast(value, builder.ty(self.span));
        let above = builder.binary(BinaryOp::Sub, value, self.low);
        builder.compare(Comparison::Le, above, self.span)
    }
}
