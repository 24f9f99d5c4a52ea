//! A program's bounds as users get them: the report, the limits that it is held to, and the facts
//! that close its natives.

mod certificate;
mod facts;
mod limits;
mod report;

pub(crate) use certificate::Certificate;
pub use certificate::CertificateError;
pub use facts::{FactsError, parse_facts};
pub use limits::{Breach, Limits};
pub use report::{EntryBounds, Memory, Quantity, Report};
