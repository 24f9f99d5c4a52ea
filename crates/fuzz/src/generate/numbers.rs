//! Arithmetic and conversions. Unless the program dares, an operation that could fault has
//! operands that rule it out, often in a way that the prover can see.

use super::Generator;
use super::literals::integer_literal;
use super::scope::Permission;
use super::types::{Int, Ty};

impl Generator<'_> {
    fn right_operand(&mut self, ty: &Ty) -> String {
        if self.chance(30) { self.literal(ty) } else { self.operand(ty) }
    }

    fn infix(&mut self, ty: &Ty, operators: &[&str]) -> String {
        format!("({} {} {})", self.operand(ty), self.pick(operators), self.right_operand(ty))
    }

    /// Picks a method by its name and the number of its arguments.
    fn method(&mut self, ty: &Ty, methods: &[(&str, usize)]) -> String {
        let ((name, count), receiver) = (self.pick(methods), self.operand(ty));
        format!("{receiver}.{name}({})", super::list((0..count).map(|_| self.right_operand(ty))))
    }

    /// An integer whose magnitude is at most `most`, and which is not negative unless `signed`.
    pub(super) fn small(&mut self, ty: &Ty, most: u32, signed: bool) -> String {
        let number = self.operand(ty);
        match self.random.u32(..3) {
            0 if signed => format!("({number} % {})", most + 1),
            1 => format!("{number}.clamp(0, {most})"),
            _ => format!("({number} band {most})"),
        }
    }

    pub(super) fn integer(&mut self, ty: &Ty, int: Int) -> String {
        const TOTAL_METHODS: &[(&str, usize)] = &[
            ("wrapping_add", 1),
            ("wrapping_sub", 1),
            ("wrapping_mul", 1),
            ("saturating_add", 1),
            ("saturating_sub", 1),
            ("saturating_mul", 1),
            ("min", 1),
            ("max", 1),
            ("clamp", 2),
            ("rotate_left", 1),
            ("rotate_right", 1),
            ("wrapping_neg", 0),
            ("wrapping_abs", 0),
            ("saturating_neg", 0),
            ("saturating_abs", 0),
        ];
        let free = self.dares() || int.wraps;
        self.one_of(&[
            (if free { 14 } else { 0 }, &|it| Some(it.infix(ty, &["+", "-", "*"]))),
            (6, &|it| {
                let operator = it.pick(if int.signed { &["+", "*", "-"] } else { &["+", "*"] });
                let most =
                    if operator == "*" { (1 << ((int.bits - 1) / 2).min(30)) - 1 } else { 63 };
                Some(format!(
                    "({} {operator} {})",
                    it.small(ty, most, true),
                    it.small(ty, most, true)
                ))
            }),
            (9, &|it| Some(it.method(ty, TOTAL_METHODS))),
            (4, &|it| Some(it.infix(ty, &["band", "bor", "bxor"]))),
            (1, &|it| Some(format!("(bnot {})", it.operand(ty)))),
            (4, &|it| Some(it.division(ty, int))),
            (4, &|it| Some(it.shift(ty, int, free))),
            (2, &|it| {
                let operand = if free { it.operand(ty) } else { it.small(ty, 100, true) };
                let negated = if it.random.bool() {
                    format!("(-{operand})")
                } else {
                    format!("{operand}.abs()")
                };
                int.signed.then_some(negated)
            }),
            (2, &|it| {
                let counted = it.integer_type();
                let count = it.method(
                    &counted,
                    &[
                        ("count_ones", 0),
                        ("count_zeros", 0),
                        ("leading_zeros", 0),
                        ("trailing_zeros", 0),
                    ],
                );
                Some(format!("({{ let n: {ty} = {count}; n }})"))
            }),
            (5, &|it| Some(it.outcomes(ty))),
            (7, &|it| it.conversion(ty)),
            (3, &|it| it.measure(ty)),
        ])
    }

    fn division(&mut self, ty: &Ty, int: Int) -> String {
        let dividend = self.operand(ty);
        let divisor = match (self.dares(), self.random.u32(..3)) {
            (true, _) => self.operand(ty),
            (false, 0) => integer_literal(
                ty,
                Some(self.number_of(int)).filter(|it| !(-1..=0).contains(it)).unwrap_or(7),
            ),
            (false, 1) => format!("({} + 1)", self.small(ty, 15, false)),
            (false, _) => {
                let name = self.pick(&["wrapping_div", "wrapping_rem", "saturating_div"]);
                return format!("{dividend}.{name}({} bor 1)", self.operand(ty));
            }
        };
        format!("({dividend} {} {divisor})", self.pick(&["/", "%"]))
    }

    fn shift(&mut self, ty: &Ty, int: Int, free: bool) -> String {
        let operator =
            self.pick(if free { &["lsl", "lsr", "asr", "asl"] } else { &["lsl", "lsr", "asr"] });
        let (value, counter) = (self.operand(ty), self.integer_type());
        let count = match self.random.bool() {
            true => self.random.u32(..int.bits).to_string(),
            // The mask keeps a literal from being a count that the compiler refuses.
            false => self.small(&counter, if free { 127 } else { int.bits - 1 }, false),
        };
        format!("({value} {operator} {count})")
    }

    /// An operation with outcome arms.
    fn outcomes(&mut self, ty: &Ty) -> String {
        let operator = self.pick(&["+", "-", "*", "/"]);
        let operation = format!("{} {operator} {}", self.operand(ty), self.operand(ty));
        let (is_float, is_word) = (matches!(ty, Ty::Float(_)), *ty == self.word);
        let signed = !matches!(ty, Ty::Int(Int { signed: false, .. }));
        let mut outcomes = Vec::new();
        outcomes.extend(
            (signed || matches!(operator, "+" | "*")).then_some(("overflow", "saturate_max")),
        );
        outcomes.extend(
            (signed && operator != "/" || operator == "-").then_some(("underflow", "saturate_min")),
        );
        outcomes.extend(is_float.then_some(("nan", "saturate_max")));
        outcomes.extend((!is_float && operator == "/").then_some(("zero_divisor", "saturate_min")));
        let mut arms = Vec::new();
        if self.chance(20) {
            arms.push(self.scoped(|it| {
                let (name, guard) = (it.bind(ty), it.guard());
                format!("ok({name}) when {guard} => {}", it.operand(ty))
            }));
        }
        arms.push("ok(n) => n".into());
        for (outcome, bound) in outcomes {
            let arm = self.scoped(|it| {
                let halves = if is_word && outcome.ends_with("flow") { 2 } else { 1 };
                let names = super::list((0..halves).map(|_| it.bind(ty)));
                let body = if it.chance(30) { bound.into() } else { it.operand(ty) };
                format!("{outcome}({names}) => {body}")
            });
            arms.extend((!self.dares()).then_some(arm));
        }
        format!("({operation} {{ {} }})", super::list(arms))
    }

    pub(super) fn fraction(&mut self, ty: &Ty) -> String {
        let is_float = matches!(ty, Ty::Float(_));
        self.one_of(&[
            (10, &|it| Some(it.infix(ty, &["+", "-", "*"]))),
            (3, &|it| {
                (is_float || it.dares())
                    .then(|| format!("({} / {})", it.operand(ty), it.operand(ty)))
            }),
            (1, &|it| is_float.then(|| it.infix(ty, &["%"]))),
            (1, &|it| {
                Some(format!(
                    "({} {} {}.max(0.5{ty}))",
                    it.operand(ty),
                    it.pick(&["/", "%"]),
                    it.operand(ty)
                ))
            }),
            (1, &|it| Some(format!("(-{})", it.operand(ty)))),
            (3, &|it| Some(it.method(ty, &[("min", 1), ("max", 1), ("clamp", 2), ("abs", 0)]))),
            (1, &|it| is_float.then(|| it.method(ty, &[("sqrt", 0)]))),
            (2, &|it| Some(it.outcomes(ty))),
            (5, &|it| it.conversion(ty)),
        ])
    }

    pub(super) fn multiword(&mut self, ty: &Ty) -> String {
        self.one_of(&[
            (6, &|it| Some(it.infix(ty, &["+", "-", "*", "band", "bor", "bxor"]))),
            (1, &|it| {
                Some(format!(
                    "({} {} ({} bor (1 as {ty})))",
                    it.operand(ty),
                    it.pick(&["/", "%"]),
                    it.operand(ty)
                ))
            }),
            (2, &|it| {
                let (value, operator) = (it.operand(ty), it.pick(&["lsl", "lsr", "asr", "asl"]));
                Some(format!("({value} {operator} {})", it.small(&it.word.clone(), 63, false)))
            }),
            (1, &|it| Some(format!("({} {})", it.pick(&["-", "bnot"]), it.operand(ty)))),
            (2, &|it| Some(format!("({} as {ty})", it.operand(&it.word.clone())))),
        ])
    }

    fn conversion(&mut self, ty: &Ty) -> Option<String> {
        let from = self.type_that(|it| it != ty && (it.is_number() || *it == Ty::Bool))?;
        let value = self.operand(&from);
        self.convert(&value, &from, ty)
    }

    /// An integer that says something about a value of another kind.
    fn measure(&mut self, ty: &Ty) -> Option<String> {
        let measurable = |it: &Ty| {
            matches!(
                it,
                Ty::Array(..)
                    | Ty::Text
                    | Ty::Enum { .. }
                    | Ty::Newtype { .. }
                    | Ty::Multiword { .. }
            )
        };
        let place = self.place(Permission::Read, &measurable)?;
        let word = match place.ty {
            Ty::Array(..) | Ty::Text => format!("{}.len()", place.text),
            Ty::Multiword { limbs, .. } if self.random.bool() => {
                format!("{}[{}]", place.text, self.random.usize(..limbs))
            }
            _ => format!("({} as Word)", place.text),
        };
        self.convert(&word, &self.word.clone(), ty)
    }

    /// Converts between numbers, or from `bool` to an integer.
    pub(super) fn convert(&mut self, value: &str, from: &Ty, to: &Ty) -> Option<String> {
        if *from == Ty::Bool && to.is_integer() {
            return Some(format!("(if {value} {{ 1{to} }} else {{ 0{to} }})"));
        }
        if !from.is_number() || !to.is_number() {
            return None;
        }
        let exact = matches!(to, Ty::Int(Int { wraps: false, .. }));
        let mode = match (!exact || self.dares(), from.is_integer(), self.random.u32(..3)) {
            (true, ..) => "",
            (false, true, 0) => return Some(format!("(({value} band 127) as {to})")),
            (false, true, 1) => "wrapping ",
            (false, ..) => "saturating ",
        };
        Some(format!("({value} as {mode}{to})"))
    }
}
