"""Sheets from records that Python holds: the dicts that a format's parser or a caller made."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Place
from nludiv.tables.sheet import BOOLEAN, FLOAT, INTEGER, LINE, MOST_COLUMNS, NESTED, TEXT, Fault, Sheet

DEEPEST = 200
_HALF_PAIR = re.compile("[\ud800-\udfff]")
_KINDS = {str: TEXT, bool: BOOLEAN, int: INTEGER, float: FLOAT, dict: NESTED, list: NESTED, tuple: NESTED}


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


encode = json.JSONEncoder(default=_plain).encode
"""JSON for any value, NumPy's included."""


def sheets_of(
    name: str, records: Sequence[Any], lines: Sequence[int] | None = None, place: str = LINE
) -> Iterator[Sheet]:
    """A sheet with a column for each key, unless there is no record. A `Fault` may stand for a record.

    Cells are text, as in a sheet of JSON Lines, and only a nested value is spelled as JSON.
    """
    rows, kept, faults = [], [], []
    for record, line in zip(records, lines or range(1, len(records) + 1), strict=True):
        if isinstance(record, dict):
            rows.append(record)
            kept.append(line)
        elif isinstance(record, Fault):
            faults.append(record)
        else:
            faults.append(Fault(line, "a row must be a JSON object", encode(record)))
    keys = dict.fromkeys(chain.from_iterable(rows))
    if len(keys) > MOST_COLUMNS:
        raise InputError(Place(name), f": has more than {MOST_COLUMNS:,} different keys")
    columns, kinds, causes = {}, {}, dict[int, str]()
    for key in keys:
        label = _HALF_PAIR.sub("\ufffd", str(key))
        columns[label], kinds[label] = _column([row.get(key) for row in rows], causes)
    if records:
        sheet = Sheet(name, pl.DataFrame(columns), pl.Series(kept, dtype=pl.UInt32), faults, kinds, place)
        yield sheet.without(causes)


def _column(values: list[Any], causes: dict[int, str]) -> tuple[pl.Series, int]:
    """The cells, and the kinds of value among them. Rows with a value that no cell holds go to `causes`."""
    types = set(map(type, values)) - {type(None)}
    kinds = TEXT if types else 0
    if not all(issubclass(found, str) for found in types):
        kinds, given = 0, values
        values = [None] * len(given)
        for row, value in enumerate(given):
            try:
                values[row], kind = _cell(value)
                kinds |= kind
            except RecursionError:
                causes[row] = f"the JSON is nested more than {DEEPEST} deep"
    try:
        "".join(filter(None, values)).encode()
    except UnicodeEncodeError:
        for row, value in enumerate(values):
            if value and _HALF_PAIR.search(value):
                values[row], causes[row] = ascii(value), "not valid JSON: half of a surrogate pair"
    return pl.Series(values, dtype=pl.String), kinds


def _cell(value: Any) -> tuple[str | None, int]:
    if value is None:
        return None, 0
    kind = _KINDS.get(type(value)) or next((k for base, k in _KINDS.items() if isinstance(value, base)), 0)
    if not kind:
        return _cell(_plain(value))
    if kind == FLOAT and value != value:
        return None, 0
    return (value if kind == TEXT else str(int(value)) if kind == INTEGER else encode(value)), kind
