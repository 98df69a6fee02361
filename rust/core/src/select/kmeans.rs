//! k-means on the rows' 8-bit sketch: greedy k-means++ on a sample, then Lloyd's iterations on every row.
//!
//! Distances are estimated from integer dot products. The original values are used where a distance is too
//! small for the sketch to resolve, as between near duplicates or in few dimensions.

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{hybrid, rank};
use crate::simd::Simd;
use crate::vectors::products::{Quad, TILE, TOP, WIDTH, multiply, pack};
use crate::vectors::{CHUNK, Float, Points, quantise};
use crate::{Control, Result, vectorised};

/// The size of the sample for seeding: the rows for each cluster, and the minimum in total.
const SAMPLE: (usize, usize) = (10, 1024);
/// Iterations end once no more than one row in this many changes cluster. More would bring
/// the rows only about 2% nearer to their picks.
const SETTLED: usize = 7;
/// With fewer dimensions than this, each iteration gains more and costs less. So the stopping threshold
/// shrinks in proportion to the dimensions.
const MANY: usize = 256;
const ITERATIONS: usize = 20;

/// Points packed for [`multiply`].
struct Columns {
    quads: Vec<Quad>,
    /// `steps` and `squares` are scaled by `unit`, which keeps any data within the range of an `f32`.
    steps: Vec<f32>,
    squares: Vec<f32>,
    unit: f64,
}

impl Columns {
    fn new<T: Float>(
        points: &Points<T>,
        count: usize,
        point: impl Fn(usize) -> Vec<f64> + Sync,
        simd: Simd,
    ) -> Self {
        let (depth, padded) = (points.stride / 4, count.next_multiple_of(WIDTH));
        let unit = (points.scatter() / points.rows() as f64).sqrt().max(1e-150);
        let mut quads = vec![Quad::default(); padded / WIDTH * depth];
        let (mut steps, mut squares) = (vec![0.0; padded], vec![f32::INFINITY; padded]);
        let panels =
            (quads.par_chunks_mut(depth), steps.par_chunks_mut(WIDTH), squares.par_chunks_mut(WIDTH));
        panels.into_par_iter().enumerate().with_min_len(4).for_each(|(at, (panel, steps, squares))| {
            let (mut scratch, mut codes) = (vec![0.0; points.stride], vec![0; points.stride]);
            for column in 0..WIDTH.min(count - at * WIDTH) {
                let mut offset = point(at * WIDTH + column);
                let scale = vectorised!(simd, {
                    offset.iter_mut().zip(&points.centre).for_each(|(value, centre)| *value -= centre);
                    quantise(&offset, TOP.into(), &mut scratch, &mut codes, |code| code as i8)
                });
                pack(panel, column, &codes);
                (steps[column], squares[column]) =
                    ((scale.step / unit) as f32, (scale.square / unit / unit) as f32);
            }
        });
        Self { quads, steps, squares, unit }
    }

    /// Fills `out` with estimated squared distances, a line of all columns for each of `rows`.
    #[inline(always)]
    fn distances<T: Float>(&self, points: &Points<T>, rows: [usize; TILE], out: &mut [f32], simd: Simd) {
        let mut products = [[0; WIDTH]; TILE];
        let (codes, mut shifts) = (rows.map(|row| points.codes(row)), [0; TILE]);
        for (shift, codes) in shifts.iter_mut().zip(codes) {
            for &code in codes {
                *shift += i32::from(code);
            }
        }
        let factors = rows.map(|row| (2.0 * points.scales[row].step / self.unit) as f32);
        let own = rows.map(|row| self.square(points, row));
        let sizes = self.steps.as_chunks::<WIDTH>().0.iter().zip(self.squares.as_chunks::<WIDTH>().0);
        for (at, (panel, (steps, squares))) in self.quads.chunks(points.stride / 4).zip(sizes).enumerate() {
            multiply(codes, panel, simd, &mut products);
            for row in 0..TILE {
                let (products, shift) = (&products[row], shifts[row] * i32::from(TOP));
                let line: [f32; WIDTH] = std::array::from_fn(|column| {
                    let product = (products[column] - shift) as f32 * steps[column] * factors[row];
                    (own[row] + squares[column] - product).abs()
                });
                out[row * self.steps.len() + at * WIDTH..][..WIDTH].copy_from_slice(&line);
            }
        }
    }

    #[inline(always)]
    fn square<T: Float>(&self, points: &Points<T>, row: usize) -> f32 {
        (points.scales[row].square / self.unit / self.unit) as f32
    }

    /// A rough upper bound on the error of a row's estimated squared distance to a nearby column.
    #[inline(always)]
    fn noise<T: Float>(&self, points: &Points<T>, row: usize) -> f32 {
        self.square(points, row) * 0.1 / (points.matrix.dim() as f32).sqrt()
    }
}

/// The member nearest the centroid of each of up to `count` clusters, in ascending order.
pub fn pick<T: Float>(points: &Points<T>, count: usize, seed: u64, control: &Control) -> Result<Vec<usize>> {
    let mut centroids: Vec<Vec<f64>> =
        seeds(points, count, seed, control)?.iter().map(|&row| points.point(row)).collect();
    let mut sums = vec![(vec![0.0; points.matrix.dim()], 0_usize); centroids.len()];
    let mut clusters = vec![usize::MAX; points.rows()];
    for _ in 0..ITERATIONS {
        let nearest = assign(points, &centroids, control)?;
        let mut changes = vec![Vec::new(); centroids.len()];
        let mut moved = 0;
        for (row, (&from, &to)) in
            clusters.iter().zip(&nearest).enumerate().filter(|(_, (from, to))| from != to)
        {
            changes.get_mut(from).into_iter().for_each(|changes| changes.push((row, -1)));
            changes[to].push((row, 1));
            moved += 1;
        }
        (&mut centroids, &mut sums, changes).into_par_iter().for_each(|(centroid, (sum, size), changes)| {
            vectorised!(control.simd, {
                for (row, sign) in changes {
                    *size = size.wrapping_add_signed(sign);
                    for (sum, &value) in sum.iter_mut().zip(points.matrix.row(row)) {
                        *sum += sign as f64 * value.into();
                    }
                }
            });
            if *size > 0 {
                centroid.iter_mut().zip(sum).for_each(|(value, sum)| *value = *sum / *size as f64);
            }
        });
        clusters = nearest;
        if moved * SETTLED * MANY <= points.rows() * points.stride.min(MANY) {
            break;
        }
    }
    let distance = |row: usize| rank(vectorised!(control.simd, points.exact(row, &centroids[clusters[row]])));
    let distances: Vec<u64> = (0..points.rows()).into_par_iter().with_min_len(CHUNK).map(distance).collect();
    let mut best = vec![None; centroids.len()];
    for (row, &cluster) in clusters.iter().enumerate() {
        if best[cluster].is_none_or(|other: usize| distances[row] < distances[other]) {
            best[cluster] = Some(row);
        }
    }
    let mut picks: Vec<usize> = best.into_iter().flatten().collect();
    control.advance(picks.len());
    if picks.len() < count {
        // A cluster emptied, or the sample had too few distinct rows.
        hybrid::extend(points, &vec![1.0; points.rows()], &mut picks, count, control)?;
    }
    picks.sort_unstable();
    Ok(picks)
}

/// Each row's nearest centroid.
fn assign<T: Float>(points: &Points<T>, centroids: &[Vec<f64>], control: &Control) -> Result<Vec<usize>> {
    let columns = Columns::new(points, centroids.len(), |at| centroids[at].clone(), control.simd);
    let (mut nearest, width) = (vec![0; points.rows()], columns.steps.len());
    let tiles = nearest.par_chunks_mut(TILE).enumerate().with_min_len(32);
    tiles.try_for_each_init(
        || vec![0.0; TILE * width],
        |distances, (tile, nearest)| {
            let rows = std::array::from_fn(|at| (tile * TILE + at).min(points.rows() - 1));
            vectorised!(control.simd, {
                columns.distances(points, rows, distances, control.simd);
                for ((nearest, row), line) in nearest.iter_mut().zip(rows).zip(distances.chunks(width)) {
                    let (least, at) = lowest(line);
                    let noise = columns.noise(points, row);
                    *nearest = at;
                    if least < 16.0 * noise {
                        let mut best = u64::MAX;
                        for at in (0..centroids.len()).filter(|&at| line[at] <= least + noise) {
                            let distance = rank(points.exact(row, &centroids[at]));
                            (best, *nearest) = (best, *nearest).min((distance, at));
                        }
                    }
                }
            });
            control.check()
        },
    )?;
    Ok(nearest)
}

/// The smallest of some non-negative numbers, and its first position.
#[inline(always)]
fn lowest(line: &[f32]) -> (f32, usize) {
    let (mut least, mut first) = (u32::MAX, u32::MAX);
    for value in line {
        least = least.min(value.to_bits());
    }
    for (at, value) in line.iter().enumerate() {
        first = first.min(if value.to_bits() == least { at as u32 } else { u32::MAX });
    }
    (f32::from_bits(least), first as usize)
}

/// Up to `count` different rows by greedy k-means++: each is the best of a few drawn by squared distance.
fn seeds<T: Float>(points: &Points<T>, count: usize, seed: u64, control: &Control) -> Result<Vec<usize>> {
    let hash =
        |salt: usize, at: usize| xxh3_64_with_seed(bytemuck::bytes_of(&[salt as u64, at as u64]), seed);
    let mut sample: Vec<usize> = (0..points.rows()).collect();
    sample.sort_by_cached_key(|&row| hash(0, row));
    sample.truncate((SAMPLE.0 * count).max(SAMPLE.1));
    let columns = Columns::new(points, sample.len(), |at| points.point(sample[at]), control.simd);
    let width = columns.steps.len();
    let (mut nearest, mut distances) = (vec![0.0; width], vec![0.0; TILE * width]);
    nearest[..sample.len()].fill(1e30);
    let (mut seeds, mut trials) = (Vec::new(), [sample[0]; TILE]);
    loop {
        control.check()?;
        let mut cumulative = Vec::with_capacity(width / WIDTH);
        vectorised!(control.simd, {
            columns.distances(points, trials, &mut distances, control.simd);
            let mut best = (u64::MAX, 0);
            for (at, line) in distances.chunks(width).enumerate() {
                best = best.min((
                    crate::vectors::sum_over(line, &nearest, |a, b| if a < b { a } else { b }).to_bits(),
                    at,
                ));
            }
            let (row, line) = (trials[best.1], &distances[best.1 * width..][..width]);
            let (point, noise) = (points.point(row), columns.noise(points, row));
            let mut sum = 0.0;
            for (block, (nearest, line)) in
                nearest.as_chunks_mut::<WIDTH>().0.iter_mut().zip(line.as_chunks::<WIDTH>().0).enumerate()
            {
                let mut line = *line;
                if lowest(&line).0 < 4.0 * noise + f32::MIN_POSITIVE {
                    for (distance, &other) in line.iter_mut().zip(&sample[block * WIDTH..]) {
                        if *distance <= 4.0 * noise {
                            *distance = (points.exact(other, &point) / columns.unit / columns.unit) as f32;
                        }
                    }
                }
                *nearest =
                    std::array::from_fn(|at| if line[at] < nearest[at] { line[at] } else { nearest[at] });
                sum += crate::vectors::sum_over(nearest, nearest, |distance, _| distance);
                cumulative.push(sum);
            }
            seeds.push(row);
        });
        let total = cumulative[cumulative.len() - 1];
        if seeds.len() == count || total == 0.0 {
            return Ok(seeds);
        }
        trials = std::array::from_fn(|trial| {
            let target = total * (hash(seeds.len(), trial) >> 12) as f64 / (1_u64 << 52) as f64;
            let block = cumulative.partition_point(|&sum| sum <= target);
            let mut left = cumulative[block] - target;
            let open = (block * WIDTH..(block + 1) * WIDTH).filter(|&at| nearest[at] > 0.0);
            let drawn = open.take_while(|&at| {
                let before = left;
                left -= f64::from(nearest[at]);
                before > 0.0
            });
            sample[drawn.last().expect("the block has weight")]
        });
    }
}
