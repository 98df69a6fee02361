//! A log's candidates and patterns.

use arrow_array::builder::StringViewBuilder;
use arrow_array::types::{Float32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Float32Array, Int64Array, RecordBatch, UInt64Array};
use nludiv_core::candidates::{self, Candidate, Piece, Traffic, Utterance, draw};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrow::{Frame, Table, chunk, column, in_pieces};
use crate::fasttext::Words;
use crate::job::Job;
use crate::utterances::{IdentityBuilder, SlotBuilder, Utterances};

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// Collects a log's rows, which `finish` then merges into candidates.
#[pyclass]
#[derive(Default)]
pub struct Log(candidates::Log);

#[pymethods]
impl Log {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Adds a table of utterances that has a `count` column and, optionally, a `weight` column.
    ///
    /// Returns each row's `origin`, a hash that equal rows share. It is null if the row's text has no token.
    fn add(&mut self, py: Python<'_>, table: Table, job: Job) -> PyResult<Frame> {
        job.run(py, |control| {
            let (utterances, counts) = (Utterances::new(&table)?, table.numbers::<Int64Type>("count")?);
            let weights = table.numbers::<Float32Type>("weight").ok();
            let pieces = in_pieces(table.height(), control, |rows| {
                let (mut piece, mut utterance) = (Piece::default(), Utterance::default());
                let mut origins = UInt64Array::builder(rows.len());
                for row in rows {
                    utterances.read(row, &mut utterance)?;
                    let weight = weights
                        .filter(|weights| weights.is_valid(row))
                        .map_or(f32::NAN, |weights| weights.value(row));
                    origins.append_option(piece.push(&self.0, &utterance, counts.value(row) as u64, weight));
                }
                Ok((piece, chunk([("origin", column(origins.finish()))])))
            })?;
            let (pieces, origins) = pieces.into_iter().unzip();
            self.0.add(pieces)?;
            Ok(Frame(origins))
        })
    }

    /// The candidates. The log is left empty.
    fn finish(&mut self, py: Python<'_>, job: Job) -> PyResult<Candidates> {
        job.run(py, |control| {
            let all = std::mem::take(&mut self.0).finish(control)?;
            Ok(Candidates { patterns: all.patterns(), all })
        })
    }
}

/// A log's candidates, numbered in order of id.
#[pyclass]
pub struct Candidates {
    pub all: candidates::Candidates,
    patterns: Vec<Traffic>,
}

fn describe<'a>(
    rows: impl Iterator<Item = Candidate<'a>>,
    more: Vec<(&'static str, ArrayRef)>,
) -> RecordBatch {
    let (mut identities, mut slots) = (IdentityBuilder::default(), SlotBuilder::default());
    let mut texts = [(); 3].map(|()| StringViewBuilder::new());
    let (mut counts, mut weights, mut origins) = (Vec::new(), Vec::new(), Vec::new());
    for Candidate { utterance, count, weight, origin } in rows {
        identities.push(&utterance);
        slots.push(utterance.text, &utterance.slots);
        for (cells, text) in texts.iter_mut().zip([utterance.text, utterance.domain, utterance.intent]) {
            cells.append_option(Some(text).filter(|text| !text.is_empty()));
        }
        counts.push(signed(count));
        weights.push(Some(weight).filter(|weight| !weight.is_nan()));
        origins.push(origin);
    }
    let texts = ["text", "domain", "intent"].into_iter().zip(texts.map(|mut cells| column(cells.finish())));
    let numbers = [
        ("slots", slots.finish()),
        ("count", column(Int64Array::from(counts))),
        ("weight", column(Float32Array::from(weights))),
        ("origin", column(UInt64Array::from(origins))),
    ];
    chunk(identities.finish().chain(texts).chain(numbers).chain(more))
}

fn signed(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

impl Candidates {
    /// An example of each pattern or intent, with its `rows`, `candidates` and `patterns`.
    fn totals(&self, totals: &[Traffic]) -> Frame {
        let numbers = |pick: fn(&Traffic) -> u64| {
            column(Int64Array::from_iter_values(totals.iter().map(pick).map(signed)))
        };
        let more = vec![
            ("rows", numbers(|total| total.rows)),
            ("candidates", numbers(|total| total.candidates)),
            ("patterns", numbers(|total| total.patterns)),
        ];
        Frame(vec![describe(totals.iter().map(|total| self.all.get(total.example)), more)])
    }
}

#[pymethods]
impl Candidates {
    fn __len__(&self) -> usize {
        self.all.count()
    }

    /// Keeps the candidates with these keys out of every group. Returns how many were newly excluded.
    fn exclude(&mut self, py: Python<'_>, keys: PyReadonlyArray1<u64>, job: Job) -> PyResult<usize> {
        let keys = keys.as_slice()?;
        job.run(py, |_| {
            let added = self.all.exclude(keys);
            self.patterns = self.all.patterns();
            Ok(added)
        })
    }

    /// The numbers of the candidates that have any of these keys.
    fn find<'py>(&self, py: Python<'py>, keys: Vec<u64>) -> Vector<'py, u32> {
        PyArray1::from_iter(py, keys.into_iter().filter_map(|key| Some(self.all.find(key)? as u32)))
    }

    /// The `top` patterns among those with at least `least` rows.
    fn busiest(&self, py: Python<'_>, top: usize, least: u64, job: Job) -> PyResult<Frame> {
        job.run(py, |_| Ok(self.totals(&self.all.busiest(&self.patterns, top, least))))
    }

    /// Every intent.
    fn intents(&self, py: Python<'_>, job: Job) -> PyResult<Frame> {
        job.run(py, |_| Ok(self.totals(&candidates::Candidates::intents(&self.patterns))))
    }

    /// The numbers of the candidates in each group. Each key names a group: a pattern, or an intent's tail.
    fn members<'py>(&self, py: Python<'py>, keys: Vec<u64>, job: Job) -> PyResult<Vec<Vector<'py, u32>>> {
        let members = job.run(py, |_| Ok(self.all.members(&self.patterns, &keys)))?;
        Ok(members.into_iter().map(|numbers| numbers.into_pyarray(py)).collect())
    }

    /// Every candidate's key.
    fn keys<'py>(&self, py: Python<'py>) -> Vector<'py, u64> {
        PyArray1::from_iter(py, (0..self.all.count()).map(|at| self.all.numbers(at).0))
    }

    /// Every candidate's count.
    fn counts<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        PyArray1::from_iter(py, (0..self.all.count()).map(|at| signed(self.all.numbers(at).1)))
    }

    /// Every candidate's weight, or NaN.
    fn weights<'py>(&self, py: Python<'py>) -> Vector<'py, f32> {
        PyArray1::from_iter(py, (0..self.all.count()).map(|at| self.all.numbers(at).2))
    }

    /// The column `text` of the numbered candidates.
    fn texts(&self, py: Python<'_>, numbers: PyReadonlyArray1<u32>, job: Job) -> PyResult<Frame> {
        let numbers = numbers.as_slice()?;
        job.run(py, |control| {
            let chunks = in_pieces(numbers.len(), control, |rows| {
                let mut texts = StringViewBuilder::with_capacity(rows.len());
                rows.for_each(|at| texts.append_option(self.all.text(numbers, at)));
                Ok(chunk([("text", column(texts.finish()))]))
            });
            chunks.map(Frame)
        })
    }

    /// Splits the texts of the numbered candidates into words.
    ///
    /// Numbers past the last candidate refer to `more`: with 10 candidates, number 10 is `more[0]`.
    fn words(
        &self,
        py: Python<'_>,
        numbers: PyReadonlyArray1<u32>,
        more: Vec<String>,
        tokenise: bool,
        job: Job,
    ) -> PyResult<Words> {
        let numbers = numbers.as_slice()?;
        let text =
            |at| self.all.text(numbers, at).unwrap_or_else(|| &more[numbers[at] as usize - self.all.count()]);
        Words::split(py, numbers.len(), text, tokenise, job)
    }

    /// All columns of the numbered candidates.
    fn rows(&self, py: Python<'_>, numbers: PyReadonlyArray1<u32>, job: Job) -> PyResult<Frame> {
        let numbers = numbers.as_slice()?;
        let rows = |rows: std::ops::Range<usize>| numbers[rows].iter().map(|&at| self.all.get(at as usize));
        job.run(py, |control| {
            in_pieces(numbers.len(), control, |piece| Ok(describe(rows(piece), Vec::new()))).map(Frame)
        })
    }

    /// The labellings that lost to a commoner labelling of the same tokens, with the same columns as `rows`.
    fn conflicts(&self, py: Python<'_>, job: Job) -> PyResult<Frame> {
        job.run(py, |_| Ok(Frame(vec![describe(self.all.conflicts(), Vec::new())])))
    }
}

/// A pseudo-random number for each key. It depends only on the key and the seed.
#[pyfunction]
pub fn draws<'py>(py: Python<'py>, keys: PyReadonlyArray1<u64>, seed: u64) -> PyResult<Vector<'py, u64>> {
    Ok(PyArray1::from_iter(py, keys.as_slice()?.iter().map(|&key| draw(seed, key))))
}
