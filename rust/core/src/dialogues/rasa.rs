//! Rasa's events, as messages. `reference/rasa.py` is the Python reference implementation.

use super::json::{self, Json, as_str, member};
use crate::annotation::byte_of;

/// The prefixes of messages that a channel or a program sends in the user's name.
const SIGNALS: [&str; 6] =
    ["/restart", "/session_start", "/session_end", "/silence_timeout", "/vaig_event_", "EXTERNAL: "];

/// The kinds of message, with the numbers of `formats/messages.py`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// What the user said.
    User,
    /// What the assistant said or did.
    #[default]
    Assistant,
    /// What a channel or a program sent in the user's name.
    Aside,
    /// The start of another dialogue.
    Restart,
}

/// What an event says about its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The assistant did not understand.
    Fallback,
    /// Something broke.
    Error,
    /// A person took over.
    HandedOver,
}

/// An event that matters to a dialogue.
#[derive(Debug, Default)]
pub struct Message {
    /// Who it is from.
    pub kind: Kind,
    /// Its timestamp.
    pub time: Option<String>,
    /// A key that is equal for two records of the same event, so that duplicates can be dropped.
    pub identity: Option<String>,
    /// The words, unless they are a button's `payload`.
    pub text: Option<String>,
    /// What a button sent.
    pub payload: Option<String>,
    /// What it says about its turn.
    pub mark: Option<Mark>,
    /// The model's best guess.
    pub intent: Option<String>,
    /// The model's confidence in that intent.
    pub confidence: Option<f64>,
    /// The model's entities, as JSON.
    pub slots: Option<String>,
}

type Read<T> = Result<T, String>;

/// The value of a key as a cell, unless it is absent or null.
fn cell(object: &Json, key: &str) -> Option<String> {
    member(object, key).filter(|value| **value != Json::Null).map(json::cell)
}

/// A nested value, which a text file gives as JSON in a string.
fn decoded<'a>(value: Option<&'a Json<'a>>) -> Read<Json<'a>> {
    match value {
        Some(Json::Str(text)) if text == "null" => Ok(Json::Null),
        Some(Json::Str(text)) => json::inside(text)
            .ok_or_else(|| format!("expected JSON, not '{}'", text.chars().take(40).collect::<String>())),
        _ => Ok(value.cloned().unwrap_or(Json::Null)),
    }
}

fn object<'a>(value: Option<&'a Json<'a>>, name: &str) -> Read<Json<'a>> {
    Some(decoded(value)?)
        .filter(|value| matches!(value, Json::Object(_) | Json::Null))
        .ok_or_else(|| format!("{name} must be an object"))
}

fn objects<'a>(value: Option<&'a Json<'a>>, name: &str) -> Read<Json<'a>> {
    let is_list = |value: &Json| match value {
        Json::Array(items) => items.iter().all(|item| matches!(item, Json::Object(_))),
        _ => *value == Json::Null,
    };
    Some(decoded(value)?).filter(is_list).ok_or_else(|| format!("{name} must be a list of objects"))
}

/// The messages among a tracker's list of events, or of the one event that `record` is.
pub fn read(record: &Json, is_tracker: bool) -> Read<Vec<Message>> {
    let record = decoded(Some(record))?;
    let events = if is_tracker { record } else { json::array([record]) };
    if events == Json::Null {
        return Err("events must be a list of objects".into());
    }
    json::items(&objects(Some(&events), "events")?)
        .iter()
        .filter_map(|event| message(event).transpose())
        .collect()
}

fn message(event: &Json) -> Read<Option<Message>> {
    let name = member(event, "event")
        .and_then(as_str)
        .ok_or("an event must name its type under the key \"event\"")?;
    let (name, said) = (name.trim().to_lowercase(), cell(event, "text"));
    let message = match (name.as_str(), json::string(event, &["flow_id", "name"])) {
        ("user", _) => request(event, said.as_deref().unwrap_or(""))?,
        ("bot", _) => {
            let words = said.clone().filter(|said| !said.is_empty());
            Message { text: words.or_else(|| Some("[attachment]".into())), ..Message::default() }
        }
        ("session_started" | "restart", _) => Message { kind: Kind::Restart, ..Message::default() },
        // The two-stage fallback action runs again once the user has been understood. So only the start of
        // its loop counts as a fallback.
        ("action", Some("action_default_fallback"))
        | ("active_loop", Some("action_two_stage_fallback"))
        | ("flow_started", Some("pattern_cannot_handle")) => marked(Mark::Fallback),
        ("flow_started", Some("pattern_internal_error")) => marked(Mark::Error),
        ("flow_started", Some("pattern_human_handoff")) => marked(Mark::HandedOver),
        _ => return Ok(None),
    };
    // The two-stage fallback logs an accepted message a second time, with a later timestamp but the same id.
    let time = cell(event, "timestamp");
    let id = json::get(event, &["message_id"]).filter(|_| name == "user").map(json::cell);
    let identity = id.as_ref().or(time.as_ref()).filter(|id| !id.is_empty());
    let identity = identity.map(|id| [&name, " ", id, " ", said.as_deref().unwrap_or("")].concat());
    Ok(Some(Message { time, identity, ..message }))
}

fn marked(mark: Mark) -> Message {
    Message { mark: Some(mark), ..Message::default() }
}

/// A user's message, with the model's best guess at it.
fn request(event: &Json, said: &str) -> Read<Message> {
    let is_fallback = |intent: &Json| json::string(intent, &["name"]) == Some("nlu_fallback");
    let parse = object(member(event, "parse_data"), "parse_data")?;
    let top = object(member(&parse, "intent"), "intent")?;
    let ranking = objects(member(&parse, "intent_ranking").filter(|_| is_fallback(&top)), "intent_ranking")?;
    let intent = json::items(&ranking).iter().find(|guess| !is_fallback(guess)).unwrap_or(&top);
    let confidence = match member(intent, "confidence") {
        Some(Json::Float(number)) => Some(*number),
        Some(Json::Int(number)) => Some(*number as f64),
        _ => None,
    };
    let is_signal = SIGNALS.iter().any(|start| said.starts_with(start))
        || member(&object(member(event, "metadata"), "metadata")?, "is_external") == Some(&Json::Bool(true));
    let (words, is_payload) = (Some(said.to_owned()), said.starts_with('/'));
    let (payload, text) = if is_payload { (words, None) } else { (None, words) };
    Ok(Message {
        kind: if is_signal { Kind::Aside } else { Kind::User },
        text,
        payload,
        // The button that sends `/out_of_scope` is how a user rejects the two-stage fallback's guess.
        mark: (is_fallback(&top) || said == "/out_of_scope").then_some(Mark::Fallback),
        intent: json::get(intent, &["full_retrieval_intent_name", "name"]).map(json::cell),
        confidence: confidence.filter(|confidence| (0.0..=1.0).contains(confidence)),
        slots: Some(slots(json::items(&objects(member(&parse, "entities"), "entities")?), said)),
        ..Message::default()
    })
}

/// Converts entities to slots, as JSON. The text is stored trimmed, so spans are shifted past leading white
/// space.
fn slots(entities: &[Json], said: &str) -> String {
    let shift = said.chars().take_while(|c| c.is_whitespace()).count() as i64;
    let (mut slots, mut seen) = (Vec::new(), foldhash::HashSet::default());
    let text = |cell: Option<String>| cell.map_or(Json::Null, |cell| Json::Str(cell.into()));
    for entity in entities {
        let name = cell(entity, "entity");
        let span = match (member(entity, "start"), member(entity, "end")) {
            (Some(&Json::Int(start)), Some(&Json::Int(end))) if shift <= start && start < end => {
                let bytes = byte_of(said, start as usize).zip(byte_of(said.trim_end(), end as usize));
                bytes.map(|(from, to)| (&said[from..to], start - shift, end - shift))
            }
            _ => None,
        };
        let mut members = vec![("name", text(name.clone()))];
        match span {
            // Two extractors often find the same entity.
            Some(span) if !seen.insert((name, span)) => continue,
            Some((words, start, end)) => {
                members.extend([
                    ("value", json::text(words)),
                    ("start", Json::Int(start)),
                    ("end", Json::Int(end)),
                ]);
            }
            None => members.push(("value", text(cell(entity, "value")))),
        }
        slots.push(json::object(members.into_iter().map(|(key, value)| (key.into(), value))));
    }
    json::spelled(&json::array(slots))
}
