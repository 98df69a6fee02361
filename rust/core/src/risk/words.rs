//! The sample's vocabulary, and the numbering of other features that are common enough to get a weight.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::HashMap;

use crate::candidates::Utterance;
use crate::interner::Interner;
use crate::tokens::Tokens;

/// The stand-in reads only this many words of a text.
pub const MOST_WORDS: usize = 64;

/// Stands for a word that the sample does not have.
pub const UNSEEN: u32 = u32::MAX;

/// Numbers from 0 for the commonest of some items. Ties go to the one that was seen first.
pub struct Numbering<T>(HashMap<T, u32>);

impl<T: Copy + Eq + Hash> Numbering<T> {
    /// Up to `most` of the items that come at least `least` times.
    pub fn of(items: impl Iterator<Item = T>, least: u32, most: usize) -> Self {
        Self::of_counted(items.map(|item| (item, 1)), least, most)
    }

    /// Like [`of`](Self::of), for items that each come with a count.
    pub fn of_counted(items: impl Iterator<Item = (T, u32)>, least: u32, most: usize) -> Self {
        let mut tallies = HashMap::<T, (u32, usize)>::default();
        for (at, (item, count)) in items.enumerate() {
            tallies.entry(item).or_insert((0, at)).0 += count;
        }
        let mut common: Vec<_> = tallies.into_iter().filter(|(_, (count, _))| *count >= least).collect();
        common.sort_unstable_by_key(|&(_, (count, first))| (Reverse(count), first));
        Self(common.into_iter().take(most).map(|(item, _)| item).zip(0..).collect())
    }

    #[inline(always)]
    pub fn get(&self, item: T) -> Option<u32> {
        self.0.get(&item).copied()
    }

    /// An item's number. All unnumbered items share one extra number, which is `len()`.
    #[inline(always)]
    pub fn or_rest(&self, item: T) -> u32 {
        self.get(item).unwrap_or(self.0.len() as u32)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The items, in the order of their numbers.
    pub fn items(&self) -> Vec<T> {
        let mut items: Vec<T> = self.0.keys().copied().collect();
        items.sort_by_cached_key(|item| self.0[item]);
        items
    }
}

/// An utterance as numbers. Reuse one value for many rows to avoid allocation.
#[derive(Default)]
pub struct Sentence {
    pub tokens: Tokens,
    /// The first tokens, each as a number of the [`Vocabulary`] or [`UNSEEN`].
    pub words: Vec<u32>,
    /// For each of those, 0 if it is in no slot, and otherwise the number of its slot's name plus 1.
    pub tags: Vec<u32>,
}

/// The words and the slot names of the sample.
#[derive(Default)]
pub struct Vocabulary {
    pub words: Interner,
    pub slots: Interner,
    /// How often each word comes.
    pub counts: Vec<u32>,
}

impl Vocabulary {
    /// Takes in the words and the slot names of an utterance.
    pub fn learn(&mut self, utterance: &Utterance) -> Sentence {
        let mut sentence = Sentence::default();
        let Self { words, slots, counts } = self;
        sentence.read(utterance, |word| words.intern(word), |name| slots.intern(name) + 1);
        counts.resize(words.iter().len(), 0);
        sentence.words.iter().for_each(|&word| counts[word as usize] += 1);
        sentence
    }

    /// Replaces `sentence` with an utterance.
    #[inline(always)]
    pub fn read(&self, utterance: &Utterance, sentence: &mut Sentence) {
        let tag = |name: &str| self.slots.find(name).map_or(UNSEEN, |number| number + 1);
        sentence.read(utterance, |word| self.words.find(word).unwrap_or(UNSEEN), tag);
    }
}

impl Sentence {
    #[inline(always)]
    fn read(&mut self, row: &Utterance, word: impl FnMut(&str) -> u32, mut tag: impl FnMut(&str) -> u32) {
        self.words.clear();
        self.words.extend(self.tokens.read(row.text).iter().take(MOST_WORDS).map(word));
        self.tags.clear();
        self.tags.resize(self.words.len(), 0);
        // Backwards, so that of nested slots the outer one is written last.
        for slot in row.slots.iter().rev() {
            let Some(span) = &slot.span else { continue };
            let number = tag(&slot.name);
            for (tag, token) in self.tags.iter_mut().zip(self.tokens.spans()) {
                if token.start < span.end && span.start < token.end {
                    *tag = number;
                }
            }
        }
    }
}
