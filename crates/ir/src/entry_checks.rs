//! The checks with which an entry's function starts: slice lengths, then overlap among
//! references, the instance and the result.

use plimsoll_runtime::Scalar;
use plimsoll_runtime::ops::{BinaryOp, Comparison};

use crate::{Builder, FaultKind, Interface, Location, Op, Passing, Signature, Site, Value};

/// Memory that the host handed in, as `u64` values.
struct Extent {
    start: Value,
    end: Value,
    written: bool,
    location: Location,
}

impl Builder {
    /// Emits the entry checks on this function's parameters, which are the signature's
    /// arguments. `locations` has one element for each parameter; `result` is where the entry is
    /// declared. A parameter passed by value may overlap anything, so it must be read before the
    /// first write.
    pub fn check_entry(
        &mut self,
        interface: &mut Interface,
        signature: &Signature,
        locations: &[Location],
        result: Location,
    ) {
        let (start, bytes) = (self.emit(Scalar::Ptr, Op::Instance), Op::InstanceBytes);
        let bytes = self.emit(Scalar::U64, bytes);
        let mut extents = vec![self.extent(start, bytes, true, result)];

        let mut position = 0;
        for (parameter, &location) in signature.parameters.iter().zip(locations) {
            let size = self.int(Scalar::U64, interface.types[parameter.ty].bytes);
            match parameter.passing {
                Passing::Value => {}
                Passing::Reference { mutable } => {
                    extents.push(self.extent(self.parameter(position), size, mutable, location));
                }
                Passing::Slice { mutable, max_length } => {
                    let length = self.parameter(position + 1);
                    let longest = self.int(Scalar::U64, max_length);
                    let short_enough = self.compare(Comparison::Le, length, longest);
                    self.check_host(interface, short_enough, FaultKind::Slice, location);
                    let bytes = self.binary(BinaryOp::Mul, length, size);
                    extents.push(self.extent(self.parameter(position), bytes, mutable, location));
                }
            }
            position += interface.carrier(parameter).scalars().count();
        }
        if let Some(ty) = signature.result {
            let bytes = self.int(Scalar::U64, interface.types[ty].bytes);
            extents.push(self.extent(self.parameter(position), bytes, true, result));
        }

        for (count, later) in extents.iter().enumerate().skip(1) {
            let conflicting = extents[..count].iter().filter(|it| it.written || later.written);
            let apart: Vec<Value> = conflicting.map(|it| self.apart(it, later)).collect();
            let all = apart.into_iter().reduce(|a, b| self.binary(BinaryOp::And, a, b));
            let all = all.expect("everything is compared with the instance");
            self.check_host(interface, all, FaultKind::Overlap, later.location);
        }
    }

    fn extent(&mut self, pointer: Value, bytes: Value, written: bool, at: Location) -> Extent {
        let start = self.cast(pointer, Scalar::U64);
        Extent { start, end: self.binary(BinaryOp::Add, start, bytes), written, location: at }
    }

    /// Two ranges share the bytes from the later start to the earlier end.
    fn apart(&mut self, a: &Extent, b: &Extent) -> Value {
        let start = self.binary(BinaryOp::Max, a.start, b.start);
        let end = self.binary(BinaryOp::Min, a.end, b.end);
        self.compare(Comparison::Ge, start, end)
    }

    fn check_host(&mut self, interface: &mut Interface, ok: Value, kind: FaultKind, at: Location) {
        let site = Site { kind, location: at, guards_host: true, deep: false };
        self.check(ok, interface.sites.push(site));
    }
}
