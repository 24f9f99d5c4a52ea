//! Types during inference, and their unification.
//!
//! A type is a head with arguments, interned. Lengths and other const arguments are types too, so
//! one procedure infers both. Types share structure, so every walk remembers where it has been.

use std::rc::Rc;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};

use super::items::AdtId;
use crate::hir::{FloatType, IntType};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ty(u32);
entity_impl!(Ty, "ty");

impl Ty {
    /// Fits everywhere and draws no complaint. It stands for a type that has had its error, and
    /// for the parameters of a generic function that nothing instantiates.
    pub const UNKNOWN: Ty = Ty(0);
    pub const UNIT: Ty = Ty(1);
    pub const BOOL: Ty = Ty(2);
    pub const TEXT: Ty = Ty(3);
    pub const WORD: Ty = Ty(4);
    pub const BYTE: Ty = Ty(5);
    pub const FLOAT: Ty = Ty(6);
}

/// What an inference variable may become.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Any,
    Integer,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Unknown,
    Var(Class),
    Unit,
    Bool,
    Text,
    Int(IntType),
    Float(FloatType),
    /// Takes the fraction bits.
    Fixed,
    /// Takes the limb count and the fraction bits.
    Multiword,
    /// By its place in the checker's list of undeclared names.
    Opaque(usize),
    Tuple,
    /// Takes the element and the length.
    Array,
    /// Takes the element and, if it has one, the longest length.
    Slice,
    Ref {
        mutable: bool,
    },
    Adt(AdtId),
    Const(i128),
}

impl Head {
    pub fn is_integer(self) -> bool {
        matches!(self, Head::Int(_) | Head::Var(Class::Integer))
    }

    pub fn is_float(self) -> bool {
        matches!(self, Head::Float(_) | Head::Var(Class::Float))
    }

    /// A number that fits one register.
    pub fn is_scalar_number(self) -> bool {
        self.is_integer() || self.is_float() || self == Head::Fixed
    }

    pub fn is_number(self) -> bool {
        self.is_scalar_number() || self == Head::Multiword
    }
}

struct Node {
    head: Head,
    args: Rc<[Ty]>,
    /// Is a variable, or was built from one.
    open: bool,
    /// Is `UNKNOWN`, or was built from it.
    unknown: bool,
    /// The same type, better known.
    link: Option<Ty>,
    /// Bounds the length of the links that lead here.
    rank: u32,
}

pub struct Table {
    nodes: PrimaryMap<Ty, Node>,
    interned: FxHashMap<(Head, Rc<[Ty]>), Ty>,
    no_args: Rc<[Ty]>,
}

/// One unification: what it has bound, so that it can be undone, and the pairs it has seen.
#[derive(Default)]
struct Attempt {
    bound: Vec<Ty>,
    seen: FxHashSet<(Ty, Ty)>,
}

impl Table {
    pub fn new(word_bits: u8) -> Table {
        let mut table = Table {
            nodes: PrimaryMap::new(),
            interned: FxHashMap::default(),
            no_args: Rc::new([]),
        };
        let (word, byte) = (Head::Int(IntType::word(word_bits)), Head::Int(IntType::BYTE));
        let float = Head::Float(FloatType::Float);
        for head in [Head::Unknown, Head::Unit, Head::Bool, Head::Text, word, byte, float] {
            table.make(head, &[]);
        }
        table
    }

    pub fn make(&mut self, head: Head, args: &[Ty]) -> Ty {
        let args: Rc<[Ty]> = args.iter().map(|&arg| self.root(arg)).collect();
        *self.interned.entry((head, args.clone())).or_insert_with(|| {
            let open = args.iter().any(|&arg| self.nodes[arg].open);
            let unknown = head == Head::Unknown || args.iter().any(|&arg| self.nodes[arg].unknown);
            self.nodes.push(Node { head, args, open, unknown, link: None, rank: 0 })
        })
    }

    pub fn constant(&mut self, value: i128) -> Ty {
        self.make(Head::Const(value), &[])
    }

    pub fn fresh(&mut self, class: Class) -> Ty {
        let (head, args) = (Head::Var(class), self.no_args.clone());
        self.nodes.push(Node { head, args, open: true, unknown: false, link: None, rank: 0 })
    }

    fn root(&self, mut ty: Ty) -> Ty {
        while let Some(next) = self.nodes[ty].link {
            ty = next;
        }
        ty
    }

    pub fn head(&self, ty: Ty) -> Head {
        self.nodes[self.root(ty)].head
    }

    pub fn args(&self, ty: Ty) -> Rc<[Ty]> {
        self.nodes[self.root(ty)].args.clone()
    }

    pub fn arg(&self, ty: Ty, index: usize) -> Ty {
        self.nodes[self.root(ty)].args[index]
    }

    /// The value of a const argument, if it is known.
    pub fn value(&self, ty: Ty) -> Option<i128> {
        match self.head(ty) {
            Head::Const(value) => Some(value),
            _ => None,
        }
    }

    /// Whether inference has yet to settle some part of the type.
    pub fn is_open(&mut self, ty: Ty) -> bool {
        let ty = self.resolve(ty);
        self.nodes[ty].open
    }

    pub fn has_unknown(&mut self, ty: Ty) -> bool {
        let ty = self.resolve(ty);
        self.nodes[ty].unknown
    }

    /// Replaces each bound variable. Types that are no longer open are then equal by id.
    pub fn resolve(&mut self, ty: Ty) -> Ty {
        self.resolve_with(ty, &mut FxHashMap::default())
    }

    fn resolve_with(&mut self, ty: Ty, done: &mut FxHashMap<Ty, Ty>) -> Ty {
        let ty = self.root(ty);
        let node = &self.nodes[ty];
        if !node.open || node.args.is_empty() {
            return ty;
        }
        if let Some(&resolved) = done.get(&ty) {
            return resolved;
        }
        let (head, args) = (node.head, node.args.clone());
        let args: Vec<Ty> = args.iter().map(|&arg| self.resolve_with(arg, done)).collect();
        let resolved = self.make(head, &args);
        if !self.nodes[resolved].open {
            self.nodes[ty].link = Some(resolved);
        }
        done.insert(ty, resolved);
        resolved
    }

    /// The unbound variables of a type.
    pub fn variables(&self, ty: Ty) -> Vec<Ty> {
        let (mut found, mut seen, mut stack) = (Vec::new(), FxHashSet::default(), vec![ty]);
        while let Some(ty) = stack.pop() {
            let ty = self.root(ty);
            let node = &self.nodes[ty];
            if node.open && seen.insert(ty) {
                match node.head {
                    Head::Var(_) => found.push(ty),
                    _ => stack.extend(node.args.iter()),
                }
            }
        }
        found
    }

    /// Gives the type of each literal in `ty` its default.
    pub fn default_literals(&mut self, ty: Ty) {
        for variable in self.variables(ty) {
            match self.head(variable) {
                Head::Var(Class::Integer) => self.nodes[variable].link = Some(Ty::WORD),
                Head::Var(Class::Float) => self.nodes[variable].link = Some(Ty::FLOAT),
                _ => {}
            }
        }
    }

    /// Closes the type: literals take their defaults, and whatever else is open becomes `Word`.
    pub fn close(&mut self, ty: Ty) -> Ty {
        if self.is_open(ty) {
            self.default_literals(ty);
            for variable in self.variables(ty) {
                self.nodes[variable].link = Some(Ty::WORD);
            }
        }
        self.resolve(ty)
    }

    /// Makes two types equal, or changes nothing.
    pub fn unify(&mut self, a: Ty, b: Ty) -> bool {
        let mut attempt = Attempt::default();
        let equal = self.unify_in(a, b, &mut attempt);
        if !equal {
            self.undo(attempt);
        }
        equal
    }

    pub fn could_unify(&mut self, a: Ty, b: Ty) -> bool {
        let mut attempt = Attempt::default();
        let equal = self.unify_in(a, b, &mut attempt);
        self.undo(attempt);
        equal
    }

    fn undo(&mut self, attempt: Attempt) {
        for variable in attempt.bound {
            self.nodes[variable].link = None;
        }
    }

    fn unify_in(&mut self, a: Ty, b: Ty, attempt: &mut Attempt) -> bool {
        let (a, b) = (self.root(a), self.root(b));
        if a == b {
            return true;
        }
        let (variable, target) =
            match (self.nodes[a].head, self.nodes[b].head) {
                (Head::Var(x), Head::Var(y)) if x == y => {
                    if self.nodes[a].rank < self.nodes[b].rank { (a, b) } else { (b, a) }
                }
                (Head::Var(Class::Any), _) => (a, b),
                (_, Head::Var(Class::Any)) => (b, a),
                (Head::Var(_), _) => (a, b),
                (_, Head::Var(_)) => (b, a),
                (Head::Unknown, _) | (_, Head::Unknown) => {
                    let open = [self.variables(a), self.variables(b)].concat();
                    return open.into_iter().all(|part| self.unify_in(part, Ty::UNKNOWN, attempt));
                }
                (x, y) => {
                    let (left, right) = (self.args(a), self.args(b));
                    if x != y || left.len() != right.len() {
                        return false;
                    }
                    return !attempt.seen.insert((a, b))
                        || left.iter().zip(&*right).all(|(&x, &y)| self.unify_in(x, y, attempt));
                }
            };
        let head = self.nodes[target].head;
        let admitted = match self.nodes[variable].head {
            Head::Var(Class::Integer) => head.is_integer() || head == Head::Unknown,
            Head::Var(Class::Float) => head.is_float() || head == Head::Unknown,
            _ => self.nodes[target].args.is_empty() || !self.variables(target).contains(&variable),
        };
        if admitted {
            self.nodes[variable].link = Some(target);
            self.nodes[target].rank = self.nodes[target].rank.max(self.nodes[variable].rank + 1);
            attempt.bound.push(variable);
        }
        admitted
    }
}
