"""Parquet, which is quick to write anew and has no layout to keep."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress

import polars as pl

from nludiv.formats.file import File
from nludiv.review.editors.editor import Cells, Editor, flat, names_in
from nludiv.tables.cells import as_text
from nludiv.tables.sheet import POLARS_ERRORS, Sheet


class Parquet(Editor):
    def __init__(self, file: File, sheets: Sequence[Sheet]) -> None:
        data = file.data()
        self._table = pl.read_parquet(data)
        self._metadata = pl.read_parquet_metadata(data)
        self._metadata.pop("ARROW:schema", None)

    def _apply(self, changes: Mapping[int, Cells]) -> None:
        self._table = self._table.with_columns(
            self._column(name, {row: cells[name] for row, cells in changes.items() if name in cells})
            for name in names_in(changes)
        )

    def _column(self, name: str, values: Mapping[int, object]) -> pl.Series:
        """A column with some cells replaced. One whose type cannot hold them becomes text."""
        height = self._table.height
        old = self._table.get_column(name, default=pl.Series(name, dtype=pl.String).clear(height))
        new = None
        with suppress(TypeError, ValueError, *POLARS_ERRORS):
            new = pl.Series(list(values.values()), dtype=old.dtype)
        if new is None or new.to_list() != list(values.values()):
            old, new = (
                as_text(old),
                pl.Series([flat(value) or None for value in values.values()], dtype=pl.String),
            )
        rows = pl.int_range(height, eager=True).scatter(list(values), range(height, height + len(values)))
        return pl.concat([old, new]).gather(rows)

    def content(self) -> bytes:
        file = io.BytesIO()
        self._table.write_parquet(file, metadata=self._metadata)
        return file.getvalue()
