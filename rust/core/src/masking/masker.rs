//! The mapping of one test, and the search of its texts for the values to mask.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::fold::Text;
use super::leaves::{self, Form};
use super::names::{self, Meaning};
use super::patterns::has;
use super::repeats::{self, Known};
use super::rules;
use super::sieve::{self, Signs};
use super::{Identifier, KINDS, Kind, in_order};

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
    pub(super) learned: Vec<(Meaning, String)>,
    pub(super) has_learned: HashSet<String>,

    /// The long numbers found under a name such as `price` or `timestamp`. They are not masked.
    pub(super) measures: HashSet<String>,
    /// The stand-in of each value so far. A long number that was left unmasked in ordinary text maps to
    /// itself.
    pub(super) stand_ins: HashMap<String, String>,
    pub(super) taken: HashSet<String>,
    /// How each of those values was first written.
    pub(super) spellings: HashMap<String, String>,
    /// How many stand-ins of each series have been used, keyed by the series' first stand-in.
    pub(super) steps: HashMap<String, usize>,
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
        if !is_named && !may_repeat && !sieve::has_signs(raw.as_bytes()) {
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
}
