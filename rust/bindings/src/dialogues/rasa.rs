//! Cells that hold Rasa's events.

use arrow_array::BooleanArray;
use arrow_array::types::{Float64Type, UInt8Type, UInt32Type};
use nludiv_core::dialogues::json;
use nludiv_core::dialogues::rasa::{self, Mark, Message};
use pyo3::prelude::*;

use super::{Faults, numbers, parse_rows, texts, texts_of};
use crate::arrow::{Frame, Table, chunk, column};
use crate::job::Job;

/// A row for each message in a table of Rasa's events.
///
/// The table has one of three layouts: a column `events` with a tracker's list of events, a column `data`
/// with one event, or a column for each key of an event. All are String columns.
#[pyfunction]
pub fn rasa_messages(py: Python<'_>, table: Table, job: Job) -> PyResult<(Frame, Faults)> {
    job.run(py, |control| {
        let cells: Vec<_> = table.names().map(|name| (name, texts_of(&table, name))).collect();
        let parse = |row: usize, found: &mut Vec<(u32, Message)>| {
            let messages = match &cells[..] {
                [(name @ ("events" | "data"), cell)] => {
                    rasa::read(&cell(row).map_or(json::Json::Null, json::text), *name == "events")
                }
                keys => {
                    let members =
                        keys.iter().filter_map(|(key, cell)| Some(((*key).into(), json::text(cell(row)?))));
                    rasa::read(&json::object(members), false)
                }
            };
            found.extend(messages?.into_iter().map(|message| (row as u32, message)));
            Ok(())
        };
        parse_rows(table.height(), control, parse, |found| {
            let marked = |mark| {
                column(
                    found
                        .iter()
                        .map(|(_, m)| (m.mark == Some(mark)).then_some(true))
                        .collect::<BooleanArray>(),
                )
            };
            chunk([
                ("_row", numbers::<UInt32Type, _>(found, |(row, _)| Some(*row))),
                ("_kind", numbers::<UInt8Type, _>(found, |(_, m)| Some(m.kind as u8))),
                ("_time", texts(found, |(_, m)| m.time.as_ref())),
                ("_event", texts(found, |(_, m)| m.identity.as_ref())),
                ("_text", texts(found, |(_, m)| m.text.as_ref())),
                ("_tool_error", marked(Mark::Error)),
                ("_handed_over", marked(Mark::HandedOver)),
                ("fallback", marked(Mark::Fallback)),
                ("payload", texts(found, |(_, m)| m.payload.as_ref())),
                ("intent", texts(found, |(_, m)| m.intent.as_ref())),
                ("confidence", numbers::<Float64Type, _>(found, |(_, m)| m.confidence)),
                ("slots", texts(found, |(_, m)| m.slots.as_ref())),
            ])
        })
    })
}
