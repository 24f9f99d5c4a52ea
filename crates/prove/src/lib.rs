//! Ranges, loop bounds and exclusivity, proved on the Plimsoll IR.
