"""Cells as people and spreadsheets write them."""

import ast
import json
import re

import polars as pl

from nludiv import _core

# A spreadsheet runs a cell that starts so, unless it is only a number. An apostrophe in front stops it.
_FORMULA = r"^('*[=+\-@])"
_GROUPED = r"^[1-9]\d{0,2}([.,'’ \u00a0\u202f]\d{3})+$|^[1-9]\d?(,\d\d)+,\d{3}$"
ERROR = (
    r"#(N/[ABD]|NV|Н/Д|¿?(NAME|NAAM|NOM|NOME|NOMBRE|ИМЯ)\?|¡?(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC|ERROR"
    r"|WERT|BEZUG|ZAHL|VALEUR|NOMBRE|VALORE?|RIF|WAARDE|VERW|ЗНАЧ|ССЫЛКА|ДЕЛ/0)!)"
)
"""What a spreadsheet writes for a formula that fails, in the language that it is set to."""
OBJECTS = r"""^[\[\s]*((data: )?\{\s*["']|[A-Za-z]*\((id='|content=|candidates=))"""
"""How an object or a list of objects starts: in JSON, in a raw stream of events, or as Python prints it."""
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Text that a spreadsheet would turn into a number, a date, a time, a truth value or an error.
_CONVERTED = (
    rf"(?i:0\d+|\d{{12,}}|\d+e[+-]?\d+|[$€£(.]\d[\d.,]*\)?"
    r"|\d+([.,:/-]\d+| \d+[/:]\d+)+( ?([ap]m|[%€]))?|\d+ ?[%€]|\d+ [ap]m"
    rf"|{_MONTH}[ -]\d{{1,4}}(,? \d{{4}})?|\d\d?[ -]{_MONTH}([ -]\d{{2,4}})?|true|false|{ERROR})"
)
_LITERAL = {"id", "source_id", "text", "annotated", "domain", "intent", "guessed_domain", "guessed_intent"}
"""The columns of a test set that must come back from a spreadsheet letter for letter."""
_HIDDEN = (
    r"(?i)^(__redacted__|(?-i:REDACTED)|redacted[-_]by[-_]\w+|\*{3,}"
    r"|[\[<](redacted|hidden|truncated|masked|filtered|deleted)[^\]>]*[\]>]"
    # An object that a logger could not write.
    r"|\[object Object\]|<((async_)?generator|\w*(stream|response)\w*|.* at 0x\w+)>)$"
)
_STRING_OR_GAP = re.compile(r"""(?P<string>'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)|\}\s+\{""")
"""A Python string, or the white space between two dicts."""


def guarded(cells: pl.Series) -> pl.Series:
    """Text that no spreadsheet takes for a formula or, in a test's own columns, for anything but text."""
    cells = cells.str.strip_chars()
    is_number = cells.str.contains(r"^-[0-9]+(\.[0-9]+)?$").fill_null(False)
    cells = cells.zip_with(is_number, cells.str.replace(_FORMULA, "'$1"))
    return cells.str.replace(f"^('*{_CONVERTED})$", "'$1") if cells.name in _LITERAL else cells


def unguarded(cells: pl.Series) -> pl.Series:
    """The reverse of `guarded`."""
    if starting_with(cells, "'").is_empty():
        return cells
    if cells.name in _LITERAL:
        cells = cells.str.replace(f"^'('*{_CONVERTED})$", "$1")
    return cells.str.replace(r"^'('*[=+\-@])", "$1")


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as text, with JSON for nested values. Whole floats lose their `.0`, and NaN is null.

    Bytes are taken as UTF-8 or, if they are not, written in hexadecimal.
    """
    if cells.dtype.is_nested():
        wrapped = cells.rename("").to_frame().to_struct(cells.name).struct.json_encode()
        return wrapped.str.strip_prefix('{"":').str.strip_suffix("}").replace("null", None)
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Binary:
        try:
            return cells.cast(pl.String)
        except pl.exceptions.ComputeError:
            return cells.bin.encode("hex")
    if cells.dtype == pl.Duration:
        return cells.dt.to_string()
    return cells.cast(pl.String)


def as_json(text: pl.Series) -> pl.Series:
    """Text with JSON for the lists and dicts that pandas writes into CSV as Python spells them."""
    rows = text.str.contains("'", literal=True).arg_true()
    quoted = text.gather(rows)
    rows = rows.filter(quoted.str.contains(r"^[\[{(]") & quoted.str.json_path_match("$").is_null())
    if len(rows):
        return text.clone().scatter(rows, [_from_python(cell) for cell in text.gather(rows)])
    return text


def _from_python(cell: str) -> str:
    # NumPy prints an array of dicts with no commas between them.
    with_commas = _STRING_OR_GAP.sub(lambda found: found["string"] or "}, {", cell)
    try:
        return json.dumps(ast.literal_eval(with_commas))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return cell


def trimmed(cells: pl.Series) -> pl.Series:
    """A column of labels: text without outer white space, null where that leaves nothing."""
    text = as_text(cells)
    # Only the cells that need it are copied, since the others are most of a log's bytes.
    rows = _core.rows_with_edges(text.to_frame("text"), None)
    return (
        text.clone().scatter(rows, text.gather(rows).str.strip_chars().replace("", None))
        if len(rows)
        else text
    )


def starting_with(text: pl.Series, marks: str) -> pl.Series:
    """The rows whose text starts with one of some ASCII marks."""
    return pl.Series(_core.rows_with_edges(text.to_frame("text"), marks))


def numbers(cells: pl.Series) -> pl.Series:
    """Floats, with a decimal point or comma or a per cent sign. Null where a cell is not a number."""
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).fill_nan(None)
    text = trimmed(cells).str.replace_all(r"['’\s]", "").str.replace("−", "-", literal=True)
    # Of two different marks the first groups thousands, and so does one that comes twice.
    text = text.to_frame("n").select(
        pl.when(pl.col("n").str.contains(r",.*[,.]"))
        .then(pl.col("n").str.replace_all(",", "", literal=True))
        .when(pl.col("n").str.contains(r"\..*[,.]"))
        .then(pl.col("n").str.replace_all(".", "", literal=True))
        .otherwise("n")
        .str.replace(",", ".", literal=True)
    )["n"]
    scale = 1 + 99 * text.str.ends_with("%").cast(pl.Float64)
    return (text.str.strip_suffix("%").cast(pl.Float64, strict=False).fill_nan(None) / scale).rename(
        cells.name
    )


def counts(cells: pl.Series, are_numbers: bool) -> tuple[pl.Series, dict[int, str]]:
    """Whole numbers from 0, with 1 for an empty cell, and the cause for each cell that is not one.

    In typed text, a mark before three digits groups thousands, since a count has no fraction.
    """
    text, causes = trimmed(cells), {}
    if are_numbers or cells.dtype.is_numeric() or text.str.contains(r"^\d+$").all():
        values = cells.cast(pl.Float64, strict=False)
    else:
        grouped = text.str.contains(_GROUPED).fill_null(False)
        values = numbers(text.str.replace_all(r"\D", "").zip_with(grouped, text))
        if text.str.contains(r"^\d{1,3}[.,]000$").all():
            for row in grouped.arg_true():
                causes[row] = (
                    f"the count {text[row]!r} may have decimals or thousands; write it without a mark"
                )
    valid = ((values >= 0) & (values <= 1e12) & (values == values.floor())).fill_null(False)
    for row in (~valid & text.is_not_null()).arg_true():
        causes[row] = f"the count {text[row]!r} is not a whole number from 0 to 10^12"
    return values.set(~valid, 1).cast(pl.Int64), causes


def is_hidden(text: pl.Series) -> pl.Series:
    """Whether each text is only the mark that a logging tool leaves in place of content."""
    rows = starting_with(text, "_[<rR*")
    return pl.repeat(False, len(text), eager=True).scatter(rows, text.gather(rows).str.contains(_HIDDEN))


def holds_objects(column: pl.Series) -> bool:
    """Whether most of a column's first cells are objects or lists of them, also as JSON in text."""
    first = as_text(column.drop_nulls().head(100))
    return 2 * first.str.contains(OBJECTS).sum() > len(first)
