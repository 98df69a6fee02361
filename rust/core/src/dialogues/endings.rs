//! Whether a model finished its answer. One that was cut short or blocked is a failed call.

use super::json::{self, Json, get, string};

const KEYS: [&str; 5] = ["finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason"];
/// The keys under which LangChain nests a message or its finish reason.
const PLACES: [&str; 4] = ["response_metadata", "generation_info", "data", "kwargs"];

/// How an answer ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The model said all that it had to say.
    Finished,
    /// It stopped to call a tool.
    Called,
    /// Anything else, such as a limit of length or a filter.
    Unfinished,
}

impl Ending {
    /// The ending that a response, a choice or a message states, if it states one.
    pub fn of(object: &Json) -> Option<Self> {
        // Most messages have only a role and content.
        let may_tell = |key: &str| KEYS.contains(&key) || key == "status" || PLACES.contains(&key);
        if !json::members(object).iter().any(|(key, _)| may_tell(key)) {
            return None;
        }
        if let Some(reason) = get(object, &KEYS) {
            return Some(Self::named(&json::cell(reason)));
        }
        // OpenAI's Responses API has a `status` instead. It also puts `incomplete` on the item that was cut
        // short.
        match (string(object, &["status"]), string(object, &["object"])) {
            (Some("completed"), _) => None,
            (Some("incomplete"), _) | (Some(_), Some("response")) => Some(Self::Unfinished),
            _ => PLACES.iter().find_map(|place| Self::of(get(object, &[place])?)),
        }
    }

    fn named(reason: &str) -> Self {
        // Gemini's library writes `FinishReason.STOP` or 1. LangChain concatenates the finish reasons of a
        // stream's chunks, which gives `stopstop`.
        let name = reason.rsplit('.').next().unwrap_or(reason).to_lowercase();
        let starts_with = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        if starts_with(&["tool", "function_call"]) {
            Self::Called
        } else if starts_with(&["stop", "end", "eos", "complete", "pause_turn"]) || name == "1" {
            Self::Finished
        } else {
            Self::Unfinished
        }
    }

    /// Whether an answer with this ending can be used.
    pub fn is_whole(self, has_calls: bool) -> bool {
        self == Self::Finished || (self == Self::Called && has_calls)
    }
}
