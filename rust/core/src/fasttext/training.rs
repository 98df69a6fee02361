//! fastText's skip-gram with hierarchical softmax (Bojanowski et al. 2017).
//!
//! A word's vector is the mean of its own row and those of its character n-grams. It is trained to predict
//! the words beside it, each as a path of left and right turns in a Huffman tree.
//!
//! Every update depends on the one before, so one thread makes them all, and the result never varies.
//!
//! fastText adds each gradient to all of a word's rows, which moves their mean by exactly that gradient. This
//! code gets the same result with less work. It updates only the mean after each neighbour, and adds the
//! total to the rows at the end.

use std::array::from_fn;

use super::Words;
use super::model::ngram_hashes;
use crate::simd::prefetch;
use crate::{Control, Result, vectorised};

/// The length of a trained vector.
pub const DIM: usize = 100;

/// The word that fastText puts at the end of every line. It has no n-grams.
const END: &str = "</s>";

/// A vector in blocks that fill a register, with zeros after the first [`DIM`] numbers.
type Vector = [[f32; 8]; DIM.div_ceil(8)];
const ZERO: Vector = [[0.0; 8]; DIM.div_ceil(8)];

/// How to train.
#[derive(Clone, Copy, Debug)]
pub struct Skipgram {
    /// Passes over the texts.
    pub epochs: usize,
    /// The learning rate at the start. It falls in a straight line to 0.
    pub rate: f32,
    /// The most words on each side that count as neighbours.
    pub window: usize,
    /// Words with more than about this share of the text are skipped now and then.
    pub sampling: f64,
    /// The shortest and the longest n-gram, in characters.
    pub lengths: (usize, usize),
    /// The rows that all n-grams are hashed to.
    pub buckets: u32,
}

/// What training gives.
pub struct Trained {
    /// The words with their counts, the commonest first.
    pub vocabulary: Vec<(String, u64)>,
    /// A row of [`DIM`] numbers for each word, and then for each bucket.
    pub rows: Vec<f32>,
}

/// Knuth's 64-bit linear congruential generator.
struct Random(u64);

impl Random {
    /// A number from 0 to just below 1.
    #[inline(always)]
    fn next(&mut self) -> f32 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 40) as f32 / (1 << 24) as f32
    }
}

/// A list of numbers for each word.
struct Lists {
    items: Vec<u32>,
    starts: Vec<usize>,
}

impl Lists {
    fn new(words: usize, mut write: impl FnMut(usize, &mut Vec<u32>)) -> Self {
        let (mut items, mut starts) = (Vec::new(), vec![0]);
        for word in 0..words {
            write(word, &mut items);
            starts.push(items.len());
        }
        Self { items, starts }
    }

    #[inline(always)]
    fn of(&self, word: u32) -> &[u32] {
        &self.items[self.starts[word as usize]..self.starts[word as usize + 1]]
    }
}

/// Each word's path from its leaf to the root of the Huffman tree. `counts` must be in descending order. A
/// step is encoded as `2 * node + turn`, where the turn is 0 or 1.
fn paths(counts: &[u64]) -> Lists {
    let words = counts.len();
    let (mut counts, mut up) = (counts.to_vec(), vec![None; 2 * words - 1]);
    let (mut leaves, mut node) = (words, words);
    for parent in 0..words - 1 {
        let mut sum = 0;
        for turn in 0..2 {
            let child = if leaves > 0 && counts.get(node).is_none_or(|&count| counts[leaves - 1] < count) {
                leaves -= 1;
                leaves
            } else {
                node += 1;
                node - 1
            };
            sum += counts[child];
            up[child] = Some(2 * parent as u32 + turn);
        }
        counts.push(sum);
    }
    Lists::new(words, |word, path| {
        path.extend(std::iter::successors(up[word], |step| up[words + *step as usize / 2]))
    })
}

/// The logistic function, with e^-x approximated as (1 - x/256)^256. The built-in `exp` is avoided because
/// its results differ between systems.
#[inline(always)]
fn sigmoid(x: f32) -> f32 {
    let power = (0..8).fold(1.0 - x.clamp(-8.0, 8.0) / 256.0, |base, _| base * base);
    1.0 / (1.0 + power)
}

#[inline(always)]
fn dot(a: &Vector, b: &Vector) -> f32 {
    let mut lanes = [0.0_f32; 8];
    for (a, b) in a.iter().zip(b) {
        lanes = from_fn(|lane| lanes[lane] + a[lane] * b[lane]);
    }
    let lanes = std::hint::black_box(lanes);
    let half: [f32; 4] = from_fn(|lane| lanes[lane] + lanes[lane + 4]);
    (half[0] + half[2]) + (half[1] + half[3])
}

#[inline(always)]
fn add(sum: &mut Vector, factor: f32, vector: &Vector) {
    for (sum, value) in sum.as_flattened_mut().iter_mut().zip(vector.as_flattened()) {
        *sum += factor * value;
    }
}

/// The vectors that are learnt.
struct Network {
    rows: Vec<Vector>,
    nodes: Vec<Vector>,
    subwords: Lists,
    paths: Lists,
    /// How far each node on a path is to move.
    steps: Vec<f32>,
}

impl Network {
    /// One step of gradient descent for each of a word's neighbours.
    #[inline(always)]
    fn update(&mut self, word: u32, neighbours: [&[u32]; 2], rate: f32) {
        let own = self.subwords.of(word);
        let (mut mean, mut moved) = (ZERO, ZERO);
        for &row in own {
            add(&mut mean, 1.0 / own.len() as f32, &self.rows[row as usize]);
        }
        for side in neighbours {
            for &neighbour in side {
                let (path, mut gradient) = (self.paths.of(neighbour), ZERO);
                self.steps.clear();
                for &step in path {
                    self.steps.push(dot(&mean, &self.nodes[step as usize / 2]));
                }
                for (size, &step) in self.steps.iter_mut().zip(path) {
                    *size = rate * ((step % 2) as f32 - sigmoid(*size));
                }
                for (&size, &step) in self.steps.iter().zip(path) {
                    let node = &mut self.nodes[step as usize / 2];
                    add(&mut gradient, size, node);
                    add(node, size, &mean);
                }
                add(&mut mean, 1.0, &gradient);
                add(&mut moved, 1.0, &gradient);
            }
        }
        for &row in own {
            add(&mut self.rows[row as usize], 1.0, &moved);
        }
    }

    /// Prefetches a word's rows and the tree nodes nearest its leaf, which are unlikely to be in the
    /// processor's cache.
    #[inline(always)]
    fn prefetch(&self, word: u32) {
        for &row in self.subwords.of(word) {
            prefetch(&self.rows[row as usize]);
        }
        for &step in self.paths.of(word).iter().take(4) {
            prefetch(&self.nodes[step as usize / 2]);
        }
    }
}

impl Skipgram {
    /// Trains on some texts, of which there must be at least one. Progress is counted in texts.
    pub fn train(&self, texts: &Words, control: &Control) -> Result<Trained> {
        let (vocabulary, lines) = numbered(texts);
        let counts: Vec<u64> = vocabulary.iter().map(|&(_, count)| count).collect();
        let tokens = counts.iter().sum::<u64>() as f64;
        let chance = |&count: &u64| {
            let ratio = self.sampling * tokens / count as f64;
            (ratio.sqrt() + ratio) as f32
        };
        let chances: Vec<f32> = counts.iter().map(chance).collect();
        let subwords = Lists::new(counts.len(), |word, rows| {
            rows.push(word as u32);
            let bucket = |hash| rows.push(counts.len() as u32 + hash % self.buckets);
            ngram_hashes(vocabulary[word].0.as_bytes(), self.lengths, bucket);
        });
        let (mut random, mut rows) = (Random(0), vec![ZERO; counts.len() + self.buckets as usize]);
        for row in &mut rows {
            row.as_flattened_mut()[..DIM].fill_with(|| (2.0 * random.next() - 1.0) / DIM as f32);
        }
        let (nodes, paths) = (vec![ZERO; counts.len() - 1], paths(&counts));
        let mut network = Network { rows, nodes, subwords, paths, steps: Vec::new() };
        let (mut seen, mut line) = (0, Vec::new());
        for text in (0..self.epochs).flat_map(|_| 0..texts.texts() as u32) {
            control.check()?;
            let rate = self.rate * (1.0 - seen as f64 / (tokens * self.epochs as f64)) as f32;
            seen += lines.of(text).len();
            line.clear();
            line.extend(lines.of(text).iter().filter(|&&word| random.next() < chances[word as usize]));
            vectorised!(control.simd, {
                for (at, &word) in line.iter().enumerate() {
                    if let Some(&next) = line.get(at + 1).filter(|&&next| next > 200) {
                        network.prefetch(next);
                    }
                    let reach = 1 + (random.next() * self.window as f32) as usize;
                    let before = &line[at.saturating_sub(reach)..at];
                    network.update(word, [before, &line[at + 1..line.len().min(at + 1 + reach)]], rate);
                }
            });
            control.advance(1);
        }
        let mut rows = Vec::with_capacity(network.rows.len() * DIM);
        network.rows.iter().for_each(|row| rows.extend_from_slice(&row.as_flattened()[..DIM]));
        Ok(Trained { vocabulary, rows })
    }
}

/// The vocabulary, by falling count and then by spelling, and each text as its numbers with [`END`] last.
fn numbered(texts: &Words) -> (Vec<(String, u64)>, Lists) {
    let end = texts.distinct();
    let spelling = |word: usize| if word == end { END } else { texts.spelling(word as u32) };
    let mut lines =
        Lists::new(texts.texts(), |text, line| line.extend(texts.of(text).iter().chain(&[end as u32])));
    let (mut counts, mut order) = (vec![0_u64; end + 1], (0..=end).collect::<Vec<_>>());
    lines.items.iter().for_each(|&word| counts[word as usize] += 1);
    order.sort_unstable_by_key(|&word| (!counts[word], spelling(word)));
    let mut ranks = vec![0; end + 1];
    order.iter().zip(0..).for_each(|(&word, rank)| ranks[word] = rank);
    lines.items.iter_mut().for_each(|word| *word = ranks[*word as usize]);
    (order.into_iter().map(|word| (spelling(word).to_owned(), counts[word])).collect(), lines)
}
