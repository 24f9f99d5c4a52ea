//! The adapters between generated code and the prelude's entries.
//!
//! A *routine* is called by name for a large copy or fill. A *helper* has the name and signature
//! of the library function that LLVM calls for an operation the processor lacks. Floats reach the
//! prelude as their bits. No adapter has a loop.

use plimsoll_ir::{FuncId, Scalar};

use super::ObjectError;
use super::function::type_name;
use super::module::{COMMON_ATTRIBUTES, Unit};
use crate::text::{commas, put};

/// Prelude entries that differ in their element type, widest first.
pub(super) type Family = &'static [(&'static str, Scalar)];

pub(super) const COPY_ROUTINES: Family =
    &[("copy_u32", Scalar::U32), ("copy_u16", Scalar::U16), ("copy_u8", Scalar::U8)];
pub(super) const FILL_ROUTINES: Family =
    &[("fill_u32", Scalar::U32), ("fill_u16", Scalar::U16), ("fill_u8", Scalar::U8)];

/// A helper that computes on numbers.
struct Arithmetic {
    symbols: &'static [&'static str],
    entry: &'static str,
    parameters: &'static [Scalar],
    /// All of one type.
    results: &'static [Scalar],
}

macro_rules! arithmetic {
    ($($entry:ident($($parameter:ident),*) -> ($($result:ident),*) = $($symbol:ident)*;)*) => {
        &[$(Arithmetic {
            symbols: &[$(stringify!($symbol)),*],
            entry: stringify!($entry),
            parameters: &[$(Scalar::$parameter),*],
            results: &[$(Scalar::$result),*],
        }),*]
    };
}

const ARITHMETIC: &[Arithmetic] = arithmetic! {
    u64_mul(U64, U64) -> (U64) = __aeabi_lmul;
    u64_shift_left(U64, U32) -> (U64) = __aeabi_llsl;
    u64_shift_right(U64, U32) -> (U64) = __aeabi_llsr;
    i64_shift_right(U64, U32) -> (U64) = __aeabi_lasr;
    u32_leading_zeros(U32) -> (U32) = __clzsi2;
    u32_divide(U32, U32) -> (U32, U32) = __aeabi_uidiv __aeabi_uidivmod;
    i32_divide(I32, I32) -> (I32, I32) = __aeabi_idiv __aeabi_idivmod;
    u64_divide(U64, U64) -> (U64, U64) = __aeabi_uldivmod;
    i64_divide(I64, I64) -> (I64, I64) = __aeabi_ldivmod;
    u64_div(U64, U64) -> (U64) = __udivdi3;
    u64_rem(U64, U64) -> (U64) = __umoddi3;
    i64_div(I64, I64) -> (I64) = __divdi3;
    i64_rem(I64, I64) -> (I64) = __moddi3;

    f32_add(F32, F32) -> (F32) = __addsf3 __aeabi_fadd;
    f32_sub(F32, F32) -> (F32) = __subsf3 __aeabi_fsub;
    f32_mul(F32, F32) -> (F32) = __mulsf3 __aeabi_fmul;
    f32_div(F32, F32) -> (F32) = __divsf3 __aeabi_fdiv;
    f32_rem(F32, F32) -> (F32) = fmodf;
    f32_sqrt(F32) -> (F32) = sqrtf;
    f32_order_or_above(F32, F32) -> (I32) = __eqsf2 __nesf2 __ltsf2 __lesf2;
    f32_order_or_below(F32, F32) -> (I32) = __gtsf2 __gesf2;
    f32_unordered(F32, F32) -> (I32) = __unordsf2 __aeabi_fcmpun;
    f32_eq(F32, F32) -> (I32) = __aeabi_fcmpeq;
    f32_lt(F32, F32) -> (I32) = __aeabi_fcmplt;
    f32_le(F32, F32) -> (I32) = __aeabi_fcmple;
    f32_gt(F32, F32) -> (I32) = __aeabi_fcmpgt;
    f32_ge(F32, F32) -> (I32) = __aeabi_fcmpge;
    f32_from_i32(I32) -> (F32) = __floatsisf __aeabi_i2f;
    f32_from_u32(U32) -> (F32) = __floatunsisf __aeabi_ui2f;
    f32_from_i64(I64) -> (F32) = __floatdisf __aeabi_l2f;
    f32_from_u64(U64) -> (F32) = __floatundisf __aeabi_ul2f;
    f32_to_32(F32) -> (U32) = __fixsfsi __fixunssfsi __aeabi_f2iz __aeabi_f2uiz;
    f32_to_64(F32) -> (U64) = __fixsfdi __fixunssfdi __aeabi_f2lz __aeabi_f2ulz;
    f32_to_f64(F32) -> (F64) = __extendsfdf2 __aeabi_f2d;

    f64_add(F64, F64) -> (F64) = __adddf3 __aeabi_dadd;
    f64_sub(F64, F64) -> (F64) = __subdf3 __aeabi_dsub;
    f64_mul(F64, F64) -> (F64) = __muldf3 __aeabi_dmul;
    f64_div(F64, F64) -> (F64) = __divdf3 __aeabi_ddiv;
    f64_rem(F64, F64) -> (F64) = fmod;
    f64_sqrt(F64) -> (F64) = sqrt;
    f64_order_or_above(F64, F64) -> (I32) = __eqdf2 __nedf2 __ltdf2 __ledf2;
    f64_order_or_below(F64, F64) -> (I32) = __gtdf2 __gedf2;
    f64_unordered(F64, F64) -> (I32) = __unorddf2 __aeabi_dcmpun;
    f64_eq(F64, F64) -> (I32) = __aeabi_dcmpeq;
    f64_lt(F64, F64) -> (I32) = __aeabi_dcmplt;
    f64_le(F64, F64) -> (I32) = __aeabi_dcmple;
    f64_gt(F64, F64) -> (I32) = __aeabi_dcmpgt;
    f64_ge(F64, F64) -> (I32) = __aeabi_dcmpge;
    f64_from_i32(I32) -> (F64) = __floatsidf __aeabi_i2d;
    f64_from_u32(U32) -> (F64) = __floatunsidf __aeabi_ui2d;
    f64_from_i64(I64) -> (F64) = __floatdidf __aeabi_l2d;
    f64_from_u64(U64) -> (F64) = __floatundidf __aeabi_ul2d;
    f64_to_32(F64) -> (U32) = __fixdfsi __fixunsdfsi __aeabi_d2iz __aeabi_d2uiz;
    f64_to_64(F64) -> (U64) = __fixdfdi __fixunsdfdi __aeabi_d2lz __aeabi_d2ulz;
    f64_to_f32(F64) -> (F32) = __truncdfsf2 __aeabi_d2f;
};

/// Whether LLVM may call a function of this name of its own accord. Other helpers start with two
/// underscores or are square roots, and the symbol of a native never equals such a name.
pub(super) fn is_reserved(symbol: &str) -> bool {
    matches!(symbol, "memcpy" | "memmove" | "memset" | "fmod" | "fmodf")
}

pub(super) fn routine_symbol(name: &str) -> String {
    format!("prelude.{name}")
}

/// Writes a call of a prelude entry, and returns the entry's function.
fn write_call(
    prelude: &Unit<'_>,
    entry: &str,
    arguments: &str,
    text: &mut String,
) -> Result<FuncId, ObjectError> {
    let interface = &prelude.program.module.interface;
    let id =
        interface.entry_named(entry).ok_or_else(|| ObjectError::MissingRoutine(entry.into()))?;
    let function = interface.entries[id].function;
    let (returned, symbol) = (prelude.return_type(function), prelude.symbol(function));
    put!(text, "  call {returned} @{symbol}({arguments}) alwaysinline");
    Ok(function)
}

/// Defines one of the copy or fill routines, and returns the prelude function that it calls.
pub(super) fn write_routine(
    prelude: &Unit<'_>,
    name: &str,
    text: &mut String,
) -> Result<FuncId, ObjectError> {
    let head = format!("define internal void @{}", routine_symbol(name));
    let arguments = if let Some(&(_, unit)) = FILL_ROUTINES.iter().find(|(it, _)| *it == name) {
        let value = format!("{} %value", type_name(unit));
        put!(text, "{head}(ptr %to, {value}, i64 %count) {COMMON_ATTRIBUTES} {{");
        format!("ptr %to, i64 %count, {value}")
    } else {
        // A value may be copied onto itself, and the prelude's two slices must be apart.
        put!(text, "{head}(ptr %to, ptr %from, i64 %count) {COMMON_ATTRIBUTES} {{");
        put!(
            text,
            "  %same = icmp eq ptr %to, %from\n  br i1 %same, label %end, label %copy\ncopy:"
        );
        "ptr %to, i64 %count, ptr %from, i64 %count".into()
    };
    let function = write_call(prelude, name, &arguments, text)?;
    put!(text, "  br label %end\nend:\n  ret void\n}}");
    Ok(function)
}

/// Defines a helper, and returns the prelude functions that it calls.
pub(super) fn write_helper(
    prelude: &Unit<'_>,
    symbol: &str,
    text: &mut String,
) -> Result<Vec<FuncId>, ObjectError> {
    match ARITHMETIC.iter().find(|helper| helper.symbols.contains(&symbol)) {
        Some(helper) => Ok(vec![write_arithmetic(prelude, symbol, helper, text)?]),
        None => write_memory_helper(prelude, symbol, text),
    }
}

/// Arm's run-time ABI passes floats in core registers, even where C does not.
fn convention(symbol: &str) -> &'static str {
    if symbol.starts_with("__aeabi_") { "arm_aapcscc" } else { "ccc" }
}

fn write_arithmetic(
    prelude: &Unit<'_>,
    symbol: &str,
    helper: &Arithmetic,
    text: &mut String,
) -> Result<FuncId, ObjectError> {
    let element = helper.results[0];
    let returned = match helper.results.len() {
        1 => type_name(element).into(),
        count => format!("[{count} x {}]", type_name(element)),
    };
    let numbered = || helper.parameters.iter().enumerate();
    let parameters = commas(numbered().map(|(index, ty)| format!("{} %p{index}", type_name(*ty))));
    let convention = convention(symbol);
    put!(
        text,
        "define dso_local {convention} {returned} @{symbol}({parameters}) {COMMON_ATTRIBUTES} {{"
    );
    put!(text, "  %result = alloca {returned}, align 8");
    let mut arguments = String::new();
    for (index, ty) in numbered() {
        put!(text, "  %bits{index} = bitcast {} %p{index} to i{}", type_name(*ty), ty.bits());
        arguments += &format!("i{} %bits{index}, ", ty.bits());
    }
    let function = write_call(prelude, helper.entry, &(arguments + "ptr %result"), text)?;
    put!(text, "  %value = load {returned}, ptr %result, align 8\n  ret {returned} %value\n}}");
    Ok(function)
}

/// LLVM calls these only for short ranges that it has split or merged itself.
fn write_memory_helper(
    prelude: &Unit<'_>,
    symbol: &str,
    text: &mut String,
) -> Result<Vec<FuncId>, ObjectError> {
    let size = type_name(prelude.size_type());
    let (parameters, fill) = match symbol.trim_end_matches(['4', '8']) {
        "memcpy" | "memmove" | "__aeabi_memcpy" | "__aeabi_memmove" => {
            (format!("ptr %from, {size} %bytes"), None)
        }
        "memset" => (format!("i8 %byte, {size} %bytes"), Some("%byte")),
        "__aeabi_memset" => (format!("{size} %bytes, i8 %byte"), Some("%byte")),
        "__aeabi_memclr" => (format!("{size} %bytes"), Some("0")),
        _ => return Err(ObjectError::MissingRoutine(symbol.into())),
    };
    put!(text, "define dso_local ptr @{symbol}(ptr %to, {parameters}) {COMMON_ATTRIBUTES} {{");
    let widen = if size == "i64" { "bitcast" } else { "zext" };
    put!(text, "  %count = {widen} {size} %bytes to i64");
    let slices = "ptr %to, i64 %count, ptr %from, i64 %count";
    let mut functions = Vec::new();
    if symbol.contains("memmove") {
        put!(
            text,
            "  %up = icmp ugt ptr %to, %from\n  br i1 %up, label %back, label %forth\nback:"
        );
        functions.push(write_call(prelude, "copy_backwards", slices, text)?);
        put!(text, "  ret ptr %to\nforth:");
    }
    let (entry, arguments) = match fill {
        Some(byte) => ("fill_u8", format!("ptr %to, i64 %count, i8 {byte}")),
        None => ("copy_u8", slices.into()),
    };
    functions.push(write_call(prelude, entry, &arguments, text)?);
    put!(text, "  ret ptr %to\n}}");
    Ok(functions)
}
