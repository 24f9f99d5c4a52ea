//! What a program's proofs take for granted of its private data, in a form that a hot swap can test.

use std::fmt::Write;

use crate::{
    ConstId, FieldId, FuncId, Function, Location, Module, Op, Overflow, Scalar, SiteId, Terminator,
};

/// Holds of one private field whenever the program is not running. The first value meets it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invariant {
    pub rules: Vec<Rule>,
    pub relations: Vec<Relation>,
}

/// A demand on one part of a value. `offset` is from the start of the field or the element.
#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    /// The number is as in the field's first value, or in one of the sets that apply at its place.
    Number { offset: u32, ty: Scalar, allowed: Vec<(Places, Numbers)> },
    /// Each element meets `each`.
    Array { offset: u32, length: u32, stride: u32, each: Vec<Rule> },
    /// The tag is one of these discriminants, and the value meets that variant's rules.
    Enum { offset: u32, tag: Scalar, variants: Vec<(i64, Vec<Rule>)> },
}

/// The offsets in a field that lie within `bytes` of `first`, `first + stride` and so on to `last`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Places {
    pub first: u32,
    pub last: u32,
    pub stride: u32,
    pub bytes: u32,
}

/// `least`, `least + stride` and so on to `greatest`, where no bit of `zeros` is set and every bit
/// of `ones` is. All are canonical bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Numbers {
    pub least: u64,
    pub greatest: u64,
    pub stride: u64,
    pub zeros: u64,
    pub ones: u64,
}

/// In at least one case, the constant and the addends come to at least 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Relation {
    pub cases: Vec<(i128, Vec<Addend>)>,
}

/// A multiple of the total of `count` numbers in a field, which lie `stride` bytes apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Addend {
    pub field: FieldId,
    pub offset: u32,
    pub ty: Scalar,
    pub count: u32,
    pub stride: u32,
    pub factor: i128,
}

impl Module {
    /// The code of these functions and of all that they call, without what depends on the rest of
    /// the program. Where two programs give the same text, the functions give the same answers.
    pub fn portable_text(&self, roots: &[FuncId]) -> String {
        let (mut order, mut text, mut done) = (roots.to_vec(), String::new(), 0);
        while let Some(&id) = order.get(done) {
            let mut function = Function { name: String::new(), ..self.functions[id].clone() };
            for node in function.values.values_mut() {
                match &mut node.op {
                    Op::Call { callee, .. } => {
                        if !order.contains(callee) {
                            order.push(*callee);
                        }
                        let position = order.iter().take_while(|it| *it != callee).count();
                        *callee = FuncId::from_u32(position as u32);
                    }
                    Op::ConstAddress(constant) => {
                        _ = write!(text, "{:?}", self.constants[*constant].bytes);
                        *constant = ConstId::from_u32(0);
                    }
                    Op::Check { site, .. }
                    | Op::Disjoint { site, .. }
                    | Op::Binary { overflow: Overflow::Check(site), .. } => {
                        *site = SiteId::from_u32(0)
                    }
                    _ => {}
                }
            }
            for block in function.blocks.values_mut() {
                if let Terminator::Loop { location, .. } = &mut block.terminator {
                    *location = Location::default();
                }
            }
            _ = write!(text, "{function}");
            done += 1;
        }
        text
    }
}
