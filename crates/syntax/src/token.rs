//! Tokens. A word that has a meaning only in some places is an `Ident`, and the parser reads its text.

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub first_on_line: bool,
    pub role: Role,
    /// Whether it opens an item, a statement, an arm or a member.
    pub leads: bool,
    pub start: u32,
    pub end: u32,
}

impl Token {
    pub fn new(kind: Kind, first_on_line: bool, start: u32, end: u32) -> Self {
        Token { kind, first_on_line, role: Role::Plain, leads: false, start, end }
    }
}

/// What the parser found a token to be, where its kind leaves that open. The formatter needs no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// A mark before its operand.
    Prefix,
    /// An operator between two operands, or the `|>` of a pipeline.
    Infix,
    /// The bracket of a call, of parameters or of an index, or the `=` of `>=`.
    Attached,
    /// A bracket around generic parameters or arguments.
    Angle,
    /// The brace of a block that holds one expression at most.
    Block,
    /// The brace of any other block, of a body, or of methods.
    Body,
    /// The brace of arms.
    Arms,
}

macro_rules! kinds {
    (
        described { $($described:ident = $description:literal,)* }
        words { $($word:ident = $word_text:literal,)* }
        marks { $($mark:ident = $mark_text:literal,)* }
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($described,)*
            $($word,)*
            $($mark,)*
        }

        impl Kind {
            pub fn reserved_word(text: &str) -> Option<Kind> {
                match text {
                    $($word_text => Some(Kind::$word),)*
                    _ => None,
                }
            }

            pub fn is_reserved_word(self) -> bool {
                matches!(self, $(Kind::$word)|*)
            }

            /// The first listed mark that `bytes` starts with, and its length.
            pub fn leading_mark(bytes: &[u8]) -> Option<(Kind, usize)> {
                $(if bytes.starts_with($mark_text.as_bytes()) {
                    return Some((Kind::$mark, $mark_text.len()));
                })*
                None
            }

            /// How a message names the kind.
            pub fn describe(self) -> &'static str {
                match self {
                    $(Kind::$described => $description,)*
                    $(Kind::$word => concat!("`", $word_text, "`"),)*
                    $(Kind::$mark => concat!("`", $mark_text, "`"),)*
                }
            }
        }
    };
}

// A mark comes before any that it starts with. `>` never joins what follows it, since it also
// closes generic arguments; the parser joins `>=` and `>>`.
kinds! {
    described {
        Ident = "a name",
        Number = "a number",
        Text = "a string",
        Byte = "a byte",
        Invalid = "text that has been reported already",
        End = "the end of the file",
    }
    words {
        And = "and", AndAlso = "andalso", As = "as", Asl = "asl", Asr = "asr", Band = "band", Bnot = "bnot",
        Bor = "bor", Break = "break", Bxor = "bxor", Const = "const", Else = "else", Enum = "enum",
        False = "false", Fn = "fn", For = "for", If = "if", Impl = "impl", In = "in", Let = "let",
        Loop = "loop", Lsl = "lsl", Lsr = "lsr", Match = "match", Newtype = "newtype", Not = "not", Or = "or",
        OrElse = "orelse", SaturateMax = "saturate_max", SaturateMin = "saturate_min", Struct = "struct",
        Trait = "trait", True = "true", Underscore = "_", Use = "use", When = "when", Xor = "xor",
        Yield = "yield",
    }
    marks {
        OpenParen = "(", CloseParen = ")", Comma = ",", Semicolon = ";", OpenBrace = "{", CloseBrace = "}",
        OpenBracket = "[", CloseBracket = "]", DotDotEq = "..=", DotDot = "..", Dot = ".", ColonColon = "::",
        Colon = ":", EqEq = "==", FatArrow = "=>", Eq = "=", PlusEq = "+=", Plus = "+", Arrow = "->",
        MinusEq = "-=", Minus = "-", StarEq = "*=", Star = "*", SlashEq = "/=", Slash = "/", PercentEq = "%=",
        Percent = "%", LessEq = "<=", LessLess = "<<", Less = "<", Greater = ">", BangEq = "!=", Bang = "!",
        AmpAmp = "&&", Amp = "&", Pipe = "|>", BarBar = "||", Bar = "|", At = "@", Caret = "^", Tilde = "~",
        Question = "?",
    }
}
