//! The probes, on a clock that is not real.

use plimsoll_runtime::bytecode::{Action, Decoded, Instruction, Opcode};
use plimsoll_runtime::calibrate::Costs;

#[test]
fn every_instruction_has_a_probe_that_runs() {
    let mut ticks = (0..).step_by(512);
    let costs = Costs::measure(1, &mut || ticks.next().unwrap());
    for (opcode, time) in Opcode::all().zip(costs.each) {
        // A probe runs its instruction 512 times, or a back edge 64 times.
        let is_back_edge = matches!(opcode.action(), Action::LoopNext() | Action::LoopSkip());
        assert_eq!(time, if is_back_edge { 8000 } else { 1000 }, "{:?}", opcode.action());
    }
}

#[test]
fn copies_and_calls_are_charged_by_size() {
    let costs = Costs { each: [100; _], per_argument: 7, per_word: 3 };
    let time = |action, operands: &[u64], list: &[u64]| {
        let mut code = Vec::new();
        Instruction::new(action, operands).unwrap().encode(list, &mut code);
        costs.of(&Decoded::new(&code).unwrap())
    };
    assert_eq!(time(Action::Copy(), &[1, 2, 17], &[]), 109);
    assert_eq!(time(Action::Call(), &[1, 0, 3, 2], &[1, 2]), 114);
}
