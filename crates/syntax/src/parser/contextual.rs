//! Decides whether a word that opens a construct is being used as a name instead.
//!
//! `return (x)` returns, unless the program has a function of that name; `return - 1` returns,
//! unless it has such a variable. So a program that uses one of these words as a name keeps its
//! meaning, and one that does not never meets the ambiguity.

use super::Parser;
use crate::token::{Kind, Token};

const WORDS: [&str; 6] = ["assert", "classify", "continue", "declassify", "return", "while"];

/// Which of the words name something.
#[derive(Default)]
pub(super) struct Names {
    functions: [bool; WORDS.len()],
    /// Within the current function.
    variables: [bool; WORDS.len()],
}

fn index_of(word: &str) -> Option<usize> {
    WORDS.iter().position(|known| *known == word)
}

impl Names {
    /// Functions are found ahead of parsing, since a call may come before the declaration.
    pub(super) fn declared_in(text: &str, tokens: &[Token]) -> Self {
        let mut names = Names::default();
        let text_of = |token: Token| &text[token.start as usize..token.end as usize];
        let mut depth = 0_i64;
        for &[before, token] in tokens.array_windows() {
            depth += i64::from(before.kind == Kind::OpenBrace)
                - i64::from(before.kind == Kind::CloseBrace);
            let declares = match before.kind {
                Kind::Fn | Kind::Use | Kind::Loop => true,
                Kind::Yield => depth == 0,
                Kind::Ident => depth == 0 && text_of(before) == "external",
                _ => false,
            };
            if declares && let Some(index) = index_of(text_of(token)) {
                names.functions[index] = true;
            }
        }
        names
    }

    pub(super) fn enter_function(&mut self) {
        self.variables = Default::default();
    }

    pub(super) fn bind(&mut self, name: &str) {
        if let Some(index) = index_of(name) {
            self.variables[index] = true;
        }
    }
}

impl Parser<'_> {
    /// Whether the next token is `word`, opening its construct.
    pub(super) fn is_keyword(&self, word: &str) -> bool {
        if !self.is_word(word) {
            return false;
        }
        let index = index_of(word).expect("the word is contextual");
        match self.peek(1) {
            Kind::ColonColon | Kind::Dot => false,
            Kind::OpenParen => !self.names.functions[index],
            Kind::Ident if matches!(self.text_of(self.at + 1), "limit") => {
                !self.names.variables[index]
            }
            Kind::Ident | Kind::Number | Kind::Text | Kind::True | Kind::False | Kind::Not => true,
            _ => !self.names.variables[index],
        }
    }
}
