//! Whose bytecode a host will run. Signatures are checked before any of the code is read.

use super::LoadError;
use crate::bytecode::{SIGNATURE_BYTES, Sections};

#[derive(Clone, Copy, Debug)]
pub enum Trust<'a> {
    /// The host holds no keys. It runs any program but a `signed` one.
    Unsigned,
    /// The host runs only what one of these Ed25519 public keys has signed.
    /// Without the feature `signatures`, that is nothing.
    Keys(&'a [[u8; 32]]),
    /// The host vouches for the bytes itself: it has just compiled them, say.
    Authentic,
}

impl Trust<'_> {
    pub(super) fn admit(self, file: &[u8], sections: &Sections) -> Result<(), LoadError> {
        match self {
            Self::Unsigned if sections.needs_signature => Err(LoadError::NoKeys),
            Self::Unsigned | Self::Authentic => Ok(()),
            Self::Keys(keys) => {
                let signature = sections.signature.ok_or(LoadError::Unsigned)?;
                let message = &file[..file.len() - signature.len()];
                let signed = keys.iter().any(|key| has_signed(key, message, signature));
                signed.then_some(()).ok_or(LoadError::Untrusted)
            }
        }
    }
}

#[cfg(feature = "signatures")]
fn has_signed(key: &[u8; 32], message: &[u8], signature: &[u8; SIGNATURE_BYTES]) -> bool {
    let key = ed25519_dalek::VerifyingKey::from_bytes(key);
    key.and_then(|key| key.verify_strict(message, &signature.into())).is_ok()
}

#[cfg(not(feature = "signatures"))]
fn has_signed(_: &[u8; 32], _: &[u8], _: &[u8; SIGNATURE_BYTES]) -> bool {
    false
}
