//! Reading a dialogue's texts with the phrases of its language.

use hashbrown::HashSet;

use super::languages::{Languages, floor_boundary};
use super::lexicon::{Lexicon, cue};
use super::text::Text;
use crate::tokens::Tokens;

/// How many bytes are read from the start and the end of a long text. People react, refuse and apologise at
/// the start, and ask questions at the end.
struct Extent {
    head: usize,
    tail: usize,
    /// In a long text, a phrase that starts after this byte is taken as subject matter, not as a signal.
    reach: usize,
}

const REQUEST: Extent = Extent { head: 480, tail: 160, reach: 400 };
const REPLY: Extent = Extent { head: 200, tail: 120, reach: 100 };

/// What the log itself records of a turn.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Marks {
    pub fallback: bool,
    pub handed_over: bool,
    pub tool_error: bool,
    pub tool_loop: bool,
}

/// A user's text and the reply to it.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    /// What the user said.
    pub user: Text,
    /// The reply, which has no words where there was none.
    pub system: Text,
    /// What the log records.
    pub marks: Marks,
}

/// Reads dialogues, one after another, into the same memory.
#[derive(Debug)]
pub struct Reader<'a> {
    languages: &'a Languages,
    is_plain: bool,
    tokens: Tokens,
    seen: HashSet<u64>,
    excerpt: String,
    turns: Vec<Turn>,
}

impl<'a> Reader<'a> {
    /// If `is_plain`, the reader takes each text whole and word by word, and always uses the first language.
    /// Saved models of format 1 need that.
    pub fn new(languages: &'a Languages, is_plain: bool) -> Self {
        let (tokens, seen, excerpt, turns) = Default::default();
        Self { languages, is_plain, tokens, seen, excerpt, turns }
    }

    /// Reads a dialogue from rows of (user text, reply, marks). Returns its turns, and whether its language
    /// is known.
    pub fn read<'t>(
        &mut self,
        rows: impl ExactSizeIterator<Item = (&'t str, &'t str, Marks)> + Clone,
    ) -> (&[Turn], bool) {
        let texts = rows.clone().flat_map(|(user, system, _)| [user, system]);
        let (language, is_known) = match self.is_plain {
            true => (0, true),
            false => self.languages.identify(texts, &mut self.tokens, &mut self.seen),
        };
        let (lexicon, count, mut turns) =
            (self.languages.lexicon(language), rows.len(), std::mem::take(&mut self.turns));
        turns.resize_with(count.max(turns.len()), Turn::default);
        for (turn, (user, system, marks)) in turns.iter_mut().zip(rows) {
            self.read_text(&mut turn.user, user, lexicon, &REQUEST);
            self.read_text(&mut turn.system, system, lexicon, &REPLY);
            turn.system.cues |= if marks.fallback { cue::FALLBACK } else { 0 };
            turn.marks = marks;
        }
        self.turns = turns;
        (&self.turns[..count], is_known)
    }

    fn read_text(&mut self, into: &mut Text, text: &str, lexicon: &Lexicon, extent: &Extent) {
        if self.is_plain {
            return into.read(text, lexicon, &mut self.tokens);
        }
        (into.length, into.is_long) = (text.len(), text.len() > extent.head + extent.tail);
        let text = if into.is_long {
            let head = &text[..floor_boundary(text, extent.head)];
            let tail = &text[floor_boundary(text, text.len() - extent.tail)..];
            self.excerpt.clear();
            self.excerpt.extend([head, "\n", tail]);
            &self.excerpt
        } else {
            text
        };
        into.read(text, lexicon, &mut self.tokens);
        into.find_meant(text, &self.tokens, if into.is_long { extent.reach } else { extent.head });
        if !text.is_ascii() {
            into.pair_characters(&self.tokens);
        }
    }
}
