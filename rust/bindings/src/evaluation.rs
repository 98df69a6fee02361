//! The errors of predictions, in slots and in calls.

use arrow_array::builder::StringViewBuilder;
use arrow_array::{StringViewArray, UInt32Array};
use nludiv_core::calls::compare::{Judge, SlotError};
use nludiv_core::candidates::Utterance;
use nludiv_core::dialogues::calls::Call;
use nludiv_core::dialogues::json::{self, Json};
use nludiv_core::slot_errors::mismatches;
use nludiv_core::{Error, Result};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arrow::{Frame, Table, cell, chunk, column, in_pieces};
use crate::job::Job;
use crate::utterances::Utterances;

/// For tests and predictions: the `row`, `name`, `expected` and `predicted` value of each slot error.
#[pyfunction]
pub fn slot_errors(
    py: Python<'_>,
    tests: Table,
    predictions: Table,
    spans_only: bool,
    job: Job,
) -> PyResult<Frame> {
    job.run(py, |control| {
        let sides = [Utterances::new(&tests)?, Utterances::new(&predictions)?];
        let chunks = in_pieces(tests.height(), control, |rows| {
            let [mut names, mut wanted, mut given] = [(); 3].map(|()| StringViewBuilder::new());
            let (mut test, mut prediction, mut places) =
                (Utterance::default(), Utterance::default(), Vec::new());
            for row in rows {
                control.check()?;
                sides[0].read(row, &mut test)?;
                sides[1].read(row, &mut prediction)?;
                for (expected, predicted) in
                    mismatches((test.text, &test.slots), (prediction.text, &prediction.slots), spans_only)
                {
                    places.push(row as u32);
                    names.append_option(expected.or(predicted).map(|slot| &slot.name));
                    wanted.append_option(expected.map(|slot| slot.value_in(test.text)));
                    given.append_option(predicted.map(|slot| slot.value_in(prediction.text)));
                }
            }
            let texts = [("name", names), ("expected", wanted), ("predicted", given)];
            let texts = texts.map(|(name, mut cells)| (name, column(cells.finish())));
            Ok(chunk([("row", column(UInt32Array::from(places)))].into_iter().chain(texts)))
        });
        chunks.map(Frame)
    })
}

/// The right answers to a test: its `calls`, and any that are `also_right`.
fn right_answers(calls: &str, also_right: Option<&str>) -> std::result::Result<Vec<Vec<Call>>, String> {
    let others = also_right.and_then(json::inside).unwrap_or(Json::Null);
    [&json::text(calls)].into_iter().chain(json::items(&others)).map(Call::all_in).collect()
}

/// Compares the `predicted` calls with a test's `calls` and `also_right`, given its `text` and `request`.
///
/// Returns each row's `error` in words, and the same table of errors as `slot_errors` does.
#[pyfunction]
pub fn call_errors(py: Python<'_>, table: Table, job: Job) -> PyResult<(Frame, Frame)> {
    job.run(py, |control| {
        let [text, request, calls, also_right, predicted] =
            ["text", "request", "calls", "also_right", "predicted"].map(|name| table.strings(name));
        let (text, request, calls, also_right, predicted) =
            (text?, request?, calls?, also_right?, predicted?);
        let one = |row: usize| {
            control.check()?;
            let right = right_answers(calls.value(row), cell(also_right, row)).map_err(Error::Input)?;
            let answer = Call::all_in(&json::text(predicted.value(row))).map_err(Error::Input)?;
            Ok(Judge::new(cell(text, row).unwrap_or(""), cell(request, row)).verdict(&right, &answer))
        };
        let found = (0..table.height()).into_par_iter().map(one).collect::<Result<Vec<_>>>()?;
        let words = found.iter().map(|one| (!one.sentences.is_empty()).then(|| one.sentences.join("; ")));
        let slots =
            || found.iter().enumerate().flat_map(|(row, one)| one.slots.iter().map(move |slot| (row, slot)));
        let part = |of: fn(&SlotError) -> Option<&str>| {
            column(slots().map(|(_, slot)| of(slot)).collect::<StringViewArray>())
        };
        let errors = chunk([
            ("row", column(UInt32Array::from_iter_values(slots().map(|(row, _)| row as u32)))),
            ("name", part(|slot| Some(&slot.name))),
            ("expected", part(|slot| slot.expected.as_deref())),
            ("predicted", part(|slot| slot.predicted.as_deref())),
        ]);
        Ok((Frame(vec![chunk([("error", column(words.collect::<StringViewArray>()))])]), Frame(vec![errors])))
    })
}
