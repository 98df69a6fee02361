"""A log's other columns, for the few candidates that become tests."""

from collections.abc import Callable, Iterable, Iterator

import polars as pl

from nludiv.tables.batching import HANDLE
from nludiv.utterances.schema import stack

ORIGIN = "__origin__"
"""A hash that is the same for rows with equal text and labels."""

KEY = "__key__"
"""The key of a row's candidate."""

FetchOthers = Callable[[pl.Series], Iterable[pl.DataFrame]]
"""Loads the columns that were set aside while a wide log was read, as `UtteranceReader.fetch` does."""


def others_of(origins: pl.Series, batches: list[pl.DataFrame], fetch: FetchOthers | None) -> pl.DataFrame:
    """A row of `batches` for each origin. Of equal rows it is the first in sort order."""
    wanted = origins.alias(ORIGIN).to_frame()
    if not batches:
        return wanted.drop(ORIGIN)
    first = None
    for part in rows_with(ORIGIN, origins, batches, fetch):
        first = _first(part if first is None else stack([first, part]))
    assert first is not None
    return wanted.join(first, on=ORIGIN, how="left", maintain_order="left").drop(ORIGIN)


def rows_with(
    column: str, values: pl.Series, batches: list[pl.DataFrame], fetch: FetchOthers | None
) -> Iterator[pl.DataFrame]:
    """The rows that have one of `values` in `column`, with the columns that were set aside added back.

    A common utterance has many rows, so they come in parts.
    """
    # The batches are filtered first, because stacking them whole would copy the log.
    is_wanted = pl.col(column).is_in(values.implode())
    rows = stack([batch.filter(is_wanted) for batch in batches])
    if fetch is None or HANDLE not in rows:
        yield rows
        return
    yield rows.filter(pl.col(HANDLE).is_null()).drop(HANDLE)
    deferred = rows.drop_nulls(HANDLE)
    narrow = deferred.select(c.name for c in deferred if c.count() or c.name in (HANDLE, ORIGIN))
    for part in fetch(rows[HANDLE]):
        yield narrow.join(part, on=HANDLE).drop(HANDLE)


def _first(rows: pl.DataFrame) -> pl.DataFrame:
    # Sorting copies every cell, so only the rows that share their origin with another are sorted.
    is_shared = rows[ORIGIN].is_duplicated()
    shared = rows.filter(is_shared).sort(pl.exclude(ORIGIN), ORIGIN, nulls_last=True)
    return pl.concat([rows.filter(~is_shared), shared.unique(ORIGIN, keep="first")])
