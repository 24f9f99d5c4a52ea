//! Splits text into tokens and comments.
//!
//! The last token is always `End`. Every `Invalid` token has been reported. Literals are only
//! delimited here; `literal` reads their values.

use std::collections::BTreeSet;

use crate::token::{Kind, Token};
use crate::{Diagnostic, FileId, MAX_ERRORS, Span, codes};

pub struct Lexed {
    pub tokens: Vec<Token>,
    pub comments: Vec<Span>,
    pub errors: Vec<Diagnostic>,
}

/// `text` must be shorter than 4 GiB.
pub fn lex(file: FileId, text: &str) -> Lexed {
    let out = Lexed {
        tokens: Vec::with_capacity(text.len() / 4),
        comments: Vec::new(),
        errors: Vec::new(),
    };
    let mut lexer =
        Lexer { file, text, start: 0, at: 0, first_on_line: true, reported: BTreeSet::new(), out };
    while lexer.at < text.len() {
        lexer.step();
    }
    // The end sits right after the last token, where an error about it is easiest to read.
    let end = lexer.out.tokens.last().map_or(0, |token| token.end);
    lexer.out.tokens.push(Token::new(Kind::End, true, end, end));
    lexer.out
}

struct Lexer<'a> {
    file: FileId,
    text: &'a str,
    /// Where the current token began.
    start: usize,
    at: usize,
    first_on_line: bool,
    /// Names and spaces outside ASCII, which are reported once each.
    reported: BTreeSet<&'a str>,
    out: Lexed,
}

fn continues_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

impl<'a> Lexer<'a> {
    fn byte(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn taken(&self) -> &'a str {
        &self.text[self.start..self.at]
    }

    fn span(&self) -> Span {
        Span { file: self.file, start: self.start as u32, end: self.at as u32 }
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        self.at += self.rest().bytes().take_while(|&byte| wanted(byte)).count();
    }

    fn skip_line(&mut self) {
        let rest = self.rest();
        self.at += rest[..rest.find('\n').unwrap_or(rest.len())].trim_end_matches('\r').len();
    }

    fn push(&mut self, kind: Kind) {
        let first_on_line = std::mem::take(&mut self.first_on_line);
        self.out.tokens.push(Token::new(kind, first_on_line, self.start as u32, self.at as u32));
    }

    fn report(
        &mut self,
        code: &'static str,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        if self.out.errors.len() <= MAX_ERRORS {
            self.out.errors.push(Diagnostic::error(code, self.span(), message).with_remedy(remedy));
        }
    }

    fn push_invalid(
        &mut self,
        code: &'static str,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        self.report(code, message, remedy);
        self.push(Kind::Invalid);
    }

    fn step(&mut self) {
        self.start = self.at;
        match (self.byte(0), self.byte(1)) {
            (b' ' | b'\t' | b'\r' | b'\x0c', _) => self.at += 1,
            (b'\n', _) => {
                self.at += 1;
                self.first_on_line = true;
            }
            (b'/', b'/') => self.line_comment(),
            (b'#', b'!') if self.at == 0 => self.line_comment(),
            (b'/', b'*') => self.block_comment(),
            (b'"', _) => self.string(),
            (b'b', b'\'') => self.byte_literal(),
            (b'f', b'"') => {
                self.at += 1;
                self.skip_quoted(b'"');
                self.push_invalid(
                    codes::UNSUPPORTED,
                    "strings have no interpolation",
                    "join texts with `+`",
                );
            }
            (b'0'..=b'9', _) => self.number(),
            (first, _) if continues_word(first) => self.word(),
            _ => match Kind::leading_mark(self.rest().as_bytes()) {
                Some((kind, length)) => {
                    self.at += length;
                    self.push(kind);
                }
                None => self.stray(),
            },
        }
    }

    fn line_comment(&mut self) {
        self.skip_line();
        self.out.comments.push(self.span());
    }

    fn block_comment(&mut self) {
        self.at += 2;
        match self.rest().find("*/") {
            Some(length) => {
                self.at += length + 2;
                self.first_on_line |= self.taken().contains('\n');
                self.out.comments.push(self.span());
            }
            None => {
                self.push_invalid(codes::UNCLOSED, "this comment never ends", "close it with `*/`");
                self.at = self.text.len();
            }
        }
    }

    /// Passes a quoted stretch, or the rest of the line if it has no end, and says which.
    fn skip_quoted(&mut self, quote: u8) -> bool {
        self.at += 1;
        let mut escaped = false;
        for (index, byte) in self.rest().bytes().enumerate().take_while(|&(_, byte)| byte != b'\n')
        {
            if byte == quote && !escaped {
                self.at += index + 1;
                return true;
            }
            escaped = byte == b'\\' && !escaped;
        }
        self.skip_line();
        false
    }

    fn string(&mut self) {
        if self.skip_quoted(b'"') {
            return self.push(Kind::Text);
        }
        // A string broken over two lines is one mistake, not two strings without ends.
        let next_line = self.rest().split_inclusive('\n').nth(1).unwrap_or_default();
        self.report(
            codes::UNCLOSED,
            "this string does not end on its line",
            "close it with `\"`; a line break is `\\n`",
        );
        if next_line.matches('"').count() == 1 {
            self.skip_while(|byte| byte != b'"');
            self.at += 1;
        }
        self.push(Kind::Invalid);
    }

    fn byte_literal(&mut self) {
        self.at += 1;
        if self.skip_quoted(b'\'') {
            self.push(Kind::Byte);
        } else {
            self.push_invalid(
                codes::UNCLOSED,
                "this byte does not end on its line",
                "close it with `'`",
            );
        }
    }

    fn word(&mut self) {
        self.skip_while(continues_word);
        if !self.byte(0).is_ascii() {
            self.at += self
                .rest()
                .find(|c: char| !c.is_alphanumeric() && c != '_')
                .unwrap_or(self.rest().len());
            if !self.taken().is_ascii() && self.reported.insert(self.taken()) {
                let remedy = "use ASCII letters, digits and `_`; strings and comments may hold any character";
                self.report(codes::CHARACTER, "this name has a character outside ASCII", remedy);
            }
        }
        self.push(Kind::reserved_word(self.taken()).unwrap_or(Kind::Ident));
    }

    fn number(&mut self) {
        let digit = |byte: u8| byte.is_ascii_digit() || byte == b'_';
        self.skip_while(digit);
        // `t.0.1` holds two indices and no float.
        let is_index = self.out.tokens.last().is_some_and(|token| token.kind == Kind::Dot);
        if !is_index && self.byte(0) == b'.' && self.byte(1).is_ascii_digit() {
            self.at += 1;
            self.skip_while(digit);
        }
        if matches!(self.byte(0), b'e' | b'E')
            && matches!(self.byte(1), b'+' | b'-')
            && self.byte(2).is_ascii_digit()
        {
            self.at += 2;
            self.skip_while(digit);
        }
        let suffix_start = self.at;
        self.skip_while(continues_word);
        if Kind::reserved_word(&self.text[suffix_start..self.at]).is_some() {
            self.at = suffix_start;
        } else if self.taken().ends_with("Fixed") && self.byte(0) == b'<' {
            self.at += 1;
            self.skip_while(continues_word);
            self.at += usize::from(self.byte(0) == b'>');
        }
        self.push(Kind::Number);
    }

    /// Reports a character that starts no token, and passes what most likely goes with it.
    fn stray(&mut self) {
        let first = self.rest().chars().next().expect("the lexer stops at the end");
        if first.is_alphabetic() {
            return self.word();
        }
        self.at += first.len_utf8();
        match first {
            '#' => {
                let remedy = match self.byte(0) {
                    b'[' => "remove it: there are no attributes, and every type can be copied",
                    _ if self.rest().starts_with("include") => {
                        "write `import name;` to use another file"
                    }
                    _ if self.rest().starts_with("define") => "write `const NAME: Type = value;`",
                    _ => "start a comment with `//`",
                };
                self.skip_line();
                self.report(codes::CHARACTER, "`#` has no meaning here", remedy);
            }
            '\'' => {
                self.skip_through(&['\'']);
                self.push_invalid(
                    codes::CHARACTER,
                    "single quotes alone make no value",
                    "write `b'a'` for a byte, or `\"a\"` for text",
                );
            }
            '“' | '”' | '„' | '‘' | '’' | '«' => {
                self.skip_through(&['”', '“', '’', '»', '"']);
                self.push_invalid(
                    codes::CHARACTER,
                    "these are typographic quotes",
                    "write plain `\"` quotes",
                );
            }
            _ if first.is_whitespace()
                || matches!(first, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}') =>
            {
                if self.reported.insert(self.taken()) {
                    let message = format!("U+{:04X} is an invisible character", u32::from(first));
                    self.report(
                        codes::CHARACTER,
                        message,
                        "replace it with a plain space, here and wherever it recurs",
                    );
                }
            }
            _ => {
                self.at += self.rest().len() - self.rest().trim_start_matches(first).len();
                let remedy = match ascii_twin(first) {
                    Some(twin) => format!("write `{twin}`"),
                    None => "remove it".to_owned(),
                };
                let shown = if first == '\\' {
                    first.to_string()
                } else {
                    first.escape_debug().to_string()
                };
                self.push_invalid(
                    codes::CHARACTER,
                    format!("`{shown}` has no meaning here"),
                    remedy,
                );
            }
        }
    }

    /// Passes the next of `closers`, if this line has one.
    fn skip_through(&mut self, closers: &[char]) {
        const FURTHEST: usize = 1_000;
        let mut line = self.rest().char_indices().take(FURTHEST).take_while(|&(_, c)| c != '\n');
        if let Some((index, closer)) = line.find(|(_, c)| closers.contains(c)) {
            self.at += index + closer.len_utf8();
        }
    }
}

/// What a word processor or an input method most likely replaced with `c`.
fn ascii_twin(c: char) -> Option<String> {
    const FULL_WIDTH_OFFSET: u32 = '！' as u32 - '!' as u32;
    let twin = match c {
        '−' | '–' | '—' | '‐' | '‑' => "-",
        '×' | '·' => "*",
        '÷' => "/",
        '≤' => "<=",
        '≥' => ">=",
        '≠' => "!=",
        '→' => "->",
        '⇒' => "=>",
        '…' => "..",
        '\u{37e}' => ";",
        '！'..='～' => return char::from_u32(u32::from(c) - FULL_WIDTH_OFFSET).map(String::from),
        _ => return None,
    };
    Some(twin.to_owned())
}
