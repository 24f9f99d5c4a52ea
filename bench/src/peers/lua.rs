//! Lua 5.4 and LuaJIT's interpreter. Both are opened at run time, as their symbols clash.
//!
//! `NAME.lua` returns a function that takes each of the kernel's arguments, and its result, as a flat
//! table of numbers. Lua has only 64-bit floats, so `f32` results are compared with a tolerance.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::{fs, ptr};

use anyhow::{Result, bail};
use libloading::Library;
use plimsoll::ir::Scalar;

use super::Task;
use crate::contest::Contestant;

pub struct Dialect {
    library: &'static str,
    protected_call: &'static [u8],
    /// Whether it has integer division and bitwise operators.
    has_integers: bool,
}

pub const LUA_5_4: Dialect =
    Dialect { library: "liblua5.4.so.0", protected_call: b"lua_pcallk", has_integers: true };
pub const LUAJIT: Dialect =
    Dialect { library: "libluajit-5.1.so.2", protected_call: b"lua_pcall", has_integers: false };

const SYNTAX_ERROR: c_int = 3;

const DRIVER: &str = "
if jit then jit.off() end
local unpack = unpack or table.unpack
kernel(unpack(arguments))
for a, wanted in ipairs(expected) do
  for i, number in ipairs(wanted) do
    local found = arguments[a][i]
    assert(found == number or math.abs(found - number) <= tolerance, 'Lua and C disagree')
  end
end
local a, b, c, d = unpack(arguments)
return function(times) for _ = 1, times do kernel(a, b, c, d) end end";

type State = *mut c_void;
/// LuaJIT's function has only the first four parameters, and ignores the others.
type ProtectedCall =
    unsafe extern "C" fn(State, c_int, c_int, c_int, isize, *const c_void) -> c_int;

fn tables(task: &Task, buffer: &[u8]) -> String {
    let table = |((bytes, _), &scalar): (&(std::ops::Range<usize>, _), &Scalar)| {
        let numbers =
            buffer[bytes.clone()].chunks(scalar.bytes() as usize).map(|it| scalar.read(it));
        let number = |bits| {
            if scalar.is_float() {
                format!("{:?},", scalar.float(bits))
            } else {
                format!("{},", bits as i64)
            }
        };
        format!("{{{}}},", numbers.map(number).collect::<String>())
    };
    task.workload.arguments.iter().zip(&task.workload.scalars).map(table).collect()
}

pub fn enter(task: &Task, dialect: Dialect) -> Result<Option<Contestant<'static>>> {
    let script = fs::read_to_string(task.kernel.path("lua"))?;
    let (arguments, expected) = (tables(task, &task.workload.initial), tables(task, task.expected));
    let tolerance = if task.workload.scalars.contains(&Scalar::F32) { 1e-4 } else { 0.0 };
    let chunk = format!(
        "local kernel = (function() {script} end)()
        local arguments, expected, tolerance = {{{arguments}}}, {{{expected}}}, {tolerance}{DRIVER}"
    );
    let function = load(dialect, &chunk)?;
    Ok(function
        .map(|mut function| Box::new(move |_: &mut [u8], times| function(times)) as Contestant))
}

/// Runs a chunk that returns a function of one integer. Gives `None` if the dialect cannot parse it.
pub fn load(
    dialect: Dialect,
    chunk: &str,
) -> Result<Option<impl FnMut(u32) -> Result<()> + use<>>> {
    let chunk = CString::new(chunk)?;
    // SAFETY: these are the signatures of Lua's C API. The state is used by this thread alone, and
    // the closure keeps the library open. Calls are protected, so no error unwinds into Rust.
    unsafe {
        let library = Library::new(dialect.library)?;
        let state = library.get::<unsafe extern "C" fn() -> State>(b"luaL_newstate")?();
        library.get::<unsafe extern "C" fn(State)>(b"luaL_openlibs")?(state);
        let load = *library
            .get::<unsafe extern "C" fn(State, *const c_char) -> c_int>(b"luaL_loadstring")?;
        let text = *library
            .get::<unsafe extern "C" fn(State, c_int, *mut usize) -> *const c_char>(
                b"lua_tolstring",
            )?;
        let push_copy = *library.get::<unsafe extern "C" fn(State, c_int)>(b"lua_pushvalue")?;
        let push_integer = *library.get::<unsafe extern "C" fn(State, i64)>(b"lua_pushinteger")?;
        let call = *library.get::<ProtectedCall>(dialect.protected_call)?;
        let checked = move |status| match status {
            0 => Ok(()),
            _ => bail!("{}", CStr::from_ptr(text(state, -1, ptr::null_mut())).to_string_lossy()),
        };
        match load(state, chunk.as_ptr()) {
            SYNTAX_ERROR if !dialect.has_integers => return Ok(None),
            status => checked(status)?,
        }
        checked(call(state, 0, 1, 0, 0, ptr::null()))?;
        Ok(Some(move |argument: u32| {
            let _open = &library;
            push_copy(state, -1);
            push_integer(state, argument.into());
            checked(call(state, 1, 0, 0, 0, ptr::null()))
        }))
    }
}
