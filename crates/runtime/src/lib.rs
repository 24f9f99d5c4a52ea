//! Operator semantics, bytecode, verifier and virtual machine of Plimsoll.
