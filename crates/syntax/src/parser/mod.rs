//! A recursive-descent parser: its entry points, its cursor and what all its rules share.
//!
//! A rule that cannot go on reports why and returns `Err(Reported)`; `recovery` decides where
//! parsing resumes. A rule that can guess what was meant reports the mistake and carries on.

mod contextual;
mod control;
mod expr;
mod function;
mod item;
mod operator;
mod pattern;
mod recovery;
mod stmt;
mod ty;

pub(crate) use operator::precedence;

use crate::ast::{Ast, Expr, ExprId, ExprKind, Ident, Module, Name};
use crate::token::{Kind, Role, Token};
use crate::{
    Diagnostic, FileId, MAX_CHAIN, MAX_ERRORS, MAX_NESTING, MAX_SOURCE_BYTES, MAX_TOKENS, Sources,
    Span, codes, lexer,
};

/// Parses a file into `ast`, and adds its mistakes to `diagnostics` in source order.
///
/// Nesting up to [`MAX_NESTING`] takes some tens of megabytes of stack in an unoptimised build.
pub fn parse(
    sources: &Sources,
    file: FileId,
    ast: &mut Ast,
    diagnostics: &mut Vec<Diagnostic>,
) -> Module {
    let mut parser = Parser::new(sources, file, ast);
    let items = parser.items();
    let comments = parser.finish(diagnostics);
    Module { file, items, comments }
}

/// Parses a file that holds one expression and nothing else.
pub fn parse_expression(
    sources: &Sources,
    file: FileId,
    ast: &mut Ast,
    diagnostics: &mut Vec<Diagnostic>,
) -> ExprId {
    let mut parser = Parser::new(sources, file, ast);
    let whole = parser.expr().and_then(|expr| parser.expect(Kind::End).map(|_| expr));
    let expr = whole.unwrap_or_else(|Reported| parser.add_expr(ExprKind::Error, parser.span()));
    parser.finish(diagnostics);
    expr
}

/// The tree, the tokens with their roles and the comments of a file, or else its mistakes.
pub(crate) fn parse_tokens(
    sources: &Sources,
    file: FileId,
) -> Result<(Ast, Vec<Token>, Vec<Span>), Vec<Diagnostic>> {
    let (mut ast, mut diagnostics) = (Ast::default(), Vec::new());
    let mut parser = Parser::new(sources, file, &mut ast);
    parser.items();
    let tokens = std::mem::take(&mut parser.tokens);
    let comments = parser.finish(&mut diagnostics);
    if diagnostics.is_empty() { Ok((ast, tokens, comments)) } else { Err(diagnostics) }
}

/// A file that is too large gives an error and no tokens. `tokens` counts those of the program.
fn lex_within_limits(file: FileId, text: &str, tokens: &mut usize) -> lexer::Lexed {
    let (message, remedy) = if text.len() > MAX_SOURCE_BYTES {
        let message = format!("this file is longer than {} MiB", MAX_SOURCE_BYTES >> 20);
        (message, "split it into modules, or compute its tables in a `const`")
    } else {
        let lexed = lexer::lex(file, text);
        if *tokens + lexed.tokens.len() <= MAX_TOKENS {
            *tokens += lexed.tokens.len();
            return lexed;
        }
        let message = format!("with this file the program has over {MAX_TOKENS} tokens");
        (message, "use loops for what repeats, and compute tables in a `const`")
    };
    let error = Diagnostic::error(codes::LIMIT, Span { file, start: 0, end: 0 }, message);
    lexer::Lexed { errors: vec![error.with_remedy(remedy)], ..lexer::lex(file, "") }
}

/// Proof that a mistake has been reported.
#[derive(Clone, Copy, Debug)]
struct Reported;

type Parsed<T> = Result<T, Reported>;

struct Parser<'a> {
    file: FileId,
    text: &'a str,
    tokens: Vec<Token>,
    comments: Vec<Span>,
    /// The index of the next token. It never passes `End`.
    at: usize,
    ast: &'a mut Ast,
    lexer_errors: Vec<Diagnostic>,
    errors: Vec<Diagnostic>,
    nesting: u32,
    /// The most links on any path down what the innermost [`Parser::chain`] has parsed so far.
    links: u32,
    /// Tokens parsed a second time, for pipeline stages with several `_`.
    reparsed: usize,
    names: contextual::Names,
    damage: recovery::Damage,
}

impl<'a> Parser<'a> {
    fn new(sources: &'a Sources, file: FileId, ast: &'a mut Ast) -> Self {
        let text = sources.text(file);
        let lexed = lex_within_limits(file, text, &mut ast.tokens);
        Parser {
            file,
            text,
            names: contextual::Names::declared_in(text, &lexed.tokens),
            tokens: lexed.tokens,
            comments: lexed.comments,
            at: 0,
            ast,
            lexer_errors: lexed.errors,
            errors: Vec::new(),
            nesting: 0,
            links: 0,
            reparsed: 0,
            damage: recovery::Damage::None,
        }
    }

    fn finish(self, diagnostics: &mut Vec<Diagnostic>) -> Vec<Span> {
        let mut errors = self.lexer_errors;
        errors.extend(self.errors);
        errors.sort_by_key(|error| error.span.start);
        errors.dedup_by_key(|error| error.span.start);
        if let Some(next) = errors.get(MAX_ERRORS) {
            let message = format!("stopped after {MAX_ERRORS} errors");
            let last = Diagnostic::error(codes::LIMIT, next.span, message)
                .with_remedy("mend those above first");
            errors.truncate(MAX_ERRORS);
            errors.push(last);
        }
        diagnostics.append(&mut errors);
        self.comments
    }

    fn token(&self, index: usize) -> Token {
        self.tokens[index.min(self.tokens.len() - 1)]
    }

    fn kind(&self) -> Kind {
        self.tokens[self.at].kind
    }

    fn peek(&self, ahead: usize) -> Kind {
        self.token(self.at + ahead).kind
    }

    fn span_of(&self, index: usize) -> Span {
        let token = self.token(index);
        Span { file: self.file, start: token.start, end: token.end }
    }

    fn text_of(&self, index: usize) -> &'a str {
        &self.text[self.span_of(index).range()]
    }

    fn span(&self) -> Span {
        self.span_of(self.at)
    }

    fn previous_span(&self) -> Span {
        self.span_of(self.at.saturating_sub(1))
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        Span { end: self.previous_span().end.max(start.start), ..start }
    }

    fn starts_line(&self) -> bool {
        self.tokens[self.at].first_on_line
    }

    /// Whether the token `ahead` of the cursor touches the one before it.
    fn is_joined(&self, ahead: usize) -> bool {
        let index = self.at + ahead;
        index > 0 && self.token(index - 1).end == self.token(index).start
    }

    fn is(&self, kind: Kind) -> bool {
        self.kind() == kind
    }

    fn is_word(&self, word: &str) -> bool {
        self.is(Kind::Ident) && self.text_of(self.at) == word
    }

    /// Records the role of the next token.
    fn mark(&mut self, role: Role) {
        self.tokens[self.at].role = role;
    }

    fn mark_lead(&mut self) {
        self.tokens[self.at].leads = true;
    }

    fn bump(&mut self) -> Span {
        let span = self.span();
        self.at += usize::from(!self.is(Kind::End));
        span
    }

    fn eat(&mut self, kind: Kind) -> bool {
        self.is(kind).then(|| self.bump()).is_some()
    }

    fn eat_word(&mut self, word: &str) -> bool {
        self.is_word(word).then(|| self.bump()).is_some()
    }

    fn expect(&mut self, kind: Kind) -> Parsed<Span> {
        if self.is(kind) { Ok(self.bump()) } else { Err(self.expected(kind.describe())) }
    }

    /// What `rule` parses, if `introducer` comes first.
    fn after<T>(
        &mut self,
        introducer: Kind,
        rule: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.eat(introducer).then(|| rule(self)).transpose()
    }

    fn report(&mut self, error: Diagnostic) -> Reported {
        if self.errors.len() <= MAX_ERRORS {
            self.errors.push(error);
        }
        Reported
    }

    fn refuse(
        &mut self,
        code: &'static str,
        span: Span,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Reported {
        self.report(Diagnostic::error(code, span, message).with_remedy(remedy))
    }

    /// Says that the next token is not `what` the grammar needs.
    fn expected(&mut self, what: &str) -> Reported {
        self.expected_with(what, |error| error)
    }

    fn expected_with(
        &mut self,
        what: &str,
        explain: impl FnOnce(Diagnostic) -> Diagnostic,
    ) -> Reported {
        const LONGEST_QUOTE: usize = 40;
        // A stray quote further on turns the words before it into nonsense.
        let rest_of_line =
            self.tokens[self.at + 1..].iter().take_while(|token| !token.first_on_line);
        if self.is(Kind::Invalid)
            || rest_of_line.take(LONGEST_QUOTE).any(|token| token.kind == Kind::Invalid)
        {
            return Reported;
        }
        let found = match self.kind() {
            Kind::Ident | Kind::Number if self.span().range().len() <= LONGEST_QUOTE => {
                format!("`{}`", self.text_of(self.at))
            }
            kind => kind.describe().to_owned(),
        };
        let error = Diagnostic::error(
            codes::UNEXPECTED,
            self.span(),
            format!("expected {what}, found {found}"),
        );
        self.report(explain(error))
    }

    fn ident(&mut self, what: &str) -> Parsed<Ident> {
        if !self.is(Kind::Ident) {
            return Err(self.not_a_name(what));
        }
        Ok(Ident { name: Name::new(self.text_of(self.at)), span: self.bump() })
    }

    fn not_a_name(&mut self, what: &str) -> Reported {
        let used_as_name = matches!(
            self.peek(1),
            Kind::Colon
                | Kind::Eq
                | Kind::OpenParen
                | Kind::In
                | Kind::Comma
                | Kind::CloseParen
                | Kind::Semicolon
        );
        if self.kind().is_reserved_word() && !self.is(Kind::Underscore) && used_as_name {
            let word = self.text_of(self.at);
            // Every later use of the name would be the same mistake again.
            self.abandon_item();
            return self.refuse(
                codes::NAME,
                self.span(),
                format!("`{word}` is a reserved word"),
                format!("choose another name, such as `{word}_`"),
            );
        }
        self.expected(what)
    }

    /// The name that a declaration gives to `what`, which must start with a capital or must not.
    fn cased_ident(&mut self, what: &str, upper: bool) -> Parsed<Ident> {
        let ident = self.ident(&format!("the name of {what}"))?;
        if ident.is_upper() != upper && ident.name.is_ascii() {
            let (rule, mended) = match ident.name.trim_start_matches('_').split_at_checked(1) {
                Some((first, rest)) if upper => ("starts", first.to_ascii_uppercase() + rest),
                _ if upper => ("starts", "Name".to_owned()),
                _ => ("does not start", ident.name.to_ascii_lowercase()),
            };
            self.refuse(
                codes::NAME,
                ident.span,
                format!("the name of {what} {rule} with a capital"),
                format!("call it `{mended}`"),
            );
        }
        Ok(ident)
    }

    /// Takes the bracket `close`, which pairs with the one at `open`.
    fn close(&mut self, open: Span, close: Kind, what: &str) -> Parsed<Span> {
        if self.is(close) {
            return Ok(self.bump());
        }
        Err(self.expected_with(what, |error| error.with_related(open, "opened here")))
    }

    /// `open element, element, close`, with or without the last comma.
    fn list<T>(
        &mut self,
        open: Kind,
        close: Kind,
        element: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let open = self.expect(open)?;
        self.rest_of_list(Vec::new(), open, close, element)
    }

    /// Arguments, parameters or the like, in parentheses after a name.
    fn attached_list<T>(&mut self, element: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.mark(Role::Attached);
        self.list(Kind::OpenParen, Kind::CloseParen, element)
    }

    fn angled_list<T>(&mut self, element: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.mark(Role::Angle);
        let elements = self.list(Kind::Less, Kind::Greater, element)?;
        self.tokens[self.at - 1].role = Role::Angle;
        Ok(elements)
    }

    /// Continues a list after its opening bracket and the `elements` parsed so far.
    fn rest_of_list<T>(
        &mut self,
        mut elements: Vec<T>,
        open: Span,
        close: Kind,
        mut element: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        loop {
            if !elements.is_empty() && !self.eat(Kind::Comma) {
                if !self.is(close) {
                    self.close(open, close, &format!("`,` or {}", close.describe()))?;
                }
            } else if !self.is(close) {
                elements.push(element(self)?);
                continue;
            }
            self.bump();
            return Ok(elements);
        }
    }

    /// `{ member, member }`, where every comma may be left out.
    fn members<T>(&mut self, mut member: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect(Kind::OpenBrace)?;
        let mut members = Vec::new();
        let mut used_semicolon = false;
        while !self.eat(Kind::CloseBrace) {
            self.mark_lead();
            members.push(member(self)?);
            let stands_for_comma = self.token(self.at + 1).first_on_line
                || self.peek(1) == Kind::CloseBrace
                || self.peek(2) == Kind::Colon;
            if stands_for_comma
                && self.eat(Kind::Semicolon)
                && !std::mem::replace(&mut used_semicolon, true)
            {
                self.refuse(
                    codes::SEPARATOR,
                    self.previous_span(),
                    "expected `,`, found `;`",
                    "separate these with commas",
                );
            }
            self.eat(Kind::Comma);
        }
        Ok(members)
    }

    /// What stands in parentheses: one thing, which they only group, or a tuple of none or several.
    fn parenthesised<T>(
        &mut self,
        element: impl FnMut(&mut Self) -> Parsed<T>,
        tuple: impl FnOnce(&mut Self, Vec<T>, Span) -> T,
    ) -> Parsed<T> {
        let start = self.span();
        let mut elements = self.list(Kind::OpenParen, Kind::CloseParen, element)?;
        if elements.len() != 1 {
            return Ok(tuple(self, elements, self.since(start)));
        }
        if self.token(self.at - 2).kind == Kind::Comma {
            self.refuse(
                codes::UNSUPPORTED,
                self.span_of(self.at - 2),
                "a tuple has at least two elements",
                "remove the comma",
            );
        }
        Ok(elements.remove(0))
    }

    /// Runs a rule that may lead back to itself.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            return Err(self.past_limit(format!("this is nested more than {MAX_NESTING} deep")));
        }
        self.nesting += 1;
        let result = rule(self);
        self.nesting -= 1;
        result
    }

    /// Runs a rule that deepens the tree in a loop, calling [`Parser::link`] on each pass.
    fn chain<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let beside = std::mem::take(&mut self.links);
        let result = rule(self);
        self.links = self.links.max(beside);
        result
    }

    /// Adds a node above all that the innermost chain has parsed.
    fn link(&mut self, kind: ExprKind, start: Span) -> Parsed<ExprId> {
        self.links += 1;
        if self.links > MAX_CHAIN {
            return Err(
                self.past_limit(format!("this expression chains more than {MAX_CHAIN} operations"))
            );
        }
        Ok(self.add_expr(kind, self.since(start)))
    }

    fn past_limit(&mut self, message: String) -> Reported {
        self.abandon_item();
        self.refuse(
            codes::LIMIT,
            self.span(),
            message,
            "name some of its parts with `let`, or move them into functions",
        )
    }

    fn add_expr(&mut self, kind: ExprKind, span: Span) -> ExprId {
        self.ast.exprs.push(Expr { kind, span })
    }
}
