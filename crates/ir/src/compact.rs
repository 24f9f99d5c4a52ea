//! Drops unreachable blocks and unused nodes, and numbers the rest in the order that they print.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::cfg::reverse_postorder;
use crate::{Block, Function, Node, Op, Value};

impl Function {
    /// Renumbers blocks and values, so side tables made before it no longer apply.
    pub fn compact(&mut self) {
        let order = reverse_postorder(self);
        let mut new_block: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        new_block.resize(self.blocks.len());
        let mut blocks = PrimaryMap::with_capacity(order.len());
        for &block in &order {
            new_block[block] = Some(blocks.push(std::mem::take(&mut self.blocks[block])));
        }

        let mut values = Renumbering {
            new_value: SecondaryMap::with_capacity(self.values.len()),
            new: PrimaryMap::with_capacity(self.values.len()),
            old: std::mem::take(&mut self.values),
            floating: FxHashMap::default(),
        };
        values.new_value.resize(values.old.len());
        for block in blocks.values_mut() {
            for value in block.parameters.iter_mut().chain(&mut block.body) {
                *value = values.define(*value);
            }
            block.terminator.map_operands(|operand| values.operand(operand));
            for edge in block.terminator.edges_mut() {
                edge.block = new_block[edge.block].expect("a loop header precedes its back edges");
            }
        }
        self.blocks = blocks;
        self.values = values.new;
    }
}

struct Renumbering {
    old: PrimaryMap<Value, Node>,
    new: PrimaryMap<Value, Node>,
    new_value: SecondaryMap<Value, Option<Value>>,
    /// Equal floating values become one, so that passes can compare them by id.
    floating: FxHashMap<(Option<plimsoll_runtime::Scalar>, Op), Value>,
}

impl Renumbering {
    fn define(&mut self, value: Value) -> Value {
        let mut op = std::mem::replace(&mut self.old[value].op, Op::Parameter);
        op.map_operands(|operand| self.operand(operand));
        let renumbered = self.new.push(Node { op, ..self.old[value] });
        self.new_value[value] = Some(renumbered);
        renumbered
    }

    fn operand(&mut self, value: Value) -> Value {
        *self.new_value[value].get_or_insert_with(|| {
            let node = &self.old[value];
            assert!(node.op.is_floating(), "{value} is used where its definition does not reach");
            let key = (node.ty, node.op.clone());
            *self.floating.entry(key).or_insert_with(|| self.new.push(node.clone()))
        })
    }
}
