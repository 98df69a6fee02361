//! Masking an utterance together with its slots.

use std::borrow::Cow;
use std::ops::Range;

use super::Masker;
use super::fold::Text;
use super::names::Meaning;

/// A slot on its way through [`Masker::utterance`].
#[derive(PartialEq)]
pub struct MaskedSlot<'a> {
    /// The name.
    pub name: Cow<'a, str>,
    /// The value.
    pub value: Cow<'a, str>,
    /// Characters of the text, if the place is known.
    pub span: Option<Range<usize>>,
}

/// Whether a label is a name such as `play_music`, `faq/12` or a UUID. Such labels tell intents apart, so
/// they are not masked.
#[inline]
pub fn is_name(label: &str) -> bool {
    let all = |test: fn(u8) -> bool| label.bytes().fold(true, |all, byte| all & test(byte));
    let is_plain =
        all(|byte| byte.is_ascii_alphanumeric() | matches!(byte, b'_' | b'-' | b'.' | b'/' | b':'));
    is_plain && (label.bytes().any(|byte| byte.is_ascii_alphabetic()) || all(|byte| byte.is_ascii_digit()))
}

fn under<'a>(text: &Text<'a>, span: &Range<usize>) -> &'a str {
    text.slice(span.start.min(text.folded.len())..span.end.min(text.folded.len()))
}

impl Masker {
    /// Learns from a text and its slots.
    pub fn learn_utterance(&mut self, text: &str, slots: &[MaskedSlot]) {
        self.learn("", text);
        let whole = Text::new(text);
        for slot in slots {
            self.learn(&slot.name, &slot.value);
            // A value may differ from the words under its span, as when a name was looked up. Learn both.
            if let Some(words) =
                slot.span.as_ref().map(|span| under(&whole, span)).filter(|words| *words != slot.value)
            {
                self.learn(&slot.name, words);
            }
        }
    }

    /// Masks a text and moves the slots' spans to match. A slot whose value is the text under its span gets
    /// the masked words as its value. Returns `None` if the text does not change.
    ///
    /// The other values are masked by [`slots`](Self::slots), so that a request can be masked in between.
    pub fn utterance(&mut self, text: &str, slots: &mut [MaskedSlot]) -> Option<String> {
        let placed = |slot: &MaskedSlot| Some((slot.span.clone()?, self.meaning(&slot.name)));
        let named: Vec<_> = slots.iter().filter_map(placed).collect();
        let mut spans: Vec<_> = named.iter().map(|(span, _)| span.clone()).collect();
        let masked = self.with_named(text, &named, &mut spans)?;
        let (old, new) = (Text::new(text), Text::new(&masked));
        for (slot, span) in slots.iter_mut().filter(|slot| slot.span.is_some()).zip(spans) {
            // A prediction that covers only half of a name is wrong. Moving its span would stretch it over
            // the whole stand-in and make it look right, so the span is dropped.
            let is_named = matches!(self.meaning(&slot.name), Meaning::Personal(..));
            if self.is_closed && is_named && self.value(&slot.name, &slot.value).is_none() {
                slot.span = None;
                continue;
            }
            let (was, is) = (slot.span.as_ref().map(|span| under(&old, span)), under(&new, &span));
            // A value that was worked out from masked words, such as 1234 from "twelve 34", may give them
            // away.
            let is_derived = || was != Some(is) && slot.value.contains(char::is_numeric);
            let counts = self.counts;
            let own = (was != Some(&slot.value) && is_derived()).then(|| self.value(&slot.name, &slot.value));
            self.counts = counts;
            if was == Some(&slot.value) || own == Some(None) {
                slot.value = is.to_owned().into();
            }
            slot.span = Some(span);
        }
        Some(masked)
    }

    /// Masks the slots' names, and the values that are not the words of the masked `text`.
    pub fn slots(&mut self, text: &str, slots: &mut [MaskedSlot]) {
        let text = Text::new(text);
        for slot in slots {
            let counts = self.counts;
            let words = slot.span.as_ref().map(|span| under(&text, span));
            if let Some(value) =
                (words != Some(&slot.value)).then(|| self.value(&slot.name, &slot.value)).flatten()
            {
                slot.value = value.into();
            }
            // The words of a slot were counted with the text.
            if words.is_some() {
                self.counts = counts;
            }
            // The name of a nested argument has its keys, and a key may be an identifier.
            if let Some(name) =
                self.has_identifier(&slot.name).then(|| self.plain(Meaning::Structure, &slot.name))
            {
                slot.name = name.map_or(slot.name.clone(), Into::into);
            }
        }
    }
}
