//! Numbers as speech recognition writes them: "four one five, double five, twenty six".

use std::ops::Range;

use super::patterns::has;
use super::rules::{Rule, ascii};
use super::{Identifier, Kind, digits};

/// The digits of English, German, Spanish, French, Portuguese and Italian, without their accents.
const LANGUAGES: [[&str; 10]; 6] = [
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"],
    ["null", "eins", "zwei", "drei", "vier", "funf", "sechs", "sieben", "acht", "neun"],
    ["cero", "uno", "dos", "tres", "cuatro", "cinco", "seis", "siete", "ocho", "nueve"],
    ["zero", "un", "deux", "trois", "quatre", "cinq", "six", "sept", "huit", "neuf"],
    ["zero", "um", "dois", "tres", "quatro", "cinco", "seis", "sete", "oito", "nove"],
    ["zero", "uno", "due", "tre", "quattro", "cinque", "sei", "sette", "otto", "nove"],
];
const ALSO: [(&str, u8); 3] = [("oh", 0), ("zwo", 2), ("meia", 6)];
const ACCENTED: [(usize, u8, &str); 2] = [(1, 5, "fünf"), (3, 0, "zéro")];

const TEENS: [&str; 10] = [
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];

/// Every word for one digit.
pub fn digit_words() -> impl Iterator<Item = &'static str> {
    LANGUAGES.into_iter().flatten().chain(ALSO.map(|(word, _)| word))
}

/// A pattern for an English word that is part of a dictated number.
pub fn english() -> String {
    [&TEENS[..], &TENS, &LANGUAGES[0], &["oh", "double", "triple", "hundred"]].concat().join("|")
}

/// The digits of a dictated number.
pub struct Said {
    /// In ASCII.
    pub digits: Vec<u8>,
    /// How many words were one digit each.
    singles: usize,
    /// How many words were tens and teens, as in times and years.
    pairs: usize,
    language: usize,
}

impl Said {
    /// Reads number words and numerals. Anything else is passed over.
    pub fn read(text: &[u8]) -> Self {
        let (mut digits, mut singles, mut pairs) = (Vec::new(), 0, 0);
        let (mut votes, mut repeats, mut follows_tens) = ([0; LANGUAGES.len()], 1, false);
        for word in text.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
            let is = |known: &str| word.eq_ignore_ascii_case(known.as_bytes());
            let place = |words: &[&str]| words.iter().position(|known| is(known)).map(|at| at as u8);
            let values = LANGUAGES.map(|words| place(&words));
            let single =
                values.into_iter().flatten().chain(ALSO.iter().filter(|(w, _)| is(w)).map(|w| w.1)).next();
            if let Some(value) = single {
                digits.truncate(digits.len() - usize::from(follows_tens && value > 0));
                digits.extend(std::iter::repeat_n(b'0' + value, repeats));
                votes.iter_mut().zip(values).for_each(|(vote, value)| *vote += usize::from(value.is_some()));
                singles += 1;
            } else if let Some(pair) = place(&TEENS).map(|at| [1, at]).or(place(&TENS).map(|at| [at + 2, 0]))
            {
                digits.extend(pair.map(|value| b'0' + value));
                pairs += 1;
            } else if is("hundred") {
                digits.extend(b"00");
            } else {
                digits.extend(word.iter().filter(|byte| byte.is_ascii_digit()));
            }
            follows_tens = place(&TENS).is_some();
            repeats = place(&["double", "triple"]).map_or(1, |at| usize::from(at) + 2);
        }
        let language = (0..votes.len()).rev().max_by_key(|&language| votes[language]).unwrap_or(0);
        Self { digits, singles, pairs, language }
    }

    /// The number as an identifier. Its first `kept` digits stay, and are not part of its value.
    pub fn identifier(self, place: Range<usize>, kind: Kind, kept: usize, first: Vec<u8>) -> Identifier {
        Identifier::new(place, kind, ascii(&self.digits[kept..]), ascii(&first)).spelled(move |stand_in| {
            self.spell(&[&self.digits[..kept], digits::only(stand_in.as_bytes()).as_bytes()].concat())
        })
    }

    /// Writes `digits` as words, in the language of this number.
    fn spell(&self, digits: &[u8]) -> String {
        let word = |digit: &u8| {
            let accented = ACCENTED
                .iter()
                .find(|(language, value, _)| (*language, *value) == (self.language, digit - b'0'));
            accented.map_or(LANGUAGES[self.language][usize::from(digit - b'0')], |(.., word)| word)
        };
        digits.iter().map(word).collect::<Vec<_>>().join(" ")
    }
}

/// Six or more digits that are said mostly one by one. Times, years and sums are said in tens.
pub const NUMBER: Rule = (
    || {
        let word = format!(r"(?:{}|{}|\d+)\b", english(), digit_words().collect::<Vec<_>>().join("|"));
        let digit = format!(r"(?:{})\b", digit_words().collect::<Vec<_>>().join("|"));
        let gap = r"(?:[,.]? (?:(?:dash|hyphen|dot|uh|um|-) )?|[,-])";
        format!(r"\b(?:{word}{gap})*{digit}(?:{gap}{word})+|\b(?:{word}{gap})+{digit}")
    },
    |found| {
        let said = Said::read(found.group(0));
        if said.singles >= 3
            && said.digits.len() >= if said.singles == 3 { 9 } else { 6 }
            && said.singles >= 2 * said.pairs
        {
            let has_plus = has!(found.before(found.place(0).start), r"(?:\bplus |\+ ?)$");
            // Seven to twelve digits that are dictated are a phone number, like those that are typed in
            // groups.
            let (kind, first) = digits::stand_in(found.group(0), &said.digits, has_plus);
            let kept = said.digits.len() - first.len();
            found.report(said.identifier(found.place(0), kind, kept, first));
        }
    },
);
