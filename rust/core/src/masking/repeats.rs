//! Values that a test is known to hold, and the places where it repeats them in any spelling.

use chrono::{Datelike, NaiveDate};
use foldhash::{HashMap, HashSet};
use regex::bytes::{Match, Regex};

use super::fold::Text;
use super::patterns::{has, pattern};
use super::rules::{self, count_digits};
use super::{Identifier, Kind, digits, sieve, spoken, stand_ins};
use crate::tokens::is_unspaced;

/// Values that are too often ordinary words to be masked wherever a test has them.
const EVERYDAY: &str = "april|may|june|august|will|mark|bill|you|home|work|here|none|null|unknown|password";

/// Names that are also common words.
const ALSO_WORDS: &str = "black|brown|gr[ae]y|green|white|young|long|little|short|rich|price|street|park|lane|hill|\
    wood|field|day|cook|king|rose|hope|joy|grace|sun|summer|page|case|love|west|north|bell|stone|best|good";

/// Date formats. Those with two-digit years come first, since `%Y` would read "85" as the year 85.
const DATE_FORMS: [&str; 13] = [
    "%m/%d/%y",
    "%d/%m/%y",
    "%d.%m.%y",
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%m/%d/%Y",
    "%d/%m/%Y",
    "%m-%d-%Y",
    "%d-%m-%Y",
    "%d.%m.%Y",
    "%B %-d, %Y",
    "%B %-d %Y",
    "%-d %B %Y",
];

/// Where a known value is masked, apart from its own field.
#[derive(Clone, Copy, PartialEq)]
enum Sought {
    Anywhere,
    /// A name such as "Brown" is masked where it has its capital, or stands beside another name.
    WithCapital,
    /// A name such as "Li" or "May" is masked only where it stands beside another name.
    BesideName,
}

/// A known value that is searched for as words, rather than as a number or a date.
struct Words {
    /// Its characters in lower case.
    letters: Vec<char>,
    sought: Sought,
    kind: Kind,
    first: String,
}

/// The values that are known by a name or a cue, whatever their shape.
#[derive(Default)]
pub struct Known {
    /// The values that are searched for, keyed by their first word.
    words: HashMap<Vec<char>, Vec<Words>>,
    /// Values from links that are too ordinary to search for. They are masked only where they are the entire
    /// text.
    whole: HashSet<String>,
    /// The kind of each number and each date, by its value.
    figures: HashMap<String, Kind>,
    has_dates: bool,
}

fn lowered(text: &str) -> Vec<char> {
    text.chars().map(|letter| letter.to_lowercase().next().unwrap_or(letter)).collect()
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() && !is_unspaced(letter)
}

/// Whether position `at` is a word boundary, that is, not between two letters of one word.
pub fn is_edge(letters: &[char], at: usize) -> bool {
    at == 0 || at == letters.len() || !is_in_word(letters[at - 1]) || !is_in_word(letters[at])
}

/// The first word of some letters, or else their first character.
fn first_word(letters: &[char]) -> &[char] {
    &letters[..letters.iter().take_while(|&&letter| is_in_word(letter)).count().max(1)]
}

/// Some words as an identifier.
pub fn of_words(place: std::ops::Range<usize>, written: &str, kind: Kind, first: &str) -> Identifier {
    let value = written.to_lowercase();
    let written = written.to_owned();
    Identifier::new(place, kind, value, first)
        .spelled(move |stand_in| stand_ins::in_case_of(&written, stand_in))
}

impl Known {
    pub fn is_empty(&self) -> bool {
        self.words.is_empty() && self.whole.is_empty() && self.figures.is_empty()
    }

    /// Adds a number or a date, as `numbers` and `dates` give its value.
    pub fn add_figure(&mut self, value: &str, kind: Kind) {
        self.has_dates |= value.contains('-');
        self.figures.entry(value.into()).or_insert(kind);
    }

    /// The kind of a number or a date, if it is known.
    pub fn figure(&self, value: &str) -> Option<Kind> {
        self.figures.get(value).copied()
    }

    /// Adds a value that is not a number or a date.
    pub fn add_words(&mut self, written: &str, kind: Kind, first: &str) {
        if kind == Kind::Link && !(written.len() >= 6 && has!(written.as_bytes(), r"\d|(?-i:[a-z][A-Z])")) {
            self.whole.insert(written.into());
            return;
        }
        let sought = if written.len() <= 2 || has!(written.as_bytes(), "^(?:{EVERYDAY})$") {
            Sought::BesideName
        } else if written.starts_with(char::is_uppercase) && has!(written.as_bytes(), "^(?:{ALSO_WORDS})$") {
            Sought::WithCapital
        } else {
            Sought::Anywhere
        };
        if sought == Sought::BesideName && kind != Kind::Person {
            return;
        }
        let letters = lowered(written);
        let alike = self.words.entry(first_word(&letters).into()).or_default();
        if alike.iter().all(|other| other.letters != letters) {
            alike.push(Words { letters, sought, kind, first: first.into() });
        }
    }

    /// The known words in a text. If any date is known, every date in the text is returned too.
    pub fn words_and_dates(&self, text: &Text) -> Vec<Identifier> {
        let mut found = if self.has_dates { dates(text) } else { Vec::new() };
        if self.whole.contains(text.raw) {
            found.push(of_words(0..text.folded.len(), text.raw, Kind::Link, stand_ins::ANY));
        }
        let letters = if self.words.is_empty() { Vec::new() } else { lowered(text.raw) };
        let mut matches = Vec::new();
        for start in (0..letters.len()).filter(|&at| is_edge(&letters, at)) {
            for words in self.words.get(first_word(&letters[start..])).into_iter().flatten() {
                let place = start..start + words.letters.len();
                if letters[start..].starts_with(&words.letters) && is_edge(&letters, place.end) {
                    matches.push((place, words));
                }
            }
        }
        let names = matches.iter().filter(|(_, words)| words.kind == Kind::Person);
        let (starts, ends): (HashSet<_>, HashSet<_>) =
            names.map(|(place, _)| (place.start, place.end)).unzip();
        for (place, words) in matches {
            // One character stands between the parts of a name, as in "Chen Li" and `chen_li`.
            let is_beside_name =
                starts.contains(&(place.end + 1)) || ends.contains(&place.start.wrapping_sub(1));
            let is_sought = match words.sought {
                Sought::Anywhere => true,
                Sought::WithCapital if text.folded[place.start].is_ascii_uppercase() => true,
                Sought::WithCapital | Sought::BesideName => words.kind == Kind::Person && is_beside_name,
            };
            if is_sought {
                found.push(of_words(place.clone(), text.slice(place), words.kind, &words.first));
            }
        }
        found
    }
}

/// The matches of a pattern that starts with a digit. The search leaps over the text between the digits.
fn from_digits<'t>(pattern: &'t Regex, text: &'t [u8]) -> impl Iterator<Item = Match<'t>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let digit = next + text[next..].iter().position(u8::is_ascii_digit)?;
        pattern.find_at(text, digit).inspect(|found| next = found.end())
    })
}

/// Every number of three digits or more in a text, typed or dictated. It gets no stand-in here
/// (`Identifier::first` is empty), since its shape alone does not make it an identifier.
pub fn numbers(text: &Text) -> Vec<Identifier> {
    let typed_pattern = pattern!(r"\d(?: \d){2,}\b|\d+(?:[-/:.,]\d+)*");
    let said_pattern = pattern!(&format!(r"\b(?:{0})(?:[ ,-]+(?:{0})){{2,}}\b", spoken::english()));
    let typed = from_digits(&typed_pattern, &text.folded).filter_map(|found| {
        let written = found.as_bytes().strip_suffix(b".0").unwrap_or(found.as_bytes());
        let (count, place) = (count_digits(written), found.start()..found.start() + written.len());
        let around = [found.start().wrapping_sub(1), found.end()].map(|at| text.folded.get(at));
        let is_in_code = count < 7 && around.iter().flatten().any(|byte| byte.is_ascii_alphabetic());
        (count >= 3 && !is_in_code && !has!(written, "[/:.,]"))
            .then(|| digits::identifier(place, Kind::Number, written, Vec::new()))
    });
    let (mut ahead, mut next) = (&rules::places_of(text)[..], 0);
    let said = std::iter::from_fn(|| {
        let place = rules::next_match(&said_pattern, &text.folded, next, &mut ahead, sieve::SPOKEN)?;
        next = place.end;
        Some(spoken::Said::read(&text.folded[place.clone()]).identifier(place, Kind::Number, 0, Vec::new()))
    });
    typed.chain(said).collect()
}

/// The digits of the long numbers in a text, however they are grouped, each with its place.
pub fn long_numbers(text: &Text) -> Vec<(std::ops::Range<usize>, String)> {
    // Seven digits with their separators span at most 13 characters, so some 16-byte chunk has at least four
    // of them.
    let is_dense = |piece: &[u8]| count_digits(piece) >= 4;
    if !text.folded.chunks(16).any(is_dense) {
        return Vec::new();
    }
    let long_pattern = pattern!(r"\d(?:[., ']?\d){6,}");
    from_digits(&long_pattern, &text.folded)
        .map(|found| (found.range(), digits::only(found.as_bytes())))
        .collect()
}

/// Every date in a text, with its value as in ISO 8601. One that can be read in two ways is there twice.
pub fn dates(text: &Text) -> Vec<Identifier> {
    let date_pattern = pattern!(&{
        let day = r"\d\d?(?:st|nd|rd|th)?";
        let named = format!(r"[a-z]{{3,9}} {day},? \d{{4}}|{day} (?:of )?[a-z]{{3,9}},? \d{{4}}");
        format!(r"\b(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|{named})")
    });
    let mut dates = Vec::new();
    for found in date_pattern.find_iter(&text.folded) {
        let filler_pattern = pattern!(r"(\d)(?:st|nd|rd|th)?(?: of\b)?|([a-z]),");
        let plain = filler_pattern.replace_all(found.as_bytes(), b"$1$2");
        let plain = String::from_utf8_lossy(&plain);
        for form in DATE_FORMS {
            let Ok(date) = NaiveDate::parse_from_str(&plain, form) else { continue };
            let spell = move |stand_in: &str| {
                stand_in
                    .parse::<NaiveDate>()
                    .map_or(stand_in.into(), |date| date.format(&form.replace("%y", "%Y")).to_string())
            };
            // A year of two digits, such as "55", may be in either century.
            let earlier =
                date.with_year(date.year() - 100).filter(|_| form.contains("%y") && date.year() >= 2000);
            for date in earlier.into_iter().chain([date]) {
                dates.push(Identifier::new(found.range(), Kind::Person, date.to_string(), "").spelled(spell));
            }
        }
    }
    dates
}
