//! What every engine and its host agree on: how a call ends, and how natives are reached.

/// How a call into a program ended. It is the `uint32_t` that the C interface returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub u32);

impl Status {
    pub const OK: Self = Self(0);
    /// A `yield main` has handed out its last output.
    pub const DONE: Self = Self(u32::MAX);

    /// A fault at the site with this index.
    pub const fn fault(site: u32) -> Self {
        Self(site + 1)
    }

    /// The index of the site that faulted.
    pub const fn site(self) -> Option<u32> {
        match self {
            Self::OK | Self::DONE => None,
            Self(number) => Some(number - 1),
        }
    }
}

/// The memory that an engine's pointers name. An access that it does not allow gives `None`.
pub trait Memory {
    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]>;
    fn bytes_mut(&mut self, pointer: u64, length: usize) -> Option<&mut [u8]>;
}

/// The host's side of a program's natives.
pub trait Natives {
    /// Runs the native with this index. `arguments` are those of its C function, in canonical
    /// bits. Returns 0, or the native's error code.
    fn call(&mut self, native: u32, arguments: &[u64], memory: &mut dyn Memory) -> i32;
}
