//! How surprising an utterance's slots are, word by word.

use super::softmax::{Example, Schedule, Scores, Weights};
use super::words::{Numbering, Sentence, Vocabulary};
use super::{FOLDS, held_out};
use crate::{Control, Result};

const SCHEDULE: Schedule = Schedule { epochs: 2, rate: 0.7, dropout: false };
// Limits to memory. All words beyond the limit share one number, and so do all further tags and all further
// pairs.
const MOST_WORDS: usize = 20_000;
const MOST_TAGS: usize = 127;
const MOST_PAIRS: usize = 50_000;

/// What the tagger makes of a row's slots.
#[derive(Clone, Copy, Default)]
pub struct Doubt {
    /// −ln of the probability of the "no slot" tag, summed over the words outside slots.
    pub outside: f32,
    /// −ln of the probability of the labelled tag, summed over the words inside slots.
    pub inside: f32,
    /// The tag of the most surprising word, and the likeliest tag for that word.
    pub worst: [u32; 2],
}

/// A word's features, and its class.
pub type Word = ([u32; 6], usize);

/// An intent with a word. Both are below 2^16.
#[inline(always)]
fn pair(label: u32, word: u32) -> u32 {
    label << 16 | word
}

/// Makes a word's six features: the word, the previous word, the next word, the previous tag, the intent, and
/// the word paired with the intent.
struct Features {
    /// For each word of the vocabulary, its number among the common words, or else `rare`.
    words: Vec<u32>,
    rare: u32,
    /// For each tag, its class. The last class is for the rarest tags, and for those that the sample lacks.
    tags: Vec<u32>,
    classes: usize,
    pairs: Numbering<u32>,
    intents: u32,
}

impl Features {
    fn of(sample: &[Sentence], labels: &[u32], intents: usize, vocabulary: &Vocabulary) -> Self {
        let common = Numbering::of_counted((0..).zip(vocabulary.counts.iter().copied()), 2, MOST_WORDS);
        let words: Vec<u32> = (0..vocabulary.words.iter().len() as u32).map(|w| common.or_rest(w)).collect();
        let numbers = &words;
        let pairs = sample.iter().zip(labels).flat_map(|(sentence, &label)| {
            sentence.words.iter().map(move |&word| pair(label, numbers[word as usize]))
        });
        let tags = Numbering::of(sample.iter().flat_map(|s| s.tags.iter().copied()), 1, MOST_TAGS);
        Self {
            pairs: Numbering::of(pairs, 2, MOST_PAIRS),
            tags: (0..=vocabulary.slots.iter().len() as u32).map(|tag| tags.or_rest(tag)).collect(),
            classes: tags.len() + 1,
            words,
            rare: common.len() as u32,
            intents: intents as u32,
        }
    }

    /// Where each of the six kinds of feature starts, and then where the last ends.
    #[inline(always)]
    fn starts(&self) -> [u32; 7] {
        let (words, tags, mut end) = (self.rare + 2, self.classes as u32 + 1, 0);
        [0, words, words, words, tags, self.intents, self.pairs.len() as u32 + 1].map(|size| {
            end += size;
            end
        })
    }

    /// Replaces `out` with the words of a sentence.
    #[inline(always)]
    fn read(&self, sentence: &Sentence, label: u32, out: &mut Vec<Word>) {
        let number = |&word: &u32| self.words.get(word as usize).copied().unwrap_or(self.rare);
        let word = |at: usize| sentence.words.get(at).map_or(self.rare + 1, number);
        let (starts, mut before) = (self.starts(), self.classes as u32);
        out.clear();
        for (at, &tag) in sentence.tags.iter().enumerate() {
            let class = self.tags.get(tag as usize).copied().unwrap_or(self.classes as u32 - 1);
            let pair = self.pairs.or_rest(pair(label, word(at)));
            let own = [word(at), word(at.wrapping_sub(1)), word(at + 1), before, label, pair];
            out.push((std::array::from_fn(|kind| starts[kind] + own[kind]), class as usize));
            before = class;
        }
    }
}

#[inline(always)]
fn doubt(weights: &Weights, words: &[Word], tags: &[u32], scores: &mut Scores) -> Doubt {
    // A word whose tag has more than half of the probability is never the worst.
    let (mut doubt, mut highest) = (Doubt::default(), std::f32::consts::LN_2);
    for ((features, class), &tag) in words.iter().zip(tags) {
        weights.score(features, 1.0, scores);
        let (_, surprise) = scores.exponentiate(*class);
        *(if tag == 0 { &mut doubt.outside } else { &mut doubt.inside }) += surprise;
        if surprise > highest {
            (highest, doubt.worst) = (surprise, [*class as u32, scores.best() as u32]);
        }
    }
    doubt
}

/// A tagger for the rows outside the sample. A log with no slots needs none.
pub struct Tagger(Option<(Features, Weights)>);

impl Tagger {
    /// Learns the sample's tags. Also judges each row of the sample with a model that was not trained on that
    /// row.
    pub fn learn(
        sample: &[Sentence],
        labels: &[u32],
        intents: usize,
        vocabulary: &Vocabulary,
        control: &Control,
    ) -> Result<(Self, Vec<Doubt>)> {
        if vocabulary.slots.iter().len() == 0 {
            return Ok((Self(None), vec![Doubt::default(); sample.len()]));
        }
        let features = Features::of(sample, labels, intents, vocabulary);
        let mut rows = vec![Vec::new(); sample.len()];
        rows.iter_mut().enumerate().for_each(|(at, words)| features.read(&sample[at], labels[at], words));
        let train = |fold: usize| {
            let others = rows.iter().enumerate().filter(|(row, _)| row % FOLDS != fold);
            let others: Vec<Example> = (others.flat_map(|(_, words)| words))
                .map(|(features, class)| Example { features, scale: 1.0, class: *class })
                .collect();
            Weights::zero(features.starts()[6] as usize, features.classes).train(&others, &SCHEDULE, control)
        };
        let judge = |weights: &Weights, row: usize, scores: &mut Scores| {
            doubt(weights, &rows[row], &sample[row].tags, scores)
        };
        let (weights, doubts) = held_out(sample.len(), train, judge)?;
        Ok((Self(Some((features, weights))), doubts))
    }

    /// Replaces `words` with the features of a row that is not in the sample, and prefetches their weights.
    #[inline(always)]
    pub fn prepare(&self, sentence: &Sentence, label: u32, words: &mut Vec<Word>) {
        if let Some((features, weights)) = &self.0 {
            features.read(sentence, label, words);
            words.iter().for_each(|&([own, before, after, .., pair], _)| {
                weights.prefetch(&[own, before, after, pair])
            });
        }
    }

    /// Judges the words that were prepared.
    #[inline(always)]
    pub fn judge(&self, sentence: &Sentence, words: &[Word], scores: &mut Scores) -> Doubt {
        match &self.0 {
            Some((_, weights)) => doubt(weights, words, &sentence.tags, scores),
            None => Doubt::default(),
        }
    }
}
