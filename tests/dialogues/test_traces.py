"""Traces, in files that follow their makers' schemas."""

import json

import polars as pl
import pytest
from nludiv.dialogues.reading import load
from nludiv.engagement import read_dialogues

CALL = {"id": "c", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
HISTORY = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "hello"},
    {"role": "assistant", "content": "Hi."},
    {"role": "user", "content": "rain in Oslo?"},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "timed out"},
    {"role": "assistant", "content": "I cannot tell."},
]
# Trace, kind, input, output, and whether it failed. Each trace's first span is its root.
SPANS = [
    ("t1", "agent", None, None, False),
    ("t1", "model", HISTORY[:2], HISTORY[2], False),
    (
        "t1",
        "model",
        [{"role": "user", "content": "Give this chat a title."}],
        {"role": "assistant", "content": "Chat"},
        False,
    ),
    ("t2", "agent", None, None, False),
    ("t2", "model", HISTORY[:4], HISTORY[4], False),
    ("t2", "tool", {"city": "Oslo"}, None, True),
    ("t2", "model", HISTORY[:6], HISTORY[6], False),
    ("t3", "agent", None, None, False),
]
# Langfuse lists the tools that LangChain offers as messages.
TOOLS = [{"role": "tool", "content": {"type": "function", "function": {"name": "weather"}}}]
EXPECTED = [
    ("hello", "Hi.", "no_call", "[]", False),
    ("rain in Oslo?", "I cannot tell.", "weather", '[{"name":"city","value":"Oslo"}]', True),
]


def parts(message):
    if message["role"] == "tool":
        return [{"type": "tool_call_response", "id": "c", "response": message["content"]}]
    calls = [{"type": "tool_call", "id": "c", **call["function"]} for call in message.get("tool_calls", [])]
    return calls or [{"type": "text", "content": message["content"]}]


def gen_ai(kind, given, gave):
    names = {"agent": "invoke_agent", "model": "chat", "tool": "execute_tool"}
    attributes = {"gen_ai.operation.name": names[kind]}
    if kind == "agent":
        return attributes | {"gen_ai.conversation.id": "s"}
    if kind == "tool":
        return attributes | {"gen_ai.tool.name": "weather", "gen_ai.tool.call.arguments": json.dumps(given)}
    sides = {"gen_ai.input.messages": given, "gen_ai.output.messages": [gave]}
    return attributes | {
        key: [{"role": m["role"], "parts": parts(m)} for m in side] for key, side in sides.items()
    }


def flat(value, path=""):
    if not isinstance(value, dict | list):
        return {path[1:]: value}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, inner in members for key, leaf in flat(inner, f"{path}.{name}").items()}


def openinference(kind, given, gave, is_table=False):
    def message(said):
        fields = {f"message.{key}": value for key, value in said.items()}
        if "tool_calls" in said:
            fields["message.tool_calls"] = [flat({"tool_call": call}) for call in said["tool_calls"]]
        return fields

    attributes = {"openinference.span.kind": {"model": "LLM"}.get(kind, kind.upper()), "session.id": "s"}
    if kind == "model":
        attributes |= {"llm.input_messages": [*map(message, given)], "llm.output_messages": [message(gave)]}
    elif kind == "tool":
        attributes |= {"tool.name": "weather", "input.value": json.dumps(given)}
    return attributes if is_table else flat(attributes)


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": typed(v)} for key, v in value.items()]}}
    return (
        {"arrayValue": {"values": [*map(typed, value)]}}
        if isinstance(value, list)
        else {"stringValue": value}
    )


def otlp(convention, spans=SPANS):
    """A batch for each span, in the order in which a collector gets them: children first."""
    batches = []
    for at, (trace, kind, given, gave, has_failed) in enumerate(spans):
        span = {
            **{"traceId": trace, "spanId": f"s{at}", "parentSpanId": "" if kind == "agent" else "root"},
            **{"name": kind, "kind": 1, "startTimeUnixNano": str((1_760_000_000 + at) * 10**9)},
            "attributes": typed(convention(kind, given, gave))["kvlistValue"]["values"],
            "status": {"code": 2} if has_failed else {},
        }
        resource = {"attributes": [{"key": "service.version", "value": typed("1.2")}]}
        batches.append({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [span]}]}]})
    return batches[::-1]


def phoenix():
    return [
        {
            **{"name": kind, "context.trace_id": trace, "context.span_id": f"s{at}"},
            **{
                "parent_id": None if kind == "agent" else "root",
                "start_time": f"2025-10-09T09:00:0{at}+00:00",
            },
            "status_code": "ERROR" if has_failed else "OK",
            **{f"attributes.{key}": value for key, value in openinference(kind, given, gave, True).items()},
        }
        for at, (trace, kind, given, gave, has_failed) in enumerate(SPANS)
    ]


def langfuse(spell=lambda value: value):
    return [
        {
            **{
                "id": f"s{at}",
                "trace_id": trace,
                "parent_observation_id": None if kind == "agent" else "root",
            },
            **{"type": {"model": "GENERATION"}.get(kind, kind.upper()), "name": "weather", "session_id": "s"},
            **{"start_time": f"2025-10-09 09:00:0{at}.000000", "level": "ERROR" if has_failed else "DEFAULT"},
            **{
                "input": given and spell([*given, *TOOLS] if kind == "model" else given),
                "output": gave and spell(gave),
            },
        }
        for at, (trace, kind, given, gave, has_failed) in enumerate(SPANS)
    ]


def printed():
    spans = (
        {
            **{"name": kind, "context": {"trace_id": trace, "span_id": f"s{at}"}},
            **{"parent_id": None if kind == "agent" else "root", "start_time": f"2025-10-09T09:00:0{at}Z"},
            "status": {"status_code": "ERROR" if has_failed else "UNSET"},
            "attributes": {
                key: v if isinstance(v, str) else json.dumps(v)
                for key, v in gen_ai(kind, given, gave).items()
            },
        }
        for at, (trace, kind, given, gave, has_failed) in enumerate(SPANS)
    )
    return "".join(json.dumps(span, indent=4) + "\n" for span in spans)


def found(source):
    return read_dialogues(source).select("user", "system", "intent", "slots", "tool_error").rows()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (otlp(gen_ai), "otlp.jsonl"),
        (otlp(openinference), "otlp.jsonl.gz"),
        (json.dumps({"resourceSpans": [b["resourceSpans"][0] for b in otlp(gen_ai)]}, indent=1), "otlp.json"),
        (printed(), "console.json"),
        (phoenix(), "phoenix.jsonl"),
        (langfuse(), "observations.jsonl"),
        (json.dumps({"data": langfuse(lambda value: json.dumps(json.dumps(value))), "meta": {}}), "api.json"),
        (pl.DataFrame(langfuse(json.dumps)).write_csv(), "observations.csv"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_one_request_is_one_turn(file, content, name):
    log = load(path := file(content, name))
    assert found(path) == EXPECTED
    assert (log.turns["dialogue_id"].to_list(), log.left_out) == (
        ["s", "s"],
        {"traces with no request that can be read": 1},
    )


def test_parquet_with_typed_times_and_lists(tmp_path):
    table = pl.DataFrame(phoenix(), infer_schema_length=None)
    table.with_columns(pl.col("start_time").str.to_datetime(time_zone="UTC")).write_parquet(
        tmp_path / "spans.parquet"
    )
    assert found(tmp_path / "spans.parquet") == EXPECTED


def test_a_downloaded_trace_has_the_request_as_the_user_typed_it(file):
    trace = {
        "id": "t2",
        "sessionId": "s",
        "timestamp": "2025-10-09T09:00:00Z",
        "input": '"{\\"question\\": \\"Oslo?\\"}"',
    }
    scores = [
        {"traceId": "t2", "name": name, "value": value, "dataType": "NUMERIC", "source": source}
        for name, value, source in [("rating", 1, "EVAL"), ("user-feedback", 0, "API")]
    ]
    record = {"trace": trace | {"scores": scores}, "observations": langfuse()[3:7]}
    turns = read_dialogues(file(json.dumps(record, indent=2), "trace.json"))
    assert turns.select("user", "system", "intent", "feedback").rows() == [
        ("Oslo?", "I cannot tell.", "weather", False)
    ]


def test_langfuses_traces_and_observations_in_separate_files(file):
    traces = [
        {"id": name, "session_id": "s", "bookmarked": False, "input": None, "timestamp": 0}
        for name in ("t1", "t2")
    ]
    observations = [row | {"session_id": None} for row in langfuse()]
    source = [file(traces, "traces.jsonl"), file(observations, "observations.jsonl")]
    assert (found(source), read_dialogues(source)["dialogue_id"].to_list()) == (EXPECTED, ["s", "s"])


@pytest.mark.parametrize("is_one_trace", [False, True])
def test_without_a_session_the_history_links_the_turns(is_one_trace):
    spans = [("t1" if is_one_trace else trace, *rest) for trace, *rest in SPANS if rest[0] != "agent"]
    turns = read_dialogues(otlp(gen_ai, spans))
    assert turns.select("dialogue_id", "user", "version").rows() == [
        ("t1", row[0], "1.2") for row in EXPECTED
    ]


def test_a_table_of_turns_that_names_its_spans_is_no_trace():
    rows = [{"trace_id": "t", "span_id": "s", "name": "chat", "chat_id": "a", "user": "hi", "bot": "ho"}]
    assert read_dialogues(rows)["system"].to_list() == ["ho"]
