//! The bounds of an ELF file from its bytes alone, and the test of the certificates in it.

use object::{Object, ObjectKind};
use plimsoll_machine::{Assumption, Request, Scope};

use crate::bounds::{Certificate, CertificateError, FactsFile, Quantity, Report};
use crate::{Target, timing_model};

#[derive(Clone, Debug, Default)]
pub struct AuditOptions {
    /// By default the entries that certificates name, and all that a firmware starts. With neither,
    /// every global function.
    pub entries: Vec<String>,
    /// Whether to bound every function that has a symbol as well.
    pub all_functions: bool,
    /// By default the one that a certificate or the file's attributes name. Only cycles depend on it.
    pub target: Option<Target>,
    /// By default those that a certificate names.
    pub wait_states: Option<u32>,
    pub facts: FactsFile,
    /// Also keep what [`crate::explain`] needs.
    pub profile: bool,
}

#[derive(Clone, Debug)]
pub struct Audit {
    pub report: Report,
    /// How many certificates the file holds.
    pub certificates: usize,
    /// Empty where they all hold.
    pub rejections: Vec<Rejection>,
}

/// Why a certificate is not true of the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("the code of {} is not the code that its certificate was issued for", entries.join(", "))]
    OtherCode { entries: Vec<String> },
    #[error("the certificate gives `{entry}` {claimed} {unit}, and its code {}", found.map_or("has no bound".into(), |it| format!("may take {it}")))]
    TooLow { entry: String, unit: &'static str, claimed: u64, found: Option<u64> },
}

#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    #[error(transparent)]
    Analysis(#[from] plimsoll_machine::Error),
    #[error(transparent)]
    Certificate(#[from] CertificateError),
    #[error("the facts name `{0}`, which no audited entry calls")]
    UnusedFact(String),
    #[error(
        "the file has no global function and no start-up code; name an entry with `--entry`, or use `--all`"
    )]
    NoEntries,
}

pub fn audit(elf: &[u8], options: &AuditOptions) -> Result<Audit, AuditError> {
    // The analyser says best what is wrong with a file that does not parse.
    let file = object::File::parse(elf).ok();
    let certificates = file.as_ref().map(Certificate::read_all).transpose()?.unwrap_or_default();
    let target = options.target.or_else(|| certificates.first()?.target.parse().ok());
    let is_linked = file.as_ref().is_some_and(|file| file.kind() != ObjectKind::Relocatable);
    let attributed = plimsoll_machine::target_of(elf)?;
    let target = target.or(attributed.parse().ok().filter(|it| timing_model(*it).is_some()));
    let certified = certificates.iter().flat_map(|it| &it.entries).map(|it| it.symbol.clone());
    let request = Request {
        entries: if options.entries.is_empty() {
            certified.collect()
        } else {
            options.entries.clone()
        },
        scope: match (options.all_functions, options.entries.is_empty()) {
            (true, _) => Scope::Everything,
            (false, true) => Scope::Firmware,
            (false, false) => Scope::Entries,
        },
        core: target.and_then(timing_model),
        wait_states: options
            .wait_states
            .or(certificates.first().map(|it| it.wait_states))
            .unwrap_or(0),
        instances: certificates.iter().flat_map(Certificate::instances).collect(),
        outside: options.facts.costs.clone(),
        facts: options.facts.of_code.clone(),
        // An object of ours gets the same work, and so the same figures, as when it was built.
        hasty: !options.profile && (certificates.is_empty() || is_linked),
        profile: options.profile,
        ..Request::default()
    };
    let analysed = plimsoll_machine::analyse(elf, &request)?;
    if analysed.entries.is_empty() && certificates.is_empty() {
        return Err(AuditError::NoEntries);
    }
    let is_called =
        |&name: &&String| analysed.assumptions.contains(&Assumption::OutsideCost(name.clone()));
    if let Some(unused) = request.outside.keys().find(|name| !is_called(name)) {
        return Err(AuditError::UnusedFact(unused.clone()));
    }

    let mut rejections = Vec::new();
    for (certificate, file) in certificates.iter().zip(file.iter().cycle()) {
        if !certificate.matches_code(file) {
            let entries = certificate.entries.iter().map(|it| format!("`{}`", it.symbol)).collect();
            rejections.push(Rejection::OtherCode { entries });
        }
        rejections.extend(understated(elf, certificate)?);
    }
    let name = target.map_or(&*attributed, |target| target.name());
    let memory = if let [only] = &certificates[..] { Some(only.memory) } else { None };
    Ok(Audit {
        report: Report::new(name, memory, analysed),
        certificates: certificates.len(),
        rejections,
    })
}

/// Derives the certificate's figures again, with its natives left out as they were then.
fn understated(elf: &[u8], certificate: &Certificate) -> Result<Vec<Rejection>, AuditError> {
    let request = Request {
        entries: certificate.entries.iter().map(|it| it.symbol.clone()).collect(),
        core: certificate.target.parse().ok().and_then(timing_model),
        wait_states: certificate.wait_states,
        instances: certificate.instances().collect(),
        cut: certificate.natives.iter().cloned().collect(),
        ..Request::default()
    };
    let derived = Report::new(&certificate.target, None, plimsoll_machine::analyse(elf, &request)?);
    let pairs = certificate.entries.iter().zip(&derived.entries);
    let too_low = pairs.flat_map(|(claim, entry)| {
        Quantity::ALL.into_iter().filter_map(move |quantity| {
            let (claimed, found) = (claim.figure(quantity)?, entry.figure(quantity).own());
            let rejection = || Rejection::TooLow {
                entry: claim.symbol.clone(),
                unit: quantity.unit(),
                claimed,
                found,
            };
            found.is_none_or(|found| found > claimed).then(rejection)
        })
    });
    Ok(too_low.collect())
}
