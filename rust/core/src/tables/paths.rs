//! Paths into JSON, such as `.response.intents[0].intent`.
//!
//! A key matches in any case, with or without underscores, and may itself hold dots. `[-1]` is the last item
//! of a list and `[*]` each of them. A string that holds JSON is entered like the value that it spells.

use jiter::{Jiter, JiterError, Peek};

use super::json::{Value, next_cell};

/// The kind and the text of the value that `path` leads to in `json`. A path with `[*]` gives a JSON list of
/// all matches or, if `is_joined`, a text with one match to a line.
pub fn follow(json: &str, path: &str, is_joined: bool) -> Option<(u8, String)> {
    let mut found = Vec::new();
    // A cell that is not JSON has nothing at any path.
    walk(json, path, &mut found).ok()?;
    let cell = |raw: &str| -> Option<(u8, String)> {
        let value: Value = next_cell(raw, &mut Jiter::new(raw.as_bytes()).with_allow_inf_nan()).ok()?;
        value.map(|(kind, text)| (kind, text.into_owned()))
    };
    if found.is_empty() || !path.contains("[*]") {
        cell(found.first()?)
    } else if is_joined {
        let lines: Vec<_> = found.iter().filter_map(|raw| Some(cell(raw)?.1)).collect();
        Some((super::json::kind::TEXT, lines.join("\n")))
    } else {
        Some((super::json::kind::NESTED, format!("[{}]", found.join(","))))
    }
}

/// Adds the JSON text of each match to `found`.
fn walk(json: &str, path: &str, found: &mut Vec<String>) -> Result<(), JiterError> {
    if path.is_empty() {
        found.push(json.to_owned());
        return Ok(());
    }
    let mut parser = Jiter::new(json.as_bytes()).with_allow_inf_nan();
    let skip = |parser: &mut Jiter| {
        let (peek, start) = (parser.peek()?, parser.current_index());
        parser.known_skip(peek).map(|()| &json[start..parser.current_index()])
    };
    match (parser.peek()?, path.strip_prefix('[').and_then(|rest| rest.split_once(']'))) {
        (Peek::String, _) => drop(walk(parser.known_str()?, path, found)),
        (Peek::Object, None) => {
            let (before, mut key) = (found.len(), parser.known_object()?.map(|key| after_key(path, key)));
            while let Some(rest) = key {
                let value = skip(&mut parser)?;
                rest.map(|rest| walk(value, rest, found)).transpose()?;
                if found.len() > before {
                    break;
                }
                key = parser.next_key()?.map(|key| after_key(path, key));
            }
        }
        (Peek::Array, Some((index, rest))) => {
            let (mut items, mut next) = (Vec::new(), parser.known_array()?);
            while next.is_some() {
                items.push(skip(&mut parser)?);
                next = parser.array_step()?;
            }
            let from_end = |at: isize| if at < 0 { at + items.len() as isize } else { at };
            let wanted = index.parse().ok().map(from_end);
            for (_, item) in (0..).zip(&items).filter(|(at, _)| index == "*" || Some(*at) == wanted) {
                walk(item, rest, found)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// The rest of `path`, if its first step is `key`.
fn after_key<'a>(path: &'a str, key: &str) -> Option<&'a str> {
    let mut rest = path.strip_prefix('.')?;
    for letter in key.chars().filter(|&letter| letter != '_') {
        rest =
            rest.trim_start_matches('_').strip_prefix(|other: char| other.eq_ignore_ascii_case(&letter))?;
    }
    Some(rest.trim_start_matches('_')).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str =
        r#"{"a": {"x": 0}, "a.b": 1.50, "query_result": [{"t": "x"}, {}, {"t": "y"}], "s": "{\"k\": [7]}"}"#;

    fn at(path: &str, is_joined: bool) -> Option<String> {
        follow(JSON, path, is_joined).map(|(_, text)| text)
    }

    #[test]
    fn keys_may_hold_dots_and_be_spelled_either_way() {
        assert_eq!(at(".a.b", false).unwrap(), "1.50");
        assert_eq!(at(".queryResult[-1].t", false).unwrap(), "y");
        assert_eq!(at(".s.k[0]", false).unwrap(), "7");
    }

    #[test]
    fn a_star_takes_every_item() {
        assert_eq!(at(".query_result[*].t", false).unwrap(), r#"["x","y"]"#);
        assert_eq!(at(".query_result[*].t", true).unwrap(), "x\ny");
    }

    #[test]
    fn a_path_that_leads_nowhere_gives_nothing() {
        for path in
            [".query", ".query_result[3]", ".query_result[-4]", ".a[0]", ".a.x.y", ".query_result[0].t.u"]
        {
            assert_eq!(at(path, false), None);
        }
    }
}
