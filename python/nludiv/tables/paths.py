"""Paths such as `response.intents[0].intent`, which lead into a column of nested values or of JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.tables import cells
from nludiv.tables.vocabulary import plain

_SAMPLE, _DEEPEST = 20, 8


def starts(path: str) -> list[str]:
    """The column names that a path may start with, the longest first. A name may itself hold dots."""
    return [path[: step.start()] for step in re.finditer(r"(?<=.)[.\[]|$", path)][::-1]


def is_json(column: pl.Series) -> bool:
    """Whether a column holds lists or objects, judged by its first filled cell."""
    if column.dtype != pl.String:
        return column.dtype.is_nested()
    first = column.first(ignore_nulls=True)
    return isinstance(first, str) and bool(
        re.match(r"""\s*(\{\s*["'}]|\[\s*([\[\]{"']|-?[\d.]+\s*[,\]]))""", first)
    )


def locate(table: pl.DataFrame, path: str) -> tuple[str, str] | None:
    """The column that a path starts in, and the rest of the path."""
    names = {plain(name): name for name in table.columns}
    for start in starts(path):
        name = start if start in table or re.search(r"\[[*-]", start) else names.get(plain(start), "")
        if name in table and (start == path or is_json(table[name]) or not table[name].count()):
            return name, path[len(start) :]
    return None


def follow(column: pl.Series, path: str, is_joined: bool = False) -> tuple[pl.Series, int]:
    """What a path leads to in each cell, as text, and the kinds of JSON value among them.

    With `[*]` a cell is the list of all matches or, if `is_joined`, their lines.
    """
    steps = path if path.startswith((".", "[")) else f".{path}"
    found = _core.follow_path(_as_json(column).to_frame("json"), steps, is_joined, runtime.job())
    return found["cell"].alias(column.name), int(np.bitwise_or.reduce(found["kind"].to_numpy()))


def broken(column: pl.Series, found: pl.Series) -> pl.Series:
    """The rows in which a path `found` nothing because the cell's JSON is cut short or otherwise damaged."""
    rows = found.is_null().arg_true()
    text = _as_json(column.gather(rows))
    return rows.filter(text.str.contains(cells.OBJECTS) & text.str.json_path_match("$").is_null())


def _as_json(column: pl.Series) -> pl.Series:
    """A column as JSON text. Python's notation is converted only if some cell starts like `{'` or `['`."""
    text = cells.as_text(column)
    return cells.as_json(text) if text.str.contains(r"^[\[{]+'").any() else text


def every(table: pl.DataFrame) -> list[str]:
    """The paths to the plain values within a table's first rows. Those that lead to words come first."""
    found: dict[str, bool] = {}
    for column in filter(is_json, table.head(_SAMPLE)):
        for cell in _as_json(column).drop_nulls():
            for path, value in _leaves(column.name, cell, _DEEPEST):
                found[path] = found.get(path) or (isinstance(value, str) and " " in value)
    return sorted(found.keys() - set(table.columns), key=lambda path: (not found[path], path))


def _leaves(path: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if depth and isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(f"{path}.{key}", member, depth - 1)
    elif depth and isinstance(value, list) and value:
        yield from _leaves(f"{path}[0]", value[0], depth - 1)
    elif value is not None:
        yield path, value
