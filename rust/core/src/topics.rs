//! The topic that each vector belongs to. `selection/topics/model.py` learns the topics.
//!
//! Vectors and directions are whole numbers that are small enough for their products to be exact. So a text
//! has the same topic in any batch, on any number of threads and with any instruction set.

use rayon::prelude::*;

use crate::select::Vectors;
use crate::simd::Simd;
use crate::vectors::{ROUND, squared_length};
use crate::{Control, Error, Result, vectorised};

/// The length that each vector is scaled to, before its numbers are rounded.
pub const LENGTH: f64 = 2048.0;

/// Rows that one thread makes at a time.
const BATCH: usize = 256;
/// How many rows are multiplied with `LANES` topics at once. That block fills the processor's registers.
const ROWS: usize = 4;
const LANES: usize = 16;

/// Up to [`LANES`] topics.
struct Panel {
    /// Their directions, two dimensions at a time.
    pairs: Vec<[[i16; 2]; LANES]>,
    /// A lane with no topic has the highest offset, so that it never wins.
    offsets: [i32; LANES],
}

fn panels(directions: &[f32], offsets: &[f32]) -> Vec<Panel> {
    let dim = directions.len() / offsets.len();
    let panel = |first: usize| {
        let value = |at: usize, topic: usize| {
            if at < dim && topic < offsets.len() { directions[at * offsets.len() + topic] as i16 } else { 0 }
        };
        let pair =
            |at| std::array::from_fn(|lane| [value(2 * at, first + lane), value(2 * at + 1, first + lane)]);
        let offset = |lane| offsets.get(first + lane).map_or(i32::MAX / 2, |&offset| offset as i32);
        Panel { pairs: (0..dim.div_ceil(2)).map(pair).collect(), offsets: std::array::from_fn(offset) }
    };
    (0..offsets.len()).step_by(LANES).map(panel).collect()
}

/// Scales a vector to the length [`LENGTH`], and rounds it to whole numbers.
#[inline(always)]
fn round(vector: &[f32], out: &mut [i16]) {
    let factor = (LENGTH / squared_length(vector).sqrt().max(1e-30)) as f32;
    for (out, value) in out.iter_mut().zip(vector) {
        *out = (value * factor + ROUND).to_bits() as i16;
    }
}

/// For each of some rows, the first of the topics with the highest score.
#[inline(always)]
fn best(rows: [&[[i16; 2]]; ROWS], panels: &[Panel], simd: Simd) -> [u32; ROWS] {
    let mut highest = [[i32::MIN; LANES]; ROWS];
    let mut topics = [[0_u32; LANES]; ROWS];
    for (panel, first) in panels.iter().zip((0..).step_by(LANES)) {
        let sums = products(rows, &panel.pairs, simd);
        for row in 0..ROWS {
            for lane in 0..LANES {
                let score = sums[row][lane] - panel.offsets[lane];
                topics[row][lane] =
                    if score > highest[row][lane] { first + lane as u32 } else { topics[row][lane] };
                highest[row][lane] = score.max(highest[row][lane]);
            }
        }
    }
    let mut found = [u32::MAX; ROWS];
    for row in 0..ROWS {
        let top = highest[row].iter().fold(i32::MIN, |top, &score| top.max(score));
        for lane in 0..LANES {
            found[row] = found[row].min(if highest[row][lane] == top { topics[row][lane] } else { u32::MAX });
        }
    }
    found
}

/// Each row times each topic of a panel.
#[inline(always)]
fn products(rows: [&[[i16; 2]]; ROWS], pairs: &[[[i16; 2]; LANES]], simd: Simd) -> [[i32; LANES]; ROWS] {
    let mut sums = [[0; LANES]; ROWS];
    for (at, columns) in pairs.iter().enumerate() {
        for row in 0..ROWS {
            sums[row] = add_products(sums[row], rows[row][at], *columns, simd);
        }
    }
    sums
}

/// Adds the product of a pair with each lane's pair. The compiler does not find the instruction for this.
#[inline(always)]
fn add_products(
    mut sums: [i32; LANES],
    pair: [i16; 2],
    columns: [[i16; 2]; LANES],
    simd: Simd,
) -> [i32; LANES] {
    #[cfg(target_arch = "x86_64")]
    use bytemuck::cast;
    match simd {
        #[cfg(target_arch = "x86_64")]
        Simd::Avx512(simd) => {
            let products =
                simd.avx512bw._mm512_madd_epi16(simd.avx512f._mm512_set1_epi32(cast(pair)), cast(columns));
            cast(simd.avx512f._mm512_add_epi32(cast(sums), products))
        }
        #[cfg(target_arch = "x86_64")]
        Simd::Avx2(simd) => {
            let (pair, [low, high], [first, second]) =
                (simd.avx._mm256_set1_epi32(cast(pair)), cast(sums), cast(columns));
            let low = simd.avx2._mm256_add_epi32(low, simd.avx2._mm256_madd_epi16(pair, first));
            cast([low, simd.avx2._mm256_add_epi32(high, simd.avx2._mm256_madd_epi16(pair, second))])
        }
        Simd::Baseline => {
            for (sum, [first, second]) in sums.iter_mut().zip(columns) {
                *sum += i32::from(pair[0]) * i32::from(first) + i32::from(pair[1]) * i32::from(second);
            }
            sums
        }
    }
}

/// The topic of each of `count` vectors, numbered from 0. A topic's score is the dot product of its direction
/// with the rounded vector, minus its offset, and the highest score wins.
///
/// `directions` has a row for each dimension and a column for each topic.
pub fn assign(
    vectors: Vectors,
    count: usize,
    directions: &[f32],
    offsets: &[f32],
    control: &Control,
) -> Result<Vec<u32>> {
    let (Vectors::Made(_, dim) | Vectors::Stored(_, dim)) = vectors;
    if offsets.is_empty() || directions.len() != dim * offsets.len() {
        return Err(Error::Input("the encoder's vectors changed their length".into()));
    }
    let (panels, width, simd) = (panels(directions, offsets), dim.div_ceil(2), control.simd);
    let mut topics = vec![0; count];
    let buffers = || (vec![0.0; BATCH * dim], vec![[0_i16; 2]; BATCH * width]);
    topics.par_chunks_mut(BATCH).enumerate().try_for_each_init(
        buffers,
        |(made, rounded), (batch, topics)| {
            let values = match vectors {
                Vectors::Stored(values, _) => &values[batch * BATCH * dim..][..topics.len() * dim],
                Vectors::Made(make, _) => {
                    make(batch * BATCH, &mut made[..topics.len() * dim]);
                    &made[..topics.len() * dim]
                }
            };
            vectorised!(simd, {
                for (vector, out) in values.chunks_exact(dim).zip(rounded.chunks_exact_mut(width)) {
                    round(vector, out.as_flattened_mut());
                }
                for (topics, rows) in topics.chunks_mut(ROWS).zip(rounded.chunks_exact(ROWS * width)) {
                    let found = best(std::array::from_fn(|row| &rows[row * width..][..width]), &panels, simd);
                    topics.copy_from_slice(&found[..topics.len()]);
                }
            });
            control.check()
        },
    )?;
    Ok(topics)
}
