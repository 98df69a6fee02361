"""What a person may have added to a workbook beside the values of its cells."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection
from contextlib import suppress
from xml.etree import ElementTree

_PARTS = {"comments": r"(?i)comment", "pictures or charts": r"xl/(media|charts)/"}
_ELEMENTS = {"formulas": "f", "colours": "conditionalFormatting", "links": "hyperlink"}
_BLACK = ({"theme": "1"}, {"rgb": "FF000000"}, {"rgb": "00000000"}, {"indexed": "8"}, {"auto": "1"})


def find(data: bytes, worksheets: Collection[str]) -> str | None:
    """The first kind of mark that a workbook has, in words. `worksheets` names the parts to look in."""
    # A damaged file is ignored here, because `workbook.read` reports it.
    damaged = suppress(zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, SyntaxError)
    with damaged, zipfile.ZipFile(io.BytesIO(data)) as book:
        names = book.namelist()
        for kind, pattern in _PARTS.items():
            if any(re.search(pattern, name) for name in names):
                return kind
        if "xl/sharedStrings.xml" in names and b"rPr>" in book.read("xl/sharedStrings.xml"):
            return "highlighted words"
        marked = _marked_styles(book.read("xl/styles.xml")) if "xl/styles.xml" in names else set()
        for part in worksheets:
            sheet = ElementTree.fromstring(book.read(part))
            for kind, tag in {**_ELEMENTS, "highlighted words": "rPr"}.items():
                if sheet.find(f".//{{*}}{tag}") is not None:
                    return kind
            # Skip the header, which nludiv itself writes in bold.
            rows = sheet.findall(".//{*}row")[1:]
            if any(element.get("s") in marked for row in rows for element in (row, *row)):
                return "coloured or highlighted cells"
    return None


def _marked_styles(xml: bytes) -> set[str]:
    """The numbers of the cell styles that have a fill, or a font that stands out."""
    styles = ElementTree.fromstring(xml)

    def stands_out(font: ElementTree.Element) -> bool:
        effects = (effect for name in ("b", "i", "u", "strike") for effect in font.iterfind("{*}" + name))
        is_coloured = any(colour.attrib not in _BLACK for colour in font.iterfind("{*}color"))
        return is_coloured or any(effect.get("val") not in ("0", "false", "none") for effect in effects)

    def is_filled(fill: ElementTree.Element) -> bool:
        return any(
            not part.tag.endswith("patternFill") or part.get("patternType", "none") != "none" for part in fill
        )

    fonts = {
        str(at) for at, font in enumerate(styles.iterfind("{*}fonts/{*}font")) if at and stands_out(font)
    }
    fills = {str(at) for at, fill in enumerate(styles.iterfind("{*}fills/{*}fill")) if is_filled(fill)}
    cells = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(at) for at, style in cells if style.get("fontId") in fonts or style.get("fillId") in fills}
