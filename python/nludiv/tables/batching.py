"""Sheets of a handy size: small ones are joined, and the spare columns of wide ones are set aside."""

import io
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from operator import or_

import polars as pl

from nludiv.tables.sheet import Fetch, Sheet

HANDLE = "__handle__"
"""The column that stands for a row's spare columns."""
WIDE = 16
"""Spare columns are set aside where there are more than this."""

_SMALL, _MOST_JOINED, _FETCHED_CELLS = 500, 256, 10_000_000


def alike(sheets: Iterable[Sheet]) -> Iterator[list[Sheet]]:
    """Runs of small sheets with the same columns and no faults. Any other sheet comes alone."""
    run: list[Sheet] = []
    shape = None
    for sheet in sheets:
        is_small = 0 < sheet.cells.height <= _SMALL and not (sheet.faults or sheet.fetch)
        before, shape = shape, is_small and (sheet.cells.columns, sheet.cells.dtypes, sheet.syntax)
        if run and (shape != before or len(run) == _MOST_JOINED):
            yield run
            run = []
        if is_small:
            run.append(sheet)
        else:
            yield [sheet]
    if run:
        yield run


def joined(run: list[Sheet]) -> Sheet:
    """Join a run into one sheet. It has the first sheet's file name, so do not use it to report a row."""
    kinds = {name: reduce(or_, (sheet.kinds.get(name, 0) for sheet in run)) for name in run[0].kinds}
    cells = pl.concat([sheet.cells for sheet in run], rechunk=True)
    return replace(run[0], cells=cells, lines=pl.concat([sheet.lines for sheet in run]), kinds=kinds)


class Spare:
    """Keeps columns that few rows will need: compressed, or in their file if that can be read again."""

    def __init__(self) -> None:
        self._sources: list[tuple[Fetch, list[str]]] = []

    def put(self, sheet: Sheet, names: Collection[str]) -> pl.Series:
        """Set some columns of a sheet aside, and give a handle for each row."""
        source = (sheet.fetch or _compressed(sheet.cells.select(pl.selectors.by_name(*names))), list(names))
        if self._sources[-1:] != [source]:
            self._sources.append(source)
        rows = sheet.lines - 1 if sheet.fetch else pl.int_range(sheet.cells.height, eager=True)
        return (rows.cast(pl.UInt64) + ((len(self._sources) - 1) << 32)).alias(HANDLE)

    def fetch(self, handles: pl.Series) -> Iterator[tuple[pl.Series, pl.DataFrame]]:
        """Some of the handles at a time, each once, with their columns."""
        wanted = handles.drop_nulls().unique().sort().alias(HANDLE).to_frame()
        for (number,), some in wanted.group_by(pl.col(HANDLE) // (1 << 32), maintain_order=True):
            fetch, names = self._sources[number]
            for part in some.iter_slices(_FETCHED_CELLS // len(names)):
                yield part[HANDLE], fetch((part[HANDLE] % (1 << 32)).cast(pl.UInt32), names)


def _compressed(table: pl.DataFrame) -> Fetch:
    table.write_ipc(packed := io.BytesIO(), compression="zstd")
    data = packed.getvalue()
    return lambda rows, names: pl.read_ipc(data)[rows]
