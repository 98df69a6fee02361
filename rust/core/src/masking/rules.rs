//! The order of the rules, and what they share.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::OnceLock;

use regex::bytes::{Captures, Regex};

use super::fold::{OTHER, Text};
use super::patterns::compile;
use super::sieve::{self, AT, CUE, DIGITS, DOMAIN, LINK, MIXED, SPOKEN, Signs};
use super::{Identifier, Release, addresses, harmless, in_order, numbers, secrets, spoken};

/// A pattern, and the function that judges each of its matches.
pub type Rule = (fn() -> String, fn(&mut Found));

/// The rules in the order in which they run, each with its signs. A rule runs only on text that has at least
/// one of those signs. What a rule matches is hidden from later rules, so the more specific rules come first.
const RULES: [(Rule, Signs); 25] = [
    (addresses::QUERY, LINK),
    (addresses::CREDENTIALS, LINK),
    (secrets::KEY, CUE),
    (secrets::PASSWORD, CUE),
    (harmless::IMAGE, AT),
    (addresses::EMAIL, AT),
    (addresses::SPOKEN_EMAIL, AT | DOMAIN),
    (addresses::HANDLE, AT),
    (secrets::UUID, MIXED | DIGITS),
    (addresses::MAC, MIXED | DIGITS),
    (addresses::IPV6, MIXED | DIGITS),
    (addresses::IPV4, DIGITS),
    (numbers::IBAN, MIXED),
    (secrets::TOKEN, MIXED),
    (harmless::FILE, MIXED | DIGITS),
    (harmless::CODE, DIGITS),
    (harmless::EPOCH, DIGITS),
    (numbers::TIME, DIGITS | SPOKEN),
    (numbers::LETTERED, MIXED | DIGITS),
    (spoken::NUMBER, SPOKEN),
    (harmless::LIST, DIGITS),
    (harmless::SUM, DIGITS),
    (numbers::NUMBER, DIGITS),
    (secrets::CODE, CUE),
    (numbers::PAIRS, DIGITS),
];

/// How far a rule looks to either side of its match.
const CONTEXT: usize = 40;

/// A text of more characters than this is sieved sentence by sentence.
const LONG: usize = 200;

/// Parts of a text, in order, each with its signs.
pub type Places = Vec<(Range<usize>, Signs)>;

/// This thread's copy of the pattern of the rule at `index`. See [`patterns`](super::patterns).
fn pattern_of(index: usize) -> Rc<Regex> {
    static SHARED: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    thread_local!(static OWN: [OnceCell<Rc<Regex>>; RULES.len()] = Default::default());
    let ((spelling, _), _) = RULES[index];
    let shared = || SHARED[index].get_or_init(|| compile(&spelling()));
    OWN.with(|own| Rc::clone(own[index].get_or_init(|| Rc::new(shared().clone()))))
}

/// A match of a rule's pattern, and what the rule makes of it.
pub struct Found<'a> {
    /// The whole folded text.
    pub text: &'a [u8],
    pub release: Release,
    source: &'a Text<'a>,
    pattern: &'a Regex,
    whole: Range<usize>,
    /// Groups are slow to find, and most rules need none.
    groups: OnceCell<Option<Captures<'a>>>,
    identifiers: &'a mut Vec<Identifier>,
    taken: &'a mut Vec<Range<usize>>,
    /// Where the search goes on. It is the end of the match, unless the rule moves it.
    pub next: usize,
}

impl<'a> Found<'a> {
    /// The place of a group of the pattern. It is empty if the group took no part.
    pub fn place(&self, group: usize) -> Range<usize> {
        if group == 0 {
            return self.whole.clone();
        }
        let groups = self.groups.get_or_init(|| self.pattern.captures_at(self.text, self.whole.start));
        groups.as_ref().and_then(|groups| groups.get(group)).map_or(0..0, |found| found.range())
    }

    /// The text of a group.
    pub fn group(&self, group: usize) -> &'a [u8] {
        &self.text[self.place(group)]
    }

    /// The characters at a place, as they were written.
    pub fn written(&self, place: Range<usize>) -> &'a str {
        self.source.slice(place)
    }

    /// The text just before a place.
    pub fn before(&self, at: usize) -> &'a [u8] {
        &self.text[at.saturating_sub(CONTEXT)..at]
    }

    /// The text just after a place.
    pub fn after(&self, at: usize) -> &'a [u8] {
        &self.text[at..self.text.len().min(at + CONTEXT)]
    }

    /// Hides a place from the later rules.
    pub fn keep(&mut self, place: Range<usize>) {
        self.taken.push(place);
    }

    /// Reports an identifier.
    pub fn report(&mut self, identifier: Identifier) {
        self.keep(identifier.place.clone());
        self.identifiers.push(identifier);
    }
}

/// Folded text as a string.
pub fn ascii(text: &[u8]) -> String {
    String::from_utf8_lossy(text).into_owned()
}

/// How many of the bytes are digits.
pub fn count_digits(text: &[u8]) -> usize {
    text.iter().filter(|byte| byte.is_ascii_digit()).count()
}

/// How often a letter is next to a digit.
pub fn count_switches(text: &[u8]) -> usize {
    let is_switch = |a: u8, b: u8| a.is_ascii_alphabetic() && b.is_ascii_digit();
    text.windows(2).filter(|pair| is_switch(pair[0], pair[1]) || is_switch(pair[1], pair[0])).count()
}

/// The identifiers in a text, in order. Only the rules that are triggered by one of the `wanted` signs are
/// run.
pub fn find(text: &Text, release: Release, wanted: Signs) -> Vec<Identifier> {
    let only_wanted = |mut places: Places| {
        places.iter_mut().for_each(|(_, signs)| *signs &= wanted);
        places
    };
    let first = only_wanted(places_of(text).clone());
    find_by(text, release, first, |folded| only_wanted(places_with_signs(folded)))
}

/// Where a text has signs. It is sieved once, however many searches ask.
pub fn places_of<'t>(text: &'t Text) -> &'t Places {
    text.places.get_or_init(|| places_with_signs(&text.folded))
}

/// Where a folded text has signs, and which. A short text is one place.
fn places_with_signs(folded: &[u8]) -> Places {
    if folded.len() > LONG {
        sieve::signed_sentences(folded)
    } else {
        vec![(0..folded.len(), sieve::signs(folded))]
    }
}

/// The first match from `start` on, if any of the `places` that have a `needed` sign holds one.
///
/// Places that the search has passed are removed from `places`, so that finding every match takes linear
/// time.
pub fn next_match(
    pattern: &Regex,
    text: &[u8],
    start: usize,
    places: &mut &[(Range<usize>, Signs)],
    needed: Signs,
) -> Option<Range<usize>> {
    while let [(place, signs), rest @ ..] = *places {
        let start = start.max(place.start);
        // A match may extend past the end of its place. So the place is only tested, and the match is then
        // found in the whole text.
        let has_match = || place.end == text.len() || pattern.is_match_at(&text[..place.end], start);
        if signs & needed != 0 && start <= place.end && has_match() {
            return pattern.find_at(text, start).map(|found| found.range());
        }
        *places = rest;
    }
    None
}

/// Like [`find`], but `shown` has the signs of each part of the folded text, and so chooses the rules.
///
/// `places` works them out again after a rule has hidden its matches.
pub fn find_by(
    source: &Text,
    release: Release,
    mut shown: Places,
    places: impl Fn(&[u8]) -> Places,
) -> Vec<Identifier> {
    let (mut identifiers, mut taken) = (Vec::new(), Vec::new());
    let mut left = Cow::from(&source.folded);
    for (index, ((_, judge), needed)) in RULES.iter().enumerate() {
        if shown.iter().all(|(_, signs)| signs & needed == 0) {
            continue;
        }
        let (pattern, text, mut next) = (&*pattern_of(index), &*left, 0);
        let mut ahead = &shown[..];
        while let Some(whole) = next_match(pattern, text, next, &mut ahead, *needed) {
            let (identifiers, taken, groups) = (&mut identifiers, &mut taken, OnceCell::new());
            let mut found =
                Found { text, release, source, pattern, next: whole.end, whole, groups, identifiers, taken };
            judge(&mut found);
            next = found.next;
        }
        if !taken.is_empty() {
            // Hiding a match can create a new sign only if it cuts a word. Otherwise, sieving a long text
            // again is not worth the time.
            let is_letter = |at: usize| left.get(at).is_some_and(u8::is_ascii_alphabetic);
            let cuts_word =
                taken.iter().any(|place| is_letter(place.start.wrapping_sub(1)) || is_letter(place.end));
            taken.drain(..).for_each(|place| left.to_mut()[place].fill(OTHER));
            if cuts_word || left.len() <= LONG {
                shown = places(&left);
            }
        }
    }
    in_order(identifiers)
}
