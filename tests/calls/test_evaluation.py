"""Tests of calls against logs, functions and servers."""

import json

import nludiv
import polars as pl
import pytest
from made_calls import ANSWERS, CALLS, LOG, MESSAGES, PROMPT, TOOLS, assistant, call, user
from nludiv import Endpoint, InputError
from servers import chat


@pytest.fixture
def tests():
    return nludiv.select(LOG, fraction=1, checked=True, method="random").tests.sort("turn", "step")


def from_the_log(body):
    return chat(**MESSAGES[len(body["messages"])])


@pytest.mark.parametrize("path", ["", "/v1"])
def test_a_server_gets_each_tests_own_request(serve, tests, path, tmp_path):
    server = serve(from_the_log)
    result = nludiv.evaluate(
        tests, Endpoint(server.url + path, concurrency=1), save_predictions=tmp_path / "p.csv"
    )
    assert [one.body for one in server.calls] == [
        {"messages": MESSAGES[:at], "tools": TOOLS} for at in ANSWERS
    ]
    assert ({one.path for one in server.calls}, result.irer) == ({"/v1/chat/completions"}, 0)
    assert nludiv.evaluate(tests, tmp_path / "p.csv").results.equals(result.results)


NEW = {"role": "system", "content": "Be brief."}


@pytest.mark.parametrize(
    ("given", "body"),
    [
        (TOOLS[:1], {"messages": MESSAGES[:2], "tools": TOOLS[:1]}),
        ({"messages": [NEW], "seed": 1}, {"messages": [NEW, MESSAGES[1]], "tools": TOOLS, "seed": 1}),
        ({"system": "Be brief."}, {"messages": [NEW, MESSAGES[1]], "tools": TOOLS}),
        ({"messages": MESSAGES[-2:]}, {"messages": [PROMPT, *MESSAGES[-2:], MESSAGES[1]], "tools": TOOLS}),
    ],
)
def test_the_users_tools_and_prompt_replace_the_tests(serve, tests, given, body):
    server = serve(lambda body: chat("No."))
    nludiv.evaluate(tests[:1], Endpoint(server.url, tools=given))
    assert server.calls[0].body == body


def test_a_function_gets_the_request_if_it_asks_and_no_later_step_if_not(tests, caplog):
    whole = nludiv.evaluate(tests, lambda texts, request: list(map(from_the_log, request)))
    assert (whole.summary["tests"], whole.irer) == (4, 0)
    first = nludiv.evaluate(tests, lambda texts: [CALLS[0] if "QX" in text else None for text in texts])
    assert (first.summary["tests"], first.summary["not_asked"], first.irer) == (2, 2, 0)
    assert "follow a tool's result" in caplog.text


def test_a_log_of_replayed_tests_is_joined_by_their_ids(tests):
    rows = tests["id", "request"].rows()
    log = [
        {"session_id": id, "request": request, "response": from_the_log(json.loads(request))}
        for id, request in rows
    ]
    assert nludiv.evaluate(tests, log).summary["failures"] == 0


def test_a_step_is_never_answered_by_another_one(tests):
    with pytest.raises(
        InputError, match=r"2 of the tests are not in the predictions.*follows a tool's result"
    ):
        nludiv.evaluate(tests, [{"text": MESSAGES[1]["content"], "tool_calls": CALLS[0]}, {"text": "Thanks"}])
    with pytest.raises(InputError, match="1 of the tests are not in the predictions"):
        nludiv.evaluate(tests, [{"id": "d", "messages": [*MESSAGES[:4], *MESSAGES[6:]]}])


def test_a_model_that_calls_nothing_at_all_fails(tests):
    log = [{"id": "d", "messages": [MESSAGES[1], assistant()]}]
    assert nludiv.evaluate(tests[:1], log).results["error"].to_list() == ["made no call, expected find"]


def test_an_answer_that_was_cut_short_is_a_stop(tests):
    log = [{"session_id": "d", "request": {"messages": MESSAGES[:2]}, "response": chat("I", "length")}]
    with pytest.raises(InputError, match="the answer to 1 of the tests is missing, or was cut short"):
        nludiv.evaluate(tests[:1], log)


def test_a_person_may_correct_the_calls_or_the_intent(caplog):
    picked = nludiv.select(LOG, fraction=1, method="random").tests.sort("turn", "step")
    edited = picked.with_columns(picked["calls"].scatter(0, "[]"), picked["intent"].scatter(3, "find"))
    result = nludiv.evaluate(edited, LOG).results
    assert result["review", "intent", "error"].rows()[::3] == [
        ("corrected", "no_call", "called find, expected no call"),
        ("corrected", "find", "intent no_call"),
    ]


def test_tests_of_intents_and_slots_meet_the_first_step_of_their_turn(tests):
    """As release 0.2 stored them."""
    old = tests.filter(step=1).drop("step", "calls", "request")
    for stored in (old, old.drop("dialogue_id", "turn"), old.select("text", "intent", "slots")):
        assert nludiv.evaluate(stored, LOG).summary["failures"] == 0


@pytest.mark.parametrize(
    ("broken", "fixed", "flags", "status"),
    [
        (5, 3, ["--fail-if-worse"], 0),
        (12, 1, ["--fail-if-worse"], 1),
        (1, 12, ["--fail-if-worse", "--min-difference", 0], 0),
        (3, 5, ["--min-difference", 0], 1),
        (3, 5, ["--min-difference", -0.05], 0),
        (3, 5, ["--min-difference", 5], 2),
    ],
)
def test_the_gates_allow_for_noise(cli, broken, fixed, flags, status):
    table = pl.DataFrame({"text": [f"request {at}" for at in range(100)]})
    row = pl.int_range(100)
    for name, is_wrong in {"tests": row < 0, "new": row < broken, "old": row >= 100 - fixed}.items():
        table.with_columns(intent=pl.when(is_wrong).then(pl.lit("b")).otherwise(pl.lit("a"))).write_csv(
            f"{name}.csv"
        )
    assert cli("evaluate", "tests.csv", "new.csv", "--baseline", "old.csv", *flags).status == status
    assert cli("evaluate", "tests.csv", "new.csv", *flags).status == 2


def test_every_output_says_what_differs(cli, tmp_path):
    nludiv.write_tests([{"text": "pay", "calls": [call("pay", amount=5)]}], "tests.jsonl")
    (tmp_path / "new.jsonl").write_text(json.dumps({"text": "pay", "tool_calls": [call("pay", amount=500)]}))
    run = cli("evaluate", "tests.jsonl", "new.jsonl", "-o", "f.csv", "--junit", "j.xml", "--report", "r.html")
    for text in (run.out, *((tmp_path / name).read_text() for name in ("f.csv", "j.xml", "r.html"))):
        assert "pay: amount is 500, expected 5" in text


def test_llama_cpp_takes_a_request_that_was_anthropics(llama, monkeypatch):
    """This proves the protocol. A model so small makes no calls worth judging."""
    monkeypatch.setenv("NLUDIV_API_KEY", "secret")
    use = {"type": "tool_use", "id": "toolu_1", "name": "find", "input": {"code": "QX"}}
    back = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "Sunday"}
    messages = [user("When is QX?"), {"role": "assistant", "content": [use]}, user([back]), assistant()]
    tools = [{"name": "find", "input_schema": TOOLS[0]["function"]["parameters"]}]
    log = [{"system": "Answer in one word.", "tools": tools, "messages": messages}]
    tests = nludiv.select(log, fraction=1, checked=True, method="random")
    changes = {"tools": tools, "temperature": 0, "stop": [" "]}
    result = nludiv.evaluate(tests, Endpoint(llama, "smol", tools=changes, timeout=600))
    assert result.results["predicted_calls"].count() == 2
