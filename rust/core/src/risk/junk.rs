//! Detects text that is not a request: pasted pages, links, code, and keyboard mashing.
//!
//! Every model is unsure of such text, and nobody wants it as a test. Rare words alone do not make a text
//! junk, since that would also discard typos, new names and other languages.

use foldhash::{HashMap, HashSet};

use super::words::{Sentence, Vocabulary};

const KEYBOARD: &str = "qwertyuiop asdfghjkl zxcvbnm poiuytrewq lkjhgfdsa mnbvcxz";
/// The threshold for keyboard mashing, in bits per letter above the log's average. Against an English log,
/// German, Spanish and artists' names score about 0.5, and mashing about 4.
const MASHED: f32 = 1.8;
const SMOOTHING: f32 = 0.2;

/// Whether a word is in an alphabet: Latin, Greek, Cyrillic, Armenian, Hebrew or Arabic.
fn is_spelled(word: &str) -> bool {
    word.chars().all(|c| c.is_alphabetic() && c < '\u{700}')
}

/// A word's pairs of neighbouring letters, with a space added at each end. Each pair is called a step.
fn steps(word: &str) -> impl Iterator<Item = (char, char)> {
    [' '].into_iter().chain(word.chars()).zip(word.chars().chain([' ']))
}

fn is_link(chunk: &str) -> bool {
    chunk.contains("://") || chunk.starts_with("www.")
}

fn is_key_run(word: &str) -> bool {
    (4..=10).contains(&word.len())
        && KEYBOARD
            .as_bytes()
            .windows(word.len())
            .any(|keys| keys[..2] == word.as_bytes()[..2] && keys == word.as_bytes())
}

/// Symbols, serial numbers and hashes.
fn is_code(token: &str) -> bool {
    !token.chars().any(char::is_alphanumeric)
        || (token.len() >= 8 && token.bytes().filter(u8::is_ascii_digit).count() >= 2)
}

/// What the log's text is like.
pub struct Junk {
    /// The most tokens in a request.
    longest: usize,
    /// For each word of the vocabulary, whether it is a common word of three bytes or more.
    is_common: Vec<bool>,
    /// How often each letter pair occurs in the words that were seen at least twice. `letters` has the totals
    /// by first letter.
    steps: HashMap<(char, char), f32>,
    letters: HashMap<char, f32>,
    /// The mean surprise of those letter pairs, in bits.
    usual: f32,
}

impl Junk {
    pub fn learn(sample: &[Sentence], vocabulary: &Vocabulary) -> Self {
        let mut lengths: Vec<usize> = sample.iter().map(|sentence| sentence.tokens.len()).collect();
        lengths.sort_unstable();
        let words = || vocabulary.words.iter().zip(&vocabulary.counts);
        let is_common = |(word, &count): (&str, &u32)| {
            count as usize >= 3.max(sample.len() / 1000)
                && word.len() >= 3
                && !is_code(word)
                && !is_key_run(word)
        };
        let mut junk = Self {
            longest: 30.max(3 * lengths[lengths.len() * 19 / 20]),
            is_common: words().map(is_common).collect(),
            steps: HashMap::default(),
            letters: HashMap::default(),
            usual: 0.0,
        };
        let spelled = words().filter(|&(word, &count)| count > 1 && is_spelled(word));
        let taken: Vec<(char, char)> = spelled.flat_map(|(word, _)| steps(word)).collect();
        for &step in &taken {
            *junk.steps.entry(step).or_default() += 1.0;
            *junk.letters.entry(step.0).or_default() += 1.0;
        }
        junk.usual =
            taken.iter().filter_map(|&step| junk.bits(step)).sum::<f32>() / taken.len().max(1) as f32;
        junk
    }

    /// How surprising a step is, unless the log does not use its letters.
    fn bits(&self, step: (char, char)) -> Option<f32> {
        let (from, _) = (self.letters.get(&step.0)?, self.letters.get(&step.1)?);
        let count = self.steps.get(&step).unwrap_or(&0.0);
        Some(((from + SMOOTHING * self.letters.len() as f32) / (count + SMOOTHING)).log2())
    }

    /// Whether words are spelled unlike the log's, and in runs of three vowels or three consonants.
    fn is_mashed(&self, words: &[&str]) -> bool {
        let taken = || words.iter().flat_map(|word| steps(word));
        let excess: f32 = taken().filter_map(|step| Some(self.bits(step)? - self.usual)).sum();
        let triples = || words.iter().filter(|word| word.is_ascii()).flat_map(|w| w.as_bytes().windows(3));
        let is_run = |triple: &&[u8]| {
            let vowels = triple.iter().filter(|letter| b"aeiou".contains(letter)).count();
            vowels % 3 == 0 && !triple.contains(&b'y')
        };
        let runs = triples().filter(is_run).count() as f32;
        let count = taken().count();
        count > 4 && excess / count as f32 + 3.0 * runs / (triples().count() + 1) as f32 > MASHED
    }

    /// Whether a text is far too long, repeats itself, or is mostly not words.
    #[inline]
    pub fn is_junk(&self, text: &str, sentence: &Sentence) -> bool {
        let (tokens, words) = (&sentence.tokens, &sentence.words);
        if tokens.len() > self.longest {
            return true;
        }
        let is_common = |&&word: &&u32| self.is_common.get(word as usize).is_some_and(|&is| is);
        let common = words.iter().filter(is_common).count();
        let is_repeated = words.len() > 4 && words[2..] == words[..words.len() - 2];
        if is_repeated && tokens.iter().collect::<HashSet<_>>().len() <= 2 {
            return true;
        }
        // A link counts as one piece of noise, whatever its tokens.
        let has_link = text.bytes().any(|byte| matches!(byte, b'.' | b':'))
            && (text.contains("://") || text.contains("www."));
        // A fast path for most texts. If a text has a common word, only symbols, serial numbers and keyboard
        // runs count as noise.
        let is_suspect =
            |(word, token): &(&u32, &str)| !is_common(word) && (is_code(token) || is_key_run(token));
        let is_read = tokens.len() == words.len();
        if !has_link
            && common > 0
            && is_read
            && (2 * common >= words.len() || !words.iter().zip(tokens.iter()).any(|pair| is_suspect(&pair)))
        {
            return false;
        }
        let links = text.split_whitespace().filter(|chunk| has_link && is_link(chunk));
        let starts = links.map(|link| (link.as_ptr().addr() - text.as_ptr().addr(), link.len()));
        let links: Vec<_> = starts.map(|(start, length)| start..start + length).collect();
        let outside = tokens.iter().zip(tokens.spans()).enumerate();
        let outside = outside.filter(|(_, (_, span))| !links.iter().any(|link| link.contains(&span.start)));
        let (mut all, mut noise, mut has_common, mut spelled) = (links.len(), links.len(), false, Vec::new());
        for (at, (token, _)) in outside {
            all += 1;
            has_common |= words.get(at).is_some_and(|word| is_common(&word));
            if is_code(token) || is_key_run(token) {
                noise += 1;
            } else if token.len() > 1 {
                spelled.extend(Some(token).filter(|token| is_spelled(token)));
            }
        }
        if !has_common && self.is_mashed(&spelled) {
            noise += spelled.len();
        }
        2 * noise > all
    }
}
