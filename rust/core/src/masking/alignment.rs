//! Recovers a masked test's mapping from its raw request, so that a raw answer can be masked in the same way.
//!
//! A masked text is its raw text with stand-ins at some places. So aligning the words between the stand-ins
//! shows which raw value each stand-in replaced. This needs no secret key, and no knowledge of why the value
//! was masked.

use foldhash::{HashMap, HashSet};

use super::fold::Text;
use super::leaves::{self, Leaf};
use super::masker::DEEPEST;
use super::patterns::pattern;
use super::sieve::Signs;
use super::{Identifier, Kind, Masker, Release, digits, in_order, repeats, rules, stand_ins};
use crate::dialogues::json::{self, Json};

/// A part of a test, and the same part as the model got it.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    /// As the test has it.
    pub masked: &'a str,
    /// As the model got it.
    pub raw: &'a str,
}

/// A stand-in, and the raw value that it took the place of.
struct Pair {
    stand_in: Identifier,
    value: String,
    /// The raw spelling, if the value must be searched for as words. It is `None` for numbers and dates.
    words: Option<String>,
}

/// What a raw request shows of a test's mapping.
pub struct Alignment {
    /// Gives each value that was found its stand-in, and leaves all others as they are.
    pub masker: Masker,
    /// The stand-ins, in lower case, that are known to stand for one value.
    explained: HashSet<String>,
    /// The digits of the stand-ins that the model itself was given.
    numbers: Vec<String>,
}

impl Alignment {
    /// From a test's text and its request or context. `slots` are those whose values the test hides.
    pub fn new(text: Sides, request: Option<Sides>, slots: &[String]) -> Self {
        let [now, before] = [Release::Current, Release::Second];
        let (release, mut pairs) = match pairs_in(text, now, DEEPEST) {
            Some(pairs) => (now, pairs),
            None => pairs_in(text, before, DEEPEST).map_or((now, Vec::new()), |pairs| (before, pairs)),
        };
        // A later run may have had different replies and tool results, so each message is aligned separately.
        if let Some(Sides { masked, raw }) = request {
            for (masked, raw) in parts(masked).iter().zip(&parts(raw)) {
                pairs.extend(pairs_in(Sides { masked, raw }, release, DEEPEST).unwrap_or_default());
            }
        }
        Self::of_pairs(pairs, Masker::new(slots, release))
    }

    fn of_pairs(pairs: Vec<Pair>, mut masker: Masker) -> Self {
        // Release 0.2 could give several values the same stand-in. Such a stand-in is ambiguous, so it is
        // left out of the mapping.
        let mut values = HashMap::<String, HashSet<&str>>::default();
        for pair in &pairs {
            let own = values.entry(pair.stand_in.value.to_lowercase()).or_default();
            own.extend(Some(&*pair.value).filter(|value| !value.eq_ignore_ascii_case(&pair.stand_in.value)));
        }
        let explained: HashSet<_> = values
            .iter()
            .filter(|(_, values)| values.len() <= 1)
            .map(|(stand_in, _)| stand_in.clone())
            .collect();
        for Pair { stand_in, value, words } in &pairs {
            if *value == stand_in.value || !explained.contains(&stand_in.value.to_lowercase()) {
                continue;
            }
            match words {
                Some(words) => masker.known.add_words(words, stand_in.kind, &stand_in.value),
                None => masker.known.add_figure(value, stand_in.kind),
            }
            masker.spellings.entry(value.clone()).or_insert_with(|| words.clone().unwrap_or_default());
            masker.stand_ins.entry(value.clone()).or_insert_with(|| stand_in.value.clone());
        }
        // A raw answer may happen to equal a stand-in, and must not then count as right. So map the stand-in
        // to the raw value, which swaps the two.
        for Pair { stand_in, value, .. } in &pairs {
            if masker.stand_ins.contains_key(value) {
                masker.stand_ins.entry(stand_in.value.clone()).or_insert_with(|| value.clone());
            }
        }
        masker.is_closed = true;
        let is_given = |pair: &&Pair| pair.value == pair.stand_in.value && stand_ins::is_made_up(&pair.value);
        let numbers = pairs
            .iter()
            .filter(is_given)
            .map(|pair| pair.value.clone())
            .filter(|value| digits::is_all(value));
        Self { masker, explained, numbers: numbers.collect() }
    }

    /// Whether a model's value is the start or the end of a stand-in number that the model was given, such as
    /// its area code or last four digits. The test has that part of the raw number, so the two cannot be
    /// compared.
    pub fn has_part(&self, value: &str) -> bool {
        let part = digits::only(value.as_bytes());
        let is_part = |number: &String| {
            number.len() > part.len()
                && ((part.len() >= 3 && number.starts_with(&part))
                    || (part.len() >= 4 && number.ends_with(&part)))
        };
        !value.contains(char::is_alphabetic) && self.numbers.iter().any(is_part)
    }

    /// Whether a part of the test's answer has a stand-in whose raw value the request does not show.
    pub fn lacks(&self, text: &str) -> bool {
        stand_ins_in(text).any(|value| !self.explained.contains(&value.to_lowercase()))
    }
}

fn stand_ins_in(text: &str) -> impl Iterator<Item = String> {
    // The current rules find the stand-ins inside links, and those of release 0.2 find all the others.
    let text = Text::new(text);
    let found = gaps(&text, Release::Current).into_iter().chain(gaps(&text, Release::Second));
    found.map(|gap| gap.value).filter(|value| value != "q=example" && stand_ins::may_be_made_up(value))
}

/// Whether a text has anything that may be a stand-in.
pub fn has_stand_in(text: &str) -> bool {
    stand_ins_in(text).next().is_some()
}

/// Whether a masked text is a raw one with stand-ins in it.
pub fn is_masked_from(text: Sides) -> bool {
    let is_own =
        |pair: &Pair| pair.value == pair.stand_in.value || stand_ins::may_be_made_up(&pair.stand_in.value);
    let fits = |release| pairs_in(text, release, DEEPEST).is_some_and(|pairs| pairs.iter().all(is_own));
    fits(Release::Current) || fits(Release::Second)
}

/// The tools and each message of a request, or the messages of a context, as JSON.
fn parts(request: &str) -> Vec<String> {
    let request = json::inside(request).unwrap_or(Json::Null);
    let tools = json::member(&request, "tools").unwrap_or(&Json::Null);
    let messages = json::items(json::member(&request, "messages").unwrap_or(&request));
    [tools].into_iter().chain(messages).map(json::spelled).collect()
}

/// The places in a masked text at which the raw text may differ.
fn gaps(text: &Text, release: Release) -> Vec<Identifier> {
    let word_pattern = pattern!(stand_ins::WORDS);
    let mut found = rules::find(text, release, Signs::MAX);
    let figures = repeats::numbers(text).into_iter().chain(repeats::dates(text));
    found.extend(figures.filter(|figure| stand_ins::may_be_made_up(&figure.value)));
    for words in word_pattern.find_iter(&text.folded) {
        let around = [words.start().wrapping_sub(1), words.end()].map(|at| text.folded.get(at));
        if !around.iter().flatten().any(|byte| byte.is_ascii_alphanumeric()) {
            let written = text.slice(words.range());
            let kind = if written.contains('-') { Kind::Secret } else { Kind::Slot };
            found.push(Identifier::new(words.range(), kind, written, ""));
        }
    }
    let mut found = in_order(found);
    found.dedup_by(|later, earlier| later.place.start < earlier.place.end);
    found
}

/// Pairs each stand-in of the masked text with its raw value. Returns `None` if the texts differ in anything
/// else.
fn pairs_in(sides: Sides, release: Release, depth: usize) -> Option<Vec<Pair>> {
    let both = leaves::of(sides.masked, "").zip(leaves::of(sides.raw, "")).filter(|_| depth > 0);
    let Some((masked, raw)) = both else { return pairs_in_text(sides, release) };
    let within = |(masked, raw): (&Leaf, &Leaf)| {
        let pairs = pairs_in(Sides { masked: &masked.text, raw: &raw.text }, release, depth - 1);
        // Call ids differ from run to run, so they are not compared.
        let is_id = matches!(masked.keys, ["tool_calls", "id"] | ["", "tool_call_id"]);
        if is_id { Some(Vec::new()) } else { pairs }
    };
    let pairs: Option<Vec<_>> = masked.iter().zip(&raw).map(within).collect();
    Some(pairs.filter(|_| masked.len() == raw.len())?.into_iter().flatten().collect())
}

fn pairs_in_text(sides: Sides, release: Release) -> Option<Vec<Pair>> {
    let (masked, raw) = (Text::new(sides.masked), Text::new(sides.raw));
    let mut gaps = gaps(&masked, release).into_iter().peekable();
    let Some(first) = gaps.peek() else { return (sides.masked == sides.raw).then(Vec::new) };
    let mut rest = sides.raw.strip_prefix(masked.slice(0..first.place.start))?;
    let mut at = first.place.start;

    let mut shapes = rules::find(&raw, release, Signs::MAX);
    shapes.extend(repeats::numbers(&raw).into_iter().chain(repeats::dates(&raw)));
    let (shapes, mut pairs) = (in_order(shapes), Vec::new());
    while let Some(gap) = gaps.next() {
        let next = gaps.peek().map(|next| next.place.start);
        let (own, after) = (
            masked.slice(gap.place.clone()),
            masked.slice(gap.place.end..next.unwrap_or(masked.folded.len())),
        );
        let fits = |value: &str| {
            rest.strip_prefix(value)
                .is_some_and(|rest| if next.is_some() { rest.starts_with(after) } else { rest == after })
        };
        let mut here = shapes[shapes.partition_point(|shape| shape.place.start < at)..]
            .iter()
            .take_while(|shape| shape.place.start == at);
        let shape = here.find(|shape| fits(raw.slice(shape.place.clone())) && are_alike(shape, &gap));
        let (written, value, words) = match shape {
            _ if fits(own) => (own, gap.value.clone(), None),
            Some(shape) if shape.first.is_empty() || digits::is_all(&shape.value) => {
                (raw.slice(shape.place.clone()), shape.value.clone(), None)
            }
            Some(shape) => {
                let written = raw.slice(shape.place.clone());
                (written, shape.value.clone(), Some(written.into()))
            }
            // A stand-in of seven digits or more can only replace another number, and the raw text has none
            // here.
            None if digits::is_all(&gap.value) && gap.value.len() >= 7 => return None,
            None => {
                let skipped = rest.chars().next()?.len_utf8();
                let length = match next {
                    Some(_) => skipped + rest[skipped..].find(after)?,
                    None => rest.strip_suffix(after).filter(|words| !words.is_empty())?.len(),
                };
                let written = &rest[..length];
                (written, written.to_lowercase(), Some(written.into()))
            }
        };
        at += written.chars().count() + after.chars().count();
        rest = &rest[written.len() + after.len()..];
        pairs.push(Pair { stand_in: gap, value, words });
    }
    Some(pairs)
}

/// Whether a raw identifier could have had this stand-in. Numbers must have the same length, and anything
/// else the same kind.
fn are_alike(raw: &Identifier, stand_in: &Identifier) -> bool {
    if digits::is_all(&raw.value) || digits::is_all(&stand_in.value) {
        digits::is_all(&raw.value)
            && digits::is_all(&stand_in.value)
            && raw.value.len() == stand_in.value.len()
    } else {
        raw.kind == stand_in.kind
    }
}
