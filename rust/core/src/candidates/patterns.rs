//! Traffic by pattern and by intent, and the members of each group.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{Candidates, Identity, intent_key};

/// The traffic of a pattern or of an intent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// The pattern's or the intent's key.
    pub key: u64,
    /// The key of the intent.
    pub intent: u64,
    /// The summed counts.
    pub rows: u64,
    /// The candidates that are not excluded.
    pub candidates: u64,
    /// The patterns.
    pub patterns: u64,
    /// The number of one of the candidates.
    pub example: usize,
}

impl Candidates {
    /// Every pattern, in order of its first candidate.
    pub fn patterns(&self) -> Vec<Traffic> {
        let (mut places, mut totals) = (HashMap::<u64, u32>::default(), Vec::new());
        for (at, (variant, &is_excluded)) in self.list.iter().zip(&self.is_excluded).enumerate() {
            let place = *places.entry(variant.pattern).or_insert_with(|| {
                let row = self.get(at).utterance;
                let intent = intent_key(row.domain, row.intent);
                totals.push(Traffic {
                    key: variant.pattern,
                    intent,
                    patterns: 1,
                    example: at,
                    ..Traffic::default()
                });
                totals.len() as u32 - 1
            });
            let total = &mut totals[place as usize];
            total.rows = total.rows.saturating_add(variant.count);
            total.candidates += u64::from(!is_excluded);
        }
        totals
    }

    /// The `top` patterns that have at least `least` rows: by rows, then by domain, intent and frame.
    pub fn busiest(&self, patterns: &[Traffic], top: usize, least: u64) -> Vec<Traffic> {
        let mut busy: Vec<Traffic> = patterns.iter().copied().filter(|total| total.rows >= least).collect();
        if top < busy.len() {
            let last = busy.select_nth_unstable_by_key(top, |total| Reverse(total.rows)).1.rows;
            busy.retain(|total| total.rows >= last);
        }
        let mut identity = Identity::default();
        busy.sort_by_cached_key(|total| {
            let row = self.get(total.example).utterance;
            (Reverse(total.rows), row.domain, row.intent, identity.read(&row).frame.clone())
        });
        busy.truncate(top);
        busy
    }

    /// The patterns' totals added up by intent, in no particular order.
    pub fn intents(patterns: &[Traffic]) -> Vec<Traffic> {
        let mut intents = HashMap::<u64, Traffic>::default();
        for pattern in patterns {
            let empty = Traffic { key: pattern.intent, rows: 0, candidates: 0, patterns: 0, ..*pattern };
            let sum = intents.entry(pattern.intent).or_insert(empty);
            sum.rows = sum.rows.saturating_add(pattern.rows);
            sum.candidates += pattern.candidates;
            sum.patterns += 1;
        }
        intents.into_values().collect()
    }

    /// The numbers of the candidates in each group. A pattern's key selects that pattern's candidates. An
    /// intent's key selects its tail: the candidates whose pattern is not among the `keys`.
    pub fn members(&self, patterns: &[Traffic], keys: &[u64]) -> Vec<Vec<u32>> {
        let places: HashMap<u64, usize> = keys.iter().copied().zip(0..).collect();
        let group =
            |total: &Traffic| Some((total.key, *places.get(&total.key).or(places.get(&total.intent))?));
        let groups: HashMap<u64, usize> = patterns.iter().filter_map(group).collect();
        let mut members = vec![Vec::new(); keys.len()];
        for (at, (variant, &is_excluded)) in self.list.iter().zip(&self.is_excluded).enumerate() {
            if let Some(&group) = groups.get(&variant.pattern).filter(|_| !is_excluded) {
                members[group].push(at as u32);
            }
        }
        members
    }
}
