//! Bytecode compiled from IR text: its results against the evaluator's, its bounds against
//! measurement, and the verifier against damaged files.

mod bounds;
mod damage;
mod harness;
mod operators;
mod programs;
