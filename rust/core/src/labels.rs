//! A label and its confidence from any cell: a name, a list of names, a model's response, or tool calls.

use crate::dialogues::calls::{self, Call};
use crate::dialogues::json::{self, Json, get, items};
use crate::dialogues::records;

/// What a cell says.
#[derive(Debug, Default, PartialEq)]
pub struct Label {
    /// The label, or several labels joined by `+`. It is `None` if the cell says that there is no label.
    pub name: Option<String>,
    /// Rasa's longer name for a retrieval intent, as in `faq/hours`.
    pub full_name: Option<String>,
    /// How sure the model was, as it is written.
    pub confidence: Option<String>,
    /// The entities of a response or the arguments of calls, as JSON.
    pub slots: Option<String>,
    /// The calls as JSON, if the cell has calls or an LLM's reply.
    pub calls: Option<String>,
    /// The calls as JSON, without the `free` lists that mark which arguments may have any value.
    pub bare_calls: Option<String>,
}

const NAME: [&str; 7] =
    ["name", "topIntent", "displayName", "intent", "label", "prediction", "full_retrieval_intent_name"];
const IN_A_REPLY: [&str; 17] = [
    "role",
    "content",
    "parts",
    "message",
    "choices",
    "candidates",
    "output",
    "kwargs",
    "tool_calls",
    "function",
    "function_call",
    "functionCall",
    "toolUse",
    "arguments",
    "args",
    "input",
    "parameters",
];

/// Reads a cell. If its column `holds_calls`, any list is a list of tool calls.
///
/// The error says why the cell cannot be a label.
pub fn read(cell: &str, holds_calls: bool) -> Result<Label, String> {
    let Some(value) = json::inside(cell).filter(|value| !matches!(value, Json::Str(_))) else {
        return if json::opens_like_objects(cell) {
            Err(json::CUT.into())
        } else {
            Ok(named(Some(cell.into())))
        };
    };
    let first = items(&value).first().unwrap_or(&value);
    let is_object = matches!(first, Json::Object(_));
    if holds_calls
        && (is_object || matches!(first, Json::Array(_)))
        && get(first, &["role", "content", "choices", "tool_calls"]).is_none()
    {
        return Call::all_in(&value).map(|calls| of_calls(&calls));
    }
    if get(first, &IN_A_REPLY).is_some() && get(first, &["intent", "topIntent", "displayName"]).is_none() {
        return records::first_calls(&value).map(|calls| of_calls(&calls));
    }
    // A list of objects is a ranking, with the best first.
    of_value(if is_object { first } else { &value })
}

fn named(name: Option<String>) -> Label {
    Label { name, ..Label::default() }
}

fn of_calls(calls: &[Call]) -> Label {
    let (name, arguments) = calls::interpretation(calls);
    let slot = |(name, value): (String, String)| {
        json::object([("name".into(), Json::Str(name.into())), ("value".into(), Json::Str(value.into()))])
    };
    let slots = Json::Array(arguments.into_iter().map(slot).collect::<Vec<_>>().into());
    let bare: Vec<_> = calls.iter().map(|call| Call { free: Vec::new(), ..call.clone() }).collect();
    let [calls, bare_calls] = [calls, &bare].map(|calls| Some(calls::spelled(calls).unwrap_or("[]".into())));
    Label { slots: Some(json::spelled(&slots)), calls, bare_calls, ..named(Some(name)) }
}

fn of_value(value: &Json) -> Result<Label, String> {
    const NO_NAME: &str = "holds a list or an object with no name in it";
    match value {
        Json::Null => Ok(Label::default()),
        Json::Array(items) if items.iter().any(|item| matches!(item, Json::Array(_) | Json::Object(_))) => {
            Err(NO_NAME.into())
        }
        Json::Array(items) => {
            let mut names: Vec<_> = items.iter().filter_map(|item| of_value(item).ok()?.name).collect();
            names.sort();
            names.dedup();
            Ok(named((!names.is_empty()).then(|| names.join("+"))))
        }
        Json::Object(members) => {
            let says_none = members.is_empty() || members.iter().any(|(key, _)| NAME.contains(&&**key));
            let inner = match get(value, &NAME) {
                Some(inner) => of_value(inner)?,
                None if says_none => Label::default(),
                None => return Err(NO_NAME.into()),
            };
            let text = |place: &Json, keys: &[&str]| get(place, keys).map(json::cell);
            let best = json::list(value, &["intents"]).first().unwrap_or(value);
            let scores = ["confidence", "confidenceScore", "score"];
            Ok(Label {
                full_name: text(value, &["full_retrieval_intent_name"]).or(inner.full_name),
                confidence: text(value, &scores).or_else(|| text(best, &scores)).or(inner.confidence),
                slots: text(value, &["entities", "slots"]).or(inner.slots),
                ..inner
            })
        }
        scalar => Ok(named(Some(json::cell(scalar).trim().to_owned()))),
    }
}
