"""A worksheet of tests that is good to review in."""

from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from nludiv.formats import excel
from nludiv.testsets import states

_TO_EDIT = ("text", "calls", "intent", "review", "annotated", "slots", "domain")
_TO_READ = (
    "other_intent",
    "other_slots",
    "other_calls",
    "suggested_intent",
    "next_try",
    "reply",
    "dialogue",
    "context",
)


def write(tests: pl.DataFrame, file: BinaryIO, intents: Iterable[str | None] = ()) -> None:
    """The columns to edit come first, and the guesses last. `intents` are offered beside the tests' own."""
    if "review" not in tests:
        return excel.write(tests, file)
    first = [
        name for name in (*_TO_EDIT, *_TO_READ) if name in tests and (name != "domain" or tests[name].count())
    ]
    order = [
        *first,
        *sorted(
            (name for name in tests.columns if name not in first),
            key=(*states.GUESSES, "guessed_calls").__contains__,
        ),
    ]
    labels = tests.select(
        pl.selectors.by_name("intent", "suggested_intent", "other_intent", require_all=False).cast(pl.String)
    )
    names = {name for column in (intents, *labels) for name in column if name}
    choices = {
        "intent": sorted(names, key=lambda name: (name.lower(), name)),
        "review": [states.OK, states.CORRECTED, states.REJECTED, states.UNSURE, states.TO_CHECK],
    }
    if "other_intent" in tests:
        choices["review"].insert(2, states.BOTH)
    # A whole dialogue would make its row taller than the screen.
    excel.write(
        tests.select(order), file, choices, wrapped=[name for name in first if name not in _TO_READ[-2:]]
    )
