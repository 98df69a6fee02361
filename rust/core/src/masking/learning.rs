//! Learning a test's personal values from the names and the cue words that they stand beside.

use std::sync::LazyLock;

use regex::Regex;

use super::fold::Text;
use super::leaves::{self, Form};
use super::masker::DEEPEST;
use super::names::{self, Meaning};
use super::patterns::has;
use super::rules;
use super::sieve::{self, CUE, LINK, Signs};
use super::{Kind, Masker, Release, digits, repeats, stand_ins};
use crate::dialogues::json::{self, Json};

impl Masker {
    /// Remembers the values in a text that are marked as personal by a name (such as the key `lastName`) or
    /// by a cue word (such as "password"). The text may be JSON.
    pub fn learn(&mut self, name: &str, text: &str) {
        self.learn_within(name, text, DEEPEST);
    }

    fn learn_within(&mut self, name: &str, text: &str, depth: usize) {
        static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
            let pair = r#"["']([A-Za-z0-9_]{3,40})["']: ?(?:"([^"\\]{1,200})"|'([^'\\]{1,200})'|([0-9]+))"#;
            Regex::new(pair).expect("the pattern is valid")
        });
        if let Some(leaves) = leaves::of(text, name).filter(|_| depth > 0) {
            for leaf in leaves.iter().filter(|leaf| leaf.form != Form::Key) {
                self.learn_within(&leaf.name(), &leaf.text, depth - 1);
            }
            return;
        }
        let meaning = self.meaning(name);
        self.remember(meaning, text.trim());
        if self.release == Release::Second {
            return;
        }
        if sieve::signs(text.as_bytes()) & (CUE | LINK | sieve::UNFOLDED) != 0 {
            let text = Text::new(text);
            for found in rules::find(&text, self.release, CUE | LINK) {
                let meaning = if found.kind == Kind::Secret { names::SECRET } else { names::IN_LINK };
                // API keys and a link's credentials are found by their shape, so they need not be remembered.
                if found.first == stand_ins::PASSWORD
                    || found.first == stand_ins::ANY
                    || digits::is_all(&found.first)
                {
                    self.remember(meaning, text.slice(found.place));
                }
            }
        }
        // Every pair below has a colon, and most texts have none.
        if !text.contains(':') {
            return;
        }
        // Find `"key": value` pairs in text that is not valid JSON: truncated JSON, JSON within a sentence,
        // or a printed Python dictionary.
        for pair in QUOTED.captures_iter(text) {
            let (_, [name, value]) = pair.extract();
            let meaning = self.meaning(name);
            self.remember(meaning, value.trim());
        }
    }

    fn remember(&mut self, meaning: Meaning, value: &str) {
        let is_long_number = || has!(value.as_bytes(), r"^-?\d{{7,}}(?:\.\d+)?$");
        let is_like_epoch = || has!(value.as_bytes(), r"^1[5-9]\d{{8,17}}$");
        // A plain word, such as "me" or "current", is left alone, since it rarely names a person.
        let is_handle = || has!(value.as_bytes(), r"^[a-z]{{2,}}[\d_.][\w.-]+$");
        let (kind, first) = match meaning {
            Meaning::Personal(kind, first) if !value.is_empty() => (kind, first),
            Meaning::Id | Meaning::UserId if is_like_epoch() => (Kind::Number, ""),
            Meaning::UserId if is_handle() => (Kind::Person, stand_ins::PASSWORD),
            // A number that looks like a card number is not exempt, even under a name such as `amount`.
            Meaning::Measure if is_long_number() && !has!(value.as_bytes(), r"^[2-9]\d{{14}}") => {
                self.measures.insert(digits::only(value.split('.').next().unwrap_or("").as_bytes()));
                return;
            }
            _ => return,
        };
        if !self.has_learned.insert(format!("{meaning:?}{value}")) {
            return;
        }
        self.learned.push((meaning, value.into()));
        let text = Text::new(value);
        if let Some(figure) = self.figure_of(&text, first) {
            self.known.add_figure(&figure, kind);
        } else if self.release == Release::Second || !self.is_one_identifier(&text) {
            self.known.add_words(value, kind, first);
        }
    }

    /// The normalised value of a text that is a date of birth or a single number. Such a value is called a
    /// figure.
    pub(super) fn figure_of(&self, text: &Text, first: &str) -> Option<String> {
        let date = if first == stand_ins::DATE { repeats::dates(text) } else { Vec::new() };
        let number =
            repeats::numbers(text).into_iter().filter(|found| found.place.len() == text.folded.len());
        date.into_iter()
            .chain(number)
            .next()
            .filter(|_| self.release == Release::Current)
            .map(|found| found.value)
    }

    /// Whether the rules match the whole text as one identifier. The first character may be left out, to
    /// allow for the plus of a phone number.
    pub(super) fn is_one_identifier(&self, text: &Text) -> bool {
        let found = rules::find(text, self.release, Signs::MAX);
        found.iter().any(|found| found.place.end == text.folded.len() && found.place.start <= 1)
    }

    /// All the values that were learned, as JSON for [`recall`](Self::recall). Returns `None` if there are
    /// none.
    pub fn lessons(&self) -> Option<String> {
        let number = |meaning| names::all().position(|other| other == meaning).unwrap_or(0) as i64;
        let lessons = self
            .learned
            .iter()
            .map(|(meaning, value)| json::array([Json::Int(number(*meaning)), json::text(value)]));
        (!self.learned.is_empty()).then(|| json::spelled(&json::array(lessons)))
    }

    /// Learns what another masker has learned, such as from the rest of a dialogue.
    pub fn recall(&mut self, lessons: &str) {
        for lesson in json::items(&json::inside(lessons).unwrap_or(Json::Null)) {
            if let [Json::Int(number), Json::Str(value)] = json::items(lesson) {
                names::all()
                    .nth(*number as usize)
                    .into_iter()
                    .for_each(|meaning| self.remember(meaning, value));
            }
        }
    }
}
