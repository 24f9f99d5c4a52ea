//! Ed25519 keys for signing bytecode. As text, a key is a label and 32 bytes in hexadecimal; the
//! label keeps a private key from being handed out as a public one.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use ed25519_dalek::{Signer, SigningKey};
use plimsoll_runtime::bytecode::SIGNATURE_BYTES;

const PRIVATE: &str = "plimsoll-private-key";
const PUBLIC: &str = "plimsoll-public-key";

pub struct PrivateKey(SigningKey);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(pub [u8; 32]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected `{label}` and 64 hexadecimal digits, as `plimsoll keygen` writes")]
pub struct KeyError {
    label: &'static str,
}

fn parse(text: &str, label: &'static str) -> Result<[u8; 32], KeyError> {
    let digits = text.trim().strip_prefix(label).ok_or(KeyError { label })?;
    hex::FromHex::from_hex(digits.trim()).map_err(|_| KeyError { label })
}

impl PrivateKey {
    /// Draws a key from the system's source of randomness.
    pub fn generate() -> std::io::Result<Self> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed)?;
        Ok(Self(SigningKey::from_bytes(&seed)))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    /// The secret as text. It is no `Display`, so that it reaches no log by accident.
    pub fn reveal(&self) -> String {
        format!("{PRIVATE} {}", hex::encode(self.0.as_bytes()))
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; SIGNATURE_BYTES] {
        self.0.sign(message).to_bytes()
    }
}

impl FromStr for PrivateKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        Ok(Self(SigningKey::from_bytes(&parse(text, PRIVATE)?)))
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        parse(text, PUBLIC).map(Self)
    }
}

impl Display for PublicKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{PUBLIC} {}", hex::encode(self.0))
    }
}
