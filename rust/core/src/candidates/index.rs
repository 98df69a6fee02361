//! Finding a list's items by a hash that they hold, in 8 to 16 bytes an item.

use crate::simd::prefetch;

/// An open-addressed table, at most half full.
///
/// A free slot is 0. Otherwise the low bits hold the item's number plus 1, and the high bits hold part of its
/// hash.
#[derive(Default)]
pub struct Index(Vec<u32>);

impl Index {
    /// The most items that an index can have.
    pub const MOST: usize = 1 << 31;

    /// Makes room for `needed` items in all, given the hashes of those that are there.
    pub fn reserve(&mut self, needed: usize, hashes: impl Iterator<Item = u64> + Clone) {
        if 2 * needed > self.0.len() {
            self.0 = vec![0; (2 * needed).next_power_of_two()];
            let mut ahead = hashes.clone().skip(16);
            for (number, hash) in hashes.enumerate() {
                ahead.next().into_iter().for_each(|hash| self.prefetch(hash));
                self.find_or_add(hash, number, |_| false);
            }
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch(&self.0[hash as usize & (self.0.len() - 1)..][..1]);
    }

    /// The item that [`find_or_add`](Self::find_or_add) will most likely find, if any.
    #[inline(always)]
    pub fn guess(&self, hash: u64) -> Option<usize> {
        self.matching(hash as usize & (self.0.len() - 1), hash)
    }

    #[inline(always)]
    fn tag(&self, hash: u64) -> u32 {
        (hash >> 32) as u32 & !((self.0.len() - 1) as u32)
    }

    #[inline(always)]
    fn matching(&self, slot: usize, hash: u64) -> Option<usize> {
        ((self.0[slot] ^ self.tag(hash)) as usize)
            .checked_sub(1)
            .filter(|&number| number < self.0.len() - 1 && self.0[slot] != 0)
    }

    /// Finds the item that has this hash and passes `is_same`. If there is none, it adds the hash as item
    /// number `new` and returns `None`.
    #[inline(always)]
    pub fn find_or_add(&mut self, hash: u64, new: usize, is_same: impl Fn(usize) -> bool) -> Option<usize> {
        let mask = self.0.len() - 1;
        let mut slot = hash as usize & mask;
        while self.0[slot] != 0 {
            if let Some(number) = self.matching(slot, hash).filter(|&number| is_same(number)) {
                return Some(number);
            }
            slot = (slot + 1) & mask;
        }
        self.0[slot] = self.tag(hash) | (new as u32 + 1);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn it_finds_what_a_search_finds(halves in prop::collection::vec((0..20_u64, 0..9_u64), 0..200)) {
            let (mut index, mut list) = (Index::default(), Vec::new());
            for hash in halves.into_iter().map(|(low, high)| high << 60 | low) {
                index.reserve(list.len() + 1, list.iter().copied());
                let found = index.find_or_add(hash, list.len(), |at| list[at] == hash);
                prop_assert_eq!(found, list.iter().position(|&other| other == hash));
                list.extend(found.is_none().then_some(hash));
            }
        }
    }
}
