"""The answers that a test carries beside its label: its guess and, in a comparison, the other answer."""

import json
import re

import polars as pl

from nludiv.testsets import calls, states
from nludiv.utterances import annotation

GUESSED, OTHER = "guessed_", "other_"
"""What the names of each answer's columns start with."""

_NEXT_SLOT = re.compile(r"; (?=[^;=]+ = )")


def are_carried(tests: pl.DataFrame) -> pl.Series:
    """Whether each test has a guess."""
    return pl.select(
        pl.any_horizontal(calls.column(tests, name).is_not_null() for name in states.GUESSES)
    ).to_series()


def labels(tests: pl.DataFrame, side: str) -> pl.DataFrame:
    """One of the answers as `text`, `domain`, `intent`, `slots` and, if the tests have them, `calls`."""
    spelled, own = calls.column(tests, f"{side}slots"), states.spelled_slots(tests)
    is_same = (spelled.str.replace_all(r"\s+", "") == own.str.replace_all(r"\s+", "")).fill_null(True)
    listed = spelled.scatter(is_same.arg_true(), states.NO_SLOTS).replace_strict(
        {cell: _as_json(cell) for cell in [states.NO_SLOTS, *spelled.filter(~is_same).unique()]},
        return_dtype=pl.String,
    )
    slots = annotation.parse({"text": tests["text"], "slots": listed}, "plain", is_labelled=True)["slots"]
    found = tests.select(
        "text",
        domain=calls.column(tests, f"{side}domain"),
        intent=calls.column(tests, f"{side}intent"),
        slots=tests["slots"].zip_with(is_same, slots),
    )
    if "calls" not in tests:
        return found
    return calls.relabelled(found.with_columns(calls=calls.column(tests, f"{side}calls")))


def _as_json(spelled: str) -> str:
    """Slots that are spelled as `name = value; ...`, as a list of names and values."""
    pairs = [] if spelled == states.NO_SLOTS else [one.partition(" = ") for one in _NEXT_SLOT.split(spelled)]
    return json.dumps([{"name": name, "value": value} for name, _, value in pairs])


def columns(answer: pl.DataFrame, side: str) -> list[pl.Series]:
    """The columns that carry an answer."""
    own = [
        answer["intent"],
        states.spelled_slots(answer),
        *answer.select(pl.selectors.by_name("calls", require_all=False)),
    ]
    return [cells.alias(side + cells.name) for cells in own]
