//! A compiler for real-time code whose bounds are read off the machine code that ships.
//!
//! ```
//! use plimsoll::{Builtins, EngineKind, Options, Source, Value};
//!
//! let source = Source::new("double.plim", "fn main(x: i32) -> i32 { x * 2 }");
//! let compiled = plimsoll::compile(source, &Options::default())?;
//! let main = compiled.interface().entry_named("main").unwrap();
//! let mut instance = compiled.instantiate(EngineKind::Vm)?;
//! let reply = instance.call(main, &mut [Value::Int(21)], &mut Builtins::new(std::io::stdout()))?;
//! assert_eq!(reply.value, Value::Int(42));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod audit;
pub mod bounds;
mod builtins;
pub mod cargo;
mod compile;
pub mod embed;
pub mod engine;
pub mod explain;
mod instance;
mod keys;
pub mod measure;
mod native_build;
mod processor;
mod read;
mod source;
mod table;
pub mod value;
mod verdicts;
mod witness;

pub use audit::{Audit, AuditError, AuditOptions, Rejection, audit};
pub use builtins::{Builtins, NativeRefusal};
pub use compile::{Analysis, Compiled, Options, Sealed, analyse, compile, with_large_stack};
pub use engine::{Engine, EngineError, EngineKind};
pub use instance::{CallError, Fault, Host, Instance, Reply};
pub use keys::{KeyError, PrivateKey, PublicKey};
pub use native_build::{BuildError, NativeBuild, NativeOptions, timing_model};
pub use plimsoll_codegen::Target;
pub use plimsoll_ir as ir;
pub use plimsoll_syntax::{Diagnostic, Severity, Sources};
pub use read::{ReadError, read_file, read_text};
pub use source::Source;
pub use value::Value;
pub use verdicts::CheckReport;
