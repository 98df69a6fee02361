//! Folds messages into turns, and computes the hashes that recognise a turn when a later model call repeats
//! it.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed as hash;

use super::calls::{self, Call};
use super::content::{Message, append};
use super::messages::Speaker;

/// The same call, made this often in one turn, is a loop.
const LOOP: u32 = 3;

/// What became of the tools of one turn.
#[derive(Debug, Default)]
pub struct ToolUse {
    times: HashMap<u64, u32>,
    /// For each tool, whether its latest result was an error.
    has_failed: HashMap<String, bool>,
    /// Whether the latest call of the model itself failed.
    pub has_model_failed: bool,
}

impl ToolUse {
    /// Counts a call, given as any text that is equal for equal calls.
    pub fn called(&mut self, call: &[&str]) {
        *self.times.entry(call.iter().fold(0, |seed, text| hash(text.as_bytes(), seed))).or_default() += 1;
    }

    /// Takes in a tool's result.
    pub fn returned(&mut self, tool: &str, has_failed: bool) {
        self.has_failed.insert(tool.to_owned(), has_failed);
    }

    /// How many calls there were.
    pub fn count(&self) -> usize {
        self.times.values().sum::<u32>() as usize
    }

    /// Whether a tool or the model failed, and no later call of it worked.
    pub fn has_error(&self) -> bool {
        self.has_model_failed || self.has_failed.values().any(|&has_failed| has_failed)
    }

    /// Whether the assistant went round in circles.
    pub fn has_loop(&self) -> bool {
        self.times.values().any(|&times| times >= LOOP)
    }
}

/// A request with all that follows up to the next one.
#[derive(Debug, Default)]
pub struct Turn {
    /// What the user said. What the assistant says before the first request is a turn without one.
    pub request: Option<String>,
    /// What the assistant said.
    pub reply: String,
    /// The calls that the assistant made before it saw any result.
    pub calls: Vec<Call>,
    /// What became of all its calls.
    pub tools: ToolUse,
    /// Whether a person spoke in place of the assistant.
    pub is_handed_over: bool,
    /// Whether the turn ends with the assistant's answer, so that no later model call continues it.
    pub is_answered: bool,
    /// Whether the assistant sent any message, even an empty one.
    pub has_message: bool,
    /// How many replies were regenerated. Only the last version of a reply is kept.
    pub replaced: u32,
    /// The first time, label and feedback among its messages.
    pub notes: [Option<String>; 3],
}

impl Turn {
    /// Its calls as JSON. An empty answer gives `[]`, to distinguish it from a turn with no answer at all.
    pub fn spelled_calls(&self) -> Option<String> {
        calls::spelled(&self.calls)
            .or_else(|| (self.has_message && self.reply.is_empty()).then(|| "[]".into()))
    }
}

/// The turns of a list of messages.
pub fn fold(messages: Vec<Message>) -> Vec<Turn> {
    let has_bot = messages.iter().any(|message| message.speaker == Speaker::Assistant);
    let mut turns = Vec::<Turn>::new();
    let (mut tools, mut has_results, mut parent) = (HashMap::<String, String>::default(), false, None);
    for mut message in messages.into_iter().filter(|message| message.speaker != Speaker::Nobody) {
        if turns.is_empty() && (message.speaker != Speaker::User || !message.outcomes.is_empty()) {
            turns.push(Turn::default());
        }
        if let Some(turn) = turns.last_mut() {
            for outcome in &message.outcomes {
                turn.tools.returned(tools.get(&outcome.of).unwrap_or(&outcome.of), outcome.has_failed);
                has_results |= !turn.calls.is_empty();
            }
        }
        if message.speaker == Speaker::User {
            turns.push(Turn { request: Some(std::mem::take(&mut message.text)), ..Turn::default() });
            (has_results, parent) = (false, None);
        }
        let Some(turn) = turns.last_mut() else { continue };
        if message.speaker == Speaker::Person || (message.speaker == Speaker::Agent && has_bot) {
            turn.is_handed_over = true;
        } else if message.has_failed {
            turn.tools.has_model_failed = true;
        } else if matches!(message.speaker, Speaker::Assistant | Speaker::Agent) {
            // Two replies to the same message are two tries, and the user saw the later one last.
            if message.parent.is_some() && message.parent == parent && turn.is_answered {
                let notes = [turn.notes[0].take(), None, None];
                *turn = Turn {
                    request: turn.request.take(),
                    replaced: turn.replaced + 1,
                    notes,
                    ..Turn::default()
                };
            }
            (parent, turn.has_message) = (parent.or(message.parent), true);
            turn.tools.has_model_failed = false;
            turn.is_answered = message.calls.is_empty() && !message.text.is_empty();
            append(&mut turn.reply, &message.text);
            for call in message.calls {
                turn.tools.called(&[&call.name, &call.arguments]);
                tools.insert(call.id.clone(), call.name.clone());
                if !has_results {
                    turn.calls.push(call);
                }
            }
        }
        for (kept, note) in turn.notes.iter_mut().zip(message.notes) {
            *kept = kept.take().or(note);
        }
    }
    turns
}

/// For each turn, a hash that stays the same when another model call of the dialogue repeats that turn.
///
/// The hash covers only the request's text and how often that text came before. Positions and replies are
/// left out, since a history may lose its first turns and have its replies shortened.
pub fn identities(turns: &[Turn]) -> Vec<u64> {
    let mut times = HashMap::<u64, u64>::default();
    let identity = |turn: &Turn| {
        let text =
            turn.request.as_ref().map_or_else(|| hash(turn.reply.as_bytes(), 1), |r| hash(r.as_bytes(), 0));
        let times = times.entry(text).or_default();
        *times += 1;
        text.wrapping_add(*times)
    };
    turns.iter().map(identity).collect()
}

/// Hashes of a conversation's text. They link a model call that has no dialogue id to the call before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The hash of the turns before this one, if there are any.
    pub before: Option<u64>,
    /// The hash of the earlier turns and this turn's request.
    pub asked: u64,
    /// The hash of the earlier turns, this turn's request and its reply.
    pub after: u64,
}

/// The link of each turn.
pub fn links(turns: &[Turn]) -> Vec<Link> {
    let mut before = None;
    let link = |turn: &Turn| {
        let asked = hash(turn.request.as_deref().unwrap_or("").as_bytes(), before.unwrap_or(0));
        // Hash only the reply's last line, since a history may drop what the assistant said before its final
        // answer.
        let last_line = turn.reply.rsplit('\n').next().unwrap_or("");
        let link = Link { before, asked, after: hash(last_line.as_bytes(), asked) };
        before = turn.request.as_ref().map(|_| link.after);
        link
    };
    turns.iter().map(link).collect()
}
