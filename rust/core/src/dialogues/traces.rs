//! From the spans of a trace to its turn.

use super::calls::{self, Call};
use super::json::Json;
use super::spans::Kind;
use super::turns::ToolUse;

/// What was kept of a span.
#[derive(Clone, Copy, Debug)]
pub struct Traced<'a> {
    /// What it records.
    pub kind: Kind,
    /// The last request in its input.
    pub request: Option<&'a str>,
    /// Whether it has text from the assistant after that request.
    pub has_reply: bool,
    /// Its tool calls, as JSON.
    pub calls: Option<&'a str>,
    /// Whether it ended in an error.
    pub has_failed: bool,
    /// Whether some of its messages were cut or are of an unknown shape.
    pub is_unread: bool,
    /// Two flags: whether its messages show a tool's error, and whether they show a loop of calls.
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
    /// The spans of the model calls that deal with this turn's request.
    pub model_calls: Vec<usize>,
    /// Whether a tool failed and did not succeed later, or the last model call or the root span failed.
    pub has_error: bool,
    /// Whether a call was made again and again.
    pub has_loop: bool,
    /// Whether the reply or the calls may stand in a span that could not be read.
    pub is_unread: bool,
}

/// The turns of one trace, whose spans are in the order in which they started.
///
/// A trace is usually one turn. If its root span has no request, it may cover a whole conversation. In that
/// case a model call starts a new turn if its history ends with the current turn and its reply.
pub fn turns(spans: &[Traced]) -> Vec<TracedTurn> {
    let mut starts = vec![0];
    if !spans.iter().any(|span| span.kind == Kind::Root && span.request.is_some()) {
        let mut answered = Vec::new();
        for (at, span) in spans.iter().enumerate().filter(|(_, span)| span.kind == Kind::Model) {
            if span.link[0].is_some() && answered.contains(&span.link[0]) {
                // The agents and chains that lead up to the call belong to its turn.
                let leading =
                    spans[..at].iter().rev().take_while(|s| !matches!(s.kind, Kind::Model | Kind::Tool));
                starts.push(at - leading.count());
                answered.clear();
            }
            if span.has_reply {
                answered.push(span.link[1]);
            }
        }
    }
    starts.push(spans.len());
    starts.windows(2).filter_map(|range| turn(&spans[range[0]..range[1]], range[0])).collect()
}

fn turn(spans: &[Traced], offset: usize) -> Option<TracedTurn> {
    let all = || spans.iter().enumerate();
    let of = |kind: Kind| all().filter(move |(_, span)| span.kind == kind);
    let has_request = |(_, span): &(usize, &Traced)| span.request.is_some();
    let first_call = of(Kind::Model).find(has_request);
    let last_call = of(Kind::Model).rfind(has_request);
    // A model's prompt may wrap the request in a template, so the outermost span's input is the most
    // reliable. An inner step's input may be anything. It is used only if a model's prompt contains it, or if
    // no root or model span has a request.
    let reaches_a_model = |(_, span): &(usize, &Traced)| {
        let has =
            |(_, call): (usize, &Traced)| call.request.zip(span.request).is_some_and(|(a, b)| a.contains(b));
        [first_call, last_call].into_iter().flatten().any(has)
    };
    let (request, asked) = (of(Kind::Root).find(has_request))
        .or_else(|| of(Kind::Step).find(reaches_a_model))
        .or(first_call)
        .or_else(|| of(Kind::Step).find(has_request))?;

    // Calls that do not have the request are about something else, such as a title or a sub-agent's task.
    let is_about_it = |(_, span): &(usize, &Traced)| {
        span.request.is_none_or(|own| asked.request.is_some_and(|request| own.contains(request)))
    };
    let has_reply = |(_, span): &(usize, &Traced)| span.has_reply;
    let answer = of(Kind::Model).filter(is_about_it).rfind(has_reply);
    let reply = (of(Kind::Root).find(has_reply))
        .or(Some((request, asked))
            .filter(|own| asked.kind == Kind::Step && has_reply(own))
            .filter(|_| answer.is_none()))
        .or(answer)
        .or_else(|| of(Kind::Model).rfind(has_reply));

    let mut tools = ToolUse::default();
    for (_, span) in of(Kind::Tool) {
        tools.called(&[span.calls.unwrap_or("")]);
        calls_of(span).iter().for_each(|call| tools.returned(&call.name, span.has_failed));
    }
    let latest = answer.or(last_call).map_or(asked, |(_, span)| span);
    let has_crashed = of(Kind::Root).chain(of(Kind::Model).next_back()).any(|(_, span)| span.has_failed);
    let chosen = of(Kind::Model).chain([(request, asked)]).find_map(|(_, span)| span.calls);
    let calls = chosen.map(str::to_owned).or_else(|| first_tools(spans));
    // If only other spans record the tool calls, the model's spans would wrongly look like answers with no
    // call. They are then left out.
    let are_whole = calls.is_none() || of(Kind::Model).any(|(_, span)| span.calls.is_some());
    let model_calls = of(Kind::Model).filter(|call| are_whole && is_about_it(call));
    Some(TracedTurn {
        request: offset + request,
        reply: reply.map(|(at, _)| offset + at),
        link: offset + answer.filter(has_request).map_or(request, |(at, _)| at),
        calls,
        model_calls: model_calls.map(|(at, _)| offset + at).collect(),
        has_error: tools.has_error() || latest.tool_trouble[0] || has_crashed,
        has_loop: tools.has_loop() || latest.tool_trouble[1],
        is_unread: all().any(|(_, span)| span.is_unread && (span.kind == Kind::Model || reply.is_none())),
    })
}

fn calls_of(span: &Traced) -> Vec<Call> {
    span.calls.and_then(|calls| Call::all_in(&Json::Str(calls.into())).ok()).unwrap_or_default()
}

/// The tools that ran before the model was called again.
fn first_tools(spans: &[Traced]) -> Option<String> {
    let round =
        spans.iter().skip_while(|span| span.kind != Kind::Tool).take_while(|span| span.kind != Kind::Model);
    calls::spelled(&round.filter(|span| span.kind == Kind::Tool).flat_map(calls_of).collect::<Vec<_>>())
}
