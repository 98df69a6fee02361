//! A table of utterances, to and from Arrow.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, Int32Builder, StringViewBuilder, UInt64Builder};
use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{
    Array, ArrayRef, Int32Array, LargeListArray, StringViewArray, StructArray, UInt8Array, UInt64Array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use nludiv_core::annotation::{Annotated, Cause, Cells, MOST_SLOTS, Slot, Syntax, form};
use nludiv_core::candidates::{Identity, Utterance, answer_hash};
use nludiv_core::{Error, Result};
use pyo3::prelude::*;

use crate::arrow::{Frame, Table, cell, chunk, column, in_pieces, missing};
use crate::job::Job;

/// A column of lists of `{name, value, start, end}`.
struct SlotColumn<'a> {
    lists: &'a LargeListArray,
    texts: [&'a StringViewArray; 2],
    edges: [&'a Int32Array; 2],
}

impl<'a> SlotColumn<'a> {
    fn new(table: &'a Table) -> Option<Self> {
        let lists = table.column("slots")?.as_list_opt::<i64>()?;
        let [name, value, start, end] = lists.values().as_struct_opt()?.columns() else { return None };
        let texts = [name.as_string_view_opt()?, value.as_string_view_opt()?];
        Some(Self { lists, texts, edges: [start.as_primitive_opt::<Int32Type>()?, end.as_primitive_opt()?] })
    }

    fn read(&self, row: usize, text: &str, slots: &mut Vec<Slot<'a>>) -> std::result::Result<(), Cause> {
        slots.clear();
        let offsets = self.lists.value_offsets();
        for at in (offsets[row] as usize..offsets[row + 1] as usize)
            .filter(|_| self.lists.is_valid(row))
            .take(MOST_SLOTS + 1)
        {
            let [name, value] = self.texts.map(|texts| cell(texts, at));
            let is_placed = self.edges.iter().all(|edges| edges.is_valid(at));
            slots.push(Slot::stored(
                text,
                name,
                value,
                is_placed.then(|| self.edges.map(|edges| edges.value(at))),
            )?);
        }
        Ok(())
    }
}

/// Builds a [`SlotColumn`].
#[derive(Default)]
pub struct SlotBuilder {
    lengths: Vec<usize>,
    texts: [StringViewBuilder; 2],
    edges: [Int32Builder; 2],
}

impl SlotBuilder {
    pub fn push(&mut self, text: &str, slots: &[Slot]) {
        self.lengths.push(slots.len());
        let is_ascii = text.is_ascii();
        let point = |byte: usize| if is_ascii { byte } else { text[..byte].chars().count() } as i32;
        for slot in slots {
            self.texts[0].append_value(&slot.name);
            self.texts[1].append_value(slot.value_in(text));
            self.edges[0].append_option(slot.span.as_ref().map(|span| point(span.start)));
            self.edges[1].append_option(slot.span.as_ref().map(|span| point(span.end)));
        }
    }

    pub fn finish(mut self) -> ArrayRef {
        let columns = self
            .texts
            .iter_mut()
            .map(ArrayBuilder::finish)
            .chain(self.edges.iter_mut().map(ArrayBuilder::finish));
        let items = StructArray::from(chunk(["name", "value", "start", "end"].into_iter().zip(columns)));
        let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
        column(LargeListArray::new(field, OffsetBuffer::from_lengths(self.lengths), Arc::new(items), None))
    }
}

/// The columns `text`, `domain`, `intent` and `slots` of a table of utterances, and any `__tools__`.
pub struct Utterances<'a> {
    texts: [&'a StringViewArray; 3],
    slots: SlotColumn<'a>,
    tools: Option<&'a UInt64Array>,
}

impl<'a> Utterances<'a> {
    pub fn new(table: &'a Table) -> Result<Self> {
        let texts = [table.strings("text")?, table.strings("domain")?, table.strings("intent")?];
        let slots = SlotColumn::new(table).ok_or_else(|| missing("slots"))?;
        Ok(Self { texts, slots, tools: table.numbers("__tools__").ok() })
    }

    /// Replaces `out` with a row.
    pub fn read(&self, row: usize, out: &mut Utterance<'a>) -> Result<()> {
        [out.text, out.domain, out.intent] = self.texts.map(|column| cell(column, row).unwrap_or(""));
        out.tools = self.tools.filter(|tools| tools.is_valid(row)).map_or(0, |tools| tools.value(row));
        self.slots.read(row, out.text, &mut out.slots).map_err(Error::Input)
    }
}

/// Parses the annotation of each row, from whichever of `text`, `markup`, `tokens` and `slots` there are.
///
/// Returns `text`, `slots`, and where they apply the markup's `intent`, Rasa's `roles`, the `fault`, the
/// `forms` of the slots, and the `evidence` that brackets were markup.
#[pyfunction]
pub fn annotate(py: Python<'_>, table: Table, syntax: &str, job: Job) -> PyResult<Frame> {
    let syntax = match syntax {
        "any" => Syntax::Any,
        "rasa" => Syntax::Rasa,
        _ => Syntax::Plain,
    };
    job.run(py, |control| {
        let inputs = ["text", "markup", "tokens", "slots"].map(|name| table.strings(name).ok());
        let typed = SlotColumn::new(&table);
        let chunks = in_pieces(table.height(), control, |rows| {
            let [mut texts, mut intents, mut roles, mut faults] =
                [(); 4].map(|()| StringViewBuilder::with_capacity(rows.len()));
            let (mut slots, mut read) = (SlotBuilder::default(), Annotated::default());
            let (mut forms, mut evidence) = (Vec::new(), Vec::new());
            for row in rows {
                let [text, markup, tokens, cell] = inputs.map(|column| cell(column?, row));
                let mut outcome = read.read(Cells {
                    text,
                    markup: markup.map(|markup| (markup, syntax)),
                    tokens,
                    slots: cell,
                });
                if let Some(typed) = typed
                    .as_ref()
                    .filter(|_| outcome.is_ok() && read.slots.is_empty() && read.intent.is_none())
                {
                    outcome = typed.read(row, &read.text, &mut read.slots);
                    read.forms = if read.slots.is_empty() { 0 } else { form::JSON };
                }
                forms.push(read.forms);
                evidence.push(read.evidence.map(|evidence| evidence as u8));
                let fault = outcome.and_then(|()| read.check_size()).err();
                if fault.is_some() {
                    read = Annotated::default();
                }
                read.tidy();
                texts.append_value(&read.text);
                slots.push(&read.text, &read.slots);
                intents.append_option(read.intent);
                roles.append_option(read.roles());
                faults.append_option(fault);
            }
            let texts = [("text", texts), ("intent", intents), ("roles", roles), ("fault", faults)];
            Ok(chunk(texts.map(|(name, mut cells)| (name, column(cells.finish()))).into_iter().chain([
                ("slots", slots.finish()),
                ("forms", column(UInt8Array::from(forms))),
                ("evidence", column(UInt8Array::from(evidence))),
            ])))
        });
        chunks.map(Frame)
    })
}

/// Builds the columns `key`, `pattern_key`, `intent_key` and `frame`.
#[derive(Default)]
pub struct IdentityBuilder {
    identity: Identity,
    keys: [UInt64Builder; 3],
    frames: StringViewBuilder,
}

impl IdentityBuilder {
    /// Adds a row. Its `key` is null if it has no token.
    pub fn push(&mut self, utterance: &Utterance) {
        let Identity { key, pattern, intent, frame, tokens } = self.identity.read(utterance);
        self.keys[0].append_option((!tokens.is_empty()).then_some(*key));
        self.keys[1].append_value(*pattern);
        self.keys[2].append_value(*intent);
        self.frames.append_value(frame);
    }

    pub fn finish(mut self) -> impl Iterator<Item = (&'static str, ArrayRef)> {
        let keys = self.keys.map(|mut keys| column(keys.finish()));
        ["key", "pattern_key", "intent_key"]
            .into_iter()
            .zip(keys)
            .chain([("frame", column(self.frames.finish()))])
    }
}

/// The `key`, `pattern_key`, `intent_key` and `frame` of each row of a table of utterances.
#[pyfunction]
pub fn identify(py: Python<'_>, table: Table, job: Job) -> PyResult<Frame> {
    job.run(py, |control| {
        let utterances = Utterances::new(&table)?;
        let chunks = in_pieces(table.height(), control, |rows| {
            let (mut identities, mut utterance) = (IdentityBuilder::default(), Utterance::default());
            for row in rows {
                utterances.read(row, &mut utterance)?;
                identities.push(&utterance);
            }
            Ok(chunk(identities.finish()))
        });
        chunks.map(Frame)
    })
}

/// The column `answer`: a stable hash of each row's labels and of its cell in the optional column `more`.
#[pyfunction]
pub fn answer_hashes(py: Python<'_>, table: Table, job: Job) -> PyResult<Frame> {
    job.run(py, |control| {
        let (utterances, more) = (Utterances::new(&table)?, crate::dialogues::texts_of(&table, "more"));
        let chunks = in_pieces(table.height(), control, |rows| {
            let (mut hashes, mut utterance) = (UInt64Builder::new(), Utterance::default());
            for row in rows {
                utterances.read(row, &mut utterance)?;
                hashes.append_value(answer_hash(&utterance, more(row).unwrap_or("")));
            }
            Ok(chunk([("answer", column(hashes.finish()))]))
        });
        chunks.map(Frame)
    })
}
