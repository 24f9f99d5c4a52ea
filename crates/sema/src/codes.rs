//! The checker's diagnostic codes. `docs/errors.md` explains each.

pub const UNKNOWN_NAME: &str = "E0201";
pub const DUPLICATE: &str = "E0202";
pub const PRIVATE: &str = "E0203";
pub const MISSING_MODULE: &str = "E0204";
pub const WRONG_KIND: &str = "E0205";
pub const UNKNOWN_MEMBER: &str = "E0206";
pub const UNKNOWN_TYPE: &str = "E0207";
pub const WORD_WIDTH: &str = "E0208";

pub const MISMATCH: &str = "E0301";
pub const ARGUMENT_COUNT: &str = "E0302";
pub const OPERAND: &str = "E0303";
pub const CAST: &str = "E0304";
pub const LITERAL_RANGE: &str = "E0305";
pub const CANNOT_INFER: &str = "E0306";
pub const MISSING_FIELD: &str = "E0307";
pub const GENERIC_ARGUMENTS: &str = "E0308";
pub const TRAIT_BOUND: &str = "E0309";
pub const IMPL_MISMATCH: &str = "E0310";
pub const RECURSIVE_TYPE: &str = "E0311";
pub const SIZE: &str = "E0312";
pub const NOT_CONSTANT: &str = "E0313";
pub const SHIFT_COUNT: &str = "E0314";
pub const REFINEMENT: &str = "E0315";
pub const TOO_MANY_INSTANCES: &str = "E0316";
pub const LABEL_LEAK: &str = "E0317";
pub const NEGATIVE_LABEL: &str = "E0318";
pub const AMBIGUOUS_METHOD: &str = "E0319";

pub const NOT_EXHAUSTIVE: &str = "E0401";
pub const UNREACHABLE: &str = "E0402";
pub const HEADS_DISAGREE: &str = "E0403";
pub const OUTCOME_ARM: &str = "E0404";
pub const PATTERN: &str = "E0405";
pub const IMMUTABLE: &str = "E0406";
pub const REFERENCE: &str = "E0407";
pub const MATCH_TOO_COMPLEX: &str = "E0408";

pub const RECURSION: &str = "E0501";
pub const CATEGORY: &str = "E0502";
pub const NO_YIELD: &str = "E0503";
pub const NO_LIMIT: &str = "E0504";
pub const STRAY_JUMP: &str = "E0505";
pub const ENTRY: &str = "E0506";
pub const MODIFIER: &str = "E0507";
pub const DATA: &str = "E0508";
pub const TOO_MANY_ERRORS: &str = "E0509";

/// Lowering has its other codes in its own list of refusals.
pub const SLOW_CONSTANT: &str = "E0603";
