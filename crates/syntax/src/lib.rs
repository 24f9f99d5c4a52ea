//! Source text, diagnostics and the syntax tree of Plimsoll.
