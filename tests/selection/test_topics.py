"""Topics, on their own and as the groups of a log with no intents."""

import random
from dataclasses import replace

import nludiv
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nludiv import InputError, _core
from nludiv.base import runtime
from nludiv.reference.topics import topic
from nludiv.selection.topics import model

WORDS = {
    "music": "song album band shuffle volume playlist",
    "weather": "rain snow forecast sunny umbrella storm",
    "bank": "balance transfer account loan savings cheque",
}


@pytest.fixture(scope="module")
def log():
    """Distinct texts. Music has most of the traffic, and the other two subjects fell back."""
    rng = random.Random(0)
    rows = [
        (" ".join(["please", *rng.sample(words.split(), 4)]), subject, 10 if subject == "music" else 1)
        for subject, words in WORDS.items()
        for _ in range(150)
    ]
    table = pl.DataFrame(rows, ["text", "subject", "count"], orient="row").unique("text", maintain_order=True)
    return table.with_columns(intent=pl.col("subject").replace(["weather", "bank"], "Fallback"))


@pytest.mark.parametrize("encoder", ["subwords", "fasttext"])
def test_each_subject_is_a_topic_with_its_traffic_terms_and_examples(log, encoder):
    result = nludiv.topics(log.drop("intent"), count=3, encoder=encoder)
    members = result.members.join(log.drop("count"), on="text")
    assert members.height == log.height
    assert members.n_unique(["topic", "subject"]) == 3
    first = result.topics.row(0, named=True)
    assert (first["topic"], first["rows"]) == (1, log.filter(subject="music")["count"].sum())
    assert first["share"] == pytest.approx(first["rows"] / log["count"].sum())
    assert set(first["terms"]) == set(WORDS["music"].split())
    assert set(first["examples"]) < set(log.filter(subject="music")["text"])


def test_texts_beyond_the_sample_get_a_topic_whatever_the_order_and_threads(log, monkeypatch):
    monkeypatch.setattr("nludiv.selection.topic_results.MOST_TEXTS", 60)
    result = nludiv.topics(log, count=3, encoder="subwords", threads=1)
    assert result.members.join(log, on="text").n_unique(["topic", "subject"]) == 3
    again = nludiv.topics(log.reverse(), count=3, encoder="subwords", threads=3)
    assert (again.topics.equals(result.topics), again.members.equals(result.members)) == (True, True)


def test_a_text_has_the_same_topic_in_any_batch(log):
    found = model.TopicModel.learn(log["text"], nludiv.load_encoder("subwords"), 40, 0)
    alone = np.concatenate([found.assign(log["text"][at : at + 1]) for at in range(log.height)])
    assert alone.tolist() == found.assign(log["text"]).tolist()


def test_the_command_shows_one_intent_and_writes_its_files(log, cli, tmp_path):
    log.write_csv(tmp_path / "log.csv")
    files = ["-o", "topics.csv", "--save-members", "members.xlsx", "--report", "topics.html"]
    run = cli("topics", "log.csv", "--intent", "fallback", "--count", "2", "--encoder", "subwords", *files)
    assert run.status == 0, run.err
    for shown in (run.out, *((tmp_path / name).read_text("utf-8") for name in ("topics.html", "topics.csv"))):
        assert "playlist" not in shown
        assert any(word in shown for word in WORDS["bank"].split())
    assert nludiv.read_utterances(tmp_path / "members.xlsx").height == log.filter(intent="Fallback").height


def test_an_unknown_intent_is_refused_with_those_that_there_are(log):
    with pytest.raises(InputError, match="music, Fallback"):
        nludiv.topics(log, intent="other")


@pytest.mark.parametrize("texts", [["hello"], ["👍", "👎"], ["打开灯", "关灯", "打开灯。"]])
def test_a_tiny_log_has_no_more_topics_than_utterances(texts):
    result = nludiv.topics(pl.DataFrame({"text": texts}), count=10)
    assert result.topics["rows"].sum() == len(texts)
    assert "Topics" in result._repr_html_()


@pytest.mark.parametrize("method", ["maxsum", "risk", "random"])
def test_a_log_with_no_intents_is_grouped_by_topic(log, method):
    texts = log.select("text", "subject")
    result = nludiv.select(texts, size=3, method=method, encoder="subwords")
    assert sorted(result.tests["subject"]) == sorted(WORDS)
    assert result.tests["intent"].count() == 0
    assert result.tests["topic"].equals(result.groups["topic"])
    assert (result.summary["topics"], result.groups["candidates"].sum()) == (3, log.height)


def test_patterns_stay_groups_beside_topics_and_kept_tests_count(log):
    texts = log.select("text", "subject", count=pl.when(pl.int_range(pl.len()) == 0).then(50).otherwise(1))
    first = nludiv.select(texts, size=12, encoder="subwords").tests
    assert first.filter(group="pattern")["text", "topic"].rows() == [(log["text"][0], None)]
    result = nludiv.select(texts, size=20, keep=first.with_columns(intent="subject"), encoder="subwords")
    assert (result.tests["id"].n_unique(), result.groups["kept"].sum()) == (20, 12)


@pytest.mark.parametrize(
    ("texts", "word"),
    [
        (["明天的天气怎么样", "北京天气好吗", "告诉我天气"], "天气"),
        (["明日の天気はどうですか", "東京の天気を教えて", "天気が知りたい"], "天気"),
        (["พรุ่งนี้อากาศเป็นอย่างไร", "อากาศที่เชียงใหม่", "บอกอากาศหน่อย"], "อากาศ"),
    ],
)
def test_a_topic_in_a_script_without_spaces_is_named_by_words(texts, word):
    log = [{"text": text} for text in [*texts, "play jazz", "play some jazz", "play jazz now"]]
    members = nludiv.topics(log, count=1, encoder="subwords").topics["terms"][0].to_list()
    assert word in members


@given(st.data(), st.integers(1, 9), st.integers(1, 40), st.integers(1, 300))
def test_vectors_get_the_topics_of_the_reference_on_any_instruction_set(data, dim, count, rows):
    random = np.random.default_rng(data.draw(st.integers(0, 1000)))
    vectors = random.integers(-3, 4, (rows, dim)).astype(np.float32)
    directions = random.integers(-2, 3, (dim, count)).astype(np.float32) * 300
    offsets = random.integers(-1, 2, count).astype(np.float32) * 100_000
    expected = [topic(vector, directions.T.tolist(), offsets.tolist()) for vector in vectors.tolist()]
    for name in _core.instruction_sets():
        job = replace(runtime.job(), instruction_set=name)
        assert _core.assign_topics(vectors, directions, offsets, job).tolist() == expected
