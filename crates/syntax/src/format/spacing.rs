//! Which neighbouring tokens have a space between them.

use crate::token::{Kind, Role, Token};

pub fn are_spaced(left: Token, right: Token) -> bool {
    use Kind::*;
    match (left.kind, right.kind) {
        (_, Comma | Semicolon | Colon | CloseParen | CloseBracket) => false,
        _ if right.role == Role::Angle => false,
        // `&&` would be another token.
        (Comma | Semicolon | Colon, _) | (Amp, Amp) => true,
        (
            OpenParen | OpenBracket | OpenBrace | Dot | ColonColon | DotDot | DotDotEq | At | Bang,
            _,
        ) => false,
        (_, Dot | ColonColon | DotDot | DotDotEq | At | CloseBrace) => false,
        (Less, _) if left.role == Role::Angle => false,
        (Minus | Star | Amp, _) if left.role == Role::Prefix => false,
        _ => right.role != Role::Attached,
    }
}
