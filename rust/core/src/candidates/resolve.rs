//! One candidate for each token sequence, in its commonest spelling and with its commonest labelling.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use rayon::prelude::*;

use super::log::{Variant, sort};
use super::{Identity, Log, Utterance, record};
use crate::annotation::Slot;
use crate::interner::Interner;
use crate::simd::prefetch;
use crate::tokens::Tokens;
use crate::{Control, Result};

/// A log's candidates, in order of id.
pub struct Candidates {
    names: Interner,
    blocks: Vec<Vec<u8>>,
    pub(super) list: Vec<Variant>,
    conflicts: Vec<Variant>,
    pub(super) is_excluded: Vec<bool>,
}

/// A candidate, or a labelling of its tokens that lost to a commoner labelling.
pub struct Candidate<'a> {
    /// The text and the labels.
    pub utterance: Utterance<'a>,
    /// The summed count of its rows.
    pub count: u64,
    /// The highest weight of its rows, or NaN.
    pub weight: f32,
    /// What [`Piece::push`](super::Piece::push) returned for the rows that it is taken from.
    pub origin: u64,
}

/// The result of merging the variants of one token sequence.
struct Settled {
    candidate: Variant,
    /// A new record, if the commonest spelling never came with the commonest labelling.
    respelled: Vec<u8>,
    conflicts: Vec<Variant>,
}

impl Log {
    /// Settles the spellings and the labellings.
    pub fn finish(self, control: &Control) -> Result<Candidates> {
        let Self { names, variants: mut list, mut blocks, index } = self;
        drop(index);
        let names = names.into_inner().unwrap_or_else(PoisonError::into_inner);
        list.par_chunks_mut(4096).try_for_each(|variants| {
            let (mut identity, mut utterance) = (Identity::default(), Utterance::default());
            for variant in variants {
                record::Reader(variant.record(&blocks)).read(&names, &mut utterance);
                identity.read(&utterance);
                (variant.key, variant.pattern) = (identity.key, identity.pattern);
            }
            control.check()
        })?;
        sort(&mut list, 63, control)?;
        let runs = list.par_chunk_by(|a, b| a.key == b.key).filter(|run| run.len() > 1);
        let settled = runs
            .map(|run| control.check().map(|()| settle(run, &blocks, &names)))
            .collect::<Result<Vec<_>>>()?;
        list.dedup_by_key(|variant| variant.key);
        let (mut conflicts, mut at) = (Vec::new(), 0);
        for Settled { mut candidate, respelled, conflicts: overruled } in settled {
            if !respelled.is_empty() {
                (candidate.block, candidate.start, candidate.length) =
                    (blocks.len() as u32, 0, respelled.len() as u32);
                blocks.push(respelled);
            }
            at += list[at..].iter().take_while(|variant| variant.key != candidate.key).count();
            list[at] = candidate;
            conflicts.extend(overruled);
        }
        Ok(Candidates { names, blocks, is_excluded: vec![false; list.len()], list, conflicts })
    }
}

/// The key with the highest count. Ties go to the first by code point.
fn commonest<K: Ord>(counted: impl Iterator<Item = (K, u64)>) -> K {
    let mut sums = BTreeMap::<K, u64>::new();
    for (key, count) in counted {
        let sum = sums.entry(key).or_default();
        *sum = sum.saturating_add(count);
    }
    sums.into_iter().rev().max_by_key(|&(_, sum)| sum).expect("a run has rows").0
}

fn settle(run: &[Variant], blocks: &[Vec<u8>], names: &Interner) -> Settled {
    let rows: Vec<Utterance> =
        run.iter().map(|variant| record::Reader(variant.record(blocks)).utterance(names)).collect();
    let mut identity = Identity::default();
    let mut labellings = BTreeMap::<_, Vec<usize>>::new();
    for (at, row) in rows.iter().enumerate() {
        let slot =
            |slot: &Slot| (slot.name.to_string(), Tokens::of(slot.value_in(row.text)).joined().to_owned());
        let slots: Vec<_> = row.slots.iter().map(slot).collect();
        labellings
            .entry((row.domain, row.intent, identity.read(row).frame.clone(), slots))
            .or_default()
            .push(at);
    }
    let spelling = commonest(rows.iter().zip(run).map(|(row, variant)| (row.text, variant.count)));
    // Choose one row to represent each labelling, preferring a row in the commonest spelling.
    let represent = |members: Vec<usize>| {
        let has_spelling = members.iter().any(|&at| rows[at].text == spelling);
        let exactly = |&at: &usize| {
            let slot = |slot: &Slot| {
                (
                    slot.value.as_deref().map(str::to_owned),
                    slot.span.clone().map(|span| (span.start, span.end)),
                )
            };
            ((rows[at].text, rows[at].slots.iter().map(slot).collect::<Vec<_>>(), at), run[at].count)
        };
        let (.., chosen) =
            commonest(members.iter().filter(|&&at| !has_spelling || rows[at].text == spelling).map(exactly));
        let mut variant = run[chosen];
        members.iter().filter(|&&at| at != chosen).for_each(|&at| variant.absorb(&run[at]));
        (variant, chosen)
    };
    let (mut conflicts, mut chosen): (Vec<Variant>, Vec<usize>) =
        labellings.into_values().map(represent).unzip();
    let winner = commonest(conflicts.iter().map(|variant| variant.count).enumerate());
    let (mut candidate, row, mut respelled) =
        (conflicts.remove(winner), &rows[chosen.remove(winner)], Vec::new());
    conflicts.iter().for_each(|other| candidate.absorb(other));
    if let Some(moved) = (row.text != spelling).then(|| respell(row, spelling)).flatten() {
        record::write(&moved, |name| names.find(name).expect("the name was read from there"), &mut respelled);
    }
    Settled { candidate, respelled, conflicts }
}

/// Moves a row's labels to `text`, another spelling of its tokens. Returns `None` if a slot covers part of a
/// token.
fn respell<'a>(row: &Utterance<'a>, text: &'a str) -> Option<Utterance<'a>> {
    let (from, to) = (Tokens::of(row.text), Tokens::of(text));
    let mut moved = Utterance { text, ..row.clone() };
    for span in moved.slots.iter_mut().filter_map(|slot| slot.span.as_mut()) {
        let first = from.spans().position(|token| token.start == span.start)?;
        let last = from.spans().position(|token| token.end == span.end).filter(|&last| last >= first)?;
        *span = to.spans().nth(first)?.start..to.spans().nth(last)?.end;
    }
    Some(moved)
}

impl Candidates {
    /// The number of candidates, including the excluded ones.
    pub fn count(&self) -> usize {
        self.list.len()
    }

    fn view(&self, variant: &Variant) -> Candidate<'_> {
        let utterance = record::Reader(variant.record(&self.blocks)).utterance(&self.names);
        Candidate { utterance, count: variant.count, weight: variant.weight, origin: variant.origin }
    }

    /// Candidate number `at`.
    pub fn get(&self, at: usize) -> Candidate<'_> {
        self.view(&self.list[at])
    }

    /// Replaces `out` with the utterance of candidate number `at`. It prefetches, so ascending order is
    /// fastest.
    #[inline]
    pub fn read<'a>(&'a self, at: usize, out: &mut Utterance<'a>) {
        self.list.get(at + 2).into_iter().for_each(|near| prefetch(near.record(&self.blocks)));
        record::Reader(self.list[at].record(&self.blocks)).read(&self.names, out);
    }

    /// The id, the count and the weight of candidate number `at`.
    pub fn numbers(&self, at: usize) -> (u64, u64, f32) {
        (self.list[at].key, self.list[at].count, self.list[at].weight)
    }

    /// The text of candidate `numbers[at]`, if there is one. It prefetches, so ascending `at` is fastest.
    #[inline]
    pub fn text(&self, numbers: &[u32], at: usize) -> Option<&str> {
        let variant = |at: usize| self.list.get(*numbers.get(at)? as usize);
        variant(at + 16).into_iter().for_each(|far| prefetch(std::slice::from_ref(far)));
        variant(at + 8).into_iter().for_each(|near| prefetch(near.record(&self.blocks)));
        Some(record::Reader(variant(at)?.record(&self.blocks)).text())
    }

    /// The overruled labellings, in order of id.
    pub fn conflicts(&self) -> impl Iterator<Item = Candidate<'_>> {
        self.conflicts.iter().map(|variant| self.view(variant))
    }

    /// The number of the candidate that has an id.
    pub fn find(&self, id: u64) -> Option<usize> {
        self.list.binary_search_by_key(&id, |variant| variant.key).ok()
    }

    /// Keeps the candidates with these ids out of every group, and returns how many were newly excluded.
    /// Their rows still count as traffic.
    pub fn exclude(&mut self, ids: &[u64]) -> usize {
        let found: Vec<usize> = ids.iter().filter_map(|&id| self.find(id)).collect();
        found.into_iter().filter(|&at| !std::mem::replace(&mut self.is_excluded[at], true)).count()
    }
}
