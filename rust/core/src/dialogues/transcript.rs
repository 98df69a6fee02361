//! Converts any provider's messages to OpenAI's chat completions format, and finds the model's answers in
//! them.

use std::ops::Range;

use super::calls::{self, Call};
use super::content::Message;
use super::json::{self, Json, get, items, list, string};
use super::messages::Speaker;

/// The role of a message, as a chat completions server knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A prompt.
    System,
    /// The user.
    User,
    /// The model, or a person in its place.
    Assistant,
    /// A tool's result.
    Tool,
}

/// One message of a request.
#[derive(Clone, Debug)]
pub struct Said {
    /// Who it is from.
    pub role: Role,
    /// The message.
    pub json: String,
    /// The ids of its calls or, for a result, of the call that it answers.
    pub ids: Vec<String>,
    /// Whether it is a tool's result that reports an error.
    pub is_error: bool,
}

/// All that the model said and called before the next message from the user or a tool.
#[derive(Debug)]
pub struct Answer {
    /// Its place among the messages. Those before it are its request.
    pub place: Range<usize>,
    /// Its calls as JSON, or nothing if it was cut short or blocked.
    pub calls: Option<String>,
    /// The position of its last message among those that were added.
    pub source: usize,
    /// How many of the user's messages come before it.
    pub turn: usize,
}

/// A conversation.
#[derive(Debug, Default)]
pub struct Transcript {
    /// Its messages.
    pub said: Vec<Said>,
    /// The model's answers.
    pub answers: Vec<Answer>,
    /// How many of the messages are the user's.
    pub turns: usize,
    /// The ids and the tools of the calls that have no result yet.
    pending: Vec<(String, String)>,
    /// How many call ids were generated, for providers whose calls have none.
    made_up: usize,
}

/// The keys of a message that servers take.
const KEYS: [&str; 6] = ["role", "content", "name", "tool_calls", "tool_call_id", "reasoning_content"];

impl Transcript {
    /// Adds messages. `written[i]`, if present, is `messages[i]` as the log wrote it. It is used to keep
    /// messages that are already in OpenAI's format unchanged.
    pub fn add(&mut self, messages: &[Message], written: &[Json]) {
        let has_bot = messages.iter().any(|message| message.speaker == Speaker::Assistant);
        let is_models = |message: &Message| {
            message.speaker == Speaker::Assistant || (message.speaker == Speaker::Agent && !has_bot)
        };
        // The positions of the messages of the answer so far.
        let mut run = Vec::new();
        for (at, message) in messages.iter().enumerate() {
            if !is_models(message) && (message.speaker != Speaker::Nobody || message.prompt.is_some()) {
                self.add_answer(messages, written, &std::mem::take(&mut run));
                self.add_other(message, written.get(at));
            } else if message.has_failed {
                self.add_answer(messages, written, &std::mem::take(&mut run));
                let place = self.said.len()..self.said.len();
                self.answers.push(Answer { place, calls: None, source: at, turn: self.turns });
            } else if is_models(message) {
                // Two replies to the same message are two tries, and the later one counts.
                let is_retry =
                    |&earlier: &usize| message.parent.is_some() && messages[earlier].parent == message.parent;
                run.retain(|earlier| !is_retry(earlier) || !messages[*earlier].calls.is_empty());
                run.push(at);
            }
        }
        self.add_answer(messages, written, &run);
    }

    fn add_answer(&mut self, messages: &[Message], written: &[Json], run: &[usize]) {
        let Some(&source) = run.last() else { return };
        let (start, mut text, mut calls) = (self.said.len(), String::new(), Vec::new());
        for message in run.iter().map(|&at| &messages[at]) {
            super::content::append(&mut text, &message.text);
            calls.extend(message.calls.iter().map(|call| self.with_id(call)));
        }
        match run.iter().map(|&at| as_written(&messages[at], written.get(at)?)).collect::<Option<Vec<_>>>() {
            Some(mut own) => self.said.append(&mut own),
            None => self.said.extend(of_assistant(&text, &calls)),
        }
        self.pending = calls.iter().map(|call| (call.id.clone(), call.name.clone())).collect();
        let calls = Some(calls::spelled(&calls).unwrap_or("[]".into()));
        self.answers.push(Answer { place: start..self.said.len(), calls, source, turn: self.turns });
        // A provider's built-in tools put their results in the same message as the call.
        run.iter().for_each(|&at| self.add_results(&messages[at]));
    }

    fn with_id(&mut self, call: &Call) -> Call {
        self.made_up += usize::from(call.id.is_empty());
        // Mistral's templates take only ids of nine letters and digits.
        let id = if call.id.is_empty() { format!("call{:05}", self.made_up) } else { call.id.clone() };
        Call { id, ..call.clone() }
    }

    fn add_other(&mut self, message: &Message, written: Option<&Json>) {
        self.turns += usize::from(message.speaker == Speaker::User);
        if let Some(own) = written.and_then(|written| as_written(message, written)) {
            self.pending.retain(|(id, _)| !own.ids.contains(id));
            return self.said.push(own);
        }
        self.add_results(message);
        match (message.speaker, &message.prompt) {
            (_, Some(prompt)) => self.said.push(plain(Role::System, prompt)),
            (Speaker::User, _) => self.said.push(plain(Role::User, &message.text)),
            (Speaker::Tool, _) => {}
            _ => self.said.extend(of_assistant(&message.text, &[])),
        }
    }

    /// Adds a message's tool results. Each is paired with a call by id or by tool name, or failing that with
    /// the first call that has no result yet.
    fn add_results(&mut self, message: &Message) {
        for outcome in &message.outcomes {
            let named = self.pending.iter().position(|(id, tool)| [id, tool].contains(&&outcome.of));
            let at = named.or((!self.pending.is_empty()).then_some(0));
            let id = at.map_or_else(|| outcome.of.clone(), |at| self.pending.remove(at).0);
            let members = [("role", "tool"), ("tool_call_id", &id), ("content", &outcome.content)];
            let json =
                json::spelled(&json::object(members.map(|(key, value)| (key.into(), json::text(value)))));
            self.said.push(Said { role: Role::Tool, json, ids: vec![id], is_error: outcome.has_failed });
        }
    }
}

/// A prompt, or what the user said.
pub fn plain(role: Role, text: &str) -> Said {
    let name = if role == Role::System { "system" } else { "user" };
    let message = json::object([("role".into(), json::text(name)), ("content".into(), json::text(text))]);
    Said { role, json: json::spelled(&message), ids: Vec::new(), is_error: false }
}

/// A message of the assistant, unless there is nothing in it.
fn of_assistant(text: &str, calls: &[Call]) -> Option<Said> {
    fn spelled(call: &Call) -> Json<'_> {
        let arguments = Json::Str(json::cell(&call.parsed_arguments()).into());
        let function =
            json::object([("name".into(), json::text(&call.name)), ("arguments".into(), arguments)]);
        json::object([
            ("id".into(), json::text(&call.id)),
            ("type".into(), json::text("function")),
            ("function".into(), function),
        ])
    }
    let content = if text.is_empty() { Json::Null } else { json::text(text) };
    let mut members = vec![("role".into(), json::text("assistant")), ("content".into(), content)];
    members
        .extend((!calls.is_empty()).then(|| ("tool_calls".into(), json::array(calls.iter().map(spelled)))));
    let (json, ids) =
        (json::spelled(&json::object(members)), calls.iter().map(|call| call.id.clone()).collect());
    (!text.is_empty() || !calls.is_empty()).then_some(Said {
        role: Role::Assistant,
        json,
        ids,
        is_error: false,
    })
}

/// The message as the log wrote it, if a server would accept it in that form and read it as nludiv does.
fn as_written(message: &Message, written: &Json) -> Option<Said> {
    let role = match string(written, &["role"])? {
        "system" | "developer" => Role::System,
        "user" => Role::User,
        "assistant" => Role::Assistant,
        "tool" => Role::Tool,
        _ => return None,
    };
    let calls = list(written, &["tool_calls"]);
    let is_text_part =
        |part: &Json| json::members(part).len() == 2 && string(part, &["type"]) == Some("text");
    let has_plain_content = match json::member(written, "content") {
        Some(Json::Str(text)) => role == Role::Tool || !text.starts_with("[{"),
        Some(parts @ Json::Array(_)) => items(parts).iter().all(is_text_part),
        None | Some(Json::Null) => !calls.is_empty(),
        _ => false,
    };
    let id_of_call = |call| {
        string(call, &["id"]).filter(|_| {
            let arguments = get(call, &["function"]).and_then(|function| json::member(function, "arguments"));
            arguments.and_then(json::as_str).is_some()
        })
    };
    let ids: Vec<&str> = match role {
        Role::Tool => vec![string(written, &["tool_call_id"])?],
        _ => calls.iter().map(id_of_call).collect::<Option<_>>()?,
    };
    if !has_plain_content || ids.len() != message.calls.len() + message.outcomes.len() {
        return None;
    }
    let is_sent = |(key, value): &&json::Member| {
        key == "content"
            || (KEYS.contains(&&**key) && *value != Json::Null && (key != "tool_calls" || !calls.is_empty()))
    };
    let json = json::spelled(&json::object(json::members(written).iter().filter(is_sent).cloned()));
    let is_error = message.outcomes.iter().any(|outcome| outcome.has_failed);
    Some(Said { role, json, ids: ids.into_iter().map(String::from).collect(), is_error })
}

/// Messages as a JSON list, without the calls that have no result and the results that have no call.
///
/// Servers refuse those. A log has them where it keeps no results, or only the end of a conversation.
pub fn spelled(messages: &[&Said]) -> String {
    let (mut kept, mut called) = (Vec::new(), Vec::<&String>::new());
    for (at, said) in messages.iter().enumerate() {
        if said.role == Role::Tool {
            kept.extend(called.contains(&&said.ids[0]).then(|| said.json.as_str().into()));
            continue;
        }
        let later = || messages[at + 1..].iter().take_while(|later| later.role == Role::Tool);
        called = said.ids.iter().filter(|id| later().any(|result| result.ids[0] == **id)).collect();
        if called.len() == said.ids.len() {
            kept.push(std::borrow::Cow::from(said.json.as_str()));
        } else if let Some(Ok(mut message)) =
            json::inside(&said.json).map(|json| Message::whole(Speaker::Assistant, &json))
        {
            message.calls.retain(|call| called.contains(&&call.id));
            kept.extend(of_assistant(&message.text, &message.calls).map(|said| said.json.into()));
        }
    }
    format!("[{}]", kept.join(","))
}
