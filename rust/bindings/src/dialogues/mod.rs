//! `nludiv._core.dialogues`.

use arrow_array::builder::StringViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, UInt64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, LargeListArray, PrimitiveArray, RecordBatch};
use nludiv_core::Control;
use pyo3::prelude::*;

use crate::arrow::{Frame, Table, cell, column, in_pieces_of};

mod messages;
mod rasa;
mod rows;
pub mod steps;
mod traces;

/// The kernels of `nludiv.dialogues` and of the dialogue formats.
#[pymodule(submodule)]
pub mod dialogues {
    #[pymodule_export]
    use super::messages::{contents, conversations, labels, speaker};
    #[pymodule_export]
    use super::rasa::rasa_messages;
    #[pymodule_export]
    use super::rows::order;
    #[pymodule_export]
    use super::steps::{Steps, converted_requests};
    #[pymodule_export]
    use super::traces::{spans, traced_turns};
}

/// The cells of a String column, all null if the table lacks it.
pub fn texts_of<'t>(table: &'t Table, name: &str) -> impl Fn(usize) -> Option<&'t str> + use<'t> {
    let texts = table.strings(name).ok();
    move |row| cell(texts?, row)
}

/// The cells of a numeric column, all null if the table lacks it.
fn numbers_of<'t, T: ArrowPrimitiveType>(
    table: &'t Table,
    name: &str,
) -> impl Fn(usize) -> Option<T::Native> + use<'t, T> {
    let numbers = table.numbers::<T>(name).ok();
    move |row| numbers.filter(|numbers| numbers.is_valid(row)).map(|numbers| numbers.value(row))
}

/// Whether each cell of a Boolean column is true.
fn flags_of<'t>(table: &'t Table, name: &str) -> impl Fn(usize) -> bool + use<'t> {
    let flags = table.column(name).and_then(|column| column.as_boolean_opt());
    move |row| flags.is_some_and(|flags| flags.is_valid(row) && flags.value(row))
}

/// Arrow stores a string of up to this many bytes inside its view, so it takes no space in a data block.
const INLINE: usize = 12;

/// A String column with a cell for each item, null for an empty text.
fn texts<'i, I, S: AsRef<str>>(items: &'i [I], text: impl Fn(&'i I) -> Option<S>) -> ArrayRef {
    let cells: Vec<_> =
        items.iter().map(|item| text(item).filter(|text| !text.as_ref().is_empty())).collect();
    // Allocate one block of exactly the right size. Blocks that double in size could take twice the memory.
    let bytes: usize =
        cells.iter().flatten().map(|text| text.as_ref().len()).filter(|&size| size > INLINE).sum();
    let mut builder =
        StringViewBuilder::with_capacity(cells.len()).with_fixed_block_size(bytes.clamp(1, 1 << 30) as u32);
    builder.extend(cells);
    column(builder.finish())
}

fn numbers<T: ArrowPrimitiveType, I>(items: &[I], number: impl Fn(&I) -> Option<T::Native>) -> ArrayRef {
    column(items.iter().map(number).collect::<PrimitiveArray<T>>())
}

/// A column with a list of ids for each item.
fn lists<'i, I>(items: &'i [I], ids: impl Fn(&'i I) -> Option<&'i [u64]>) -> ArrayRef {
    let lists = items.iter().map(|item| Some(ids(item)?.iter().copied().map(Some)));
    column(LargeListArray::from_iter_primitive::<UInt64Type, _, _>(lists))
}

fn flags<I>(items: &[I], flag: impl Fn(&I) -> bool) -> ArrayRef {
    column(items.iter().map(|item| Some(flag(item))).collect::<BooleanArray>())
}

/// Runs `parse` on each row in parallel, and builds a table of the results with `columns`.
///
/// Also returns the rows that `parse` refused, each with the cause.
fn parse_rows<T>(
    height: usize,
    control: &Control,
    parse: impl Fn(usize, &mut Vec<T>) -> Result<(), String> + Sync,
    columns: impl Fn(&[T]) -> RecordBatch + Sync,
) -> nludiv_core::Result<(Frame, Faults)> {
    // A row may be a whole conversation, so the pieces are small enough to share a short table among threads.
    let size = (height / 32).clamp(16, 4096);
    let pieces = in_pieces_of(size, height, control, |rows| {
        let mut found = Vec::new();
        let faults: Faults = rows.filter_map(|row| Some((row, parse(row, &mut found).err()?))).collect();
        Ok((columns(&found), faults))
    })?;
    let (chunks, faults): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
    Ok((Frame(chunks), faults.concat()))
}

type Faults = Vec<(usize, String)>;
