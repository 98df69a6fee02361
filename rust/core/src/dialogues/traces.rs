//! From the spans of a trace to its turn.

use super::calls::{self, Call};
use super::json::Json;
use super::spans::Kind;
use super::turns::ToolUse;

/// What was kept of a span.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// What it records.
    pub kind: Kind,
    /// The last request in its input.
    pub request: Option<&'a str>,
    /// Whether it has text from the assistant after that.
    pub has_reply: bool,
    /// Its tool calls, as JSON.
    pub calls: Option<&'a str>,
    /// Whether it ended in an error.
    pub has_failed: bool,
    /// Whether some of its messages were cut or are of an unknown shape.
    pub is_unread: bool,
    /// Whether its messages show a tool's error, and a loop.
    pub tool_trouble: [bool; 2],
    /// The hashes of its conversation before and after its turn.
    pub link: [Option<u64>; 2],
}

/// A turn, as the positions of the spans that have its words.
#[derive(Debug, PartialEq, Eq)]
pub struct TracedTurn {
    /// The span with the request.
    pub request: usize,
    /// The span with the reply.
    pub reply: Option<usize>,
    /// The span whose link says which turn this one follows.
    pub link: usize,
    /// The first calls, as JSON.
    pub calls: Option<String>,
    /// Whether a tool failed for good, or the model did.
    pub has_error: bool,
    /// Whether a call was made again and again.
    pub has_loop: bool,
    /// Whether the reply or the calls may stand in a span that could not be read.
    pub is_unread: bool,
}

/// The turns of one trace, whose spans are in the order in which they started.
///
/// A trace is one turn. But one whose root has no request may span a whole conversation, and there a model
/// call starts another turn if its history ends with the turn so far.
pub fn turns(steps: &[Step]) -> Vec<TracedTurn> {
    let mut starts = vec![0];
    if !steps.iter().any(|step| step.kind == Kind::Root && step.request.is_some()) {
        let mut answered = Vec::new();
        for (at, step) in steps.iter().enumerate().filter(|(_, step)| step.kind == Kind::Model) {
            if step.link[0].is_some() && answered.contains(&step.link[0]) {
                // The agents and chains that lead up to the call belong to its turn.
                let leading =
                    steps[..at].iter().rev().take_while(|s| !matches!(s.kind, Kind::Model | Kind::Tool));
                starts.push(at - leading.count());
                answered.clear();
            }
            if step.has_reply {
                answered.push(step.link[1]);
            }
        }
    }
    starts.push(steps.len());
    starts.windows(2).filter_map(|range| turn(&steps[range[0]..range[1]], range[0])).collect()
}

fn turn(steps: &[Step], offset: usize) -> Option<TracedTurn> {
    let all = || steps.iter().enumerate();
    let of = |kind: Kind| all().filter(move |(_, step)| step.kind == kind);
    let has_request = |(_, step): &(usize, &Step)| step.request.is_some();
    let first_call = of(Kind::Model).find(has_request);
    let last_call = of(Kind::Model).rfind(has_request);
    // A model's prompt may wrap the request in a template, so the outermost span that has it is surest.
    // A step's input may be anything, so it counts where a model was given it, or where nothing else does.
    let reaches_a_model = |(_, step): &(usize, &Step)| {
        let has =
            |(_, call): (usize, &Step)| call.request.zip(step.request).is_some_and(|(a, b)| a.contains(b));
        [first_call, last_call].into_iter().flatten().any(has)
    };
    let (request, asked) = (of(Kind::Root).find(has_request))
        .or_else(|| of(Kind::Step).find(reaches_a_model))
        .or(first_call)
        .or_else(|| of(Kind::Step).find(has_request))?;

    // Calls that do not have the request are about something else, such as a title or a sub-agent's task.
    let is_about_it = |(_, step): &(usize, &Step)| {
        step.request.is_none_or(|own| asked.request.is_some_and(|request| own.contains(request)))
    };
    let has_reply = |(_, step): &(usize, &Step)| step.has_reply;
    let answer = of(Kind::Model).filter(is_about_it).rfind(has_reply);
    let reply = (of(Kind::Root).find(has_reply))
        .or(Some((request, asked))
            .filter(|own| asked.kind == Kind::Step && has_reply(own))
            .filter(|_| answer.is_none()))
        .or(answer)
        .or_else(|| of(Kind::Model).rfind(has_reply));

    let mut tools = ToolUse::default();
    for (_, step) in of(Kind::Tool) {
        tools.called(&[step.calls.unwrap_or("")]);
        calls_of(step).iter().for_each(|call| tools.returned(&call.name, step.has_failed));
    }
    let latest = answer.or(last_call).map_or(asked, |(_, step)| step);
    let has_crashed = of(Kind::Root).chain(of(Kind::Model).next_back()).any(|(_, step)| step.has_failed);
    let chosen = of(Kind::Model).chain([(request, asked)]).find_map(|(_, step)| step.calls);
    Some(TracedTurn {
        request: offset + request,
        reply: reply.map(|(at, _)| offset + at),
        link: offset + answer.filter(has_request).map_or(request, |(at, _)| at),
        calls: chosen.map(str::to_owned).or_else(|| first_tools(steps)),
        has_error: tools.has_error() || latest.tool_trouble[0] || has_crashed,
        has_loop: tools.has_loop() || latest.tool_trouble[1],
        is_unread: all().any(|(_, step)| step.is_unread && (step.kind == Kind::Model || reply.is_none())),
    })
}

fn calls_of(step: &Step) -> Vec<Call> {
    step.calls.and_then(|calls| Call::all_in(&Json::Str(calls.into())).ok()).unwrap_or_default()
}

/// The tools that ran before the model was called again.
fn first_tools(steps: &[Step]) -> Option<String> {
    let round =
        steps.iter().skip_while(|step| step.kind != Kind::Tool).take_while(|step| step.kind != Kind::Model);
    calls::spelled(&round.filter(|step| step.kind == Kind::Tool).flat_map(calls_of).collect::<Vec<_>>())
}
