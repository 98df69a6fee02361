"""The risk of tool calls."""

import nludiv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_calls import TOOLS, assistant, call, result, tool, user
from nludiv.dialogues.reading import load
from nludiv.dialogues.steps import Steps
from nludiv.reference import doubts

WORDS = st.sampled_from(
    ["book", "Booking", "table", "tables", "Oslo", "NY", "03", "3", "250", "red", "darkBlue"]
)
TEXTS = st.lists(WORDS, min_size=1, max_size=4).map(" ".join)
KEYS = st.sampled_from("xy")
VALUES = st.recursive(
    TEXTS | st.sampled_from([None, True, 3, 3.0, 250, 2.5, "word " * 15, "word " * 16]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner),
    max_leaves=3,
)
PLAIN = st.fixed_dictionaries(
    {},
    optional={
        "type": st.sampled_from(["string", "number", "boolean", "array"]),
        "default": st.sampled_from(["red", 250]),
        "enum": st.just(["red", "darkBlue", "Oslo"]),
        "description": TEXTS,
    },
)
SCHEMAS = st.fixed_dictionaries(
    {"properties": st.dictionaries(KEYS, PLAIN), "required": st.lists(KEYS, max_size=1)}
)
NAMES = st.sampled_from(["bookTable", "paint"])
FUNCTIONS = st.fixed_dictionaries({"name": NAMES, "parameters": SCHEMAS}, optional={"description": TEXTS})
STEPS = st.tuples(
    st.lists(st.fixed_dictionaries({"name": NAMES, "arguments": st.dictionaries(KEYS, VALUES)}), max_size=2),
    st.lists(FUNCTIONS, max_size=2, unique_by=lambda function: function["name"]),
    TEXTS,
    TEXTS,
)


@settings(max_examples=50, deadline=None)
@given(st.lists(STEPS, min_size=10, max_size=10))
def test_the_surprise_equals_the_references(drawn):
    log = [
        {"id": at, "system": prompt, "tools": tools, "messages": [user(text), assistant(*calls)]}
        for at, (calls, tools, prompt, text) in enumerate(drawn)
    ]
    turns = load(log, steps := Steps(are_required=True)).turns.sort("dialogue_id")
    found = steps.doubts(turns["_steps"].list.first())["surprise"].to_list()
    assert found == pytest.approx([doubts.surprise(*step) for step in drawn], abs=1e-5)


def asked(text, *calls, before=(), tools=TOOLS):
    return {"tools": tools, "messages": [user(text), *before, assistant(*calls)]}


def test_the_picks_are_the_calls_that_their_requests_do_not_bear_out():
    codes = [a + b for a in "ABCDEF" for b in "GHIJ"]
    log = [asked(f"find {code} {code.lower()}{code}", call("find", code=code)) for code in codes]
    log += [
        asked("move AG for me", call("move", code="AG", day="Friday")),
        asked("move my booking BH", call("move", code="BH")),
        asked("could you find that booking under ZZ"),
        asked(
            "shift it, move it",
            call("move", code="CI", day="Zürich"),
            before=[assistant(call("find")), result('["CI", "Z\\u00fcrich"]')],
        ),
    ]
    tests = nludiv.select(log, method="risk", size=4).tests
    assert tests.filter(step=2).is_empty()
    assert {row["messages"][0]["content"] for row in log[-4:]} == {*tests["text"]}
    assert tests.filter(intent="no_call")["suggested_intent"].to_list() == ["find"]


def test_only_a_tool_on_offer_is_suggested():
    def log(tools):
        usual = [
            asked(f"what is the weather in town {at}", call("weather"), tools=[tool("weather")])
            for at in range(30)
        ]
        others = [asked(f"please ring bell {at}", call("ring"), tools=[tool("ring")]) for at in range(30)]
        return [*usual, *others, asked("what is the weather in town", call("ring"), tools=tools)]

    for tools, suggested in (([tool("ring")], None), ([tool("ring"), tool("weather")], "weather")):
        tests = nludiv.select(log(tools), method="risk", size=4).tests
        assert tests.filter(text="what is the weather in town")["suggested_intent"].item() == suggested


def test_covering_the_intents_takes_at_most_half_and_a_rare_one_gets_no_suggestion():
    colours = ["red", "green", "blue", "black", "white", "pink"]
    log = [{"text": f"paint wall {at} {colour}", "intent": "paint"} for at in range(20) for colour in colours]
    log += [{"text": f"ring bell {at} now", "intent": "ring"} for at in range(100)]
    log += [{"text": f"paint door {colour}", "intent": f"rare_{colour}"} for colour in colours]
    tests = nludiv.select(log, method="risk", size=4).tests
    assert tests["intent"].str.starts_with("rare").sum() > 2
    assert tests.filter(tests["intent"].str.starts_with("rare"))["suggested_intent"].count() == 0
    # The plan would give the two busiest intents a test each, however safe they look.
    assert "ring" not in tests["intent"]


def test_a_call_that_its_tool_answered_with_an_error_is_risky():
    def dialogue(code, outcome):
        said = [
            user(f"Find booking {code}"),
            assistant(call("find", code=code)),
            result(outcome),
            assistant(),
        ]
        return {"id": code, "tools": TOOLS, "messages": said}

    log = [dialogue(f"Q{at}", "Error: no such booking" if at == 7 else "Sunday") for at in range(20)]
    riskiest = nludiv.select(log, method="risk", size=4).tests.sort("risk").row(-1, named=True)
    assert (riskiest["dialogue_id"], riskiest["intent"]) == ("Q7", "find")
    assert riskiest["risk"] >= 0.6
