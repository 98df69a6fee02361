import os
import sys
from unittest import mock

import nludiv
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from nludiv.masking import Masking, pseudonyms
from nludiv.reference.pseudonyms import pseudonym
from nludiv.utterances.annotation import SLOTS

WORDS = """
    at dot point mail gmail aol com org co de www me look the jo li a b x T ext password pwd key pin ssn is to
    verification code version usd dollars times pm plus one two five six oh un um sept fünf tres zero twenty
    flight twelve double hundred dash underscore é ж 请 二 ٤ ５ ＠ \\n \\u00fc \\
"""
SHAPES = [
    *("jo.li@acme.org", "jo7@bank", "https://a.io/p", "://u:p@", "?q=1", "#x", "%40", "[at]", "(dot)", "(0)"),
    *(
        "415-867-5309",
        "+44 20 7946 1234",
        "0049",
        "5105 1051 0510 5100",
        "536-22-8745",
        "72 13 98",
        "AB123456C",
    ),
    *(
        "DE89 3704 0044 0532 0130 00",
        "83.12.200.7",
        "2a03:f12f::25de",
        "3c:22:fb:91:0a:77",
        "10:30",
        "12/26/2018",
    ),
    *(
        "sk-Zq81xLm2Pw94RtYv03Bn",
        "7f3a9c2e51b84d06",
        "3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b",
        "Tr0ub4dor",
        "2024",
    ),
    *(
        "RSSMRA85T10A562S",
        "eight six seven five",
        "1.234.567",
        "1000",
        "jo at acme dot org",
        "pin is",
        "key:",
    ),
]
pieces = (
    st.sampled_from(WORDS.split()) | st.sampled_from(SHAPES) | st.text("0123456789", min_size=1, max_size=9)
)
gaps = st.sampled_from([" "] * 8 + ["", "", ", ", " . ", "\n", *".-/@:()+$=_"])
texts = st.lists(st.tuples(pieces, gaps).map("".join), max_size=9).map("".join)
batches = st.lists(texts, min_size=12, max_size=12)


@settings(max_examples=60)
@given(batches)
def test_masking_twice_changes_nothing(batch):
    masked = nludiv.mask(batch)
    assert nludiv.mask(masked) == masked


def test_the_digits_of_every_script_are_found_and_kept_in_it():
    zeros = [
        code for code in range(min(sys.maxunicode, 0xFFFF)) if chr(code).isdecimal() and not int(chr(code))
    ]

    def written(number):
        return ["".join(chr(zero + int(digit)) for digit in number) for zero in zeros]

    assert nludiv.mask(written("4158675309")) == written("2025550100")


@st.composite
def utterances(draw):
    """A text of parts that stand apart, with a slot on each, and one more slot anywhere."""
    parts = draw(st.lists(texts.filter(str.strip).map(str.strip), min_size=1, max_size=3))
    text, spans = "", []
    for part in parts:
        spans.append((len(text), len(text) + len(part)))
        text += part + " 和 " * 14
    spans.append(sorted(draw(st.tuples(*[st.integers(0, len(text))] * 2))))
    slots = [{"name": f"s{at}", "value": text[a:b], "start": a, "end": b} for at, (a, b) in enumerate(spans)]
    return pl.DataFrame({"text": [text], "slots": [slots]}, {"text": pl.String, "slots": SLOTS})


@given(utterances())
def test_slots_keep_their_names_and_their_spans_hold_their_values(table):
    masked = Masking()(table)
    text, slots = masked.row(0)
    assert [slot["name"] for slot in slots] == [slot["name"] for slot in table["slots"][0]]
    assert [text[slot["start"] : slot["end"]] for slot in slots] == [slot["value"] for slot in slots]
    assert [text] == nludiv.mask(table["text"])
    assert Masking()(masked).equals(masked)


@given(
    st.lists(st.text() | st.text(" \t\x1f\x85\u3000a7")),
    st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=100),
)
def test_pseudonyms_equal_the_reference(ids, key):
    with mock.patch.dict(os.environ, {pseudonyms.VARIABLE: key}):
        made = pseudonyms.of(pl.Series("caller", ids, pl.String))
    assert made.name == "caller"
    assert made.to_list() == [pseudonym(id, key.encode()) for id in ids]
