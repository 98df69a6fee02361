//! The classifier's features that need no model: basic, user action, lexical, phrasal, history and
//! similarity.
//!
//! Saved models depend on every hash and on the order of the numbers. A change needs a new model format.

use hashbrown::HashSet;

use super::lexicon::{cue, mix};
use super::reader::Turn;
use super::text::{Text, Word, fill_set, holds, shared};

/// The number of texts around a turn. In order, they are the previous request, its reply, this request, its
/// reply, and the next request.
pub const PLACES: usize = 5;
const USER: usize = 2;
const REPLY: usize = 3;
const NEXT: usize = 4;
/// How many kinds of phrase, from the first, are features. The later kinds reach a model only through the
/// built-in labeller's signals.
const KINDS: usize = 19;
/// The most words of a request, and of its reply, that make [`Term::Answer`] pairs.
const PAIRED: [usize; 2] = [6, 24];

/// Which features to make, and of which texts.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Which of the [`PLACES`] the context window shows.
    pub window: [bool; PLACES],
    /// Lengths.
    pub basic: bool,
    /// Kinds of phrase, and the parts of a request that its reply ignores.
    pub action: bool,
    /// Words, pairs of words, and which words of a request its reply repeats.
    pub lexical: bool,
    /// Runs of content words.
    pub phrasal: bool,
    /// What the window's texts repeat of the dialogue before it.
    pub history: bool,
    /// Comparisons of adjacent user turns.
    pub similarity: bool,
}

/// The features of some turns.
#[derive(Debug, Default)]
pub struct Features {
    /// The numeric features, turn after turn. Every turn has equally many.
    pub numbers: Vec<f32>,
    /// The terms of each turn, sorted and distinct.
    pub terms: Vec<u32>,
    /// How many terms each turn has.
    pub counts: Vec<u32>,
}

/// The kinds of term. The kind is mixed into a term's hash, so that one word gives a different term for each.
#[derive(Clone, Copy)]
enum Term {
    Word = 1,
    Pair,
    Phrase,
    /// A word of the request that the reply lacks.
    Unechoed,
    /// A word of the reply that the request lacks.
    Unprompted,
    /// A word that the user's next turn repeats.
    Again,
    /// A word of the request, with whether the reply and the next turn repeat it.
    Fate,
    /// A pair of words of the request, with whether the reply and the next turn repeat the second word.
    PairFate,
    /// A word of the reply that the user said only in an earlier turn.
    Stale,
    /// A word of the reply that the user never said.
    Unasked,
    /// A word of the request that the reply lacks, paired with a word of the reply.
    Answer,
}

/// A summary of the dialogue before the current turn.
#[derive(Debug, Default)]
struct Past {
    turns: usize,
    statements: usize,
    of_user: HashSet<u64>,
    of_system: HashSet<u64>,
}

impl Past {
    fn add(&mut self, turn: &Turn) {
        self.turns += 1;
        self.statements += usize::from(!turn.system.has_question && !turn.system.has(cue::NO_MATCH));
        self.of_user.extend(&turn.user.content);
        self.of_system.extend(&turn.system.content);
    }
}

/// Makes features, a dialogue at a time.
#[derive(Debug)]
pub struct Extractor {
    settings: Settings,
    numbers: Vec<f32>,
    terms: Vec<u32>,
    stems: [Vec<u64>; PLACES],
    left_over: Vec<u64>,
}

impl Extractor {
    /// An extractor with nothing in it.
    pub fn new(settings: Settings) -> Self {
        Self { settings, numbers: vec![], terms: vec![], stems: Default::default(), left_over: vec![] }
    }

    /// How many numbers each turn has.
    pub fn width(&mut self) -> usize {
        self.turn([&Text::default(); PLACES], &Past::default());
        self.numbers.len()
    }

    /// Appends the features of a dialogue. `column` gives a term its column, or drops it.
    pub fn dialogue(&mut self, turns: &[Turn], column: impl Fn(u32) -> Option<u32>, features: &mut Features) {
        let (nothing, mut past) = (Turn::default(), Past::default());
        for (at, turn) in turns.iter().enumerate() {
            let before = at.checked_sub(1).map_or(&nothing, |at| &turns[at]);
            let next = turns.get(at + 1).unwrap_or(&nothing);
            self.turn([&before.user, &before.system, &turn.user, &turn.system, &next.user], &past);
            if self.settings.history {
                past.add(turn);
            }
            self.terms.retain_mut(|term| column(*term).map(|found| *term = found).is_some());
            self.terms.sort_unstable();
            self.terms.dedup();
            features.numbers.extend(&self.numbers);
            features.terms.extend(&self.terms);
            features.counts.push(self.terms.len() as u32);
        }
    }

    fn turn(&mut self, texts: [&Text; PLACES], past: &Past) {
        let window = self.settings.window;
        self.numbers.clear();
        self.terms.clear();
        for place in (0..PLACES).filter(|&place| window[place]) {
            fill_set(&mut self.stems[place], texts[place].words.iter().map(|word| word.stem));
            self.text(place, texts[place]);
        }
        for place in (1..PLACES).filter(|&place| window[place - 1] && window[place]) {
            self.response(place, texts[place - 1], texts[place]);
        }
        if self.settings.history {
            self.history(texts, past);
        }
        if self.settings.similarity {
            for place in [USER, NEXT].into_iter().filter(|&place| window[place - 2] && window[place]) {
                self.similarity(place, texts[place - 2], texts[place - 1], texts[place]);
            }
        }
    }

    fn term(&mut self, kind: Term, place: usize, parts: impl IntoIterator<Item = u64>) {
        let hash = parts.into_iter().fold(mix(kind as u64, place as u64), mix);
        self.terms.push((hash >> 32) as u32);
    }

    fn count(&mut self, counts: impl IntoIterator<Item = usize>) {
        self.numbers.extend(counts.into_iter().map(|count| count as f32));
    }

    fn text(&mut self, place: usize, text: &Text) {
        if self.settings.basic {
            self.count([text.words.len(), text.content.len(), text.words.is_empty().into()]);
        }
        if self.settings.action {
            self.count(
                [text.has_question, text.ends_in_question, text.has_number, text.is_garbled].map(usize::from),
            );
            self.count((0..KINDS).map(|bit| (text.cues >> bit & 1) as usize));
        }
        if self.settings.lexical {
            let mut before = 0;
            for word in &text.words {
                self.term(Term::Word, place, [word.hash]);
                self.term(Term::Pair, place, [std::mem::replace(&mut before, word.hash), word.hash]);
            }
            self.term(Term::Pair, place, [before, 0]);
        }
        if self.settings.phrasal {
            for phrase in text.words.split(|word| !word.is_content()).filter(|phrase| !phrase.is_empty()) {
                self.term(Term::Phrase, place, phrase.iter().map(|word| word.hash));
            }
        }
    }

    /// Adds features that compare the text at `place` with the other speaker's text just before it.
    fn response(&mut self, place: usize, before: &Text, text: &Text) {
        if self.settings.action && place == REPLY {
            let (parts, ignored) = (before.parts().count(), before.ignored(text).count());
            self.count([parts, ignored, text.parts().count(), text.ignored(before).count()]);
        }
        if self.settings.lexical {
            self.numbers.extend(overlap(&before.content, &text.content));
            if place == REPLY {
                self.numbers.extend(overlap(&self.stems[USER], &self.stems[REPLY]));
                for (kind, said, other) in [(Term::Unechoed, before, REPLY), (Term::Unprompted, text, USER)] {
                    for word in &said.words {
                        if !holds(&self.stems[other], word.stem) {
                            self.term(kind, place, [word.stem]);
                        }
                    }
                }
                // Pair each request word that the reply does not repeat with the reply's words. From these
                // pairs a model learns which words answer it, as "sunny" answers "weather".
                let unechoed = |word: &&Word| word.is_content() && !holds(&text.content, word.stem);
                for asked in before.words.iter().filter(unechoed).take(PAIRED[0]) {
                    for given in text.words.iter().take(PAIRED[1]) {
                        self.term(Term::Answer, place, [asked.stem, given.stem]);
                    }
                }
            }
        }
    }

    fn history(&mut self, texts: [&Text; PLACES], past: &Past) {
        let (window, before) = (self.settings.window, texts[USER - 1]);
        self.count([
            past.turns,
            past.statements,
            before.has_question.into(),
            before.has(cue::NO_MATCH).into(),
        ]);
        for place in (USER..PLACES).filter(|&place| window[place]) {
            let content = &texts[place].content;
            for said in [&past.of_user, &past.of_system] {
                let again = content.iter().filter(|stem| said.contains(*stem)).count();
                self.count([again, content.len() - again]);
            }
            self.numbers.extend(overlap(&before.content, content));
        }
        if window[REPLY] {
            let (user, reply) = (texts[USER], texts[REPLY]);
            for &stem in reply.content.iter().filter(|&&stem| !holds(&user.content, stem)) {
                self.term(
                    if past.of_user.contains(&stem) { Term::Stale } else { Term::Unasked },
                    REPLY,
                    [stem],
                );
            }
        }
    }

    /// Adds features that compare the user's text at `place` with their previous text, `first`, which got
    /// `reply`.
    fn similarity(&mut self, place: usize, first: &Text, reply: &Text, second: &Text) {
        self.numbers.extend(overlap(&first.content, &second.content));
        self.numbers.extend(overlap(&self.stems[place - 2], &self.stems[place]));
        if self.settings.action {
            let again = first.ignored(reply).filter(|part| second.takes_up(part)).count();
            self.count([again, first.ignored(reply).count() - again]);
        }
        if self.settings.lexical {
            fill_set(
                &mut self.left_over,
                first.content.iter().copied().filter(|&stem| !holds(&reply.content, stem)),
            );
            self.numbers.extend(overlap(&self.left_over, &second.content));
            let dropped = self.left_over.iter().filter(|&&stem| !holds(&second.content, stem)).count();
            self.count([dropped * usize::from(first.has(cue::INQUIRY))]);
            let mut before = 0;
            for word in &first.words {
                let [is_echoed, is_again] = [place - 1, place].map(|at| holds(&self.stems[at], word.stem));
                if is_again {
                    self.term(Term::Again, place, [word.stem]);
                }
                if word.is_content() {
                    let fate = [is_echoed, is_again, reply.has_question].map(u64::from);
                    self.term(Term::Fate, place, [word.stem].into_iter().chain(fate));
                    self.term(Term::PairFate, place, [before, word.stem, is_echoed.into(), is_again.into()]);
                }
                before = word.stem;
            }
        }
    }
}

/// Six measures of two sets: the size of their intersection, the number of values only in `a` and only in
/// `b`, the intersection as a share of `a` and of `b`, and their Jaccard similarity.
fn overlap(a: &[u64], b: &[u64]) -> [f32; 6] {
    let [both, a, b] = [shared(a, b).count(), a.len(), b.len()].map(|count| count as f32);
    [both, a - both, b - both, both / a.max(1.0), both / b.max(1.0), both / (a + b - both).max(1.0)]
}
