//! Finds the values that need no instruction: constants, fixed addresses, and conversions that
//! leave canonical bits as they are. It also takes each pointer apart for the addressing forms.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use plimsoll_ir::{BinaryOp, Cfg, FuncId, Function, Op, Overflow, Program, Scalar, Value, ops};
use plimsoll_runtime::vm::Region;

use super::Linker;
use super::code::{Register, Source};

/// `base + index * stride + offset`, which wraps at 32 bits as the VM's addresses do.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub base: Source,
    pub index: Option<(Register, u32)>,
    pub offset: u32,
}

impl Address {
    fn plain(base: Source) -> Self {
        Self { base, index: None, offset: 0 }
    }

    fn plus(self, bytes: u32) -> Self {
        match self.base {
            Source::Constant(base) => {
                let offset = (base as u32).wrapping_add(bytes);
                Self { base: Source::Constant(base >> 32 << 32 | u64::from(offset)), ..self }
            }
            Source::Register(_) => Self { offset: self.offset.wrapping_add(bytes), ..self },
        }
    }
}

/// `index * stride + offset`.
struct Line {
    index: Source,
    stride: u32,
    offset: u32,
}

#[derive(Default)]
pub(super) struct Sources {
    shared: SecondaryMap<Value, Option<Source>>,
    addresses: SecondaryMap<Value, Option<Address>>,
}

/// The register that an instruction or a parameter writes.
pub(super) fn own_register(value: Value) -> Register {
    Register::new(value.index())
}

impl Sources {
    pub(super) fn new(program: &Program, id: FuncId, cfg: &Cfg, linker: &mut Linker) -> Self {
        let (function, layout) = (&program.module.functions[id], &program.layout);
        let in_instance = |offset| Source::Constant(Region::Instance.pointer(offset));
        let (mut sources, tested) = (Self::default(), tested_values(function));
        let mut note_floating = |sources: &mut Self, value| {
            sources.shared[value] = Some(match *function.op(value) {
                Op::Const(bits) => Source::Constant(bits),
                Op::FieldAddress(field) => in_instance(layout.fields[field]),
                Op::ConstAddress(id) => Source::Constant(linker.constant_pointer(program, id)),
                Op::Instance => in_instance(0),
                Op::InstanceBytes => Source::Constant(layout.instance_bytes().into()),
                _ => return,
            });
        };
        for block in cfg.order.iter().map(|&block| &function.blocks[block]) {
            for &value in &block.body {
                function.op(value).for_each_operand(|operand| note_floating(&mut sources, operand));
                match *function.op(value) {
                    Op::Alloc { .. } => {
                        sources.shared[value] = Some(in_instance(layout.allocation(id, value)));
                    }
                    Op::Cast { a, fits }
                        if keeps_bits(function.ty(a), function.ty(value), fits) =>
                    {
                        sources.shared[value] = Some(sources.of(a));
                    }
                    Op::Bitcast { a }
                        if ![a, value].map(|it| function.ty(it)).contains(&Scalar::I32) =>
                    {
                        sources.shared[value] = Some(sources.of(a));
                    }
                    Op::Binary { op, a, b, overflow: Overflow::Wrap | Overflow::Never }
                        if let (Source::Constant(x), Source::Constant(y)) =
                            (sources.of(a), sources.of(b)) =>
                    {
                        sources.shared[value] =
                            Some(Source::Constant(ops::binary(op, function.ty(a), x, y)));
                    }
                    Op::Offset { base, bytes } => sources.displace(value, base, bytes),
                    Op::Index { base, index, stride } => sources.index(
                        value,
                        base,
                        sources.line(function, &tested, base, index, stride),
                    ),
                    _ => {}
                }
            }
            block.terminator.for_each_operand(|operand| note_floating(&mut sources, operand));
        }
        sources
    }

    pub(super) fn of(&self, value: Value) -> Source {
        self.shared[value].unwrap_or(Source::Register(own_register(value)))
    }

    pub(super) fn address(&self, pointer: Value) -> Address {
        self.addresses[pointer].unwrap_or(Address::plain(self.of(pointer)))
    }

    fn displace(&mut self, value: Value, base: Value, bytes: u32) {
        let address = self.address(base).plus(bytes);
        if let Address { base, index: None, offset: 0 } = address {
            self.shared[value] = Some(base);
        }
        self.addresses[value] = Some(address);
    }

    /// Takes sums with constants, and products with them, out of an index and into the access.
    /// An index stays whole for an array of the instance, or a check, which the access can absorb.
    fn line(
        &self,
        function: &Function,
        tested: &EntitySet<Value>,
        base: Value,
        index: Value,
        stride: u32,
    ) -> Line {
        let mut line = Line { index: self.of(index), stride, offset: 0 };
        let is_in_instance = matches!(self.address(base).base, Source::Constant(it) if Region::Instance.offset(it).is_some());
        while let Source::Register(register) = line.index
            && let value = Value::new(register.index())
            && let Op::Binary { op, a, b, overflow } = *function.op(value)
            && !is_in_instance
            && !tested.contains(value)
            && (overflow == Overflow::Never
                || overflow == Overflow::Wrap && function.ty(a).bits() >= 32)
        {
            let (index, constant) = match (self.of(a), self.of(b)) {
                (index, Source::Constant(bits)) => (index, bits as u32),
                (Source::Constant(bits), index) if op.is_commutative() => (index, bits as u32),
                _ => break,
            };
            let (stride, scaled) = (line.stride, line.stride.wrapping_mul(constant));
            line = match op {
                BinaryOp::Add => Line { index, stride, offset: line.offset.wrapping_add(scaled) },
                BinaryOp::Sub => Line { index, stride, offset: line.offset.wrapping_sub(scaled) },
                BinaryOp::Mul => Line { index, stride: scaled, ..line },
                _ => break,
            };
        }
        line
    }

    fn index(&mut self, value: Value, base: Value, Line { index, stride, offset }: Line) {
        match index {
            Source::Register(index) if stride != 0 => {
                let unindexed = Some(self.address(base)).filter(|address| address.index.is_none());
                let address = unindexed.unwrap_or(Address::plain(self.of(base))).plus(offset);
                self.addresses[value] = Some(Address { index: Some((index, stride)), ..address });
            }
            Source::Register(_) => self.displace(value, base, offset),
            Source::Constant(index) => {
                self.displace(value, base, (index as u32).wrapping_mul(stride).wrapping_add(offset))
            }
        }
    }
}

/// The values that are compared, perhaps after a conversion.
fn tested_values(function: &Function) -> EntitySet<Value> {
    let mut tested = EntitySet::new();
    for value in function.instructions() {
        if let Op::Compare { a, b, .. } = *function.op(value) {
            for operand in [a, b] {
                tested.insert(if let Op::Cast { a, .. } = *function.op(operand) {
                    a
                } else {
                    operand
                });
            }
        }
    }
    tested
}

fn keeps_bits(from: Scalar, to: Scalar, fits: bool) -> bool {
    let widens = || to.least() <= from.least() && from.greatest() <= to.greatest();
    from == to || !from.is_float() && !to.is_float() && (fits || to.bytes() == 8 || widens())
}
