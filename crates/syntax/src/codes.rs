//! The codes of syntax errors. A code keeps its meaning for ever.

/// Something other than what the grammar allows.
pub const UNEXPECTED: &str = "E0101";
/// A character that has no use outside strings and comments.
pub const CHARACTER: &str = "E0102";
/// A string, comment or bracket that never ends, or a bracket that closes nothing.
pub const UNCLOSED: &str = "E0103";
/// A malformed number, escape or byte.
pub const LITERAL: &str = "E0104";
/// Another language's spelling of an operator.
pub const OPERATOR: &str = "E0105";
/// Another language's construct.
pub const UNSUPPORTED: &str = "E0106";
/// A missing `;` or `,`.
pub const SEPARATOR: &str = "E0107";
/// A reserved word as a name, or a name in the wrong case.
pub const NAME: &str = "E0108";
/// Something well formed, in a place where it has no meaning.
pub const MISPLACED: &str = "E0109";
/// A file past one of the parser's limits.
pub const LIMIT: &str = "E0110";
