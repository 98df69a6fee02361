//! The series of made-up values. Each starts with a fixed one, and goes on by counting.

use super::patterns::has;
use super::{Kind, digits};

/// The first stand-in for a date of birth. Its day, 23, cannot be mistaken for a month. Each later stand-in
/// is a year earlier.
pub const DATE: &str = "1900-01-23";
/// The first stand-in for a password or a user's handle.
pub const PASSWORD: &str = "example-123";
/// The first stand-in for a value that has no shape to keep.
pub const ANY: &str = "example";

/// A pattern for the stand-ins that are words. No rule finds these by their shape.
pub const WORDS: &str = r"\d+ example street|alex\d* example|example-\d{3,}|example(?:son|ton)?\d*|robin\d*";

/// The stand-in that comes `steps` after the `first` of its series.
pub fn after(first: &str, kind: Kind, steps: usize) -> String {
    if steps == 0 {
        return first.into();
    }
    match kind {
        _ if first == DATE => format!("{:04}-01-23", 1900 - steps as i64),
        Kind::Card => digits::with_check_digit(&counted(&first[..first.len() - 1], steps)),
        Kind::Ip => {
            let (network, host) = first.split_at(first.rfind(['.', ':']).map_or(0, |at| at + 1));
            format!("{network}{}", counted(host, steps))
        }
        _ if first.contains(|c: char| c.is_ascii_digit()) => counted(first, steps),
        _ => {
            let (word, rest) =
                first.split_at(first.find(|c: char| !c.is_alphabetic()).unwrap_or(first.len()));
            format!("{word}{}{rest}", steps + 1)
        }
    }
}

/// A text whose digits, taken as one number, are higher by `steps`.
fn counted(text: &str, steps: usize) -> String {
    let (mut letters, mut carry): (Vec<char>, _) = (text.chars().collect(), steps);
    for letter in letters.iter_mut().rev().filter(|letter| letter.is_ascii_digit()) {
        carry += *letter as usize - '0' as usize;
        (*letter, carry) = (char::from(b'0' + (carry % 10) as u8), carry / 10);
    }
    let mut counted: String = letters.into_iter().collect();
    if carry > 0 {
        counted.insert_str(text.find(|c: char| c.is_ascii_digit()).unwrap_or(0), &carry.to_string());
    }
    counted
}

/// Whether a value is among the first stand-ins of a series. Such a value is never masked again.
///
/// Short numbers are excluded, since too many real PINs would then go unmasked.
pub fn is_made_up(value: &str) -> bool {
    const NUMBERS: &str =
        r"90{3,}\d{3}|5{3,}0\d{3}|5501\d\d|202555\d{4}|7700900\d{3}|491570\d{3}|(?:3[04]|4)0{7,}\d{4}";
    const CODES: &str = r"[a-z]{2}\d\d[x0]{8,}[x\d]{3}|(?:[^a-z\d]*a[^a-z\d]*0){4,}(?:[^a-z\d]|[a\d]){0,12}";
    const ADDRESSES: &str =
        r"name\d*(?:@example(?:\.com)?|(?::secret)?@)|q=example|192\.0\.2\.\d+|2001:db8::\d+";
    let lettered = || value.contains('X') && has!(value.replace('X', "").as_bytes(), r"^90+\d{{1,2}}$");
    has!(
        value.as_bytes(),
        r"^(?:{NUMBERS}|{CODES}|{ADDRESSES}|00:00:5e:00:53:\d+|{WORDS}|(?:1900|1[0-8]\d\d)-01-23)$"
    ) || lettered()
}

/// Whether a value may be a stand-in. Unlike [`is_made_up`], this accepts short numbers such as 9001 too.
pub fn may_be_made_up(value: &str) -> bool {
    is_made_up(value) || has!(value.as_bytes(), r"^(?:90[1-9]|90{{1,3}}\d[1-9]|1900-01-\d\d)$")
}

/// A stand-in in the letter case of what it replaces, if it is one for a name or a street.
pub fn in_case_of(written: &str, stand_in: &str) -> String {
    if !has!(stand_in.as_bytes(), "robin|exampleson|street") {
        return stand_in.into();
    }
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..].to_lowercase();
    match (written.chars().any(char::is_lowercase), written.chars().any(char::is_uppercase)) {
        (true, false) => stand_in.to_lowercase(),
        (false, true) => stand_in.to_uppercase(),
        _ => stand_in.split(' ').map(capitalised).collect::<Vec<_>>().join(" "),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::super::fold::Text;
    use super::super::{Release, rules};
    use super::*;

    #[test]
    fn the_stand_ins_of_a_series_differ_and_are_known_as_made_up() {
        let text = "jo@acme.org; jo7@bank; 415-867-5309; 867-5309; +44 20 7946 1234; 06.12.34.56.78; 48213377; \
            5105 1051 0510 5100; 536-22-8745; AB123456C; DE89 3704 0044 0532 0130 00; 83.12.200.7; 72-13-98; \
            2a03:f12f::25de; 3c:22:fb:91:0a:77; 3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b; password: Tr0ub4dor; \
            GB29 NWBK 6016 1331 9268 19; https://jo:pw@a.io/?v=abc";
        let found = rules::find(&Text::new(text), Release::Current, u8::MAX);
        assert_eq!(found.len(), 20);
        for identifier in found {
            let series: HashSet<_> = (0..98).map(|n| after(&identifier.first, identifier.kind, n)).collect();
            assert_eq!(series.len(), 98);
            assert!(!is_made_up(&identifier.value), "{}", identifier.value);
            series.iter().for_each(|stand_in| assert!(is_made_up(stand_in), "{stand_in}"));
        }
    }
}
