//! Writes a valid program from a [`Plan`].
//!
//! A program is a tree of *nodes*: items, statements and expressions. Each node draws from a
//! random generator of its own, seeded by its parent, and picks names by a hash that ignores the
//! other candidates. So leaving one node out, or putting a descendant in its place, gives a valid
//! program that differs little elsewhere, and that is all that shrinking needs.

mod calls;
mod expressions;
mod items;
mod kernels;
mod literals;
mod loops;
mod numbers;
mod patterns;
mod scope;
mod statements;
mod types;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use self::calls::Function;
use self::scope::{Context, Variable};
use self::types::Ty;

/// One seed in this many gives a program around one vectorisable loop.
const KERNEL_PERIOD: u64 = 5;

/// A node is its seed and how much deeper it may nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    seed: u64,
    depth: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub seed: u64,
    /// Nodes that are left out or as simple as can be (`None`), or replaced.
    pub edits: BTreeMap<Node, Option<Node>>,
}

pub struct Program {
    pub source: String,
    /// Each edit that could make the program smaller, outer nodes first.
    pub reductions: Vec<(Node, Option<Node>)>,
}

struct Generator<'a> {
    plan: &'a Plan,
    random: Rng,
    /// The nodes being written, each with its type if it is an expression.
    ancestors: Vec<(Node, Option<Ty>)>,
    reductions: Vec<(Node, Option<Node>)>,
    /// How much deeper the current node may nest.
    depth: u32,
    /// The percentage of operations that are free to fault.
    daring: u32,
    /// The most statements in a block.
    breadth: u32,
    word: Ty,
    /// The program keeps to these types, so that its values feed each other.
    palette: Vec<Ty>,
    /// Natives, generic functions and the like, each added when something first uses it.
    support: BTreeSet<String>,
    functions: Vec<Function>,
    variables: Vec<Variable>,
    context: Context,
    names: u32,
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        Self { seed, edits: BTreeMap::new() }
    }

    pub fn generate(&self) -> Program {
        let mut random = Rng::with_seed(self.seed);
        let mut generator = Generator {
            plan: self,
            ancestors: Vec::new(),
            reductions: Vec::new(),
            depth: [2, 2, 2, 3][random.usize(..4)],
            daring: [0, 2, 5, 25][random.usize(..4)],
            breadth: random.u32(2..=3),
            word: Ty::word(if random.u8(..8) == 0 { 32 } else { 64 }),
            palette: Vec::new(),
            support: BTreeSet::new(),
            functions: Vec::new(),
            variables: Vec::new(),
            context: Context::default(),
            names: 0,
            random,
        };
        let is_kernel = self.seed % KERNEL_PERIOD == KERNEL_PERIOD - 1;
        let source = if is_kernel { generator.kernel_program() } else { generator.program() };
        Program { source, reductions: generator.reductions }
    }
}

impl Generator<'_> {
    /// Writes a child node, unless the plan leaves it out.
    fn node<T>(&mut self, ty: Option<&Ty>, write: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let original = Node { seed: self.random.u64(..), depth: self.depth };
        let node = self.plan.edits.get(&original).copied().unwrap_or(Some(original))?;
        self.reductions.push((original, None));
        let alike = self.ancestors.iter().rev().find(|(_, outer)| outer.as_ref() == ty);
        self.reductions.extend(alike.map(|&(outer, _)| (outer, Some(node))));

        self.ancestors.push((original, ty.cloned()));
        let parent = std::mem::replace(&mut self.random, Rng::with_seed(node.seed));
        self.depth = node.depth;
        let written = write(self);
        (self.random, self.depth) = (parent, original.depth);
        self.ancestors.pop();
        Some(written)
    }

    fn deeper<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.at_depth(self.depth.saturating_sub(1), write)
    }

    fn at_depth<T>(&mut self, depth: u32, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.depth, depth);
        let written = write(self);
        self.depth = outer;
        written
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn dares(&mut self) -> bool {
        self.chance(self.daring)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    /// Picks among candidates that shrinking may remove. The choice stays while its winner does.
    fn pick_stable<T>(&mut self, candidates: Vec<(u64, T)>) -> Option<T> {
        let salt = self.random.u64(..);
        let score = |id: u64| Rng::with_seed(id ^ salt).u64(..);
        candidates.into_iter().max_by_key(|(id, _)| score(*id)).map(|(_, candidate)| candidate)
    }

    /// Tries forms, each as likely as its weight, until one applies.
    fn one_of(&mut self, forms: &[(u32, Form)]) -> String {
        let total = forms.iter().map(|(weight, _)| weight).sum::<u32>();
        loop {
            let mut left = self.random.u32(..total);
            let mut after = forms.iter().skip_while(|(weight, _)| {
                left.checked_sub(*weight).map(|rest| left = rest).is_some()
            });
            if let Some(text) = after.next().and_then(|(_, form)| form(self)) {
                return text;
            }
        }
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn needs(&mut self, item: impl Into<String>) {
        self.support.insert(item.into());
    }
}

/// One way to write something, which gives `None` where it does not apply.
type Form<'a> = &'a dyn Fn(&mut Generator) -> Option<String>;

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

fn braces(lines: impl IntoIterator<Item = String>) -> String {
    let indented = lines.into_iter().map(|line| format!("    {}\n", line.replace('\n', "\n    ")));
    format!("{{\n{}}}", indented.collect::<String>())
}
