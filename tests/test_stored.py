"""What releases 0.2 and 0.3 store opens whole. These synthetic fixtures are never made again.

Status models of formats 1 and 2 are tested in `engagement/test_classifier.py`. Release 0.3 writes encoders,
tables of turns and CLU files as 0.2 did.
"""

import json
from pathlib import Path

import nludiv
import numpy as np
import polars as pl
import pytest
from formats.helpers import NARROW, TABLES, rows
from nludiv import engagement

HERE = Path(__file__).parent
STORED = HERE / "stored"


@pytest.mark.parametrize("ending", TABLES + NARROW)
def test_a_reviewed_test_set(ending):
    path = HERE / f"formats/fixtures/reviewed-0.2.{ending}"
    table = nludiv.read_utterances(path).sort("text")
    assert rows(table) == [
        ("asdf", "play", []),
        ("play jazz", "play", [("genre", "jazz", 5, 9)]),
        ("stop", "stop", []),
        ("打开厨房的灯", "lights_on", [("room", "厨房", 2, 4)]),
    ]
    assert table["review", "guessed_intent", "guessed_slots"].rows() == [
        ("rejected", "play", "(none)"),
        ("ok", "play", "genre = jazz"),
        ("to check", "stop", "(none)"),
        ("corrected", "lights_off", "room = 厨房"),
    ]
    if ending != "clu.json":
        assert table["id", "domain", "count", "note"].rows() == [
            ("t43a74511c2a27ecc", "home", 1, None),
            ("taab11933a9d4e8b9", "home", 12, "=1+1"),
            ("t00194eb9d5e9a9c0", "home", 5, 'a "b", c'),
            ("t2b82007bf428f131", "home", 3, "007"),
        ]
    result = nludiv.evaluate(path, lambda texts: ["play"] * len(texts))
    assert (result.intent_accuracy, result.unchecked) == (0.5, 1)


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_reviewed_sample_gives_its_estimate(ending):
    path = HERE / f"sampling/fixtures/sample-0.2.{ending}"
    guesses = nludiv.read_utterances(path).select("id", "text", intent="guessed_intent")
    result = nludiv.evaluate(path, guesses)
    _, estimate, low, high = result.production.filter(rate="intent_accuracy").row(0)
    assert (guesses.height, result.intent_accuracy, estimate) == (
        20,
        pytest.approx(estimate),
        pytest.approx(0.8695888),
    )
    assert nludiv.evaluate(path).intent_accuracy == pytest.approx(estimate)
    # The log that it was drawn from had a true accuracy of 7/8.
    assert 0.75 < low < 7 / 8 < high < 0.95


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_labelled_sample_of_dialogues_calibrates_its_log(ending):
    folder = HERE / "engagement/fixtures"
    summary = engagement.score(folder / "turns-0.2-log.csv", calibrate=folder / f"turns-0.2.{ending}").summary
    assert (summary["sampled"], summary["score"]) == (12, pytest.approx(5 / 6))
    assert summary["score_low"] < summary["score"] < summary["score_high"] < summary["uncalibrated"] + 0.05


def test_the_default_encoder():
    """It was trained with 64 buckets, to keep the file small."""
    expected = json.loads((HERE / "encoders/fixtures/default-0.2.json").read_text())
    vectors = nludiv.load_encoder(HERE / "encoders/fixtures/default-0.2.bin").encode(list(expected))
    np.testing.assert_allclose(vectors, list(expected.values()), atol=1e-5)


@pytest.mark.parametrize("ending", [*TABLES, "yml", "conll"])
def test_a_test_set_with_a_doubt_and_a_note(ending):
    table = nludiv.read_utterances(STORED / f"reviewed-0.3.{ending}").sort("text")
    before = nludiv.read_utterances(HERE / "formats/fixtures/reviewed-0.2.jsonl").sort("text")
    assert table.select(before.drop("review").columns).rows() == before.drop("review").rows()
    assert table["review", "review_note"].rows() == [
        ("rejected", None),
        ("ok", None),
        ("unsure", "or pause?"),
        ("corrected", None),
    ]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_ranked_sample_gives_its_estimates(ending):
    result = nludiv.evaluate(STORED / f"sample-0.3.{ending}", by=["locale"])
    _, estimate, low, high = result.production.filter(rate="intent_accuracy").row(0)
    assert (estimate, low, high) == pytest.approx((0.8662, 0.783, 0.928), abs=1e-3)
    # The log that it was drawn from had 514 right answers in 600.
    assert low < 514 / 600 < high
    by_locale = dict(result.groups.filter(rate="intent_accuracy")["value", "estimate"].rows())
    assert by_locale == pytest.approx({"de": 0.956652, "en": 0.815792}, abs=1e-6)


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_comparison_gives_its_difference(ending):
    summary = nludiv.evaluate(STORED / f"comparison-0.3.{ending}").summary
    assert (summary["difference"], summary["differing_share"]) == pytest.approx((0.0625613, 70 / 600))
    # The new model was truly 7 points better.
    assert 0 < summary["difference_low"] < 0.07 < summary["difference_high"]


@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet"])
def test_masked_tests_of_calls_match_their_raw_log(ending):
    path = STORED / f"calls-0.3.{ending}"
    tests = nludiv.read_utterances(path)
    assert [len(json.loads(request)["messages"]) for request in tests["request"]] == [2, 4, 6]
    assert tests["text"].unique().to_list() == ["Find 90000001 and not 90000002"]
    # The second test passes only because its argument `day` is free.
    assert nludiv.evaluate(path, STORED / "calls-0.3-log.jsonl").results["error"].to_list() == [None] * 3
    # The first test has "no call" as another right answer.
    silent = nludiv.evaluate(path, lambda texts, request: [None] * len(texts))
    assert silent.results["error"].is_null().to_list() == [True, False, True]


def test_a_status_model_of_noisy_labels():
    """It has one threshold for finding failed turns, and another for scoring."""
    model = engagement.StatusClassifier.load(STORED / "noisy-0.3.model")
    turns = pl.read_csv(STORED / "noisy-0.3.csv")
    assert list(model.predict(turns.drop("expected"))) == turns["expected"].to_list()
    assert engagement.score(turns.drop("expected"), model).score == pytest.approx(0.858333, abs=1e-6)
