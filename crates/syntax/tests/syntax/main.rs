//! Tests of the parser and of rendering, through the crate's public interface.

mod damage;
mod layout;
mod limits;
mod mistakes;
mod shapes;
mod text;

use plimsoll_syntax::ast::{Ast, Module};
use plimsoll_syntax::{Diagnostic, Sources, parse};

struct Parse {
    sources: Sources,
    ast: Ast,
    module: Module,
    diagnostics: Vec<Diagnostic>,
}

impl Parse {
    fn of(text: &str) -> Parse {
        let (mut sources, mut ast, mut diagnostics) = (Sources::new(), Ast::default(), Vec::new());
        let file = sources.add("test.plim", text);
        let module = parse(&sources, file, &mut ast, &mut diagnostics);
        Parse { sources, ast, module, diagnostics }
    }

    fn clean(text: &str) -> Parse {
        let parse = Parse::of(text);
        assert!(parse.diagnostics.is_empty(), "{}", parse.rendered());
        parse
    }

    fn rendered(&self) -> String {
        self.diagnostics
            .iter()
            .map(|diagnostic| diagnostic.render(&self.sources, false) + "\n")
            .collect()
    }
}
