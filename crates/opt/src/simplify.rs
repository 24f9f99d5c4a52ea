//! Folds constants, applies the rewrite rules and shares common subexpressions, in one walk down
//! the dominator tree.
//!
//! A value is only ever replaced by one that dominates it, so nothing moves above a check that it
//! relies on. Nothing here reasons about arithmetic: folding runs the operator itself.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use plimsoll_ir::{
    Block, Cfg, ConstId, Constant, Function, Op, Overflow, Scalar, SiteId, Terminator, Value, fold,
};
use rustc_hash::FxHashMap;

use crate::{Sites, rules, with_builder};

pub(crate) type Constants = PrimaryMap<ConstId, Constant>;

pub fn simplify(function: &mut Function, constants: &Constants, sites: &Sites) {
    simplify_once(function, constants, sites);
}

/// Says whether the control flow has changed, which may open more work.
pub(crate) fn simplify_once(function: &mut Function, constants: &Constants, sites: &Sites) -> bool {
    let cfg = Cfg::new(function);
    let incoming = function.incoming_arguments();
    let mut pass = Simplifier {
        function,
        constants,
        sites,
        replaced: SecondaryMap::new(),
        known: FxHashMap::default(),
    };
    for (block, _) in cfg.dominator_preorder() {
        pass.forward_parameters(block, &incoming);
        let mut body = Vec::new();
        pass.take_instructions(block, &cfg, &mut body);
        pass.function.blocks[block].body = body;
    }
    let replaced = pass.replaced;
    function.map_operands(|operand| replaced[operand].unwrap_or(operand));
    function.remove_dead_code();
    crate::branches::simplify_branches(function)
}

struct Simplifier<'a> {
    function: &'a mut Function,
    constants: &'a Constants,
    sites: &'a Sites,
    replaced: SecondaryMap<Value, Option<Value>>,
    /// The latest instruction of each form, with its block. Once the walk has left a block's
    /// subtree it never returns, so an older one is never needed again.
    known: FxHashMap<(Option<Scalar>, Op), (Value, Block)>,
}

impl Simplifier<'_> {
    fn current(&self, value: Value) -> Value {
        self.replaced[value].unwrap_or(value)
    }

    /// Replaces each parameter that receives one value on every edge, itself aside.
    fn forward_parameters(&mut self, block: Block, incoming: &SecondaryMap<Value, Vec<Value>>) {
        let data = &self.function.blocks[block];
        let counted = matches!(data.terminator, Terminator::Loop { .. });
        for &parameter in &data.parameters[usize::from(counted)..] {
            let mut sources = incoming[parameter]
                .iter()
                .map(|&it| self.current(it))
                .filter(|&it| it != parameter);
            let only = sources.next().filter(|&first| sources.all(|other| other == first));
            self.replaced[parameter] = only;
        }
    }

    /// Empties the block, and adds what remains of its instructions to `kept`.
    fn take_instructions(&mut self, block: Block, cfg: &Cfg, kept: &mut Vec<Value>) {
        for value in std::mem::take(&mut self.function.blocks[block].body) {
            let replaced = &self.replaced;
            self.function.values[value].op.map_operands(|it| replaced[it].unwrap_or(it));
            let rewritten = with_builder(self.function, |builder| {
                builder.switch_to(block);
                builder.origin = builder.function().values[value].origin;
                rules::rewrite(builder, value)
            });
            if let Some(replacement) = rewritten {
                self.take_instructions(block, cfg, kept);
                self.replaced[value] = Some(self.current(replacement));
            } else if self.keeps(value, block, cfg) {
                kept.push(value);
            }
        }
    }

    /// Simplifies an instruction, and says whether its block still lists it.
    fn keeps(&mut self, value: Value, block: Block, cfg: &Cfg) -> bool {
        let op = std::mem::replace(&mut self.function.values[value].op, Op::Parameter);
        let ty = self.function.values[value].ty;
        let op = self.fold(ty, op);
        self.function.values[value].op = op.clone();

        let constant = |value| self.function.as_constant(value);
        let same = match op {
            Op::Const(_) => return false,
            Op::Check { condition, .. } | Op::Assume { condition }
                if constant(condition) == Some(1) =>
            {
                return false;
            }
            Op::Check { condition, site }
                if crate::is_bounds_check(&self.sites[site])
                    && self.repeated(None, &op, block, cfg).is_some() =>
            {
                // A load may rest on it, and the earlier one may be an `assert`.
                self.function.values[value].op = Op::Assume { condition };
                return self.keeps(value, block, cfg);
            }
            Op::Select { condition, then, otherwise } if let Some(chosen) = constant(condition) => {
                if chosen == 1 {
                    then
                } else {
                    otherwise
                }
            }
            Op::Offset { base, bytes: 0 } => base,
            _ => {
                let Some(earlier) = self.repeated(ty, &op, block, cfg) else {
                    self.known
                        .extend(shareable_form(ty, op).map(|form| ((ty, form), (value, block))));
                    return true;
                };
                earlier
            }
        };
        self.replaced[value] = Some(same);
        false
    }

    /// The instruction that has already done the same on every path to the block.
    fn repeated(&self, ty: Option<Scalar>, op: &Op, block: Block, cfg: &Cfg) -> Option<Value> {
        let &(earlier, home) = self.known.get(&(ty, shareable_form(ty, op.clone())?))?;
        cfg.dominates(home, block).then_some(earlier)
    }

    fn fold(&self, ty: Option<Scalar>, op: Op) -> Op {
        let function = &*self.function;
        let constant = |value| function.as_constant(value);
        let offset = |base: Value, bytes: u64| {
            let (base, earlier) = match *function.op(base) {
                Op::Offset { base, bytes } => (base, bytes),
                _ => (base, 0),
            };
            Some(Op::Offset { base, bytes: u32::try_from(bytes).ok()?.checked_add(earlier)? })
        };
        let folded = ty.and_then(|ty| match op {
            Op::Offset { base, bytes } => offset(base, bytes.into()),
            Op::Index { base, index, stride } => {
                offset(base, constant(index)?.checked_mul(stride.into())?)
            }
            Op::Load { address } => self.read_constant(ty, address).map(Op::Const),
            _ => fold::compute(function, ty, &op, constant).map(Op::Const),
        });
        folded.unwrap_or(op)
    }

    fn read_constant(&self, ty: Scalar, address: Value) -> Option<u64> {
        let (base, offset) = crate::alias::split_offset(self.function, address);
        let Op::ConstAddress(constant) = *self.function.op(base) else { return None };
        let bytes = self.constants[constant].bytes.get(offset as usize..)?;
        Some(ty.read(bytes.get(..ty.bytes() as usize)?))
    }
}

/// What two instructions must have in common for the later to repeat the earlier. Sites do not
/// count: once a check has passed, the same check cannot fail.
fn shareable_form(ty: Option<Scalar>, op: Op) -> Option<Op> {
    use Op::*;
    match op {
        // A choice of pointers may not be live across a `Yield`.
        Select { .. } if ty == Some(Scalar::Ptr) => None,
        Binary { op, a, b, overflow } => {
            let overflow = if overflow == Overflow::Wrap { overflow } else { Overflow::Never };
            let (a, b) = if op.is_commutative() { (a.min(b), a.max(b)) } else { (a, b) };
            Some(Binary { op, a, b, overflow })
        }
        Check { condition, .. } => Some(Check { condition, site: SiteId::from_u32(0) }),
        Assume { .. }
        | Unary { .. }
        | Overflows { .. }
        | Compare { .. }
        | Cast { .. }
        | Bitcast { .. }
        | Select { .. } => Some(op),
        // An address that is shared across a `Yield` is derived again when the stream is lowered.
        Offset { .. } | Index { .. } => Some(op),
        _ => None,
    }
}
