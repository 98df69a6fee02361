//! Masking a model's raw answers so that they can be compared with masked tests.
//!
//! The tables here have a test's `masked_text` and `masked_request`, and the `text` and the `request` that
//! the model got. `hidden` has the slots whose values the tests hide.

use arrow_array::{BooleanArray, StringViewArray};
use nludiv_core::masking::{self, Alignment, Sides};
use nludiv_core::{Control, Result};
use pyo3::prelude::*;

use super::slots::{SlotChanges, Slots};
use crate::arrow::{Frame, Table, chunk, column, in_pieces_of};
use crate::dialogues::texts_of;
use crate::job::Job;

const PIECE: usize = 64;

fn sides<'t>(table: &'t Table, name: &str) -> impl Fn(usize) -> Option<Sides<'t>> + use<'t> {
    let (masked, raw) = (texts_of(table, &format!("masked_{name}")), texts_of(table, name));
    move |row| Some(Sides { masked: masked(row)?, raw: raw(row)? })
}

fn alignments<'t>(table: &'t Table, hidden: &'t [String]) -> impl Fn(usize) -> Alignment + use<'t> {
    let (text, request) = (sides(table, "text"), sides(table, "request"));
    move |row| Alignment::new(text(row).unwrap_or(Sides { masked: "", raw: "" }), request(row), hidden)
}

fn flags(name: &str, table: &Table, control: &Control, flag: impl Fn(usize) -> bool + Sync) -> Result<Frame> {
    let pieces =
        in_pieces_of(PIECE, table.height(), control, |rows| Ok(rows.map(&flag).collect::<Vec<_>>()))?;
    Ok(Frame(vec![chunk([(name, column(BooleanArray::from(pieces.concat())))])]))
}

/// Masks a model's `text`, `slots` and `calls`, giving each value the same stand-in that it has in the test.
#[pyfunction]
pub fn masked_alike(py: Python<'_>, table: Table, hidden: Vec<String>, job: Job) -> PyResult<Frame> {
    job.run(py, |control| {
        let (slots, alignment) = (Slots::new(&table)?, alignments(&table, &hidden));
        let [text, calls] = ["text", "calls"].map(|name| texts_of(&table, name));
        let pieces = in_pieces_of(PIECE, table.height(), control, |rows| {
            let (mut changes, mut texts) = (SlotChanges::default(), Vec::new());
            for row in rows {
                let (mut masker, mut own, raw) =
                    (alignment(row).masker, slots.of(row), text(row).unwrap_or(""));
                let text = masker.utterance(raw, &mut own).unwrap_or(raw.into());
                masker.slots(&text, &mut own);
                slots.note(row, own, &mut changes);
                texts.push((text, calls(row).map(|raw| masker.value("calls", raw).unwrap_or(raw.into()))));
            }
            Ok((changes, texts))
        })?;
        let texts = || pieces.iter().flat_map(|(_, texts)| texts);
        Ok(Frame(vec![chunk([
            ("text", column(StringViewArray::from_iter_values(texts().map(|(text, _)| text)))),
            ("slots", column(slots.patched(pieces.iter().map(|(changes, _)| changes)))),
            ("calls", column(texts().map(|(_, calls)| calls.as_deref()).collect::<StringViewArray>())),
        ])]))
    })
}

/// The column `is_unknown`, which marks the expected values that masking keeps from being judged.
///
/// That happens in two cases. The expected `value` may have a stand-in whose raw value is not in the request.
/// Or the model's `answer` may be part of a stand-in, such as the last four digits of a made-up card number.
#[pyfunction]
pub fn unknown_values(py: Python<'_>, table: Table, job: Job) -> PyResult<Frame> {
    job.run(py, |control| {
        let (value, alignment) = (texts_of(&table, "value"), alignments(&table, &[]));
        let answer = texts_of(&table, "answer");
        let is_unknown = |row| {
            let Some(value) = value(row) else { return false };
            let number = answer(row).filter(|answer| answer.contains(|letter: char| letter.is_ascii_digit()));
            let found = (masking::has_stand_in(value) || number.is_some()).then(|| alignment(row));
            found.is_some_and(|found| {
                found.lacks(value) || number.is_some_and(|number| found.has_part(number))
            })
        };
        flags("is_unknown", &table, control, is_unknown)
    })
}

/// The column `is_same`: whether each masked text differs from its raw text only in its stand-ins.
#[pyfunction]
pub fn same_but_for_stand_ins(py: Python<'_>, table: Table, job: Job) -> PyResult<Frame> {
    job.run(py, |control| {
        let text = sides(&table, "text");
        flags("is_same", &table, control, |row| text(row).is_some_and(masking::is_masked_from))
    })
}
