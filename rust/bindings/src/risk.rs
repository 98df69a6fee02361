//! The stand-in (a quick model of a log's own labels), and the removal of near-duplicates.

use arrow_array::types::{Float32Type, UInt32Type, UInt64Type};
use arrow_array::{Array, BooleanArray, Float32Array, RecordBatch, UInt32Array, UInt64Array};
use nludiv_core::risk::{self, Row, Verdict, Workspace};
use nludiv_core::{Control, Error, Result, candidates};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::arrow::{Frame, Table, chunk, column, in_pieces};
use crate::candidates::Candidates;
use crate::job::Job;
use crate::utterances::Utterances;

/// A function that reads a row of a table of candidates. Their `weight` is the confidence.
fn reader<'a>(table: &'a Table) -> Result<impl Fn(usize, &mut Row<'a>) -> Result<()> + Sync> {
    let (utterances, weights) = (Utterances::new(table)?, table.numbers::<Float32Type>("weight")?);
    let (keys, labels) = (table.numbers::<UInt64Type>("key")?, table.numbers::<UInt64Type>("intent_key")?);
    Ok(move |at: usize, row: &mut Row<'a>| {
        (row.key, row.label) = (keys.value(at), labels.value(at));
        row.confidence = if weights.is_valid(at) { weights.value(at) } else { f32::NAN };
        utterances.read(at, &mut row.utterance)
    })
}

/// A function that reads one of a log's candidates by its number. `labels` has each candidate's label.
fn labelled<'a>(
    all: &'a candidates::Candidates,
    labels: &[u64],
) -> impl Fn(usize, &mut Row<'a>) -> Result<()> + Sync {
    move |at, row| {
        all.read(at, &mut row.utterance);
        ((row.key, _, row.confidence), row.label) = (all.numbers(at), labels[at]);
        Ok(())
    }
}

fn describe(verdicts: &[Verdict]) -> RecordBatch {
    chunk([
        ("surprise", column(Float32Array::from_iter_values(verdicts.iter().map(|v| v.surprise)))),
        ("suggested", column(UInt64Array::from_iter(verdicts.iter().map(|v| v.suggested)))),
        ("kind", column(UInt32Array::from_iter_values(verdicts.iter().map(|v| v.kind)))),
        ("is_junk", column(BooleanArray::from_iter(verdicts.iter().map(|v| Some(v.is_junk))))),
    ])
}

/// A model of a log's own labels.
#[pyclass(frozen)]
pub struct StandIn(risk::StandIn);

impl StandIn {
    fn verdicts<'a>(
        &self,
        count: usize,
        read: impl Fn(usize, &mut Row<'a>) -> Result<()> + Sync,
        control: &Control,
    ) -> Result<Frame> {
        let chunks = in_pieces(count, control, |rows| {
            let (mut row, mut space) = (Row::default(), Workspace::default());
            control.advance(rows.len());
            let judge = |at| read(at, &mut row).map(|()| self.0.judge(&row, &mut space, control));
            Ok(describe(&rows.map(judge).collect::<Result<Vec<_>>>()?))
        });
        chunks.map(Frame)
    }
}

#[pymethods]
impl StandIn {
    #[new]
    fn new(py: Python<'_>, sample: Table, is_checked: bool, job: Job) -> PyResult<Self> {
        job.run(py, |control| {
            let (read, mut rows) = (reader(&sample)?, vec![Row::default(); sample.height()]);
            rows.iter_mut().enumerate().try_for_each(|(at, row)| read(at, row))?;
            risk::StandIn::learn(rows, is_checked, control).map(Self)
        })
    }

    /// `surprise`, the `suggested` intent's key, `kind` and `is_junk` for each row of a table of candidates.
    fn judge(&self, py: Python<'_>, rows: Table, job: Job) -> PyResult<Frame> {
        job.run(py, |control| self.verdicts(rows.height(), reader(&rows)?, control))
    }

    /// The same columns as `judge` gives, for every candidate of a log. `labels` has each one's `intent_key`.
    fn judge_all(
        &self,
        py: Python<'_>,
        candidates: &Candidates,
        labels: PyReadonlyArray1<u64>,
        job: Job,
    ) -> PyResult<Frame> {
        let (all, labels) = (&candidates.all, labels.as_slice()?);
        job.run(py, |control| self.verdicts(all.count().min(labels.len()), labelled(all, labels), control))
    }
}

/// Takes rows of a table of `text` and `group` in order, until each group has its quota. It skips a text that
/// nearly duplicates an earlier pick or a text in `taken`.
#[pyfunction]
pub fn distinct<'py>(
    py: Python<'py>,
    table: Table,
    quotas: Vec<usize>,
    taken: Vec<PyBackedStr>,
    job: Job,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let rows = job.run(py, |control| {
        let texts: Vec<&str> = table.strings("text")?.iter().map(Option::unwrap_or_default).collect();
        let groups = table.numbers::<UInt32Type>("group")?.values();
        if groups.iter().any(|&group| group as usize >= quotas.len()) {
            return Err(Error::Input("a group has no quota".into()));
        }
        let taken: Vec<&str> = taken.iter().map(|text| &**text).collect();
        risk::distinct(&texts, groups, quotas, &taken, control)
    })?;
    Ok(rows.into_pyarray(py))
}
