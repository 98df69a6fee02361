//! Replacing identifiers with made-up ones of the same kind and shape.
//!
//! A text is first folded to one ASCII byte for each character (`fold`), so that the rules need not know
//! about scripts, and so that all places here count characters. A cheap test passes over nearly all ordinary
//! text (`sieve`). What is left meets the `rules`, one after the other.

mod addresses;
mod digits;
mod fold;
mod numbers;
mod rules;
mod secrets;
mod sieve;
mod slots;
mod spoken;
mod values;

use std::ops::Range;

pub use slots::{MaskedSlot, is_name};

/// What was replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An email address.
    Email,
    /// A phone number.
    Phone,
    /// A payment card's number.
    Card,
    /// An international bank account number.
    Iban,
    /// A number in the shape of a national id.
    NationalId,
    /// An IP or MAC address.
    Ip,
    /// A key, a password or a PIN.
    Secret,
    /// A random string, such as a UUID.
    Token,
    /// The credentials or the query of a link.
    Link,
    /// Any other long number.
    Number,
    /// The value of a slot that the user named.
    Slot,
}

/// The name of each [`Kind`], in order.
pub const KINDS: [&str; 11] =
    ["email", "phone", "card", "iban", "national_id", "ip", "secret", "token", "link", "number", "slot"];

/// The characters of an identifier, and what takes their place.
struct Edit {
    place: Range<usize>,
    kind: Kind,
    stand_in: String,
}

/// A stand-in can join its neighbours to form a new identifier. So a text that has changed is masked again
/// until it stays as it is, which ordinary text does at once. The limit keeps the time linear.
const MOST_PASSES: usize = 8;

/// Masks texts, and counts what it replaces. Reuse one value for many texts to avoid allocation.
#[derive(Default)]
pub struct Masker {
    /// How many identifiers of each [`Kind`] were replaced.
    pub counts: [u64; KINDS.len()],
    folded: Vec<u8>,
}

impl Masker {
    /// The masked text, unless it is the same. `spans` count characters, and move with the text.
    #[inline]
    pub fn text(&mut self, text: &str, spans: &mut [Range<usize>]) -> Option<String> {
        if sieve::signs(text.as_bytes()) == 0 {
            return None;
        }
        let mut masked = self.pass(text, spans)?;
        let counts = self.counts;
        for _ in 1..MOST_PASSES {
            let Some(again) = self.pass(&masked, spans) else { break };
            masked = again;
        }
        self.counts = counts;
        Some(masked)
    }

    /// Whether a text has an identifier, or a stand-in for one.
    #[inline]
    pub fn has_identifier(&mut self, text: &str) -> bool {
        sieve::signs(text.as_bytes()) != 0 && !self.edits(text).is_empty()
    }

    fn edits(&mut self, text: &str) -> Vec<Edit> {
        fold::fold(text, &mut self.folded);
        rules::find(&mut self.folded, sieve::signs)
    }

    fn pass(&mut self, text: &str, spans: &mut [Range<usize>]) -> Option<String> {
        let edits = self.edits(text);
        self.apply(text, &edits, spans)
    }

    /// Makes `edits`, which are in order and apart. One that changes nothing is not counted.
    fn apply(&mut self, text: &str, edits: &[Edit], spans: &mut [Range<usize>]) -> Option<String> {
        if edits.is_empty() {
            return None;
        }
        let (mut masked, mut rest) = (String::with_capacity(text.len()), text);
        // The old and the new place of each edit that is longer or shorter than what it replaces.
        let mut resized = Vec::new();
        let (mut read, mut written) = (0, 0);
        for Edit { place, kind, stand_in } in edits {
            masked.push_str(take(&mut rest, place.start - read));
            let (old, mark) = (take(&mut rest, place.len()), masked.len());
            let (start, length) = (written + place.start - read, stand_in.chars().count());
            if length == place.len() && !old.is_ascii() {
                masked
                    .extend(old.chars().zip(stand_in.chars()).map(|(old, new)| fold::in_script_of(old, new)));
            } else {
                masked.push_str(stand_in);
            }
            if length != place.len() {
                resized.push((place.clone(), start..start + length));
            }
            self.counts[*kind as usize] += u64::from(masked[mark..] != *old);
            (read, written) = (place.end, start + length);
        }
        masked.push_str(rest);
        for span in spans {
            *span = moved(span.start, &resized, |new| new.start)..moved(span.end, &resized, |new| new.end);
        }
        (masked != text).then_some(masked)
    }
}

/// Takes `count` characters off the front of `text`.
fn take<'a>(text: &mut &'a str, count: usize) -> &'a str {
    let is_ascii = text.as_bytes().get(..count).is_some_and(<[u8]>::is_ascii);
    let end = if is_ascii { count } else { text.char_indices().nth(count).map_or(text.len(), |(at, _)| at) };
    let taken;
    (taken, *text) = text.split_at(end);
    taken
}

/// The new place of a span's edge. One that was inside a resized identifier goes to a `side` of its stand-in.
fn moved(edge: usize, resized: &[(Range<usize>, Range<usize>)], side: fn(&Range<usize>) -> usize) -> usize {
    match resized[..resized.partition_point(|(old, _)| old.start < edge)].last() {
        None => edge,
        Some((old, new)) if edge < old.end => side(new),
        Some((old, new)) => new.end + (edge - old.end),
    }
}
