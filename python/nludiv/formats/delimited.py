"""CSV and TSV."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import BinaryIO

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.formats.file import File
from nludiv.formats.format import Format
from nludiv.tables import cells, headers
from nludiv.tables.authorship import is_test_set
from nludiv.tables.headers import HEAD, distinct
from nludiv.tables.sheet import Cause, Fault, Sheet

_DELIMITERS = ",\t;|"
_LONGEST_CELL = 1 << 26
_HEAD_TEXT = 1 << 22
_NOT_SAID = ("text", "utterance", "utterances", "query", "sentence")
"""One of these words in a file's first line marks it as a header, even if it is the only column."""
_JOINED = (
    "quotation marks join several lines; remove them or, if that is one cell, end the file's name in .csv"
)


@dataclass(frozen=True)
class Layout:
    """How a delimited file is laid out."""

    delimiter: str
    names: list[str]
    header: list[str]
    """The header's cells as they stand, if there is one."""
    start: tuple[int, int]
    known: int
    """How many roles the header names."""
    verbatim: int | None
    """The column whose cells are not trimmed."""

    def is_surely_a_table(self) -> bool:
        """Whether the header, tabs, or the user's naming of columns by position rule out plain text."""
        if self.known and self.start[1] == 2 and any(cell.lower() in _NOT_SAID for cell in self.header):
            return True
        return self.known > 1 or not self.header or self.delimiter == "\t"


def layout_of(file: File) -> Layout | None:
    """The delimiter under which a row names the most known columns, or else the one that `csv` sniffs."""
    text, columns = file.head[:_HEAD_TEXT], file.columns
    # Files of one export start alike, and finding the layout takes longer than reading a small one.
    start, layout = file.shared.get("layout", ("", None))
    if isinstance(layout, Layout) and text.startswith(start):
        return layout
    heads = {delimiter: _core.delimited_head(text, delimiter, HEAD) for delimiter in _DELIMITERS}
    rows = {delimiter: [row for row, _ in head] for delimiter, head in heads.items()}
    found = {delimiter: best for delimiter in rows if (best := headers.find(rows[delimiter], columns))}
    if found:
        delimiter = max(found, key=lambda d: (found[d][0], len(rows[d][found[d][1]]), -found[d][1]))
    else:
        delimiter = _sniff(text)
    if not rows[delimiter]:
        return None
    known, at = found.get(delimiter, (0, None))

    def recurs(_: int, cell: str) -> bool:
        edge = rf'[{delimiter}\r\n"]'
        return bool(re.search(rf"{edge} *{re.escape(cell)} *({edge}|$)", text[text.find("\n") :]))

    names, skipped = headers.names(
        file.name, rows[delimiter], at, columns, file.reading.get("header"), recurs
    )
    header, position = heads[delimiter][skipped - 1] if skipped else ([], (0, 1))
    is_padded = any(f"{delimiter} {cell}" in text[: position[0]] for cell in header[1:] if cell)
    verbatim = None if is_padded else headers.verbatim(names, columns)
    names = distinct(cells.unguarded(pl.Series(names)))
    # In a file of one column, a comma is part of the text.
    layout = Layout(delimiter if len(names) > 1 else "\n", names, header, position, known, verbatim)
    if known and position[1] == 2 and (first := re.match(r".*\n", text)):
        file.shared["layout"] = first[0], layout
    return layout


def _sniff(text: str) -> str:
    sample = "\n".join(line for line in text[:8192].splitlines()[:HEAD] if line.strip())
    if all("\t" in line for line in sample.split("\n")[:5]):
        return "\t"
    try:
        return csv.Sniffer().sniff(sample, _DELIMITERS).delimiter
    except csv.Error:
        return ","


def read(file: File) -> Iterator[Sheet]:
    if not (layout := layout_of(file)):
        return
    blocks = file.blocks()
    left, position = next(blocks), layout.start
    for more in chain(blocks, [""]):
        if not more and left.endswith(("\n```", "\n```\n", "\n```\r\n")):
            # The table was copied from Markdown. Drop the closing fence. The opening one was skipped as a
            # title.
            left = left[: left.rindex("```")]
        table, faults, rest, line = _core.read_delimited(left, layout, position, not more, runtime.job())
        lines = table.drop_in_place("line")
        table.columns = layout.names
        sheet = Sheet(file.name, table, lines, [Fault(*fault) for fault in faults])
        sheet = replace(sheet, is_first=position == layout.start, is_last=not more)
        if "#" in left or "+" in left:
            sheet = sheet.without(_spoiled(sheet, file))
        if file.suffix in (".tsv", ".txt") and table.width == 1:
            # In a file of one column, a quoted cell of several lines looks just like stray quotation marks on
            # two rows.
            joined = sheet.cells.to_series().str.contains("\n", literal=True).arg_true()
            sheet = sheet.without(dict.fromkeys(joined, _JOINED))
        if "'" in left and (table.height > 100 or re.search(r"""(^|[,;|\s"])'""", left)):
            sheet = replace(sheet, cells=pl.DataFrame(list(map(cells.unguarded, sheet.cells))))
        yield sheet
        left, position = rest + more, (0, line)


def _spoiled(sheet: Sheet, file: File) -> dict[int, str]:
    """The rows in which a spreadsheet has left an error or a rounded id, in a column that plays a role."""
    causes = {}
    for name, role in file.columns.likely_roles(sheet).items():
        column = sheet.cells[name]
        # In test sets from release 0.1, a real text such as `#N/A` has no apostrophe to protect it.
        if len(cells.starting_with(column, "#")) and not is_test_set(sheet):
            for row in column.str.contains(f"^{cells.ERROR}$").arg_true():
                causes[row] = f"{name!r} holds the spreadsheet's error {column[row]}"
        if role == "id":
            for row in column.str.contains(r"^\d[.,]\d+E\+\d\d$").arg_true():
                problem = f"a spreadsheet has rounded the id {column[row]}; export it again, or give "
                causes[row] = Cause(problem, Option(file.columns.option, {"id": ""}))
    return causes


def write(table: pl.DataFrame, file: BinaryIO, delimiter: str = ",") -> None:
    flat = []
    for name, column in zip(distinct(cells.guarded(pl.Series(table.columns))), table, strict=True):
        if not (column.dtype.is_numeric() or column.dtype == pl.Date):
            column = cells.guarded(cells.as_text(column))
            for row in (column.str.len_bytes() + column.str.count_matches('"') >= _LONGEST_CELL).arg_true():
                raise InputError(f"row {row + 1}: {name!r} is longer than 64 MB; write JSON Lines or Parquet")
        flat.append(column.alias(name))
    pl.DataFrame(flat).write_csv(content := io.BytesIO(), separator=delimiter)
    # Without a byte-order mark, Excel reads the file in the machine's code page.
    file.writelines([b"" if content.getvalue().isascii() else codecs.BOM_UTF8, content.getbuffer()])


# The reader finds the delimiter itself, so it takes any text that no other format does.
CSV = Format("csv", (".csv",), lambda file: True, read, write, is_for_people=True)
TSV = Format("tsv", (".tsv",), write=partial(write, delimiter="\t"), is_for_people=True)
