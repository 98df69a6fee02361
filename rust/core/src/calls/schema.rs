//! What a tool's JSON Schema says of each argument.

use super::tools;
use crate::dialogues::json::{self, Json, get, items, list, string};

/// References are followed no further than this, since they may go round in a circle.
const MOST_REFERENCES: usize = 8;

/// The schema of one value. Where nothing is known of the value, it allows anything.
#[derive(Clone, Copy)]
pub struct Schema<'v, 'a> {
    /// The schema of all the tool's arguments, in which references are looked up.
    root: &'v Json<'a>,
    /// This value's schema as it is written. A default often stands here, beside a `$ref`.
    written: &'v Json<'a>,
    /// The schema after following each `$ref` and unwrapping each nullable union, such as `anyOf` a type and
    /// null.
    resolved: &'v Json<'a>,
}

impl<'v, 'a> Schema<'v, 'a> {
    /// The schema of a tool's arguments.
    pub fn of_tool(offered: &'v [Json<'a>], name: &str) -> Self {
        let root = tools::named(offered, name).and_then(|tool| get(tool, &["parameters"]));
        let root = root.unwrap_or(&Json::Null);
        Self { root, written: root, resolved: root }.within(Some(root))
    }

    fn within(self, written: Option<&'v Json<'a>>) -> Self {
        let written = written.unwrap_or(&Json::Null);
        let mut resolved = written;
        for _ in 0..MOST_REFERENCES {
            let options = list(resolved, &["anyOf", "oneOf", "allOf"]);
            let mut options = options.iter().filter(|option| string(option, &["type"]) != Some("null"));
            resolved = match (string(resolved, &["$ref"]), options.next(), options.next()) {
                (Some(path), ..) => {
                    let target = path.split('/').skip(1).try_fold(self.root, |place, key| get(place, &[key]));
                    target.unwrap_or(&Json::Null)
                }
                (None, Some(only), None) => only,
                _ => break,
            };
        }
        Self { written, resolved, ..self }
    }

    fn keyword(self, name: &str) -> Option<&'v Json<'a>> {
        json::member(self.written, name).or(json::member(self.resolved, name))
    }

    /// The names of the members that it describes.
    pub fn names(self) -> impl Iterator<Item = &'v str> {
        self.keyword("properties").map_or(&[][..], json::members).iter().map(|(name, _)| &**name)
    }

    /// The schema of a member of an object.
    pub fn member(self, name: &str) -> Self {
        self.within(self.keyword("properties").and_then(|properties| json::member(properties, name)))
    }

    /// The schema of the items of a list.
    pub fn item(self) -> Self {
        self.within(self.keyword("items"))
    }

    /// Whether anything is known of the value.
    pub fn is_known(self) -> bool {
        *self.written != Json::Null
    }

    /// The members that an object must have.
    pub fn required(self) -> impl Iterator<Item = &'v str> {
        self.keyword("required").map_or(&[][..], items).iter().filter_map(json::as_str)
    }

    /// Whether an object may have members that are not described.
    pub fn is_open(self) -> bool {
        self.keyword("additionalProperties")
            .map_or(self.names().next().is_none(), |more| *more != Json::Bool(false))
    }

    /// The value that holds where none is given.
    pub fn default(self) -> Option<&'v Json<'a>> {
        self.keyword("default").filter(|value| **value != Json::Null)
    }

    /// The only values that are allowed, if they are listed.
    pub fn choices(self) -> &'v [Json<'a>] {
        self.keyword("enum").map_or(&[], items)
    }

    /// What the schema tells the model of the value.
    pub fn description(self) -> &'v str {
        self.keyword("description").and_then(json::as_str).unwrap_or("")
    }

    /// Whether a value has a type that is allowed, and lies within any bounds.
    pub fn allows(self, value: &Json) -> bool {
        let has_type = |name: &Json| match json::as_str(name).unwrap_or("") {
            "string" => matches!(value, Json::Str(_)),
            "integer" => number(value).is_some_and(|number| number.fract() == 0.0),
            "number" => number(value).is_some(),
            "boolean" => matches!(value, Json::Bool(_)),
            "array" => matches!(value, Json::Array(_)),
            "object" => matches!(value, Json::Object(_)),
            "null" => *value == Json::Null,
            _ => true,
        };
        let is_typed = match self.keyword("type") {
            Some(Json::Array(names)) => names.iter().any(has_type),
            name => name.is_none_or(has_type),
        };
        let bound = |name| number(value).zip(self.keyword(name).and_then(number));
        is_typed
            && bound("minimum").is_none_or(|(number, least)| number >= least)
            && bound("maximum").is_none_or(|(number, most)| number <= most)
    }
}

/// A value, if it is a number.
pub fn number(value: &Json) -> Option<f64> {
    match *value {
        Json::Int(number) => Some(number as f64),
        Json::Float(number) => Some(number),
        _ => None,
    }
}
