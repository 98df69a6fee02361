"""Every maker's messages, and logs of model calls."""

import json
import random

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nludiv import InputError, engagement
from nludiv.dialogues import reading
from nludiv.engagement import Watcher, read_dialogues
from nludiv.formats.labels import labels_in
from nludiv.formats.messages import NO_CALL

ASK, ANSWER, ARGUMENTS = "rain in Oslo?", "It rains.", {"city": "Oslo"}
SLOTS = '[{"name":"city","value":"Oslo"}]'
FUNCTION = {"name": "weather", "arguments": json.dumps(ARGUMENTS)}


def makers(result, is_error=False):
    """One turn with a tool call, as each maker spells it: request, call, result and answer."""
    error = {"error": "down"} if is_error else result

    def langchain(name, **fields):
        return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", name], "kwargs": fields}

    status = "error" if is_error else "success"
    tool_calls = [{"name": "weather", "args": ARGUMENTS, "id": "c", "type": "tool_call"}]
    return {
        "openai": [
            {"role": "user", "content": ASK},
            {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "function": FUNCTION}]},
            {"role": "tool", "tool_call_id": "c", "content": json.dumps(error)},
            {"role": "assistant", "content": f"<think>I do not know.</think>\n{ANSWER}", "tool_calls": []},
        ],
        "responses": [
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": ASK}]},
            {"type": "function_call", "call_id": "c", "id": "fc", **FUNCTION},
            {"type": "function_call_output", "call_id": "c", "output": "Error: down" if is_error else "wet"},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]},
        ],
        "anthropic": [
            {"role": "user", "content": ASK},
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c", "name": "weather", "input": ARGUMENTS}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "is_error": is_error}]},
            {
                "role": "assistant",
                "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": ANSWER}],
            },
        ],
        "gemini": [
            {"role": "user", "parts": [{"text": ASK}]},
            {"role": "model", "parts": [{"functionCall": {"name": "weather", "args": ARGUMENTS}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "weather", "response": error}}]},
            {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": ANSWER}]},
        ],
        "langchain": [
            {"type": "human", "data": {"content": ASK}},
            {
                "type": "ai",
                "content": "",
                "tool_calls": tool_calls,
                "additional_kwargs": {"function_call": FUNCTION},
            },
            langchain("ToolMessage", content="wet", tool_call_id="c", status=status),
            langchain("AIMessage", content=ANSWER),
        ],
        "opentelemetry": [
            {"role": "user", "parts": [{"type": "text", "content": ASK}]},
            {
                "role": "assistant",
                "parts": [{"type": "tool_call", "id": "c", "name": "weather", "arguments": ARGUMENTS}],
            },
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": error}]},
            {
                "role": "assistant",
                "parts": [{"type": "reasoning", "content": "Hm."}, {"type": "text", "content": ANSWER}],
            },
        ],
    }


MAKERS = makers({"rain": True})


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize("is_error", [False, True])
def test_each_makers_messages_give_the_same_turn(file, maker, is_error):
    said = makers({"rain": True}, is_error)[maker]
    for path in (file([{"messages": said}]), file(json.dumps(said, indent=1), "log.json")):
        (turn,) = read_dialogues(path).to_dicts()
        assert [turn[name] for name in ("user", "system", "intent", "slots")] == [
            ASK,
            ANSWER,
            "weather",
            SLOTS,
        ]
        assert turn.get("tool_error", False) == is_error


@pytest.mark.parametrize("maker", ["openai", "anthropic"])
def test_a_message_in_each_row_gives_the_same_turn(file, maker):
    rows = [message | {"chat_id": "a"} for message in makers({}, is_error=True)[maker]]
    turns = read_dialogues(file(rows)).select("user", "system", "intent", "slots", "tool_error")
    assert turns.rows() == [(ASK, ANSWER, "weather", SLOTS, True)]


@pytest.mark.parametrize(
    "reply",
    [
        *(messages[1] for messages in MAKERS.values()),
        {"choices": [{"message": MAKERS["openai"][1]}, {"message": MAKERS["openai"][3]}]},
        {"object": "response", "output": MAKERS["responses"][3:0:-2], "text": {"format": {"type": "text"}}},
        {"type": "message", **MAKERS["anthropic"][1]},
        {"candidates": [{"content": MAKERS["gemini"][1]}]},
        [{"type": "function", "function": FUNCTION}],
        FUNCTION,
    ],
)
def test_a_reply_as_intent_and_slots(reply):
    assert labels_in(pl.Series([json.dumps(reply)]))["name", "slots"].row(0) == ("weather", SLOTS)


def test_no_call_and_no_message():
    replies = [
        '{"role": "assistant", "content": "Hi."}',
        "[]",
        '{"type": "error", "error": {"code": 500}}',
        "weather",
        None,
    ]
    assert labels_in(pl.Series(replies))["name"].to_list() == [NO_CALL, None, None, "weather", None]
    assert labels_in(pl.Series("tool_calls", ["[]", None]))["name"].to_list() == [NO_CALL, NO_CALL]


def test_a_retry_that_works_is_no_error_but_a_third_try_is_a_loop():
    ask, call, failed, answer = makers({}, is_error=True)["openai"]
    worked = MAKERS["openai"][2]
    retried = read_dialogues([{"messages": [ask, call, failed, call, worked, answer]}])
    assert not {"tool_error", "tool_loop"} & {*retried.columns}
    looped = read_dialogues([{"messages": [ask, *[call, worked] * 3, answer, ask, answer]}])
    assert looped.select("tool_loop", "intent").rows() == [(True, "weather"), (False, NO_CALL)]


def test_a_call_is_a_reply():
    assert engagement.score([{"messages": MAKERS["openai"][:2]}]).turns["status"].to_list() == ["F"]


def test_the_last_of_two_tries_counts():
    tries = [{"role": "assistant", "content": text, "parent": "1"} for text in ("What?", ANSWER)]
    log = reading.load([{"messages": [{"role": "user", "content": ASK}, *tries]}])
    assert (log.turns["system"].to_list(), log.left_out.total()) == ([ANSWER], 1)


def model_calls(name, requests, window=None, has_id=True):
    """The calls of one dialogue. A request for the weather takes two."""
    history, rows = [], []

    def call(reply):
        start = [at for at, message in enumerate(history) if message["role"] == "user"][-(window or 0) :][0]
        row = {
            "timestamp": 1_700_000_000 + len(rows),
            "messages": history[start:],
            "choices": [{"message": reply}],
        }
        rows.append(row | ({"session_id": name} if has_id else {"id": f"{name}-{len(rows)}"}))
        history.append(reply)

    for at, request in enumerate(requests):
        history.append({"role": "user", "content": request})
        if request == ASK:
            call(MAKERS["openai"][1])
            history.append(MAKERS["openai"][2])
        call({"role": "assistant", "content": f"{name} {at}"})
    return rows


REQUESTS = st.lists(
    st.lists(st.sampled_from([ASK, "yes", "no"]), min_size=1, max_size=5), min_size=1, max_size=3
)


def turns_of(dialogues):
    return [
        (request, f"{name} {at}")
        for name, requests in enumerate(dialogues)
        for at, request in enumerate(requests)
    ]


@given(REQUESTS, st.sampled_from([None, 1, 2]), st.randoms())
def test_each_turn_counts_once_in_any_order_of_the_calls(dialogues, window, chance):
    rows = [row for name, requests in enumerate(dialogues) for row in model_calls(name, requests, window)]
    chance.shuffle(rows)
    turns = read_dialogues(rows).sort("dialogue_id", "turn")
    assert turns.select("user", "system").rows() == turns_of(dialogues)


@pytest.mark.parametrize("is_reversed", [False, True])
def test_calls_that_name_no_dialogue_are_linked_by_their_history(is_reversed):
    dialogues = [["yes", ASK, "no"], ["yes"], ["no", "no", ASK]]
    rows = [
        row for name, requests in enumerate(dialogues) for row in model_calls(name, requests, has_id=False)
    ]
    turns = read_dialogues(rows[::-1] if is_reversed else rows).sort("dialogue_id", "turn")
    assert turns.select("user", "system").rows() == turns_of(dialogues)
    assert turns["dialogue_id"].unique().sort().to_list() == ["0-0", "1-0", "2-0"]


@pytest.mark.parametrize("has_id", [False, True])
def test_a_stream_of_calls_scores_as_their_file_does(has_id):
    rows, watcher = model_calls("a", ["yes", ASK, "no"], has_id=has_id), Watcher()
    for row in rows:
        watcher.add(row)
    assert watcher.close().dialogues.rows() == engagement.score(rows).dialogues.rows()


def test_history_gives_the_turns_and_replies_that_no_call_has():
    rows = model_calls("a", ["one", "two", "three", "four"])
    expected = [(text, f"a {at}") for at, text in enumerate(["one", "two", "three", "four"])]
    assert read_dialogues(rows[:1:-1]).select("user", "system").rows() == expected
    requests = [{"session_id": "a", "messages": row["messages"]} for row in rows]
    assert read_dialogues(requests).select("user", "system").rows() == [*expected[:3], ("four", None)]


def test_history_is_let_go_while_files_are_read(file, monkeypatch):
    monkeypatch.setattr(reading, "_FEW_ROWS", 10)
    sizes, joined = [], reading._joined
    monkeypatch.setattr(
        reading, "_joined", lambda tables: sizes.append(sum(map(len, tables))) or joined(tables)
    )
    rows = model_calls("a", [f"say {at}" for at in range(30)])
    random.Random(0).shuffle(rows)
    turns = read_dialogues([file([row], f"{at}.jsonl") for at, row in enumerate(rows)])
    assert turns["user"].to_list() == [f"say {at}" for at in range(30)]
    assert sizes[0] <= 90


def test_json_that_a_user_typed_stays_text():
    reply = json.dumps({"role": "assistant", "content": "Valid."})
    rows = [{"chat_id": "a", "user": text, "response": reply} for text in ('{"a": 1}', "and this?", "[1]")]
    assert read_dialogues(rows).select("user", "system").rows() == [(row["user"], "Valid.") for row in rows]


@pytest.mark.parametrize("cell", ["hi", "[1]", '[{"content": "hi"}]', '[{"role": "user"'])
def test_a_cell_that_is_no_list_of_messages_is_a_bad_row(file, cell):
    with pytest.raises(
        InputError,
        match=r"log.jsonl:2: the conversation holds (no list of messages|a message that is not an object)",
    ):
        read_dialogues(file([{"messages": MAKERS["openai"]}, {"messages": cell}]))


def test_a_request_that_was_cut_short_is_a_bad_row():
    request = json.dumps({"messages": MAKERS["openai"][:1]})
    rows = [{"chat_id": "a", "input": cell, "output": ANSWER} for cell in (request, request[:-9])]
    with pytest.raises(InputError, match="row 2: the request holds an object that is cut short"):
        read_dialogues(rows)
