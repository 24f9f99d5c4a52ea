//! Changes a file so that it often still passes the checksum and the verifier, and reaches the VM.

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use plimsoll_runtime::Scalar;
use plimsoll_runtime::bytecode::{
    Decoded, FunctionHeader, Instruction, Kind, NO_SITE, Opcode, Sections, pair_up,
};
use plimsoll_runtime::vm::Region;

/// Gives the new size of `data`.
pub fn file(data: &mut [u8], size: usize, most: usize, random: &mut Rng) -> usize {
    let changed = Sections::parse(&data[..size]).ok().filter(|_| random.u8(..32) > 0);
    match changed.map(|it| sections(it, random)).filter(|file| file.len() <= most.min(data.len())) {
        Some(file) => {
            data[..file.len()].copy_from_slice(&file);
            file.len()
        }
        None => fuzzer_mutate(data, size, most),
    }
}

fn sections(old: Sections, random: &mut Rng) -> Vec<u8> {
    let parts = [
        old.functions,
        old.code,
        old.entries,
        old.natives,
        old.constants,
        old.fields,
        old.metadata,
    ];
    let (mut parts, mut instance_bytes) = (parts.map(<[u8]>::to_vec), old.instance_bytes);
    for _ in 0..random.u8(1..4) {
        let [functions, code, ..] = &mut parts;
        match random.u8(..16) {
            0..5 => change_operand(code, random),
            5..11 => splice(code, functions, random),
            11 => instance_bytes = instance_bytes.wrapping_add_signed(random.i32(-9..9)),
            _ => {
                let part = &mut parts[random.usize(..7)];
                let size = part.len();
                part.resize(size + 16, 0);
                let size = fuzzer_mutate(part, size, size + 16);
                part.truncate(size);
            }
        }
    }
    if random.u8(..8) > 0 {
        let [functions, code, ..] = &mut parts;
        let headers = Sections { functions, ..old };
        for header in (0..).map_while(|index| headers.function(index)).take(8) {
            pair_up(code.get_mut(header.start as usize..).unwrap_or_default(), header.frame());
        }
    }
    let [functions, code, entries, natives, constants, fields, metadata] =
        parts.each_ref().map(Vec::as_slice);
    let mut file = Vec::new();
    Sections {
        instance_bytes,
        functions,
        code,
        entries,
        natives,
        constants,
        fields,
        metadata,
        ..old
    }
    .write(&mut file);
    file
}

/// Each with its offset, as far as they decode.
pub fn instructions(code: &[u8]) -> impl Iterator<Item = (usize, Decoded<'_>)> {
    let at = |offset: usize| Some((offset, Decoded::new(&code[offset..])?));
    std::iter::successors(at(0), move |(offset, it)| at(offset + it.bytes()))
}

/// An operand, where it lies, and where its instruction's distances are measured from.
struct Operand {
    kind: Kind,
    value: u64,
    offset: usize,
    origin: usize,
}

impl Operand {
    fn all(code: &[u8]) -> Vec<Self> {
        let mut all = Vec::new();
        for (start, instruction) in instructions(code) {
            let (mut offset, origin) = (start + size_of::<u16>(), start + instruction.head_bytes());
            for (kind, value) in instruction.operands() {
                all.push(Self { kind, value, offset, origin });
                offset += kind.bytes();
            }
        }
        all
    }

    fn set(&self, code: &mut [u8], value: u64) {
        Scalar::integer(self.kind.bytes() as u32, false).write(value, &mut code[self.offset..]);
    }
}

fn likely_value(kind: Kind, random: &mut Rng) -> u64 {
    match (kind, random.u8(..8)) {
        (Kind::In | Kind::Out | Kind::InOut, _) => random.u64(1..4),
        (Kind::Target | Kind::Targets, _) => 0,
        (Kind::Site, _) => NO_SITE.into(),
        (Kind::Immediate, 0) => Region::Buffer(random.u8(..3)).pointer(random.u32(..300)),
        (Kind::Immediate | Kind::Offset | Kind::Stride, 1) => random.i64(-9..0) as u64,
        (Kind::Immediate, 2) => 1 << random.u32(..64),
        (Kind::Immediate | Kind::Bytes | Kind::Cap, 3) => random.u64(..) >> random.u32(..64),
        _ => random.u64(..12),
    }
}

fn change_operand(code: &mut [u8], random: &mut Rng) {
    let Some(operand) = random.choice(Operand::all(code)) else { return };
    let near = operand.value.wrapping_add_signed(random.i64(-24..=24) >> random.u32(..5));
    // Another operand's value is the likeliest way to name the pipe.
    let borrowed = random.choice(Operand::all(code)).map_or(0, |other| other.value);
    operand.set(code, [near, borrowed, likely_value(operand.kind, random)][random.usize(..3)]);
}

/// Inserts, removes or replaces an instruction, and mends the distances and offsets across it.
fn splice(code: &mut Vec<u8>, functions: &mut [u8], random: &mut Rng) {
    let Some((at, old)) = random.choice(instructions(code).collect::<Vec<_>>()) else { return };
    let (removed, mut inserted) = (if random.bool() { old.bytes() } else { 0 }, Vec::new());
    if let Some(action) = Opcode::from_number(random.u16(..400)).map(Opcode::action) {
        let values: Vec<_> =
            action.kinds().iter().map(|&kind| likely_value(kind, random)).collect();
        Instruction::new(action, &values).inspect(|it| it.encode(&[], &mut inserted));
    }
    let moved = |offset: usize| {
        if offset > at { (offset + inserted.len()).wrapping_sub(removed) } else { offset }
    };
    for operand in Operand::all(code) {
        let (origin, distance) = (operand.origin, operand.value as usize);
        let distance = match operand.kind {
            Kind::Target => moved(origin + distance).wrapping_sub(moved(origin)),
            Kind::Back => moved(origin).wrapping_sub(moved(origin.saturating_sub(distance))),
            _ => continue,
        };
        operand.set(code, distance as u64);
    }
    for header in functions.as_chunks_mut::<{ FunctionHeader::BYTES }>().0 {
        Scalar::U32.write(moved(Scalar::U32.read(header) as usize) as u64, header);
    }
    code.splice(at..at + removed, inserted);
}
