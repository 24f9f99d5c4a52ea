//! Hot swap: what carries over, what is refused, and that a refusal changes nothing.

use plimsoll::Options;
use plimsoll::embed::{CallError, Engine, Instance, Module, Natives, SwapError};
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
        instance.swap(&module(next, engine, true)).unwrap();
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
        Err(SwapError::NotReplaceable(vec!["d.total".into()]))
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

#[test]
fn a_suspended_stream_a_missing_native_and_too_little_memory_are_refused() {
    let pairs = module(
        "loop main(x: Word) -> Word { let first = x; yield first + (yield 0) }",
        Engine::Vm,
        false,
    );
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
