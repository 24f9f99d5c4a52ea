//! Names a place by what is known of it at compile time, and tells whether two places meet.

use crate::hir::{DataId, ExprId, LocalId};

/// One reference of a function: a parameter, a variable or the value of an expression.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Holder(u32);
cranelift_entity::entity_impl!(Holder, "holder");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Root {
    Local(LocalId),
    /// The value of an expression that is no place, or of a constant.
    Temporary(ExprId),
    Data(DataId),
    /// All that a reference covers.
    Target(Holder),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Field(u32),
    /// An element, with its position if that is constant.
    Element(Option<u64>),
    /// Some elements, with their range if that is constant. It is always the last step.
    Range(Option<(u64, u64)>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path {
    pub root: Root,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    Never,
    /// Only values can decide.
    Possible,
    Certain,
}

impl From<Root> for Path {
    fn from(root: Root) -> Self {
        Self { root, steps: Vec::new() }
    }
}

impl Step {
    /// The fields or elements that the step covers.
    fn positions(self) -> Option<(u64, u64)> {
        match self {
            Self::Field(position) => Some((position.into(), u64::from(position) + 1)),
            Self::Element(position) => position.map(|it| (it, it.saturating_add(1))),
            Self::Range(range) => range,
        }
    }
}

impl Path {
    /// Positions within a range are forgotten, so that a loop makes only finitely many paths.
    pub fn push(&mut self, step: Step) {
        match (self.steps.last_mut(), step) {
            (Some(last @ Step::Range(_)), Step::Element(_)) => *last = Step::Element(None),
            (Some(last @ Step::Range(_)), _) => *last = Step::Range(None),
            _ => self.steps.push(step),
        }
    }

    pub fn extended(&self, steps: &[Step]) -> Self {
        let mut path = self.clone();
        steps.iter().for_each(|&step| path.push(step));
        path
    }

    /// Places with different roots count as apart.
    pub fn overlap(&self, other: &Self) -> Overlap {
        if self.root != other.root {
            return Overlap::Never;
        }
        let mut overlap = Overlap::Certain;
        for depth in 0..self.steps.len().max(other.steps.len()) {
            let (a, b) = (self.steps.get(depth), other.steps.get(depth));
            match (a.map(|it| it.positions()), b.map(|it| it.positions())) {
                (Some(Some(a)), Some(Some(b))) if a.0.max(b.0) >= a.1.min(b.1) => {
                    return Overlap::Never;
                }
                (Some(Some(_)), Some(Some(_))) => {}
                (Some(_), Some(_)) => overlap = Overlap::Possible,
                // One place holds the other, which shares a byte with it unless it is empty.
                _ => match a.or(b) {
                    Some(Step::Range(Some((start, end)))) if start >= end => return Overlap::Never,
                    Some(Step::Range(None)) => overlap = Overlap::Possible,
                    _ => {}
                },
            }
        }
        overlap
    }
}
