//! Set-up, test and benchmark drivers.

fn main() {}
