//! Scoring dialogues.

use arrow_array::{Float64Array, UInt32Array};
use nludiv_core::engagement::check_offsets;
use nludiv_core::engagement::score::Tally;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrow::{Frame, chunk, column, in_pieces};
use crate::job::{Job, raise};

/// Row numbers or offsets for NumPy.
pub type Rows<'py> = Bound<'py, PyArray1<u32>>;

/// The score, success rate, reformulation rate, fatigue and efficiency of one run of status codes.
#[pyfunction]
pub fn rates(codes: &[u8], alpha: f64) -> PyResult<[f64; 5]> {
    Ok(Tally::of(codes, alpha).map_err(raise)?.rates())
}

/// A row for each run of status codes between two offsets, with its rates and counts. `wrong_row` is the
/// first turn that failed, or else the last request of an unfinished task.
#[pyfunction]
pub fn tally(
    py: Python<'_>,
    codes: PyReadonlyArray1<'_, u8>,
    offsets: PyReadonlyArray1<'_, u32>,
    alpha: f64,
    job: Job,
) -> PyResult<Frame> {
    let (codes, offsets) = (codes.as_slice()?, offsets.as_slice()?);
    job.run(py, |control| {
        check_offsets(offsets, codes.len())?;
        let chunks = in_pieces(offsets.len() - 1, control, |runs| {
            let count =
                |run: usize| Tally::of(&codes[offsets[run] as usize..offsets[run + 1] as usize], alpha);
            let tallies = runs.clone().map(count).collect::<Result<Vec<_>, _>>()?;
            let rate = |at: usize| {
                column(Float64Array::from_iter(tallies.iter().map(|t| (t.tasks > 0).then(|| t.rates()[at]))))
            };
            let counts =
                |of: fn(&Tally) -> u32| column(UInt32Array::from_iter_values(tallies.iter().map(of)));
            let wrong = tallies.iter().zip(runs).map(|(tally, run)| Some(offsets[run] + tally.wrong?));
            Ok(chunk([
                ("score", rate(0)),
                ("success_rate", rate(1)),
                ("reform_rate", rate(2)),
                ("fatigue", rate(3)),
                ("efficiency_rate", rate(4)),
                ("requests", counts(|tally| tally.requests)),
                ("reformulations", counts(|tally| tally.reformulations)),
                ("tasks", counts(|tally| tally.tasks)),
                ("successes", counts(|tally| tally.successes)),
                ("wrong_row", column(UInt32Array::from_iter(wrong))),
            ]))
        });
        chunks.map(Frame)
    })
}
