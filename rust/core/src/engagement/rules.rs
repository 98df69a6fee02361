//! The built-in labeller: it finds the requests, weighs the signals of each, and gives it a status.

use super::Status;
use super::lexicon::cue;
use super::reader::Turn;
use super::signals::{Exchange, SIGNALS, SIGNS, asks_back};
use super::text::{Text, Word, shared};

/// How many earlier replies are searched to decide whether a reply only repeats old content.
const RECENT: usize = 8;

/// The reasons for a status where the reply was not wrong. Their codes follow those of the [`SIGNALS`].
pub const OUTCOMES: [&str; 5] = ["no_request", "went_on", "asked_back", "alternative", "answered"];

#[derive(Clone, Copy)]
enum Outcome {
    NoRequest = SIGNALS.len() as isize,
    WentOn,
    AskedBack,
    Alternative,
    Answered,
}

/// A logistic model of failure.
#[derive(Clone, Copy, Debug)]
pub struct Weights {
    /// The log-odds of failure where there is no signal.
    pub prior: f32,
    /// What each of the [`SIGNALS`] adds.
    pub signals: [f32; SIGNALS.len()],
    /// A turn that shows a sign of failure counts as failed if its log-odds are at least this.
    pub threshold: f32,
}

/// What the rules make of one turn.
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    /// The status.
    pub status: Status,
    /// For a failed turn, the code of its highest-weighted sign. Otherwise, the code of one of the
    /// [`OUTCOMES`].
    pub reason: u8,
    /// The log-odds that the reply was wrong.
    pub log_odds: f32,
    /// A bit for each of the [`SIGNALS`] that is present.
    pub signals: u32,
    /// The status if the reply is known to be right.
    pub if_right: Status,
    /// The status if it is known to be wrong.
    pub if_wrong: Status,
}

const NO_REQUEST: Verdict = Verdict {
    status: Status::NoRequest,
    reason: Outcome::NoRequest as u8,
    log_odds: f32::NEG_INFINITY,
    signals: 0,
    if_right: Status::NoRequest,
    if_wrong: Status::Abandonment,
};

/// Whether a user's turn is more than a greeting, thanks or noise. `before` is the reply that it follows.
///
/// Saved models that never saw the status N depend on this and on [`only_gives_up`].
fn is_request(user: &Text, before: Option<&Text>) -> bool {
    if before.is_some_and(|reply| !reply.words.is_empty()) && takes_leave(user) {
        return false;
    }
    if !user.content.is_empty() || user.has(cue::INDIFFERENT) {
        return true;
    }
    let agrees = user.has(cue::YES_NO) || (user.has(cue::DONE) && user.words.len() == 1);
    if agrees && before.is_some_and(asks_back) {
        return true;
    }
    let asks = user.words.iter().any(|word| word.cues & (cue::ASKING | cue::SOCIAL) == cue::ASKING);
    asks || !(user.words.is_empty() || user.has(cue::SOCIAL))
}

/// Whether a text is a goodbye: it ends in thanks or a farewell, asks nothing, and has few content words.
fn takes_leave(user: &Text) -> bool {
    let is_social = |word: &&Word| word.cues & cue::SOCIAL != 0;
    user.words.last().filter(is_social).is_some()
        && (1..=user.words.iter().filter(is_social).count() / 2).contains(&user.content.len())
        && !(user.has_question || user.has(cue::ASKING))
}

/// Whether a dialogue's last turn thanks for an answer and asks nothing, so that it needed no reply.
fn closes_with_thanks(turns: &[Turn]) -> bool {
    let [.., answered, Turn { user, system, .. }] = turns else { return false };
    system.words.is_empty()
        && !answered.system.words.is_empty()
        && user.words.first().is_some_and(|word| word.cues & cue::PRAISE != 0)
        && !(user.has_question || user.has(cue::ASKING | cue::INQUIRY) || user.means(cue::TROUBLE))
}

/// Whether a turn only gives up or asks for a person. It then ends the previous request and is not a new one.
fn only_gives_up(user: &Text) -> bool {
    const QUITTING: u32 = cue::GIVING_UP | cue::PERSON;
    user.has(QUITTING) && user.words.iter().all(|word| !word.is_content() || word.cues & QUITTING != 0)
}

/// Appends the verdict on each turn of one dialogue to `verdicts`.
pub fn label(turns: &[Turn], weights: &Weights, verdicts: &mut Vec<Verdict>) {
    let before = |at: usize| at.checked_sub(1).map(|at| &turns[at].system);
    let open = turns.len() - usize::from(closes_with_thanks(turns));
    let mut requests = (0..open).filter(|&at| is_request(&turns[at].user, before(at))).peekable();
    let (first, nothing) = (verdicts.len(), Turn::default());
    verdicts.resize(first + turns.len(), NO_REQUEST);
    let (mut had_request, mut had_answer, mut had_trouble) = (false, false, false);
    while let Some(at) = requests.next() {
        if had_request && only_gives_up(&turns[at].user) {
            continue;
        }
        let next_at = requests.peek().copied().unwrap_or(turns.len());
        let (turn, next, mut marks) = (&turns[at], turns.get(next_at).unwrap_or(&nothing), turns[at].marks);
        marks.handed_over = turns[at..next_at].iter().any(|turn| turn.marks.handed_over);
        let exchange = Exchange {
            user: &turn.user,
            reply: &turn.system,
            marks,
            before: before(at).unwrap_or(&nothing.system),
            recent: &turns[at.saturating_sub(RECENT)..at],
            reaction: &turns.get(at + 1).unwrap_or(&nothing).user,
            next: &next.user,
            next_reply: &next.system,
            again: shared(&turn.user.content, &next.user.content).count(),
            is_last: at + 1 == turns.len(),
            had_request: std::mem::replace(&mut had_request, true),
            had_answer,
            had_trouble,
            lacking: Default::default(),
        };
        let verdict = weigh(&exchange, weights);
        if verdict.status == verdict.if_wrong {
            had_trouble = true;
        } else {
            had_answer |= !asks_back(&turn.system) && !turn.system.has(cue::NO_MATCH);
        }
        verdicts[first + at] = verdict;
    }
}

fn weigh(exchange: &Exchange<'_>, weights: &Weights) -> Verdict {
    let (mut signals, mut log_odds, mut weightiest) = (0, weights.prior, (None, 0.0));
    for (code, ((_, is_present), weight)) in (0..).zip(SIGNALS.iter().zip(weights.signals)) {
        if is_present(exchange) {
            (signals, log_odds) = (signals | 1 << code, log_odds + weight);
            weightiest =
                if code < SIGNS && weight > weightiest.1 { (Some(code), weight) } else { weightiest };
        }
    }
    let outcome = outcome(exchange);
    let if_right =
        if matches!(outcome, Outcome::Answered) { Status::Fulfilment } else { Status::Continuation };
    let if_wrong = if exchange.is_pursued() { Status::Reformulation } else { Status::Abandonment };
    let (status, reason) = match weightiest.0 {
        Some(sign) if log_odds >= weights.threshold => (if_wrong, sign),
        _ => (if_right, outcome as u8),
    };
    Verdict { status, reason, log_odds, signals, if_right, if_wrong }
}

/// How the task stands, supposing that the reply was right.
fn outcome(exchange: &Exchange<'_>) -> Outcome {
    let Exchange { reply, next, .. } = *exchange;
    if reply.words.is_empty() {
        return Outcome::WentOn;
    }
    // A full answer often closes with an offer or a question that the user need not respond to.
    let answers_first = reply.states_first && !reply.has(cue::NO_MATCH | cue::PROMPT);
    let is_full = match next.words.is_empty() {
        true => answers_first || reply.content.len() > 8,
        false => answers_first && reply.means(cue::OFFER) && !next.has(cue::YES_NO),
    };
    if asks_back(reply) && !is_full && (!reply.is_long || reply.means(cue::PROMPT)) {
        Outcome::AskedBack
    } else if next.has(cue::ALTERNATIVE) && !(reply.is_long || reply.has(cue::NO_MATCH)) {
        Outcome::Alternative
    } else {
        Outcome::Answered
    }
}
