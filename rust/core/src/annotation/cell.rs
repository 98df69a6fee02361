//! Slots in a cell of their own: JSON, BIO tags, `start:end:name`, or `name = value`.

use std::borrow::Cow;
use std::ops::Range;

use jiter::JsonValue;

use super::{Annotated, Cause, Cells, Slot, Syntax, byte_of, check_length, check_slots, form, inline};
use crate::tokens::is_unspaced;

const NAME: [&str; 8] = ["name", "slot", "slot_name", "slotName", "entity", "category", "label", "type"];
const VALUE: [&str; 5] = ["value", "filler", "slot_value", "text", "rawValue"];
/// Where Lex and Dialogflow keep the words that a value was resolved from.
const SAID: [&str; 2] = ["originalValue", "original"];

pub fn parse<'a>(cells: &Cells<'a>, out: &mut Annotated<'a>) -> Result<(), Cause> {
    let cell = cells.slots.unwrap_or("").trim();
    let is_json = cell.starts_with('{')
        || cell.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', '[', '"', ']']));
    let json = is_json.then(|| parse_json(cell)).transpose()?;
    let tags: Option<Vec<Cow<str>>> = match &json {
        Some(JsonValue::Array(items)) => strings(items),
        Some(_) => None,
        None => cell.split_whitespace().map(|tag| split_tag(tag).map(|_| tag.into())).collect(),
    };
    let tags = tags.filter(|tags| !tags.is_empty());
    let text = cells.text.unwrap_or("");
    if tags.is_some() || text.is_empty() {
        let words = words(cells.tokens.unwrap_or(text))?;
        if let Some(tags) = tags {
            out.forms |= form::TAGS;
            return parse_tags(&words, &tags, out);
        }
        out.text.push_str(&words.join(" "));
        check_length(&out.text)?;
    }
    out.text.push_str(text);
    match json {
        Some(JsonValue::Array(items)) => {
            check_slots(items.len())?;
            for item in items.iter() {
                out.slots.push(parse_item(item, &out.text)?);
            }
        }
        Some(JsonValue::Object(members)) => {
            for (name, values) in members.iter() {
                parse_named(name.clone(), values, out)?;
            }
        }
        _ if cell.contains('[') && !cell.contains('=') => {
            check_length(cell)?;
            out.text.clear();
            inline::parse(cell, Syntax::Any, out)?;
            if out.slots.is_empty() && out.intent.is_none() {
                return Err(unreadable(cell));
            }
        }
        _ => parse_list(cell, out)?,
    }
    if out.forms == 0 && !out.slots.is_empty() {
        out.forms = if is_json { form::JSON } else { form::LIST };
    }
    Ok(())
}

fn unreadable(cell: &str) -> Cause {
    let shown: String = cell.chars().take(60).collect();
    format!("cannot read the slots {shown:?}; write JSON, BIO tags or name = value")
}

fn parse_json(cell: &str) -> Result<JsonValue<'_>, Cause> {
    JsonValue::parse(cell.as_bytes(), true)
        .map_err(|error| format!("the cell is not valid JSON: {}", error.error_type))
}

fn strings<'a>(items: &[JsonValue<'a>]) -> Option<Vec<Cow<'a, str>>> {
    items.iter().map(|item| if let JsonValue::Str(text) = item { Some(text.clone()) } else { None }).collect()
}

fn words(cell: &str) -> Result<Vec<Cow<'_, str>>, Cause> {
    match parse_json(cell) {
        Ok(JsonValue::Array(items)) => {
            let word = |item| scalar(item).or_else(|| plain(item, &["surface", "text"]));
            items
                .iter()
                .map(word)
                .collect::<Option<_>>()
                .ok_or_else(|| "the tokens are not a list of strings".into())
        }
        _ => Ok(cell.split_whitespace().map(Into::into).collect()),
    }
}

/// A tag's letter, in upper case, and its slot name.
fn split_tag(tag: &str) -> Option<(u8, &str)> {
    match tag.as_bytes() {
        [b'O' | b'o'] => Some((b'O', "")),
        [letter, b'-' | b'_', _, ..]
            if b"BIESLU".contains(&letter.to_ascii_uppercase()) && !tag.contains('=') =>
        {
            Some((letter.to_ascii_uppercase(), &tag[2..]))
        }
        _ => None,
    }
}

/// Reads tags in IOB1, IOB2, BIOES or BILOU. An `I-city` that does not continue a `city` slot starts a new
/// one.
fn parse_tags(words: &[Cow<str>], tags: &[Cow<str>], out: &mut Annotated) -> Result<(), Cause> {
    if words.len() != tags.len() {
        return Err(format!("{} tokens have {} tags", words.len(), tags.len()));
    }
    let mut open = None;
    for (word, tag) in words.iter().zip(tags) {
        let (letter, name) = split_tag(tag).ok_or_else(|| format!("{tag:?} is not O, B-name or I-name"))?;
        if !out.text.is_empty() {
            out.text.push(' ');
        }
        let start = out.text.len();
        out.text.push_str(word);
        match (letter, out.slots.last_mut().and_then(|slot| slot.span.as_mut())) {
            (b'O', _) => {}
            (b'I' | b'E' | b'L', Some(span)) if open == Some(name) => span.end = out.text.len(),
            _ => out.slots.push(Slot::over(name.to_owned(), start..out.text.len())),
        }
        open = matches!(letter, b'B' | b'I').then_some(name);
    }
    Ok(())
}

/// The first plain value under one of `keys`.
pub fn plain<'a>(object: &JsonValue<'a>, keys: &[&str]) -> Option<Cow<'a, str>> {
    keys.iter().find_map(|key| scalar(member(object, key)?))
}

fn member<'a, 'b>(object: &'b JsonValue<'a>, key: &str) -> Option<&'b JsonValue<'a>> {
    let JsonValue::Object(members) = object else { return None };
    members.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}

fn scalar<'a>(value: &JsonValue<'a>) -> Option<Cow<'a, str>> {
    match value {
        JsonValue::Str(text) => Some(text.clone()),
        JsonValue::Int(number) => Some(number.to_string().into()),
        JsonValue::Float(number) => Some(number.to_string().into()),
        JsonValue::Bool(truth) => Some(truth.to_string().into()),
        _ => None,
    }
}

/// The name, value, role and group in a JSON object.
pub fn labels<'a>(object: &JsonValue<'a>) -> Result<Slot<'a>, Cause> {
    let text = |keys: &[&str]| plain(object, keys);
    let role = [text(&["role"]), text(&["group"])].map(|label| label.map(Cow::into_owned));
    Ok(Slot {
        name: text(&NAME)
            .filter(|name| !name.is_empty())
            .ok_or("a slot has no name (under name, entity, type or category)")?,
        value: text(&VALUE),
        span: None,
        role: role.iter().any(Option::is_some).then(|| role.into()),
    })
}

/// Reads one member of `{name: value}`. An empty value gives no slot, and a list gives one slot for each
/// item.
///
/// If the value is an object, a key such as `value` holds the words, and `span` may hold their place. An
/// object without such a key gives a slot for each member: `{"trip": {"to": "Oslo"}}` gives `trip.to`.
fn parse_named<'a>(name: Cow<'a, str>, value: &JsonValue<'a>, out: &mut Annotated<'a>) -> Result<(), Cause> {
    let wrapped = |keys: &[&str]| {
        keys.iter().filter_map(|key| member(value, key)).find(|inner| match inner {
            JsonValue::Array(items) => !items.is_empty(),
            inner => matches!(inner, JsonValue::Object(_)),
        })
    };
    if let Some(found) = scalar(value).or_else(|| plain(value, &SAID)).or_else(|| plain(value, &VALUE)) {
        let span = edges(value, "span").filter(|_| !out.text.is_empty());
        let span =
            span.map(|[start, end]| self::span(&out.text, &start, &end, Said::Value(&found))).transpose()?;
        out.slots.extend((!found.trim().is_empty()).then_some(Slot {
            name,
            value: Some(found),
            span,
            role: None,
        }));
    } else if let Some(inner) = wrapped(&["values", "subSlots", "value", "slotValue"]) {
        parse_named(name, inner, out)?;
    } else if let JsonValue::Array(items) = value {
        items.iter().try_for_each(|item| parse_named(name.clone(), item, out))?;
    } else if let JsonValue::Object(parts) = value
        && VALUE.iter().all(|key| member(value, key).is_none())
    {
        parts.iter().try_for_each(|(part, item)| parse_named(format!("{name}.{part}").into(), item, out))?;
    }
    check_slots(out.slots.len())
}

/// The `[start, end]` under a key.
fn edges<'a>(object: &JsonValue<'a>, key: &str) -> Option<[Cow<'a, str>; 2]> {
    let JsonValue::Array(items) = member(object, key)? else { return None };
    let [start, end] = items.as_slice() else { return None };
    Some([scalar(start)?, scalar(end)?])
}

fn parse_item<'a>(item: &JsonValue<'a>, text: &str) -> Result<Slot<'a>, Cause> {
    if let JsonValue::Array(parts) = item {
        return match parts.iter().map(scalar).collect::<Option<Vec<_>>>().as_deref() {
            Some([start, end, name]) => Ok(Slot::over(name.clone(), span(text, start, end, Said::Unknown)?)),
            Some([name, value]) => {
                Ok(Slot { name: name.clone(), value: Some(value.clone()), ..Slot::default() })
            }
            _ => Err("a slot as a list is [start, end, name] or [name, value]".into()),
        };
    }
    let mut slot = labels(item)?;
    let (words, value) = (plain(item, &["text", "surface"]), slot.value.clone());
    let said =
        words.as_deref().map(Said::Words).or(value.as_deref().map(Said::Value)).unwrap_or(Said::Unknown);
    let pair = |first: &[&str], second: &[&str]| plain(item, first).zip(plain(item, second));
    let ends = pair(
        &["start", "start_char", "start_offset", "begin"],
        &["end", "end_char", "end_offset", "exclusive_end"],
    );
    if let Some([start, end]) = ends.map(Into::into).or_else(|| edges(item, "location")) {
        slot.span = Some(span(text, &start, &end, said)?);
    } else if let Some((start, last)) = pair(&["startPos"], &["endPos"]) {
        // LUIS gives the last character, not the one after it.
        let end = last.parse::<u32>().map_or(last.to_string(), |last| (u64::from(last) + 1).to_string());
        slot.span = Some(span(text, &start, &end, said)?);
    } else if let Some((offset, length)) = pair(&["offset"], &["length"]) {
        // Azure counts UTF-16 units.
        let units = offset.parse::<u32>().ok().zip(length.parse::<u32>().ok());
        let edges = units.map(|(offset, length)| [offset as usize, offset as usize + length as usize]);
        let span = edges.and_then(|edges| bytes_of(text, edges, char::len_utf16));
        slot.span = match (
            span.filter(|span| !matches!(said, Said::Words(words) if !is_same(&text[span.clone()], words))),
            edges,
        ) {
            (Some(span), _) => Some(span),
            (None, Some([start, end])) if text.is_empty() || matches!(said, Said::Words(_)) => {
                Some(self::span(text, &start.to_string(), &end.to_string(), said)?)
            }
            _ => return Err(format!("offset {offset} and length {length} do not fit the text")),
        };
    } else if slot.value.is_none() {
        return Err(format!("the slot {:?} has neither a value nor a start and an end", slot.name));
    }
    // A row with no text, as in a file of predictions, can keep only its values.
    slot.span.take_if(|_| text.is_empty());
    Ok(slot)
}

/// What the log says that a span covers. It is used to check the span's offsets.
#[derive(Clone, Copy)]
enum Said<'v> {
    /// Nothing.
    Unknown,
    /// A value, which may be a synonym of the words or be resolved from them.
    Value(&'v str),
    /// The exact words of the text.
    Words(&'v str),
}

/// How much a character adds to an offset, in three ways of counting other than by code points: UTF-16 units
/// (JavaScript and doccano), UTF-8 bytes, and browser offsets, in which `\r\n` is one character.
const UNITS: [fn(char) -> usize; 3] = [char::len_utf16, char::len_utf8, |c| usize::from(c != '\r')];

/// The bytes between two offsets that count some `unit`.
fn bytes_of(text: &str, edges: [usize; 2], unit: fn(char) -> usize) -> Option<Range<usize>> {
    let byte = |offset: usize| {
        let mut seen = 0;
        for (at, c) in text.char_indices() {
            if seen == offset {
                return Some(at);
            }
            seen += unit(c);
        }
        (seen == offset).then_some(text.len())
    };
    (edges[0] <= edges[1]).then_some(byte(edges[0])?..byte(edges[1])?)
}

/// Converts a span's offsets to a range of bytes.
///
/// The offsets are taken to count code points. One of the other [`UNITS`] is used if only that unit makes the
/// span cover the `said` words or, when those are unknown, whole words.
fn span(text: &str, start: &str, end: &str, said: Said) -> Result<Range<usize>, Cause> {
    let cause =
        || format!("the span {start}..{end} does not fit the text of {} characters", text.chars().count());
    let edges = [start, end].map(|edge| edge.trim().parse::<usize>().ok());
    let edges = edges[0].zip(edges[1]).filter(|(start, end)| start <= end).ok_or_else(cause)?;
    if text.is_empty() {
        return Ok(0..0);
    }
    let usual = byte_of(text, edges.0).zip(byte_of(text, edges.1)).map(|(start, end)| start..end);
    let fits = |span: &Range<usize>| match said {
        Said::Unknown => text.is_ascii() || is_whole_words(text, span),
        Said::Value(words) | Said::Words(words) => is_same(&text[span.clone()], words),
    };
    let units = if matches!(said, Said::Unknown) { &UNITS[..1] } else { &UNITS[..] };
    let others = units.iter().filter_map(|&unit| bytes_of(text, edges.into(), unit));
    match (usual.clone().into_iter().chain(others).find(fits), usual, said) {
        (Some(span), ..) => Ok(span),
        (None, Some(span), Said::Words(words)) => Err(misplaced(&text[span], words)),
        (None, Some(span), Said::Value(value)) if text.contains(value) && !is_whole_words(text, &span) => {
            Err(misplaced(&text[span], value))
        }
        (None, usual, _) => usual.ok_or_else(cause),
    }
}

fn misplaced(covered: &str, words: &str) -> Cause {
    format!("a span covers {covered:?}, but the text beside it is {words:?}")
}

/// Whether two texts have the same letters and digits, in any case.
fn is_same(one: &str, other: &str) -> bool {
    let letters = |text| str::chars(text).filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
    one == other || letters(one).eq(letters(other))
}

/// Whether a span has no space at its edges and cuts no word in two. Scripts without spaces may be cut
/// anywhere.
fn is_whole_words(text: &str, span: &Range<usize>) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() && !is_unspaced(c);
    let cuts = |at: usize| text[..at].ends_with(is_letter) && text[at..].starts_with(is_letter);
    text[span.clone()].trim().len() == span.len() && !cuts(span.start) && !cuts(span.end)
}

/// `0:4:city,9:12:day` or `city = Oslo; day = Monday`.
fn parse_list<'a>(cell: &'a str, out: &mut Annotated<'a>) -> Result<(), Cause> {
    let has_spans = cell.starts_with(|c: char| c.is_ascii_digit());
    let separators: &[char] = if has_spans { &[',', ';'] } else { &[';', '|', '\n'] };
    for item in cell.split(separators).map(str::trim).filter(|item| !item.is_empty()) {
        check_slots(out.slots.len() + 1)?;
        out.slots.push(match (has_spans, &item.splitn(3, ':').collect::<Vec<_>>()[..]) {
            (true, &[start, end, name]) => Slot::over(name, span(&out.text, start, end, Said::Unknown)?),
            _ => {
                let (name, value) =
                    item.split_once(['=', ':']).filter(|_| !has_spans).ok_or_else(|| unreadable(cell))?;
                Slot { name: name.trim().into(), value: Some(value.trim().into()), ..Slot::default() }
            }
        });
    }
    Ok(())
}
