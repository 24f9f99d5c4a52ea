//! Whole programs: data, constants, functions and entries. A function calls only earlier ones.

use super::calls::{Function, Passing, ampersand};
use super::scope::{Context, Effects, Storage};
use super::types::Ty;
use super::{Generator, braces, list};

impl Generator<'_> {
    pub(super) fn program(&mut self) -> String {
        let mut items = self.choose_palette();
        for kind in ["shared", "private", "const"] {
            items.extend(self.data_block(kind));
        }
        if self.chance(15) {
            items.extend(self.node(None, Self::table));
        }
        let stream = self.chance(45).then(|| (self.any_type(), self.any_type()));
        self.context.stream = stream.clone();
        for _ in 0..self.pick(&[0, 0, 1, 1, 2]) {
            items.extend(self.node(None, Self::function));
        }
        if self.chance(15) {
            items.extend(self.node(None, |it| it.entry("export fn extra")));
        }
        items.push(match stream {
            Some((input, output)) => self.stream(&input, &output),
            None => self.entry("fn main"),
        });

        let (natives, support): (Vec<_>, Vec<_>) =
            self.support.iter().cloned().partition(|it| it.starts_with("use "));
        let width = (self.word_bits() == 32).then(|| "require word == 32;".to_owned());
        width
            .into_iter()
            .chain(natives)
            .chain(support)
            .chain(items)
            .map(|item| item + "\n")
            .collect()
    }

    fn data_block(&mut self, kind: &str) -> Option<String> {
        let block = self.fresh("d");
        let field = |it: &mut Self| {
            let (name, ty) = (it.fresh("g"), it.shareable_type());
            let initialised = kind == "const" || kind == "private" && it.random.bool();
            let value = if initialised { format!(" = {}", it.literal(&ty)) } else { String::new() };
            let storage = if kind == "const" { Storage::Local } else { Storage::Data };
            it.declare(&format!("{block}.{name}"), &ty, kind != "const", storage);
            format!("{name}: {ty}{value}")
        };
        let count = self.pick(if kind == "const" { &[0, 0, 0, 1] } else { &[0, 1, 1, 2] });
        let fields: Vec<_> = (0..count).filter_map(|_| self.node(None, field)).collect();
        (!fields.is_empty()).then(|| format!("{kind} data {block} {{ {} }}", list(fields)))
    }

    /// A constant that a function computes at compile time.
    fn table(&mut self) -> String {
        let (element, length) = (self.integer_type(), self.random.usize(2..=9));
        let (name, ty, factor) =
            (self.fresh("TABLE"), element.array(length), self.literal(&element));
        let (maker, cell) =
            (name.to_lowercase(), format!("(i as wrapping {element}).wrapping_mul({factor})"));
        self.declare(&name, &ty, false, Storage::Local);
        let body = format!(
            "let mut t = [{factor}; {length}]; for i in 1..{length} {{ t[i] = {cell}; }} t"
        );
        format!("fn {maker}() -> {ty} {{ {body} }}\nconst {name}: {ty} = {maker}();")
    }

    fn parameters(&mut self, references: bool, shareable: bool) -> Vec<(Ty, Passing)> {
        let parameter = |_| {
            if !references || self.chance(65) {
                return (self.any_type(), Passing::Value);
            }
            let ty = if shareable { self.shareable_type() } else { self.any_type() };
            let is_slice = matches!(ty, Ty::Array(..)) && self.chance(70);
            (
                if is_slice { ty.parts()[0].array(0) } else { ty },
                Passing::Reference { mutable: self.chance(65) },
            )
        };
        (0..3).map(parameter).collect::<Vec<_>>()[..self.random.usize(1..=3)].to_vec()
    }

    /// Declares a parameter, and writes it. An entry's slice states its longest length.
    fn parameter(&mut self, name: &str, (ty, passing): &(Ty, Passing), in_entry: bool) -> String {
        let (prefix, mutable, storage) = match *passing {
            Passing::Value => ("", false, Storage::Local),
            Passing::Reference { mutable } => (ampersand(mutable), mutable, Storage::Reference),
        };
        self.declare(name, ty, mutable, storage);
        match ty {
            _ if name == "self" => format!("{prefix}self"),
            Ty::Array(element, 0) if in_entry => {
                format!("{name}: {prefix}[{element}; ..={}]", self.random.u32(1..=9))
            }
            _ => format!("{name}: {prefix}{ty}"),
        }
    }

    fn signature(
        &mut self,
        parameters: &[(Ty, Passing)],
        is_method: bool,
        in_entry: bool,
    ) -> String {
        list(parameters.iter().enumerate().map(|(position, parameter)| {
            let name = if is_method && position == 0 { "self".into() } else { self.fresh("p") };
            self.parameter(&name, parameter, in_entry)
        }))
    }

    /// A few variables, statements, then the value, which is most often one of those variables.
    fn lines(&mut self, result: &Ty) -> Vec<String> {
        let start = self.value(result);
        let name = self.fresh("v");
        self.declare(&name, result, true, Storage::Local);
        let mut lines = vec![format!("let mut {name}: {result} = {start};")];
        let count = self.random.u32(1..=self.breadth);
        lines.extend(self.statements(count));
        lines.push(if self.chance(70) { name } else { format!("return {};", self.value(result)) });
        lines
    }

    fn function(&mut self) -> String {
        let yields = self.context.stream.is_some() && self.chance(60);
        let effects = if yields {
            Effects::Yields
        } else {
            self.pick(&[Effects::None, Effects::DataAndNatives])
        };
        let (name, parameters, result) =
            (self.fresh("f"), self.parameters(!yields, false), self.any_type());
        let receiver = parameters[0].0.clone();
        let is_method = !yields && matches!(receiver, Ty::Struct { generic: false, .. });
        let has_heads =
            !is_method && parameters.iter().all(|it| it.1 == Passing::Value) && self.chance(20);
        let head = |it: &mut Self, guarded: bool| {
            it.scoped(|it| {
                it.context =
                    Context { effects, result: Some(result.clone()), ..it.context.clone() };
                let signature = it.signature(&parameters, is_method, false);
                let guard = if guarded { format!(" when {}", it.guard()) } else { String::new() };
                let body = braces(if guarded {
                    vec![it.value(&result)]
                } else {
                    it.deeper(|it| it.lines(&result))
                });
                format!(
                    "{} {name}({signature}) -> {result}{guard} {body}",
                    if yields { "yield" } else { "fn" }
                )
            })
        };
        let first = has_heads.then(|| head(self, true) + "\n");
        let text = first.unwrap_or_default() + &head(self, false);
        self.functions.push(Function {
            id: self.random.u64(..),
            name,
            parameters,
            result,
            effects,
            is_method,
        });
        if is_method { format!("impl {receiver} {}", braces([text])) } else { text }
    }

    fn entry(&mut self, head: &str) -> String {
        let (parameters, result) =
            (self.parameters(head.starts_with("export"), true), self.any_type());
        self.scoped(|it| {
            it.context = Context {
                effects: Effects::DataAndNatives,
                result: Some(result.clone()),
                ..Context::default()
            };
            format!(
                "{head}({}) -> {result} {}",
                it.signature(&parameters, false, true),
                braces(it.lines(&result))
            )
        })
    }

    fn stream(&mut self, input: &Ty, output: &Ty) -> String {
        let endless = self.chance(70);
        self.context.effects = Effects::Yields;
        (self.context.endless, self.context.result) = (endless, (!endless).then(|| output.clone()));
        let parameter = self.bind(input);
        let mut lines = self.lines(output);
        if endless && let Some(tail) = lines.last_mut() {
            *tail = format!("yield {}", tail.trim_start_matches("return ").trim_end_matches(';'));
        }
        format!(
            "{} main({parameter}: {input}) -> {output} {}",
            if endless { "loop" } else { "yield" },
            braces(lines)
        )
    }
}
