//! Masking columns. Nearly all cells stay as they are, so only the changes are built, and patched in.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, Int32Array, LargeListArray, StringViewArray, StructArray, UInt16Array};
use nludiv_core::Result;
use nludiv_core::masking::{KINDS, MaskedSlot, Masker, is_name};
use pyo3::prelude::*;

use crate::arrow::{Frame, Table, cell, chunk, column, in_pieces, missing};
use crate::job::Job;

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
        // A view holds up to 12 bytes itself. For more, its third word is the number of a buffer.
        views[*row] = view + if text.len() > 12 { shift } else { 0 };
    }
    let buffers: Vec<_> = old.data_buffers().iter().chain(new.data_buffers().iter()).cloned().collect();
    // SAFETY: each view is of a valid array, and still names its buffer: those of `new` follow those of `old`.
    unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), old.nulls().cloned()) }
}

/// Masks the column `text`. Returns it with `kinds`, a bit for each kind that was replaced in the cell, or
/// nothing if no cell changes. With `labels`, cells that are names stay.
#[pyfunction]
pub fn mask_texts(py: Python<'_>, table: Table, labels: bool, job: Job) -> PyResult<(Option<Frame>, Counts)> {
    job.run(py, |control| {
        let texts = table.strings("text")?;
        let pieces = in_pieces(table.height(), control, |rows| {
            let (mut masker, mut patch, mut kinds) = (Masker::default(), Patch::new(), Vec::new());
            let (mut counted, mut names) = (masker.counts, [0u128; 1024]);
            for row in rows {
                // A column has few labels, and equal views are equal strings.
                let view = texts.views()[row];
                let recent = &mut names[((view as u64 ^ (view >> 64) as u64)
                    .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                    >> 54) as usize];
                if labels && (*recent == view || cell(texts, row).is_some_and(is_name)) {
                    *recent = view;
                    continue;
                }
                let text = cell(texts, row);
                let mask = |text: &str| {
                    if text.starts_with("{\"") || text.starts_with("[{") {
                        masker.json(text)
                    } else {
                        masker.text(text, &mut [])
                    }
                };
                if let Some(masked) = text.and_then(mask) {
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

/// The column `slots`, in which each row owns a range of the flat columns.
struct Slots<'a> {
    lists: &'a LargeListArray,
    names: &'a StringViewArray,
    values: &'a StringViewArray,
    edges: [&'a Int32Array; 2],
}

/// What changes in a piece of a table of utterances. Slots are numbered as in the flat columns.
#[derive(Default)]
struct Changes {
    masker: Masker,
    texts: Patch<String>,
    values: Patch<String>,
    spans: Patch<[i32; 2]>,
}

impl<'a> Slots<'a> {
    fn new(table: &'a Table) -> Option<Self> {
        let lists = table.column("slots")?.as_list_opt::<i64>()?;
        let [names, values, starts, ends] = lists.values().as_struct_opt()?.columns() else { return None };
        let edges = [starts.as_primitive_opt::<Int32Type>()?, ends.as_primitive_opt()?];
        Some(Self { lists, names: names.as_string_view_opt()?, values: values.as_string_view_opt()?, edges })
    }

    #[inline]
    fn span(&self, at: usize) -> Option<std::ops::Range<usize>> {
        let [start, end] = self.edges.map(|edges| edges.is_valid(at).then(|| edges.value(at) as usize));
        Some(start?..end?)
    }

    /// Whether a value has the length and the start of the bytes under its span. Its view holds both, so the rest
    /// need not be fetched, and could hardly hold an identifier that the text lacks.
    #[inline]
    fn is_in(&self, text: &str, at: usize) -> bool {
        let (view, under) =
            (self.values.views()[at], self.span(at).and_then(|span| text.as_bytes().get(span)));
        let start = ((view >> 32) as u32).to_le_bytes();
        under.is_some_and(|under| {
            under.len() == view as u32 as usize && under.first_chunk().is_none_or(|own| *own == start)
        })
    }

    fn mask(
        &self,
        row: usize,
        text: &str,
        stand_ins: &HashMap<String, String>,
        named_only: bool,
        changes: &mut Changes,
    ) {
        let offsets = self.lists.value_offsets();
        let own = offsets[row] as usize..offsets[row + usize::from(self.lists.is_valid(row))] as usize;
        let value = |at: usize| cell(self.values, at).unwrap_or("");
        let stand_in = |at: usize| stand_ins.get(cell(self.names, at)?).map(String::as_str);
        let may_change = changes.masker.has_identifier(text)
            || own.clone().any(|at| {
                (!self.is_in(text, at) && changes.masker.has_identifier(value(at)))
                    || (!stand_ins.is_empty() && stand_in(at).is_some())
            });
        if !may_change {
            return;
        }
        let slot = |at| MaskedSlot { value: value(at).into(), span: self.span(at), stand_in: stand_in(at) };
        let mut slots: Vec<_> = own.clone().map(slot).collect();
        if named_only {
            return changes
                .texts
                .extend(changes.masker.without_slots(text, &slots, &mut []).map(|new| (row, new)));
        }
        changes.texts.extend(changes.masker.utterance(text, &mut slots).map(|masked| (row, masked)));
        for (at, slot) in own.zip(slots) {
            if slot.value != value(at) {
                changes.values.push((at, slot.value.into_owned()));
            }
            let moved = slot.span.filter(|span| Some(span) != self.span(at).as_ref());
            changes.spans.extend(moved.map(|span| (at, [span.start as i32, span.end as i32])));
        }
    }

    fn patched(&self, pieces: &[Changes]) -> LargeListArray {
        let edges = [0, 1].map(|side| {
            let mut edges = self.edges[side].values().to_vec();
            pieces.iter().flat_map(|piece| &piece.spans).for_each(|(at, span)| edges[*at] = span[side]);
            column(Int32Array::new(edges.into(), self.edges[side].nulls().cloned()))
        });
        let values = patched(self.values, pieces.iter().flat_map(|piece| &piece.values));
        let (field, offsets, items, nulls) = self.lists.clone().into_parts();
        let (fields, _, item_nulls) = items.as_struct().clone().into_parts();
        let columns = [column(self.names.clone()), column(values)].into_iter().chain(edges).collect();
        LargeListArray::new(field, offsets, Arc::new(StructArray::new(fields, columns, item_nulls)), nulls)
    }
}

/// Masks the columns `text` and `slots` together, and returns them unless nothing changes. `stand_ins` has
/// the new value of each slot that the user named. With `named_only`, just those change, and only in the text.
#[pyfunction]
pub fn mask_utterances(
    py: Python<'_>,
    table: Table,
    stand_ins: HashMap<String, String>,
    named_only: bool,
    job: Job,
) -> PyResult<(Option<Frame>, Counts)> {
    job.run(py, |control| -> Result<_> {
        let (texts, slots) = (table.strings("text")?, Slots::new(&table).ok_or_else(|| missing("slots"))?);
        let pieces = in_pieces(table.height(), control, |rows| {
            let mut changes = Changes::default();
            rows.for_each(|row| {
                slots.mask(row, cell(texts, row).unwrap_or(""), &stand_ins, named_only, &mut changes)
            });
            Ok(changes)
        })?;
        let frame =
            pieces.iter().any(|piece| !piece.texts.is_empty() || !piece.values.is_empty()).then(|| {
                let texts = patched(texts, pieces.iter().flat_map(|piece| &piece.texts));
                Frame(vec![chunk([("text", column(texts)), ("slots", column(slots.patched(&pieces)))])])
            });
        Ok((frame, total(pieces.iter().map(|piece| &piece.masker))))
    })
}
