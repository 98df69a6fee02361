//! Masking whole rows. Within a row, a value gets the same stand-in in every column.

use std::ops::Range;

use arrow_array::types::UInt32Type;
use arrow_array::{BooleanArray, StringViewArray};
use nludiv_core::Result;
use nludiv_core::masking::{Masker, Release};
use pyo3::prelude::*;

use super::slots::{SlotChanges, Slots};
use super::{Counts, Patch, patched, total};
use crate::arrow::{Frame, Table, cell, chunk, column, in_pieces_of};
use crate::dialogues::texts_of;
use crate::job::Job;

/// The values of a column other than `text` and `slots`. A row may have any number of them, as in a list.
struct Values<'a> {
    name: &'a str,
    /// The row that each value belongs to, in ascending order.
    rows: &'a [u32],
    texts: &'a StringViewArray,
}

impl<'a> Values<'a> {
    fn of(&self, row: usize) -> impl Iterator<Item = (usize, &'a str)> + use<'a> {
        let texts = self.texts;
        let [start, end] = [row, row + 1].map(|row| self.rows.partition_point(|&own| (own as usize) < row));
        (start..end).filter_map(move |at| Some((at, cell(texts, at)?)))
    }
}

/// What changes in a piece of a table.
#[derive(Default)]
struct Changes {
    masker: Masker,
    texts: Patch<String>,
    slots: SlotChanges,
    /// The rows whose text or slots change.
    rows: Vec<usize>,
    others: Vec<Patch<String>>,
}

/// Masks each row in this order: its `text`, the first `asked` of the `others`, its `slots`, and the
/// remaining `others`. If `asked` is `None`, the `others` are searched for personal values but are not
/// masked.
///
/// Each of the `others` is a column's name with a table of `row` and `text`. An optional column `lessons` has
/// the personal values found in each row's dialogue. `hidden` has the slots that the user named.
///
/// Returns a table of `text`, `slots` and `is_changed`, a table for each of the `others`, and the counts of
/// replacements. A table is `None` if nothing in it changes.
#[pyfunction]
pub fn mask_rows(
    py: Python<'_>,
    table: Table,
    others: Vec<(String, Table)>,
    asked: Option<usize>,
    hidden: Vec<String>,
    as_second_release: bool,
    job: Job,
) -> PyResult<(Option<Frame>, Vec<Option<Frame>>, Counts)> {
    job.run(py, |control| -> Result<_> {
        let (texts, slots, lessons) =
            (table.strings("text")?, Slots::new(&table)?, texts_of(&table, "lessons"));
        let others = others.iter().map(|(name, own)| {
            Ok(Values { name, rows: own.numbers::<UInt32Type>("row")?.values(), texts: own.strings("text")? })
        });
        let others: Vec<_> = others.collect::<Result<_>>()?;
        let release = if as_second_release { Release::Second } else { Release::Current };

        let mask_others = |row: usize,
                           which: Range<usize>,
                           masker: &mut Masker,
                           patches: &mut [Patch<String>]| {
            for (own, patch) in others[which.clone()].iter().zip(&mut patches[which]) {
                patch.extend(own.of(row).filter_map(|(at, text)| Some((at, masker.value(own.name, text)?))));
            }
        };
        let mask_piece = |rows: Range<usize>| {
            let mut changes = Changes { masker: Masker::new(&hidden, release), ..Changes::default() };
            changes.others.resize(others.len(), Patch::new());
            let (masker, mut recalled) = (&mut changes.masker, None);
            for row in rows {
                let (text, lessons) = (cell(texts, row).unwrap_or(""), lessons(row));
                let has_others = others.iter().any(|other| other.of(row).next().is_some());
                let is_alone = !has_others && lessons.is_none();
                if is_alone && !masker.has_identifier(text) && !slots.may_be_personal(row, text, masker) {
                    continue;
                }
                // The rows of a dialogue share their lessons, which already cover each row's text and slots.
                // So the masker can keep what it learned for the previous row.
                if !has_others && lessons.is_some() && lessons == recalled {
                    masker.start_numbering();
                } else {
                    masker.forget();
                    lessons.inspect(|lessons| masker.recall(lessons));
                    recalled = lessons.filter(|_| !has_others);
                }
                let mut own = slots.of(row);
                masker.learn_utterance(text, &own);
                others
                    .iter()
                    .for_each(|other| other.of(row).for_each(|(_, text)| masker.learn(other.name, text)));

                let masked = masker.utterance(text, &mut own);
                mask_others(row, 0..asked.unwrap_or(0), masker, &mut changes.others);
                masker.slots(masked.as_deref().unwrap_or(text), &mut own);
                mask_others(
                    row,
                    asked.map_or(0..0, |asked| asked..others.len()),
                    masker,
                    &mut changes.others,
                );
                if masked.is_some() || own != slots.of(row) {
                    changes.rows.push(row);
                    changes.texts.extend(masked.map(|masked| (row, masked)));
                    slots.note(row, own, &mut changes.slots);
                }
            }
            Ok(changes)
        };
        // A whole test may be long, so its pieces are small enough to share a short table among threads.
        let pieces =
            in_pieces_of(if asked.is_none() { 8192 } else { 32 }, table.height(), control, mask_piece)?;

        let utterances = pieces.iter().any(|piece| !piece.rows.is_empty()).then(|| {
            let mut is_changed = vec![false; table.height()];
            pieces.iter().flat_map(|piece| &piece.rows).for_each(|&row| is_changed[row] = true);
            Frame(vec![chunk([
                ("text", column(patched(texts, pieces.iter().flat_map(|piece| &piece.texts)))),
                ("slots", column(slots.patched(pieces.iter().map(|piece| &piece.slots)))),
                ("is_changed", column(BooleanArray::from(is_changed))),
            ])])
        });
        let others = others.iter().enumerate().map(|(at, own)| {
            let patch = pieces.iter().flat_map(|piece| &piece.others[at]);
            patch.clone().next().map(|_| Frame(vec![chunk([("text", column(patched(own.texts, patch)))])]))
        });
        Ok((utterances, others.collect(), total(pieces.iter().map(|piece| &piece.masker))))
    })
}
