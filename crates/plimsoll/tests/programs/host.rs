//! A host that passes bytes which are no values. Each must fault when it is read, and not before.

use libtest_mimic::Trial;
use plimsoll::Source;
use plimsoll::ir::{FaultKind, FieldId, Memory, Natives, SiteId};

use crate::engines::{self, Engine};

const PROGRAM: &str = "
enum Mode { Off = -1, On = 1, Auto = 2 }
enum Sparse { A = 0, B = 10, C = 20, D = 30, E = 40 }
fn is_small(n: u8) -> bool { n < 10 }
newtype Small = u8 where is_small;
struct Pair { count: u8, flag: bool }
shared data io { pair: Pair, maybe: Option<bool>, small: Small }
use host::flag() -> bool
use host::pair() -> Pair

fn second(flags: &[bool]) -> bool { flags[1] }
fn flag_of(pair: &Pair) -> bool { pair.flag }

export fn flag(a: bool) -> bool { a }
export fn mode(a: Mode) -> Word { a as Word }
export fn sparse(a: Sparse) -> Word { a as Word }
export fn small(a: Small) -> u8 { a as u8 }
export fn by_value(a: Pair) -> u8 { a.count }
export fn long_value(a: [Option<Small>; 8]) -> u8 { 0 }
export fn count(a: &Pair) -> u8 { a.count }
export fn whole(a: &Pair) -> u8 { let copy = *a; copy.count }
export fn passed_on(a: &[bool; 4]) -> bool { second(a) or second(&[true, true]) }
export fn chosen(a: &Pair) -> bool {
    let own = Pair { count: 0, flag: true };
    flag_of(if a.count > 0 { a } else { &own })
}
export fn each(a: &[bool; 4]) -> u8 { let mut n: u8 = 0; for it in a { if it { n += 1; } } n }
export fn overwritten(a: &mut Pair) -> bool { a.flag = true; a.flag }
export fn shared_count() -> u8 { io.pair.count }
export fn shared_flag() -> bool { io.pair.flag }
export fn shared_lent() -> bool { flag_of(&io.pair) }
export fn shared_maybe() -> bool { let copy = io.maybe; copy == Option::None }
export fn shared_small() -> u8 { io.small as u8 }
export fn native_flag() -> bool { host::flag() }
export fn native_pair() -> u8 { host::pair().count }
";

/// Where a case puts its bytes.
#[derive(Clone, Copy)]
enum Supply {
    Scalar,
    Pointer,
    Field(u32),
    NativeResult,
}

const BAD: Option<FaultKind> = Some(FaultKind::Discriminant);
const UNREFINED: Option<FaultKind> = Some(FaultKind::Refinement);

const CASES: &[(&str, Supply, &[u8], Option<FaultKind>)] = &[
    ("flag", Supply::Scalar, &[1], None),
    ("flag", Supply::Scalar, &[2], BAD),
    ("mode", Supply::Scalar, &[255; 8], None),
    ("mode", Supply::Scalar, &[0], BAD),
    ("mode", Supply::Scalar, &[3], BAD),
    ("sparse", Supply::Scalar, &[40], None),
    ("sparse", Supply::Scalar, &[39], BAD),
    ("small", Supply::Scalar, &[9], None),
    ("small", Supply::Scalar, &[10], UNREFINED),
    ("by_value", Supply::Pointer, &[7, 1], None),
    ("by_value", Supply::Pointer, &[7, 2], BAD),
    ("long_value", Supply::Pointer, &[0, 0, 0, 0, 99, 0, 0, 0, 1, 0, 0, 0, 9], None),
    ("long_value", Supply::Pointer, &[0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 10], UNREFINED),
    ("long_value", Supply::Pointer, &[0, 0, 0, 0, 0, 0, 0, 0, 2], BAD),
    ("count", Supply::Pointer, &[7, 2], None),
    ("whole", Supply::Pointer, &[7, 2], BAD),
    ("passed_on", Supply::Pointer, &[9, 1, 9, 9], None),
    ("passed_on", Supply::Pointer, &[0, 9], BAD),
    ("chosen", Supply::Pointer, &[0, 2], None),
    ("chosen", Supply::Pointer, &[1, 2], BAD),
    ("each", Supply::Pointer, &[1, 0, 1, 128], BAD),
    ("overwritten", Supply::Pointer, &[0, 2], None),
    ("shared_count", Supply::Field(0), &[7, 2], None),
    ("shared_flag", Supply::Field(0), &[7, 2], BAD),
    ("shared_lent", Supply::Field(0), &[7, 2], BAD),
    ("shared_maybe", Supply::Field(1), &[0, 0, 0, 0, 77], None),
    ("shared_maybe", Supply::Field(1), &[1, 0, 0, 0, 77], BAD),
    ("shared_small", Supply::Field(2), &[10], UNREFINED),
    ("native_flag", Supply::NativeResult, &[1], None),
    ("native_flag", Supply::NativeResult, &[3], BAD),
    ("native_pair", Supply::NativeResult, &[0, 3], BAD),
];

/// Every native gives these bytes.
struct Gives(&'static [u8]);

impl Natives for Gives {
    fn call(&mut self, _: u32, arguments: &[u64], memory: &mut dyn Memory) -> i32 {
        memory.bytes_mut(arguments[0], self.0.len()).unwrap().copy_from_slice(self.0);
        0
    }
}

fn fault(
    engine: &mut Engine,
    name: &str,
    supply: Supply,
    bytes: &'static [u8],
) -> Option<FaultKind> {
    engine.reset();
    let interface = engine.instance.interface();
    #[allow(unsafe_code)]
    // SAFETY: no case holds a pointer that is followed, or writes a private field.
    let (mut words, raw) = ([0u64; 16], unsafe { engine.instance.engine() });
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    let (scalar, memory) = (words[0], bytemuck::cast_slice_mut(&mut words));
    let (start, result) = (raw.address(memory), raw.address(memory) + 120);
    let arguments = match supply {
        Supply::Scalar => vec![scalar, result],
        Supply::Pointer => vec![start, result],
        Supply::Field(field) => {
            raw.field(FieldId::from_u32(field))[..bytes.len()].copy_from_slice(bytes);
            vec![result]
        }
        Supply::NativeResult => vec![result],
    };
    let entry = interface.entry_named(name).unwrap();
    let status = raw.call(entry, &arguments, memory, &mut Gives(bytes)).unwrap();
    let site = interface.sites[SiteId::from_u32(status.site()?)];
    assert!(site.guards_host, "`{name}` blames the program");
    Some(site.kind)
}

pub fn trials() -> Vec<Trial> {
    vec![crate::trial("what the host supplies is checked when read", || {
        engines::on_each(&Source::new("host.plim", PROGRAM), |engine| {
            for &(name, supply, bytes, wanted) in CASES {
                let found = fault(engine, name, supply, bytes);
                assert_eq!(found, wanted, "`{name}` of {bytes:?} on {}", engine.name);
            }
        });
    })]
}
