//! Putting the rows of a log in order.

use arrow_array::types::Int64Type;
use nludiv_core::dialogues::order::{Row, Side, order as order_rows};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::{flags_of, numbers_of};
use crate::arrow::Table;
use crate::job::Job;

type Rows<'py> = Bound<'py, PyArray1<u32>>;

/// The fields of the kernel's `Order`.
type Ordered<'py> = (Option<Rows<'py>>, Rows<'py>, usize, Vec<(u32, i64)>);

/// Orders a table with the String column `id`, and any of the Int64 columns `turn`, `time` and `tie` and the
/// Boolean columns `is_request`, `is_reply` and `is_undated`.
#[pyfunction]
pub fn order(py: Python<'_>, table: Table, job: Job) -> PyResult<Ordered<'_>> {
    let order = job.run(py, |control| {
        let ids = table.strings("id")?;
        let keys = ["turn", "time", "tie"].map(|name| numbers_of::<Int64Type>(&table, name));
        let [is_request, is_reply, is_undated] =
            ["is_request", "is_reply", "is_undated"].map(|name| flags_of(&table, name));
        let row = |row| Row {
            keys: [keys[0](row), keys[1](row), keys[2](row)],
            side: if is_request(row) {
                Side::Request
            } else if is_reply(row) {
                Side::Reply
            } else {
                Side::Neither
            },
            is_undated: is_undated(row),
        };
        order_rows(table.height(), |row| ids.value(row), row, control)
    })?;
    Ok((
        order.rows.map(|rows| rows.into_pyarray(py)),
        order.offsets.into_pyarray(py),
        order.turned,
        order.dated,
    ))
}
