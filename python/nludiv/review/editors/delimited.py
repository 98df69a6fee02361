"""CSV and TSV."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise

import polars as pl

from nludiv import _core
from nludiv.base.errors import InputError
from nludiv.formats.delimited import layout_of
from nludiv.formats.file import File
from nludiv.review.editors.editor import Cells, TextEditor, flat, lines_of, names_in
from nludiv.tables.cells import guarded
from nludiv.tables.sheet import Sheet


class Delimited(TextEditor):
    def __init__(self, file: File, sheets: Sequence[Sheet]) -> None:
        layout = layout_of(file)
        if not layout or not layout.header or len(layout.names) < 2:
            raise InputError("it needs a header and a column beside the text, such as `intent`")
        self._delimiter, self._names = layout.delimiter, list(layout.names)
        # The reader says where each row that is not empty ends: at which byte, and before which line.
        rows = _core.delimited_head(file.text, layout.delimiter, len(file.text))
        empty_rows = re.compile(rf'(?:(?:[^\S\r\n]|""|{re.escape(layout.delimiter)})*+(?:\r\n|\r|\n))*+')
        data, spans, start = file.text.encode(), [], 0
        for first, last in pairwise([0, *(end for _, (end, _) in rows)]):
            text = data[first:last].decode()
            skipped = len(text) - len(empty_rows.sub("", text, count=1))
            spans.append((start + skipped, start + len(text.rstrip("\r\n"))))
            start += len(text)
        super().__init__(file, spans)
        next_lines = [line for _, (_, line) in rows]
        self._rows = [bisect_right(next_lines, line) for line in lines_of(sheets)]
        self._headers = [at for at, (cells, _) in enumerate(rows) if cells == layout.header]

    def _apply(self, changes: Mapping[int, Cells]) -> None:
        every: dict[int, Cells] = {}
        if added := [name for name in names_in(changes) if name not in self._names]:
            self._names += added
            # A row that is shorter than the header would be a bad row.
            every = {at: {} for at in self._rows}
            every |= {at: {name: name for name in added} for at in self._headers}
        super()._apply(every | {self._rows[row]: cells for row, cells in changes.items()})

    def _changed(self, text: str, cells: Cells) -> str:
        raw = self._split(text)
        raw += [""] * (len(self._names) - len(raw))
        for name, value in cells.items():
            cell = flat(value)
            if cell and not cell[0].isalnum():
                cell = guarded(pl.Series([cell]))[0]
            raw[self._names.index(name)] = self._quoted(cell)
        return self._delimiter.join(raw)

    def _quoted(self, cell: str) -> str:
        needs_marks = any(character in cell for character in (self._delimiter, '"', "\r", "\n"))
        return '"' + cell.replace('"', '""') + '"' if needs_marks else cell

    def _split(self, text: str) -> list[str]:
        """A row's cells as they are spelled in the file."""
        if '"' not in text:
            return text.split(self._delimiter)
        delimiter = re.escape(self._delimiter)
        cell = rf'(?:\A|{delimiter})( *"(?:[^"]|"")*+" *(?={delimiter}|\Z)|[^{delimiter}]*)'
        raw: list[str] = (
            re.findall(cell, text) if text[0] != self._delimiter else ["", *self._split(text[1:])]
        )
        is_quoted = re.compile(r'(?s) *"(?:[^"]|"")*+" *').fullmatch
        if all(is_quoted(cell) or '"' not in cell for cell in raw):
            return raw
        # A quotation mark in an unquoted cell could be misread once the row changes, so quote such cells.
        if self._delimiter == "\t":
            return list(map(self._quoted, text.split("\t")))
        return [cell if is_quoted(cell) else self._quoted(cell) for cell in raw]
