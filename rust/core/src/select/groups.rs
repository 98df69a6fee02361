//! Selection in many groups at once, making each group's vectors only while it needs them.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;

use super::{Method, select};
use crate::vectors::{Lazy, Maker, Matrix, make_all};
use crate::{Control, Result};

/// A memory budget in bytes, shared equally among the threads. Groups whose vectors fit a thread's share are
/// processed in parallel, one to a thread. Larger groups are processed one at a time, with all threads.
const SIDE_BY_SIDE: usize = 128 << 20;

/// Where the vectors of the rows come from.
#[derive(Clone, Copy)]
pub enum Vectors<'a> {
    /// All the vectors, row after row, and their dimension.
    Stored(&'a [f32], usize),
    /// A function that computes the vectors, and their dimension.
    Made(Maker<'a, f32>, usize),
}

/// Consecutive rows to pick from.
#[derive(Clone, Debug)]
pub struct Group {
    /// The rows, with the kept ones first.
    pub rows: Range<usize>,
    /// How many count as picked already.
    pub kept: usize,
    /// How many more to pick.
    pub count: usize,
}

/// The new picks of every group, group after group. `weights` is empty, or has one for each row.
pub fn select_in_groups(
    method: Method,
    vectors: Vectors,
    weights: &[f64],
    groups: &[Group],
    control: &Control,
) -> Result<Vec<usize>> {
    let pick = |buffer: &mut Vec<f32>, at: usize| {
        let Group { rows, kept, count } = groups[at].clone();
        let weights = weights.get(rows.clone()).unwrap_or(&[]);
        let pick_from = |matrix: Matrix<f32>| select(method, matrix, weights, kept, count, control);
        let picks = match (vectors, method) {
            (Vectors::Stored(values, dim), _) => {
                pick_from(Matrix::new(&values[rows.start * dim..rows.end * dim], dim)?)
            }
            (Vectors::Made(make, dim), Method::Psa | Method::KMeans(_)) => {
                buffer.resize(rows.len() * dim, 0.0);
                make_all(make, rows.start, buffer, dim, control)?;
                pick_from(Matrix::new(buffer, dim)?)
            }
            (Vectors::Made(make, dim), _) => {
                let make = |first: usize, out: &mut [f32]| make(rows.start + first, out);
                pick_from(Matrix::lazy(&Lazy::new(&make, rows.len()), dim)?)
            }
        }?;
        Ok((at, picks.into_iter().map(|row| rows.start + row).collect::<Vec<_>>()))
    };
    let mut order: Vec<usize> = (0..groups.len()).collect();
    order.sort_by_key(|&at| Reverse(groups[at].rows.len()));
    let row_bytes = match (vectors, method) {
        (Vectors::Made(_, dim), Method::Psa | Method::KMeans(_)) => 5 * dim,
        (Vectors::Made(_, dim) | Vectors::Stored(_, dim), _) => dim,
    };
    let most = SIDE_BY_SIDE / rayon::current_num_threads() / row_bytes.max(1);
    let (large, small) = order.split_at(order.partition_point(|&at| groups[at].rows.len() > most));
    let mut buffer = Vec::new();
    let mut picks = large.iter().map(|&at| pick(&mut buffer, at)).collect::<Result<Vec<_>>>()?;
    drop(buffer);
    picks.extend(
        small
            .iter()
            .par_bridge()
            .map_init(Vec::new, |buffer, &at| pick(buffer, at))
            .collect::<Result<Vec<_>>>()?,
    );
    picks.sort_unstable_by_key(|&(at, _)| at);
    Ok(picks.into_iter().flat_map(|(_, rows)| rows).collect())
}
