"""Every shape of log gives the same steps, each with the request that the model got."""

import json

import nludiv
import pytest
from made_calls import ANSWERS, CALLS, LOG, MESSAGES, PROMPT, TOOLS, assistant, call, result, user
from nludiv import InputError
from servers import chat

FUNCTIONS = [tool["function"] for tool in TOOLS]
SAID = MESSAGES[1:]


def calls_of(message):
    listed = message.get("tool_calls", [])
    return [(one["id"], one["function"]["name"], json.loads(one["function"]["arguments"])) for one in listed]


def anthropic(message):
    if message["role"] == "tool":
        return user(
            [
                {
                    "type": "tool_result",
                    "tool_use_id": "c0",
                    "content": [{"type": "text", "text": message["content"]}],
                }
            ]
        )
    uses = [
        {"type": "tool_use", "id": id, "name": name, "input": given} for id, name, given in calls_of(message)
    ]
    return {"role": message["role"], "content": uses or message["content"]}


def gemini(message):
    if message["role"] == "tool":
        return {
            "role": "user",
            "parts": [{"functionResponse": {"name": "?", "response": message["content"]}}],
        }
    parts = [{"functionCall": {"name": name, "args": given}} for _, name, given in calls_of(message)]
    return {
        "role": message["role"].replace("assistant", "model"),
        "parts": parts or [{"text": message["content"]}],
    }


def item(message):
    if message["role"] == "tool":
        return {"type": "function_call_output", "call_id": "c0", "output": message["content"]}
    for id, name, given in calls_of(message):
        return {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(given)}
    return {"type": "message", **message}


def response(number, at):
    new = [item(MESSAGES[at - 1])]
    request = {
        "instructions": PROMPT["content"],
        "input": new,
        "tools": [{"type": "function", **f} for f in FUNCTIONS],
    }
    answer = {"id": f"r{number}", "object": "response", "status": "completed", "output": [item(MESSAGES[at])]}
    return {
        "request": request | ({"previous_response_id": f"r{number - 1}"} if number else {}),
        "response": answer,
    }


def span(number, at):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.conversation.id": "d",
        "gen_ai.input.messages": json.dumps(MESSAGES[:at]),
        "gen_ai.output.messages": json.dumps([MESSAGES[at]]),
        "gen_ai.tool.definitions": json.dumps(TOOLS),
    }
    start = f"2025-01-01T10:00:0{number}Z"
    return {
        "trace_id": f"t{number // 3}",
        "span_id": f"s{number}",
        "name": "chat",
        "start_time": start,
        "attributes": attributes,
    }


def model_call(at):
    return {
        "session_id": "d",
        "request": {"messages": MESSAGES[:at], "tools": TOOLS},
        "response": chat(**MESSAGES[at]),
    }


SHAPES = {
    "openai": LOG,
    "model calls": list(map(model_call, ANSWERS)),
    "anthropic": [
        {
            "system": [{"type": "text", "text": PROMPT["content"]}],
            "tools": [
                {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]}
                for f in FUNCTIONS
            ],
            "messages": list(map(anthropic, SAID)),
        }
    ],
    "gemini": [
        {
            "systemInstruction": {"parts": [{"text": PROMPT["content"]}]},
            "tools": [
                {"functionDeclarations": json.loads(json.dumps(FUNCTIONS).replace('"string"', '"STRING"'))}
            ],
            "contents": list(map(gemini, SAID)),
        }
    ],
    "responses": [response(number, at) for number, at in enumerate(ANSWERS)],
    "spans": [span(number, at) for number, at in enumerate(ANSWERS)],
    "a message in each row": [{"chat_id": "d", "tools": TOOLS, **message} for message in MESSAGES],
}


def plain(messages):
    """Messages without what each maker spells in its own way. A result must name the call before it."""
    for before, message in zip([{}, *messages], messages, strict=False):
        assert message["role"] != "tool" or message["tool_call_id"] == calls_of(before)[0][0]
    return [(m["role"], m["content"], [own[1:] for own in calls_of(m)]) for m in messages]


@pytest.fixture
def written(tmp_path):
    def write(rows, name="log.jsonl"):
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
        return tmp_path / name

    return write


@pytest.mark.parametrize("shape", SHAPES)
def test_each_call_of_the_model_is_a_step_with_its_whole_request(written, shape):
    path = written(SHAPES[shape])
    steps = nludiv.read_utterances(path)
    requests = list(map(json.loads, steps["request"]))
    assert (list(map(json.loads, steps["calls"])), steps["step"].to_list()) == (CALLS, [1, 2, 3, 1])
    assert [plain(request["messages"]) for request in requests] == [plain(MESSAGES[:at]) for at in ANSWERS]
    assert [request["tools"] for request in requests] == [TOOLS] * 4
    # The log passes its own tests, and answers those of another shape under another name.
    for tests in (path, written(LOG, "other.jsonl")):
        picked = nludiv.select(tests, fraction=1, checked=True, method="random")
        if tests == path or shape in ("openai", "model calls", "spans"):
            assert nludiv.evaluate(picked, path).summary["failures"] == 0


def test_openais_own_messages_stay_as_they_are():
    messages = [
        user(" hi \n") | {"name": "ann"},
        assistant(call("find", code="é")),
        result("x") | {"name": "find"},
    ]
    log = [
        {
            "tool_choice": "required",
            "tools": TOOLS,
            "messages": [*(m | {"label": "F"} for m in messages), assistant()],
        }
    ]
    request = json.loads(nludiv.read_utterances(log)["request"][-1])
    assert request == {"messages": messages, "tools": TOOLS, "tool_choice": "required"}


def test_history_that_a_call_only_repeats_is_no_test_and_a_retry_counts_once():
    failed = model_call(4) | {"response": {"error": {"message": "overloaded"}}}
    steps = nludiv.read_utterances([failed, model_call(4)])
    assert steps["step", "intent"].rows() == [(2, "move")]
    assert nludiv.read_utterances([model_call(8)])["text"].to_list() == ["Thanks"]


def test_a_call_with_no_result_is_not_replayed():
    messages = [
        user("a"),
        assistant(call("find")) | {"content": "Wait."},
        user("b"),
        result("late"),
        assistant(),
    ]
    request = json.loads(nludiv.read_utterances([{"messages": messages}])["request"][-1])
    assert request["messages"] == [user("a"), assistant(text="Wait."), user("b")]


def test_a_table_of_turns_has_a_step_for_each():
    rows = [
        {"chat_id": 1, "user": "Find QX", "bot": "Sunday.", "tool_calls": [call("find", code="QX")]},
        {"chat_id": 1, "user": "Thanks", "bot": "Bye.", "tool_calls": None},
    ]
    last = nludiv.read_utterances(rows).row(1, named=True)
    assert (last["calls"], json.loads(last["request"])) == (
        "[]",
        {"messages": [user("Find QX"), assistant(text="Sunday."), user("Thanks")]},
    )


def test_a_column_that_counts_calls_is_no_column_of_calls():
    table = nludiv.read_utterances([{"text": "hi", "intent": "greet", "calls": 3}])
    assert table.select("intent", "source_calls").rows() == [("greet", 3)]


def test_requests_merge_by_their_text_and_their_tools(caplog):
    def asked(answer, tools):
        return {"tools": tools, "messages": [user("yes"), assistant(*answer)]}

    log = [
        asked(CALLS[0], TOOLS),
        asked(CALLS[0], TOOLS[::-1]),
        asked(CALLS[1], TOOLS),
        asked(CALLS[0], TOOLS[:1]),
    ]
    picked = nludiv.select(log, fraction=1, method="random")
    assert sorted(picked.tests["intent", "count"].rows()) == [("find", 1), ("find", 2), ("move", 1)]
    again = nludiv.select(log, fraction=1, method="random", keep=picked.tests[:2])
    assert sorted(again.tests["id", "count"].rows()) == sorted(picked.tests["id", "count"].rows())
    with pytest.raises(InputError, match="every candidate is among the excluded"):
        nludiv.select(log, exclude=[{"text": "Yes!"}])


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "tsv", "xlsx", "parquet"])
def test_tests_survive_every_table_format(tmp_path, suffix):
    picked = nludiv.select(LOG, fraction=1, method="random")
    picked.write(path := tmp_path / f"tests.{suffix}")
    back = nludiv.read_utterances(path)
    for name in ("calls", "request", "guessed_calls"):
        assert list(map(json.loads, back[name])) == list(map(json.loads, picked.tests[name]))
    result = nludiv.evaluate(path, LOG)
    assert (result.unchecked, result.agreement) == (4, 1)
    if suffix == "jsonl":
        assert json.loads(path.read_text().splitlines()[0])["request"]["tools"] == TOOLS


@pytest.mark.parametrize("name", ["tests.yml", "tests.conll", "tests.clu.json", "tests.xlsx"])
def test_a_format_that_cannot_hold_them_names_json_lines(tmp_path, name):
    log = [{"messages": [{"role": "system", "content": "Be kind. " * 4000}, *MESSAGES]}]
    with pytest.raises(InputError, match="write JSON Lines"):
        nludiv.select(log, checked=True, method="random").write(tmp_path / name)


def test_a_sample_and_the_failures_have_steps_too():
    sample = nludiv.sample(LOG, size=4, checked=True)
    assert nludiv.evaluate(sample, LOG).production.filter(rate="irer")["estimate"].item() == 0
    log = [{"tools": TOOLS, "messages": [*MESSAGES[:6], assistant(text="Sorry, I didn't understand.")]}]
    tests = nludiv.select_failures(log, method="random").tests.sort("step")
    assert [json.loads(cell)["messages"] for cell in tests["request"]] == [
        MESSAGES[:at] for at in ANSWERS[:3]
    ]
