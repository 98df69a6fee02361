//! Pooling word vectors into sentence vectors, for any run of a list of texts.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Model, Words};
use crate::simd::{Simd, prefetch_line};
use crate::vectors::squared_length;
use crate::{Control, Result, vectorised};

/// The most memory, in bytes, that holds word vectors. Rarer words are embedded again at each use.
const CACHE: usize = 320 << 20;

/// Words in one page of the cache. Pages are small enough to reuse memory that was freed.
const PAGE: usize = 256;

/// How word vectors become a sentence vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// The mean of the unit word vectors, as in fastText.
    Word,
    /// The mean of all subword vectors (Palumbo et al. 2020, eq. 2).
    Ngram,
}

/// Texts that are ready to be pooled, with the vectors of the words that they use more than once.
pub struct Embedding<B> {
    model: Arc<Model<B>>,
    words: Arc<Words>,
    pooling: Pooling,
    centre: Vec<f32>,
    /// For each of the commonest words, the vector that it adds to a sentence's sum. `weights` has what it
    /// adds to the divisor.
    cache: Vec<Vec<f32>>,
    weights: Vec<f32>,
}

/// Little-endian floats that need not be aligned.
type Row<'a> = &'a [[u8; 4]];

/// Writes the sum of some rows, while the `next` ones are fetched from memory.
///
/// Each block of columns is added up in registers. Fetches are spread between the additions, since a burst of
/// them would stall the processor.
#[inline(always)]
fn sum<const BLOCK: usize>(rows: &[Row], next: &[Row], out: &mut [f32]) {
    for start in (0..out.len()).step_by(BLOCK) {
        // The last block overlaps the one before it.
        let start = start.min(out.len() - BLOCK);
        let (mut sums, mut next) = ([0.0; BLOCK], next.iter());
        for row in rows {
            if let Some(next) = next.next() {
                prefetch_block::<BLOCK>(next, start);
            }
            let block: &[[u8; 4]; BLOCK] = row[start..].first_chunk().expect("rows are as long as the sum");
            for at in 0..BLOCK {
                sums[at] += f32::from_le_bytes(block[at]);
            }
        }
        next.for_each(|next| prefetch_block::<BLOCK>(next, start));
        out[start..start + BLOCK].copy_from_slice(&sums);
    }
}

#[inline(always)]
fn prefetch_block<const BLOCK: usize>(row: Row, start: usize) {
    for line in 0..BLOCK / 16 {
        prefetch_line(row.as_ptr().wrapping_add(start + 16 * line + 15));
    }
    if start == 0 {
        prefetch_line(row.as_ptr());
    }
}

#[inline(always)]
fn sum_rows(rows: &[Row], next: &[Row], out: &mut [f32]) {
    if out.len() >= 64 { sum::<64>(rows, next, out) } else { sum::<1>(rows, &[], out) }
}

#[inline(always)]
fn scale(vector: &mut [f32], factor: f32) {
    for value in vector {
        *value *= factor;
    }
}

const _: () = assert!(cfg!(target_endian = "little"), "cached vectors are read as a model's rows are");

impl<B: AsRef<[u8]> + Send + Sync> Embedding<B> {
    /// Caches the vectors of the words that repeat. A non-empty `centre` is subtracted from every word
    /// vector.
    pub fn new(
        model: Arc<Model<B>>,
        words: Arc<Words>,
        pooling: Pooling,
        centre: Vec<f32>,
        control: &Control,
    ) -> Result<Self> {
        let (dim, count) = (model.dim(), words.repeated.min(CACHE / 4 / model.dim()));
        let this = Self { model, words, pooling, centre, cache: Vec::new(), weights: Vec::new() };
        let mut weights = vec![0.0; count];
        let pages = weights.par_chunks_mut(PAGE).enumerate().map(|(page, weights)| {
            let words: Vec<u32> = ((PAGE * page) as u32..).take(weights.len()).collect();
            let mut vectors = vec![0.0; words.len() * dim];
            this.embed(&words, &mut vectors, weights, control.simd);
            control.check().map(|()| vectors)
        });
        let cache = pages.collect::<Result<_>>()?;
        Ok(Self { cache, weights, ..this })
    }

    /// The number of texts, and the length of a vector.
    pub fn shape(&self) -> (usize, usize) {
        (self.words.texts(), self.model.dim())
    }

    /// Writes what each word adds to a sentence's sum, and to its divisor.
    fn embed(&self, words: &[u32], vectors: &mut [f32], weights: &mut [f32], simd: Simd) {
        let (mut rows, mut starts) = (Vec::with_capacity(32 * words.len()), vec![0]);
        // Rare words are far apart in memory. Fetching all the spellings first lets the cache misses overlap.
        let spellings: Vec<&str> = words.iter().map(|&word| self.words.spelling(word)).collect();
        for spelling in spellings {
            self.model.subwords(spelling, &mut rows);
            starts.push(rows.len());
        }
        vectorised!(simd, {
            for (at, vector) in vectors.chunks_exact_mut(self.model.dim()).enumerate() {
                let own = &rows[starts[at]..starts[at + 1]];
                sum_rows(own, &rows[starts[at + 1]..*starts.get(at + 2).unwrap_or(&rows.len())], vector);
                weights[at] = own.len() as f32;
                for (sum, centre) in vector.iter_mut().zip(&self.centre) {
                    *sum -= weights[at] * centre;
                }
                if self.pooling == Pooling::Word {
                    let square = squared_length(vector);
                    scale(vector, if square > 0.0 { (1.0 / square.sqrt()) as f32 } else { 1.0 });
                    weights[at] = f32::from(square > 0.0);
                }
            }
        });
    }

    /// Writes the vectors of the texts from `first` on, as many as `out` holds.
    pub fn fill(&self, first: usize, out: &mut [f32], simd: Simd) {
        const BATCH: usize = 64;
        let (dim, cached) = (self.model.dim(), self.weights.len());
        for (first, out) in (first..).step_by(BATCH).zip(out.chunks_mut(BATCH * dim)) {
            let texts = first..first + out.len() / dim;
            let rare: Vec<u32> = texts
                .clone()
                .flat_map(|text| self.words.of(text))
                .copied()
                .filter(|&word| word as usize >= cached)
                .collect();
            let (mut vectors, mut weights) = (vec![0.0; rare.len() * dim], vec![0.0; rare.len()]);
            self.embed(&rare, &mut vectors, &mut weights, simd);
            // List the rows of all texts first, so that a later text's rows can be prefetched while one text
            // is summed.
            let (mut rows, mut starts) = (Vec::<Row>::with_capacity(16 * BATCH), [0; BATCH + 3]);
            let (mut divisors, mut next_rare) = ([0.0; BATCH], 0);
            for (at, text) in texts.enumerate() {
                for &word in self.words.of(text) {
                    let (vectors, place, weight) = match word as usize {
                        word if word < cached => (&self.cache[word / PAGE], word % PAGE, self.weights[word]),
                        _ => (&vectors, next_rare, weights[next_rare]),
                    };
                    next_rare += usize::from(word as usize >= cached);
                    rows.push(bytemuck::cast_slice(&vectors[place * dim..][..dim]));
                    divisors[at] += weight;
                }
                starts[at + 1..at + 4].fill(rows.len());
            }
            vectorised!(simd, {
                for (at, out) in out.chunks_exact_mut(dim).enumerate() {
                    sum_rows(&rows[starts[at]..starts[at + 1]], &rows[starts[at + 2]..starts[at + 3]], out);
                    scale(out, 1.0 / f32::max(divisors[at], 1.0));
                }
            });
        }
    }
}
