//! Looking things up in JSON as exporters write it: with dotted keys, and with JSON inside strings.

use std::borrow::Cow;
use std::sync::Arc;

use jiter::JsonErrorType;
pub use jiter::JsonValue as Json;

/// A key of an object, and its value.
pub type Member<'a> = (Cow<'a, str>, Json<'a>);

/// Dotted keys are nested no deeper than this.
const DEEPEST: usize = 32;

/// The value that a text spells, if it is a JSON object, array or string.
pub fn inside(text: &str) -> Option<Json<'_>> {
    if !text.trim_start().starts_with(['{', '[', '"']) {
        return None;
    }
    match Json::parse(text.as_bytes(), true) {
        Err(error) if error.error_type == JsonErrorType::NumberOutOfRange => {
            Json::parse(&with_long_numbers_quoted(text), true).ok().map(Json::into_static)
        }
        parsed => parsed.ok(),
    }
}

/// The error for a text that looks like an object ([`opens_like_objects`]) but that [`inside`] cannot parse.
pub const CUT: &str = "holds an object that is cut short, or is not written as JSON";

/// Whether a text starts as an object or a list of objects does: in JSON, in a raw stream of events, or as
/// Python prints a dictionary or a library's response.
pub fn opens_like_objects(text: &str) -> bool {
    let text = text.trim_start_matches(['[', ' ', '\n']);
    let after_name = text.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let opened = text.strip_prefix("data: ").unwrap_or(text).strip_prefix('{');
    opened.is_some_and(|rest| rest.trim_start().starts_with(['"', '\'']))
        || ["(id='", "(content=", "(candidates="].iter().any(|start| after_name.starts_with(start))
}

/// Puts quotes around very long integers. The parser refuses integers of more than 64 bits, and some ids are
/// that long.
fn with_long_numbers_quoted(text: &str) -> Vec<u8> {
    let is_numeric = |byte: &u8| b"0123456789+-.eE".contains(byte);
    let (mut quoted, mut is_in_string, mut is_escaped) = (Vec::new(), false, false);
    for run in text.as_bytes().chunk_by(|a, b| is_numeric(a) && is_numeric(b)) {
        let is_long_integer = run.len() > 18 && run[1..].iter().all(u8::is_ascii_digit);
        let mark: &[u8] = if is_long_integer && !is_in_string { b"\"" } else { b"" };
        quoted.extend(mark.iter().chain(run).chain(mark));
        is_in_string ^= run == b"\"" && !is_escaped;
        is_escaped = run == b"\\" && !is_escaped;
    }
    quoted
}

/// Parses a string that holds JSON, and returns any other value as it is. It repeats, since some exports
/// encode JSON as a string two or three times.
pub fn unquoted<'a>(value: &Json<'a>) -> Json<'a> {
    let parsed = match value {
        Json::Str(Cow::Borrowed(text)) => inside(text),
        Json::Str(Cow::Owned(text)) => inside(text).map(Json::into_static),
        _ => None,
    };
    parsed.map_or_else(|| value.clone(), |parsed| unquoted(&parsed))
}

/// The members of an object. Any other value has none.
pub fn members<'v, 'a>(value: &'v Json<'a>) -> &'v [Member<'a>] {
    if let Json::Object(members) = value { members } else { &[] }
}

/// The items of an array. Any other value has none.
pub fn items<'v, 'a>(value: &'v Json<'a>) -> &'v [Json<'a>] {
    if let Json::Array(items) = value { items } else { &[] }
}

fn is_blank(value: &Json) -> bool {
    matches!(value, Json::Null) || matches!(value, Json::Str(text) if text.is_empty())
}

/// The value of the first of some keys that an object has, and that is neither null nor an empty string.
pub fn get<'v, 'a>(object: &'v Json<'a>, keys: &[&str]) -> Option<&'v Json<'a>> {
    let members = members(object);
    keys.iter()
        .find_map(|key| members.iter().rfind(|(name, value)| name == key && !is_blank(value)))
        .map(|m| &m.1)
}

/// The value that [`get`] finds, if it is a string.
pub fn string<'v>(object: &'v Json, keys: &[&str]) -> Option<&'v str> {
    as_str(get(object, keys)?)
}

/// A value, if it is a string.
pub fn as_str<'v>(value: &'v Json) -> Option<&'v str> {
    if let Json::Str(text) = value { Some(text) } else { None }
}

/// The items of the array under the first of some keys.
pub fn list<'v, 'a>(object: &'v Json<'a>, keys: &[&str]) -> &'v [Json<'a>] {
    get(object, keys).map_or(&[], items)
}

/// A value as JSON.
pub fn spelled(value: &Json) -> String {
    String::from_utf8_lossy(&value.to_json()).into_owned()
}

/// A string as it is, and any other value as JSON.
pub fn cell(value: &Json) -> String {
    if let Json::Str(text) = value { text.to_string() } else { spelled(value) }
}

/// An object of some members.
pub fn object<'a>(members: impl IntoIterator<Item = Member<'a>>) -> Json<'a> {
    Json::Object(Arc::new(members.into_iter().collect()))
}

/// An array of some items.
pub fn array<'a>(items: impl IntoIterator<Item = Json<'a>>) -> Json<'a> {
    Json::Array(Arc::new(items.into_iter().collect()))
}

/// A string.
pub fn text(text: &str) -> Json<'_> {
    Json::Str(text.into())
}

/// The value of a key, even if it is null or empty. If the key comes twice, the last value counts.
pub fn member<'v, 'a>(object: &'v Json<'a>, key: &str) -> Option<&'v Json<'a>> {
    members(object).iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
}

/// The text of a list of content parts, joined by line breaks. Returns `None` if the value has no text parts.
pub fn text_of_parts(value: &Json) -> Option<String> {
    let parts = items(get(value, &["parts"]).unwrap_or(value));
    let words = |part| match string(part, &["type"]) {
        Some("text" | "input_text" | "output_text") => string(part, &["text", "content"]).map(String::from),
        // Bedrock's and Gemini's parts have one key.
        None if members(part).len() == 1 => get(part, &["text", "json"]).map(cell),
        _ => None,
    };
    let found: Vec<_> = parts.iter().filter_map(words).collect();
    (!found.is_empty()).then(|| found.join("\n"))
}

/// The text of a prompt or a tool's result: that of its content parts if it has any, or else the whole value.
pub fn plain_text(value: &Json) -> String {
    if *value == Json::Null { String::new() } else { text_of_parts(value).unwrap_or_else(|| cell(value)) }
}

/// The value at a dotted path, whether an object spells the path as one key, as nested objects, or as the
/// start of longer keys such as `llm.input_messages.0.message.role`.
pub fn at<'a>(value: &Json<'a>, path: &str) -> Option<Json<'a>> {
    let mut below = Vec::new();
    for (key, value) in members(value).iter().filter(|(_, value)| !is_blank(value)) {
        if key == path {
            return Some(value.clone());
        } else if let Some(rest) = after(key, path) {
            below.push((rest, value));
        } else if let Some(found) = after(path, key).and_then(|rest| at(&unquoted(value), rest)) {
            return Some(found);
        }
    }
    (!below.is_empty()).then(|| nested(&mut below, 0))
}

fn after<'k>(key: &'k str, start: &str) -> Option<&'k str> {
    key.strip_prefix(start)?.strip_prefix('.')
}

/// Dotted keys as nested objects, and as arrays where the keys are numbers.
fn nested<'a>(flat: &mut [(&str, &Json<'a>)], depth: usize) -> Json<'a> {
    fn split(key: &str) -> (&str, &str) {
        key.split_once('.').unwrap_or((key, ""))
    }
    if flat[0].0.is_empty() || depth == DEEPEST {
        return flat[0].1.clone();
    }
    // Sort by length first, so that the index 2 comes before 10.
    flat.sort_by_key(|&(key, _)| (split(key).0.len(), split(key).0));
    let is_array = flat.iter().all(|(key, _)| split(key).0.bytes().all(|byte| byte.is_ascii_digit()));
    let groups = flat.chunk_by_mut(|a, b| split(a.0).0 == split(b.0).0).map(|group| {
        let name = split(group[0].0).0;
        group.iter_mut().for_each(|(key, _)| *key = split(key).1);
        (name, nested(group, depth + 1))
    });
    if is_array {
        array(groups.map(|(_, value)| value))
    } else {
        object(groups.map(|(name, value)| (name.to_owned().into(), value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_number_keeps_its_digits() {
        let value = inside(r#"["\\\"12345678901234567890123", 12345678901234567890123]"#).unwrap();
        assert_eq!(cell(&items(&value)[1]), "12345678901234567890123");
    }

    #[test]
    fn a_path_is_found_however_it_is_spelled() {
        for text in [
            r#"{"a.b": [{"c": 1}, {"c": 2}]}"#,
            r#"{"a": "{\"b\": [{\"c\": 1}, {\"c\": 2}]}"}"#,
            r#"{"a.b.10.c": 2, "a.bc": 0, "a.b.9.c": 1}"#,
        ] {
            assert_eq!(spelled(&at(&inside(text).unwrap(), "a.b").unwrap()), r#"[{"c":1},{"c":2}]"#);
        }
    }
}
