//! Pseudonyms for ids: a keyed hash, spelled in letters.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// How many bytes of the hash a pseudonym shows, at two letters each.
const SHOWN: usize = 8;

/// Hexadecimal digits with letters in place of 0 to 9, so that no pseudonym is masked again, or taken for a
/// number by a spreadsheet.
const LETTERS: &[u8; 16] = b"ghijklmnopabcdef";

/// Makes the pseudonyms of one secret key.
pub struct Pseudonyms(Hmac<Sha256>);

impl Pseudonyms {
    /// Prepares the key once for all ids.
    pub fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes a key of any length"))
    }

    /// The first bytes of an id's HMAC-SHA-256, as letters. White space around the id is ignored.
    pub fn of(&self, id: &str) -> String {
        let hash = self.0.clone().chain_update(id.trim()).finalize().into_bytes();
        let digits = hash[..SHOWN].iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
        digits.map(|digit| char::from(LETTERS[usize::from(digit)])).collect()
    }
}
