//! Cells that hold messages.

use arrow_array::types::{UInt32Type, UInt64Type};
use nludiv_core::dialogues::content::Message;
use nludiv_core::dialogues::messages::Speaker;
use nludiv_core::dialogues::records::{Beside, Input};
use nludiv_core::dialogues::transcript::Transcript;
use nludiv_core::dialogues::turns::{Turn, identities};
use nludiv_core::dialogues::{calls, records};
use nludiv_core::labels::{Label, read as read_label};
use pyo3::prelude::*;

use super::steps::{Steps, beside};
use super::{Faults, flags, lists, numbers, parse_rows, texts, texts_of};
use crate::arrow::{Frame, Table, chunk};
use crate::job::Job;

/// The role that a speaker's name stands for: `User`, `Assistant`, `Person`, `Agent`, `Tool` or `Nobody`.
#[pyfunction]
pub fn speaker(name: &str) -> Option<String> {
    Speaker::named(name).map(|speaker| format!("{speaker:?}"))
}

struct Found {
    row: u32,
    turn: Turn,
    identity: u64,
    distance: u32,
    before: Option<u64>,
    after: u64,
    ids: [Option<String>; 3],
    steps: Vec<u64>,
}

/// A row for each turn in some String columns. `formats/chats.py` says what goes in and comes out.
#[pyfunction]
pub fn conversations(
    py: Python<'_>,
    table: Table,
    steps: Option<&Steps>,
    job: Job,
) -> PyResult<(Frame, Faults)> {
    job.run(py, |control| {
        let inputs = [("messages", Input::Messages), ("text", Input::Text)];
        let (name, holds) = inputs
            .into_iter()
            .find(|(name, _)| table.column(name).is_some())
            .unwrap_or(("input", Input::Any));
        let [input, output] = [name, "output"].map(|name| texts_of(&table, name));
        let (cells, is_call) = (beside(&table), table.column("output").is_some() || holds != Input::Messages);
        parse_rows(
            table.height(),
            control,
            |row, found| {
                let cells = steps.map(|_| cells(row));
                let beside = cells.as_ref().map(|cells| Beside { cells, is_call });
                let read = records::conversation(input(row), holds, output(row), beside)?;
                // The step ids of each turn, indexed from the end: `own[0]` belongs to the last turn.
                let mut own = vec![Vec::new(); read.turns.len() + 1];
                if let Some((steps, logged)) = steps.zip(read.logged) {
                    let turns = logged.transcript.turns;
                    steps.add(logged).into_iter().for_each(|(turn, id)| own[turns - turn].push(id));
                }
                let marks = identities(&read.turns)
                    .into_iter()
                    .zip(read.ends)
                    .zip((0..read.turns.len() as u32).rev());
                found.extend(read.turns.into_iter().zip(marks).map(
                    |(turn, ((identity, after), distance))| {
                        let before = read.follows.filter(|_| distance == 0);
                        let ids = read.ids.clone();
                        let steps = std::mem::take(&mut own[distance as usize]);
                        Found { row: row as u32, turn, identity, distance, before, after, ids, steps }
                    },
                ));
                Ok(())
            },
            |found| {
                let columns = [
                    ("_row", numbers::<UInt32Type, _>(found, |f| Some(f.row))),
                    ("_user", texts(found, |f| f.turn.request.as_ref())),
                    ("_system", texts(found, |f| Some(&f.turn.reply))),
                    ("_time", texts(found, |f| f.turn.notes[0].as_ref())),
                    ("_label", texts(found, |f| f.turn.notes[1].as_ref())),
                    ("_feedback", texts(found, |f| f.turn.notes[2].as_ref())),
                    ("_calls", texts(found, |f| f.turn.spelled_calls())),
                    ("_tool_error", flags(found, |f| f.turn.tools.has_error())),
                    ("_tool_loop", flags(found, |f| f.turn.tools.has_loop())),
                    ("_handed_over", flags(found, |f| f.turn.is_handed_over)),
                    ("_is_opening", flags(found, |f| f.turn.request.is_none())),
                    ("_is_open", flags(found, |f| f.distance == 0 && !f.turn.is_answered)),
                    ("_replaced", numbers::<UInt32Type, _>(found, |f| Some(f.turn.replaced))),
                    ("_identity", numbers::<UInt64Type, _>(found, |f| Some(f.identity))),
                    ("_distance", numbers::<UInt32Type, _>(found, |f| Some(f.distance))),
                    ("_before", numbers::<UInt64Type, _>(found, |f| f.before)),
                    ("_after", numbers::<UInt64Type, _>(found, |f| Some(f.after))),
                    ("_response", texts(found, |f| f.ids[0].as_ref())),
                    ("_previous", texts(found, |f| f.ids[1].as_ref())),
                    ("_conversation", texts(found, |f| f.ids[2].as_ref())),
                ];
                chunk(columns.into_iter().chain(steps.map(|_| ("_steps", lists(found, |f| Some(&f.steps))))))
            },
        )
    })
}

/// A message's tool calls or tool results as OpenAI messages, with the ids that pair a result with its call.
///
/// The messages are JSON objects joined by commas. Returns `None` if there are no calls and no results.
fn as_json(message: &Message) -> Option<String> {
    if message.calls.is_empty() && message.outcomes.is_empty() {
        return None;
    }
    let mut transcript = Transcript::default();
    transcript.add(std::slice::from_ref(message), &[]);
    Some(transcript.said.iter().map(|said| &*said.json).collect::<Vec<_>>().join(","))
}

/// Parses one message from each row of the String columns `speaker`, `content`, `calls` and `call_id`.
#[pyfunction]
pub fn contents(py: Python<'_>, table: Table, is_nested: bool, job: Job) -> PyResult<Frame> {
    job.run(py, |control| {
        let [speaker, content, calls, call_id] =
            ["speaker", "content", "calls", "call_id"].map(|name| texts_of(&table, name));
        parse_rows(
            table.height(),
            control,
            |row, found| {
                let read = records::message(
                    speaker(row).unwrap_or("assistant"),
                    content(row),
                    is_nested,
                    [calls(row), call_id(row)],
                );
                found.push(read.map_or_else(
                    |cause| (Message::empty(Speaker::Nobody), Some(cause)),
                    |read| (read, None),
                ));
                Ok(())
            },
            |found| {
                chunk([
                    ("text", texts(found, |(message, _)| message.prompt.as_ref().or(Some(&message.text)))),
                    ("calls", texts(found, |(message, _)| calls::spelled(&message.calls))),
                    ("said", texts(found, |(message, _)| as_json(message))),
                    ("fault", texts(found, |(_, cause)| cause.as_ref())),
                    ("is_result", flags(found, |(message, _)| message.speaker == Speaker::Tool)),
                    (
                        "has_failed",
                        flags(found, |(message, _)| {
                            message.outcomes.iter().any(|outcome| outcome.has_failed)
                        }),
                    ),
                ])
            },
        )
        .map(|(table, _)| table)
    })
}

/// Parses each cell of the String column `cell` as a label. `formats/labels.py` describes the result's
/// columns.
#[pyfunction]
pub fn labels(py: Python<'_>, table: Table, holds_calls: bool, job: Job) -> PyResult<Frame> {
    job.run(py, |control| {
        let cell = texts_of(&table, "cell");
        parse_rows(
            table.height(),
            control,
            |row, found| {
                found.push(
                    cell(row).map_or_else(|| Ok(Label::default()), |cell| read_label(cell, holds_calls)),
                );
                Ok(())
            },
            |found| {
                let part =
                    |of: fn(&Label) -> &Option<String>| texts(found, |read| of(read.as_ref().ok()?).as_ref());
                chunk([
                    ("name", part(|label| &label.name)),
                    ("full_name", part(|label| &label.full_name)),
                    ("confidence", part(|label| &label.confidence)),
                    ("slots", part(|label| &label.slots)),
                    ("calls", part(|label| &label.calls)),
                    ("bare_calls", part(|label| &label.bare_calls)),
                    ("fault", texts(found, |read| read.as_ref().err())),
                ])
            },
        )
        .map(|(table, _)| table)
    })
}
