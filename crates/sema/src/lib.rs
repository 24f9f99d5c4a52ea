//! Names, types and totality of Plimsoll programs, and their lowering to IR.
