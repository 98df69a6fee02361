"""Seeded properties. The profile in tests/conftest.py fixes the examples."""

import json
from contextlib import suppress

import nludiv
import polars as pl
import pytest
from formats.helpers import NARROW, TABLES, rows, slot
from formats.test_reading import FILES
from hypothesis import given, settings
from hypothesis import strategies as st
from nludiv.utterances.schema import SCHEMA

PIECES = [
    *"[](){}:;,|\"'\\#=-+@ \t\n\r\0\x1c\x85\xa0\u2028\ufeffaOé上🙂\u0301",
    *(
        " : ",
        "[a : ",
        "[IN:A ",
        "](a)",
        '{"entity": "a"}',
        "B-a",
        "null",
        "007",
        "_x000D_",
        "<r>",
        "</r>",
        "text",
    ),
]
texts = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=8).map("".join)
words = st.text("abé上", min_size=1, max_size=4)
labels = st.none() | words | texts.filter(lambda text: not text.strip().startswith(("[", "{")))


@st.composite
def utterances(draw, texts=texts, labels=labels):
    text, found = draw(texts), []
    for _ in range(draw(st.integers(0, 2))):
        start, end = sorted(draw(st.integers(0, len(text))) for _ in range(2))
        name, value = (draw(labels) or "").strip() or "a", draw(st.just(text[start:end]) | words)
        found.append(draw(st.sampled_from([slot(name, value, start, end), slot(name, value)])))
    count = draw(st.integers(0, 10**12))
    return {"text": text, "domain": draw(labels), "intent": draw(labels), "slots": found, "count": count}


def table_of(log):
    table = nludiv.read_utterances(pl.DataFrame(log, schema=SCHEMA))
    return table.with_columns(note=table["intent"].reverse())


@pytest.mark.parametrize("ending", TABLES)
@settings(max_examples=30)
@given(log=st.lists(utterances(), min_size=4, max_size=8))
def test_a_table_format_holds_every_row(tmp_path, ending, log):
    table = table_of(log)
    nludiv.write_tests(table, tmp_path / f"a.{ending}")
    assert nludiv.read_utterances(tmp_path / f"a.{ending}").to_dicts() == table.to_dicts()


@pytest.mark.parametrize("ending", NARROW)
@settings(max_examples=25)
@given(log=st.lists(utterances(), min_size=2, max_size=5))
def test_a_narrow_format_changes_no_row_that_it_writes(tmp_path, ending, log):
    plain = {"text": "a b", "domain": None, "intent": "i", "slots": [slot("x", "b", 2, 3)], "count": 1}
    table = table_of([*log, plain])
    nludiv.write_tests(table, tmp_path / f"a.{ending}", skip_bad=True)
    back, left = rows(nludiv.read_utterances(tmp_path / f"a.{ending}")), iter(rows(table))
    assert all(row in left for row in back)
    assert back[-1] == rows(table)[-1]


def assert_sound_or_refused(source):
    """Any error but `InputError`, a panic among them, fails the test."""
    with suppress(nludiv.InputError):
        table = nludiv.read_utterances(source, skip_bad=True)
        assert table.select(*SCHEMA).schema == SCHEMA
        for text, _, slots in rows(table):
            assert all(start is None or 0 <= start <= end <= len(text) for _, _, start, end in slots)


noise = st.binary(max_size=4) | texts.map(str.encode)


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=30)
@given(edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), noise), min_size=1, max_size=3))
def test_no_damage_to_a_file_breaks_its_reader(save, name, edits):
    data = bytearray(FILES[name] if isinstance(FILES[name], bytes) else FILES[name].encode())
    for place, length, new in edits:
        start = int(place * len(data))
        data[start : start + length] = new
    assert_sound_or_refused(save(name, bytes(data)))


@settings(max_examples=200)
@given(
    ending=st.sampled_from([*TABLES, *NARROW, "txt"]),
    start=st.sampled_from([b"", b"\xff\xfe", b"\xef\xbb\xbf", b"\x1f\x8b", b"text,slots\n", b"nlu:\n"]),
    data=st.lists(noise, max_size=6).map(b"".join),
)
def test_no_bytes_break_a_reader(save, ending, start, data):
    assert_sound_or_refused(save(f"a.{ending}", start + data))


KEYS = [
    *(
        "text",
        "annotated",
        "tokens",
        "slots",
        "entities",
        "intent",
        "intents",
        "count",
        "id",
        "scenario",
        "action",
    ),
    *(
        "name",
        "value",
        "start",
        "end",
        "offset",
        "length",
        "span",
        "data",
        "entity",
        "examples",
        "metadata",
        "0",
    ),
]
values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)
SHAPES = [
    ("a.json", lambda row: row),
    ("a.json", lambda row: [{"text": "abc", **row}, row]),
    ("a.json", lambda row: [{"text": "abc", "slots": [{"name": "x", **row}]}]),
    ("a.json", lambda row: {"rasa_nlu_data": {"common_examples": [row]}}),
    ("a.json", lambda row: {"stringIndexType": "UnicodeCodePoint", "assets": {"utterances": [row]}}),
    ("a.json", lambda row: {"play": [{"data": [row]}, row]}),
    ("a.yml", lambda row: {"nlu": [{"intent": "a", "examples": [row], **row}]}),
]


@settings(max_examples=200)
@given(shape=st.sampled_from(SHAPES), row=st.dictionaries(st.sampled_from(KEYS), values, max_size=4))
def test_no_shape_of_a_document_breaks_its_reader(save, shape, row):
    name, wrap = shape
    assert_sound_or_refused(save(name, json.dumps(wrap(row), ensure_ascii=False)))
