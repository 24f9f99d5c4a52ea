//! Drops unreachable blocks and unused nodes, and numbers the rest in the order that they print.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap};
use plimsoll_runtime::Scalar;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::cfg::reverse_postorder;
use crate::{Block, Function, Node, Op, Value};

impl Function {
    /// Renumbers blocks and values, so side tables made before it no longer apply.
    pub fn compact(&mut self) {
        let order = reverse_postorder(self);
        if !order.iter().copied().eq(self.blocks.keys()) {
            self.reorder_blocks(&order);
        }
        let count = self.values.len();
        let mut values = Renumbering {
            new_value: vec![None.into(); count],
            new: PrimaryMap::with_capacity(count),
            old: std::mem::take(&mut self.values),
            floating: FxHashMap::with_capacity_and_hasher((count / 2).min(400), FxBuildHasher),
        };
        for block in self.blocks.values_mut() {
            for list in [&mut block.parameters, &mut block.body] {
                list.iter_mut().for_each(|value| *value = values.define(*value));
            }
            block.terminator.map_operands(|operand| values.operand(operand));
        }
        self.values = values.new;
    }

    fn reorder_blocks(&mut self, order: &[Block]) {
        let mut new_block: Vec<PackedOption<Block>> = vec![None.into(); self.blocks.len()];
        for (position, block) in order.iter().enumerate() {
            new_block[block.index()] = Block::new(position).into();
        }
        self.blocks = order.iter().map(|&block| std::mem::take(&mut self.blocks[block])).collect();
        for block in self.blocks.values_mut() {
            for edge in block.terminator.edges_mut() {
                edge.block =
                    new_block[edge.block.index()].expect("a loop header precedes its back edges");
            }
        }
    }
}

struct Renumbering {
    old: PrimaryMap<Value, Node>,
    new: PrimaryMap<Value, Node>,
    new_value: Vec<PackedOption<Value>>,
    /// Equal floating values become one, so that passes can compare them by id.
    floating: FxHashMap<(Option<Scalar>, u8, u64), Value>,
}

impl Renumbering {
    fn define(&mut self, value: Value) -> Value {
        let mut op = std::mem::replace(&mut self.old[value].op, Op::Parameter);
        op.map_operands(|operand| self.operand(operand));
        let renumbered = self.new.push(Node { op, ..self.old[value] });
        self.new_value[value.index()] = renumbered.into();
        renumbered
    }

    #[inline]
    fn operand(&mut self, value: Value) -> Value {
        self.new_value[value.index()].expand().unwrap_or_else(|| self.float(value))
    }

    fn float(&mut self, value: Value) -> Value {
        let node = &mut self.old[value];
        let key = match node.op {
            Op::Const(bits) => (node.ty, 0, bits),
            Op::FieldAddress(field) => (node.ty, 1, field.index() as u64),
            Op::ConstAddress(constant) => (node.ty, 2, constant.index() as u64),
            Op::Instance => (node.ty, 3, 0),
            Op::InstanceBytes => (node.ty, 4, 0),
            _ => panic!("{value} is used where its definition does not reach"),
        };
        let moved =
            || self.new.push(Node { op: std::mem::replace(&mut node.op, Op::Parameter), ..*node });
        let renumbered = *self.floating.entry(key).or_insert_with(moved);
        self.new_value[value.index()] = renumbered.into();
        renumbered
    }
}
