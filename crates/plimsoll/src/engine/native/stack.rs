//! Generated code has no stack probes, so a large frame could step over the guard page below a
//! thread's stack. Its bound says beforehand whether the thread has room.

use plimsoll_machine::Report;

/// Half of the smallest guard.
const HARMLESS_BYTES: usize = 2048;
/// For the way into the code, and for natives.
const SPARE_BYTES: usize = 64 << 10;

/// The most stack that an object's own code takes.
#[derive(Clone, Copy, Default)]
pub(super) struct StackNeed(usize);

impl StackNeed {
    pub(super) fn of(report: &Report) -> Self {
        let bounds = report.entries.iter().filter_map(|entry| entry.stack_bytes.own());
        Self(bounds.max().unwrap_or(0) as usize)
    }

    #[inline(always)]
    pub(super) fn is_harmless(self) -> bool {
        self.0 <= HARMLESS_BYTES
    }

    /// Runs `enter` on a new stack, if this one is too small.
    #[inline(always)]
    pub(super) fn meet<T>(self, enter: impl FnOnce() -> T) -> T {
        if self.is_harmless() {
            return enter();
        }
        stacker::maybe_grow(self.0 + SPARE_BYTES, self.0 + 16 * SPARE_BYTES, enter)
    }
}
