//! What the labeller and the classifier see of one text: its words, and the known phrases among them.

use std::ops::Range;

use super::lexicon::{Cues, Lexicon, cue, hashes, is_number, mix};
use crate::tokens::{Tokens, is_unspaced};

const QUESTION_MARKS: [char; 4] = ['?', '？', '؟', '\u{37e}'];
const SENTENCE_ENDS: [char; 8] = ['.', '!', '?', '\n', '。', '！', '？', '؟'];
/// The kinds of phrase that count only when the speaker means them, and not when quoted. See [`Text::meant`].
const SPOKEN: Cues = cue::TROUBLE | cue::PRAISE | cue::OFFER | cue::PROMPT;

/// The byte of the first question mark that is not part of a link, as in `track?id=5`.
fn first_question(text: &str) -> Option<usize> {
    let is_key = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_outside = |&at: &usize| {
        let after_key = text[at..].strip_prefix('?').map(|rest| rest.trim_start_matches(is_key));
        !after_key.is_some_and(|rest| rest.starts_with('='))
    };
    if text.is_ascii() {
        return memchr::memchr_iter(b'?', text.as_bytes()).find(is_outside);
    }
    text.match_indices(QUESTION_MARKS).map(|(at, _)| at).find(is_outside)
}

/// The byte at which the last whole sentence or line of a text ends.
fn last_stop(text: &str) -> Option<usize> {
    let ends = |&(at, c): &(usize, char)| match c {
        '.' | '!' => text.as_bytes().get(at + 1) == Some(&b' '),
        _ => matches!(c, '\n' | '。' | '！'),
    };
    text.char_indices().rfind(ends).map(|(at, _)| at)
}

/// Whether a phrase starts and ends with a capitalised word, as a title does. The word "I" is ignored.
fn is_capitalised(phrase: &str) -> bool {
    let mut words =
        phrase.split(' ').filter(|word| !matches!(word.as_bytes(), [b'I'] | [b'I', b'\'' | 0xe2, ..]));
    let is_title = |word: &str| word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase);
    words.next().is_some_and(is_title) && words.next_back().is_none_or(is_title)
}

/// Whether a quotation or a piece of code is still open at the end of a text.
fn ends_in_quotation(text: &str) -> bool {
    let mut closers: &[char] = &[];
    for c in text.chars() {
        closers = match c {
            _ if closers.contains(&c) => &[],
            _ if !closers.is_empty() => closers,
            '"' | '“' => &['"', '”'],
            '„' => &['“', '"'],
            '«' => &['»'],
            '»' => &['«'],
            '「' => &['」'],
            '『' => &['』'],
            '《' => &['》'],
            '`' => &['`'],
            _ => closers,
        };
    }
    !closers.is_empty()
}

/// One token.
#[derive(Clone, Copy, Debug)]
pub struct Word {
    /// The hash of the token.
    pub hash: u64,
    /// The hash of its first few characters.
    pub stem: u64,
    /// The kinds of the phrases that it is part of.
    pub cues: Cues,
    /// Its length in bytes.
    pub length: u32,
}

impl Word {
    /// Whether two words differ by at most a short ending, as "timer" and "timers" do.
    pub fn is_like(&self, other: &Self) -> bool {
        self.hash == other.hash || (self.stem == other.stem && self.length.abs_diff(other.length) == 1)
    }

    /// Whether the word says what a text is about.
    #[inline]
    pub fn is_content(&self) -> bool {
        self.cues & (cue::FUNCTION | cue::ASKING | cue::SOCIAL | cue::YES_NO) == 0
    }
}

/// One side of a turn. Reuse a value for many texts to avoid allocation.
#[derive(Clone, Debug, Default)]
pub struct Text {
    /// The words in order.
    pub words: Vec<Word>,
    /// The stems of the content words, sorted and distinct.
    pub content: Vec<u64>,
    /// The kinds of phrase anywhere in the text.
    pub cues: Cues,
    /// The kinds of phrase that the speaker means, as opposed to those in a title or a quotation.
    pub meant: Cues,
    /// Its length in bytes, before any cut.
    pub length: usize,
    /// Whether it was cut to its start and its end.
    pub is_long: bool,
    /// Whether it holds a question mark, other than in a link.
    pub has_question: bool,
    /// Whether it ends in one.
    pub ends_in_question: bool,
    /// Whether it holds a number.
    pub has_number: bool,
    /// Whether a capitalised name follows a word such as "at", as in "at Gate B".
    pub has_name: bool,
    /// Whether a statement with at least two content words comes before its first question.
    pub states_first: bool,
    /// Whether it stutters ("the the") or lacks its subject ("is a good one"). Only the classifier uses this.
    pub is_garbled: bool,
    /// The word range and the kinds of each `SPOKEN` phrase. `find_meant` decides which of them count.
    spoken: Vec<(Range<usize>, Cues)>,
}

impl Text {
    /// Replaces the contents with `text`. `tokens` is scratch space.
    pub fn read(&mut self, text: &str, lexicon: &Lexicon, tokens: &mut Tokens) {
        tokens.read(text);
        self.words.clear();
        self.has_number = false;
        self.words.extend(tokens.iter().map(|token| {
            let (hash, stem) = hashes(token);
            self.has_number |= is_number(token);
            Word { hash, stem, cues: 0, length: token.len() as u32 }
        }));
        self.mark_phrases(lexicon);
        self.cues = self.words.iter().fold(0, |cues, word| cues | word.cues);
        self.find_content();
        let question = first_question(text);
        self.has_question = question.is_some();
        let stop = question.and_then(|at| last_stop(&text[..at]));
        self.states_first = stop.is_some_and(|stop| {
            let is_stated = |(word, span): &(&Word, Range<usize>)| {
                span.start < stop
                    && word.is_content()
                    && text[span.start..].starts_with(char::is_alphanumeric)
            };
            self.words.iter().zip(tokens.spans()).filter(is_stated).count() > 1
        });
        self.has_name = (1..self.words.len()).any(|at| {
            self.words[at - 1].cues & cue::RELATING != 0
                && text[tokens.span(at)].starts_with(char::is_uppercase)
        });
        self.ends_in_question = text.trim_end().ends_with(QUESTION_MARKS);
        let stutters = self.words.windows(2).enumerate().any(|(at, pair)| {
            pair[0].hash == pair[1].hash
                && pair[0].cues & cue::FUNCTION != 0
                && &text[tokens.span(at).end..tokens.span(at + 1).start] == " "
        });
        let opening = text.trim_start().strip_prefix("is ").or(text.trim_start().strip_prefix("was "));
        self.is_garbled =
            stutters || opening.is_some_and(|rest| rest.starts_with("a ") || !self.has_question);
    }

    /// Sets `meant` from the phrases that start before byte `reach`, and from offers anywhere. Call it after
    /// [`Self::read`].
    pub fn find_meant(&mut self, text: &str, tokens: &Tokens, reach: usize) {
        self.meant = 0;
        for (words, mut cues) in self.spoken.iter().cloned() {
            let (start, before) = (tokens.span(words.start).start, &self.words[..words.start]);
            // The first word of the phrase's sentence.
            let opening = (1..=words.start)
                .rfind(|&at| text[tokens.span(at - 1).end..tokens.span(at).start].contains(SENTENCE_ENDS))
                .unwrap_or(0);
            if before.iter().any(|word| word.cues & cue::SOCIAL == 0) {
                cues &= !cue::OBJECTION;
            }
            if opening < words.start {
                cues &= !cue::OFFER;
            }
            if start >= reach {
                cues &= cue::OFFER;
            }
            if self.words[words.clone()].iter().all(|word| word.cues & cue::HARMLESS != 0) {
                cues &= !cue::TROUBLE;
            }
            let is_named = before[opening..].iter().any(|word| word.cues & cue::NAMING != 0);
            let phrase = &text[start..tokens.span(words.end - 1).end];
            let is_title =
                opening < words.start && is_capitalised(phrase) && text.contains(char::is_lowercase);
            if cues & !self.meant != 0 && !(is_named || is_title || ends_in_quotation(&text[..start])) {
                self.meant |= cues;
            }
        }
    }

    /// In scripts without spaces, makes each stem a pair of characters, since one character alone is seldom a
    /// word. Call it after [`Self::read`].
    pub fn pair_characters(&mut self, tokens: &Tokens) {
        let is_part =
            |at: usize, word: &Word| word.is_content() && tokens.run(at..at + 1).starts_with(is_unspaced);
        let mut run = 0;
        for at in 0..self.words.len() {
            let joins = at > 0 && tokens.span(at - 1).end == tokens.span(at).start;
            run = if is_part(at, &self.words[at]) { run * usize::from(joins) + 1 } else { 0 };
            if run > 1 {
                let pair = mix(self.words[at - 1].hash, self.words[at].hash);
                self.words[at - usize::from(run == 2)..=at].iter_mut().for_each(|word| word.stem = pair);
            }
        }
        self.find_content();
    }

    fn find_content(&mut self) {
        fill_set(&mut self.content, self.words.iter().filter(|word| word.is_content()).map(|word| word.stem));
    }

    fn mark_phrases(&mut self, lexicon: &Lexicon) {
        self.spoken.clear();
        for first in 0..self.words.len() {
            let mut hash = 0;
            for last in first..self.words.len() {
                hash = mix(hash, self.words[last].hash);
                let Some((cues, goes_on)) = lexicon.get(hash) else { break };
                self.words[first..=last].iter_mut().for_each(|word| word.cues |= cues);
                if cues & SPOKEN != 0 {
                    self.spoken.push((first..last + 1, cues & SPOKEN));
                }
                if !goes_on {
                    break;
                }
            }
        }
        self.words
            .iter_mut()
            .filter(|word| word.cues & cue::HARMLESS != 0)
            .for_each(|word| word.cues &= !cue::FALLBACK);
    }

    /// Whether the text holds a phrase of any of these kinds.
    #[inline]
    pub fn has(&self, cues: Cues) -> bool {
        self.cues & cues != 0
    }

    /// Whether the speaker means a phrase of any of these kinds.
    #[inline]
    pub fn means(&self, cues: Cues) -> bool {
        self.meant & cues != 0
    }

    /// The text split at joining words such as "and". Parts with no content word are left out.
    pub fn parts(&self) -> impl Iterator<Item = &[Word]> {
        self.words
            .split(|word| word.cues & cue::JOINING != 0)
            .filter(|part| part.iter().any(Word::is_content))
    }

    /// The [`parts`](Self::parts) that share no content word with `reply`.
    pub fn ignored<'a>(&'a self, reply: &'a Text) -> impl Iterator<Item = &'a [Word]> {
        self.parts().filter(|part| !reply.takes_up(part))
    }

    /// Whether the text contains the stem of any content word in `words`.
    pub fn takes_up(&self, words: &[Word]) -> bool {
        words.iter().any(|word| word.is_content() && holds(&self.content, word.stem))
    }
}

/// Makes `set` the sorted, distinct `values`.
pub fn fill_set(set: &mut Vec<u64>, values: impl Iterator<Item = u64>) {
    set.clear();
    set.extend(values);
    set.sort_unstable();
    set.dedup();
}

/// Whether a sorted set holds `value`.
#[inline]
pub fn holds(set: &[u64], value: u64) -> bool {
    set.binary_search(&value).is_ok()
}

/// The values that two sorted sets share.
pub fn shared<'a>(a: &'a [u64], b: &'a [u64]) -> impl Iterator<Item = u64> + 'a {
    a.iter().copied().filter(|&value| holds(b, value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn any_text_can_be_read(text in "(the |the|[\\PC ]){0,12}") {
            let (mut lexicon, mut read) = (Lexicon::default(), Text::default());
            lexicon.add("function", "the").unwrap();
            lexicon.add("complaint", "the").unwrap();
            read.read(&text, &lexicon, &mut Tokens::default());
            read.find_meant(&text, &Tokens::of(&text), 20);
            read.pair_characters(&Tokens::of(&text));
            prop_assert_eq!(read.words.len(), Tokens::of(&text).len());
        }
    }
}
