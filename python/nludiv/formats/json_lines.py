"""JSON Lines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import BinaryIO

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Place
from nludiv.formats.file import File
from nludiv.formats.format import Format
from nludiv.tables.cells import as_text
from nludiv.tables.sheet import MOST_COLUMNS, Fault, Sheet
from nludiv.tables.vocabulary import CALL_COLUMNS


def read(name: str, text: str, rest: Iterable[str] = ()) -> Iterator[Sheet]:
    """A sheet for each block of text. Each sheet also has a column for every key of the earlier blocks."""
    line, keys = 1, dict[str, None]()
    for more in chain(filter(None, rest), [""]):
        is_first = line == 1
        (table, faults, text, line), kinds = _core.read_json_lines(text, line, not more, runtime.job())
        lines = table.drop_in_place("line")
        table.columns = columns = [key for key, _ in kinds]
        keys |= dict.fromkeys(columns)
        if len(keys) > MOST_COLUMNS:
            raise InputError(Place(name), f": has more than {MOST_COLUMNS:,} different keys")
        if len(lines) or faults:
            if columns != list(keys):
                blank = pl.repeat(None, len(lines), dtype=pl.String, eager=True)
                table = pl.DataFrame({key: table.get_column(key, default=blank) for key in keys})
            held = dict.fromkeys(keys, 0) | dict(kinds)
            sheet = Sheet(name, table if keys else pl.DataFrame(), lines, [Fault(*f) for f in faults], held)
            yield replace(sheet, is_first=is_first, is_last=not more)
        text += more


def _read(file: File) -> Iterator[Sheet]:
    blocks = file.blocks()
    return read(file.name, next(blocks), blocks)


def write(table: pl.DataFrame, file: BinaryIO) -> None:
    """Tool calls and requests are written as the JSON that they are, and not as strings. They come last."""
    table = pl.DataFrame([as_text(column) if column.dtype == pl.Binary else column for column in table])
    nested = [name for name in CALL_COLUMNS if "calls" in table and name in table and _is_json(table[name])]
    if len(nested) in (0, table.width):
        return table.write_ndjson(file)
    others = table.drop(nested).to_struct().struct.json_encode().str.strip_suffix("}")
    # In valid JSON, a line break is only white space.
    members = (
        f',"{name}":' + pl.col(name).str.replace_all(r"[\r\n]", " ").fill_null("null") for name in nested
    )
    lines = table.select(pl.concat_str(others, *members, pl.lit("}")))
    lines.write_csv(file, include_header=False, quote_style="never")


def _is_json(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return False
    given = column.drop_nulls()
    return given.str.contains(r"^[\[{]").all() and not given.str.json_path_match("$").has_nulls()


FORMAT = Format("jsonl", (".jsonl", ".ndjson"), lambda file: file.is_json, _read, write)
