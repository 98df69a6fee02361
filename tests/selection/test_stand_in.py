"""The stand-in's kernels, beside their twins."""

import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nludiv import _core
from nludiv.base import runtime
from nludiv.reference import junk as junk_twin
from nludiv.reference import risk as twin
from nludiv.selection.risk import stand_in
from nludiv.selection.risk.stand_in import StandIn
from nludiv.utterances.candidates import Pool
from nludiv.utterances.reading import read_utterances
from nludiv.utterances.schema import WEIGHT

WORDS = st.sampled_from(["play", "player", "stop", "a", "jazz", "rain", "in", "oslo", "café", "lights"])
TAGGED = st.lists(st.tuples(WORDS, st.sampled_from([None, None, "city", "song"])), min_size=1, max_size=5)
CONFIDENCES = st.sampled_from([None, 0.25, 0.5, 0.75, 90.0])
ROWS = st.lists(
    st.tuples(TAGGED, st.sampled_from("xyz"), CONFIDENCES),
    min_size=1,
    max_size=14,
    unique_by=lambda row: tuple(word for word, _ in row[0]),
)


def pooled(log, confidences=None):
    table = read_utterances(log)
    weights = [] if confidences is None else [pl.Series(WEIGHT, confidences, pl.Float32)]
    pool = Pool.of([table.with_columns(weights)])
    return pool, pool.candidates.rows(np.arange(len(pool.candidates), dtype=np.uint32), runtime.job())


@settings(max_examples=40)
@given(ROWS, st.booleans())
def test_surprises_are_those_of_the_twin(rows, checked):
    marked = [" ".join(f"[{tag} : {word}]" if tag else word for word, tag in row[0]) for row in rows]
    log = pl.DataFrame({"annotated": marked, "intent": [row[1] for row in rows]})
    pool, found = pooled(log, [row[2] for row in rows])
    keys = dict(found["text", "key"].rows())
    sample = [
        twin.Row(keys[" ".join(words)], words, [tag for _, tag in tagged], intent, confidence)
        for tagged, intent, confidence in rows
        if (words := [word for word, _ in tagged])
    ]
    expected = twin.surprises(sample, checked)
    surprises = StandIn.learn(pool, checked).judge(found)["surprise"].to_list()
    assert surprises == pytest.approx([expected[key] for key in found["key"]], rel=0.01, abs=0.01)


PIECES = ["asdf", "xkqjzv", "sdkfj", "https://example.com/a", "www.example.org", "a1b2c3d4e5", "<", "7", "a"]


@settings(max_examples=60)
@given(st.lists(st.lists(WORDS | st.sampled_from(PIECES), min_size=1, max_size=7).map(" ".join), min_size=1))
def test_junk_is_that_of_the_twin(texts):
    pool, found = pooled(pl.DataFrame({"text": texts}))
    assert StandIn.learn(pool).judge(found)["is_junk"].to_list() == junk_twin.junk(found["text"].to_list())


TEXTS = st.lists(WORDS, min_size=1, max_size=8).map(" ".join)


@given(
    st.lists(st.tuples(TEXTS, st.integers(0, 1)), max_size=25), st.lists(TEXTS, max_size=3), st.integers(0, 9)
)
def test_distinct_takes_the_same_rows_as_the_twin(rows, taken, quota):
    table = pl.DataFrame(rows, {"text": pl.String, "group": pl.UInt32}, orient="row")
    expected = twin.distinct(table["text"].to_list(), table["group"].to_list(), [quota, 25], taken)
    assert _core.distinct(table, [quota, 25], taken, runtime.job()).tolist() == expected


def test_a_row_is_judged_by_models_that_never_saw_its_label(example_log):
    """If so, the probabilities of the labels that it could be given add up to 1."""
    log = read_utterances(example_log[:400]).select("text", "intent")
    odd, total = "play the weather lights alarm", 0
    for intent in log["intent"].unique():
        pool, found = pooled(pl.concat([log, pl.DataFrame({"text": odd, "intent": intent})]))
        total += 1 - StandIn.learn(pool).judge(found.filter(text=odd))["risk"].item()
    assert total == pytest.approx(1, abs=1e-3)


def test_rows_beyond_the_sample_are_judged_as_well_and_alike_everywhere(example_log, monkeypatch):
    monkeypatch.setattr(stand_in, "MOST_ROWS", 500)
    wrong = pl.DataFrame({"intent": "set_alarm", "annotated": [f"play some jazz by {n}" for n in "ABCDEF"]})
    pool, found = pooled(pl.concat([example_log.drop("domain"), wrong]))
    model = StandIn.learn(pool)
    assert model.sample.height <= 500 < found.height
    verdicts = model.judge(found)
    planted = verdicts.filter(found["text"].str.starts_with("play some jazz by"))
    assert planted["suggested_intent"].to_list() == ["play_music"] * 6
    assert planted["risk"].min() > 0.8
    assert verdicts["risk"].median() < 0.2
    assert model.risks(pool.candidates).tolist() == verdicts["risk"].to_list()
    for name in _core.instruction_sets():
        job = runtime.Job(1, None, name)
        again = _core.StandIn(model.sample.reverse(), False, job).judge(found, job)
        assert again.equals(verdicts.select(again.columns))
    assert pickle.loads(pickle.dumps(model)).judge(found).equals(verdicts)


def test_more_intents_than_it_can_learn_are_judged_as_one():
    pool, _ = pooled([{"text": f"word{at} please", "intent": f"i{at}"} for at in range(1100)])
    assert np.isfinite(StandIn.learn(pool).risks(pool.candidates)).all()
