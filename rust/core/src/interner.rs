//! Small numbers for strings.

use std::hash::BuildHasher;

use xxhash_rust::xxh3::xxh3_128;

use crate::simd::prefetch;

/// Numbers each distinct string from 0, in order of first sight.
///
/// The table is open-addressed, so that a batch of look-ups can fetch its memory ahead.
#[derive(Clone, Debug)]
pub struct Interner {
    hasher: foldhash::fast::RandomState,
    /// At most two thirds full, and a power of two long.
    slots: Vec<(Key, u32)>,
    text: String,
    ends: Vec<usize>,
}

/// A string's bytes and its length. A string of more than 16 bytes is represented by its 128-bit hash. So a
/// look-up never has to read the stored strings.
type Key = ([u32; 4], u32);

const FREE: (Key, u32) = (([0; 4], 0), u32::MAX);

impl Default for Interner {
    fn default() -> Self {
        Self { hasher: Default::default(), slots: vec![FREE; 16], text: String::new(), ends: Vec::new() }
    }
}

#[inline(always)]
fn key(string: &str) -> Key {
    let (bytes, length) = (string.as_bytes(), string.len());
    let four = |at: usize| u32::from_le_bytes(*bytes[at..].first_chunk().expect("four bytes are left"));
    let words = match length {
        0 => [0; 4],
        1..4 => [bytes[0].into(), bytes[length / 2].into(), bytes[length - 1].into(), 0],
        4..=16 => [0, 4, 8, 12].map(|at| four(at.min(length - 4))),
        _ => bytemuck::cast(xxh3_128(bytes)),
    };
    (words, length as u32)
}

impl Interner {
    #[inline(always)]
    fn hash(&self, key: Key) -> usize {
        self.hasher.hash_one(bytemuck::cast::<_, u128>(key.0)) as usize
    }

    /// The slot that holds `key`, or the free one that would.
    #[inline(always)]
    fn slot(&self, key: Key, hash: usize) -> usize {
        let mask = self.slots.len() - 1;
        let mut at = hash & mask;
        while self.slots[at].0 != key && self.slots[at].1 != FREE.1 {
            at = (at + 1) & mask;
        }
        at
    }

    #[inline(always)]
    fn number(&mut self, string: &str, key: Key, hash: usize) -> u32 {
        let at = self.slot(key, hash);
        if self.slots[at].1 == FREE.1 { self.add(string, key, at) } else { self.slots[at].1 }
    }

    #[cold]
    fn add(&mut self, string: &str, key: Key, at: usize) -> u32 {
        self.slots[at] = (key, self.ends.len() as u32);
        self.text.push_str(string);
        self.ends.push(self.text.len());
        if 3 * self.ends.len() > 2 * self.slots.len() {
            let larger = vec![FREE; 2 * self.slots.len()];
            for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.1 != FREE.1)
            {
                let at = self.slot(slot.0, self.hash(slot.0));
                self.slots[at] = slot;
            }
        }
        self.ends.len() as u32 - 1
    }

    /// The number of `string`, if it has one.
    pub fn find(&self, string: &str) -> Option<u32> {
        let key = key(string);
        Some(self.slots[self.slot(key, self.hash(key))].1).filter(|&id| id != FREE.1)
    }

    /// The number of `string`, which is new if it had none.
    #[inline]
    pub fn intern(&mut self, string: &str) -> u32 {
        let key = key(string);
        self.number(string, key, self.hash(key))
    }

    /// Appends the numbers of many strings to `numbers`.
    pub fn intern_all(&mut self, strings: &[&str], numbers: &mut Vec<u32>) {
        for strings in strings.chunks(64) {
            let mut hashed = [(FREE.0, 0); 64];
            for (hashed, string) in hashed.iter_mut().zip(strings) {
                let key = key(string);
                *hashed = (key, self.hash(key));
                prefetch(&self.slots[hashed.1 & (self.slots.len() - 1)..][..1]);
            }
            numbers.extend(
                strings.iter().zip(&hashed).map(|(string, &(key, hash))| self.number(string, key, hash)),
            );
        }
    }

    /// The string that has number `id`.
    #[inline]
    pub fn get(&self, id: u32) -> &str {
        let id = id as usize;
        &self.text[if id == 0 { 0 } else { self.ends[id - 1] }..self.ends[id]]
    }

    /// The strings, in the order of their numbers.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.ends.len() as u32).map(|id| self.get(id))
    }
}
