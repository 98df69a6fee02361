"""What every format reads a file into, and what happens to the rows that cannot be read."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Option, Part, Place, spell
from nludiv.base.runtime import notice

BATCH = 1 << 17
"""Rows in a sheet, for the formats that can be read in parts."""

LINE = "{name}:{line}"
ROW = "{name}, row {line}"
"""The place of a row in a source that has no lines."""

MOST_COLUMNS = 1000
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)

TEXT, INTEGER, FLOAT, BOOLEAN, NESTED = 1, 2, 4, 8, 16
"""The kinds of JSON value. They combine, bit by bit, into the kind of a column."""


class Cause(str):
    """Why a row is bad, where the advice names an `Option`. Any other cause is a plain string."""

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> "Cause":
        cause = super().__new__(cls, spell(parts))
        cause.parts = parts
        return cause


class Fault(NamedTuple):
    """A row that cannot be read."""

    line: int
    cause: str
    raw: str

    @property
    def parts(self) -> tuple[Part, ...]:
        """The cause, for a message."""
        return self.cause.parts if isinstance(self.cause, Cause) else (self.cause,)


class Origin(NamedTuple):
    """How a file was read."""

    format: str
    encoding: str | None
    is_named: bool
    """Whether the user named the file itself, and not only its folder."""


class Worksheet(NamedTuple):
    """Where a sheet stands in a workbook."""

    title: str
    header: int | None
    """The header's row, from 1."""
    columns: Mapping[str, int]
    """The position of each column, from 0."""


Fetch = Callable[[pl.Series, list[str]], pl.DataFrame]
"""Reads rows of a file again. It takes their positions from 0, in order, and the names of the columns."""


@dataclass(frozen=True)
class Sheet:
    """Some rows of one file, under the file's own column names."""

    name: str
    cells: pl.DataFrame
    lines: pl.Series
    faults: list[Fault] = field(default_factory=list)
    kinds: Mapping[str, int] = field(default_factory=dict)
    """What JSON held in each column, since its cells arrive as text."""
    place: str = LINE
    syntax: str = "any"
    """Which brackets are annotation in the column `annotated`."""
    origin: Origin | None = None
    worksheet: Worksheet | None = None
    paths: Mapping[str, str] = field(default_factory=dict)
    """For a column that was drawn out of another one, the path that led to it."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """How many items of the file were left out, by kind, as in `{"templates": 3}`."""
    fetch: Fetch | None = None
    """Set if columns that play no role were left empty, to save memory."""
    is_first: bool = True
    is_last: bool = True
    """Whether these are the first rows of their file or worksheet, and the last."""

    def where(self, line: int | None = None) -> Place:
        """A line of this file, for a message."""
        return Place(self.name, line, self.place)

    def faults_at(self, causes: Mapping[int, str]) -> list[Fault]:
        """Faults for rows of `cells`, given by their positions."""
        if not causes:
            return []
        rows = sorted(causes)
        table = (
            self.fetch(self.lines.gather(rows) - 1, self.cells.columns) if self.fetch else self.cells[rows]
        )
        raw = map(
            json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode,
            table.to_dicts(),
        )
        return list(map(Fault, self.lines.gather(rows), map(causes.__getitem__, rows), raw))

    def only(self, is_kept: pl.Series) -> "Sheet":
        """The same sheet with some of its rows."""
        return replace(self, cells=self.cells.filter(is_kept), lines=self.lines.filter(is_kept))

    def leaving_out(self, is_left_out: pl.Series, kind: str) -> "Sheet":
        """The same sheet without some rows, which the summary counts as `kind`."""
        return replace(self.only(~is_left_out), left_out={**self.left_out, kind: int(is_left_out.sum())})

    def without(self, causes: Mapping[int, str]) -> "Sheet":
        """The same sheet with some rows of `cells` turned into faults."""
        if not causes:
            return self
        is_good = ~pl.int_range(self.cells.height, eager=True).is_in(list(causes))
        return replace(self.only(is_good), faults=self.faults + self.faults_at(causes))


def numbered(name: str, batches: Iterable[pl.DataFrame]) -> Iterable[Sheet]:
    """Sheets of a source that has rows but no lines."""
    first = 1
    for cells in batches:
        rows = pl.int_range(first, first + cells.height, dtype=pl.UInt32, eager=True)
        yield Sheet(name, cells, rows, place=ROW, is_first=first == 1, is_last=cells.height < BATCH)
        first += cells.height


class BadRows:
    """Raises an error at the first bad row or, with `skip`, collects them all.

    If `skip` is None, the error does not suggest the option `skip_bad`.
    """

    def __init__(self, skip: bool | None) -> None:
        self.skip = skip
        self._rows: list[tuple[str, int, str, str]] = []
        self._first: tuple[Part, ...] = ()

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, sheet: Sheet, faults: Iterable[Fault]) -> None:
        """Take the faults of one sheet."""
        for fault in sorted(faults):
            self._first = self._first or (sheet.where(fault.line), ": ", *fault.parts)
            if not self.skip:
                advice = (" (", Option("skip_bad", True), " passes over such rows)")
                raise InputError(*self._first, *(advice if self.skip is False else ()))
            self._rows.append((sheet.name, fault.line, str(fault.cause), fault.raw))

    def report(self) -> None:
        """Say how many rows were skipped."""
        if self._rows:
            notice("bad rows skipped", count=len(self), first=self._first)

    def table(self) -> pl.DataFrame:
        """The skipped rows: `file`, `line`, `cause` and `row`."""
        schema = {"file": pl.String, "line": pl.Int64, "cause": pl.String, "row": pl.String}
        return pl.DataFrame(self._rows, schema=schema, orient="row")


class Types:
    """Gives JSON's numbers, booleans and nested values their types back, once every sheet is read."""

    def __init__(self) -> None:
        self._kinds: dict[str, int] = {}

    def note(self, sheet: Sheet) -> None:
        """Take in what one sheet's columns held."""
        for name, dtype in sheet.cells.schema.items():
            kind = sheet.kinds.get(name, TEXT if dtype == pl.String else 0)
            self._kinds[name] = self._kinds.get(name, 0) | kind

    def restore(self, table: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
        """Type the named columns. One that held values of several kinds stays text."""
        return table.with_columns(self._typed(table[name]) for name in names)

    def _typed(self, cells: pl.Series) -> pl.Series:
        # A column with a name that nludiv uses has `source_` before it by now.
        kind = self._kinds.get(cells.name, self._kinds.get(cells.name.removeprefix("source_"), TEXT))
        try:
            if cells.dtype != pl.String:
                return cells
            if kind in (INTEGER, FLOAT, INTEGER | FLOAT):
                return cells.cast(pl.Int64 if kind == INTEGER else pl.Float64)
            if kind not in (BOOLEAN, NESTED):
                return cells
            # Every turn of a log may repeat a long list of tools, so each value is parsed once.
            distinct = cells.unique(maintain_order=True)
            if kind == NESTED and not _fits_one_type(distinct):
                return cells
            places = cells.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
            return distinct.str.json_decode(infer_schema_length=None).gather(places)
        except POLARS_ERRORS:
            return cells


def _fits_one_type(cells: pl.Series) -> bool:
    """Whether JSON cells can become one struct column.

    Each distinct key becomes a field of every row, so there must not be too many. An empty object is refused
    too, because Parquet cannot store a struct without fields.
    """
    keys = cells.str.extract_all(r'"[^"]*"\s*:').explode()
    return keys.n_unique() <= MOST_COLUMNS and not cells.str.contains(r"\{\s*\}").any()
