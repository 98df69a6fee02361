//! The signs that a reply was wrong, or right. `engagement/labellers/rules.py` describes and weighs them.

use std::cell::OnceCell;

use super::lexicon::cue;
use super::reader::{Marks, Turn};
use super::text::{Text, Word, holds, shared};

/// A reply with more content words than this is taken to be substantial.
const BRIEF: usize = 8;

/// A test of one request.
pub type Signal = fn(&Exchange<'_>) -> bool;

/// How many of the [`SIGNALS`], from the first, are signs of a failure. The rest are context, which changes
/// the odds but cannot fail a turn by itself.
pub const SIGNS: u8 = 22;

/// Every signal, by name. Saved models depend on this order.
pub const SIGNALS: [(&str, Signal); 29] = [
    ("handed_over", |it| it.marks.handed_over),
    ("fallback", |it| it.is_fallback()),
    ("no_reply", |it| it.reply.words.is_empty() && it.next.words.is_empty()),
    ("tool_error", |it| it.marks.tool_error),
    ("tool_loop", |it| it.marks.tool_loop),
    ("refusal", |it| it.reply.means(cue::REFUSAL)),
    ("person", |it| it.next.means(cue::PERSON)),
    ("giving_up", |it| it.next.means(cue::GIVING_UP)),
    ("correction", |it| it.next.means(cue::CORRECTION)),
    ("complaint", |it| it.next.means(cue::COMPLAINT)),
    ("apology", |it| it.next_reply.means(cue::APOLOGY) && !declines(it.next_reply)),
    ("lacking", |it| it.is_lacking()),
    ("repeat", |it| it.is_repeated()),
    ("rewording", |it| it.is_reworded()),
    ("same_reply", |it| it.is_same_reply()),
    ("other_refusal", |it| it.refuses_something_else()),
    ("puzzled", |it| it.next.has(cue::ASKING) && it.next.content.is_empty() && it.next.words.len() <= 4),
    ("left", |it| it.user_left()),
    ("objection", |it| it.is_objected_to()),
    ("negation", |it| it.next.means(cue::NEGATION) && it.is_statement()),
    ("doubt", |it| it.next.means(cue::DOUBT) && it.is_statement()),
    ("revision", |it| it.reply.is_long && (it.next.means(cue::REVISION) || it.next.has(cue::ALTERNATIVE))),
    ("first_answer", |it| it.is_long_and_followed() && !it.had_request),
    ("next_is_no_question", |it| {
        it.is_long_and_followed() && !(it.next.has_question || it.next.has(cue::ASKING))
    }),
    ("next_reply_longer", |it| it.is_long_and_followed() && 2 * it.next_reply.length > 3 * it.reply.length),
    ("next_reply_shorter", |it| it.is_long_and_followed() && 3 * it.next_reply.length < 2 * it.reply.length),
    ("trouble_before", |it| it.had_trouble),
    ("no_next_request", |it| it.next.words.is_empty()),
    ("praise", |it| it.reaction.means(cue::PRAISE)),
];

/// Whether a reply asks for something that the task needs. A closing offer does not.
pub fn asks_back(reply: &Text) -> bool {
    (reply.has_question && !reply.has(cue::OFFER_OF_HELP)) || reply.has(cue::PROMPT)
}

/// Whether a reply declines its own request. An apology in it is then not about the previous reply.
fn declines(reply: &Text) -> bool {
    reply.has(cue::NO_MATCH) || reply.means(cue::FALLBACK | cue::REFUSAL)
}

/// A request in its context. A text that does not exist has no words.
#[derive(Debug)]
pub struct Exchange<'a> {
    /// The request.
    pub user: &'a Text,
    /// The reply to it.
    pub reply: &'a Text,
    /// What the log records of it.
    pub marks: Marks,
    /// The reply before the request.
    pub before: &'a Text,
    /// The last few turns before it.
    pub recent: &'a [Turn],
    /// The user's next turn, which may be mere thanks.
    pub reaction: &'a Text,
    /// The next request.
    pub next: &'a Text,
    /// The reply to the next request.
    pub next_reply: &'a Text,
    /// How many of the request's content words the next one repeats.
    pub again: usize,
    /// Whether the dialogue ends here.
    pub is_last: bool,
    /// Whether there was a request before.
    pub had_request: bool,
    /// Whether any earlier request was answered.
    pub had_answer: bool,
    /// Whether any earlier request failed.
    pub had_trouble: bool,
    /// The cached result of `passes_over`.
    pub lacking: OnceCell<bool>,
}

impl Exchange<'_> {
    fn echoes(&self) -> bool {
        shared(&self.user.content, &self.reply.content).next().is_some()
    }

    /// Whether the reply shows no sign of having heard the request.
    fn says_nothing(&self) -> bool {
        !(self.reply.has(cue::DONE) || self.reply.has_number || self.echoes())
    }

    /// Whether the reply is an answer that the user can disagree with. "No" to a question is only an answer.
    fn is_statement(&self) -> bool {
        let reply = self.reply;
        reply.is_long
            || !(reply.words.is_empty()
                || reply.has_question
                || reply.has(cue::PROMPT | cue::NO_MATCH | cue::DONE))
    }

    /// Whether the next request opens with "no" or "but", and goes on to say what is wanted.
    fn is_objected_to(&self) -> bool {
        let Self { reply, next, .. } = *self;
        next.means(cue::OBJECTION)
            && !(next.content.is_empty() || next.has(cue::ALTERNATIVE))
            && !(reply.has_question || reply.has(cue::PROMPT | cue::NO_MATCH))
    }

    fn is_long_and_followed(&self) -> bool {
        self.reply.is_long && !self.next.words.is_empty()
    }

    fn is_fallback(&self) -> bool {
        let reply = self.reply;
        self.marks.fallback
            || reply.means(cue::FALLBACK)
            || (reply.has(cue::OFFER_OF_HELP) && reply.content.len() <= 2 && self.says_nothing())
    }

    fn is_same_reply(&self) -> bool {
        let Self { user, reply, before, .. } = *self;
        !reply.words.is_empty()
            && reply.words.iter().map(|word| word.hash).eq(before.words.iter().map(|word| word.hash))
            && !(asks_back(reply) || user.content.is_empty() || user.has(cue::STEP))
            && self.says_nothing()
    }

    /// Whether the reply says "no match" about something that the user did not ask for.
    fn refuses_something_else(&self) -> bool {
        let Self { user, reply, .. } = *self;
        reply.has(cue::NO_MATCH)
            && !(reply.is_long
                || reply.has_question
                || user.has_question
                || user.content.is_empty()
                || self.echoes())
    }

    /// Whether the user left unsatisfied: on a "no match" reply with no earlier request answered, or on an
    /// uninformative last reply after an earlier failure.
    fn user_left(&self) -> bool {
        let reply = self.reply;
        if reply.is_long || reply.words.is_empty() || !self.next.words.is_empty() {
            return false;
        }
        let is_farewell = reply.content.is_empty() && reply.has(cue::SOCIAL);
        let answers_earlier = || self.recent.last().is_some_and(|turn| reply.takes_up(&turn.user.words));
        let is_empty =
            || reply.content.len() <= BRIEF && self.says_nothing() && !is_farewell && !answers_earlier();
        (reply.has(cue::NO_MATCH) && self.had_request && !self.had_answer)
            || (self.is_last && self.had_trouble && is_empty())
    }

    fn is_lacking(&self) -> bool {
        *self.lacking.get_or_init(|| self.passes_over())
    }

    /// Whether a short reply ignores something that was asked for. A reply may answer in different words, so
    /// failing to repeat a part of the request is not enough by itself.
    fn passes_over(&self) -> bool {
        let Self { user, reply, .. } = *self;
        let inquires = user.has(cue::INQUIRY);
        let is_exempt = user.has(cue::ALTERNATIVE | cue::STEP)
            || (user.has(cue::INDIFFERENT) && !inquires)
            || reply.has(cue::DONE | cue::NO_MATCH)
            || reply.is_long;
        let follows_up =
            self.had_answer && (inquires || (user.content.len() <= 2 && !asks_back(self.before)));
        if is_exempt || !(inquires || follows_up) {
            return false;
        }
        let (parts, ignored) = (user.parts().count(), user.ignored(reply).count());
        if asks_back(reply) {
            return inquires && parts > 1 && ignored == parts;
        }
        if !follows_up || ignored == 0 {
            return false;
        }
        if ignored < parts {
            return reply.content.len() <= BRIEF && !reply.has(cue::JOINING);
        }
        let is_old = |&stem: &u64| self.recent.iter().any(|turn| holds(&turn.system.content, stem));
        reply.content.len() > 1 && !(reply.has_number || reply.has_name) && reply.content.iter().all(is_old)
    }

    /// How many content words are in both this request and the next, but not in the reply.
    fn missed(&self) -> usize {
        shared(&self.user.content, &self.next.content)
            .filter(|&stem| !holds(&self.reply.content, stem))
            .count()
    }

    /// Whether the next request is a new command, however similar it looks. It may be a repeatable step such
    /// as "louder", the opposite command ("on" after "off"), or the same words with another value.
    fn is_another_command(&self) -> bool {
        let (first, second) = (&self.user.words[..], &self.next.words[..]);
        let adds_contrast = |a: &[Word], b: &[Word]| {
            a.iter()
                .any(|word| word.cues & cue::CONTRAST != 0 && b.iter().all(|other| other.hash != word.hash))
        };
        let is_same = |(a, b): &(&Word, &Word)| a.is_like(b);
        let start = first.iter().zip(second).take_while(is_same).count();
        let end = first[start..].iter().rev().zip(second[start..].iter().rev()).take_while(is_same).count();
        let is_value = |words: &[Word]| {
            let differing = &words[start..words.len() - end];
            !differing.is_empty() && differing.len() <= start + end && differing.iter().all(Word::is_content)
        };
        (self.user.has(cue::STEP) && self.user.content.len() <= 2)
            || (adds_contrast(first, second) && adds_contrast(second, first))
            || (is_value(first) && is_value(second))
    }

    /// Whether the next request says the same again, and nothing more.
    fn is_repeated(&self) -> bool {
        let Self { user, reply, next, again, .. } = *self;
        // "Add one", "OK", "add one" is two commands.
        let is_done =
            || !reply.is_long && reply.has(cue::DONE) && (reply.content.is_empty() || self.missed() == 0);
        // After a long answer, repeating a few words of the request asks for more on that part.
        let is_part = reply.is_long && 2 * again < user.content.len();
        again > 0 && again == next.content.len() && !(is_part || is_done() || self.is_another_command())
    }

    /// Whether the next request says much the same, unless a short reply shows that it was heard.
    fn is_reworded(&self) -> bool {
        let Self { user, reply, next, again, .. } = *self;
        (2..next.content.len()).contains(&again)
            && 5 * again >= 3 * user.content.len().max(next.content.len())
            && (reply.is_long || !(reply.has_number || reply.has(cue::DONE) || self.missed() < 2))
            && !self.is_another_command()
    }

    /// Whether the next request goes on with this one, supposing that the reply was wrong.
    pub fn is_pursued(&self) -> bool {
        let Self { user, reply, next, .. } = *self;
        if next.words.is_empty() || next.means(cue::GIVING_UP | cue::PERSON) || self.marks.handed_over {
            return false;
        }
        // Users seldom repeat themselves to an assistant that writes at length, since it keeps the context.
        if next.means(cue::CORRECTION | cue::COMPLAINT) || reply.is_long {
            return true;
        }
        if !self.is_fallback() && self.is_lacking() {
            return user.ignored(reply).any(|part| next.takes_up(part));
        }
        let has_own_topic = user.has(cue::INQUIRY)
            || next.has(cue::INQUIRY)
            || user.content.len().min(next.content.len()) >= 2;
        let reacts =
            next.content.is_empty() || next.means(cue::TROUBLE) || self.next_reply.means(cue::APOLOGY);
        self.again > 0 || !has_own_topic || reacts
    }
}
