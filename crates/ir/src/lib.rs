//! The intermediate representation of Plimsoll.
