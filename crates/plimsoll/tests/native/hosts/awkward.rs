//! The same host as `awkward.c`, with no unsafe code.

#![deny(unsafe_code)]

mod bindings;

use std::num::NonZeroI32;

use bindings::{Host, Mode, Natives, OptionI64, Sample, Shape, State, Step, TupleBoolI64};

impl Natives for Host {
    fn host_pick(mode: Mode, row: &[i16; 3]) -> Result<OptionI64, NonZeroI32> {
        Ok(if mode == Mode::Run { OptionI64::Some(row[1].into()) } else { OptionI64::None })
    }

    fn register_(text: &str) -> Result<(), NonZeroI32> {
        println!("{text}");
        Ok(())
    }
}

fn main() {
    let mut state = State::new();
    (state.default, state.gain, state.mode) = (3, 1.5, Mode::Run);
    let (type_, pair) = ([[0, 40, 0], [0, 0, -8]], TupleBoolI64(false, 0));
    let out = state.double(&Sample { int: 0, type_, shape: Shape::Dot(1), pair }, 2).unwrap();
    let Shape::Line { class, new } = out.shape else { panic!("{out:?}") };
    println!("{} {class} {new} {}", out.type_[1][2], out.pair.1);

    let mut bytes = [0; 3];
    let text = state.name("one", &mut bytes).unwrap().to_owned();
    println!("{text} {}", bytes[2]);
    let fault = state.name("two", &mut bytes[..2]).unwrap_err();
    println!("{} {} {}", fault.kind, fault.file, fault.line);

    let steps = (state.step(4), state.step(10));
    let (Ok(Step::Yielded(first)), Ok(Step::Done(last))) = steps else { panic!("{steps:?}") };
    println!("{first} {last} {}", bindings::PLIM_2_GO_STEP_STACK_BYTES);
}
