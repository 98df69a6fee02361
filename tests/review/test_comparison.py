"""A blind review of two models' answers, and the keys for doubts, in headless Chromium."""

import nludiv
import polars as pl
import pytest
from made_calls import TOOLS, assistant, call, user


def press(page, *keys):
    for key in keys:
        page.keyboard.type(key[0]) if isinstance(key, list) else page.keyboard.press(key)
        page.wait_for_selector('body[aria-busy="false"]')


def test_the_page_says_when_the_answer_is_clear(tmp_path, start, visit):
    log = pl.DataFrame(
        {"text": [f"play thing {at}" for at in range(200)], "intent": "stop", "confidence": 0.123}
    )
    nludiv.sample(log, against=log.with_columns(intent=pl.lit("play")), size=40).write(
        path := tmp_path / "c.xlsx"
    )
    page = visit(start(path))
    assert not any(word in page.inner_text("#work") for word in ("candidate", "log", "0.123"))
    press(page, "Enter")
    decisions = 0
    while not page.inner_text("#conclusion") and decisions < 40:
        decisions += 1
        press(page, "1" if "play" in page.locator(".rivals section").first.inner_text() else "2")
    assert (8 <= decisions <= 14, "the candidate is better" in page.inner_text("#conclusion")) == (True, True)
    result = nludiv.evaluate(path)
    assert (result.summary["fixed"], result.summary["difference"], result.p_value < 0.05) == (
        decisions,
        1,
        True,
    )


def test_both_and_neither_for_calls(tmp_path, start, visit):
    def log(day):
        return [
            {
                "id": code,
                "tools": TOOLS,
                "messages": [user(f"Move {code}"), assistant(call("move", code=code, day=day))],
            }
            for code in "ABC"
        ]

    nludiv.sample(log("Monday"), against=log("Friday")).write(path := tmp_path / "c.jsonl")
    page = visit(start(path))
    assert sorted(page.locator(".rivals mark").all_inner_texts()) == ['"Friday"', '"Monday"']
    press(page, "/")
    assert "Move a booking" in page.inner_text("#request")
    press(page, "/", "b", "n", "1", "Enter", "2")
    tests = nludiv.read_utterances(path)
    assert tests["review", "intent"].rows() == [
        ("both", "move"),
        ("corrected", "no_call"),
        ("corrected", "move"),
    ]
    summary = nludiv.evaluate(path).summary
    assert (summary["still_failing"], summary["fixed"] + summary["broken"]) == (1, 1)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_doubt_a_note_and_a_value_that_stands_twice(tmp_path, start, visit, suffix):
    log = [
        {"text": "two for two", "intent": "book", "slots": {"people": "two"}},
        {"text": "hm", "intent": "stop"},
    ]
    tests = nludiv.select(log, fraction=1, method="random").tests.sort("intent")
    nludiv.write_tests(tests, path := tmp_path / f"t.{suffix}")
    page = visit(start(path))
    press(page, "ArrowLeft", "1", "Enter", ";", ["ask Ann; soon."], "Enter", ".")
    stored = nludiv.read_utterances(path)
    assert stored["slots"][0].to_list() == [{"name": "people", "value": "two", "start": 8, "end": 11}]
    assert stored["review", "review_note"].rows() == [("ok", None), ("unsure", "ask Ann; soon.")]


def test_the_riskiest_come_first_and_only_the_given_intents_are_offered(tmp_path, start, visit):
    tests = pl.DataFrame(
        {"text": ["a", "b"], "intent": "typo", "frame": "x", "risk": [0.1, 0.9], "review": "to check"}
    )
    tests.write_csv(path := tmp_path / "t.csv")
    page = visit(start(path, labels=[{"text": "go", "intent": "play"}]))
    assert (page.inner_text("#text"), page.locator("#choices bdi").all_inner_texts()) == ("b", ["play"])
