//! The most that a host allows a module.

use super::Module;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Limits {
    /// Of one call of any entry, in the standard units.
    pub cost: u64,
    pub instance_bytes: u32,
    pub slots: u32,
}

impl Limits {
    pub const NONE: Self = Self { cost: u64::MAX, instance_bytes: u32::MAX, slots: u32::MAX };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the bytecode needs {needed} {unit}, and the host allows {allowed}")]
pub struct OverLimit {
    pub unit: &'static str,
    pub needed: u64,
    pub allowed: u64,
}

impl Module<'_> {
    /// Refuses a module whose figures, as the verifier derived them, pass a limit.
    pub fn within(self, limits: Limits) -> Result<Self, OverLimit> {
        let figures = [
            ("units of cost", self.worst.cost, limits.cost),
            (
                "bytes of instance",
                self.sections.instance_bytes.into(),
                limits.instance_bytes.into(),
            ),
            ("slots", self.worst.slots.into(), limits.slots.into()),
        ];
        let passed = figures.into_iter().find(|(_, needed, allowed)| needed > allowed);
        passed.map_or(Ok(self), |(unit, needed, allowed)| Err(OverLimit { unit, needed, allowed }))
    }
}
