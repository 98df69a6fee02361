//! A streamed answer that was logged as the list of its chunks, as OpenAI and Gemini send them.

use super::calls::Call;
use super::content::Message;
use super::endings::Ending;
use super::json::{self, Json, get, list, string};
use super::messages::Speaker;

/// Whether a value is a chunk of a stream. The last one may hold only the count of tokens.
pub fn is_chunk(value: &Json) -> bool {
    let has_delta = list(value, &["choices"]).iter().all(|choice| get(choice, &["delta"]).is_some());
    get(value, &["candidates"]).is_some() || (get(value, &["choices"]).is_some() && has_delta)
}

/// A stream that breaks off may end in an error.
pub fn is_chunk_or_error(value: &Json) -> bool {
    is_chunk(value) || get(value, &["error"]).is_some()
}

/// Whether a value is an event in a stream of OpenAI's Responses.
pub fn is_event(value: &Json) -> bool {
    string(value, &["type"]).is_some_and(|kind| kind.starts_with("response."))
}

/// The whole response, which the last event of a Responses stream holds unless the stream broke off.
pub fn response_in<'v, 'a>(events: &'v Json<'a>) -> Option<&'v Json<'a>> {
    get(json::items(events).last().filter(|last| is_event(last))?, &["response"])
}

/// The message that some chunks add up to. Only the first choice counts.
pub fn joined(chunks: &[Json]) -> Result<Message, String> {
    let (mut text, mut calls) = (String::new(), Vec::new());
    // OpenAI's calls come in pieces: each one's index, id, name and arguments so far.
    let mut pieces = Vec::<(Option<&Json>, [String; 3])>::new();
    let choices = chunks.iter().flat_map(|chunk| list(chunk, &["choices", "candidates"]));
    let is_first = |choice: &&Json| get(choice, &["index"]).is_none_or(|index| *index == Json::Int(0));
    let choices = choices.filter(is_first);
    for delta in choices.clone().filter_map(|choice| get(choice, &["delta", "content"])) {
        text += string(delta, &["content", "refusal"]).unwrap_or("");
        for part in
            list(delta, &["parts"]).iter().filter(|part| get(part, &["thought"]) != Some(&Json::Bool(true)))
        {
            text += string(part, &["text"]).unwrap_or("");
            calls.extend(Call::is_in(part).then(|| Call::of(part)).transpose()?);
        }
        for piece in list(delta, &["tool_calls"]).iter().chain(get(delta, &["function_call"])) {
            let (index, function) = (get(piece, &["index"]), get(piece, &["function"]).unwrap_or(piece));
            let at = pieces.iter().position(|(own, _)| *own == index).unwrap_or(pieces.len());
            if at == pieces.len() {
                pieces.push((index, Default::default()));
            }
            let more =
                [string(piece, &["id"]), string(function, &["name"]), string(function, &["arguments"])];
            pieces[at].1.iter_mut().zip(more).for_each(|(so_far, more)| *so_far += more.unwrap_or(""));
        }
    }
    for (_, [id, name, arguments]) in pieces {
        let members = [("id", id), ("name", name), ("arguments", arguments)];
        calls.push(Call::of(&json::object(members.map(|(key, text)| (key.into(), Json::Str(text.into())))))?);
    }
    let mut message = Message::of(Speaker::Assistant, &Json::Str(text.into()))?;
    message.calls.append(&mut calls);
    // OpenAI's chunks have an empty `finish_reason` until the last one.
    let awaits_ending = |choice: &Json| json::members(choice).iter().any(|(key, _)| key == "finish_reason");
    let is_whole = match choices.clone().filter_map(Ending::of).next_back() {
        Some(ending) => ending.is_whole(!message.calls.is_empty()),
        None => !choices.clone().any(awaits_ending),
    };
    Ok(if is_whole && chunks.iter().all(is_chunk) { message } else { Message::failed() })
}
