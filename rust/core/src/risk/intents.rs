//! How surprising an utterance's intent is.
//!
//! The scores are the mean of two models' scores. Softmax regression is the better classifier, but it also
//! learns the mistakes that the log's model makes again and again. Naive Bayes is too rigid to fit those
//! mistakes. On a log labelled by a linear model, adding naive Bayes raised the share of picks that were real
//! failures from 72% to 84%.

use rayon::prelude::*;

use super::softmax::{Example, Schedule, Scores, Weights};
use super::words::{Numbering, Sentence, UNSEEN, Vocabulary};
use super::{FOLDS, held_out};
use crate::{Control, Result};

const SCHEDULE: Schedule = Schedule { epochs: 4, rate: 0.4, dropout: true };
/// Each intent's counts are smoothed with this many features, in the proportions of the whole sample.
const SMOOTHING: f32 = 300.0;
/// Naive Bayes scores are divided by this. A word, its pairs and its 4-grams carry much the same information,
/// so the raw scores are far too confident.
const TEMPERATURE: f32 = 7.0;
/// A limit to memory. Where there are many intents, the rarest features are left out.
const MOST_WEIGHTS: usize = 1 << 24;
const EDGE: u32 = UNSEEN - 1;

/// A feature packed into 64 bits. A character 4-gram is the low 16 bits of each character. A word pair is the
/// two words' numbers, with the bits flipped so that it cannot equal a real 4-gram. A single word is paired
/// with [`ALONE`].
type Feature = u64;
const ALONE: u32 = UNSEEN - 2;

#[inline(always)]
fn pair(first: u32, second: u32) -> Feature {
    !(u64::from(first.wrapping_add(3)) << 32 | u64::from(second))
}

/// The 4-grams of a word's first 20 characters, with a space at each end.
#[inline(always)]
fn grams(word: &str) -> impl Iterator<Item = Feature> {
    let shift = |last: &mut u64, c: char| {
        *last = *last << 16 | u64::from(c as u16);
        Some(*last)
    };
    word.chars().take(20).chain([' ']).scan(u64::from(b' '), shift).skip(2)
}

#[inline(always)]
fn pairs(words: &[u32]) -> impl Iterator<Item = Feature> {
    let word = |at: usize| words.get(at).copied().unwrap_or(EDGE);
    (0..=words.len()).map(move |at| pair(word(at.wrapping_sub(1)), word(at)))
}

/// The value of each feature in a text with this many features. It shrinks so that long texts do not make the
/// model more confident.
#[inline(always)]
fn scale(features: usize) -> f32 {
    6.0 / (features as f32 + 1.0).sqrt()
}

/// The features that come at least twice in the sample.
struct Features {
    numbers: Numbering<Feature>,
    /// For each word of the vocabulary, the numbers of itself and of its 4-grams.
    of_words: Vec<Box<[u32]>>,
}

impl Features {
    fn of(sample: &[Sentence], vocabulary: &Vocabulary, most: usize) -> Self {
        let of_word = |word: u32| [pair(word, ALONE)].into_iter().chain(grams(vocabulary.words.get(word)));
        let words = || (0..).zip(&vocabulary.counts);
        let singles = words().flat_map(|(word, &count)| of_word(word).map(move |feature| (feature, count)));
        let doubles = sample.iter().flat_map(|sentence| pairs(&sentence.words)).map(|pair| (pair, 1));
        let numbers = Numbering::of_counted(singles.chain(doubles), 2, most);
        let of_words =
            words().map(|(word, _)| of_word(word).filter_map(|f| numbers.get(f)).collect()).collect();
        Self { numbers, of_words }
    }

    /// Replaces `out` with a sentence's features, and returns their scale.
    ///
    /// `joined` is a shortcut for the first words of the vocabulary. For each, it has one feature whose
    /// weights are the sum of all the word's features, and the number of features that were summed.
    #[inline(always)]
    fn read(&self, sentence: &Sentence, joined: &[(u32, u32)], out: &mut Vec<u32>) -> f32 {
        out.clear();
        let mut spared = 0;
        for (at, &word) in sentence.words.iter().enumerate() {
            if let Some(&(feature, count)) = joined.get(word as usize) {
                out.extend((count > 0).then_some(feature));
                spared += count.saturating_sub(1) as usize;
            } else if let Some(features) = self.of_words.get(word as usize) {
                out.extend_from_slice(features);
            } else {
                out.extend(grams(sentence.tokens.run(at..at + 1)).filter_map(|gram| self.numbers.get(gram)));
            }
        }
        out.extend(pairs(&sentence.words).filter_map(|pair| self.numbers.get(pair)));
        scale(out.len() + spared)
    }
}

/// Multinomial naive Bayes, with no prior.
struct Bayes {
    counts: Weights,
    /// For each class, the sum of its feature counts.
    sizes: Vec<f32>,
    /// For each feature, what smoothing adds to its count in every class.
    smoothing: Vec<f32>,
}

impl Bayes {
    fn of(examples: &[Example], features: usize, classes: usize) -> Self {
        let mut counts = Weights::zero(features, classes);
        let (mut sizes, mut totals) = (vec![0.0; classes], vec![0.0_f32; features]);
        for example in examples {
            sizes[example.class] += example.features.len() as f32;
            for &feature in example.features {
                counts.of(feature as usize)[example.class] += 1.0;
                totals[feature as usize] += 1.0;
            }
        }
        let all = examples.iter().map(|example| example.features.len()).sum::<usize>() as f32;
        Self {
            counts,
            sizes,
            smoothing: totals.iter().map(|total| SMOOTHING * (total - 1.0) / all).collect(),
        }
    }

    /// How much an example's own counts add to the score of its class. Subtracting this gives a leave-one-out
    /// score.
    fn own_part(&mut self, example: &Example) -> f32 {
        let Example { features, scale, class } = *example;
        let size = self.sizes[class] + SMOOTHING;
        let mut part = features.len() as f32 * (1.0 - features.len() as f32 / size).ln();
        for &feature in features {
            let own = features.iter().filter(|&&other| other == feature).count() as f32;
            let (count, added) = (self.counts.of(feature as usize)[class], self.smoothing[feature as usize]);
            part += ((count + added) / (count - own + added)).ln();
        }
        scale * part / TEMPERATURE
    }

    /// The log of each feature's probability in each class, over its probability in the sample.
    fn weights(mut self) -> Weights {
        let norms: Vec<f32> = self.sizes.iter().map(|size| (size / SMOOTHING).ln_1p()).collect();
        for (feature, added) in self.smoothing.iter().enumerate() {
            for (cell, norm) in self.counts.of(feature).iter_mut().zip(&norms) {
                *cell = (if *cell > 0.0 { (*cell / added).ln_1p() } else { 0.0 } - norm) / TEMPERATURE;
            }
        }
        self.counts
    }
}

/// What the classifier makes of a row's intent.
#[derive(Clone, Copy)]
pub struct Doubt {
    /// −ln of the probability of the row's class.
    pub surprise: f32,
    /// The likeliest class.
    pub best: u32,
}

#[inline(always)]
fn doubt(scores: &mut Scores, class: usize) -> Doubt {
    let (sum, surprise) = scores.exponentiate(class);
    let best = if 2.0 * scores.values()[class] > sum { class } else { scores.best() };
    Doubt { surprise, best: best as u32 }
}

/// A classifier for the rows outside the sample.
pub struct Classifier {
    features: Features,
    weights: Weights,
    joined: Vec<(u32, u32)>,
}

impl Classifier {
    /// Learns the `labels`, which are below `classes`. Also judges each row of the sample with a model that
    /// was not trained on that row.
    pub fn learn(
        sample: &[Sentence],
        labels: &[u32],
        classes: usize,
        vocabulary: &Vocabulary,
        control: &Control,
    ) -> Result<(Self, Vec<Doubt>)> {
        let features = Features::of(sample, vocabulary, MOST_WEIGHTS / classes);
        let read = |sentence| {
            let mut found = Vec::with_capacity(64);
            features.read(sentence, &[], &mut found);
            found
        };
        let found: Vec<Vec<u32>> = sample.par_iter().map(read).collect();
        let examples: Vec<Example> = (found.iter().zip(labels))
            .map(|(features, &label)| Example {
                features,
                scale: scale(features.len()),
                class: label as usize,
            })
            .collect();
        control.check()?;
        let mut bayes = Bayes::of(&examples, features.numbers.len(), classes);
        let own_parts: Vec<f32> = examples.iter().map(|example| bayes.own_part(example)).collect();
        let bayes = bayes.weights();
        let train = |fold: usize| {
            let others = examples.iter().enumerate().filter(|(row, _)| row % FOLDS != fold);
            let others: Vec<Example> = others.map(|(_, &example)| example).collect();
            let mut weights =
                Weights::zero(features.numbers.len(), classes).train(&others, &SCHEDULE, control)?;
            weights.average_with(&bayes);
            Ok(weights)
        };
        let judge = |weights: &Weights, row: usize, scores: &mut Scores| {
            let Example { features, scale, class } = examples[row];
            weights.score(features, scale, scores);
            scores.values()[class] -= own_parts[row] / 2.0;
            doubt(scores, class)
        };
        let (mut weights, doubts) = held_out(sample.len(), train, judge)?;
        let words = features.of_words.iter().take(MOST_WEIGHTS / classes);
        let joined = words.map(|own| (weights.join(own), own.len() as u32)).collect();
        Ok((Self { features, weights, joined }, doubts))
    }

    /// Judges a row that is not in the sample.
    #[inline(always)]
    pub fn judge(
        &self,
        sentence: &Sentence,
        label: u32,
        features: &mut Vec<u32>,
        scores: &mut Scores,
    ) -> Doubt {
        let scale = self.features.read(sentence, &self.joined, features);
        self.weights.score(features, scale, scores);
        doubt(scores, label as usize)
    }
}
