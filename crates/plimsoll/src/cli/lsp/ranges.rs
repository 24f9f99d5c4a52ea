//! The range that the prover finds for an integer variable at one place.
//!
//! The IR does not remember variables. So a copy of the program hands the variable to a native at
//! that place, which changes no value, and the range is that of the native's argument.

use plimsoll::ir::Op;
use plimsoll::{Source, Sources};
use plimsoll_sema::Mention;
use plimsoll_syntax::Span;
use plimsoll_syntax::ast::{Ast, ExprKind, LoopHeader, PatternId, StmtKind};

use super::analysis::loader;
use super::documents::Documents;

const PROBE: &str = "see_at_the_cursor";

/// Where a variable's scope begins, if a `let`, a `for` or a parameter declares it.
fn scope_start(ast: &Ast, name: Span) -> Option<u32> {
    let declares = |pattern: PatternId| ast[pattern].span.to(name) == ast[pattern].span;
    let after_statement = ast.stmts.values().find_map(|stmt| match &stmt.kind {
        StmtKind::Let { pattern, .. } if declares(*pattern) => Some(stmt.span.end),
        StmtKind::Loop(repeat) => match repeat.header {
            LoopHeader::Range { pattern, .. } | LoopHeader::Each { pattern, .. }
                if declares(pattern) =>
            {
                Some(ast[repeat.body].span.start + 1)
            }
            _ => None,
        },
        _ => None,
    });
    let function = ast
        .functions
        .values()
        .find(|function| function.params.iter().any(|it| declares(it.pattern)));
    after_statement.or(function.and_then(|it| Some(ast[it.body?].span.start + 1)))
}

/// The probe gives a copy, so a write through a borrow of it would be lost.
fn may_be_borrowed(ast: &Ast, name: Span) -> bool {
    ast.exprs.values().any(|expr| match expr.kind {
        ExprKind::Ref { place, .. } | ExprKind::MethodCall { receiver: place, .. } => {
            ast[place].span == name
        }
        _ => false,
    })
}

/// At a declaration, the range is that of the first value. There is none where the variable is
/// being assigned or may be borrowed, no entry leads there, or nothing is known beyond its type.
pub fn of(
    documents: &Documents,
    source: &Source,
    sources: &Sources,
    variable: Mention,
    ty: &str,
) -> Option<(i128, i128)> {
    let (mut text, name) =
        (sources.text(variable.span.file).to_owned(), sources.snippet(variable.span));
    // An operation here gets the range that holds here, which tests on the way may have narrowed.
    let probe = format!("{PROBE}({name}.min({name}));");
    let mut ast = Ast::default();
    plimsoll_syntax::parse(sources, variable.span.file, &mut ast, &mut Vec::new());
    if may_be_borrowed(&ast, variable.span) {
        return None;
    } else if variable.span == variable.declaration {
        text.insert_str(scope_start(&ast, variable.span)? as usize, &probe);
    } else {
        text.replace_range(variable.span.range(), &format!("({{ {probe} {name} }})"));
    }
    text += &format!("\nuse {PROBE}({ty})");

    let mut sources = Sources::new();
    let root = sources.add(&source.name, text);
    let mut module =
        plimsoll_sema::compile(&mut sources, root, &mut loader(documents, source), false).0?;
    module.remove_unused_functions();
    module.functions.values_mut().for_each(plimsoll::ir::promote);
    let facts = plimsoll_prove::prove(&module);

    let mut ranges = Vec::new();
    for (id, function) in &module.functions {
        for call in function.instructions() {
            if let Op::CallNative { native, arguments } = function.op(call)
                && module.interface.natives[*native].name == PROBE
            {
                let &(_, least, greatest) = facts.functions[id]
                    .ranges
                    .iter()
                    .find(|it| Some(&it.0) == arguments.first())?;
                ranges.push((least, greatest));
            }
        }
    }
    ranges.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}
