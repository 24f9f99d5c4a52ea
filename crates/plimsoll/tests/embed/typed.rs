//! Typed calls, natives and shared data, on both engines.

use std::num::NonZeroI32;
use std::panic::{AssertUnwindSafe, catch_unwind};

use plimsoll::Options;
use plimsoll::embed::{CallError, Data, Engine, Fixed, LinkError, Module, Natives, Step};
use plimsoll::ir::FaultKind;

use crate::{allocations, on_both_engines};

#[derive(Clone, Copy, Data, Debug, PartialEq)]
struct Point {
    x: i16,
    y: f64,
}

#[derive(Clone, Copy, Data, Debug, PartialEq)]
enum Shape {
    Empty,
    Dot(Point),
    Line { from: Point, length: u8 },
}

#[derive(Clone, Copy, Data, Debug, PartialEq)]
enum Mode {
    Idle,
    Run,
}

#[derive(Clone, Copy, Data, Debug, PartialEq)]
struct Percent(i64);

const TYPES: &str = "
    struct Point { x: i16, y: Float }
    enum Shape { Empty = 4, Dot(Point), Line { from: Point, length: u8 } }
    enum Mode { Idle = 7, Run = 300 }
    fn in_range(x: Word) -> bool { x >= 0 and x <= 100 }
    newtype Percent = Word where in_range;
";

fn kind<T>(result: Result<T, CallError>) -> Option<FaultKind> {
    if let Err(CallError::Fault(fault)) = result { Some(fault.kind) } else { None }
}

#[test]
fn every_form_of_argument_reaches_an_entry_with_no_allocation() {
    let text = format!(
        "{TYPES}
        export fn values(a: i8, s: Shape, b: f32, m: Mode, p: Percent, o: Option<bool>, q: Fixed<8>, t: (u8, [u16; 2]))
            -> ((i8, Shape, f32, Mode), (Percent, Option<bool>, Fixed<8>, u16)) {{ ((a, s, b, m), (p, o, -q, t.1[1])) }}
        export fn borrows(a: &[i32; ..=4], b: &mut [i32; ..=4], c: &mut [Point; ..=2], d: &mut Shape, e: &[u8; 2], t: Text) -> Word {{
            for i in 0..a.len() {{ b[i] = 2 * a[i]; }}
            c[0].x += e[1] as i16;
            *d = Shape::Dot(c[0]);
            t.len()
        }}"
    );
    for module in on_both_engines(&text) {
        let (values, borrows) = (module.entry("values").unwrap(), module.entry("borrows").unwrap());
        let mut memory = vec![!0; module.memory_words()];
        let instance = &mut module.instantiate_in(&mut memory, Natives::new()).unwrap();
        let line = Shape::Line { from: Point { x: -3, y: 0.5 }, length: 9 };
        let (mut doubled, mut points, mut shape) = ([0; 3], [Point { x: 1, y: 2.0 }], Shape::Empty);
        let allocated = allocations::count(|| {
            let arguments = (
                -5i8,
                line,
                1.5f32,
                Mode::Run,
                Percent(40),
                Some(true),
                Fixed::<8>(3),
                (1u8, [2u16, 3]),
            );
            let wanted =
                ((-5i8, line, 1.5f32, Mode::Run), (Percent(40), Some(true), Fixed::<8>(-3), 3u16));
            assert_eq!(values.call(instance, arguments), Ok(wanted));

            let arguments = (
                &[1, -2, 3][..],
                &mut doubled[..],
                &mut points[..],
                &mut shape,
                &[4u8, 5],
                "héllo",
            );
            assert_eq!(borrows.call(instance, arguments), Ok(6i64));
        });
        assert_eq!(
            (allocated, doubled, points[0].x, shape),
            (0, [2, -4, 6], 6, Shape::Dot(points[0]))
        );
    }
}

#[test]
fn a_fault_keeps_earlier_writes_and_a_long_slice_is_refused() {
    let text = format!(
        "{TYPES} export fn bump(points: &mut [Point; ..=2]) {{ points[0].x += 1; points[1].x += 1; }}"
    );
    for module in on_both_engines(&text) {
        let bump = module.entry::<(&'static mut [Point],), ()>("bump").unwrap();
        let instance = &mut module.instantiate(Natives::new()).unwrap();
        let mut points = [0, i16::MAX, 0].map(|x| Point { x, y: 0.0 });
        assert_eq!(kind(bump.call(instance, (&mut points,))), Some(FaultKind::Slice));
        assert_eq!(kind(bump.call(instance, (&mut points[..2],))), Some(FaultKind::Overflow));
        assert_eq!(points.map(|point| point.x), [1, i16::MAX, 0]);
    }
}

#[test]
fn natives_are_closures_with_costs() {
    let text = format!(
        "{TYPES}
        use host::fill(&mut [u16], &[u16]) -> ()
        use host::locate(Text, Mode, f32) -> Point
        fn main(x: f32) -> i16 {{
            let mut samples: [u16; 3] = [0; 3];
            let step: [u16; 1] = [7];
            for _ in 0..5 {{ host::fill(&mut samples[1..], &step); }}
            host::locate(\"home\", Mode::Run, x).x + samples[2] as i16
        }}"
    );
    for module in on_both_engines(&text) {
        let (main, mut fills) = (module.entry::<(f32,), i16>("main").unwrap(), 0);
        let mut worst_case = |cost| {
            let natives = Natives::new()
                .with("host::fill", cost, |samples: &mut [u16], step: &[u16]| {
                    samples[1] += step[0];
                    fills += 1;
                })
                .with("host::locate", 0, |name: &str, mode: Mode, x: f32| match x < 0.0 {
                    true => Err(NonZeroI32::MIN),
                    false => Ok(Point { x: name.len() as i16 + mode as i16 + x as i16, y: 0.0 }),
                });
            let instance = &mut module.instantiate(natives).unwrap();
            let allocated = allocations::count(|| {
                assert_eq!(main.call(instance, (100.0,)), Ok(140));
                assert_eq!(kind(main.call(instance, (-1.0,))), Some(FaultKind::Native));
            });
            assert_eq!(allocated, 0);
            instance.worst_case(main).unwrap()
        };
        assert_eq!(worst_case(1000) - worst_case(0), 5000);
        assert_eq!(fills, 20);
    }
}

#[test]
fn a_panic_in_a_native_reaches_the_caller_and_the_instance_goes_on() {
    for module in on_both_engines(
        "use host::half(Word) -> Word  loop main(x: Word) -> Word { yield host::half(x) }",
    ) {
        let step = module.entry::<(i64,), i64>("main").unwrap();
        let half = |x: i64| if x % 2 == 0 { x / 2 } else { panic!("odd") };
        let instance = &mut module.instantiate(Natives::new().with("host::half", 1, half)).unwrap();
        let panic = catch_unwind(AssertUnwindSafe(|| step.call(instance, (3,)))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"odd"));
        assert_eq!(step.call(instance, (8,)), Ok(4));
    }
}

#[test]
fn an_instance_moves_between_threads_with_its_stream_and_shared_data() {
    let text = "shared data tuning { gain: i32 }  yield main(x: i32) -> i32 { x + (yield x * tuning.gain) }";
    for module in on_both_engines(text) {
        let (step, gain) = (
            module.entry::<(i32,), i32>("main").unwrap(),
            module.shared::<i32>("tuning.gain").unwrap(),
        );
        let mut instance = module.instantiate(Natives::new()).unwrap();
        gain.set(&mut instance, &3).unwrap();
        assert_eq!(step.step(&mut instance, (5,)), Ok(Step { output: 15, done: false }));
        let elsewhere =
            std::thread::spawn(move || (step.step(&mut instance, (2,)), gain.get(&instance)));
        assert_eq!(elsewhere.join().unwrap(), (Ok(Step { output: 7, done: true }), Ok(3)));
    }
}

#[test]
fn mismatches_are_found_before_any_call() {
    let text = format!(
        "{TYPES} use host::beep(u8) -> ()  private data d {{ n: i32 }}  fn main(m: Mode) -> i32 {{ host::beep(1); d.n }}"
    );
    let [module, other] = on_both_engines(&text);
    let message = |error: Option<LinkError>| error.unwrap().to_string();
    let wanted = "the Rust types for `main` do not match the program's `(Mode) -> i32`";
    assert_eq!(message(module.entry::<(Shape,), i32>("main").err()), wanted);
    assert_eq!(message(module.entry::<(Mode,), u32>("main").err()), wanted);
    assert_eq!(message(module.entry::<(&Mode,), i32>("main").err()), wanted);
    assert_eq!(message(module.entry::<(), ()>("init").err()), "there is no entry called `init`");
    assert_eq!(message(module.shared::<i32>("d.n").err()), "there is no shared field called `d.n`");
    assert_eq!(
        message(module.instantiate(Natives::new()).err()),
        "there is no native of the host called `host::beep`"
    );
    assert!(
        message(module.instantiate(Natives::new().with("host::beep", 0, |_: i8| ())).err())
            .contains("`(u8) -> ()`")
    );

    let natives = || Natives::new().with("host::beep", 0, |_: u8| ());
    assert!(matches!(
        module.instantiate_in(&mut [], natives()),
        Err(LinkError::TooLittleMemory { .. })
    ));
    let foreign = other.entry::<(Mode,), i32>("main").unwrap();
    assert_eq!(
        foreign.call(&mut module.instantiate(natives()).unwrap(), (Mode::Idle,)),
        Err(CallError::OtherModule)
    );
}

#[test]
fn text_comes_back_from_entries_and_natives() {
    use plimsoll::embed::Text;
    let text = r#"use host::name(Word) -> Text
        export fn greet(n: Word) -> (Text, Option<Text>) { ("hello " + host::name(n), Option::Some("fixed")) }
        export fn echo(t: Text) -> Text { t }"#;
    for module in on_both_engines(text) {
        let greet = module.entry::<(i64,), (Text<16>, Option<Text<5>>)>("greet").unwrap();
        let name = |n: i64| {
            Text::<5000>::from(str::from_utf8(&[b'x'; 5000][..n as usize]).unwrap()).unwrap()
        };
        let mut instance = module.instantiate(Natives::new().with("host::name", 1, name)).unwrap();
        let mut greeting = None;
        assert_eq!(allocations::count(|| greeting = greet.call(&mut instance, (3,)).ok()), 0);
        let (first, second) = greeting.unwrap();
        assert_eq!((&*first, second.as_deref()), ("hello xxx", Some("fixed")));
        assert_eq!(greet.call(&mut instance, (11,)), Err(CallError::Answer));
        assert_eq!(kind(greet.call(&mut instance, (5000,))), Some(FaultKind::Slice));

        let echo = module.entry::<(&str,), String>("echo").unwrap();
        for sent in ["", "grüß"] {
            assert_eq!(echo.call(&mut instance, (sent,)).as_deref(), Ok(sent));
        }
    }
}

#[test]
fn text_crosses_inside_other_values_in_every_direction() {
    use plimsoll::embed::Text;
    #[derive(Clone, Data, Debug, PartialEq)]
    struct Name(Text<2000>);
    #[derive(Clone, Data, Debug, PartialEq)]
    struct Note {
        rank: u8,
        lines: [Option<Text<1024>>; 2],
    }
    let text = "newtype Name = Text;  struct Note { rank: u8, lines: [Option<Text>; 2] }
        use host::edit(Note, Name) -> (Note, Name)
        fn main(note: Note, name: Name, flags: &mut [bool; 1]) -> (Note, Name) {
            flags[0] = true; host::edit(note, name) }";
    let name = |text: &str| Name(Text::from(text).unwrap());
    let longest = Some(Text::from(&"é".repeat(512)).unwrap());
    for module in on_both_engines(text) {
        let main = module.entry::<(Note, Name, &mut [bool; 1]), (Note, Name)>("main").unwrap();
        let edit = |Note { rank, lines: [first, _] }: Note, Name(old): Name| {
            (Note { rank: rank + 1, lines: [Text::from(&old).ok(), first] }, name("new"))
        };
        let mut instance = module.instantiate(Natives::new().with("host::edit", 1, edit)).unwrap();
        let (note, mut flags) = (Note { rank: 1, lines: [longest; 2] }, [false]);
        let edited = Note { rank: 2, lines: [Text::from("old").ok(), longest] };
        let allocated = allocations::count(|| {
            let answer = main.call(&mut instance, (note.clone(), name("old"), &mut flags));
            assert_eq!(answer, Ok((edited, name("new"))));
        });
        assert_eq!((allocated, flags), (0, [true]));
        let too_long = (note, name(&"x".repeat(1025)), &mut [false]);
        assert_eq!(kind(main.call(&mut instance, too_long)), Some(FaultKind::Slice));
    }
}

#[test]
fn plain_values_are_used_where_they_lie() {
    #[derive(Clone, Copy, Data, Debug, PartialEq)]
    #[repr(C)]
    struct Frame {
        left: i16,
        right: i16,
        gain: f32,
    }
    const { assert!(Frame::IS_PLAIN && !Point::IS_PLAIN && !<(u8, bool)>::IS_PLAIN) };
    const FRAMES: usize = 1 << 20;
    let text = format!(
        "struct Frame {{ left: i16, right: i16, gain: f32 }}  shared data d {{ past: [Frame; {FRAMES}] }}
        const ODD: [u8; 1] = [1];  const TAPS: [i32; 2] = [3, 4];
        use host::see(&[Frame], &[u8], &[i32]) -> u64
        fn main(frames: &mut [Frame; ..=4]) -> u64 {{
            frames[1] = d.past[{FRAMES} - 1]; d.past[0].right = 9; host::see(frames, &ODD, &TAPS) }}"
    );
    for module in on_both_engines(&text) {
        let main = module.entry::<(&mut [Frame],), u64>("main").unwrap();
        let past = module.shared::<[Frame; FRAMES]>("d.past").unwrap();
        let see = |frames: &[Frame], odd: &[u8], taps: &[i32]| {
            assert_eq!((odd, taps), (&[1][..], &[3, 4][..]));
            frames.as_ptr().addr() as u64
        };
        let mut instance = module.instantiate(Natives::new().with("host::see", 1, see)).unwrap();
        let last = Frame { left: -1, right: 2, gain: 0.5 };
        past.borrow_mut(&mut instance).unwrap()[FRAMES - 1] = last;
        let mut frames = [Frame { left: 0, right: 0, gain: 0.0 }; 2];
        assert_eq!(main.call(&mut instance, (&mut frames,)), Ok(frames.as_ptr().addr() as u64));
        assert_eq!((frames[1], past.borrow(&instance).unwrap()[0].right), (last, 9));
    }
}

#[test]
fn more_memory_than_there_is_ends_no_process() {
    let text = "export fn f(a: &[[bool; 100_000_000]; ..=100_000_000]) -> bool { a[0][0] }";
    for module in on_both_engines(text) {
        assert_eq!(module.instantiate(Natives::new()).err(), Some(LinkError::OutOfMemory));
    }
}

#[test]
fn multiwords_go_in_and_out_as_limbs() {
    use plimsoll::embed::Multiword;
    for module in
        on_both_engines("fn main(a: Multiword<2>, b: &Multiword<2>) -> Multiword<2> { a * *b }")
    {
        let times = module.entry::<(Multiword<2>, &Multiword<2>), Multiword<2>>("main").unwrap();
        let limbs = |number: i128| Multiword([number as i64, (number >> 64) as i64]);
        let (a, b) = (-0x1234_5678_9abc_def0_1234, 0x7654_3210_fedc);
        let mut instance = module.instantiate(Natives::new()).unwrap();
        assert_eq!(times.call(&mut instance, (limbs(a), &limbs(b))), Ok(limbs(a * b)));
        assert!(module.entry::<(Multiword<2, 8>, &Multiword<2>), Multiword<2>>("main").is_err());
    }
}

#[test]
fn a_native_gets_its_arguments_in_registers_or_beyond_them() {
    let text = "use host::five(i8, f32, u16, f64, i32, bool) -> i64
        use host::six(i8, f32, u16, f64, i32, bool, i16) -> i64
        fn main(x: i32) -> (i64, i64) {
            let (a, c) = (x as wrapping i8, x as wrapping u16);
            (host::five(a, 0.5, c, 0.25, x, true), host::six(a, 0.5, c, 0.25, x, true, -7)) }";
    let five = |a: i8, b: f32, c: u16, d: f64, e: i32, f: bool| {
        assert_eq!((a, b, c, d, e, f), (-2, 0.5, 0xFFFE, 0.25, -2, true));
        5i64
    };
    let six = move |a, b, c, d, e, f, g: i16| five(a, b, c, d, e, f) + i64::from(g);
    for module in on_both_engines(text) {
        let natives = Natives::new().with("host::five", 0, five).with("host::six", 0, six);
        let main = module.entry::<(i32,), (i64, i64)>("main").unwrap();
        assert_eq!(main.call(&mut module.instantiate(natives).unwrap(), (-2,)), Ok((5, -2)));
    }
}

#[test]
fn a_frame_that_is_larger_than_the_threads_stack_gets_one_of_its_own() {
    let loads: String = (0..6000).map(|n| format!("let a{n} = all[{n}];")).collect();
    let stores: String = (0..6000).map(|n| format!("all[{}] = a{n};", 5999 - n)).collect();
    let text = format!("fn main(all: &mut [f64; 6000]) {{ {loads} {stores} }}");
    let options = Options { optimise: false, verify: false, ..Options::default() };
    let module = Module::new(&crate::compile(&text, &options), Engine::Native).unwrap();
    let reverse = module.entry::<(&mut [f64; 6000],), ()>("main").unwrap();
    let (mut instance, mut all) = (module.instantiate(Natives::new()).unwrap(), [0.0; 6000]);
    all[0] = 1.0;
    std::thread::scope(|scope| {
        let small = std::thread::Builder::new().stack_size(32 << 10);
        small.spawn_scoped(scope, || reverse.call(&mut instance, (&mut all,)).unwrap()).unwrap();
    });
    assert_eq!((all[0], all[5999]), (0.0, 1.0));
}
