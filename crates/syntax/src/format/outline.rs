//! The stretches of tokens that are laid out as one: brackets, and chains of operators or branches.

use std::collections::{BTreeMap, BTreeSet};

use crate::ast::{Ast, ExprKind};
use crate::parser::precedence;
use crate::token::{Kind, Role, Token};

/// How the inside of a pair of brackets is laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// With no break of its own: an index, generics, labels, or parentheses that only group.
    Tight,
    /// On one line, or with an element on each.
    List,
    /// An array of literals, with as many on a line as fit.
    Table,
    /// As a list, with spaces inside its braces.
    Fields,
    /// A block with one expression, on one line if it fits.
    Value,
    Statements,
    Arms,
}

#[derive(Clone, Copy)]
pub struct Chain {
    /// The token after its last.
    pub end: usize,
    pub is_if: bool,
}

pub struct Outline {
    /// For each opening bracket, its partner and its shape.
    brackets: BTreeMap<usize, (usize, Shape)>,
    /// By first token and end.
    chains: BTreeMap<(usize, usize), Chain>,
    /// The closing braces of blocks that are the whole body of an arm.
    arm_blocks: BTreeSet<usize>,
}

pub fn closer_of(opener: &Token) -> Option<Kind> {
    match opener.kind {
        Kind::Less if opener.role == Role::Angle => Some(Kind::Greater),
        Kind::OpenParen => Some(Kind::CloseParen),
        Kind::OpenBracket => Some(Kind::CloseBracket),
        Kind::OpenBrace => Some(Kind::CloseBrace),
        _ => None,
    }
}

impl Outline {
    /// The tokens must have parsed without a mistake.
    pub fn of(ast: &Ast, tokens: &[Token]) -> Self {
        let mut outline = Outline {
            brackets: BTreeMap::new(),
            chains: chains(ast, tokens),
            arm_blocks: BTreeSet::new(),
        };
        // Each open bracket, and whether a comma parts its elements.

        let mut open: Vec<(usize, bool)> = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            match open.last_mut() {
                _ if closer_of(token).is_some() => open.push((index, false)),
                Some((_, has_comma)) if token.kind == Kind::Comma => *has_comma = true,
                Some(&mut (opener, has_comma))
                    if closer_of(&tokens[opener]) == Some(token.kind)
                        && (token.kind != Kind::Greater || token.role == Role::Angle) =>
                {
                    open.pop();
                    outline
                        .brackets
                        .insert(opener, (index, shape(&tokens[opener - 1..index], has_comma)));
                    if token.kind == Kind::CloseBrace && tokens[opener - 1].kind == Kind::FatArrow {
                        outline.arm_blocks.insert(index);
                    }
                }
                _ => {}
            }
        }
        outline
    }

    pub fn bracket_at(&self, opener: usize) -> Option<(usize, Shape)> {
        self.brackets.get(&opener).copied()
    }

    /// The longest chain that starts at `first` and ends by `end`.
    pub fn chain_at(&self, first: usize, end: usize) -> Option<Chain> {
        self.chains.range((first, 0)..=(first, end)).next_back().map(|(_, chain)| *chain)
    }

    pub fn ends_arm_block(&self, closer: usize) -> bool {
        self.arm_blocks.contains(&closer)
    }
}

/// `tokens` runs from the one before the opening bracket to the last one inside.
fn shape(tokens: &[Token], has_comma: bool) -> Shape {
    let [before, opener, inside @ ..] = tokens else {
        unreachable!("no item starts with a bracket")
    };
    let is_literal = |token: &Token| {
        matches!(token.kind, Kind::Number | Kind::Byte | Kind::True | Kind::False | Kind::Comma)
            || token.role == Role::Prefix
    };
    match (opener.kind, opener.role) {
        (Kind::Less, _) => Shape::Tight,
        (Kind::OpenBrace, Role::Block) => Shape::Value,
        (Kind::OpenBrace, Role::Body) => Shape::Statements,
        (Kind::OpenBrace, Role::Arms) => Shape::Arms,
        (Kind::OpenBrace, _) if before.kind == Kind::At => Shape::Tight,
        (Kind::OpenBrace, _) => Shape::Fields,
        (Kind::OpenParen, Role::Attached) => Shape::List,
        (Kind::OpenBracket, _) if has_comma && inside.iter().all(is_literal) => Shape::Table,
        _ if has_comma => Shape::List,
        _ => Shape::Tight,
    }
}

fn chains(ast: &Ast, tokens: &[Token]) -> BTreeMap<(usize, usize), Chain> {
    const PIPELINE: u8 = 0;
    const IF: u8 = u8::MAX;
    let index_of = |offset: u32| tokens.partition_point(|token| token.start < offset);
    // A chain leans left, so all its nodes start where it does.
    let mut ends = BTreeMap::new();
    for expr in ast.exprs.values() {
        let level = match &expr.kind {
            ExprKind::Binary { op, .. } => precedence(*op),
            ExprKind::Call { piped: Some(_), .. } => PIPELINE,
            ExprKind::If { .. } => IF,
            _ => continue,
        };
        let end = ends.entry((expr.span.start, level)).or_default();
        *end = expr.span.end.max(*end);
    }
    let chain = |((start, level), end)| {
        let end = index_of(end);
        ((index_of(start), end), Chain { end, is_if: level == IF })
    };
    ends.into_iter().map(chain).collect()
}
