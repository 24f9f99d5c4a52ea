//! The source of the standard library, which `import` falls back on.

macro_rules! modules {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../library/", $name, ".plim")))),*]
    };
}

const MODULES: &[(&str, &str)] =
    &modules!["control", "crc", "filter", "fixed", "integer", "ring", "sort", "trig"];

/// The text of the library module called `name`.
pub fn find(name: &str) -> Option<&'static str> {
    MODULES.iter().find(|(module, _)| *module == name).map(|(_, text)| *text)
}

/// The name of every library module, in alphabetical order.
pub fn names() -> impl Iterator<Item = &'static str> {
    MODULES.iter().map(|(name, _)| *name)
}
