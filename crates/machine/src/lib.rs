//! Bounds read from machine code.
