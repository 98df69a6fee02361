//! Whether a text holds a value: as a whole, whatever its case and spacing, or piece by piece.

use memchr::memmem;

use crate::tokens::is_unspaced;

/// A text in lower case and with no white space.
pub fn squashed(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace()).flat_map(char::to_lowercase).collect()
}

/// Whether a text contains a [`squashed`] value. The match must not start or end in the middle of a word.
pub fn holds(text: &str, value: &str) -> bool {
    // `is_within` says for each byte of the squashed text whether it is in the middle of a word.
    let (mut whole, mut is_within, mut is_in_word) = (String::new(), Vec::new(), false);
    for c in text.chars() {
        let is_letter = c.is_alphanumeric() && !is_unspaced(c);
        if !c.is_whitespace() {
            is_within.push(is_in_word && is_letter);
            whole.extend(c.to_lowercase());
            is_within.resize(whole.len(), true);
        }
        is_in_word = is_letter;
    }
    let is_edge = |at: usize| is_within.get(at) != Some(&true);
    (0..whole.len()).any(|at| {
        is_edge(at) && whole.as_bytes()[at..].starts_with(value.as_bytes()) && is_edge(at + value.len())
    })
}

/// The runs of letters and the runs of digits in a text, in lower case and with no leading zeros.
///
/// A capital after a small letter starts a piece, and so does each letter of a script that has no spaces.
pub fn pieces(text: &str) -> Vec<String> {
    Words::of(text).0.split_ascii_whitespace().map(String::from).collect()
}

/// The [`pieces`] of a text, with a space on either side of each.
#[derive(Debug)]
pub struct Words(String);

impl Words {
    /// Prepares a text.
    pub fn of(text: &str) -> Self {
        let (mut spaced, mut last) = (String::with_capacity(text.len() + 2), ' ');
        for c in text.chars() {
            if c.is_alphanumeric() {
                let goes_on = last.is_alphanumeric()
                    && last.is_numeric() == c.is_numeric()
                    && !(last.is_lowercase() && c.is_uppercase())
                    && !is_unspaced(last)
                    && !is_unspaced(c);
                if !goes_on {
                    spaced.push(' ');
                } else if spaced.ends_with(" 0") {
                    spaced.pop();
                }
                if c.is_ascii() {
                    spaced.push(c.to_ascii_lowercase())
                } else {
                    spaced.extend(c.to_lowercase())
                }
            }
            last = c;
        }
        spaced.push(' ');
        Self(spaced)
    }

    /// The byte offsets of the pieces that begin with `start`.
    fn starting_with(&self, start: &str) -> impl Iterator<Item = usize> {
        memmem::find_iter(self.0.as_bytes(), start.as_bytes()).filter(|&at| self.0.as_bytes()[at - 1] == b' ')
    }

    /// Whether the text has exactly this piece.
    pub fn have_piece(&self, piece: &str) -> bool {
        self.starting_with(piece).any(|at| self.0.as_bytes()[at + piece.len()] == b' ')
    }

    /// Whether any piece starts with some letters.
    pub fn have_start(&self, start: &str) -> bool {
        self.starting_with(start).next().is_some()
    }
}
