//! What the branches taken so far say about values.
//!
//! Facts form a tree: what is known at a point is the path from its node to the root. Each node
//! also indexes that path by leaf atom, so a question about one value does not scan the rest.

use rpds::RedBlackTreeMap;

use super::{Atom, Kind, Terms, Test};

/// How many of the newest facts of one way into a join are looked for on the others.
const FACTS_KEPT_AT_JOIN: usize = 16;

/// That an atom which is 0 or 1 is 1, or is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fact {
    pub atom: Atom,
    pub holds: bool,
}

impl Fact {
    pub fn excludes_one_value(self, terms: &Terms) -> bool {
        !self.holds && matches!(terms.kind(self.atom), Kind::Test(Test::Equal(..)))
    }
}

/// A node of [`Facts`]. The default knows nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Known(usize);

/// Facts are indexed by sort, so that a long run of one sort cannot hide another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    /// Limits the range of one leaf.
    Range,
    Relation,
    /// Says only that one of the ways into a join was taken.
    Join,
}

/// Each sort, and how many of its newest facts about a leaf are looked at.
const SORTS: [(Sort, usize); 3] = [(Sort::Range, 8), (Sort::Relation, 8), (Sort::Join, 2)];

#[derive(Default)]
struct Node {
    fact: Option<Fact>,
    parent: Known,
    /// An ancestor, so spaced that any ancestor is a logarithmic number of steps away.
    skip: Known,
    depth: usize,
    is_needed: bool,
    newest_about: RedBlackTreeMap<(Atom, Sort), Known>,
}

pub struct Facts {
    nodes: Vec<Node>,
}

impl Default for Facts {
    fn default() -> Self {
        Facts { nodes: vec![Node::default()] }
    }
}

impl Facts {
    fn node(&self, known: Known) -> &Node {
        &self.nodes[known.0]
    }

    pub fn add(&mut self, parent: Known, fact: Fact, terms: &Terms) -> Known {
        let leaves = terms.leaves(fact.atom);
        let sort = if leaves.len() == 1 && !fact.excludes_one_value(terms) {
            Sort::Range
        } else {
            Sort::Relation
        };
        self.add_about(parent, fact, leaves, sort)
    }

    fn add_about(&mut self, parent: Known, fact: Fact, leaves: &[Atom], sort: Sort) -> Known {
        let (known, above) = (Known(self.nodes.len()), self.node(parent));
        let mut newest_about = above.newest_about.clone();
        for &leaf in leaves {
            newest_about.insert_mut((leaf, sort), known);
        }
        let far = self.node(above.skip);
        let evenly_spaced = above.depth - far.depth == far.depth - self.node(far.skip).depth;
        let skip = if evenly_spaced { far.skip } else { parent };
        self.nodes.push(Node {
            fact: Some(fact),
            parent,
            skip,
            depth: above.depth + 1,
            is_needed: false,
            newest_about,
        });
        known
    }

    /// The facts added after an ancestor, newest first.
    pub fn since(&self, known: Known, ancestor: Known) -> impl Iterator<Item = Fact> {
        let path = std::iter::successors(Some(known), |&known| Some(self.node(known).parent));
        path.take_while(move |&known| known != ancestor).map_while(|known| self.node(known).fact)
    }

    /// Marks all that is known at a point as needed, and gives the atoms of the facts newly marked.
    pub fn need(&mut self, mut known: Known, atoms: &mut Vec<Atom>) {
        while !std::mem::replace(&mut self.nodes[known.0].is_needed, true) {
            atoms.extend(self.node(known).fact.map(|fact| fact.atom));
            known = self.node(known).parent;
        }
    }

    pub fn drop_unneeded(&mut self) {
        let needed = self.nodes.iter().rposition(|node| node.is_needed).unwrap_or(0);
        self.nodes.truncate(needed + 1);
        self.nodes.shrink_to_fit();
        self.nodes.iter_mut().filter(|it| !it.is_needed).for_each(|it| *it = Node::default());
    }

    /// The newest facts that mention a leaf.
    pub fn about(&self, known: Known, leaf: Atom) -> impl Iterator<Item = Fact> {
        SORTS.into_iter().flat_map(move |(sort, most)| {
            let newest = move |known| self.node(known).newest_about.get(&(leaf, sort)).copied();
            let found =
                std::iter::successors(newest(known), move |&known| newest(self.node(known).parent));
            found.take(most).filter_map(|known| self.node(known).fact)
        })
    }

    fn common_ancestor(&self, mut a: Known, mut b: Known) -> Known {
        while a != b {
            if self.node(a).depth < self.node(b).depth {
                std::mem::swap(&mut a, &mut b);
            }
            let (deep, other) = (self.node(a), self.node(b));
            if deep.depth > other.depth {
                a = if self.node(deep.skip).depth >= other.depth { deep.skip } else { deep.parent };
            } else if deep.skip == other.skip {
                (a, b) = (deep.parent, other.parent);
            } else {
                (a, b) = (deep.skip, other.skip);
            }
        }
        a
    }

    /// What is known on all ways into a join, also where each tested it for itself.
    pub fn after_join(&mut self, join: usize, terms: &mut Terms) -> Known {
        let arms = terms.joins[join].arms.clone();
        let ancestor =
            arms.iter().copied().reduce(|a, b| self.common_ancestor(a, b)).unwrap_or_default();
        let on_all = |fact: &Fact| {
            let leaf = terms.leaves(fact.atom)[0];
            arms[1..].iter().all(|&arm| self.about(arm, leaf).any(|other| other == *fact))
        };
        let repeated: Vec<Fact> =
            self.since(arms[0], ancestor).take(FACTS_KEPT_AT_JOIN).filter(on_all).collect();
        let constrained = self.constrained_on_all(&arms, ancestor, terms);
        let known =
            repeated.into_iter().rev().fold(ancestor, |known, fact| self.add(known, fact, terms));
        if constrained.is_empty() {
            return known;
        }
        let atom = terms.join_marker(join);
        self.add_about(known, Fact { atom, holds: true }, &constrained, Sort::Join)
    }

    /// The leaves that each of several ways has learnt something about, unless the ways are just
    /// the two sides of one test.
    fn constrained_on_all(&self, arms: &[Known], ancestor: Known, terms: &Terms) -> Vec<Atom> {
        let is_constrained = |&leaf: &Atom| {
            let newest = |known: Known| {
                SORTS.map(|(sort, _)| self.node(known).newest_about.get(&(leaf, sort)))
            };
            let after_one_test = |&arm: &Known| {
                newest(arm)
                    .iter()
                    .flatten()
                    .all(|known| self.node(**known).depth <= self.node(ancestor).depth + 1)
            };
            arms.iter().all(|&arm| newest(arm) != newest(ancestor))
                && !(arms.len() == 2 && arms.iter().all(after_one_test))
        };
        let recent =
            arms.iter().flat_map(|&arm| self.since(arm, ancestor).take(FACTS_KEPT_AT_JOIN));
        let mut leaves: Vec<Atom> =
            recent.flat_map(|fact| terms.leaves(fact.atom)).copied().collect();
        leaves.sort_unstable();
        leaves.dedup();
        leaves.retain(is_constrained);
        leaves
    }
}
