//! A fast filter that skips ordinary text, at the cost of two table look-ups for every two bytes.
//!
//! Each kind of identifier leaves a sign: five digits, an `@`, a digit right after a letter, the word "dot".
//! A rule runs only on a text with a sign that it needs. The test below also runs every rule without the
//! filter, and fails if a rule can match a text that lacks its signs.
//!
//! Two simpler designs were much slower, because their tables did not fit the processor's caches. One
//! searched for all the rules' patterns at once. The other stored a byte, rather than a bit, for each
//! four-letter window.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::rules::count_digits;
use super::{addresses, secrets, spoken};

/// A set of signs.
pub type Signs = u8;

/// Five digits or more.
pub const DIGITS: Signs = 1;
/// An `@`, or a `%`, since a link writes `@` as `%40`.
pub const AT: Signs = 1 << 1;
/// A `/` or an `=`.
pub const LINK: Signs = 1 << 2;
/// The text has an escape or is not ASCII, so its other signs show only once it is folded.
pub const UNFOLDED: Signs = 1 << 3;
/// A digit right after a letter.
pub const MIXED: Signs = 1 << 4;
/// Three words for digits.
pub const SPOKEN: Signs = 1 << 5;
/// A word such as "password", or the prefix of a key.
pub const CUE: Signs = 1 << 6;
/// A word of a domain, such as "dot" or "com".
pub const DOMAIN: Signs = 1 << 7;

const FEWEST_DIGITS: usize = 5;
const FEWEST_SPOKEN: usize = 3;

/// How far a match may reach past the sentence that has its sign.
const MARGIN: usize = 64;

/// A window is four characters in a row, of five bits each: 1 to 26 for a letter, and 0 for anything else.
const WINDOWS: usize = 1 << 20;

fn letter(byte: u8) -> u16 {
    if byte.is_ascii_alphabetic() { u16::from(byte & 31) } else { 0 }
}

fn mark(byte: u8) -> Signs {
    match byte {
        b'0'..=b'9' => DIGITS,
        b'@' | b'%' => AT,
        b'/' | b'=' => LINK,
        b'\\' | 128.. => UNFOLDED,
        _ => 0,
    }
}

struct Tables {
    /// An entry for each pair of bytes. The low ten bits are their two letters (half a window), and the bits
    /// above are the signs that the bytes give by themselves.
    pairs: Box<[u16; 1 << 16]>,
    /// The signs of the windows that belong to a word.
    words: HashMap<usize, Signs>,
    /// A bit for each window, set if `words` has it.
    known: Box<[u32; WINDOWS / 32]>,
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let lists = [
        (CUE, [secrets::PASSWORD_CUES, secrets::CODE_CUES, secrets::PREFIXES]),
        (DOMAIN, [addresses::MAIL_HOSTS, addresses::ENDINGS, addresses::DOTS]),
    ];
    let listed = lists.into_iter().flat_map(|(sign, lists)| lists.map(|list| (list, sign)));
    let listed = listed.flat_map(|(list, sign)| list.split('|').map(move |word| (word, sign)));
    let (mut words, mut known) = (HashMap::default(), Box::new([0; WINDOWS / 32]));
    for (word, sign) in listed.chain(spoken::digit_words().map(|word| (word, SPOKEN))) {
        for window in windows_of(word) {
            *words.entry(window).or_default() |= sign;
            known[window / 32] |= 1 << (window % 32);
        }
    }
    let entry = |[first, second]: [u8; 2]| {
        u16::from(mark(first) | mark(second)) << 10 | letter(first) << 5 | letter(second)
    };
    let pairs: Vec<u16> = (0..=u16::MAX).map(u16::to_le_bytes).map(entry).collect();
    Tables { pairs: pairs.try_into().expect("there is one for each pair"), words, known }
});

/// The windows by which a word is recognised.
///
/// A word is represented by five characters: the gap before it, its first letters and, if it is short, the
/// gap after it. Five characters make two overlapping windows. The scan looks up only every second window, so
/// it always meets one of the two.
fn windows_of(word: &str) -> impl Iterator<Item = usize> {
    let letters = word.bytes().take_while(u8::is_ascii_alphabetic).map(letter);
    let own: Vec<u16> = [0].into_iter().chain(letters).chain([0]).take(5).collect();
    let packed = own.iter().fold(0, |packed, &letter| packed << 5 | usize::from(letter));
    // A two-letter word and its gaps make only four characters, so any character is allowed before them.
    let fives = (0..if own.len() < 5 { 27 } else { 1 }).map(move |any| any << 20 | packed);
    fives.flat_map(|five| [five >> 5, five % WINDOWS])
}

impl Tables {
    /// The lowest bit says whether the last four characters of `window` belong to a word.
    #[inline(always)]
    fn knows(&self, window: usize) -> u32 {
        self.known[window % WINDOWS / 32] >> (window % 32)
    }

    /// The signs of the listed words in a text. This slower check needs both of a word's windows to match,
    /// which tells "password" from "past".
    fn words_in(&self, text: &[u8], fewest_spoken: usize) -> Signs {
        let (mut five, mut last, mut signs, mut spoken) = (0usize, 0, 0, 0);
        let mut read = |byte: u8| {
            five = five << 5 | usize::from(self.pairs[usize::from(byte) << 8] & 31);
            if std::mem::replace(&mut last, self.knows(five)) & last & 1 != 0 {
                let both = self.words[&((five >> 5) % WINDOWS)] & self.words[&(five % WINDOWS)];
                (signs, spoken) = (signs | both, spoken + usize::from(both & SPOKEN != 0));
            }
        };
        text.iter().for_each(|&byte| read(byte));
        read(b' ');
        if spoken < fewest_spoken { signs & !SPOKEN } else { signs }
    }
}

/// The signs that a text has.
#[inline]
pub fn signs(text: &[u8]) -> Signs {
    signs_with(text, FEWEST_DIGITS, FEWEST_SPOKEN)
}

/// Whether a text has any sign. Most long texts have enough digits, and counting those is faster than the sieve.
#[inline]
pub fn has_signs(text: &[u8]) -> bool {
    let is_plain_to_see = text.len() > 4 * MARGIN && count_digits(text) >= FEWEST_DIGITS;
    is_plain_to_see || signs(text) != 0
}

/// The signs of a text, given how many digits make `DIGITS` and how many words make `SPOKEN`.
#[inline]
fn signs_with(text: &[u8], fewest_digits: usize, fewest_spoken: usize) -> Signs {
    let tables = &*TABLES;
    let (mut window, mut entries, mut has_word) = (0usize, 0, 0);
    let mut read = |pair: [u8; 2]| {
        let entry = tables.pairs[usize::from(u16::from_le_bytes(pair))];
        window = window << 10 | usize::from(entry & 0x3ff);
        (entries, has_word) = (entries | entry, has_word | tables.knows(window));
    };
    let (whole, rest) = text.as_chunks::<2>();
    whole.iter().for_each(|&pair| read(pair));
    read([rest.first().copied().unwrap_or(b' '), b' ']);
    let mut signs = (entries >> 10) as Signs;
    if signs & UNFOLDED != 0 {
        return signs;
    }
    if signs & DIGITS != 0 {
        let follows = |(first, second): (&u8, &u8)| first.is_ascii_alphabetic() & second.is_ascii_digit();
        signs |=
            if text.iter().zip(&text[1..]).fold(false, |any, pair| any | follows(pair)) { MIXED } else { 0 };
        signs &= if count_digits(text) < fewest_digits { !DIGITS } else { !0 };
    }
    if has_word & 1 != 0 { signs | tables.words_in(text, fewest_spoken) } else { signs }
}

/// The sentences of a text that have any sign, each with its signs and with a margin on either side.
///
/// A long text has nearly every sign somewhere, but most of its sentences have none. The margin takes in a
/// match that goes on over the end of a sentence, as in "my password? Tr0ub4dor".
pub fn signed_sentences(text: &[u8]) -> Vec<(Range<usize>, Signs)> {
    let is_end = |&at: &usize| {
        matches!(text[at.saturating_sub(1)..], [last, _, b' ' | b'\n', first, ..]
            if last.is_ascii_alphabetic() && first.is_ascii_alphabetic())
    };
    let ends = memchr::memchr3_iter(b'.', b'?', b'!', text).filter(is_end).chain([text.len()]);
    let mut start = 0;
    let sentences = ends.map(|end| std::mem::replace(&mut start, end)..end);
    let signed = sentences.map(|own| {
        let end = text.len().min(own.end + MARGIN);
        let mut found = signs_with(&text[own.clone()], 1, 1);
        // A dictated number may have full stops in it. So if a sentence has any digit, the digits are counted
        // together with those of the margin that follows.
        if found & (DIGITS | SPOKEN) != 0 {
            found &= !(DIGITS | SPOKEN);
            found |= signs(&text[own.start..end]) & (DIGITS | SPOKEN);
        }
        (own.start.saturating_sub(MARGIN)..end, found)
    });
    signed.filter(|(_, signs)| *signs != 0).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::fold::Text;
    use super::super::{Identifier, Masker, Release, rules};
    use super::*;

    /// Pieces of identifiers and of their cues, with bars between.
    const PIECES: &str = "at|dot|point|mail|gmail|aol|com|org|co|de|www|me|the|jo|a|T|ext|password|pwd|key|pin|\
        ssn|is|to|verification|code|version|usd|pm|plus|one|two|five|oh|un|sept|fünf|zero|twenty|double|dash|é|ж|\
        请|二|٤|５|＠|\\n|\\u00fc|jo.li@acme.org|jo7@bank|https://a.io/p|://u:p@|?q=1|%40|[at]|(dot)|(0)|415-867-5309|\
        +44 20 7946 1234|5105 1051 0510 5100|536-22-8745|72 13 98|AB123456C|DE89 3704 0044 0532 0130 00|83.12.200.7|\
        2a03:f12f::25de|3c:22:fb:91:0a:77|10:30|sk-Zq81xLm2Pw94RtYv03Bn|7f3a9c2e51b84d06|Tr0ub4dor|RSSMRA85T10A562S|\
        3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b|eight six seven five|jo at acme dot org|pin is|key:";

    fn texts() -> impl Strategy<Value = String> {
        let listed = prop::sample::select(PIECES.split('|').collect::<Vec<_>>()).prop_map(String::from);
        let piece = prop_oneof![4 => listed, 1 => "[0-9]{1,9}"];
        let gap = prop_oneof![2 => " ", 1 => "[-./@:()+$=_,\n]? ?"];
        prop::collection::vec((piece, gap).prop_map(|(piece, gap)| piece + &gap), 0..9)
            .prop_map(|pieces| pieces.concat())
    }

    /// Those texts among ordinary sentences.
    fn long_texts() -> impl Strategy<Value = String> {
        let prose = "It will be with you soon, and we are sorry for the long wait. Is there anything else? ";
        let end = prop::sample::select(vec![". ", "? ", " ", "x. Y "]);
        let part =
            (texts(), end, 0..3usize).prop_map(move |(text, end, count)| text + end + &prose.repeat(count));
        prop::collection::vec(part, 1..4).prop_map(|parts| parts.concat())
    }

    #[test]
    fn a_time_joins_no_dictated_number() {
        assert_eq!(Masker::default().text("rooms eight six seven five 10:30", &mut []), None);
    }

    #[test]
    fn a_number_that_is_dictated_over_several_sentences_is_masked_in_a_long_text() {
        let prose = "It will be with you soon, and we are sorry for the long wait. ".repeat(4);
        let text = format!("{prose}Call four one. Five eight. Six seven. Five three. Zero nine. {prose}");
        let masked = Masker::default().text(&text, &mut []).expect("it holds a phone number");
        assert!(!masked.contains("Six seven. Five three"));
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn the_sieve_passes_over_nothing_that_a_rule_would_mask(text in prop_oneof![texts(), long_texts()]) {
            let whole = Text::new(&text);
            let everywhere = |text: &[u8]| vec![(0..text.len(), Signs::MAX)];
            let by_every_rule = rules::find_by(&whole, Release::Current, everywhere(&whole.folded), everywhere);
            let sieved = rules::find(&whole, Release::Current, if signs(text.as_bytes()) == 0 { 0 } else { Signs::MAX });
            let values = |found: Vec<Identifier>| found.into_iter().map(|one| (one.place, one.value)).collect::<Vec<_>>();
            prop_assert_eq!(values(sieved), values(by_every_rule));
        }
    }
}
