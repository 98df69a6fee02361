//! The keys, strings and numbers in JSON, with their places, so that all the rest can stay as it is spelled.

use std::borrow::Cow;
use std::ops::Range;

use jiter::Jiter;

use crate::dialogues::json::{self, Json};

/// What a leaf is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Key,
    String,
    Number,
}

/// A key, a string or a number.
pub struct Leaf<'a> {
    /// Its bytes in the JSON.
    pub place: Range<usize>,
    pub form: Form,
    /// The parent's key and the leaf's own key, in that order. A list's items have the list's key.
    pub keys: [&'a str; 2],
    /// What it says, without quotes and escapes.
    pub text: Cow<'a, str>,
}

impl Leaf<'_> {
    /// Its keys with a dot between, the nearer one last.
    pub fn name(&self) -> String {
        [self.keys[0], ".", self.keys[1]].concat()
    }

    /// The JSON to write in place of this leaf when its value becomes `text`. A number stays unquoted if
    /// `text` is still a valid number.
    pub fn respelled(&self, text: &str) -> String {
        let is_number =
            self.form == Form::Number && text.parse::<f64>().is_ok() && !text.starts_with(['0', '+']);
        if is_number { text.into() } else { json::spelled(&json::text(text)) }
    }
}

/// The leaves of a text, if it is a JSON object or array. `name` is the key or column that holds the text.
pub fn of<'a>(text: &'a str, name: &'a str) -> Option<Vec<Leaf<'a>>> {
    let mut parser = Jiter::new(text.as_bytes()).with_allow_inf_nan();
    if !text.trim_start().starts_with(['{', '[']) || parser.next_skip().is_err() || parser.finish().is_err() {
        return None;
    }
    let (bytes, mut leaves, mut at) = (text.as_bytes(), Vec::new(), 0);
    // The text's name, and then the current key of each object that is open.
    let mut keys = vec!["", name];
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        let (form, said) = match byte {
            b'{' => {
                keys.push("");
                continue;
            }
            b'}' => {
                keys.pop();
                continue;
            }
            b'"' => {
                at = end_of_string(bytes, at);
                let is_key = text[at..].trim_start().starts_with(':');
                if is_key {
                    *keys.last_mut()? = &text[start + 1..at - 1];
                }
                (if is_key { Form::Key } else { Form::String }, unescaped(&text[start..at]))
            }
            b'0'..=b'9' => {
                at += bytes[at..].iter().take_while(|byte| b"0123456789.eE+-".contains(byte)).count();
                (Form::Number, text[start..at].into())
            }
            _ => continue,
        };
        leaves.push(Leaf { place: start..at, form, keys: *keys.last_chunk()?, text: said });
    }
    Some(leaves)
}

/// The position just after the quotation mark that closes a string. `at` is a position inside the string.
fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(found) = memchr::memchr2(b'"', b'\\', &bytes[at..]) {
        if bytes[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    bytes.len()
}

fn unescaped(quoted: &str) -> Cow<'_, str> {
    match quoted.contains('\\').then(|| json::inside(quoted)).flatten() {
        Some(Json::Str(text)) => text,
        _ => quoted[1..quoted.len() - 1].into(),
    }
}
