//! Prediction by decision trees.

use std::ops::Range;

use nludiv_core::Error;
use nludiv_core::engagement::check_offsets;
use nludiv_core::engagement::trees::{LANES, Trees};
use numpy::{
    IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::job::Job;

/// Roots, splits, thresholds and values.
type Arrays<'py> = (
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray2<'py, u32>,
    PyReadonlyArray1<'py, f32>,
    PyReadonlyArray2<'py, f32>,
);

/// A sparse matrix of ones: the offsets of its rows, their columns, and its width.
type Ones<'py> = (PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u32>, usize);

/// Each class's score, summed over the trees. A row's features are its dense `numbers`, followed by its
/// columns of the sparse matrix `ones`.
#[pyfunction]
pub fn tree_scores<'py>(
    py: Python<'py>,
    trees: Arrays<'py>,
    numbers: PyReadonlyArray2<'py, f32>,
    ones: Ones<'py>,
    job: Job,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (height, width, classes, terms) =
        (numbers.shape()[0], numbers.shape()[1], trees.3.shape()[1], ones.2);
    let (roots, splits) = (trees.0.as_slice()?, trees.1.as_slice()?);
    let (thresholds, values) = (trees.2.as_slice()?, trees.3.as_slice()?);
    let (numbers, offsets, ones) = (numbers.as_slice()?, ones.0.as_slice()?, ones.1.as_slice()?);
    let scores = job.run(py, |control| {
        let trees = Trees::new(roots, splits, thresholds, values, (width + terms, classes))?;
        check_offsets(offsets, ones.len())?;
        if offsets.len() != height + 1 || ones.iter().any(|&term| term as usize >= terms) {
            return Err(Error::Input("the terms do not fit the numbers".into()));
        }
        let mut scores = vec![0.0; height * classes];
        scores.par_chunks_mut(classes * LANES).enumerate().with_min_len(16).try_for_each_init(
            || vec![[0.0; LANES]; width + terms],
            |columns, (block, scores)| {
                let rows = block * LANES..height.min((block + 1) * LANES);
                let ones_of =
                    |rows: Range<usize>| &ones[offsets[rows.start] as usize..offsets[rows.end] as usize];
                for (lane, row) in rows.clone().enumerate() {
                    let values = &numbers[row * width..][..width];
                    columns.iter_mut().zip(values).for_each(|(column, &value)| column[lane] = value);
                    ones_of(row..row + 1).iter().for_each(|&term| columns[width + term as usize][lane] = 1.0);
                }
                trees.add(columns, scores);
                ones_of(rows).iter().for_each(|&term| columns[width + term as usize] = [0.0; LANES]);
                control.check()
            },
        )?;
        Ok(scores)
    })?;
    scores.into_pyarray(py).reshape([height, classes])
}
