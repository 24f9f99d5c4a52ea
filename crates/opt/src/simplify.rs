//! Folds constants and shares common subexpressions, in one walk down the dominator tree.
//!
//! A value is only ever replaced by one that dominates it, so nothing moves above a check that it
//! relies on. No rule here reasons about arithmetic: folding runs the operator itself.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use plimsoll_ir::{
    Block, Cfg, ConstId, Constant, Function, Op, Overflow, Scalar, SiteId, Terminator, Value, fold,
};
use rustc_hash::FxHashMap;

pub(crate) type Constants = PrimaryMap<ConstId, Constant>;

pub fn simplify(function: &mut Function, constants: &Constants) {
    let cfg = Cfg::new(function);
    let incoming = function.incoming_arguments();
    let mut pass = Simplifier {
        function,
        constants,
        replaced: SecondaryMap::new(),
        known: FxHashMap::default(),
    };
    for (block, _) in cfg.dominator_preorder() {
        pass.forward_parameters(block, &incoming);
        let mut body = std::mem::take(&mut pass.function.blocks[block].body);
        body.retain(|&value| pass.keeps(value, block, &cfg));
        pass.function.blocks[block].body = body;
    }
    let replaced = pass.replaced;
    function.map_operands(|operand| replaced[operand].unwrap_or(operand));
    function.remove_dead_code();
    crate::branches::simplify_branches(function);
}

struct Simplifier<'a> {
    function: &'a mut Function,
    constants: &'a Constants,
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

    /// Simplifies an instruction, and says whether its block still lists it.
    fn keeps(&mut self, value: Value, block: Block, cfg: &Cfg) -> bool {
        let mut op = std::mem::replace(&mut self.function.values[value].op, Op::Parameter);
        op.map_operands(|operand| self.current(operand));
        let ty = self.function.values[value].ty;
        let op = self.fold(ty, op);
        self.function.values[value].op = op.clone();

        let constant = |value| self.function.as_constant(value);
        let same = match op {
            Op::Const(_) => return false,
            Op::Check { condition, .. } if constant(condition) == Some(1) => return false,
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
                match self.known.get(&(ty, form.clone())) {
                    Some(&(earlier, home)) if cfg.dominates(home, block) => earlier,
                    _ => {
                        self.known.insert((ty, form), (value, block));
                        return true;
                    }
                }
            }
        };
        self.replaced[value] = Some(same);
        false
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
        let (base, offset) = match *self.function.op(address) {
            Op::Offset { base, bytes } => (base, bytes),
            _ => (address, 0),
        };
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
        Unary { .. }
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
