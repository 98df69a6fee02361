//! What a span of OpenTelemetry GenAI, OpenInference, Langfuse or LangSmith says, brought to one shape.

use super::calls::Call;
use super::content::{self, Message};
use super::json::{self, Json, at, get, string};
use super::messages::{self, Speaker};
use super::offer::Offer;
use super::records;
use super::steps::Logged;
use super::transcript::Transcript;
use super::turns::{self, Link, Turn};

/// What a span records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The whole handling of a request.
    Root,
    /// A part of handling a request, such as an agent or a chain.
    Step,
    /// A call of a language model.
    Model,
    /// A call of a tool.
    Tool,
    /// A span with no words of the user or the assistant, such as retrieval, a guardrail or a score.
    Other,
}

impl Kind {
    /// Every kind, at the position of its code.
    pub const ALL: [Self; 5] = [Self::Root, Self::Step, Self::Model, Self::Tool, Self::Other];
}

/// Details of a whole trace that any of its spans may carry. Each has a name, and the fields or attributes
/// that may hold it.
pub const DETAILS: [(&str, &[&str]); 5] = [
    (
        "session",
        &[
            "gen_ai.conversation.id",
            "session.id",
            "langfuse.session.id",
            "session_id",
            "sessionId",
            "thread_id",
            "conversation_id",
        ],
    ),
    ("user_id", &["user_id", "userId", "user.id", "enduser.id", "langfuse.user.id"]),
    (
        "model",
        &[
            "model",
            "provided_model_name",
            "providedModelName",
            "gen_ai.request.model",
            "llm.model_name",
            "ls_model_name",
        ],
    ),
    ("version", &["version", "release", "service.version"]),
    ("environment", &["environment", "deployment.environment.name", "deployment.environment"]),
];

/// Where an application's own metadata may hold the [`DETAILS`]. The paths cover Langfuse, OpenInference,
/// LangSmith's runs and attributes, OpenLLMetry and Vercel's AI SDK.
const METADATA: [&str; 6] = [
    "metadata",
    "metadata.attributes",
    "extra.metadata",
    "langsmith.metadata",
    "traceloop.association.properties",
    "ai.telemetry.metadata",
];

const TRACE: [&str; 5] = ["trace_id", "traceId", "TraceId", "traceID", "context.trace_id"];
const PARENT: [&str; 8] = [
    "parent_run_id",
    "parent_id",
    "parentId",
    "parent_span_id",
    "parentSpanId",
    "ParentSpanId",
    "parent_observation_id",
    "parentObservationId",
];
const START: [&str; 7] = [
    "start_time",
    "startTime",
    "startTimeUnixNano",
    "start_time_unix_nano",
    "timeUnixNano",
    "timestamp",
    "Timestamp",
];
const KIND: [&str; 6] = [
    "run_type",
    "openinference.span.kind",
    "gen_ai.operation.name",
    "span_kind",
    "langfuse.observation.type",
    "type",
];
const INPUT: [&str; 9] = [
    "gen_ai.input.messages",
    "llm.input_messages",
    "gen_ai.prompt",
    "gen_ai.tool.call.arguments",
    "input.value",
    "langfuse.observation.input",
    "langfuse.trace.input",
    "input",
    "inputs",
];
const OUTPUT: [&str; 9] = [
    "gen_ai.output.messages",
    "llm.output_messages",
    "gen_ai.completion",
    "gen_ai.tool.call.result",
    "output.value",
    "langfuse.observation.output",
    "langfuse.trace.output",
    "output",
    "outputs",
];

/// One span, without the history that it repeats.
#[derive(Debug)]
pub struct Span {
    /// The id of its trace.
    pub trace: String,
    /// What it records.
    pub kind: Kind,
    /// When it started, as it is written.
    pub time: Option<String>,
    /// Whether it ended in an error.
    pub has_failed: bool,
    /// Whether its reply may be missing because something was cut or is of an unknown shape.
    pub is_unread: bool,
    /// The last turn of its input and output. For a tool's span, the turn holds only the call.
    pub turn: Turn,
    /// The hashes by which that turn is linked to the turn before it.
    pub link: Option<Link>,
    /// Its step, if it is a call of a model and steps were asked for.
    pub logged: Option<Logged>,
    /// The user's feedback, if it is a score that the user gave.
    pub feedback: Option<String>,
    /// The values of [`DETAILS`].
    pub details: [Option<String>; DETAILS.len()],
}

/// The paths of the fields or attributes that the user chose, in place of the usual ones.
#[derive(Debug, Default)]
pub struct Chosen<'a> {
    /// For the session and the user, who are the first two of [`DETAILS`].
    pub details: [Option<&'a str>; 2],
    /// For the request.
    pub input: Option<&'a str>,
    /// For the reply.
    pub output: Option<&'a str>,
    /// For the user's feedback.
    pub feedback: Option<&'a str>,
    /// Whether the steps are wanted too.
    pub with_steps: bool,
}

fn first<'a>(fields: &Json<'a>, paths: &[&str]) -> Option<Json<'a>> {
    paths.iter().find_map(|path| at(fields, path))
}

fn text(fields: &Json, paths: &[&str]) -> Option<String> {
    let scalar =
        |path: &&str| if path.contains('.') { at(fields, path) } else { get(fields, &[path]).cloned() };
    paths.iter().filter_map(scalar).find(|value| !matches!(value, Json::Object(_))).as_ref().map(json::cell)
}

fn kind_of(fields: &Json) -> Kind {
    let is_root = get(fields, &PARENT).is_none();
    match text(fields, &KIND).unwrap_or_default().to_lowercase().as_str() {
        "llm" | "generation" | "chat" | "text_completion" | "completion" | "generate_content" => Kind::Model,
        "tool" | "execute_tool" => Kind::Tool,
        "retriever" | "retrieval" | "reranker" | "embedding" | "embeddings" | "guardrail" | "evaluator"
        | "event" | "prompt" | "parser" | "create_agent" => Kind::Other,
        "" if get(fields, &["gen_ai.request.model"]).is_some() => Kind::Model,
        _ if is_root => Kind::Root,
        _ => Kind::Step,
    }
}

fn has_failed(fields: &Json) -> bool {
    let status = text(
        fields,
        &["status_code", "statusCode", "StatusCode", "status.code", "status.status_code", "level", "status"],
    );
    status.is_some_and(|status| ["2", "ERROR", "STATUS_CODE_ERROR"].contains(&&*status.to_uppercase()))
        || get(fields, &["error.type"]).is_some()
}

/// The messages under the first of some paths that has any. It is `None` if all that is there is cut or
/// of an unknown shape.
fn messages_at(fields: &Json, paths: &[&str], side: Speaker) -> Option<Vec<Message>> {
    let mut is_unread = false;
    for (path, value) in paths.iter().filter_map(|path| Some((path, at(fields, path)?))) {
        let mut found = Vec::new();
        let read = match side {
            Speaker::User => messages::read(&value, side, &mut found),
            _ => messages::replies(&value).map(|replies| found = replies),
        };
        if read.is_err() {
            is_unread = true;
        } else if !found.is_empty() {
            // In these conventions, each message of the output is one of the model's choices.
            if side != Speaker::User && path.starts_with("gen_ai.") && kind_of(fields) == Kind::Model {
                found.retain(|message| message.has_failed || !message.is_empty());
                found.truncate(1);
            }
            return Some(found);
        }
    }
    (!is_unread).then(Vec::new)
}

/// The messages of a span's input and output, and whether some that matter could not be read.
fn messages_of(fields: &Json, kind: Kind, chosen: &Chosen) -> ([Vec<Message>; 2], bool) {
    let paths = |choice: &Option<_>, usual| {
        if choice.is_some() { choice.as_slice().to_vec() } else { Vec::from(usual) }
    };
    // OpenTelemetry keeps 128 attributes by default, so a long conversation loses some of its messages.
    if text(fields, &["droppedAttributesCount", "dropped_attributes_count"]).is_some_and(|count| count != "0")
    {
        return (Default::default(), true);
    }
    let said = messages_at(fields, &paths(&chosen.input, INPUT), Speaker::User);
    let output = messages_at(fields, &paths(&chosen.output, OUTPUT), Speaker::Assistant);
    let calls = get(fields, &["tool_calls", "toolCalls"]).map_or(Ok(Vec::new()), Call::all_in);
    // An inner step's output may have any shape, and the reply is always in another span too. So failing to
    // read it does not matter.
    let is_unread = (output.is_none() || calls.is_err()) && kind != Kind::Step;
    let (mut said, mut output) = (said.unwrap_or_default(), output.unwrap_or_default());
    // An agent's output may be its whole state, the input included.
    if output.iter().any(|message| message.speaker == Speaker::User) {
        said.clear();
    } else if let Some(calls) = calls.ok().filter(|calls| !calls.is_empty())
        && output.iter().all(|message| message.calls.is_empty())
    {
        output.push(Message { calls, ..Message::empty(Speaker::Assistant) });
    }
    ([said, output], is_unread)
}

/// The step that a model's span records, or `None` if the span lacks either the request or the answer.
fn step(fields: &Json, [said, output]: &[Vec<Message>; 2]) -> Option<Logged> {
    let parsed = |paths| first(fields, paths).map_or(Json::Null, |input| json::unquoted(&input));
    let (input, request) =
        (parsed(&INPUT), parsed(&["input.value", "langfuse.observation.input", "input", "inputs"]));
    let mut transcript = Transcript::default();
    transcript.add(said, records::written(&input, said.len()));
    transcript.answers.clear();
    transcript.add(output, &[]);
    transcript.answers.truncate(1);
    let has_both = !said.is_empty() && !transcript.answers.is_empty();
    has_both.then(|| Logged { transcript, offer: Offer::of(&[&request, fields]), goes_on: false })
}

fn details(fields: &Json, chosen: &Chosen) -> [Option<String>; DETAILS.len()] {
    let mut details = DETAILS.map(|(_, paths)| text(fields, paths));
    // In LangSmith, a session is a whole project.
    if get(fields, &["run_type"]).is_some() {
        details[0] = None;
    }
    for place in METADATA.iter().filter_map(|path| at(fields, path)).map(|place| json::unquoted(&place)) {
        for (found, (_, paths)) in details.iter_mut().zip(DETAILS).take(3) {
            *found = found.take().or_else(|| text(&place, paths));
        }
    }
    for (found, path) in details.iter_mut().zip(chosen.details) {
        if let Some(path) = path {
            *found = text(fields, &[path]);
        }
    }
    details
}

/// The span that some fields describe, unless they name no trace.
pub(super) fn span(fields: &Json, chosen: &Chosen) -> Option<Span> {
    // A row of Langfuse's traces has only an `id`.
    let trace = text(fields, &TRACE).or_else(|| text(fields, &["id"]))?;
    let is_score = get(fields, &["data_type", "dataType"]).is_some();
    let kind = if is_score { Kind::Other } else { kind_of(fields) };
    let (mut has_failed, mut is_unread, mut turn) = (has_failed(fields), false, Turn::default());
    let (mut link, mut logged) = (None, None);
    if kind == Kind::Tool {
        let name = text(fields, &["gen_ai.tool.name", "tool.name", "name"]).unwrap_or_default();
        turn.calls.push(Call::new(name.trim_start_matches("execute_tool "), first(fields, &INPUT).as_ref()));
        has_failed |= first(fields, &OUTPUT).is_some_and(|result| content::is_error(&result));
    } else if kind != Kind::Other {
        let said;
        (said, is_unread) = messages_of(fields, kind, chosen);
        logged = (chosen.with_steps && kind == Kind::Model).then(|| step(fields, &said)).flatten();
        let mut turns = turns::fold(said.into_iter().flatten().collect());
        (link, turn) = (turns::links(&turns).pop(), turns.pop().unwrap_or_default());
    }
    let feedback = match chosen.feedback {
        Some(name) if is_score => text(fields, &SCORE).filter(|_| string(fields, &["name"]) == Some(name)),
        // Langfuse's table of traces has a column for each name of a score, with a list of its values.
        Some(path) => at(fields, path).map(|given| json::unquoted(&given)).and_then(|given| match &given {
            Json::Array(scores) => scores.last().map(json::cell),
            score => Some(json::cell(score)),
        }),
        None => is_score.then(|| feedback(fields)).flatten(),
    };
    let (time, details) = (text(fields, &START), details(fields, chosen));
    Some(Span { trace, kind, time, has_failed, is_unread, turn, link, logged, feedback, details })
}

const SCORE: [&str; 3] = ["string_value", "stringValue", "value"];

/// The value of a Langfuse score that the user gave, and not a model or a reviewer.
fn feedback(score: &Json) -> Option<String> {
    let name = string(score, &["name"])?.to_lowercase();
    let is_users = ["feedback", "thumb", "rating"].iter().any(|word| name.contains(word));
    (is_users && string(score, &["source"]).is_none_or(|source| source == "API"))
        .then(|| text(score, &SCORE))?
}
