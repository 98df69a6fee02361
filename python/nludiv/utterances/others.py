"""A log's other columns, for the few candidates that become tests."""

from collections.abc import Callable, Iterable

import polars as pl

from nludiv.tables.batching import HANDLE
from nludiv.utterances.schema import stack

ORIGIN = "__origin__"
"""A hash that is the same for rows with equal text and labels."""

FetchOthers = Callable[[pl.Series], Iterable[pl.DataFrame]]
"""Gives the columns that a wide log left behind, as `UtteranceReader.fetch` does."""


def others_of(origins: pl.Series, batches: list[pl.DataFrame], fetch: FetchOthers | None) -> pl.DataFrame:
    """A row of `batches` for each origin. Of equal rows it is the first in sort order."""
    wanted = origins.alias(ORIGIN).to_frame()
    if not batches:
        return wanted.drop(ORIGIN)
    rows = stack(batches).join(wanted, on=ORIGIN, how="semi")
    if fetch is None or HANDLE not in rows:
        first = _first(rows)
    else:
        first = _first(rows.filter(pl.col(HANDLE).is_null()).drop(HANDLE))
        # A common utterance has many rows, so they are fetched and thinned out a part at a time.
        deferred = rows.drop_nulls(HANDLE)
        narrow = deferred.select(c.name for c in deferred if c.count() or c.name in (HANDLE, ORIGIN))
        for part in fetch(rows[HANDLE]):
            first = _first(stack([first, narrow.join(part, on=HANDLE).drop(HANDLE)]))
    return wanted.join(first, on=ORIGIN, how="left", maintain_order="left").drop(ORIGIN)


def _first(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort(pl.exclude(ORIGIN), ORIGIN, nulls_last=True).unique(ORIGIN, keep="first")
