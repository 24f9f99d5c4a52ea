//! The facts file: what the bytes of a file cannot tell.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use plimsoll_machine::{Facts, Interrupt, OutsideCost, StackSizes, Task};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tables {
    functions: BTreeMap<String, Cost>,
    calls: BTreeMap<String, Vec<String>>,
    recursion: BTreeMap<String, NonZeroU64>,
    loops: BTreeMap<String, NonZeroU64>,
    interrupts: BTreeMap<String, Interrupt>,
    tasks: BTreeMap<String, Task>,
    stacks: StackSizes,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cost {
    stack_bytes: Option<u64>,
    instructions: Option<u64>,
    cycles: Option<u64>,
    returns: Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub struct FactsFile {
    /// By symbol. A native may be named as the source does, `host::play`, or as C does.
    pub costs: BTreeMap<String, OutsideCost>,
    /// All the rest, which only an audit has a use for.
    pub of_code: Facts,
}

#[derive(Debug, thiserror::Error)]
pub enum FactsError {
    #[error(transparent)]
    Syntax(#[from] toml::de::Error),
    #[error("`{0}` has two sets of facts")]
    Repeated(String),
}

pub fn parse_facts(text: &str) -> Result<FactsFile, FactsError> {
    let Tables { functions, calls, recursion, loops, interrupts, tasks, stacks } =
        toml::from_str(text)?;
    let of_code = Facts { calls, recursion, loops, interrupts, tasks, stacks, ..Facts::default() };
    let mut file = FactsFile { costs: BTreeMap::new(), of_code };
    for (name, Cost { stack_bytes, instructions, cycles, returns }) in functions {
        let cost = OutsideCost { stack_bytes, instructions, cycles };
        if file.costs.insert(name.replace("::", "_"), cost).is_some() {
            return Err(FactsError::Repeated(name));
        }
        file.of_code.never_return.extend((returns == Some(false)).then_some(name));
    }
    Ok(file)
}
