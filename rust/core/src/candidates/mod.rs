//! Merging a log's rows into candidates, and counting its patterns.
//!
//! Rows arrive in batches and are kept as compact records. Equal rows are merged as the log grows, so
//! memory follows the distinct rows. Nothing depends on row order.

mod index;
mod log;
mod patterns;
mod record;
mod resolve;

use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use log::{Log, Piece};
pub use patterns::Traffic;
pub use resolve::{Candidate, Candidates};

use crate::annotation::{Slot, write_frame};
use crate::tokens::Tokens;

/// One row of a log. An absent domain or intent is empty.
#[derive(Clone, Debug, Default)]
pub struct Utterance<'a> {
    /// The text, as the user spelled it.
    pub text: &'a str,
    /// The domain.
    pub domain: &'a str,
    /// The intent.
    pub intent: &'a str,
    /// The slots, in the order of the text.
    pub slots: Vec<Slot<'a>>,
    /// A hash of the tools that were offered and called, or 0. Rows are merged only if this hash is equal
    /// too.
    pub tools: u64,
}

/// The keys by which rows are merged and grouped. Reuse one value for many rows to avoid allocation.
#[derive(Default)]
pub struct Identity {
    /// The tokens.
    pub tokens: Tokens,
    /// The frame.
    pub frame: String,
    /// A stable hash of the tokens and the tools. A test's id is this number written out.
    pub key: u64,
    /// A stable hash of the domain and the intent.
    pub intent: u64,
    /// A stable hash of the domain, the intent and the frame.
    pub pattern: u64,
}

impl Identity {
    /// Replaces the contents with those of `utterance`.
    pub fn read(&mut self, utterance: &Utterance) -> &Self {
        self.key = xxh3_64_with_seed(self.tokens.read(utterance.text).joined().as_bytes(), utterance.tools);
        write_frame(utterance.text, &self.tokens, &utterance.slots, &mut self.frame);
        self.intent = intent_key(utterance.domain, utterance.intent);
        self.pattern = xxh3_64_with_seed(self.frame.as_bytes(), self.intent);
        self
    }
}

fn intent_key(domain: &str, intent: &str) -> u64 {
    xxh3_64_with_seed(intent.as_bytes(), xxh3_64_with_seed(domain.as_bytes(), 0))
}

/// A stable hash of an utterance's labels, its `tools` and the text `more`. The order of the slots and their
/// letter case do not affect it.
pub fn answer_hash(utterance: &Utterance, more: &str) -> u64 {
    let hash = |text: &str, seed| xxh3_64_with_seed(text.to_lowercase().as_bytes(), seed);
    let slots = utterance.slots.iter().map(|slot| hash(slot.value_in(utterance.text), hash(&slot.name, 0)));
    let labels = slots.fold(intent_key(utterance.domain, utterance.intent), u64::wrapping_add);
    xxh3_64_with_seed(more.as_bytes(), draw(utterance.tools, labels))
}

/// A pseudo-random number that depends only on the seed and the id.
pub fn draw(seed: u64, id: u64) -> u64 {
    xxh3_64_with_seed(&id.to_le_bytes(), seed)
}
