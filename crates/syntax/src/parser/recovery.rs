//! Where parsing resumes after a mistake, so that one mistake gives one error.
//!
//! A broken statement is skipped. When braces do not balance, nothing after the first error can be
//! trusted, so the rest of the item is skipped; indentation then shows where the next item starts
//! and which brace lacks its partner.

use super::{Parsed, Parser, Reported};
use crate::ast::{Block, BlockId, ExprKind, FunctionId, Item, ItemKind};
use crate::token::Kind;
use crate::{Diagnostic, MAX_ERRORS, Span, codes};

/// How much of the current function is lost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Damage {
    None,
    /// Skipped text may have declared variables, so the body cannot be checked.
    Bindings,
    /// Parsing cannot resume before the next item.
    Item,
}

impl Parser<'_> {
    pub(super) fn abandon_item(&mut self) {
        self.damage = Damage::Item;
    }

    pub(super) fn lose_bindings(&mut self) {
        self.damage = self.damage.max(Damage::Bindings);
    }

    /// A block of which nothing is known, not even its type.
    pub(super) fn unknown_block(&mut self, span: Span) -> BlockId {
        let tail = Some(self.add_expr(ExprKind::Error, span));
        self.ast.blocks.push(Block { stmts: Vec::new(), tail, span })
    }

    /// Moves past the broken statement that began at token `start`.
    pub(super) fn skip_statement(&mut self, start: usize) -> Parsed<()> {
        let failed_at = self.at;
        let (mut braces, mut brackets) = (0_u32, 0_u32);
        self.at = start;
        while self.damage < Damage::Item && self.errors.len() <= MAX_ERRORS && !self.is(Kind::End) {
            let past_error = self.at >= failed_at && self.at > start;
            let next_starts_line = self.token(self.at + 1).first_on_line;
            match self.kind() {
                _ if past_error
                    && self.starts_line()
                    && self.starts_item(self.at)
                    && !self.is(Kind::Const) =>
                {
                    break;
                }
                Kind::Let | Kind::For if past_error && braces == 0 && self.starts_line() => {
                    return Ok(());
                }
                Kind::CloseBrace if braces == 0 => return Ok(()),
                Kind::Semicolon
                    if self.at >= failed_at
                        && braces == 0
                        && (brackets == 0 || next_starts_line) =>
                {
                    self.bump();
                    return Ok(());
                }
                Kind::CloseBrace => {
                    braces -= 1;
                    let goes_on = matches!(
                        self.peek(1),
                        Kind::Else | Kind::Semicolon | Kind::Pipe | Kind::Dot
                    );
                    if past_error && braces == 0 && brackets == 0 && next_starts_line && !goes_on {
                        self.bump();
                        return Ok(());
                    }
                }
                Kind::OpenBrace => braces += 1,
                Kind::OpenParen | Kind::OpenBracket if braces == 0 => brackets += 1,
                Kind::CloseParen | Kind::CloseBracket if braces == 0 => {
                    brackets = brackets.saturating_sub(1)
                }
                Kind::Let if braces == 0 && self.at > start => self.lose_bindings(),
                _ => {}
            }
            self.bump();
        }
        self.abandon_item();
        Err(Reported)
    }

    /// Whether the token at `index` opens an item and could not open a statement.
    pub(super) fn starts_item(&self, index: usize) -> bool {
        let next = self.token(index + 1).kind;
        match self.token(index).kind {
            Kind::Fn
            | Kind::Struct
            | Kind::Enum
            | Kind::Newtype
            | Kind::Trait
            | Kind::Impl
            | Kind::Use
            | Kind::Const => matches!(next, Kind::Ident | Kind::Less) || next.is_reserved_word(),
            Kind::Loop => next == Kind::Ident,
            Kind::Ident => {
                super::item::OPENING_WORDS.contains(&self.text_of(index))
                    && matches!(
                        next,
                        Kind::Ident
                            | Kind::Fn
                            | Kind::Loop
                            | Kind::Yield
                            | Kind::Struct
                            | Kind::Enum
                            | Kind::Const
                    )
            }
            _ => false,
        }
    }

    /// Only its place tells this from a statement that yields the result of a call.
    fn starts_yield_function(&self, index: usize) -> bool {
        let kinds = [0, 1, 2].map(|ahead| self.token(index + ahead).kind);
        matches!(kinds, [Kind::Yield, Kind::Ident, Kind::OpenParen | Kind::Less])
    }

    /// The width of the blank that opens the line of the token at `index`.
    fn indentation(&self, index: usize) -> usize {
        let before = &self.text[..self.token(index).start as usize];
        before.bytes().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
    }

    /// Where the item after the one at `start` seems to begin, going by indentation.
    fn next_item(&self, start: usize) -> usize {
        let indentation = if self.token(start).first_on_line { self.indentation(start) } else { 0 };
        let mut depth = 0_i64;
        for index in start..self.tokens.len() - 1 {
            let token = self.token(index);
            let is_flush =
                |index| self.token(index).first_on_line && self.indentation(index) <= indentation;
            let follows_item = |last: usize| {
                let closer = self.token(last);
                depth == 0
                    && closer.kind == Kind::CloseBrace
                    && (!closer.first_on_line || is_flush(last))
            };
            let opens_item = match token.kind {
                _ if index == start => false,
                Kind::Yield => is_flush(index) && self.starts_yield_function(index),
                _ => self.starts_item(index) && (is_flush(index) || follows_item(index - 1)),
            };
            if opens_item {
                return index;
            }
            depth += i64::from(token.kind == Kind::OpenBrace)
                - i64::from(token.kind == Kind::CloseBrace);
        }
        self.tokens.len() - 1
    }

    /// Parses one item into `items`, whatever the text, and stops where the next one starts.
    pub(super) fn recovering_item(&mut self, items: &mut Vec<Item>) {
        let (start, earlier_errors) = (self.at, self.errors.len());
        let earlier_functions = self.ast.functions.len();
        let public = self.is_word("pub");
        self.damage = Damage::None;
        let mut name = None;
        let mut parsed = self.item(&mut name);
        let is_followed_well = matches!(self.kind(), Kind::End | Kind::Semicolon)
            || self.starts_item(self.at)
            || self.starts_yield_function(self.at);
        if parsed.is_err() || self.errors.len() > earlier_errors || !is_followed_well {
            let end = self.next_item(start);
            let unpaired = self.unpaired_brace(start, end);
            if let Some(brace) = unpaired {
                self.blame_brace(brace, start..end, earlier_errors);
                self.forget_bodies(earlier_functions);
                parsed = parsed.and_then(|kind| {
                    if matches!(kind, ItemKind::Function(_)) { Ok(kind) } else { Err(Reported) }
                });
            }
            if unpaired.is_some() || parsed.is_err() || self.damage == Damage::Item {
                self.at =
                    if unpaired.is_some() { end } else { end.max(self.next_item_from_cursor(end)) };
            }
        }
        let kind = parsed.unwrap_or(ItemKind::Error(name));
        items.push(Item { kind, public, span: self.since(self.span_of(start)) });
    }

    /// Unindented members can make an item seem to end before the place where it failed.
    fn next_item_from_cursor(&self, end: usize) -> usize {
        if self.at > end && !self.starts_item(self.at) { self.next_item(self.at) } else { self.at }
    }

    /// Hides the bodies of the functions parsed since there were `earlier` of them.
    fn forget_bodies(&mut self, earlier: usize) {
        for index in earlier..self.ast.functions.len() {
            let function = FunctionId::from_u32(index as u32);
            if let Some(body) = self.ast[function].body {
                self.ast.functions[function].body = Some(self.unknown_block(self.ast[body].span));
            }
        }
    }

    /// The brace in `start..end` that most likely has no partner, if they do not balance.
    fn unpaired_brace(&self, start: usize, end: usize) -> Option<usize> {
        let mut open = Vec::new();
        let (mut closed_too_far_left, mut closed_too_far_right, mut surplus) = (None, None, None);
        let mut indentation = 0;
        for index in start..end {
            let token = self.token(index);
            if token.first_on_line {
                indentation = self.indentation(index);
            }
            match token.kind {
                Kind::OpenBrace => open.push((index, indentation)),
                Kind::CloseBrace => match open.pop() {
                    Some((opener, depth)) if token.first_on_line && indentation < depth => {
                        closed_too_far_left.get_or_insert(opener);
                    }
                    Some((_, depth)) if token.first_on_line && indentation > depth => {
                        closed_too_far_right.get_or_insert(index);
                    }
                    Some(_) => {}
                    None => surplus = surplus.or(Some(index)),
                },
                _ => {}
            }
        }
        match (surplus, open.last()) {
            (Some(surplus), _) => closed_too_far_right.or(Some(surplus)),
            (None, Some(&(innermost, _))) => closed_too_far_left.or(Some(innermost)),
            (None, None) => None,
        }
    }

    /// Keeps the item's errors that come before `brace`, and blames the rest on it.
    fn blame_brace(&mut self, brace: usize, item: std::ops::Range<usize>, earlier_errors: usize) {
        let span = self.span_of(brace);
        let mut errors = self.errors.split_off(earlier_errors);
        errors.retain(|error| error.span.start < span.start);
        let is_surplus = self.token(brace).kind == Kind::CloseBrace;
        // An `else` whose `}` is missing has said so better.
        let follows_stray_else =
            errors.last().is_some_and(|error| &self.text[error.span.range()] == "else");
        // A missing `{` shows first as another error, and an unclosed string may swallow a brace.
        let is_explained = follows_stray_else
            || (is_surplus && errors.iter().any(|error| error.code == codes::UNEXPECTED))
            || self.tokens[item].iter().any(|token| token.kind == Kind::Invalid);
        if let Some(first_unexpected) =
            errors.iter().position(|error| error.code == codes::UNEXPECTED)
        {
            errors.truncate(first_unexpected + 1);
        }
        self.errors.append(&mut errors);
        if !is_explained {
            let (message, remedy) = if is_surplus {
                ("this `}` has no `{` to close", "remove it, or add the missing `{`")
            } else {
                ("this `{` is never closed", "add the missing `}`")
            };
            self.report(Diagnostic::error(codes::UNCLOSED, span, message).with_remedy(remedy));
        }
    }
}
