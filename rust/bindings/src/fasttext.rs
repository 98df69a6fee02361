//! fastText models and their sentence vectors.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use memmap2::Mmap;
use nludiv_core::fasttext::{self, Model, Pooling, Skipgram};
use nludiv_core::vectors::make_all;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};

use crate::job::{Job, raise};

/// A model's file, mapped or in memory.
pub enum Bytes {
    Mapped(Mmap),
    Held(PyBackedBytes),
}

impl AsRef<[u8]> for Bytes {
    #[inline(always)]
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Held(bytes) => bytes,
        }
    }
}

#[derive(FromPyObject)]
pub enum Origin {
    Held(PyBackedBytes),
    File(PathBuf),
}

impl Origin {
    fn opened(self) -> PyResult<Bytes> {
        Ok(match self {
            Self::Held(bytes) => Bytes::Held(bytes),
            // SAFETY: the map is only read. As with any mapped model, the file must not be cut short
            // while it is in use; nludiv itself replaces files and never rewrites them.
            Self::File(path) => Bytes::Mapped(unsafe { Mmap::map(&File::open(path)?) }?),
        })
    }
}

/// Whether a file holds a whole fastText classifier.
#[pyfunction]
pub fn is_classifier(origin: Origin) -> PyResult<bool> {
    fasttext::is_classifier(origin.opened()?.as_ref()).map_err(raise)
}

/// A fastText model.
#[pyclass(frozen)]
pub struct FastText(Arc<Model<Bytes>>);

#[pymethods]
impl FastText {
    #[new]
    fn new(py: Python<'_>, origin: Origin) -> PyResult<Self> {
        let bytes = origin.opened()?;
        py.detach(|| Model::new(bytes)).map(|model| Self(Arc::new(model))).map_err(raise)
    }

    #[getter]
    fn dim(&self) -> usize {
        self.0.dim()
    }

    /// The bytes that follow the model in its file.
    #[getter]
    fn trailer(&self) -> &[u8] {
        self.0.trailer()
    }

    /// Prepares the texts for embedding, and caches the vectors of repeated words. A non-empty `centre` is
    /// subtracted from every word vector.
    fn embed(
        &self,
        py: Python<'_>,
        words: &Words,
        pooling: &str,
        centre: Vec<f32>,
        job: Job,
    ) -> PyResult<Embedding> {
        let pooling = if pooling == "word" { Pooling::Word } else { Pooling::Ngram };
        job.run(py, |control| {
            fasttext::Embedding::new(self.0.clone(), words.0.clone(), pooling, centre, control)
        })
        .map(Embedding)
    }
}

/// `nludiv.encoders.training.Skipgram`.
#[derive(FromPyObject)]
pub struct Settings {
    epochs: usize,
    rate: f32,
    window: usize,
    sampling: f64,
    lengths: (usize, usize),
    buckets: u32,
}

type Trained<'py> = (Vec<(String, u64)>, Bound<'py, PyArray1<f32>>);

/// Texts that are split into words.
#[pyclass(frozen)]
pub struct Words(Arc<fasttext::Words>);

impl Words {
    pub fn split<'a>(
        py: Python<'_>,
        count: usize,
        text: impl Fn(usize) -> &'a str + Send + Sync,
        tokenise: bool,
        job: Job,
    ) -> PyResult<Self> {
        job.run(py, |control| fasttext::Words::new(count, text, tokenise, control))
            .map(|words| Self(Arc::new(words)))
    }
}

#[pymethods]
impl Words {
    #[new]
    fn new(py: Python<'_>, texts: Vec<PyBackedStr>, tokenise: bool, job: Job) -> PyResult<Self> {
        Self::split(py, texts.len(), |at| &texts[at], tokenise, job)
    }

    /// Trains word vectors on the texts. Returns the words with their counts, and the input matrix row by
    /// row.
    fn skipgram<'py>(&self, py: Python<'py>, settings: Settings, job: Job) -> PyResult<Trained<'py>> {
        let Settings { epochs, rate, window, sampling, lengths, buckets } = settings;
        let skipgram = Skipgram { epochs, rate, window, sampling, lengths, buckets };
        let trained = job.run(py, |control| skipgram.train(&self.0, control))?;
        Ok((trained.vocabulary, trained.rows.into_pyarray(py)))
    }
}

/// Texts whose vectors can be made a few at a time.
#[pyclass(frozen)]
pub struct Embedding(pub fasttext::Embedding<Bytes>);

#[pymethods]
impl Embedding {
    /// The vectors of all the texts.
    fn matrix<'py>(&self, py: Python<'py>, job: Job) -> PyResult<Bound<'py, PyArray2<f32>>> {
        // Unlike `zeros`, `empty` asks for huge pages and raises MemoryError.
        let out = py
            .import("numpy")?
            .call_method1("empty", (self.0.shape(), "float32"))?
            .cast_into::<PyArray2<f32>>()?;
        let mut guard = out.readwrite();
        let values = guard.as_slice_mut()?;
        job.run(py, |control| {
            make_all(
                &|first, out| self.0.fill(first, out, control.simd),
                0,
                values,
                self.0.shape().1,
                control,
            )
        })?;
        Ok(out)
    }
}
