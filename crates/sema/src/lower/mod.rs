//! Lowers the checked program to IR.

use plimsoll_syntax::{Diagnostic, Sources};

use crate::hir::{FuncId, Program};

pub fn program(_: &Program, _: &Sources) -> (Option<plimsoll_ir::Module>, Vec<Diagnostic>) {
    (None, Vec::new())
}

pub fn constant_integer(_: &Program, _: &Sources, _: FuncId) -> Result<i128, Vec<Diagnostic>> {
    Err(Vec::new())
}
