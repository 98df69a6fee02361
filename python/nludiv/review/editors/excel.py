"""Excel workbooks.

The libraries that can save a workbook drop what they do not know, such as threaded comments and shapes. So
only the XML of the rows that change is touched, and `excel_parts` updates the formulas, tables and filters
that depend on them. The rest is copied.
"""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from xml.dom import expatbuilder
from xml.dom.minidom import Element
from xml.parsers import expat

from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from nludiv.base.errors import InputError
from nludiv.formats.excel import titles
from nludiv.formats.file import File
from nludiv.review.editors import excel_parts
from nludiv.review.editors.editor import Cells, Editor, Span, cut, flat, names_in
from nludiv.tables.sheet import Sheet

# Excel spells the characters that XML forbids as _x000B_, and so must escape text that looks like that.
_UNSPELLABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_DIMENSION = re.compile(rb"<(\w+:)?dimension [^>]*/>")


class _Worksheet:
    """The positions of a worksheet's rows in its XML, and its merged cells, header and tables."""

    def __init__(self, part: str, xml: bytes) -> None:
        self.part = part
        self.rows: dict[int, Span] = {}
        """By the row's number from 1."""
        self.merged: list[list[tuple[int, int]]] = []
        """The corners of each range of merged cells."""
        self.header = 0
        self.tables: list[str] = []
        """The parts that hold its tables."""
        self.with_roles: set[int] = set()
        """The columns that nludiv reads, whose formulas must keep their results."""
        parser, number, first = expat.ParserCreate(), 0, 0

        def start(tag: str, attributes: dict[str, str]) -> None:
            nonlocal number, first
            if tag == "row" or (tag.endswith(":row") and not tag.startswith("xdr:")):
                number, first = int(attributes.get("r", number + 1)), parser.CurrentByteIndex
            elif tag.endswith("mergeCell"):
                self.merged.append([xl_cell_to_rowcol(corner) for corner in attributes["ref"].split(":")])

        def end(tag: str) -> None:
            at = parser.CurrentByteIndex
            # An empty row is a single self-closing tag, and is not recorded.
            if (
                tag.endswith("row")
                and xml.startswith(f"</{tag}>".encode(), at)
                and tag[-4:] in ("row", ":row")
            ):
                self.rows.setdefault(number, (first, at + len(tag) + 3))

        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.Parse(xml, True)
        self.places = {number: 2 * at + 1 for at, number in enumerate(self.rows)}
        """Each row's position among the pieces."""

    def is_merged(self, row: int, column: int) -> bool:
        return any(
            a[0] <= row - 1 <= b[0] and a[1] <= column <= b[1] for a, *_, b in (c * 2 for c in self.merged)
        )


class Workbook(Editor):
    def __init__(self, file: File, sheets: Sequence[Sheet]) -> None:
        data, role_of = file.data(), file.columns.role_of
        book, parts = zipfile.ZipFile(io.BytesIO(data)), titles(data)
        self._pieces: dict[str, list[bytes]] = {}
        self._columns: dict[str, dict[str, int]] = {}
        self._rows: list[tuple[_Worksheet, int]] = []
        for sheet in (sheet for sheet in sheets if sheet.cells.height):
            if not sheet.worksheet or (title := sheet.worksheet.title) not in parts:
                raise InputError("it is not an xlsx workbook")
            xml = book.read(parts[title])
            worksheet = _Worksheet(parts[title], xml)
            self._columns[worksheet.part] = dict(sheet.worksheet.columns)
            worksheet.header = sheet.worksheet.header or 0
            worksheet.with_roles = {at for name, at in sheet.worksheet.columns.items() if role_of(name)}
            pieces = self._pieces[worksheet.part] = cut(xml, worksheet.rows.values())
            for title_row in (at for number, at in worksheet.places.items() if number < worksheet.header):
                pieces[title_row] = excel_parts.without_results(pieces[title_row])
            worksheet.tables = excel_parts.tables_of(book, worksheet.part)
            self._pieces |= {part: [book.read(part)] for part in worksheet.tables}
            self._rows += [(worksheet, line) for line in sheet.lines]
        # Compressed once, so that saving costs only the worksheets that hold the rows.
        others = io.BytesIO()
        with zipfile.ZipFile(others, "w", zipfile.ZIP_DEFLATED) as packed:
            for name in (name for name in book.namelist() if name not in self._pieces):
                part = book.read(name)
                if name == excel_parts.WORKBOOK:
                    part = excel_parts.recalculated(part)
                packed.writestr(name, excel_parts.without_results(part) if name in parts.values() else part)
        self._others = others.getvalue()

    def _apply(self, changes: Mapping[int, Cells]) -> None:
        for worksheet in {self._rows[row][0] for row in changes}:
            own = {
                self._rows[row][1]: cells for row, cells in changes.items() if self._rows[row][0] is worksheet
            }
            pieces = self._pieces[worksheet.part] = list(self._pieces[worksheet.part])
            columns = self._columns[worksheet.part] = dict(self._columns[worksheet.part])
            if added := [name for name in names_in(own) if name not in columns]:
                if not worksheet.header:
                    raise InputError(f"the worksheet has no header to add the column {added[0]!r} to")
                columns |= {name: max(columns.values()) + at for at, name in enumerate(added, 1)}
                own[worksheet.header] = {name: name for name in added}
                # The stated extent is optional, and readers that trust it would miss the new columns.
                pieces[0] = _DIMENSION.sub(b"", pieces[0])
                # Sorting must take the new columns along, so they join the filter and the table.
                pieces[-1] = excel_parts.widened(pieces[-1], columns[added[-1]])
                places = {name: columns[name] for name in added}
                for part in worksheet.tables:
                    self._pieces[part] = [
                        excel_parts.with_columns(self._pieces[part][0], worksheet.header, places)
                    ]
            for number, cells in own.items():
                row = expatbuilder.parseString(
                    pieces[worksheet.places[number]], namespaces=False
                ).documentElement
                assert row
                for name, value in cells.items():
                    if worksheet.is_merged(number, columns[name]):
                        raise InputError(f"the {name} of row {number} is a merged cell; unmerge it")
                    _write(row, number, columns[name], flat(value))
                _drop_results(row, worksheet.with_roles)
                pieces[worksheet.places[number]] = row.toxml().encode()

    def content(self) -> bytes:
        file = io.BytesIO(self._others)
        with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
            for part, pieces in self._pieces.items():
                packed.writestr(part, b"".join(pieces))
        return file.getvalue()


def _cells(row: Element) -> Iterator[tuple[int, Element]]:
    """Each cell of a row as (column, cell). Columns count from 0."""
    column = -1
    for cell in row.getElementsByTagName(row.tagName.removesuffix("row") + "c"):
        column = xl_cell_to_rowcol(cell.getAttribute("r"))[1] if cell.hasAttribute("r") else column + 1
        yield column, cell


def _drop_results(row: Element, spared: set[int]) -> None:
    """Remove the cached results of a changed row's formulas, except in the `spared` columns."""
    prefix = row.tagName.removesuffix("row")
    for column, cell in _cells(row):
        if column not in spared and cell.getElementsByTagName(f"{prefix}f"):
            for result in cell.getElementsByTagName(f"{prefix}v"):
                cell.removeChild(result)


def _write(row: Element, number: int, column: int, text: str) -> None:
    """Put text into a cell of a row. The cell keeps its style."""
    document, prefix, place = (
        row.ownerDocument,
        row.tagName.removesuffix("row"),
        xl_rowcol_to_cell(number - 1, column),
    )
    assert document
    at, old = next(((at, cell) for at, cell in _cells(row) if at >= column), (-1, None))
    new = document.createElement(f"{prefix}c")
    new.setAttribute("r", place)
    row.insertBefore(new, old)
    if row.hasAttribute("spans"):
        row.removeAttribute("spans")
    if old and at == column:
        if old.getElementsByTagName(f"{prefix}f"):
            raise InputError(f"cell {place} holds a formula; paste its value over it")
        if old.hasAttribute("s"):
            new.setAttribute("s", old.getAttribute("s"))
        row.removeChild(old)
    if text:
        new.setAttribute("t", "inlineStr")
        words = new.appendChild(document.createElement(f"{prefix}is")).appendChild(
            document.createElement(f"{prefix}t")
        )
        words.appendChild(
            document.createTextNode(_UNSPELLABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
        )
