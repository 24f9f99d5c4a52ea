//! Blocks and statements.

use super::expr::Context;
use super::{Parsed, Parser, Reported};
use crate::ast::{BinaryOp, Block, BlockId, ExprId, ExprKind, Literal, Stmt, StmtId, StmtKind};
use crate::token::{Kind, Role};
use crate::{Span, codes};

enum Step {
    Stmt(StmtKind),
    Tail(ExprId),
}

/// For a token that assigns, the operator that it applies first, if any.
pub(super) fn assignment_operator(kind: Kind) -> Option<Option<BinaryOp>> {
    Some(match kind {
        Kind::Eq => None,
        Kind::PlusEq => Some(BinaryOp::Add),
        Kind::MinusEq => Some(BinaryOp::Sub),
        Kind::StarEq => Some(BinaryOp::Mul),
        Kind::SlashEq => Some(BinaryOp::Div),
        Kind::PercentEq => Some(BinaryOp::Rem),
        _ => return None,
    })
}

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Parsed<BlockId> {
        let brace = self.at;
        let open = self.expect(Kind::OpenBrace)?;
        let mut stmts = Vec::new();
        let mut tail = None;
        while !self.eat(Kind::CloseBrace) {
            if self.eat(Kind::Semicolon) {
                continue;
            }
            let (first, start) = (self.at, self.span());
            self.mark_lead();
            match self.statement() {
                Ok(Step::Stmt(kind)) => stmts.push(self.add_stmt(kind, start)),
                Ok(Step::Tail(expr)) => tail = Some(expr),
                Err(Reported) => {
                    self.skip_statement(first)?;
                    stmts.push(self.add_stmt(StmtKind::Error, start));
                    tail = self
                        .is(Kind::CloseBrace)
                        .then(|| self.add_expr(ExprKind::Error, self.since(start)));
                }
            }
        }
        let is_short = stmts.is_empty() && self.tokens[brace].role != Role::Body;
        self.tokens[brace].role = if is_short { Role::Block } else { Role::Body };
        Ok(self.ast.blocks.push(Block { stmts, tail, span: self.since(open) }))
    }

    fn add_stmt(&mut self, kind: StmtKind, start: Span) -> StmtId {
        self.ast.stmts.push(Stmt { kind, span: self.since(start) })
    }

    fn statement(&mut self) -> Parsed<Step> {
        let kind = match self.kind() {
            Kind::Let => self.let_statement()?,
            Kind::For => self.nested(Self::bounded_loop)?,
            Kind::Ident if self.is_keyword("while") => self.nested(Self::bounded_loop)?,
            Kind::Ident if self.is_keyword("assert") => self.assertion()?,
            _ if self.starts_item(self.at) => return Err(self.nested_item()),
            _ => return self.expression_statement(),
        };
        Ok(Step::Stmt(kind))
    }

    fn nested_item(&mut self) -> Reported {
        let remedy = if self.is(Kind::Const) {
            self.lose_bindings();
            "write `let`, or move the constant to the top level of the file"
        } else {
            self.abandon_item();
            "move it to the top level of the file"
        };
        self.refuse(
            codes::MISPLACED,
            self.span(),
            "a declaration cannot be inside a function",
            remedy,
        )
    }

    /// Takes a `;`. One that is missing at the end of a line is reported and then assumed.
    pub(super) fn end_statement(&mut self) -> Parsed<()> {
        if self.eat(Kind::Semicolon) {
            return Ok(());
        }
        let is_next =
            self.starts_line() || matches!(self.kind(), Kind::CloseBrace | Kind::Let | Kind::For);
        let is_stray = matches!(
            self.kind(),
            Kind::CloseParen | Kind::CloseBracket | Kind::Invalid | Kind::Else | Kind::OpenBrace
        );
        if !is_next || is_stray {
            let remedy = self.remedy_for_c_statement();
            return Err(self.expected_with("`;`", |error| match remedy {
                Some(remedy) => error.with_remedy(remedy),
                None => error,
            }));
        }
        self.refuse(
            codes::SEPARATOR,
            self.previous_span().at_end(),
            "expected `;`",
            "add `;` here",
        );
        Ok(())
    }

    /// A `switch` and a cast in C both parse up to their closing bracket.
    fn remedy_for_c_statement(&self) -> Option<&'static str> {
        let close = self.at.checked_sub(1).filter(|&it| self.token(it).kind == Kind::CloseParen)?;
        let mut line = (0..close).rev().take_while(|&it| !self.token(it + 1).first_on_line);
        if self.is(Kind::OpenBrace) && line.any(|it| self.text_of(it) == "switch") {
            return Some("write `match x { 1 => …, _ => … }`");
        }
        let is_one_word = self.token(close.checked_sub(2)?).kind == Kind::OpenParen;
        let is_call = close > 2 && self.token(close - 3).kind == Kind::Ident;
        (is_one_word && !is_call && self.is(Kind::Ident)).then_some("write a cast as `x as u8`")
    }

    /// Only a `let` needs its `;` at the end of a block.
    fn end_statement_or_block(&mut self) -> Parsed<()> {
        if self.is(Kind::CloseBrace) { Ok(()) } else { self.end_statement() }
    }

    fn let_statement(&mut self) -> Parsed<StmtKind> {
        let first = self.at;
        self.bump();
        let head = self
            .declaring_pattern()
            .and_then(|pattern| Ok((pattern, self.after(Kind::Colon, Self::ty)?)));
        let (pattern, ty) = head.inspect_err(|_| self.lose_bindings())?;
        let value = if self.eat(Kind::Eq) {
            self.expr().and_then(|value| self.end_statement().map(|()| value))
        } else {
            self.lose_bindings();
            Err(self.expected_with("`=`", |error| {
                error.with_remedy("every variable starts with a value: `let mut x: i32 = 0;`")
            }))
        };
        let value = value.or_else(|Reported| {
            let span = self.span();
            self.skip_statement(first)?;
            // What was skipped may have run on into the value of the block.
            if self.token(self.at - 1).kind != Kind::Semicolon {
                self.lose_bindings();
            }
            Ok(self.add_expr(ExprKind::Error, span))
        })?;
        Ok(StmtKind::Let { pattern, ty, value })
    }

    fn assertion(&mut self) -> Parsed<StmtKind> {
        self.bump();
        if self.is(Kind::Bang) && self.is_joined(0) {
            self.refuse(
                codes::UNSUPPORTED,
                self.span(),
                "there are no macros",
                "write `assert condition;`",
            );
            self.bump();
        }
        let mut condition = self.expr()?;
        let mut message = self.after(Kind::Comma, Self::expr)?;
        // `assert(condition, "message")`.
        if let (ExprKind::Tuple(parts), None) = (&self.ast[condition].kind, message)
            && let [first, second] = parts[..]
        {
            (condition, message) = (first, Some(second));
        }
        let message = match message.map(|message| &self.ast[message]) {
            None => None,
            Some(expr) => match &expr.kind {
                ExprKind::Literal(Literal::Text(text)) => Some(text.clone()),
                ExprKind::Error => None,
                _ => {
                    return Err(self.refuse(
                        codes::UNEXPECTED,
                        expr.span,
                        "expected a string",
                        "write `assert condition, \"message\";`",
                    ));
                }
            },
        };
        self.end_statement_or_block()?;
        Ok(StmtKind::Assert { condition, message })
    }

    fn expression_statement(&mut self) -> Parsed<Step> {
        let first = self.at;
        let expr = self.expr_in(Context::Statement)?;
        if let Some(assignment) = self.assignment_to(expr)? {
            self.end_statement_or_block()?;
            return Ok(Step::Stmt(assignment));
        }
        if self.is(Kind::CloseBrace) {
            return Ok(Step::Tail(expr));
        }
        if self.at == first + 1
            && self.is(Kind::Ident)
            && !self.starts_line()
            && self.token(first).kind == Kind::Ident
        {
            return Err(self.foreign_statement(first));
        }
        if !self.eat(Kind::Semicolon) && !self.is_block_like(expr) {
            self.end_statement()?;
        }
        Ok(Step::Stmt(StmtKind::Expr(expr)))
    }

    /// Explains a statement that opens with two names, the first at token `first`.
    fn foreign_statement(&mut self, first: usize) -> Reported {
        let remedy = match self.text_of(first) {
            "elif" | "elsif" | "elseif" => "write `else if`",
            "switch" => "write `match`",
            _ if matches!(self.peek(1), Kind::Eq | Kind::Colon | Kind::OpenBracket) => {
                "declare a variable as `let name: Type = value;`"
            }
            _ => "check the spelling of the first word, or add an operator or a `;` after it",
        };
        self.lose_bindings();
        self.refuse(
            codes::UNEXPECTED,
            self.span_of(first).to(self.span()),
            "two names cannot start a statement",
            remedy,
        )
    }

    /// The assignment to `place`, if one follows.
    fn assignment_to(&mut self, place: ExprId) -> Parsed<Option<StmtKind>> {
        let Some(op) = assignment_operator(self.kind()) else { return Ok(None) };
        let op_span = self.bump();
        Ok(Some(StmtKind::Assign { place, op, op_span, value: self.expr()? }))
    }

    /// The body of an arm. An assignment or a loop there stands for a block that holds it.
    pub(super) fn arm_body(&mut self) -> Parsed<ExprId> {
        let start = self.span();
        let kind = if self.is(Kind::For) || self.is_keyword("while") {
            self.nested(Self::bounded_loop)?
        } else {
            let expr = self.expr_in(Context::Statement)?;
            let Some(assignment) = self.assignment_to(expr)? else { return Ok(expr) };
            assignment
        };
        let (stmts, span) = (vec![self.add_stmt(kind, start)], self.since(start));
        let block = self.ast.blocks.push(Block { stmts, tail: None, span });
        Ok(self.add_expr(ExprKind::Block(block), span))
    }
}
