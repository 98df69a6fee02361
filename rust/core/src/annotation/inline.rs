//! Slots inside the text: `[slot : value]`, Rasa's forms, and TOP brackets.

use jiter::{Jiter, JsonValue};
use memchr::{memchr, memchr2};

use super::{Annotated, Cause, Slot, cell, form};

/// Which brackets are annotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// In a column of annotations: every form, even as loosely typed as `[song name: x]`.
    Any,
    /// In a column of text: the forms that are unmistakable.
    Plain,
    /// In a Rasa file: Rasa's forms alone.
    Rasa,
}

/// How surely brackets in a column of text are markup. The rest of the file decides the doubtful ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// They look like a subscript, a half-open interval or a link to a file: `x[start : end]`.
    Code,
    /// They could be Markdown or mathematics: `[the docs](docs)`, `[a : b]`.
    Weak,
    /// `[genre : jazz]`, or one of the forms with JSON.
    Clear,
}

/// Whether a bracket after `before` opens a subscript, as in `x[i]`. `before` starts after the previous slot,
/// so a bracket that directly follows a slot does not count.
fn is_subscript(before: &str, inside: &str) -> bool {
    before.ends_with(|c: char| c.is_ascii_alphanumeric() || "_)]".contains(c))
        && inside.bytes().take_while(|&byte| byte != b']').all(|byte| byte.is_ascii())
}

fn is_link(target: &str) -> bool {
    let ending = target.rsplit_once('.').map(|(_, ending)| ending);
    target.contains('/')
        || ending.is_some_and(|ending| ["md", "html", "pdf", "png", "jpg", "com", "org"].contains(&ending))
}

pub fn parse<'a>(markup: &'a str, syntax: Syntax, out: &mut Annotated<'a>) -> Result<(), Cause> {
    let is_tree = markup.trim_start().get(..4).is_some_and(|head| head.eq_ignore_ascii_case("[in:"));
    if is_tree && syntax != Syntax::Rasa && !markup.trim_start()[4..].starts_with(' ') {
        out.forms |= form::TOP;
        return parse_tree(markup.trim(), out);
    }
    let (mut rest, mut slot_end) = (markup, 0);
    while let Some(open) = memchr(b'[', rest.as_bytes()) {
        out.text.push_str(&rest[..open]);
        let (inside, start) = (&rest[open + 1..], out.text.len());
        let note = |out: &mut Annotated, is_code: bool, is_weak: bool| {
            if syntax == Syntax::Plain && out.evidence != Some(Evidence::Clear) {
                let found = match (is_code || is_subscript(&out.text[slot_end..start], inside), is_weak) {
                    (true, _) => Evidence::Code,
                    (_, true) => Evidence::Weak,
                    _ => Evidence::Clear,
                };
                out.evidence = out.evidence.max(Some(found));
            }
        };
        rest = if let Some((name, value)) = named(inside, syntax) {
            let Some(close) = closing(value, syntax) else {
                note(out, value.contains([')', '[']) && !value.contains(" : "), false);
                let shown: String = inside.chars().take(60).collect();
                return Err(format!("the bracket is not closed in \"[{shown}\""));
            };
            note(out, false, name.len() == 1 && value[..close].trim().len() == 1);
            out.text.push_str(value[..close].trim());
            out.slots.push(Slot::over(name, start..out.text.len()));
            (out.forms, slot_end) = (out.forms | form::BRACKETS, out.text.len());
            &value[close + 1..]
        } else if let Some(after) = parse_rasa(inside, syntax, out)? {
            let is_round = inside[..inside.len() - after.len()].ends_with(')');
            note(out, is_round && out.slots.last().is_some_and(|slot| is_link(&slot.name)), is_round);
            (out.forms, slot_end) = (out.forms | form::RASA, out.text.len());
            after
        } else {
            out.text.push('[');
            inside
        };
    }
    out.text.push_str(rest);
    Ok(())
}

/// The bytes of a slot's name: letters, digits, spaces, a few marks, and all beyond ASCII.
const IN_NAME: [bool; 256] = {
    let (mut table, mut byte) = ([true; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b' ' | b'_' | b'.' | b'/' | b'-' | b'@');
        byte += 1;
    }
    table
};

/// The name and what follows its colon, if `inside` starts like `song : `.
fn named(inside: &str, syntax: Syntax) -> Option<(&str, &str)> {
    let inside = inside.trim_start_matches(' ');
    let end = inside.bytes().position(|byte| !IN_NAME[usize::from(byte)])?;
    let (name, value) = (inside[..end].trim_end(), inside[end..].strip_prefix(':')?);
    let fits = match syntax {
        Syntax::Any => !value.starts_with("//") && (name.len() < end || !is_rasa(value)),
        Syntax::Plain => {
            name.len() < end && !name.contains(' ') && value.starts_with([' ', ']', '\u{a0}', '\u{202f}'])
        }
        Syntax::Rasa => false,
    };
    (fits && name.starts_with(|c: char| c.is_alphabetic() || c == '_')).then_some((name, value))
}

fn is_rasa(value: &str) -> bool {
    value.split_once(']').is_some_and(|(_, after)| after.starts_with(['(', '{']) || after.starts_with("[{"))
}

/// Where a value ends. It may hold pairs of brackets, but no other slot.
fn closing(value: &str, syntax: Syntax) -> Option<usize> {
    let (mut depth, mut at) = (0, 0);
    loop {
        at += memchr2(b'[', b']', &value.as_bytes()[at..])? + 1;
        match (value.as_bytes()[at - 1], depth) {
            (b']', 0) => return Some(at - 1),
            (b']', _) => depth -= 1,
            _ if named(&value[at..], syntax).is_some() => return None,
            _ => depth += 1,
        }
    }
}

/// Reads `surface](name)`, `surface](name:value)`, `surface]{…}` or `surface][{…}]`, and returns what
/// follows.
fn parse_rasa<'a>(
    inside: &'a str,
    syntax: Syntax,
    out: &mut Annotated<'a>,
) -> Result<Option<&'a str>, Cause> {
    let Some(close) =
        memchr2(b'[', b']', inside.as_bytes()).filter(|&at| at > 0 && inside.as_bytes()[at] == b']')
    else {
        return Ok(None);
    };
    let (span, label) = (out.text.len()..out.text.len() + close, &inside[close + 1..]);
    let after = if let Some(round) = label.strip_prefix('(') {
        // Rasa allows any entity name. Outside Rasa's files, a name with unusual characters means that the
        // brackets are ordinary text.
        let end = match syntax {
            Syntax::Rasa => memchr2(b':', b')', round.as_bytes()),
            _ => round.bytes().position(|byte| !IN_NAME[usize::from(byte)] && byte != b'\''),
        };
        let (name, rest) = round.split_at(end.unwrap_or(0));
        let is_name =
            name.contains(char::is_alphabetic) || (syntax == Syntax::Rasa && !name.trim().is_empty());
        let parts = if rest.starts_with([')', ':']) && !rest.starts_with("://") {
            rest.split_once(')')
        } else {
            None
        };
        let Some((value, after)) = parts.filter(|_| is_name) else {
            return Ok(None);
        };
        let value = value.get(1..).filter(|value| !value.is_empty()).map(Into::into);
        out.slots.push(Slot { value, ..Slot::over(name.trim(), span) });
        after
    } else if label
        .strip_prefix('[')
        .map_or(label, str::trim_start)
        .strip_prefix('{')
        // Curly quotation marks from a word processor are let through, so that they are reported as bad JSON.
        .is_some_and(|rest| syntax == Syntax::Rasa || rest.trim_start().starts_with(['"', '\'', '“', '„']))
    {
        let mut parser = Jiter::new(label.as_bytes());
        let value = parser
            .next_value()
            .map_err(|error| format!("bad JSON after \"[{}]\": {}", &inside[..close], error.error_type))?;
        let objects = if let JsonValue::Array(items) = &value {
            items.as_slice()
        } else {
            std::slice::from_ref(&value)
        };
        for object in objects {
            let slot = cell::labels(object)?;
            let name = cell::plain(object, &["entity"]).unwrap_or(slot.name);
            out.slots.push(Slot { name, span: Some(span.clone()), ..slot });
        }
        &label[parser.current_index()..]
    } else {
        return Ok(None);
    };
    out.text.push_str(&inside[..close]);
    Ok(Some(after))
}

/// Reads a TOP tree. The root gives the intent. Only the slots directly under the root are kept.
fn parse_tree<'a>(tree: &'a str, out: &mut Annotated<'a>) -> Result<(), Cause> {
    let (mut rest, mut depth, mut open) = (tree, 0_usize, None);
    while let Some(first) = rest.chars().next() {
        if depth == 0 && out.intent.is_some() {
            return Err("text follows the bracket that closes the intent".into());
        }
        let mut length = 1;
        match first {
            ']' => {
                depth -= 1;
                if let Some((name, start)) = open.take_if(|_| depth == 1) {
                    out.slots.push(Slot::over(name, start..out.text.len()));
                }
            }
            '[' => {
                length += rest[1..]
                    .find(|c: char| c.is_whitespace() || c == '[' || c == ']')
                    .unwrap_or(rest.len() - 1);
                let label = rest[1..length].split_once(':').filter(|(_, name)| !name.is_empty());
                match (label, depth) {
                    (Some((_, name)), 0) => out.intent = Some(name),
                    (Some((kind, name)), 1)
                        if ["sl", "slot"].iter().any(|sl| kind.eq_ignore_ascii_case(sl)) =>
                    {
                        open = Some((name, out.text.len()))
                    }
                    (Some(_), _) => {}
                    (None, _) => return Err(format!("{:?} is not [IN:NAME or [SL:NAME", &rest[..length])),
                }
                depth += 1;
            }
            _ => {
                if !out.text.is_empty() {
                    out.text.push(' ');
                }
                let mut chars = rest.char_indices().peekable();
                while let Some((_, c)) = chars.next_if(|&(_, c)| !(c.is_whitespace() || c == '[' || c == ']'))
                {
                    let escaped = chars.next_if(|&(_, next)| c == '\\' && matches!(next, '[' | ']' | '\\'));
                    out.text.push(escaped.map_or(c, |(_, escaped)| escaped));
                }
                length = chars.next().map_or(rest.len(), |(at, _)| at);
            }
        }
        rest = rest[length..].trim_start();
    }
    if depth > 0 { Err("a bracket of the TOP tree is not closed".into()) } else { Ok(()) }
}
