//! The phrases of several languages, and which of them a dialogue is in.

use hashbrown::{HashMap, HashSet};

use super::lexicon::{Lexicon, hashes};
use crate::tokens::Tokens;
use crate::{Error, Result};

const MOST: usize = 32;
/// Only this many bytes of each text are looked at.
const SAMPLE: usize = 240;
/// Detection stops early at this many known words, if they are at least a third of all words and none is
/// foreign.
const SETTLED: u32 = 5;
/// In a dialogue with at least this many distinct words, an eighth must be known for the language to count as
/// known.
const MANY: usize = 16;

/// A set of languages, one bit each.
type Set = u32;

/// Phrases by language. Each dialogue is read with the phrases of one language only, since a word such as
/// "die" or "was" means different things in English and German.
#[derive(Debug, Default)]
pub struct Languages {
    lexicons: Vec<Lexicon>,
    /// For each word, the languages whose phrases contain it. The set is empty for a foreign word, which is a
    /// common word of a language that has no phrases.
    words: HashMap<u64, Set>,
    /// The languages whose phrases hold a letter outside ASCII, by its [`alphabet_key`].
    letters: HashMap<u32, Set>,
}

/// The key for a letter. Each Latin letter has its own key. The letters of any other script share one key.
fn alphabet_key(letter: char) -> u32 {
    match letter {
        ..'\u{370}' | '\u{1e00}'..='\u{1eff}' => letter.into(),
        '\u{3005}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'.. => 0x4e00, // Han
        '\u{3040}'..='\u{30ff}' => 0x3040,                              // Kana
        '\u{ac00}'..='\u{d7ff}' => 0xac00,                              // Hangul
        // Most other scripts fill one block of 128.
        _ => u32::from(letter) | 0x7f,
    }
}

fn letters(token: &str) -> impl Iterator<Item = u32> {
    token.chars().filter(|c| !c.is_ascii() && c.is_alphabetic()).map(alphabet_key)
}

impl Languages {
    /// Adds a language, from the kind and the text of each phrase. A tie goes to the earlier language.
    pub fn add<'a>(&mut self, phrases: impl Iterator<Item = (&'a str, &'a str)>) -> Result<()> {
        if self.lexicons.len() == MOST {
            return Err(Error::Input(format!("there may be phrases for at most {MOST} languages")));
        }
        let (bit, mut lexicon) = (1 << self.lexicons.len(), Lexicon::default());
        for (kind, phrase) in phrases {
            lexicon.add(kind, phrase)?;
            // A user's own fallback phrases are added to every language, so their words cannot identify a
            // language.
            for token in Tokens::of(phrase).iter().filter(|_| kind != "fallback") {
                *self.words.entry(hashes(token).0).or_default() |= bit;
                letters(token).for_each(|letter| *self.letters.entry(letter).or_default() |= bit);
            }
        }
        self.lexicons.push(lexicon);
        Ok(())
    }

    /// Adds common words of languages that have no phrases, so that dialogues in those languages can be
    /// recognised.
    pub fn add_foreign(&mut self, words: &str) {
        for token in Tokens::of(words).iter() {
            self.words.entry(hashes(token).0).or_default();
        }
    }

    /// The phrases of the language at a position.
    pub fn lexicon(&self, language: usize) -> &Lexicon {
        &self.lexicons[language]
    }

    /// The languages that a word is evidence for. The set is empty for a foreign word. Returns `None` if the
    /// word gives no evidence either way.
    fn votes(&self, token: &str, hash: u64) -> Option<Set> {
        if token.is_ascii() {
            return self.words.get(&hash).copied();
        }
        let of_letter = |letter| self.letters.get(&letter).copied().unwrap_or_default();
        let spelling = letters(token).map(of_letter).reduce(|a, b| a & b);
        // For a non-Latin word, go by its script. Only a few Chinese characters happen to occur in the
        // Japanese phrases, so looking up the word would miss most.
        if letters(token).any(|letter| letter >= 0x370) {
            spelling
        } else {
            self.words.get(&hash).copied().or(spelling)
        }
    }

    /// The likeliest language of some texts, and a flag that is false if they seem to be in a language
    /// without phrases.
    ///
    /// Each distinct word has one vote. `tokens` and `seen` are scratch space.
    pub fn identify<'t>(
        &self,
        texts: impl Iterator<Item = &'t str>,
        tokens: &mut Tokens,
        seen: &mut HashSet<u64>,
    ) -> (usize, bool) {
        let (mut counts, mut foreign, mut best) = ([0; MOST], 0, 0);
        seen.clear();
        for text in texts {
            for token in tokens.read(&text[..floor_boundary(text, SAMPLE)]).iter() {
                // Skip single Latin letters, which are as often variables or list markers as words.
                let hash = hashes(token).0;
                if token.len() == 1 || !token.starts_with(char::is_alphabetic) || !seen.insert(hash) {
                    continue;
                }
                let Some(votes) = self.votes(token, hash) else { continue };
                foreign += u32::from(votes == 0);
                for (language, count) in counts[..self.lexicons.len()].iter_mut().enumerate() {
                    *count += votes >> language & 1;
                }
            }
            best = (0..self.lexicons.len()).rev().max_by_key(|&language| counts[language]).unwrap_or(0);
            if counts[best] >= SETTLED && 3 * counts[best] as usize >= seen.len() && foreign == 0
                || seen.len() > 4 * MANY
            {
                break;
            }
        }
        let known = counts[best] as usize;
        (best, 2 * foreign as usize <= known && (seen.len() < MANY || 8 * known >= seen.len()))
    }
}

/// The last boundary between characters at or before byte `at`.
pub fn floor_boundary(text: &str, at: usize) -> usize {
    (0..=at.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0)
}
