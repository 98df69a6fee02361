//! `nludiv._core.masking`. Nearly all cells stay as they are, so only the changes are built, and patched in.

use arrow_array::{Array, StringViewArray, UInt16Array};
use nludiv_core::masking::{KINDS, Masker, Pseudonyms, is_name};
use pyo3::prelude::*;

use crate::arrow::{Frame, Table, cell, chunk, column, in_pieces};
use crate::job::Job;

mod alignment;
mod dialogues;
mod rows;
mod slots;

/// The kernels of `nludiv.masking`.
#[pymodule(submodule)]
pub mod masking {
    #[pymodule_export]
    use super::alignment::{masked_alike, same_but_for_stand_ins, unknown_values};
    #[pymodule_export]
    use super::dialogues::{dialogue_lessons, situation_hashes};
    #[pymodule_export]
    use super::rows::mask_rows;
    #[pymodule_export]
    use super::{is_measure, is_personal, mask_text, mask_texts, pseudonyms, slot_stand_in};
}

/// New cells, each with its row.
type Patch<T> = Vec<(usize, T)>;

/// How many identifiers of each kind were replaced. The kinds are in the order of their bits in `kinds`.
type Counts = Vec<(&'static str, u64)>;

fn total<'a>(maskers: impl Iterator<Item = &'a Masker> + Clone) -> Counts {
    let sum = |kind: usize| maskers.clone().map(|masker| masker.counts[kind]).sum();
    KINDS.into_iter().enumerate().map(|(kind, name)| (name, sum(kind))).collect()
}

/// A String column with some cells replaced. It shares the bytes of the others.
fn patched<'a>(
    old: &StringViewArray,
    patch: impl Iterator<Item = &'a (usize, String)> + Clone,
) -> StringViewArray {
    let new = StringViewArray::from_iter_values(patch.clone().map(|(_, text)| text));
    if new.is_empty() {
        return old.clone();
    }
    let (mut views, shift) = (old.views().to_vec(), (old.data_buffers().len() as u128) << 64);
    for ((row, text), view) in patch.zip(new.views()) {
        // A view holds a string of up to 12 bytes inline. For a longer string, bits 64 to 95 are a buffer's
        // index, which must move past the buffers of `old`.
        views[*row] = view + if text.len() > 12 { shift } else { 0 };
    }
    let buffers: Vec<_> = old.data_buffers().iter().chain(new.data_buffers().iter()).cloned().collect();
    // SAFETY: each view comes from a valid array and still points to its own buffer. The buffers of `new`
    // follow those of `old`, and their views were shifted to match.
    unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), old.nulls().cloned()) }
}

/// Masks each cell of the column `text` independently. With `labels`, cells that look like label names, such
/// as `play_music`, are left alone.
///
/// Returns the masked `text` and `kinds`, which has a bit for each kind of identifier that was replaced in
/// the cell. The table is `None` if no cell changes.
#[pyfunction]
pub fn mask_texts(py: Python<'_>, table: Table, labels: bool, job: Job) -> PyResult<(Option<Frame>, Counts)> {
    job.run(py, |control| {
        let texts = table.strings("text")?;
        let pieces = in_pieces(table.height(), control, |rows| {
            let (mut masker, mut patch, mut kinds) = (Masker::default(), Patch::new(), Vec::new());
            let (mut counted, mut names) = (masker.counts, [0u128; 1024]);
            for row in rows {
                // A column has few distinct labels, so `names` caches the views of those already seen. Equal
                // views mean equal strings.
                let view = texts.views()[row];
                let recent = &mut names[((view as u64 ^ (view >> 64) as u64)
                    .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                    >> 54) as usize];
                if labels && (*recent == view || cell(texts, row).is_some_and(is_name)) {
                    *recent = view;
                    continue;
                }
                if let Some(masked) = cell(texts, row).and_then(|text| masker.alone(text)) {
                    let bit = |kind: usize| u16::from(masker.counts[kind] > counted[kind]) << kind;
                    kinds.push((row, (0..KINDS.len()).map(bit).sum::<u16>()));
                    patch.push((row, masked));
                    counted = masker.counts;
                }
            }
            Ok((masker, patch, kinds))
        })?;
        let frame = pieces.iter().any(|(_, patch, _)| !patch.is_empty()).then(|| {
            let mut kinds = vec![0; table.height()];
            pieces.iter().flat_map(|(.., kinds)| kinds).for_each(|&(row, bits)| kinds[row] = bits);
            let texts = patched(texts, pieces.iter().flat_map(|(_, patch, _)| patch));
            Frame(vec![chunk([("text", column(texts)), ("kinds", column(UInt16Array::from(kinds)))])])
        });
        Ok((frame, total(pieces.iter().map(|(masker, ..)| masker))))
    })
}

/// The column `id` with the letters of a pseudonym in place of each id.
#[pyfunction]
pub fn pseudonyms(py: Python<'_>, table: Table, key: &[u8], job: Job) -> PyResult<Frame> {
    job.run(py, |control| {
        let (ids, pseudonyms) = (table.strings("id")?, Pseudonyms::new(key));
        let pieces = in_pieces(table.height(), control, |rows| {
            let new: StringViewArray = rows.map(|row| cell(ids, row).map(|id| pseudonyms.of(id))).collect();
            Ok(chunk([("id", column(new))]))
        })?;
        Ok(Frame(pieces))
    })
}

/// One text, masked.
#[pyfunction]
pub fn mask_text(text: &str) -> String {
    Masker::default().alone(text).unwrap_or(text.into())
}

/// Whether a column's name is that of a time, an amount, a size or a version.
#[pyfunction]
pub fn is_measure(name: &str) -> bool {
    nludiv_core::masking::is_measure(name)
}

/// Whether a column's name is that of a secret or of a person's details.
#[pyfunction]
pub fn is_personal(name: &str) -> bool {
    nludiv_core::masking::is_personal(name)
}

/// The first stand-in for the values of a slot that the user named.
#[pyfunction]
pub fn slot_stand_in(name: &str) -> &'static str {
    nludiv_core::masking::slot_stand_in(name)
}
