"""Splitting a log's dialogues by some of its columns."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError, check_strings
from nludiv.base.messages import some_of
from nludiv.dialogues.turns import Dialogues
from nludiv.tables import cells


def named_columns(log: Dialogues, by: str | Sequence[str]) -> tuple[str, ...]:
    """The columns that the argument `by` names, in any letter case."""
    return tuple(dict.fromkeys(_column(log, name) for name in check_strings("by", by)))


def _column(log: Dialogues, name: str) -> str:
    names = log.turns.columns
    matches = [name] if name in names else [other for other in names if other.casefold() == name.casefold()]
    if len(matches) != 1:
        raise InputError(f"cannot split by {name!r}; the columns are {some_of(names, 15)}")
    return matches[0]


def first_values(log: Dialogues, names: Sequence[str]) -> list[pl.Series]:
    """Each dialogue's first value in each of some columns."""
    keys = []
    for name in names:
        column = log.turns[name]
        column = cells.as_text(column) if column.dtype.is_nested() else column
        rows = np.where(column.is_null().to_numpy(), len(column), np.arange(len(column)))
        firsts = pl.Series(np.minimum.reduceat(rows, log.offsets[:-1]) if len(rows) else rows)
        keys.append(column.gather(firsts.set(firsts == len(column), None)))
        if (keys[-1].gather(log.numbers) != column).any():
            runtime.notice(f"{name!r} changes within some dialogues; each counts under its first value")
    return keys
