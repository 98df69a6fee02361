//! Picking rows that differ from each other.

mod farthest;
mod groups;
mod hybrid;
mod kmeans;
mod maxsum;
mod psa;

use std::cmp::Reverse;

pub use groups::{Group, Vectors, select_in_groups};

use crate::vectors::{Float, Matrix, Metric, Points, squared_distance};
use crate::{Control, Error, Result};

/// A way to pick.
#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// Greedily maximise the sum of distances between the picks.
    MaxSum(Metric),
    /// Part and Select (Salomon et al. 2013).
    Psa,
    /// The member nearest each centroid, from a seed.
    KMeans(u64),
    /// Farthest first, with each row's squared distance multiplied by its weight.
    Hybrid(Metric),
}

/// Picks `count` different rows. The first `kept` rows count as picked already, and are not returned.
///
/// Only [`Method::Hybrid`] reads `weights`, one for each row. Progress is counted in picks.
pub fn select<T: Float>(
    method: Method,
    matrix: Matrix<T>,
    weights: &[f64],
    kept: usize,
    count: usize,
    control: &Control,
) -> Result<Vec<usize>> {
    let (rows, wanted) = (matrix.rows(), kept + count);
    if wanted > rows {
        return Err(Error::Input(format!("cannot pick {wanted} of {rows} rows; lower the count")));
    }
    let mut picked: Vec<usize> = (0..kept).collect();
    let points = |metric| Points::new(matrix, metric, control);
    match method {
        _ if count == 0 => matrix.check_finite(control)?,
        Method::MaxSum(metric) => maxsum::extend(&points(metric)?, &mut picked, wanted, control)?,
        Method::Hybrid(metric) => hybrid::extend(&points(metric)?, weights, &mut picked, wanted, control)?,
        Method::Psa => {
            picked.extend(without_kept(matrix, psa::pick(matrix, wanted, control)?, kept, control)?)
        }
        Method::KMeans(seed) => {
            let found = kmeans::pick(&points(Metric::Euclidean)?, wanted, seed, control)?;
            picked.extend(without_kept(matrix, found, kept, control)?);
        }
    }
    // Zero vectors, and rows that repeat a pick, come last and in order.
    let mut is_picked = vec![false; rows];
    picked.iter().for_each(|&row| is_picked[row] = true);
    picked.extend((0..rows).filter(|&row| !is_picked[row]).take(wanted - picked.len()));
    Ok(picked.split_off(kept))
}

/// Removes one of the `found` picks for each kept row. That is the kept row itself if it was found, and
/// otherwise the pick nearest to it.
fn without_kept<T: Float>(
    matrix: Matrix<T>,
    mut found: Vec<usize>,
    kept: usize,
    control: &Control,
) -> Result<Vec<usize>> {
    let unpicked: Vec<usize> = (0..kept).filter(|row| !found.contains(row)).collect();
    found.retain(|&row| row >= kept);
    for old in unpicked {
        control.check()?;
        let distance = |at: usize| rank(squared_distance(matrix.row(old), matrix.row(found[at])));
        if let Some(nearest) = (0..found.len()).min_by_key(|&at| distance(at)) {
            found.remove(nearest);
        }
    }
    Ok(found)
}

/// A sort key for a non-negative score. It keeps about ten significant digits, so that rounding errors do not
/// break a tie.
#[inline(always)]
fn rank(score: f64) -> u64 {
    (score.to_bits() + (1 << 18)) >> 19
}

/// Multiplying a score by this puts it safely below every score that has the same [`rank`].
const BELOW_RANK: f64 = 1.0 - 1e-9;

/// A key that is greatest for the highest score and, among ties, for the lowest row.
#[inline(always)]
fn sort_key(score: f64, row: usize) -> (u64, Reverse<usize>) {
    (rank(score), Reverse(row))
}

#[cfg(test)]
mod tests {
    use super::*;

    const METHODS: [Method; 4] = [
        Method::MaxSum(Metric::Euclidean),
        Method::Psa,
        Method::KMeans(0),
        Method::Hybrid(Metric::Euclidean),
    ];
    const LINE: [f32; 6] = [0.0, 0.1, 5.0, 5.1, 10.0, 10.1];

    #[test]
    fn a_kept_row_turns_the_picks_to_the_other_end() {
        for method in METHODS {
            let matrix = Matrix::new(&[0.0_f32, 0.1, 0.2, 10.0], 1).unwrap();
            assert_eq!(
                select(method, matrix, &[1.0; 4], 1, 1, &Control::default()),
                Ok(vec![3]),
                "{method:?}"
            );
        }
    }

    #[test]
    fn a_cancelled_call_stops() {
        let control = Control::default();
        control.cancel();
        for method in METHODS {
            let result = select(method, Matrix::new(&LINE, 1).unwrap(), &[1.0; 6], 0, 3, &control);
            assert_eq!(result, Err(Error::Cancelled), "{method:?}");
        }
    }
}
