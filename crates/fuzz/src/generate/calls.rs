//! Calls of the program's functions, of generic functions and of natives.

use super::scope::{Effects, Permission, Place};
use super::types::Ty;
use super::{Generator, list};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Passing {
    Value,
    Reference { mutable: bool },
}

#[derive(Clone)]
pub(super) struct Function {
    pub id: u64,
    pub name: String,
    pub parameters: Vec<(Ty, Passing)>,
    pub result: Ty,
    pub effects: Effects,
    /// Its first parameter is a receiver.
    pub is_method: bool,
}

pub(super) fn ampersand(mutable: bool) -> &'static str {
    if mutable { "&mut " } else { "&" }
}

impl Generator<'_> {
    /// Lends a place of this type until the end of the scope. A slice takes any sequence, or a
    /// part of one.
    pub(super) fn borrow(&mut self, ty: &Ty, mutable: bool) -> Option<Place> {
        let permission = if mutable { Permission::Write } else { Permission::Read };
        let is_slice = matches!(ty, Ty::Array(_, 0));
        let fits = |it: &Ty| {
            if is_slice {
                matches!(it, Ty::Array(..)) && it.parts() == ty.parts()
            } else {
                it == ty
            }
        };
        let mut place = self.confined(|it| it.place(permission, &fits))?;
        self.lend(&place, mutable);
        place.text += &match place.ty {
            Ty::Array(_, 0) if is_slice => "[..]".into(),
            Ty::Array(_, length) if is_slice && self.chance(60) => {
                let (start, word) = (self.random.usize(..length), self.word.clone());
                let room = (length - start - 1) as u32 + u32::from(self.dares());
                let extra = self.confined(|it| {
                    it.lend(&place, true);
                    it.small(&word, room, false)
                });
                format!("[{start}..{} + {extra}]", start + 1)
            }
            _ => String::new(),
        };
        Some(place)
    }

    /// Calls a function whose result is wanted, and gives the type of that result.
    pub(super) fn call(&mut self, wanted: &dyn Fn(&Ty) -> bool) -> Option<(String, Ty)> {
        let callable = self
            .functions
            .iter()
            .filter(|it| it.effects <= self.context.effects && wanted(&it.result));
        let function = self.pick_stable(callable.map(|it| (it.id, it.clone())).collect())?;
        let mut arguments = self.scoped(|it| {
            let argument = |(position, (ty, passing)): (usize, &(Ty, Passing))| match *passing {
                Passing::Value => Some(it.operand(ty)),
                Passing::Reference { mutable } => {
                    let is_receiver = function.is_method && position == 0;
                    let place = it.borrow(ty, mutable)?;
                    Some(format!(
                        "{}{}",
                        if is_receiver { "" } else { ampersand(mutable) },
                        place.text
                    ))
                }
            };
            let arguments =
                function.parameters.iter().enumerate().map(argument).collect::<Option<Vec<_>>>();
            arguments.filter(|_| function.effects <= it.context.effects)
        })?;
        let name = &function.name;
        let pipes = function.parameters[0].1 == Passing::Value && self.chance(15);
        let text = match (function.is_method, pipes) {
            (true, _) => format!("{}.{name}({})", arguments.remove(0), list(arguments)),
            (false, true) => format!("({} |> {name}({}))", arguments.remove(0), list(arguments)),
            (false, false) => format!("{name}({})", list(arguments)),
        };
        Some((text, function.result))
    }

    pub(super) fn call_giving(&mut self, ty: &Ty) -> Option<String> {
        let (call, result) = self.call(&|it| it == ty || it.is_number() && ty.is_number())?;
        if result == *ty { Some(call) } else { self.convert(&call, &result, ty) }
    }

    pub(super) fn generic_call(&mut self, ty: &Ty) -> Option<String> {
        Some(match self.random.u32(..3) {
            0 => {
                self.needs(
                    "fn pick<T>(first: bool, a: T, b: T) -> T { if first { a } else { b } }",
                );
                format!(
                    "pick({}, {}, {})",
                    self.operand(&Ty::Bool),
                    self.operand(ty),
                    self.operand(ty)
                )
            }
            1 => {
                let array =
                    self.type_that(|it| matches!(it, Ty::Array(element, _) if **element == *ty))?;
                self.needs("fn last<T, const N>(items: [T; N]) -> T { items[items.len() - 1] }");
                format!("last({})", self.operand(&array))
            }
            _ => {
                let weight = self.convert("self", ty, &self.word.clone())?;
                self.needs("trait Weigh { fn weigh(self) -> Word; }");
                self.needs("fn heavier<T: Weigh>(a: T, b: T) -> T { if a.weigh() > b.weigh() { a } else { b } }");
                self.needs(format!(
                    "impl Weigh for {ty} {{ fn weigh(self) -> Word {{ {weight} band 15 }} }}"
                ));
                format!("heavier({}, {})", self.operand(ty), self.operand(ty))
            }
        })
    }

    /// Declares a native where natives may be called, and gives its path.
    fn native(&mut self, verb: &str, ty: &Ty, signature: &str) -> Option<String> {
        let path = format!("host::{verb}_{}", ty.mangled());
        (self.context.effects > Effects::None).then(|| {
            self.needs(format!("use {path}{signature}"));
            path
        })
    }

    /// A value from the host, which now and then answers with an error.
    pub(super) fn ask(&mut self, ty: &Ty) -> Option<String> {
        let native = self.native("ask", ty, &format!("(Word) -> {ty}"))?;
        let call = format!("{native}({})", self.operand(&self.word.clone()));
        Some(match self.random.bool() {
            true => call,
            false => {
                format!("({call} {{ ok(answer) => answer, error(_) => {} }})", self.operand(ty))
            }
        })
    }

    /// A statement that shows a value to the host.
    pub(super) fn show(&mut self, value: &str, ty: &Ty) -> Option<String> {
        Some(format!("{}({value});", self.native("show", ty, &format!("({ty}) -> ()"))?))
    }

    /// A statement that lends the host a slice of numbers, to read or to overwrite.
    pub(super) fn lend_to_host(&mut self) -> Option<String> {
        let (element, mutable) = (self.type_that(Ty::is_number)?, self.random.bool());
        let (slice, reference) = (element.array(0), ampersand(mutable));
        let native = self.native(
            if mutable { "fill" } else { "scan" },
            &element,
            &format!("({reference}{slice}) -> ()"),
        )?;
        Some(format!(
            "{native}({reference}{});",
            self.scoped(|it| it.borrow(&slice, mutable))?.text
        ))
    }

    /// A statement whose two mutable loans of one array are disjoint only by their values.
    pub(super) fn split_loan(&mut self) -> Option<String> {
        let array = self
            .at_depth(0, |it| it.place(Permission::Write, &|ty| matches!(ty, Ty::Array(_, 2..))))?;
        let [i, j] = [(); 2].map(|()| format!("({}) as Word", self.index(&array)));
        let text = &array.text;
        self.needs("fn swap<T>(a: &mut T, b: &mut T) { let first = *a; *a = *b; *b = first; }");
        self.needs("fn mix<T>(a: &mut [T], b: &mut [T]) { for i in 0..a.len() { if i < b.len() { swap(&mut a[i], &mut b[i]); } } }");
        Some(match self.random.bool() {
            true => format!(
                "{{ let i = {i}; let mut j = 0; j = {j}; if i != j {{ swap(&mut {text}[i], &mut {text}[j]); }} }}"
            ),
            false => format!("{{ let k = {i}; mix(&mut {text}[..k], &mut {text}[k..]); }}"),
        })
    }
}
