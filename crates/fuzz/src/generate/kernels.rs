//! Whole programs around one loop that the optimiser may vectorise behind guards.
//!
//! Values from the host overflow at once, so the program fills its own arrays with small numbers
//! and plants one such value somewhere. The arrays are state, which is compared after a fault.

use super::{Generator, braces};

const INTEGERS: [&str; 11] =
    ["i32", "i32", "i32", "i64", "i64", "i16", "u32", "u16", "u64", "u8", "i8"];
const LENGTH: u32 = 100;

/// What the loop can name.
struct Kernel {
    ty: &'static str,
    other: &'static str,
    locals: Vec<String>,
}

impl Generator<'_> {
    pub(super) fn kernel_program(&mut self) -> String {
        let other = if self.chance(20) { self.pick(&["f32", "f64"]) } else { self.pick(&INTEGERS) };
        let (ty, counter) =
            (self.pick(&INTEGERS), self.pick(&["Word", "Word", "i32", "u8", "u64"]));
        let mut kernel = Kernel { ty, other, locals: vec!["prior".into()] };
        kernel.locals.retain(|_| self.chance(20));
        let count = self.random.u32(1..=3);
        let body = braces(
            (0..count).filter_map(|_| self.node(None, |it| it.kernel_statement(&mut kernel))),
        );
        let (mask, floor) = (self.pick(&[3, 7, 7, 15, 63]), self.pick(&[0, 1, 1]));
        let (start, target) = (self.pick(&[0, 1, 1, 2]), self.pick(&["a", "a", "b"]));
        let end =
            self.pick(&["n", "n - 1", "n - 2", "n - 2", "90", "n / 2 - 1", "n / 3", "64", "32"]);
        let opening = match self.random.u8(..10) {
            0 => format!(
                "let mut j: {counter} = {start};\nwhile j < {end} limit {LENGTH} {{\nlet i = j;\nj += {};",
                self.pick(&[1, 1, 2])
            ),
            1 => format!(
                "let mut j: {counter} = {end};\nwhile j > {start} limit {LENGTH} {{\nj -= 1;\nlet i = j;"
            ),
            _ => format!("for i in {start}..{end} limit {LENGTH} {{"),
        };
        let [gain, first] = ["plant", "plant"].map(|wild| if self.chance(15) { wild } else { "3" });
        format!(
            "private data d {{ a: [{ty}; {LENGTH}], b: [{ty}; {LENGTH}], c: [{other}; {LENGTH}], out: [{ty}; {LENGTH}] }}
fn pick(x: {ty}, y: {ty}) -> {ty} {{ if x > y {{ x - y }} else {{ x + y }} }}
fn kernel(a: &mut [{ty}], b: &[{ty}], c: &[{other}], out: &mut [{ty}], gain: {ty}, first: {ty}) -> ({ty}, {ty}, {ty}) {{
let n = a.len() as {counter};
let mut total = first;
let mut most = first;
let mut prior = first;
let mut found = false;
let apart = (b[0] as wrapping u8 % 4 * 9) as {counter};
{opening}
{body}
}}
(total, most, if found {{ gain }} else {{ prior }})
}}
export fn run(plant: {ty}, odd: {other}, at: u32, cut: u8) -> ({ty}, {ty}, {ty}) {{
let mut noise = at as Word;
for i in 0..{LENGTH} {{
    noise = noise * 6364136223846793005 + 1442695040888963407;
    d.a[i] = ((noise lsr 40) band {mask} bor {floor}) as {ty};
    d.b[i] = ((noise lsr 50) band {mask} bor {floor}) as {ty};
    d.c[i] = ((noise lsr 30) band 7) as {other};
}}
let place = (noise lsr 20) % 150;
if place < {LENGTH} {{ d.{target}[place] = plant; }} else if place < 125 {{ d.c[(place - 100) * 4] = odd; }}
let n = {LENGTH} - (cut as Word) % 8;
kernel(&mut d.a[0..n], &d.b[0..{LENGTH} - (noise lsr 8) % 5], &d.c, &mut d.out[0..n], {gain}, {first})
}}
"
        )
    }

    fn kernel_statement(&mut self, kernel: &mut Kernel) -> String {
        let value = self.kernel_value(kernel);
        match self.random.u8(..24) {
            0..4 => format!("out[i] = {value};"),
            4 => format!("a[{}] = {value};", self.kernel_index()),
            5 => format!("out[{}] = {value};", self.kernel_index()),
            6..10 => format!("total {}= {value};", self.pick(&["+", "+", "-"])),
            10 => format!("most = most.{}({value});", self.pick(&["max", "min"])),
            11 => format!("prior = {value};"),
            12 => format!("assert {value} < 120;"),
            13 => format!("if {value} > 100 {{ {}; }}", self.pick(&["break", "continue"])),
            20 => format!("{}[{}] += {value};", self.pick(&["out", "a"]), self.pick(&["0", "91"])),
            21 => format!("if {value} > 20 {{ found = true; }}"),
            22 => format!("out[2 * i] = {value};\nout[2 * i + 1] = b[i];"),
            23 => {
                format!("let x = {value};\nif x {} most {{ most = x; }}", self.pick(&["<", ">="]))
            }
            14..17 if self.depth > 0 => {
                let (condition, known) = (self.kernel_condition(kernel), kernel.locals.len());
                let [then, otherwise] = [100, 50].map(|percent| {
                    let arm = self
                        .chance(percent)
                        .then(|| self.deeper(|it| it.node(None, |it| it.kernel_statement(kernel))));
                    kernel.locals.truncate(known);
                    braces(arm.flatten())
                });
                format!("if {condition} {then} else {otherwise}")
            }
            _ => {
                let (name, ty) = (self.fresh("x"), kernel.ty);
                kernel.locals.push(name.clone());
                format!("let {name}: {ty} = {value};\nout[i] = {name};")
            }
        }
    }

    fn kernel_index(&mut self) -> &'static str {
        if self.chance(20) {
            return self.pick(&[
                "2 * i",
                "2 * i + 1",
                "3 * i + 2",
                "i + apart",
                "i + 8",
                "(i + 31) band 31",
            ]);
        }
        self.pick(&["i", "i", "i", "i", "i + 1", "i - 1", "i / 2", "n - 1 - i", "b[i]", "3"])
    }

    fn kernel_condition(&mut self, kernel: &Kernel) -> String {
        match self.random.u8(..6) {
            0 => "i > 2".into(),
            1 => "a[i] < b[i]".into(),
            _ => format!(
                "{} {} 4",
                self.deeper(|it| it.kernel_value(kernel)),
                self.pick(&["<", ">", "!="])
            ),
        }
    }

    fn kernel_value(&mut self, kernel: &Kernel) -> String {
        let value = self.node(None, |it| {
            let Kernel { ty, other, ref locals } = *kernel;
            let leaves = 9;
            let form = it.random.u8(if it.depth == 0 { 0..leaves } else { 3..leaves + 17 });
            let mut part = || {
                if form < leaves { String::new() } else { it.deeper(|it| it.kernel_value(kernel)) }
            };
            let (x, y) = (part(), part());
            match form {
                0 => "gain".into(),
                1 => format!("({} as {ty})", it.pick(&["i", "2", "3", "5"])),
                2 => format!("(c[i] as {ty})"),
                3 if !locals.is_empty() => it.pick(locals),
                3..9 => format!("{}[{}]", it.pick(&["a", "b"]), it.kernel_index()),
                9..13 => format!("({x} + {y})"),
                13..16 => format!("({x} * {y})"),
                16 => format!("({x} - {y})"),
                17 => format!("({x} {} {y})", it.pick(&["lsl", "asr", "lsr", "band", "/", "%"])),
                18 => format!("({x} {} 2)", it.pick(&["/", "%", "asl", "asr", "*"])),
                19 if ty.starts_with('i') => it.pick(&[format!("(-{x})"), format!("{x}.abs()")]),
                20 => format!("(({x} as {other}) as {ty})"),
                21 => format!("pick({x}, {y})"),
                22 => format!("(if {} {{ {x} }} else {{ {y} }})", it.kernel_condition(kernel)),
                23 => format!(
                    "{x}.{}({y})",
                    it.pick(&["min", "max", "wrapping_mul", "saturating_add"])
                ),
                24 => format!(
                    "({{ let mut sum = {x}; for k in 0..3 {{ sum += a[i + k] * b[k]; }} sum }})"
                ),
                _ => format!("({x} + (c[i] as {ty}))"),
            }
        });
        value.unwrap_or_else(|| "b[i]".into())
    }
}
