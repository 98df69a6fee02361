//! Text that looks like an identifier but is harmless. These rules hide it from the rules that come after
//! them.

use super::Release;
use super::patterns::has;
use super::rules::{Found, Rule, count_digits};

const FILE_ENDINGS: &str = "png|jpe?g|gif|svg|webp|heic|pdf|txt|csv|tsv|jsonl?|xml|ya?ml|html?|css|js|docx?|xlsx?|pptx?|log|wav|mp[34]|tar|gz";

fn set_aside(found: &mut Found, is_harmless: bool) {
    if is_harmless && found.release == Release::Current {
        found.keep(found.place(0));
    }
}

/// The name of an image for a dense screen, as in `icon@2x.png`.
pub const IMAGE: Rule = (|| format!(r"@\d(?:\.\d)?x\.(?:{FILE_ENDINGS})\b"), |found| set_aside(found, true));

/// The name of a file, unless a number in it is as long as a phone number, or is grouped like one.
pub const FILE: Rule = (
    || format!(r"\b[a-z][\w.-]{{0,80}}\.(?:{FILE_ENDINGS})\b"),
    |found| {
        set_aside(found, !has!(found.group(0), r"\d{{10}}|\d[.-]\d{{2,3}}[.-]\d{{4}}|[a-z]\d{{6,}}[a-z]"))
    },
);

/// The number of a vulnerability or a standard, such as `CVE-2021-44228` or `ISO 8859-1`.
pub const CODE: Rule = (
    || r"\b(?:cve-(?:19|20)\d\d-\d{4,7}|(?:iso|iec|ieee|din|rfc|astm)[ -]?\d{3,5}(?:[-:]\d{1,4})+)\b".into(),
    |found| set_aside(found, true),
);

/// A Unix time from 2017 to 2033, in seconds, milliseconds, microseconds or nanoseconds.
///
/// Many ids look the same. So the number must stand alone, or beside a word for a time.
pub const EPOCH: Rule = (
    || r"\b1[5-9]\d{8}(?:\d{3}){0,3}\b".into(),
    |found| {
        const BEFORE: &str = r"at|after|before|since|until|till|between|convert|time|timestamp|epoch|unix|ts|date|expires|\d{10} (?:to|and)";
        let (before, after) = (found.before(found.place(0).start), found.after(found.place(0).end));
        let is_time = (before.is_empty() && after.is_empty())
            || has!(before, r#"(?:\b|_|\d)(?:{BEFORE})(?: is| of)?["']? ?[:=]? ?["']?$"#)
            || has!(after, r"^ ?(?:ms|utc|(?:to|as|in|into) (?:an? )?(?:date|time|utc|iso)|to \d{{10}})");
        set_aside(found, is_time);
    },
);

/// Numbers of up to three digits that make a list. A phone number may be written in the same groups.
pub const LIST: Rule = (
    || r"\d+(?:,? \d+){2,}".into(),
    |found| {
        const CUES: &str = "sort|sum|add|average|mean|median|rgba?|numbers|values|list|array|scores|lottery";
        let (written, before) = (found.group(0), found.before(found.place(0).start));
        let items: Vec<_> =
            written.split(|byte| !byte.is_ascii_digit()).filter(|item| !item.is_empty()).collect();
        if items.iter().any(|item| item.len() > 3) || has!(before, r"[+)/.-] ?$") {
            return;
        }
        let numbers: Vec<u32> = items
            .iter()
            .map(|item| item.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')))
            .collect();
        let is_padded = items.iter().any(|item| item.len() > 1 && item[0] == b'0');
        let is_round = numbers.len() >= 4 && numbers.iter().all(|number| number % 5 == 0);
        let is_sorted =
            numbers.len() >= 5 && (numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b));
        // A phone number has at most one single-digit group, unless all its groups are single digits.
        let singles = items.iter().filter(|item| item.len() == 1).count();
        let is_uneven = singles >= 2 && singles < items.len() && count_digits(written) < 2 * items.len();
        let has_cue = has!(before, r"\b(?:{CUES})(?: of| these| up)?:? ?[(\[]?$");
        set_aside(found, has_cue || (!is_padded && (is_round || is_sorted || is_uneven)));
    },
);

/// A subtraction within a longer sum, as in `(1859 - 140) * 2`.
pub const SUM: Rule = (
    || r"\b[1-9]\d{0,5}(?: - [1-9]\d{0,5})+\b".into(),
    |found| {
        let (before, after) = (found.before(found.place(0).start), found.after(found.place(0).end));
        set_aside(found, has!(before, r"[\d)] [*+=] \(*$") || has!(after, r"^\)* [*+=] [\d($]"));
    },
);
