//! Loops of every form. They are short, but for those shaped to meet the vectoriser.

use super::literals::integer_literal;
use super::scope::{Effects, Permission, Storage};
use super::types::Ty;
use super::{Generator, braces, list};

impl Generator<'_> {
    pub(super) fn looping(&mut self) -> String {
        self.one_of(&[
            (5, &|it| Some(it.constant_range())),
            (5, &|it| Some(it.computed_range())),
            (4, &|it| it.over_sequence()),
            (2, &|it| Some(it.while_loop())),
            (3, &|it| it.kernel()),
            (2, &|it| it.endless()),
        ])
    }

    /// Gives the name of the loop's variable, and its body.
    fn body(&mut self, ty: &Ty) -> (String, String) {
        self.scoped(|it| {
            (it.context.in_loop, it.context.endless) = (true, false);
            (it.bind(ty), it.block(None))
        })
    }

    /// Also at the ends of the type, where the increment must not wrap.
    fn constant_range(&mut self) -> String {
        let ty = self.integer_type();
        let Ty::Int(int) = ty else { unreachable!("the type is an integer") };
        let passes = self.random.i128(0..=5);
        let start = self.pick(&[0, 0, 0, 1, int.least(), int.greatest() - passes]);
        let [start, end] = [start, start + passes].map(|it| integer_literal(&ty, it));
        let (name, body) = self.body(&ty);
        format!("for {name} in {start}..{end} {body}")
    }

    fn computed_range(&mut self) -> String {
        let (ty, limit) = (self.integer_type(), self.random.u32(1..=6));
        let (handled, bounded) = (self.chance(40), !self.dares());
        let range = self.confined(|it| match (handled || !bounded, it.random.bool()) {
            (true, _) => format!("{}..{} limit {limit}", it.operand(&ty), it.operand(&ty)),
            (false, true) => format!("{}..{}", it.small(&ty, 2, true), it.small(&ty, limit, true)),
            (false, false) => format!("0..{} limit {limit}", it.small(&ty, limit, true)),
        });
        let (name, body) = self.body(&ty);
        format!(
            "for {name} in {range} {body}{}",
            if handled { self.endings(&ty) } else { String::new() }
        )
    }

    fn endings(&mut self, ty: &Ty) -> String {
        let word = self.word.clone();
        let mut arms = Vec::new();
        for (ending, ty) in [("ok", &word), ("break", ty), ("limit", ty)] {
            let arm = self.scoped(|it| {
                let name = it.bind(ty);
                let guard = if ending == "break" && it.chance(30) {
                    format!(" when {}", it.guard())
                } else {
                    String::new()
                };
                let body = if it.chance(30) {
                    it.at_depth(1, |it| it.block(None))
                } else {
                    braces(it.show(&name, ty))
                };
                format!("{ending}({name}){guard} => {body}")
            });
            arms.extend((ending != "break" || self.random.bool()).then_some(arm));
        }
        format!(" on {{ {} }}", list(arms))
    }

    fn over_sequence(&mut self) -> Option<String> {
        let sequence = self.confined(|it| it.sequence(Permission::Read))?;
        if self.random.bool() {
            let (name, body) = self.body(&sequence.ty.parts()[0]);
            return Some(format!("for {name} in {} {body}", sequence.text));
        }
        let (text, element) = (&sequence.text, sequence.ty.parts()[0].clone());
        let (index, (name, body)) = (self.fresh("i"), self.body(&element));
        Some(format!(
            "for {index} in 0..{text}.len() {}",
            braces([format!("let {name} = {text}[{index}];"), body])
        ))
    }

    fn while_loop(&mut self) -> String {
        let (condition, limit) = (self.guard(), self.random.u32(1..=4));
        let (word, handled) = (self.word.clone(), !self.dares());
        let body = self.scoped(|it| {
            (it.context.in_loop, it.context.endless) = (true, false);
            it.block(None)
        });
        format!(
            "while {condition} limit {limit} {body}{}",
            if handled { self.endings(&word) } else { String::new() }
        )
    }

    /// One pass over a long array with no control flow, which may fault part of the way through.
    fn kernel(&mut self) -> Option<String> {
        let total = self.at_depth(0, |it| it.place(Permission::Write, &Ty::is_number))?;
        let (ty, array) = (&total.ty, total.ty.array(self.pick(&[16, 19, 33, 67])));
        let (items, first, word) = (self.fresh("v"), self.value(ty), self.word.clone());
        let passes = self.scoped(|it| {
            it.context = Default::default();
            it.daring *= 4;
            let index = it.bind(&word);
            let start = it.convert(&index, &word, ty).map(|it| format!("{items}[{index}] = {it};"));
            it.declare(&format!("{items}[{index}]"), ty, false, Storage::Local);
            let operator = if ty.is_integer() && !it.dares() { "bxor" } else { "+" };
            let map = format!("{items}[{index}] = {items}[{index}] {operator} {};", it.value(ty));
            let reduce = format!("{0} = {0} {operator} {items}[{index}];", total.text);
            it.daring /= 4;
            let lines = start.filter(|_| it.random.bool()).into_iter().chain([map, reduce]);
            format!("for {index} in 0..{items}.len() {}", braces(lines))
        });
        let shown = self.show(&items, &array);
        let Ty::Array(_, length) = array else { unreachable!("the type is an array") };
        Some(braces(
            [format!("let mut {items} = [{first}; {length}];"), passes].into_iter().chain(shown),
        ))
    }

    fn endless(&mut self) -> Option<String> {
        (self.context.endless && self.context.effects == Effects::Yields).then_some(())?;
        self.scoped(|it| {
            it.context.endless = false;
            let (input, ty) = it.yield_expression()?;
            let first = it.define(&input, &ty);
            it.context.in_loop = true;
            let exit = format!("if {} {{ break; }}", it.value(&Ty::Bool));
            Some(format!("loop {}", braces([first, exit, it.block(None)])))
        })
    }
}
