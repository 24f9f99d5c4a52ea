//! The names by which a linker and a C compiler know a program's entries and natives.
//!
//! Every name made here is an ASCII identifier that neither C nor C++ reserves.

use std::collections::BTreeSet;

use cranelift_entity::PrimaryMap;
use plimsoll_ir::{EntryId, Interface, NativeId};

/// The global symbols of one object. They are all distinct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbols {
    prefix: String,
    entries: PrimaryMap<EntryId, String>,
    natives: PrimaryMap<NativeId, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("two things would both have the C name `{0}`; rename one of them, or the file")]
pub struct SymbolClash(pub String);

impl Symbols {
    /// `module` is the source file's name, without its folder and extension.
    pub fn new(module: &str, interface: &Interface) -> Result<Self, SymbolClash> {
        let prefix = prefix(module);
        let entry_symbols = interface.entries.values().map(|entry| entry.symbol_suffix());
        Self {
            entries: entry_symbols.map(|name| c_identifier(&format!("{prefix}_{name}"))).collect(),
            natives: interface.natives.values().map(|it| native_identifier(&it.symbol)).collect(),
            prefix,
        }
        .distinct()
    }

    /// Gives the natives names that start with the module's, so that no other object shares them.
    pub fn with_own_natives(mut self) -> Result<Self, SymbolClash> {
        let start = self.start_of_own_natives();
        self.natives.values_mut().for_each(|symbol| symbol.insert_str(0, &start));
        self.distinct()
    }

    fn start_of_own_natives(&self) -> String {
        format!("{}_native_", self.prefix)
    }

    fn distinct(self) -> Result<Self, SymbolClash> {
        let mut seen = BTreeSet::new();
        let clash = self.all().find(|symbol| !seen.insert(*symbol)).map(String::from);
        clash.map_or(Ok(self), |symbol| Err(SymbolClash(symbol)))
    }

    /// What every name that the header defines starts with.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub fn entry(&self, entry: EntryId) -> &str {
        &self.entries[entry]
    }

    pub fn native(&self, native: NativeId) -> &str {
        &self.natives[native]
    }

    /// A native's symbol without what [`Self::with_own_natives`] adds.
    pub fn short_native(&self, native: NativeId) -> &str {
        let symbol = self.native(native);
        symbol.strip_prefix(&self.start_of_own_natives()).unwrap_or(symbol)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &str> {
        self.entries.values().chain(self.natives.values()).map(String::as_str)
    }
}

fn prefix(module: &str) -> String {
    let words = module.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_");
    match name.chars().next() {
        None => "plim".into(),
        Some('0'..='9') => format!("plim_{name}"),
        Some(_) => name,
    }
}

/// Replaces what no identifier may hold with `_`, and puts one before a leading digit.
pub(crate) fn ascii_identifier(name: &str) -> String {
    let lead = name.chars().next().is_none_or(|c| c.is_ascii_digit()).then_some('_');
    let rest = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    lead.into_iter().chain(rest).collect()
}

/// Keywords of C and C++, and the names that compilers and the usual headers define.
const RESERVED: &str = "EOF NULL _Alignas _Alignof _Atomic _BitInt _Bool _Complex _Generic \
    _Imaginary _Noreturn _Pragma _Static_assert _Thread_local alignas alignof and and_eq asm auto \
    bitand bitor bool break case catch char char16_t char32_t char8_t class co_await co_return \
    co_yield compl concept const const_cast consteval constexpr constinit continue decltype \
    default delete do double dynamic_cast else enum errno explicit export extern false float for \
    friend goto if inline int linux long max_align_t mutable namespace new noexcept not not_eq \
    nullptr offsetof operator or or_eq private protected ptrdiff_t public register \
    reinterpret_cast requires restrict return short signed size_t sizeof static static_assert \
    static_cast stderr stdin stdout struct switch template this thread_local throw true try \
    typedef typeid typename typeof typeof_unqual union unix unsigned using virtual void volatile \
    wchar_t while xor xor_eq";

/// Functions of the C library that are likely names for natives. Those of `<math.h>` also come with
/// `f` or `l` after them.
const MATH_FUNCTIONS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh \
    erf exp exp2 expm1 fabs floor fma fmax fmin hypot ldexp log log10 log1p log2 lround modf nan \
    pow remainder rint round sin sinh sqrt tan tanh trunc";
const LIBRARY_FUNCTIONS: &str = "abort abs accept alarm atof atoi bind bsearch calloc clock close \
    connect div exit free getc getchar getenv gets index kill labs link listen malloc memchr memcmp \
    open pause poll printf putc putchar puts qsort raise rand random read realloc recv remove \
    rename scanf select send signal sleep srand strcat strcmp strcpy strlen sync system time \
    tolower toupper usleep wait write";

/// A native named as a library function would link to that function, with the wrong signature and
/// no error, wherever the host leaves it out.
fn native_identifier(name: &str) -> String {
    let stem = name.strip_suffix(['f', 'l']).unwrap_or(name);
    let taken = MATH_FUNCTIONS.split(' ').any(|word| word == name || word == stem)
        || LIBRARY_FUNCTIONS.split(' ').any(|word| word == name);
    if taken { format!("{name}_") } else { c_identifier(name) }
}

/// The name itself where C and C++ allow it, and otherwise one with `_` added.
pub(crate) fn c_identifier(name: &str) -> String {
    let name = ascii_identifier(name);
    let has = |starts: &[&str], ends: &[&str]| {
        starts.iter().any(|it| name.starts_with(it)) && ends.iter().any(|it| name.ends_with(it))
    };
    let reserved = RESERVED.split(' ').any(|word| word == name)
        || name.starts_with("__")
        || has(&["int", "uint"], &["_t"])
        || has(
            &["INT", "UINT", "SIZE_", "PTRDIFF_", "SIG_ATOMIC_", "WCHAR_", "WINT_"],
            &["_MAX", "_MIN", "_WIDTH", "_C"],
        );
    if reserved { name + "_" } else { name }
}

/// Hands out names that are distinct within one scope.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    taken: BTreeSet<String>,
}

impl Scope {
    /// Takes `wanted`, or failing that the first free one of `wanted_2`, `wanted_3` and so on.
    pub(crate) fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        let mut number = 1;
        while !self.taken.insert(name.clone()) {
            number += 1;
            name = format!("{}_{number}", wanted.trim_end_matches('_'));
        }
        name
    }

    pub(crate) fn holds(&self, name: &str) -> bool {
        self.taken.contains(name)
    }
}

/// What the line table calls a source file. A program's own files are all in one folder.
pub fn line_table_name(file: &str) -> &str {
    if file.starts_with("<library>/") { file } else { file.rsplit('/').next().unwrap_or(file) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_names_become_identifiers() {
        let prefixes = ["pid", "my filter.v2", "3d", "café", "\"*/", "_a__b"].map(prefix);
        assert_eq!(prefixes, ["pid", "my_filter_v2", "plim_3d", "caf", "plim", "a_b"]);
    }

    #[test]
    fn natives_keep_clear_of_the_c_library() {
        let names = ["sin", "logf", "ceil", "rand", "math_sin", "sensor"].map(native_identifier);
        assert_eq!(names, ["sin_", "logf_", "ceil_", "rand_", "math_sin", "sensor"]);
    }

    #[test]
    fn reserved_names_gain_an_underscore() {
        let names = ["gain", "class", "0", "uint8_t", "INT8_MAX", "interval"].map(c_identifier);
        assert_eq!(names, ["gain", "class_", "_0", "uint8_t_", "INT8_MAX_", "interval"]);
    }
}
