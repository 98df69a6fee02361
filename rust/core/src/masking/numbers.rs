//! Tells identifying numbers from counts, dates and prices.
//!
//! No list of national formats is complete, and people mistype. So any seven digits that stand together are
//! an identifier, unless they have the form of an ordinary number.

use std::ops::Range;

use super::addresses::follows_version;
use super::patterns::has;
use super::rules::{Found, Rule, ascii, count_digits, count_switches};
use super::{Identifier, Kind, Release, digits};

/// The fewest digits of an identifier that has no cue and no letters.
const FEWEST: usize = 7;

const DAY: &str = r"(?:0?[1-9]|[12]\d|3[01])";
const MONTH: &str = r"(?:0?[1-9]|1[0-2])";
const YEAR: &str = r"(?:1[5-9]|20)\d\d";
const CURRENCIES: &str = "usd|eur|gbp|chf|inr|jpy|cny|rs|kr";
const UNITS: &str = "dollars?|euros?|pounds?|yen|yuan|won|rupees?|pesos?|bucks|cents?|percent|points|miles|km|kg|\
    meters|metres|feet|steps|bytes|people|views|seconds|minutes|hours|days|years|times|plus|minus|divided";

/// A time of day, which is set aside so that its digits join no number.
pub const TIME: Rule = (|| r"\b\d\d?:\d\d(?::\d\d)?\b".into(), |found| found.keep(found.place(0)));

/// An IBAN, unbroken or in groups of four. The stand-in keeps the country code and has valid check digits.
pub const IBAN: Rule = (
    || r"\b[a-z]{2}\d\d(?: ?[a-z0-9]{11,30}|(?:[ -][a-z0-9]{4}){2,7}[ -][a-z0-9]{1,4})\b".into(),
    |found| {
        // Groups of letters after the last digit may be ordinary words. Include them only if that makes the
        // check digits valid.
        let (whole, start) = (found.group(0), found.place(0).start);
        let last_digit = whole.iter().rposition(u8::is_ascii_digit).unwrap_or(0);
        let is_end = |&at: &usize| whole.get(at).is_none_or(|byte| !byte.is_ascii_alphanumeric());
        let readings: Vec<_> = (last_digit..=whole.len()).filter(is_end).map(|end| &whole[..end]).collect();
        let checked = readings.iter().find(|reading| digits::iban_remainder(reading) == 1);
        let written = *checked.unwrap_or(&readings[0]);
        let letters = written.iter().filter(|byte| byte.is_ascii_alphabetic()).count();
        let count = count_digits(written);
        if count + letters < 15 || count < FEWEST || (letters > 7 && checked.is_none()) {
            found.next = start + 4;
            return;
        }
        let own = written.to_vec();
        let spell = move |stand_in: &str| {
            let mut iban = laid_over(&own, stand_in.as_bytes());
            iban[2..4].fill(b'0');
            let check = format!("{:02}", 98 - digits::iban_remainder(&iban));
            iban[2..4].copy_from_slice(check.as_bytes());
            ascii(&iban)
        };
        let (value, first) = (
            compact(written),
            compact(&[&written[..2], &crossed_out(&written[2..], &b"0".repeat(count))].concat()),
        );
        found.next = start + written.len();
        found.report(Identifier::new(start..found.next, Kind::Iban, value, first).spelled(spell));
    },
);

/// The letters and digits of a code, in capitals.
fn compact(code: &[u8]) -> String {
    code.iter()
        .filter(|byte| byte.is_ascii_alphanumeric())
        .map(|&byte| char::from(byte.to_ascii_uppercase()))
        .collect()
}

/// A code with other letters and digits in place of its own, in the same case and groups.
fn laid_over(code: &[u8], others: &[u8]) -> Vec<u8> {
    let mut others = others.iter();
    let laid = |&byte: &u8| match byte.is_ascii_alphanumeric().then(|| others.next()).flatten() {
        Some(other) if byte.is_ascii_lowercase() => other.to_ascii_lowercase(),
        other => *other.unwrap_or(&byte),
    };
    code.iter().map(laid).collect()
}

/// A text with X for each letter, and other digits in place of its own.
fn crossed_out(text: &[u8], digits: &[u8]) -> Vec<u8> {
    let cross = |byte: u8| match byte {
        b'a'..=b'z' => b'x',
        b'A'..=b'Z' => b'X',
        _ => byte,
    };
    digits::written_over(text, digits).into_iter().map(cross).collect()
}

/// An id of letters and digits, as on passports, licences and many national cards.
pub const LETTERED: Rule = (
    || r"\b(?:(?-i:[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-Z])|[a-z0-9]*[a-z]\d[a-z0-9]*)\b".into(),
    |found| {
        let written = found.group(0);
        let (count, switches) = (count_digits(written), count_switches(written));
        let is_id = match count {
            0..4 => false,
            4..6 => (written.len() >= 12 && switches >= 3) || has!(written, r"^[a-z]{{5}}\d{{4}}[a-z]$"),
            _ => switches >= 2 || written.contains(&b' ') || has!(written, r"^[a-z]{{1,2}}\d+$"),
        };
        // Leave out sizes (`1920x1080`), phone extensions, compact timestamps and sums of money.
        if is_id && !has!(written, r"^(?:\d+(?:x|ext)\d+|\d{{8}}t\d+z?|(?:{CURRENCIES})\d+)$") {
            let (own, first) = (written.to_vec(), compact(&crossed_out(written, &digits::number(count))));
            let id = Identifier::new(found.place(0), Kind::NationalId, compact(written), first);
            found.report(id.spelled(move |stand_in| ascii(&laid_over(&own, stand_in.as_bytes()))));
        }
    },
);

/// Three pairs of digits that are not a date or a time: a short phone number, or a bank's sort code.
pub const PAIRS: Rule = (
    || r"\d\d[ -]\d\d[ -]\d\d".into(),
    |found| {
        let (place, written) = (found.place(0), found.group(0));
        let is_alone =
            !has!(found.before(place.start), r"\d[.,/-]?$") && !has!(found.after(place.end), r"^[.,/-]?\d");
        if is_alone && !has!(written, r"^(?:[0-5]\d.[0-5]\d.[0-5]\d|{DAY}.{DAY}.\d\d|\d[05].\d[05].\d[05])$")
        {
            found.report(digits::identifier(place, Kind::Phone, written, b"550100".into()));
        }
    },
);

/// A run of digits with the marks that group them, and perhaps an extension or a check letter.
pub const NUMBER: Rule = (
    || {
        let run = r"\d(?:(?: ?[-/()]{1,2} ?|\.|  ?)?\d){6,}|\d(?:, ?\d){6,}\b";
        format!(r"(?:{run})(?: ?(?:x|ext\.?|extension) ?\d{{1,6}}\b|(?-i:-?[A-Z])\b)?")
    },
    |found| {
        let whole = found.place(0);
        let run = found.group(0).split(u8::is_ascii_alphabetic).next().unwrap_or_default();
        let has_plus = has!(found.before(whole.start), r"\+\(?$|(?:^|[^\d ]) ?\+ $");
        let parts = parts(run, whole.start);
        let (first, end) = (&found.text[parts[0].clone()], parts[parts.len() - 1].end);
        // After a country or an area code, what looks like a date or a decimal is the rest of the number.
        let mut is_open = has_plus
            || (first.len() == 3 && count_digits(run) == 10)
            || has!(run, r"^(?:0\d{{2,4}} |(?:\d \()?\d{{1,5}} ?\))");
        let (mut number, mut count) = (whole.start..whole.start, 0);
        let judge = |found: &mut Found, number: Range<usize>| {
            let tail = if number.end == end { whole.end } else { number.end };
            judge(found, number.clone(), tail, has_plus && number.start == whole.start);
        };
        for (at, part) in parts.iter().enumerate() {
            let written = &found.text[part.clone()];
            // A short last part before a unit is a count, not part of the number, as in "call 555-0100 2
            // times".
            let is_count = at > 0
                && part.end == end
                && part.len() <= 2
                && parts[at - 1].len() >= 4
                && has!(found.after(end), r"^ ?(?:{UNITS}|[ap]\.?m|o'clock)\b");
            // Up to three digits before a full phone number are a separate number, as in "send $50
            // 4158675309". A country code would have a plus.
            if count > 0
                && count <= 3
                && !is_open
                && count_digits(written) >= 10
                && found.release == Release::Current
            {
                (number, count) = (part.start..part.start, 0);
            }
            if is_count || ((!is_open || count >= 9) && is_ordinary_part(written)) {
                judge(found, number);
                (number, count, is_open) = (part.end..part.end, 0, false);
            } else {
                number = if count == 0 { part.start } else { number.start }..part.end;
                count += count_digits(written);
            }
        }
        judge(found, number);
    },
);

/// Splits a run of digits at its spaces. Each range goes from a part's first digit to its last.
fn parts(run: &[u8], mut start: usize) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    for part in run.split(|&byte| byte == b' ') {
        let ends = part.iter().position(u8::is_ascii_digit).zip(part.iter().rposition(u8::is_ascii_digit));
        parts.extend(ends.map(|(first, last)| start + first..start + last + 1));
        start += part.len() + 1;
    }
    parts
}

/// Whether digits with no space among them are a date, a span of dates or years, a decimal or a version.
fn is_ordinary_part(part: &[u8]) -> bool {
    fn forms() -> String {
        let date = format!(
            r"(?:{DAY}[-./]{DAY}[-./](?:{YEAR}|\d\d)|{YEAR}[-./]{MONTH}[-./]{DAY}|{DAY}/(?:\d\d?|{YEAR}))"
        );
        let dates = format!(r"(?:(?:{date}|{DAY})[-/])?{date}|(?:1\d|20)\d\d[-/](?:1\d|20)?\d\d");
        let decimals = r"\d{1,9}\.\d+|\d{1,4}\.\d\d-\d{1,4}\.\d\d";
        let versions = r"\d{1,4}\.(?:\d\.\d+(?:\.\d+)?|\d+\.\d(?:\.\d+)?)";
        format!("{dates}|{decimals}|{versions}")
    }
    !part.iter().all(u8::is_ascii_digit) && has!(part, "^(?:{})$", forms())
}

/// Whether seven or more digits are ordinary as a whole, or by the words around them.
fn is_ordinary(found: &Found, place: Range<usize>) -> bool {
    fn forms() -> String {
        let round = r"[1-9]\d{0,2}0{4,9}|[1-9]\d{0,2}[ .]\d00(?:[ .]000){1,2}|[1-9][ .]\d\d0[ .]000";
        let range = r"\d{1,3}[035]0 ?[- ] ?\d{1,3}[035]0|\d{1,3}99-\d{1,3}99";
        let times = r"(?:[01]?\d [0-5][05] ?){2,}|(?:[01]\d[0-5][05][ -]?){2,}";
        let compact =
            r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[-_ ]?[0-2]\d[0-5]\d[0-5]\d)?";
        let years = format!(r"{YEAR}(?:\D+{YEAR})+");
        let spaced = format!(r"(?:{DAY}\D+){{1,2}}{YEAR}(?:\D+[0-5]?\d){{0,2}}|{YEAR}(?:\D+[0-5]?\d){{2,3}}");
        format!("{round}|{range}|{times}|{compact}|{years}|{spaced}")
    }
    let (number, before, after) =
        (&found.text[place.clone()], found.before(place.start), found.after(place.end));
    if has!(number, "^(?:{})$", forms()) {
        return true;
    }
    if has!(
        number,
        r"^(?:[1-9]\d{{0,8}}|[1-9]\d{{0,2}}(?:[ .]\d{{3}}){{1,3}}|\d{{1,6}} ?- ?\d{{1,6}}0)(?:\.\d\d)?$"
    ) && (has!(before, r"(?:\$|\b(?:{CURRENCIES})\.?) ?$|\b\d,$")
        || has!(after, r"^(?:,\d\d?)? ?(?:[$%](?:$| ?[^\d ])|(?:{CURRENCIES}|{UNITS})\b)"))
    {
        return true;
    }
    (number.contains(&b'.') && follows_version(before))
        || (has!(number, r"^\d{{1,4}} \d{{1,4}}$") && has!(before, r"\bflights? $"))
}

/// Reports the number at `place` if it is an identifier. Any extension or check letter up to `tail` is
/// included.
fn judge(found: &mut Found, place: Range<usize>, tail: usize, has_plus: bool) {
    let written = &found.text[place.clone()];
    // The 0 of "+44 (0)20" is not dialled, and stays.
    let skipped = memchr::memmem::find(written, b"(0)").map(|at| count_digits(&written[..at]));
    let mut digits: Vec<u8> = written.iter().copied().filter(u8::is_ascii_digit).collect();
    skipped.map(|at| digits.remove(at));
    if digits.len() < FEWEST || (!has_plus && is_ordinary(found, place.clone())) {
        return;
    }
    let (kind, first) = digits::stand_in(written, &digits, has_plus);
    let (value, whole) =
        (digits.split_off(digits.len() - first.len()), found.text[place.start..tail].to_vec());
    let spell = move |stand_in: &str| {
        let mut all = [&digits, stand_in.as_bytes()].concat();
        skipped.inspect(|&at| all.insert(at.min(all.len()), b'0'));
        let mut number = digits::written_over(&whole, &all);
        number
            .last_mut()
            .filter(|last| last.is_ascii_uppercase())
            .into_iter()
            .for_each(|check| *check = b'X');
        ascii(&number)
    };
    found.report(Identifier::new(place.start..tail, kind, ascii(&value), ascii(&first)).spelled(spell));
}
