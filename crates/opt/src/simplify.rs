//! Folds constants, applies the rewrite rules and shares common subexpressions, in one walk down
//! the dominator tree.
//!
//! A value is only ever replaced by one that dominates it, so nothing moves above a check that it
//! relies on. Nothing here reasons about arithmetic: folding runs the operator itself.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use plimsoll_ir::{
    Block, Builder, Cfg, ConstId, Constant, Function, Incoming, Op, Overflow, Scalar, SiteId,
    Terminator, Value, fold,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Sites, rules, with_builder};

pub(crate) type Constants = PrimaryMap<ConstId, Constant>;

pub fn simplify(function: &mut Function, constants: &Constants, sites: &Sites) {
    simplify_once(function, constants, sites);
}

/// Says whether the control flow has changed, which may open more work.
pub(crate) fn simplify_once(function: &mut Function, constants: &Constants, sites: &Sites) -> bool {
    let cfg = Cfg::new(function);
    let incoming = function.incoming_arguments();
    let mut replaced = SecondaryMap::new();
    replaced.resize(function.values.len());
    let known = FxHashMap::with_capacity_and_hasher(function.values.len() / 4, FxBuildHasher);
    let replaced = with_builder(function, |builder| {
        let mut pass = Simplifier { builder, constants, sites, replaced, known };
        for (block, _) in cfg.dominator_preorder() {
            pass.forward_parameters(block, &incoming);
            let count = pass.function().blocks[block].body.len();
            if count > 0 {
                let mut body = Vec::with_capacity(count);
                pass.builder.switch_to(block);
                pass.take_instructions(block, &cfg, &mut body);
                pass.builder.function_mut().blocks[block].body = body;
            }
        }
        pass.replaced
    });
    function.map_operands(|operand| replaced[operand].unwrap_or(operand));
    function.remove_dead_code();
    crate::branches::simplify_branches(function)
}

struct Simplifier<'a> {
    builder: &'a mut Builder,
    constants: &'a Constants,
    sites: &'a Sites,
    replaced: SecondaryMap<Value, Option<Value>>,
    /// The latest instruction of each form, with its block. Once the walk has left a block's
    /// subtree it never returns, so an older one is never needed again.
    known: FxHashMap<(Option<Scalar>, Op), (Value, Block)>,
}

impl Simplifier<'_> {
    fn function(&self) -> &Function {
        self.builder.function()
    }

    fn current(&self, value: Value) -> Value {
        self.replaced[value].unwrap_or(value)
    }

    /// Replaces each parameter that receives one value on every edge, itself aside.
    fn forward_parameters(&mut self, block: Block, incoming: &Incoming) {
        let data = &self.builder.function().blocks[block];
        let counted = matches!(data.terminator, Terminator::Loop { .. });
        for &parameter in &data.parameters[usize::from(counted)..] {
            let mut sources =
                incoming.of(parameter).map(|it| self.current(it)).filter(|&it| it != parameter);
            let only = sources.next().filter(|&first| sources.all(|other| other == first));
            self.replaced[parameter] = only;
        }
    }

    /// Empties the block, and adds what remains of its instructions to `kept`.
    fn take_instructions(&mut self, block: Block, cfg: &Cfg, kept: &mut Vec<Value>) {
        for value in std::mem::take(&mut self.builder.function_mut().blocks[block].body) {
            let node = &mut self.builder.function_mut().values[value];
            node.op.map_operands(|it| self.replaced[it].unwrap_or(it));
            self.builder.origin = node.origin;
            if let Some(replacement) = rules::rewrite(self.builder, value) {
                self.take_instructions(block, cfg, kept);
                self.replaced[value] = Some(self.current(replacement));
            } else if self.keeps(value, block, cfg) {
                kept.push(value);
            }
        }
    }

    /// Simplifies an instruction, and says whether its block still lists it.
    fn keeps(&mut self, value: Value, block: Block, cfg: &Cfg) -> bool {
        let ty = self.function().values[value].ty;
        if let Some(folded) = ty.and_then(|ty| self.fold(ty, self.function().op(value))) {
            self.builder.function_mut().values[value].op = folded;
        }

        let function = self.builder.function();
        let (op, constant) = (function.op(value), |value| function.as_constant(value));
        let same = match *op {
            Op::Const(_) => return false,
            Op::Check { condition, .. } | Op::Assume { condition }
                if constant(condition) == Some(1) =>
            {
                return false;
            }
            Op::Check { condition, site }
                if crate::is_bounds_check(&self.sites[site])
                    && shareable_form(None, op)
                        .and_then(|it| self.known.get(&(None, it)))
                        .is_some_and(|it| cfg.dominates(it.1, block)) =>
            {
                // A load may rest on it, and the earlier one may be an `assert`.
                self.builder.function_mut().values[value].op = Op::Assume { condition };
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
                let Some(form) = shareable_form(ty, op) else { return true };
                let earlier = self.known.entry((ty, form)).or_insert((value, block));
                if earlier.0 == value || !cfg.dominates(earlier.1, block) {
                    *earlier = (value, block);
                    return true;
                }
                earlier.0
            }
        };
        self.replaced[value] = Some(same);
        false
    }

    fn fold(&self, ty: Scalar, op: &Op) -> Option<Op> {
        let function = self.function();
        let constant = |value| function.as_constant(value);
        let offset = |base: Value, bytes: u64| {
            let (base, earlier) = match *function.op(base) {
                Op::Offset { base, bytes } => (base, bytes),
                _ => (base, 0),
            };
            Some(Op::Offset { base, bytes: u32::try_from(bytes).ok()?.checked_add(earlier)? })
        };
        match *op {
            Op::Offset { base, bytes } => offset(base, bytes.into()),
            Op::Index { base, index, stride } => {
                offset(base, constant(index)?.checked_mul(stride.into())?)
            }
            Op::Load { address } => self.read_constant(ty, address).map(Op::Const),
            _ => fold::compute(function, ty, op, constant).map(Op::Const),
        }
    }

    fn read_constant(&self, ty: Scalar, address: Value) -> Option<u64> {
        let (base, offset) = crate::alias::split_offset(self.function(), address);
        let Op::ConstAddress(constant) = *self.function().op(base) else { return None };
        let bytes = self.constants[constant].bytes.get(offset as usize..)?;
        Some(ty.read(bytes.get(..ty.bytes() as usize)?))
    }
}

/// What two instructions must have in common for the later to repeat the earlier. Sites do not
/// count: once a check has passed, the same check cannot fail.
fn shareable_form(ty: Option<Scalar>, op: &Op) -> Option<Op> {
    use Op::*;
    match *op {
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
        | Select { .. } => Some(op.clone()),
        // An address that is shared across a `Yield` is derived again when the stream is lowered.
        Offset { .. } | Index { .. } => Some(op.clone()),
        _ => None,
    }
}
