//! Random programs that are dense in what the prover reasons about: comparisons of small numbers,
//! loops that carry them, memory, private data, calls and overlap.
//!
//! Claims that may well be false stand under `probe == N`, so that they seldom end a run.

use std::fmt::Write;

use fastrand::Rng;

const PRELUDE: &str = "
struct Pair { low: Word, cells: [Word; 4], high: Word }
const TABLE: [Word; 8] = [3, 0, 7, 1, 5, 2, 9, 4];
private data own { a: Word, b: Word = 2, cells: [Word; 8], pair: Pair }
shared data host { a: Word }
fn swap(x: &mut Word, y: &mut Word) -> () { let t = *x; *x = *y; *y = t; }
fn both(x: &mut [Word], y: &[Word]) -> () { for i in 0..x.len() { x[i] = y.len() + i; } }
";
const PROBES: u8 = 12;

struct Generator {
    random: Rng,
    text: String,
    /// Every name in scope is a `Word`. The first few are assignable.
    names: Vec<String>,
    callees: usize,
    may_yield: bool,
    loops: usize,
}

const VARIABLES: [&str; 4] = ["p", "q", "r", "s"];

/// A program in which `checked` occurs only where it may be left out.
pub fn program(seed: u64) -> String {
    let (random, text) = (Rng::with_seed(seed), PRELUDE.into());
    let mut it =
        Generator { random, text, names: Vec::new(), callees: 0, may_yield: false, loops: 0 };
    for callee in 0..it.random.usize(0..3) {
        it.function(
            &format!("fn f{callee}(x: Word, y: Word, probe: u8, out: &mut Pair) -> Word {{"),
            "out.low = p; q",
        );
        it.callees += 1;
    }
    for entry in 0..it.random.usize(1..3) {
        let (x, y) = (it.choose(&["u8", "i8", "Word"]), it.choose(&["u8", "i8"]));
        let head = format!(
            "export fn e{entry}(a: {x}, b: {y}, probe: u8) -> Word {{ let x = a as Word; let y = b as Word;"
        );
        it.function(&head, "p");
    }
    if it.random.u8(0..4) == 0 {
        it.may_yield = true;
        it.function(
            "loop main(probe: u8) -> Word { let x = probe as Word; let y = host.a band 7;",
            "yield p",
        );
    }
    it.text
}

impl Generator {
    fn choose(&mut self, options: &[&'static str]) -> &'static str {
        options[self.random.usize(..options.len())]
    }

    fn line(&mut self, line: &str) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn function(&mut self, head: &str, tail: &str) {
        self.line(head);
        self.names = vec!["x".into(), "y".into()];
        for name in VARIABLES {
            let value = if self.random.bool() { self.constant() } else { self.small(0) };
            self.line(&format!("let mut {name}: Word = {value};"));
        }
        self.line("let mut cells: [Word; 8] = [1; 8];");
        self.line("let mut pair = Pair { low: 0, cells: [2, 0, 1, 3], high: 3 };");
        self.names.extend(VARIABLES.map(String::from));
        self.block(3);
        self.block(0);
        self.line(&format!("{tail} }}"));
    }

    fn constant(&mut self) -> String {
        match self.random.u8(0..24) {
            0 => self
                .choose(&[
                    "9223372036854775807",
                    "(-9223372036854775807)",
                    "255",
                    "4611686018427387904",
                ])
                .into(),
            1 | 2 => format!("({})", self.random.i8(-3..0)),
            _ => self.random.u8(0..9).to_string(),
        }
    }

    fn name(&mut self) -> String {
        self.names[self.random.usize(..self.names.len())].clone()
    }

    /// Usually from 0 to 7.
    fn small(&mut self, depth: u32) -> String {
        let value = self.number(depth);
        match self.random.u8(0..8) {
            0..4 => format!("({value} band 7)"),
            4 => format!("({value} + x).clamp(0, 7)"),
            5 => format!("(({value} band 255) % 5)"),
            6 => format!("({value} band 6)"),
            _ => format!("({value} band 3)"),
        }
    }

    fn place(&mut self, depth: u32) -> String {
        match self.random.u8(0..9) {
            0 | 1 => self.choose(&["own.a", "own.b", "own.pair.low", "own.pair.high"]).into(),
            2 => self
                .choose(&["pair.low", "pair.high", "pair.cells[1]", "cells[2]", "host.a"])
                .into(),
            3 => {
                format!("{}[{}]", self.choose(&["cells", "cells", "own.cells"]), self.small(depth))
            }
            4 => format!("{}.cells[{} band 3]", self.choose(&["pair", "own.pair"]), self.name()),
            _ => self.choose(&VARIABLES).into(),
        }
    }

    fn number(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return if self.random.u8(0..4) == 0 { self.constant() } else { self.name() };
        };
        let (a, b, count) = (self.number(depth), self.number(0), self.random.u8(1..5));
        match self.random.u8(0..22) {
            0..4 => self.place(depth),
            4..8 => format!("({a} {} {b})", self.choose(&["+", "-"])),
            8..10 => format!("({a} {} {count})", self.choose(&["+", "-"])),
            10 | 11 => {
                format!("({a} {} {count})", self.choose(&["/", "%", "*", "asr", "lsl", "lsr"]))
            }
            12 => format!("({a} {} {b})", self.choose(&["*", "band", "bor", "bxor"])),
            13 => format!(
                "({a} + y - y).{}({b})",
                self.choose(&["min", "max", "saturating_add", "saturating_sub"])
            ),
            14 => format!("(if {} {{ {a} }} else {{ {b} }})", self.condition(0)),
            15 => format!("TABLE[{}]", self.small(depth)),
            16 => {
                format!("(({a} + x - x) as wrapping {} as Word)", self.choose(&["u8", "i8", "u32"]))
            }
            17 => format!("({a} {} ({} + 1))", self.choose(&["/", "%"]), self.small(0)),
            18 => format!("({} * {})", self.small(0), self.small(0)),
            19 => format!("((({a} + x - x) as f32 * 0.75) as saturating i16 as Word)"),
            _ => a,
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        if depth > 0 && self.random.u8(0..3) == 0 {
            let (a, b) = (self.condition(depth - 1), self.condition(depth - 1));
            return format!("({a} {} {b})", self.choose(&["and", "or", "andalso", "orelse"]));
        }
        let depths = [0, 1].map(|_| self.random.u32(0..=depth.min(1)));
        let (a, b) = (self.number(depths[0]), self.number(depths[1]));
        format!("({a} {} {b})", self.choose(&["<", "<=", ">", ">=", "<", "==", "!="]))
    }

    fn block(&mut self, depth: u32) {
        let names = self.names.len();
        (0..self.random.u8(1..5)).for_each(|_| self.statement(depth));
        self.names.truncate(names);
    }

    fn nest(&mut self, head: &str, depth: u32, tail: &str) {
        self.line(head);
        self.block(depth - 1);
        self.line(tail);
    }

    fn statement(&mut self, depth: u32) {
        let line = match self.random.u8(0..if depth > 0 { 22 } else { 14 }) {
            0 | 1 => format!("{} = {};", self.place(1), self.number(2)),
            3 => format!("{} = {};", self.place(1), self.small(1)),
            4 | 5 => format!(
                "{} {} {};",
                self.place(0),
                self.choose(&["+=", "+=", "-="]),
                self.choose(&["1", "1", "2", "(y band 1)"])
            ),
            6..10 => format!("if probe == {} {{ {} }}", self.random.u8(0..PROBES), self.claim()),
            2 | 10 => self.idiom(),

            11 if self.callees > 0 => {
                let (callee, out) =
                    (self.random.usize(..self.callees), self.choose(&["pair", "pair", "own.pair"]));
                format!(
                    "{} = f{callee}({}, {}, probe, &mut {out});",
                    self.choose(&VARIABLES),
                    self.name(),
                    self.number(0)
                )
            }
            12 if self.loops > 0 => {
                format!("if {} {{ {}; }}", self.condition(1), self.choose(&["break", "continue"]))
            }
            12 if !self.may_yield => {
                format!("if {} {{ return {}; }}", self.condition(1), self.name())
            }
            13 if self.may_yield => format!("yield {};", self.name()),
            11..14 => {
                let (value, name) = (self.number(2), format!("v{}", self.names.len()));
                self.names.push(name.clone());
                format!("let {name}: Word = {value};")
            }
            14..17 => {
                let head = format!("if {} {{", self.condition(2));
                if self.random.bool() {
                    self.nest(&head, depth, "}");
                    return self.nest("else {", depth, "}");
                }
                return self.nest(&head, depth, "}");
            }
            17 => return self.nest("checked {", depth, "};"),
            _ => return self.repetition(depth),
        };
        self.line(&line);
    }

    fn repetition(&mut self, depth: u32) {
        let (index, names) = (format!("i{}", self.names.len()), self.names.len());
        let (a, b) = (self.choose(&VARIABLES), self.name());
        let (head, tail) = match self.random.u8(0..7) {
            0 => (
                format!("while {a} < {b} limit 9 {{"),
                format!("{a} += {}; }}", self.random.u8(1..4)),
            ),
            1 => (
                format!("while {a} > 0 limit {} {{", self.random.u8(2..9)),
                format!("{a} = {a} / 2; }}"),
            ),
            2 => (format!("for {index} in {b}..{b} + 3 {{"), "}".into()),
            3 => (format!("for {index} in {}..{} {{", self.small(0), self.small(1)), "}".into()),
            4 => (format!("for {index} in 0..{} {{", self.small(1)), "}".into()),
            _ => (format!("for {index} in 0..{} {{", self.random.u8(0..7)), "}".into()),
        };
        self.names.extend(head.starts_with("for").then_some(index));
        self.loops += 1;
        self.nest(&head, depth, &tail);
        self.loops -= 1;
        self.names.truncate(names);
    }

    fn idiom(&mut self) -> String {
        let (place, limit) = (self.place(0), self.random.u8(2..9));
        let (a, b) = (self.choose(&VARIABLES), self.choose(&VARIABLES));
        match self.random.u8(0..13) {
            9 => self
                .choose(&[
                    "let t = own.a; own.a = own.b; own.b = t;",
                    "if own.a < own.b { own.a += 1; }",
                    "own.a += 1; own.b += 1;",
                    "own.b = own.a + (y band 3);",
                ])
                .into(),
            10 => format!("{a} = {a} * {} + (y band 1);", self.random.u8(2..4)),
            11 => format!("{place} = {place} + (y - {place}) / {limit};"),
            12 => format!("if y > {b} {{ r += y band 7; s += 1; }}"),
            0 => format!("if {place} < {limit} {{ {place} += 1; }}"),
            1 => format!("{place} += 1; if {place} == {limit} {{ {place} = 0; }}"),
            2 => format!("{place} = ({place} + 1) % {limit};"),
            3 => format!("if {place} > 0 {{ {place} -= 1; }}"),
            4 | 5 => format!("let t = {a}; {a} = {b}; {b} = t;"),
            6 => self
                .choose(&[
                    "pair = own.pair;",
                    "own.pair = pair;",
                    "own.cells = cells;",
                    "cells = TABLE;",
                    "cells = [0; 8];",
                ])
                .into(),
            7 => format!(
                "if {a} < {b} {{ let m = {a} + ({b} - {a}) / 2; if y > m {{ {a} = m + 1; }} else {{ {b} = m; }} }}"
            ),
            _ => format!("cells[{}] += 1;", self.small(0)),
        }
    }

    fn claim(&mut self) -> String {
        let (a, b) = (self.number(1), self.name());
        match self.random.u8(0..12) {
            9 => format!("assert(own.a {} own.b);", self.choose(&["<", "<=", "!=", ">="])),
            10 => format!("assert({} <= {});", self.place(0), self.random.u8(0..20)),
            0 => format!("r = cells[{a}];"),
            1 => format!("r = ((({b} + {a}) as u8) - ({b} as u8)) as Word;"),
            2 => format!("swap(&mut cells[{}], &mut cells[{b} band 7]);", self.small(1)),
            3 => format!("both(&mut cells[{b}..{b} + 2], &cells[{}..8]);", self.small(0)),
            4 => format!("r = 100 / ({a} - {b});"),
            _ => format!("assert({});", self.condition(1)),
        }
    }
}
