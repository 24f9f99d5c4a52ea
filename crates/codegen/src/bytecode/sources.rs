//! Finds the values that need no instruction: constants, fixed addresses, and conversions that
//! leave canonical bits as they are. It also takes each pointer apart for the addressing forms.

use cranelift_entity::{EntityRef, SecondaryMap};
use plimsoll_ir::{Cfg, FuncId, Op, Program, Scalar, Value};
use plimsoll_runtime::vm::Region;

use super::Linker;
use super::code::{Register, Source};

/// `base + index * stride + offset`.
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

    fn plus(self, bytes: u64) -> Option<Self> {
        Some(match self.base {
            Source::Constant(base) => {
                Self { base: Source::Constant(base.wrapping_add(bytes)), ..self }
            }
            Source::Register(_) => {
                Self { offset: self.offset.checked_add(bytes.try_into().ok()?)?, ..self }
            }
        })
    }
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
        let mut sources = Self::default();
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
                    Op::Offset { base, bytes } => sources.displace(value, base, bytes.into()),
                    Op::Index { base, index, stride } => sources.index(value, base, index, stride),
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

    fn displace(&mut self, value: Value, base: Value, bytes: u64) {
        // No object is 4 GiB long, so a check has failed before anything uses such an address.
        let address = self.address(base).plus(bytes).unwrap_or(Address::plain(Source::Constant(0)));
        if let Address { base, index: None, offset: 0 } = address {
            self.shared[value] = Some(base);
        }
        self.addresses[value] = Some(address);
    }

    fn index(&mut self, value: Value, base: Value, index: Value, stride: u32) {
        match self.of(index) {
            Source::Register(index) if stride != 0 => {
                let unindexed = Some(self.address(base)).filter(|address| address.index.is_none());
                let address = unindexed.unwrap_or(Address::plain(self.of(base)));
                self.addresses[value] = Some(Address { index: Some((index, stride)), ..address });
            }
            Source::Register(_) => self.displace(value, base, 0),
            Source::Constant(index) => {
                self.displace(value, base, index.wrapping_mul(stride.into()))
            }
        }
    }
}

fn keeps_bits(from: Scalar, to: Scalar, fits: bool) -> bool {
    let widens = || to.least() <= from.least() && from.greatest() <= to.greatest();
    from == to || !from.is_float() && !to.is_float() && (fits || to.bytes() == 8 || widens())
}
