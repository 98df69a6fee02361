//! The selectors and WED.

use nludiv_core::Control;
use nludiv_core::select::{self as kernels, Group, Method, Vectors};
use nludiv_core::vectors::{self, Float, Matrix, Metric};
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::fasttext::Embedding;
use crate::job::{InputError, Job, raise};

/// `nludiv.selection.kernels.Kernel`: a method with its settings.
#[derive(FromPyObject)]
pub struct Kernel {
    method: String,
    metric: String,
    seed: u64,
}

impl Kernel {
    fn method(&self) -> PyResult<Method> {
        let metric = if self.metric == "cosine" { Metric::Cosine } else { Metric::Euclidean };
        match self.method.as_str() {
            "maxsum" => Ok(Method::MaxSum(metric)),
            "psa" => Ok(Method::Psa),
            "kmeans" => Ok(Method::KMeans(self.seed)),
            "hybrid" => Ok(Method::Hybrid(metric)),
            other => Err(InputError::new_err(format!("no kernel is named {other:?}"))),
        }
    }
}

/// A C-contiguous matrix.
#[derive(FromPyObject)]
pub enum Floats<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

fn matrix<'a, T: Float + Element>(array: &'a PyReadonlyArray2<T>) -> PyResult<Matrix<'a, T>> {
    Matrix::new(array.as_slice()?, array.shape()[1]).map_err(raise)
}

/// Evaluates an expression with the matrix of either type.
macro_rules! with_matrix {
    ($floats:expr, |$matrix:ident| $body:expr) => {
        match &$floats {
            Floats::Single(array) => matrix(array).and_then(|$matrix| $body),
            Floats::Double(array) => matrix(array).and_then(|$matrix| $body),
        }
    };
}

fn rows(py: Python<'_>, picks: Vec<usize>) -> Bound<'_, PyArray1<i64>> {
    picks.into_iter().map(|row| row as i64).collect::<Vec<_>>().into_pyarray(py)
}

/// Picks `count` rows.
#[pyfunction]
pub fn select<'py>(
    py: Python<'py>,
    kernel: Kernel,
    vectors: Floats,
    weights: PyReadonlyArray1<f64>,
    count: usize,
    job: Job,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (method, weights) = (kernel.method()?, weights.as_slice()?);
    let picks = with_matrix!(vectors, |matrix| job
        .run(py, |control| kernels::select(method, matrix, weights, 0, count, control)));
    Ok(rows(py, picks?))
}

/// Vectors that are either stored in a matrix or computed on demand from an embedding.
#[derive(FromPyObject)]
pub enum Source<'py> {
    Pooled(Bound<'py, Embedding>),
    Dense(PyReadonlyArray2<'py, f32>),
}

impl Source<'_> {
    /// Runs `work` on the vectors and their number.
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        job: &Job,
        work: impl FnOnce(Vectors, usize, &Control) -> nludiv_core::Result<T> + Send,
    ) -> PyResult<T> {
        match self {
            Self::Pooled(embedding) => {
                let Embedding(embedding) = embedding.get();
                let (count, dim) = embedding.shape();
                job.run(py, |control| {
                    let make = |first, out: &mut [f32]| embedding.fill(first, out, control.simd);
                    work(Vectors::Made(&make, dim), count, control)
                })
            }
            Self::Dense(array) => {
                let (vectors, count) =
                    (Vectors::Stored(array.as_slice()?, array.shape()[1]), array.shape()[0]);
                job.run(py, |control| work(vectors, count, control))
            }
        }
    }
}

/// Picks in consecutive groups of rows, each given as (rows, kept, count).
#[pyfunction]
pub fn select_in_groups<'py>(
    py: Python<'py>,
    kernel: Kernel,
    source: Source,
    weights: PyReadonlyArray1<f64>,
    groups: Vec<(usize, usize, usize)>,
    job: Job,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (method, weights, mut end) = (kernel.method()?, weights.as_slice()?, 0);
    let group = |(size, kept, count)| {
        end += size;
        Group { rows: end - size..end, kept, count }
    };
    let groups: Vec<Group> = groups.into_iter().map(group).collect();
    let picks = source.run(py, &job, |vectors, _, control| {
        kernels::select_in_groups(method, vectors, weights, &groups, control)
    });
    Ok(rows(py, picks?))
}

/// The topic of each vector, from 0.
#[pyfunction]
pub fn assign_topics<'py>(
    py: Python<'py>,
    source: Source,
    directions: PyReadonlyArray2<f32>,
    offsets: PyReadonlyArray1<f32>,
    job: Job,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let (directions, offsets) = (directions.as_slice()?, offsets.as_slice()?);
    let topics = source.run(py, &job, |vectors, count, control| {
        nludiv_core::topics::assign(vectors, count, directions, offsets, control)
    });
    Ok(topics?.into_pyarray(py))
}

/// The mean cosine distance within each run of rows of the given sizes.
#[pyfunction]
pub fn mean_cosine_distance(
    py: Python<'_>,
    vectors: Floats,
    sizes: Vec<usize>,
    job: Job,
) -> PyResult<Vec<f64>> {
    with_matrix!(vectors, |matrix| job.run(py, |control| {
        let mut end = 0;
        let measure = |size: &usize| {
            end += size;
            vectors::mean_cosine_distance(
                Matrix::new(matrix.read(end - size..end, &mut Vec::new()), matrix.dim())?,
                control,
            )
        };
        sizes.iter().map(measure).collect()
    }))
}
