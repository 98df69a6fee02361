//! The cells of a log that hold messages: a whole conversation, one model call, or one message.

use super::calls::Call;
use super::content::Message;
use super::json::{self, Json, get};
use super::messages::{self, Speaker};
use super::offer::Offer;
use super::steps::Logged;
use super::streams;
use super::transcript::Transcript;
use super::turns::{self, Link, Turn};

/// The turns of one row of a log.
#[derive(Debug)]
pub struct Conversation {
    /// The turns. If the row is a model call, all but the last are history.
    pub turns: Vec<Turn>,
    /// For each turn, the hash of the conversation up to its end.
    pub ends: Vec<u64>,
    /// The hash of the conversation at the end of the previous model call, if there was one.
    pub follows: Option<u64>,
    /// Three ids from OpenAI's Responses API: of this response, of the previous response, and of the
    /// conversation.
    pub ids: [Option<String>; 3],
    /// Its steps, if they were asked for.
    pub logged: Option<Logged>,
}

/// What the input of a row is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// A list of messages.
    Messages,
    /// Anything that a model is given: messages, a request or text.
    Any,
    /// What the user said, even if that is JSON.
    Text,
}

/// The messages of a row's input. The error says what could not be read, as in "holds ...".
fn requests(value: &Json, holds: Input) -> Result<Vec<Message>, String> {
    let mut said = Vec::new();
    match (holds, value) {
        (Input::Text, _) => said.push(Message::of(Speaker::User, value)?),
        (Input::Messages, Json::Array(items)) if !items.iter().all(messages::names_its_speaker) => {
            return Err("holds a message that is not an object with a speaker; use user or assistant".into());
        }
        (Input::Messages, Json::Array(items)) => {
            for item in items.iter() {
                // An item with no role is the model's in OpenAI's Responses, and the user's in Gemini.
                let side = if get(item, &["parts"]).is_some() { Speaker::User } else { Speaker::Assistant };
                messages::read(item, side, &mut said)?;
            }
        }
        (Input::Messages, Json::Str(_)) => return Err("holds no list of messages in valid JSON".into()),
        _ => {
            messages::read(value, Speaker::User, &mut said)?;
            if said.is_empty() {
                return Err(messages::NO_MESSAGE.into());
            }
        }
    }
    Ok(said)
}

/// The request's messages as the log wrote them. The result is empty unless there are exactly `count`, since
/// only then do they line up with the parsed messages.
pub fn written<'v, 'a>(request: &'v Json<'a>, count: usize) -> &'v [Json<'a>] {
    let listed = json::items(get(request, &["messages", "input"]).unwrap_or(request));
    if listed.len() == count { listed } else { &[] }
}

/// What is needed to read a row's steps, apart from its messages.
#[derive(Clone, Copy)]
pub struct Beside<'v, 'a> {
    /// Its other cells, such as its tools.
    pub cells: &'v Json<'a>,
    /// Whether the row is a call of the model, so that the answers in its input are only history.
    pub is_call: bool,
}

/// Reads a row's `input` and the model's `output`. If `beside` is given, it reads the row's steps too.
pub fn conversation(
    input: Option<&str>,
    holds: Input,
    output: Option<&str>,
    beside: Option<Beside>,
) -> Result<Conversation, String> {
    let text = Json::Str(input.unwrap_or("").into());
    let request = if holds == Input::Text { text } else { json::unquoted(&text) };
    let name = if holds == Input::Messages && output.is_none() { "conversation" } else { "request" };
    let mut said = requests(&request, holds).map_err(|cause| format!("the {name} {cause}"))?;
    let this_turn = said.iter().rev().take_while(|message| message.speaker != Speaker::User);
    let earlier_calls = this_turn.map(|message| message.calls.len()).sum::<usize>();
    let response = output.map_or(Json::Null, |output| json::unquoted(&Json::Str(output.into())));
    let mut reply = messages::replies(&response).map_err(|cause| format!("the reply {cause}"))?;
    if reply.is_empty() && matches!(response, Json::Object(_)) {
        reply.push(Message::failed());
    }
    let last = said.last().filter(|last| last.speaker == Speaker::Assistant && !last.text.is_empty());
    // If the input ends with a reply, the output may repeat that reply or give the expected answer as plain
    // text. Such an output is not added as a further reply.
    let is_extra =
        |last: &Message| matches!(response, Json::Str(_)) || reply.iter().any(|m| m.text == last.text);
    let (mut written, mut history) = (written(&request, said.len()), said.len());
    if let Some(asked) = reply.iter().rposition(|message| message.speaker == Speaker::User) {
        (said, written, history) = (reply, &[], asked);
    } else if last.is_some_and(is_extra) {
        history -= 1;
    } else {
        said.append(&mut reply);
    }
    let response = streams::response_in(&response).unwrap_or(&response);
    let logged = beside.map(|Beside { cells, is_call }| {
        let mut transcript = Transcript::default();
        // A call that got no answer at all has failed.
        let unanswered = (is_call && said.len() == history).then(Message::failed);
        transcript.add(&said, written);
        transcript.add(unanswered.as_slice(), &[]);
        let last = transcript.answers.pop();
        transcript.answers.retain(|answer| !is_call || answer.source >= history);
        transcript.answers.extend(last);
        let places = [&request, cells, response];
        let goes_on = places.iter().any(|place| get(place, &["previous_response_id"]).is_some())
            || get(&request, &["conversation"]).is_some();
        Logged { transcript, offer: Offer::of(&places[usize::from(holds == Input::Text)..]), goes_on }
    });
    let turns = turns::fold(said);
    let links = turns::links(&turns);
    let midway = |link: &Link, calls: usize| link.asked.wrapping_add(calls as u64);
    let mut ends: Vec<_> = links.iter().map(|link| link.after).collect();
    let follows = links
        .last()
        .and_then(|link| if earlier_calls > 0 { Some(midway(link, earlier_calls)) } else { link.before });
    if let (Some(turn), Some(link), Some(end)) = (turns.last(), links.last(), ends.last_mut())
        && !turn.is_answered
        && turn.tools.count() > earlier_calls
    {
        *end = midway(link, turn.tools.count());
    }
    let id = |key| [response, &request].into_iter().find_map(|place| get(place, &[key]));
    let conversation =
        id("conversation").and_then(|given| json::string(given, &["id"]).or(json::as_str(given)));
    let own = get(response, &["id"]).filter(|_| get(response, &["output"]).is_some());
    let ids =
        [own.map(json::cell), id("previous_response_id").map(json::cell), conversation.map(String::from)];
    Ok(Conversation { turns, ends, follows, ids, logged })
}

/// Converts any provider's request to OpenAI's chat completions format. The request need not have messages.
pub fn converted(request: &Json) -> Result<String, String> {
    if json::members(request).is_empty() {
        return Err(json::CUT.into());
    }
    let has_messages =
        get(request, &["messages", "contents", "input"]).is_some_and(|given| *given != json::array([]));
    let said = if has_messages { requests(request, Input::Any)? } else { Vec::new() };
    let mut transcript = Transcript::default();
    transcript.add(&said, written(request, said.len()));
    Ok(Offer::of(&[request]).request(&transcript.said.iter().collect::<Vec<_>>()))
}

/// The tool calls that a model's output makes before it gets any result.
pub fn first_calls(output: &Json) -> Result<Vec<Call>, String> {
    let last = turns::fold(messages::replies(output)?).pop().filter(|turn| turn.has_message);
    last.map(|turn| turn.calls)
        .ok_or_else(|| "holds no answer, since it was cut short or blocked, or failed".into())
}

/// Reads a message that has a row of its own. If `is_nested`, the content is parsed as JSON rather than taken
/// as text.
pub fn message(
    role: &str,
    content: Option<&str>,
    is_nested: bool,
    [calls, call_id]: [Option<&str>; 2],
) -> Result<Message, String> {
    let content = content.map(|cell| Json::Str(cell.into()));
    let content = content.map(|cell| if is_nested { json::unquoted(&cell) } else { cell });
    if is_nested && content.as_ref().and_then(json::as_str).is_some_and(json::opens_like_objects) {
        return Err(json::CUT.into());
    }
    let cells = [
        ("content", content),
        ("tool_calls", calls.map(json::text)),
        ("tool_call_id", call_id.map(json::text)),
    ];
    let members = cells.into_iter().filter_map(|(key, cell)| Some((key.into(), cell?)));
    Message::said_by(role, &json::object(members))
}
