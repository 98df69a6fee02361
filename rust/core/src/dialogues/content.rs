//! What one message holds: words, tool calls and the results of tools.

use super::calls::Call;
use super::json::{self, Json, get, items, string};
use super::messages::{Speaker, is_part};

/// What a tool gave back.
#[derive(Debug)]
pub struct Outcome {
    /// The id of the call, or else the tool's name.
    pub of: String,
    /// What the tool gave back.
    pub content: String,
    /// Whether it is an error.
    pub has_failed: bool,
}

/// One message.
#[derive(Debug)]
pub struct Message {
    /// Who it is from.
    pub speaker: Speaker,
    /// What was said, without reasoning.
    pub text: String,
    /// The words of a system prompt.
    pub prompt: Option<String>,
    /// The tools that it calls.
    pub calls: Vec<Call>,
    /// The results of tools that it holds.
    pub outcomes: Vec<Outcome>,
    /// Whether it is a placeholder for an answer that was cut short or blocked.
    pub has_failed: bool,
    /// The id of the message that it answers.
    pub parent: Option<String>,
    /// Its time, its label and the user's feedback on it, as they are written.
    pub notes: [Option<String>; 3],
}

const CONTENT: [&str; 8] = ["content", "parts", "contents", "refusal", "text", "value", "message", "audio"];
const CALL_ID: [&str; 6] = ["tool_call_id", "tool_use_id", "toolUseId", "call_id", "id", "name"];

const TEXT_PARTS: [&str; 6] = ["text", "input_text", "output_text", "refusal", "output_audio", "input_audio"];
/// A content part is ignored if its type or key contains one of these words, since it holds no speech or
/// call.
const SILENT: &str = "image|audio|video|file|document|data|blob|uri|media|thought|thinking|reasoning|cache|search|\
    citation|source|step|guard|code|list_tools|approval|reference|server_tool|compaction|fetch";

/// Parses a text that is a JSON list of content parts. Returns `None` for other text, such as JSON that a
/// user typed.
fn parts_in(text: &str) -> Option<Json<'_>> {
    let is_known =
        |part: &Json| is_part(part) || (json::members(part).len() == 1 && string(part, &["text"]).is_some());
    let has_content = |part: &Json| {
        get(part, &["text", "content", "refusal", "thinking", "image_url", "source"]).is_some()
            || Call::is_in(part)
            || Outcome::of(part).is_some()
    };
    let parts = text.starts_with('[').then(|| json::inside(text))??;
    (items(&parts).iter().all(is_known) && items(&parts).iter().any(has_content)).then_some(parts)
}

impl Message {
    /// A message with nothing in it.
    pub fn empty(speaker: Speaker) -> Self {
        let (text, calls, outcomes) = (String::new(), Vec::new(), Vec::new());
        let (prompt, parent, notes) = Default::default();
        Self { speaker, text, prompt, calls, outcomes, has_failed: false, parent, notes }
    }

    /// What takes the place of an answer that was cut short or blocked.
    pub fn failed() -> Self {
        Self { has_failed: true, ..Self::empty(Speaker::Assistant) }
    }

    /// Whether nothing was said, called or given back.
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.calls.is_empty() && self.outcomes.is_empty()
    }

    /// A message with some content. The error says what could not be read.
    pub fn of(speaker: Speaker, content: &Json) -> Result<Self, String> {
        let mut message = Self::empty(speaker);
        if !matches!(speaker, Speaker::Tool | Speaker::Nobody) {
            message.add(content)?;
        }
        if message.text.is_empty() && !message.calls.is_empty() {
            message.speaker = Speaker::Assistant;
        } else if !message.outcomes.is_empty() && message.text.is_empty() {
            // Anthropic and Gemini send a tool's result as the user.
            message.speaker = Speaker::Tool;
        }
        Ok(message)
    }

    /// A message from an object, and the role that the log names for it.
    pub fn said_by(role: &str, body: &Json) -> Result<Self, String> {
        let unknown = || format!("holds the unknown speaker '{role}'; use user or assistant");
        let speaker = Speaker::named(role).ok_or_else(unknown)?;
        if ["system", "developer"].contains(&&*role.to_lowercase()) {
            let prompt = get(body, &CONTENT).map(json::plain_text);
            return Ok(Self { prompt, ..Self::empty(speaker) });
        }
        // ShareGPT has a role for calls, whose content is their JSON.
        match get(body, &CONTENT).filter(|_| role.ends_with("_call")) {
            Some(calls) => Ok(Self { calls: Call::all_in(calls)?, ..Self::empty(speaker) }),
            None => Self::whole(speaker, body),
        }
    }

    /// A message from an object with content, tool calls and notes.
    pub fn whole(speaker: Speaker, body: &Json) -> Result<Self, String> {
        let is_filled = |value: &&Json| !matches!(value, Json::Array(items) if items.is_empty());
        let extras = || get(body, &["additional_kwargs"]);
        let content = CONTENT.iter().find_map(|key| get(body, &[key]).filter(is_filled));
        let content = content.or_else(|| get(extras()?, &["refusal"])).unwrap_or(&Json::Null);
        let mut message = Self::of(speaker, content)?;
        if speaker == Speaker::Tool {
            message.outcomes.extend(items(content).iter().filter_map(Outcome::of));
            if message.outcomes.is_empty() {
                message.outcomes.push(Outcome::new(body, content));
            }
        } else {
            // LangChain repeats its calls in the content and in the extras, where they may be unfinished.
            let invalid = get(body, &["invalid_tool_calls"]).filter(is_filled);
            let places = [Some(body), extras().filter(|_| invalid.is_none())];
            let keys = ["tool_calls", "toolCalls", "function_call"];
            let listed = places.into_iter().flatten().find_map(|place| get(place, &keys).filter(is_filled));
            let mut calls = listed.map_or_else(|| Ok(Call::of_openinference(body)), Call::all_in)?;
            calls.append(&mut invalid.map_or(Ok(Vec::new()), Call::all_in)?);
            message.calls = if calls.is_empty() { message.calls } else { calls };
        }
        if message.is_empty() && speaker != Speaker::Nobody {
            check_keys(body)?;
        }
        message.parent = get(body, &["parent", "parent_id", "parentId", "parentMessageId"]).map(json::cell);
        let feedback = get(body, &["feedback", "user_feedback", "thumbs", "rating"])
            .map(|given| get(given, &["rating", "value", "score"]).unwrap_or(given));
        message.notes = [get(body, &["time", "timestamp", "created_at"]), get(body, &["label"]), feedback]
            .map(|note| note.map(json::cell));
        Ok(message)
    }

    fn add(&mut self, content: &Json) -> Result<(), String> {
        match content {
            Json::Null => Ok(()),
            Json::Str(text) => match parts_in(text) {
                Some(parts) => self.add(&parts),
                None => self.say(text),
            },
            Json::Array(parts) => parts.iter().try_for_each(|part| self.add(part)),
            Json::Object(_) => self.add_part(content),
            number => self.say(&json::cell(number)),
        }
    }

    fn add_part(&mut self, part: &Json) -> Result<(), String> {
        let kind = string(part, &["type"]);
        let is_text = kind.is_none_or(|kind| TEXT_PARTS.contains(&kind));
        let text =
            get(part, &["text", "content", "refusal", "transcript", "value", "parts"]).filter(|_| is_text);
        if Call::is_in(part) {
            self.calls.push(Call::of(part)?);
        } else if let Some(outcome) = Outcome::of(part) {
            self.outcomes.push(outcome);
        } else if let Some(inner) = json::at(part, "message_content") {
            self.add(&inner)?;
        } else if let Some(text) = text {
            if get(part, &["thought"]) != Some(&Json::Bool(true)) {
                self.add(text)?;
            }
        } else if let Some(kind) = kind.filter(|kind| !is_text && !is_silent(kind)) {
            return Err(format!("holds a part of the unknown type '{kind}'"));
        } else if kind.is_none() {
            check_keys(part)?;
        }
        Ok(())
    }

    /// Adds words. Some models write their reasoning, their calls and the results of tools in tags.
    fn say(&mut self, text: &str) -> Result<(), String> {
        let mut rest = text.trim();
        if memchr::memchr(b'<', rest.as_bytes()).is_none() {
            append(&mut self.text, rest);
            return Ok(());
        }
        if self.speaker == Speaker::User {
            while let Some(opened) = rest.strip_prefix("<tool_response>") {
                let (result, after) = opened.split_once("</tool_response>").unwrap_or((opened, ""));
                self.outcomes.push(Outcome::new(&Json::Null, &Json::Str(result.trim().into())));
                rest = after.trim_start();
            }
        } else {
            rest = without_reasoning(rest);
            while let Some((before, opened)) = rest.split_once("<tool_call>")
                && (json::opens_like_objects(opened) || opened.trim_start().starts_with("<function"))
            {
                let (call, after) = opened.split_once("</tool_call>").unwrap_or((opened, ""));
                append(&mut self.text, before.trim());
                self.calls.append(&mut Call::all_in(&Json::Str(call.trim().into()))?);
                rest = after;
            }
            if rest.starts_with("<function") {
                return Err("holds a tool call in tags of an unknown kind".into());
            }
        }
        append(&mut self.text, rest.trim());
        Ok(())
    }
}

fn is_silent(name: &str) -> bool {
    let name = name.to_lowercase();
    SILENT.split('|').any(|word| name.contains(word))
}

/// Checks a message or a part from which nothing was read. It fails if the object has no known key for
/// content but has a value under an unknown key, since the words may be there.
fn check_keys(object: &Json) -> Result<(), String> {
    const KNOWN: &str = "role|from|speaker|sender|type|id|name|index|time|timestamp|at|label|status|feedback|rating|parent|\
        reason|kwargs|metadata|usage|calls|model|annotations|example";
    let members = json::members(object);
    let is_unknown = |(key, value): &&json::Member| {
        let is_filled = matches!(value, Json::Str(text) if !text.is_empty())
            || !items(value).is_empty()
            || !json::members(value).is_empty();
        is_filled
            && !is_silent(key)
            && !key.ends_with("Id")
            && !key.split('_').any(|word| KNOWN.split('|').any(|known| known == word))
    };
    let has_place_for_words = members.iter().any(|(key, _)| CONTENT.contains(&&**key));
    match members.iter().find(is_unknown).filter(|_| !has_place_for_words) {
        Some((key, _)) => {
            Err(format!("holds a message with '{key}', where 'content' or 'text' was expected"))
        }
        None => Ok(()),
    }
}

/// Adds a line to a text.
pub fn append(text: &mut String, line: &str) {
    if !text.is_empty() && !line.is_empty() {
        text.push('\n');
    }
    text.push_str(line);
}

/// A reply without the reasoning that some models put first.
fn without_reasoning(text: &str) -> &str {
    for (open, close) in
        [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("<reasoning>", "</reasoning>")]
    {
        match (text.trim_start().starts_with(open), text.split_once(close)) {
            (true, ended) => return ended.map_or("", |(_, reply)| reply),
            // Some chat templates put the opening tag in the prompt, so the reply has only the closing tag. A
            // closing tag after a space or a quotation mark is merely being mentioned.
            (false, Some((before, reply)))
                if !before.contains(open) && !before.ends_with([' ', '`', '"', '\'']) =>
            {
                return reply;
            }
            _ => {}
        }
    }
    text
}

impl Outcome {
    /// The result of a tool, if a part of a message is one.
    pub fn of(part: &Json) -> Option<Self> {
        let is_result = |kind: &str| {
            ["tool_result", "tool-result", "tool-return", "call_output", "call_response"]
                .iter()
                .any(|end| kind.ends_with(end))
        };
        let body = get(part, &["functionResponse", "function_response", "toolResult"]).or(string(
            part,
            &["type"],
        )
        .is_some_and(is_result)
        .then_some(part))?;
        Some(Self::new(body, get(body, &["response", "output", "result", "content"]).unwrap_or(&Json::Null)))
    }

    fn new(body: &Json, content: &Json) -> Self {
        let of = get(body, &CALL_ID).map(json::cell).unwrap_or_default();
        Self { of, content: json::plain_text(content), has_failed: says_error(body) || is_error(content) }
    }
}

fn says_error(object: &Json) -> bool {
    let is_set = |value: &Json| match value {
        Json::Bool(is_set) => *is_set,
        Json::Int(code) => *code != 0,
        Json::Array(items) => !items.is_empty(),
        _ => true,
    };
    get(object, &["is_error", "isError", "error"]).is_some_and(is_set)
        || string(object, &["status"]).is_some_and(|status| ["error", "failed"].contains(&status))
}

/// Whether a tool's result is an error. OpenAI's messages have no flag for that, so the content must show it.
pub fn is_error(result: &Json) -> bool {
    const OPENINGS: [&str; 6] =
        ["error:", "error executing", "error calling", "an error occurred", "exception:", "traceback (most"];
    match result {
        Json::Str(text) => {
            let opens_with =
                |start: &&str| text.get(..start.len()).is_some_and(|t| t.eq_ignore_ascii_case(start));
            OPENINGS.iter().any(opens_with) || json::inside(text).is_some_and(|inner| is_error(&inner))
        }
        Json::Array(parts) => parts.first().and_then(|part| get(part, &["text"])).is_some_and(is_error),
        _ => says_error(result),
    }
}
