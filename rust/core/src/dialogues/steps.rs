//! The steps of a log: each call of the model, with all that it was given.
//!
//! Each step of a dialogue repeats the messages of the step before, so every distinct message is stored once.
//! A list of messages is stored as a chain: a linked list in which each link has a message and points to the
//! link before it. Every id is a hash of content, so nothing depends on the order of the rows or on the
//! threads.

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::calls::{self, Call};
use super::json::{self, Json, get, items, list, string};
use super::offer::Offer;
use super::transcript::{Answer, Role, Said, Transcript};
use crate::calls::doubts::{self, Doubts};
use crate::calls::tools;
use crate::calls::words::Words;

/// The chain that has no message.
const EMPTY: u64 = 0;

fn hash(text: &str, seed: u64) -> u64 {
    xxh3_64_with_seed(text.as_bytes(), seed)
}

/// One hash for two hashes in order.
pub(crate) fn joined(first: u64, second: u64) -> u64 {
    xxh3_64_with_seed(&second.to_le_bytes(), first)
}

/// A message, and its words once they have been asked for.
#[derive(Debug)]
struct Held {
    said: Said,
    words: OnceLock<Words>,
}

impl Held {
    fn new(said: &Said) -> Self {
        // A copy has no spare room. `shrink_to_fit` would keep it, as mimalloc does not move a block for that.
        Self { said: said.clone(), words: OnceLock::new() }
    }

    /// The words of the message's content and of its calls' arguments.
    fn words(&self) -> &Words {
        self.words.get_or_init(|| {
            let message = json::inside(&self.said.json).unwrap_or(Json::Null);
            let arguments = list(&message, &["tool_calls"])
                .iter()
                .filter_map(|call| json::at(call, "function.arguments"));
            let parts = get(&message, &["content"]).cloned().into_iter().chain(arguments);
            // A tool's result may be JSON with escaped characters, so it is decoded first.
            Words::of(
                &parts.map(|part| json::plain_text(&json::unquoted(&part))).collect::<Vec<_>>().join("\n"),
            )
        })
    }
}

#[derive(Debug)]
struct HeldOffer {
    offer: Offer,
    prompt: Option<Held>,
    tools: OnceLock<Json<'static>>,
}

/// One call of the model.
#[derive(Clone, Debug)]
pub struct Step {
    offer: u64,
    /// The chain of the request's messages.
    request: u64,
    /// The chain of the request's messages followed by the answer.
    answered: u64,
    /// The calls as JSON, or nothing if the answer was cut short or blocked.
    pub calls: Option<String>,
    /// Whether the server kept the earlier messages, so that the request has only the new ones.
    goes_on: bool,
}

impl Step {
    /// Its calls, unless the answer was cut short or blocked.
    pub fn parsed_calls(&self) -> Option<Vec<Call>> {
        Call::all_in(&json::text(self.calls.as_ref()?)).ok()
    }
}

/// What a row or a span says of its steps, ready to be added to [`Steps`].
#[derive(Debug)]
pub struct Logged {
    /// Its messages and its own answers. Answers that it only repeats as history are not listed as answers.
    pub transcript: Transcript,
    /// Its prompt and its tools.
    pub offer: Offer,
    /// Whether the request continues the previous step without repeating it, as OpenAI's Responses API
    /// allows.
    pub goes_on: bool,
}

/// The id of the chain of a dialogue's messages so far.
#[derive(Clone, Copy, Default)]
pub struct History(u64);

/// The steps of a log.
#[derive(Default)]
pub struct Steps {
    messages: HashMap<u64, Held>,
    /// For each chain, the one before it and its last message.
    links: HashMap<u64, (u64, u64)>,
    offers: HashMap<u64, HeldOffer>,
    steps: HashMap<u64, Step>,
    /// The chains that end in calls to which a tool answered with an error.
    refused: HashSet<u64>,
}

impl Steps {
    /// Stores the steps of one row. Returns the turn and the id of each step.
    pub fn add(
        &mut self,
        Logged { transcript, offer, goes_on }: Logged,
        history: &mut History,
    ) -> Vec<(usize, u64)> {
        let offer = self.add_offer(offer);
        let mut chains = vec![history.0];
        let mut before_results = history.0;
        for said in transcript.said {
            let message = hash(&said.json, 0);
            self.messages.entry(message).or_insert_with(|| Held::new(&said));
            history.0 = self.link(history.0, message);
            chains.push(history.0);
            if said.role != Role::Tool {
                before_results = history.0;
            } else if said.is_error {
                self.refused.insert(before_results);
            }
        }
        let step = |Answer { place, calls, turn, .. }| {
            (
                turn,
                self.add_step(Step {
                    offer,
                    request: chains[place.start],
                    answered: chains[place.end],
                    calls,
                    goes_on,
                }),
            )
        };
        transcript.answers.into_iter().map(step).collect()
    }

    /// Advances `history` through the steps of one turn, and returns their ids. A step whose earlier messages
    /// were kept by the server gets them added to its request, and so gets a new id.
    ///
    /// If the same request was sent more than once, only the last attempt is kept.
    pub fn follow(&mut self, ids: &[u64], history: &mut History) -> Vec<u64> {
        let mut ids: Vec<_> = ids.iter().map(|&id| self.completed(id, history)).collect();
        let mut later = HashSet::default();
        ids.reverse();
        ids.retain(|id| later.insert(self.steps[id].request));
        ids.reverse();
        ids
    }

    fn completed(&mut self, id: u64, history: &mut History) -> u64 {
        let mut step = self.steps[&id].clone();
        if step.goes_on {
            let [request, answered] = [step.request, step.answered].map(|chain| {
                self.chain(chain).into_iter().fold(history.0, |before, message| self.link(before, message))
            });
            step = Step { request, answered, goes_on: false, ..step };
        }
        history.0 = step.answered;
        self.add_step(step)
    }

    fn add_offer(&mut self, offer: Offer) -> u64 {
        let id = hash(&offer.request(&[]), 0);
        self.offers.entry(id).or_insert_with(|| HeldOffer {
            prompt: offer.prompt.as_ref().map(Held::new),
            offer,
            tools: OnceLock::new(),
        });
        id
    }

    fn link(&mut self, before: u64, message: u64) -> u64 {
        let chain = joined(before, message);
        self.links.insert(chain, (before, message));
        chain
    }

    fn add_step(&mut self, step: Step) -> u64 {
        let parts = [step.request, step.answered, u64::from(step.goes_on)];
        let id = hash(step.calls.as_deref().unwrap_or(""), parts.into_iter().fold(step.offer, joined));
        self.steps.entry(id).or_insert(step);
        id
    }

    /// The messages of a chain, the first one first.
    fn chain(&self, mut chain: u64) -> Vec<u64> {
        let mut messages = Vec::new();
        while chain != EMPTY {
            let (before, message) = self.links[&chain];
            messages.push(message);
            chain = before;
        }
        messages.reverse();
        messages
    }

    /// The messages of a step's request, the last one first.
    fn latest_first(&self, step: &Step) -> impl Iterator<Item = &Held> + Clone {
        std::iter::successors(self.links.get(&step.request), |(before, _)| self.links.get(before))
            .map(|(_, message)| &self.messages[message])
    }

    /// The step that has an id.
    pub fn get(&self, id: u64) -> Option<&Step> {
        self.steps.get(&id)
    }

    /// Whether any step has a call or a tool on offer.
    pub fn has_tools(&self) -> bool {
        self.offers.values().any(|held| held.offer.tools.is_some())
            || self.steps.values().any(|step| step.calls.as_ref().is_some_and(|calls| calls != "[]"))
    }

    /// What is doubtful about a step's answer, given its request.
    pub fn doubts(&self, step: &Step) -> Doubts {
        let Some(calls) = step.parsed_calls() else { return Doubts::default() };
        let latest_first = self.latest_first(step).chain(&self.offers[&step.offer].prompt);
        let is_users = |held: &&Held| held.said.role == Role::User;
        // An answer with no call is judged by the last message alone.
        let needed = if calls.is_empty() { 1 } else { usize::MAX };
        let mut said: Vec<_> = latest_first.clone().take(needed).filter(is_users).map(Held::words).collect();
        said.reverse();
        let request = doubts::Request {
            holds: &|piece| latest_first.clone().any(|held| held.words().have_piece(piece)),
            said,
            tools: self.tools(step),
            follows_user: latest_first.clone().next().as_ref().is_some_and(is_users),
            is_refused: self.refused.contains(&step.answered),
        };
        doubts::of(&request, &calls)
    }

    /// The tools that were on offer.
    pub fn tools(&self, step: &Step) -> &[Json<'static>] {
        let held = &self.offers[&step.offer];
        items(held.tools.get_or_init(|| {
            held.offer.tools.as_deref().and_then(json::inside).map_or(Json::Null, Json::into_static)
        }))
    }

    /// A hash of the names of the tools that were offered and of those that were called, whatever their
    /// order.
    pub fn tool_names(&self, step: &Step) -> u64 {
        let offered = tools::functions(self.tools(step)).filter_map(|tool| string(tool, &["name"]));
        let offered = offered.fold(0, |sum: u64, name| sum.wrapping_add(hash(name, 0)));
        hash(&step.parsed_calls().map_or(String::new(), |calls| calls::interpretation(&calls).0), offered)
    }

    /// How many rounds of tools' results stand between the user's last words and a step.
    pub fn rounds_before(&self, step: &Step) -> usize {
        let roles = self.latest_first(step).map(|held| held.said.role);
        let roles: Vec<_> = roles.take_while(|&role| role != Role::User).collect();
        roles.chunk_by(|a, b| a == b).filter(|run| run[0] == Role::Tool).count()
    }

    /// A step's whole request, as JSON.
    pub fn request(&self, step: &Step) -> String {
        let messages: Vec<_> =
            self.chain(step.request).iter().map(|message| &self.messages[message].said).collect();
        self.offers[&step.offer].offer.request(&messages)
    }

    /// The messages of a step's request and answer that come after the longest chain for which `is_seen`
    /// holds.
    ///
    /// Returns the id of that chain, and the new messages in order. Each comes with the id of the chain that
    /// it ends.
    pub fn unseen(&self, step: &Step, is_seen: impl Fn(u64) -> bool) -> (u64, Vec<(u64, &Said)>) {
        let (mut chain, mut unseen) = (step.answered, Vec::new());
        while chain != EMPTY && !is_seen(chain) {
            let (before, message) = self.links[&chain];
            unseen.push((chain, &self.messages[&message].said));
            chain = before;
        }
        unseen.reverse();
        (chain, unseen)
    }

    /// The id of a step's prompt and tools, and a function that writes them as JSON.
    pub fn offer(&self, step: &Step) -> (u64, impl FnOnce() -> String) {
        let offer = &self.offers[&step.offer].offer;
        (step.offer, || offer.request(&[]))
    }

    /// The id of the chain of a step's request.
    pub fn chain_of(step: &Step) -> u64 {
        step.request
    }
}
