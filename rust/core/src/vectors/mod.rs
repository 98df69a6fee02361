//! Matrices of row vectors, and exact arithmetic on them.

mod points;
pub(crate) mod products;

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

pub use points::Points;
pub(crate) use points::{Query, quantise};

use crate::{Control, Error, Result, vectorised};

/// Rows that one thread takes at a time. Sums are added chunk by chunk, so they do not depend on threads.
pub(crate) const CHUNK: usize = 512;

/// The largest squared length that leaves room for sums of squared distances.
pub(crate) const LARGEST: f64 = 1e200;

/// Adding this to a small float leaves its nearest whole number in the lowest bits of the sum.
pub(crate) const ROUND: f32 = 12_582_912.0;

/// `f32` or `f64`.
pub trait Float: Copy + Default + Send + Sync + PartialOrd + Into<f64> {}
impl Float for f32 {}
impl Float for f64 {}

/// How far apart two vectors are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// One minus the cosine of their angle.
    Cosine,
    /// The length of their difference.
    Euclidean,
}

/// Writes the vectors of consecutive rows, given the first.
pub type Maker<'a, T> = &'a (dyn Fn(usize, &mut [T]) + Sync);

/// Fills `out` with rows of `dim` numbers from `first` on, in parallel.
pub fn make_all<T: Float>(
    make: Maker<T>,
    first: usize,
    out: &mut [T],
    dim: usize,
    control: &Control,
) -> Result<()> {
    out.par_chunks_mut(CHUNK * dim)
        .enumerate()
        .try_for_each(|(chunk, out)| control.check().map(|()| make(first + chunk * CHUNK, out)))
}

/// Rows that are made when they are needed. Only those that are asked for one at a time are kept.
pub struct Lazy<'a, T> {
    make: Maker<'a, T>,
    kept: Vec<OnceLock<Box<[T]>>>,
}

impl<'a, T> Lazy<'a, T> {
    /// A matrix of `rows` rows, none of which is computed yet.
    pub fn new(make: Maker<'a, T>, rows: usize) -> Self {
        Self { make, kept: (0..rows).map(|_| OnceLock::new()).collect() }
    }
}

#[derive(Clone, Copy)]
enum Storage<'a, T> {
    Dense(&'a [T]),
    Lazy(&'a Lazy<'a, T>),
}

/// A matrix of row vectors, with at least one column.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    storage: Storage<'a, T>,
    rows: usize,
    dim: usize,
}

impl<'a, T: Float> Matrix<'a, T> {
    /// `values` as rows of `dim` numbers.
    pub fn new(values: &'a [T], dim: usize) -> Result<Self> {
        Self { storage: Storage::Dense(values), rows: values.len() / dim.max(1), dim }.checked()
    }

    /// Rows of `dim` numbers that are never all in memory, for the kernels that rule most rows out.
    pub fn lazy(rows: &'a Lazy<'a, T>, dim: usize) -> Result<Self> {
        Self { storage: Storage::Lazy(rows), rows: rows.kept.len(), dim }.checked()
    }

    fn checked(self) -> Result<Self> {
        if !(1..=1 << 16).contains(&self.dim) || self.rows > u32::MAX as usize {
            return Err(Error::Input(format!("vectors need 1 to 65,536 dimensions, not {}", self.dim)));
        }
        Ok(self)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// One row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [T] {
        match self.storage {
            Storage::Dense(values) => &values[row * self.dim..][..self.dim],
            Storage::Lazy(lazy) => lazy.kept[row].get_or_init(|| {
                let mut values = vec![T::default(); self.dim];
                (lazy.make)(row, &mut values);
                values.into()
            }),
        }
    }

    /// The values of some rows, made in `buffer` if they are not stored.
    pub fn read<'b>(&self, rows: Range<usize>, buffer: &'b mut Vec<T>) -> &'b [T]
    where
        'a: 'b,
    {
        match self.storage {
            Storage::Dense(values) => &values[rows.start * self.dim..rows.end * self.dim],
            Storage::Lazy(lazy) => {
                buffer.resize(rows.len() * self.dim, T::default());
                (lazy.make)(rows.start, buffer);
                buffer
            }
        }
    }

    /// Fails with the first row that is not finite.
    pub fn check_finite(&self, control: &Control) -> Result<()> {
        let is_bad =
            |&row: &usize| !vectorised!(control.simd, (..LARGEST).contains(&squared_length(self.row(row))));
        let bad = (0..self.rows()).into_par_iter().with_min_len(CHUNK).filter(is_bad).min();
        bad.map_or(Ok(()), |row| Err(Error::NotFinite(row)))
    }
}

/// Independent running sums, as many as the widest instruction set needs to stay busy.
pub(crate) const LANES: usize = 16;

#[inline(always)]
pub(crate) fn total<T: Copy + std::ops::Add<Output = T>>(lanes: [T; LANES]) -> T {
    let half: [T; 8] = std::array::from_fn(|lane| lanes[lane] + lanes[lane + 8]);
    let quarter: [T; 4] = std::array::from_fn(|lane| half[lane] + half[lane + 4]);
    (quarter[0] + quarter[2]) + (quarter[1] + quarter[3])
}

/// The sum of `term` over the paired values of two rows.
#[inline(always)]
pub(crate) fn sum_over<A: Float, B: Float>(a: &[A], b: &[B], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] += term(a[lane].into(), b[lane].into());
        }
    }
    let mut rest = 0.0;
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        rest += term(a.into(), b.into());
    }
    total(std::hint::black_box(lanes)) + rest
}

#[inline(always)]
pub(crate) fn squared_length<T: Float>(row: &[T]) -> f64 {
    sum_over(row, row, |value, _| value * value)
}

#[inline(always)]
pub(crate) fn squared_distance<A: Float, B: Float>(a: &[A], b: &[B]) -> f64 {
    sum_over(a, b, |a, b| (a - b) * (a - b))
}

/// The mean cosine distance over all pairs of rows that are not zero, or NaN with fewer than two.
pub fn mean_cosine_distance<T: Float>(matrix: Matrix<T>, control: &Control) -> Result<f64> {
    let points = Points::new(matrix, Metric::Cosine, control)?;
    let count = (0..matrix.rows()).filter(|&row| points.is_usable(row)).count();
    // A cosine distance is half a squared distance between unit vectors, so no pair need be visited.
    Ok(if count < 2 { f64::NAN } else { points.scatter() / (count - 1) as f64 })
}
