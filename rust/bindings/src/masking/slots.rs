//! The column `slots`, and the changes that masking makes to it.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, Int32Array, LargeListArray, StringViewArray, StructArray};
use nludiv_core::Result;
use nludiv_core::masking::{MaskedSlot, Masker};

use super::{Patch, patched};
use crate::arrow::{Table, cell, column, missing};

/// The column `slots`, in which each row owns a range of the flat columns.
pub struct Slots<'a> {
    lists: &'a LargeListArray,
    names: &'a StringViewArray,
    values: &'a StringViewArray,
    edges: [&'a Int32Array; 2],
}

/// What changes in some slots, which are numbered as in the flat columns.
#[derive(Default)]
pub struct SlotChanges {
    names: Patch<String>,
    values: Patch<String>,
    spans: Patch<[i32; 2]>,
}

impl<'a> Slots<'a> {
    pub fn new(table: &'a Table) -> Result<Self> {
        let found = || {
            let lists = table.column("slots")?.as_list_opt::<i64>()?;
            let [names, values, starts, ends] = lists.values().as_struct_opt()?.columns() else {
                return None;
            };
            let edges = [starts.as_primitive_opt::<Int32Type>()?, ends.as_primitive_opt()?];
            Some(Self {
                lists,
                names: names.as_string_view_opt()?,
                values: values.as_string_view_opt()?,
                edges,
            })
        };
        found().ok_or_else(|| missing("slots"))
    }

    #[inline]
    fn own(&self, row: usize) -> Range<usize> {
        let offsets = self.lists.value_offsets();
        offsets[row] as usize..offsets[row + usize::from(self.lists.is_valid(row))] as usize
    }

    #[inline]
    fn span(&self, at: usize) -> Option<Range<usize>> {
        let [start, end] = self.edges.map(|edges| edges.is_valid(at).then(|| edges.value(at) as usize));
        Some(start?..end?)
    }

    /// Whether a slot's value appears to equal the text under its span, judged by length and first four
    /// bytes.
    ///
    /// Arrow's view holds both, so the string itself is not fetched. A value that passes this test is very
    /// unlikely to hold an identifier that the text lacks.
    #[inline]
    fn is_in(&self, text: &str, at: usize) -> bool {
        let (view, under) =
            (self.values.views()[at], self.span(at).and_then(|span| text.as_bytes().get(span)));
        let start = ((view >> 32) as u32).to_le_bytes();
        under.is_some_and(|under| {
            under.len() == view as u32 as usize && under.first_chunk().is_none_or(|own| *own == start)
        })
    }

    /// Whether a row's slots may hold more to mask than its text does.
    #[inline]
    pub fn may_be_personal(&self, row: usize, text: &str, masker: &mut Masker) -> bool {
        self.own(row).any(|at| {
            masker.is_personal(self.names.value(at))
                || (!self.is_in(text, at) && masker.has_identifier(self.values.value(at)))
        })
    }

    /// A row's slots.
    pub fn of(&self, row: usize) -> Vec<MaskedSlot<'a>> {
        let text = |cells, at| cell(cells, at).unwrap_or("").into();
        let slot =
            |at| MaskedSlot { name: text(self.names, at), value: text(self.values, at), span: self.span(at) };
        self.own(row).map(slot).collect()
    }

    /// Records in `changes` how a row's masked slots differ from its original slots.
    pub fn note(&self, row: usize, masked: Vec<MaskedSlot>, changes: &mut SlotChanges) {
        for (at, slot) in self.own(row).zip(masked) {
            for (new, old, patch) in
                [(slot.name, self.names, &mut changes.names), (slot.value, self.values, &mut changes.values)]
            {
                if new != cell(old, at).unwrap_or("") {
                    patch.push((at, new.into_owned()));
                }
            }
            let moved = slot.span.filter(|span| Some(span) != self.span(at).as_ref());
            changes.spans.extend(moved.map(|span| (at, [span.start as i32, span.end as i32])));
        }
    }

    /// The column with some changes.
    pub fn patched<'c>(&self, changes: impl Iterator<Item = &'c SlotChanges> + Clone) -> LargeListArray {
        let edges = [0, 1].map(|side| {
            let mut edges = self.edges[side].values().to_vec();
            changes.clone().flat_map(|own| &own.spans).for_each(|(at, span)| edges[*at] = span[side]);
            column(Int32Array::new(edges.into(), self.edges[side].nulls().cloned()))
        });
        let names = patched(self.names, changes.clone().flat_map(|own| &own.names));
        let values = patched(self.values, changes.flat_map(|own| &own.values));
        let (field, offsets, items, nulls) = self.lists.clone().into_parts();
        let (fields, _, item_nulls) = items.as_struct().clone().into_parts();
        let columns = [column(names), column(values)].into_iter().chain(edges).collect();
        LargeListArray::new(field, offsets, Arc::new(StructArray::new(fields, columns, item_nulls)), nulls)
    }
}
