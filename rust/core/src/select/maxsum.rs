//! Greedy MaxSum. It makes the same picks as the plain greedy algorithm, but scores far fewer rows.
//!
//! With t picks of mean m and scatter V, a row's squared distances to them sum to t·D + V, where D is
//! its squared distance to m. Under the cosine metric that sum is twice the score, so the next pick is
//! the row farthest from m. Under the Euclidean metric the score is at most √(t·(t·D + V)).
//!
//! Under either metric, a row can win only if its D is above some threshold. And m moves slowly, so one scan
//! of all rows finds the few that could pass the threshold for many picks to come.

use rayon::prelude::*;

use super::farthest::FarthestSearch;
use super::{BELOW_RANK, sort_key};
use crate::vectors::{Float, Metric, Points, squared_distance};
use crate::{Control, Result, vectorised};

/// Adds rows to `picked` until it has `wanted`, or only zero vectors are left.
pub fn extend<T: Float>(
    points: &Points<T>,
    picked: &mut Vec<usize>,
    wanted: usize,
    control: &Control,
) -> Result<()> {
    let mut is_open: Vec<bool> = (0..points.rows()).map(|row| points.is_usable(row)).collect();
    let mut picks = Picks::new(points);
    for &row in picked.iter() {
        if std::mem::take(&mut is_open[row]) {
            picks.add(row);
        }
    }
    let open = is_open.iter().filter(|&&open| open).count();
    let mut search = FarthestSearch::new(points);
    for _ in 0..open.min(wanted - picked.len()) {
        control.check()?;
        let query = points.query(picks.mean.clone(), control.simd);
        let contenders =
            search.contenders(&query, &is_open, &mut |row| picks.threshold(row, control), control)?;
        let row = picks.best(&contenders, control)?;
        is_open[row] = false;
        picks.add(row);
        picked.push(row);
        control.advance(1);
    }
    Ok(())
}

/// The picks so far, and the exact scores of rows against them.
struct Picks<'a, T> {
    points: &'a Points<'a, T>,
    rows: Vec<usize>,
    /// The mean of the picks. Before the first pick, it is the centroid of all rows.
    mean: Vec<f64>,
    scatter: f64,
    /// For the Euclidean metric: each row's summed distance to the first n picks, and that n.
    sums: Vec<(f64, usize)>,
}

impl<'a, T: Float> Picks<'a, T> {
    fn new(points: &'a Points<T>) -> Self {
        let sums = vec![(0.0, 0); if points.metric == Metric::Euclidean { points.rows() } else { 0 }];
        Self { points, rows: Vec::new(), mean: points.centroid.clone(), scatter: 0.0, sums }
    }

    fn add(&mut self, row: usize) {
        let point = self.points.point(row);
        self.rows.push(row);
        let share = 1.0 / self.rows.len() as f64;
        if self.rows.len() == 1 {
            self.mean = point;
            return;
        }
        self.scatter += squared_distance(&point, &self.mean) * (1.0 - share);
        self.mean.iter_mut().zip(point).for_each(|(mean, value)| *mean += (value - *mean) * share);
    }

    /// Whether the score is the squared distance to the mean itself.
    fn by_mean(&self) -> bool {
        self.points.metric == Metric::Cosine || self.rows.is_empty()
    }

    #[inline(always)]
    fn score(&self, row: usize) -> f64 {
        if self.by_mean() {
            return self.points.exact(row, &self.mean);
        }
        let (mut sum, seen) = self.sums[row];
        for &pick in &self.rows[seen..] {
            sum += squared_distance(self.points.matrix.row(row), self.points.matrix.row(pick)).sqrt();
        }
        sum
    }

    fn remember(&mut self, row: usize, score: f64) {
        if !self.by_mean() {
            self.sums[row] = (score, self.rows.len());
        }
    }

    /// The least squared distance from the mean at which another row could match `row`.
    fn threshold(&mut self, row: usize, control: &Control) -> f64 {
        let score = vectorised!(control.simd, self.score(row));
        self.remember(row, score);
        let (score, count) = (score * BELOW_RANK, self.rows.len() as f64);
        if self.by_mean() { score } else { (score * score / count - self.scatter * (1.0 + 1e-7)) / count }
    }

    fn best(&mut self, contenders: &[usize], control: &Control) -> Result<usize> {
        let score = |&row: &usize| control.check().map(|()| vectorised!(control.simd, self.score(row)));
        let work = |row: &usize| if self.by_mean() { 1 } else { self.rows.len() - self.sums[*row].1 };
        let scores: Vec<f64> = if contenders.iter().map(work).sum::<usize>() > 1000 {
            contenders.par_iter().map(score).collect::<Result<_>>()?
        } else {
            contenders.iter().map(score).collect::<Result<_>>()?
        };
        contenders.iter().zip(&scores).for_each(|(&row, &score)| self.remember(row, score));
        let best = contenders.iter().zip(scores).map(|(&row, score)| sort_key(score, row)).max();
        Ok(best.expect("the row that set the threshold is a contender").1.0)
    }
}
