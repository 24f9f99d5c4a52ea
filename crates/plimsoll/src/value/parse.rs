//! Reads source literals as values of a known type, with the language's own parser.

use plimsoll_ir::{Interface, Member, Parameter, Passing, Scalar, TypeId, TypeKind};
use plimsoll_syntax::ast::{Ast, ExprId, ExprKind, Literal, Path, UnaryOp};
use plimsoll_syntax::{Sources, parse_expression};

use super::type_name::literal_name;
use super::{MAX_PARTS, Value, fixed, parameter_type_name, parts, type_name};

/// Messages quote this many characters of a value, and list this many names.
const QUOTED: usize = 60;
const LISTED: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a value of type `{wanted}`{}", reason.as_ref().map_or(String::new(), |it| format!(": {it}")))]
pub struct ValueError {
    /// The part that does not fit.
    pub text: String,
    pub wanted: String,
    pub reason: Option<String>,
}

/// Reads one parameter's value. A slice is written as an array.
pub fn parse(
    text: &str,
    parameter: &Parameter,
    interface: &Interface,
) -> Result<Value, ValueError> {
    if let (Passing::Value, &TypeKind::Scalar(scalar)) =
        (parameter.passing, &interface.types[parameter.ty].kind)
        && let Some(value) = plain_number(text.trim(), scalar)
    {
        return Ok(value);
    }
    let wanted = || parameter_type_name(interface, parameter);
    let (reader, expr) = Reader::new(text, interface, wanted).map_err(|error| {
        // The parser's words help only with a mistake inside brackets or quotes.
        let is_inside = text.contains(['[', '(', '{', '"']) && !text.trim().starts_with('{');
        let form = form(interface, parameter.ty)
            .filter(|_| !is_inside && !matches!(parameter.passing, Passing::Slice { .. }));
        ValueError { reason: form.or(error.reason), ..error }
    })?;
    reader.parameter(expr, parameter)
}

/// Reads the values of all parameters from one line. Several are written as a tuple.
pub fn parse_all(
    text: &str,
    parameters: &[Parameter],
    interface: &Interface,
) -> Result<Vec<Value>, ValueError> {
    if let [only] = parameters {
        return Ok(vec![parse(text, only, interface)?]);
    }
    let wanted = || {
        let names: Vec<_> =
            parameters.iter().map(|it| parameter_type_name(interface, it)).collect();
        format!("({})", names.join(", "))
    };
    let (reader, expr) = Reader::new(text, interface, wanted)?;
    match &reader.ast.exprs[expr].kind {
        ExprKind::Tuple(items) if items.len() == parameters.len() => {
            items.iter().zip(parameters).map(|(&item, it)| reader.parameter(item, it)).collect()
        }
        _ => Err(error(text, wanted(), None)),
    }
}

/// Streams of bare numbers are long, so they skip the parser. This is also the only reader of
/// `+1`, `.5` and `1.`, which other programs write and the language does not.
fn plain_number(text: &str, scalar: Scalar) -> Option<Value> {
    match scalar {
        Scalar::F32 => text.parse().ok().filter(|it: &f32| it.is_finite()).map(Value::F32),
        Scalar::F64 => text.parse().ok().filter(|it: &f64| it.is_finite()).map(Value::F64),
        Scalar::Bool | Scalar::Ptr => None,
        _ => text
            .parse()
            .ok()
            .filter(|it| (scalar.least()..=scalar.greatest()).contains(it))
            .map(Value::Int),
    }
}

/// How a value of the type is written, where its name does not show that.
fn form(interface: &Interface, ty: TypeId) -> Option<String> {
    let listed = |mut names: Vec<String>| {
        if names.len() > LISTED {
            names.splice(LISTED.., ["…".into()]);
        }
        names.join(", ")
    };
    Some(match &interface.types[ty].kind {
        TypeKind::Scalar(Scalar::Bool) => "it is `true` or `false`".into(),
        TypeKind::Scalar(scalar) if scalar.is_integer() => {
            format!("it takes an integer from {} to {}", scalar.least(), scalar.greatest())
        }
        TypeKind::Scalar(_) | TypeKind::Fixed { .. } => {
            "it takes a number in its range, written as `-1234.5` is".into()
        }
        TypeKind::Text => "text goes in double quotes".into(),
        &TypeKind::Newtype { inner, .. } => form(interface, inner)?,
        TypeKind::Struct { name, members } => {
            let members = listed(members.iter().map(|it| format!("{}: …", it.name)).collect());
            format!("write `{} {{ {members} }}`", literal_name(name))
        }
        TypeKind::Enum { variants, .. } => {
            format!(
                "its variants are {}",
                listed(variants.iter().map(|it| it.name.clone()).collect())
            )
        }
        _ => return None,
    })
}

fn error(text: &str, wanted: String, reason: Option<String>) -> ValueError {
    let text = match text.trim().char_indices().nth(QUOTED) {
        Some((cut, _)) => format!("{}…", &text.trim()[..cut]),
        None => text.trim().into(),
    };
    ValueError { text, wanted, reason }
}

struct Reader<'a> {
    sources: Sources,
    ast: Ast,
    interface: &'a Interface,
}

type Read<T> = Result<T, ValueError>;

impl<'a> Reader<'a> {
    fn new(
        text: &str,
        interface: &'a Interface,
        wanted: impl Fn() -> String,
    ) -> Read<(Self, ExprId)> {
        let (mut sources, mut ast, mut diagnostics) = (Sources::new(), Ast::default(), Vec::new());
        let file = sources.add("", text);
        let expr = parse_expression(&sources, file, &mut ast, &mut diagnostics);
        match diagnostics.into_iter().next() {
            Some(mistake) => {
                let reason = mistake.message.replace("end of the file", "end of the value");
                Err(error(text, wanted(), Some(reason)))
            }
            None => Ok((Self { sources, ast, interface }, expr)),
        }
    }

    fn text(&self, expr: ExprId) -> &str {
        self.sources.snippet(self.ast.exprs[expr].span)
    }

    fn misfit(&self, expr: ExprId, ty: TypeId, reason: Option<String>) -> ValueError {
        error(self.text(expr), type_name(self.interface, ty), reason)
    }

    fn parameter(&self, expr: ExprId, parameter: &Parameter) -> Read<Value> {
        let expr = match self.ast.exprs[expr].kind {
            ExprKind::Ref { place, .. } if parameter.passing != Passing::Value => place,
            _ => expr,
        };
        let Passing::Slice { max_length, .. } = parameter.passing else {
            return self.value(expr, parameter.ty);
        };
        // The entry itself faults on a slice that is too long, so one more element may pass.
        let elements = self.elements(expr, parameter.ty, max_length as usize + 1).transpose()?;
        let misfit =
            || error(self.text(expr), parameter_type_name(self.interface, parameter), None);
        elements.map(Value::Array).ok_or_else(misfit)
    }

    /// The elements of an array literal. A repetition gives at most `most`.
    fn elements(&self, expr: ExprId, element: TypeId, most: usize) -> Option<Read<Vec<Value>>> {
        let kind = &self.ast.exprs[expr].kind;
        let count = match kind {
            ExprKind::Array(items) => items.len(),
            ExprKind::Repeat { count, .. } => {
                usize::try_from(self.integer(*count, Scalar::U64)?).ok()?.min(most)
            }
            _ => return None,
        };
        Some(match kind {
            _ if parts(self.interface, element).saturating_mul(count as u64) > MAX_PARTS => {
                let wanted = format!("[{}]", type_name(self.interface, element));
                let reason = format!("a value has at most {MAX_PARTS} parts");
                Err(error(self.text(expr), wanted, Some(reason)))
            }
            ExprKind::Repeat { value, .. } => self.value(*value, element).map(|it| vec![it; count]),
            ExprKind::Array(items) => items.iter().map(|&item| self.value(item, element)).collect(),
            _ => return None,
        })
    }

    fn signed(&self, expr: ExprId) -> (bool, ExprId) {
        match self.ast.exprs[expr].kind {
            ExprKind::Unary { op: UnaryOp::Neg, operand } => (true, operand),
            _ => (false, expr),
        }
    }

    fn integer(&self, expr: ExprId, scalar: Scalar) -> Option<i128> {
        let (negative, magnitude) = self.signed(expr);
        let number = match self.ast.exprs[magnitude].kind {
            ExprKind::Literal(Literal::Int { value, .. }) if negative => -i128::from(value),
            ExprKind::Literal(Literal::Int { value, .. }) => value.into(),
            ExprKind::Literal(Literal::Byte(byte)) if !negative => byte.into(),
            _ => return None,
        };
        (scalar.least()..=scalar.greatest()).contains(&number).then_some(number)
    }

    fn float(&self, expr: ExprId, scalar: Scalar) -> Option<Value> {
        let (negative, magnitude) = self.signed(expr);
        let (single, double) = match self.ast.exprs[magnitude].kind {
            ExprKind::Literal(Literal::Float { single, .. })
                if scalar == Scalar::F32 && single.is_infinite() =>
            {
                return None;
            }
            ExprKind::Literal(Literal::Float { single, double, .. }) => (single, double),
            ExprKind::Literal(Literal::Int { value, .. }) => (value as f32, value as f64),
            // `NaN` and `inf`, as they are printed.
            ExprKind::Path(_) => {
                (self.text(magnitude).parse().ok()?, self.text(magnitude).parse().ok()?)
            }
            _ => return None,
        };
        Some(match scalar {
            Scalar::F32 => Value::F32(if negative { -single } else { single }),
            _ => Value::F64(if negative { -double } else { double }),
        })
    }

    fn fixed(&self, expr: ExprId, scalar: Scalar, fraction_bits: u32) -> Option<Value> {
        let (negative, magnitude) = self.signed(expr);
        let digits = self.text(magnitude).split("Fixed").next()?.replace('_', "");
        let raw = fixed::from_decimal(&digits, fraction_bits)? * if negative { -1 } else { 1 };
        let fits = (scalar.least()..=scalar.greatest()).contains(&raw);
        fits.then_some(Value::Fixed { raw: raw as i64, fraction_bits })
    }

    fn value(&self, expr: ExprId, ty: TypeId) -> Read<Value> {
        let kind = &self.ast.exprs[expr].kind;
        let misfit = |reason: String| self.misfit(expr, ty, Some(reason));
        let value = match (&self.interface.types[ty].kind, kind) {
            (TypeKind::Unit, ExprKind::Tuple(items)) if items.is_empty() => Some(Value::Unit),
            (TypeKind::Scalar(Scalar::Bool), ExprKind::Literal(Literal::Bool(value))) => {
                Some(Value::Bool(*value))
            }
            (TypeKind::Scalar(scalar), _) if scalar.is_float() => self.float(expr, *scalar),
            (TypeKind::Scalar(scalar), _) if scalar.is_integer() => {
                self.integer(expr, *scalar).map(Value::Int)
            }
            (TypeKind::Opaque { .. }, _) => self.integer(expr, Scalar::U64).map(Value::Int),
            (&TypeKind::Fixed { scalar, fraction_bits }, _) => {
                self.fixed(expr, scalar, fraction_bits)
            }
            (
                &TypeKind::Multiword { limb, limbs, fraction_bits },
                ExprKind::Tuple(items) | ExprKind::Call { args: items, .. },
            ) if items.len() == limbs as usize => {
                let limbs = items.iter().map(|&item| Some(self.integer(item, limb)? as i64));
                limbs.collect::<Option<_>>().map(|limbs| Value::Multiword { limbs, fraction_bits })
            }
            (TypeKind::Text, ExprKind::Literal(Literal::Text(text))) => {
                Some(Value::Text(text.clone()))
            }
            (&TypeKind::Array { element, length }, _) => {
                match self.elements(expr, element, length as usize + 1).transpose()? {
                    Some(items) if items.len() != length as usize => {
                        return Err(misfit(format!("it takes {length} elements")));
                    }
                    items => items.map(Value::Array),
                }
            }
            (TypeKind::Tuple { members }, ExprKind::Tuple(items))
                if items.len() == members.len() =>
            {
                let values = items.iter().zip(members).map(|(&item, it)| self.value(item, it.ty));
                Some(Value::Tuple(values.collect::<Read<_>>()?))
            }
            (TypeKind::Newtype { name, inner }, _) => {
                let inside = match kind {
                    ExprKind::Call { path, args, .. }
                        if args.len() == 1 && names(path, &[name]) =>
                    {
                        args[0]
                    }
                    _ => expr,
                };
                let members = vec![("0".into(), self.value(inside, *inner)?)];
                Some(Value::Named { name: literal_name(name).into(), members })
            }
            (TypeKind::Struct { name, members }, ExprKind::Struct { path, .. })
                if names(path, &[name]) =>
            {
                Some(Value::Named {
                    name: literal_name(name).into(),
                    members: self.members(expr, ty, members)?,
                })
            }
            (TypeKind::Enum { name, variants, .. }, _)
                if let Some(path) = path_of(kind)
                    && let Some(variant) =
                        variants.iter().find(|it| names(path, &[name, &it.name])) =>
            {
                let name = format!("{}::{}", literal_name(name), variant.name);
                Some(Value::Named { name, members: self.members(expr, ty, &variant.members)? })
            }
            _ => None,
        };
        value.ok_or_else(|| self.misfit(expr, ty, form(self.interface, ty)))
    }

    /// The members of a struct or a variant, in the order of their declaration.
    fn members(&self, expr: ExprId, ty: TypeId, members: &[Member]) -> Read<Vec<(String, Value)>> {
        let given: Vec<(String, ExprId)> = match &self.ast.exprs[expr].kind {
            ExprKind::Call { args, .. } => {
                args.iter().enumerate().map(|(at, &arg)| (at.to_string(), arg)).collect()
            }
            ExprKind::Struct { fields, .. } => {
                fields.iter().map(|it| (it.name.name.to_string(), it.value)).collect()
            }
            _ => Vec::new(),
        };
        let misfit = |reason| self.misfit(expr, ty, Some(reason));
        if given.len() > members.len() {
            return Err(misfit(format!("it takes {} members, not {}", members.len(), given.len())));
        }
        let read = members.iter().map(|member| match given.iter().find(|it| it.0 == member.name) {
            Some(&(_, item)) => Ok((member.name.clone(), self.value(item, member.ty)?)),
            None => Err(misfit(format!("member `{}` is missing", member.name))),
        });
        read.collect()
    }
}

fn path_of(kind: &ExprKind) -> Option<&Path> {
    match kind {
        ExprKind::Path(path) => Some(path),
        ExprKind::Call { path, .. } | ExprKind::Struct { path, .. } => Some(path),
        _ => None,
    }
}

/// Whether the path is the end of the full name, so that `Run` and `Mode::Run` both name a variant.
fn names(path: &Path, full: &[&str]) -> bool {
    let mut full = full.iter().flat_map(|name| literal_name(name).split("::")).collect::<Vec<_>>();
    path.segments.iter().rev().all(|segment| full.pop() == Some(&segment.name))
}
