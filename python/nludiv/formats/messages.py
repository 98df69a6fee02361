"""What the dialogue formats share."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import polars as pl

from nludiv.tables import cells
from nludiv.tables.sheet import Sheet

USER, ASSISTANT, ASIDE, RESTART, PERSON, AGENT, NOTE = range(7)
"""Kinds of message.

An ASIDE is sent by a program in the user's name, so what follows it is not a reply to the user. RESTART ends
a dialogue. PERSON is a human who answers in place of the assistant. AGENT is a human if a bot also speaks in
the log, and otherwise the assistant. NOTE is a prompt, a notice or a private note.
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
    """A sheet of the rows `found` in nested cells, each with the other cells of its source row, `_row`."""
    rows, faults = found["_row"], dict(causes)
    carried = [column.gather(rows) for column in sheet.cells if column.name not in {*without, *found.columns}]
    return replace(
        sheet,
        cells=found.drop("_row").with_columns(carried),
        lines=sheet.lines.gather(rows),
        faults=sheet.faults + sheet.faults_at(faults),
        kinds={name: kind for name, kind in sheet.kinds.items() if name not in found},
    )
