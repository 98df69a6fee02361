"""Tool calls as predictions, and the turns before a test."""

import json

import nludiv
import polars as pl
import pytest
from nludiv import InputError

EARLIER = [{"role": "user", "content": "book a table"}, {"role": "assistant", "content": "For two?"}]
TESTS = [
    {"id": "a", "text": "rain in Oslo?", "intent": "weather", "slots": {"city": "Oslo"}},
    {"id": "b", "text": "thanks", "intent": "no_call", "slots": {}},
    {
        "id": "c",
        "text": "rain and time in Rome",
        "intent": "time+weather",
        "slots": {"time.city": "Rome", "weather.city": "Rome"},
    },
    {"id": "d", "text": "yes", "intent": "book", "slots": {"seats": "2"}, "context": json.dumps(EARLIER)},
]
CALLS = [
    [("weather", {"city": "Oslo"})],
    [],
    [("weather", {"city": "Rome"}), ("time", {"city": "Rome"})],
    [("book", {"seats": 2})],
]


def listed(calls):
    return [{"type": "function", "function": {"name": n, "arguments": json.dumps(a)}} for n, a in calls]


def openai(calls):
    return {
        "role": "assistant",
        "content": None if calls else "Welcome!",
        "tool_calls": listed(calls) or None,
    }


def anthropic(calls):
    parts = [{"type": "tool_use", "id": "t", "name": name, "input": given} for name, given in calls]
    return {"role": "assistant", "content": [{"type": "text", "text": "Sure."}, *parts]}


def bare(calls):
    return [{"name": name, "arguments": given} for name, given in calls]


class FromAnSdk:
    def __init__(self, calls):
        self.model_dump = lambda: {"id": "r", "choices": [{"message": openai(calls)}]}


@pytest.mark.parametrize(
    "shape", [listed, openai, anthropic, bare, FromAnSdk, lambda calls: bare(calls) or None]
)
def test_a_function_may_answer_with_tool_calls(shape):
    result = nludiv.evaluate(TESTS, lambda texts: list(map(shape, CALLS)))
    assert (result.irer, result.ser) == (0, 0)


@pytest.mark.parametrize(
    ("column", "shape"),
    [
        ("tool_calls", lambda calls: listed(calls) or None),
        ("prediction", bare),
        ("response", anthropic),
        ("choices", lambda calls: [{"message": openai(calls)}]),
    ],
)
@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_a_file_may_hold_tool_calls(tmp_path, column, shape, suffix):
    rows = [{"id": test["id"], column: shape(calls)} for test, calls in zip(TESTS, CALLS, strict=True)]
    path = tmp_path / f"answers.{suffix}"
    if suffix == "csv":
        pl.DataFrame(
            [{**row, column: (row[column] and json.dumps(row[column])) or None} for row in rows]
        ).write_csv(path)
    else:
        path.write_text("\n".join(map(json.dumps, rows)))
    result = nludiv.evaluate(TESTS, path)
    assert (result.irer, result.ser) == (0, 0)


def test_wrong_missing_and_needless_calls_fail():
    wrong = [[("weather", {"city": "Bern"})], CALLS[0], CALLS[2][:1], []]
    result = nludiv.evaluate(TESTS, lambda texts: list(map(openai, wrong)))
    assert result.results["predicted_intent"].to_list() == ["weather", "weather", "weather", "no_call"]
    assert (result.irer, result.results["error"][0]) == (1, "wrong city")


def test_tests_may_be_written_as_calls_beside_the_models():
    rows = [
        {"text": test["text"], "expected_tool_calls": bare(calls), "tool_calls": listed(calls[:1])}
        for test, calls in zip(TESTS, CALLS, strict=True)
    ]
    result = nludiv.evaluate(rows)
    assert (result.failures["intent"].to_list(), result.slots["tests"].sum()) == (["time+weather"], 4)


def test_calls_that_cannot_be_read_are_no_prediction():
    with pytest.raises(InputError, match="row 2"):
        nludiv.evaluate(TESTS[:2], [{"id": "a", "tool_calls": "[]"}, {"id": "b", "tool_calls": "[{'name': "}])


def test_a_model_gets_the_earlier_turns_if_it_asks(cli, tmp_path, monkeypatch, caplog):
    seen = []

    def model(texts, context):
        seen.extend(context)
        return list(map(bare, CALLS))

    assert (nludiv.evaluate(TESTS, model).irer, seen) == (0, [[], [], [], EARLIER])
    nludiv.evaluate(TESTS, lambda texts: texts)
    assert "`context`, so it cannot see earlier turns. Tests that have some: 1" in caplog.text

    monkeypatch.syspath_prepend(tmp_path)
    nludiv.write_tests(TESTS, "tests.xlsx")
    (tmp_path / "agent.py").write_text(
        "def reply(texts, context):\n    return ['book' if c else None for c in context]"
    )
    assert cli("evaluate", "tests.xlsx", "--model", "agent:reply", "--json").json["intent_accuracy"] == 0.5


def test_earlier_turns_tell_equal_texts_apart():
    tests = [
        {"text": "yes", "intent": "book", "context": json.dumps(EARLIER)},
        {"text": "yes", "intent": "no_call"},
    ]
    assert nludiv.evaluate(tests, [tests[1], {**tests[0], "context": EARLIER}]).irer == 0


def test_a_log_of_dialogues_holds_its_models_predictions():
    log = [
        {"messages": [*EARLIER, {"role": "user", "content": test["text"]}, openai(calls)]}
        for test, calls in zip(TESTS, CALLS, strict=True)
    ]
    result = nludiv.evaluate(nludiv.select(log, fraction=1, method="random"), log)
    assert (result.unchecked, result.agreement, result.irer) == (5, 1, None)
