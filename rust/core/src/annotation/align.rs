//! Locating slots in a text, when the annotation spells the text differently or gives values without spans.

use std::ops::Range;

use super::Annotated;
use crate::tokens::{Tokens, is_dropped};

/// Replaces the row's text with `text`, and moves the slots' spans to match.
///
/// The two texts may differ in spacing, case and punctuation. If they differ in anything else, the slots keep
/// their values and lose their spans.
pub fn respell(row: &mut Annotated, text: &str) {
    let moved = (!row.slots.is_empty())
        .then(|| {
            pair_up(&row.text, text, char::is_whitespace).or_else(|| pair_up(&row.text, text, is_dropped))
        })
        .flatten();
    for slot in &mut row.slots {
        let Some(span) = slot.span.take() else { continue };
        let Some(pairs) = &moved else {
            slot.value.get_or_insert_with(|| row.text[span].trim().to_owned().into());
            continue;
        };
        let [first, last] =
            [span.start, span.end].map(|edge| pairs.partition_point(|(from, _)| *from < edge));
        let start = pairs.get(first).map_or(text.len(), |(_, to)| to.start);
        slot.span = Some(start..if last > first { pairs[last - 1].1.end } else { start });
    }
    row.text.clear();
    row.text.push_str(text);
}

/// Aligns two texts character by character, skipping the ignored characters and disregarding case.
///
/// Each pair is a character's byte offset in `from` and its byte range in `to`. Returns `None` if the texts
/// differ.
fn pair_up(from: &str, to: &str, is_ignored: fn(char) -> bool) -> Option<Vec<(usize, Range<usize>)>> {
    let mut others = to.char_indices().filter(|&(_, c)| !is_ignored(c));
    let pair = |(at, c): (usize, char)| {
        let (start, other) =
            others.next().filter(|&(_, other)| other == c || other.to_lowercase().eq(c.to_lowercase()))?;
        Some((at, start..start + other.len_utf8()))
    };
    let pairs = from.char_indices().filter(|&(_, c)| !is_ignored(c)).map(pair).collect::<Option<_>>()?;
    others.next().is_none().then_some(pairs)
}

/// Gives a span to each value that matches whole tokens exactly once.
pub fn place_values(row: &mut Annotated) {
    let (tokens, mut wanted) = (Tokens::of(&row.text), Tokens::default());
    let words: Vec<&str> = tokens.iter().collect();
    for slot in row.slots.iter_mut().filter(|slot| slot.span.is_none() && !words.is_empty()) {
        let length = wanted.read(slot.value_in(&row.text)).len();
        let windows = words.windows(length.max(1)).enumerate();
        let mut matches = windows.filter(|(_, window)| window.iter().copied().eq(wanted.iter()));
        if let (Some((at, _)), None) = (matches.next(), matches.next()) {
            let span = tokens.span(at).start..tokens.span(at + length - 1).end;
            slot.value.take_if(|value| value.trim() == &row.text[span.clone()]);
            slot.span = Some(span);
        }
    }
}
