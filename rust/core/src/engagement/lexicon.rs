//! The phrases of one language, by kind.

use hashbrown::HashMap;

use crate::tokens::Tokens;
use crate::{Error, Result};

/// A set of kinds of phrase, one bit each.
pub type Cues = u32;

/// The kinds of phrase. `engagement/languages/en.toml` says what each holds.
#[allow(missing_docs)]
pub mod cue {
    use super::Cues;

    /// The name of each bit. Saved models depend on this order.
    #[rustfmt::skip]
    pub const NAMES: [&str; 31] = [
        "function", "asking", "social", "yes_no", "correction", "negation", "giving_up", "alternative",
        "fallback", "no_match", "offer_of_help", "done", "prompt", "indifferent", "inquiry", "joining",
        "step", "harmless", "relating", "complaint", "doubt", "revision", "objection", "person", "praise",
        "apology", "refusal", "offer", "contrast", "naming", "common",
    ];
    pub const FUNCTION: Cues = 1 << 0;
    pub const ASKING: Cues = 1 << 1;
    pub const SOCIAL: Cues = 1 << 2;
    pub const YES_NO: Cues = 1 << 3;
    pub const CORRECTION: Cues = 1 << 4;
    pub const NEGATION: Cues = 1 << 5;
    pub const GIVING_UP: Cues = 1 << 6;
    pub const ALTERNATIVE: Cues = 1 << 7;
    pub const FALLBACK: Cues = 1 << 8;
    pub const NO_MATCH: Cues = 1 << 9;
    pub const OFFER_OF_HELP: Cues = 1 << 10;
    pub const DONE: Cues = 1 << 11;
    pub const PROMPT: Cues = 1 << 12;
    pub const INDIFFERENT: Cues = 1 << 13;
    pub const INQUIRY: Cues = 1 << 14;
    pub const JOINING: Cues = 1 << 15;
    pub const STEP: Cues = 1 << 16;
    pub const HARMLESS: Cues = 1 << 17;
    pub const RELATING: Cues = 1 << 18;
    pub const COMPLAINT: Cues = 1 << 19;
    pub const DOUBT: Cues = 1 << 20;
    pub const REVISION: Cues = 1 << 21;
    pub const OBJECTION: Cues = 1 << 22;
    pub const PERSON: Cues = 1 << 23;
    pub const PRAISE: Cues = 1 << 24;
    pub const APOLOGY: Cues = 1 << 25;
    pub const REFUSAL: Cues = 1 << 26;
    pub const OFFER: Cues = 1 << 27;
    pub const CONTRAST: Cues = 1 << 28;
    pub const NAMING: Cues = 1 << 29;

    /// The kinds that point to a failure.
    #[rustfmt::skip]
    pub const TROUBLE: Cues = CORRECTION | NEGATION | GIVING_UP | FALLBACK | COMPLAINT | DOUBT | REVISION
        | OBJECTION | PERSON | APOLOGY | REFUSAL;
}

/// Words are compared by this many characters, which stands in for a stemmer in any language.
const STEM: usize = 4;

/// Adds a value to a hash. Saved models depend on it.
#[inline(always)]
pub fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(23) ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// The hashes of a token and of its stem. Apostrophes do not count, and a number is its own stem.
#[inline]
pub fn hashes(token: &str) -> (u64, u64) {
    let mut characters = token.chars().filter(|c| *c != '\'').map(u64::from);
    let stem = characters.by_ref().take(STEM).fold(1, mix);
    let whole = characters.fold(stem, mix);
    (whole, if is_number(token) { whole } else { stem })
}

/// Whether a token starts with a digit.
pub fn is_number(token: &str) -> bool {
    token.as_bytes().first().is_some_and(u8::is_ascii_digit)
}

/// Phrases, as a trie over the hashes of their words.
#[derive(Debug, Default)]
pub struct Lexicon {
    /// For each prefix of a phrase: the kinds of phrase that end there, and whether a longer phrase
    /// continues.
    starts: HashMap<u64, (Cues, bool)>,
}

impl Lexicon {
    /// Adds a phrase of the kind `name`.
    pub fn add(&mut self, name: &str, phrase: &str) -> Result<()> {
        let bit = cue::NAMES.iter().position(|known| *known == name);
        let bit = bit.ok_or_else(|| Error::Input(format!("{name:?} is not a kind of phrase")))?;
        let tokens = Tokens::of(phrase);
        if tokens.is_empty() {
            return Err(Error::Input(format!("the {name} phrase {phrase:?} holds no word")));
        }
        let mut hash = 0;
        for (at, token) in tokens.iter().enumerate() {
            hash = mix(hash, hashes(token).0);
            let (cues, goes_on) = self.starts.entry(hash).or_default();
            if at + 1 == tokens.len() {
                *cues |= 1 << bit;
            } else {
                *goes_on = true;
            }
        }
        Ok(())
    }

    /// The kinds of the phrase whose words [`mix`] to `hash`, and whether a longer phrase starts with it.
    #[inline(always)]
    pub fn get(&self, hash: u64) -> Option<(Cues, bool)> {
        self.starts.get(&hash).copied()
    }
}
