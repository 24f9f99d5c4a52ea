//! From names to addresses and back. No bound rests on a name.

use super::{Image, demangle};
use crate::Place;

/// A number as a user writes an address or an offset.
fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

impl Image {
    /// The functions that a user may mean: by symbol, by name in the source, or by address.
    pub fn functions_named(&self, name: &str) -> Vec<u64> {
        if let Some(address) = hexadecimal(name) {
            return self.address_shown_as(address).into_iter().collect();
        }
        let exact = self.names.get(name).into_iter().flatten();
        let has_global = exact.clone().any(|it| it.1);
        let mut found: Vec<u64> = exact.filter(|it| it.1 == has_global).map(|it| it.0).collect();
        if found.is_empty() {
            let plain = self.plain_names.get_or_init(|| {
                let all = self.names.iter().flat_map(|(symbol, places)| {
                    // Compilers add a suffix to the copies that they make, and C++ adds parameters.
                    let name = demangle(symbol).replace("::", "_");
                    let stem = name.split(['.', '(']).next().unwrap_or_default().to_string();
                    places.iter().flat_map(move |it| [(name.clone(), it.0), (stem.clone(), it.0)])
                });
                all.collect()
            });
            let name = name.replace("::", "_");
            found.extend(plain.range((name.clone(), 0)..=(name, u64::MAX)).map(|it| it.1));
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    pub fn function_named(&self, name: &str) -> Option<u64> {
        self.functions_named(name).first().copied()
    }

    /// The address that was given to a symbol which the file does not define.
    pub fn outside_named(&self, name: &str) -> Option<u64> {
        let name = name.replace("::", "_");
        self.outside.iter().find(|outside| *outside.1 == name).map(|outside| *outside.0)
    }

    /// Whether a name is a symbol for a function that is better known by another.
    pub fn is_alias(&self, name: &str, address: u64) -> bool {
        self.names.contains_key(name) && self.name(address) != name
    }

    /// The instructions that `function+0x1c` or an address may mean. `None` for a bare name.
    pub fn instructions_named(&self, name: &str) -> Option<Vec<u64>> {
        let Some((function, offset)) = name.rsplit_once('+') else {
            return hexadecimal(name).map(|_| self.functions_named(name));
        };
        let offset = hexadecimal(offset)?;
        Some(self.functions_named(function).iter().map(|it| it.wrapping_add(offset)).collect())
    }

    /// An object's sections all start at zero, so there an address means nothing.
    fn address_shown_as(&self, shown: u64) -> Option<u64> {
        let thumb_bit = u64::from(self.architecture == super::Architecture::Thumb);
        (!self.relocatable).then_some(shown & !thumb_bit)
    }

    /// The names of the global functions, or of all, in order, each with its address.
    pub fn named_functions(&self, only_global: bool) -> impl Iterator<Item = (&str, u64)> {
        self.names.iter().flat_map(move |(name, places)| {
            let listed = places.iter().filter(move |&&(address, global)| match only_global {
                true => global,
                false => {
                    self.functions.get(&address).is_some_and(|it| it.size > 0 && it.name == *name)
                }
            });
            listed.map(move |place| (name.as_str(), place.0))
        })
    }

    pub fn place(&self, address: u64) -> Place {
        Place { source: self.source(address), ..self.place_without_source(address) }
    }

    pub fn place_without_source(&self, address: u64) -> Place {
        let section_start = self.section(address).map_or(address, |section| section.start);
        let shown = if self.relocatable { address - section_start } else { address };
        let function = self.functions.range(section_start..=address).next_back();
        let function = function.map(|(&start, symbol)| (start, &symbol.name));
        let label = self.labels.range(section_start..=address).next_back();
        let label = label.filter(|_| self.function_around(address).is_none());
        let nearest = label.map(|(&start, name)| (start, name)).into_iter().chain(function);
        let (function, offset) = match nearest.max_by_key(|it| it.0) {
            Some((start, name)) => (name.clone(), address - start),
            None => (self.outside(address).map_or_else(|| format!("{shown:#x}"), String::from), 0),
        };
        Place { function, offset, address: shown, source: Vec::new() }
    }

    /// What to call the code that starts at an address.
    pub fn name(&self, address: u64) -> String {
        self.outside(address)
            .map_or_else(|| self.place_without_source(address).name(), String::from)
    }

    /// The file and line of an instruction, in the function that its symbol names.
    pub fn line(&self, address: u64) -> Option<String> {
        let outermost = self.source(address).pop()?;
        outermost.line.map(|_| outermost.to_string())
    }
}
