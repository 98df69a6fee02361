"""The pages, in headless Chromium."""

import re

import make_dialogues
import nludiv
import polars as pl
import pytest
import toy_model

HOSTILE = '<img src=x onerror="document.title=1"></script><b>{{ 7*7 }}'


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's page offline, and holds it to no error and no request but its own."""
    page, events = browser.new_page(offline=True), []
    for name in ("request", "pageerror", "console"):
        page.on(name, lambda event: events.append(getattr(event, "url", str(event))))
    path = tmp_path / "page.html"

    def open_page(result, html=None):
        path.write_text(html, "utf-8") if html else result.report(path)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert set(events) == {path.as_uri()}


@pytest.fixture(scope="module")
def selection(example_log, saved_encoder):
    return nludiv.select(example_log, size=60, encoder=saved_encoder)


def listing(page, title):
    """A table of the page, once the reader has unfolded it."""
    fold = page.locator("details", has=page.locator("summary", has_text=re.compile(rf"^{title} \d")))
    fold.locator("summary").click()
    return fold.locator(".listing")


def unfolded(page):
    for summary in page.locator("body summary").all():
        summary.click()
    return page


def test_a_selection_has_maps_and_a_table_to_search_and_sort(show, selection):
    page = show(selection)
    largest = selection.groups.drop_nulls("frame").sort("candidates").row(-1, named=True)
    assert page.locator("svg.map").first.locator(".pick").count() == largest["tests"]
    tests = listing(page, "Tests")
    rows = tests.locator("tbody tr:visible")
    assert rows.count() == 60
    for expected in (sorted(selection.tests["count"]), sorted(selection.tests["count"], reverse=True)):
        tests.get_by_role("button", name="count").click()
        assert [int(text) for text in rows.locator("td.n").all_inner_texts()] == expected
    tests.get_by_role("searchbox").fill("SET_TIMER")
    assert rows.count() == selection.tests.filter(intent="set_timer").height > 0


def test_a_comparison_has_a_bar_for_each_method_and_measure(show, example_log, saved_encoder):
    page = show(nludiv.compare(example_log, size=60, encoder=saved_encoder))
    assert page.locator(".bars i").count() == 5 * 6


def test_an_evaluation_shows_slot_differences(show, selection):
    result = nludiv.evaluate(selection, toy_model.new, baseline=toy_model.old, checked=True)
    failures = listing(show(result), "Failures")
    assert failures.locator("tbody tr").count() == result.failures.height
    expected = result.failures["slot_errors"].explode().struct["expected"].drop_nulls()
    assert set(expected) <= set(failures.locator("ins").all_inner_texts())


def test_scores_show_a_trend_and_the_worst_dialogues(show):
    names = ["dialogue_id", "turn", "time", "version", "user", "system", "intent", "label"]
    log = pl.DataFrame(list(make_dialogues.dialogues(400)), names, orient="row")
    result = nludiv.engagement.score(log, by="version", every="1d")
    page = unfolded(show(result))
    assert page.locator("polyline").count() == 2
    assert result.low_quality["user"][0] in page.locator(".turn.wrong").first.inner_text()


def hostile_results():
    slot = [{"name": HOSTILE, "value": HOSTILE}]
    log = [{"text": f"{HOSTILE} {at}", "intent": HOSTILE, "slots": slot} for at in range(12)]
    yield nludiv.select(log, size=4)
    yield nludiv.compare(log, size=4)
    yield nludiv.evaluate(log, lambda texts: [{"intent": HOSTILE * 2, "slots": {}}] * len(texts))
    turn = {"dialogue_id": HOSTILE, "user": HOSTILE, "system": HOSTILE, "label": "A", "app": HOSTILE}
    yield nludiv.engagement.score([{**turn, "time": "2025-01-01"}], by="app")


def test_users_text_stays_text(show):
    for result in hostile_results():
        page = unfolded(show(result))
        assert page.locator("img").count() == 0
        assert page.locator("script").count() == 1
        assert HOSTILE in page.locator("body").inner_text()


def test_a_notebook_gets_the_page_in_a_frame(show, selection):
    frame = show(selection, selection._repr_html_()).frame_locator("iframe")
    tests = listing(frame, "Tests")
    tests.get_by_role("searchbox").fill("no such words")
    assert (tests.locator("tbody tr").count(), tests.locator("tbody tr:visible").count()) == (60, 0)


def test_a_page_does_not_grow_with_the_log(tmp_path):
    def size(rows):
        log = pl.DataFrame({"text": [f"say {at}" for at in range(rows)], "intent": "say"})
        nludiv.evaluate(log, log.with_columns(intent=pl.lit("x"))).report(tmp_path / "page.html")
        return (tmp_path / "page.html").stat().st_size

    assert size(30_000) < 1.05 * size(3_000) < 2e6


@pytest.mark.parametrize("width", [1200, 380])
def test_the_first_screen_has_the_verdict_and_one_chart(show, selection, width):
    result = nludiv.evaluate(selection, toy_model.new, baseline=toy_model.old, checked=True)
    page = show(result)
    page.set_viewport_size({"width": width, "height": 900})
    assert result.verdict[0] in page.locator("body").inner_text()
    assert (page.locator(".intervals:visible").count(), page.locator("table:visible").count()) == (1, 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
