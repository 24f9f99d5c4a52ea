//! The test that raw arguments must pass before generated code may follow their pointers.

use plimsoll_ir::{Carrier, Interface, Passing, Signature};

/// What an entry's arguments must be, worked out once, as a call may take only nanoseconds.
pub(super) struct Expected {
    pub count: usize,
    pointers: Vec<Pointer>,
}

struct Pointer {
    position: usize,
    /// Of the value, or of one element.
    bytes: u64,
    /// A power of two.
    align: u64,
    /// Where the next argument is a length: the most at which the entry reads the elements.
    longest: Option<u64>,
}

impl Expected {
    pub(super) fn of(signature: &Signature, interface: &Interface) -> Self {
        let pointer = |position, ty, longest| {
            let plimsoll_ir::Type { bytes, align, .. } = interface.types[ty];
            Pointer { position, bytes: bytes.into(), align: align.max(1).into(), longest }
        };
        let (mut count, mut pointers) = (0, Vec::new());
        for parameter in &signature.parameters {
            let carrier = interface.carrier(parameter);
            pointers.extend(match (carrier, parameter.passing) {
                (Carrier::Pointer, _) => Some(pointer(count, parameter.ty, None)),
                (_, Passing::Slice { max_length, .. }) => {
                    Some(pointer(count, parameter.ty, Some(max_length.into())))
                }
                (Carrier::PointerAndLength, _) => {
                    Some(Pointer { position: count, bytes: 1, align: 1, longest: Some(u64::MAX) })
                }
                _ => None,
            });
            count += carrier.scalars().count();
        }
        pointers.extend(signature.result.map(|ty| pointer(count, ty, None)));
        Self { count: count + usize::from(signature.result.is_some()), pointers }
    }

    /// Whether there is one argument for each C parameter, and each pointer is to a value that is
    /// aligned and wholly in `host`. The entry itself refuses a slice that is too long.
    #[inline]
    pub(super) fn is_met(&self, arguments: &[u64], host: &[u8]) -> bool {
        let (start, room) = (host.as_ptr().addr() as u64, host.len() as u64);
        let holds = |it: &Pointer| {
            let length = match it.longest {
                None => it.bytes,
                Some(longest) if arguments[it.position + 1] > longest => 0,
                Some(_) => arguments[it.position + 1].saturating_mul(it.bytes),
            };
            let pointer = arguments[it.position];
            let is_inside = length <= room && pointer.wrapping_sub(start) <= room - length;
            length == 0 || (is_inside && pointer & (it.align - 1) == 0)
        };
        arguments.len() == self.count && self.pointers.iter().all(holds)
    }
}
