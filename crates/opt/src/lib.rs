//! Optimisation passes on the Plimsoll IR.
