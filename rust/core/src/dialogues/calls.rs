//! Tool calls, and the intent and slots that they stand for.

use super::json::{self, Json, get, items, string};

/// The intent of a request that led to no call.
pub const NO_CALL: &str = "no_call";

/// The most calls in one answer. Every predicted call is compared with every expected call, so a limit is
/// needed.
const MOST_CALLS: usize = 500;

const WRAPPERS: [&str; 5] = ["function", "functionCall", "function_call", "toolUse", "custom"];
const ARGUMENTS: [&str; 6] = ["arguments", "args", "input", "parameters", "input_parameters", "kwargs"];

/// A call of a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The id by which the tool's result refers to this call.
    pub id: String,
    /// The tool.
    pub name: String,
    /// Its arguments, as JSON.
    pub arguments: String,
    /// In a test, the arguments that may have any value.
    pub free: Vec<String>,
}

impl Call {
    /// A call with the arguments in a value, which may be JSON in a string.
    pub fn new(name: &str, arguments: Option<&Json>) -> Self {
        let arguments = arguments.map_or("{}".into(), |given| json::spelled(&json::unquoted(given)));
        Self { id: String::new(), name: name.to_owned(), arguments, free: Vec::new() }
    }

    /// Its arguments. They are a string if the tool takes plain text, or if they are not valid JSON.
    pub fn parsed_arguments(&self) -> Json<'_> {
        json::inside(&self.arguments).unwrap_or_else(|| json::text(&self.arguments))
    }

    /// Whether a part of a message is a call.
    pub fn is_in(part: &Json) -> bool {
        const TYPES: [&str; 8] = [
            "tool_use",
            "tool_call",
            "tool-call",
            "function_call",
            "custom_tool_call",
            "mcp_call",
            "mcp_approval_request",
            "mcp_tool_use",
        ];
        let has_arguments = || get(part, &["arguments", "args"]).is_some();
        string(part, &["type"]).map_or_else(has_arguments, |kind| TYPES.contains(&kind))
            || get(part, &WRAPPERS).is_some()
    }

    /// Reads a call from a JSON object. The error says why the object cannot be read.
    pub fn of(item: &Json) -> Result<Self, String> {
        let body = get(item, &WRAPPERS).unwrap_or(item);
        let name = string(body, &["name", "toolName"]).ok_or("holds a tool call with no name")?;
        let arguments = get(body, &ARGUMENTS);
        // If the arguments seem to be under an unknown key, refuse the call rather than read it as having
        // none.
        let is_unknown = |(key, value): &&json::Member| {
            matches!(json::unquoted(value), Json::Object(members) if !members.is_empty())
                && !key.to_lowercase().contains("meta")
        };
        if let (None, Some((key, _))) = (arguments, json::members(body).iter().find(is_unknown)) {
            return Err(format!("holds a call of '{name}' with '{key}', where 'arguments' was expected"));
        }
        let id = [item, body].into_iter().find_map(|place| get(place, &["call_id", "toolUseId", "id"]));
        let free = get(item, &["free"]).map_or(&[][..], |free| match free {
            Json::Array(names) => names,
            name => std::slice::from_ref(name),
        });
        let (id, free) = (id.map(json::cell).unwrap_or_default(), free.iter().map(json::cell).collect());
        Ok(Self { id, free, ..Self::new(name, arguments) })
    }

    /// Reads a list of calls, or a single call. A null or an empty text gives no calls.
    pub fn all_in(value: &Json) -> Result<Vec<Self>, String> {
        match json::unquoted(value) {
            Json::Array(items) if items.len() > MOST_CALLS => {
                Err(format!("holds more than {MOST_CALLS} tool calls at once"))
            }
            Json::Array(items) => Ok(items.iter().map(Self::all_in).collect::<Result<Vec<_>, _>>()?.concat()),
            Json::Str(text) if json::opens_like_objects(&text) => Err(json::CUT.into()),
            Json::Str(text) if ["", "null", "None", "nan"].contains(&text.trim()) => Ok(Vec::new()),
            Json::Null => Ok(Vec::new()),
            item => Ok(vec![Self::of(&json::at(&item, "tool_call").unwrap_or(item))?]),
        }
    }

    /// The call in OpenInference's fields for OpenAI's older `function_call`.
    pub fn of_openinference(message: &Json) -> Vec<Self> {
        let arguments = || get(message, &["function_call_arguments_json"]);
        string(message, &["function_call_name"])
            .map(|name| Self::new(name, arguments()))
            .into_iter()
            .collect()
    }
}

/// Calls as a JSON list that [`Call::all_in`] reads, or nothing if there are none.
pub fn spelled(calls: &[Call]) -> Option<String> {
    let one = |call: &Call| {
        let (name, arguments) = (json::spelled(&json::text(&call.name)), &call.arguments);
        if call.free.is_empty() {
            return format!(r#"{{"name":{name},"arguments":{arguments}}}"#);
        }
        let free = json::spelled(&json::array(call.free.iter().map(|name| json::text(name))));
        format!(r#"{{"name":{name},"arguments":{arguments},"free":{free}}}"#)
    };
    (!calls.is_empty()).then(|| format!("[{}]", calls.iter().map(one).collect::<Vec<_>>().join(",")))
}

/// The intent and the slots of calls that were made together. The order of the calls does not matter.
///
/// The intent is the tools' names, joined by `+`. Each argument becomes a slot. If several different tools
/// are called, a slot's name starts with its tool's name, as in `weather.city`.
pub fn interpretation(calls: &[Call]) -> (String, Vec<(String, String)>) {
    let mut calls: Vec<_> = calls.iter().collect();
    calls.sort_by_key(|call| (&call.name, &call.arguments));
    let mut names: Vec<_> = calls.iter().map(|call| &*call.name).collect();
    names.dedup();
    let mut slots = Vec::new();
    for call in calls {
        let tool = if names.len() > 1 { &call.name } else { "" };
        match call.parsed_arguments() {
            arguments @ Json::Object(_) => flatten(tool, &arguments, &mut slots),
            // A tool may take plain text, and a model may write JSON that is not valid.
            other => flatten(&dotted(tool, "input"), &other, &mut slots),
        }
    }
    (if names.is_empty() { NO_CALL.into() } else { names.join("+") }, slots)
}

/// Two parts of a name, with a dot between if both are there.
pub fn dotted(start: &str, key: &str) -> String {
    if start.is_empty() || key.is_empty() { [start, key].concat() } else { format!("{start}.{key}") }
}

/// Adds a slot for each plain value within a value.
pub fn flatten(name: &str, value: &Json, slots: &mut Vec<(String, String)>) {
    let text = match value {
        Json::Null => return,
        Json::Object(members) => {
            return members.iter().for_each(|(key, value)| flatten(&dotted(name, key), value, slots));
        }
        Json::Array(_) => return items(value).iter().for_each(|item| flatten(name, item, slots)),
        // Models write 2 and 2.0 for the same number.
        Json::Float(number) => number.to_string(),
        other => json::cell(other),
    };
    if !text.trim().is_empty() && !name.is_empty() {
        slots.push((name.to_owned(), text.trim().to_owned()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parallel_calls_mean_the_same_in_any_order() {
        let text = r#"[{"name": "b", "args": {"n": 2.0, "x": null}}, {"name": "a", "args": {"to": {"city": ["Oslo"]}}}]"#;
        let mut calls = Call::all_in(&json::inside(text).unwrap()).unwrap();
        let slots = vec![("a.to.city".into(), "Oslo".into()), ("b.n".into(), "2".into())];
        assert_eq!(interpretation(&calls), ("a+b".into(), slots));
        let forwards = interpretation(&calls);
        calls.reverse();
        assert_eq!(interpretation(&calls), forwards);
    }
}
