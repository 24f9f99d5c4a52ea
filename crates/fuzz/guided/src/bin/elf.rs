//! Audits mutated objects: their headers, their code, their line tables and their certificates.

#![no_main]

use libfuzzer_sys::fuzz_target;
use plimsoll::AuditOptions;

fuzz_target!(|file: &[u8]| {
    match plimsoll::audit(file, &AuditOptions::default()) {
        Ok(audit) => assert!(!audit.report.to_string().is_empty()),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
