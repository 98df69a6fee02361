//! The messages of OpenAI (chat and Responses), Anthropic, Gemini, Bedrock, LangChain, OpenTelemetry and
//! OpenInference, brought to one shape.

use super::calls::Call;
use super::content::{Message, Outcome, is_error};
use super::endings::Ending;
use super::json::{self, Json, get, items, list, string};
use super::streams;

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speaker {
    /// The assistant's user.
    User,
    /// The assistant.
    Assistant,
    /// A person who answers in place of the assistant.
    Person,
    /// An "agent". This means a person if the conversation also has a bot's messages, and otherwise the
    /// assistant.
    Agent,
    /// A tool, with its result.
    Tool,
    /// A prompt or a notice, which nobody said.
    Nobody,
}

impl Speaker {
    /// The speaker that logs mean by a name.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "user" | "usr" | "u" | "human" | "customer" | "client" | "caller" | "visitor" | "guest"
            | "contact" | "inbound" | "incoming" => Self::User,
            "assistant" | "bot" | "chatbot" | "ai" | "gpt" | "model" | "sys" | "s" | "b" | "outbound"
            | "outgoing" | "template" | "virtual_agent" | "tool_call" | "function_call" => Self::Assistant,
            "human_agent" | "live_agent" | "operator" => Self::Person,
            "agent" => Self::Agent,
            "tool" | "function" | "ipython" | "observation" | "tool_response" => Self::Tool,
            "system" | "developer" | "activity" | "note" | "reasoning" => Self::Nobody,
            _ => {
                let plain = name.trim().to_lowercase().replace([' ', '-'], "_");
                return (plain != name).then(|| Self::named(&plain))?;
            }
        })
    }
}

/// The keys under which requests, responses and traced functions keep their messages, the most reliable
/// first.
const WRAPPERS: [&str; 31] = [
    "messages",
    "contents",
    "choices",
    "candidates",
    "generations",
    "message",
    "new_message",
    "output",
    "outputs",
    "final_output",
    "input",
    "inputs",
    "user_input",
    "user_message",
    "user_query",
    "question",
    "query",
    "prompt",
    "task",
    "answer",
    "reply",
    "response",
    "request",
    "completion",
    "result",
    "content",
    "text",
    "body",
    "kwargs",
    "args",
    "data",
];
/// Adds the messages in any value: a message, a list of them, a request, a response or plain text.
///
/// A message that names no speaker is attributed to `side`. The error says what could not be read, as in
/// "holds ...".
pub fn read(value: &Json, side: Speaker, found: &mut Vec<Message>) -> Result<(), String> {
    match value {
        Json::Str(text) => match json::inside(text) {
            Some(inner) if !is_list_of_numbers(&inner) => read(&inner, side, found)?,
            None if json::opens_like_objects(text) => return Err(json::CUT.into()),
            _ => found.push(Message::of(side, value)?),
        },
        Json::Array(items) => match items.as_slice() {
            // LangChain accepts a `[role, text]` pair as a message.
            [Json::Str(role), text] if Speaker::named(role).is_some() => {
                found.push(Message::said_by(role, &json::object([("content".into(), text.clone())]))?);
            }
            [first, ..] if streams::is_chunk(first) && items.iter().all(streams::is_chunk_or_error) => {
                found.push(streams::joined(items)?);
            }
            [first, ..] if streams::is_event(first) => match streams::response_in(value) {
                Some(response) => read(response, side, found)?,
                None => found.push(Message::failed()),
            },
            [_, ..] if items.iter().all(is_part) => found.push(Message::of(side, value)?),
            items => items.iter().try_for_each(|item| read(item, side, found))?,
        },
        Json::Object(_) => {
            let before = found.len();
            read_object(value, side, found)?;
            let has_calls = || found[before..].iter().any(|message| !message.calls.is_empty());
            if Ending::of(value).is_some_and(|ending| !ending.is_whole(has_calls())) {
                let answer = found[before..].iter().rev().take_while(|m| m.speaker == Speaker::Assistant);
                found.truncate(found.len() - answer.count());
                found.push(Message::failed());
            }
        }
        _ => {}
    }
    Ok(())
}

fn read_object(value: &Json, side: Speaker, found: &mut Vec<Message>) -> Result<(), String> {
    if let Some((role, body)) = role_of(value) {
        found.push(Message::said_by(&role, body)?);
    } else if is_part(value) {
        // Any object may have a `type` key. If reading it as a content part gives nothing, try it as a
        // wrapper around messages.
        let (message, before) = (Message::of(side, value), found.len());
        if !message.as_ref().is_ok_and(|message| !message.is_empty()) {
            read_wrapped(value, side, found)?;
        }
        if found.len() == before {
            found.push(message?);
        }
    } else if get(value, &["parts", "tool_calls"]).is_some() {
        found.push(Message::whole(side, value)?);
    } else if json::members(value).iter().any(|(key, _)| key.starts_with("message.")) {
        json::at(value, "message").map_or(Ok(()), |message| read(&message, side, found))?;
    } else {
        read_wrapped(value, side, found)?;
    }
    Ok(())
}

fn is_list_of_numbers(value: &Json) -> bool {
    !items(value).is_empty() && items(value).iter().all(|item| matches!(item, Json::Int(_) | Json::Float(_)))
}

fn read_wrapped(value: &Json, side: Speaker, found: &mut Vec<Message>) -> Result<(), String> {
    let before = found.len();
    for (key, inner) in WRAPPERS.iter().filter_map(|&key| Some((key, get(value, &[key])?))) {
        match key {
            // Only the first item is read, since the others are alternative answers.
            "choices" | "candidates" | "generations" => {
                let first = items(inner).first().map(|first| items(first).first().unwrap_or(first));
                first.map_or(Ok(()), |first| read(first, side, found))?
            }
            // If there are several string arguments, we cannot tell which one the user typed.
            "args" if items(inner).iter().filter(|item| matches!(item, Json::Str(_))).count() > 1 => {}
            // A result may repeat the request beside the answer.
            "input" | "inputs" | "question" | "query" | "prompt" | "task" | "request"
                if side != Speaker::User => {}
            // In OpenAI's Responses, this holds the settings for text.
            "text" if get(inner, &["format", "verbosity"]).is_some() => {}
            _ => read(inner, side, found)?,
        }
        if found.len() > before {
            break;
        }
    }
    Ok(())
}

/// The messages in a model's output. There are none if it is an error, or a response with no answer.
pub fn replies(output: &Json) -> Result<Vec<Message>, String> {
    let (mut found, value) = (Vec::new(), json::unquoted(output));
    // Only an error object counts as a failure. Plain text that sounds like an error was still shown to the
    // user.
    if matches!(value, Json::Object(_)) && is_error(&value) && get(&value, &["role"]).is_none() {
        return Ok(found);
    }
    // A text such as `[1, 2]` is a reply as it is written.
    read(if is_list_of_numbers(&value) { output } else { &value }, Speaker::Assistant, &mut found)?;
    let is_response =
        get(&value, &["candidates", "promptFeedback", "prompt_feedback", "choices", "object"]).is_some();
    if found.is_empty() && !is_response && !(items(&value).is_empty() && json::members(&value).is_empty()) {
        return Err(NO_MESSAGE.into());
    }
    Ok(found)
}

/// Why a value is not read, if it has no message of any known shape.
pub const NO_MESSAGE: &str = "holds an object with no message in it";

const ROLE: [&str; 4] = ["role", "from", "speaker", "sender"];

/// Whether an item in a list of messages names its speaker, or is a content part, which does not need to.
pub fn names_its_speaker(item: &Json) -> bool {
    let is_message = |inner: &Json| role_of(inner).is_some();
    let is_pair = matches!(items(item), [Json::Str(role), _] if Speaker::named(role).is_some());
    get(item, &ROLE).or(get(item, &["parts"])).is_some()
        || is_message(item)
        || is_part(item)
        || is_pair
        || json::at(item, "message").as_ref().is_some_and(is_message)
}

/// The role that an object names, and the object that has its content.
fn role_of<'v, 'a>(value: &'v Json<'a>) -> Option<(String, &'v Json<'a>)> {
    if let Some(role) = get(value, &ROLE) {
        return Some((json::cell(role), value));
    }
    // LangChain names a class, or a type.
    let (class, body) = match (get(value, &["lc"]), list(value, &["id"]).last()) {
        (Some(_), Some(Json::Str(class))) => (&**class, get(value, &["kwargs"])?),
        _ => (string(value, &["type"])?, get(value, &["data"]).unwrap_or(value)),
    };
    let role = class.trim_end_matches("Chunk").trim_end_matches("Message").to_lowercase();
    ["human", "ai", "tool", "function", "system", "user", "assistant"]
        .contains(&&*role)
        .then_some((role, body))
        .filter(|_| get(body, &["function"]).is_none())
}

/// Whether a value is a part of a message's content, or an item of the Responses API that has no role.
pub fn is_part(value: &Json) -> bool {
    let is_typed =
        string(value, &["type"]).is_some() && get(value, &["message", "messages", "output"]).is_none();
    let is_call = Call::is_in(value) || Outcome::of(value).is_some();
    matches!(value, Json::Object(_)) && role_of(value).is_none() && (is_typed || is_call)
}
