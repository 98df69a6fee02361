//! The kind of a long number, and the digits that stand in for it.

use std::ops::Range;

use super::patterns::has;
use super::rules::ascii;
use super::{Identifier, Kind};

/// Numbers that regulators keep for fiction, after the country codes of North America, Britain and Australia.
const FICTIONAL: [(&[u8], &[u8]); 3] = [(b"1", b"2025550100"), (b"44", b"7700900000"), (b"61", b"491570006")];

/// The digits of a text.
pub fn only(text: &[u8]) -> String {
    text.iter().filter(|byte| byte.is_ascii_digit()).map(|&byte| char::from(byte)).collect()
}

/// Whether a value is a number.
pub fn is_all(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit())
}

/// A typed number whose value is all its digits.
pub fn identifier(place: Range<usize>, kind: Kind, written: &[u8], first: Vec<u8>) -> Identifier {
    let own = written.to_vec();
    Identifier::new(place, kind, only(written), ascii(&first))
        .spelled(move |stand_in| ascii(&written_over(&own, stand_in.as_bytes())))
}

/// The kind of a number, and the digits of its first stand-in. `written` starts at its first digit.
///
/// The stand-in replaces only the last digits. Any digits before them, such as a country code, are kept and
/// do not count as part of the value.
pub fn stand_in(written: &[u8], digits: &[u8], has_plus: bool) -> (Kind, Vec<u8>) {
    let (count, is_grouped) = (digits.len(), written.len() > digits.len());
    // Phone numbers start with at most two zeros. Three or more suggest a padded serial number.
    let is_dialled =
        has_plus || (digits[0] == b'0' && !digits.starts_with(b"000")) || written.contains(&b')');
    let is_card = (13..=19).contains(&count)
        && !is_dialled
        && (matches!(count, 15 | 16) || luhn_digit(&digits[..count - 1]) == digits[count - 1]);
    if is_card {
        (Kind::Card, card(count))
    } else if !has_plus
        && is_grouped
        && has!(written, r"^(?:\d{{3}}[ -]\d\d[ -]\d{{4}}|\d{{6,8}}-\d{{3,7}}|[\d.]{{7,}}-\d\d?)$")
    {
        (Kind::NationalId, number(count))
    } else if (is_dialled && count <= 15) || matches!(count, 10 | 11) || (is_grouped && count <= 12) {
        (Kind::Phone, phone(digits, has_plus))
    } else {
        (Kind::Number, number(count))
    }
}

/// The first stand-in for a number of `count` digits: `90…01`. It cannot be a real social security number,
/// since those never start with 9 or have 00 in the middle.
pub fn number(count: usize) -> Vec<u8> {
    (0..count).map(|at| if at == 0 { b'9' } else { b'0' + u8::from(at == count - 1) }).collect()
}

/// A made-up card number of `count` digits. It has the prefix of a network that issues cards of that length,
/// then zeros, then a valid check digit.
fn card(count: usize) -> Vec<u8> {
    let mut digits = match count {
        14 => b"30".to_vec(),
        15 => b"34".to_vec(),
        _ => b"4".to_vec(),
    };
    digits.resize(count - 1, b'0');
    digits.push(luhn_digit(&digits));
    digits
}

/// A card's number with its check digit added.
pub fn with_check_digit(digits: &str) -> String {
    format!("{digits}{}", char::from(luhn_digit(digits.as_bytes())))
}

fn luhn_digit(digits: &[u8]) -> u8 {
    let values = digits.iter().rev().map(|digit| usize::from(digit - b'0'));
    let sum: usize =
        values.enumerate().map(|(at, value)| value << (1 - at % 2)).map(|v| v / 10 + v % 10).sum();
    b'0' + ((10 - sum % 10) % 10) as u8
}

/// The first stand-in for a phone number, without its country code or leading 0, which are kept. It is a
/// number reserved for fiction if one fits, and otherwise fives followed by 0100.
fn phone(digits: &[u8], has_plus: bool) -> Vec<u8> {
    let exit = if !has_plus && digits.len() > 10 && digits.starts_with(b"00") { 2 } else { 0 };
    let country = match &digits[exit..] {
        abroad if has_plus || exit > 0 => country_code(abroad),
        [b'1', rest @ ..] if rest.len() == 10 => b"1",
        _ => b"",
    };
    let is_trunk = country.is_empty() && digits[0] == b'0';
    let kept = &digits[..exit + country.len() + usize::from(is_trunk)];
    let length = digits.len() - kept.len();
    let fits = |(code, number): &&(&[u8], &[u8])| {
        number.len() == length
            && if country.is_empty() { is_trunk != (*code == b"1") } else { *code == country }
    };
    match FICTIONAL.iter().find(fits).filter(|(code, _)| !kept.is_empty() || *code == b"1") {
        Some((_, number)) => number.to_vec(),
        None => [&b"5".repeat(length.saturating_sub(4)), &b"0100"[4usize.saturating_sub(length)..]].concat(),
    }
}

/// The start of an international number that names its country, by ITU-T E.164.
fn country_code(digits: &[u8]) -> &[u8] {
    let length = match digits {
        [b'1' | b'7', ..] => 1,
        _ if has!(digits, "^(?:2[1-69]|3[578]|42|5[09]|6[7-9]|8[0578]|9[679])") => 3,
        _ => 2,
    };
    &digits[..length]
}

/// Replaces the digits of a text with `digits`, in order. If `digits` runs out, the remaining digits become
/// 1.
pub fn written_over(text: &[u8], digits: &[u8]) -> Vec<u8> {
    let mut digits = digits.iter().copied();
    text.iter()
        .map(|&byte| if byte.is_ascii_digit() { digits.next().unwrap_or(b'1') } else { byte })
        .collect()
}

/// An IBAN's remainder by ISO 7064, which is 1 if its check digits are right.
pub fn iban_remainder(iban: &[u8]) -> u32 {
    let values = iban[4..].iter().chain(&iban[..4]).filter_map(|&byte| char::from(byte).to_digit(36));
    values.fold(0, |sum, value| (sum * if value < 10 { 10 } else { 100 } + value) % 97)
}
