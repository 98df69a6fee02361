//! Rows as points in space. Each row also has a sketch: a copy quantised to 8-bit codes, which gives bounds
//! on any distance from a quarter of the bytes.
//!
//! Kernels use the sketch to rule rows out and the original values to decide, so their picks are exact.

use rayon::prelude::*;

use super::products::{BLOCK, products};
use super::{CHUNK, Float, LANES, LARGEST, Matrix, Metric, ROUND, squared_length, sum_over, total};
use crate::simd::Simd;
use crate::{Control, Error, Result, vectorised};

/// Rows that are read at a time. If they have to be made, they stay in the processor's cache.
const READ: usize = 64;

/// Covers the rounding of the bounds themselves.
const MARGIN: f64 = 1e-6;

/// How one row's codes stand for its offset from the centre.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scale {
    /// The length of one unit of the codes.
    pub step: f64,
    /// The squared length of the offset.
    pub square: f64,
    /// The length of what the codes leave out.
    pub error: f64,
}

impl Scale {
    /// The row's squared distance from a query, given the product of their codes, and a bound on the error.
    #[inline(always)]
    fn estimate(&self, product: i32, query: &Query) -> (f64, f64) {
        let product = f64::from(product) * self.step * query.step;
        let squares = self.square * query.row_share + query.square;
        let rounding = 2.0 * (self.error * query.length + self.step * query.rounding);
        (squares - 2.0 * product, rounding + squares * MARGIN * query.row_share + query.margin)
    }
}

/// A matrix's rows, or their unit vectors under the cosine metric.
pub struct Points<'a, T> {
    pub(crate) matrix: Matrix<'a, T>,
    pub(crate) metric: Metric,
    /// What each row is multiplied by. It is 0 for a zero vector under the cosine metric.
    factors: Vec<f64>,
    /// Whether the points have length 1. Rounding spoils that for rows close to the smallest `f64`.
    is_unit: bool,
    /// A point near the centroid. The sketch holds offsets from it, so it stays precise far from the origin.
    pub(crate) centre: Vec<f64>,
    pub(crate) centroid: Vec<f64>,
    pub(crate) stride: usize,
    pub(crate) codes: Vec<i8>,
    pub(crate) scales: Vec<Scale>,
}

/// A point to measure rows against.
///
/// The error of an estimate grows with the length of the vector that is quantised. That vector is normally
/// the point's offset from the centre. If the rows are unit vectors and the point itself is shorter than its
/// offset, the point is quantised instead.
pub(crate) struct Query {
    pub point: Vec<f64>,
    codes: Vec<i16>,
    simd: Simd,
    step: f64,
    /// The part of a squared distance that is the same for all rows.
    square: f64,
    /// The weight of a row's own `square` in the estimate: 1 if the offset was quantised, and 0 if the point
    /// was.
    row_share: f64,
    margin: f64,
    /// The length of the coded vector. Times a row's `error`, it bounds the effect of rounding the row.
    length: f64,
    /// Times a row's `step`, this bounds the effect of rounding the query.
    rounding: f64,
}

#[inline(always)]
fn factor<T: Float>(row: &[T], metric: Metric) -> Option<f64> {
    let square = squared_length(row);
    (square < LARGEST).then(|| match metric {
        Metric::Euclidean => 1.0,
        Metric::Cosine if square > 0.0 => 1.0 / square.sqrt(),
        Metric::Cosine => 0.0,
    })
}

/// Rounds `offset` to codes of at most `top`. `scratch` is as long as `codes`, and zero past the offset.
#[inline(always)]
pub(crate) fn quantise<C>(
    offset: &[f64],
    top: f32,
    scratch: &mut [f32],
    codes: &mut [C],
    cast: impl Fn(i32) -> C,
) -> Scale {
    let square = squared_length(offset);
    let length = square.sqrt().max(1e-150);
    let shrink = 1.0 / length;
    let mut widest = 0;
    for (unit, &value) in scratch.iter_mut().zip(offset) {
        *unit = (value * shrink) as f32;
        widest = widest.max(unit.abs().to_bits());
    }
    let stretch = top / f32::from_bits(widest).max(1e-3);
    for (code, unit) in codes.iter_mut().zip(scratch.iter_mut()) {
        let rounded = *unit * stretch + ROUND;
        *code = cast(rounded.to_bits() as i32 - ROUND.to_bits() as i32);
        *unit = *unit * stretch - (rounded - ROUND);
    }
    let mut lost = [0.0_f32; LANES];
    for block in scratch.as_chunks::<LANES>().0 {
        for lane in 0..LANES {
            lost[lane] += block[lane] * block[lane];
        }
    }
    let step = length / f64::from(stretch);
    let lost = f64::from(total(std::hint::black_box(lost))).sqrt();
    Scale { step, square, error: step * lost * 1.001 + length * MARGIN }
}

impl<'a, T: Float> Points<'a, T> {
    /// Reads the matrix once. Fails with the first row that is not finite.
    pub fn new(matrix: Matrix<'a, T>, metric: Metric, control: &Control) -> Result<Self> {
        let (rows, dim) = (matrix.rows(), matrix.dim());
        let stride = dim.next_multiple_of(BLOCK);
        let centre = vectorised!(control.simd, rough_centre(matrix, metric));
        let (mut factors, mut scales) = (vec![0.0; rows], vec![Scale::default(); rows]);
        let mut codes = vec![0; rows * stride];
        // A small matrix needs smaller chunks to be shared evenly among the threads.
        let share = if rows < 16 * CHUNK { 2 * READ } else { CHUNK };
        let sums: Vec<Result<Vec<f64>>> = (
            codes.par_chunks_mut(share * stride),
            factors.par_chunks_mut(share),
            scales.par_chunks_mut(share),
        )
            .into_par_iter()
            .enumerate()
            .map(|(chunk, (codes, factors, scales))| {
                control.check()?;
                let (mut sum, mut offset, mut scratch) =
                    (vec![0.0; dim], vec![0.0; stride], vec![0.0; stride]);
                let (first, mut buffer) = (chunk * share, Vec::new());
                for start in (0..factors.len()).step_by(READ) {
                    let values =
                        matrix.read(first + start..first + factors.len().min(start + READ), &mut buffer);
                    vectorised!(control.simd, {
                        for (at, row) in (start..).zip(values.chunks_exact(dim)) {
                            factors[at] = factor(row, metric).ok_or(Error::NotFinite(first + at))?;
                            if factors[at] > 0.0 {
                                subtract(row, factors[at], &centre, &mut offset, &mut sum);
                                let codes = &mut codes[at * stride..][..stride];
                                scales[at] = quantise(&offset, 127.0, &mut scratch, codes, |code| code as i8);
                            }
                        }
                        Ok(())
                    })?;
                }
                Ok(sum)
            })
            .collect();
        let mut sum = vec![0.0; dim];
        for part in sums {
            sum.iter_mut().zip(part?).for_each(|(sum, part)| *sum += part);
        }
        let count = factors.iter().filter(|&&factor| factor > 0.0).count().max(1) as f64;
        let centroid = centre.iter().zip(sum).map(|(centre, sum)| centre + sum / count).collect();
        let is_unit = metric == Metric::Cosine && factors.iter().all(|&factor| factor < 1e140);
        Ok(Self { matrix, metric, factors, is_unit, centre, centroid, stride, codes, scales })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.factors.len()
    }

    /// False for a zero vector under the cosine metric, which has no direction.
    #[inline(always)]
    pub fn is_usable(&self, row: usize) -> bool {
        self.factors[row] > 0.0
    }

    /// The sum of the squared distances from the centroid.
    pub fn scatter(&self) -> f64 {
        let count = self.factors.iter().filter(|&&factor| factor > 0.0).count() as f64;
        let about_centre: f64 = self.scales.iter().map(|scale| scale.square).sum();
        (about_centre - count * super::squared_distance(&self.centroid, &self.centre)).max(0.0)
    }

    pub(crate) fn point(&self, row: usize) -> Vec<f64> {
        self.matrix.row(row).iter().map(|&value| value.into() * self.factors[row]).collect()
    }

    #[inline(always)]
    pub(crate) fn codes(&self, row: usize) -> &[i8] {
        &self.codes[row * self.stride..][..self.stride]
    }

    pub(crate) fn query(&self, point: Vec<f64>, simd: Simd) -> Query {
        vectorised!(simd, {
            let offset: Vec<f64> =
                point.iter().zip(&self.centre).map(|(value, centre)| value - centre).collect();
            let (own, apart) = (squared_length(&point), squared_length(&offset));
            // For a unit row x and the centre c, |x - q|² = |q - c|² + 1 - |c|² - 2 (x - c)·q.
            let (coded, square, row_share, margin) = if self.is_unit && own <= apart {
                (&point, apart + 1.0 - squared_length(&self.centre), 0.0, 1e-11)
            } else {
                (&offset, apart, 1.0, 0.0)
            };
            // Use the finest 16-bit codes whose product with a row cannot overflow 32 bits.
            let top = (i32::MAX as usize / 128 / self.stride).min(32_000) as f32;
            let mut codes = vec![0; self.stride];
            let scale = quantise(coded, top, &mut vec![0.0; self.stride], &mut codes, |code| code as i16);
            let rounding = (scale.error + 1e-15 * own.sqrt()) * 127.0 * (self.matrix.dim() as f64).sqrt();
            let (step, length) = (scale.step, scale.square.sqrt());
            Query { point, codes, simd, step, square, row_share, margin, length, rounding }
        })
    }

    /// The squared distance from a row to a point. Unit vectors that differ only by rounding error get
    /// distance 0.
    #[inline(always)]
    pub(crate) fn exact(&self, row: usize, point: &[f64]) -> f64 {
        let factor = self.factors[row];
        let square = sum_over(self.matrix.row(row), point, |a, b| (a * factor - b) * (a * factor - b));
        if self.metric == Metric::Cosine && square < 1e-29 { 0.0 } else { square }
    }

    /// An estimate of [`exact`](Self::exact), and the most that it can be wrong by.
    #[inline(always)]
    pub(crate) fn estimate(&self, row: usize, query: &Query) -> (f64, f64) {
        self.scales[row].estimate(products([self.codes(row)], &query.codes, query.simd)[0], query)
    }

    /// Writes [`at_most`](Self::at_most) for the rows from `first` on, no more than a [`CHUNK`] of them.
    #[inline(always)]
    pub(crate) fn at_most_from(&self, first: usize, query: &Query, bounds: &mut [f64]) {
        let (mut found, last) = ([[0; 4]; CHUNK / 4], first + bounds.len() - 1);
        for (row, found) in (first..=last).step_by(4).zip(&mut found) {
            let rows = [row, last.min(row + 1), last.min(row + 2), last.min(row + 3)];
            let codes = [self.codes(rows[0]), self.codes(rows[1]), self.codes(rows[2]), self.codes(rows[3])];
            *found = products(codes, &query.codes, query.simd);
        }
        for ((bound, scale), &product) in
            bounds.iter_mut().zip(&self.scales[first..]).zip(found.as_flattened())
        {
            let (estimate, error) = scale.estimate(product, query);
            *bound = estimate + error;
        }
    }

    /// An upper bound on [`exact`](Self::exact).
    #[inline(always)]
    pub(crate) fn at_most(&self, row: usize, query: &Query) -> f64 {
        let (estimate, error) = self.estimate(row, query);
        estimate + error
    }
}

#[inline(always)]
fn subtract<T: Float>(row: &[T], factor: f64, centre: &[f64], offset: &mut [f64], sum: &mut [f64]) {
    for (((&value, centre), offset), sum) in row.iter().zip(centre).zip(offset).zip(sum) {
        *offset = value.into() * factor - centre;
        *sum += *offset;
    }
}

/// The mean of a few evenly spaced rows, or the origin if that is about as central.
///
/// The origin is preferred for such data because the mean of the picks tends towards it, and a query's bounds
/// get tighter as it nears the centre.
#[inline(always)]
fn rough_centre<T: Float>(matrix: Matrix<T>, metric: Metric) -> Vec<f64> {
    let (mut sum, mut count, mut squares) = (vec![0.0; matrix.dim()], 0.0_f64, 0.0);
    for row in (0..matrix.rows()).step_by(matrix.rows() / 64 + 1).map(|row| matrix.row(row)) {
        if let Some(factor) = factor(row, metric).filter(|&factor| factor > 0.0) {
            sum.iter_mut().zip(row).for_each(|(sum, &value)| *sum += value.into() * factor);
            count += 1.0;
            squares += squared_length(row) * factor * factor;
        }
    }
    let is_off_origin = 10.0 * squared_length(&sum) > count * squares;
    sum.iter().map(|sum| if is_off_origin { sum / count } else { 0.0 }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn the_sketch_bounds_every_distance(
            values in prop::collection::vec(-1.0..1.0_f64, 200..400),
            dim in 1..70_usize,
            scale in prop::sample::select(vec![1e-30, 1.0, 1e30]),
            shift in prop::sample::select(vec![0.0, 1.0, 1e6]),
            metric in prop::sample::select(vec![Metric::Cosine, Metric::Euclidean]),
            shrink in prop::sample::select(vec![1.0, 0.1, 1e-5, 0.0]),
        ) {
            let values: Vec<f64> = values.iter().map(|value| (value + shift) * scale).collect();
            for simd in Simd::available() {
                let points = Points::new(Matrix::new(&values, dim).unwrap(), metric, &Control::new(simd)).unwrap();
                let query = points.query(points.point(0).iter().map(|value| value * shrink).collect(), simd);
                for row in 0..points.rows() {
                    let (estimate, error) = vectorised!(simd, points.estimate(row, &query));
                    prop_assert!((points.exact(row, &query.point) - estimate).abs() <= error + 1e-29 * scale * scale);
                }
            }
        }
    }
}
