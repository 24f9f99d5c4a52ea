//! The facts file: the costs of functions that an object calls and does not hold.

use std::collections::BTreeMap;

use plimsoll_machine::OutsideCost;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FactsFile {
    #[serde(default)]
    functions: BTreeMap<String, Cost>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cost {
    stack_bytes: Option<u64>,
    instructions: Option<u64>,
    cycles: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum FactsError {
    #[error(transparent)]
    Syntax(#[from] toml::de::Error),
    #[error("`{0}` has two sets of facts")]
    Repeated(String),
}

/// The costs by symbol. A native may be named as the source does, `host::play`, or as C does.
pub fn parse_facts(text: &str) -> Result<BTreeMap<String, OutsideCost>, FactsError> {
    let mut costs = BTreeMap::new();
    for (name, Cost { stack_bytes, instructions, cycles }) in
        toml::from_str::<FactsFile>(text)?.functions
    {
        if costs
            .insert(name.replace("::", "_"), OutsideCost { stack_bytes, instructions, cycles })
            .is_some()
        {
            return Err(FactsError::Repeated(name));
        }
    }
    Ok(costs)
}
