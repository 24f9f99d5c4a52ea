//! Sends a value through the pipe where the next instruction alone reads it. The two may then make a
//! link, which keeps the value in a machine register.

use cranelift_entity::SecondaryMap;
use plimsoll_runtime::bytecode::{Action, Instruction, Kind};

use super::code::{Code, End, Item, PIPE, Register};

pub(super) fn lay(code: &mut Code) {
    let mut mentions = SecondaryMap::<Register, u32>::new();
    code.parameters.iter().for_each(|&parameter| mentions[parameter] += 1);
    for block in code.order.iter().map(|&label| &code.blocks[label]) {
        block.body.iter().for_each(|item| item.for_each_register(|it, _| mentions[it] += 1));
        block.end.for_each_register(|it, _| mentions[it] += 1);
    }
    for block in code.blocks.values_mut() {
        let mut writer = None;
        for item in &mut block.body {
            writer = match item {
                Item::Instruction(instruction, arguments) if arguments.is_empty() => {
                    writer
                        .into_iter()
                        .for_each(|writer| join(writer, [&mut *instruction], &mentions));
                    Some(instruction)
                }
                Item::Copies(copies) if copies.is_empty() => writer,
                _ => None,
            };
        }
        match (writer, &mut block.end) {
            (Some(writer), End::Branch { if_true, if_false, .. }) => {
                join(writer, [if_true, if_false], &mentions)
            }
            (Some(writer), End::Table { instruction, .. }) => {
                join(writer, [instruction], &mentions)
            }
            _ => {}
        }
    }
}

/// `readers` are the forms that the next instruction may take, which read the same registers.
fn join<const N: usize>(
    writer: &mut Instruction,
    readers: [&mut Instruction; N],
    mentions: &SecondaryMap<Register, u32>,
) {
    let Some(value) = writer.operand(Kind::Out) else { return };
    let is_read = readers[0].operands().any(|operand| operand == (Kind::In, value));
    if !is_read || mentions[Register::from_operand(value)] != 2 {
        return;
    }
    redirect(writer, Kind::Out, value);
    for reader in readers {
        redirect(reader, Kind::In, value);
        put_pipe_first(reader);
    }
}

fn redirect(instruction: &mut Instruction, wanted: Kind, value: u64) {
    let found =
        instruction.operands_mut().filter(|(kind, operand)| *kind == wanted && **operand == value);
    found.for_each(|(_, operand)| *operand = PIPE);
}

/// Of two operands that may change places, links read only the first.
fn put_pipe_first(instruction: &mut Instruction) {
    let commutes = match instruction.action() {
        Action::Binary(op, _) | Action::Checked(op, _) => op.is_commutative(),
        action => matches!(action, Action::MultiplyAdd(_) | Action::MultiplySubtract(_)),
    };
    let mut operands = instruction.operands_mut().skip(1);
    if let (true, Some((_, a)), Some((_, b @ &mut PIPE))) =
        (commutes, operands.next(), operands.next())
    {
        std::mem::swap(a, b);
    }
}
