//! Lays a file out in the one style.
//!
//! The formatter walks tokens, not the tree, so it cannot lose or reorder one. It changes only
//! white space and the commas that the grammar leaves optional. Of the old layout it keeps blank
//! lines, the places of comments, and the rows of a table of literals.

mod outline;
mod spacing;

use pretty::{Arena, Doc, DocAllocator, DocBuilder};

use self::outline::{Chain, Outline, Shape};
use crate::parser::parse_tokens;
use crate::token::{Kind, Role, Token};
use crate::{Diagnostic, FileId, Sources, Span};

const WIDTH: usize = 100;
const INDENT: isize = 4;

/// The formatted text of a file, or its syntax errors.
pub fn format(sources: &Sources, file: FileId) -> Result<String, Vec<Diagnostic>> {
    let (ast, mut tokens, comments) = parse_tokens(sources, file)?;
    drop_optional_commas(&mut tokens);
    let arena = Arena::new();
    let outline = Outline::of(&ast, &tokens);
    let mut printer = Printer {
        arena: &arena,
        text: sources.text(file),
        tokens: &tokens,
        comments: &comments,
        outline: &outline,
        at: 0,
    };
    let mut laid_out = String::new();
    printer.file().render_fmt(WIDTH, &mut laid_out).expect("a string takes any text");
    Ok(laid_out.trim().lines().flat_map(|line| [line.trim_end(), "\n"]).collect())
}

/// Those that end a list or come before a member. The printer supplies the ones that the style wants.
fn drop_optional_commas(tokens: &mut Vec<Token>) {
    let ends_member = |next: &Token| {
        next.leads
            || matches!(
                next.kind,
                Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace | Kind::Greater
            )
    };
    let mut needed = tokens
        .array_windows()
        .map(|[token, next]| token.kind != Kind::Comma || !ends_member(next))
        .collect::<Vec<_>>()
        .into_iter();
    tokens.retain(|_| needed.next().unwrap_or(true));
}

type Layout<'a> = DocBuilder<'a, Arena<'a>>;

/// What parts two tokens, from the least room to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    Nothing,
    Space,
    /// Nothing, or a new line if the group does not fit on one.
    Hinge,
    /// A space, or a new line if what comes next does not fit.
    Fill,
    /// A space, or a new line if the group does not fit on one.
    Line,
    /// A new line, a step further in, that a comment forces in the middle of something.
    Continuation,
    NewLine,
    BlankLine,
}

struct Printer<'a> {
    arena: &'a Arena<'a>,
    text: &'a str,
    tokens: &'a [Token],
    /// Those not yet printed.
    comments: &'a [Span],
    outline: &'a Outline,
    /// The next token to print.
    at: usize,
}

impl<'a> Printer<'a> {
    fn file(&mut self) -> Layout<'a> {
        let end = self.tokens.len() - 1;
        let items = self.contents(end, Shape::Statements, Gap::NewLine);
        items.append(self.comments_before(self.text.len(), Gap::NewLine, false).0)
    }

    fn gap(&self, gap: Gap) -> Layout<'a> {
        match gap {
            Gap::Nothing => self.arena.nil(),
            Gap::Space => self.arena.space(),
            Gap::Hinge => self.arena.line_(),
            Gap::Fill => self.arena.softline(),
            Gap::Line => self.arena.line(),
            Gap::Continuation => self.arena.hardline().nest(INDENT),
            Gap::NewLine => self.arena.hardline(),
            Gap::BlankLine => self.arena.hardline().append(self.arena.hardline()),
        }
    }

    /// The comments between the last token printed and `offset`, and the gap to leave after them.
    /// Without comments that is `wanted`, or a blank line where there was one and one `may_be_blank`.
    fn comments_before(
        &mut self,
        offset: usize,
        wanted: Gap,
        may_be_blank: bool,
    ) -> (Layout<'a>, Gap) {
        let previous = self.at.checked_sub(1).map(|index| self.tokens[index]);
        let mut from = previous.map_or(0, |token| token.end as usize);
        let new_line = if wanted >= Gap::Hinge { Gap::NewLine } else { Gap::Continuation };
        let mut is_first = previous.is_none_or(|token| outline::closer_of(&token).is_some());
        let line_after = |blank: &str, may_be_blank: bool| {
            if may_be_blank && new_line == Gap::NewLine && blank.matches('\n').nth(1).is_some() {
                Gap::BlankLine
            } else {
                new_line
            }
        };
        let (mut layout, mut gap) = (self.arena.nil(), wanted);
        while let Some(comment) =
            self.comments.first().filter(|comment| comment.end as usize <= offset)
        {
            self.comments = &self.comments[1..];
            let (blank, text) =
                (&self.text[from..comment.start as usize], &self.text[comment.range()]);
            from = comment.end as usize;
            let after = self.text[from..offset].trim_start_matches([' ', '\t', '\r', ',']);
            let ends_line =
                !text.starts_with("/*") || text.contains('\n') || after.starts_with('\n');
            let (before, width) = match (blank.contains('\n'), ends_line) {
                (true, true) => (line_after(blank, !is_first), 0),
                (false, true) => (Gap::Space, 0),
                (_, false) if gap >= Gap::Continuation => {
                    (line_after(blank, !is_first), text.len())
                }
                (_, false) if is_first || gap >= Gap::Fill => (gap, text.len()),
                (_, false) => (Gap::Space, text.len()),
            };
            // A comment at the end of a line takes no room, so the code before it is laid out as without it.
            let text =
                self.arena.alloc(Doc::RenderLen(width, self.arena.alloc(Doc::BorrowedText(text))));
            layout = layout.append(self.gap(before)).append(text);
            is_first = false;
            gap = if ends_line { new_line } else { Gap::Space };
        }
        if gap >= Gap::Line
            && line_after(&self.text[from..offset], may_be_blank && !is_first) == Gap::BlankLine
        {
            gap = Gap::BlankLine;
        }
        (layout, gap)
    }

    /// All that goes before the next token.
    fn lead_in(&mut self, wanted: Gap) -> Layout<'a> {
        let token = self.tokens[self.at];
        let (comments, gap) = self.comments_before(token.start as usize, wanted, token.leads);
        let gap = match (gap, token.kind) {
            (Gap::Continuation, Kind::Else | Kind::OpenBrace) => Gap::NewLine,
            (Gap::Space, Kind::Comma | Kind::Semicolon) => Gap::Nothing,
            _ => gap,
        };
        comments.append(self.gap(gap))
    }

    fn usual_gap(&self) -> Gap {
        if spacing::are_spaced(self.tokens[self.at - 1], self.tokens[self.at]) {
            Gap::Space
        } else {
            Gap::Nothing
        }
    }

    fn token(&mut self) -> Layout<'a> {
        let token = self.tokens[self.at];
        self.at += 1;
        self.arena.text(&self.text[token.start as usize..token.end as usize])
    }

    /// The longest chain that starts at the next token and is shorter than `end`, else one bracketed
    /// stretch or token. Recursion is as deep as the nesting that the parser allows.
    fn piece(&mut self, end: usize, is_branch: bool) -> Layout<'a> {
        if let Some(chain) = self.outline.chain_at(self.at, end) {
            return self.chain(chain);
        }
        match self.outline.bracket_at(self.at) {
            Some((closer, shape)) => self.bracketed(closer, shape, is_branch),
            None => self.token(),
        }
    }

    /// Operators or the branches of an `if`, which are all on one line or each on its own.
    fn chain(&mut self, chain: Chain) -> Layout<'a> {
        let mut parts = [self.piece(chain.end - 1, false), self.arena.nil()];
        let mut part = 0;
        while self.at < chain.end {
            let is_operator = self.tokens[self.at].role == Role::Infix;
            part |= usize::from(is_operator);
            let lead_in = self.lead_in(if is_operator { Gap::Line } else { self.usual_gap() });
            parts[part] =
                parts[part].clone().append(lead_in).append(self.piece(chain.end, chain.is_if));
        }
        let [first, rest] = parts;
        first.append(rest.nest(INDENT)).group()
    }

    fn bracketed(&mut self, closer: usize, shape: Shape, is_branch: bool) -> Layout<'a> {
        let edge = match shape {
            _ if self.at + 1 == closer => Gap::Hinge,
            Shape::Tight => Gap::Nothing,
            Shape::List | Shape::Table => Gap::Hinge,
            Shape::Fields | Shape::Value => Gap::Line,
            Shape::Statements | Shape::Arms => Gap::NewLine,
        };
        let opener = self.token();
        let is_empty = self.at == closer;
        let inside = self.contents(closer, shape, edge);
        let (comments, gap) = self.comments_before(self.tokens[closer].start as usize, edge, false);
        let gap = match gap {
            Gap::Hinge if is_empty => Gap::Nothing,
            Gap::Space => edge,
            Gap::Continuation => Gap::NewLine,
            _ => gap,
        };
        let inside = inside.append(comments).nest(if edge == Gap::Nothing { 0 } else { INDENT });
        let whole = opener.append(inside).append(self.gap(gap)).append(self.token());
        if is_branch && shape == Shape::Value { whole } else { whole.group() }
    }

    /// The tokens before `end`, which are the inside of a bracket of this shape.
    fn contents(&mut self, end: usize, shape: Shape, edge: Gap) -> Layout<'a> {
        let (mut layout, first) = (self.arena.nil(), self.at);
        while self.at < end {
            let token = self.tokens[self.at];
            let follows_comma = self.at > first && self.tokens[self.at - 1].kind == Kind::Comma;
            let wanted = match shape {
                _ if self.at == first => edge,
                Shape::Statements | Shape::Arms if token.leads => Gap::NewLine,
                Shape::Table if follows_comma && token.first_on_line => Gap::NewLine,
                Shape::Table if follows_comma => Gap::Fill,
                Shape::Fields | Shape::List if follows_comma || token.leads => Gap::Line,
                _ => self.usual_gap(),
            };
            layout = layout.append(self.lead_in(wanted)).append(self.piece(end, false));
            if self.at == end || self.tokens[self.at].leads {
                layout = layout.append(self.comma_after_member(shape, self.at == end));
            }
        }
        layout
    }

    fn comma_after_member(&self, shape: Shape, is_last: bool) -> Layout<'a> {
        let (comma, nothing) = (self.arena.text(","), self.arena.nil());
        match shape {
            Shape::Statements | Shape::Value | Shape::Tight => nothing,
            Shape::Arms
                if self.outline.ends_arm_block(self.at - 1)
                    && self.tokens[self.at].kind != Kind::Minus =>
            {
                nothing
            }
            Shape::Fields if self.tokens[self.at - 1].kind == Kind::DotDot => nothing,
            Shape::Fields | Shape::List | Shape::Table if is_last => comma.flat_alt(nothing),
            _ => comma,
        }
    }
}
