//! A running program that is called with [`Value`]s, on any engine.

use std::fmt;
use std::ops::Range;

use plimsoll_ir::{
    EntryId, FaultKind, FieldId, Interface, Location, Memory, Native, NativeId, Natives, Parameter,
    Passing, SiteId, Status, TypeKind,
};

use crate::value::bytes::{Reader, Region, Writer, split_arguments};
use crate::value::parameter_type_name;
use crate::{Engine, EngineError, Value};

/// The most text that natives can hand to the program in one call.
const NATIVE_TEXT_BYTES: usize = 1 << 20;

/// The host's side of a program's natives.
pub trait Host {
    /// Gives the result, or a non-zero error code. Changes to a `&mut` argument reach the program.
    fn call(&mut self, native: &Native, arguments: &mut [Value]) -> Result<Value, i32>;
}

impl<F: FnMut(&Native, &mut [Value]) -> Result<Value, i32>> Host for F {
    fn call(&mut self, native: &Native, arguments: &mut [Value]) -> Result<Value, i32> {
        self(native, arguments)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub value: Value,
    /// A `yield main` has finished, and this is its last output.
    pub done: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub file: String,
    pub location: Location,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Location { line, column, .. } = self.location;
        write!(f, "{} at {}:{line}:{column}", self.kind.name(), self.file)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("fault: {0}")]
    Fault(Fault),
    #[error("`{entry}` takes {wanted} values, not {given}")]
    ArgumentCount { entry: String, wanted: usize, given: usize },
    #[error("the value for `{name}` is not of type `{wanted}`")]
    Argument { name: String, wanted: String },
    #[error("what the native `{0}` gave does not fit its signature")]
    NativeResult(String),
    /// Only bytecode from another compiler can cause this.
    #[error("the program's answer does not fit its interface")]
    Answer,
    #[error(transparent)]
    Engine(#[from] EngineError),
}

pub struct Instance<'a> {
    interface: &'a Interface,
    engine: Box<dyn Engine + 'a>,
    /// Arguments, the result, then text. Words keep it aligned.
    buffer: Vec<u64>,
    native_text_bytes: usize,
}

impl<'a> Instance<'a> {
    pub fn new(interface: &'a Interface, engine: impl Engine + 'a) -> Self {
        let has_text = interface.types.values().any(|ty| ty.kind == TypeKind::Text);
        let native_text_bytes =
            if has_text && !interface.natives.is_empty() { NATIVE_TEXT_BYTES } else { 0 };
        Self { interface, engine: Box::new(engine), buffer: Vec::new(), native_text_bytes }
    }

    pub fn interface(&self) -> &'a Interface {
        self.interface
    }

    /// For calls that skip the conversion of values.
    ///
    /// # Safety
    /// Native code trusts three things that the engine cannot check. A pointer inside an argument or
    /// a native's result is valid. A native writes only where its arguments allow. A private field is
    /// given only a value that the program could have left there.
    #[doc(hidden)]
    #[allow(unsafe_code)]
    pub unsafe fn engine(&mut self) -> &mut dyn Engine {
        &mut *self.engine
    }

    pub(crate) fn raw(&self) -> &dyn Engine {
        &*self.engine
    }

    /// Calls an entry, or takes one step of a stream. Each `&mut` argument is replaced by what the
    /// program left in it, also after a fault.
    pub fn call(
        &mut self,
        entry: EntryId,
        values: &mut [Value],
        host: &mut dyn Host,
    ) -> Result<Reply, CallError> {
        let interface = self.interface;
        let signature = &interface.entries[entry].signature;
        let (wanted, given) = (signature.parameters.len(), values.len());
        if wanted != given {
            return Err(CallError::ArgumentCount {
                entry: interface.entries[entry].name.clone(),
                wanted,
                given,
            });
        }

        let room = |parameter: &Parameter, value: &Value| {
            let count = if let Passing::Slice { .. } = parameter.passing {
                value.slice_length()
            } else {
                1
            };
            (interface.types[parameter.ty].bytes as usize * count).next_multiple_of(8)
        };
        let pairs = || signature.parameters.iter().zip(&*values);
        let result_bytes = signature.result.map_or(0, |ty| interface.types[ty].bytes as usize);
        let text_offset = pairs().map(|(it, value)| room(it, value)).sum::<usize>() + result_bytes;
        let text_bytes =
            values.iter().map(Value::text_bytes).sum::<usize>() + self.native_text_bytes;
        self.buffer.resize((text_offset + text_bytes).div_ceil(8), 0);
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.buffer);
        let mut region = Region { address: self.engine.address(bytes), bytes };

        let mut at = region.address;
        let mut text = at + text_offset as u64..at + region.bytes.len() as u64;
        let mut writer = Writer { interface, memory: &mut region, text: &mut text };
        let mut arguments = Vec::with_capacity(2 * wanted + 1);
        for (parameter, value) in pairs() {
            writer.argument(value, parameter, at, &mut arguments).ok_or_else(|| {
                CallError::Argument {
                    name: parameter.name.clone(),
                    wanted: parameter_type_name(interface, parameter),
                }
            })?;
            at += room(parameter, value) as u64;
        }
        arguments.extend(signature.result.map(|_| at));

        let mut natives = HostNatives { interface, host, text, misfit: None };
        let status = self.engine.call(entry, &arguments, region.bytes, &mut natives)?;
        if let Some(native) = natives.misfit {
            return Err(CallError::NativeResult(native.name.clone()));
        }

        let memory = |pointer, length| {
            region.bytes(pointer, length).or_else(|| self.engine.bytes(pointer, length))
        };
        let reader = Reader { interface, memory: &memory };
        for ((parameter, carried), value) in
            split_arguments(interface, &signature.parameters, &arguments).zip(values)
        {
            if parameter.passing.is_mutable() {
                *value = reader.argument(parameter, carried).ok_or(CallError::Answer)?;
            }
        }
        if let Some(site) = status.site() {
            return Err(Fault::at(interface, site).map_or(CallError::Answer, CallError::Fault));
        }
        let value = signature.result.map_or(Some(Value::Unit), |ty| reader.read_at(ty, at));
        Ok(Reply { value: value.ok_or(CallError::Answer)?, done: status == Status::DONE })
    }

    /// The value of a data field, where it has a type that a host can read and holds a value of it.
    pub fn field(&mut self, field: FieldId) -> Option<Value> {
        let reader = Reader { interface: self.interface, memory: &|_, _| None };
        reader.read(self.interface.fields[field].ty?, self.engine.field(field))
    }

    /// Writes a shared field, and says whether it is one and the value fits it.
    #[must_use]
    pub fn set_field(&mut self, field: FieldId, value: &Value) -> bool {
        let described = &self.interface.fields[field];
        let Some(ty) =
            described.ty.filter(|_| described.visibility == plimsoll_ir::Visibility::Shared)
        else {
            return false;
        };
        let mut bytes = vec![0; described.bytes as usize];
        let memory = &mut Region { address: 0, bytes: &mut bytes };
        let written =
            Writer { interface: self.interface, memory, text: &mut (0..0) }.write(value, ty, 0);
        written.map(|()| self.engine.field(field).copy_from_slice(&bytes)).is_some()
    }
}

impl Fault {
    /// The fault that a status names, if the interface has that site.
    pub fn at(interface: &Interface, site: u32) -> Option<Fault> {
        let site = interface.sites.get(SiteId::from_u32(site))?;
        let file = interface.files.get(site.location.file as usize)?.clone();
        Some(Fault { kind: site.kind, file, location: site.location })
    }
}

struct HostNatives<'a, 'h> {
    interface: &'a Interface,
    host: &'h mut dyn Host,
    text: Range<u64>,
    misfit: Option<&'a Native>,
}

impl HostNatives<'_, '_> {
    fn convert_and_call(
        &mut self,
        native: &Native,
        arguments: &[u64],
        memory: &mut dyn Memory,
    ) -> Option<i32> {
        let interface = self.interface;
        let carried = || split_arguments(interface, &native.signature.parameters, arguments);
        let reader = Reader { interface, memory: &|pointer, length| memory.bytes(pointer, length) };
        let mut values: Vec<Value> =
            carried().map(|(it, bits)| reader.argument(it, bits)).collect::<Option<_>>()?;
        let result = self.host.call(native, &mut values);

        let mut writer = Writer { interface, memory, text: &mut self.text };
        for ((parameter, bits), value) in
            carried().zip(&values).filter(|(it, _)| it.0.passing.is_mutable())
        {
            let same_length =
                bits.get(1).is_none_or(|&length| length == value.slice_length() as u64);
            writer.parameter(same_length.then_some(value)?, parameter, *bits.first()?)?;
        }
        match (result, native.signature.result) {
            (Ok(value), Some(ty)) => writer.write(&value, ty, *arguments.last()?).map(|()| 0),
            (Ok(_), None) => Some(0),
            (Err(code), _) => (code != 0).then_some(code),
        }
    }
}

impl Natives for HostNatives<'_, '_> {
    fn call(&mut self, native: u32, arguments: &[u64], memory: &mut dyn Memory) -> i32 {
        let Some(native) = self.interface.natives.get(NativeId::from_u32(native)) else {
            return -1;
        };
        self.convert_and_call(native, arguments, memory).unwrap_or_else(|| {
            self.misfit.get_or_insert(native);
            -1
        })
    }
}
