//! The mapping of one test, from its values to their stand-ins.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;

use super::fold::{self, Text};
use super::leaves::{self, Form};
use super::names::{self, Meaning};
use super::repeats::{self, Known};
use super::rules::{self, has};
use super::sieve::{self, CUE, LINK, Signs};
use super::{Identifier, KINDS, Kind, digits, in_order, stand_ins};
use crate::dialogues::json::{self, Json};

/// A stand-in can join its neighbours to form a new identifier. So a text that has changed is masked again
/// until it stays as it is, which ordinary text does at once. The limit keeps the time linear.
const MOST_PASSES: usize = 8;

/// JSON in a string in JSON is followed this deep. Below that it is masked as text.
pub(super) const DEEPEST: usize = 8;

/// Which release's masking rules to apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Release {
    /// Those of this release.
    #[default]
    Current,
    /// The rules of release 0.2, which are needed to match the tests that it stored with their logs. That
    /// release gave all values of one shape the same stand-in. It ignored names such as `password`, apart
    /// from the slots that the user named, and it treated fewer things as harmless.
    Second,
}

/// Masks one test at a time, and counts what it replaces in all of them.
///
/// First [`learn`](Self::learn) from every part of a test, and then mask the parts in their order.
#[derive(Default)]
pub struct Masker {
    /// How many identifiers of each [`Kind`] were replaced.
    pub counts: [u64; KINDS.len()],
    pub(super) release: Release,
    /// The slots that the user named, in lower case.
    slots: Vec<String>,
    meanings: HashMap<String, Meaning>,
    plain_names: HashSet<String>,

    pub(super) known: Known,
    /// What `known` was learned from.
    learned: Vec<(Meaning, String)>,
    has_learned: HashSet<String>,

    /// The long numbers found under a name such as `price` or `timestamp`. They are not masked.
    measures: HashSet<String>,
    /// The stand-in of each value so far. A long number that was left unmasked in ordinary text maps to
    /// itself.
    pub(super) stand_ins: HashMap<String, String>,
    taken: HashSet<String>,
    /// How each of those values was first written.
    pub(super) spellings: HashMap<String, String>,
    /// How many stand-ins of each series have been used, keyed by the series' first stand-in.
    steps: HashMap<String, usize>,
    /// Whether the mapping is final, so that a value that has no stand-in yet is left unmasked.
    pub(super) is_closed: bool,
}

impl Masker {
    /// A masker that also hides the values of some slots.
    pub fn new(slots: &[String], release: Release) -> Self {
        Self {
            slots: slots.iter().map(|slot| slot.trim().to_lowercase()).collect(),
            release,
            ..Self::default()
        }
    }

    /// Starts on another test.
    pub fn forget(&mut self) {
        if !self.learned.is_empty() || !self.known.is_empty() {
            (self.known, self.learned, self.has_learned) = Default::default();
        }
        self.start_numbering();
    }

    /// Starts on another test that holds the same known values, as those of one dialogue do.
    pub fn start_numbering(&mut self) {
        if !self.stand_ins.is_empty() || !self.measures.is_empty() {
            (self.measures, self.stand_ins, self.taken, self.spellings, self.steps) = Default::default();
        }
    }

    pub(super) fn meaning(&mut self, name: &str) -> Meaning {
        if let Some(&meaning) = self.meanings.get(name) {
            return meaning;
        }
        let meaning = match names::meaning(name, &self.slots) {
            slot @ Meaning::Personal(Kind::Slot, _) => slot,
            _ if self.release == Release::Second => Meaning::Ordinary,
            any => any,
        };
        self.meanings.insert(name.into(), meaning);
        meaning
    }

    /// Whether the values under a name are personal, or the name itself holds an identifier.
    #[inline]
    pub fn is_personal(&mut self, name: &str) -> bool {
        if self.plain_names.contains(name) {
            return false;
        }
        let is_personal = matches!(self.meaning(name), Meaning::Personal(..) | Meaning::Id | Meaning::UserId)
            || self.has_identifier(name);
        if !is_personal {
            self.plain_names.insert(name.into());
        }
        is_personal
    }

    /// Whether a text has an identifier by its shape, or a stand-in for one.
    #[inline]
    pub fn has_identifier(&self, text: &str) -> bool {
        sieve::signs(text.as_bytes()) != 0
            && !rules::find(&Text::new(text), self.release, Signs::MAX).is_empty()
    }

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
    fn figure_of(&self, text: &Text, first: &str) -> Option<String> {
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
    fn is_one_identifier(&self, text: &Text) -> bool {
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

    /// Masks one text as a test of its own. Returns `None` if nothing changes.
    #[inline]
    pub fn alone(&mut self, text: &str) -> Option<String> {
        let may_have_names =
            text.starts_with(['{', '[']) || (text.contains(':') && text.contains(['"', '\'']));
        if !may_have_names && !self.has_identifier(text) {
            return None;
        }
        self.forget();
        self.learn("", text);
        self.value("", text)
    }

    /// Masks a value that stands under `name`. In JSON, only keys and values change, and the layout is kept.
    /// Returns `None` if nothing changes.
    pub fn value(&mut self, name: &str, text: &str) -> Option<String> {
        self.value_within(name, text, DEEPEST)
    }

    fn value_within(&mut self, name: &str, text: &str, depth: usize) -> Option<String> {
        let Some(leaves) = leaves::of(text, name).filter(|_| depth > 0) else {
            let meaning = self.meaning(name);
            return self.plain(meaning, text);
        };
        let (mut masked, mut done) = (String::new(), 0);
        for leaf in leaves {
            let new = match leaf.form {
                Form::Key => self.plain(Meaning::Structure, &leaf.text),
                _ => self.value_within(&leaf.name(), &leaf.text, depth - 1),
            };
            if let Some(new) = new {
                masked.extend([&text[done..leaf.place.start], &leaf.respelled(&new)]);
                done = leaf.place.end;
            }
        }
        (done > 0).then(|| masked + &text[done..])
    }

    /// Masks a value as plain text, without parsing it as JSON. Returns `None` if nothing changes.
    pub(super) fn plain(&mut self, meaning: Meaning, text: &str) -> Option<String> {
        match meaning {
            // A person's password may be "user", but a message's role stays what it is.
            Meaning::Structure if text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') => None,
            Meaning::Measure if has!(text.as_bytes(), r"^\s*-?\d+(?:\.\d+)*\s*$") => {
                let text = Text::new(text);
                self.apply(&text, repeats::numbers(&text), &mut [], false)
            }
            _ => self.with_named(text, &[(0..usize::MAX, meaning)], &mut []),
        }
    }

    /// Masks a text, and moves the `spans`, which count characters, to match. Returns `None` if nothing
    /// changes.
    pub fn text(&mut self, text: &str, spans: &mut [Range<usize>]) -> Option<String> {
        self.with_named(text, &[], spans)
    }

    /// Like [`text`](Self::text), where `named` also gives the meaning of some ranges, such as those of
    /// slots.
    pub(super) fn with_named(
        &mut self,
        raw: &str,
        named: &[(Range<usize>, Meaning)],
        spans: &mut [Range<usize>],
    ) -> Option<String> {
        let is_named = named.iter().any(|(_, meaning)| matches!(meaning, Meaning::Personal(..)));
        let may_repeat =
            !self.known.is_empty() || (!self.stand_ins.is_empty() && has!(raw.as_bytes(), r"\d{{3}}"));
        if !is_named && !may_repeat && sieve::signs(raw.as_bytes()) == 0 {
            return None;
        }
        let text = Text::new(raw);
        let mut found = rules::find(&text, self.release, Signs::MAX);
        found.extend(self.known.words_and_dates(&text));
        if self.release == Release::Second {
            found.splice(0..0, self.under_names(&text, named));
        } else {
            found.extend(repeats::numbers(&text).into_iter().chain(self.under_names(&text, named)));
        }
        let mut masked = self.apply(&text, in_order(found), spans, false)?;
        let counts = self.counts;
        for _ in 1..if self.is_closed { 1 } else { MOST_PASSES } {
            let text = Text::new(&masked);
            let found = rules::find(&text, self.release, Signs::MAX);
            let Some(again) = self.apply(&text, found, spans, true) else { break };
            masked = again;
        }
        self.counts = counts;
        Some(masked)
    }

    /// The identifiers in the ranges that `named` marks as personal. They are masked there even if they are
    /// too short to be searched for elsewhere.
    fn under_names(&self, text: &Text, named: &[(Range<usize>, Meaning)]) -> Vec<Identifier> {
        let mut found = Vec::new();
        for (place, meaning) in named {
            let Meaning::Personal(kind, first) = *meaning else { continue };
            let whole = text.slice(place.start.min(text.folded.len())..place.end.min(text.folded.len()));
            let (value, start) =
                (whole.trim(), place.start + whole.chars().take_while(|c| c.is_whitespace()).count());
            let own = Text::new(value);
            let has_shape = self.release == Release::Current
                && (self.is_one_identifier(&own)
                    || self
                        .figure_of(&own, first)
                        .is_some_and(|figure| self.known.figure(&figure).is_some()));
            if !value.is_empty() && !has_shape {
                found.push(repeats::of_words(start..start + own.folded.len(), value, kind, first));
            }
        }
        found
    }

    /// The stand-in for an identifier, and its kind, unless it stays as it is.
    ///
    /// `is_again` says that the text has been masked once already, so the stand-ins in it must be left alone.
    fn stand_in(&mut self, found: &Identifier, is_again: bool) -> Option<(String, Kind)> {
        let (value, named) = (&found.value, self.known.figure(&found.value));
        if is_again && self.taken.contains(&value.to_lowercase()) {
            return None;
        }
        let kind = named.filter(|_| found.first.is_empty()).unwrap_or(found.kind);
        if let Some(stand_in) = self.stand_ins.get(value) {
            return (!stand_in.eq_ignore_ascii_case(value)).then(|| (stand_in.clone(), kind));
        }
        let first = match named {
            _ if self.is_closed || (named.is_none() && self.measures.contains(value)) => return None,
            _ if !found.first.is_empty() => found.first.clone(),
            Some(_) if digits::is_all(value) => digits::only(&digits::number(value.len())),
            Some(_) => stand_ins::DATE.into(),
            // An ordinary number may look like a stand-in. If that stand-in is unused, reserve it and keep
            // the number. Otherwise mask the number, so that the two stay different.
            None if !(digits::is_all(value) && stand_ins::may_be_made_up(value)) => return None,
            None if self.taken.insert(value.clone()) => {
                self.stand_ins.insert(value.clone(), value.clone());
                return None;
            }
            None => digits::only(&digits::number(value.len())),
        };
        if self.release == Release::Second {
            return Some((first, kind));
        }
        let mut stand_in = value.clone();
        if !stand_ins::is_made_up(value) || self.taken.contains(&value.to_lowercase()) {
            let steps = self.steps.entry(first.clone()).or_default();
            loop {
                stand_in = stand_ins::after(&first, kind, *steps);
                *steps += 1;
                if !self.taken.contains(&stand_in.to_lowercase()) {
                    break;
                }
            }
        }
        self.taken.insert(stand_in.to_lowercase());
        self.stand_ins.insert(value.clone(), stand_in.clone());
        (!stand_in.eq_ignore_ascii_case(value)).then_some((stand_in, kind))
    }

    /// Replaces identifiers, which are in order. One that overlaps an earlier one is passed over.
    fn apply(
        &mut self,
        text: &Text,
        identifiers: Vec<Identifier>,
        spans: &mut [Range<usize>],
        is_again: bool,
    ) -> Option<String> {
        let (mut masked, mut read, mut written, mut settled) = (String::new(), 0, 0, 0);
        // The old and the new place of each stand-in that is longer or shorter than what it replaces.
        let mut resized = Vec::new();
        let mut places = Vec::new();
        for found in identifiers {
            let place = found.place.clone();
            if place.start < settled {
                continue;
            }
            let stand_in = self.stand_in(&found, is_again);
            if stand_in.is_some() || !found.first.is_empty() {
                settled = place.end;
                places.push(place.clone());
            }
            let Some((stand_in, kind)) = stand_in else { continue };
            let (old, mut new) = (text.slice(place.clone()), (found.spell)(&stand_in));
            // If a value comes again in a different letter case, capitalise its stand-in so that the two
            // still differ.
            let first = self.spellings.entry(found.value).or_insert_with(|| old.into());
            if first != old
                && self.release == Release::Current
                && first.eq_ignore_ascii_case(old)
                && !matches!(kind, Kind::Person | Kind::Slot | Kind::NationalId | Kind::Iban)
            {
                new.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
            }
            masked.push_str(text.slice(read..place.start));
            let (start, length, mark) = (written + place.start - read, new.chars().count(), masked.len());
            if length == place.len() && !old.is_ascii() {
                masked.extend(old.chars().zip(new.chars()).map(|(old, new)| fold::in_script_of(old, new)));
            } else {
                masked.push_str(&new);
            }
            if length != place.len() {
                resized.push((place.clone(), start..start + length));
            }
            self.counts[kind as usize] += u64::from(masked[mark..] != *old);
            (read, written) = (place.end, start + length);
        }
        if !is_again && !self.is_closed && self.release == Release::Current {
            self.keep_ordinary_numbers(text, &places);
        }
        if read == 0 {
            return None;
        }
        masked.push_str(text.slice(read..text.folded.len()));
        for span in spans {
            *span = moved(span.start, &resized, |new| new.start)..moved(span.end, &resized, |new| new.end);
        }
        (masked != text.raw).then_some(masked)
    }

    /// Records the long numbers outside the `places` of identifiers, such as $2,500,750, so that they stay
    /// unmasked in the rest of the test too.
    fn keep_ordinary_numbers(&mut self, text: &Text, places: &[Range<usize>]) {
        for (own, digits) in repeats::long_numbers(text) {
            let next = places.get(places.partition_point(|place| place.end <= own.start));
            let is_apart = next.is_none_or(|place| place.start >= own.end);
            if is_apart && self.known.figure(&digits).is_none() {
                self.stand_ins.entry(digits.clone()).or_insert(digits);
            }
        }
    }
}

/// The position of a span's edge after masking. An edge inside an identifier whose length changed moves to
/// the start or the end of the stand-in, as `side` chooses.
fn moved(edge: usize, resized: &[(Range<usize>, Range<usize>)], side: fn(&Range<usize>) -> usize) -> usize {
    match resized[..resized.partition_point(|(old, _)| old.start < edge)].last() {
        None => edge,
        Some((old, new)) if edge < old.end => side(new),
        Some((old, new)) => new.end + (edge - old.end),
    }
}
