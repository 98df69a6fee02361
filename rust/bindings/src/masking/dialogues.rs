//! Masking's view of whole dialogues.
//!
//! The tables here have a row for each request, in order: `text`, `domain`, `intent`, `slots`, the number of
//! its `dialogue`, and either its `step` or what the assistant said `before` it.

use arrow_array::builder::StringViewBuilder;
use arrow_array::types::{UInt32Type, UInt64Type};
use arrow_array::{Array, UInt64Array};
use nludiv_core::masking::{Masker, Release, Request, situations};
use nludiv_core::{Control, Result};
use pyo3::prelude::*;

use super::slots::Slots;
use crate::arrow::{Frame, Table, chunk, column, in_pieces_of};
use crate::dialogues::steps::Steps;
use crate::dialogues::texts_of;
use crate::job::Job;

/// Calls `work` on each dialogue's requests and a masker, and collects the results.
///
/// If `hidden` is given, even as an empty list, the masker first learns the dialogue's personal values.
fn each_dialogue<T: Send>(
    table: &Table,
    steps: Option<&Steps>,
    hidden: Option<&[String]>,
    control: &Control,
    work: impl Fn(&[Request], &mut Masker) -> T + Sync,
) -> Result<Vec<T>> {
    let (slots, numbers) = (Slots::new(table)?, table.numbers::<UInt32Type>("dialogue")?.values());
    let [before, text, domain, intent] =
        ["before", "text", "domain", "intent"].map(|name| texts_of(table, name));
    let (store, ids) = (steps.map(Steps::read), table.numbers::<UInt64Type>("step").ok());
    let step = |row: usize| {
        let (store, ids) = (store.as_deref()?, ids.filter(|ids| ids.is_valid(row))?);
        Some((store, store.get(ids.value(row))?))
    };
    let request = |row| Request {
        before: before(row).unwrap_or(""),
        text: text(row).unwrap_or(""),
        labels: [domain(row), intent(row)].map(Option::unwrap_or_default),
        slots: slots.of(row),
        step: step(row),
    };
    let is_start = |&row: &usize| row == 0 || row == numbers.len() || numbers[row] != numbers[row - 1];
    let starts: Vec<_> = (0..=numbers.len()).filter(is_start).collect();
    let pieces = in_pieces_of(64, starts.len() - 1, control, |dialogues| {
        let mut masker = Masker::new(hidden.unwrap_or_default(), Release::Current);
        let one = |dialogue: usize| {
            let requests: Vec<_> = (starts[dialogue]..starts[dialogue + 1]).map(request).collect();
            masker.forget();
            hidden.inspect(|_| masker.learn_dialogue(&requests));
            work(&requests, &mut masker)
        };
        Ok(dialogues.map(one).collect::<Vec<_>>())
    })?;
    Ok(pieces.into_iter().flatten().collect())
}

/// The column `lessons`: the personal values found in each dialogue, as JSON for `mask_rows`. `hidden` has
/// the slots that the user named.
#[pyfunction]
pub fn dialogue_lessons(
    py: Python<'_>,
    table: Table,
    steps: Option<&Steps>,
    hidden: Vec<String>,
    job: Job,
) -> PyResult<Frame> {
    job.run(py, |control| {
        let mut lessons = StringViewBuilder::new();
        lessons.extend(each_dialogue(&table, steps, Some(&hidden), control, |_, masker| masker.lessons())?);
        Ok(Frame(vec![chunk([("lessons", column(lessons.finish()))])]))
    })
}

/// The column `situation`: for each request, a hash of all that the model was given and of its answer. The
/// texts are masked before they are hashed, unless `hidden` is `None`.
#[pyfunction]
pub fn situation_hashes(
    py: Python<'_>,
    table: Table,
    steps: Option<&Steps>,
    hidden: Option<Vec<String>>,
    job: Job,
) -> PyResult<Frame> {
    job.run(py, |control| {
        let hashes = |requests: &[Request], masker: &mut Masker| {
            situations(requests, hidden.is_some().then_some(masker))
        };
        let found = each_dialogue(&table, steps, hidden.as_deref(), control, hashes)?;
        Ok(Frame(vec![chunk([("situation", column(UInt64Array::from(found.concat())))])]))
    })
}
