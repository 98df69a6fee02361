//! Weighted farthest-first: pick the row with the largest weight times squared distance to its nearest pick.
//!
//! That product can only fall as picks are added. Picks are made in rounds, each among the rows whose product
//! is above a threshold, the level. A row is compared with picks only until its product is known to be below
//! the level, so most rows are compared with few picks.

use std::collections::BinaryHeap;

use rayon::prelude::*;

use super::{BELOW_RANK, sort_key};
use crate::vectors::{CHUNK, Float, Points, Query};
use crate::{Control, Error, Result, vectorised};

/// Each round's level is this fraction of the highest remaining bound.
const STEP: f64 = 0.96;

/// What is known of a row's product.
#[derive(Clone, Copy)]
struct Product {
    /// The product is at most this. It is 0 once the row can no longer be picked.
    bound: f64,
    /// How many picks the row has been compared with, by its 8-bit sketch.
    sketched: u32,
    /// How many picks it has been compared with exactly.
    exact: u32,
}

struct Picks<'a, T> {
    points: &'a Points<'a, T>,
    weights: &'a [f64],
    queries: Vec<Query>,
}

impl<T: Float> Picks<'_, T> {
    /// Tightens a row's bound with the picks that it has not been compared with. Returns false as soon as the
    /// bound falls below `level`.
    #[inline(always)]
    fn reaches(&self, row: usize, product: &mut Product, level: f64) -> bool {
        while product.bound >= level {
            let Some(query) = self.queries.get(product.sketched as usize) else { return true };
            product.bound = product.bound.min(self.weights[row] * self.points.at_most(row, query));
            product.sketched += 1;
        }
        false
    }

    /// Makes the bound exact. Returns true if it was exact already.
    #[inline(always)]
    fn settle(&self, row: usize, product: &mut Product) -> bool {
        let unchecked = &self.queries[product.exact as usize..];
        for query in unchecked {
            let (estimate, error) = self.points.estimate(row, query);
            if self.weights[row] * (estimate - error) <= product.bound {
                product.bound = product.bound.min(self.weights[row] * self.points.exact(row, &query.point));
            }
        }
        (product.exact, product.sketched) = (self.queries.len() as u32, self.queries.len() as u32);
        unchecked.is_empty()
    }
}

/// Adds rows to `picked` until it has `wanted`. It stops early if every remaining row repeats a pick, is a
/// zero vector or has zero weight.
pub fn extend<T: Float>(
    points: &Points<T>,
    weights: &[f64],
    picked: &mut Vec<usize>,
    wanted: usize,
    control: &Control,
) -> Result<()> {
    if weights.len() != points.rows() || !weights.iter().all(|weight| (0.0..1e100).contains(weight)) {
        return Err(Error::Input("each row needs one weight, from 0 to 1e100".into()));
    }
    let is_eligible = |row: &usize| points.is_usable(*row) && weights[*row] > 0.0;
    if !picked.iter().any(|&row| points.is_usable(row)) {
        picked.extend((0..points.rows()).filter(is_eligible).max_by_key(|&row| sort_key(weights[row], row)));
    }
    let bound = |row| if is_eligible(&row) { f64::MAX } else { 0.0 };
    let mut products: Vec<_> =
        (0..points.rows()).map(|row| Product { bound: bound(row), sketched: 0, exact: 0 }).collect();
    picked.iter().for_each(|&row| products[row].bound = 0.0);
    let query = |row: usize| points.query(points.point(row), control.simd);
    let queries = picked.iter().filter(|&&row| points.is_usable(row)).map(|&row| query(row)).collect();
    let mut picks = Picks { points, weights, queries };
    while picked.len() < wanted {
        let level = STEP * products.iter().map(|product| product.bound).fold(0.0, f64::max);
        if level < f64::MIN_POSITIVE {
            break;
        }
        let mut heap = BinaryHeap::new();
        let chunks = products.par_chunks_mut(CHUNK).enumerate().with_min_len(4).map(|(chunk, products)| {
            let mut high = Vec::new();
            vectorised!(control.simd, {
                for (row, product) in (chunk * CHUNK..).zip(products) {
                    control.check()?;
                    if picks.reaches(row, product, level * BELOW_RANK) {
                        high.push(sort_key(product.bound, row));
                    }
                }
                Ok(())
            })?;
            Ok(high)
        });
        heap.extend(chunks.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        while let Some((_, std::cmp::Reverse(row))) = heap.pop().filter(|_| picked.len() < wanted) {
            control.check()?;
            let product = &mut products[row];
            let is_fresh = product.sketched as usize == picks.queries.len();
            if !vectorised!(control.simd, picks.reaches(row, product, level)) {
                continue;
            }
            if is_fresh && vectorised!(control.simd, picks.settle(row, product)) {
                product.bound = 0.0;
                picks.queries.push(query(row));
                picked.push(row);
                control.advance(1);
            } else {
                heap.push(sort_key(product.bound, row));
            }
        }
    }
    Ok(())
}
