//! Mean distances over every pair of texts, in memory that grows only with the texts.
//!
//! Both metrics depend only on the lengths of the two texts and on how many features of each order they
//! share. A feature is common if most texts have it. The code first assumes that a text shares its common
//! features, and no others, with every other text. An inverted index lists the pairs for which that is wrong.
//! All other pairs have the same score for a given length, so they are added up in bulk.

use foldhash::HashMap;
use rayon::prelude::*;

use crate::interner::Interner;
use crate::tokens::Tokens;
use crate::{Control, Error, Result};

/// The longest n-gram that BLEU can count.
pub const MOST_ORDERS: usize = 8;

/// Shared features, 16 bits for each order.
type Matches = u128;

/// The mean of 1 − BLEU over ordered pairs, for each maximum n-gram length in `longest`. Progress is counted
/// in pairs.
pub fn self_bleu<S: AsRef<str>, const N: usize>(
    texts: &[S],
    longest: [usize; N],
    control: &Control,
) -> Result<[f64; N]> {
    if let Some(wrong) = longest.iter().find(|orders| !(1..=MOST_ORDERS).contains(orders)) {
        return Err(Error::Input(format!("n must be from 1 to {MOST_ORDERS}, not {wrong}")));
    }
    let orders = longest.into_iter().max().unwrap_or(1);
    let mut features = Features::default();
    let mut documents = token_ids(texts, control)?;
    for document in &mut documents {
        control.check()?;
        document.features = features.clipped_ngrams(&document.features, orders);
    }
    let similarity = |matches, a, b| longest.map(|n| (bleu(matches, a, b, n) + bleu(matches, b, a, n)) / 2.0);
    mean_distance(documents, &features.orders, similarity, control)
}

/// The mean Jaccard distance between token sets. Progress is counted in pairs.
pub fn jaccard<S: AsRef<str>>(texts: &[S], control: &Control) -> Result<f64> {
    let mut documents = token_ids(texts, control)?;
    for document in &mut documents {
        document.features.sort_unstable();
        document.features.dedup();
        document.length = document.features.len();
    }
    let vocabulary =
        documents.iter().filter_map(|document| document.features.last()).max().map_or(0, |&id| id + 1);
    let similarity = |shared: Matches, a, b| match a + b - shared as usize {
        0 => [1.0],
        union => [shared as usize as f64 / union as f64],
    };
    mean_distance(documents, &vec![0; vocabulary as usize], similarity, control).map(|[mean]| mean)
}

/// sacrebleu's sentence BLEU with floor smoothing at 0.1 and the effective order, from 0 to 1.
fn bleu(matches: Matches, hypothesis: usize, reference: usize, orders: usize) -> f64 {
    if matches == 0 {
        return 0.0;
    }
    let orders = orders.min(hypothesis);
    let precision =
        |order: usize| f64::from((matches >> (16 * order)) as u16).max(0.1) / (hypothesis - order) as f64;
    let brevity = (1.0 - reference as f64 / hypothesis as f64).min(0.0);
    (brevity + (0..orders).map(precision).product::<f64>().ln() / orders as f64).exp()
}

struct Document {
    length: usize,
    features: Vec<u32>,
}

fn token_ids<S: AsRef<str>>(texts: &[S], control: &Control) -> Result<Vec<Document>> {
    let (mut words, mut tokens) = (Interner::default(), Tokens::default());
    let read = |(at, text): (usize, &S)| {
        control.check()?;
        match tokens.read(text.as_ref()).len() {
            length @ ..=0xffff => {
                Ok(Document { length, features: tokens.iter().map(|word| words.intern(word)).collect() })
            }
            _ => Err(Error::Input(format!("text {at} has more than 65,535 tokens"))),
        }
    };
    texts.iter().enumerate().map(read).collect()
}

/// Gives each n-gram a number. Each repeat of an n-gram within a text gets a number of its own, so counting
/// shared features gives BLEU's clipped counts.
#[derive(Default)]
struct Features {
    ids: HashMap<(u32, u32), u32>,
    orders: Vec<u8>,
}

impl Features {
    const NONE: u32 = u32::MAX;

    fn id(&mut self, key: (u32, u32), order: usize) -> u32 {
        *self.ids.entry(key).or_insert_with(|| {
            self.orders.push(order as u8);
            self.orders.len() as u32 - 1
        })
    }

    fn clipped_ngrams(&mut self, words: &[u32], orders: usize) -> Vec<u32> {
        let mut found = Vec::with_capacity(words.len() * orders);
        for start in 0..words.len() {
            let mut ngram = Self::NONE;
            for (order, &word) in words[start..].iter().take(orders).enumerate() {
                ngram = self.id((ngram, word), order);
                found.push(ngram);
            }
        }
        found.sort_unstable();
        for run in found.chunk_by_mut(|a, b| a == b) {
            for at in 1..run.len() {
                run[at] = self.id((run[at - 1], Self::NONE), self.orders[run[0] as usize].into());
            }
        }
        found
    }
}

/// An inverted index. It lists the documents that have a feature. For a feature that most documents have, it
/// lists those that lack it instead.
struct Index {
    starts: Vec<usize>,
    documents: Vec<u32>,
    is_common: Vec<bool>,
}

impl Index {
    fn new(documents: &[Document], features: usize) -> Self {
        let mut counts = vec![0; features];
        documents.iter().flat_map(|document| &document.features).for_each(|&id| counts[id as usize] += 1);
        let is_common: Vec<bool> = counts.iter().map(|count| 2 * count > documents.len()).collect();
        let common: Vec<usize> = (0..features).filter(|&id| is_common[id]).collect();
        let mut starts = vec![0; features + 1];
        (0..features)
            .for_each(|id| starts[id + 1] = starts[id] + counts[id].min(documents.len() - counts[id]));
        let (mut listed, mut next, mut last_seen) =
            (vec![0; starts[features]], starts.clone(), vec![usize::MAX; features]);
        for (at, document) in documents.iter().enumerate() {
            let own = document.features.iter().map(|&id| id as usize);
            own.clone().for_each(|id| last_seen[id] = at);
            for id in own
                .filter(|&id| !is_common[id])
                .chain(common.iter().copied().filter(|&id| last_seen[id] != at))
            {
                listed[next[id]] = at as u32;
                next[id] += 1;
            }
        }
        Self { starts, documents: listed, is_common }
    }

    fn after(&self, feature: usize, document: usize) -> &[u32] {
        let all = &self.documents[self.starts[feature]..self.starts[feature + 1]];
        &all[all.partition_point(|&other| other as usize <= document)..]
    }
}

/// Remembers recent similarities, since pairs have few distinct counts.
struct Memo<const N: usize>(Vec<(Matches, [u32; 2], [f64; N])>);

const MEMO_BITS: u32 = 12;

impl<const N: usize> Memo<N> {
    #[inline(always)]
    fn get(
        &mut self,
        matches: Matches,
        a: u32,
        b: u32,
        similarity: impl Fn(Matches, usize, usize) -> [f64; N],
    ) -> [f64; N] {
        let mixed = matches as u64 ^ ((matches >> 64) as u64) << 4 ^ u64::from(a) << 8 ^ u64::from(b) << 40;
        let entry = &mut self.0[(mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - MEMO_BITS)) as usize];
        if (entry.0, entry.1) != (matches, [a, b]) {
            *entry = (matches, [a, b], similarity(matches, a as usize, b as usize));
        }
        entry.2
    }
}

#[inline(always)]
fn add<const N: usize>(sums: &mut [f64; N], times: usize, values: [f64; N]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += times as f64 * value);
}

fn mean_distance<const N: usize>(
    mut documents: Vec<Document>,
    orders: &[u8],
    similarity: impl Fn(Matches, usize, usize) -> [f64; N] + Sync + Copy,
    control: &Control,
) -> Result<[f64; N]> {
    let count = documents.len();
    documents.sort_by_key(|document| document.length);
    let index = Index::new(&documents, orders.len());
    let lengths: Vec<u32> = documents.iter().map(|document| document.length as u32).collect();
    let mut ends: Vec<usize> =
        (1..=count).filter(|&end| lengths.get(end) != Some(&lengths[end - 1])).collect();
    ends.reverse();
    let workspace = || {
        let memo = Memo(vec![(Matches::MAX, [0; 2], [0.0; N]); 1 << MEMO_BITS]);
        (vec![0 as Matches; count], vec![0_u64; count.div_ceil(64)], memo)
    };
    let rows = (0..count).into_par_iter().with_min_len(count / 32 + 128);
    let sums = rows.map_init(workspace, |(changes, touched, memo), at| {
        control.check()?;
        control.advance(count - at - 1);
        let mut assumed: Matches = 0;
        for &feature in &documents[at].features {
            let mut unit: Matches = 1 << (16 * orders[feature as usize]);
            if index.is_common[feature as usize] {
                assumed += unit;
                unit = unit.wrapping_neg();
            }
            for &other in index.after(feature as usize, at) {
                changes[other as usize] = changes[other as usize].wrapping_add(unit);
                touched[other as usize / 64] |= 1 << (other % 64);
            }
        }
        let (mut sum, mut start) = ([0.0; N], at + 1);
        for &end in ends.iter().rev().filter(|&&end| end > at + 1) {
            let (length, mut untouched) = (lengths[start], end - start);
            for (word, bits) in (start / 64..).zip(&mut touched[start / 64..end.div_ceil(64)]) {
                while *bits != 0 {
                    let other = word * 64 + bits.trailing_zeros() as usize;
                    if other >= end {
                        break;
                    }
                    *bits &= *bits - 1;
                    let matches = assumed.wrapping_add(std::mem::take(&mut changes[other]));
                    add(&mut sum, 1, memo.get(matches, lengths[at], length, similarity));
                    untouched -= 1;
                }
            }
            if untouched > 0 {
                add(&mut sum, untouched, memo.get(assumed, lengths[at], length, similarity));
            }
            start = end;
        }
        Ok(sum)
    });
    // One thread sums each row, and the rows are added in order, so threads cannot change the result.
    let mut total = [0.0; N];
    sums.collect::<Result<Vec<_>>>()?.into_iter().for_each(|sum| add(&mut total, 1, sum));
    Ok(total.map(|sum| 1.0 - 2.0 * sum / (count as f64 * (count as f64 - 1.0))))
}
