"""What the dialogue formats share."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import polars as pl

from nludiv.tables import cells
from nludiv.tables.sheet import Sheet

USER, ASSISTANT, ASIDE, RESTART, PERSON, AGENT, NOTE = range(7)
"""Kinds of message.

What the assistant says after an aside answers no user. A restart ends a dialogue. A person answers in place
of the assistant. An agent is a person in a log where a bot speaks too, and otherwise the assistant. A note is
a prompt, a notice or a private note.
"""

NO_CALL = "no_call"
"""The intent of a request that led to no tool call."""


def spelled(column: pl.Series) -> pl.Series:
    """A column as text, with JSON for objects, also where pandas has written them in Python's way."""
    text = cells.as_text(column)
    return cells.as_json(text) if (text.str.starts_with("[{'") | text.str.starts_with("{'")).any() else text


def spread(
    sheet: Sheet, found: pl.DataFrame, causes: Iterable[tuple[int, str]], without: Collection[str]
) -> Sheet:
    """What was `found` in a sheet's rows, each beside the other cells of its `_row`."""
    rows, faults = found["_row"], dict(causes)
    carried = [column.gather(rows) for column in sheet.cells if column.name not in {*without, *found.columns}]
    return replace(
        sheet,
        cells=found.drop("_row").with_columns(carried),
        lines=sheet.lines.gather(rows),
        faults=sheet.faults + (sheet.faults_at(faults) if faults else []),
        kinds={name: kind for name, kind in sheet.kinds.items() if name not in found},
    )
