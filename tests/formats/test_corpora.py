"""Public corpora, with the row counts that their SOURCES.md gives."""

import nludiv
import polars as pl
import pytest
from formats.helpers import NARROW, TABLES, rows

FACEBOOK = {"intent": 1, "slots": 2, "text": 3}


@pytest.fixture
def corpora(shared):
    return shared / "data" / "utterances"


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("topv2", 180_542),
        ("massive/en-US.jsonl", 16_521),
        ("massive/de-DE_dev.jsonl", 2_033),
        ("slurp/devel.jsonl", 2_033),
        ("slurp/test.jsonl", 2_974),
        ("hwu64/trainset", 9_960),
        ("hwu64/testset", 1_076),
        ("hwu64/rasa-json", 1_076),
        # All but the 2,000 rows of train_PlayMusic_full.json.
        ("snips/train_[!P]*.json", 13_784 - 2_000),
        ("snips/validate_*.json", 700),
        ("snips-bio", 1_400),
        ("facebook-multilingual/eval-th.tsv", 1_235),
        ("facebook-multilingual/test-th.tsv", 1_692),
        ("facebook-multilingual/eval-es.tsv", 1_983),
        ("xsid/en.*", 800),
        ("xsid/zh.*", 800),
        ("xsid/ar.*", 800),
        ("xsid/ja.*", 400),
        ("rasa-financial-demo", 578),
    ],
)
def test_select_reads_every_row(corpora, name, count):
    columns = FACEBOOK if name.startswith("facebook") else None
    result = nludiv.select(corpora / name, size=100, method="popularity", columns=columns)
    assert (result.summary["rows"], result.tests.height) == (count, 100)
    assert result.tests["intent"].null_count() == 0
    assert result.tests["frame"].str.contains("<").any()


def test_the_file_that_is_not_utf8_is_refused_with_the_place(corpora):
    path = corpora / "snips" / "train_PlayMusic_full.json"
    with pytest.raises(nludiv.InputError, match=r"json:9085: is not valid UTF-8"):
        nludiv.read_utterances(path)


def test_the_same_file_is_read_once_it_is_mended(corpora, read):
    text = (corpora / "snips" / "train_PlayMusic_full.json").read_text("utf-8", "replace")
    assert read("mended.json", text).height == 2_000


def test_topv2_keeps_its_quotation_marks(corpora):
    texts = nludiv.read_utterances(corpora / "topv2")["text"]
    assert (texts.str.contains('"').sum(), texts.str.starts_with('"').sum()) == (153, 6)


def test_slots_are_counted_as_the_sources_count_them(corpora):
    massive = nludiv.read_utterances(corpora / "massive" / "en-US.jsonl")["slots"].list.len()
    rasa = nludiv.read_utterances(corpora / "rasa-financial-demo")["slots"].list.len()
    assert ((massive == 0).sum(), (rasa == 0).sum(), rasa.sum()) == (5_395, 383, 247 + 11)


def test_hwu64_has_the_same_slots_as_csv_and_as_rasa_json(corpora):
    def spans(name):
        table = nludiv.read_utterances(corpora / "hwu64" / name)
        return sorted((text.lower(), [slot[0] for slot in slots]) for text, _, slots in rows(table))

    assert spans("testset") == spans("rasa-json")


@pytest.mark.parametrize("ending", TABLES + NARROW)
def test_real_rows_of_six_languages_read_back(corpora, tmp_path, ending):
    logs = ["xsid/*.valid.conll", "massive/de-DE_dev.jsonl", "topv2/event_eval.tsv"]
    parts = [nludiv.read_utterances(corpora / log) for log in logs]
    parts.append(nludiv.read_utterances(corpora / "facebook-multilingual" / "eval-th.tsv", columns=FACEBOOK))
    table = pl.concat(part.select("text", "domain", "intent", "slots", "count")[::4] for part in parts)
    nludiv.write_tests(table, tmp_path / f"tests.{ending}", skip_bad=True)
    back = rows(nludiv.read_utterances(tmp_path / f"tests.{ending}"))
    if ending in TABLES:
        assert back == rows(table)
    else:
        assert set(map(repr, back)) <= set(map(repr, rows(table)))
        # CLU allows no slash in a name, and Facebook's intents have one.
        allowed = table.filter(~table["intent"].str.contains("/")) if ending == "clu.json" else table
        assert len(back) > 0.98 * allowed.height
