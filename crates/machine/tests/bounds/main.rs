//! Checks the analyser on code that Clang builds, against what that code does when it runs.

mod assembly;
mod build;
mod counters;
mod files;
mod shapes;
#[cfg(feature = "sleigh")]
mod thumb;
#[cfg(feature = "sleigh")]
mod timing;
