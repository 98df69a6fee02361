//! The steps of a log. `dialogues/steps.py` says what they are for.

use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt32Type, UInt64Type};
use arrow_array::{Array, RecordBatch};
use nludiv_core::calls::tools;
use nludiv_core::dialogues::calls::Call;
use nludiv_core::dialogues::content::Message;
use nludiv_core::dialogues::json::{self, Json};
use nludiv_core::dialogues::messages::{self, Speaker};
use nludiv_core::dialogues::offer::Offer;
use nludiv_core::dialogues::records;
use nludiv_core::dialogues::steps::{self, History, Logged, Step};
use nludiv_core::dialogues::transcript::Transcript;
use nludiv_core::{Control, Error, Result};
use pyo3::prelude::*;

use super::{flags_of, lists, numbers, parse_rows, texts, texts_of};
use crate::arrow::{Frame, Table, chunk};
use crate::job::Job;

/// Returns a function that gathers a row's `beside.*` columns into one JSON object, without that prefix.
pub fn beside<'t>(table: &'t Table) -> impl Fn(usize) -> Json<'t> {
    let named = |name: &'t str| Some((name.strip_prefix("beside.")?, texts_of(table, name)));
    let columns: Vec<_> = table.names().filter_map(named).collect();
    move |row| {
        json::object(columns.iter().filter_map(|(name, cell)| Some(((*name).into(), json::text(cell(row)?)))))
    }
}

/// Each call of the model in a log, with its request.
#[pyclass(frozen)]
#[derive(Default)]
pub struct Steps(RwLock<steps::Steps>);

impl Steps {
    pub fn read(&self) -> RwLockReadGuard<'_, steps::Steps> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, steps::Steps> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stores the steps of one row. Returns the turn and the id of each step.
    pub fn add(&self, logged: Logged) -> Vec<(usize, u64)> {
        self.write().add(logged, &mut History::default())
    }

    /// Calls `look` on the step whose id is in each row of the column `step`, and builds a table of the
    /// results.
    fn each<T>(
        &self,
        table: &Table,
        control: &Control,
        look: impl Fn(&steps::Steps, &Step) -> T + Sync,
        columns: impl Fn(&[Option<T>]) -> RecordBatch + Sync,
    ) -> Result<Frame> {
        let (all, ids) = (self.read(), table.numbers::<UInt64Type>("step")?);
        let one = |row: usize, found: &mut Vec<Option<T>>| {
            let step = all.get(ids.value(row)).filter(|_| ids.is_valid(row));
            found.push(step.map(|step| look(&all, step)));
            Ok(())
        };
        Ok(parse_rows(table.height(), control, one, columns)?.0)
    }
}

/// The messages of a turn. The user's message comes first, followed by the messages in `exchange`. Without an
/// `exchange`, one assistant message is made from `calls` and `reply`.
fn messages_of(
    [user, exchange, calls, reply]: [Option<&str>; 4],
) -> std::result::Result<Vec<Message>, String> {
    let mut found = vec![Message { text: user.unwrap_or("").into(), ..Message::empty(Speaker::User) }];
    if let Some(exchange) = exchange {
        messages::read(&json::text(exchange), Speaker::Assistant, &mut found)?;
    } else if calls.is_some() || reply.is_some() {
        let calls = calls.map_or(Ok(Vec::new()), |calls| Call::all_in(&json::text(calls)))?;
        found.push(Message { text: reply.unwrap_or("").into(), calls, ..Message::empty(Speaker::Assistant) });
    }
    Ok(found)
}

#[pymethods]
impl Steps {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Whether any step has a call or a tool on offer.
    fn has_tools(&self) -> bool {
        self.read().has_tools()
    }

    /// The step ids of each turn, as the column `steps`. The rows must be turns in dialogue order, and the
    /// column `start` marks the first turn of each dialogue.
    ///
    /// If a row has no `steps` yet, they are built from its own cells and the earlier turns of its dialogue.
    fn of_turns(&self, py: Python<'_>, table: Table, job: Job) -> PyResult<Frame> {
        job.run(py, |control| {
            let given = table.column("steps").and_then(|steps| steps.as_list_opt::<i64>());
            let said = ["user", "exchange", "calls", "reply"].map(|name| texts_of(&table, name));
            let (is_start, cells) = (flags_of(&table, "start"), beside(&table));
            let (mut all, mut history, mut found) = (self.write(), History::default(), Vec::new());
            for row in 0..table.height() {
                control.check()?;
                if is_start(row) {
                    history = History::default();
                }
                found.push(if let Some(given) = given.filter(|given| given.is_valid(row)) {
                    all.follow(given.value(row).as_primitive::<UInt64Type>().values(), &mut history)
                } else {
                    let mut transcript = Transcript::default();
                    transcript
                        .add(&messages_of(said.each_ref().map(|cell| cell(row))).map_err(Error::Input)?, &[]);
                    let logged = Logged { transcript, offer: Offer::of(&[&cells(row)]), goes_on: false };
                    all.add(logged, &mut history).into_iter().map(|(_, id)| id).collect::<Vec<_>>()
                });
            }
            Ok(Frame(vec![chunk([("steps", lists(&found, |ids| Some(ids)))])]))
        })
    }

    /// Three columns for each step: its `calls`, a hash of the `tools` that were offered and called, and how
    /// many `rounds` of tool results came between the user's last message and the step.
    fn describe(&self, py: Python<'_>, table: Table, job: Job) -> PyResult<Frame> {
        job.run(py, |control| {
            let look = |all: &steps::Steps, step: &Step| {
                (step.calls.clone(), all.tool_names(step), all.rounds_before(step))
            };
            self.each(&table, control, look, |found| {
                chunk([
                    ("calls", texts(found, |step| step.as_ref()?.0.as_ref())),
                    ("tools", numbers::<UInt64Type, _>(found, |step| Some(step.as_ref()?.1))),
                    ("rounds", numbers::<UInt32Type, _>(found, |step| Some(step.as_ref()?.2 as u32))),
                ])
            })
        })
    }

    /// Each step's `request`, as JSON.
    fn requests(&self, py: Python<'_>, table: Table, job: Job) -> PyResult<Frame> {
        job.run(py, |control| {
            let columns = |found: &[Option<String>]| chunk([("request", texts(found, Option::as_ref))]);
            self.each(&table, control, steps::Steps::request, columns)
        })
    }

    /// What is doubtful about each step: its `surprise`, its strongest `sign`, and any `missed_tool`.
    ///
    /// The column `offered` has the names of the tools on offer, one to a line.
    fn doubts(&self, py: Python<'_>, table: Table, job: Job) -> PyResult<Frame> {
        job.run(py, |control| {
            let look = |all: &steps::Steps, step: &Step| {
                let names =
                    tools::functions(all.tools(step)).filter_map(|tool| json::string(tool, &["name"]));
                (all.doubts(step), names.collect::<Vec<_>>().join("\n"))
            };
            self.each(&table, control, look, |found| {
                chunk([
                    ("surprise", numbers::<Float32Type, _>(found, |step| Some(step.as_ref()?.0.surprise()))),
                    (
                        "sign",
                        numbers::<UInt32Type, _>(found, |step| Some(*step.as_ref()?.0.signs.last()? as u32)),
                    ),
                    ("missed_tool", texts(found, |step| step.as_ref()?.0.missed_tool.as_ref())),
                    ("offered", texts(found, |step| Some(&step.as_ref()?.1))),
                ])
            })
        })
    }
}

/// Converts each cell of the column `request` to OpenAI's chat completions format. Where that fails, the
/// column `fault` says why.
#[pyfunction]
pub fn converted_requests(py: Python<'_>, table: Table, job: Job) -> PyResult<Frame> {
    job.run(py, |control| {
        let request = texts_of(&table, "request");
        let convert = |row, found: &mut Vec<_>| {
            found
                .push(request(row).map(|cell| records::converted(&json::inside(cell).unwrap_or(Json::Null))));
            Ok(())
        };
        let columns = |found: &[Option<std::result::Result<String, String>>]| {
            chunk([
                ("request", texts(found, |read| read.as_ref()?.as_ref().ok())),
                ("fault", texts(found, |read| read.as_ref()?.as_ref().err())),
            ])
        };
        Ok(parse_rows(table.height(), control, convert, columns)?.0)
    })
}
