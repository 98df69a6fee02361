"""What else in a workbook must follow a change to its cells: formulas, tables and filters."""

import posixpath
import re
import zipfile
from collections.abc import Mapping
from xml.dom import expatbuilder
from xml.etree import ElementTree

from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

from nludiv.base.errors import InputError

WORKBOOK = "xl/workbook.xml"

_RANGE = re.compile(rb'(<(?:\w+:)?(?:table|autoFilter|sortState)\s[^>]*?\bref="[A-Z]+\d+:)([A-Z]+)(\d+")')
_RESULT = re.compile(rb"(<(?:\w+:)?f\b[^>]*/>|</(?:\w+:)?f>)\s*<(?:\w+:)?v\b[^>/]*>[^<]*</(?:\w+:)?v>")
_BEFORE_CALCULATION = {
    *("fileVersion", "fileSharing", "workbookPr", "workbookProtection", "bookViews", "sheets"),
    *("functionGroups", "externalReferences", "definedNames"),
}
"""The elements that the schema puts before `calcPr`."""


def recalculated(workbook: bytes) -> bytes:
    """`workbook.xml` with the flag that recalculates every formula when the file is opened."""
    document = expatbuilder.parseString(workbook, namespaces=False)
    root = document.documentElement
    assert root
    prefix = root.tagName.removesuffix("workbook")
    if not (found := root.getElementsByTagName(f"{prefix}calcPr")):
        earlier = [
            node for node in root.childNodes if node.nodeName.removeprefix(prefix) in _BEFORE_CALCULATION
        ]
        found.append(document.createElement(f"{prefix}calcPr"))
        following = root.childNodes[root.childNodes.index(earlier[-1]) + 1 :]
        root.insertBefore(found[0], following[0] if following else None)
    found[0].setAttribute("fullCalcOnLoad", "1")
    return document.toxml("UTF-8", standalone=True)


def without_results(xml: bytes) -> bytes:
    """XML without cached formula results. LibreOffice only recalculates formulas that have no result."""
    return _RESULT.sub(rb"\1", xml)


def tables_of(book: zipfile.ZipFile, worksheet: str) -> list[str]:
    """The parts that hold a worksheet's tables."""
    folder, name = posixpath.split(worksheet)
    if (links := f"{folder}/_rels/{name}.rels") not in book.namelist():
        return []
    targets = (
        link.attrib["Target"]
        for link in ElementTree.fromstring(book.read(links))
        if link.attrib["Type"].endswith("/table")
    )
    return [posixpath.normpath(posixpath.join("/", folder, target))[1:] for target in targets]


def widened(xml: bytes, last: int) -> bytes:
    """XML whose tables, filters and sorted ranges reach at least to a column, counted from 0."""

    def wider(found: re.Match[bytes]) -> bytes:
        column = max(last, xl_cell_to_rowcol(found[2].decode() + "1")[1])
        return found[1] + xl_col_to_name(column).encode() + found[3]  # type: ignore[no-any-return]

    return _RANGE.sub(wider, xml)


def with_columns(table: bytes, header: int, added: Mapping[str, int]) -> bytes:
    """A table's part with more columns, each at its position from 0, if the table starts at row `header`."""
    document = expatbuilder.parseString(table, namespaces=False)
    root = document.documentElement
    assert root
    prefix = root.tagName.removesuffix("table")
    (top, _), (_, right) = map(xl_cell_to_rowcol, root.getAttribute("ref").split(":"))
    if top + 1 != header:
        return table
    if right + 1 != min(added.values()):
        raise InputError(
            f"the column {next(iter(added))!r} would stand outside the worksheet's table, where sorting would"
            " part it from its rows; make the table cover all the columns that have a header"
        )
    (columns,) = root.getElementsByTagName(f"{prefix}tableColumns")
    ids = [int(column.getAttribute("id")) for column in columns.getElementsByTagName(f"{prefix}tableColumn")]
    for number, name in enumerate(added, max(ids) + 1):
        column = columns.appendChild(document.createElement(f"{prefix}tableColumn"))
        column.setAttribute("id", str(number))
        column.setAttribute("name", name)
    columns.setAttribute("count", str(len(ids) + len(added)))
    return widened(document.toxml("UTF-8", standalone=True), max(added.values()))
