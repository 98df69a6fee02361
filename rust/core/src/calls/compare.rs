//! Whether a model's calls are the right ones and, if not, what differs. `reference/calls.py` is the Python
//! reference implementation.

use chrono::{DateTime, FixedOffset, NaiveDateTime};

use super::schema::{Schema, number};
use super::words::{holds, squashed};
use crate::dialogues::calls::{Call, dotted, flatten};
use crate::dialogues::json::{self, Json, list, string};

/// An argument value that is wrong, missing or extra. It has the name of the slot that represents the
/// argument.
#[derive(Debug, PartialEq, Eq)]
pub struct SlotError {
    /// The slot's name.
    pub name: String,
    /// The right value.
    pub expected: Option<String>,
    /// The model's value.
    pub predicted: Option<String>,
}

/// How an answer differs from a right one. Both lists are empty if it does not.
#[derive(Debug, Default)]
pub struct Differences {
    /// Each difference in words.
    pub sentences: Vec<String>,
    /// The differences as slot errors, from which the figures for each argument are computed.
    pub slots: Vec<SlotError>,
}

/// What a comparison needs to know of a test's request.
pub struct Judge<'a> {
    request: Json<'a>,
    text: &'a str,
}

/// A call with its arguments parsed.
struct Parsed<'c> {
    call: &'c Call,
    arguments: Json<'c>,
}

/// Two values at one place in the arguments that are not equal. Either may be absent.
struct Mismatch<'v, 'a> {
    /// As in `items[0].size`.
    path: String,
    /// The path without list positions, as in `items.size`.
    name: String,
    sides: [Option<&'v Json<'a>>; 2],
    /// For each side, whether the call left the value out, so that it is at most a default. Defaults are not
    /// slots.
    are_defaults: [bool; 2],
}

fn parsed(calls: &[Call]) -> Vec<Parsed<'_>> {
    calls.iter().map(|call| Parsed { call, arguments: call.parsed_arguments() }).collect()
}

impl<'a> Judge<'a> {
    /// For a test with a text, and perhaps a request as [`Steps`](crate::dialogues::steps::Steps) spells it.
    pub fn new(text: &'a str, request: Option<&'a str>) -> Self {
        Self { request: request.and_then(json::inside).unwrap_or(Json::Null), text }
    }

    /// How an answer differs from the first of the `right` answers. There are no differences if it equals any
    /// of them.
    pub fn verdict(&self, right: &[Vec<Call>], answer: &[Call]) -> Differences {
        let mut found = right.iter().map(|expected| self.differences(expected, answer));
        let first = found.next().unwrap_or_default();
        if found.any(|other| other.sentences.is_empty()) { Differences::default() } else { first }
    }

    fn differences(&self, expected: &[Call], answer: &[Call]) -> Differences {
        let (expected, answer) = (parsed(expected), parsed(answer));
        let mismatches = |wanted: usize, given: usize| {
            let (wanted, given) = (&expected[wanted], &answer[given]);
            (wanted.call.name == given.call.name).then(|| self.of_calls(wanted, given))
        };
        let is_equal = |wanted, given| mismatches(wanted, given).is_some_and(|found| found.is_empty());
        let mut partners = paired(expected.len(), answer.len(), is_equal);

        let mut found = Differences::default();
        let mut missing = Vec::new();
        for wanted in 0..expected.len() {
            if partners.contains(&Some(wanted)) {
                continue;
            }
            // Pair this call with the most similar unpaired call of the same tool, which shows best what went
            // wrong.
            let free = (0..answer.len()).filter(|&given| partners[given].is_none());
            let nearest = free.filter_map(|given| Some((given, mismatches(wanted, given)?)));
            let call = &expected[wanted];
            match nearest.min_by_key(|(_, mismatches)| mismatches.len()) {
                Some((given, mismatches)) => {
                    partners[given] = Some(wanted);
                    found.add_mismatches(&call.call.name, prefix(call, &expected), &mismatches);
                }
                None => missing.push(call),
            }
        }
        let extra =
            answer.iter().zip(partners).filter_map(|(call, partner)| partner.is_none().then_some(call));
        found.add_unpaired(&missing, &extra.collect::<Vec<_>>(), &expected, &answer);
        found
    }

    fn of_calls<'v>(&'v self, wanted: &'v Parsed, given: &'v Parsed) -> Vec<Mismatch<'v, 'v>> {
        let schema = Schema::of_tool(list(&self.request, &["tools"]), &wanted.call.name);
        let sides = [Some(&wanted.arguments), Some(&given.arguments)];
        let mut found = Vec::new();
        let whole = Mismatch { path: String::new(), name: String::new(), sides, are_defaults: [false; 2] };
        self.walk(whole, schema, &wanted.call.free, &mut found);
        found
    }

    /// Adds the mismatches at a place in the arguments, or within it.
    fn walk<'v>(
        &self,
        at: Mismatch<'v, 'v>,
        schema: Schema<'v, 'v>,
        free: &[String],
        found: &mut Vec<Mismatch<'v, 'v>>,
    ) {
        match at.sides {
            [Some(wanted @ Json::Object(_)), Some(given @ Json::Object(_))] => {
                let extra =
                    json::members(given).iter().filter(|(key, _)| json::member(wanted, key).is_none());
                for (key, _) in json::members(wanted).iter().chain(extra) {
                    let (inner, is_required) =
                        (schema.member(key), schema.required().any(|name| name == key));
                    let written = [wanted, given].map(|side| {
                        json::member(side, key).filter(|&value| is_required || *value != Json::Null)
                    });
                    let sides = written.map(|value| value.or(inner.default()));
                    let are_defaults = [0, 1].map(|side| at.are_defaults[side] || written[side].is_none());
                    let (path, name) = (dotted(&at.path, key), dotted(&at.name, key));
                    // A free argument may have any value. It may be left out only if the schema shows that it
                    // is optional.
                    let has_any_value = sides[1].is_some_and(|value| *value != Json::Null)
                        || (inner.is_known() && !is_required);
                    if !(has_any_value && free.contains(&name)) {
                        self.walk(Mismatch { path, name, sides, are_defaults }, inner, free, found);
                    }
                }
            }
            [Some(Json::Array(wanted)), Some(Json::Array(given))] if wanted.len() == given.len() => {
                for (number, (wanted, given)) in wanted.iter().zip(given.iter()).enumerate() {
                    let (path, name) = (format!("{}[{number}]", at.path), at.name.clone());
                    self.walk(
                        Mismatch { path, name, sides: [Some(wanted), Some(given)], ..at },
                        schema.item(),
                        free,
                        found,
                    );
                }
            }
            [None, None] => {}
            [Some(wanted), Some(given)] if self.are_equal(wanted, given) => {}
            _ => found.push(at),
        }
    }

    fn are_equal(&self, wanted: &Json, given: &Json) -> bool {
        match (wanted, given) {
            (Json::Str(wanted), Json::Str(given)) if wanted != given => {
                let value = squashed(wanted);
                (value == squashed(given) && !value.is_empty() && self.has_user_said(&value))
                    || instant(wanted).is_some_and(|moment| Some(moment) == instant(given))
            }
            (Json::Int(whole), other @ Json::Float(_)) | (other @ Json::Float(_), Json::Int(whole)) => {
                number(other).is_some_and(|other| other.fract() == 0.0 && other as i128 == i128::from(*whole))
            }
            _ => wanted == given,
        }
    }

    fn has_user_said(&self, value: &str) -> bool {
        let messages = list(&self.request, &["messages"]).iter();
        let said = messages.filter(|message| string(message, &["role"]) == Some("user"));
        let mut said = said.filter_map(|message| json::member(message, "content")).map(json::plain_text);
        holds(self.text, value) || said.any(|text| holds(&text, value))
    }
}

/// The moment that a text spells as in ISO 8601, and whether it has an offset from UTC.
fn instant(text: &str) -> Option<(NaiveDateTime, bool)> {
    let text = text.to_ascii_uppercase().replacen(' ', "T", 1);
    ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M"].into_iter().find_map(|form| {
        let placed = DateTime::<FixedOffset>::parse_from_str(&text, &format!("{form}%#z"));
        let local = || NaiveDateTime::parse_from_str(&text, form).ok().map(|moment| (moment, false));
        placed.ok().map(|moment| (moment.naive_utc(), true)).or_else(local)
    })
}

/// Pairs as many given calls as possible with equal expected calls. Returns each given call's partner.
///
/// A call with free arguments may equal several different calls, so an early pair may have to be undone to
/// make room for a later one. This is Kuhn's algorithm for bipartite matching.
fn paired(expected: usize, given: usize, is_equal: impl Fn(usize, usize) -> bool) -> Vec<Option<usize>> {
    fn place(
        wanted: usize,
        equals: &[Vec<usize>],
        partners: &mut [Option<usize>],
        tried: &mut [bool],
    ) -> bool {
        let free = equals[wanted].iter().copied().find(|&given| partners[given].is_none());
        let taken = free.or_else(|| {
            equals[wanted].iter().copied().find(|&given| {
                !std::mem::replace(&mut tried[given], true)
                    && partners[given].is_some_and(|other| place(other, equals, partners, tried))
            })
        });
        taken.inspect(|&given| partners[given] = Some(wanted)).is_some()
    }
    let equals: Vec<Vec<_>> =
        (0..expected).map(|wanted| (0..given).filter(|&given| is_equal(wanted, given)).collect()).collect();
    let mut partners = vec![None; given];
    for wanted in 0..expected {
        place(wanted, &equals, &mut partners, &mut vec![false; given]);
    }
    partners
}

/// The prefix for the names of a call's slots: the tool's name, or nothing if all the calls are to one tool.
fn prefix<'c>(call: &Parsed<'c>, among: &[Parsed]) -> &'c str {
    if among.iter().all(|other| other.call.name == call.call.name) { "" } else { &call.call.name }
}

impl Differences {
    fn add_mismatches(&mut self, tool: &str, prefix: &str, mismatches: &[Mismatch]) {
        let words = |Mismatch { path, sides, .. }: &Mismatch| {
            let [wanted, given] = sides.map(|side| side.map(json::spelled));
            let subject = if path.is_empty() { "the arguments are".into() } else { format!("{path} is") };
            let is_broken = path.is_empty() && matches!(sides, [Some(Json::Object(_)), Some(Json::Str(_))]);
            match (wanted, given) {
                (_, Some(given)) if is_broken => format!("{subject} not valid JSON: {given}"),
                (wanted, given) => {
                    format!(
                        "{subject} {}, expected {}",
                        given.unwrap_or("missing".into()),
                        wanted.unwrap_or("none".into())
                    )
                }
            }
        };
        self.sentences
            .push(format!("{tool}: {}", mismatches.iter().map(words).collect::<Vec<_>>().join("; ")));
        for mismatch in mismatches {
            let written = [0, 1].map(|side| mismatch.sides[side].filter(|_| !mismatch.are_defaults[side]));
            self.add_slots(&dotted(prefix, &mismatch.name), written);
        }
    }

    fn add_unpaired(
        &mut self,
        missing: &[&Parsed],
        extra: &[&Parsed],
        expected: &[Parsed],
        answer: &[Parsed],
    ) {
        let names =
            |calls: &[&Parsed]| calls.iter().map(|one| &*one.call.name).collect::<Vec<_>>().join(", ");
        self.sentences.extend(match (missing.is_empty(), extra.is_empty()) {
            (true, true) => None,
            (true, false) if expected.is_empty() => {
                Some(format!("called {}, expected no call", names(extra)))
            }
            (true, false) => Some(format!("made an extra call of {}", names(extra))),
            (false, true) if answer.is_empty() => Some(format!("made no call, expected {}", names(missing))),
            (false, true) => Some(format!("left out a call of {}", names(missing))),
            (false, false) => Some(format!("called {}, expected {}", names(extra), names(missing))),
        });
        missing.iter().for_each(|call| self.add_slots(prefix(call, expected), [Some(&call.arguments), None]));
        extra.iter().for_each(|call| self.add_slots(prefix(call, answer), [None, Some(&call.arguments)]));
    }

    /// Flattens the expected and the predicted value into slots, pairs those by name, and adds them as
    /// errors.
    fn add_slots(&mut self, name: &str, sides: [Option<&Json>; 2]) {
        let [wanted, mut given] = sides.map(|side| {
            let mut slots = Vec::new();
            side.into_iter().for_each(|value| flatten(name, value, &mut slots));
            slots
        });
        for (name, value) in wanted {
            let partner = given.iter().position(|(other, _)| *other == name).map(|at| given.remove(at).1);
            self.slots.push(SlotError { name, expected: Some(value), predicted: partner });
        }
        let extra =
            given.into_iter().map(|(name, value)| SlotError { name, expected: None, predicted: Some(value) });
        self.slots.extend(extra);
    }
}
