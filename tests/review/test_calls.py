"""Reviewing tests of tool calls, in headless Chromium."""

import json

import nludiv
import pytest
from made_calls import CALLS, LOG, MESSAGES, assistant, call
from nludiv import InputError
from nludiv.review.session import Session


def picked(path, **options):
    nludiv.write_tests(
        nludiv.select(LOG, fraction=1, method="random", **options).tests.sort("turn", "step"), path
    )
    return path


def press(page, *keys):
    """Presses each key, or types a text that is in a list."""
    for key in keys:
        page.keyboard.type(key[0]) if isinstance(key, list) else page.keyboard.press(key)
        page.wait_for_selector('body[aria-busy="false"]')


def stored(path):
    tests = nludiv.read_utterances(path)
    return list(zip(tests["review"], tests["intent"], map(json.loads, tests["calls"]), strict=True))


@pytest.mark.parametrize("suffix", ["jsonl", "xlsx", "csv", "parquet"])
def test_calls_are_corrected_by_keyboard(tmp_path, start, visit, suffix):
    page = visit(start(path := picked(tmp_path / f"tests.{suffix}")))
    assert page.locator(".argument").inner_text().split()[:2] == ["code", "string"]
    press(page, "/")
    assert all(
        words in page.inner_text("#request")
        for words in ("Today is Monday.", "Move a booking", '"default": 1')
    )
    press(page, "/", "1", "Enter")
    assert '{"day": "Sunday"}' in page.inner_text("#before")
    press(
        page, "ArrowLeft", "Enter", ["Saturday"], "Enter", "=", "1", ["12345678901234567"], "Enter", "Enter"
    )
    press(
        page,
        ["mo"],
        "Enter",
        "ArrowRight",
        "ArrowRight",
        "Enter",
        ["7"],
        "Enter",
        "ArrowRight",
        "ArrowRight",
        "*",
        "Enter",
    )
    press(page, "2", "+", "Enter")
    assert stored(path) == [
        ("corrected", "no_call", []),
        ("corrected", "move", [call("move", code="QX", day="Saturday", seats=12345678901234567)]),
        ("corrected", "move", [call("move", code="7") | {"free": ["code"]}]),
        ("ok", "no_call", []),
    ]
    assert json.loads(nludiv.read_utterances(path)["also_right"][3]) == [[call("find")]]
    assert nludiv.evaluate(path, LOG).summary["failures"] == 3


def test_to_free_an_argument_corrects_nothing(tmp_path, start, visit):
    page = visit(start(path := picked(tmp_path / "tests.jsonl")))
    press(page, "Enter", "ArrowLeft", "*", "Enter")
    assert stored(path)[:2] == [("ok", "find", CALLS[0]), ("ok", "move", [CALLS[1][0] | {"free": ["day"]}])]


def test_a_failed_answer_is_accepted_as_right_too(tmp_path, start, visit):
    path, failures = picked(tmp_path / "tests.jsonl", checked=True), tmp_path / "failures.csv"
    new = [
        {"id": "d", "messages": [*MESSAGES[:4], assistant(call("move", code="QX", day="Fri")), *MESSAGES[5:]]}
    ]
    nludiv.evaluate(path, new).write_failures(failures)
    page = visit(start(path, failures=failures))
    assert (page.inner_text("#place"), 'day: "Fri"' in page.inner_text("#answers")) == ("Test 1 of 1", True)
    press(page, "+", "Enter")
    assert [nludiv.evaluate(path, log).summary["failures"] for log in (LOG, new)] == [0, 0]
    with pytest.raises(InputError, match="takes the table of failures"):
        Session(path, {}, failures=path)


def test_the_longest_call_of_a_real_log_needs_no_scrolling(shared, tmp_path, start, visit):
    steps = nludiv.read_utterances(shared / "data/calls/tau/airline.jsonl.gz")
    nludiv.write_tests(steps[steps["calls"].str.len_chars().arg_max()], tmp_path / "tests.jsonl")
    page = visit(start(tmp_path / "tests.jsonl"))
    call_box, card = (page.locator(name).bounding_box() for name in ("#calls", "#item"))
    assert call_box["y"] + call_box["height"] < card["y"] + card["height"]
    assert page.evaluate(
        "[...document.querySelectorAll('textarea')].every(box => box.scrollHeight <= box.offsetHeight)"
    )
