//! Slots, in every syntax that logs write them in. Each syntax is parsed here and nowhere else.

mod align;
mod cell;
mod inline;

use std::borrow::Cow;
use std::ops::Range;

pub use inline::{Evidence, Syntax};

use crate::tokens::{Tokens, is_unspaced};

/// The most characters in an utterance, with its markup.
pub const LONGEST: usize = 50_000;

/// The most slots in an utterance.
pub const MOST_SLOTS: usize = 1000;

#[inline]
fn check_length(text: &str) -> Result<(), Cause> {
    if text.len() > LONGEST && text.chars().nth(LONGEST).is_some() {
        return Err("the utterance is longer than 50,000 characters".into());
    }
    Ok(())
}

#[inline]
fn check_slots(count: usize) -> Result<(), Cause> {
    if count > MOST_SLOTS {
        return Err("the utterance has more than 1,000 slots".into());
    }
    Ok(())
}

/// A named part of an utterance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Slot<'a> {
    /// The slot's name.
    pub name: Cow<'a, str>,
    /// The value, unless it is just the text under the span.
    pub value: Option<Cow<'a, str>>,
    /// Bytes of the text, if the place is known.
    pub span: Option<Range<usize>>,
    /// Rasa's role and group.
    pub role: Option<Box<[Option<String>; 2]>>,
}

impl<'a> Slot<'a> {
    /// A slot whose value is the text under `span`.
    pub fn over(name: impl Into<Cow<'a, str>>, span: Range<usize>) -> Self {
        Self { name: name.into(), span: Some(span), ..Self::default() }
    }

    /// A slot as a table of utterances has it, with its start and end in code points of `text`.
    #[inline]
    pub fn stored(
        text: &str,
        name: Option<&'a str>,
        value: Option<&'a str>,
        edges: Option<[i32; 2]>,
    ) -> Result<Self, Cause> {
        let name = name.filter(|name| !name.is_empty()).ok_or("a slot has no name")?;
        let mut span = None;
        if let Some([start, end]) = edges.filter(|_| !text.is_empty()) {
            let bytes =
                byte_of(text, start as usize).zip(byte_of(text, end as usize)).filter(|_| start <= end);
            let (start, end) =
                bytes.ok_or_else(|| format!("the span {start}..{end} does not fit the text"))?;
            span = Some(start..end);
        }
        let value = value.filter(|value| span.clone().is_none_or(|span| text[span] != **value));
        Ok(Self { name: name.into(), value: value.map(Into::into), span, role: None })
    }

    /// The value, given the utterance's text.
    pub fn value_in<'b>(&'b self, text: &'b str) -> &'b str {
        self.value.as_deref().unwrap_or_else(|| &text[self.span.clone().unwrap_or_default()])
    }
}

/// What a row says about its utterance. Any cell may be absent.
#[derive(Default)]
pub struct Cells<'a> {
    /// The text as the user spelled it.
    pub text: Option<&'a str>,
    /// The text with slots inline.
    pub markup: Option<(&'a str, Syntax)>,
    /// The tokens that tags go with, as a JSON list or with spaces between.
    pub tokens: Option<&'a str>,
    /// Slots apart from the text, in any form.
    pub slots: Option<&'a str>,
}

/// The ways to write slots, for telling the user which were met. They combine bit by bit.
pub mod form {
    /// `[city : Oslo]`.
    pub const BRACKETS: u8 = 1;
    /// `[Oslo](city)` and Rasa's other forms.
    pub const RASA: u8 = 2;
    /// `[IN:GO to [SL:CITY Oslo ] ]`.
    pub const TOP: u8 = 4;
    /// `O B-city`.
    pub const TAGS: u8 = 8;
    /// A list or an object.
    pub const JSON: u8 = 16;
    /// `3:7:city` or `city = Oslo`.
    pub const LIST: u8 = 32;
}

/// An utterance and its slots. Reuse one value for many rows to avoid allocation.
#[derive(Debug, Default)]
pub struct Annotated<'a> {
    /// The text, without markup.
    pub text: String,
    /// The slots, in the order of the text once [`tidy`](Self::tidy) has run.
    pub slots: Vec<Slot<'a>>,
    /// The intent, where the markup names one.
    pub intent: Option<&'a str>,
    /// Each [`form`] that the slots were in.
    pub forms: u8,
    /// The strongest evidence that brackets in a column of text were markup, or `None` if none were read as
    /// markup.
    pub evidence: Option<Evidence>,
}

/// Why a row is bad, in words for the user.
pub type Cause = String;

impl<'a> Annotated<'a> {
    /// Replaces the contents with what a row's cells say. If the markup has slots, `slots` is ignored.
    pub fn read(&mut self, cells: Cells<'a>) -> Result<(), Cause> {
        self.text.clear();
        self.slots.clear();
        (self.intent, self.forms, self.evidence) = (None, 0, None);
        let markup = cells.markup.filter(|(markup, _)| !markup.trim().is_empty());
        for cell in [cells.text, markup.map(|(markup, _)| markup)].into_iter().flatten() {
            check_length(cell)?;
        }
        if let Some((markup, syntax)) = markup {
            inline::parse(markup, syntax, self)?;
        }
        let has_own_slots = cells.slots.is_some() && cells.text.is_some();
        if markup.is_none() || (has_own_slots && self.slots.is_empty() && self.intent.is_none()) {
            self.text.clear();
            cell::parse(&cells, self)?;
        }
        if let Some(text) = cells.text.filter(|text| *text != self.text && !text.trim().is_empty()) {
            align::respell(self, text);
        }
        Ok(())
    }

    /// Refuses an utterance that, with its slots, is beyond the limits, or that has a slot without a name.
    pub fn check_size(&self) -> Result<(), Cause> {
        check_length(&self.text)?;
        check_slots(self.slots.len())?;
        if self.slots.iter().any(|slot| slot.name.trim_start().is_empty()) {
            return Err("a slot has no name".into());
        }
        let values = self.slots.iter().filter_map(|slot| slot.value.as_ref());
        if values.map(|value| value.chars().count()).sum::<usize>() > LONGEST {
            return Err("the values of the slots are longer than 50,000 characters".into());
        }
        Ok(())
    }

    /// Rasa's `role/group` for each slot, with semicolons between, if any slot has either.
    pub fn roles(&self) -> Option<String> {
        let describe = |slot: &Slot| match slot.role.as_deref() {
            Some([role, Some(group)]) => format!("{}/{group}", role.as_deref().unwrap_or("")),
            Some([Some(role), None]) => role.clone(),
            _ => String::new(),
        };
        let has_any = self.slots.iter().any(|slot| slot.role.is_some());
        has_any.then(|| self.slots.iter().map(describe).collect::<Vec<_>>().join(";"))
    }

    /// Trims the text, the names and the spans, places the values that have no span, and orders the slots.
    pub fn tidy(&mut self) {
        let lead = self.text.len() - self.text.trim_start().len();
        let length = self.text.trim().len();
        for slot in &mut self.slots {
            if slot.name.trim().len() < slot.name.len() {
                slot.name = slot.name.trim().to_owned().into();
            }
            slot.span.take_if(|_| length == 0);
            if let Some(span) = &mut slot.span {
                let raw = &self.text[span.clone()];
                slot.value.take_if(|value| value.trim() == raw.trim());
                let start = span.end - raw.trim_start().len();
                let shift = |at: usize| at.saturating_sub(lead).min(length);
                *span = shift(start)..shift(start + raw.trim().len());
            }
        }
        self.text.truncate(lead + length);
        self.text.drain(..lead);
        if self.slots.iter().any(|slot| slot.span.is_none()) {
            align::place_values(self);
        }
        self.slots
            .sort_by_key(|slot| slot.span.as_ref().map_or((usize::MAX, 0), |span| (span.start, !span.end)));
    }
}

/// Writes the tokens with each outermost slot replaced by `<name>`. `slots` are in the order of the text.
pub fn write_frame(text: &str, tokens: &Tokens, slots: &[Slot], frame: &mut String) {
    #[inline(always)]
    fn push(frame: &mut String, token: &str) {
        let runs_on =
            token.as_bytes()[0] >= 0xe0 && token.starts_with(is_unspaced) && frame.ends_with(is_unspaced);
        if !frame.is_empty() && !runs_on {
            frame.push(' ');
        }
        frame.push_str(token);
    }
    frame.clear();
    let (is_ascii, mut next) = (text.is_ascii(), 0);
    let mut write_gap = |frame: &mut String, gap: Range<usize>| {
        while next < tokens.len() && tokens.span(next).start < gap.end {
            let (first, span) = (next, tokens.span(next));
            let inside = span.start.max(gap.start)..span.end.min(gap.end);
            if inside == span {
                while is_ascii && next + 1 < tokens.len() && tokens.span(next + 1).end <= gap.end {
                    next += 1;
                }
                push(frame, tokens.run(first..next + 1));
            } else if !inside.is_empty() {
                // A slot ends inside this token, as in "[name : Bob]'s".
                Tokens::of(&text[inside]).iter().for_each(|piece| push(frame, piece));
            }
            if span.end > gap.end {
                break;
            }
            next += 1;
        }
    };
    let mut done = 0;
    for slot in slots {
        let Some(span) = &slot.span else { continue };
        if span.start >= done {
            write_gap(frame, done..span.start);
            push(frame, "<");
            frame.push_str(&slot.name);
            frame.push('>');
        }
        done = done.max(span.end);
    }
    write_gap(frame, done..text.len());
}

/// The byte at which code point `index` starts, or the length for the one after the last.
#[inline]
pub fn byte_of(text: &str, index: usize) -> Option<usize> {
    if text.as_bytes().get(..index).is_some_and(<[u8]>::is_ascii) {
        return Some(index);
    }
    text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(index)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn frame_of(markup: &str) -> String {
        let (mut row, mut frame) = (Annotated::default(), String::new());
        row.read(Cells { markup: Some((markup, Syntax::Any)), ..Cells::default() }).unwrap();
        row.tidy();
        write_frame(&row.text, &Tokens::of(&row.text), &row.slots, &mut frame);
        frame
    }

    #[test]
    fn frames_replace_the_outermost_slots() {
        assert_eq!(frame_of("Play [song : Let it be], please!"), "play <song> please");
        assert_eq!(frame_of("call [name : Bob]'s mum"), "call <name> s mum");
        assert_eq!(frame_of("[IN:GO to [SL:DEST [IN:HOME [SL:OWNER my ] house ] ] ? ]"), "to <DEST>");
        assert_eq!(frame_of("打开[room : 厨房]的灯"), "打开 <room> 的灯");
    }

    #[test]
    fn a_stored_slot_counts_code_points_and_must_fit() {
        let slot = |edges| Slot::stored("é to Rome", Some("city"), Some("Rome"), Some(edges));
        assert_eq!(slot([5, 9]), Ok(Slot::over("city", 6..10)));
        assert!([[5, 10], [-1, 2], [3, 2]].into_iter().all(|edges| slot(edges).is_err()));
    }

    #[test]
    fn code_and_links_are_weak_evidence_of_markup() {
        let evidence = |markup| {
            let mut row = Annotated::default();
            drop(row.read(Cells { markup: Some((markup, Syntax::Plain)), ..Cells::default() }));
            row.evidence
        };
        assert_eq!(evidence("what does a[1 : 3] do"), None);
        for code in ["x[start : end]", "f()[i](x)", "m[0][i](x)", "the range [low : high) of", "[docs](a/b)"]
        {
            assert_eq!(evidence(code), Some(Evidence::Code), "{code}");
        }
        assert_eq!(["to [Oslo](city)", "on [a : b]"].map(evidence), [Some(Evidence::Weak); 2]);
        assert_eq!(
            ["play [genre : jazz]", "打开[room : 厨房]", "x[a : b] [day : 3]"].map(evidence),
            [Some(Evidence::Clear); 3]
        );
    }

    #[test]
    fn roles_are_listed_for_every_slot() {
        let (mut row, markup) =
            (Annotated::default(), r#"[a](x) [b]{"entity": "x", "role": "to", "group": "1"}"#);
        row.read(Cells { markup: Some((markup, Syntax::Rasa)), ..Cells::default() }).unwrap();
        assert_eq!(row.roles().as_deref(), Some(";to/1"));
    }

    const NOISE: &str = r#"(\[|\]|\(|\)|\{|\}| : |\[IN:A |\[SL:B |"entity"|"name"|"start"|"end"|[":,;=\\ 01aéİ🍕]|B-x|I-x|O){0,14}"#;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4000))]
        #[test]
        fn no_cells_cause_a_panic(
            text in prop::option::of(NOISE),
            markup in prop::option::of(NOISE),
            tokens in prop::option::of(NOISE),
            slots in prop::option::of(NOISE),
        ) {
            let markup = markup.as_deref().map(|markup| (markup, Syntax::Any));
            let cells = Cells { text: text.as_deref(), markup, tokens: tokens.as_deref(), slots: slots.as_deref() };
            let mut row = Annotated::default();
            if row.read(cells).is_ok() {
                row.tidy();
                write_frame(&row.text, &Tokens::of(&row.text), &row.slots, &mut String::new());
                prop_assert!(row.slots.iter().filter_map(|slot| slot.span.clone()).all(|span| row.text.get(span).is_some()));
            }
        }
    }
}
