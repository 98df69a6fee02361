"""The review page, in headless Chromium."""

import re
import subprocess
import sys
from urllib.parse import urlsplit

import httpx2
import nludiv
import polars as pl
import pytest
from nludiv import InputError
from nludiv.review.server import Server
from nludiv.review.session import Session
from nludiv.testsets import states

HOSTILE = '<img src=x onerror="document.title=1"></script><b>{{ 7*7 }}'
TESTS = [
    {"text": "play [song : Help]", "intent": "play_music", "suggested_intent": "play_music"},
    {"text": "wake me at six", "intent": "play_music", "suggested_intent": "set_alarm"},
    {"text": "fly to New York", "intent": "book_flight"},
    {"text": "asdf", "intent": "set_alarm"},
    {"text": "rain in [city : Oslo]", "intent": "book_flight"},
    {"text": "is it cold", "intent": "get_weather"},
]


@pytest.fixture
def path(tmp_path):
    return picked(tmp_path / "tests.xlsx", TESTS)


def picked(path, tests):
    nludiv.write_tests(states.as_picked(nludiv.read_utterances(tests), checked=False), path)
    return path


def press(page, *keys):
    """Presses keys without waiting between them, as a quick reviewer does."""
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector("body[aria-busy=false]", state="attached")
    return page


def slots(path):
    return [[tuple(slot.values()) for slot in row] for row in nludiv.read_utterances(path)["slots"].to_list()]


def test_a_set_is_reviewed_by_keyboard_alone_and_a_killed_server_loses_nothing(visit, start, path):
    command = [sys.executable, "-m", "nludiv", "review", path, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page = visit(re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())[0])
            press(page, "Enter")
            press(page, "1", "Enter")
            press(page, "ArrowLeft", "Shift+ArrowLeft", *"cit", "Enter", "Enter")
            assert page.inner_text("#text") == "asdf"
        finally:
            process.kill()
    tests = nludiv.read_utterances(path)
    assert tests["review"].to_list() == ["ok", "corrected", "corrected", *["to check"] * 3]
    assert tests["intent"][1] == "set_alarm"
    assert slots(path)[2] == [("city", "New York", 7, 15)]
    assert "has stopped" in press(page, "Enter").inner_text("#alert")
    assert page.inner_text("#text") == "asdf"

    page = visit(start(path))
    assert (page.inner_text("#text"), page.inner_text("#reviewed"), page.inner_text("#wrong")) == (
        "asdf",
        "3of 6",
        "267%",
    )
    press(page, "Delete", "Space", "Enter")
    assert page.inner_text("#end h2") == "1 skipped"
    press(page, "Space", *"weath", "Enter", "Enter")
    assert page.inner_text("#end h2") == "Every test is reviewed"
    tests = nludiv.read_utterances(path)
    assert tests.select("intent", "review").rows()[3:] == [
        ("set_alarm", "rejected"),
        ("get_weather", "corrected"),
        ("get_weather", "ok"),
    ]


def test_undo_takes_back_a_change_and_then_a_decision(visit, start, path):
    page = press(visit(start(path)), "Delete", "1")
    assert page.inner_text("#intent") == "set_alarm"
    assert press(page, "Control+z").inner_text("#intent") == "play_music"
    assert press(page, "Control+z").inner_text("#text") == "play Help"
    assert set(nludiv.read_utterances(path)["review"]) == {"to check"}


def test_a_typo_and_a_hasty_enter_make_no_intent(visit, start, path):
    page = press(visit(start(path)), *"set_alram", "Enter", "Enter", "Enter", "Enter")
    assert page.inner_text("#intent") == "play_music"
    assert set(nludiv.read_utterances(path)["review"]) == {"to check"}
    press(page, "Escape", *"faq-2", "Enter", "y", "Enter")
    assert nludiv.read_utterances(path)["intent"][0] == "faq-2"
    assert "faq-2" in page.inner_text("#choices")


def test_a_held_key_decides_one_test(visit, start, path):
    page = visit(start(path))
    for _ in range(4):
        page.keyboard.down("Enter")
        press(page)
    assert nludiv.read_utterances(path)["review"].to_list().count("ok") == 1


def test_slots_keep_their_spans_after_emoji_and_from_right_to_left(visit, start, tmp_path):
    texts = ["👩‍👩‍👧 🍕 to Oslo", "😀 טוס אל תל אביב מחר", "𠮷野家 去北京", "to [city : Rome] 🍕"]
    path = picked(tmp_path / "tests.csv", [{"text": text, "intent": "go"} for text in texts])
    page = visit(start(path))
    box = page.evaluate("""() => {
        const range = new Range(), text = document.getElementById("text").firstChild;
        range.setStart(text, text.length - 3);
        range.setEnd(text, text.length - 1);
        return range.getBoundingClientRect().toJSON();
    }""")
    page.mouse.move(box["left"], box["top"] + 10)
    page.mouse.down()
    page.mouse.move(box["right"], box["top"] + 10)
    page.mouse.up()
    press(page, "1", "Enter")
    press(page, *["ArrowLeft"] * 4, "Shift+ArrowLeft", "1", "Enter")
    press(page, "Alt+ArrowLeft", "Alt+Shift+ArrowLeft", "1", "Enter")
    press(page, "ArrowRight", "ArrowRight", "Delete", "=", "1", *"Roma", "Enter", "Enter")
    assert slots(path) == [
        [("city", "Oslo", 11, 15)],
        [("city", "תל אביב", 9, 16)],
        [("city", "北京", 5, 7)],
        [("city", "Roma", None, None)],
    ]


def test_users_text_stays_text(visit, start, tmp_path):
    slot = {"name": HOSTILE, "value": HOSTILE, "start": 0, "end": len(HOSTILE)}
    test = {"text": HOSTILE, "slots": [slot], "note": HOSTILE, "reply": HOSTILE, "suggested_intent": HOSTILE}
    path = picked(tmp_path / "<b>.jsonl", [test | {"intent": "__proto__"}, test | {"intent": "constructor"}])
    page = press(visit(start(path)), "1", "Enter", "ArrowRight")
    assert page.inner_text("#text") == HOSTILE
    assert all(
        HOSTILE in page.inner_text(part) for part in ("#facts", "#after", "#slots", "#choices", "#saved")
    )
    assert page.locator("img").count() == 0


def test_a_second_tab_and_a_changed_file_are_noticed_and_overwrite_nothing(visit, start, tmp_path):
    url = start(path := picked(tmp_path / "tests.csv", TESTS))
    first, second = visit(url), press(visit(url), "Delete")
    saved = path.read_text()
    assert "another tab" in press(first, "Enter").inner_text("#alert")
    assert path.read_text() == saved

    path.write_text(saved := saved.replace("wake", "WAKE"))
    assert "changed by something else" in press(second, "Enter").inner_text("#alert")
    assert path.read_text() == saved
    assert press(second, "Enter").inner_text("#text") == "WAKE me at six"


def test_a_turn_shows_its_dialogue_and_takes_a_status(visit, start, tmp_path):
    said = [("call Ann", "Calling Dan."), ("I said Ann", "Calling Ann."), ("thanks", HOSTILE)]
    turns = nludiv.engagement.label(
        [{"dialogue_id": "a", "user": user, "system": reply} for user, reply in said]
    )
    turns.write_csv(path := tmp_path / "turns.csv")
    page = press(visit(start(path)), "Enter")
    assert page.locator(".line div").all_inner_texts() == [text for pair in said for text in pair]
    assert "I said Ann" in page.inner_text(".current")
    press(page, "Delete", "x", "a", "Shift+N")
    assert pl.read_csv(path)["label"].to_list() == [turns["predicted"][0], "A", "N"]


def test_another_page_can_neither_read_nor_write_even_with_the_address(browser, start, serve, path):
    url, saved = start(path), path.read_bytes()
    view = httpx2.post(f"{url}open", json={}, trust_env=False).json()
    page = browser.new_page()
    page.goto(serve(lambda body: body).url)  # it answers with an error page of its own origin
    outcomes = page.evaluate(
        """async ([url, decision]) => {
            const body = JSON.stringify(decision), headers = { "Content-Type": "application/json" };
            const read = (path, options) => fetch(url + path, options).then((got) => got.text(), () => "");
            const frame = Object.assign(document.createElement("iframe"), { src: url });
            await new Promise((loaded) => { frame.onload = loaded; document.body.append(frame); });
            return [
                await read(""),
                await read("open", { method: "POST", body, headers }),
                await read("decide", { method: "POST", body, headers, mode: "no-cors" }),
            ];
        }""",
        [url, {"tab": view["tab"], "at": 0, "reject": True}],
    )
    assert outcomes == [""] * 3
    assert page.frames[1].locator("#work").count() == 0
    page.close()
    assert path.read_bytes() == saved


def test_the_server_answers_only_to_its_secret_its_host_and_its_origin(start, path):
    url = start(path)
    root = f"http://{urlsplit(url).netloc}"
    with httpx2.Client(trust_env=False, timeout=120) as http:
        assert http.post(f"{url}open", json={}, headers={"Origin": root}).status_code == 200
        assert http.post(f"{url}open", json={}, headers={"Origin": "http://other.example"}).status_code == 403
        assert http.post(f"{url}open", json={}, headers={"Host": "other.example"}).status_code == 400
        assert http.post(f"{url}open", content="{}").status_code == 415
        assert http.post(f"{root}/guess/open", json={}).status_code == 403
        assert http.get(f"{url}..%2fserver.py").status_code == 404
        tab = http.post(f"{url}open", json={}).json()["tab"]
        for decision in ({}, {"intent": 1, "slots": []}, {"intent": "a", "slots": [{"name": "b"}]}):
            assert http.post(f"{url}decide", json={"tab": tab, "at": 0, **decision}).status_code == 422
    with pytest.raises(InputError, match="in use"):
        Server(Session(path, {}), urlsplit(url).port)
