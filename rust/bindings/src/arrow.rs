//! Polars tables in and out, over the Arrow C stream interface and without copying.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::types::ArrowPrimitiveType;
use arrow_array::{Array, ArrayRef, PrimitiveArray, RecordBatch, RecordBatchIterator, StringViewArray};
use nludiv_core::{Control, Error, Result};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rayon::prelude::*;

const STREAM: &CStr = c"arrow_array_stream";

/// Rows that one thread converts at a time.
const PIECE: usize = 8192;

/// A polars table that Python passed in.
pub struct Table(RecordBatch);

impl FromPyObject<'_, '_> for Table {
    type Error = PyErr;

    fn extract(frame: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let capsule = frame.call_method0("rechunk")?.call_method0("__arrow_c_stream__")?;
        let stream = capsule.cast::<PyCapsule>()?.pointer_checked(Some(STREAM))?;
        let refuse = |error: arrow_schema::ArrowError| PyTypeError::new_err(error.to_string());
        // SAFETY: by the Arrow PyCapsule interface, a capsule of this name holds an ArrowArrayStream.
        // Arrow reads its strings as `&str` unchecked, so they must be valid UTF-8. Polars validates those
        // that it makes or reads from Parquet, but not those that it imports from Arrow, pandas or Spark.
        // Every such table first passes `nludiv.formats.memory.checked`, which validates each string,
        // categorical and nested column. Checking here instead would repeat that for each kernel.
        let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) }.map_err(refuse)?;
        let empty = RecordBatch::new_empty(arrow_array::RecordBatchReader::schema(&reader));
        let mut batches = reader.collect::<std::result::Result<Vec<_>, _>>().map_err(refuse)?;
        match (batches.pop(), batches.is_empty()) {
            (last, true) => Ok(Self(last.unwrap_or(empty))),
            _ => Err(PyTypeError::new_err("expected a table in one chunk")),
        }
    }
}

impl Table {
    /// The number of rows.
    pub fn height(&self) -> usize {
        self.0.num_rows()
    }

    /// The names of the columns.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.schema_ref().fields().iter().map(|field| field.name().as_str())
    }

    /// The column `name`, if there is one.
    pub fn column(&self, name: &str) -> Option<&ArrayRef> {
        self.0.column_by_name(name)
    }

    /// The String column `name`.
    pub fn strings(&self, name: &str) -> Result<&StringViewArray> {
        self.column(name).and_then(|column| column.as_string_view_opt()).ok_or_else(|| missing(name))
    }

    /// The numeric column `name`.
    pub fn numbers<T: ArrowPrimitiveType>(&self, name: &str) -> Result<&PrimitiveArray<T>> {
        self.column(name).and_then(|column| column.as_primitive_opt()).ok_or_else(|| missing(name))
    }
}

/// The error for a column that is absent or of another type.
pub fn missing(name: &str) -> Error {
    Error::Input(format!("the table has no column {name:?} of the right type"))
}

/// A cell of a String column, unless it is null.
#[inline]
pub fn cell(column: &StringViewArray, row: usize) -> Option<&str> {
    column.is_valid(row).then(|| column.value(row))
}

/// Does `work` on pieces of `0..rows` in parallel. There is always at least one piece.
pub fn in_pieces<T: Send>(
    rows: usize,
    control: &Control,
    work: impl Fn(Range<usize>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    in_pieces_of(PIECE, rows, control, work)
}

/// Does `work` on pieces of `0..rows` in parallel, `size` rows to a piece. There is always at least one
/// piece.
pub fn in_pieces_of<T: Send>(
    size: usize,
    rows: usize,
    control: &Control,
    work: impl Fn(Range<usize>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    (0..rows.div_ceil(size).max(1))
        .into_par_iter()
        .map(|piece| control.check().and_then(|()| work(piece * size..rows.min((piece + 1) * size))))
        .collect()
}

/// Named columns of one length, as a chunk of a [`Frame`].
pub fn chunk<N: AsRef<str>>(columns: impl IntoIterator<Item = (N, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, column)| (name, column, true)))
        .expect("columns are built row by row, so they have one length")
}

/// Any array as a column for [`chunk`].
pub fn column(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

/// One or more chunks with one schema, which reach Python as a polars table.
pub struct Frame(pub Vec<RecordBatch>);

#[pyclass(frozen)]
struct Stream(Vec<RecordBatch>);

#[pymethods]
impl Stream {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let reader = RecordBatchIterator::new(self.0.clone().into_iter().map(Ok), self.0[0].schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)
    }
}

impl<'py> IntoPyObject<'py> for Frame {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let table_of = py.import("polars")?.getattr("DataFrame")?;
        // Columns that cross together are freed together. So each crosses alone, or else a short column of ids
        // would keep all the long texts beside it in memory.
        let columns = (0..self.0[0].num_columns()).map(|at| {
            let chunks = self.0.iter().map(|chunk| chunk.project(&[at]).expect("the chunks have one schema"));
            table_of.call1((Stream(chunks.collect()),))?.call_method0("to_series")
        });
        table_of.call1((columns.collect::<PyResult<Vec<_>>>()?,))
    }
}
