//! Products of 8-bit rows: with one 16-bit query, and with many 7-bit columns.
//!
//! Whole numbers make every instruction set agree exactly, and 7 bits keep AVX2's 16-bit sums from
//! saturating. No matrix library offers these products, and the compiler vectorises them poorly.

use crate::simd::Simd;

/// Rows are padded with zeros to a multiple of this.
pub const BLOCK: usize = 32;

/// Some rows times a query. Several at once share its loads, and hide each other's latency.
#[inline(always)]
pub fn products<const N: usize>(rows: [&[i8]; N], query: &[i16], simd: Simd) -> [i32; N] {
    /// Adds up `step` over blocks of `W` columns, for each row.
    #[inline(always)]
    fn fold<const N: usize, const W: usize, S: Copy>(
        rows: [&[i8]; N],
        query: &[i16],
        zero: S,
        step: impl Fn(S, [i8; W], [i16; W]) -> S,
    ) -> [S; N] {
        let (query, mut sums, mut blocks) = (query.as_chunks::<W>().0, [zero; N], [&[][..]; N]);
        for row in 0..N {
            blocks[row] = &rows[row].as_chunks::<W>().0[..query.len()];
        }
        for (at, &query) in query.iter().enumerate() {
            for row in 0..N {
                sums[row] = step(sums[row], blocks[row][at], query);
            }
        }
        sums
    }
    #[cfg(target_arch = "x86_64")]
    use bytemuck::cast;
    let mut totals = [0; N];
    match simd {
        #[cfg(target_arch = "x86_64")]
        Simd::Avx512(simd) => {
            let sums = fold::<N, 32, _>(
                rows,
                query,
                simd.avx512f._mm512_setzero_si512(),
                #[inline(always)]
                |sum, codes, query| {
                    let wide = simd.avx512bw._mm512_cvtepi8_epi16(cast(codes));
                    simd.avx512f._mm512_add_epi32(sum, simd.avx512bw._mm512_madd_epi16(wide, cast(query)))
                },
            );
            for row in 0..N {
                totals[row] = cast::<_, [i32; 16]>(sums[row]).iter().sum();
            }
        }
        #[cfg(target_arch = "x86_64")]
        Simd::Avx2(simd) => {
            let sums = fold::<N, 16, _>(
                rows,
                query,
                simd.avx._mm256_setzero_si256(),
                #[inline(always)]
                |sum, codes, query| {
                    let wide = simd.avx2._mm256_cvtepi8_epi16(cast(codes));
                    simd.avx2._mm256_add_epi32(sum, simd.avx2._mm256_madd_epi16(wide, cast(query)))
                },
            );
            if let &[a, b, c, d] = &sums[..] {
                let (first, second) = (simd.avx2._mm256_hadd_epi32(a, b), simd.avx2._mm256_hadd_epi32(c, d));
                let [low, high] = cast(simd.avx2._mm256_hadd_epi32(first, second));
                totals.copy_from_slice(&cast::<_, [i32; 4]>(simd.sse2._mm_add_epi32(low, high)));
                return totals;
            }
            for row in 0..N {
                totals[row] = cast::<_, [i32; 8]>(sums[row]).iter().sum();
            }
        }
        Simd::Baseline => {
            for (total, codes) in totals.iter_mut().zip(rows) {
                *total = codes.iter().zip(query).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum();
            }
        }
    }
    totals
}

/// Rows multiplied at once.
pub const TILE: usize = 6;
/// Columns in a panel.
pub const WIDTH: usize = 64;
/// The largest code of a column, which is also added to each to make it unsigned.
pub const TOP: i8 = 63;

/// Four dimensions of each of a panel's columns.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Quad([[u8; 4]; WIDTH]);

impl Default for Quad {
    fn default() -> Self {
        Self([[TOP as u8; 4]; WIDTH])
    }
}

/// Puts one column's codes into a panel.
#[inline(always)]
pub fn pack(panel: &mut [Quad], column: usize, codes: &[i8]) {
    for (quad, codes) in panel.iter_mut().zip(codes.as_chunks::<4>().0) {
        quad.0[column] = codes.map(|code| (code + TOP) as u8);
    }
}

type Rows<'a> = [&'a [[i8; 4]]; TILE];
type Products = [[i32; WIDTH]; TILE];

/// Each row times each column, plus [`TOP`] times the sum of the row.
#[inline(always)]
pub fn multiply(rows: [&[i8]; TILE], panel: &[Quad], simd: Simd, out: &mut Products) {
    let rows = rows.map(|row| &row.as_chunks::<4>().0[..panel.len()]);
    match simd {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the `Avx512` variant exists only on processors with AVX-512, and the guard checks for VNNI.
        Simd::Avx512(_) if is_x86_feature_detected!("avx512vnni") => unsafe { x86::vnni(rows, panel, out) },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: both variants exist only on processors with AVX2.
        Simd::Avx512(_) | Simd::Avx2(_) => unsafe { x86::avx2(rows, panel, out) },
        Simd::Baseline => portable(rows, panel, out),
    }
}

fn portable(rows: Rows, panel: &[Quad], out: &mut Products) {
    for (row, out) in rows.iter().zip(out) {
        *out = [0; WIDTH];
        for (codes, quad) in row.iter().zip(panel) {
            for (sum, column) in out.iter_mut().zip(&quad.0) {
                let term = |at: usize| i16::from(codes[at]) * i16::from(column[at]);
                *sum += i32::from(term(0) + term(1)) + i32::from(term(2) + term(3));
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{Products, Quad, Rows, TILE};

    #[target_feature(enable = "avx512f,avx512vnni")]
    pub fn vnni(rows: Rows, panel: &[Quad], out: &mut Products) {
        let rows = rows.map(|row| &row[..panel.len()]);
        let mut sums = [[_mm512_setzero_si512(); 4]; TILE];
        for (at, quad) in panel.iter().enumerate() {
            let columns: [__m512i; 4] = cast(quad.0);
            for row in 0..TILE {
                let codes = _mm512_set1_epi32(cast(rows[row][at]));
                for part in 0..4 {
                    sums[row][part] = _mm512_dpbusd_epi32(sums[row][part], columns[part], codes);
                }
            }
        }
        *out = cast(sums);
    }

    #[target_feature(enable = "avx2")]
    pub fn avx2(rows: Rows, panel: &[Quad], out: &mut Products) {
        let ones = _mm256_set1_epi16(1);
        for (row, out) in rows.iter().zip(out) {
            let mut sums = [_mm256_setzero_si256(); 8];
            for (&codes, quad) in row.iter().zip(panel) {
                let (codes, columns) = (_mm256_set1_epi32(cast(codes)), cast::<_, [__m256i; 8]>(quad.0));
                for part in 0..8 {
                    let pairs = _mm256_maddubs_epi16(columns[part], codes);
                    sums[part] = _mm256_add_epi32(sums[part], _mm256_madd_epi16(pairs, ones));
                }
            }
            *out = cast(sums);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn every_instruction_set_gives_the_plain_product(
            rows in prop::collection::vec(prop_oneof![Just(127), Just(-127), -127..=127_i8], TILE * 32),
            columns in prop::collection::vec(prop_oneof![Just(TOP), -TOP..=TOP], WIDTH * 32),
        ) {
            let mut panel = vec![Quad::default(); 8];
            columns.chunks(32).enumerate().for_each(|(at, codes)| pack(&mut panel, at, codes));
            let rows: [&[i8]; TILE] = std::array::from_fn(|row| &rows[row * 32..][..32]);
            let plain = rows.map(|row| std::array::from_fn(|at| {
                row.iter().zip(&columns[at * 32..]).map(|(&a, &b)| i32::from(a) * i32::from(b + TOP)).sum()
            }));
            for simd in Simd::available() {
                let mut out = [[0; WIDTH]; TILE];
                multiply(rows, &panel, simd, &mut out);
                prop_assert_eq!(out, plain);
            }
        }
    }
}
