"""Calls are compared as calls."""

import json

import nludiv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_calls import call, tool, user
from nludiv import InputError
from nludiv.reference.calls import equal_calls

TOOLS = [
    tool(
        "a",
        required=["x"],
        x={"default": 1},
        y={"default": "Oslo"},
        z={"properties": {"x": {"default": True}}, "items": {"properties": {"y": {"default": 1}}}},
    )
]
TEXT = "from New  York to oslo."
SCALARS = [None, True, 1, 1.0, 1.5, "1", "Oslo", "OSLO", "newyork", "New York", "os", "OS", "", " "]
MOMENTS = ["2025-05-03T12:00:00Z", "2025-05-03 14:00+02:00", "2025-05-03T12:00", "2025-05-03 12:00:00.0"]
KEYS = st.sampled_from("xyz")
VALUES = st.recursive(
    st.sampled_from(SCALARS + MOMENTS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=3,
)


def errors(pairs, tools=TOOLS, text=TEXT, **more):
    request = json.dumps({"messages": [user(text)], "tools": tools})
    tests = [{"text": text, "calls": json.dumps(right), "request": request, **more} for right, _ in pairs]
    result = nludiv.evaluate(tests, lambda texts: [own for _, own in pairs], mask=False)
    return result.results["error"].to_list()


@st.composite
def near_pairs(draw):
    """Right calls and an answer, which differ in few enough places to be equal now and then."""
    one = st.fixed_dictionaries({"name": st.sampled_from("aab"), "arguments": st.dictionaries(KEYS, VALUES)})
    right = draw(st.lists(one, max_size=3))
    changes = st.dictionaries(KEYS, VALUES, max_size=1)
    own = [{**c, "arguments": c["arguments"] | draw(changes)} for c in draw(st.permutations(right))]
    sides = draw(st.permutations([right, own + draw(st.sampled_from([[], [], [], own[:1]]))]))
    free = st.lists(st.sampled_from(["x", "y", "z.x"]), max_size=1)
    return [{**c, "free": draw(free)} for c in sides[0]], sides[1]


@settings(max_examples=60, deadline=None)
@given(st.lists(near_pairs(), min_size=15, max_size=15))
def test_verdicts_equal_the_references(pairs):
    schemas = {"a": TOOLS[0]["function"]["parameters"]}
    assert [not error for error in errors(pairs)] == [equal_calls(*pair, schemas, [TEXT]) for pair in pairs]


def test_every_pair_of_plain_values_is_judged_as_the_reference_does():
    pairs = [([call("a", y=a)], [call("a", y=b)]) for a in SCALARS + MOMENTS for b in SCALARS + MOMENTS]
    wanted = [equal_calls(*pair, {"a": TOOLS[0]["function"]["parameters"]}, [TEXT]) for pair in pairs]
    assert ([not error for error in errors(pairs)], sum(wanted)) == (wanted, 32)


@pytest.mark.parametrize(
    ("right", "own", "error"),
    [
        ([call("pay", amount=5)], [call("pay", amount=500)], "pay: amount is 500, expected 5"),
        ([call("pay", amount=5)], [call("pay", amount="5")], 'pay: amount is "5", expected 5'),
        ([call("pay", amount=5)], [call("pay")], "pay: amount is missing, expected 5"),
        ([call("pay")], [call("pay", to={"n": 1})], 'pay: to is {"n":1}, expected none'),
        ([call("pay", to=[{"n": 1}])], [call("pay", to=[{"n": 2}])], "pay: to[0].n is 2, expected 1"),
        (
            [call("pay", n=2**53 + 1)],
            [call("pay", n=2.0**53)],
            "pay: n is 9007199254740992.0, expected 9007199254740993",
        ),
        ([call("pay")], [call("pay"), call("pay")], "made an extra call of pay"),
        ([call("pay"), call("ring")], [call("pay")], "left out a call of ring"),
        ([call("pay")], [call("Pay")], "called Pay, expected pay"),
        ([call("pay")], [], "made no call, expected pay"),
        ([], [call("pay")], "called pay, expected no call"),
        (
            [call("pay")],
            [{"name": "pay", "arguments": '{"to":'}],
            r'pay: the arguments are not valid JSON: "{\"to\":"',
        ),
    ],
)
def test_a_failure_says_what_differs(right, own, error):
    assert errors([(right, own)]) == [error]


def test_a_free_argument_does_not_take_the_call_that_another_needs():
    right = [call("b", to="Ann") | {"free": ["to"]}, call("b", to="Bo")]
    assert errors([(right, [call("b", to="Bo"), call("b", to="Cy")])]) == [None]


def test_defaults_are_found_behind_references():
    schema = {
        "$defs": {"Seat": {"properties": {"row": {"default": 1}}}, "Loop": {"$ref": "#/$defs/Loop"}},
        "properties": {
            "seat": {"anyOf": [{"$ref": "#/$defs/Seat"}, {"type": "null"}]},
            "x": {"$ref": "#/$defs/Loop"},
        },
    }
    pairs = [([call("b", seat={}, x=1)], [call("b", seat={"row": row}, x=1)]) for row in (1, 2)]
    assert errors(pairs, [{"name": "b", "input_schema": schema}]) == [None, "b: seat.row is 2, expected 1"]


def test_an_answer_that_is_also_right_passes_and_is_no_confusion():
    tests = [{"text": "hi", "calls": [call("a")], "also_right": [[], [call("b", n=1)]]}] * 3
    result = nludiv.evaluate(tests, lambda texts: [[], [call("b", n=1)], [call("b", n=2)]])
    assert result.results["error"].to_list() == [None, None, "called b, expected a"]
    assert result.confusions.rows() == [("a", "b", 1)]


def test_the_figures_by_argument_follow_the_verdicts():
    request = {"messages": [user(TEXT)], "tools": TOOLS}
    tests = [{"text": TEXT, "calls": [call("a", x=5)], "request": request}] * 2
    result = nludiv.evaluate(tests, lambda texts: [[call("a", x=5, y="Oslo")], [call("a", x=6)]])
    assert (result.ser, result.intent_accuracy, result.slots["name", "recall"].rows()) == (
        0.5,
        1,
        [("x", 0.5)],
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"calls": '[{"name": "a", "arguments": {'}, "row 2: 'calls' holds an object that is cut short"),
        ({"calls": "pay(5)"}, "row 2: 'calls' holds no list of calls"),
        ({"calls": json.dumps([call("a")] * 501)}, "more than 500 tool calls"),
        ({"also_right": "yes"}, "row 2: 'also_right' holds no list of calls"),
        ({"request": '{"messages": [{"role": "us'}, "row 2: 'request' holds an object that is cut short"),
    ],
)
def test_a_test_that_cannot_be_read_is_a_bad_row(cells, message):
    good = {"text": "hi", "calls": "[]"}
    with pytest.raises(InputError, match=message):
        nludiv.evaluate([good, good | cells], lambda texts: [[], []])
