//! Follows a trace through the analyser's summaries of the functions that it runs.
//!
//! An unknown takes its number from the first register that shows it. From then on, at each block,
//! every register must equal its symbolic value and lie in its range, the known facts must hold,
//! and each loop's count must be within its limits. Control must go where the summary allows.

use std::path::Path;

use plimsoll_trace::{Snapshot, Workshop, runnable_levels, trace_main};

use super::numbers::Numbers;
use crate::flow::{Exit, Item, LoopId, Nest, NodeId};
use crate::image::Image;
use crate::lift::lifter;
use crate::program::{Callee, Program, Signature};
use crate::value::{Known, Terms};
use crate::walk::{Function, Visit};

/// The older facts were checked at earlier blocks.
const NEWEST_FACTS: usize = 8;

struct Follower<'a> {
    image: &'a Image,
    trace: &'a [Snapshot],
    /// How many registers had a number to compare with, and how many were looked at.
    compared: (u64, u64),
}

fn is_inside(nest: &Nest, id: LoopId, node: NodeId) -> bool {
    nest.loops[id].body.iter().any(|&item| match item {
        Item::Node(listed) => listed == node,
        Item::Loop(inner) => is_inside(nest, inner, node),
    })
}

impl Follower<'_> {
    /// Takes one call of a function off the trace.
    fn follow(&mut self, function: &Function) {
        let (nest, terms) = (&function.nest, &*function.terms.borrow());
        let (mut numbers, mut node) = (Numbers::default(), nest.start);
        loop {
            let visit = function.visits[node].as_ref().expect("the walk came where the run does");
            if let Some(block) = nest.nodes[node].block.map(|block| &function.blocks[block]) {
                self.compare(function, terms, visit, &mut numbers);
                let length = block.instructions.iter().filter(|it| it.at.part == 0).count();
                self.trace = &self.trace[length..];
                if let Some(call) = &visit.call {
                    let callee = call.callees.iter().find_map(|callee| match callee {
                        Callee::Inside(it, callee) => {
                            (it.address == self.trace[0].pc).then_some(callee)
                        }
                        Callee::Outside(_) => None,
                    });
                    self.follow(callee.expect("the callee is one that the summary lists"));
                }
            }
            let Some(next) = self.successor(function, node) else {
                let exit = nest.nodes[node].block.map(|block| function.blocks[block].exit);
                let place = self.image.place(self.trace[0].pc);
                return assert!(
                    matches!(exit, Some(Exit::Indirect(_) | Exit::TailCall)),
                    "{place}"
                );
            };
            for id in (0..nest.loops.len()).filter(|&id| nest.loops[id].header == next) {
                let count = function.passes[id].as_ref().expect("the loop was walked").count;
                let passes = if is_inside(nest, id, node) { numbers.0[&count] + 1 } else { 0 };
                // What the last pass made stands for something else now.
                numbers.0.split_off(&count);
                numbers.0.insert(count, passes);
                let may_hold = |row: &_| numbers.of(terms, row).is_none_or(|it| it >= 0);
                let holds =
                    |clause: &Vec<Vec<_>>| clause.iter().any(|case| case.iter().all(may_hold));
                let place = self.image.place(self.trace[0].pc);
                assert!(terms.pass_limits[&count].iter().all(holds), "pass {passes} at {place}");
            }
            node = next;
        }
    }

    /// The one that leads to the next instruction of the trace.
    fn successor(&self, function: &Function, node: NodeId) -> Option<NodeId> {
        function.nest.nodes[node].successors.iter().copied().find(|&next| {
            match function.nest.nodes[next].block {
                Some(block) => function.blocks[block].start.address == self.trace[0].pc,
                None => self.successor(function, next).is_some(),
            }
        })
    }

    fn compare(
        &mut self,
        function: &Function,
        terms: &Terms,
        visit: &Visit,
        numbers: &mut Numbers,
    ) {
        let (Snapshot { pc, registers }, (values, known)) = (&self.trace[0], &visit.start);
        for (&val, &real) in values.iter().zip(registers) {
            let (real, was_known) = (i128::from(real), numbers.of(terms, &terms[val]).is_some());
            numbers.learn(terms, &terms[val], real, None);
            let (found, range) = (numbers.of(terms, &terms[val]), terms.range(val));
            assert!(
                found.is_none_or(|found| found == real) && (range.low..=range.high).contains(&real),
                "at {}, {:?} is {real}, not {found:?} in {range:?}",
                self.image.place(*pc),
                terms[val]
            );
            self.compared = (self.compared.0 + u64::from(was_known), self.compared.1 + 1);
        }
        for fact in function.facts.since(*known, Known::default()).take(NEWEST_FACTS) {
            let found = numbers.of_atom(terms, fact.atom);
            assert!(found.is_none_or(|it| (it == 1) == fact.holds), "{}", self.image.place(*pc));
        }
    }
}

/// Follows each outermost call of a shape in a trace.
fn follow_shapes(executable: &Path, trace: &[Snapshot]) {
    let image = Image::load(&std::fs::read(executable).unwrap()).unwrap();
    let mut program = Program::new(&image, lifter(image.architecture, None).unwrap());
    let shapes = image.named_functions(true).filter(|(name, _)| name.starts_with("shape_"));
    let shapes: Vec<u64> = shapes.map(|(_, address)| address).collect();
    let mut follower = Follower { image: &image, trace, compared: (0, 0) };
    while let Some(at) = follower.trace.iter().position(|it| shapes.contains(&it.pc)) {
        follower.trace = &follower.trace[at..];
        let address = follower.trace[0].pc;
        follower.follow(&program.function(Signature { address, aligned: true }, address).unwrap());
    }
    let (compared, all) = follower.compared;
    assert!(all > 50_000 && compared * 2 > all, "only {compared} of {all} registers were compared");
}

fn with_sources(link: impl FnOnce(&[&Path])) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/code");
    link(&[&folder.join("driver.c"), &folder.join("shapes.c")]);
}

#[test]
fn states_agree_with_the_processor() {
    with_sources(|sources| {
        let (workshop, mut trace) = (Workshop::default(), Vec::new());
        let flags =
            format!("-O3 -ffreestanding -no-pie -march={}", runnable_levels().pop().unwrap());
        let program = workshop.clang("shapes", &flags, sources);
        trace_main(&program, |snapshot| trace.push(snapshot));
        follow_shapes(&program, &trace);
    });
}

/// The Cortex-M0+ has no `it` blocks, whose two sides a trace's addresses do not tell apart.
#[cfg(feature = "sleigh")]
#[test]
fn states_agree_with_qemu() {
    for guest in ["aarch64", "cortex-m0plus", "ibex"].map(plimsoll_trace::Guest::named) {
        with_sources(|sources| {
            let (workshop, mut trace) = (Workshop::default(), Vec::new());
            let program = guest.link(&workshop, "-O2", sources);
            guest.trace(&program, None, |snapshot| trace.push(snapshot));
            follow_shapes(&program, &trace);
        });
    }
}
