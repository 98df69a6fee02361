"""The log's columns that vary among the rows behind one test, such as the locales in which a text was said.

A test shows one value of each column. So that `evaluate` can still give figures by such a column, the test's
`design` says how its traffic is split among the values.
"""

import json
from collections.abc import Iterable

import polars as pl

from nludiv.masking import Masking
from nludiv.masking.columns import ROW_IDS
from nludiv.selection.finishing import TEST_COLUMNS
from nludiv.testsets import calls, guesses, states
from nludiv.utterances.candidates import ids
from nludiv.utterances.others import KEY

Splits = dict[str, dict[str, float] | None]
"""For each column that varies, the part of a test's traffic by value. It is None if that is not recorded."""

_MOST_VALUES = 50
_LONGEST_VALUE = 60
_ALIKE = (*TEST_COLUMNS, *ROW_IDS, "review", "risk", "suggested_intent", "context", "request", "calls")
"""Columns that are ours or name a row, and those in which all rows of a test are alike."""


def _names(tests: pl.DataFrame) -> list[str]:
    ours = (guesses.GUESSED, guesses.OTHER, states.NOTE)
    return [name for name in tests.columns if name not in _ALIKE and not name.startswith(ours)]


def unknown(tests: pl.DataFrame) -> list[Splits]:
    """Splits for tests whose log rows are not available. Any column may vary if `count` is above 1."""
    return [dict.fromkeys(_names(tests) if count > 1 else ()) for count in tests["count"]]


def splits(tests: pl.DataFrame, rows: Iterable[pl.DataFrame], masking: Masking) -> list[Splits]:
    """Each test's splits. Its id must still be the one made from its key.

    `rows` are as `Pool.rows_behind` gives them.
    """
    names, tallies = _names(tests), dict[str, pl.DataFrame]()
    for part in rows:
        for name in names:
            cells = calls.column(part, name if name in part else name.removeprefix("source_"))
            tally = part.select(KEY, "count", value=cells.fill_null(""))
            tally = pl.concat([tallies.get(name, tally.clear()), tally]).group_by(KEY, "value").sum()
            tallies[name] = tally.group_by(KEY).head(_MOST_VALUES + 1).select(KEY, "count", "value")

    found: dict[str, Splits] = {id: {} for id in tests["id"]}
    for name, tally in tallies.items():
        values = tally["value"].unique().alias(name).to_frame()
        # Only plain labels are recorded, and never what masking would hide.
        is_plain = (
            values.height <= _MOST_VALUES
            and (values[name].str.len_chars() <= _LONGEST_VALUE).all()
            and masking.table(values).equals(values)
        )
        varied = tally.filter(pl.len().over(KEY) > 1).sort("value")
        varied = varied.with_columns(ids(varied[KEY]), part=pl.col("count") / pl.sum("count").over(KEY))
        for id, own, parts in varied.group_by("id").agg("value", "part").rows():
            found[id][name] = dict(zip(own, parts, strict=True)) if is_plain else None
    return list(found.values())


def with_splits(designs: pl.Series, found: list[Splits], columns: list[str]) -> pl.Series:
    """The cells of `design`, with the splits of those columns that the tests have."""
    spelled = []
    for cell, own in zip(designs, found, strict=True):
        varies = {name: parts for name, parts in own.items() if name in columns}
        whole = json.loads(cell) | ({"varies": varies} if varies else {})
        spelled.append(json.dumps(whole, ensure_ascii=False, separators=(",", ":")))
    return pl.Series(designs.name, spelled)
