//! Spans and traces.

use arrow_array::types::{UInt8Type, UInt32Type, UInt64Type};
use nludiv_core::dialogues::json::{self, Json};
use nludiv_core::dialogues::spans::{Chosen, DETAILS, Kind};
use nludiv_core::dialogues::traces::{self, Traced};
use nludiv_core::dialogues::{calls, exports};
use nludiv_core::engagement::check_offsets;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use super::steps::Steps;
use super::{Faults, flags, flags_of, lists, numbers, numbers_of, parse_rows, texts, texts_of};
use crate::arrow::{Frame, Table, chunk};
use crate::job::Job;

/// A row for each span in a table of exported records. `names` lists the table's String columns, one for each
/// key of a record.
///
/// `chosen` has the user's paths for the session, the user, the request, the reply and the feedback.
#[pyfunction]
pub fn spans(
    py: Python<'_>,
    table: Table,
    names: Vec<String>,
    chosen: [Option<String>; 5],
    steps: Option<&Steps>,
    job: Job,
) -> PyResult<(Frame, Faults)> {
    job.run(py, |control| {
        let [session, user, input, output, feedback] = chosen.each_ref().map(Option::as_deref);
        let chosen =
            Chosen { details: [session, user], input, output, feedback, with_steps: steps.is_some() };
        let cells: Vec<_> = names.iter().map(|name| (name, texts_of(&table, name))).collect();
        parse_rows(
            table.height(),
            control,
            |row, found| {
                let members = cells
                    .iter()
                    .filter_map(|(name, cell)| Some(((*name).into(), Json::Str(cell(row)?.into()))));
                let mut spans = Vec::new();
                exports::read(&json::object(members), &chosen, &mut spans)?;
                found.extend(spans.into_iter().map(|mut span| {
                    let added =
                        steps.zip(span.logged.take()).and_then(|(steps, logged)| steps.add(logged).pop());
                    ((row as u32, added.map(|(_, id)| id)), span)
                }));
                Ok(())
            },
            |found| {
                let columns = [
                    ("_row", numbers::<UInt32Type, _>(found, |((row, _), _)| Some(*row))),
                    ("_step", numbers::<UInt64Type, _>(found, |((_, step), _)| *step)),
                    ("_trace", texts(found, |(_, span)| Some(&span.trace))),
                    ("_span", numbers::<UInt8Type, _>(found, |(_, span)| Some(span.kind as u8))),
                    ("_time", texts(found, |(_, span)| span.time.as_ref())),
                    ("_user", texts(found, |(_, span)| span.turn.request.as_ref())),
                    ("_system", texts(found, |(_, span)| Some(&span.turn.reply))),
                    ("_feedback", texts(found, |(_, span)| span.feedback.as_ref())),
                    ("_calls", texts(found, |(_, span)| calls::spelled(&span.turn.calls))),
                    ("_has_failed", flags(found, |(_, span)| span.has_failed)),
                    ("_is_unread", flags(found, |(_, span)| span.is_unread)),
                    ("_tool_error", flags(found, |(_, span)| span.turn.tools.has_error())),
                    ("_tool_loop", flags(found, |(_, span)| span.turn.tools.has_loop())),
                    ("_before", numbers::<UInt64Type, _>(found, |(_, span)| span.link?.before)),
                    ("_after", numbers::<UInt64Type, _>(found, |(_, span)| Some(span.link?.after))),
                ];
                let details = DETAILS
                    .iter()
                    .enumerate()
                    .map(|(at, (name, _))| (*name, texts(found, |(_, span)| span.details[at].as_ref())));
                chunk(columns.into_iter().chain(details))
            },
        )
    })
}

/// A row for each turn of some traces. The spans of trace `i` are the rows `offsets[i]..offsets[i + 1]`, in
/// the order in which they started.
#[pyfunction]
pub fn traced_turns(
    py: Python<'_>,
    table: Table,
    offsets: PyReadonlyArray1<'_, u32>,
    job: Job,
) -> PyResult<Frame> {
    let offsets = offsets.as_slice()?;
    job.run(py, |control| {
        check_offsets(offsets, table.height())?;
        let kind = numbers_of::<UInt8Type>(&table, "_span");
        let [request, reply, calls] = ["user", "system", "_calls"].map(|name| texts_of(&table, name));
        let [is_unread, has_failed, has_error, has_loop] =
            ["_is_unread", "_has_failed", "tool_error", "tool_loop"].map(|name| flags_of(&table, name));
        let [before, after, step] =
            ["_before", "_after", "_step"].map(|name| numbers_of::<UInt64Type>(&table, name));
        let span = |row| Traced {
            kind: kind(row).and_then(|code| Kind::ALL.get(usize::from(code)).copied()).unwrap_or(Kind::Other),
            request: request(row),
            has_reply: reply(row).is_some(),
            calls: calls(row),
            has_failed: has_failed(row),
            is_unread: is_unread(row),
            tool_trouble: [has_error(row), has_loop(row)],
            link: [before(row), after(row)],
        };
        parse_rows(
            offsets.len() - 1,
            control,
            |trace, found| {
                let spans: Vec<_> =
                    (offsets[trace] as usize..offsets[trace + 1] as usize).map(span).collect();
                found.extend(traces::turns(&spans).into_iter().map(|turn| {
                    let steps = turn.model_calls.iter().filter_map(|at| step(offsets[trace] as usize + at));
                    ((trace, steps.collect::<Vec<_>>()), turn)
                }));
                Ok(())
            },
            |found| {
                let row = |trace: usize, at: usize| offsets[trace] + at as u32;
                chunk([
                    ("trace", numbers::<UInt32Type, _>(found, |((trace, _), _)| Some(*trace as u32))),
                    ("_steps", lists(found, |((_, steps), _)| (!steps.is_empty()).then_some(steps))),
                    (
                        "request",
                        numbers::<UInt32Type, _>(found, |((trace, _), turn)| Some(row(*trace, turn.request))),
                    ),
                    (
                        "reply",
                        numbers::<UInt32Type, _>(found, |((trace, _), turn)| Some(row(*trace, turn.reply?))),
                    ),
                    (
                        "link",
                        numbers::<UInt32Type, _>(found, |((trace, _), turn)| Some(row(*trace, turn.link))),
                    ),
                    ("_calls", texts(found, |(_, turn)| turn.calls.as_ref())),
                    ("tool_error", flags(found, |(_, turn)| turn.has_error)),
                    ("tool_loop", flags(found, |(_, turn)| turn.has_loop)),
                    ("is_unread", flags(found, |(_, turn)| turn.is_unread)),
                ])
            },
        )
        .map(|(table, _)| table)
    })
}
