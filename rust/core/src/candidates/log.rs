//! Taking rows in.

use std::sync::{Mutex, PoisonError};

use xxhash_rust::xxh3::xxh3_64;

use super::index::Index;
use super::{Utterance, record};
use crate::interner::Interner;
use crate::simd::prefetch;
use crate::tokens::is_dropped;
use crate::{Control, Error, Result};

/// The fewest variants to reserve space for at a time. Reserved memory costs nothing until it is written,
/// whereas growing the list copies it.
const ROOM: usize = 1 << 23;

/// Rows that are equal in text and labels.
#[derive(Clone, Copy)]
pub(super) struct Variant {
    /// The candidate's key. It and `pattern` are computed after the whole log is read, so that repeated rows
    /// cost less.
    pub key: u64,
    /// A hash of the record.
    pub origin: u64,
    pub pattern: u64,
    pub count: u64,
    /// The highest weight of the rows, or NaN if none had one.
    pub weight: f32,
    /// The block that holds the record, and its place there.
    pub block: u32,
    pub start: u32,
    pub length: u32,
}

impl Variant {
    pub fn record<'a>(&self, blocks: &'a [Vec<u8>]) -> &'a [u8] {
        &blocks[self.block as usize][self.start as usize..][..self.length as usize]
    }

    /// Counts the rows of `other` too.
    pub fn absorb(&mut self, other: &Self) {
        (self.count, self.weight) = (self.count.saturating_add(other.count), self.weight.max(other.weight));
    }
}

/// The rows read so far.
#[derive(Default)]
pub struct Log {
    pub(super) names: Mutex<Interner>,
    pub(super) variants: Vec<Variant>,
    pub(super) blocks: Vec<Vec<u8>>,
    /// The variants' numbers, found by their `origin`.
    pub(super) index: Index,
}

/// Some thousands of rows that one thread has prepared for a [`Log`].
#[derive(Default)]
pub struct Piece {
    variants: Vec<Variant>,
    block: Vec<u8>,
    /// A local cache of the numbers that the log gave to names, so that the log's lock is rarely taken.
    names: (Interner, Vec<u32>),
}

impl Piece {
    /// Adds a row, and returns a hash that equal rows of this log share. A row with no token is left out.
    pub fn push(&mut self, log: &Log, utterance: &Utterance, count: u64, weight: f32) -> Option<u64> {
        if utterance.text.chars().all(is_dropped) {
            return None;
        }
        let (own, numbers) = &mut self.names;
        let number = |name: &str| {
            let at = own.intern(name) as usize;
            if at == numbers.len() {
                numbers.push(log.names.lock().unwrap_or_else(PoisonError::into_inner).intern(name));
            }
            numbers[at]
        };
        let start = self.block.len();
        record::write(utterance, number, &mut self.block);
        let (origin, length) = (xxh3_64(&self.block[start..]), (self.block.len() - start) as u32);
        self.variants.push(Variant {
            key: 0,
            origin,
            pattern: 0,
            count,
            weight,
            block: 0,
            start: start as u32,
            length,
        });
        Some(origin)
    }
}

impl Log {
    /// Adds the rows of some pieces. A row that equals an earlier row is merged into that row's variant.
    pub fn add(&mut self, pieces: Vec<Piece>) -> Result<()> {
        let needed = self.variants.len() + pieces.iter().map(|piece| piece.variants.len()).sum::<usize>();
        if needed > Index::MOST {
            return Err(Error::Input("the log has more than 2 billion different rows; use Spark".into()));
        }
        let Self { variants, blocks, index, .. } = self;
        if !variants.is_empty() && needed > variants.capacity() {
            variants.reserve(ROOM.max(needed));
        }
        index.reserve(needed, variants.iter().map(|variant| variant.origin));
        let mut block = Vec::new();
        for Piece { variants: rows, block: records, .. } in pieces {
            for (at, row) in rows.iter().enumerate() {
                rows.get(at + 24).into_iter().for_each(|far| index.prefetch(far.origin));
                let near = rows.get(at + 8).and_then(|near| index.guess(near.origin));
                near.into_iter().for_each(|near| prefetch(&variants[near..=near]));
                let is_same = |at: usize| variants[at].origin == row.origin;
                if let Some(found) = index.find_or_add(row.origin, variants.len(), is_same) {
                    variants[found].absorb(row);
                } else {
                    variants.push(Variant { block: blocks.len() as u32, start: block.len() as u32, ..*row });
                    block.extend_from_slice(row.record(std::slice::from_ref(&records)));
                }
            }
            blocks.push(block.clone());
            block.clear();
        }
        Ok(())
    }
}

/// Sorts variants by key, in place and in parallel, checking for cancellation as it goes.
///
/// It partitions on one `bit` of the key at a time. Keys are hashes, so the two halves are about equal in
/// size.
pub(super) fn sort(variants: &mut [Variant], bit: u32, control: &Control) -> Result<()> {
    control.check()?;
    if variants.len() < 1 << 16 || bit == 0 {
        variants.sort_unstable_by_key(|variant| u128::from(variant.key) << 64 | u128::from(variant.origin));
        return Ok(());
    }
    let mut low = 0;
    for at in 0..variants.len() {
        let is_low = variants[at].key >> bit & 1 == 0;
        variants.swap(low, at);
        low += usize::from(is_low);
    }
    let (low, high) = variants.split_at_mut(low);
    let (low, high) = rayon::join(|| sort(low, bit - 1, control), || sort(high, bit - 1, control));
    low.and(high)
}
