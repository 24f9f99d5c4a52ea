//! Turns selected code into bytes: puts in the slots, orders the copies, steps over blocks that
//! have become empty, falls through where it can, and fills in the distances.

use cranelift_entity::{EntitySet, SecondaryMap};
use plimsoll_runtime::bytecode::{Action, FunctionHeader, Instruction, Kind, pair_up};
use rustc_hash::FxHashMap;

use super::code::{Code, End, Item, LINK, Label, PIPE, Register, Source, instruction};
use super::slots::Slots;

/// An instruction whose slots are final, but for the pipe, and the counter, which is still a depth.
struct Line {
    instruction: Instruction,
    arguments: Vec<u64>,
    /// What each distance leads to: those of the operands, then those of the list.
    labels: Vec<Label>,
}

struct Emitter<'a> {
    code: &'a Code,
    slots: &'a Slots,
    /// The first block from each one on that does anything.
    landings: SecondaryMap<Label, Option<Label>>,
    lines: Vec<Line>,
    /// Whether the slot past the allocated ones breaks a cycle of copies.
    uses_spare: bool,
}

/// Appends a function's code to `bytes`.
pub(super) fn emit(code: &Code, slots: &Slots, bytes: &mut Vec<u8>) -> FunctionHeader {
    let landings = SecondaryMap::new();
    let mut emitter = Emitter { code, slots, landings, lines: Vec::new(), uses_spare: false };
    let order = emitter.needed_blocks();
    let mut first_lines = SecondaryMap::new();
    for (position, &label) in order.iter().enumerate() {
        first_lines[label] = emitter.lines.len();
        code.blocks[label].body.iter().for_each(|item| emitter.item(item));
        emitter.end(label, order.get(position + 1).copied());
    }
    let header = FunctionHeader {
        start: bytes.len() as u32,
        parameters: code.parameters.len() as u32,
        slots: slots.count + u32::from(emitter.uses_spare),
        counters: order.iter().map(|&label| code.blocks[label].depth).max().unwrap_or(0),
    };
    encode(emitter.lines, &first_lines, &header, bytes);
    pair_up(&mut bytes[header.start as usize..], header.frame());
    header
}

impl Emitter<'_> {
    fn slot(&self, register: Register) -> u64 {
        self.slots.of[register].into()
    }

    fn landing(&self, label: Label) -> Label {
        self.landings[label].unwrap_or(label)
    }

    fn does_nothing(&self, label: Label) -> bool {
        let stays = |&(to, from): &(Register, Source)| matches!(from, Source::Register(from) if self.slot(from) == self.slot(to));
        let body = &self.code.blocks[label].body;
        body.iter().all(|item| matches!(item, Item::Copies(copies) if copies.iter().all(stays)))
    }

    /// The blocks that control reaches once jumps step over the empty ones. A loop keeps its first
    /// block, its `Next` and its exit, whose places the format fixes.
    fn needed_blocks(&mut self) -> Vec<Label> {
        let code = self.code;
        for &label in code.order.iter().rev() {
            if let End::Jump(target) = code.blocks[label].end
                && self.does_nothing(label)
            {
                self.landings[label] = Some(self.landing(target));
            }
        }
        let mut reached = EntitySet::new();
        reached.insert(code.order[0]);
        let mut needed = |&label: &Label| {
            let end = &code.blocks[label].end;
            let kept = reached.contains(label);
            if kept {
                let fixed = matches!(end, End::Enter { .. });
                reached
                    .extend(end.successors().map(|it| if fixed { it } else { self.landing(it) }));
            }
            kept
        };
        code.order.iter().copied().filter(&mut needed).collect()
    }

    fn push(&mut self, instruction: Instruction, labels: &[Label]) {
        self.lines.push(Line { instruction, arguments: Vec::new(), labels: labels.to_vec() });
    }

    fn with_slots(&self, mut instruction: Instruction) -> Instruction {
        for (kind, operand) in instruction.operands_mut() {
            if matches!(kind, Kind::In | Kind::Out) {
                *operand = match *operand {
                    LINK => 0,
                    PIPE => PIPE,
                    register => self.slot(Register::from_operand(register)),
                };
            }
        }
        instruction
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Instruction(instruction, arguments) => self.lines.push(Line {
                instruction: self.with_slots(*instruction),
                arguments: arguments.iter().map(|&argument| self.slot(argument)).collect(),
                labels: Vec::new(),
            }),
            Item::Copies(copies) => {
                let moves = copies.iter().filter_map(|&(to, from)| match from {
                    Source::Register(from) => Some((self.slot(to), self.slot(from))),
                    Source::Constant(_) => None,
                });
                self.moves(moves.filter(|(to, from)| to != from).collect());
                for &(to, from) in copies {
                    if let Source::Constant(bits) = from {
                        self.push(instruction(Action::Constant(), &[self.slot(to), bits]), &[]);
                    }
                }
            }
        }
    }

    /// Orders simultaneous moves so that no slot is written before its readers have run.
    fn moves(&mut self, moves: Vec<(u64, u64)>) {
        let mut pending: FxHashMap<u64, u64> = moves.iter().copied().collect();
        let mut readers = FxHashMap::<u64, u32>::default();
        moves.iter().for_each(|&(_, from)| *readers.entry(from).or_default() += 1);
        let mut ordered = Vec::new();
        for &(mut to, _) in &moves {
            while readers.get(&to).is_none_or(|&count| count == 0)
                && let Some(from) = pending.remove(&to)
            {
                ordered.push([to, from]);
                readers.entry(from).and_modify(|count| *count -= 1);
                to = from;
            }
        }
        // Only cycles are left.
        let spare = self.slots.count.into();
        for &(first, _) in &moves {
            if pending.contains_key(&first) {
                self.uses_spare = true;
                ordered.push([spare, first]);
            }
            let mut to = first;
            while let Some(from) = pending.remove(&to) {
                ordered.push([to, if from == first { spare } else { from }]);
                to = from;
            }
        }
        ordered.iter().for_each(|operands| self.push(instruction(Action::Move(), operands), &[]));
    }

    fn end(&mut self, label: Label, next: Option<Label>) {
        let block = &self.code.blocks[label];
        let depth = u64::from(block.depth);
        match block.end {
            End::Jump(target) => self.go(self.landing(target), block.depth, next),
            End::Branch { if_true, if_false, then, otherwise } => {
                let (then, otherwise) = (self.landing(then), self.landing(otherwise));
                // The way that is not branched to may fall through, or become its block's end.
                let reversed = Some(then) == next
                    || Some(otherwise) != next && self.is_only_an_end(then, block.depth);
                let (test, taken, other) =
                    if reversed { (if_false, otherwise, then) } else { (if_true, then, otherwise) };
                self.push(self.with_slots(test), &[taken]);
                self.go(other, block.depth, next);
            }
            End::Table { instruction, default, ref targets } => {
                let labels: Vec<_> =
                    [default].iter().chain(targets).map(|&it| self.landing(it)).collect();
                self.push(self.with_slots(instruction), &labels);
            }
            End::Enter { instruction, exit, .. } => {
                let mut enter = self.with_slots(instruction);
                enter
                    .operands_mut()
                    .filter(|(kind, _)| *kind == Kind::Counter)
                    .for_each(|(_, it)| *it = depth);
                self.push(enter, &[exit]);
            }
            End::Next { index, body, .. } => {
                self.push(
                    instruction(Action::LoopNext(), &[self.slot(index), depth - 1, 0]),
                    &[body],
                );
            }
            End::Stop(instruction) => self.push(self.with_slots(instruction), &[]),
        }
    }

    /// Whether a jump to `target` from this depth can be replaced by the one instruction there.
    fn is_only_an_end(&self, target: Label, depth: u32) -> bool {
        let block = &self.code.blocks[target];
        block.depth == depth
            && matches!(block.end, End::Next { .. } | End::Stop(_))
            && self.does_nothing(target)
    }

    fn go(&mut self, target: Label, depth: u32, next: Option<Label>) {
        match self.code.blocks[target].end {
            _ if Some(target) == next => {}
            End::Next { index, body, exit } if self.is_only_an_end(target, depth) => {
                let operands = [self.slot(index), u64::from(depth) - 1, 0, 0];
                self.push(instruction(Action::LoopSkip(), &operands), &[body, exit]);
            }
            End::Stop(stop) if self.is_only_an_end(target, depth) => {
                self.push(self.with_slots(stop), &[])
            }
            _ => self.push(instruction(Action::Jump(), &[0]), &[target]),
        }
    }
}

fn encode(
    lines: Vec<Line>,
    first_lines: &SecondaryMap<Label, usize>,
    header: &FunctionHeader,
    bytes: &mut Vec<u8>,
) {
    let mut offsets = vec![0];
    for Line { instruction, .. } in &lines {
        let list = instruction.list().map_or(0, |(kind, count)| kind.bytes() as u64 * count);
        offsets.push(offsets[offsets.len() - 1] + instruction.head_bytes() as u64 + list);
    }
    for (Line { mut instruction, mut arguments, labels }, start) in lines.into_iter().zip(&offsets)
    {
        let end = start + instruction.head_bytes() as u64;
        let mut distances = labels.iter().map(|&label| offsets[first_lines[label]].abs_diff(end));
        for (kind, operand) in instruction.operands_mut() {
            match kind {
                Kind::Target | Kind::Back => {
                    *operand = distances.next().expect("a distance has a label")
                }
                Kind::Counter => *operand += u64::from(header.slots),
                Kind::In | Kind::Out if *operand == PIPE => *operand = header.frame().into(),
                Kind::Frame => *operand = header.frame().into(),
                _ => {}
            }
        }
        arguments.extend(distances);
        instruction.encode(&arguments, bytes);
    }
}
