//! Signs that a step's answer is wrong, judged by the step's own request and its tools' results. `reference/doubts.py` is the
//! Python reference implementation.

use foldhash::HashSet;

use super::schema::{Schema, number};
use super::tools;
use super::words::{Words, pieces};
use crate::dialogues::calls::Call;
use crate::dialogues::json::{self, Json, string};

/// A sign of a mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// A value is not literally in the request, as when a date was worked out or a choice was inferred.
    Inferred,
    /// Nothing was called, though the user's words are like those of a tool.
    NoCall,
    /// The user named a different value from the argument's `enum` than the one that the model chose.
    OtherChoice,
    /// The tool's name and description share no word with all that the user said.
    UnrelatedTool,
    /// A number is nowhere in the request.
    InventedNumber,
    /// The tool answered the call with an error.
    Refused,
    /// A string has a word that is nowhere in the request.
    InventedWord,
    /// The tool was not on offer, or its schema refuses the arguments.
    BrokenSchema,
}

impl Sign {
    /// The chance that an answer with only this sign is wrong. The values were set on half of BFCL's live
    /// requests. That data has no results of tools, so the value for `Refused` is a guess.
    fn chance(self) -> f32 {
        match self {
            Self::Inferred => 0.1,
            Self::NoCall => 0.25,
            Self::OtherChoice => 0.3,
            Self::UnrelatedTool => 0.4,
            Self::InventedNumber => 0.5,
            Self::Refused => 0.6,
            Self::InventedWord => 0.7,
            Self::BrokenSchema => 0.8,
        }
    }
}

/// What a step was given.
pub struct Request<'r> {
    /// Whether any message, including the system prompt, contains a piece (a run of letters or of digits).
    pub holds: &'r dyn Fn(&str) -> bool,
    /// The words of the user's own messages.
    pub said: Vec<&'r Words>,
    /// The tools on offer. A log may not have them.
    pub tools: &'r [Json<'r>],
    /// Whether the last message is the user's, rather than a tool's result.
    pub follows_user: bool,
    /// Whether a tool went on to answer one of the calls with an error.
    pub is_refused: bool,
}

/// What is doubtful about an answer.
#[derive(Debug, Default)]
pub struct Doubts {
    /// Each sign that it shows, once, the weakest first.
    pub signs: Vec<Sign>,
    /// The tool that should perhaps have been called.
    pub missed_tool: Option<String>,
}

impl Doubts {
    /// −ln of the chance that the answer is right, as if the signs were independent.
    pub fn surprise(&self) -> f32 {
        self.signs.iter().map(|sign| -(1.0 - sign.chance()).ln()).fold(0.0, |sum, more| sum + more)
    }
}

/// A tool looks wanted if its name and description share at least this many words with the user's last
/// message.
const FEWEST_SHARED: usize = 2;

/// The doubts that some calls raise.
pub fn of(request: &Request, calls: &[Call]) -> Doubts {
    let mut doubts = Doubts::default();
    if let Some(last) = request.said.last().filter(|_| calls.is_empty() && request.follows_user) {
        let likeness = tools::functions(request.tools)
            .map(|tool| (shared_words(tool, &[last]), string(tool, &["name"])));
        if let Some((FEWEST_SHARED.., name)) = likeness.max() {
            doubts = Doubts { signs: vec![Sign::NoCall], missed_tool: name.map(String::from) };
        }
    }
    if request.is_refused {
        doubts.signs.push(Sign::Refused);
    }
    for call in calls {
        match tools::named(request.tools, &call.name) {
            None if !request.tools.is_empty() => doubts.signs.push(Sign::BrokenSchema),
            Some(tool)
                if string(tool, &["description"]).is_some() && shared_words(tool, &request.said) == 0 =>
            {
                doubts.signs.push(Sign::UnrelatedTool);
            }
            _ => {}
        }
        request.check(
            &call.parsed_arguments(),
            Schema::of_tool(request.tools, &call.name),
            &mut doubts.signs,
        );
    }
    doubts.signs.sort_unstable();
    doubts.signs.dedup();
    doubts
}

/// How many words of a tool's name and description the user also said. Only words of four letters or more
/// count, and they are compared by their first five letters.
fn shared_words(tool: &Json, said: &[&Words]) -> usize {
    const SHORTEST: usize = 4;
    const STEM: usize = 5;
    let words =
        ["name", "description"].into_iter().flat_map(|key| pieces(string(tool, &[key]).unwrap_or("")));
    let long = words.filter(|word| word.chars().count() >= SHORTEST && !word.starts_with(char::is_numeric));
    let stems: HashSet<String> = long.map(|word| word.chars().take(STEM).collect()).collect();
    stems.iter().filter(|stem| said.iter().any(|words| words.have_start(stem))).count()
}

impl Request<'_> {
    /// Whether a choice is named by the user.
    fn is_named(&self, choice: &Json) -> bool {
        let pieces = pieces(&json::cell(choice));
        !pieces.is_empty() && pieces.iter().all(|piece| self.said.iter().any(|words| words.have_piece(piece)))
    }

    fn check(&self, value: &Json, schema: Schema, signs: &mut Vec<Sign>) {
        if *value == Json::Null || schema.default() == Some(value) {
            return;
        }
        let choices = schema.choices();
        let is_choice =
            |choice: &Json| choice == value || number(choice).is_some_and(|own| Some(own) == number(value));
        if !schema.allows(value) || !(choices.is_empty() || choices.iter().any(is_choice)) {
            return signs.push(Sign::BrokenSchema);
        }
        match value {
            Json::Object(members) => {
                let lacks = |name| json::member(value, name).is_none();
                let is_unknown =
                    |(name, _): &json::Member| !schema.is_open() && !schema.member(name).is_known();
                if schema.required().any(lacks) || members.iter().any(is_unknown) {
                    signs.push(Sign::BrokenSchema);
                }
                members.iter().for_each(|(name, value)| self.check(value, schema.member(name), signs));
            }
            Json::Array(items) => items.iter().for_each(|item| self.check(item, schema.item(), signs)),
            Json::Bool(_) => signs.push(Sign::Inferred),
            _ if choices.is_empty() => signs.extend(self.invention(value, schema)),
            _ if self.is_named(value) => {}
            _ if choices.iter().any(|choice| self.is_named(choice)) => signs.push(Sign::OtherChoice),
            _ => signs.push(Sign::Inferred),
        }
    }

    /// The sign for a string or a number that has pieces which are missing from the request. `None` if it has
    /// none.
    fn invention(&self, value: &Json, schema: Schema) -> Option<Sign> {
        /// A missing piece shorter than this is often inferred, such as a month's number or a state's code.
        const SHORTEST: usize = 3;
        /// A string of more words than this is the model's own prose, such as a summary or a message.
        const MOST_WORDS: usize = 15;
        let mut missing =
            pieces(&number(value).map_or_else(|| json::cell(value), |number| number.to_string()));
        missing.retain(|piece| !(self.holds)(piece));
        if missing.is_empty() {
            return None;
        }
        // An argument's description may list its codes or its usual values.
        let described = pieces(schema.description());
        Some(match value {
            _ if missing.iter().all(|piece| described.contains(piece)) => Sign::Inferred,
            Json::Str(_) if missing.iter().all(|piece| piece.chars().count() < SHORTEST) => Sign::Inferred,
            Json::Str(text) if text.split_whitespace().count() > MOST_WORDS => Sign::Inferred,
            Json::Str(_) => Sign::InventedWord,
            _ => Sign::InventedNumber,
        })
    }
}
