//! Z3 proves each rewrite rule and each guard at every width, and refutes some tempting rules.

mod guards;
mod passes;
mod rules;
mod smt;
mod targets;
