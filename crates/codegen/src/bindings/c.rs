//! The C header of an object. It compiles with no warning as C99 and as C++.

use plimsoll_ir::{
    Carrier, EntryKind, INSTANCE_ALIGN, Interface, Passing, Program, Signature, Status,
};

use super::c_types::CTypes;
use super::{fault_sites, shared_members};
use crate::checksums::typed_names;
use crate::symbols::Scope;
use crate::text::{commas, put};
use crate::{Symbols, Target};

/// `bounds` are the object's absolute symbols. Each becomes a macro, in capitals.
pub fn c_header(
    program: &Program,
    symbols: &Symbols,
    target: Target,
    bounds: &[(String, u64)],
) -> String {
    let (interface, prefix) = (&program.module.interface, symbols.prefix());
    let mut globals = Scope::default();
    symbols.all().for_each(|symbol| _ = globals.claim(symbol));
    let mut claim_macro = |name: &str| globals.claim(&name.to_uppercase());
    let bounds: Vec<_> = bounds.iter().map(|(name, value)| (claim_macro(name), value)).collect();
    let [guard, done] = ["PLIMSOLL_H", "DONE"].map(|name| claim_macro(&format!("{prefix}_{name}")));
    let of_entries = interface.entries.keys().map(|it| symbols.entry(it).to_owned());
    let of_natives = interface.natives.keys().map(|it| format!("{prefix}_{}", symbols.native(it)));
    let names: Vec<_> =
        of_entries.chain(of_natives).map(|it| claim_macro(&format!("{it}_TYPED_NAME"))).collect();
    let [state, fault, fault_at] =
        ["state", "fault", "fault_at"].map(|name| globals.claim(&format!("{prefix}_{name}")));
    let mut types = CTypes::new(interface, symbols, globals);

    let mut text = format!(
        "/* The interface of `{prefix}` on {target}. Written by Plimsoll: do not edit. */\n\n"
    );
    put!(text, "#ifndef {guard}\n#define {guard}\n");
    put!(text, "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n");
    put!(text, "#ifdef __cplusplus\nextern \"C\" {{\n#endif\n");
    put!(text, "/* Bounds. A figure that has none is left undefined. */");
    for (name, &value) in bounds {
        put!(text, "#define {name} {value}{}", if value > i64::MAX as u64 { "ull" } else { "" });
    }
    put!(text, "\n/* What a step returns with the last output of a `yield main`. */");
    put!(text, "#define {done} {:#X}u\n", Status::DONE.0);
    types.write_definitions(target, &mut text);
    write_state(program, &state, &mut types, &mut text);

    put!(text, "/* Entries. Each but the one that starts an instance returns 0 or a fault. */");
    for (id, entry) in &interface.entries {
        let result = if entry.kind == EntryKind::Init { "void" } else { "uint32_t" };
        let parameters = parameters(interface, &types, Some(&state), &entry.signature);
        put!(text, "{result} {}({parameters});", symbols.entry(id));
    }
    if !interface.natives.is_empty() {
        put!(text, "\n/* Natives, which the host defines. Each returns 0 or its error code. */");
    }
    for (id, native) in &interface.natives {
        let parameters = parameters(interface, &types, None, &native.signature);
        put!(text, "int32_t {}({parameters});", symbols.native(id));
    }
    put!(
        text,
        "\n/* For a host of bytecode: each finds its function only if it has the types above. */"
    );
    for (name, typed) in names.iter().zip(typed_names(interface)) {
        put!(text, "#define {name} {}", string_literal(&typed));
    }
    write_faults(program, &fault, &fault_at, &mut text);
    put!(text, "#ifdef __cplusplus\n}}\n#endif\n\n#endif");
    text
}

fn write_state(program: &Program, name: &str, types: &mut CTypes<'_>, text: &mut String) {
    let mut scope = Scope::default();
    let (mut lines, end) = types.members(&shared_members(program), 0, &mut scope);
    // C has no empty struct.
    let bytes = program.layout.instance_bytes().max(INSTANCE_ALIGN);
    if end < bytes {
        lines.push(format!(
            "unsigned char {}[{}];",
            types.local(&mut scope, "opaque"),
            bytes - end
        ));
    }
    put!(text, "/* One instance. The host may read and write its shared data between calls. */");
    put!(text, "typedef struct __attribute__((aligned({INSTANCE_ALIGN}))) {name} {{");
    put!(text, "    {}\n}} {name};", lines.join("\n    "));
    types.write_size_check(name, bytes, text);
}

fn parameters(
    interface: &Interface,
    types: &CTypes<'_>,
    state: Option<&str>,
    signature: &Signature,
) -> String {
    let mut scope = Scope::default();
    let names: Vec<_> =
        signature.parameters.iter().map(|it| types.local(&mut scope, &it.name)).collect();
    let mut local = |name: &str| types.local(&mut scope, name);
    let mut list: Vec<_> =
        state.map(|ty| format!("{ty} *{}", local("state"))).into_iter().collect();
    for (parameter, name) in signature.parameters.iter().zip(names) {
        let (ty, carrier) = (parameter.ty, interface.carrier(parameter));
        let qualifier = match parameter.passing {
            Passing::Reference { mutable: true } | Passing::Slice { mutable: true, .. } => "",
            _ => "const ",
        };
        list.push(match (carrier, parameter.passing) {
            (Carrier::Nothing, _) => continue,
            (Carrier::Scalar(_), _) => types.declare(ty, &name),
            (Carrier::Pointer, _) => format!("{qualifier}{}", types.declare_reference(ty, &name)),
            (Carrier::PointerAndLength, Passing::Value) => format!("const char *{name}"),
            _ => format!("{qualifier}{}", types.declare(ty, &format!("*{name}"))),
        });
        if carrier == Carrier::PointerAndLength {
            let limit = match parameter.passing {
                Passing::Slice { max_length, .. } if state.is_some() => {
                    format!(" /* at most {max_length} */")
                }
                _ => String::new(),
            };
            list.push(format!("size_t {}{limit}", local(&format!("{name}_length"))));
        }
    }
    list.extend(signature.result.map(|ty| types.declare_reference(ty, &local("result"))));
    if list.is_empty() { "void".into() } else { commas(list) }
}

fn write_faults(program: &Program, fault: &str, fault_at: &str, text: &mut String) {
    let files = &program.module.interface.files;
    let row = |(status, site): (u32, plimsoll_ir::Site)| {
        let (at, kind) = (site.location, site.kind.name());
        let file = string_literal(files.get(at.file as usize).map_or("", String::as_str));
        format!("        {{ {status}u, \"{kind}\", {file}, {}u, {}u }},\n", at.line, at.column)
    };
    let rows: String = fault_sites(program).into_iter().map(row).collect();
    put!(
        text,
        "
typedef struct {fault} {{
    uint32_t status;
    const char *kind;
    const char *file;
    uint32_t line;
    uint32_t column;
}} {fault};

/* The kind and place of the fault that an entry returned. Any other status has the kind \"none\". */
static inline {fault} {fault_at}(uint32_t status) {{
    static const {fault} sites[] = {{
{rows}        {{ 0u, \"none\", \"\", 0u, 0u }}
    }};
    size_t at = 0;
    while (sites[at].status != 0u && sites[at].status != status) {{
        at++;
    }}
    return sites[at];
}}
"
    );
}

/// Octal escapes have a fixed length, and a question mark could start a trigraph.
fn string_literal(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}
