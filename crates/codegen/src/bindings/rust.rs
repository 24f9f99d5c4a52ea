//! Rust bindings for an object: one module that needs only `core`.
//!
//! An entry is a method of `State`, and is safe unless it takes a value that holds text, whose
//! pointer no Rust type vouches for. A native is a function of the trait `Natives`, which the host
//! implements for `Host`.

use plimsoll_ir::{
    Carrier, Entry, EntryKind, INSTANCE_ALIGN, Interface, Parameter, Passing, Program, Signature,
    Status, TypeKind,
};

use super::rust_types::{RustTypes, rust_identifier};
use super::{fault_sites, shared_members};
use crate::symbols::Scope;
use crate::text::{commas, put};
use crate::{Symbols, Target};

const SUPPORT: &str = "\
/// Bytes that hold no value of the host's.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Padding<const N: usize>(core::mem::MaybeUninit<[u8; N]>);

impl<const N: usize> Default for Padding<{ N }> {
    fn default() -> Self {
        Self(core::mem::MaybeUninit::zeroed())
    }
}

impl<const N: usize> PartialEq for Padding<{ N }> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// What one step of a `yield main` gave.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step<T> {
    Yielded(T),
    Done(T),
}

/// The first check that failed in a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub status: u32,
    pub kind: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub column: u32,
}

impl core::fmt::Display for Fault {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, \"{} fault at {}:{}:{}\", self.kind, self.file, self.line, self.column)
    }
}

impl core::error::Error for Fault {}

fn fault(status: u32) -> Option<Fault> {
    SITES.binary_search_by_key(&status, |site| site.status).ok().map(|index| SITES[index])
}
";

/// `bounds` are the object's absolute symbols. Each becomes a constant, in capitals.
pub fn rust_bindings(
    program: &Program,
    symbols: &Symbols,
    target: Target,
    bounds: &[(String, u64)],
) -> String {
    let interface = &program.module.interface;
    let mut types = RustTypes::new(interface);
    let prefix = symbols.prefix();
    let mut text = format!(
        "//! The interface of `{prefix}` on {target}. Written by Plimsoll: do not edit.\n\n"
    );
    put!(text, "// Names come from the program, and a host need not use them all.");
    put!(
        text,
        "#![allow(dead_code, non_camel_case_types, non_snake_case, unsafe_code, unused_braces, clippy::all)]\n"
    );
    for (name, value) in bounds {
        put!(text, "pub const {}: u64 = {value};", types.globals.claim(&name.to_uppercase()));
    }
    put!(text, "\n{SUPPORT}\nstatic SITES: &[Fault] = &[");
    for (status, site) in fault_sites(program) {
        let (at, kind) = (site.location, site.kind.name());
        let file = interface.files.get(at.file as usize).map_or("", String::as_str);
        let place = format!("file: {file:?}, line: {}, column: {}", at.line, at.column);
        put!(text, "    Fault {{ status: {status}, kind: {kind:?}, {place} }},");
    }
    put!(text, "];\n");
    types.write_definitions(&mut text);
    write_state(program, &types, &mut text);
    let writer = Functions { interface, symbols, types: &types };
    writer.write_entries(&mut text);
    if !interface.natives.is_empty() {
        writer.write_natives(&mut text);
    }
    text
}

fn write_state(program: &Program, types: &RustTypes<'_>, text: &mut String) {
    let mut scope = Scope::default();
    let (fields, end) = types.fields(&shared_members(program), 0, &mut scope);
    let bytes = program.layout.instance_bytes();
    put!(text, "/// One instance. Its public fields are the program's shared data.");
    put!(text, "#[repr(C, align({INSTANCE_ALIGN}))]\npub struct State {{");
    for (name, ty) in fields {
        put!(text, "    pub {name}: {ty},");
    }
    put!(text, "    {}: Padding<{}>,\n}}", scope.claim("opaque"), bytes - end);
    put!(text, "const _: () = assert!(size_of::<State>() == {bytes});\n");
}

/// One parameter in each of the forms that the bindings need.
struct Forms {
    /// Its declaration in the safe function.
    safe: String,
    /// Its declarations in the C function.
    raw: String,
    /// The C arguments, from the safe parameter.
    lowered: String,
    /// The safe argument, from the C parameters.
    lifted: String,
}

struct Functions<'a> {
    interface: &'a Interface,
    symbols: &'a Symbols,
    types: &'a RustTypes<'a>,
}

impl Functions<'_> {
    fn forms(&self, signature: &Signature) -> Vec<Forms> {
        let mut scope = Scope::default();
        ["result", "status", "state", "value"].iter().for_each(|name| _ = scope.claim(name));
        let mut local = |wanted: &str| {
            let name = rust_identifier(wanted);
            scope.claim(&if self.types.globals.holds(&name) { name + "_" } else { name })
        };
        signature.parameters.iter().filter_map(|it| self.form(it, &mut local)).collect()
    }

    fn form(&self, parameter: &Parameter, local: &mut dyn FnMut(&str) -> String) -> Option<Forms> {
        let (name, ty) = (local(&parameter.name), self.types.name(parameter.ty));
        let (borrow, pointer, suffix) = match parameter.passing {
            Passing::Reference { mutable: true } | Passing::Slice { mutable: true, .. } => {
                ("&mut ", "*mut", "_mut")
            }
            _ => ("&", "*const", ""),
        };
        let same = |declaration: String| Forms {
            safe: declaration.clone(),
            raw: declaration,
            lowered: name.clone(),
            lifted: name.clone(),
        };
        match self.interface.carrier(parameter) {
            Carrier::Nothing => None,
            Carrier::Scalar(_) => Some(same(format!("{name}: {ty}"))),
            Carrier::Pointer => Some(same(format!("{name}: {borrow}{ty}"))),
            Carrier::PointerAndLength => {
                let is_text = parameter.passing == Passing::Value;
                let (element, whole) =
                    if is_text { ("u8", "str".into()) } else { (ty, format!("[{ty}]")) };
                let length = local(&format!("{name}_length"));
                let slice = format!("core::slice::from_raw_parts{suffix}({name}, {length})");
                let slice =
                    format!("if {length} == 0 {{ {borrow}[] }} else {{ unsafe {{ {slice} }} }}");
                Some(Forms {
                    safe: format!("{name}: {borrow}{whole}"),
                    raw: format!("{name}: {pointer} {element}, {length}: usize"),
                    lowered: format!("{name}.as{suffix}_ptr(), {name}.len()"),
                    lifted: match is_text {
                        true => format!("core::str::from_utf8({slice}).unwrap_or_default()"),
                        false => slice,
                    },
                })
            }
        }
    }

    fn raw_parameters(&self, state: Option<&str>, signature: &Signature) -> String {
        let result = signature.result.map(|ty| format!("result: *mut {}", self.types.name(ty)));
        let own = self.forms(signature).into_iter().map(|form| form.raw);
        commas(state.map(String::from).into_iter().chain(own).chain(result))
    }

    /// Whether the program would follow a pointer that the host put in this parameter.
    fn trusts_pointer(&self, parameter: &Parameter) -> bool {
        let is_str = parameter.passing == Passing::Value
            && self.interface.carrier(parameter) == Carrier::PointerAndLength;
        self.types.holds_text(parameter.ty) && !is_str
    }

    fn write_entries(&self, text: &mut String) {
        let (mut declarations, mut methods) = (String::new(), String::new());
        let mut scope = Scope::default();
        ["new", "init"].iter().for_each(|name| _ = scope.claim(name));
        for (id, entry) in &self.interface.entries {
            let symbol = self.symbols.entry(id);
            let parameters = self.raw_parameters(Some("state: *mut State"), &entry.signature);
            let returned = if entry.kind == EntryKind::Init { "" } else { " -> u32" };
            let own_name = rust_identifier(symbol);
            put!(declarations, "        #[link_name = \"{symbol}\"]");
            put!(declarations, "        pub fn {own_name}({parameters}){returned};");
            if entry.kind == EntryKind::Init {
                write_constructors(&own_name, &mut methods);
            } else {
                let name = scope.claim(&rust_identifier(entry.symbol_suffix()));
                self.write_method(entry, &name, &own_name, &mut methods);
            }
        }
        put!(
            text,
            "mod ffi {{\n    use super::*;\n\n    unsafe extern \"C\" {{\n{declarations}    }}\n}}\n"
        );
        put!(text, "impl State {{{methods}}}");
    }

    fn write_method(&self, entry: &Entry, name: &str, function: &str, text: &mut String) {
        let (signature, forms) = (&entry.signature, self.forms(&entry.signature));
        let raw = signature.result.map_or("()", |ty| self.types.name(ty));
        let is_text =
            signature.result.is_some_and(|ty| self.interface.types[ty].kind == TypeKind::Text);
        // Text that is handed out may lie in the instance or in any argument.
        let (lifetime, borrow, output) =
            if is_text { ("<'a>", "&'a ", "&'a str") } else { ("", "&", raw) };
        let own = forms.iter().map(|form| form.safe.replacen('&', borrow, 1));
        let parameters = commas([format!("{borrow}mut self")].into_iter().chain(own));
        let result = signature.result.map(|_| "result.as_mut_ptr()".to_owned());
        let lowered = forms.iter().map(|form| form.lowered.clone());
        let arguments = commas(["self".to_owned()].into_iter().chain(lowered).chain(result));
        let (returned, wrapped) = match entry.kind {
            EntryKind::Coroutine => (
                format!("Step<{output}>"),
                format!(
                    "if status == {:#X} {{ Step::Done(value) }} else {{ Step::Yielded(value) }}",
                    Status::DONE.0
                ),
            ),
            _ => (output.to_owned(), "value".to_owned()),
        };

        text.push('\n');
        let mut safety = "";
        if signature.parameters.iter().any(|it| self.trusts_pointer(it)) {
            put!(
                text,
                "    /// # Safety\n    /// Each text in the arguments must point to that many bytes of UTF-8."
            );
            safety = "unsafe ";
        }
        let mutable = if signature.result.is_some() { "mut " } else { "" };
        put!(
            text,
            "    pub {safety}fn {name}{lifetime}({parameters}) -> Result<{returned}, Fault> {{
        let {mutable}result = core::mem::MaybeUninit::<{raw}>::uninit();
        // SAFETY: each argument is valid and exclusive by its type, and the entry checks lengths.
        let status = unsafe {{ ffi::{function}({arguments}) }};
        if let Some(fault) = fault(status) {{
            return Err(fault);
        }}
        // SAFETY: an entry that does not fault has written its result.
        let value = unsafe {{ result.assume_init() }};"
        );
        if is_text {
            put!(
                text,
                "        let value = match value.length as usize {{
            0 => \"\",
            // SAFETY: the text is valid until the next call, which the borrow of `self` prevents.
            length => core::str::from_utf8(unsafe {{ core::slice::from_raw_parts(value.bytes, length) }})
                .unwrap_or_default(),
        }};"
            );
        }
        put!(text, "        Ok({wrapped})\n    }}");
    }

    fn write_natives(&self, text: &mut String) {
        let (mut methods, mut functions, mut scope) =
            (String::new(), String::new(), Scope::default());
        let mut trusts_pointers = false;
        for (id, native) in &self.interface.natives {
            let (signature, symbol) = (&native.signature, self.symbols.native(id));
            let name = scope.claim(&rust_identifier(self.symbols.short_native(id)));
            let forms = self.forms(signature);
            let output = signature.result.map_or("()", |ty| self.types.name(ty));
            let writes_text =
                |it: &Parameter| it.passing != Passing::Value && self.trusts_pointer(it);
            trusts_pointers |= signature.result.is_some_and(|ty| self.types.holds_text(ty))
                || signature.parameters.iter().any(writes_text);
            let parameters = commas(forms.iter().map(|form| form.safe.clone()));
            put!(
                methods,
                "    fn {name}({parameters}) -> Result<{output}, core::num::NonZeroI32>;"
            );

            let arguments = commas(forms.into_iter().map(|form| form.lifted));
            let store =
                if signature.result.is_some() { "unsafe { result.write(value) }" } else { "value" };
            put!(
                functions,
                "
const _: () = {{
    // SAFETY: only the program calls this, with valid arguments and room for the result.
    #[unsafe(export_name = \"{symbol}\")]
    unsafe extern \"C\" fn native({}) -> i32 {{
        <Host as Natives>::{name}({arguments}).map(|value| {store}).map_or_else(|code| code.get(), |()| 0)
    }}
}};",
                self.raw_parameters(None, signature)
            );
        }
        put!(text, "\n/// The type for which the host implements [`Natives`].\npub struct Host;\n");
        put!(text, "/// The functions that the program calls. An error makes it fault.");
        if trusts_pointers {
            put!(
                text,
                "///\n/// # Safety\n/// Text that a native hands over must be UTF-8 that stays valid for as long as it is used."
            );
        }
        put!(
            text,
            "pub {}trait Natives {{\n{methods}}}",
            if trusts_pointers { "unsafe " } else { "" }
        );
        text.push_str(&functions);
    }
}

fn write_constructors(function: &str, text: &mut String) {
    put!(
        text,
        "
    pub fn new() -> Self {{
        let mut state = core::mem::MaybeUninit::uninit();
        Self::init(&mut state);
        // SAFETY: `init` has given every field its first value.
        unsafe {{ state.assume_init() }}
    }}

    /// Starts an instance in place, for one that is too large for the stack.
    pub fn init(state: &mut core::mem::MaybeUninit<Self>) -> &mut Self {{
        // SAFETY: the memory is large enough, and the call gives every field its first value.
        unsafe {{
            ffi::{function}(state.as_mut_ptr());
            state.assume_init_mut()
        }}
    }}"
    );
}
