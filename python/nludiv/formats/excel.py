"""Excel workbooks. `workbook.py` reads them."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, BinaryIO
from xml.etree import ElementTree

import polars as pl

from nludiv.base.errors import InputError
from nludiv.formats import excel_marks, workbook
from nludiv.formats.file import File
from nludiv.formats.format import Format
from nludiv.tables import cells

_LISTS = "nludiv_lists"
_MOST_ROWS, _LONGEST_CELL = 1_048_575, 32_767
_DAMAGED = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    KeyError,
    SyntaxError,
)


def titles(data: bytes) -> dict[str, str]:
    """Each worksheet's title, and the part of the file that holds it."""
    with suppress(*_DAMAGED), zipfile.ZipFile(io.BytesIO(data)) as book:
        links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
        parts = {link.attrib["Id"]: posixpath.join("/xl", link.attrib["Target"])[1:] for link in links}
        return {
            sheet.attrib["name"]: parts[link]
            for sheet in ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }
    return {}


def write(
    table: pl.DataFrame,
    file: BinaryIO,
    choices: Mapping[str, Sequence[str]] | None = None,
    wrapped: Collection[str] = (),
) -> None:
    """Write one worksheet. Columns with `choices` get a drop-down list; `wrapped` ones show all text."""
    import xlsxwriter

    if table.height > _MOST_ROWS:
        raise InputError(f"a worksheet holds {_MOST_ROWS:,} rows, not {table.height:,}; write CSV or Parquet")
    # In memory, so that no temporary file holds the user's text.
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, table.height, table.width - 1)
        bold, plain = book.add_format({"bold": True}), book.add_format({"num_format": "@", "valign": "top"})
        wrapping = book.add_format({"num_format": "@", "valign": "top", "text_wrap": True})
        for at, column in enumerate(table):
            _write_text(sheet, 0, at, column.name, bold)
            # Excel's numbers are floats, which would round a long id.
            is_number = column.dtype.is_float() or column.dtype.is_integer()
            if is_number and (column.cast(pl.Float64).fill_nan(None).abs() < 1e15).all():
                sheet.write_column(1, at, column.cast(pl.Float64).fill_nan(None).to_list())
                continue
            values, text = cells.as_text(column), wrapping if column.name in wrapped else plain
            for row, value in enumerate(values, 1):
                if value and len(value) > _LONGEST_CELL:
                    raise InputError(
                        f"row {row}: {column.name!r} is longer than the {_LONGEST_CELL:,} characters"
                        " that an Excel cell holds; write JSON Lines (.jsonl)"
                    )
                if value:
                    _write_text(sheet, row, at, value, text)
            longest = max(len(column.name) + 2, values.str.len_chars().to_frame().max().item() or 0)
            longest = max([longest, *map(len, (choices or {}).get(column.name, ()))])
            sheet.set_column(at, at, min(45 if column.name in wrapped else 60, longest + 2), text)
        if choices and table.height:
            _add_lists(book, sheet, table, choices)
    file.write(packed.getbuffer())


def _add_lists(book: Any, sheet: Any, table: pl.DataFrame, choices: Mapping[str, Sequence[str]]) -> None:
    """Add drop-down lists.

    Their choices go on a hidden worksheet, as an inline list is limited to 255 characters.
    """
    from xlsxwriter.utility import xl_range_abs

    lists, text = book.add_worksheet(_LISTS), book.add_format({"num_format": "@"})
    lists.hide()
    for at, (name, words) in enumerate(item for item in choices.items() if item[1]):
        for row, word in enumerate(words):
            _write_text(lists, row, at, word, text)
        rule = {
            "validate": "list",
            "source": f"={_LISTS}!{xl_range_abs(0, at, len(words) - 1, at)}",
            "error_type": "warning",
            "error_message": "This is not in the list. Is it meant to be new?",
        }
        column = table.columns.index(name)
        sheet.data_validation(1, column, table.height, column, rule)


def _beside_tests(file: File) -> str | None:
    data = file.data()
    parts = [part for title, part in titles(data).items() if title != _LISTS]
    return "other worksheets" if len(parts) > 1 else excel_marks.find(data, parts)


def _write_text(sheet: Any, row: int, column: int, value: str, style: Any) -> None:
    if value.startswith("<r>") and value.endswith("</r>"):
        # XlsxWriter would take such a string for XML of its own making, and not escape it.
        sheet.write_rich_string(row, column, value[:1], value[1:-1], value[-1:], style)
    else:
        sheet.write_string(row, column, value, style)


FORMAT = Format(
    "xlsx",
    (".xlsx",),
    lambda file: file.start.startswith(b"PK\x03\x04") or file.suffix in (".xlsx", ".xls"),
    workbook.read,
    write,
    is_for_people=True,
    beside_tests=_beside_tests,
)
