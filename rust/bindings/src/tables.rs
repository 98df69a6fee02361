//! Files to tables of strings, a batch at a time.

use std::collections::BTreeSet;

use arrow_array::builder::{ArrayBuilder, StringViewBuilder};
use arrow_array::{Array, UInt8Array, UInt32Array};
use nludiv_core::Control;
use nludiv_core::tables::delimited::{self, Position};
use nludiv_core::tables::{Batch, Column, json, paths, workbook};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::arrow::{Frame, Table, cell, chunk, column, in_pieces};
use crate::job::{InputError, Job, raise};

#[derive(Default)]
struct Strings(StringViewBuilder);

impl Column for Strings {
    #[inline]
    fn push(&mut self, cell: Option<&str>) {
        self.0.append_option(cell);
    }

    #[inline]
    fn height(&self) -> usize {
        self.0.len()
    }
}

/// A [`Batch`] for Python: the cells, the bad rows as (line, cause, raw text), the text that is not yet read,
/// and the line on which that text starts.
type Rows<'a> = (Frame, Vec<(u32, String, &'a str)>, &'a str, u32);

/// Builds a table of the column `line` and then the cells, in columns named by position: "0", "1" and so on.
fn frame(lines: Vec<u32>, columns: impl IntoIterator<Item = (u32, Strings)>) -> Frame {
    let cells = columns.into_iter().map(|(at, mut cells)| (at.to_string(), column(cells.0.finish())));
    Frame(vec![chunk([("line".to_owned(), column(UInt32Array::from(lines)))].into_iter().chain(cells))])
}

fn rows(batch: Batch<Strings>) -> Rows {
    let faults = batch.faults.into_iter().map(|fault| (fault.line, fault.cause, fault.raw)).collect();
    (frame(batch.lines, (0..).zip(batch.columns)), faults, batch.rest, batch.line)
}

/// Runs `work` in the job's pool. A short text is read on the calling thread instead, since reading it takes
/// less time than starting the pool's threads.
fn run<T: Send>(
    py: Python<'_>,
    job: &Job,
    text: &str,
    work: impl FnOnce(&Control) -> nludiv_core::Result<T> + Send,
) -> PyResult<T> {
    if text.len() < 1 << 16 { work(&Control::default()).map_err(raise) } else { job.run(py, work) }
}

/// See [`delimited::head`].
#[pyfunction]
pub fn delimited_head(text: &str, delimiter: char, count: usize) -> Vec<(Vec<String>, Position)> {
    delimited::head(text, delimiter as u8, count)
}

/// The attributes of Python's `Layout`.
#[derive(FromPyObject)]
pub struct Layout {
    delimiter: char,
    names: Vec<String>,
    header: Vec<String>,
    verbatim: Option<usize>,
}

/// See [`delimited::read`].
#[pyfunction]
pub fn read_delimited<'a>(
    py: Python<'_>,
    text: &'a str,
    layout: Layout,
    start: Position,
    is_last: bool,
    job: Job,
) -> PyResult<Rows<'a>> {
    let Layout { delimiter, names, header, verbatim } = layout;
    let layout = delimited::Layout { delimiter: delimiter as u8, width: names.len(), header, verbatim };
    run(py, &job, text, |control| delimited::read(text, &layout, start, is_last, control).map(rows))
}

/// See [`json::read_lines`].
#[pyfunction]
pub fn read_json_lines<'a>(
    py: Python<'_>,
    text: &'a str,
    line: u32,
    is_last: bool,
    job: Job,
) -> PyResult<(Rows<'a>, json::Keys)> {
    run(py, &job, text, |control| {
        json::read_lines(text, line, is_last, control).map(|(batch, keys)| (rows(batch), keys))
    })
}

/// For each array in a JSON document that one of the `places` points to, the line on which each item starts.
/// A place is a list of nested keys. `name` is the file's name, for error messages.
#[pyfunction]
pub fn json_item_lines(
    py: Python<'_>,
    name: &str,
    document: &str,
    places: Vec<Vec<String>>,
) -> PyResult<Vec<Vec<u32>>> {
    json::item_lines(document, &places).map_err(|(line, cause)| {
        let place =
            py.import("nludiv.base.messages").and_then(|module| module.call_method1("Place", (name, line)));
        place.map_or_else(|error| error, |place| InputError::new_err((place.unbind(), format!(": {cause}"))))
    })
}

/// The `cell` and the `kind` that a path leads to in each cell of the column `json`. See [`paths::follow`].
#[pyfunction]
pub fn follow_path(py: Python<'_>, table: Table, path: &str, is_joined: bool, job: Job) -> PyResult<Frame> {
    job.run(py, |control| {
        let json = table.strings("json")?;
        let chunks = in_pieces(table.height(), control, |rows| {
            let (mut cells, mut kinds) = (StringViewBuilder::new(), Vec::new());
            for found in rows.map(|row| paths::follow(cell(json, row)?, path, is_joined)) {
                kinds.push(found.as_ref().map_or(0, |(kind, _)| *kind));
                cells.append_option(found.map(|(_, text)| text));
            }
            Ok(chunk([("cell", column(cells.finish())), ("kind", column(UInt8Array::from(kinds)))]))
        });
        chunks.map(Frame)
    })
}

/// A [`workbook::Worksheet`] for Python: the cells, the typed columns, the flaws and the merged ranges.
type Worksheet = (Frame, BTreeSet<u32>, Vec<(u32, u32, String)>, Vec<(u32, u32, u32)>);

/// See [`workbook::Workbook`].
#[pyclass]
pub struct Workbook(workbook::Workbook);

#[pymethods]
impl Workbook {
    #[new]
    fn new(py: Python<'_>, data: &[u8], job: Job) -> PyResult<Self> {
        job.run(py, |_| workbook::Workbook::new(data.to_vec())).map(Self)
    }

    fn titles(&self) -> Vec<(String, bool)> {
        self.0.titles()
    }

    fn values(&mut self, py: Python<'_>, title: &str, job: Job) -> PyResult<Worksheet> {
        let sheet = job.run(py, |control| self.0.values(title, control))?;
        let flaws =
            sheet.flaws.iter().map(|(column, row, flaw)| (*column, *row, format!("{flaw:?}"))).collect();
        Ok((frame(sheet.rows, sheet.columns), sheet.typed, flaws, sheet.merged))
    }

    fn shown(&mut self, py: Python<'_>, title: &str, columns: Vec<u32>, job: Job) -> PyResult<Frame> {
        job.run(py, |control| {
            self.0.shown(title, &columns, control).map(|sheet| frame(sheet.rows, sheet.columns))
        })
    }
}

/// The rows of the String column `text` that start with one of the ASCII `marks`. If `marks` is `None`, it
/// returns the rows that are empty or have white space at either end.
///
/// Most columns have no such row. This function finds that out several times as fast as polars does.
#[pyfunction]
pub fn rows_with_edges<'py>(
    py: Python<'py>,
    table: Table,
    marks: Option<&str>,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let texts = table.strings("text").map_err(raise)?;
    let mut is_mark = [false; 256];
    marks.unwrap_or("").bytes().for_each(|mark| is_mark[usize::from(mark)] = true);
    let is_padded = |text: &str| {
        text.is_empty() || text.starts_with(char::is_whitespace) || text.ends_with(char::is_whitespace)
    };
    // A view has a string's length in its first four bytes, and the string's first byte after those.
    let opens = |view: u128| view as u32 > 0 && is_mark[usize::from((view >> 32) as u8)];
    let rows = texts.views().iter().enumerate().filter_map(|(row, &view)| {
        let is_wanted = if marks.is_some() { opens(view) } else { cell(texts, row).is_some_and(is_padded) };
        (is_wanted && texts.is_valid(row)).then_some(row)
    });
    Ok(py.detach(|| rows.map(|row| row as u32).collect::<Vec<_>>()).into_pyarray(py))
}

/// How many line feeds some bytes hold. Python takes ten times as long to count them.
#[pyfunction]
pub fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}
