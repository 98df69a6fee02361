//! Choosing a stand-in for each identifier, and writing it into the text.

use std::ops::Range;

use super::fold::{self, Text};
use super::{Identifier, Kind, Masker, Release, digits, repeats, stand_ins};

impl Masker {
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
    pub(super) fn apply(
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
