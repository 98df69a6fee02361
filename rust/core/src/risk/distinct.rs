//! Taking texts in order, but none that is a near-duplicate of one already taken.

use rayon::prelude::*;

use crate::interner::Interner;
use crate::tokens::Tokens;
use crate::{Control, Result};

/// Two texts are near-duplicates if the Jaccard similarity of their words is at least this many fifths.
const FIFTHS: usize = 3;

fn is_near(a: &[u32], b: &[u32]) -> bool {
    let shared = a.iter().filter(|word| b.binary_search(word).is_ok()).count();
    5 * shared >= FIFTHS * (a.len() + b.len() - shared)
}

/// Each text's words, as numbers that sort the rarest first.
fn word_sets(texts: &[&str]) -> (Vec<Vec<u32>>, usize) {
    let (mut words, mut tokens) = (Interner::default(), Tokens::default());
    let mut sets: Vec<Vec<u32>> =
        texts.iter().map(|text| tokens.read(text).iter().map(|word| words.intern(word)).collect()).collect();
    let mut counts: Vec<(u32, usize)> = (0..words.iter().len()).map(|word| (0, word)).collect();
    sets.iter().flatten().for_each(|&word| counts[word as usize].0 += 1);
    counts.sort_unstable();
    let mut ranks = vec![0; counts.len()];
    counts.iter().zip(0..).for_each(|(&(_, word), rank)| ranks[word] = rank);
    sets.par_iter_mut().for_each(|set| {
        set.iter_mut().for_each(|word| *word = ranks[*word as usize]);
        set.sort_unstable();
        set.dedup();
    });
    (sets, ranks.len())
}

/// The rows of `texts` that are taken, where no more than `quotas[g]` may be of group `g`.
///
/// The texts in `taken` count as taken already. Two near-duplicates must share one of their rarest words
/// (Chaudhuri et al. 2006), so a text is compared only with those that do.
pub fn distinct(
    texts: &[&str],
    groups: &[u32],
    mut quotas: Vec<usize>,
    taken: &[&str],
    control: &Control,
) -> Result<Vec<u32>> {
    let (sets, words) = word_sets(&[taken, texts].concat());
    let (mut holders, mut rows) = (vec![Vec::<usize>::new(); words], Vec::new());
    for (at, set) in sets.iter().enumerate() {
        control.check()?;
        let rarest = &set[..set.len().min(set.len() + 1 - (FIFTHS * set.len()).div_ceil(5))];
        if let Some(row) = at.checked_sub(taken.len()) {
            let quota = &mut quotas[groups[row] as usize];
            let mut others = rarest.iter().flat_map(|&word| &holders[word as usize]);
            if *quota == 0 || others.any(|&other| is_near(set, &sets[other])) {
                continue;
            }
            *quota -= 1;
            rows.push(row as u32);
        }
        rarest.iter().for_each(|&word| holders[word as usize].push(at));
    }
    Ok(rows)
}
