//! Hot swap: what carries over, what is refused, and that a refusal changes nothing.

use plimsoll::Options;
use plimsoll::embed::{CallError, Engine, Instance, Module, Natives, SwapError};
use plimsoll::engine::Bytecode;
use plimsoll::ir::FaultKind;

fn module(text: &str, engine: Engine, replaceable: bool) -> Module {
    Module::new(&crate::compile(text, &Options { replaceable, ..Options::default() }), engine)
        .unwrap()
}

fn step(instance: &mut Instance, input: i64) -> Result<i64, CallError> {
    instance.module().entry::<(i64,), i64>("main").unwrap().call(instance, (input,))
}

const COUNTER: &str =
    "private data d { total: Word }  loop main(x: Word) -> Word { d.total += x; yield d.total }";

const PAIRS: &str = "loop main(x: Word) -> Word { let first = x; yield first + (yield 0) }";

/// An instance of `COUNTER` whose total is 500.
fn counter(memory: &mut [u64]) -> Instance<'_> {
    let mut instance =
        module(COUNTER, Engine::Vm, false).instantiate_in(memory, Natives::new()).unwrap();
    assert_eq!(step(&mut instance, 500), Ok(500));
    instance
}

#[test]
fn data_carries_over_by_name_also_between_engines() {
    let next = "private data d { bonus: u8 = 7, total: Word, note: Text }
        loop main(x: Word) -> Word { d.note = \"ab\"; yield d.total * x + d.bonus as Word + d.note.len() }";
    for engine in [Engine::Vm, Engine::Native] {
        let mut memory = [0; 64];
        let mut instance = counter(&mut memory);
        let stale = instance.module().entry::<(i64,), i64>("main").unwrap();
        instance
            .swap(&module(
                &format!("{next} export fn reset(x: Word) {{ d.total = x; }}"),
                engine,
                false,
            ))
            .unwrap();
        assert_eq!(step(&mut instance, 2), Ok(1009));
        assert_eq!(stale.call(&mut instance, (1,)), Err(CallError::OtherModule));
    }
}

#[test]
fn a_loss_is_refused_by_name_until_the_host_migrates() {
    let mut memory = [0; 64];
    let mut instance = counter(&mut memory);
    let narrower = module(
        "private data d { total: i16 }  loop main(x: Word) -> Word { yield d.total as Word }",
        Engine::Vm,
        true,
    );
    assert_eq!(instance.swap(&narrower), Err(SwapError::WouldLose(vec!["d.total".into()])));
    assert_eq!(step(&mut instance, 1), Ok(501));

    let migrated = instance.swap_with(&narrower, |migration| {
        let total: i64 = migration.take("d.total")?;
        migration.set("d.total", &(-total as i16))
    });
    assert_eq!((migrated, step(&mut instance, 0)), (Ok(()), Ok(-501)));
}

#[test]
fn no_proof_of_the_new_code_rests_on_carried_data() {
    // On its own this program keeps `total` below 4, and needs no index check.
    let ring = "private data d { total: Word, cells: [Word; 4] }
        loop main(x: Word) -> Word { d.cells[d.total] = x; d.total = (d.total + 1) band 3; yield d.cells[0] }";
    let refined = "fn small(x: Word) -> bool { x < 10 }  newtype Small = Word where small;
        private data d { total: Small }  loop main(x: Word) -> Word { yield d.total as Word }";
    let fault = |instance: &mut Instance| match step(instance, 0) {
        Err(CallError::Fault(fault)) => fault.kind,
        other => panic!("{other:?}"),
    };
    let mut memory = [0; 64];
    let mut instance = counter(&mut memory);
    assert_eq!(
        instance.swap(&module(ring, Engine::Native, false)),
        Err(SwapError::Invariant(vec!["d.total".into()]))
    );
    instance.swap(&module(ring, Engine::Native, true)).unwrap();
    assert_eq!(fault(&mut instance), FaultKind::Index);

    #[derive(plimsoll::embed::Data)]
    struct Small(i64);
    let swapped = instance.swap_with(&module(refined, Engine::Native, true), |migration| {
        ["d.total", "d.cells"].into_iter().try_for_each(|name| migration.discard(name))?;
        migration.set("d.total", &Small(10))
    });
    assert_eq!((swapped, fault(&mut instance)), (Ok(()), FaultKind::Refinement));
}

/// Swaps `program` in for one whose `data` block `fill` has written.
fn swap_after(data: &str, fill: &str, program: &str) -> Result<i64, SwapError> {
    let old = format!("{data} fn main(x: Word) -> Word {{ {fill} 0 }}");
    let [on_vm, native] = [Engine::Vm, Engine::Native].map(|engine| {
        let mut instance = module(&old, Engine::Vm, false).instantiate(Natives::new()).unwrap();
        step(&mut instance, 0).unwrap();
        instance.swap(&module(&format!("{data} {program}"), engine, false))?;
        Ok(step(&mut instance, 1).unwrap())
    });
    assert_eq!(on_vm, native);
    on_vm
}

fn broken(names: &[&str]) -> Result<i64, SwapError> {
    Err(SwapError::Invariant(names.iter().map(|&name| name.into()).collect()))
}

#[test]
fn carried_data_is_held_to_the_ranges_that_the_new_code_was_proved_under() {
    let data = "private data d { at: Word, cells: [Word; 8], level: f32, fixed: u8 = 3 }";
    let ring = "export fn set(level: f32) { d.level = level; }  fn main(x: Word) -> Word {
        d.cells[d.at] += x * d.fixed as Word; d.at = (d.at + 2) band 7; d.cells[6] + d.level as Word }";
    let after = |fill| swap_after(data, fill, ring);
    assert_eq!(after("d.at = 6; d.cells[6] = -40; d.level = 100.5;"), Ok(63));
    for outside in ["d.at = 8;", "d.at = -2;", "d.at = 7;"] {
        assert_eq!(after(outside), broken(&["d.at"]), "{outside}");
    }
    assert_eq!(after("d.fixed = 4; d.at = 9;"), broken(&["d.at", "d.fixed"]));
}

#[test]
fn each_element_and_each_variant_has_its_own_range() {
    let data = "enum Mode { Off, At(u8), Far(u8, u8) }  struct Lane { at: u8, total: i32 }
        private data d { lanes: [Lane; 300], mode: Mode, steps: [u8; 3] = [0, 1, 3] }";
    let program = "const T: [Word; 4] = [10, 20, 30, 40];
        fn main(x: Word) -> Word {
            let before = match d.mode { Mode::At(at) => T[at], _ => 0 } + T[d.lanes[299].at] + T[d.steps[0] + 3];
            for i in 0..300 { d.lanes[i] = Lane { at: (x band 3) as u8, total: x as i32 }; }
            d.mode = if x > 5 { Mode::At((x band 3) as u8) } else { Mode::Off };
            before }";
    let after = |fill| swap_after(data, fill, program);
    assert_eq!(after("d.lanes[299] = Lane { at: 3, total: -9 }; d.mode = Mode::At(1);"), Ok(100));
    assert_eq!(after("d.lanes[299].at = 4;"), broken(&["d.lanes"]));
    assert_eq!(after("d.mode = Mode::At(4);"), broken(&["d.mode"]));
    assert_eq!(after("d.mode = Mode::Far(0, 0);"), broken(&["d.mode"]));
    assert_eq!(after("d.steps[0] = 1;"), broken(&["d.steps"]));
}

#[test]
fn a_relation_between_fields_is_kept() {
    let data = "private data d { head: u8, tail: u8 }";
    let queue = "export fn put() { if d.head < 32 { d.head += 1; } }
        export fn get() { if d.tail < d.head { d.tail += 1; } }
        fn main(x: Word) -> Word { (d.head - d.tail) as Word }";
    assert_eq!(swap_after(data, "d.head = 9; d.tail = 4;", queue), Ok(5));
    assert_eq!(swap_after(data, "d.head = 4; d.tail = 9;", queue), broken(&["d.head", "d.tail"]));
}

#[test]
fn modes_totals_and_floats_are_kept() {
    let data = "private data d { busy: bool, left: u8 }";
    let timer = "export fn start() { d.busy = true; d.left = 9; }
        fn main(x: Word) -> Word { if d.busy { d.left -= 1; d.busy = d.left != 0; } d.left as Word }";
    assert_eq!(swap_after(data, "d.busy = true; d.left = 4;", timer), Ok(3));
    assert_eq!(
        swap_after(data, "d.busy = true; d.left = 0;", timer),
        broken(&["d.busy", "d.left"])
    );

    let data = "private data d { window: [u8; 4], total: u16 }";
    let average = "fn main(x: Word) -> Word {
        d.total = d.total - d.window[x band 3] as u16 + 7; d.window[x band 3] = 7; d.total as Word }";
    assert_eq!(swap_after(data, "d.window = [7; 4]; d.total = 28;", average), Ok(28));
    assert_eq!(swap_after(data, "d.window = [7; 4];", average), broken(&["d.total", "d.window"]));

    let data = "private data d { level: f32 }";
    let meter = "export fn set(to: f32) { if to >= 0.0 and to <= 1.0 { d.level = to; } }
        fn main(x: Word) -> Word { (d.level * 200.0) as u8 as Word }";
    assert_eq!(swap_after(data, "d.level = 0.5;", meter), Ok(100));
    assert_eq!(swap_after(data, "d.level = 2.0;", meter), broken(&["d.level"]));
}

#[test]
fn a_refined_value_carries_over_only_under_the_same_predicate() {
    let program = |padding: &str, avoided: i64| {
        let text = format!(
            "{padding} fn avoids(x: Word) -> bool {{ x != {avoided} }}  fn safe(x: Word) -> bool {{ avoids(x) }}
            newtype Safe = Word where safe;  private data d {{ kept: Safe }}
            fn main(x: Word) -> Word {{ let old = d.kept as Word; d.kept = Safe(x); old }}"
        );
        module(&text, Engine::Native, false)
    };
    let mut instance = program("", 13).instantiate(Natives::new()).unwrap();
    assert_eq!(step(&mut instance, 7), Ok(0));
    assert_eq!(
        instance.swap(&program("", 7)),
        Err(SwapError::NotReplaceable(vec!["d.kept".into()]))
    );
    assert_eq!(instance.swap(&program("export fn other(x: i8) -> i8 { x + 1 }\n", 13)), Ok(()));
    assert_eq!(step(&mut instance, 1), Ok(7));
}

#[test]
fn a_suspended_stream_a_missing_native_and_too_little_memory_are_refused() {
    let pairs = module(PAIRS, Engine::Vm, false);
    let mut memory = [0; 32];
    let mut instance = pairs.instantiate_in(&mut memory, Natives::new()).unwrap();
    let asks = module(
        "use host::ask() -> Word  loop main(x: Word) -> Word { yield host::ask() }",
        Engine::Vm,
        false,
    );
    let large = module(
        "shared data d { a: [Word; 99] }  loop main(x: Word) -> Word { yield d.a[x] }",
        Engine::Vm,
        false,
    );
    for unfit in [asks, large] {
        assert!(matches!(instance.swap(&unfit), Err(SwapError::Link(_))));
    }
    assert_eq!(step(&mut instance, 5), Ok(0));
    assert_eq!(instance.swap(&pairs), Err(SwapError::Suspended));
    let restarted = instance.swap_with(&pairs, |migration| {
        migration.restart_stream();
        Ok(())
    });
    assert_eq!((restarted, step(&mut instance, 1), step(&mut instance, 2)), (Ok(()), Ok(0), Ok(3)));
}

#[test]
fn a_field_that_is_set_replaces_the_old_one() {
    let small = "private data d { total: Word }
        loop main(x: Word) -> Word { let old = d.total; d.total = x band 3; yield old }";
    let (small, mut memory) = (module(small, Engine::Vm, false), [0; 64]);
    let mut instance = counter(&mut memory);
    let mut set = |value: i64| instance.swap_with(&small, |it| it.set("d.total", &value));
    assert_eq!(set(4), Err(SwapError::Invariant(vec!["d.total".into()])));
    assert_eq!(set(2), Ok(()));
    assert_eq!(step(&mut instance, 0), Ok(2));
}

#[test]
fn fields_are_matched_whatever_their_order() {
    let program = |order: &[i64]| {
        let fields: String = order.iter().map(|n| format!("f{n}: Word, ")).collect();
        let text = format!("shared data stream {{ resume: Word, {fields} }}  {PAIRS}");
        module(&text, Engine::Vm, false)
    };
    let field = |it: &Instance, n| it.module().shared::<i64>(&format!("stream.f{n}")).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let [old, new] = [(); 2].map(|()| {
            let mut order: Vec<_> = (0..12).filter(|_| random.u8(..4) > 0).collect();
            random.shuffle(&mut order);
            order
        });
        let mut instance = program(&old).instantiate(Natives::new()).unwrap();
        old.iter().for_each(|&n| field(&instance, n).set(&mut instance, &(100 + n)).unwrap());
        let lost = old.iter().filter(|n| !new.contains(n));
        let mut lost: Vec<_> = lost.map(|n| format!("stream.f{n}")).collect();
        lost.sort();
        if !lost.is_empty() {
            assert_eq!(instance.swap(&program(&new)), Err(SwapError::WouldLose(lost.clone())));
        }
        let swapped =
            instance.swap_with(&program(&new), |it| lost.iter().try_for_each(|n| it.discard(n)));
        assert_eq!(swapped, Ok(()));
        for &n in &new {
            let wanted = if old.contains(&n) { 100 + n } else { 0 };
            assert_eq!(field(&instance, n).get(&instance), Ok(wanted));
        }
    }
}

#[test]
fn native_code_takes_no_refinement_on_the_word_of_unsigned_bytecode() {
    let text = "fn safe(x: Word) -> bool { x != 13 }  newtype Safe = Word where safe;
        private data d { kept: Safe }  fn main(x: Word) -> Word { d.kept = Safe(x); 0 }";
    let compiled = Bytecode::compile(&crate::compile(text, &Options::default()).program).unwrap();
    let loaded = Module::from(Bytecode::load(compiled.bytes().into()).unwrap());
    let mut instance = loaded.instantiate(Natives::new()).unwrap();
    step(&mut instance, 7).unwrap();
    assert_eq!(instance.swap(&compiled.into()), Ok(()));
    assert_eq!(
        instance.swap(&module(text, Engine::Native, false)),
        Err(SwapError::NotReplaceable(vec!["d.kept".into()]))
    );
    assert_eq!(instance.swap(&module(text, Engine::Native, true)), Ok(()));
}
