//! JSON Lines, split into the top-level members of each line.
//!
//! Cells stay text, so `1.50` or a 20-digit id is never altered, and a column may change type from one
//! line to the next.

use std::borrow::Cow;

use foldhash::HashMap;
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::{Batch, Column, Fault};
use crate::Control;

/// The most distinct keys that the lines may have. A line that would exceed this is reported as a bad row.
const MOST_KEYS: usize = 1000;

/// What a cell held. Kinds combine, bit by bit, into the kind of a column.
pub mod kind {
    /// A string, given without its quotes and escapes.
    pub const TEXT: u8 = 1;
    /// A whole number.
    pub const INTEGER: u8 = 2;
    /// Any other number.
    pub const FLOAT: u8 = 4;
    /// `true` or `false`.
    pub const BOOLEAN: u8 = 8;
    /// An array or an object, given as JSON.
    pub const NESTED: u8 = 16;
}

/// The name and the kind of each column.
pub type Keys = Vec<(String, u8)>;

/// Reads the complete lines of `text`, which starts on `line`, into a column for each key. If a key comes
/// twice in a line, the first value counts.
pub fn read_lines<'a, C: Column>(
    text: &'a str,
    line: u32,
    is_last: bool,
    control: &Control,
) -> crate::Result<(Batch<'a, C>, Keys)> {
    let mut batch = Batch { rest: text, line, ..Batch::default() };
    let (mut keys, mut places, mut members) = (Keys::new(), HashMap::<String, usize>::default(), Vec::new());
    for raw in text.split_inclusive('\n').filter(|raw| is_last || raw.ends_with('\n')) {
        control.check()?;
        let (line, row) = (batch.line, batch.lines.len());
        (batch.rest, batch.line) = (&batch.rest[raw.len()..], line + 1);
        // Files that were joined keep their byte-order marks.
        let raw = raw.trim_end().trim_start_matches('\u{feff}');
        if raw.is_empty() {
            continue;
        }
        let split = split_object(raw, &mut members).and_then(|()| {
            let fresh = || members.iter().filter(|(key, _)| !places.contains_key(&**key)).count();
            let fits = keys.len() + members.len() <= MOST_KEYS || keys.len() + fresh() <= MOST_KEYS;
            fits.then_some(()).ok_or_else(|| format!("more than {MOST_KEYS} different keys"))
        });
        if let Err(cause) = split {
            batch.faults.push(Fault { line, cause, raw });
            continue;
        }
        for (position, (key, value)) in members.iter().enumerate() {
            // Most lines have their keys in one order, which saves looking them up.
            let at = match keys.get(position) {
                Some((name, _)) if name == key => position,
                _ => *places.entry(key.to_string()).or_insert_with(|| {
                    keys.push((key.to_string(), 0));
                    batch.columns.push(C::default());
                    keys.len() - 1
                }),
            };
            let column = &mut batch.columns[at];
            column.pad(row);
            if let Some((kind, cell)) = value
                && column.height() == row
            {
                keys[at].1 |= kind;
                column.push(Some(cell));
            }
        }
        batch.lines.push(line);
    }
    batch.columns.iter_mut().for_each(|column| column.pad(batch.lines.len()));
    Ok((batch, keys))
}

/// A value's kind and text, unless it is null or NaN.
pub(super) type Value<'a> = Option<(u8, Cow<'a, str>)>;

/// One member of an object.
type Member<'a> = (Cow<'a, str>, Value<'a>);

/// Fills `members` from a line that holds one JSON object, or says why it does not.
fn split_object<'a>(line: &'a str, members: &mut Vec<Member<'a>>) -> Result<(), String> {
    if !line.trim_start().starts_with('{') {
        return Err("a row must be a JSON object".into());
    }
    read_members(line, members)
        .map_err(|error| format!("{} at byte {} of the line", describe(&error), error.index + 1))
}

fn describe(error: &JiterError) -> String {
    match error.error_type {
        JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
            "the JSON is nested more than 200 deep".into()
        }
        _ => format!("not valid JSON: {}", error.error_type),
    }
}

/// A string that the parser gave, borrowed from `line` where it had no escape.
fn rebase<'a>(line: &'a str, text: &str) -> Cow<'a, str> {
    let start = text.as_ptr().addr().wrapping_sub(line.as_ptr().addr());
    match line.get(start..start.wrapping_add(text.len())) {
        Some(same) => same.into(),
        None => text.to_owned().into(),
    }
}

/// The next value of a parser that reads `line`.
#[inline]
pub(super) fn next_cell<'a>(line: &'a str, parser: &mut Jiter) -> Result<Value<'a>, JiterError> {
    let peek = parser.peek()?;
    if peek == Peek::String {
        return Ok(Some((kind::TEXT, rebase(line, parser.known_str()?))));
    }
    let start = parser.current_index();
    parser.known_skip(peek)?;
    let raw = &line[start..parser.current_index()];
    let kind = match peek {
        Peek::Null | Peek::NaN => return Ok(None),
        Peek::True | Peek::False => kind::BOOLEAN,
        Peek::Array | Peek::Object => kind::NESTED,
        _ if raw.contains(['.', 'e', 'E', 'I']) => kind::FLOAT,
        _ => kind::INTEGER,
    };
    Ok(Some((kind, raw.into())))
}

fn read_members<'a>(line: &'a str, members: &mut Vec<Member<'a>>) -> Result<(), JiterError> {
    members.clear();
    let mut parser = Jiter::new(line.as_bytes()).with_allow_inf_nan();
    let mut key = parser.next_object()?.map(|key| rebase(line, key));
    while let Some(name) = key {
        members.push((name, next_cell(line, &mut parser)?));
        key = parser.next_key()?.map(|key| rebase(line, key));
    }
    parser.finish()
}

/// For each array in a JSON document that one of the `places` points to, the line on which each item starts.
/// A place is a list of nested keys.
pub fn item_lines(document: &str, places: &[Vec<String>]) -> Result<Vec<Vec<u32>>, (usize, String)> {
    let mut walk = Walk {
        document: document.as_bytes(),
        parser: Jiter::new(document.as_bytes()).with_allow_inf_nan(),
        places: places.iter().map(Vec::as_slice).zip(0..).collect(),
        deepest: places.iter().map(Vec::len).max().unwrap_or(0),
        lines: vec![Vec::new(); places.len()],
        counted: (0, 1),
    };
    match walk.value(&mut Vec::new()) {
        Ok(()) => Ok(walk.lines),
        Err(error) => Err((error.get_position(&walk.parser).line, describe(&error))),
    }
}

struct Walk<'a> {
    document: &'a [u8],
    parser: Jiter<'a>,
    places: HashMap<&'a [String], usize>,
    deepest: usize,
    lines: Vec<Vec<u32>>,
    /// A byte, and the line that it is on.
    counted: (usize, u32),
}

impl Walk<'_> {
    fn value(&mut self, keys: &mut Vec<String>) -> Result<(), JiterError> {
        match (self.parser.peek()?, self.places.get(keys.as_slice()).copied()) {
            (Peek::Array, Some(place)) => {
                let mut item = self.parser.known_array()?;
                while let Some(peek) = item {
                    let start = self.parser.current_index();
                    let passed = memchr::memchr_iter(b'\n', &self.document[self.counted.0..start]).count();
                    self.counted = (start, self.counted.1 + passed as u32);
                    self.lines[place].push(self.counted.1);
                    self.parser.known_skip(peek)?;
                    item = self.parser.array_step()?;
                }
            }
            (Peek::Object, _) if keys.len() < self.deepest => {
                let mut key = self.parser.known_object()?.map(str::to_owned);
                while let Some(name) = key {
                    keys.push(name);
                    self.value(keys)?;
                    keys.pop();
                    key = self.parser.next_key()?.map(str::to_owned);
                }
            }
            (peek, _) => self.parser.known_skip(peek)?,
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_keep_their_spelling() {
        let mut members = Vec::new();
        split_object(r#"{"a": 1.50, "b": "x\ny", "c": NaN, "d": [1, {}]}"#, &mut members).unwrap();
        let values: Vec<_> = members.into_iter().map(|(_, value)| value).collect();
        let cell = |kind, text: &'static str| Some((kind, text.into()));
        assert_eq!(
            values,
            [cell(kind::FLOAT, "1.50"), cell(kind::TEXT, "x\ny"), None, cell(kind::NESTED, "[1, {}]")]
        );
    }

    #[test]
    fn lines_share_their_columns_and_a_bad_one_spoils_no_other() {
        let text = "{\"a\": 1}\n\n[]\n{\"b\": true, \"a\": \"x\", \"a\": 2}\n{\"a\"";
        let (batch, keys) = read_lines::<Vec<_>>(text, 1, false, &Control::default()).unwrap();
        assert_eq!(keys, [("a".into(), kind::INTEGER | kind::TEXT), ("b".into(), kind::BOOLEAN)]);
        assert_eq!(batch.columns, [[Some("1".into()), Some("x".into())], [None, Some("true".into())]]);
        assert_eq!((batch.lines, batch.faults[0].line, batch.rest, batch.line), (vec![1, 4], 3, "{\"a\"", 5));
    }

    #[test]
    fn deep_nesting_is_refused() {
        let line = format!("{{\"a\": {}", "[".repeat(100_000));
        assert!(split_object(&line, &mut Vec::new()).unwrap_err().contains("200 deep"));
    }

    #[test]
    fn items_are_found_under_their_keys() {
        assert_eq!(
            item_lines("{\"x\": 1,\n\"y\": [\n{},\n\n{}]}", &[vec!["y".into()]]),
            Ok(vec![vec![3, 5]])
        );
    }
}
