//! Damaged bytecode is refused with a reason, or else runs within its memory and its bounds.

use fastrand::Rng;
use plimsoll_ir::Scalar;
use plimsoll_runtime::bytecode::{
    Action, Decoded, FunctionHeader, Instruction, Kind, Sections, pair_up,
};
use plimsoll_runtime::vm::Trap;
use plimsoll_runtime::{Flaw, LoadError};

use crate::harness::{Case, bound, run, verify};
use crate::programs::{TANGLE, indexed, inputs};

#[test]
fn truncation_corruption_and_other_versions_are_named() {
    let file = Case::new(TANGLE).file;
    assert_eq!(verify(&file).unwrap().sections().metadata, b"metadata");
    for position in 0..file.len() {
        let short = if position < 4 { LoadError::NotBytecode } else { LoadError::Truncated };
        assert_eq!(verify(&file[..position]).unwrap_err(), short);
        let mut flipped = file.clone();
        flipped[position] ^= 2;
        match (position, verify(&flipped).unwrap_err()) {
            (0..4, LoadError::NotBytecode) | (4..8, LoadError::Version(_)) => {}
            (8.., LoadError::Corrupted) | (24..56, LoadError::Truncated) => {}
            other => panic!("{other:?}"),
        }
    }
}

/// A function with one parameter, three slots and one counter, in a 16-byte instance.
fn assemble(lines: &[(Action, &[u64])]) -> Vec<u8> {
    let (mut functions, mut code, mut file) = (Vec::new(), Vec::new(), Vec::new());
    FunctionHeader { start: 0, parameters: 1, slots: 3, counters: 1 }.encode(&mut functions);
    for (action, operands) in lines {
        Instruction::new(*action, operands).unwrap().encode(&[1], &mut code);
    }
    let (functions, code) = (&functions, &code);
    let sections =
        Sections { instance_bytes: 16, functions, entries: &[0; 4], code, ..Sections::default() };
    sections.write(&mut file).unwrap();
    file
}

#[test]
fn each_rule_of_the_verifier_refuses_its_case() {
    use Action::*;
    let flaw = |lines: &[(Action, &[u64])]| match verify(&assemble(lines)) {
        Ok(_) => None,
        Err(LoadError::Invalid { flaw, .. }) => Some(flaw),
        Err(other) => panic!("{other}"),
    };
    let end = (Return(), &[0][..]);
    let (enter, next) =
        ((LoopEnter(Scalar::I64), &[2, 1, 3, 5, 10][..]), (LoopNext(), &[2, 3, 10][..]));
    assert_eq!(flaw(&[enter, next, end]), None);
    assert_eq!(flaw(&[(LoadField(Scalar::U64), &[1, 8]), end]), None);

    assert_eq!(flaw(&[(Move(), &[0, 1]), end]), Some(Flaw::Operand(Kind::Out)));
    assert_eq!(flaw(&[(Move(), &[3, 1]), end]), Some(Flaw::Operand(Kind::Out)));
    assert_eq!(flaw(&[(Move(), &[1, 3]), end]), Some(Flaw::Operand(Kind::In)));
    assert_eq!(flaw(&[(LoadField(Scalar::U64), &[1, 9]), end]), Some(Flaw::Operand(Kind::Base)));
    let element = (LoadElement(Scalar::U8), &[1, 1, 4, 0, 5, u32::MAX.into()][..]);
    assert_eq!(flaw(&[element, end]), Some(Flaw::Operand(Kind::Base)));
    assert_eq!(flaw(&[(Call(), &[1, 0, 4, 1]), end]), Some(Flaw::Operand(Kind::Function)));
    let (write_pipe, read_pipe) = ((Move(), &[4, 1][..]), (Move(), &[1, 4][..]));
    assert_eq!(flaw(&[write_pipe, read_pipe, end]), None);
    assert_eq!(flaw(&[write_pipe, read_pipe, read_pipe, end]), Some(Flaw::Operand(Kind::In)));
    assert_eq!(flaw(&[(Jump(), &[6]), write_pipe, read_pipe, end]), Some(Flaw::Operand(Kind::In)));
    assert_eq!(flaw(&[(Jump(), &[2]), end]), Some(Flaw::Landing));
    assert_eq!(flaw(&[(Jump(), &[20]), enter, next, end]), Some(Flaw::Landing));
    assert_eq!(flaw(&[next, end]), Some(Flaw::Operand(Kind::Counter)));
    assert_eq!(flaw(&[enter, (LoopNext(), &[2, 3, 30]), end]), Some(Flaw::Nesting));
    assert_eq!(flaw(&[enter, next, (Move(), &[1, 1])]), Some(Flaw::Ending));
}

#[test]
fn a_pair_must_keep_its_promise() {
    use Action::*;
    let moved = (Move(), &[2, 1][..]);
    let paired = assemble(&[moved, moved, (Return(), &[0])]);
    let mut code = Sections::parse(&paired).unwrap().code.to_vec();
    pair_up(&mut code, 4);
    let verdict = |code: &[u8]| {
        let mut file = Vec::new();
        Sections { code, ..Sections::parse(&paired).unwrap() }.write(&mut file).unwrap();
        verify(&file).err()
    };
    assert_eq!(verdict(&code), None);
    let second = Decoded::new(&code).unwrap().bytes();
    code.drain(second..2 * second);
    assert_eq!(
        verdict(&code),
        Some(LoadError::Invalid { function: 0, offset: 0, flaw: Flaw::Pair })
    );
}

#[test]
fn the_vm_enforces_caps_and_regions() {
    use Action::*;
    let trap = |lines: &[(Action, &[u64])]| run(&verify(&assemble(lines)).unwrap(), [0; 8]).0.err();
    let end = (Return(), &[0][..]);
    let looping = |passes| {
        let (enter, next) =
            ((LoopEnter(Scalar::I64), &[2, 1, 3, 5, 10][..]), (LoopNext(), &[2, 3, 10][..]));
        trap(&[(Constant(), &[1, passes]), enter, next, end])
    };
    assert_eq!([5, 6].map(looping), [None, Some(Trap::CapPassed)]);
    let loading = |offset| trap(&[(LoadPointer(Scalar::U64), &[2, 1, offset]), end]);
    assert_eq!([56, 57].map(loading), [None, Some(Trap::OutsideMemory)]);
}

/// Changes an opcode, or an operand to a value near its own or to a small one.
fn mutate_code(code: &mut [u8], random: &mut Rng) {
    let (mut fields, mut offset) = (Vec::new(), 0);
    while let Some(decoded) = Decoded::new(&code[offset..]) {
        for bytes in [2].into_iter().chain(decoded.operands().map(|(kind, _)| kind.bytes())) {
            fields.push(offset..offset + bytes);
            offset += bytes;
        }
    }
    let Some(field) = random.choice(fields) else { return };
    let ty = Scalar::integer(field.len() as u32, false);
    let value = match random.u8(..4) {
        0 => random.u64(..12),
        1 => random.u64(..) >> random.u32(..64),
        _ => ty.read(&code[field.clone()]).wrapping_add_signed(random.i64(-24..=24)),
    };
    ty.write(value, &mut code[field]);
}

#[test]
fn mutants_that_verify_stay_within_their_bounds() {
    let cases =
        [Case::new(TANGLE), indexed("i16", 2, "field0", "vw"), indexed("u32", 8, "vw", "field0")];
    let (mut random, inputs): (_, Vec<_>) = (Rng::with_seed(1), inputs().collect());
    let (mut ran, mut refused) = (0, 0);
    for case in cases.iter().cycle().take(12_000) {
        let original = Sections::parse(&case.file).unwrap();
        let (mut code, mut functions) = (original.code.to_vec(), original.functions.to_vec());
        (0..random.u8(1..3)).for_each(|_| mutate_code(&mut code, &mut random));
        if random.bool() {
            pair_up(&mut code, original.function(0).unwrap().frame());
        }
        if random.u8(..8) == 0 {
            let position = random.usize(..functions.len());
            functions[position] ^= 1 << random.u8(..8);
        }
        let mut file = Vec::new();
        Sections { code: &code, functions: &functions, ..original }.write(&mut file).unwrap();
        match verify(&file) {
            Err(_) => refused += 1,
            Ok(module) if module.worst().cost > 100_000 => {}
            Ok(module) => {
                let (_, _, usage) = run(&module, inputs[random.usize(..inputs.len())]);
                let bound = bound(&module, &file);
                assert!(
                    usage.cost <= bound.cost && usage.slots <= bound.slots,
                    "{}",
                    module.sections()
                );
                ran += 1;
            }
        }
    }
    assert!(ran > 1500 && refused > 1500, "{ran} ran and {refused} were refused");
}
