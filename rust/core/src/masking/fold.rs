//! Folds a text to one ASCII byte for each character. Digits of any script become 0 to 9, accents are
//! removed, and full-width forms become ASCII.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::LazyLock;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

use super::rules::Places;
use crate::tokens::is_unspaced;

/// A letter with no ASCII form, in a script that puts spaces between words.
pub const LETTER: u8 = 1;

/// A character that cannot be part of any identifier.
pub const OTHER: u8 = 2;

/// The zero of each script in Unicode's basic plane. Its other digits follow it.
const ZEROS: [u32; 37] = [
    0x30, 0x660, 0x6f0, 0x7c0, 0x966, 0x9e6, 0xa66, 0xae6, 0xb66, 0xbe6, 0xc66, 0xce6, 0xd66, 0xde6, 0xe50,
    0xed0, 0xf20, 0x1040, 0x1090, 0x17e0, 0x1810, 0x1946, 0x19d0, 0x1a80, 0x1a90, 0x1b50, 0x1bb0, 0x1c40,
    0x1c50, 0xa620, 0xa8d0, 0xa900, 0xa9d0, 0xa9f0, 0xaa50, 0xabf0, 0xff10,
];

/// Chinese digits, as numbers are dictated. The last two are other forms of 0 and 1.
const HAN: [char; 12] = ['零', '一', '二', '三', '四', '五', '六', '七', '八', '九', '〇', '幺'];

static BASIC_PLANE: LazyLock<Vec<u8>> =
    LazyLock::new(|| (0..=0xffff).map(|code| char::from_u32(code).map_or(OTHER, byte_for)).collect());

fn zero_of(digit: char) -> Option<u32> {
    let zero = ZEROS[ZEROS.partition_point(|&zero| zero <= digit as u32).checked_sub(1)?];
    (digit as u32 - zero < 10).then_some(zero)
}

fn byte_for(c: char) -> u8 {
    if let Some(zero) = zero_of(c) {
        return b'0' + (c as u32 - zero) as u8;
    }
    match c {
        '\0'..='\x7f' => c as u8,
        '円' | '元' => b'$',
        '〇' | '一'..='\u{9fff}' => {
            HAN.iter().position(|&han| han == c).map_or(OTHER, |at| b'0' + at as u8 % 10)
        }
        '‐'..='―' | '−' | 'ー' => b'-',
        '’' => b'\'',
        '¢'..='¥' | '₠'..='⃀' | '฿' | '￥' => b'$',
        // Invisible marks, which come along when a number is copied from a page or a contact.
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' => b' ',
        // Korean attaches particles directly to a word or a number, so Hangul is not counted as part of that
        // word.
        '가'..='힣' => OTHER,
        _ if c.is_whitespace() => b' ',
        _ if is_unspaced(c) => OTHER,
        _ if c.is_alphabetic() || is_combining_mark(c) || ('！'..='～').contains(&c) => {
            let mut base = None;
            decompose_compatible(c, |part| _ = base.get_or_insert(part));
            base.filter(char::is_ascii_graphic).map_or(LETTER, |base| base as u8)
        }
        _ => OTHER,
    }
}

/// A text, and a byte for each of its characters.
pub struct Text<'a> {
    pub raw: &'a str,
    pub folded: Vec<u8>,
    /// Where the text has signs of identifiers, once a search has asked.
    pub places: OnceCell<Places>,
    /// The byte at which each character starts, and then the text's length. It is never computed for ASCII
    /// text.
    starts: OnceCell<Vec<usize>>,
}

impl<'a> Text<'a> {
    pub fn new(raw: &'a str) -> Self {
        let mut folded = Vec::with_capacity(raw.len());
        if raw.is_ascii() {
            folded.extend_from_slice(raw.as_bytes());
        } else {
            let bytes = &BASIC_PLANE[..];
            raw.chars().for_each(|c| folded.push(bytes.get(c as usize).copied().unwrap_or(OTHER)));
        }
        hide_escapes(&mut folded);
        Self { raw, places: OnceCell::new(), folded, starts: OnceCell::new() }
    }

    /// The characters at a place, as they were written.
    pub fn slice(&self, place: Range<usize>) -> &'a str {
        if self.folded.len() == self.raw.len() {
            return &self.raw[place];
        }
        let starts = || self.raw.char_indices().map(|(at, _)| at).chain([self.raw.len()]).collect();
        let starts = self.starts.get_or_init(starts);
        &self.raw[starts[place.start]..starts[place.end]]
    }
}

/// Overwrites JSON escapes such as `\n` and `\u00fc`. Each stands for one character, so no rule may match a
/// part of one.
fn hide_escapes(folded: &mut [u8]) {
    let mut at = 0;
    while let Some(found) = memchr::memchr(b'\\', &folded[at..]) {
        at += found;
        let code = folded
            .get(at + 2..at + 6)
            .and_then(|hex| u32::from_str_radix(str::from_utf8(hex).ok()?, 16).ok());
        let (length, byte) = match (folded.get(at + 1), code.map(|code| BASIC_PLANE[code as usize])) {
            (Some(b'u'), Some(LETTER | b'a'..=b'z' | b'A'..=b'Z')) => (6, LETTER),
            (Some(b'u'), Some(_)) => (6, OTHER),
            (Some(b'n' | b'r' | b't' | b'\\' | b'"'), _) => (2, OTHER),
            _ => (1, OTHER),
        };
        folded[at..at + length].fill(byte);
        at += length;
    }
}

/// Writes the character `new` of a stand-in in the style of the character `old` that it replaces. A digit
/// takes the same script, and punctuation takes the same form, such as full width.
pub fn in_script_of(old: char, new: char) -> char {
    match (new.to_digit(10), zero_of(old)) {
        (Some(digit), Some(zero)) => char::from_u32(zero + digit).unwrap_or(new),
        (Some(digit), None) if HAN.contains(&old) => HAN[digit as usize],
        _ if !new.is_alphanumeric() && char::from(byte_for(old)) == new => old,
        _ => new,
    }
}
