//! Reads the values of the literals that the lexer delimited.

use std::num::IntErrorKind;

use crate::ast::{Literal, Suffix};
use crate::{Diagnostic, Span, codes};

const INTEGER_SUFFIXES: [&str; 10] =
    ["Word", "Byte", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"];
const FLOAT_SUFFIXES: [&str; 3] = ["Float", "f32", "f64"];
const MAX_FRACTION_BITS: u8 = 62;

type Read<T> = Result<T, Box<Diagnostic>>;

fn refuse<T>(span: Span, message: &str, remedy: &str) -> Read<T> {
    Err(Box::new(Diagnostic::error(codes::LITERAL, span, message).with_remedy(remedy)))
}

pub fn number(text: &str, span: Span) -> Read<Literal> {
    let (radix, body) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'o', ..] => (8, &text[2..]),
        [b'0', b'b', ..] | [b'0', b'B', b'0' | b'1', ..] => (2, &text[2..]),
        _ => (10, text),
    };
    let (digits, suffix) = split_suffix(body, radix, span)?;
    let digits = if digits.contains('_') { &digits.replace('_', "") } else { digits };
    if radix == 10 && digits.contains(['.', 'e', 'E']) {
        return float(digits, suffix, span);
    }
    match u64::from_str_radix(digits, radix) {
        Ok(value) => Ok(Literal::Int { value, decimal: radix == 10, suffix }),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => refuse(
            span,
            "this number does not fit in 64 bits",
            "write a smaller number, or a float such as `1e20`",
        ),
        Err(_) => malformed(span),
    }
}

fn malformed<T>(span: Span) -> Read<T> {
    let remedy = "numbers look like `1_000`, `0xFF`, `0b101`, `2.5` or `1e-3`, and may end in a type: `7u8`, `2.5f32`";
    refuse(span, "this is not a number", remedy)
}

fn split_suffix(body: &str, radix: u32, span: Span) -> Read<(&str, Option<Suffix>)> {
    if body.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok((body, None));
    }
    if let Some((digits, bits)) = body.split_once("Fixed") {
        return match bits.strip_prefix('<').and_then(|bits| bits.strip_suffix('>')?.parse().ok()) {
            Some(bits @ ..=MAX_FRACTION_BITS) => Ok((digits, Some(Suffix::Fixed(bits)))),
            _ => refuse(
                span,
                "a `Fixed` suffix needs from 0 to 62 fraction bits",
                "write it as in `1.5Fixed<16>`",
            ),
        };
    }
    // In hexadecimal, `f32` is three more digits.
    let floats = if radix == 10 { &FLOAT_SUFFIXES[..] } else { &[] };
    let mut suffixes = INTEGER_SUFFIXES.iter().chain(floats);
    let split =
        suffixes.find_map(|name| Some((body.strip_suffix(name)?, Some(Suffix::Named(name)))));
    Ok(split.unwrap_or((body, None)))
}

fn float(digits: &str, suffix: Option<Suffix>, span: Span) -> Read<Literal> {
    let (Ok(double), Ok(single)) = (digits.parse::<f64>(), digits.parse::<f32>()) else {
        return malformed(span);
    };
    if matches!(suffix, Some(Suffix::Named(name)) if INTEGER_SUFFIXES.contains(&name)) {
        return refuse(
            span,
            "a fraction cannot have an integer type",
            "end it in `Float`, `f32`, `f64` or `Fixed<N>`",
        );
    }
    if double.is_infinite() {
        return refuse(
            span,
            "this number is too large for any float",
            "the largest is about `1.8e308`",
        );
    }
    Ok(Literal::Float { double, single, suffix })
}

/// `quoted` has its quotes.
pub fn text(quoted: &str, span: Span) -> Read<Literal> {
    unescape(&quoted[1..quoted.len() - 1], Span { start: span.start + 1, ..span }, 0x7F)
        .map(Literal::Text)
}

/// `quoted` has its `b` and its quotes.
pub fn byte(quoted: &str, span: Span) -> Read<Literal> {
    let body = &quoted[2..quoted.len() - 1];
    let value = unescape(body, Span { start: span.start + 2, ..span }, 0xFF)?;
    let mut bytes = value.chars().map(u8::try_from);
    match (bytes.next(), bytes.next()) {
        (Some(Ok(byte)), None) if body.is_ascii() => Ok(Literal::Byte(byte)),
        _ => refuse(
            span,
            "a byte holds exactly one ASCII character",
            "write `b'a'`, `b'\\n'` or `b'\\xE9'`",
        ),
    }
}

/// `body` starts at `span.start`. `\x` may spell values up to `greatest_hex`.
fn unescape(body: &str, span: Span, greatest_hex: u32) -> Read<String> {
    let mut value = String::with_capacity(body.len());
    let mut rest = body;
    while let Some((plain, after)) = rest.split_once('\\') {
        value.push_str(plain);
        let Some((escaped, length)) = escape(after, greatest_hex) else {
            let start = span.start + (body.len() - after.len()) as u32;
            let end = start + after.chars().next().map_or(0, char::len_utf8) as u32;
            let remedy =
                r#"the escapes are `\n`, `\t`, `\r`, `\0`, `\\`, `\"`, `\'`, `\x7F` and `\u{E9}`"#;
            return refuse(Span { start: start - 1, end, ..span }, "this is not an escape", remedy);
        };
        value.push(escaped);
        rest = &after[length..];
    }
    value.push_str(rest);
    Ok(value)
}

/// The character that the text after a backslash stands for, and how many bytes spell it.
fn escape(after: &str, greatest_hex: u32) -> Option<(char, usize)> {
    let hex =
        |digits: &str| u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
    Some(match after.chars().next()? {
        'n' => ('\n', 1),
        't' => ('\t', 1),
        'r' => ('\r', 1),
        '0' => ('\0', 1),
        same @ ('\\' | '"' | '\'') => (same, 1),
        'x' => (char::from_u32(hex(after.get(1..3)?).filter(|&code| code <= greatest_hex)?)?, 3),
        'u' => {
            let (digits, _) = after.strip_prefix("u{")?.split_once('}')?;
            (char::from_u32(hex(digits)?)?, digits.len() + 3)
        }
        _ => return None,
    })
}
