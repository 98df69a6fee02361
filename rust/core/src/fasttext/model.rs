//! The `.bin` format: arguments, dictionary, input matrix and output matrix.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::{Error, Result};

const MAGIC: i32 = 793_712_314;
const SUPERVISED: i32 = 3;
const CENTROIDS: usize = 256;

/// A model over its file's bytes, which may be mapped. Only an index of the words is built.
pub struct Model<B> {
    bytes: B,
    hasher: foldhash::fast::RandomState,
    /// Row numbers, found by word.
    rows: HashTable<u32>,
    /// Where each dictionary entry starts, and where the last ends.
    entries: Vec<usize>,
    matrix: usize,
    end: usize,
    dim: usize,
    buckets: u32,
    lengths: (usize, usize),
}

struct Cursor<'a>(&'a [u8], usize);

fn refuse<T>(why: &str) -> Result<T> {
    Err(Error::Input(why.into()))
}

impl Cursor<'_> {
    fn skip(&mut self, count: usize) -> Result<&[u8]> {
        let Some(taken) = self.0[self.1..].get(..count) else {
            return refuse("the fastText model is cut short; copy or download it again");
        };
        self.1 += count;
        Ok(taken)
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.skip(N).map(|bytes| std::array::from_fn(|at| bytes[at]))
    }

    fn integers<const N: usize>(&mut self) -> Result<[i32; N]> {
        let bytes = self.skip(4 * N)?.as_chunks::<4>().0;
        Ok(std::array::from_fn(|at| i32::from_le_bytes(bytes[at])))
    }

    /// Passes over a matrix, and returns its shape and where its numbers start.
    fn matrix(&mut self) -> Result<([usize; 2], usize)> {
        let shape = [self.take()?, self.take()?].map(|size| u64::from_le_bytes(size) as usize);
        let start = self.1;
        self.skip(shape[0].saturating_mul(shape[1]).saturating_mul(4))?;
        Ok((shape, start))
    }

    /// Passes over the entries of a dictionary, and returns where each starts and where the last ends.
    fn entries(&mut self, count: i32) -> Result<Vec<usize>> {
        let mut entries = vec![self.1];
        for _ in 0..count {
            self.skip(memchr::memchr(0, &self.0[self.1..]).unwrap_or(self.0.len()) + AFTER_WORD)?;
            entries.push(self.1);
        }
        Ok(entries)
    }

    /// Skips a quantised matrix: its codes and centroids, and then those of its row norms if it has them.
    fn quantised_matrix(&mut self) -> Result<()> {
        let (has_norms, rows) = (self.take()? != [0], u64::from_le_bytes(self.take()?) as usize);
        self.skip(8)?;
        let [codes] = self.integers()?;
        for size in [Some(codes as usize), has_norms.then_some(rows)].into_iter().flatten() {
            self.skip(size)?;
            let [dim, _, _, _] = self.integers()?;
            self.skip((dim as usize).saturating_mul(4 * CENTROIDS))?;
        }
        Ok(())
    }
}

/// Whether a file holds a classifier, as every `.ftz` does. One that is cut short is an error here, since the
/// fastText library would read on past its end.
pub fn is_classifier(data: &[u8]) -> Result<bool> {
    let mut cursor = Cursor(data, 0);
    if !matches!(cursor.integers(), Ok([MAGIC, 11 | 12, _, _, _, _, _, _, _, SUPERVISED, _, _, _, _])) {
        return Ok(false);
    }
    cursor.skip(8)?;
    let [size, _, _, _, _] = cursor.integers()?;
    let pruned = i64::from_le_bytes(cursor.take()?);
    cursor.entries(size)?;
    cursor.skip((pruned.max(0) as usize).saturating_mul(8))?;
    // The output matrix can be quantised only if the input matrix is.
    let mut is_quantised = true;
    for _ in ["input", "output"] {
        is_quantised &= cursor.take()? != [0];
        if is_quantised { cursor.quantised_matrix()? } else { cursor.matrix().map(drop)? }
    }
    Ok(true)
}

/// A dictionary entry is a word, a zero byte, a 64-bit count and a type.
const AFTER_WORD: usize = 10;

#[inline(always)]
fn word_at<'a>(bytes: &'a [u8], entries: &[usize], row: u32) -> &'a [u8] {
    &bytes[entries[row as usize]..entries[row as usize + 1] - AFTER_WORD]
}

impl<B: AsRef<[u8]>> Model<B> {
    /// Checks that `bytes` hold a whole model of word vectors.
    pub fn new(bytes: B) -> Result<Self> {
        let data = bytes.as_ref();
        let mut cursor = Cursor(data, 0);
        if !matches!(cursor.integers(), Ok([MAGIC, 11 | 12])) {
            return refuse(
                "not a fastText .bin or .ftz model (a .vec file has no subwords, and a .gz must be unpacked)",
            );
        }
        let [dim, _, _, _, _, _, _, kind, buckets, shortest, longest, _] = cursor.integers()?;
        cursor.skip(8)?;
        let [size, words, _] = cursor.integers()?;
        let pruned = i64::from_le_bytes(cursor.skip(8).map(drop).and_then(|()| cursor.take())?);
        if kind == SUPERVISED || pruned >= 0 {
            return refuse("this fastText model is a classifier, not one of word vectors");
        }
        let is_sound = dim > 0
            && (0..=size).contains(&words)
            && buckets >= 0
            && shortest >= 0
            && (0..=64).contains(&longest);
        if !is_sound {
            return refuse("the fastText model is damaged: its header makes no sense");
        }
        let entries = cursor.entries(size)?;
        let is_quantised = cursor.take()? != [0];
        let (shape, matrix) = cursor.matrix()?;
        if is_quantised || shape != [words as usize + buckets as usize, dim as usize] {
            return refuse("the fastText model is damaged: its matrix does not fit its dictionary");
        }
        cursor.skip(1)?;
        cursor.matrix()?;
        let (end, hasher) = (cursor.1, foldhash::fast::RandomState::default());
        let mut rows = HashTable::with_capacity(words as usize);
        let hash = |&row: &u32| hasher.hash_one(word_at(data, &entries, row));
        for row in 0..words as u32 {
            rows.insert_unique(hash(&row), row, hash);
        }
        let (dim, lengths) =
            (dim as usize, (shortest as usize, if buckets > 0 { longest as usize } else { 0 }));
        Ok(Self { bytes, hasher, rows, entries, matrix, end, dim, buckets: buckets as u32, lengths })
    }

    /// The length of a vector.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// What follows the model in its file, which fastText ignores.
    pub fn trailer(&self) -> &[u8] {
        &self.bytes.as_ref()[self.end..]
    }

    /// A row of the input matrix, which need not be aligned.
    #[inline(always)]
    fn row(&self, row: u32) -> &[[u8; 4]] {
        self.bytes.as_ref()[self.matrix + 4 * self.dim * row as usize..][..4 * self.dim].as_chunks().0
    }

    /// Adds to `rows` the word's own row, if it has one, and those of its character n-grams.
    pub(super) fn subwords<'a>(&'a self, word: &str, rows: &mut Vec<&'a [[u8; 4]]>) {
        let (word, bytes) = (word.as_bytes(), self.bytes.as_ref());
        let own =
            self.rows.find(self.hasher.hash_one(word), |&row| word_at(bytes, &self.entries, row) == word);
        rows.extend(own.map(|&row| self.row(row)));
        ngram_hashes(word, self.lengths, |hash| {
            rows.push(self.row(self.rows.len() as u32 + hash % self.buckets))
        });
    }
}

/// Gives `take` the hash of each n-gram of `<word>` whose length in characters is within `lengths`.
#[inline(always)]
pub(super) fn ngram_hashes(word: &[u8], lengths: (usize, usize), mut take: impl FnMut(u32)) {
    if word == b"</s>" {
        return;
    }
    let size = word.len() + 2;
    let byte = |at: usize| if at == 0 { b'<' } else { *word.get(at - 1).unwrap_or(&b'>') };
    let continues = |at: usize| byte(at) & 0xc0 == 0x80;
    for start in (0..size).filter(|&at| !continues(at)) {
        let (mut hash, mut length) = (2_166_136_261_u32, 0);
        for at in start..size {
            // FNV-1a, with the sign extension that fastText's has.
            hash = (hash ^ byte(at) as i8 as u32).wrapping_mul(16_777_619);
            if continues(at + 1) {
                continue;
            }
            length += 1;
            if length > lengths.1 {
                break;
            }
            if length >= lengths.0 && !(length == 1 && (start == 0 || at + 1 == size)) {
                take(hash);
            }
        }
    }
}
