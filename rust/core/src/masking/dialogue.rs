//! What masking needs to know of a whole dialogue.

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{MaskedSlot, Masker};
use crate::dialogues::steps::{Step, Steps, joined};
use crate::dialogues::transcript::Role;

/// A request in a dialogue, with the log's answer to it.
pub struct Request<'a> {
    /// What the assistant said since the user's last words.
    pub before: &'a str,
    /// The user's words.
    pub text: &'a str,
    /// The domain and the intent.
    pub labels: [&'a str; 2],
    /// The slots.
    pub slots: Vec<MaskedSlot<'a>>,
    /// In a log of tool calls, the store of steps and this request's step.
    pub step: Option<(&'a Steps, &'a Step)>,
}

impl Masker {
    /// Learns from all of a dialogue, so that a password in one of its tests is hidden in the others too.
    pub fn learn_dialogue(&mut self, requests: &[Request]) {
        let mut seen = HashSet::default();
        for request in requests {
            self.learn_utterance(request.text, &request.slots);
            let Some((steps, step)) = request.step else { continue };
            for (chain, said) in steps.unseen(step, |chain| seen.contains(&chain)).1 {
                seen.insert(chain);
                if said.role == Role::Tool || !said.ids.is_empty() {
                    self.learn("", &said.json);
                }
            }
        }
    }
}

/// For each request, a stable hash of all that the model was given and of its answer.
///
/// With a `masker` that has learned from the dialogue, the hash does not depend on the identifiers' values.
/// It still depends on which of them are equal, so an answer that copies the wrong identifier hashes
/// differently.
pub fn situations(requests: &[Request], mut masker: Option<&mut Masker>) -> Vec<u64> {
    let mut hash = |seed: u64, name: &str, text: &str| {
        let masked = masker.as_mut().and_then(|masker| masker.value(name, text));
        xxh3_64_with_seed(masked.as_deref().unwrap_or(text).as_bytes(), seed)
    };
    // The hashes computed so far, keyed by the ids that `Steps` gives to offers and to chains of messages.
    let mut hashes = HashMap::<u64, u64>::default();
    let (mut history, mut found) = (0, Vec::new());
    for request in requests {
        let situation = if let Some((steps, step)) = request.step {
            let (name, offer) = steps.offer(step);
            let offer = *hashes.entry(name).or_insert_with(|| hash(0, "", &offer()));
            let (start, unseen) = steps.unseen(step, |chain| hashes.contains_key(&chain));
            let mut sum = hashes.get(&start).copied().unwrap_or(0);
            for (chain, said) in unseen {
                sum = hash(sum, "", &said.json);
                hashes.insert(chain, sum);
            }
            let messages = hashes.get(&Steps::chain_of(step)).copied().unwrap_or(0);
            hash(joined(offer, messages), "calls", step.calls.as_deref().unwrap_or(""))
        } else {
            history = [request.before, request.text].iter().fold(history, |sum, said| hash(sum, "", said));
            let labels = request.labels.iter().fold(history, |sum, label| hash(sum, "", label));
            let slot = |sum, slot: &MaskedSlot| {
                let named = hash(sum, "", &slot.name);
                hash(named, &slot.name, &slot.value)
            };
            request.slots.iter().fold(labels, slot)
        };
        found.push(situation);
    }
    found
}
