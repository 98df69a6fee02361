//! Part and Select (Salomon et al. 2013).
//!
//! After a split, only the smaller half's bounding box is measured. The larger half inherits its parent's
//! box, which is exact on every side that the smaller half does not touch. The other sides are checked when
//! they matter.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;

use super::rank;
use crate::simd::{Simd, prefetch};
use crate::vectors::{CHUNK, Float, LANES, Matrix, total};
use crate::{Control, Result, vectorised};

/// After this many of a cell's columns have been checked one by one, its whole bounding box is measured
/// again.
const CHECKS: usize = 6;
/// The most cells that are prepared for splitting at once.
const AHEAD: usize = 32;

#[derive(Clone)]
struct Bounds<T> {
    low: Vec<T>,
    high: Vec<T>,
}

impl<T: Float> Bounds<T> {
    fn of(matrix: Matrix<T>, rows: &[u32], control: &Control) -> Result<Self> {
        let row = |row: u32| matrix.row(row as usize);
        let measure = |rows: &[u32]| {
            control.check()?;
            let mut bounds = Self { low: row(rows[0]).to_vec(), high: row(rows[0]).to_vec() };
            vectorised!(control.simd, {
                let row = |at: usize| row(rows[at.min(rows.len() - 1)]);
                for at in (0..rows.len()).step_by(4) {
                    (at + 4..at + 8).for_each(|ahead| prefetch(row(ahead)));
                    bounds.widen([row(at), row(at + 1), row(at + 2), row(at + 3)]);
                }
            });
            Ok(bounds)
        };
        let merge = |mut a: Self, b: Self| {
            a.widen([&b.low, &b.low, &b.high, &b.high]);
            Ok(a)
        };
        rows.par_chunks(CHUNK).map(measure).try_reduce_with(merge).expect("no cell is empty")
    }

    /// Widens the bounds to cover four rows at once, since storing the bounds costs more than comparing
    /// values.
    #[inline(always)]
    fn widen(&mut self, [a, b, c, d]: [&[T]; 4]) {
        let values = a.iter().zip(b).zip(c.iter().zip(d));
        for ((low, high), ((&a, &b), (&c, &d))) in self.low.iter_mut().zip(&mut self.high).zip(values) {
            *low = lower(*low, lower(lower(a, b), lower(c, d)));
            *high = higher(*high, higher(higher(a, b), higher(c, d)));
        }
    }

    /// The greatest width, and the first column that has it.
    fn widest(&self, simd: Simd) -> (f64, usize) {
        // Non-negative floats sort in the same order as their bits, and integer comparisons vectorise.
        let width = |(&low, &high): (&T, &T)| (high.into() - low.into()).abs().to_bits();
        let most = vectorised!(simd, {
            let mut most = 0;
            for sides in self.low.iter().zip(&self.high) {
                most = most.max(width(sides));
            }
            most
        });
        let column = self.low.iter().zip(&self.high).position(|sides| width(sides) == most);
        (f64::from_bits(most), column.expect("a matrix has a column"))
    }

    /// Four times the squared distance to the centre, in a form that is equal for opposite corners.
    #[inline(always)]
    fn off_centre(&self, row: &[T]) -> f64 {
        let term =
            |value: T, low: T, high: T| ((value.into() - low.into()) - (high.into() - value.into())).powi(2);
        let whole = row.len() / LANES * LANES;
        let mut lanes = [0.0; LANES];
        let sides = self.low.as_chunks::<LANES>().0.iter().zip(self.high.as_chunks::<LANES>().0);
        for (values, (low, high)) in row.as_chunks::<LANES>().0.iter().zip(sides) {
            for lane in 0..LANES {
                lanes[lane] += term(values[lane], low[lane], high[lane]);
            }
        }
        let rest: f64 = (whole..row.len()).map(|at| term(row[at], self.low[at], self.high[at])).sum();
        total(std::hint::black_box(lanes)) + rest
    }
}

#[inline(always)]
fn lower<T: Float>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

#[inline(always)]
fn higher<T: Float>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

struct Cell<T> {
    /// In ascending order.
    rows: Vec<u32>,
    bounds: Bounds<T>,
    /// The greatest width of the bounds, and its column.
    widest: (f64, usize),
    /// The columns in which the bounds may be wider than the rows.
    is_loose: Vec<bool>,
    /// The two cells that this one will split into. Once they are set, `widest` is exact.
    halves: Option<Box<[Self; 2]>>,
}

impl<T: Float> Cell<T> {
    fn new(matrix: Matrix<T>, rows: Vec<u32>, control: &Control) -> Result<Self> {
        let bounds = Bounds::of(matrix, &rows, control)?;
        Ok(Self {
            rows,
            widest: bounds.widest(control.simd),
            bounds,
            is_loose: vec![false; matrix.dim()],
            halves: None,
        })
    }

    /// Finds the widest column and computes the cell's halves. A cell of zero width gets no halves.
    fn prepare(&mut self, matrix: Matrix<T>, control: &Control) -> Result<()> {
        for checks in 0.. {
            let (width, column) = self.widest;
            if width == 0.0 {
                break;
            }
            if self.is_loose[column] && checks == CHECKS {
                *self = Self::new(matrix, std::mem::take(&mut self.rows), control)?;
                continue;
            }
            let values = column_of(matrix, &self.rows, column);
            let (low, high) = vectorised!(control.simd, sides(&values));
            (self.bounds.low[column], self.bounds.high[column], self.is_loose[column]) = (low, high, false);
            if high.into() - low.into() < width {
                self.widest = self.bounds.widest(control.simd);
            }
            if self.widest == (high.into() - low.into(), column) && high > low {
                // Between neighbouring floats the midpoint may round down to the lower.
                let middle = ((low.into() + high.into()) / 2.0).max(low.into().next_up());
                self.halves = Some(self.split(&values, middle, matrix, control)?.into());
                break;
            }
        }
        Ok(())
    }

    fn split(&self, values: &[T], middle: f64, matrix: Matrix<T>, control: &Control) -> Result<[Self; 2]> {
        let above = values.iter().filter(|&&value| value.into() >= middle).count();
        let (mut rows, mut next) = (vec![0; values.len()], [0, values.len() - above]);
        for (&row, &value) in self.rows.iter().zip(values) {
            let place = &mut next[usize::from(value.into() >= middle)];
            rows[*place] = row;
            *place += 1;
        }
        let mut halves = [rows.split_off(values.len() - above), rows];
        halves.sort_by_key(Vec::len);
        let [smaller, rows] = halves;
        let (smaller, bounds) = (Self::new(matrix, smaller, control)?, self.bounds.clone());
        let touches = |at: usize| {
            smaller.bounds.low[at] == bounds.low[at] || smaller.bounds.high[at] == bounds.high[at]
        };
        let is_loose =
            self.is_loose.iter().enumerate().map(|(at, &was_loose)| was_loose | touches(at)).collect();
        Ok([Self { rows, bounds, widest: self.widest, is_loose, halves: None }, smaller])
    }

    fn centre(self, matrix: Matrix<T>, control: &Control) -> Result<usize> {
        let bounds = if self.is_loose.contains(&true) {
            Bounds::of(matrix, &self.rows, control)?
        } else {
            self.bounds
        };
        let nearest = |rows: &[u32]| {
            let mut best = (u64::MAX, 0);
            vectorised!(control.simd, {
                for (at, &row) in rows.iter().enumerate() {
                    rows.get(at + 3).into_iter().for_each(|&ahead| prefetch(matrix.row(ahead as usize)));
                    best = best.min((rank(bounds.off_centre(matrix.row(row as usize))), row));
                }
            });
            best
        };
        control.advance(1);
        Ok(self.rows.par_chunks(CHUNK).map(nearest).min().expect("no cell is empty").1 as usize)
    }
}

/// The lowest and the highest of some values.
#[inline(always)]
fn sides<T: Float>(values: &[T]) -> (T, T) {
    let (whole, rest) = values.as_chunks::<LANES>();
    let (mut low, mut high) = ([values[0]; LANES], [values[0]; LANES]);
    for block in whole {
        for lane in 0..LANES {
            (low[lane], high[lane]) = (lower(low[lane], block[lane]), higher(high[lane], block[lane]));
        }
    }
    let widen = |(low, high), &value| (lower(low, value), higher(high, value));
    low.iter().chain(&high).chain(rest).fold((values[0], values[0]), widen)
}

fn column_of<T: Float>(matrix: Matrix<T>, rows: &[u32], column: usize) -> Vec<T> {
    let mut values = vec![T::default(); rows.len()];
    values.par_chunks_mut(8 * CHUNK).zip(rows.par_chunks(8 * CHUNK)).for_each(|(values, rows)| {
        for (at, (value, &row)) in values.iter_mut().zip(rows).enumerate() {
            prefetch(&matrix.row(*rows.get(at + 48).unwrap_or(&row) as usize)[column..=column]);
            *value = matrix.row(row as usize)[column];
        }
    });
    values
}

/// One row from each of up to `count` cells, in ascending order.
pub fn pick<T: Float>(matrix: Matrix<T>, count: usize, control: &Control) -> Result<Vec<usize>> {
    matrix.check_finite(control)?;
    // The cells are sorted so that the widest comes last. Among equally wide cells, the one with the lowest
    // row comes last.
    let entry = |cell: Cell<T>| ((cell.widest.0.to_bits(), Reverse(cell.rows[0])), cell);
    let mut cells = BTreeMap::from([entry(Cell::new(matrix, (0..matrix.rows() as u32).collect(), control)?)]);
    while cells.len() < count
        && let Some(mut widest) = cells.last_entry().filter(|widest| widest.key().0 > 0)
    {
        control.check()?;
        if let Some(halves) = widest.get_mut().halves.take() {
            widest.remove();
            cells.extend(halves.map(entry));
            continue;
        }
        // The next widest will most likely be split too, so threads prepare them together.
        let ahead = (count - cells.len()).div_ceil(4).min(AHEAD);
        let mut batch: Vec<_> =
            std::iter::from_fn(|| cells.pop_last()).take(ahead).map(|(_, cell)| cell).collect();
        batch
            .par_iter_mut()
            .with_max_len(1)
            .filter(|cell| cell.halves.is_none())
            .try_for_each(|cell| cell.prepare(matrix, control))?;
        cells.extend(batch.into_iter().map(entry));
    }
    let cells: Vec<_> = cells.into_values().collect();
    let mut picks =
        cells.into_par_iter().map(|cell| cell.centre(matrix, control)).collect::<Result<Vec<_>>>()?;
    picks.sort_unstable();
    Ok(picks)
}
