//! The stand-in: a quick model that learns a log's own labels, and says which rows it finds surprising.
//!
//! It never judges a row with a model that learnt from that row. The sample is cut into folds, and each fold
//! is judged by a model trained on the other folds. The first of those models judges the rest of the log.

mod distinct;
mod intents;
mod junk;
mod slots;
mod softmax;
mod words;

use foldhash::HashMap;
use rayon::prelude::*;

pub use distinct::distinct;

use crate::candidates::Utterance;
use crate::{Control, Error, Result, vectorised};
use softmax::{Scores, Weights};
use words::{Numbering, Sentence, Vocabulary};

const FOLDS: usize = 5;
/// The most intents that get a class of their own. All rarer intents share one class.
const MOST_INTENTS: usize = 1000;
/// The weight of a labelled slot that the stand-in doubts, when the labels are a model's guesses. A slot that
/// the stand-in expects but the labels lack has weight 1.
///
/// A model seldom invents a rare slot, so such a doubt mostly means that the stand-in does not know the slot.
/// When people gave the labels, the weight is 1, since an unfamiliar slot then marks a hard row.
const GUESSED_SLOT: f32 = 0.25;
/// The share of the log's own confidence in the verdict.
const CONFIDENCE: f32 = 0.4;

/// Differences between surprises below this mean little.
const FLOOR: f32 = 0.01;

/// A candidate.
#[derive(Clone, Default)]
pub struct Row<'a> {
    /// The text and the slots. The intent is not looked at.
    pub utterance: Utterance<'a>,
    /// The candidate's id.
    pub key: u64,
    /// The key of its intent, or of its topic.
    pub label: u64,
    /// The confidence of the log's model on any scale, or NaN.
    pub confidence: f32,
}

/// What the stand-in makes of a row.
#[derive(Clone, Copy, Default)]
pub struct Verdict {
    /// −ln of the probability of the row's intent and slots. The risk is 1 − e^−surprise.
    pub surprise: f32,
    /// The likeliest label, unless it is the row's own.
    pub suggested: Option<u64>,
    /// A code for the kind of mistake. Rows with one label have the same code if they seem wrong in the same
    /// way.
    pub kind: u32,
    /// Whether the text is junk rather than a request.
    pub is_junk: bool,
}

/// Trains a model without each fold, which then judges that fold's rows. Returns the first model too.
fn held_out<T: Copy + Send>(
    rows: usize,
    train: impl Fn(usize) -> Result<Weights> + Sync,
    judge: impl Fn(&Weights, usize, &mut Scores) -> T + Sync,
) -> Result<(Weights, Vec<T>)> {
    let one = |fold: usize| {
        let (weights, mut scores) = (train(fold)?, Scores::default());
        let judged: Vec<T> =
            (fold..rows).step_by(FOLDS).map(|row| judge(&weights, row, &mut scores)).collect();
        Ok((Some(weights).filter(|_| fold == 0), judged))
    };
    let mut folds = (0..FOLDS).into_par_iter().with_max_len(1).map(one).collect::<Result<Vec<_>>>()?;
    let judged = (0..rows).map(|row| folds[row % FOLDS].1[row / FOLDS]).collect();
    Ok((folds[0].0.take().expect("the first model is kept"), judged))
}

/// Memory that one thread reuses from row to row.
#[derive(Default)]
pub struct Workspace {
    sentence: Sentence,
    features: Vec<u32>,
    words: Vec<slots::Word>,
    scores: Scores,
}

/// A trained stand-in.
pub struct StandIn {
    vocabulary: Vocabulary,
    classes: Numbering<u64>,
    labels: Vec<u64>,
    classifier: intents::Classifier,
    tagger: slots::Tagger,
    junk: junk::Junk,
    slot_weight: f32,
    /// The verdicts on the sample, by key, before any confidence is mixed in.
    sampled: HashMap<u64, Verdict>,
    /// The sample's confidences in ascending order. `surprises` has the same rows' surprises in descending
    /// order.
    confidences: Vec<f32>,
    surprises: Vec<f32>,
}

impl StandIn {
    /// Learns from a sample, whatever its order. `is_checked` says that people gave the labels.
    pub fn learn(mut rows: Vec<Row>, is_checked: bool, control: &Control) -> Result<Self> {
        if rows.is_empty() {
            return Err(Error::Input("there is no utterance to learn from".into()));
        }
        // The sample holds the lowest keys of each intent, so sorting by the high bits would cluster the
        // intents. Sorting by the low bits shuffles them.
        rows.sort_unstable_by_key(|row| row.key.rotate_left(32));
        let mut vocabulary = Vocabulary::default();
        let sample: Vec<Sentence> = rows.iter().map(|row| vocabulary.learn(&row.utterance)).collect();
        let classes = Numbering::of(rows.iter().map(|row| row.label), 1, MOST_INTENTS);
        let labels: Vec<u32> = rows.iter().map(|row| classes.or_rest(row.label)).collect();
        let count = classes.len() + usize::from(classes.len() == MOST_INTENTS);
        let (classifier, tagger) = rayon::join(
            || intents::Classifier::learn(&sample, &labels, count, &vocabulary, control),
            || slots::Tagger::learn(&sample, &labels, count, &vocabulary, control),
        );
        let ((classifier, of_intents), (tagger, of_slots)) = (classifier?, tagger?);
        let mut model = Self {
            junk: junk::Junk::learn(&sample, &vocabulary),
            labels: classes.items(),
            vocabulary,
            classes,
            classifier,
            tagger,
            slot_weight: if is_checked { 1.0 } else { GUESSED_SLOT },
            sampled: HashMap::default(),
            confidences: Vec::new(),
            surprises: Vec::new(),
        };
        for (at, row) in rows.iter().enumerate() {
            let verdict = model.verdict(row, &sample[at], of_intents[at], of_slots[at]);
            model.sampled.insert(row.key, verdict);
            if !row.confidence.is_nan() {
                model.confidences.push(row.confidence);
                model.surprises.push(verdict.surprise);
            }
        }
        model.confidences.sort_unstable_by(f32::total_cmp);
        model.surprises.sort_unstable_by(|a, b| b.total_cmp(a));
        Ok(model)
    }

    #[inline(always)]
    fn verdict(
        &self,
        row: &Row,
        sentence: &Sentence,
        intent: intents::Doubt,
        slots: slots::Doubt,
    ) -> Verdict {
        let of_slots = slots.outside + self.slot_weight * slots.inside;
        Verdict {
            surprise: intent.surprise + of_slots,
            suggested: self.labels.get(intent.best as usize).copied().filter(|&label| label != row.label),
            kind: if intent.surprise >= of_slots {
                intent.best
            } else {
                (slots.worst[0] + 1) << 16 | slots.worst[1]
            },
            is_junk: self.junk.is_junk(row.utterance.text, sentence),
        }
    }

    /// Mixes the log's confidence into a surprise. The confidence is first converted to the surprise that has
    /// the same rank in the sample. The result is a weighted geometric mean of the two surprises.
    ///
    /// Going by rank, it does not matter how the confidence is scaled, nor how well it is calibrated.
    #[inline(always)]
    fn with_confidence(&self, surprise: f32, confidence: f32) -> f32 {
        if confidence.is_nan() || self.confidences.first() == self.confidences.last() {
            return surprise;
        }
        let below = self.confidences.partition_point(|&other| other < confidence);
        let up_to = self.confidences.partition_point(|&other| other <= confidence);
        let rank = ((below + up_to) / 2).min(self.surprises.len() - 1);
        let ratio = (self.surprises[rank] + FLOOR) / (surprise + FLOOR);
        ((surprise + FLOOR) * ratio.powf(CONFIDENCE) - FLOOR).max(0.0)
    }

    /// Judges any candidate of the log that the sample came from.
    pub fn judge(&self, row: &Row, space: &mut Workspace, control: &Control) -> Verdict {
        let verdict = match (self.sampled.get(&row.key), self.classes.or_rest(row.label)) {
            (Some(&verdict), _) => verdict,
            // All of this intent was kept out of the sample, so nothing is known of it.
            (None, label) if label as usize == self.labels.len() && self.labels.len() < MOST_INTENTS => {
                Verdict::default()
            }
            (None, label) => vectorised!(control.simd, {
                let Workspace { sentence, features, words, scores } = space;
                self.vocabulary.read(&row.utterance, sentence);
                self.tagger.prepare(sentence, label, words);
                let intent = self.classifier.judge(sentence, label, features, scores);
                self.verdict(row, sentence, intent, self.tagger.judge(sentence, words, scores))
            }),
        };
        Verdict { surprise: self.with_confidence(verdict.surprise, row.confidence), ..verdict }
    }
}
