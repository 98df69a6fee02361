//! Masking the values and keys in JSON, so that it stays JSON and its escapes hide nothing.

use super::Masker;
use crate::dialogues::json::{self, Json};

impl Masker {
    /// The masked text, unless it is the same. A text that is no JSON is masked as it stands.
    pub fn json(&mut self, text: &str) -> Option<String> {
        let Some(value) = json::inside(text) else { return self.text(text, &mut []) };
        let masked = self.value(&value);
        (masked != value).then(|| json::spelled(&masked))
    }

    fn value<'a>(&mut self, value: &Json<'a>) -> Json<'a> {
        match value {
            Json::Str(text) => {
                self.json(text).map_or_else(|| value.clone(), |masked| Json::Str(masked.into()))
            }
            Json::Int(number) => match self.text(&number.to_string(), &mut []) {
                Some(masked) => masked.parse().map_or(Json::Str(masked.into()), Json::Int),
                None => value.clone(),
            },
            Json::Array(items) => json::array(items.iter().map(|item| self.value(item))),
            Json::Object(members) => json::object(members.iter().map(|(key, value)| {
                (self.text(key, &mut []).map_or_else(|| key.clone(), Into::into), self.value(value))
            })),
            other => other.clone(),
        }
    }
}
