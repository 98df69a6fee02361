//! Finding the rows farthest from a point that moves a little at a time.
//!
//! A full scan bounds every row's distance from the point's position at that time, which is called the
//! anchor. By the triangle inequality, a row that was near the anchor cannot be the farthest until the point
//! has moved a long way. So most searches read only a shortlist of the rows that were farthest.

use rayon::prelude::*;

use crate::simd::prefetch;
use crate::vectors::{CHUNK, Float, Metric, Points, Query, squared_distance, squared_length};
use crate::{Control, Result, vectorised};

/// An upper bound on a row's squared distance, and the row.
type Bounded = (f64, usize);

/// Given a row, the least squared distance that another row needs in order to compete with it.
type Threshold<'a> = &'a mut dyn FnMut(usize) -> f64;

/// The shortlist holds about one row in this many.
const SHARE: usize = 8;

/// Upper bounds on every row's squared distance from the anchor, where the point once was.
pub struct FarthestSearch<'a, T> {
    points: &'a Points<'a, T>,
    anchor: Vec<f64>,
    bounds: Vec<f64>,
    /// The rows whose bound is at least `floor`, highest first.
    shortlist: Vec<Bounded>,
    floor: f64,
    /// Rows measured since the last full scan. Once they have cost as much as a scan, another is made.
    spent: usize,
    /// Consecutive searches that needed a full scan. After several, shortlists are made only now and then.
    misses: usize,
}

impl<'a, T: Float> FarthestSearch<'a, T> {
    pub fn new(points: &'a Points<T>) -> Self {
        let bounds = vec![0.0; points.rows()];
        Self { points, anchor: Vec::new(), bounds, shortlist: Vec::new(), floor: 0.0, spent: 0, misses: 0 }
    }

    /// The rows that could be the next pick. At least one row must be open, that is, not yet picked.
    pub fn contenders(
        &mut self,
        query: &Query,
        is_open: &[bool],
        threshold: Threshold,
        control: &Control,
    ) -> Result<Vec<usize>> {
        if let Some(contenders) = self.search_shortlist(query, is_open, threshold, control) {
            self.misses = 0;
            return Ok(contenders);
        }
        let tops = self.scan(query, is_open, control)?;
        let least = threshold(tops.iter().copied().reduce(higher).expect("a row is open").1);
        self.misses += 1;
        self.shortlist.clear();
        if self.misses <= 2 || self.misses.is_multiple_of(8) {
            self.make_shortlist();
        }
        let chunks = tops.iter().enumerate().filter(|(_, top)| top.0 >= least);
        let rows = chunks.flat_map(|(chunk, _)| chunk * CHUNK..self.bounds.len().min((chunk + 1) * CHUNK));
        Ok(rows.filter(|&row| self.bounds[row] >= least).collect())
    }

    fn search_shortlist(
        &mut self,
        query: &Query,
        is_open: &[bool],
        threshold: Threshold,
        control: &Control,
    ) -> Option<Vec<usize>> {
        if self.shortlist.is_empty() || self.spent > self.bounds.len() {
            return None;
        }
        let points = self.points;
        let drift = Drift::new(&self.anchor, &query.point, points.metric);
        let (mut near, mut leader) = (Vec::<Bounded>::new(), (f64::NEG_INFINITY, 0));
        let (mut least, mut cutoff) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
        let (mut start, mut end) = (0, self.shortlist.len());
        while start < end {
            let block = &self.shortlist[start..end.min(2 * start + 64)];
            let seen = near.len();
            vectorised!(control.simd, {
                for (at, &(_, row)) in block.iter().enumerate() {
                    if let Some(&(_, ahead)) = block.get(at + 6) {
                        prefetch(points.codes(ahead));
                        prefetch(&points.scales[ahead..=ahead]);
                    }
                    let bound = points.at_most(row, query);
                    if bound >= least && is_open[row] {
                        near.push((bound, row));
                    }
                }
            });
            start += block.len();
            if let Some(top) = near[seen..].iter().copied().reduce(higher).filter(|top| top.0 > leader.0) {
                leader = top;
                least = least.max(threshold(top.1));
                cutoff = drift.cutoff(least);
                end = self.shortlist.partition_point(|&(bound, _)| bound >= cutoff);
            }
        }
        self.spent += start;
        let contenders = near.into_iter().filter(|&(bound, _)| bound >= least).map(|(_, row)| row);
        (cutoff >= self.floor).then(|| contenders.collect())
    }

    /// Measures every row from the query, and returns the farthest of each chunk.
    fn scan(&mut self, query: &Query, is_open: &[bool], control: &Control) -> Result<Vec<Bounded>> {
        let points = self.points;
        self.anchor.clone_from(&query.point);
        self.spent = 0;
        let chunks = self.bounds.par_chunks_mut(CHUNK).enumerate().with_min_len(2);
        chunks
            .map(|(chunk, bounds)| {
                control.check()?;
                let mut top = (f64::NEG_INFINITY, 0);
                vectorised!(control.simd, {
                    points.at_most_from(chunk * CHUNK, query, bounds);
                    for ((row, bound), &is_open) in
                        (chunk * CHUNK..).zip(bounds).zip(&is_open[chunk * CHUNK..])
                    {
                        if !is_open {
                            *bound = f64::NEG_INFINITY;
                        } else if *bound > top.0 {
                            top = (*bound, row);
                        }
                    }
                });
                Ok(top)
            })
            .collect()
    }

    fn make_shortlist(&mut self) {
        let mut sample: Vec<f64> = self.bounds.iter().step_by(self.bounds.len() / 512 + 1).copied().collect();
        let place = sample.len() / SHARE;
        self.floor = sample.select_nth_unstable_by(place, |a, b| b.total_cmp(a)).1.max(0.0);
        self.shortlist.extend(self.bounds.iter().copied().zip(0..).filter(|&(bound, _)| bound >= self.floor));
        self.shortlist.sort_unstable_by_key(|&(bound, _)| !bound.to_bits());
    }
}

#[inline(always)]
fn higher(a: Bounded, b: Bounded) -> Bounded {
    if b.0 > a.0 { b } else { a }
}

/// How the point has moved since the last full scan.
struct Drift {
    distance: f64,
    /// For unit rows: the point's lengths then and now, and the angle that it has turned by.
    turn: Option<(f64, f64, f64)>,
}

impl Drift {
    fn new(anchor: &[f64], point: &[f64], metric: Metric) -> Self {
        let square = squared_distance(anchor, point);
        let (then, now) = (squared_length(anchor).sqrt(), squared_length(point).sqrt());
        let turn =
            (metric == Metric::Cosine && then.min(now) > 1e-3).then(|| (then, now, angle(square, then, now)));
        Self { distance: square.sqrt(), turn }
    }

    /// The least squared distance from the anchor that a row needs in order to be at squared distance `least`
    /// from the point now.
    fn cutoff(&self, least: f64) -> f64 {
        let by_triangle = (least.max(0.0).sqrt() - self.distance).max(0.0).powi(2);
        // When the point turns by some angle, no row's angle to it changes by more.
        let by_angle = self.turn.map_or(0.0, |(then, now, turn)| match angle(least, 1.0, now) - turn {
            ..=0.0 => 0.0,
            left => (1.0 - then).powi(2) + 4.0 * then * (left / 2.0).sin().powi(2),
        });
        by_triangle.max(by_angle) * (1.0 - 1e-6)
    }
}

/// The angle between two vectors of the given lengths whose difference has the squared length `square`.
fn angle(square: f64, a: f64, b: f64) -> f64 {
    2.0 * ((square - (a - b).powi(2)) / (4.0 * a * b)).clamp(0.0, 1.0).sqrt().asin()
}
