"""What was not read is never a value, and the logs that the manual promises are read. All data is made up."""

import json

import nludiv
import polars as pl
import pytest
from nludiv import InputError
from nludiv.dialogues import reading
from nludiv.engagement import Watcher, read_dialogues, score

ASK, ANSWER = "is the pool open", "Until eight."
USER, REPLY = {"role": "user", "content": ASK}, {"role": "assistant", "content": ANSWER}
POOL = '[{"name":"place","value":"pool"}]'


def call(request, response):
    return {"session_id": "s", "request": request, "response": response}


def said(rows, **options):
    return read_dialogues(rows, **options).select("user", "system").rows()


def response(name, output, previous=None):
    settings = {"text": {"format": {"type": "text"}}, "status": "completed", "error": None, "user": "u7"}
    return {"id": name, "object": "response", "previous_response_id": previous, "output": output, **settings}


def message(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (
            call({"messages": [USER]}, {"results": [{"outputText": ANSWER}]}),
            "the reply holds an object with no",
        ),
        (call({"messages": [USER]}, '{"choices": [{"message": {"role": "ass'), "cut short"),
        (call({"payload": {"utter": ASK}}, {"choices": [{"message": REPLY}]}), "the request holds an object"),
        ({"messages": [{"role": "user", "said": ASK}, REPLY]}, "a message with 'said'"),
        (
            {"messages": [USER, {"role": "assistant", "content": [{"type": "invoke"}]}]},
            "unknown type 'invoke'",
        ),
        (
            {"messages": [USER, {"role": "assistant", "tool_calls": [{"id": "1"}]}]},
            "a tool call with no name",
        ),
        (
            {"messages": [USER, {"role": "assistant", "tool_calls": [{"name": "a", "with": {"b": 1}}]}]},
            "'with'",
        ),
        ({"messages": [USER, {"role": "assistant", "content": '<tool_call>{"name": "a'}]}, "cut short"),
        (
            call({"messages": [USER]}, [{"type": "content_block_delta", "delta": {"text": "U"}}]),
            "unknown type",
        ),
        ({"dialogue_id": 1, "user": ASK, "tool_calls": '[{"name": "ho'}, "cut short"),
        (call({"messages": [USER]}, 'data: {"choices": []}\n\ndata: [DONE]'), "not written as JSON"),
        (call({"messages": [USER]}, "ChatCompletion(id='a', choices=[])"), "not written as JSON"),
        (
            {"messages": [USER, {"role": "assistant", "content": '<functioncall> {"a": 1}'}]},
            "tags of an unknown",
        ),
        ({"dialogue_id": 1, "role": "user", "content": {"body": ASK}}, "a message with 'body'"),
    ],
)
def test_an_unknown_shape_is_a_bad_row(row, cause):
    with pytest.raises(InputError, match=f"row 1: .*{cause}"):
        read_dialogues([row])


def test_json_in_the_cells_of_a_csv_is_no_text(tmp_path):
    path = tmp_path / "log.csv"
    pl.DataFrame({"session_id": ["s"], "query": [json.dumps({"utter": ASK})], "reply": [ANSWER]}).write_csv(
        path
    )
    for read, role in ((read_dialogues, "user"), (nludiv.read_utterances, "text")):
        with pytest.raises(InputError, match=f"log.csv:2: .*'{role}': 'query.KEY'"):
            read(path)
        assert read(path, columns={role: "query.utter"})[role].to_list() == [ASK]


@pytest.mark.parametrize(
    "failure",
    [
        {"promptFeedback": {"blockReason": "OTHER"}},
        {"candidates": [{"finishReason": "SAFETY"}]},
        {"error": {"message": "overloaded"}},
        {},
        response("r", []) | {"status": "incomplete"},
        response("r", [message("Unt")]) | {"status": "incomplete"},
        {"choices": [{"finish_reason": "length", "message": {"role": "assistant", "content": ""}}]},
        {"choices": [{"finish_reason": "content_filter", "message": REPLY}]},
        {"choices": [{"finish_reason": "tool_calls", "message": REPLY}]},
        {"choices": [{"finish_reason": "length", "message": {"tool_calls": [{"name": "pay"}]}}]},
        {"candidates": [{"finishReason": "RECITATION", "content": {"parts": [{"text": "Unt"}]}}]},
        {"type": "message", "role": "assistant", "content": "Unt", "stop_reason": "max_tokens"},
        {"type": "ai", "data": {"content": "", "response_metadata": {"finish_reason": "SAFETY"}}},
        [{"choices": [{"delta": {"content": "Unt"}, "finish_reason": None}]}],
        [{"choices": [{"delta": {"content": "Unt"}}]}, {"error": {"message": "overloaded"}}],
        [{"type": "response.output_text.delta", "delta": "Unt"}],
    ],
)
def test_a_cut_or_blocked_call_has_no_reply_and_no_intent(failure):
    used = {"role": "assistant", "tool_calls": [{"name": "hours", "arguments": {}}]}
    rows = [
        call({"messages": [USER]}, answer) | {"session_id": at} for at, answer in enumerate([failure, used])
    ]
    turns = read_dialogues(rows).select("system", "intent", "tool_error")
    assert turns.rows() == [(None, None, True), ("[called hours]", "hours", False)]


@pytest.mark.parametrize(
    "ending", ["stop", "STOP", "end_turn", "stop_sequence", "FinishReason.STOP", 1, None]
)
def test_a_finished_answer_is_a_reply(ending):
    answer = {"choices": [{"finish_reason": ending, "message": REPLY}]}
    assert said([call({"messages": [USER]}, answer)]) == [(ASK, ANSWER)]


def test_a_failed_call_that_is_tried_again_is_no_error():
    turns = read_dialogues([{"messages": [USER, REPLY | {"stop_reason": "max_tokens"}, REPLY]}])
    assert turns["system"].to_list() == [ANSWER]
    assert "tool_error" not in turns


def test_langchain_has_refusals_and_invalid_calls_apart():
    refusal = {"type": "ai", "content": "", "additional_kwargs": {"refusal": "I cannot."}}
    invalid = {"type": "ai", "content": "", "invalid_tool_calls": [{"name": "pay", "args": '{"to'}]}
    turns = read_dialogues([{"messages": [USER, refusal, USER, invalid]}])
    assert turns["system", "intent"].rows() == [("I cannot.", "no_call"), ("[called pay]", "pay")]


def litellm(text, user="", **more):
    answer = {"choices": [{"message": REPLY}]}
    row = {"call_type": "acompletion", "startTime": 1_741_000_000, "end_user": user, "response": answer}
    return row | {"messages": [{"role": "user", "content": text}]} | more


def test_litellm_has_calls_that_are_no_chat_and_cuts_long_texts():
    embedding = litellm("a page", call_type="aembedding", response={"object": "list", "data": []})
    log = reading.load([litellm(ASK), embedding, litellm("is... (litellm_truncated 9 chars)")])
    assert (log.turns["user"].to_list(), log.left_out.total()) == ([ASK], 1)


def test_litellms_table_of_spending_has_the_request_apart():
    assert said([litellm(ASK, messages={}, proxy_server_request={"messages": [USER]})]) == [(ASK, ANSWER)]


def test_calls_are_grouped_by_their_user_or_else_by_their_history():
    later = litellm("", messages=[USER, REPLY, {"role": "user", "content": "and tomorrow"}])
    rows = [litellm(ASK), litellm("one", "ann"), later, litellm("two", "ann"), litellm("alone")]
    dialogues = read_dialogues(rows).group_by("dialogue_id").agg("user")["user"].to_list()
    assert sorted(dialogues) == [["alone"], [ASK, "and tomorrow"], ["one", "two"]]


def test_hidden_calls_are_no_intent():
    rows = [{"dialogue_id": 1, "user": ASK, "tool_calls": calls} for calls in ("[REDACTED]", CALL)]
    assert read_dialogues(rows)["intent"].to_list() == ["hours"]


def test_a_span_with_a_name_and_events_is_no_tracker_of_rasa():
    row = {"name": "chat", "events": [], "context.span_id": "s", "context.trace_id": "t"}
    assert said([row | {"attributes.input.value": ASK, "attributes.output.value": ANSWER}]) == [(ASK, ANSWER)]


def test_a_log_that_is_all_left_out_says_why(caplog):
    assert said([span("a", **{"input.value": '{"frage": "hi"}'})]) == []
    assert "traces with no request that can be read: 1" in caplog.text
    assert "input.KEY" in caplog.text


@pytest.mark.parametrize(
    "mark",
    ["__REDACTED__", "[Filtered]", "redacted-by-litellm", "<truncated at 1 kB>", "***", "<generator>"],
)
def test_hidden_words_are_left_out_and_counted(mark):
    turns = [(1, mark, ANSWER), (2, ASK, mark), (2, ASK, ANSWER), (3, f"what is {mark}", ANSWER)]
    log = reading.load([dict(zip(("dialogue_id", "user", "system"), turn, strict=True)) for turn in turns])
    assert (log.turns["dialogue_id"].to_list(), len(log)) == (["2", "3"], 2)
    assert log.left_out == {"turns whose words are hidden": 2}
    picks = nludiv.select([{"text": mark}, {"text": ASK}], fraction=1, method="random")
    assert picks.tests["text"].to_list() == [ASK]


def chain(is_flat):
    calls = [
        ("book the pool", [{"type": "function_call", "call_id": "c", "name": "book", "arguments": "{}"}]),
        ([{"type": "function_call_output", "call_id": "c", "output": "Error: full"}], [message("Done.")]),
        (ASK, [message("Done.")]),
    ]
    for at, (given, output) in enumerate(calls):
        answer = response(f"r{at}", output, f"r{at - 1}" if at else None)
        yield answer | {"input": given} if is_flat else {"request": {"input": given}, "response": answer}


@pytest.mark.parametrize("is_flat", [False, True])
def test_responses_are_linked_by_their_ids(is_flat):
    rows = list(chain(is_flat))
    turns = read_dialogues(rows)
    assert turns["dialogue_id"].n_unique() == 1
    assert turns.select("user", "system", "intent", "tool_error").rows() == [
        ("book the pool", "Done.", "book", True),
        (ASK, "Done.", "no_call", False),
    ]
    watcher = Watcher()
    watcher.add(rows)
    assert watcher.close().dialogues["score"].to_list() == [score(rows).score]


def test_responses_of_one_conversation_are_one_dialogue():
    rows = [
        {"request": {"input": text, "conversation": "c1"}, "response": response(text, [message(ANSWER)])}
        for text in (ASK, "and tomorrow")
    ]
    assert read_dialogues(rows)["dialogue_id"].to_list() == ["c1", "c1"]


def test_the_chunks_of_a_stream_are_one_reply():
    def chunks(*deltas):
        return [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas] + [
            {"choices": [], "usage": {}}
        ]

    gemini = [{"candidates": [{"content": {"parts": [{"text": text}]}}]} for text in ("Unt", "il ", "eight.")]
    events = [{"type": "response.created"}, {"type": "response.completed"}]
    events[-1]["response"] = response("r", [message(ANSWER)])
    for stream in (chunks({"content": "Until "}, {"content": "eight."}), gemini, events):
        assert said([call({"messages": [USER]}, stream)]) == [(ASK, ANSWER)]
    pieces = [{"name": "hours", "arguments": '{"pla'}, {"arguments": 'ce": "pool"}'}]
    stream = chunks(*({"tool_calls": [{"index": 0, "function": piece}]} for piece in pieces))
    assert read_dialogues([call({"messages": [USER]}, stream)])["intent", "slots"].row(0) == ("hours", POOL)


CALL = json.dumps({"name": "hours", "arguments": {"place": "pool"}})


@pytest.mark.parametrize(
    "between",
    [
        [("function_call", CALL), ("observation", '{"until": 8}')],
        [("gpt", f"<tool_call>\n{CALL}\n</tool_call>"), ("human", "<tool_response>8</tool_response>")],
    ],
)
def test_sharegpt_has_calls_in_a_role_or_in_tags(between):
    spoken = [("human", ASK), *between, ("gpt", f"It is late.</think>{ANSWER}")]
    nested = [{"conversations": [{"from": who, "value": text} for who, text in spoken]}]
    for rows in (nested, [{"dialogue_id": 1, "role": who, "content": text} for who, text in spoken]):
        assert read_dialogues(rows)["user", "system", "intent", "slots"].rows() == [
            (ASK, ANSWER, "hours", POOL)
        ]


def test_a_tag_that_is_only_spoken_of_is_text():
    text = "End with </think> and then write <tool_call> before the JSON."
    assert said([{"messages": [USER, {"role": "assistant", "content": text}]}]) == [(ASK, text)]


def span(trace, more=None, **attributes):
    attributes = {"gen_ai.operation.name": "chat", "input.value": ASK, "output.value": ANSWER, **attributes}
    listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    own = {"traceId": trace, "spanId": "1", "name": "chat", "attributes": listed, **(more or {})}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [own]}]}]}


@pytest.mark.parametrize(
    "key",
    [
        "langfuse.session.id",
        "langsmith.metadata.session_id",
        "traceloop.association.properties.session_id",
        "ai.telemetry.metadata.sessionId",
    ],
)
def test_the_common_keys_for_a_session(key):
    assert read_dialogues([span(trace, **{key: "s"}) for trace in "ab"])["dialogue_id"].to_list() == [
        "s",
        "s",
    ]


def test_columns_can_be_chosen_among_the_attributes_of_spans():
    rows = [span(trace, **{"app.chat": "s", "app.said": "hi", "app.thumb": "down"}) for trace in "ab"]
    chosen = {"dialogue_id": "app.chat", "user": "attributes.app.said", "feedback": "app.thumb"}
    assert read_dialogues(rows, columns=chosen)["dialogue_id", "user", "feedback"].row(1) == (
        "s",
        "hi",
        False,
    )
    assert nludiv.read_utterances(rows, columns=chosen)["text"].to_list() == ["hi", "hi"]
    with pytest.raises(InputError, match=r"app\.room'\}: no span has anything there"):
        read_dialogues(rows, columns={"dialogue_id": "app.room"})
    with pytest.raises(InputError, match="only these roles can be chosen"):
        read_dialogues(rows, columns={"turn": "app.turn"})


def test_a_span_that_lost_content_is_left_out_and_counted():
    cut = span("b", **{"output.value": '{"choices": [{"mess'})
    log = reading.load([span("a"), cut, span("c", {"droppedAttributesCount": 2})])
    assert (log.turns["dialogue_id"].to_list(), log.left_out.total()) == (["a"], 2)


def test_a_column_of_statuses_that_are_neither_a_turns_nor_a_calls_is_a_stop():
    row = {"dialogue_id": 1, "user": ASK, "system": ANSWER}
    assert read_dialogues([row | {"status": "delivered"}])["label", "status"].row(0) == (None, "delivered")
    with pytest.raises(InputError, match="unknown status 'good'"):
        read_dialogues([row | {"status": "good"}])


FERRY = ("next ferry", "At 14:10.")
BERGEN = ("next ferry from Bergen", "At 14:10.")


@pytest.mark.parametrize(
    ("case", "dialogues", "turns", "first"),
    [
        ("responses-string-input.jsonl", 1, 1, BERGEN),
        ("responses-flat.jsonl", 1, 1, BERGEN),
        ("gemini-norole.jsonl", 1, 1, FERRY),
        ("gemini-blocked.jsonl", 3, 3, ("how do I pick my own lock", None)),
        ("openai-chunks.jsonl", 1, 1, FERRY),
        ("tool-tags.jsonl", 2, 3, ("stock of nuts", "7 in stock.")),
        ("litellm.jsonl", 2, 2, FERRY),
        ("langsmith.jsonl", 3, 3, BERGEN),
        ("langfuse-download.json", 1, 1, FERRY),
        ("otlp-session-langfuse.json", 1, 2, ("next ferry", "Sorry, I can't.")),
        ("otlp-azure-events.json", 1, 1, FERRY),
        ("otlp-two-choices.json", 1, 1, FERRY),
        ("otlp-dropped-attributes.json", 1, 5, ("weather in Oslo", "Done: weather in Oslo")),
    ],
)
def test_the_shared_cases(shared, case, dialogues, turns, first):
    found = read_dialogues(shared / "cases/unread" / case)
    assert (found["dialogue_id"].n_unique(), found.height, found["user", "system"].row(0)) == (
        dialogues,
        turns,
        first,
    )


def test_the_other_shared_cases(shared):
    cases = shared / "cases/unread"
    assert score(cases / "responses-chain.jsonl").dialogues["score"].to_list() == [0.75]
    assert "port" in read_dialogues(cases / "langchain-streamed.jsonl")["slots"].item()
    assert reading.load(cases / "otlp-redacted.json").left_out.total() == 9
    rated = read_dialogues(cases / "langfuse-ui-traces.jsonl", columns={"feedback": "user-feedback"})
    assert rated["feedback"].to_list() == [False, True]
    assert score(shared / "cases/dialogues/watsonx-v2-fallback.json").turns["status"].to_list() == ["A"]
