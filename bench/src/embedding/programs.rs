//! Two programs that grow: one in its interface, the other in its data.

use plimsoll::embed::{Data, Natives};

/// With so many entries, natives, shared fields and private fields.
pub fn wide(count: usize) -> String {
    let each = |text: fn(usize) -> String| (0..count).map(text).collect::<String>();
    let natives = each(|n| format!("use host::read{n}(i32) -> i32\n"));
    let gains = each(|n| format!("gain{n}: i32, "));
    let levels = each(|n| format!("level{n}: i32, "));
    let entries = each(|n| {
        format!(
            "export fn update{n}(x: i32) -> i32 {{
                past.level{n} = (host::read{n}(x) bxor tuning.gain{n}) band 255;
                past.level{n} }}\n"
        )
    });
    format!(
        "{natives} shared data tuning {{ {gains} }} private data past {{ {levels} }} {entries}
        export fn call(x: i32) -> i32 {{ x bxor 1 }}
        loop main(x: i32) -> i32 {{ yield x bxor past.level0 }}"
    )
}

pub fn wide_natives(names: &[String]) -> Natives<'static> {
    names.iter().fold(Natives::new(), |natives, name| natives.with(name, 1, |x: i32| x ^ 1))
}

#[derive(Clone, Copy, Data, Default)]
#[repr(C)]
pub struct Frame {
    left: i16,
    right: i16,
}

/// It is not plain.
#[derive(Clone, Copy, Data, Default)]
pub struct Reading {
    valid: bool,
    value: i16,
}

/// With so many 32-bit elements in its constants, in each data block and in each slice. Every entry
/// but `mark` touches one element, so its time is that of the interface.
pub fn large(count: usize) -> String {
    format!(
        "use host::send(&[i32]) -> i32
        struct Frame {{ left: i16, right: i16 }}
        struct Reading {{ valid: bool, value: i16 }}
        const TABLE: [i32; {count}] = [7; {count}];
        shared data signal {{ samples: [i32; {count}] }}
        private data past {{ marks: [i32; {count}] }}
        export fn mark(x: i32) -> i32 {{
            for i in 0..{count} {{ past.marks[i] = (TABLE[i] bxor x) band 3; }}
            past.marks[1] }}
        export fn numbers(all: &[i32; ..={count}]) -> i32 {{ all[0] }}
        export fn frames(all: &[Frame; ..={count}]) -> i32 {{ all[0].left as i32 }}
        export fn readings(all: &[Reading; ..={count}]) -> i32 {{ all[0].value as i32 }}
        export fn send(x: i32) -> i32 {{ host::send(&signal.samples) }}"
    )
}

pub fn large_natives() -> Natives<'static> {
    Natives::new().with("host::send", 1, |samples: &[i32]| samples[0])
}
