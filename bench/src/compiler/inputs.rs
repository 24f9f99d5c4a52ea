//! Programs that grow in one way each. Every one has a `main` that takes a number.

pub struct Input {
    pub name: &'static str,
    /// What the size counts.
    pub unit: &'static str,
    /// Ten times this is timed too, and a hundredth of it.
    pub usual: usize,
    pub text: fn(usize) -> String,
}

pub const INPUTS: &[Input] = &[
    Input { name: "functions", unit: "functions", usual: 200, text: functions },
    Input { name: "statements", unit: "statements", usual: 2_000, text: statements },
    Input { name: "branches", unit: "`else if`", usual: 500, text: branches },
    Input { name: "calls", unit: "calls deep", usual: 200, text: calls },
    Input { name: "methods", unit: "types with a trait", usual: 500, text: methods },
    Input { name: "table", unit: "entries", usual: 65_536, text: table },
    Input { name: "data", unit: "KiB", usual: 1_024, text: data },
];

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

fn functions(count: usize) -> String {
    let functions = each(count, |n| {
        format!(
            "fn filter{n}(samples: &[i16; 8], floor: i16) -> i32 {{
    let mut total: i32 = 0;
    for i in 0..8 {{
        if samples[i] > floor {{
            total += samples[i] as i32 * {};
        }}
    }}
    total / 8
}}

",
            n % 100
        )
    });
    let calls = each(count, |n| format!("    sum = sum bxor filter{n}(&samples, {});\n", n % 7));
    format!(
        "{functions}fn main(x: i16) -> i32 {{\n    let samples = [x; 8];\n    let mut sum: i32 = 0;\n{calls}    sum\n}}\n"
    )
}

fn statements(count: usize) -> String {
    let body = each(count, |n| match n % 4 {
        0 => format!("    a = a * 3 + {n};\n"),
        1 => "    b = b bxor (a lsr 7);\n".into(),
        2 => format!("    if b > a {{\n        a -= {n};\n    }}\n"),
        _ => "    cells[b band 15] += a;\n".into(),
    });
    format!(
        "fn main(x: Word) -> Word {{\n    let mut cells = [0; 16];\n    let mut a = x;\n    let mut b = 1;\n{body}    cells[a band 15]\n}}\n"
    )
}

fn branches(count: usize) -> String {
    let tests = each(count, |n| format!("if x == {} {{\n        x + {n}\n    }} else ", n * 3));
    format!("fn main(x: i32) -> i32 {{\n    {tests}{{\n        0\n    }}\n}}\n")
}

fn calls(count: usize) -> String {
    let callers = each(count, |n| {
        format!("fn stage{}(x: i32) -> i32 {{\n    stage{n}(x bxor {n}) / 2 + 1\n}}\n\n", n + 1)
    });
    format!(
        "fn stage0(x: i32) -> i32 {{\n    x\n}}\n\n{callers}fn main(x: i32) -> i32 {{\n    stage{count}(x)\n}}\n"
    )
}

fn methods(count: usize) -> String {
    let types = each(count, |n| {
        format!(
            "struct Sensor{n} {{ raw: i16 }}

impl Reading for Sensor{n} {{
    fn value(self) -> i32 {{
        self.raw as i32 + {n}
    }}
}}

"
        )
    });
    let calls = each(count, |n| format!("    sum = sum bxor read(Sensor{n} {{ raw: x }});\n"));
    format!(
        "trait Reading {{
    fn value(self) -> i32;
}}

fn read<T: Reading>(sensor: T) -> i32 {{
    sensor.value()
}}

{types}fn main(x: i16) -> i32 {{\n    let mut sum: i32 = 0;\n{calls}    sum\n}}\n"
    )
}

fn table(count: usize) -> String {
    let entries = each(count, |n| {
        format!("{}{},", if n % 8 == 0 { "\n    " } else { " " }, n * 40_503 % 65_536)
    });
    format!(
        "const TABLE: [u16; {count}] = [{entries}\n];\n\nfn main(x: u32) -> u16 {{\n    TABLE[x % {count}]\n}}\n"
    )
}

fn data(kibibytes: usize) -> String {
    let words = kibibytes * 128;
    format!(
        "private data store {{
    written: [u32; {words}],
    preset: [u32; {words}] = [7; {words}],
}}

fn main(x: u32) -> u32 {{
    for i in 0..{words} {{
        store.written[i] = x;
    }}
    store.written[x % {words}] bxor store.preset[x % {words}]
}}
"
    )
}
