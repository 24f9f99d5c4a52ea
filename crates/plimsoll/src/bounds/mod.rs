//! A program's bounds as users get them: the report, the limits that it is held to, and the facts
//! that close what its code leaves open.

mod certificate;
mod comparison;
mod details;
mod facts;
mod limits;
mod remedy;
mod report;

pub(crate) use certificate::Certificate;
pub use certificate::CertificateError;
pub use comparison::{Baseline, BaselineError, Change, Growth};
pub use details::Details;
pub use facts::{FactsError, FactsFile, parse_facts};
pub use limits::{Breach, Limits};
pub use report::{EntryBounds, Memory, Quantity, Report};
