"""What release 0.2 stores opens whole. These synthetic fixtures are never made again.

The status model of this release is `engagement/fixtures/format-2.model`, which is tested beside format 1.
"""

import json
from pathlib import Path

import nludiv
import numpy as np
import pytest
from formats.helpers import NARROW, TABLES, rows
from nludiv import engagement

HERE = Path(__file__).parent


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
