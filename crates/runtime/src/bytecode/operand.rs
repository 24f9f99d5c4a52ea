//! The kinds of operand. A kind fixes the operand's width and what the verifier demands of it.

/// In place of a site: a failed index check is the bytecode's own error, not the program's fault.
pub const NO_SITE: u32 = u32::MAX;

/// Whether an operand stands for the register of a link. In any one handler it is a constant.
#[derive(Clone, Copy)]
pub(crate) struct Linked(pub(crate) bool);

macro_rules! operand_kinds {
    ($($(#[$doc:meta])* $name:ident($raw:ty),)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($(#[$doc])* $name,)* }

        impl Kind {
            pub const fn bytes(self) -> usize {
                match self { $(Self::$name => size_of::<$raw>(),)* }
            }
        }

        $(
            #[derive(Clone, Copy)]
            #[allow(dead_code, reason = "only slots can be linked")]
            pub(crate) struct $name(pub(crate) $raw, pub(crate) Linked);

            impl $name {
                /// `to_link` counts down the operands before the linked one.
                #[inline(always)]
                pub(crate) fn fetch(core: &mut crate::vm::Core, to_link: &mut u8) -> Self {
                    let linked = Linked(*to_link == 0);
                    *to_link = to_link.wrapping_sub(1);
                    Self(Self::from_le_bytes(core.fetch()).0, linked)
                }

                #[inline(always)]
                pub(crate) fn from_le_bytes(bytes: [u8; size_of::<$raw>()]) -> Self {
                    Self(<$raw>::from_le_bytes(bytes), Linked(false))
                }
            }
        )*
    };
}

operand_kinds! {
    /// A slot that is read.
    In(u16),
    /// A slot that is written, after all others are read. Never slot 0, the link to the caller.
    Out(u16),
    /// A slot that is read and then written.
    InOut(u16),
    /// The slot that counts down a loop's passes. No other kind of operand can name it.
    Counter(u16),
    /// The size of the function's own frame, in slots.
    Frame(u16),
    /// A value, in canonical bits.
    Immediate(u64),
    /// The most passes that a loop may make.
    Cap(u64),
    /// A distance forwards, from the end of the instruction's operands.
    Target(u32),
    /// A distance backwards, from the end of the instruction.
    Back(u32),
    /// The index of a fault site, or [`NO_SITE`].
    Site(u32),
    /// The index of a function that comes before this one.
    Function(u32),
    /// The index of a native.
    Native(u32),
    /// How many `In` slots follow the instruction.
    Arguments(u16),
    /// How many `Target`s follow the instruction.
    Targets(u32),
    /// An offset in the instance, which holds all that the instruction can reach from it.
    Base(u32),
    /// The number of elements at a `Base`.
    Length(u32),
    /// The distance between elements.
    Stride(u32),
    /// Bytes to add to a pointer.
    Offset(u32),
    /// How many bytes are written.
    Bytes(u32),
    /// The index of an integer type in [`crate::Scalar::ALL`].
    Integer(u16),
    /// The index of an integer or float type in [`crate::Scalar::ALL`].
    Number(u16),
    /// An index in [`crate::ops::UnaryOp::ALL`].
    UnaryOperator(u16),
    /// An index in [`crate::ops::BinaryOp::ALL`].
    BinaryOperator(u16),
}

impl Kind {
    /// For a count, the kind of the elements that follow the instruction.
    pub const fn element(self) -> Option<Self> {
        match self {
            Self::Arguments => Some(Self::In),
            Self::Targets => Some(Self::Target),
            _ => None,
        }
    }
}
