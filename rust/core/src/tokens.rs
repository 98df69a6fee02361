//! The one tokeniser: Unicode word boundaries, lower case and NFC, without sentence punctuation.

use std::ops::Range;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};
use unicode_segmentation::UnicodeSegmentation;

/// A token's place, in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Token {
    source: Range<usize>,
    normal: Range<usize>,
}

/// The tokens of one text. Reuse one value for many texts to avoid allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    joined: String,
    tokens: Vec<Token>,
}

impl Tokens {
    /// The tokens of `text`.
    pub fn of(text: &str) -> Self {
        let mut tokens = Self::default();
        tokens.read(text);
        tokens
    }

    /// Replaces the contents with the tokens of `text`.
    pub fn read(&mut self, text: &str) -> &Self {
        self.joined.clear();
        self.tokens.clear();
        if text.is_ascii() {
            self.read_ascii(text, 0);
            return self;
        }
        // A space followed by a visible ASCII character always ends a token. So the text is cut at such
        // spaces, and only the parts with non-ASCII characters need the slower Unicode rules.
        let (bytes, mut done) = (text.as_bytes(), 0);
        let is_cut = |&at: &usize| bytes[at - 1] == b' ' && bytes[at].is_ascii_graphic();
        while let Some(other) = (done..text.len()).find(|&at| !bytes[at].is_ascii()) {
            let start = (done + 1..other).rfind(is_cut).unwrap_or(done);
            let end = (other + 1..text.len()).find(is_cut).unwrap_or(text.len());
            self.read_ascii(&text[..start], done);
            self.read_unicode(&text[..end], start);
            done = end;
        }
        self.read_ascii(text, done);
        self
    }

    /// The tokens with one space between them. No token holds a space.
    pub fn joined(&self) -> &str {
        &self.joined
    }

    /// The number of tokens.
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Whether the text had no token.
    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty()
    }

    /// The tokens in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.tokens.iter().map(|token| &self.joined[token.normal.clone()])
    }

    /// The bytes of the original text that each token came from.
    pub fn spans(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.tokens.iter().map(|token| token.source.clone())
    }

    /// Some neighbouring tokens, with one space between them.
    pub fn run(&self, tokens: Range<usize>) -> &str {
        &self.joined[self.tokens[tokens.start].normal.start..self.tokens[tokens.end - 1].normal.end]
    }

    /// The bytes of the original text that token `index` came from.
    #[inline]
    pub fn span(&self, index: usize) -> Range<usize> {
        self.tokens[index].source.clone()
    }

    #[inline(always)]
    fn push(&mut self, source: Range<usize>, write: impl FnOnce(&mut String)) {
        if !self.tokens.is_empty() {
            self.joined.push(' ');
        }
        let start = self.joined.len();
        write(&mut self.joined);
        self.tokens.push(Token { source, normal: start..self.joined.len() });
    }

    /// Adds the tokens from byte `first` on.
    fn read_unicode(&mut self, text: &str, first: usize) {
        for (offset, segment) in text[first..].split_word_bound_indices() {
            let tail = segment.trim_start_matches(is_dropped);
            let word = tail.trim_end_matches(is_dropped);
            if word.is_empty() {
                continue;
            }
            let start = first + offset + segment.len() - tail.len();
            self.push(start..start + word.len(), |joined| {
                // Phones and word processors type the curly apostrophe.
                let lower = word.to_lowercase();
                let lower = if lower.contains('’') { lower.replace('’', "'") } else { lower };
                if is_nfc_quick(lower.chars()) == IsNormalized::Yes {
                    joined.push_str(&lower);
                } else {
                    joined.extend(lower.nfc());
                }
            });
        }
    }

    /// Adds the tokens from byte `first` on, where the text must be ASCII. It applies the rules of UAX #29 to
    /// bit masks of up to 64 bytes.
    fn read_ascii(&mut self, text: &str, mut first: usize) {
        while first < text.len() {
            let rest = &text.as_bytes()[first..];
            let cut = if rest.len() <= 64 {
                Some(rest.len())
            } else {
                rest[..64].iter().rposition(|&byte| byte == b' ').map(|at| at + 1)
            };
            let Some(length) = cut else { return self.read_unicode(text, first) };
            let mut padded = [b' '; 64 + STEP];
            padded[..length].copy_from_slice(&rest[..length]);
            let (mut words, mut others) = (0, 0);
            for (at, eight) in padded.as_chunks_mut::<8>().0.iter_mut().take(length.div_ceil(8)).enumerate() {
                let bytes = u64::from_le_bytes(*eight);
                let lower = bytes | between(bytes, b'A', b'Z') >> 2;
                let word =
                    between(lower, b'a', b'z') | between(lower, b'0', b'9') | between(lower, b'_', b'_');
                *eight = lower.to_le_bytes();
                words |= high_bits(word) << (8 * at);
                others |= high_bits(between(lower, b'!', b'~') & !word) << (8 * at);
            }
            let mut symbols = 0;
            for at in ones(others) {
                words |= u64::from(at > 0 && joins(&padded, at)) << at;
                symbols |= u64::from(!is_dropped(padded[at].into())) << at;
            }
            // SAFETY: this part of the text is ASCII, and so are the padding and the lower case.
            let padded = unsafe { std::str::from_utf8_unchecked(&padded) };
            for (start, last) in
                ones(words & !(words << 1) | symbols).zip(ones(words & !(words >> 1) | symbols))
            {
                self.push(first + start..first + last + 1, |joined| {
                    // Copy a fixed size and then truncate, since a fixed-size copy needs no call to `memcpy`.
                    let end = joined.len() + last + 1 - start;
                    joined.push_str(&padded[start..start + STEP]);
                    if last >= start + STEP {
                        joined.push_str(&padded[start + STEP..=last]);
                    }
                    joined.truncate(end);
                });
            }
            first += length;
        }
    }
}

const STEP: usize = 16;

/// Tests eight ASCII bytes at once. It sets the high bit of each byte that is in `low..=high`.
#[inline(always)]
fn between(bytes: u64, low: u8, high: u8) -> u64 {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    (bytes + each(0x80 - low)) & !(bytes + each(0x7f - high)) & each(0x80)
}

/// Packs the high bits of eight bytes into the low eight bits. All other bits of the input must be 0.
#[inline(always)]
pub(crate) fn high_bits(bytes: u64) -> u64 {
    (bytes >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
}

/// The places of the bits that are set.
#[inline(always)]
pub(crate) fn ones(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        at
    })
}

/// Whether the punctuation at `at` holds a word together, as in `don't` and `1,000`.
#[inline(always)]
fn joins(bytes: &[u8], at: usize) -> bool {
    let both = |test: fn(&u8) -> bool| test(&bytes[at - 1]) && bytes.get(at + 1).is_some_and(test);
    match bytes[at] {
        b'.' | b'\'' => both(u8::is_ascii_alphabetic) || both(u8::is_ascii_digit),
        b':' => both(u8::is_ascii_alphabetic),
        b',' | b';' => both(u8::is_ascii_digit),
        _ => false,
    }
}

/// White space, invisible layout marks, and sentence punctuation in any script.
#[inline(always)]
pub fn is_dropped(c: char) -> bool {
    if c.is_ascii() {
        return matches!(c, '\0'..=' ' | '\x7f' | '.' | ',' | ';' | ':' | '!' | '?' | '"' | '\'');
    }
    c.is_whitespace()
        || c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}'
            | '\u{2060}' | '\u{2066}'..='\u{2069}' | '\u{feff}' // invisible
            | '¡' | '¿' | '…' | '‽' | '‼' | '⁇'..='⁉' | '«' | '»' | '‹' | '›' | '‘'..='‟' // Latin
            | '\u{37e}' | '\u{387}' | '·' | '՛'..='՞' | '։' | '׃' // Greek, Armenian, Hebrew
            | '،' | '؛' | '؟' | '۔' | '।' | '॥' // Arabic, Indic
            | '།' | '၊' | '။' | '።'..='፧' | '។' | '៕' // Tibetan, Burmese, Ethiopic, Khmer
            | '、' | '。' | '「'..='』' | '〝'..='〟' | '﹐'..='﹗' // East Asian
            | '！' | '＂' | '＇' | '，' | '．' | '：' | '；' | '？' | '｡'..='､')
}

/// Whether `c` belongs to a script that is written without spaces between words.
pub fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' // Thai, Lao, Burmese, Khmer
        | '\u{3005}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

/// A text cut between its words, which ICU's dictionaries find in Chinese, Japanese, Thai and their like.
pub fn dictionary_words(text: &str) -> Vec<&str> {
    let segmenter = icu_segmenter::WordSegmenter::new_dictionary(Default::default());
    let cuts: Vec<usize> = segmenter.segment_str(text).collect();
    cuts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn only_sentence_punctuation_is_dropped() {
        for (text, expected) in [
            ("Set it to -5, don't use C#!", "set it to - 5 don't use c #"),
            ("“50%” of 1,000.5?", "50 % of 1,000.5"),
            ("गाना बजाओ।", "गाना बजाओ"),
            ("CAFE\u{301} 👨‍👩‍👧", "café 👨‍👩‍👧"),
            ("打开灯。", "打 开 灯"),
            ("Bonjour\u{202f}!", "bonjour"),
            ("What’s on", "what's on"),
            ("¿?!", ""),
        ] {
            assert_eq!(Tokens::of(text).joined(), expected);
        }
    }

    proptest! {
        #[test]
        fn the_ascii_path_follows_the_unicode_tables(text in r#"([aZ09_.,;:'" -]|[\x00-\x7f]|[a-z]{20}){0,50}"#) {
            let mut general = Tokens::default();
            general.read_unicode(&text, 0);
            prop_assert_eq!(Tokens::of(&text), general);
        }

        #[test]
        fn mixed_text_is_split_as_a_whole_would_be(text in "([aZ9_.,:' ]| |[é\u{301}\u{200d}’打🍕\u{a0}\u{3000}א])*") {
            let mut general = Tokens::default();
            general.read_unicode(&text, 0);
            prop_assert_eq!(Tokens::of(&text), general);
        }

        #[test]
        fn no_token_is_empty_or_holds_a_space(text in any::<String>()) {
            prop_assert_eq!(Tokens::of(&text).is_empty(), text.chars().all(is_dropped));
            prop_assert!(Tokens::of(&text).iter().all(|token| !token.is_empty() && !token.contains(' ')));
        }
    }
}
